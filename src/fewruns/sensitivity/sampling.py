"""Moments and indices of any function, by quasi-Monte Carlo."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.designs import unit_points
from fewruns.inputs.distribution import normal_quantile
from fewruns.inputs.joint import Inputs
from fewruns.sensitivity.quantity import DRAWS
from fewruns.surrogates.response import Sampler

BLOCKS = 8
_SMALL = 1024  # points at which posterior draws are evaluated; only their differences count
_HEAVY = 4.0  # a kurtosis
_ORDERS = 120  # orders of the inputs that a block tries for Shapley effects


def block_scores(count: int, dimension: int, seed: int) -> Array:
    """Return normal scores in blocks, each the same Sobol' points under a random digital shift of its own."""
    digits = (unit_points("sobol", count // BLOCKS, dimension, seed) * 2**30).astype(np.int64)
    shifts = np.random.default_rng([seed, 2]).integers(2**30, size=(BLOCKS, 1, dimension))
    return normal_quantile(((digits ^ shifts).reshape(count, dimension) + 0.5) / 2**30)


def with_scatter(estimate: Array, blocks: Array, seed: int) -> Array:
    """Return the ensemble of an estimate, whose error is that of the mean of its `blocks`."""
    rng = np.random.default_rng(seed)
    student = rng.standard_normal((DRAWS, BLOCKS)) / np.sqrt(rng.chisquare(BLOCKS - 1, (DRAWS, 1)) * BLOCKS)
    return np.asarray(estimate + np.vstack([np.zeros(BLOCKS), student]) @ (blocks - blocks.mean(axis=0)))


class Points:
    """Two independent samples of the inputs, in blocks whose scatter shows the sampling error."""

    def __init__(self, inputs: Inputs, count: int, seed: int) -> None:
        self.inputs, self.seed, self.count = inputs, seed, count
        self.dimension = len(inputs.varying)
        self.blocks = [slice(first, first + count // BLOCKS) for first in range(0, count, count // BLOCKS)]
        self.small = slice(0, min(_SMALL, count))
        self.correlation = np.eye(self.dimension) if inputs.correlation is None else inputs.correlation
        self._chains: dict[tuple[int, int], tuple[Array, list[Array]]] = {}

    @cached_property
    def scores(self) -> list[Array]:
        """The independent normal scores behind both samples."""
        return np.hsplit(block_scores(self.count, 2 * self.dimension, self.seed), 2)

    @cached_property
    def samples(self) -> list[Array]:
        """The two samples."""
        return [self.inputs.at_independent(each) for each in self.scores]

    @cached_property
    def wide(self) -> tuple[Array, Array]:
        """Points, block after block, of which half reach further out; and weights that make up for that.

        This is defensive importance sampling (Hesterberg), in the inputs' normal scores.
        """
        scores = block_scores(self.count, self.dimension, self.seed + 1)
        scores.reshape(BLOCKS, 2, -1)[:, 1] *= (wider := 1 + 1.5 / math.sqrt(self.dimension))
        log_ratio = np.sum(scores**2, axis=1) * (1 - wider**-2) / 2 - self.dimension * math.log(wider)
        return self.inputs.at_independent(scores), 2 / (1 + np.exp(np.minimum(log_ratio, 600)))

    def chain(self, rows: slice) -> tuple[Array, list[Array]]:
        """Redraw each point's inputs one by one, in an order of its own, given those not yet redrawn.

        Return the step at which each input is redrawn (n, d), and the d + 1 samples on the way.
        """
        if (rows.start, rows.stop) not in self._chains:
            self._chains[rows.start, rows.stop] = self._chain(rows)
        return self._chains[rows.start, rows.stop]

    def _chain(self, rows: slice) -> tuple[Array, list[Array]]:
        rng = np.random.default_rng([self.seed, rows.start])
        if math.factorial(self.dimension) <= _ORDERS:
            orders = np.array(list(itertools.permutations(range(self.dimension))))
        else:
            orders = rng.permuted(np.tile(np.arange(self.dimension), (_ORDERS // 2, 1)), axis=1)
            orders = np.vstack([orders, orders[:, ::-1]])
        first, second = (each[rows] for each in self.scores)
        steps, scores, changes = np.empty(first.shape, int), np.empty(first.shape), []
        pieces = np.array_split(np.arange(len(first)), len(orders))
        for order, piece in zip(rng.permutation(orders), pieces, strict=True):
            # In a triangular factor, the last score moves only the last input, and so on backwards.
            factor = np.linalg.cholesky(self.correlation[np.ix_(order, order)])[np.argsort(order)]
            scores[piece], steps[piece] = first[piece] @ factor.T, self.dimension - 1 - np.argsort(order)
            changes.append((piece, factor))
        samples = [self.inputs.at_scores(scores)]
        for axis in reversed(range(self.dimension)):
            for piece, factor in changes:
                scores[piece] += np.outer(second[piece, axis] - first[piece, axis], factor[:, axis])
            samples.append(self.inputs.at_scores(scores))
        return steps, samples


class Resampled(Points):
    """Points drawn from the rows of a table. They serve moments and quantiles, but no indices."""

    def __init__(self, inputs: Inputs, count: int, seed: int, rows: Array) -> None:
        super().__init__(inputs, count, seed)
        order = np.random.default_rng(seed).permutation(len(rows))
        self.samples = np.split(rows[np.resize(order, 2 * count)], 2)
        self.wide = self.samples[0], np.ones(count)


class Evaluations:
    """A function with rows (the estimate, and any draws) on one block of points, centred and scaled."""

    def __init__(self, function: Sampler, points: Points, rows: slice) -> None:
        self._function, self._points, self._rows = function, points, rows
        self.values = function(points.samples[0][rows])

    @cached_property
    def _other(self) -> Array:
        return self._function(self._points.samples[1][self._rows])

    @property
    def both(self) -> Array:
        return np.hstack([self.values, self._other])

    def moments(self) -> Array:
        sums = sum(
            np.column_stack([each.sum(axis=1), np.vecdot(each, each)]) for each in (self.values, self._other)
        )
        return np.asarray(sums / (2 * self.values.shape[1]))

    def swap(self, members: Array) -> Array:
        """Return Saltelli's closed and Jansen's total variance of a set of the varying inputs."""
        a, b = (sample[self._rows] for sample in self._points.samples)
        columns = np.zeros(a.shape[1], bool)
        columns[self._points.inputs.varying] = members
        change = self._function(np.where(columns, b, a)) - self.values
        return np.column_stack(
            [np.vecdot(self._other, change) / len(a), np.vecdot(change, change) / (2 * len(a))]
        )

    def shapley(self) -> Array:
        """Return the mean gain in expected conditional variance as each input joins (Song et al., 2016)."""
        steps, (start, *samples) = self._points.chain(self._rows)
        values, before, shares = self._function(start), 0.0, 0.0
        for step, sample in enumerate(samples):
            after = (self._function(sample) - values) ** 2 / 2
            shares, before = shares + (after - before) @ (steps == step).astype(after.dtype), after
        return np.asarray(shares / len(steps))


def _powers(values: Array, weights: Array) -> Array:
    return np.column_stack([values @ weights / weights.sum(), values**2 @ weights / weights.sum()])


class MonteCarlo:
    """A `Decomposition` whose ensembles hold the sampling error and, given a `sampler`, the surrogate's."""

    def __init__(self, function: Callable[[Array], Array], sampler: Sampler | None, points: Points) -> None:
        self._points = points
        pilot = function(points.samples[0][points.small])
        self._centre = float(pilot.mean())
        self.unit = float(np.abs(pilot - self._centre).max()) or abs(self._centre) or 1.0
        self._function = self._scaled(function)
        self._blocks = [Evaluations(self._function, points, rows) for rows in points.blocks]
        self._sampler = None if sampler is None else self._scaled(sampler)
        self._drawn = None if self._sampler is None else Evaluations(self._sampler, points, points.small)
        self._swaps: dict[bytes, Array] = {}

    def _scaled(self, function: Sampler) -> Sampler:
        return lambda x: np.atleast_2d((function(x) - self._centre) / self.unit)

    def _integrate(self, statistic: Callable[[Evaluations], Array]) -> Array:
        ensemble = self._over_blocks(statistic)
        if self._drawn is not None:
            drawn = statistic(self._drawn)
            ensemble += drawn - drawn[0]
        return ensemble

    def _over_blocks(self, statistic: Callable[[Evaluations], Array]) -> Array:
        blocks = np.vstack([statistic(block) for block in self._blocks])
        return with_scatter(blocks.mean(axis=0), blocks, self._points.seed)

    @cached_property
    def _moments(self) -> Array:
        return self._integrate(Evaluations.moments)

    @cached_property
    def variance(self) -> Array:
        first, second = self._moments.T
        return np.asarray(second - first**2)

    @cached_property
    def _far_moments(self) -> Array | None:
        """Where far points decide the variance, the blocks' scatter and the draws understate its error.

        Then it is integrated on points that reach further out, unless that is far less sure.
        """
        values = np.hstack([each.both for each in self._blocks])
        squares = (values - values.mean()) ** 2
        if np.mean(squares**2) <= _HEAVY * np.mean(squares) ** 2:
            return None
        (x, weights), plain = self._points.wide, self._over_blocks(Evaluations.moments)
        pieces = zip(np.split(self._function(x), BLOCKS, axis=1), np.split(weights, BLOCKS), strict=True)
        blocks = np.vstack([_powers(*each) for each in pieces])
        found = with_scatter(blocks.mean(axis=0), blocks, self._points.seed)
        found = found if found[:, 1].std() < 2 * plain[:, 1].std() else plain
        if self._sampler is not None:
            rows = (
                np.arange(len(x))
                .reshape(2 * BLOCKS, -1)[: max(2, _SMALL * 2 * BLOCKS // len(x)), : _SMALL // 2]
                .ravel()
            )
            drawn = _powers(self._sampler(x[rows]), weights[rows])
            found += drawn - drawn[0]
        return found

    def moments(self) -> Array:
        first, second = (self._moments if self._far_moments is None else self._far_moments).T
        return np.array([self._centre + self.unit * first, second - first**2])

    @property
    def tail_doubt(self) -> float:
        """The share of the variance that a heavy tail leaves open. Indices are of the plain points."""
        if self._far_moments is None:
            return 0.0
        return float(np.quantile(np.abs(self.moments()[1] - self.variance[0]), 0.95) / self.variance[0])

    def _swap(self, members: Array) -> Array:
        if (key := members.tobytes()) not in self._swaps:
            self._swaps[key] = self._integrate(lambda block: block.swap(members))
        return self._swaps[key]

    def closed(self, sets: Array) -> Array:
        return np.column_stack([self._swap(members)[:, 0] for members in sets])

    def total(self, sets: Array) -> Array:
        return np.column_stack([self._swap(members)[:, 1] for members in sets])

    @cached_property
    def _shapley(self) -> Array:
        return self._integrate(Evaluations.shapley)

    def shapley(self) -> Array:
        shares = self._shapley
        whole = shares.sum(axis=1)
        return np.asarray(
            shares * np.divide(self.variance, whole, out=np.zeros_like(whole), where=whole > 0)[:, None]
        )
