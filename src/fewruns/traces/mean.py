"""The mean of a trace, by a named method, and how it has changed as the run grew."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import check_count, check_level, check_number
from fewruns.errors import InputError, check_choice
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.paper import paper_estimate
from fewruns.traces.spectral import spectral_estimate
from fewruns.traces.timeline import Trace, clean

METHODS = {"default": spectral_estimate, "paper": paper_estimate}


def estimate_mean(
    values: object,
    time: object = None,
    *,
    start: float | None = None,
    method: str = "default",
    level: float = 0.95,
) -> MeanEstimate:
    """Return the long-time mean of a trace, with its error and a verdict.

    `values` and `time` are (n,). Steps may be uneven, and where time jumps back the later rows replace
    the overlap. The ramp-up is found, unless `start` gives its end. `method="paper"` is the recipe of
    Yudin et al., whose intervals hold about three times in four.
    """
    return estimate_trace(clean(values, time), start=start, method=method, level=level)


def estimate_trace(
    trace: Trace, *, start: float | None = None, method: str = "default", level: float = 0.95
) -> MeanEstimate:
    """Do what `estimate_mean` does, for a trace that is already clean."""
    check_choice("method", method, METHODS)
    first = None if start is None else trace.row_at(check_number("start", start))
    if first == len(trace):
        raise InputError(f"start is {start:g}, but the trace ends at {trace.time_at(-1):g}.")
    return METHODS[method](trace, first, check_level(level))


def mean_history(
    values: object,
    time: object = None,
    *,
    points: int = 40,
    start: float | None = None,
    method: str = "default",
) -> tuple[MeanEstimate, ...]:
    """Return the estimates that the run would have given at `points` evenly spaced `length`s."""
    trace = clean(values, time)
    first = 0 if start is None else trace.row_at(start)
    ends = np.unique(np.linspace(first, len(trace), check_count("points", points) + 1).round().astype(int))
    return tuple(estimate_trace(trace[:end], start=start, method=method) for end in ends if end > first + 1)
