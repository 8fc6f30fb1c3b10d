"""The steady state that a loop in time scatters about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import NORMAL_95, Array
from fewruns.errors import InputError
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.matching import Balance, scale_of, slack_of, temperature_slopes
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.transport import Profiles
from fewruns.tokamak.tubes import Fluxes, Tubes, coefficients
from fewruns.traces.mean import estimate_mean

FEWEST_STEPS = 10
# The flux is not linear in the gradients, so their swings from step to step move the mean, by about this
# share of themselves.
_SWING_BIAS = 0.12
_METRIC_ERROR = 0.001  # the loop's equilibrium lags its pressure a little


@dataclass(frozen=True, eq=False)
class Step:
    """The `fluxes` at the `tubes`, and the `profiles` that they left at `time`, in seconds."""

    time: float
    tubes: Tubes
    fluxes: Fluxes
    profiles: Profiles


def time_average(
    discharge: Discharge, steps: Sequence[Step], tolerance: float, runs: int, simulated_time: float
) -> Solution:
    """Average the steps after the ramp-up. The bands allow for noise, for biases, and for a drift."""
    if len(steps) < FEWEST_STEPS:
        raise InputError(f"an average needs {FEWEST_STEPS} steps, but there are {len(steps)}. Run on.")
    time = np.array([step.time for step in steps])
    values = np.array([[step.profiles.Te, step.profiles.Ti, step.profiles.ne] for step in steps])
    start = min(max(estimate_mean(axis, time).start for axis in values[:, :2, 0].T), time[-FEWEST_STEPS])
    kept = slice(int(np.searchsorted(time, start)), None)
    weights, given = np.diff(time, prepend=0)[kept], [step.fluxes for step in steps[kept]]

    def mean(series: Any) -> Array:
        return np.asarray(np.average(series, axis=0, weights=weights))

    def noise(series: Array) -> Array:
        found = [estimate_mean(each, time[kept], start=start) for each in series.reshape(len(series), -1).T]
        return np.reshape([np.ptp(each.interval) / (2 * NORMAL_95) for each in found], series.shape[1:])

    discharge = discharge.with_profiles(average := Profiles(discharge.profiles.rho, *mean(values[kept])))
    heat, targets = np.array([each.heat for each in given]), discharge.power_balance()
    # A surrogate's error is the same in each step, so no average removes it.
    bias = mean([each.sem * ~each.real for each in given])
    real, outside = np.all([each.real for each in given], 0), np.any([each.outside for each in given], 0)
    fluxes = Fluxes(mean(heat), np.hypot(noise(heat), bias), real, outside)

    # The bias and the drift are what constant diffusivities would do. Stiff turbulence does less.
    gradients = np.array([[step.tubes.dTe, step.tubes.dTi] for step in steps[kept]])
    swings = (gradients.std(axis=0) / np.maximum(np.abs(gradients).mean(axis=0), 1e-300)).max(axis=0)
    shared = np.hypot(bias / scale_of(targets), _SWING_BIAS * swings) + _METRIC_ERROR
    biased = np.abs(temperature_slopes(Balance.near(discharge).nudged())) @ shared.ravel()
    ahead = discharge.transport.steady(average, coefficients(discharge.at_tubes(), fluxes))
    drift = np.log([ahead.Te / average.Te, ahead.Ti / average.Ti])
    errors = np.sqrt((noise(values[kept, :2]) / [average.Te, average.Ti]) ** 2 + biased**2 + drift**2)

    carries = np.abs(fluxes.heat - targets) <= slack_of(targets, fluxes.sem, tolerance)
    matched = real & carries.all(axis=0) & (np.abs(drift).max() <= tolerance)
    states = np.where(outside, "outside", np.where(matched, "matched", "unconfirmed")).tolist()
    evaluations = [(step.tubes, step.fluxes) for step in steps]
    return Solution(discharge, errors, fluxes, targets, states, evaluations, runs, simulated_time)
