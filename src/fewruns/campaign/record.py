"""What is kept of one run, in its folder."""

from __future__ import annotations

import math
import os
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from fewruns.campaign import migration
from fewruns.campaign.arrays import ARRAYS, ArrayFolder
from fewruns.files import Damaged, plain, read_json, rejoined, replacing, set_apart, write_json
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.timeline import Trace

VERSION = 2
OWN = "_fewruns"  # the folder of our files, inside the folder that the model works in
LOGS = STDOUT, STDERR = "stdout.log", "stderr.log"

# "ended": the model came to its own end. "converged", "capped": the stop rule ended it.
Ending = Literal["planned", "ended", "converged", "capped", "interrupted", "failed", "imported"]

_PLAN = {"inputs": dict, "replica": int, "seed": int}
_RECORD = _PLAN | {"outputs": dict, "estimates": dict, "reason": str, "serial": int}
_RECORD_TYPES = _RECORD | dict.fromkeys(("simulated_time", "seconds"), (int, float))
_ENDINGS = get_args(Ending)


@dataclass(frozen=True)
class Record:
    """One replica of one point, as the worker that made it found it."""

    inputs: Mapping[str, Any]
    replica: int
    seed: int
    ending: Ending = "planned"
    outputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # numbers, lists and long arrays
    estimates: Mapping[str, MeanEstimate] = field(default_factory=dict)  # the means of traces
    missing: Mapping[str, str] = field(default_factory=dict)  # why an output could not be read
    rule: Mapping[str, Any] | None = None  # the stop rule that it last ran under
    extends: bool = False  # it ran to meet a changed rule
    resumable: bool = False  # its folder may hold a checkpoint
    relaunched: bool = False  # some of its files may be older than its last launch
    stalled: bool = False  # its last restart did not lengthen its traces
    unchecked: bool = False  # its outputs were taken without asking whether they were stale
    simulated_time: float = 0.0
    seconds: float = 0.0
    reason: str = ""
    serial: int = 0  # how often it was written
    model: str = ""  # the digest of how it was made
    read_by: Mapping[str, str] = field(default_factory=dict)  # and of how each output was read
    used: Mapping[str, str] = field(default_factory=dict)  # and of each file that Python code read for it
    wrote: Sequence[str] = ()  # the files outside its folder that Python code wrote
    chosen_for: str = ""  # the digest of the inputs' distributions at the time

    @property
    def has_result(self) -> bool:
        """Whether the run found anything."""
        return bool(self.outputs or self.estimates)

    def but(self, **changes: Any) -> Record:
        """Do as `dataclasses.replace`, which takes longer than reading a run's file does."""
        other = object.__new__(Record)
        vars(other).update(vars(self), **changes)
        return other


