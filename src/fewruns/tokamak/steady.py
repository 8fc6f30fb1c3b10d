"""Straight to the steady state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.errors import InputError
from fewruns.threads import threads_for
from fewruns.tokamak.components.choice import as_component
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.components.continued import Continued
from fewruns.tokamak.components.guarded import SHARP, GuardedFluxes, Plan
from fewruns.tokamak.components.predicted import OneByOne
from fewruns.tokamak.components.simulated import Simulated
from fewruns.tokamak.confirmation import Evidence
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.matching import Balance, Mismatch, match, scale_of, slopes_of, temperature_slopes
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.tubes import Fluxes, Tubes

_REACH = 0.6  # of the log of χ in one round
_SETTLED = 0.01
_IDLE_ROUNDS = 12  # without a run, after which the search has stalled


def steady_state(
    discharge: Discharge,
    turbulence: Any = None,
    *,
    tolerance: float = 0.05,
    runs: int = 100,
    observer: Callable[[str], None] = lambda _: None,
) -> Solution:
    """Find the temperatures at which the turbulence carries just the heating. The density is frozen.

    A real model, by default the built-in one, is guarded: the search runs on a surrogate, and ends when real
    runs at the answer meet each target within `tolerance` or two standard errors, or else after so many
    `runs`. A saved surrogate alone gives an answer that is never `converged`. `observer` is told of each round.
    """
    check_number("tolerance", tolerance, above=0)
    check_count("runs", runs)
    component = as_component(Simulated() if turbulence is None else turbulence)
    if isinstance(component, Continued | OneByOne):
        raise InputError(
            "this turbulence is for the loop in time. Give steady_state the real model, as "
            "Simulated(model, stop=…), and it guards that itself."
        )
    if isinstance(component, Simulated):
        component = GuardedFluxes(component, max(2 * tolerance, 0.1))
    with component, threads_for(runs):
        if isinstance(component, GuardedFluxes):
            return _guarded(Balance.near(discharge), component, tolerance, runs, observer)
        return _on_surrogate(Balance.near(discharge), component, tolerance)


def _guarded(
    balance: Balance, guard: GuardedFluxes, tolerance: float, budget: int, observer: Callable[[str], None]
) -> Solution:
    evaluations: list[tuple[Tubes, Fluxes]] = []
    before, spent, idle = guard.runs, guard.simulated_time, 0

    def evidence() -> Evidence:
        tubes = balance.tubes
        return Evidence.gather(guard.map(tubes), tubes, guard.clear_of_threshold(tubes), guard.inherited)

    while True:
        start = balance
        if len(guard.map(balance.tubes).x):
            balance = match(balance, evidence().mismatch, _REACH).in_own_equilibrium()
        moved, found = float(np.abs(balance.logs - start.logs).max()), evidence()
        states = found.states(balance.targets, tolerance)
        residuals = found.mismatch(balance.tubes, balance.targets)
        plan = _plan(guard, found, states, tolerance, np.abs(residuals).max() < _SETTLED or idle > 2, moved)
        done = "unconfirmed" not in states and np.abs(residuals).max() < _SETTLED
        left = budget - (guard.runs - before)
        if done or idle >= _IDLE_ROUNDS or not left:
            break
        plan, known = Plan(plan.which[:left], plan.tubes[:left], plan.rtol[:left]), len(found.known.x)
        if plan:
            observer(
                f"round {len(evaluations) + 1}: {len(plan)} runs; {len(states) - states.count('unconfirmed')} tubes confirmed"
            )
            evaluations.append((balance.tubes, guard.carry_out(plan, balance.tubes)))
        idle = idle + 1 if len(guard.map(balance.tubes).x) == known else 0
    evaluations.append((balance.tubes, found.known(balance.tubes)))
    left_over = np.abs(residuals) * ~np.isin(states, ("matched", "threshold"))
    errors = _temperature_errors(balance, found.conditions, np.hypot(found.errors(), left_over))
    discharge = replace(balance.discharge, profiles=balance.profiles)
    cost = guard.runs - before, guard.simulated_time - spent
    return Solution(discharge, errors, found.fluxes, balance.targets, states, evaluations, *cost)


def _plan(
    guard: GuardedFluxes, found: Evidence, states: list[str], tolerance: float, settled: bool, moved: float
) -> Plan:
    """First make the surrogate sure, with short runs. Only then spend long ones on confirming its answer."""
    tubes, open_ = found.tubes, np.array(states) == "unconfirmed"
    if (plan := guard.plan(tubes, max(SHARP, moved / 8))) or not settled:
        return plan
    # A tube at the threshold that lacks its stable run is probed just below.
    probed = found.marginal & (~found.stable_nearby | (found.doubt >= 2 * SHARP))
    below = tubes.steepened(np.exp(np.where(probed, -found.excess - np.maximum(found.doubt, 1.5 * SHARP), 0)))
    which = np.flatnonzero(open_ & probed if (open_ & probed).any() else open_)
    places = Tubes.joined([guard.clear_of_threshold(tubes), below])[which + len(tubes) * probed[which]]
    return Plan(
        which, places, np.where(probed, 0, np.where(found.marginal, guard.tolerance, tolerance / 2))[which]
    )


def _on_surrogate(balance: Balance, surrogate: Component, tolerance: float) -> Solution:
    def mismatch(tubes: Tubes, targets: Array) -> Array:
        return np.arcsinh((surrogate(tubes).heat - targets) / scale_of(targets))

    for _ in range(_IDLE_ROUNDS):
        start, balance = balance, match(balance, mismatch, _REACH).in_own_equilibrium()
        if np.abs(balance.logs - start.logs).max() < _SETTLED:
            break
    fluxes, residuals = surrogate(balance.tubes), mismatch(balance.tubes, balance.targets)
    missed = (np.abs(residuals) > tolerance).any(axis=0)
    states = np.where(fluxes.outside, "outside", np.where(missed, "unmatched", "unconfirmed")).tolist()
    # One surrogate errs alike at neighbouring tubes, so its errors add up.
    errors = _temperature_errors(
        balance, mismatch, np.hypot(fluxes.sem / scale_of(balance.targets), residuals), order=1
    )
    discharge = replace(balance.discharge, profiles=balance.profiles)
    return Solution(discharge, errors, fluxes, balance.targets, states, [(balance.tubes, fluxes)], 0, 0.0)


def _temperature_errors(balance: Balance, conditions: Mismatch, errors: Array, order: int = 2) -> Array:
    """Carry the errors of the conditions that fix the answer to the logs of Te and Ti."""
    nudged = balance.nudged()
    shifts = temperature_slopes(nudged) @ np.linalg.pinv(slopes_of(conditions, nudged), 1e-9) * errors.ravel()
    return np.asarray(np.linalg.norm(shifts, order, axis=2))
