"""When a run has gone on long enough."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from fewruns.arrays import as_floats, check_count, check_number
from fewruns.errors import InputError, check_choice, did_you_mean, listing
from fewruns.traces import paper
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.mean import METHODS, estimate_trace
from fewruns.traces.replicas import pool
from fewruns.traces.spectral import ENOUGH
from fewruns.traces.timeline import Trace, clean

Tolerance: TypeAlias = float | Mapping[str, float] | Sequence[float]

RTOL = 0.02
# A rule that looks often stops when the error happens to look small. These guard against that.
_CAUTION = 0.7  # the error is raised by this many of its own standard deviations
_FEWEST_SAMPLES = 50
_PAST_RAMP_UP = 2.0  # a hidden mode can be as slow as the ramp-up was, so average this many times as long …
_PLENTY = 250  # … or over this many correlation times


@dataclass(frozen=True)
class Decision:
    """Whether to `stop`: because all means have `converged`, or because `max_time` has come.

    `remaining` forecasts the time still to simulate. `estimate` is that of the output that needs most.
    Once converged, errors are about a tenth wider than `estimate_mean`'s: the run chose its own end.
    """

    stop: bool
    converged: bool
    remaining: float
    estimate: MeanEstimate
    estimates: Mapping[str, MeanEstimate]

    def __str__(self) -> str:
        verdict = "converged" if self.converged else "at max_time, unconverged"
        return (
            f"{f'stop, {verdict}' if self.stop else f'go on for about {self.remaining:.3g}'}: {self.estimate}"
        )


@dataclass(frozen=True, kw_only=True)
class StopRule:
    """Stop once each output is stationary and its standard error is under max(`rtol` × |mean|, `atol`).

    A tolerance is one number, or one for each output, in order or by name; an output that is left
    without any does not hold the run up. With no tolerance at all, `rtol` is 0.02.
    `max_time` caps the time simulated. `start` gives the end of the ramp-up by hand. A stationary trace
    that has been averaged for `enough_time` counts as converged, whatever its error.

    `method="paper"` is the rule of Yudin et al. Its `rtol` is 0.011, and it also stops when the mean has
    changed by under `mean_change` of itself in the last `check_every` samples.
    """

    rtol: Tolerance | None = None
    atol: Tolerance = 0.0
    max_time: float | None = None
    start: float | None = None
    enough_time: float | None = None
    method: str = "default"
    mean_change: float = paper.MEAN_CHANGE
    check_every: int = paper.CHECK_EVERY

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        object.__setattr__(self, "atol", _checked("atol", self.atol))
        default = 0.0 if self.atol else paper.RTOL if self.method == "paper" else RTOL
        object.__setattr__(self, "rtol", _checked("rtol", default if self.rtol is None else self.rtol))
        if (largest := _largest(self.rtol)) >= 1:
            raise InputError(
                f"rtol is {largest:g}, but it is a share of the mean, not a percentage. For {largest:g}%, "
                f"give {largest / 100:g}."
            )
        for key, least in (("max_time", 0), ("enough_time", 0), ("start", -math.inf)):
            if getattr(self, key) is not None:
                object.__setattr__(self, key, check_number(key, getattr(self, key), above=least))
        check_number("mean_change", self.mean_change, least=0)
        check_count("check_every", self.check_every)
        changed = (self.mean_change, self.check_every) != (paper.MEAN_CHANGE, paper.CHECK_EVERY)
        if changed and self.method != "paper":
            raise InputError('mean_change and check_every belong to method="paper".')

    @property
    def named(self) -> set[str]:
        """The outputs that have a tolerance by name."""
        return {name for each in (self.rtol, self.atol) if isinstance(each, Mapping) for name in each}

    def without(self, missing: Collection[str]) -> StopRule:
        """Return the rule for a run that lacks these outputs. Of tolerances in order, the least holds."""

        def rest(tolerance: Any) -> Any:
            if isinstance(tolerance, Mapping):
                return {name: value for name, value in tolerance.items() if name not in missing}
            return min(filter(None, tolerance), default=0.0) if np.ndim(tolerance) else tolerance

        return replace(self, rtol=rest(self.rtol) or None, atol=rest(self.atol)) if missing else self

    def check(self, values: object, time: object = None) -> Decision:
        """Judge a run so far. `values` is (n,), (n, outputs), or a dict or DataFrame of outputs."""
        if hasattr(values, "keys") and np.ndim(values) != 1:  # type: ignore[arg-type]
            columns: dict[Any, Any] = dict(values)  # type: ignore[call-overload]
            time = columns.pop("time", None) if time is None else time
        elif (table := as_floats(values, "the trace")).ndim == 2:
            columns = dict(enumerate(table.T))
        else:
            columns = {"y": table}
        return self.decide({str(name): clean(column, time) for name, column in columns.items()})

    def decide(
        self,
        traces: Mapping[str, Trace],
        earlier: Sequence[Mapping[str, MeanEstimate]] = (),
        own: Mapping[str, MeanEstimate] | None = None,
    ) -> Decision:
        """Judge clean traces, pooled with the estimates of `earlier` replicas. Their `own` may be given."""
        if not traces:
            raise InputError("there is no output to check.")
        own = own or {name: self.estimate(trace) for name, trace in traces.items()}
        steady = [name for name, trace in traces.items() if self._has_stopped_changing(trace, own[name])]
        ready = min(map(len, traces.values())) >= _FEWEST_SAMPLES or self.method == "paper"
        return self.judge([*earlier, own], steady=steady, ready=ready)

    def judge(
        self,
        replicas: Sequence[Mapping[str, MeanEstimate]],
        *,
        steady: Iterable[str] = (),
        ready: bool = True,
    ) -> Decision:
        """Judge the estimates of one point's replicas. The outputs in `steady` pass whatever their error."""
        names = list(dict.fromkeys(name for replica in replicas[::-1] for name in replica))
        estimates = {name: pool(each[name] for each in replicas if name in each) for name in names}
        rtol, atol = (_for_each(key, getattr(self, key), names) for key in ("rtol", "atol"))
        by_name = isinstance(self.rtol, Mapping) or isinstance(self.atol, Mapping)
        needs = {
            name: self._time_needed(estimate, max(relative * abs(estimate.mean), absolute))
            for (name, estimate), relative, absolute in zip(estimates.items(), rtol, atol, strict=True)
            if relative or absolute or not by_name
        } | dict.fromkeys(steady, 0.0)
        slowest = max(needs, key=needs.__getitem__)
        length = sum(max(estimate.length for estimate in replica.values()) for replica in replicas)
        remaining = needs[slowest] if ready else max(needs[slowest], length / 4, math.ulp(0))
        left = math.inf if self.max_time is None else self.max_time - length
        capped = left <= 1e-9 * length
        if remaining == 0:
            estimates = {name: _cautious(estimate) for name, estimate in estimates.items()}
        return Decision(
            stop=remaining == 0 or capped,
            converged=remaining == 0,
            remaining=0.0 if capped else min(remaining, left),
            estimate=estimates[slowest],
            estimates=estimates,
        )

    def estimate(self, trace: Trace) -> MeanEstimate:
        """Estimate one mean as this rule does. A run that has not reached `start` has only its last value."""
        start = None if self.start is None else min(self.start, trace.time_at(-1))
        return estimate_trace(trace, start=start, method=self.method)

    def _time_needed(self, estimate: MeanEstimate, target: float) -> float:
        unknown = estimate.length or 1.0  # with nothing to go by, double the run
        if self.start is not None and estimate.start < self.start:
            return self.start - estimate.start + unknown
        if estimate.status == "drifting" or math.isinf(estimate.sem):
            return unknown
        ratio = _cautious(estimate).sem / target if target else math.inf if estimate.sem else 0.0
        factor = min(ratio * ratio, (self.enough_time or math.inf) / (estimate.duration or 1.0))
        if estimate.status == "too_short":
            factor = max(factor, ENOUGH / estimate.n_eff, 1.25)
        elif self.method != "paper" and self.start is None and estimate.n_eff > 1 and estimate.sem:
            past_ramp_up = _PAST_RAMP_UP * (estimate.length / estimate.duration - 1)
            factor = max(factor, min(past_ramp_up, _PLENTY / estimate.n_eff))
        return estimate.duration * max(factor - 1, 0.0)

    def _has_stopped_changing(self, trace: Trace, now: MeanEstimate) -> bool:
        if self.method != "paper" or now.status != "stationary" or len(trace) < 2 * self.check_every:
            return False
        before = self.estimate(trace[: -self.check_every])
        return abs(now.mean - before.mean) < self.mean_change * abs(now.mean)


