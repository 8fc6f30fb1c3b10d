"""Straight to the steady state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.errors import InputError
from fewruns.threads import threads_for
from fewruns.tokamak.components.choice import as_component
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.components.continued import Continued
from fewruns.tokamak.components.guarded import GuardedFluxes
from fewruns.tokamak.components.predicted import OneByOne
from fewruns.tokamak.components.simulated import Simulated
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.matching import (
    MOST_MOVES,
    SETTLED,
    Balance,
    match,
    scale_of,
)
from fewruns.tokamak.search import Search
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.tubes import Tubes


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
    `runs`. A saved surrogate alone gives an answer that is never `converged`. `observer` is told of each
    round.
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
        component = GuardedFluxes(component, guard_tolerance(tolerance))
    with component, threads_for(runs):
        if isinstance(component, GuardedFluxes):
            return Search(Balance.near(discharge), component, tolerance).run(runs, observer)
        return _on_surrogate(Balance.near(discharge), component, tolerance)


def guard_tolerance(tolerance: float) -> float:
    """Return how sure the surrogate must be, in a search for fluxes within this tolerance."""
    return max(2 * tolerance, 0.1)


def _on_surrogate(balance: Balance, surrogate: Component, tolerance: float) -> Solution:
    def mismatch(tubes: Tubes, targets: Array) -> Array:
        return np.asarray(np.arcsinh((surrogate(tubes).heat - targets) / scale_of(targets)))

    for _ in range(MOST_MOVES):
        start, balance = balance, match(balance, mismatch).in_own_equilibrium()
        if np.abs(balance.logs - start.logs).max() < SETTLED:
            break
    fluxes, residuals = surrogate(balance.tubes), mismatch(balance.tubes, balance.targets)
    missed = (np.abs(residuals) > tolerance).any(axis=0)
    states = np.where(fluxes.outside, "outside", np.where(missed, "unmatched", "unconfirmed")).tolist()
    # One surrogate errs alike at neighbouring tubes, so its errors add up.
    errors = balance.errors(mismatch, np.hypot(fluxes.sem / scale_of(balance.targets), residuals), order=1)
    return Solution(
        balance.settled, errors, fluxes, balance.targets, states, [(balance.tubes, fluxes)], 0, 0.0
    )
