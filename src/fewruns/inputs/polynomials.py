"""Orthonormal polynomials of one variable, by their three-term recurrence, and Gauss rules."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fewruns.arrays import Array


class Recurrence(NamedTuple):
    """b[k] p_{k+1}(z) = (z − a[k]) p_k(z) − b[k−1] p_{k−1}(z), with p_0 = 1.

    `b` is 0 from where a variable with few values has no more polynomials.
    """

    a: Array
    b: Array


def hermite(count: int) -> Recurrence:
    """Return the recurrence of a standard normal variable."""
    return Recurrence(np.zeros(count), np.sqrt(np.arange(1.0, count + 1)))


def legendre(count: int, values: float = np.inf) -> Recurrence:
    """Return the recurrence of a uniform variable of unit variance, on a line or on so many even `values`."""
    k = np.arange(1.0, count + 1)
    discrete = np.maximum(1 - (k / values) ** 2, 0) / (1 - values**-2.0)
    return Recurrence(np.zeros(count), np.sqrt(3 * k**2 / (4 * k**2 - 1) * discrete))


def lanczos(points: Array, weights: Array, count: int) -> Recurrence:
    """Return the recurrence of a discrete measure. Unlike moments, this is stable at any degree."""
    a, b = np.zeros(count), np.zeros(count)
    basis = np.zeros((count + 1, len(points)))
    basis[0] = np.sqrt(weights / weights.sum())
    for k in range(min(count, len(points))):
        vector = points * basis[k]
        a[k] = vector @ basis[k]
        for _ in range(2):  # twice is enough to restore orthogonality
            vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
        if k + 1 < len(points):
            b[k] = np.linalg.norm(vector)
            basis[k + 1] = vector / b[k]
    return Recurrence(a, b)


def gauss_rule(recurrence: Recurrence) -> tuple[Array, Array]:
    """Return the nodes and weights of Golub and Welsch, as many as the recurrence allows."""
    count = min(len(recurrence.a), int(np.count_nonzero(recurrence.b)) + 1)
    nodes, vectors = np.linalg.eigh(np.diag(recurrence.a[:count]) + np.diag(recurrence.b[: count - 1], -1))
    # Rounded, so that another machine's LAPACK asks for the same runs and a centre node is the centre.
    return nodes.round(12) + 0.0, vectors[0] ** 2
