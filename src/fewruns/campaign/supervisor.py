"""One run from start to record, in a function that any executor can carry."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fewruns.campaign.lease import Lease
from fewruns.campaign.model import CannotResume, Job, Model, Outcome, began_anew
from fewruns.campaign.record import Record
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.stop import StopRule
from fewruns.traces.timeline import Trace

NOT_LONGER = "it could not be made longer"
_AS_THEY_ARE = (
    "ending",
    "outputs",
    "resumable",
    "simulated_time",
    "reason",
    "relaunched",
    "stalled",
    "read_by",
)


def supervise(model: Model, job: Job) -> Record:
    """Make a run and write its record. The worker does this itself, so a run outlives its driver."""
    lease = Lease(job.folder.own / "lease")
    while lease.acquire() is not None:  # a dead driver's worker is still at it
        if job.halted(within=0.2):
            return job.stored
    try:
        if (stored := job.folder.read()) is not None and stored.serial > job.record.serial:
            return stored
        if job.halted():
            return job.stored
        began = time.monotonic()
        outcome = _attempts(model, job)
        return conclude(job, outcome, time.monotonic() - began)
    finally:
        lease.release()


def _attempts(model: Model, job: Job) -> Outcome:
    lost, remark = 0.0, ""
    for attempt in range(model.retries + 1):
        if attempt and job.halted():
            return Outcome("interrupted")
        try:
            outcome = model.execute(job, afresh=attempt > 0)
        except CannotResume as error:
            if _had_ended(job.record):
                return Outcome("failed", reason=str(error))
            lost, remark = lost + job.record.simulated_time, began_anew(str(error))
            outcome = model.execute(job, afresh=True)
        if outcome.ending != "failed" or outcome.stalled or _had_ended(job.record):
            break
        if attempt < model.retries:
            lost += outcome.simulated_time
    return replace(outcome, simulated_time=outcome.simulated_time + lost, reason=outcome.reason or remark)


def _had_ended(record: Record) -> bool:
    return record.has_result and record.ending != "interrupted"


def conclude(job: Job, outcome: Outcome, seconds: float) -> Record:
    """Write the record of an outcome. A result that the folder had is never given up for a worse one."""
    before = job.record
    estimates, gaps = estimated(outcome.traces, job.rule or StopRule())
    if gaps and not estimates and outcome.ending != "interrupted":
        outcome = replace(outcome, ending="failed", outputs={}, reason=next(iter(gaps.values())))
    used = outcome.used
    record = before.but(
        **{key: getattr(outcome, key) for key in _AS_THEY_ARE},
        estimates=estimates,
        missing={**outcome.missing, **gaps},
        rule=describe_rule(job.rule),
        extends=job.extends,
        unchecked=False,
        seconds=before.seconds + seconds,
        serial=before.serial + 1,
        model=job.model,
        used={**used.read, **before.used} if before.has_result else used.read,
        wrote=sorted({*before.wrote, *used.wrote}),
    )
    if _had_ended(before) and outcome.ending in ("failed", "interrupted"):
        failed = outcome.ending == "failed"
        record = before.but(
            **{key: getattr(record, key) for key in ("seconds", "serial", "stalled")},
            resumable=not failed,
            relaunched=True,
            reason=f"{NOT_LONGER} (--retry-failed tries again): {outcome.reason}"
            if failed
            else before.reason,
            simulated_time=max(before.simulated_time, outcome.simulated_time * failed),
        )
    elif estimates:
        job.folder.write_traces(outcome.traces)
    job.folder.write(record)
    return record


def estimated(traces: Mapping[str, Trace], rule: StopRule) -> tuple[dict[str, MeanEstimate], dict[str, str]]:
    """Return the estimates of traces, and the reason for each that has none."""
    estimates = {name: rule.estimate(trace) for name, trace in traces.items()}
    single = [name for name, estimate in estimates.items() if math.isinf(estimate.sem)]
    gaps = dict.fromkeys(single, "its trace has a single sample, which gives no error.")
    return {name: each for name, each in estimates.items() if name not in gaps}, gaps


def describe_rule(rule: StopRule | None) -> dict[str, Any] | None:
    """Return a rule as it reads back from JSON."""
    if rule is None:
        return None
    return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(rule).items()}
