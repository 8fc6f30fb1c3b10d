"""The guarded search for the steady state: move on the surrogate, run where it is unsure, then confirm."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import listing
from fewruns.tokamak.components.guarded import FAR, SHARP, GuardedFluxes, Plan
from fewruns.tokamak.confirmation import Evidence
from fewruns.tokamak.matching import MOST_MOVES, REACH, SETTLED, Balance, match
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.tubes import Fluxes, Tubes

_POLISHES = 2
_SHRINK = 0.7  # of the reach from one move to the next, so that they cannot swing for ever


class Search:
    """`balance` is the present candidate, and `found` what the runs say of it."""

    def __init__(self, balance: Balance, guard: GuardedFluxes, tolerance: float) -> None:
        self._guard, self._tolerance, self._settled = guard, tolerance, min(SETTLED, tolerance / 5)
        self._look_at(balance)

    def _look_at(self, balance: Balance) -> None:
        guard, tubes = self._guard, balance.tubes
        self.balance = balance
        self.found = Evidence.gather(
            guard.map(tubes), tubes, guard.clear_of_threshold(tubes), guard.inherited, self._tolerance
        )
        self.residuals: Array = np.abs(self.found.mismatch(tubes, balance.targets))
        self.states = self.found.states(balance.targets, self._tolerance)

    def run(self, budget: int, observer: Callable[[str], None]) -> Solution:
        """Go on until every tube is confirmed, or the real model has been run `budget` times in all."""
        guard, idle = self._guard, 0
        evaluations: list[tuple[Tubes, Fluxes]] = []
        while idle < MOST_MOVES:
            moved, count = self._move(), len(self._own())
            if count >= budget or ("unconfirmed" not in self.states and self.residuals.max() < self._settled):
                break
            if plan := self._plan(moved)[: budget - count]:
                confirmed = len(self.states) - self.states.count("unconfirmed")
                running = listing(plan.which + 1)
                observer(f"round {len(evaluations) + 1}: {confirmed} confirmed; running tubes {running}")
                evaluations.append((self.balance.tubes, guard.carry_out(plan, self.balance.tubes)))
                self._look_at(self.balance)
            idle = idle + 1 if len(self._own()) == count else 0
        balance, found, own = self.balance, self.found, self._own()
        evaluations.append((balance.tubes, found.known(balance.tubes)))
        errors = balance.errors(found.conditions, np.hypot(found.errors(), self.residuals))
        return Solution(
            balance.settled,
            errors,
            found.reported,
            balance.targets,
            self.states,
            evaluations,
            len(own),
            sum(own),
        )

    def _own(self) -> list[float]:
        """Return the simulated time of each run of the real model, stored ones included."""
        return [run.simulated_time for run in self._guard.stored(self.balance.tubes)[self._guard.inherited :]]

    def _move(self) -> float:
        """Follow the surrogate as far as there are runs around, and return how far that was."""
        start, known = self.balance, self.found.known
        for move in range(MOST_MOVES if len(known.x) else 0):
            before, reach = self.balance.logs, REACH * _SHRINK**move
            self._look_at(match(self.balance, self.found.mismatch, reach))
            arrived = move >= _POLISHES and np.abs(self.balance.logs - before).max() < reach / 2
            far = known.distances(known.variables.features(self.balance.tubes)).min(axis=1).max() > FAR
            if far or arrived or self.residuals.max() < self._settled / 2:
                break
        self._look_at(self.balance.in_own_equilibrium())
        return float(np.abs(self.balance.logs - start.logs).max())

    def _plan(self, moved: float) -> Plan:
        """First make the surrogate sure, with short runs. Only then spend long ones on its answer."""
        guard, found, tubes = self._guard, self.found, self.balance.tubes
        if plan := guard.plan(tubes, max(SHARP, moved / 8)):
            return plan
        wanting = np.array(self.states) == "unconfirmed"
        # A tube at the threshold that lacks its stable run is probed just below.
        probed = wanting & found.marginal & ~found.stable_nearby
        below = tubes.steepened(np.exp(np.where(probed, -found.excess - 1.5 * SHARP, 0)))
        unsettled = self.residuals.max(axis=0) > guard.tolerance / 2
        which = np.flatnonzero(probed if probed.any() else unsettled if unsettled.any() else wanting)
        places = Tubes.joined([guard.clear_of_threshold(tubes), below])[which + len(tubes) * probed[which]]
        rough = found.marginal | unsettled
        return Plan(
            which, places, np.where(probed, 0, np.where(rough, guard.tolerance, self._tolerance / 2))[which]
        )
