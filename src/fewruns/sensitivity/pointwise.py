"""The statistics of a number or a short vector: each point has a decomposition of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fewruns.arrays import Array
from fewruns.sensitivity.analysis import SMOOTHING, Analysis, Partial, ratios
from fewruns.sensitivity.decomposition import Decomposition
from fewruns.sensitivity.quantity import DRAWS, Quantity, summarise
from fewruns.sensitivity.sampling import MonteCarlo, Points
from fewruns.sensitivity.values import Statistic, Values, weighted_quantiles
from fewruns.surrogates.response import Sampler

_ROUNDING = 1e-9
_TAIL = 0.25  # of the output's probability


@dataclass(frozen=True, eq=False)
class PointwiseAnalysis(Analysis):
    """`closed_forms` serve where they exist. `sample` gives each point's function and sampler."""

    closed_forms: Sequence[Decomposition] | None
    sample: Callable[[], Sequence[tuple[Callable[[Array], Array], Sampler | None]]]
    points: Points

    def __getstate__(self) -> dict[str, object]:
        """Leave out the samplers, which hold closures and can be made again."""
        return {key: value for key, value in vars(self).items() if key in self.__dataclass_fields__}

    @cached_property
    def _functions(self) -> Sequence[tuple[Callable[[Array], Array], Sampler | None]]:
        return self.sample()

    @cached_property
    def _parts(self) -> Sequence[Decomposition]:
        return self.closed_forms or [MonteCarlo(*pair, self.points) for pair in self._functions]

    @cached_property
    def _values(self) -> Sequence[Values]:
        return [Values(*pair, self.points) for pair in self._functions]

    @property
    def _units(self) -> Array:
        return np.array([part.unit for part in self._parts])

    def _within(self, ensemble: Array) -> Quantity:
        return summarise(ensemble, least=self.limits[0], most=self.limits[1])

    def moments(self, bias: Array | float) -> tuple[Quantity, Quantity, Quantity]:
        means, variances = np.stack([part.moments() for part in self._parts], axis=-1)
        variances = variances * ~self.constant
        # Degrees beyond a grid may raise a variance by far more than they can lower it.
        lowest, middle = np.quantile(variances, [0.01, 0.5], axis=0)
        least = np.maximum(variances[0] - 2 * (middle - lowest) - _ROUNDING * variances[0], 0)
        means = means + np.append(0, np.random.default_rng(1).standard_normal(DRAWS))[:, None] * bias
        std = self._units * np.sqrt(list(vars(summarise(variances, least=least)).values()))
        cv = self._units * np.sqrt(np.maximum(variances, 0)) / np.maximum(np.abs(means), 1e-12 * self._units)
        return self._within(means), Quantity(*std), summarise(cv, least=0)

    def shares(self, partial: Partial, *, overall: bool = False) -> list[Quantity]:
        variances = np.stack([part.variance[:, None] for part in self._parts], axis=-1)
        partials = np.stack([partial(part) for part in self._parts], axis=-1)
        doubts = np.array([part.tail_doubt if isinstance(part, MonteCarlo) else 0.0 for part in self._parts])
        if self.shape and not overall:
            return self.as_shares(_shares(partials, variances, doubts))
        units = self._units * ~self.constant
        weights = (units / units.max()) ** 2
        parts = weights * np.maximum(variances[0, 0], 1e-300)
        parts /= parts.sum()
        found = _shares(partials @ weights, variances @ weights, doubts @ parts)
        return self.as_shares(found, float(np.sqrt(self.errors**2 @ parts)))

    def _of_values(self, statistic: Statistic) -> Array:
        return np.stack([part.ensemble(statistic) for part in self._values], axis=-1)

    def quantiles(self, levels: Array) -> Quantity:
        return self._within(self._of_values(partial(weighted_quantiles, levels=levels)))

    def exceedances(self, levels: Array) -> Quantity:
        ensemble = self._of_values(lambda y, w: np.column_stack([(y > t) @ w for t in levels]))
        # A small probability is far likelier to be several times larger than to be negative.
        value, (low, high) = ensemble[0], np.quantile(ensemble[1:], [0.025, 0.975], axis=0)
        # Draws blur a front that the fit has blurred already, so the truth may lie to the other side.
        low, high = (
            np.minimum(low, _reflected(value, high)),
            np.maximum(high, 1 - _reflected(1 - value, 1 - low)),
        )
        # Where a response levels off at the threshold, every draw overshoots it somewhere, and the truth
        # nowhere. So in a tail, only what lies beyond the threshold in nearly all draws is certain.
        above, below = np.stack([part.sure_shares(levels) for part in self._values], axis=-1)
        low = np.where(value < _TAIL, np.minimum(low, value * above), low)
        high = np.where(value > 1 - _TAIL, np.maximum(high, 1 - (1 - value) * below), high)
        # An event that no sampled point shows may still have the probability of three.
        lowest, highest = 3 * np.transpose([part.resolution for part in self._values])
        return Quantity(
            value,
            np.minimum(low, np.minimum(value, 1 - lowest)),
            np.maximum(high, np.maximum(value, highest)),
        )

    def densities(self, at: Array) -> Quantity:
        def smoothed(y: Array, weights: Array) -> Array:
            unit = np.ptp(y[0]) or 1.0
            width = SMOOTHING * unit * np.sqrt(np.cov(y[0] / unit, aweights=weights)) + 1e-300
            kernels = (np.exp(-0.5 * np.clip((y - value) / width, -30, 30) ** 2) for value in at)
            return np.asarray(
                np.column_stack([each @ weights for each in kernels]) / (width * np.sqrt(2 * np.pi))
            )

        return self.density_by(smoothed)

    def density_by(self, estimator: Statistic) -> Quantity:
        """Return a density that is estimated in a way of the caller's."""
        return summarise(self._of_values(estimator), least=0)


def _reflected(value: Array, high: Array) -> Array:
    """Return what lies as far below a probability as `high` lies above: a small one by the same factor."""
    return np.asarray(np.where(value < _TAIL, value**2 / np.maximum(high, 1e-300), 2 * value - high))


def _shares(partials: Array, variances: Array, doubt: Array) -> Quantity:
    """Return shares of variances. What a heavy tail may add to those is shared out in another way."""
    found = summarise(ratios(partials, variances), least=0, most=1)
    reach = 2 * doubt * found.value * (1 - found.value)
    return Quantity(
        found.value, np.minimum(found.low, found.value - reach), np.maximum(found.high, found.value + reach)
    )
