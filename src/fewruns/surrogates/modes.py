"""The basis of a field, from its runs: the principal components (proper orthogonal decomposition)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array

_MOST_MODES = 64
_RESOLVED = 1e-14  # of the first mode's variance; the Gram matrix has no digits for less
_ROUNDING = 1e-13  # a point whose runs differ by less than this share of their size is constant
_TINY = 1e-300  # what an underflow to zero stands for, under a logarithm
_LEAST_RATIO = 1.2  # between a point's runs; under it, a logarithm is as good as straight


@dataclass(frozen=True, eq=False)
class Modes:
    """Runs `y` (n, m) of an output of this `shape`, with any errors `sem`, and each run's `coefficients`.

    The modes are those of y or, if it has one `sign`, of log |y|. There each point weighs as much as its
    size, so that the coefficients (n, k) are in the output's units either way.
    `left[j]` is the variance that j modes leave out, and `noise` that of a run about the response, both over
    the square of the `unit`. The output cannot pass its `limits`.
    """

    y: Array
    sem: Array | None
    shape: tuple[int, ...]
    limits: tuple[float, float]
    sign: int
    unit: float
    coefficients: Array
    left: Array
    noise: float

    @classmethod
    def of(
        cls, y: Array, sem: Array | None, shape: tuple[int, ...], limits: tuple[float, float], sign: int = 0
    ) -> Modes:
        """Find the modes by the method of snapshots (Sirovich), from the runs' Gram matrix."""
        unit = max(float(y.max()), -float(y.min())) or 1.0
        modes = cls(y, sem, shape, limits, sign, unit, np.zeros((len(y), 0)), np.zeros(1), 0.0)
        weighted = modes.centred * modes.weights
        if len(y) <= y.shape[1]:
            sizes, vectors = np.linalg.eigh(weighted @ weighted.T)
            sizes, vectors = np.maximum(sizes[::-1], 0), vectors[:, ::-1]
        else:
            vectors, sizes, _ = np.linalg.svd(weighted, full_matrices=False)
            sizes = sizes**2
        count = int(np.clip(np.count_nonzero(sizes > _RESOLVED * sizes[0]), 1, _MOST_MODES))
        return replace(
            modes,
            coefficients=unit * vectors[:, :count] * np.sqrt(sizes[:count]),
            left=np.append(np.cumsum(sizes[::-1])[::-1], 0) / len(y),
            noise=modes._noise_of(sizes[: len(y) - 1] / len(y)),
        )

    def _noise_of(self, sizes: Array) -> float:
        """Unknown noise spreads over all modes, so the least of them bounds it (Marchenko and Pastur)."""
        if not len(sizes):
            return 0.0
        if self.sem is not None:
            return float(np.sum((self._scaled(self.sem) * self.weights) ** 2)) / len(self.y)
        varying = max(int(np.count_nonzero(self.deviations)), 1)
        ratio = min(len(self.y), varying) / max(len(self.y), varying)
        return float(len(sizes) * sizes[min(varying, len(sizes)) - 1] / max((1 - math.sqrt(ratio)) ** 2, 0.1))

    def in_logarithms(self) -> Modes | None:
        """Return the modes of the logarithm, if the output has one sign and a logarithm would bend it."""
        sign = 1 if self.y.min() >= 0 else -1 if self.y.max() <= 0 else 0
        if not sign or (self.sem is not None and (sign * self.y < 2 * self.sem).any()):
            return None
        low, high = np.sort(np.abs([self.y.min(axis=0), self.y.max(axis=0)]), axis=0)
        return (
            Modes.of(self.y, self.sem, self.shape, self.limits, sign)
            if (high > _LEAST_RATIO * low).any()
            else None
        )

    def first(self, count: int) -> Modes:
        """Return the basis with only its leading modes."""
        return replace(self, coefficients=self.coefficients[:, :count])

    def at(self, points: Any) -> Modes:
        """Return the basis at one of its flat points, or at several."""
        y, sem = (None if each is None else each[:, np.ravel(points)] for each in (self.y, self.sem))
        return replace(self, y=np.asarray(y), sem=sem, shape=np.shape(points))

    def telling(self, count: int) -> Array:
        """Return at most so many points, drawn in proportion to their deviation."""
        shares = np.cumsum(self.deviations)
        return np.unique(np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1]))

    def forward(self, y: Array) -> Array:
        """Return outputs on the scale that the modes are of."""
        return np.log(np.maximum(y / (self.sign * self.unit), _TINY)) if self.sign else y / self.unit

    def _scaled(self, changes: Array) -> Array:
        """Return small changes of the runs' outputs on that scale."""
        return changes / (np.where(self.y == 0, np.inf, self.y) if self.sign else self.unit)

    @cached_property
    def deviations(self) -> Array:
        """Each point's deviation over the runs; 0 where they differ by rounding alone."""
        found = self.unit * (self.y / self.unit).std(axis=0)
        return np.asarray(found * (found > _ROUNDING * np.abs(self.y[0])))

    @cached_property
    def span(self) -> float:
        """The range of all values."""
        return float(np.ptp(self.y))

    @cached_property
    def weights(self) -> Array | float:
        """The size of each point, by which a change of its logarithm becomes one of the output."""
        return np.hypot(self.y.mean(axis=0), self.deviations) / self.unit if self.sign else 1.0

    @cached_property
    def centre(self) -> Array:
        """The mean of the runs, on the modes' scale."""
        return np.asarray(self.forward(self.y).mean(axis=0))

    @property
    def centred(self) -> Array:
        """The runs less that mean."""
        found = self.forward(self.y) - self.centre
        found[:, self.deviations == 0] = 0
        return np.asarray(found)

    @cached_property
    def scales(self) -> Array:
        """The deviation of each coefficient."""
        found = self.unit * (self.coefficients / self.unit).std(axis=0)
        return np.where(found > 0, found, 1.0)

    @cached_property
    def loadings(self) -> Array:
        """(k, m): what one deviation of each coefficient adds at each point, on the modes' scale."""
        return np.asarray((self.coefficients / self.scales).T @ self.centred / len(self.y))

    @property
    def remainder(self) -> Array:
        """(n, m): what the modes leave out, scaled so that its squares sum to the variance of a new run's."""
        found = self.centred
        found -= self.coefficients / self.scales @ self.loadings
        return np.asarray(found / math.sqrt(max(len(self.y) - 1 - self.coefficients.shape[1], 1)))

    @cached_property
    def projector(self) -> Array:
        """(m, k): changes on the modes' scale to those of the coefficients."""
        return np.asarray(
            (self.loadings * np.square(self.weights)).T * (self.unit / (self.scales / self.unit))
        )

    def errors(self) -> Array | None:
        """Return the coefficients' standard errors, if those of the points are independent."""
        if self.sem is None or not self.sem.any():
            return None if self.sem is None else np.zeros(self.coefficients.shape)
        return np.asarray(
            self.unit * np.sqrt(self._scaled(self.sem) ** 2 @ (self.projector / self.unit) ** 2)
        )

    def largest_errors(self) -> Array:
        """Return their root mean squares, if the points' errors all go together."""
        errors = np.abs(self._scaled(np.asarray(self.sem))) @ np.abs(self.projector)
        return np.asarray(np.hypot.reduce(errors) / math.sqrt(len(errors)))

    def slopes(self, gradient: Array) -> Array:
        """Return the coefficients' gradients (n, k, d) from the points' (n, m, d)."""
        return np.stack([self._scaled(each) @ self.projector for each in np.moveaxis(gradient, 2, 0)], axis=2)
