"""How an output's variance parts among the inputs: the interface, and its closed form for an expansion."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from fewruns.arrays import Array
from fewruns.sensitivity.quantity import DRAWS
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.extremes import SKEW


class Decomposition(Protocol):
    """Ensembles for one output. Variances are in `unit`², and `sets` are masks (k, varying inputs)."""

    unit: float

    @property
    def mean(self) -> Array:
        """The mean, in the output's own units."""

    @property
    def variance(self) -> Array:
        """The whole variance."""

    def closed(self, sets: Array) -> Array:
        """Return the variance that each set explains by itself."""

    def total(self, sets: Array) -> Array:
        """Return the variance that each set has any part in."""

    def shapley(self) -> Array:
        """Return each input's fair share of the variance."""


def tail_draws(seed: int) -> Array:
    """Return an ensemble of the factor on a surrogate's `shortfall`."""
    return np.append(0, SKEW * np.random.default_rng([seed, 1]).standard_normal(DRAWS))


class ClosedForm:
    """Sums of squared coefficients, for an expansion under its own independent inputs."""

    def __init__(self, expansion: Expansion, seed: int) -> None:
        self.unit = expansion.data.scale
        basis = expansion.basis
        mean_errors, groups, errors = expansion.doubt.moment_errors(DRAWS, np.random.default_rng(seed))
        self._parts = basis.by_group((expansion.coefficients / self.unit) ** 2 - expansion.doubt.inflation())
        self._groups, self._doubted = basis.groups.astype(np.float32), groups.astype(np.float32)
        self._errors = np.vstack([np.zeros(len(groups)), errors])
        self.mean = expansion.coefficients[0] + self.unit * np.append(0, mean_errors)
        self._add_tails(expansion, tail_draws(seed))
        self.variance = self._parts.sum() + self._errors.sum(axis=1)

    def _add_tails(self, expansion: Expansion, reaches: Array) -> None:
        """Half of a tail's variance is shared like the rest, and half is an interaction of all inputs."""
        missed, typical = expansion.shortfall(expansion.typical) / self.unit, expansion.typical / self.unit
        if missed.any():
            self.mean += reaches * self.unit * missed.mean()
            half = reaches * np.mean(missed * (typical - typical.mean()))
            shares = np.append(self._parts / self._parts.sum(), 1)
            self._doubted = np.vstack([self._doubted, self._groups, np.ones_like(self._groups[0])])
            self._errors = np.hstack([self._errors, np.outer(half, shares)])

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
