"""A polynomial chaos expansion, however it was fitted."""

from __future__ import annotations

import math
from typing import Any, Protocol

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.chaos.basis import Basis, term_slopes, term_values
from fewruns.surrogates.data import Data
from fewruns.surrogates.surrogate import Response, Sampler

_VALUES_AT_ONCE = 1 << 22


class Doubt(Protocol):
    """What a way of fitting knows of its own error, in units of the data's `scale`."""

    @property
    def method(self) -> str:
        """The fit's name."""

    @property
    def square_error(self) -> float:
        """The mean square error over the inputs."""

    @property
    def noise_variance(self) -> float:
        """The mean variance of a run about the mean response."""

    def variance(self, z: Array) -> Array:
        """Return the variance of the expansion's error at standard points."""

    def errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return terms, and `count` draws of the errors of their coefficients."""

    def moment_errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return draws of the mean's error, groups of inputs, and draws of their variances' errors."""

    def tests(self) -> Array | None:
        """Return the rows of `Response.tests`, if runs can be left out."""

    def inflation(self) -> Array | float:
        """Return what noise adds, on average, to each squared coefficient."""

    def refit(self, data: Data) -> Expansion:
        """Return an expansion of other runs."""

    def state(self) -> dict[str, Any]:
        """Return what restores this object."""


class Expansion(Response):
    """Σ `coefficients` × `terms`, where a term is a product of orthonormal polynomials of these degrees."""

    kind = "pce"

    def __init__(self, data: Data, basis: Basis, coefficients: Array, doubt: Doubt) -> None:
        super().__init__(data)
        self.basis = basis
        self.terms = basis.terms
        self.coefficients = coefficients
        self.doubt = doubt

    @property
    def description(self) -> str:
        return f"polynomial chaos ({self.doubt.method}, {len(self.terms)} terms)"

    @property
    def bulk_error(self) -> float:
        error = self.doubt.square_error
        if self.inputs.correlation is None:
            variance = float(np.sum((self.coefficients[1:] / self.data.scale) ** 2))
        else:
            variance = float(np.var(self.typical / self.data.scale))
        return math.sqrt(error / (variance + error)) if error else 0.0

    @property
    def noise(self) -> float:
        return self.data.scale * math.sqrt(self.doubt.noise_variance)

    def tests(self) -> tuple[Array, Array, Array] | None:
        found = self.doubt.tests()
        return None if found is None else tuple(self.data.scale * found)

    def _pieces(self, points: Array, width: int) -> list[Array]:
        z, size = self.inputs.standardise(points), max(_VALUES_AT_ONCE // width, 1)
        return [z[first : first + size] for first in range(0, max(len(z), 1), size)]

    def mean(self, points: Array) -> Array:
        return self.basis.evaluate(self.coefficients, self.inputs.standardise(points))

    def limits(self, points: Array, reach: float, sem: Array | None) -> Array:
        variance = np.concatenate([self.doubt.variance(z) for z in self._pieces(points, 2000)])
        deviation = np.hypot(self.data.scale * np.sqrt(variance), 0 if sem is None else sem)
        return np.asarray(self.mean(points)[:, None] + reach * np.outer(deviation, [-1, 1]))

    def slopes(self, points: Array) -> Array:
        def piece(z: Array) -> Array:
            table = self.basis.table(z)
            term, axis, slopes = term_slopes(table, self.basis.polynomials.derivatives(z, table), self.terms)
            out = np.zeros(z.T.shape)
            np.add.at(out, axis, self.coefficients[term, None] * slopes)
            return out.T

        return np.concatenate([piece(z) for z in self._pieces(points, 4 * len(self.terms))])

    def sampler(self, count: int, seed: int, anchors: Array) -> Sampler:
        terms, errors = self.doubt.errors(count, np.random.default_rng(seed))
        errors = self.data.scale * np.vstack([np.zeros(len(terms)), errors])
        basis = Basis(self.basis.polynomials, terms)

        def sample(points: Array) -> Array:
            pieces = [errors @ term_values(basis.table(z), terms) for z in self._pieces(points, len(terms))]
            return np.asarray(self.mean(points) + np.hstack(pieces))

        return sample

    def learn(self, more: Data) -> Expansion:
        return self.doubt.refit(self.data.extended(more))

    def state(self) -> dict[str, Any]:
        return {"terms": self.terms, "coefficients": self.coefficients, **self.doubt.state()}
