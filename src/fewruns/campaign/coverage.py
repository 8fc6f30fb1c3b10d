"""How far runs that were chosen for other distributions cover the present one.

Let n_g runs have been chosen for a density p_g, and let the study want N for the density p. Then
r(x) = Σ n_g p_g(x) / p(x) is the number of runs that the whole study would have if it had them everywhere as
densely as at x. The earlier runs stand in for min(r / N, 1) of those wanted there. With one earlier
distribution and the same budget, that adds up to N times the overlapping coefficient ∫ min(p_g, p). The rest
are drawn from what is left of p, by rejection.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.choice import Named
from fewruns.inputs.designs import unit_points
from fewruns.inputs.distribution import normal_cdf, normal_quantile
from fewruns.inputs.joint import Inputs

_BOX = 1e-4  # deviations to each side of a point; its probability compares constants and densities alike
_REFERENCES = 1024
_MOST_TRIED = 1 << 18
_SLACK = 0.1  # of a run; less than this is not worth a new one


class Coverage:
    """`earlier` holds each other set of inputs with its runs' points, in the columns of `inputs`."""

    def __init__(self, inputs: Inputs, earlier: Sequence[tuple[Inputs, Array]], seed: int) -> None:
        self._inputs, self._seed = inputs.evened, seed
        self._earlier = [(then.evened, points) for then, points in earlier]

    def _density(self, x: Array) -> Array:
        """Return r at these points; infinity where the present inputs do not go."""
        total, now = np.zeros(len(x)), self._inputs
        for then, points in self._earlier:
            correlated = now.correlation is not None or then.correlation is not None
            names = [name for name in now if correlated or now[name] != then[name]]
            present, before = (_log_probability(each, now, names, x) for each in (now, then))
            with np.errstate(all="ignore"):
                total += np.where(np.isfinite(present), len(points) * np.exp(before - present), np.inf)
        return total

    @cached_property
    def _typical(self) -> Array:
        return self._density(self._inputs.sample(_REFERENCES, seed=self._seed))

    @cached_property
    def _at_runs(self) -> Array:
        return self._density(np.vstack([points for _, points in self._earlier]))

    def runs(self, wanted: float) -> int:
        """Return how many of so many `wanted` runs the earlier ones stand in for."""
        if not self._earlier:
            return 0
        expected = np.minimum(self._typical, wanted).mean()
        # Runs that were steered into the gaps of others cover more than their own distribution says.
        found = np.sum(wanted / np.maximum(self._at_runs, wanted))
        return math.floor(min(max(expected, found), wanted) + _SLACK)

    def uncovered(self, wanted: float) -> float:
        """Return the share of the present distribution that the earlier runs leave open."""
        return 1 - float(np.minimum(self._typical / wanted, 1).mean()) if self._earlier else 1.0

    def gaps(self, count: int, wanted: float) -> Array:
        """Return the first points of a sequence that fills what is left open."""
        inputs, share = self._inputs, self.uncovered(wanted)
        size = min(
            math.ceil(2 * (count + 8) / max(share, 1e-9)), max(_MOST_TRIED // len(inputs.names), 4 * count)
        )
        unit = unit_points("sobol", size, len(inputs.varying) + 1, self._seed)
        scores = normal_quantile(unit[:, :-1])
        x = inputs.at_scores(
            scores if inputs.correlation is None else scores @ np.linalg.cholesky(inputs.correlation).T
        )
        rejected = self._density(x) / wanted > unit[:, -1]
        return np.asarray(x[np.argsort(rejected, kind="stable")[:count]])


def _log_probability(inputs: Inputs, now: Inputs, names: Sequence[str], x: Array) -> Array:
    """Return the log probability, under `inputs`, of a small box about each point of the inputs `now`."""
    total, scores = np.zeros(len(x)), {}
    for name in names:
        if name in inputs.choices:
            total += _log_chance(inputs.choices[name], now, name, x)
            scores[name] = np.zeros(len(x))
            continue
        mean, deviation = (inputs if name in now.choices else now)[name].moments
        for column in now.columns[name]:
            values = x[:, now.names.index(column)]
            if name in now.choices:
                values = now.choices[name].numbers(values)
                total[np.isnan(values)] = -np.inf
                values = np.where(np.isnan(values), mean, values)
            size = np.abs(values) * now[name].standard_scale if now[name].logarithmic else deviation
            half = _BOX * size + 1e-11 * abs(mean) * (not deviation) + 1e-300
            low, high = inputs[name].score_of(np.array([values - half, values + half]))
            side = np.where(low + high > 0, -1, 1)  # the lower tail keeps its digits
            with np.errstate(divide="ignore"):
                total += np.log(np.abs(normal_cdf(side * high) - normal_cdf(side * low)))
            scores[column] = normal_quantile((normal_cdf(low) + normal_cdf(high)) / 2)
    if inputs.correlation is not None:
        z = np.column_stack([scores[column] for column in inputs.varying_names])
        squares = np.sum(z * (np.linalg.solve(inputs.correlation, z.T).T - z), axis=1)
        total -= (squares + np.linalg.slogdet(inputs.correlation)[1]) / 2
    return total


def _log_chance(choice: Named, now: Inputs, name: str, x: Array) -> Array:
    """Return the same for a choice, whose codes change as it gains or loses values."""
    values = x[:, now.names.index(now.columns[name][0])]
    if name in now.choices:
        is_own = np.array([*(choice.code(each) >= 0 for each in now.choices[name].values), False])
        is_own = is_own[values.astype(int)]
    else:
        is_own = np.isin(values, choice.numbers(np.arange(len(choice.values))))
    return np.where(is_own, -math.log(len(choice.values)), -np.inf)
