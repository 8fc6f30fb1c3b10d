"""Running a function, or a generator for as long as the stop rule wants."""

from __future__ import annotations

import inspect
import math
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from fewruns.arrays import check_count
from fewruns.campaign.model import (
    WORTH_KEEPING,
    CannotResume,
    Job,
    Outcome,
    began_anew,
    length_of,
    stopped_as,
)
from fewruns.campaign.outputs import describe_point, plain_outputs
from fewruns.campaign.python.reference import Reference, resolve, summary
from fewruns.campaign.python.samples import Samples
from fewruns.campaign.python.signature import Signature
from fewruns.campaign.python.usage import Usage, Used
from fewruns.campaign.record import LOGS, OWN, STDERR, Record, RunFolder
from fewruns.errors import InputError, RunError
from fewruns.inputs.joint import Inputs
from fewruns.tables.meshes import Mesh
from fewruns.tables.table import Account
from fewruns.traces.timeline import Trace

NEEDS_CAP = (
    "a study of traces needs a cap on each run, in case one never converges. "
    "Set max_time in the stop rule ([stop] in a study file), or simulated_time in the adaptive method."
)
_LOOK_EVERY = 0.1  # seconds between looks at whether the study goes on


class _ModelError(Exception):
    """Carries what the user's code raised, to tell it from faults of our own."""


def _guarded(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except (StopIteration, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise _ModelError from error


class PythonModel:
    """A function that returns its outputs, or a generator that yields traces."""

    def __init__(self, function: Callable[..., Any], *, retries: int = 0) -> None:
        self.function = function
        self.retries = check_count("retries", retries, least=0)
        self._signature = Signature(function)
        self.seeded = "seed" in self._signature.names
        self.outputs = None
        self.read_by: dict[str, str] = {}
        self._usage: Usage | None = None  # only a results folder asks what the model is
        self._has_folder = "folder" in self._signature.names
        target = resolve(function)
        module = getattr(target, "__module__", None)
        self.name = function.name if isinstance(function, Reference) else f"{module}:{self._signature.name}"
        self.traces = (
            True
            if inspect.isgeneratorfunction(target) or inspect.isgeneratorfunction(type(target).__call__)
            else None
        )

    def check(self, inputs: Inputs) -> None:
        self._signature.check(inputs, takes_all=True)

    def uses(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._signature.takes_any or name in self._signature.names]

    def identity(self) -> dict[str, str]:
        self._usage = Usage(self.function)
        return self._usage.code.identity("the function")

    def digest_of(self, place: str) -> str:
        return self._usage.digest_of(place) if self._usage else ""

    def reread(self, folder: RunFolder, record: Record, kept: dict[str, Any]) -> Record:
        return record

    def read_traces(self, folder: RunFolder, record: Record) -> dict[str, Trace]:
        return folder.read_traces(record.estimates)

    def accounts(self, folder: RunFolder) -> dict[str, Account]:
        return {}

    def meshes(self, folder: RunFolder) -> dict[str, Mesh]:
        return {}

    def preview(self, arguments: Mapping[str, Any], seed: int) -> tuple[str, dict[str, str]]:
        return (
            f"{self._signature.name}({describe_point(arguments)}{f', seed={seed}' if self.seeded else ''})",
            {},
        )

    def execute(self, job: Job, *, afresh: bool) -> Outcome:
        folder = job.folder
        journal = folder.own / "journal.jsonl"
        afresh = afresh or job.foreign
        goes_on = not afresh and job.record.ending != "failed"
        samples = Samples(journal, 0 if self._has_folder else WORTH_KEEPING if self.seeded else math.inf)
        if goes_on and (self._has_folder or journal.exists()):
            samples.restore()
            if samples.rows > 1 and not self._has_folder:
                used = Used(self._usage.digests() if self._usage else {})
                traces = samples.traces()
                return Outcome("interrupted", traces=traces, simulated_time=length_of(traces), used=used)
        elif job.record.serial or afresh:
            folder.start_afresh(keep_logs=True)
        resumed = samples.rows > 0 or (goes_on and self._has_folder and self._left_files(job))
        resolve(self.function)
        try:
            with self._usage.watching(folder.path.parents[1]) if self._usage else nullcontext(Used()) as used:
                outcome = self._run(job, samples)
            anew = job.record.ending == "interrupted" and job.record.simulated_time and not resumed
            remark = began_anew("it was interrupted, and keeps no checkpoint.") if anew else ""
            return replace(outcome, used=used, reason=remark)
        except CannotResume:
            raise
        except (_ModelError, RunError) as error:
            reason = str(error)
            if isinstance(error, _ModelError) and error.__cause__:
                reason = f"the model raised {summary(error.__cause__)}."
                with (folder.path / STDERR).open("a") as log:
                    traceback.print_exception(error.__cause__, file=log)
            if job.halted():
                return Outcome("interrupted", resumable=self._has_folder)
            if resumed:
                raise CannotResume(reason) from error
            return Outcome("failed", reason=reason, simulated_time=samples.length)

    def _left_files(self, job: Job) -> bool:
        return any(path.name not in (OWN, *LOGS) for path in job.folder.path.iterdir())

    def _run(self, job: Job, samples: Samples) -> Outcome:
        keywords = self._signature.keywords(job.record.inputs, job.record.seed, job.folder.path)
        try:
            result = _guarded(lambda: self.function(**keywords))
        except StopIteration as error:
            raise _ModelError from error
        if not isinstance(result, Iterator):
            return Outcome("ended", plain_outputs(result))
        try:
            outcome = self._follow(result, job, samples)
        finally:
            _guarded(getattr(result, "close", lambda: None))
        resumable = outcome.ending != "ended" and self._has_folder and self._left_files(job)
        if outcome.ending == "interrupted" and not (resumable or samples.journalled):
            return Outcome("interrupted", simulated_time=samples.length)
        return Outcome(outcome.ending, outcome.outputs, outcome.traces, samples.length, resumable)

    def _follow(self, generator: Iterator[Any], job: Job, samples: Samples) -> Outcome:
        monitor = job.monitor()
        if monitor is None or monitor.rule.max_time is None:
            raise InputError(NEEDS_CAP)
        resumed, next_look = samples.rows > 0, time.monotonic() + _LOOK_EVERY
        while True:
            try:
                yielded = _guarded(generator.__next__)
            except StopIteration as end:
                if end.value is None and not samples.rows:
                    raise RunError("the generator ended without yielding or returning anything.") from None
                return (
                    Outcome("ended", traces=samples.traces())
                    if end.value is None
                    else Outcome("ended", plain_outputs(end.value))
                )
            if resumed and samples.repeats_start(yielded):
                raise CannotResume("it keeps no checkpoint in its folder.")
            resumed = False
            samples.add(yielded)
            if (
                samples.rows
                and monitor.due(samples.rows, samples.now)
                and monitor.check(traces := samples.traces())
            ):
                return Outcome(stopped_as(monitor), traces=traces)
            if time.monotonic() > next_look:
                next_look = time.monotonic() + _LOOK_EVERY
                if job.halted():
                    return Outcome("interrupted", traces=samples.traces())
