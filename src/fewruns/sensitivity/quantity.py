"""A number with its 95% interval, and the ensembles that such intervals come from.

An *ensemble* is an array whose first row is the estimate. Its other rows are the same quantity under
random errors of the size that the runs leave open, so errors carry through any formula row by row.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import Array

DRAWS = 256
_ROUNDING = 1e-12
_EXACT = 1e-10  # an interval narrower than this share of its value shows only rounding


@dataclass(frozen=True, eq=False)
class Quantity:
    """A `value` between `low` and `high`: floats, or arrays for a vector output, masked where undefined."""

    value: Any
    low: Any
    high: Any

    def __float__(self) -> float:
        return float(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.to_dict() == other.to_dict()

    def __str__(self) -> str:
        if np.ndim(self.value):
            return f"{np.size(self.value)} values from {np.min(self.value):.4g} to {np.max(self.value):.4g}"
        value, low, high = self.texts()
        return f"{value} ({low} to {high})"

    def _repr_html_(self) -> str:
        return f"<p>{self}</p>"

    def at(self, point: int) -> Quantity:
        """Return one point of a flattened array."""
        return Quantity(*(float(np.ravel(each)[point]) for each in vars(self).values()))

    def texts(self) -> list[str]:
        """Return a single value and its limits as text, with the digits that the interval warrants."""
        size, half = max(abs(self.low), abs(self.high)), (self.high - self.low) / 2
        if not size:
            return ["0"] * 3
        leading = math.floor(math.log10(size))
        last = math.floor(math.log10(half) - 0.5) if half > _EXACT * size else leading - 5
        if -4 <= leading < max(6, leading + 1 if last <= 0 else 0):
            return [
                f"{round(number, -last) + 0.0:.{max(-last, 0)}f}"
                for number in (self.value, self.low, self.high)
            ]
        return [f"{number:.{max(leading - last, 1)}e}" for number in (self.value, self.low, self.high)]

    def to_dict(self) -> dict[str, Any]:
        """Return plain numbers or lists, with None where undefined."""
        return {key: np.ma.asarray(value).tolist() for key, value in vars(self).items()}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Quantity:
        """Undo `to_dict`, and JSON's None for a limit that is not finite."""
        value, low, high = (np.asarray(content[key], float) for key in ("value", "low", "high"))
        limits = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        return quantity(value, *limits, undefined=np.isnan(value) if value.ndim else False)


def summarise(
    ensemble: Array, *, least: Any = -np.inf, most: Any = np.inf, undefined: Any = False
) -> Quantity:
    """Return an ensemble's estimate and interval, kept between `least` and `most`.

    The interval is symmetric before that cut. Squared errors only raise a variance, so the draws' own
    quantiles would never reach an index that is truly zero.
    """
    value = ensemble[0]
    half = np.quantile(np.abs(ensemble[1:] - value), 0.95, axis=0) + _ROUNDING * np.abs(value)
    return quantity(*np.clip([value, value - half, value + half], least, most), undefined=undefined)


def quantity(*three: Array, undefined: Any = False) -> Quantity:
    """Return a value and its limits as floats or arrays, masked where `undefined`."""
    if np.any(undefined):
        return Quantity(*(np.ma.array(np.where(undefined, 0.0, each), mask=undefined) for each in three))
    return Quantity(*(each if np.ndim(each) else float(each) for each in three))
