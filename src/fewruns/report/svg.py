"""A chart as SVG, for the page.

Matplotlib takes 0.4 s to import and over 30 ms for each figure, which a report of dozens would add to every
study. The page also leaves its text to the browser, which has the fonts for any name.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np

from fewruns.arrays import Array
from fewruns.report.charts.chart import BAND_OPACITY, INK, Chart, Mark
from fewruns.report.scales import Scale

# Okabe and Ito's colours, which stay apart for readers who are colour-blind.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_WIDTH, _HEIGHT = 360, 190  # of the picture, and of the area inside its axes
_FONT, _LINE = 12, 16
_RIGHT, _BELOW = 14, 40
_LONGEST_NAME = 130


def _width(text: str) -> float:
    """Return the room for a text in a broad font."""

    def letter(each: str) -> float:
        if each in "mwMW@%−" or unicodedata.east_asian_width(each) in "WF":
            return 1.0
        return 0.34 if each in " .,:;'ijlft()[]" else 0.72 if each.isupper() else 0.63

    return _FONT * sum(map(letter, text))


def _shortened(text: str, room: float) -> str:
    """Leave out the middle of a long name, since names tend to differ at their ends."""
    keep, short = min(len(text) // 2, 40), text
    while _width(short) > room and keep > 1:
        keep -= 1
        short = f"{text[:keep]}…{text[-keep:]}"
    return short


def _text(x: float, y: float, words: str, anchor: str, room: float = _WIDTH, turned: bool = False) -> str:
    shown = _shortened(words, room)
    place = f'transform="translate({x:.1f} {y:.1f}) rotate(-90)"' if turned else f'x="{x:.1f}" y="{y:.1f}"'
    whole = "" if shown == words else f"<title>{escape(words)}</title>"
    return f'<text {place} text-anchor="{anchor}">{escape(shown)}{whole}</text>'


@dataclass(frozen=True)
class _Area:
    """The area inside the axes, whose corner is the origin of all marks."""

    x: Scale
    y: Scale
    width: float
    height: float

    def across(self, values: Array) -> Array:
        return self.width * self.x.share(values)

    def down(self, values: Array) -> Array:
        return np.asarray(self.height * (1 - self.y.share(values)))


def _pairs(x: Array, y: Array) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def _stretches(*columns: Array) -> Iterator[Array]:
    """Yield the rows of each stretch without NaN."""
    rows = np.flatnonzero(~np.isnan(columns).any(axis=0))
    yield from (each for each in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(each))


def _shapes(mark: Mark, area: _Area) -> str:
    colour = _PALETTE[mark.colour % len(_PALETTE)] if isinstance(mark.colour, int) else mark.colour
    x, y = area.across(mark.x), area.down(mark.y)
    place = area.across if mark.kind == "bars" else area.down
    low, high = (y if each is None else place(each) for each in (mark.low, mark.high))
    if mark.kind == "line":
        path = "".join(f"M{_pairs(x[rows], y[rows])}" for rows in _stretches(x, y))
        dashes = ' stroke-dasharray="5 3"' * mark.dashed
        return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{mark.size}"{dashes}/>'
    if mark.kind == "band":
        path = "".join(
            f"M{_pairs(x[rows], low[rows])} {_pairs(x[rows][::-1], high[rows][::-1])}Z"
            for rows in _stretches(x, low, high)
        )
        return f'<path d="{path}" fill="{colour}" opacity="{BAND_OPACITY}"/>'
    rows = [row for row in np.column_stack([x, y, low, high]).tolist() if not np.isnan(row).any()]
    if mark.kind == "bars":
        thickness = mark.size * area.height / abs(area.y.high - area.y.low)
        bars = "".join(f"M0,{b:.1f}H{a:.1f}" for a, b, _, _ in rows)
        errors = "".join(
            f"M{lo:.1f},{b - 2:.1f}v4m0,-2H{hi:.1f}m0,-2v4" for _, b, lo, hi in rows if hi - lo > 1
        )
        return (
            f'<path d="{bars}" stroke="{colour}" stroke-width="{thickness:.1f}"/>'
            f'<path d="{errors}" fill="none" stroke="{INK}"/>'
        )
    errors = "".join(f"M{a:.1f},{lo:.1f}V{hi:.1f}" for a, _, lo, hi in rows if lo != hi)
    dots = "".join(f'<circle cx="{a:.1f}" cy="{b:.1f}" r="2.2"/>' for a, b, _, _ in rows)
    fill = "#fff" if mark.hollow else colour
    return f'<g stroke="{colour}" fill="{fill}"><path d="{errors}" opacity=".5"/>{dots}</g>'


def _legend(chart: Chart) -> tuple[str, float]:
    """Return the labelled marks in rows above the axes, and the height that they take."""
    parts: list[str] = []
    x, y = 4.0, 0.0
    sample = _Area(Scale(0, 1), Scale(0, 1), 14, 10)
    ends, middle = np.array([0.0, 1.0]), np.array([0.5])
    shapes = {
        "line": (ends, np.full(2, 0.5), None, None),
        "band": (ends, np.zeros(2), np.zeros(2), np.ones(2)),
        "points": (middle, middle, None, None),
        "bars": (np.ones(1), middle, middle, middle),
    }
    for mark in (mark for mark in chart.marks if mark.label):
        width = 18 + _width(_shortened(mark.label, _WIDTH - 30))
        x, y = (4.0, y + _LINE) if x + width > _WIDTH and parts else (x, y)
        size = 1.0 if mark.kind == "bars" else 2.0
        key = Mark(mark.kind, *shapes[mark.kind], mark.colour, "", size, mark.dashed, mark.hollow)
        parts.append(f'<g transform="translate({x:.1f} {y + 3:.1f})">{_shapes(key, sample)}</g>')
        parts.append(_text(x + 18, y + _FONT, mark.label, "start", _WIDTH - 30))
        x += width + 8
    return "".join(parts), y + _LINE + 8


def _scales(chart: Chart) -> tuple[Scale, Scale]:
    across, up = [np.empty(0)], [np.empty(0)]
    for mark in chart.marks:
        across.append(mark.x)
        up.append(mark.y)
        (across if mark.kind == "bars" else up).extend(
            each for each in (mark.low, mark.high) if each is not None
        )
    x = Scale.of(chart.x, np.concatenate(across), from_zero=bool(chart.y.names) and not chart.x.log)
    return x, Scale.of(chart.y, np.concatenate(up))


def _axes(chart: Chart, area: _Area, y_ticks: dict[float, str], left: float) -> str:
    """Return the grid, the ticks' labels and the axes' own."""
    for most in range(8, 1, -1):
        x_ticks = dict(enumerate(chart.x.names)) or area.x.ticks(most)
        widest = max(map(_width, x_ticks.values()), default=0.0)
        places = area.across(np.array(list(x_ticks)))
        if np.all(np.diff(places) > widest + 10):
            break
    heights = area.down(np.array(list(y_ticks), float))
    grid = "".join(f"M{x:.1f},0V{area.height}" for x in places)
    grid += "" if chart.y.names else "".join(f"M0,{y:.1f}H{area.width:.1f}" for y in heights)
    parts = [f'<path d="{grid}" stroke="#e6e8eb"/>']
    parts.append(f'<path d="M0,0V{area.height}H{area.width:.1f}" fill="none" stroke="#6b727c"/>')
    for x, words in zip(places, x_ticks.values(), strict=True):
        parts.append(
            _text(
                min(x, area.width + _RIGHT - _width(words) / 2),
                area.height + _LINE,
                words,
                "middle",
                area.width / max(len(chart.x.names), 1),
            )
        )
    parts += [
        _text(-6, y + 4, words, "end", _LONGEST_NAME)
        for y, words in zip(heights, y_ticks.values(), strict=True)
    ]
    parts.append(_text(area.width / 2, area.height + 34, chart.x.label, "middle", area.width + _RIGHT))
    parts.append(
        _text(_FONT - left, area.height / 2, chart.y.label, "middle", area.height + _BELOW, turned=True)
    )
    return "".join(parts)


def as_svg(chart: Chart, title: str) -> str:
    """Return an svg element in which all text is escaped."""
    x, y = _scales(chart)
    names = chart.y.names
    y_ticks: dict[float, str] = dict(enumerate(names)) if names else y.ticks(7)
    widest = min(max(map(_width, y_ticks.values()), default=0.0), _LONGEST_NAME)
    left = widest + (10 if names else 28)
    area = _Area(x, y, _WIDTH - left - _RIGHT, max(_HEIGHT, (_LINE - 1) * len(names)))
    legend, top = _legend(chart)
    marks = "".join(_shapes(mark, area) for mark in chart.marks)
    return (
        f'<svg viewBox="0 0 {_WIDTH} {top + area.height + _BELOW:.0f}" role="img" '
        f'aria-label="{escape(title)}" font-size="{_FONT}" fill="{INK}" stroke-linejoin="round">{legend}'
        f'<g transform="translate({left:.1f} {top:.1f})">{_axes(chart, area, y_ticks, left)}'
        f'<svg width="{area.width:.1f}" height="{area.height}">{marks}</svg></g></svg>'
    )
