"""Inputs that take separate values, or only one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fewruns.arrays import Array, as_finite, check_number
from fewruns.errors import InputError
from fewruns.inputs.distribution import MOST_POLYNOMIALS, Distribution, check_order, normal_cdf
from fewruns.inputs.polynomials import legendre


class Constant(Distribution):
    """An input that does not vary. A plain number means the same."""

    kind = "constant"

    def __init__(self, value: float, *, size: int | None = None) -> None:
        self.value = check_number("a constant", value)
        self.whole = isinstance(value, int | np.integer)
        self.moments = (self.value, 0.0)
        super().__init__({"value": int(value) if self.whole else self.value}, size)

    def at_score(self, scores: Array) -> Array:
        return np.full(np.shape(scores), self.value)


class Discrete(Distribution):
    """An input that takes these `values`, with these `probabilities` or else equally often."""

    kind = "discrete"
    discrete = True

    def __init__(
        self,
        values: Sequence[float],
        probabilities: Sequence[float] | None = None,
        *,
        size: int | None = None,
    ) -> None:
        points = as_finite(values, "values")
        weights = (
            np.ones(points.shape) if probabilities is None else as_finite(probabilities, "probabilities")
        )
        if points.ndim != 1 or weights.shape != points.shape or (weights <= 0).any():
            raise InputError("give a list of values, and a positive probability for each.")
        if not 2 <= len(np.unique(points)) == len(points):
            raise InputError("give two or more values, all different.")
        order = np.argsort(points)
        self._values, self._weights = points[order], weights[order] / weights.sum()
        self.whole = bool((points == points.round()).all())
        super().__init__({"values": points.tolist(), "probabilities": weights.tolist()}, size)

    def _measure(self) -> tuple[Array, Array]:
        return self._values, self._weights

    def at_score(self, scores: Array) -> Array:
        return np.asarray(self._values[np.searchsorted(np.cumsum(self._weights)[:-1], normal_cdf(scores))])

    def _nearest(self, node: float, count: int) -> Array:
        """Return at least `count` possible values around a node, or all."""
        return self._values

    def gauss_rule(self, count: int) -> tuple[Array, Array]:
        """Move each Gauss node to the nearest free value. The weights are exact to degree `count` − 1."""
        exact, exact_weights = super().gauss_rule(count)
        nodes: list[float] = []
        for node in exact:
            free = np.setdiff1d(self._nearest(node, count), nodes)
            nodes.append(float(free[np.abs(free - node).argmin()]))
        points = np.sort(nodes)
        weights = [
            exact_weights @ np.prod((exact[:, None] - others) / (point - others), axis=1)
            for point in points
            for others in [points[points != point]]
        ]
        return points, np.array(weights)


class Integer(Discrete):
    """A whole number from `low` to `high`, both included, each equally likely."""

    kind = "integer"

    def __init__(self, low: int, high: int, *, size: int | None = None) -> None:
        if check_number("low", low) % 1 or check_number("high", high) % 1:
            raise InputError(f"low and high are {low:g} and {high:g}, but must be whole numbers.")
        check_order(low, high)
        self.low, self.high, self.whole = int(low), int(high), True
        count = self.high - self.low + 1
        self.moments = ((self.low + self.high) / 2, math.sqrt((count**2 - 1) / 12))
        self.recurrence = legendre(MOST_POLYNOMIALS, count)
        Distribution.__init__(self, {"low": self.low, "high": self.high}, size)

    def at_score(self, scores: Array) -> Array:
        steps = np.floor((self.high - self.low + 1) * normal_cdf(scores))
        return np.asarray(np.minimum(self.low + steps, self.high))

    def _nearest(self, node: float, count: int) -> Array:
        return np.asarray(np.clip(round(node) + np.arange(-count, count + 1.0), self.low, self.high))