def _cautious(estimate: MeanEstimate) -> MeanEstimate:
    factor = 1 + _CAUTION / math.sqrt(2 * estimate.degrees_of_freedom)
    low, high = (estimate.mean + factor * (limit - estimate.mean) for limit in estimate.interval)
    return replace(estimate, sem=factor * estimate.sem, interval=(low, high))


def _checked(what: str, tolerance: Any) -> Tolerance:
    if isinstance(tolerance, Mapping):
        by_name = {key: check_number(f"{what} of {key}", value, least=0) for key, value in tolerance.items()}
        return by_name if any(by_name.values()) else 0.0
    if np.ndim(tolerance):
        return tuple(check_number(what, value, least=0) for value in tolerance)
    return check_number(what, tolerance, least=0)


def _largest(tolerance: Any) -> float:
    return float(np.max(list(tolerance.values()) if isinstance(tolerance, Mapping) else tolerance, initial=0))


def _for_each(what: str, tolerance: Tolerance, names: Sequence[str]) -> Sequence[float]:
    if isinstance(tolerance, Mapping):
        for name in tolerance.keys() - set(names):
            raise InputError(
                f'{what} names "{name}", but the traces are {listing(names)}.{did_you_mean(name, names)}'
            )
        return [tolerance.get(name, 0.0) for name in names]
    if isinstance(tolerance, Sequence):
        if len(tolerance) != len(names):
            raise InputError(f"{what} has {len(tolerance)} values, but the traces are {listing(names)}.")
        return tolerance
    return [tolerance] * len(names)
