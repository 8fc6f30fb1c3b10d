"""What a surrogate may miss in a heavy tail of its output.

Much of such an output's variance lies beyond the largest run, where any fit falls short. No error that is
averaged over the runs shows that. How far the fit missed its most extreme runs, when those were left out,
does. The constants were set on peaked, exponential and rational functions.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array

_RUNS = 4  # the most extreme ones on each side
_BEGINS = 0.5  # of the way from the median to those runs
_NORMAL, _HEAVY = 0.8, 2.8  # the third moment of one side, in deviations: with no tail, and with a full one
_TYPICAL = 1.3  # the miss beyond the runs, over that at the runs
SKEW = 1.45  # it is mostly small and now and then large, so an interval must reach this much further


@dataclass(frozen=True)
class Tail:
    """Beyond `begins`, a prediction may be short by `share` of its excess, and by more past `known`.

    Those two are distances from the `median`, towards the `side` +1 or −1.
    """

    side: int
    median: float
    begins: float
    known: float
    share: float

    def __call__(self, predicted: Array) -> Array:
        """Return the deviation of the error at these predictions, with the sign of the side."""
        distance = self.side * (predicted - self.median)
        return (
            self.side
            * self.share
            * np.maximum(distance - self.begins, 0)
            * np.maximum(distance / self.known, 1)
        )


def heaviness(predicted: Array) -> dict[int, float]:
    """Return how heavy each tail of a sample is, from 0 to 1. A side that has none is left out."""
    if not (spread := np.ptp(predicted)):
        return {}
    scores = (predicted - predicted.mean()) / spread
    moments = {side: np.mean(np.maximum(side * scores / scores.std(), 0) ** 3) for side in (1, -1)}
    return {side: min((m - _NORMAL) / (_HEAVY - _NORMAL), 1.0) for side, m in moments.items() if m > _NORMAL}


def tails(heavy: dict[int, float], observed: Array, residuals: Array, noise: Array) -> list[Tail]:
    """Judge the `heavy` sides by runs, the residuals that they had when left out, and their own errors."""
    found, median = [], float(np.median(observed))
    for side, weight in heavy.items():
        distance = side * (observed - median)
        extreme = np.argsort(-distance)[:_RUNS]
        if (known := float(distance.max())) > 0:
            missed = np.sum((residuals[extreme] / known) ** 2 - (noise[extreme] / known) ** 2)
            share = np.sqrt(max(missed, 0) / np.sum((distance[extreme] / known) ** 2))
            begins = _BEGINS * max(distance[extreme].min(), 0)
            found.append(Tail(side, median, begins, known, _TYPICAL * weight * share))
    return found
