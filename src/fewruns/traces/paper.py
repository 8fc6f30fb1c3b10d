"""The recipe of Yudin et al. (2023), section 3.3, with its misprints mended.

Means over windows of one 1/e time are not independent, so its errors are about 0.6 of the truth.
It is here to reproduce the paper, and is never the default.
"""

from __future__ import annotations

import math

import numpy as np

from fewruns.arrays import Array
from fewruns.traces.estimate import MeanEstimate, Status, student_quantile
from fewruns.traces.timeline import Averager, Trace

RAMP_UP = 0.15
RTOL = 0.011
MEAN_CHANGE = 1e-3
CHECK_EVERY = 150  # samples: six hours of the paper's code
_SLOPE = 2.0  # the paper gives its slope no scale; ours is deviations of the window means, end to end
_FEWEST_WINDOWS = 4


def paper_estimate(trace: Trace, first: int | None, level: float) -> MeanEstimate:
    """Estimate the mean from row `first` on, or without the first 15%."""
    averager = Averager(trace)
    first = averager.row(RAMP_UP) if first is None else first
    samples = averager.batches(first, len(trace))
    lag = _decay_lag(samples)
    windows = samples[len(samples) % lag :].reshape(-1, lag).mean(axis=1)
    count = len(windows)
    spread = float(windows.std(ddof=1)) if count > 1 else math.inf

    status: Status = "too_short"
    if count >= _FEWEST_WINDOWS:
        change = np.polyfit(np.arange(count) / count, windows, 1)[0]
        status = "drifting" if abs(change) > _SLOPE * spread > 0 else "stationary"
    mean = averager.centre + averager.scale * float(windows.mean())
    sem = averager.scale * spread / math.sqrt(count)
    reach = student_quantile(math.inf, level) * sem
    duration = averager.duration(first)
    return MeanEstimate(
        mean=mean,
        std=averager.scale * spread,
        sem=sem,
        interval=(mean - reach, mean + reach),
        start=trace.time_at(first),
        n_eff=float(count),
        autocorrelation_time=duration * lag / len(samples),
        status=status,
        duration=duration,
        length=trace.length,
        degrees_of_freedom=math.inf,
        level=level,
    )


def _decay_lag(samples: Array) -> int:
    """Return the first lag at which the autocovariance is under the variance over e."""
    count = len(samples)
    transform = np.fft.rfft(samples - samples.mean(), 1 << (2 * count).bit_length())
    covariance = np.fft.irfft(np.abs(transform) ** 2)[:count] / np.arange(count, 0, -1)
    return max(int(np.argmax(covariance < covariance[0] / math.e)), 1)
