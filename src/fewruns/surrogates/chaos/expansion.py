"""A polynomial chaos expansion, however it was fitted."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.calibration import HeldOut
from fewruns.surrogates.chaos.basis import Basis, term_slopes, term_values
from fewruns.surrogates.chaos.system import System
from fewruns.surrogates.data import Data
from fewruns.surrogates.predictive import Errors, Predictive
from fewruns.surrogates.warp import Warp

_VALUES_AT_ONCE = 1 << 22
_TESTING_DRAWS = 128

_SUREST = 0.25  # of a refit's variance; a greater fall shows that the last runs did reveal the terms


class Uncertainty(Protocol):
    """What a way of fitting knows of its coefficients' errors, on the latent scale and before calibration."""

    @property
    def method(self) -> str:
        """The fit's name."""

    @property
    def nugget(self) -> float:
        """The variance of a run that was fitted beyond its known error."""

    def variance(self, z: Array) -> Array:
        """Return the variance of the expansion's error at standard points."""

    def errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return terms, and `count` draws of the errors of their coefficients."""

    def moment_errors(self, factors: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return draws of the mean's error, groups of inputs, and draws of their variances' errors.

        Each draw has its errors multiplied by one of the `factors`.
        """

    def inflation(self) -> Array | float:
        """Return what noise adds, on average, to each squared coefficient."""

    def refit(self, data: Data, warp: Warp | None) -> Expansion:
        """Return an expansion of other runs: on these scales, or on those that suit them."""

    def state(self) -> dict[str, Any]:
        """Return what restores this object."""


class Expansion(Predictive):
    """Σ `latent` × `terms`, where a term is a product of orthonormal polynomials of these degrees."""

    kind = "pce"

    def __init__(self, data: Data, warp: Warp, basis: Basis, latent: Array, uncertainty: Uncertainty) -> None:
        super().__init__(data, warp, uncertainty.nugget)
        self.basis, self.terms, self.latent, self.uncertainty = basis, basis.terms, latent, uncertainty

    @property
    def coefficients(self) -> Array:
        """The coefficients of the output or, under a warp, of the function of it that `description` names."""
        warp, first = self.warp, np.arange(len(self.latent)) == 0
        scaled = warp.spread * self.latent + warp.centre * first
        return np.asarray(
            scaled + np.log(abs(warp.unit)) * first if warp.kind == "log" else warp.unit * scaled
        )

    @property
    def description(self) -> str:
        return f"polynomial chaos ({self.uncertainty.method}, {len(self.terms)} terms{self.warp.description})"

    def _pieces(self, z: Array, width: int) -> list[Array]:
        size = max(_VALUES_AT_ONCE // width, 1)
        return [z[first : first + size] for first in range(0, max(len(z), 1), size)]

    def expected(self, z: Array) -> Array:
        return self.warp.backward(self.basis.evaluate(self.latent, z) + self._noise_shift)

    def posterior(self, z: Array) -> tuple[Array, Array]:
        variance = np.concatenate([self.uncertainty.variance(piece) for piece in self._pieces(z, 2000)])
        return self.basis.evaluate(self.latent, z), variance

    def expected_slopes(self, z: Array) -> Array:
        def piece(z: Array) -> Array:
            table = self.basis.table(z)
            term, axis, slopes = term_slopes(table, self.basis.polynomials.derivatives(z, table), self.terms)
            out = np.zeros(z.T.shape)
            np.add.at(out, axis, self.latent[term, None] * slopes)
            return np.asarray(
                (out * self.warp.slope(self.basis.evaluate(self.latent, z) + self._noise_shift)).T
            )

        return np.concatenate([piece(each) for each in self._pieces(z, 4 * len(self.terms))])

    def errors(self, count: int, rng: np.random.Generator, anchors: Array) -> Errors:
        terms, errors = self.uncertainty.errors(count, rng)
        basis, errors = Basis(self.basis.polynomials, terms), errors.astype(np.float32)

        def draw(z: Array) -> tuple[Array, Array, float]:
            values = (
                term_values(basis.table(piece), terms).astype(np.float32)
                for piece in self._pieces(z, len(terms))
            )
            return (
                self.basis.evaluate(self.latent, z),
                np.hstack([errors @ each for each in values], dtype=float),
                0.0,
            )

        return draw

    def refit(self, data: Data) -> Expansion:
        return self.uncertainty.refit(data, self.warp)

    def variance_over(self, refit: Expansion) -> float:
        """The last few runs make a sparse fit much surer and hardly better, so they get no credit."""
        z = self.scaled.standardise(self.inputs.typical[:128])
        own, other = (float(each.uncertainty.variance(z).mean()) + 1e-300 for each in (self, refit))
        return min(max(own / other, _SUREST), 1.0)

    def tested(self, runs: Data, rows: Array) -> HeldOut:
        """Derivatives test it too."""
        system = System(latent := self.warp.latent_data(runs))
        if latent.gradient is None:
            return super().tested(runs, rows)
        residuals = system.targets - self.latent @ system.design(self.terms)
        terms, errors = self.uncertainty.errors(_TESTING_DRAWS, np.random.default_rng(0))
        variances = np.mean((errors @ system.design(terms)) ** 2, axis=0)
        return HeldOut(rows, residuals, variances, system.known, np.full(len(residuals), self.nugget))

    def learn(self, more: Data) -> Expansion:
        return self.uncertainty.refit(self.data.extended(more), None)

    def state(self) -> dict[str, Any]:
        return {"terms": self.terms, "latent": self.latent, **self.uncertainty.state(), **super().state()}
