"""Several runs of one point, pooled into one estimate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fewruns.errors import InputError
from fewruns.traces.estimate import MeanEstimate, Status, student_quantile
from fewruns.traces.mean import estimate_trace
from fewruns.traces.spectral import ENOUGH
from fewruns.traces.timeline import Trace, clean


def estimate_replicas(
    replicas: Iterable[object],
    times: Iterable[object] | None = None,
    *,
    start: float | None = None,
    method: str = "default",
    level: float = 0.95,
) -> MeanEstimate:
    """Return one mean from independent traces of the same point; see `estimate_mean` and `pool`."""
    columns = list(replicas)
    clocks = [None] * len(columns) if times is None else list(times)
    if len(clocks) != len(columns):
        raise InputError(f"there are {len(columns)} replicas, but {len(clocks)} arrays of times.")
    traces = distinct([clean(values, time) for values, time in zip(columns, clocks, strict=True)])
    return pool([estimate_trace(trace, start=start, method=method, level=level) for trace in traces])


def is_copy(one: Trace, other: Trace) -> bool:
    """Say whether the shorter trace only repeats the longer, as a second run with the same seed does."""
    shared = min(len(one), len(other))
    return bool(np.array_equal(one.values[:shared], other.values[:shared]))


def distinct(traces: Sequence[Trace]) -> list[Trace]:
    """Return the traces, longest first, without those that repeat a longer one."""
    kept: list[Trace] = []
    for trace in sorted(traces, key=len, reverse=True):
        if not any(is_copy(trace, longer) for longer in kept):
            kept.append(trace)
    return kept


def pool(estimates: Iterable[MeanEstimate]) -> MeanEstimate:
    """Pool the estimates of replicas. Disagreement widens the error, and equal copies count once.

    Replicas weigh by the time averaged. Their own errors would be bad weights: in a skewed trace a
    low mean comes with a low error.
    """
    unique = list(dict.fromkeys(estimates))
    if not unique:
        raise InputError("there are no replicas to pool.")
    longest = max(unique, key=lambda estimate: estimate.length)
    ramp_up = longest.length - longest.duration
    # One that ended about where the longest was still ramping up has not seen the saturated state.
    parts = [e for e in unique if e is longest or (e.length > 1.25 * ramp_up and math.isfinite(e.sem))]
    if len(parts) == 1:
        return longest

    unit = max(max(e.sem, e.std, abs(e.mean - longest.mean)) for e in parts) or 1.0
    offsets, sems, stds = np.array([(e.mean - longest.mean, e.sem, e.std) for e in parts]).T / unit
    duration = sum(e.duration for e in parts)
    weights = np.array([e.duration for e in parts]) / duration
    offset = float(weights @ offsets)
    scatter = float(weights @ (offsets - offset) ** 2)
    own = (weights * sems) ** 2
    excess = max(scatter / (len(parts) - 1) - own.sum(), 0.0)
    variance = float(own.sum() + excess)
    # Welch and Satterthwaite's degrees of freedom.
    doubt = np.sum(own**2 / [e.degrees_of_freedom for e in parts]) + excess**2 / (len(parts) - 1)
    freedom = float(variance**2 / doubt) if doubt else longest.degrees_of_freedom

    mean, sem = longest.mean + unit * offset, unit * math.sqrt(variance)
    std = unit * math.sqrt(weights @ stds**2 + scatter)
    n_eff = max((std / sem) ** 2, 1.0) if sem else sum(e.n_eff for e in parts)
    status: Status = "stationary" if n_eff >= ENOUGH else "too_short"
    if weights @ [e.status == "drifting" for e in parts] > 0.5:
        status = "drifting"
    reach = student_quantile(freedom, longest.level) * sem
    return MeanEstimate(
        mean=mean,
        std=std,
        sem=sem,
        interval=(mean - reach, mean + reach),
        start=max(e.start for e in parts),
        n_eff=n_eff,
        autocorrelation_time=duration / n_eff,
        status=status,
        duration=duration,
        length=sum(e.length for e in parts),
        degrees_of_freedom=freedom,
        level=longest.level,
        lag=float(weights @ [e.lag for e in parts]),
    )
