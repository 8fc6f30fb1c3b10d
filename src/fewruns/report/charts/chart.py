"""A figure as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewruns.arrays import Array

INK, GREY = "#1b1f24", "#9aa0a8"
BAND_OPACITY = 0.2


@dataclass(frozen=True, eq=False)
class Mark:
    """A "line" or "points" at `x` and `y`, a "band" from `low` to `high`, or "bars" of length `x` at `y`.

    A "map" has `values` on a grid of `x` and `y`, and its colours run from `low` to `high`.
    Points and bars with `low` and `high` have error bars. A whole number for `colour` picks from the
    palette. `size` is the width of a line, or the thickness of a bar in units of `y`.
    """

    kind: Literal["line", "band", "points", "bars", "map"]
    x: Array
    y: Array
    low: Array | None = None
    high: Array | None = None
    colour: int | str = 0
    label: str = ""
    size: float = 1.5
    dashed: bool = False
    hollow: bool = False
    values: Array | None = None


def band(x: Array, low: Array, high: Array, *, colour: int | str = 0, label: str = "") -> Mark:
    """Return the area between two curves."""
    return Mark("band", x, low, low, high, colour, label)


def level(ends: Sequence[float], value: float, *, label: str = "") -> Mark:
    """Return a dashed line at one height."""
    return Mark("line", np.array(ends), np.full(2, value), colour=INK, label=label, size=1, dashed=True)


@dataclass(frozen=True)
class Axis:
    """Without `limits`, an axis shows all marks. `names` replace the numbers 0, 1, … from the top or left."""

    label: str = ""
    limits: tuple[float, float] | None = None
    log: bool = False
    names: Sequence[str] = ()
    whole: bool = False  # whether only whole numbers make sense


@dataclass(frozen=True)
class Chart:
    """Marks in the order in which they are drawn."""

    marks: Sequence[Mark]
    x: Axis
    y: Axis


def on_one_scale(charts: Sequence[Chart]) -> list[Chart]:
    """Return charts with one vertical range. An interval may widen it by half, and is cut off beyond that."""
    marks = [mark for chart in charts for mark in chart.marks]
    values = np.concatenate([mark.y for mark in marks if mark.kind != "band"])
    ends = np.concatenate(
        [values, *(end for mark in marks for end in (mark.low, mark.high) if end is not None)]
    )
    reach = np.ptp(values) / 2 or np.inf
    low, high = max(ends.min(), values.min() - reach), min(ends.max(), values.max() + reach)
    limits = (low - 0.04 * (high - low), high + 0.04 * (high - low))
    return [replace(chart, y=replace(chart.y, limits=limits)) for chart in charts]


def thinned(count: int, most: int) -> Array:
    """Return at most `most` of so many places, evenly spread and with both ends."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))
