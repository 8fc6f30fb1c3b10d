"""A chart on a Matplotlib axes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fewruns.report.charts.chart import BAND_OPACITY, INK, Chart, Mark

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEGEND = {"fontsize": "small"}
_MOST_STRETCH = 6.0  # the ratio of a map's sides up to which it is drawn to scale


def literal(text: str) -> str:
    """Return text that Matplotlib does not take for mathematics."""
    return text.replace("$", r"\$")


def current(ax: Axes | None) -> Axes:
    """Return an axes, or else pyplot's current one."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.gca()


def draw(chart: Chart, ax: Axes | None, *, legend: Mapping[str, Any] | None = _LEGEND) -> Axes:
    """Draw on an axes, or on the current one, with these options for a `legend`.

    Names never go through TeX, whatever the style says.
    """
    ax = current(ax)
    colours: dict[int | str, Any] = {}
    named = []
    for mark in chart.marks:
        if mark.kind == "map":
            _draw_map(ax, mark)
            continue
        if mark.colour not in colours:
            colours[mark.colour] = _colour(ax, mark.colour)
        artist = _draw_mark(ax, mark, colours[mark.colour], _colour(ax, INK))
        named += [(artist, literal(mark.label))] if mark.label else []
    _set_axes(ax, chart)
    if legend and named:
        # A label that starts with an underscore would be left out, so the words go in afterwards.
        box = ax.legend([artist for artist, _ in named], ["label"] * len(named), **legend)
        for text, (_, label) in zip(box.get_texts(), named, strict=True):
            text.set(text=label, usetex=False)
    return ax


def _colour(ax: Axes, colour: int | str) -> Any:
    """Take a series' colour from the axes' own cycle, so that a second figure on it gets others."""
    from matplotlib import rcParams

    if isinstance(colour, str):
        return rcParams["text.color"] if colour == INK else colour
    (probe,) = ax.plot([], [])
    probe.remove()
    return probe.get_color()


def _draw_mark(ax: Axes, mark: Mark, colour: Any, ink: Any) -> Any:
    x, y, low, high = mark.x, mark.y, mark.low, mark.high
    if mark.kind == "line":
        return ax.plot(x, y, color=colour, linewidth=mark.size, linestyle="--" if mark.dashed else "-")[0]
    if mark.kind == "band":
        above = 3 if mark.colour == INK else 1  # a mean's interval goes over its trace
        return ax.fill_between(
            x, y, np.asarray(high), color=colour, alpha=BAND_OPACITY, linewidth=0, zorder=above
        )
    if mark.kind == "bars":
        ax.hlines(y, np.asarray(low), np.asarray(high), color=ink, linewidth=1, zorder=3)
        return ax.barh(y, x, mark.size, color=colour)
    if low is not None and high is not None:
        ax.vlines(x, low, high, color=colour, linewidth=0.8, alpha=0.6)
    face = ax.get_facecolor() if mark.hollow else colour
    return ax.plot(x, y, "o", color=colour, markersize=3.5, markerfacecolor=face, markeredgewidth=0.8)[0]


def _draw_map(ax: Axes, mark: Mark) -> None:
    from matplotlib.ticker import MaxNLocator

    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # that a curved grid is not monotonic
        mesh = ax.pcolormesh(
            mark.x,
            mark.y,
            np.ma.masked_invalid(np.asarray(mark.values)),
            shading="nearest",
            cmap=str(mark.colour),
            rasterized=True,
        )
    mesh.set_clim(float(np.asarray(mark.low)), float(np.asarray(mark.high)))
    if 1 / _MOST_STRETCH < np.ptp(mark.y) / np.ptp(mark.x) < _MOST_STRETCH:
        ax.set_aspect("equal")
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.035, 1)), ticks=MaxNLocator(4))
    bar.ax.yaxis.get_offset_text().set_horizontalalignment("left")
    ax.set_title(literal(mark.label), loc="left", fontsize="medium", usetex=False)


def _set_axes(ax: Axes, chart: Chart) -> None:
    from matplotlib.ticker import LogFormatter, MaxNLocator

    for own, side, axis in ((ax.xaxis, "x", chart.x), (ax.yaxis, "y", chart.y)):
        own.set_label_text(literal(axis.label), usetex=False)
        if axis.log:
            ax.set(**{f"{side}scale": "log"})
            if (
                side == "x" and axis.limits is None
            ):  # powers of ten are too wide to stand side by side within a decade
                own.set_major_formatter(LogFormatter())
                own.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
        elif axis.whole:
            own.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        if axis.limits is not None:
            ax.set(**{f"{side}lim": axis.limits})
    if names := chart.x.names:
        ax.set_xticks(range(len(names)), [literal(name) for name in names], usetex=False)
    if names := chart.y.names:
        ax.set_yticks(range(len(names)), [literal(name) for name in names], usetex=False)
        ax.set(ylim=(len(names) - 0.4, -0.6), xlim=chart.x.limits or (0, None))
