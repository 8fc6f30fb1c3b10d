"""Figures. Each draws on a Matplotlib axes and returns it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, check_choice
from fewruns.report.traces import TraceFinding
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.mean import estimate_mean, mean_history
from fewruns.traces.timeline import clean

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 4000
_MOST_ROWS = 24
_HISTORIES = {"mean": "mean", "sem": "standard error", "autocorrelation_time": "correlation time"}


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.gca()


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def _envelope(time: Array, values: Array) -> tuple[Array, Array]:
    """Thin a long trace to its extremes in each stretch, which looks the same."""
    if len(values) <= _MOST_POINTS:
        return time, values
    starts = np.linspace(0, len(values), _MOST_POINTS // 2, endpoint=False).astype(int)
    extremes = np.column_stack([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)])
    return np.repeat(time[starts], 2), extremes.ravel()


def plot_trace(
    values: object,
    time: object = None,
    *,
    estimate: MeanEstimate | None = None,
    label: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw a trace with its ramp-up in grey, and its mean with the interval."""
    trace, ax = clean(values, time), _axes(ax)
    estimate = estimate or estimate_mean(trace.values, trace.time)
    clock = np.arange(len(trace)) if trace.time is None else trace.time
    first = trace.row_at(estimate.start)
    ax.plot(*_envelope(clock[: first + 1], trace.values[: first + 1]), color="0.65", linewidth=0.8)
    ax.plot(*_envelope(clock[first:], trace.values[first:]), linewidth=0.8)
    span = [estimate.start, clock[-1]]
    ax.fill_between(span, *estimate.interval, color="black", alpha=0.2, linewidth=0, zorder=3)
    ax.plot(span, [estimate.mean] * 2, color="black", linewidth=1.2)
    # A spike in the ramp-up must not flatten all that follows.
    low, high = np.quantile(trace.values, [0.002, 0.998])
    low, high = min(low, trace.values[first:].min()), max(high, trace.values[first:].max())
    if np.ptp(trace.values) > 3 * (high - low) > 0:
        ax.set_ylim(low - 0.2 * (high - low), high + 0.2 * (high - low))
    ax.set(xlabel="sample" if trace.time is None else "time", ylabel=_literal(label))
    return ax


def plot_history(history: Sequence[MeanEstimate], quantity: str = "mean", *, ax: Axes | None = None) -> Axes:
    """Draw the "mean", "sem" or "autocorrelation_time" against the length of the run, as Yudin et al. do.

    Open markers show where the trace was too short or drifting.
    """
    check_choice("quantity", quantity, _HISTORIES)
    ax = _axes(ax)
    lengths, values, low, high = (
        np.array([(e.length, getattr(e, quantity), *e.interval) for e in history]).reshape(-1, 4).T
    )
    sound = np.array([each.status == "stationary" for each in history], bool)
    (line,) = ax.plot(lengths, values, "o-", markersize=3.5, linewidth=1, markerfacecolor="white")
    ax.plot(lengths[sound], values[sound], "o", markersize=3.5, color=line.get_color())
    if quantity == "mean":
        ax.fill_between(lengths, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        if len(history) and 0 < (width := high[-1] - low[-1]) < np.inf:
            ax.set_ylim(
                max(low.min(), low[-1] - 3 * width) - 0.1 * width,
                min(high.max(), high[-1] + 3 * width) + 0.1 * width,
            )
    elif len(values) and (values > 0).all():
        ax.set_yscale("log")
    ax.set(xlabel="length of the run", ylabel=_HISTORIES[quantity])
    return ax


def save_trace_plots(
    findings: Sequence[TraceFinding], path: Path, *, start: float | None, method: str
) -> None:
    """Write a figure with a row for each trace: the trace itself, and the history of its estimate."""
    from matplotlib.figure import Figure

    if len(findings) > _MOST_ROWS:
        raise InputError(
            f"a plot shows at most {_MOST_ROWS} traces, not {len(findings)}. Plot fewer at a time."
        )
    figure = Figure(figsize=(14, 2.9 * len(findings)), layout="constrained")
    check_choice(
        "the plot's file type", path.suffix.lstrip(".").lower(), figure.canvas.get_supported_filetypes()
    )
    for finding, axes in zip(
        findings, figure.subplots(len(findings), 4, squeeze=False, width_ratios=[2.2, 1, 1, 1]), strict=True
    ):
        for trace, estimate in finding.replicas:
            plot_trace(trace.values, trace.time, estimate=estimate, label=finding.column, ax=axes[0])
            history = mean_history(trace.values, trace.time, start=start, method=method)
            for ax, quantity in zip(axes[1:], _HISTORIES, strict=True):
                plot_history(history, quantity, ax=ax)
        found = finding.estimate
        title = (
            f"{Path(finding.file).name[-40:]}: {found.mean:.5g} ± {found.sem:.2g}, "
            f"{found.status.replace('_', ' ')}"
        )
        axes[0].set_title(_literal(title), loc="left", fontsize="medium")
    figure.savefig(path, dpi=120)
