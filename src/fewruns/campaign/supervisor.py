"""One run from start to record, in a function that any executor can carry."""

from __future__ import annotations

import math
import time
from dataclasses import asdict, replace
from typing import Any

from fewruns.campaign.lease import Lease
from fewruns.campaign.model import CannotResume, Job, Model, Outcome
from fewruns.campaign.record import Record
from fewruns.traces.stop import StopRule


def supervise(model: Model, job: Job) -> Record:
    """Make a run and write its record. The worker does this itself, so a run outlives its driver."""
    lease = Lease(job.folder.own / "lease")
    while lease.acquire() is not None:  # a dead driver's worker is still at it
        if job.halted(within=0.2):
            return job.record
    try:
        if (stored := job.folder.read()) is not None and stored.serial > job.record.serial:
            return stored
        began = time.monotonic()
        outcome = _attempts(model, job)
        return conclude(job, outcome, time.monotonic() - began)
    finally:
        lease.release()


def _attempts(model: Model, job: Job) -> Outcome:
    lost = 0.0
    for attempt in range(model.retries + 1):
        if job.halted():
            return Outcome("interrupted", resumable=job.record.resumable)
        try:
            outcome = model.execute(job, afresh=attempt > 0)
        except CannotResume as error:
            if _had_ended(job.record):
                return Outcome("failed", reason=str(error))
            outcome = model.execute(job, afresh=True)
        if outcome.ending != "failed" or _had_ended(job.record):
            break
        if attempt < model.retries:
            lost += outcome.simulated_time
    return replace(outcome, simulated_time=outcome.simulated_time + lost)


def _had_ended(record: Record) -> bool:
    return record.has_result and record.ending != "interrupted"


def conclude(job: Job, outcome: Outcome, seconds: float) -> Record:
    """Write the record of an outcome. A result that the folder had is never given up for a worse one."""
    before = job.record
    estimates = {name: (job.rule or StopRule()).estimate(trace) for name, trace in outcome.traces.items()}
    if any(math.isinf(estimate.sem) for estimate in estimates.values()):
        estimates = {}
        if outcome.ending != "interrupted":
            outcome = replace(
                outcome,
                ending="failed",
                outputs={},
                reason="its trace has a single sample, which gives no error.",
            )
    record = replace(
        before,
        ending=outcome.ending,
        outputs=outcome.outputs,
        estimates=estimates,
        rule=describe_rule(job.rule),
        extends=job.extends,
        resumable=outcome.resumable,
        simulated_time=outcome.simulated_time,
        seconds=before.seconds + seconds,
        reason=outcome.reason,
        serial=before.serial + 1,
    )
    if _had_ended(before) and outcome.ending in ("failed", "interrupted"):
        resumable = outcome.ending == "interrupted"
        reason = outcome.reason and f"it could not be made longer: {outcome.reason}"
        record = replace(
            before, resumable=resumable, reason=reason, seconds=record.seconds, serial=record.serial
        )
    elif estimates:
        job.folder.write_traces(outcome.traces)
    job.folder.write(record)
    return record


def describe_rule(rule: StopRule | None) -> dict[str, Any] | None:
    """Return a rule as it reads back from JSON."""
    if rule is None:
        return None
    return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(rule).items()}
