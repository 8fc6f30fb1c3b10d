"""Whether a trace still moves: a trend, a growing amplitude, or a decay that has all but ended."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.traces.ramp_up import ramp_up_end
from fewruns.traces.spectrum import band, cosine_powers, zero_frequency_level

_SCORE = 1.5  # standard errors at which a large slope counts as drift
_CERTAIN_SCORE = 4.0  # and at which any slope does
_LARGE = 1.16  # a large slope moves the trace by this many deviations
_JUMP = 10  # a line that misfits after the cut by this many times the variance there spans a jump
_GROWTH = 6  # this ratio of late to early fluctuation is an instability that still grows
_SETTLED = 1e-2  # of its whole range, a trace that has settled moves less than this
_AT_REST = 1e-4  # and one that moves less than this has settled in whatever way
_STEADY_RATIO = 0.99
_FEWEST_TO_SETTLE = 24


@dataclass(frozen=True)
class Trend:
    """A line through batches: its `change` from end to end, and the noise's `power` about it."""

    change: float
    power: float
    significant: bool


def _line(batches: Array) -> tuple[float, Array]:
    position = (np.arange(len(batches)) - (len(batches) - 1) / 2) / len(batches)
    change = float(position @ batches / (position @ position))
    return change, batches - change * position


def trend(batches: Array) -> Trend:
    """Fit a line, and test its slope against the slowest fluctuations that are left."""
    count = len(batches)
    change, residuals = _line(batches)
    variance = float(residuals.var()) + 1e-300
    powers = cosine_powers(residuals)[1:]  # the line has taken the first cosine
    power = zero_frequency_level(powers[: band(powers, count * variance)], slow_modes=False).power
    score = abs(change) * np.sqrt(count / 12) / np.sqrt(power)
    large = abs(change) > _LARGE * np.sqrt(variance)
    return Trend(change, power, bool(score > (_SCORE if large else _CERTAIN_SCORE)))


def steady_drift_start(batches: Array, cut: float) -> float | None:
    """Return where a steady drift begins that a cut took for ramp-up, or None.

    Both positions are shares of the whole trace.
    """
    count = len(batches)
    change, residuals = _line(batches[count // 3 :])
    if cut == 0 or 1.5 * abs(change) <= _LARGE * residuals.std():
        return None
    position = (np.arange(count) + 0.5) / count
    start = ramp_up_end(batches - 1.5 * change * position)
    late = position > start
    if start >= cut or np.count_nonzero(late) < _FEWEST_TO_SETTLE:
        return None
    if _levels_off(batches[late], position[late], cut):
        return None
    return start if trend(batches[late]).significant else None


def _levels_off(batches: Array, position: Array, cut: float) -> bool:
    """Say whether a line fits better if it turns flat at the cut, or far better if it does so later."""
    kept = position > cut
    if np.mean(_line(batches)[1][kept] ** 2) > _JUMP * batches[kept].var():
        return True
    knees = np.clip([1, cut, (1 + cut) / 2, (1 + 3 * cut) / 4], position[1], 1)
    straight, at_cut, *later = 1 - np.corrcoef(batches, np.minimum(position, knees[:, None]))[0, 1:] ** 2
    return bool(at_cut < straight or min(later) < 0.8 * straight)


def amplitude_grows(batches: Array) -> bool:
    """Say whether the fluctuations grow from third to third, and by far."""
    third = (len(batches) - 1) // 3
    if third < 6:
        return False
    early, middle, late = np.median(np.abs(np.diff(batches))[-3 * third :].reshape(3, third), axis=1)
    return bool(0 < 1.5**2 * early < 1.5 * middle < late and late > _GROWTH * early)


def settles(batches: Array) -> bool:
    """Say whether a whole trace dies down to a constant, as a steady solver's or a damped mode's does."""
    eighth = len(batches) // 8
    if len(batches) < _FEWEST_TO_SETTLE:
        return False
    parts = batches[-4 * eighth :].reshape(4, eighth)
    distance = np.sqrt(np.mean((parts - parts[-1].mean()) ** 2, axis=1))
    span = np.ptp(batches[len(batches) // 64 :])
    return bool(
        (distance[1:] < 0.6 * distance[:-1]).all()
        and distance[2] < _SETTLED * span
        and (distance[2] < _AT_REST * span or not _turns(parts.mean(axis=1)))
    )


def _turns(means: Array) -> bool:
    """Say whether four means slow down faster than a decay does, as they do before a turning point.

    The steps of a decay, or of a sum of them, shrink by a ratio that never falls.
    """
    first, second, last = np.diff(means)
    return bool(first * second > 0 and last / second < _STEADY_RATIO * second / first)
