"""The fit of Vohra et al.: least-angle regression, with the corrected leave-one-out error to choose.

After Blatman and Sudret (2011): the angles only order the terms, and each leading set is fitted by least
squares.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.chaos.system import Fit, System

HIGHEST_DEGREE = 10
_MOST_CANDIDATES = 6000
_MOST_VALUES = 1 << 26
_NORMS = (0.5, 0.75, 1.0)
_PATIENCE = 2  # degrees without gain
_FLAT = 1e4  # a prior variance that leaves least squares as it is


def lars_fit(system: System) -> Fit:
    """Search degrees 1 to 10 and three hyperbolic truncations."""
    best, best_error = None, math.inf
    for norm in _NORMS:
        least, stalled = math.inf, 0
        for terms in _hyperbolic_sets(system, norm):
            chosen, error, noise = _best_on_path(system, terms)
            if best is None or error < best_error:
                best, best_error = Fit(terms[chosen], np.full(len(chosen), _FLAT), noise), error
            least, stalled = min(least, error), 0 if error < least else stalled + 1
            if stalled == _PATIENCE:
                break
    if best is None:
        return Fit(np.zeros((1, system.dimension), np.int8), np.array([_FLAT]), 1.0)
    return best


def _hyperbolic_sets(system: System, norm: float) -> Iterator[Array]:
    """Yield the terms whose `norm` is at most 1, 2, …"""
    terms = np.zeros((1, system.dimension), np.int8)
    most = max(min(_MOST_CANDIDATES, _MOST_VALUES // len(system.targets)), system.dimension + 1)
    for degree in range(1, HIGHEST_DEGREE + 1):
        parents = terms
        while len(parents):
            if len(terms) > most or len(parents) * system.dimension**2 > _MOST_VALUES:
                return
            new = system.neighbours(parents, terms)
            parents = new[np.sum(new.astype(np.float32) ** norm, axis=1) <= degree**norm + 1e-5]
            terms = np.vstack([terms, parents])
        yield terms


def _best_on_path(system: System, terms: Array) -> tuple[list[int], float, float]:
    """Return the best leading set of the path, its corrected error, and its residual variance."""
    weights = (
        1 / np.sqrt(system.known + system.known.mean()) if system.known.any() else np.ones(len(system.known))
    )
    weights /= np.sqrt(np.mean(weights**2))
    design, residuals = system.design(terms) * weights, system.targets * weights
    count = len(residuals)
    most = min(count - 2, len(terms), 600)
    axes, inverse = (
        np.zeros((most + 1, count)),
        np.zeros((most + 1, most + 1)),
    )  # Q and R⁻¹ of the chosen columns
    axes[0] = design[0] / np.linalg.norm(design[0])
    inverse[0, 0] = 1 / np.linalg.norm(design[0])
    sizes = np.linalg.norm(design - np.outer(design @ axes[0], axes[0]), axis=1)
    free = sizes > 1e-8 * math.sqrt(count)
    sizes[~free] = 1
    residuals = residuals - axes[0] * (axes[0] @ residuals)
    correlations, leverage = design @ residuals / sizes, axes[0] ** 2
    chosen, entering, best = [0], int(np.argmax(np.abs(correlations) * free)), (math.inf, 1, 1.0)
    while True:
        k = len(chosen)
        corrected = (
            np.mean((residuals / np.maximum(1 - leverage, 1e-9)) ** 2)
            * count
            / (count - k)
            * (1 + np.sum(inverse[:k, :k] ** 2))
        )
        best = min(best, (float(corrected), k, float(residuals @ residuals / (count - k))))
        if k >= most or k > best[1] + max(20, count // 10) or not free[entering] or corrected < 1e-27:
            return chosen[: best[1]], best[0], max(best[2] - float(system.known.mean()), 1e-23)
        free[entering] = False
        if _orthogonalise(design[entering], axes, inverse, k):
            chosen.append(entering)
            residuals = residuals - axes[k] * (axes[k] @ residuals)
            leverage = leverage + axes[k] ** 2
        k = len(chosen)
        direction = (np.sign(correlations[chosen[1:]]) * sizes[chosen[1:]] @ inverse[1:k, 1:k]) @ axes[1:k]
        entering = _next_to_tie(correlations, design @ direction / sizes, abs(correlations[chosen[-1]]), free)


def _orthogonalise(column: Array, axes: Array, inverse: Array, k: int) -> bool:
    """Extend Q and R⁻¹ by a column, unless the first k already span it."""
    shares = axes[:k] @ column
    rest = column - shares @ axes[:k]
    rest -= (axes[:k] @ rest) @ axes[:k]
    size = np.linalg.norm(rest)
    if size < 1e-7 * np.linalg.norm(column):
        return False
    axes[k], inverse[:k, k], inverse[k, k] = rest / size, -inverse[:k, :k] @ shares / size, 1 / size
    return True


def _next_to_tie(correlations: Array, rates: Array, level: float, free: Array) -> int:
    """Move along the equiangular direction until a free term is as correlated as the chosen; return it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.array([(level - correlations) / (1 - rates), (level + correlations) / (1 + rates)])
    steps = np.where(free & (steps >= 0), steps, np.inf).min(axis=0)
    entering = int(steps.argmin())
    correlations -= min(steps[entering], level) * rates
    return entering
