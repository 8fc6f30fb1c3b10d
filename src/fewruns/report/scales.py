"""The range and the ticks of an axis in a page."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.report.charts.chart import Axis

_MARGIN = 0.04  # of the range, at each end
_FLAT = 1e-12  # a range under this share of its values is rounding


@dataclass(frozen=True)
class Scale:
    """The values from `low` to `high`, which on a `log` axis are powers of ten."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    @classmethod
    def of(cls, axis: Axis, values: Array, *, from_zero: bool = False) -> Scale:
        """Return the scale that an axis asks for, or else one that shows the finite values."""
        if axis.names:
            return cls(len(axis.names) - 0.4, -0.6)
        shown = values if axis.limits is None else np.array(axis.limits)
        shown = shown[np.isfinite(shown) & (shown > 0 if axis.log else True)]
        shown = np.log10(shown) if axis.log else shown
        low, high = (float(shown.min()), float(shown.max())) if len(shown) else (0.0, 1.0)
        low = 0.0 if from_zero else low
        margin = _MARGIN * (high - low) * (axis.limits is None)
        if high - low <= _FLAT * max(abs(high), axis.log):
            margin = 0.5 if axis.log or not high else 0.05 * abs(high)
        return cls(low - margin * (not from_zero), high + margin, axis.log, axis.whole)

    def share(self, values: Array) -> Array:
        """Return how far along the axis values lie. What is far outside is brought nearer."""
        places = np.log10(np.maximum(values, 1e-300)) if self.log else values
        return np.clip((places - self.low) / (self.high - self.low), -20, 20)

    def ticks(self, most: int) -> dict[float, str]:
        """Return at most so many round values, with their labels."""
        if not self.log:
            return _even_ticks(self.low, self.high, most, self.whole)
        decades = range(math.floor(self.low), math.ceil(self.high) + 1)
        stride = math.ceil((self.high - self.low) / (most - 1))
        for leading in ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
            values = [
                first * 10.0**power
                for power in decades
                for first in leading
                if self.low <= power + math.log10(first) <= self.high and not power % stride
            ]
            if len(values) <= most and (stride == 1 or leading == (1,)):
                break
        if len(values) < 3 and self.high - self.low < 1:
            return _even_ticks(10**self.low, 10**self.high, most, self.whole)
        plain = self.low > -4.5 and self.high < 5.5
        return {value: f"{value:g}" if plain else _scientific(value, 0) for value in values}


def _even_ticks(low: float, high: float, most: int, whole: bool) -> dict[float, str]:
    least = max((high - low) / most, float(whole))
    power = math.floor(math.log10(least))
    first = next(first for first in (1, 2, 5, 10) if first * 10.0**power >= least)
    step, last = first * 10.0**power, power + (first == 10)
    values = [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    leading = math.floor(math.log10(max(abs(low), abs(high))))
    if -4 < leading < 5 or (leading > 0 and leading - last > 3):
        return {value: f"{value:.{max(-last, 0)}f}".replace("-", "−") for value in values}
    return {value: _scientific(value, max(leading - last, 0)) for value in values}


def _scientific(value: float, decimals: int) -> str:
    digits, _, power = f"{value:.{decimals}e}".partition("e")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return (f"{digits}e{int(power)}" if int(power) else digits).replace("-", "−")
