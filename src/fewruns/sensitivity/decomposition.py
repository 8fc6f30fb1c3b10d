"""How an output's variance parts among the inputs: the interface, and its closed form for an expansion."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from fewruns.arrays import Array
from fewruns.sensitivity.quantity import DRAWS
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.response import Response


class Decomposition(Protocol):
    """Ensembles for one output. Variances are in `unit`², and `sets` are masks (k, varying inputs)."""

    unit: float

    def moments(self) -> Array:
        """Return the mean, in the output's own units, and the best estimate of the variance."""

    @property
    def variance(self) -> Array:
        """The variance of which the others are parts."""

    def closed(self, sets: Array) -> Array:
        """Return the variance that each set explains by itself."""

    def total(self, sets: Array) -> Array:
        """Return the variance that each set has any part in."""

    def shapley(self) -> Array:
        """Return each input's fair share of the variance."""


class ClosedForm:
    """Sums of squared coefficients, for an expansion of the output itself under its independent inputs."""

    def __init__(self, expansion: Expansion, seed: int) -> None:
        self.unit = expansion.warp.unit * expansion.warp.spread
        basis, rng, factor = expansion.basis, np.random.default_rng(seed), expansion.calibration.factor
        factors = factor.draws(DRAWS, rng)
        mean_errors, groups, errors = expansion.uncertainty.moment_errors(factor.scale * factors, rng)
        self._parts = basis.by_group(expansion.latent**2 - expansion.uncertainty.inflation())
        self._groups = basis.groups.astype(np.float32)
        self._doubted, self._errors = groups.astype(np.float32), errors
        self.mean = expansion.coefficients[0] + self.unit * np.append(0, mean_errors)
        if expansion.nugget and not expansion.data.constant:
            self._add_detail(expansion, (factor.scale * factors) ** 2 * expansion.detail, rng)
        if expansion.calibration.tails:
            self._add_tails(expansion, factors, rng)
        self._errors = np.vstack([np.zeros(self._errors.shape[1]), self._errors])
        self.variance = self._parts.sum() + self._errors.sum(axis=1)

    @staticmethod
    def serves(part: Response) -> bool:
        """Say whether a surrogate's predictive distribution is near enough to a sum of its terms."""
        if not isinstance(part, Expansion) or part.warp.kind != "none":
            return False
        return not (part.data.is_bounded or part.is_blind)

    def _add(self, groups: Array, errors: Array) -> None:
        self._doubted, self._errors = np.vstack([self._doubted, groups]), np.hstack([self._errors, errors])

    def _add_detail(self, expansion: Expansion, variances: Array, rng: np.random.Generator) -> None:
        """What the terms miss may lie with any input, alone or in company."""
        count = self._groups.shape[1]
        shares = rng.dirichlet(np.append(expansion.relevance, 1 / count), len(variances))
        self._add(np.vstack([np.eye(count), np.ones(count)]), variances[:, None] * shares)

    def _add_tails(self, expansion: Expansion, factors: Array, rng: np.random.Generator) -> None:
        """Half of what the tails do to the variance is shared like the rest, and half is an interaction."""
        shapes = expansion.tails(expansion.inputs.typical, expansion.typical) / self.unit
        weights = factors[:, None] * rng.standard_normal((len(factors), len(shapes)))
        self.mean[1:] += self.unit * weights @ shapes.mean(axis=1)
        moments = np.cov(np.vstack([expansion.typical / self.unit, shapes]))
        changes = 2 * weights @ moments[0, 1:] + np.sum(weights @ moments[1:, 1:] * weights, axis=1)
        shares = np.append(self._parts / (self._parts.sum() + 1e-300), 1) / 2
        self._add(np.vstack([self._groups, np.ones(self._groups.shape[1])]), np.outer(changes, shares))

    def moments(self) -> Array:
        return np.array([self.mean, self.variance])

    def closed(self, sets: Array) -> Array:
        return np.asarray(
            self._parts @ (self._groups @ ~sets.T == 0) + self._errors @ (self._doubted @ ~sets.T == 0)
        )

    def total(self, sets: Array) -> Array:
        return np.asarray(
            self._parts @ (self._groups @ sets.T > 0) + self._errors @ (self._doubted @ sets.T > 0)
        )

    def shapley(self) -> Array:
        own, doubted = (
            groups / groups.sum(axis=1, dtype=float)[:, None] for groups in (self._groups, self._doubted)
        )
        return np.asarray(self._parts @ own + self._errors @ doubted)
