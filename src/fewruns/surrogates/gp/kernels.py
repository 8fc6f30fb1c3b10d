"""Compiled covariance functions. Points come divided by their length scales.

Each kernel is a correlation k(r) plus a constant `offset`, which stands for an unknown mean.
Its `slope` is −2 dk/d(r²), from which all derivatives follow.
"""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array
from fewruns.compiled import compiled

_MATERN_32, _MATERN_52 = 0, 1  # any other code is the squared exponential
_FLOOR = -64.0  # exp of this is nothing beside 1


@compiled
def _exp(x: float) -> float:
    """Return exp(x) for x ≤ 0 to a rounding error of 1, in arithmetic that vectorises as libm's does not."""
    t = max(x, _FLOOR) / 256
    series = 1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880)))
    e = t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * series)))))
    for _ in range(8):
        e *= 2 + e  # expm1 of twice the argument, which keeps the digits
    return e + 1


@compiled
def _row(
    kind: int, offset: float, point: Array, columns: Array, count: int, values: Array, slopes: Array
) -> None:
    """Fill in the kernel between a point and the first `count` of `columns` (d, n)."""
    slopes[:count] = 0.0
    for axis in range(len(columns)):
        column, here = columns[axis], point[axis]
        for j in range(count):
            slopes[j] += (column[j] - here) ** 2
    if kind == _MATERN_32:
        for j in range(count):
            r = min(np.sqrt(3 * slopes[j]), -_FLOOR)
            decay = _exp(-r)
            values[j], slopes[j] = offset + (1 + r) * decay, 3 * decay
    elif kind == _MATERN_52:
        for j in range(count):
            r = min(np.sqrt(5 * slopes[j]), -_FLOOR)
            decay = _exp(-r)
            values[j], slopes[j] = offset + (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay
    else:
        for j in range(count):
            decay = _exp(-0.5 * slopes[j])
            values[j], slopes[j] = offset + decay, decay


@compiled
def fill_triangle(
    kind: int, offset: float, points: Array, columns: Array, values: Array, slopes: Array
) -> None:
    """Fill the lower triangles of the runs' covariance and slopes. `slopes` may have one scratch row."""
    for i in range(len(points)):
        _row(kind, offset, points[i], columns, i + 1, values[i], slopes[i % len(slopes)])


@compiled
def fill_cross(kind: int, offset: float, points: Array, columns: Array, values: Array, slopes: Array) -> None:
    """Fill the covariance and slopes between points and runs. `slopes` may have one scratch row."""
    for i in range(len(points)):
        _row(kind, offset, points[i], columns, columns.shape[1], values[i], slopes[i % len(slopes)])


@compiled
def distance_gradient(
    columns: Array, partner: Array | None, inverse: Array, weights: Array, slopes: Array
) -> Array:
    """Return Σ F Δc Δp over pairs of runs, for each of the `columns` c. Without a `partner`, p is c.

    F is −2 times the derivative of minus the log likelihood with respect to a pair's square distance.
    """
    dimension, count = columns.shape
    gradient, factors = np.zeros(dimension), np.empty(count)
    for i in range(count):
        inverse_row, slope_row, weight = inverse[i], slopes[i], weights[i]
        for j in range(i):
            factors[j] = (inverse_row[j] - weight * weights[j]) * slope_row[j]
        for axis in range(dimension):
            column, total = columns[axis], 0.0
            other = column if partner is None else partner
            here, there = column[i], other[i]
            for j in range(i):
                total += factors[j] * (column[j] - here) * (other[j] - there)
            gradient[axis] += total
    return gradient