class RunFolder:
    """The folder of one run, at the path `location`. `durable` files are synced to the disk."""

    def __init__(self, location: str, *, durable: bool = True) -> None:
        self.location, self.durable = location, durable
        self.has_lost_traces = False
        self.name = location.rpartition(os.sep)[2]

    @cached_property
    def path(self) -> Path:
        """The folder that the model works in."""
        return Path(self.location)

    @cached_property
    def own(self) -> Path:
        """The folder of our files."""
        return self.path / OWN

    def read(self, about: Mapping[str, Any] | None = None) -> Record | None:
        """Return the record, or the plan if the run has not ended, or None. `about` is study.json."""
        try:
            return self._read("record.json", _RECORD_TYPES, about)
        except (FileNotFoundError, NotADirectoryError):
            pass
        try:
            return self._read("inputs.json", _PLAN, about)
        except (FileNotFoundError, NotADirectoryError, Damaged):  # a plan is not synced, so it may be empty
            return None

    def _read(self, name: str, types: Mapping[str, Any], about: Mapping[str, Any] | None) -> Record:
        path, remedy = f"{self.location}/{OWN}/{name}", "Restore it, or delete it and run again."
        content = read_json(path, types, version=VERSION, remedy=remedy)
        if content.pop("version") < VERSION:
            migration.upgrade_record(content, f"{self.location}/{OWN}", about or {})
        try:
            if content.get("estimates"):
                content["estimates"] = {
                    key: estimate_from(each) for key, each in content["estimates"].items()
                }
            for each in content.get("outputs", {}).values():
                if type(each["value"]) is dict:
                    each.update(rejoined(each, ArrayFolder(self.own).fetch))
            record = Record(**content)
            numbers = (each for each in record.inputs.values() if type(each) is not str)
            for each in (*numbers, *(each["value"] for each in record.outputs.values())):
                if type(each) is not float and not np.isfinite(np.asarray(each, float)).all():
                    raise ValueError(f"{each!r:.40} is no number")
            if record.ending not in _ENDINGS:
                raise ValueError(f"its ending is {record.ending!r:.40}")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Damaged(f"{path} is damaged ({error}). {remedy}") from error
        return record

    def plan(self, record: Record) -> None:
        """Make the folder, and say which point it is for."""
        self.own.mkdir(parents=True, exist_ok=True)
        content = {key: getattr(record, key) for key in (*_PLAN, "model", "chosen_for")}
        write_json(self.own / "inputs.json", {"version": VERSION, **content}, durable=False)

    def write(self, record: Record) -> None:
        """Write the record, whole or not at all."""
        estimates = {name: plain(vars(estimate)) for name, estimate in record.estimates.items()}
        content = {key: value for key, value in vars(record).items() if value or key in _RECORD_TYPES}
        content["outputs"] = set_apart(record.outputs, ArrayFolder(self.own, durable=self.durable).keep)
        write_json(
            self.own / "record.json",
            {"version": VERSION, **content, "estimates": estimates},
            durable=self.durable,
        )

    def write_traces(self, traces: Mapping[str, Trace]) -> None:
        """Keep the traces, as `values.NAME` and `time.NAME`."""
        arrays: dict[str, Any] = {f"values.{name}": trace.values for name, trace in traces.items()}
        arrays |= {f"time.{name}": trace.time for name, trace in traces.items() if trace.time is not None}
        with replacing(self.own / "traces.npz", durable=self.durable) as file:
            np.savez(file, **arrays)

    def read_traces(self, needed: Mapping[str, Any] | None = None) -> dict[str, Trace]:
        """Return the traces that were kept, among which must be the `needed` ones."""
        path = self.own / "traces.npz"
        if not needed and not path.exists():
            return {}
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                names = [name.removeprefix("values.") for name in archive.files if name.startswith("values.")]
                return {
                    name: Trace(archive[f"values.{name}"], archive.get(f"time.{name}"))
                    for name in dict.fromkeys([*names, *(needed or ())])
                }
        except (FileNotFoundError, zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            self.has_lost_traces = True
            raise Damaged(
                f"{path} is {'damaged' if path.exists() else 'gone'}. Restore it, or delete the folder "
                f"{self.path} to repeat that run."
            ) from error

    def start_afresh(self, *, keep_logs: bool = False) -> None:
        """Move all that an earlier attempt left out of the way, so that none of it passes for new."""
        kept = ("inputs.json", "record.json", "lease", "go", ARRAYS)
        old = [
            each for each in self.path.iterdir() if each != self.own and not (keep_logs and each.name in LOGS)
        ]
        old += [
            each
            for each in self.own.iterdir()
            if each.name not in kept and not each.name.startswith(("attempt", "job"))
        ]
        if old:
            attempt = self.own / f"attempt{len(list(self.own.glob('attempt*'))) + 1}"
            (attempt / OWN).mkdir(parents=True)
            for each in old:
                shutil.move(each, attempt / each.relative_to(self.path))


def estimate_from(fields: Mapping[str, Any]) -> MeanEstimate:
    """Return an estimate from JSON, in which infinity is null."""
    restored: dict[str, Any] = {key: math.inf if value is None else value for key, value in fields.items()}
    return MeanEstimate(**{**restored, "interval": tuple(fields["interval"])})
