"""How far a model's own error bars must be stretched to agree with its errors on runs it has not seen."""

from __future__ import annotations

import math

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.data import Data

_FOLDS = 10
_HELD_OUT = 150  # runs that are enough to judge an error by
_FACTORS = np.geomspace(0.1, 1e4, 241)
_DOUBT = 0.7  # deviation of the log of the factor, before any residual is seen


def folds(data: Data) -> list[Array]:
    """Return masks of the runs that each refit leaves out: a tenth of them, until enough have been.

    Repeats of a point go out together, or each would vouch for the other.
    """
    points, point = np.unique(data.z, axis=0, return_inverse=True)
    fold = (np.random.default_rng(0).permutation(len(points)) % _FOLDS)[point.ravel()]
    masks = [
        fold == index
        for index in range(min(len(points), _FOLDS, math.ceil(_HELD_OUT * _FOLDS / len(points))))
    ]
    return [out for out in masks if np.count_nonzero(~out) >= 3]


def stretch_factor(residuals: Array, model: Array, noise: Array, *, expected: float = 1.2) -> float:
    """Return k such that the residuals have the variance k² `model` + `noise`.

    Where noise hides the model's error, the residuals say little, and k stays near what is `expected`.
    """
    variances = _FACTORS[:, None] ** 2 * (model + 1e-300) + noise
    with np.errstate(over="ignore"):
        fit = -0.5 * np.sum(np.log(variances) + np.minimum(residuals**2 / variances, 1e200), axis=1)
    logs = np.log(_FACTORS)
    # Residuals share the model's error, so they are worth fewer than their count. The prior is Student's.
    score = 0.5 * fit - 2.5 * np.log1p(((logs - np.log(expected)) / _DOUBT) ** 2 / 4)
    weights = np.exp(score - score.max())
    return float(np.exp(weights @ logs / weights.sum()))
