"""The statistics of a field, in one sweep over its points, a stretch at a time.

The latent responses are evaluated once, at the inputs' samples. Each stretch then costs a matrix product.
Its ensembles are short: the estimate, a row for each block's share of the sampling error, and a few draws.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewruns.arrays import NORMAL_95, Array
from fewruns.sensitivity.analysis import SMOOTHING, Analysis, Partial, ratios
from fewruns.sensitivity.quantity import Quantity
from fewruns.sensitivity.sampling import BLOCKS, Evaluations, Points
from fewruns.steps import tell
from fewruns.surrogates.field import Field
from fewruns.traces.estimate import student_quantile

_DRAWS = 24
_DRAWN_SHARE, _FEWEST_DRAWN = 16, 128  # draws are evaluated at one sample point in so many
_EXTREME_RUNS = 6
_LOWEST = -20.0  # the log of a value over a point's largest run; below it, single precision turns slow
_SINGLE = 2e-7  # the rounding of single precision
_STRETCH = 1 << 16  # values of one block, which stay in the cache


class _Memo:
    """A function of input points, evaluated once for each sample, in single precision and transposed."""

    def __init__(self, function: Callable[[Array], Array]) -> None:
        self._function, self._known = function, dict[bytes, Array]()

    def __call__(self, x: Array) -> Array:
        if (key := x.tobytes()) not in self._known:
            found = self._function(x)
            self._known[key] = np.ascontiguousarray(found.reshape(-1, found.shape[-1]).T, np.float32)
        return self._known[key]


class _Points:
    """A stretch of a field's points, whose values are in `unit`s from their `offset`."""

    def __init__(self, field: Field, at: slice) -> None:
        modes, self._top = field.modes, None
        self.loadings, centre = field.loadings[:, at].T, field.centre[at]
        if modes.sign:
            high, top = (each[at] for each in field.extent)
            self.unit, self.offset = modes.sign * modes.unit * np.exp(high), 0 * centre
            self._shift, self._top = (
                (centre - high)[:, None].astype(np.float32),
                top[:, None].astype(np.float32),
            )
            self.scale = np.ones(len(centre))
        else:
            self.unit = np.where(modes.deviations[at] > 0, modes.deviations[at], modes.unit)
            self.offset, self.scale = modes.unit * centre, modes.unit / self.unit
        self.loadings = np.ascontiguousarray(self.loadings * self.scale[:, None], np.float32)
        with np.errstate(over="ignore"):
            limits = np.sort((np.array(modes.limits)[:, None] - self.offset) / self.unit, axis=0)
            self._limits = limits[..., None].astype(np.float32)
        self._bounded = [np.isfinite(each).any() for each in self._limits]

    def backward(self, scaled: Array) -> Array:
        """Return the values (points, n) at changes on the modes' scale, which are overwritten."""
        if self._top is not None:
            scaled += self._shift
            np.exp(np.maximum(np.minimum(scaled, self._top, out=scaled), _LOWEST, out=scaled), out=scaled)
        for bounded, limit, cut in zip(self._bounded, self._limits, (np.maximum, np.minimum), strict=True):
            if bounded:
                cut(scaled, limit, out=scaled)
        return scaled


