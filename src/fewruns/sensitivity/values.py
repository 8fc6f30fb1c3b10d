"""An output's distribution, tails included: weighted values of the response, and of draws about it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.sensitivity.sampling import BLOCKS, Points, with_scatter
from fewruns.surrogates.response import Sampler

Statistic = Callable[[Array, Array], Array]  # values (rows, n) and weights (n,) that sum to 1, to (rows, k)

_DRAWN = 1536  # points at which posterior draws are evaluated
_MOST_EXTREME = 8


class Values:
    """Ensembles of one output's statistics, with the sampling error and any `sampler`'s own."""

    def __init__(self, function: Callable[[Array], Array], sampler: Sampler | None, points: Points) -> None:
        self._function, self._sampler, self._points = function, sampler, points

    @cached_property
    def _values(self) -> Array:
        return self._function(self._points.wide[0])

    @cached_property
    def _drawn(self) -> tuple[Array, Array] | None:
        """Draws at a subsample that is densest where the response is most extreme, with its weights."""
        if self._sampler is None:
            return None
        x, weights = self._points.wide
        order = np.argsort(self._values, kind="stable")
        shares = weights[order] / weights.sum()
        below = np.cumsum(shares) - shares / 2
        by_tail = shares / (np.minimum(below, 1 - below) + 1e-5)
        chances = np.minimum(_DRAWN * (by_tail / by_tail.sum() + shares / 2 + 0.5 / len(shares)) / 2, 1)
        taken = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0  # systematic sampling
        kept = shares[taken] / chances[taken]
        return self._sampler(x[order[taken]]), kept / kept.sum()

    def sure_shares(self, levels: Array) -> Array:
        """Return (2, levels): of the predictions above each level, and below it, the share that surely is."""
        if self._drawn is None:
            return np.ones((2, len(levels)))
        (predicted, *draws), weights = self._drawn
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        at = levels[:, None]
        pairs = ((low > at, predicted > at), (high <= at, predicted <= at))
        return np.minimum([sure @ weights / (each @ weights + 1e-300) for sure, each in pairs], 1)

    def ensemble(self, statistic: Statistic) -> Array:
        """Return the ensemble of a statistic."""
        values, weights = self._values, self._points.wide[1]
        pieces = zip(np.split(values, BLOCKS), np.split(weights, BLOCKS), strict=True)
        blocks = np.vstack([statistic(each[None], own / own.sum()) for each, own in pieces])
        ensemble = with_scatter(statistic(values[None], weights / weights.sum()), blocks, self._points.seed)
        if self._drawn is not None:
            drawn = statistic(*self._drawn)
            ensemble += drawn - drawn[0]
        return np.asarray(ensemble)

    @cached_property
    def resolution(self) -> Array:
        """The probability that one of the lowest points stands for, and one of the highest."""
        weights = self._points.wide[1][np.argsort(self._values)]
        return np.array([weights[:_MOST_EXTREME].max(), weights[-_MOST_EXTREME:].max()] / weights.sum())


def weighted_quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """Return the quantiles of each row."""
    orders = np.argsort(values, axis=1)
    return np.array(
        [
            np.interp(levels, np.cumsum(weights[at]) - weights[at] / 2, row[at])
            for row, at in zip(values, orders, strict=True)
        ]
    )
