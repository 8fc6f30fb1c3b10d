"""A chart as an svg element of the page, drawn by Matplotlib. Its text stays text, in the browser's fonts."""

from __future__ import annotations

import io
import math
import re
import unicodedata
import warnings
from dataclasses import replace
from html import escape
from typing import Any

import matplotlib as mpl
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from fewruns.report.axes import draw
from fewruns.report.charts.chart import INK, Axis, Chart

# In points. A layout engine would draw each figure twice, so the margins follow from the texts' lengths.
_WIDTH, _HEIGHT, _FONT, _LINE = 360, 190, 12, 16
_RIGHT, _BELOW, _COLOUR_BAR = 16, 42, 62
_LONGEST_NAME, _LEGEND_KEY = 130, 30
_STYLE: Any = {
    # Okabe and Ito's colours, which stay apart for readers who are colour-blind.
    "axes.prop_cycle": cycler(color=["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]),
    "axes.axisbelow": True,
    "axes.edgecolor": "#6b727c",
    "axes.formatter.limits": (-4, 5),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0.04,
    "axes.ymargin": 0.04,
    "font.size": _FONT,
    "grid.color": "#e6e8eb",
    "svg.fonttype": "none",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **{f"{side}tick.{kind}.size": 0 for side in "xy" for kind in ("major", "minor")},
    **{f"{side}tick.{kind}.pad": 5 for side in "xy" for kind in ("major", "minor")},
}
_LEGEND = {
    "frameon": False,
    "handlelength": 1.3,
    "handletextpad": 0.4,
    "columnspacing": 0.8,
    "labelspacing": 0.3,
}
_NOT_FOR_A_PAGE = re.compile(r'(?s)<style.*?</style>|(?<=<g) id="[^"]*"|(?<=>)\s+(?=<)')


def _width(text: str) -> float:
    """Return the room for a text in a broad font."""

    def letter(each: str) -> float:
        if each in "mwMW@%−" or unicodedata.east_asian_width(each) in "WF":
            return 1.0
        return 0.34 if each in " .,:;'ijlft()[]" else 0.72 if each.isupper() else 0.63

    return _FONT * sum(map(letter, text))


def _shortened(text: str, room: float) -> str:
    """Leave out the middle of a long name, since names tend to differ at their ends."""
    keep, short = min(len(text) // 2, 40), " ".join(text.split())
    while _width(short) > room and keep > 1:
        keep -= 1
        short = f"{text[:keep]}…{text[-keep:]}"
    return short


def _fitted(chart: Chart) -> Chart:
    """Return the chart with texts that have room."""

    def axis(own: Axis, room: float, each: float) -> Axis:
        return replace(
            own, label=_shortened(own.label, room), names=[_shortened(name, each) for name in own.names]
        )

    marks = [replace(mark, label=_shortened(mark.label, _WIDTH - 2 * _LEGEND_KEY)) for mark in chart.marks]
    across = axis(chart.x, _WIDTH - _LONGEST_NAME, (_WIDTH - 70) / max(len(chart.x.names), 1))
    return Chart(marks, across, axis(chart.y, _HEIGHT + _BELOW, _LONGEST_NAME))


def _plain_log_ticks(axis: Any) -> None:
    """Label a few round values as plain numbers, since powers would be set as mathematics."""
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    subs = (1.0, 2.0, 5.0) if decades < 2 else (1.0,)
    axis.set_major_locator(
        ticker.MaxNLocator(5) if decades < 0.8 else ticker.LogLocator(subs=subs, numticks=6)
    )
    axis.set_major_formatter(
        ticker.FuncFormatter(lambda value, _: f"{value:.6g}".replace("e-0", "e-").replace("-", "−"))
    )
    axis.set_minor_locator(ticker.NullLocator())


def _figure(chart: Chart) -> Figure:
    is_map = chart.marks[0].kind == "map"
    widths = [_LEGEND_KEY + _width(mark.label) for mark in chart.marks if mark.label and not is_map]
    columns = max((n for n in range(1, len(widths) + 1) if sum(sorted(widths)[-n:]) < _WIDTH), default=1)
    top, height = 18 + _LINE * -(-len(widths) // columns), max(_HEIGHT, (_LINE - 1) * len(chart.y.names))
    figure = Figure((_WIDTH / 72, (whole := top + height + _BELOW) / 72), dpi=72)
    ax = figure.add_axes((0, 0, 1, 1))
    legend = _LEGEND | {
        "ncols": columns,
        "fontsize": _FONT,
        "loc": "upper left",
        "borderpad": 0,
        "borderaxespad": 0.2,
    }
    draw(chart, ax, legend=legend | {"bbox_to_anchor": (0, 1), "bbox_transform": figure.transFigure})
    ax.grid(not is_map, axis="x" if chart.y.names else "both")
    for own, axis in ((ax.xaxis, chart.x), (ax.yaxis, chart.y)):
        if axis.log:
            _plain_log_ticks(own)
        elif not axis.names:
            own.get_major_locator().set_params(nbins=6)  # type: ignore[call-arg]
    ticks = chart.y.names or ax.yaxis.get_major_formatter().format_ticks(ax.get_yticks().tolist())
    left = max(map(_width, ticks), default=0) + (10 if chart.y.names else 30)
    width = _WIDTH - left - (_COLOUR_BAR if is_map else _RIGHT)
    ax.set_position((left / _WIDTH, _BELOW / whole, width / _WIDTH, height / whole))
    if not is_map:
        ax.xaxis.set_label_coords(0.5, -22 / height)
        ax.yaxis.set_label_coords((_FONT + 2 - left) / width, 0.5)
    return figure


def as_svg(chart: Chart, title: str, number: int = 0) -> str:
    """Return an svg element in which all text is escaped. Its ids differ from those of another `number`."""
    style = {key: each for key, each in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(style | _STYLE | {"svg.hashsalt": str(number)}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        _figure(_fitted(chart)).savefig(file := io.StringIO(), format="svg", dpi=144, metadata=blank)
    box, body = re.search(r'(?s)<svg [^>]*(viewBox="[^"]*")[^>]*>(.*)', file.getvalue()).groups()  # type: ignore[union-attr]
    body = _NOT_FOR_A_PAGE.sub("", body.strip()).replace("xlink:href=", "href=")
    return f'<svg {box} role="img" aria-label="{escape(title)}" stroke-linejoin="round">{body}'