class _Stretch:
    """A `Decomposition` of many points at once. Its ensembles have an axis of points after their rows."""

    unit = 1.0

    def __init__(self, own: _Points, means: _Memo, draws: _Memo, points: Points) -> None:
        self.own, self._points = own, points
        self._centre = own.backward(own.loadings @ means(points.samples[0][points.blocks[0]])).mean(axis=1)

        def function(features: _Memo) -> Callable[[Array], Array]:
            def values(x: Array) -> Array:
                found = own.backward(own.loadings @ features(x))
                found -= self._centre[:, None]
                return found.reshape(-1, len(x))

            return values

        self._blocks = [Evaluations(function(means), points, rows) for rows in points.blocks]
        self._drawn = Evaluations(function(draws), points, _drawn_rows(points))
        self._swaps: dict[bytes, Array] = {}

    def _integrate(self, statistic: Callable[[Evaluations], Array]) -> Array:
        blocks = np.array([statistic(block) for block in self._blocks], float)
        drawn = statistic(self._drawn).reshape(len(self._centre), 1 + _DRAWS, -1).swapaxes(0, 1)
        scatter = (blocks - blocks.mean(axis=0)) / math.sqrt(BLOCKS * (BLOCKS - 1))
        return np.asarray(
            blocks.mean(axis=0) + np.concatenate([0 * drawn[:1], scatter, drawn[1:] - drawn[0]])
        )

    @cached_property
    def _moments(self) -> Array:
        return np.moveaxis(self._integrate(Evaluations.moments), -1, 0)

    @cached_property
    def variance(self) -> Array:
        return np.asarray(self._moments[1] - self._moments[0] ** 2)

    def moments(self) -> Array:
        return np.array([self.own.offset + self.own.unit * (self._centre + self._moments[0]), self.variance])

    def _swap(self, members: Array) -> Array:
        if (key := members.tobytes()) not in self._swaps:
            self._swaps[key] = self._integrate(lambda block: block.swap(members))
        return self._swaps[key]

    def closed(self, sets: Array) -> Array:
        return np.stack([self._swap(members)[..., 0] for members in sets], axis=-1)

    def total(self, sets: Array) -> Array:
        return np.stack([self._swap(members)[..., 1] for members in sets], axis=-1)

    def shapley(self) -> Array:
        shares = self._integrate(Evaluations.shapley)
        return np.asarray(shares * (self.variance / (shares.sum(axis=-1) + 1e-300))[..., None])


