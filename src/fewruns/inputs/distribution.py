"""What every distribution offers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.errors import InputError
from fewruns.inputs.polynomials import Recurrence, gauss_rule, lanczos

MOST_POLYNOMIALS = 64
_FARTHEST_SCORE = 8.0  # the normal distribution function rounds to 1 just beyond it
_LEAST_MASS = 1e-9  # bounds that keep less than this are a mistake, and beyond double precision


def normal_cdf(scores: Array | float) -> Array:
    """Return the standard normal distribution function."""
    from scipy.special import ndtr

    return np.asarray(ndtr(scores))


def normal_quantile(probabilities: Array | float) -> Array:
    """Return the standard normal quantiles, finite also at 0 and 1."""
    from scipy.special import ndtri

    return np.asarray(ndtri(np.clip(probabilities, 1e-300, 1 - 2**-53)))


class Distribution(ABC):
    """The distribution of one input, or with `size` of each of a vector's independent elements.

    Polynomials and kernels work in its *standard variable*: the input, or its logarithm where that
    is natural, shifted and scaled to mean 0 and deviation 1.
    """

    kind: ClassVar[str]
    logarithmic: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    ordered: ClassVar[bool] = True

    def __init__(self, parameters: dict[str, Any], size: int | None) -> None:
        self.size = None if size is None else check_count("size", size)
        self.parameters = {
            key: value for key, value in {**parameters, "size": size}.items() if value is not None
        }

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{key}={value}' for key, value in self.parameters.items())})"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distribution) and self.describe() == other.describe()

    def __hash__(self) -> int:
        return hash(repr(self))

    def describe(self) -> dict[str, Any]:
        """Return the distribution as a study file gives it."""
        return {"dist": self.kind, **self.parameters}

    @abstractmethod
    def at_score(self, scores: Array) -> Array:
        """Return the values whose probabilities are those of these standard normal scores."""

    def quantile(self, probabilities: Array | float) -> Array:
        """Return the values below which lie these probabilities."""
        return self.at_score(normal_quantile(probabilities))

    def score_of(self, values: Array) -> Array:
        """Return the normal scores of these values: the inverse of `at_score`, found by bisection."""
        scores, step = np.zeros(np.shape(values)), _FARTHEST_SCORE / 2
        for _ in range(50):
            scores += np.where(self.at_score(scores) <= values, step, -step)
            step /= 2
        return scores

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest value."""
        low, high = self.at_score(np.array([-np.inf, np.inf]))
        return float(low), float(high)

    def _measure(self) -> tuple[Array, Array]:
        """Return values and weights that integrate smooth functions: the trapezoid rule in the score."""
        scores = np.linspace(-14, 14, 5601)
        weights = np.exp(-(scores**2) / 2)
        return self.at_score(scores), weights / weights.sum()

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the deviation, after any bounds have cut the distribution."""
        return moments_of(*self._measure())

    @cached_property
    def _standard(self) -> tuple[float, float]:
        if not self.logarithmic:
            return self.moments
        values, weights = self._measure()
        return moments_of(np.log(values), weights)

    @property
    def standard_scale(self) -> float:
        """The deviation of what the standard variable is a multiple of."""
        return self._standard[1]

    @property
    def affine(self) -> tuple[float, float] | None:
        """The centre and scale of the standard variable, if that is the input itself."""
        return None if self.logarithmic else self._standard

    def standardise(self, values: Array) -> Array:
        """Return the standard variable at these values."""
        if self.logarithmic and (values <= 0).any():
            raise InputError(f"a value of {values.min():g} is impossible for {self}, which is positive.")
        centre, scale = self._standard
        return ((np.log(values) if self.logarithmic else values) - centre) / scale

    def unstandardise(self, standard: Array) -> Array:
        """Return the values at which the standard variable is `standard`."""
        centre, scale = self._standard
        return np.exp(centre + scale * standard) if self.logarithmic else centre + scale * standard

    def stretch(self, values: Array) -> Array:
        """Return the derivative of the value with respect to the standard variable."""
        return self._standard[1] * (values if self.logarithmic else np.ones_like(values))

    @cached_property
    def recurrence(self) -> Recurrence:
        """The orthonormal polynomials of the standard variable."""
        values, weights = self._measure()
        return lanczos(self.standardise(values), weights, MOST_POLYNOMIALS)

    def gauss_rule(self, count: int) -> tuple[Array, Array]:
        """Return the nodes and weights that integrate polynomials up to degree 2 `count` − 1."""
        if check_count("the number of nodes", count) > MOST_POLYNOMIALS:
            raise InputError(f"a Gauss rule has at most {MOST_POLYNOMIALS} nodes, not {count}.")
        nodes, weights = gauss_rule(Recurrence(self.recurrence.a[:count], self.recurrence.b[:count]))
        return self.unstandardise(nodes), weights


def moments_of(values: Array, weights: Array) -> tuple[float, float]:
    """Return the mean and the deviation of weighted values."""
    mean = float(weights @ values)
    unit = float(np.ptp(values)) or 1.0
    return mean, unit * math.sqrt(weights @ ((values - mean) / unit) ** 2)


class Continuous(Distribution):
    """A distribution given by its probability and quantile functions, which `bounds` may cut."""

    def __init__(
        self, parameters: dict[str, Any], bounds: tuple[float, float] | None, size: int | None
    ) -> None:
        self.bounds = None if bounds is None else checked_limits(bounds)
        super().__init__({**parameters, "bounds": None if self.bounds is None else list(self.bounds)}, size)
        self._below = self._above = 0.0
        if self.bounds is not None:
            low, high = (self._probability(bound) for bound in self.bounds)
            self._below, self._above = low, 1 - high
            if high - low < _LEAST_MASS:
                raise InputError(f"the bounds of {self} leave nothing of it. Check their signs and units.")

    @abstractmethod
    def _probability(self, value: float) -> float:
        """Return the probability below a value, before any cut."""

    @abstractmethod
    def _lower(self, probabilities: Array) -> Array:
        """Return the values that have these probabilities below them, before any cut."""

    def _upper(self, probabilities: Array) -> Array:
        """Return the values that have these probabilities above them. A long tail needs its own formula."""
        return self._lower(1 - probabilities)

    def at_score(self, scores: Array) -> Array:
        scores = np.asarray(scores, dtype=float)
        tail = (1 - self._below - self._above) * normal_cdf(-np.abs(scores))
        values, low = np.empty_like(scores), scores <= 0
        values[low] = self._lower(self._below + tail[low])
        values[~low] = self._upper(self._above + tail[~low])
        return values if self.bounds is None else np.clip(values, *self.bounds)


def checked_limits(bounds: Any) -> tuple[float, float]:
    """Return a low and a high bound, of which either may be None or infinite."""
    if np.shape(bounds) != (2,):
        raise InputError(f"bounds are {bounds!r}, but must be two numbers: low and high.")
    low, high = (
        infinity if bound in (None, infinity) else check_number("a bound", bound)
        for bound, infinity in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    check_order(low, high)
    return low, high


def check_order(low: float, high: float) -> None:
    """Refuse limits that are the wrong way round."""
    if not low < high:
        raise InputError(
            f"the low limit {low:g} must be under the high limit {high:g}. "
            "For a constant, give a plain number."
        )
