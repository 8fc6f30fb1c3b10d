"""The default estimator: cut the ramp-up, test for drift, and take the error from the spectrum."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fewruns.arrays import Array
from fewruns.traces import drift, ramp_up, spectrum
from fewruns.traces.estimate import MeanEstimate, Status, student_quantile
from fewruns.traces.timeline import Averager, Trace

FEWEST_SAMPLES = 12  # below this nothing can be said of ramp-up or correlation
ENOUGH = 16  # the effective sample size from which the error's own error is modest
_QUIET_STRETCH = 0.8  # deviations: such a stretch is worth little more than one sample
_SKEW = 0.8  # the share of Edgeworth's term that is applied


def spectral_estimate(trace: Trace, first: int | None, level: float) -> MeanEstimate:
    """Estimate the mean from row `first` on, or from the end of the ramp-up."""
    averager, found_cut = Averager(trace), first is None
    if first is None and len(trace) >= FEWEST_SAMPLES:
        whole = averager.batches(0, ramp_up.BATCHES)
        cut = ramp_up.ramp_up_end(whole)
        first = averager.row(cut)
        if np.ptp(averager.batches(first, ramp_up.BATCHES)) > 0:
            if drift.settles(whole):
                return _settled(averager, level)
            if (start := drift.steady_drift_start(whole, cut)) is not None:
                return _average(averager, averager.row(start), level, found_cut=True, drifting=True)
            first = averager.row(cut + (1 - cut) * _slow_tail(averager, first))
    return _average(averager, first or 0, level, found_cut=found_cut)


def _unit_batches(averager: Averager, first: int, std: float) -> Array:
    batches = averager.batches(first, spectrum.BATCHES)
    return np.asarray((batches - batches.mean()) * (averager.scale / std))


def _slow_tail(averager: Averager, first: int) -> float:
    batches = averager.batches(first, ramp_up.BATCHES)
    if len(batches) < 4 * FEWEST_SAMPLES or not (spread := batches.std()):
        return 0.0
    batches = (batches - batches.mean()) / spread
    return ramp_up.slow_tail_end(batches, drift.trend(batches).power)


def _average(
    averager: Averager, first: int, level: float, *, found_cut: bool, drifting: bool = False
) -> MeanEstimate:
    rows = len(averager.trace) - first
    mean, std = averager.moments(first)
    if std == 0 or rows < 5:
        # Equal values have no error. A handful of unequal ones are worth one sample.
        sem = math.inf if rows < 2 else std * math.sqrt(rows / (rows - 1))
        known = sem == 0 and rows >= FEWEST_SAMPLES
        status: Status = "drifting" if drifting else "stationary" if known else "too_short"
        return _estimate(averager, first, level, status, mean, std, sem, max(rows - 1, 1))

    batches = _unit_batches(averager, first, std)
    powers = spectrum.cosine_powers(batches)
    noise = spectrum.zero_frequency_level(powers[: spectrum.band(powers, len(batches))])
    error = math.sqrt(noise.power / len(batches))  # in deviations
    line = drift.trend(batches)
    mostly_ramp_up = averager.duration(first) < averager.duration(0) / 2
    if mostly_ramp_up and found_cut and error**-2 < ENOUGH:
        # So late a cut may only have picked a quiet stretch of a slow trace.
        second_half = averager.moments(averager.row(0.5))[0]
        error = math.hypot(max(error, _QUIET_STRETCH), (second_half - mean) / std)
    if drift.amplitude_grows(batches):
        status, error = "drifting", max(error, 1.0)
    elif drifting or (rows >= FEWEST_SAMPLES and line.significant):
        status, error = "drifting", max(error, abs(line.change) / 4)  # the interval reaches the line's ends
    else:
        enough = min(rows, error**-2) >= ENOUGH * (3 if mostly_ramp_up else 1)
        status = "stationary" if enough else "too_short"
    skew = _skewness_of_mean(averager, first, error**-2)
    found = _estimate(averager, first, level, status, mean, std, std * error, noise.degrees_of_freedom, skew)
    later = batches[len(batches) // 2 :]  # under Hann's window, which a periodic signal does not leak through
    return replace(found, lag=-std * float(np.average(later, weights=np.hanning(len(later) + 2)[1:-1])))


def _skewness_of_mean(averager: Averager, first: int, size: float) -> float:
    batches = averager.batches(first, int(np.clip(size, 8, 512)))
    spread = batches.std()
    return (
        float(np.mean(((batches - batches.mean()) / spread) ** 3) / np.sqrt(len(batches))) if spread else 0.0
    )


def _settled(averager: Averager, level: float) -> MeanEstimate:
    """Take the last eighth of a dying trace, and the movement of the last quarter as its error."""
    first = averager.row(7 / 8)
    mean, std = averager.moments(first)
    sem = float(np.abs(averager.trace.values[averager.row(3 / 4) :] - mean).max())
    return _estimate(averager, first, level, "stationary", mean, std, sem, len(averager.trace) - first)


def _estimate(
    averager: Averager,
    first: int,
    level: float,
    status: Status,
    mean: float,
    std: float,
    sem: float,
    degrees_of_freedom: float,
    skew: float = 0.0,
) -> MeanEstimate:
    trace = averager.trace
    reach = student_quantile(degrees_of_freedom, level)
    # Edgeworth's term for a studentised mean. It is noisy, so it only lengthens the skewed side.
    shift = _SKEW * skew * (2 * reach**2 + 1) / 6
    n_eff = max((std / sem) ** 2, 1.0) if sem else float(len(trace) - first)
    duration = averager.duration(first)
    return MeanEstimate(
        mean=mean,
        std=std,
        sem=sem,
        interval=(mean - (reach - min(shift, 0)) * sem, mean + (reach + max(shift, 0)) * sem),
        start=trace.time_at(first),
        n_eff=n_eff,
        autocorrelation_time=duration / n_eff,
        status=status,
        duration=duration,
        length=trace.length,
        degrees_of_freedom=float(degrees_of_freedom),
        level=level,
    )