def _unseen(field: Field, at: slice, unit: Array) -> tuple[Array, Array]:
    """Return two things that held-out runs show at each point, and that draws of the modes do not.

    The first is the error for inputs more extreme than all runs. No mode has a front where no run had one.
    So the error at a point's most extreme run grows on, by the square of how far that passed the next few.
    The second is the variance that a blurred front has lost, beyond chance.
    """
    if len(rows := field.misses[0]) < 3:
        return 0 * unit, 0 * unit
    centre = np.median(field.modes.y[:, at], axis=0)
    y, predicted = (field.modes.y[rows, at] - centre) / unit, (field.held_out(at) - centre) / unit
    missed = (
        np.abs(predicted - y)[np.abs(y).argmax(axis=0), np.arange(len(unit))] - 3 * field.noises[at] / unit
    )
    lesser, first = np.sort(np.abs(y), axis=0)[[-min(_EXTREME_RUNS, len(rows) // 2), -1]]
    beyond = np.maximum(missed, 0) * (first / np.maximum(lesser, 1e-3 * first + 1e-300)) ** 2
    lost = 2 * (y - predicted) * (predicted - predicted.mean(axis=0))
    room = np.minimum(field.modes.span / np.maximum(unit, 1e-100 * field.modes.span + 1e-300), 1e100)
    return np.minimum(beyond, room), np.maximum(
        lost.mean(axis=0) - lost.std(axis=0) / math.sqrt(len(rows)), 0
    )


def _drawn_rows(points: Points) -> slice:
    return slice(0, max(points.count // _DRAWN_SHARE, _FEWEST_DRAWN))


def _summary(
    ensemble: Array, least: float = -np.inf, most: float = np.inf, beside: Array | float = 0.0
) -> Array:
    """Return the estimate and the ends of its interval, which has a further half-width `beside`."""
    value, size = ensemble[0], np.abs(ensemble[1:] - ensemble[0]).max(axis=0) + 1e-300
    squares = ((ensemble[1:] - value) / size) ** 2
    sampling = student_quantile(BLOCKS - 1, 0.95) ** 2 * squares[:BLOCKS].sum(axis=0)
    half = np.hypot(
        size * np.sqrt(sampling + student_quantile(_DRAWS, 0.95) ** 2 * squares[BLOCKS:].mean(axis=0)), beside
    )
    return np.asarray(np.clip([value, value - half, value + half], least, most))


@dataclass(frozen=True, eq=False)
class FieldAnalysis(Analysis):
    """The `field`'s inputs are these `columns` of the `points`. One sweep gives these `kinds` of index."""

    field: Field
    columns: Sequence[int]
    points: Points
    kinds: Sequence[str]

    def __getstate__(self) -> dict[str, object]:
        """Leave out the samplers, which hold closures and can be made again."""
        return {key: value for key, value in vars(self).items() if key in self.__dataclass_fields__}

    @cached_property
    def _features(self) -> tuple[_Memo, _Memo]:
        anchors = np.vstack([each[_drawn_rows(self.points)][:_FEWEST_DRAWN] for each in self.points.samples])
        sampler = self.field.sampler(_DRAWS, self.points.seed, anchors[:, self.columns])
        return _Memo(lambda x: self.field.features(x[:, self.columns])), _Memo(
            lambda x: sampler(x[:, self.columns])
        )

    def _pieces(self, words: str) -> Iterator[slice]:
        size = max(_STRETCH * BLOCKS // self.points.count, 1)
        for first in range(0, len(self.constant), size):
            tell(f"{words} at {first:,} of {len(self.constant):,} points")
            yield slice(first, first + size)

    def _sweep(self, partials: Sequence[Partial]) -> tuple[Array, list[tuple[Array, Array]]]:
        """Return summaries of the three moments, and of each partial's shares: at each point, and overall."""
        moments, shares = [], [[] for _ in partials]  # type: ignore[var-annotated]
        whole, sums = np.zeros(()), [np.zeros(())] * len(partials)
        for at in self._pieces("statistics"):
            part = _Stretch(own := _Points(self.field, at), *self._features, self.points)
            means, variances = part.moments()
            variances, size = variances * ~self.constant[at], np.abs(own.unit)
            rounding = _SINGLE * size * ~self.constant[at]
            beyond, blurred = _unseen(self.field, at, size)
            variances[0] = np.maximum(variances[0], 0)
            missed, rare = (
                (self.field.absolute_error.ravel()[at] / size) ** 2,
                beyond**2 / len(self.field.modes.y),
            )
            doubt, spread = missed + rare, _summary(variances, 0, beside=missed + blurred)
            std = size * np.sqrt(spread + np.outer([0, 0, 1], rare))
            std[1:] = np.maximum(std[1:] + np.outer([-1, 1], rounding), 0)
            cv = size * np.sqrt(np.maximum(variances, 0)) / np.maximum(np.abs(means), 1e-12 * size + 1e-300)
            moments.append(
                [
                    _summary(means, beside=rounding + size * beyond / len(self.field.modes.y)),
                    std,
                    _summary(cv, 0),
                ]
            )
            weights = (size / self.field.modes.unit) ** 2 * ~self.constant[at]
            whole = whole + variances @ weights
            for index, found in enumerate(partial(part).swapaxes(1, 2) for partial in partials):
                shares[index].append(
                    _summary(ratios(found, variances[:, None]), 0, 1, doubt / (doubt + variances[0] + 1e-300))
                )
                sums[index] = sums[index] + found @ weights
        overall = (_summary(ratios(each, whole[:, None]), 0, 1) for each in sums)
        return np.concatenate(moments, axis=-1), [
            (np.concatenate(own, axis=-1), each) for own, each in zip(shares, overall, strict=True)
        ]

    @cached_property
    def _first(self) -> tuple[Array, list[tuple[Array, Array]]]:
        return self._sweep([self.partial(kind) for kind in self.kinds])

    def moments(self, bias: Array | float) -> tuple[Quantity, Quantity, Quantity]:
        (value, low, high), std, cv = self._first[0]
        mean = [
            value,
            value - np.hypot(value - low, NORMAL_95 * bias),
            value + np.hypot(high - value, NORMAL_95 * bias),
        ]
        return Quantity(*np.clip(mean, *self.limits)), Quantity(*std), Quantity(*cv)

    def shares(self, partial: Partial, *, overall: bool = False) -> list[Quantity]:
        return self._shares(self._sweep([partial])[1][0], overall=overall)

    def indices(self, kind: str, *, overall: bool = False) -> list[Quantity]:
        if kind not in self.kinds:
            return super().indices(kind, overall=overall)
        return self._shares(self._first[1][self.kinds.index(kind)], overall=overall)

    def _shares(self, found: tuple[Array, Array], *, overall: bool) -> list[Quantity]:
        return self.as_shares(Quantity(*found[overall]), self.field.overall_error if overall else None)

    def _envelopes(self, words: str) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each stretch's units, offsets, and values with their intervals' ends (3, points, n)."""
        x = self.points.samples[0]
        reaches = self.field.reaches(x[:, self.columns], 0.95).T.astype(np.float32)
        for at in self._pieces(words):
            own = _Points(self.field, at)
            scaled = own.loadings @ self._features[0](x)
            half = np.sqrt((self.field.error_loadings(at) * own.scale**2).T.astype(np.float32) @ reaches)
            values = np.array([own.backward(each) for each in (scaled - half, scaled + half, scaled)])
            if self.field.modes.sign:  # a value that was raised to the lowest may be any smaller one
                values[0] *= values[0] > 2 * math.exp(_LOWEST)
            yield np.abs(own.unit), own.offset, values[[2, 0, 1]] if own.unit[0] > 0 else -values[[2, 1, 0]]

    def _chance(self, shares: Array) -> Array:
        """Return how far a share of the sample may lie from its probability, were the points independent."""
        count = self.points.count
        return np.asarray(NORMAL_95 * np.sqrt(shares * (1 - shares) / count) + 3 / count)

    def quantiles(self, levels: Array) -> Quantity:
        """The interval runs from the quantile of the predictions' lower ends to that of their upper ones."""
        shares, count, found = levels + np.outer([0, -1, 1], self._chance(levels)), self.points.count, []
        ranks = np.clip(shares * count, 0, count - 1).astype(int)
        for unit, offset, values in self._envelopes("quantiles"):
            values.sort(axis=-1)
            found.append([offset + unit * each[:, own].T for each, own in zip(values, ranks, strict=True)])
        value, low, high = np.concatenate(found, axis=-1)
        low[shares[1] < 0], high[shares[2] > 1] = -np.inf, np.inf
        return Quantity(*np.clip([value, low, high], *self.limits))

    def exceedances(self, levels: Array) -> Quantity:
        found = [
            np.stack(
                [np.mean(values > ((level - offset) / unit)[:, None], axis=-1) for level in levels], axis=1
            )
            for unit, offset, values in self._envelopes("exceedances")
        ]
        value, low, high = np.concatenate(found, axis=-1)
        return Quantity(value, low - self._chance(low), high + self._chance(high))

    def densities(self, at: Array) -> Quantity:
        found = []
        for unit, offset, values in self._envelopes("densities"):
            width = SMOOTHING * values[0].std(axis=1, keepdims=True) + 1e-30
            kernels = (
                np.exp(-0.5 * np.clip((values - ((each - offset) / unit)[:, None]) / width, -12, 12) ** 2)
                for each in at
            )
            three = [
                [each.mean(axis=-1), each[0].std(axis=-1) * NORMAL_95 / math.sqrt(each.shape[-1])]
                for each in kernels
            ]
            three = [
                [means[0], means.min(axis=0) - chance, means.max(axis=0) + chance] for means, chance in three
            ]
            found.append(np.swapaxes(three, 0, 1) / (unit * width[:, 0] * math.sqrt(2 * math.pi)))
        return Quantity(*np.maximum(np.concatenate(found, axis=-1), 0))
