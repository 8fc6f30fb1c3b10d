"""How far a model's own error bars must be stretched to agree with its errors on runs it has not seen."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array

_FACTORS = np.geomspace(0.1, 1e4, 241)
_DOUBT = 0.7  # deviation of the log of the factor, before any residual is seen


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
