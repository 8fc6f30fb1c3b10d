"""Whether the inputs' effect can be told from the runs' noise (Yudin et al., section 3.4)."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.distribution import normal_quantile
from fewruns.surrogates.response import Response

_FALSE_ALARMS = 0.02  # of the permutation test
_PERMUTATIONS = 499
_MOST_RUNS = 500  # in the permutation test
_PLAIN_TREND = 6  # standard errors; chance does not make such a slope, so it needs no permutations
_FEWEST_RUNS = 12  # without known errors, fewer runs cannot tell noise from a rough response
CLEAR = 0.3  # a surrogate whose error is under this has plainly found an effect
_USELESS = 0.75  # and one whose error is above this has found nothing
_EXCESS = 1.5  # errors are themselves estimates, so the scatter must exceed them by this factor in variance


def effect_is_seen(surrogate: Response) -> bool:
    """Say whether the runs scatter beyond their errors, or in a pattern that chance does not make."""
    from scipy.special import chdtri

    data = surrogate.data
    if data.gradient is not None:
        return True
    if data.constant:
        return False
    if data.sem is not None:
        if not data.sem.any():
            return True
        # A run's own error may be small by chance, so each weighs with the typical error as well.
        variances = (data.sem / data.scale) ** 2
        weights = 1 / (variances + variances.mean())
        y = (data.y - data.y.mean()) / data.scale
        expected = weights * variances * (1 - weights / weights.sum())
        scatter, freedom = weights @ (y - np.average(y, weights=weights)) ** 2 / expected.sum(), len(y) - 1
        if scatter > max(_EXCESS, chdtri(freedom, 0.002) / freedom):
            return True
    elif len(data) < _FEWEST_RUNS:
        return surrogate.relative_error < _USELESS
    rows = np.random.default_rng(0).permutation(len(data))[:_MOST_RUNS]
    if _has_pattern(data.z[rows], data.y[rows]):
        return True
    return len(data) >= _FEWEST_RUNS and surrogate.relative_error < CLEAR


def _has_pattern(z: Array, y: Array) -> bool:
    """Test by permutation whether runs that are near, in all inputs or in one, have like outputs."""
    ranks = (np.searchsorted(np.sort(y), y) + np.searchsorted(np.sort(y), y, side="right")) / (2 * len(y))
    scores = normal_quantile(ranks)
    scores -= scores.mean()
    if np.any((scores @ z) ** 2 > _PLAIN_TREND**2 * (scores @ scores) * z.var(axis=0) + 1e-9):
        return True
    shuffled = np.random.default_rng(0).permuted(np.tile(scores, (_PERMUTATIONS, 1)), axis=1)
    trials = np.vstack([scores, shuffled])
    distances, smooth, rough = np.zeros((3, len(z), len(z)))
    for column in z.T:
        squares = (column[:, None] - column) ** 2
        distances += squares
        smooth += np.exp(-squares / 2)
        rough += np.exp(-4 * squares)
    statistics = [np.max((trials @ z) ** 2, axis=1)]
    for kernel in (
        z @ z.T,
        smooth,
        rough,
        np.exp(-distances / z.shape[1]),
        np.exp(-4 * distances / z.shape[1]),
    ):
        np.fill_diagonal(kernel, 0)
        statistics.append(np.sum(trials @ kernel * trials, axis=1))
    table = np.array(statistics)
    strongest = np.max((table - table.mean(axis=1)[:, None]) / (table.std(axis=1)[:, None] + 1e-12), axis=0)
    return bool(np.mean(strongest >= strongest[0] - 1e-9) <= _FALSE_ALARMS)
