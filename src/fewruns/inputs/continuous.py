"""The continuous distributions. Each takes `bounds=(low, high)` to cut it, and `size=` for a vector.

Parameters describe a distribution before its bounds cut it.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fewruns.arrays import Array, check_number
from fewruns.errors import InputError
from fewruns.inputs.distribution import MOST_POLYNOMIALS, Continuous, check_order, normal_cdf
from fewruns.inputs.polynomials import Recurrence, hermite, legendre

Bounds: TypeAlias = tuple[float, float] | None


def _deviation(mean: float, std: float | None, cv: float | None) -> float:
    if (std is None) == (cv is None):
        raise InputError("give exactly one of std and cv.")
    if cv is None:
        return check_number("std", std, above=0)
    if mean == 0:
        raise InputError("cv gives no spread about a mean of 0. Give std.")
    return check_number("cv", cv, above=0) * abs(mean)


def _limits(low: float, high: float) -> tuple[float, float]:
    limits = check_number("low", low), check_number("high", high)
    check_order(*limits)
    return limits


def _score(probabilities: Array) -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(probabilities))


class Normal(Continuous):
    """A normal input, by its deviation `std` or by `cv`, the deviation over the absolute mean."""

    kind = "normal"

    def __init__(
        self,
        mean: float,
        std: float | None = None,
        *,
        cv: float | None = None,
        bounds: Bounds = None,
        size: int | None = None,
    ) -> None:
        self.mean = check_number("mean", mean)
        self.std = _deviation(self.mean, std, cv)
        super().__init__({"mean": self.mean, "std": self.std}, bounds, size)
        if bounds is None:
            self.moments, self.recurrence = (self.mean, self.std), hermite(MOST_POLYNOMIALS)

    def _probability(self, value: float) -> float:
        return float(normal_cdf((value - self.mean) / self.std))

    def _lower(self, probabilities: Array) -> Array:
        return self.mean + self.std * _score(probabilities)

    def _upper(self, probabilities: Array) -> Array:
        return self.mean - self.std * _score(probabilities)


class LogNormal(Continuous):
    """A positive input whose logarithm is normal.

    Give the input's own `mean` with `std` or `cv`, or the natural logarithm's `log_mean` and `log_std`.
    """

    kind = "lognormal"
    logarithmic = True

    def __init__(
        self,
        *,
        mean: float | None = None,
        std: float | None = None,
        cv: float | None = None,
        log_mean: float | None = None,
        log_std: float | None = None,
        bounds: Bounds = None,
        size: int | None = None,
    ) -> None:
        if ((mean, std, cv) == (None,) * 3) == ((log_mean, log_std) == (None,) * 2):
            raise InputError("give either mean with std or cv, or log_mean with log_std.")
        if (log_mean, log_std) == (None, None):
            mean = check_number("mean", mean, above=0)
            log_std = math.sqrt(math.log1p((_deviation(mean, std, cv) / mean) ** 2))
            log_mean = math.log(mean) - log_std**2 / 2
        self.log_mean, self.log_std = (
            check_number("log_mean", log_mean),
            check_number("log_std", log_std, above=0),
        )
        if abs(self.log_mean) + 14 * self.log_std > 700:
            raise InputError(
                "log_mean and log_std are too large for a logarithm's. Did you mean mean and std?"
            )
        super().__init__({"log_mean": self.log_mean, "log_std": self.log_std}, bounds, size)

    def _probability(self, value: float) -> float:
        return float(normal_cdf((math.log(value) - self.log_mean) / self.log_std)) if value > 0 else 0.0

    def _lower(self, probabilities: Array) -> Array:
        return np.exp(self.log_mean + self.log_std * _score(probabilities))

    def _upper(self, probabilities: Array) -> Array:
        return np.exp(self.log_mean - self.log_std * _score(probabilities))


class Uniform(Continuous):
    """An input that is equally likely anywhere from `low` to `high`."""

    kind = "uniform"

    def __init__(self, low: float, high: float, *, bounds: Bounds = None, size: int | None = None) -> None:
        self.low, self.high = _limits(low, high)
        super().__init__({"low": self.low, "high": self.high}, bounds, size)

    @cached_property
    def _standard(self) -> tuple[float, float]:
        low, high = (self._scaled(limit) for limit in self.support)
        return (low + high) / 2, (high - low) / math.sqrt(12)

    @cached_property
    def recurrence(self) -> Recurrence:
        return legendre(MOST_POLYNOMIALS)

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.bounds or (self.low, self.high)
        return max(low, self.low), min(high, self.high)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.logarithmic else value

    def _probability(self, value: float) -> float:
        low, here, high = map(self._scaled, (self.low, min(max(value, self.low), self.high), self.high))
        return (here - low) / (high - low)

    def _lower(self, probabilities: Array) -> Array:
        low, high = self._scaled(self.low), self._scaled(self.high)
        values = low + (high - low) * probabilities
        return np.clip(np.exp(values) if self.logarithmic else values, self.low, self.high)


class LogUniform(Uniform):
    """A positive input that is equally likely in each decade from `low` to `high`."""

    kind = "loguniform"
    logarithmic = True

    def __init__(self, low: float, high: float, *, bounds: Bounds = None, size: int | None = None) -> None:
        super().__init__(check_number("low", low, above=0), high, bounds=bounds, size=size)


class Triangular(Continuous):
    """An input whose density rises from `low` to `mode` and falls to `high`."""

    kind = "triangular"

    def __init__(
        self, low: float, mode: float, high: float, *, bounds: Bounds = None, size: int | None = None
    ) -> None:
        self.low, self.high = _limits(low, high)
        self.mode = check_number("mode", mode)
        if not self.low <= self.mode <= self.high:
            raise InputError(
                f"mode is {self.mode:g}, but must lie from low to high: {self.low:g} to {self.high:g}."
            )
        self._peak = (self.mode - self.low) / (self.high - self.low)
        super().__init__({"low": self.low, "mode": self.mode, "high": self.high}, bounds, size)

    def _probability(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        if not 0 < share < 1:
            return float(share >= 1)
        return share**2 / self._peak if share < self._peak else 1 - (1 - share) ** 2 / (1 - self._peak)

    def _lower(self, probabilities: Array) -> Array:
        rising, falling = (
            np.sqrt(probabilities * self._peak),
            1 - np.sqrt((1 - probabilities) * (1 - self._peak)),
        )
        return self.low + (self.high - self.low) * np.where(probabilities < self._peak, rising, falling)


class Beta(Continuous):
    """A beta input with shapes `alpha` and `beta`, stretched from `low` to `high`."""

    kind = "beta"

    def __init__(
        self,
        alpha: float,
        beta: float,
        low: float = 0.0,
        high: float = 1.0,
        *,
        bounds: Bounds = None,
        size: int | None = None,
    ) -> None:
        self.alpha, self.beta = check_number("alpha", alpha, above=0), check_number("beta", beta, above=0)
        self.low, self.high = _limits(low, high)
        super().__init__(
            {"alpha": self.alpha, "beta": self.beta, "low": self.low, "high": self.high}, bounds, size
        )

    def _probability(self, value: float) -> float:
        from scipy.special import betainc

        return float(
            betainc(self.alpha, self.beta, np.clip((value - self.low) / (self.high - self.low), 0, 1))
        )

    def _lower(self, probabilities: Array) -> Array:
        from scipy.special import betaincinv

        return np.asarray(
            self.low + (self.high - self.low) * betaincinv(self.alpha, self.beta, probabilities)
        )


class Gamma(Continuous):
    """A gamma input, whose mean is `shape` × `scale`."""

    kind = "gamma"

    def __init__(
        self, shape: float, scale: float = 1.0, *, bounds: Bounds = None, size: int | None = None
    ) -> None:
        self.shape, self.scale = check_number("shape", shape, above=0), check_number("scale", scale, above=0)
        super().__init__({"shape": self.shape, "scale": self.scale}, bounds, size)

    def _probability(self, value: float) -> float:
        from scipy.special import gammainc

        return float(gammainc(self.shape, max(value, 0) / self.scale))

    def _lower(self, probabilities: Array) -> Array:
        from scipy.special import gammaincinv

        return np.asarray(self.scale * gammaincinv(self.shape, probabilities))

    def _upper(self, probabilities: Array) -> Array:
        from scipy.special import gammainccinv

        return np.asarray(self.scale * gammainccinv(self.shape, probabilities))
