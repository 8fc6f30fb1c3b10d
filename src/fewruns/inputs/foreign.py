"""SciPy's distributions, old style and new, as ours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError
from fewruns.inputs.continuous import LogNormal, LogUniform, Normal, Uniform
from fewruns.inputs.discrete import Discrete
from fewruns.inputs.distribution import MOST_POLYNOMIALS, Distribution, normal_cdf
from fewruns.inputs.polynomials import hermite

_REACH = 7.0  # normal scores; beyond them lies 1e-12, where many of SciPy's quantiles lose their digits
_SCORES = np.linspace(-_REACH, _REACH, 1401)
_HEAVY = 1.1  # a tail that grows by this from score 5 to 7 is heavier than an exponential one (0.88)
_MOST_VALUES = 100_000


class Tabulated(Distribution):
    """A continuous distribution by its quantiles at even normal scores, which can be stored without code.

    A heavy tail has no orthogonal polynomials, so there the normal score is the standard variable.
    """

    kind = "tabulated"

    def __init__(self, quantiles: Sequence[float], *, label: str = "", size: int | None = None) -> None:
        self._quantiles = as_finite(quantiles, "quantiles")
        if self._quantiles.shape != _SCORES.shape or (np.diff(self._quantiles) < 0).any():
            raise InputError(f"quantiles must be {len(_SCORES)} values that rise.")
        super().__init__({"quantiles": self._quantiles.tolist(), "label": label}, size)
        distance = np.abs(self.at_score(np.array([[-5, 5], [-7, 7]])) - self.at_score(np.zeros(1)))
        self._by_score = bool((distance[1] > (1 + _HEAVY) * distance[0]).any())
        if self._by_score:
            self.recurrence = hermite(MOST_POLYNOMIALS)

    def __repr__(self) -> str:
        return str(self.parameters["label"] or "Tabulated(…)")

    @cached_property
    def _curve(self) -> Any:
        from scipy.interpolate import PchipInterpolator

        return PchipInterpolator(_SCORES, self._quantiles)

    def at_score(self, scores: Array) -> Array:
        return np.asarray(self._curve(np.clip(scores, -_REACH, _REACH)))

    @property
    def standard_scale(self) -> float:
        return 1.0 if self._by_score else super().standard_scale

    @property
    def affine(self) -> tuple[float, float] | None:
        return None if self._by_score else super().affine

    def standardise(self, values: Array) -> Array:
        if not self._by_score:
            return super().standardise(values)
        scores = np.interp(values, self._quantiles, _SCORES)
        step = (values - self.at_score(scores)) / np.maximum(self._curve(scores, 1), 1e-200)
        return np.asarray(scores + np.clip(step, -0.01, 0.01))

    def unstandardise(self, standard: Array) -> Array:
        return self.at_score(standard) if self._by_score else super().unstandardise(standard)

    def stretch(self, values: Array) -> Array:
        return (
            np.asarray(self._curve(self.standardise(values), 1))
            if self._by_score
            else super().stretch(values)
        )


def from_scipy(source: Any) -> Distribution:
    """Convert a SciPy distribution. One that equals a family of ours becomes that."""
    lower, upper = (source.ppf, source.isf) if hasattr(source, "ppf") else (source.icdf, source.iccdf)
    try:
        median = lower(0.5)
    except TypeError as error:
        raise InputError("this SciPy distribution lacks its parameters; call it with them.") from error
    if np.ndim(median) or not np.isfinite(median):
        raise InputError("this SciPy distribution has invalid parameters, or arrays of them.")
    tail = normal_cdf(_SCORES[_SCORES < 1e-9])
    values = np.append(lower(tail), upper(tail[-2::-1])).astype(float)
    if _is_discrete(source, float(median)):
        return _discrete(source, values)
    values = np.maximum.accumulate(as_finite(values, "a quantile of this SciPy distribution"))
    for make in _candidates(values, *map(float, source.support())):
        if np.allclose(
            (family := make()).at_score(_SCORES), values, rtol=1e-10, atol=1e-10 * np.ptp(values[600:801])
        ):
            return family
    name = getattr(getattr(source, "dist", source), "name", None)
    return Tabulated(values.tolist(), label=f"scipy.stats.{name}" if name else str(source))


def _is_discrete(source: Any, median: float) -> bool:
    """A new-style distribution has both a mass and a density, and a truncated one's mass never returns."""
    return hasattr(source, "pmf") and not (hasattr(source, "pdf") and np.isfinite(source.pdf(median)))


def _discrete(source: Any, quantiles: Array) -> Discrete:
    low, high = quantiles[0], quantiles[-1]
    if not high - low < _MOST_VALUES:
        raise InputError(f"it takes over {_MOST_VALUES:,} values. Use Integer, or a continuous distribution.")
    values = np.union1d(np.arange(low, high + 1), quantiles)
    probabilities = source.pmf(values)
    return Discrete(values[probabilities > 0].tolist(), probabilities[probabilities > 0].tolist())


def _candidates(values: Array, low: float, high: float) -> list[Callable[[], Distribution]]:
    median, one_above = float(values[700]), float(values[800])
    if np.isfinite([low, high]).all():
        return [lambda: Uniform(low, high), *([lambda: LogUniform(low, high)] if low > 0 else [])]
    if low == 0 and 0 < median < one_above < 1e6 * median:
        return [lambda: LogNormal(log_mean=np.log(median), log_std=np.log(one_above / median))]
    return [lambda: Normal(median, one_above - median)]
