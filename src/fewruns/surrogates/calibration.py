"""A model's own error bars, set right by its errors on runs that it has not seen."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.data import Data
from fewruns.traces.estimate import student_quantile

_FOLDS = 10
_HELD_OUT = 150  # runs that are enough to judge an error by
_FACTORS = np.geomspace(0.1, 1e5, 361)
# Before any residual is seen, the log of the factor has Student's distribution about 0.
_DOUBT, _PRIOR_FREEDOM = 0.25, 3.0
_WORTH = 0.5  # of an independent residual: neighbours share the model's error
_EVEN_SHARE = 0.3  # of a residual's variance is the mean one, so that no sure prediction decides alone
_MOST_FREEDOM = 17.0  # however many the residuals, the errors elsewhere are only like them


def folds(data: Data) -> list[Array]:
    """Return masks of the runs that each refit leaves out: a tenth of them, until enough have been.

    Repeats of a point go out together, or each would vouch for the other.
    """
    count = int(data.points.max()) + 1
    fold = (np.random.default_rng(0).permutation(count) % _FOLDS)[data.points]
    masks = [fold == index for index in range(min(count, _FOLDS, math.ceil(_HELD_OUT * _FOLDS / count)))]
    return [out for out in masks if np.count_nonzero(~out) >= 3]


@dataclass(frozen=True)
class HeldOut:
    """The latent `residuals` of the runs in these `rows`, from fits that had not seen them.

    Those fits gave the response the `variances`, and a run the `known` ones and a fitted `nugget` beyond.
    Any further entries are derivatives.
    """

    rows: Array
    residuals: Array
    variances: Array
    known: Array
    nugget: Array

    @classmethod
    def joined(cls, parts: list[HeldOut]) -> HeldOut:
        """Return several folds as one, with the values of all before any derivative."""
        rows = np.concatenate([np.zeros(0, int), *(part.rows for part in parts)])

        def column(key: str) -> Array:
            pieces = [np.split(getattr(part, key), [len(part.rows)]) for part in parts]
            return np.concatenate([np.zeros(0), *(piece[side] for side in (0, 1) for piece in pieces)])

        return cls(rows, *map(column, ("residuals", "variances", "known", "nugget")))


@dataclass(frozen=True)
class Factor:
    """An unknown factor on all posterior deviations, whose square is inverse gamma.

    So a prediction has Student's distribution, with this `scale` and so many degrees of `freedom`.
    """

    scale: float = 1.0
    freedom: float = 1e12

    @classmethod
    def of(cls, residuals: Array, model: Array, noise: Array) -> Factor:
        """Return the posterior of k, if the residuals have the variance k² `model` + `noise`."""
        model = (1 - _EVEN_SHARE) * model + _EVEN_SHARE * np.mean(model if len(model) else 0)
        variances = _FACTORS[:, None] ** 2 * (model + 1e-300) + noise
        with np.errstate(over="ignore"):
            fit = -0.5 * np.sum(np.log(variances) + np.minimum(residuals**2 / variances, 1e200), axis=1)
        logs = np.log(_FACTORS)
        prior = -(_PRIOR_FREEDOM + 1) / 2 * np.log1p((logs / _DOUBT) ** 2 / _PRIOR_FREEDOM)
        score = _WORTH * fit + prior
        weights = np.exp(score - score.max())
        weights /= weights.sum()
        centre = weights @ logs
        # The log of an inverse gamma's root has a variance near 1 / (2 freedom).
        freedom = 1 / (2 * weights @ (logs - centre) ** 2 + 1 / _MOST_FREEDOM)
        # Held-out runs lie among the others, so they cannot show that the model is too unsure beyond those.
        return cls(max(float(np.exp(centre)), 1.0), max(float(freedom), _PRIOR_FREEDOM))

    @property
    def mean(self) -> float:
        """The expected factor."""
        from scipy.special import poch

        return float(self.scale * math.sqrt(self.freedom / 2) * poch(self.freedom / 2, -0.5))

    @property
    def mean_square(self) -> float:
        """The expected square of the factor."""
        return self.scale**2 * self.freedom / (self.freedom - 2)

    def reach(self, level: float) -> float:
        """Return the half-width of a central interval, in deviations at the `scale`."""
        return student_quantile(self.freedom, level)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Return values of the factor over its `scale`, one from each of `count` equally likely strata."""
        from scipy.special import chdtri

        return np.asarray(
            np.sqrt(self.freedom / chdtri(self.freedom, (rng.permutation(count) + 0.5) / count))
        )
