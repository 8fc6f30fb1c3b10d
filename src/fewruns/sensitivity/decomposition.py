"""How an output's variance parts among the inputs: the interface, and its closed form for an expansion."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from fewruns.arrays import Array
from fewruns.sensitivity.quantity import DRAWS
from fewruns.surrogates.chaos.expansion import Expansion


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
        self.variance = self._parts.sum() + self._errors.sum(axis=1)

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
