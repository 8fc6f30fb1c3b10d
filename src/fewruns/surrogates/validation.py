"""A surrogate against runs that it has not seen, as in figure 6 of Yudin et al."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError
from fewruns.surrogates.surrogate import Surrogate

_NEAR = 0.15


@dataclass(frozen=True, eq=False)
class Validation:
    """Observed runs beside their predictions and 95% intervals. The scores pool all outputs' points."""

    observed: Array = field(repr=False)
    predicted: Array = field(repr=False)
    low: Array = field(repr=False)
    high: Array = field(repr=False)

    @property
    def r2(self) -> float | None:
        """The coefficient of determination; None if the observed values are all equal."""
        centred = self.observed - self.observed.mean(axis=0)
        unit = np.abs(centred).max()
        return (
            float(1 - np.sum(((self.predicted - self.observed) / unit) ** 2) / np.sum((centred / unit) ** 2))
            if unit
            else None
        )

    @property
    def coverage(self) -> float:
        """The share of runs inside their intervals."""
        return float(np.mean((self.low <= self.observed) & (self.observed <= self.high)))

    @property
    def within_15_percent(self) -> float:
        """The share of predictions within 15% of their runs."""
        return float(np.mean(np.abs(self.predicted - self.observed) <= _NEAR * np.abs(self.observed)))

    def __repr__(self) -> str:
        r2 = "undefined" if self.r2 is None else f"{self.r2:.3f}"
        return (
            f"<{len(self.observed)} held-out runs: R² {r2}, coverage {self.coverage:.0%}, "
            f"{self.within_15_percent:.0%} within 15%>"
        )


def validate(surrogate: Surrogate, x: Any, y: Any, *, sem: Any = None) -> Validation:
    """Score a surrogate on runs that it was not fitted to."""
    observed, predicted = as_finite(y, "y"), surrogate.predict(x)
    if observed.shape != predicted.shape:
        raise InputError(f"y has shape {observed.shape}, but the predictions have {predicted.shape}.")
    return Validation(observed, predicted, *surrogate.interval(x, sem=0.0 if sem is None else sem))
