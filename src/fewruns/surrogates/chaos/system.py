"""The linear equations that runs set for an expansion's coefficients, and their Bayesian solution."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.chaos.basis import HIGHEST_DEGREE, Polynomials, keys, term_slopes, term_values
from fewruns.surrogates.data import Data

# What an expansion leaves out has steeper slopes than values. This weight lets one noise level serve both.
_SLOPE_WEIGHT = 0.3
_ROUNDS_AWAY = 1e11


class Fit(NamedTuple):
    """Terms with the prior variance of each coefficient, and the variance of a run beyond its known error."""

    terms: Array
    prior: Array
    noise: float


class System:
    """One equation for each run's value, and one for each of its derivatives. The runs are standardised."""

    def __init__(self, data: Data) -> None:
        self.polynomials = Polynomials(data.inputs)
        self.runs, self.dimension = data.z.shape
        self._table = self.polynomials.table(data.z, HIGHEST_DEGREE)
        self._derivatives = None
        self.targets, self.known = data.y, data.errors**2
        if data.gradient is not None:
            self._derivatives = _SLOPE_WEIGHT * self.polynomials.derivatives(data.z, self._table)
            slopes = data.gradient[:, data.inputs.varying] * data.inputs.stretch(data.x)
            if self.polynomials.unordered.any():  # a choice has no derivative, so its equations say 0 = 0
                self._derivatives.reshape(-1, self.dimension, self.runs)[:, self.polynomials.unordered] = 0
                slopes[:, self.polynomials.unordered] = 0
            self.targets = np.append(self.targets, _SLOPE_WEIGHT * slopes.T)
            self.known = np.tile(self.known, 1 + self.dimension)

        # Runs at k levels of an input tell only k of its polynomials apart; with derivatives, twice as many.
        levels = 1 + np.count_nonzero(np.diff(np.sort(data.z, axis=0), axis=0) > 1e-6, axis=0)
        self.possible = np.minimum(self.polynomials.highest, HIGHEST_DEGREE)
        self.highest = np.minimum(self.possible, levels * (1 if data.gradient is None else 2) - 1)
        self.highest = np.where(self.polynomials.unordered, self.possible, self.highest)

    def neighbours(self, parents: Array, known: Array) -> Array:
        """Return the terms next above the parents that the runs can tell apart, but for the `known` ones."""
        return self.polynomials.neighbours(parents, keys(known), self.highest)

    def design(self, terms: Array) -> Array:
        """Return (terms, equations)."""
        values = term_values(self._table, terms)
        if self._derivatives is None:
            return values
        design = np.zeros((len(terms), 1 + self.dimension, self.runs))
        term, axis, slopes = term_slopes(self._table, self._derivatives, terms)
        design[:, 0], design[term, 1 + axis] = values, slopes
        return design.reshape(len(terms), len(self.targets))


@dataclass(frozen=True)
class Solution:
    """The posterior of coefficients that are independent and normal beforehand.

    `determined` is the share of each prior variance that the runs remove. With K the covariance of the
    targets, `weights` is K⁻¹ targets and `precision` the diagonal of K⁻¹; their ratio is the residual
    of an equation that is left out.
    """

    mean: Array
    determined: Array
    weights: Array
    precision: Array
    log_evidence: float

    @property
    def left_out_error(self) -> float:
        """The root mean square leave-one-out residual."""
        return float(np.sqrt(np.mean((self.weights / self.precision) ** 2)))


def inverse_factor(matrix: Array, diagonal: Array | float) -> Array:
    """Return the inverse of the Cholesky factor of matrix matrixᵀ + diagonal."""
    from scipy.linalg import blas, lapack

    gram = (
        blas.dsyrk(1.0, matrix.T, trans=1, lower=1)
        if matrix.flags.c_contiguous
        else blas.dsyrk(1.0, matrix, lower=1)
    )
    exact = gram.diagonal() + diagonal
    for jitter in (0, 1e-14, 1e-12, 1e-9, 1e-6):
        np.fill_diagonal(gram, exact * (1 + jitter))
        factor, failed = lapack.dpotrf(gram, lower=1)
        if not failed:
            break
    return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])


def ridge(scaled: Array, targets: Array) -> tuple[Array, Array]:
    """Return R with Rᵀ R = (I + scaled scaledᵀ)⁻¹, and the coefficients Rᵀ R scaled targets.

    Where the noise is so small that the product would round the identity away, QR takes Cholesky's place.
    """
    from scipy.linalg import lapack

    if np.einsum("ij,ij->i", scaled, scaled).max() < _ROUNDS_AWAY:
        root = inverse_factor(scaled, 1.0)
        return root, (root @ (scaled @ targets)) @ root
    size = len(scaled) + 1
    triangle = lapack.dtpqrt(0, min(32, size), np.eye(size, order="F"), np.vstack([scaled, targets]).T)[0]
    root = lapack.dtrtri(triangle[:-1, :-1])[0].T
    return root, lapack.dtrtrs(triangle[:-1, :-1], triangle[:-1, -1])[0]


def solve(design: Array, prior: Array, noise: Array, targets: Array) -> Solution:
    """Solve in the space of the equations or of the terms, whichever is smaller."""
    from scipy.linalg.blas import dtrmm

    root = np.sqrt(prior)
    scaled = design * root[:, None]
    if len(targets) < len(prior):
        inverse = inverse_factor(scaled.T, noise)
        whitened = inverse @ targets
        weights = whitened @ inverse
        mean = root * (scaled @ weights)
        seen = dtrmm(1.0, inverse, scaled.T, lower=1, overwrite_b=1)
        evidence = np.log(inverse.diagonal()).sum() - 0.5 * whitened @ whitened
        return Solution(
            mean,
            np.einsum("ij,ij->j", seen, seen),
            weights,
            np.einsum("ij,ij->j", inverse, inverse),
            evidence,
        )
    deviation = np.sqrt(noise)
    scaled /= deviation
    inverse, unit_mean = ridge(scaled, targets / deviation)
    residuals = targets / deviation - unit_mean @ scaled
    determined = np.maximum(1 - np.einsum("ij,ij->j", inverse, inverse), 0)
    if len(targets) > 2 * len(prior):  # leverages cost as much as the solve, and here they differ little
        leverage = np.full(len(targets), determined.sum() / len(targets))
    else:
        leverage = np.sum((inverse @ scaled) ** 2, axis=0)
    evidence = (
        np.log(np.abs(inverse.diagonal())).sum()
        - np.log(deviation).sum()
        - 0.5 * (residuals @ residuals + unit_mean @ unit_mean)
    )
    return Solution(
        root * unit_mean, determined, residuals / deviation, np.maximum(1 - leverage, 1e-9) / noise, evidence
    )
