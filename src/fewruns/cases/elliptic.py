"""A semilinear elliptic equation on the unit square, with u = 0 on the boundary:

    −κ Δu + c u³ = Σ α_i sin(iπx/8) cos(iπy/8),  i = 1 … 8.

The output is the mean of u over [0.4, 0.6]². Finite differences, Newton's method, and an adjoint gradient.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.campaign.outputs import Output
from fewruns.errors import InputError, RunError, listing

SOURCES = tuple(f"alpha{index}" for index in range(1, 9))
_MOST_STEPS = 50


class _Grid:
    """The interior points, on which the sine transform makes the Laplacian diagonal."""

    def __init__(self, points: int) -> None:
        spacing = 1 / (points + 1)
        line = spacing * np.arange(1, points + 1)
        angles = np.pi / 8 * np.outer(np.arange(1, 9), line)
        self.sources = np.sin(angles)[:, :, None] * np.cos(angles)[:, None, :]
        self._sines = np.sqrt(2 * spacing) * np.sin(np.pi * np.outer(np.arange(1, points + 1), line))
        own = (2 * np.sin(np.pi * line / 2) / spacing) ** 2
        self._eigenvalues = own[:, None] + own
        inside = np.clip(0.1 + spacing / 2 - np.abs(line - 0.5), 0, spacing)
        self.window = np.outer(inside, inside) / inside.sum() ** 2

    def _filtered(self, field: Array, factors: Array) -> Array:
        sines = self._sines
        return np.asarray(sines @ (factors * (sines @ field @ sines)) @ sines)

    def minus_laplacian(self, field: Array) -> Array:
        return self._filtered(field, self._eigenvalues)

    def solve(self, kappa: float, reaction: Array, right: Array) -> Array:
        """Solve (−κ Δ + reaction) v = right by conjugate gradients, preconditioned by its mean."""
        from scipy.sparse.linalg import LinearOperator, cg

        def operator(apply: Any) -> Any:
            return LinearOperator(
                (right.size,) * 2, lambda v: apply(v.reshape(right.shape)).ravel(), dtype=float
            )

        system = operator(lambda v: kappa * self.minus_laplacian(v) + reaction * v)
        nearly = operator(lambda v: self._filtered(v, 1 / (kappa * self._eigenvalues + reaction.mean())))
        return np.asarray(cg(system, right.ravel(), rtol=1e-10, M=nearly)[0].reshape(right.shape))


_grid = cache(_Grid)


def solve(kappa: float, c: float, alpha: Array, *, points: int = 100) -> tuple[float, Array]:
    """Return the output, and its derivatives by κ, c and each α, on `points` × `points` interior points."""
    check_number("kappa", kappa, above=0)
    check_number("c", c, above=0)
    grid = _grid(check_count("points", points, least=5))
    source = np.tensordot(alpha, grid.sources, 1)
    u = np.cbrt(source / c)  # the solution without diffusion
    for _ in range(_MOST_STEPS):
        step = grid.solve(kappa, 3 * c * u**2, kappa * grid.minus_laplacian(u) + c * u**3 - source)
        u -= step
        if np.abs(step).max() <= 1e-7 * np.abs(u).max():  # the next would be its square
            break
    else:
        raise RunError(f"Newton's method did not converge at kappa={kappa:g}, c={c:g}.")
    adjoint = grid.solve(kappa, 3 * c * u**2, grid.window)
    terms = np.array([-grid.minus_laplacian(u), -(u**3), *grid.sources])
    return float(np.sum(grid.window * u)), np.tensordot(terms, adjoint)


def model(kappa: float, c: float, points: int = 100, **alpha: float) -> Output:
    """Return the output with its gradient, for a study whose sources are named `alpha1` to `alpha8`."""
    if sorted(alpha) != list(SOURCES):
        raise InputError(f"the sources must be {listing(SOURCES)}, not {listing(alpha)}.")
    value, gradient = solve(kappa, c, np.array([alpha[name] for name in SOURCES]), points=points)
    return Output(value, gradient=dict(zip(("kappa", "c", *SOURCES), gradient, strict=True)))
