"""A trace, and how its estimate settled as the run grew: figures 2 and 3 of Yudin et al."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import check_choice
from fewruns.report.charts.chart import GREY, INK, Axis, Chart, Mark, band, level
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.timeline import Trace

HISTORIES = {"mean": "mean", "sem": "standard error", "autocorrelation_time": "correlation time"}


def _envelope(time: Array, values: Array, most: int) -> tuple[Array, Array]:
    """Thin a long trace to its extremes in each stretch, which looks the same."""
    if len(values) <= most:
        return time, values
    starts = np.linspace(0, len(values), most // 2, endpoint=False).astype(int)
    extremes = np.column_stack([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)])
    return np.repeat(time[starts], 2), extremes.ravel()


def _interval(span: Array, estimate: MeanEstimate, spread: float) -> list[Mark]:
    """Return a band, or only its edges where it would bury the trace."""
    low, high = estimate.interval
    if high - low <= spread / 2:
        return [band(span, np.full(2, low), np.full(2, high), colour=INK)]
    return [level(span.tolist(), low, label="interval"), level(span.tolist(), high)]


def trace_chart(trace: Trace, estimate: MeanEstimate, label: str, clock_label: str, most: int) -> Chart:
    """Return a trace in at most `most` points, with its ramp-up in grey, and its mean with the interval."""
    clock = np.arange(len(trace)) if trace.time is None else trace.time
    first, span = trace.row_at(estimate.start), np.array([estimate.start, clock[-1]])
    ramp_up = _envelope(clock[: first + 1], trace.values[: first + 1], most)
    marks = [
        Mark("line", *ramp_up, colour=GREY, label="ramp-up" if first else "", size=0.8),
        Mark("line", *_envelope(clock[first:], trace.values[first:], most), label="averaged", size=0.8),
        *_interval(span, estimate, float(np.ptp(trace.values[first:]))),
        Mark("line", span, np.full(2, estimate.mean), colour=INK, label="mean", size=1.2),
    ]
    # A spike in the ramp-up must not flatten all that follows.
    low, high = np.quantile(trace.values, [0.002, 0.998])
    low, high = min(low, trace.values[first:].min()), max(high, trace.values[first:].max())
    spiked = np.ptp(trace.values) > 3 * (high - low) > 0
    limits = (low - 0.2 * (high - low), high + 0.2 * (high - low)) if spiked else None
    return Chart(marks, Axis("sample" if trace.time is None else clock_label), Axis(label, limits))


def history_chart(history: Sequence[MeanEstimate], quantity: str) -> Chart:
    """Return one of the `HISTORIES` against the length of the run. Open points were too short or drifting."""
    check_choice("quantity", quantity, HISTORIES)
    lengths, values, low, high = (
        np.array([(e.length, getattr(e, quantity), *e.interval) for e in history]).reshape(-1, 4).T
    )
    sound = np.array([each.status == "stationary" for each in history], bool)
    marks = [
        Mark("line", lengths, values, size=1),
        Mark("points", lengths[~sound], values[~sound], hollow=True),
        Mark("points", lengths[sound], values[sound]),
    ]
    limits = None
    if quantity == "mean":
        marks.insert(0, band(lengths, low, high))
        if len(history) and 0 < (width := high[-1] - low[-1]) < np.inf:
            limits = (
                max(low.min(), low[-1] - 3 * width) - 0.1 * width,
                min(high.max(), high[-1] + 3 * width) + 0.1 * width,
            )
    log = quantity != "mean" and bool(len(values) and (values > 0).all())
    return Chart(marks, Axis("length of the run"), Axis(HISTORIES[quantity], limits, log))
