"""A surrogate of the turbulence that calls the real model where it is unsure, and learns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewruns.arrays import Array, check_number
from fewruns.errors import InputError
from fewruns.threads import threads_for
from fewruns.tokamak.components.component import Component, Observation
from fewruns.tokamak.components.flux_map import FluxMap, Variables
from fewruns.tokamak.components.predicted import Predicted
from fewruns.tokamak.components.simulated import Simulated
from fewruns.tokamak.tubes import Fluxes, Tubes
from fewruns.traces.stop import StopRule

# These are differences in the logs of the gradients.
MARGIN = 0.06  # runs are made this far above the threshold: nearer, turbulence takes too long to grow
SHARP = 0.006  # the error to which the threshold is located
_SAME = 0.05  # a run that is this near is not made again
FAR = 0.4  # with no run this near, no answer is trusted
_PROBE = 1 / 150  # of `max_time`: the length of a run that only asks whether a plasma is stable
_ENOUGH_INWARD = 3  # runs, after which a flux that only ever points inward is taken for a mistake
_CLIFF = 30.0  # m⁻¹: no plasma is stable at such a gradient of the log of Ti


def _check_direction(runs: Sequence[Observation]) -> None:
    totals = np.array([run.heat.sum() for run in runs])
    if np.count_nonzero(totals < 0) >= _ENOUGH_INWARD and totals.max() <= 0:
        raise InputError(
            f"none of the model's {len(runs)} runs carries heat outward. Its fluxes must be positive where "
            "the temperatures fall with the radius: check their sign."
        )
    if (
        len(runs)
        and not totals.any()
        and min(-run.tube.dTi[0] / run.tube.Ti[0] for run in runs[-3:]) > _CLIFF
    ):
        raise InputError(
            f"the model gave no flux in any of its {len(runs)} runs, however steep the profiles. Check that "
            "it takes dTe and dTi as negative numbers, in eV/m."
        )


@dataclass(frozen=True, eq=False)
class Plan:
    """Runs to make: for the tubes `which`, at `tubes`, each to a relative error; 0 asks for a probe."""

    which: Array
    tubes: Tubes
    rtol: Array

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, part: slice) -> Plan:
        return Plan(self.which[part], self.tubes[part], self.rtol[part])


class GuardedFluxes(Component):
    """Answers from Gaussian processes where they err by under `tolerance` of the flux, or else runs `real`.

    It starts from the runs in the real model's folder, and from those of a `start`, which guide it but
    confirm nothing. A model that returns zeros where it is stable gets its threshold located by short runs.
    """

    def __init__(
        self,
        real: Simulated | None = None,
        tolerance: float = 0.1,
        *,
        start: GuardedFluxes | Predicted | None = None,
    ) -> None:
        self.real, self.tolerance = real or Simulated(), check_number("tolerance", tolerance, above=0)
        self._start, self.inherited = start, 0
        self._known: list[Observation] = []
        self._map: FluxMap | None = None

    def __enter__(self) -> Self:
        self.real.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self.real.__exit__(*error)

    def __call__(self, tubes: Tubes) -> Fluxes:
        plan = self.plan(tubes)
        return self.carry_out(plan, tubes) if plan else self.map(tubes)(tubes)

    def map(self, like: Tubes) -> FluxMap:
        """Return the surrogate. Its first use reads the stored runs, for which it needs some tubes."""
        if self._map is None:
            self._known = self._start.stored(like) if self._start else []
            self.inherited = len(self._known)
            return self._learn(Variables(self.real.inputs, like), self.real.stored(like))
        return self._map

    def stored(self, like: Tubes) -> list[Observation]:
        """Return all the runs that it knows of."""
        self.map(like)
        return list(self._known)

    def plan(self, tubes: Tubes, sharp: float = SHARP) -> Plan:
        """Return the runs without which these tubes have no sure answer."""
        known = self.map(tubes)
        excess, doubt = known.threshold.excess(known.variables.features(tubes))
        edge = tubes.steepened(np.exp(-np.clip(excess, -1, 1)))
        fresh = known.distances(known.variables.features(edge)).min(axis=1, initial=np.inf) > sharp / 4
        probed = (np.abs(excess) < 2 * doubt + SHARP) & (doubt > sharp) & fresh
        placed = self.clear_of_threshold(tubes)
        x = known.variables.features(placed)
        nearest = known.distances(x)[:, ~known.stable & ~self._probes()].min(axis=1, initial=np.inf)
        unsure = (known.errors(x).max(axis=0) > self.tolerance) | (nearest > FAR)
        which = np.flatnonzero(probed | (unsure & (nearest > _SAME) & (excess > -2 * doubt - sharp)))
        places = Tubes.joined([placed, edge])[which + len(tubes) * probed[which]]
        return Plan(which, places, np.where(probed, 0.0, self.tolerance)[which])

    def clear_of_threshold(self, tubes: Tubes) -> Tubes:
        """Return the tubes, with any that is too near the threshold for a run moved up."""
        known = self.map(tubes)
        return tubes.steepened(
            np.exp(np.maximum(MARGIN - known.threshold.excess(known.variables.features(tubes))[0], 0))
        )

    def carry_out(self, plan: Plan, tubes: Tubes) -> Fluxes:
        """Make the runs and learn. Return the fluxes at the `tubes`: a run's own, if it was just there."""
        runs = self.real.run(plan.tubes, [self._rule(rtol) for rtol in plan.rtol])
        self.runs, self.simulated_time = self.real.runs, self.real.simulated_time
        fluxes = self._learn(self.map(tubes).variables, runs)(tubes)
        for index, run, rtol, dTi in zip(plan.which, runs, plan.rtol, plan.tubes.dTi, strict=True):
            if rtol and dTi == tubes.dTi[index]:
                fluxes.heat[:, index], fluxes.sem[:, index] = run.heat, run.sem
        return replace(fluxes, real=np.isin(np.arange(len(tubes)), plan.which))

    def _rule(self, rtol: float) -> StopRule | None:
        stop = self.real.stop
        if stop is None or stop.max_time is None:
            return stop
        if not rtol and not any(run.simulated_time for run in self._known if not run.heat.any()):
            return replace(stop, max_time=_PROBE * stop.max_time)
        return replace(stop, rtol=rtol or self.tolerance)

    def _probes(self) -> Array:
        limit = 2 * _PROBE * (self.real.stop.max_time or 0) if self.real.stop else 0
        return np.array([0 < run.simulated_time <= limit for run in self._known], bool)

    def _learn(self, variables: Variables, runs: Sequence[Observation]) -> FluxMap:
        """A run that was made longer takes the place of its shorter self."""
        own = {run.label: run for run in (*self._known[self.inherited :], *runs)}
        self._known[self.inherited :] = own.values()
        _check_direction(list(own.values()))
        places = Tubes.joined([variables.usual[:0], *(run.tube for run in self._known)])
        with threads_for(len(places)):
            self._map = FluxMap(variables, places, Observation.fluxes(self._known), self._probes())
        return self._map
