"""Where a trace's ramp-up ends. Positions are shares of the trace's duration."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array
from fewruns.traces.spectrum import cosine_powers, rough_size

BATCHES = 512
_LATEST = 0.75  # the last quarter is never taken for ramp-up
_TOLERANCE = 35  # an earlier cut is preferred unless it is worse by this, over n_eff
_GROSS = 2.4  # deviations that mark an early excursion as part of the ramp-up …
_QUIET = 6  # … and twice as many at this effective size
_PLATEAU = 4.5  # an excursion that is this many deviations off on average …
_PLATEAU_LENGTH = 0.2  # … for this share of the trace is no burst
_MARGIN = 0.7  # an undershoot or a tail hides in the noise for about this share of the ramp-up again …
_MARGIN_COST = 0.11  # … but the margin may cost no more than this share of what is left
_TAIL_TIMES = np.array([0.03, 0.06, 0.12, 0.24])
_TAIL_SCORE = 3.5  # standard errors at which a decaying offset counts as seen
_TAIL_LEFT = 0.2  # the bias that may be left of it, in standard errors


def ramp_up_end(batches: Array) -> float:
    """Return the end of the ramp-up, with a margin.

    White's marginal standard error rule (MSER) alone also cuts at chance bursts, and so biases the mean
    of every skewed trace the same way. Here it only has to be nearly met. What it then leaves of the
    ramp-up is found by walking from the start, which no later burst can influence.
    """
    count = len(batches)
    centred = batches - batches[count // 2 :].mean()
    left = np.arange(count, 0, -1)
    sums, squares = np.cumsum(centred[::-1])[::-1], np.cumsum(centred[::-1] ** 2)[::-1]
    scores = np.maximum(squares - sums**2 / left, 0) / left**2
    latest = int(_LATEST * count)
    best = int(scores[: latest + 1].argmin())
    kept = centred[best:]
    spread = float(kept.std())
    if spread == 0:
        return best / count
    size = min(rough_size(cosine_powers(kept), len(kept) * spread**2), len(kept))
    nearly_best = int(np.argmax(scores <= scores[best] * (1 + _TOLERANCE / size)))
    walked = _last_gross_excursion((centred - kept.mean()) / spread, size)
    end = max(nearly_best, min(walked, latest)) / count
    return end + min(_MARGIN * end, _MARGIN_COST * (1 - end))


def _last_gross_excursion(deviations: Array, size: float) -> int:
    """Return the end of the run of gross excursions at the start, or of a false plateau after it."""
    edges = np.r_[0, np.flatnonzero(np.diff(deviations > 0)) + 1, len(deviations)]
    distances, lengths = np.abs(deviations), np.diff(edges)
    # The best cut picks a quiet stretch, so one of few effective samples understates the spread.
    gross = np.maximum.reduceat(distances, edges[:-1]) > _GROSS * (1 + _QUIET / size)
    gross[0] = gross[:2].any()  # a quiet start counts if an overshoot follows
    plateaus = (lengths > _PLATEAU_LENGTH * len(deviations)) & (
        np.add.reduceat(distances, edges[:-1]) > _PLATEAU * lengths
    )
    return int(max(edges[np.append(gross, False).argmin()], edges[1:][plateaus].max(initial=0)))


def slow_tail_end(batches: Array, power: float) -> float:
    """Return the end of a decaying offset too small to stand out, or 0. `power` is the noise's level."""
    count = len(batches)
    position = (np.arange(count) + 0.5) / count
    shapes = np.vstack([np.exp(-position / _TAIL_TIMES[:, None]), position])
    shapes -= shapes.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(shapes, axis=1)
    scores = np.abs(shapes @ batches) / (norms * np.sqrt(power))
    best = int(scores.argmax())
    if best == len(_TAIL_TIMES) or scores[best] < _TAIL_SCORE:
        return 0.0
    bias = scores[best] / norms[best] * _TAIL_TIMES[best] * np.sqrt(count)
    return float(np.clip(_TAIL_TIMES[best] * np.log(bias / _TAIL_LEFT), 0, 0.5))
