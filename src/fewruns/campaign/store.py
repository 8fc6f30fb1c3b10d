"""A results folder: which model made it, and the folder and record of each run."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewruns.campaign import migration
from fewruns.campaign.lease import Lease
from fewruns.campaign.record import VERSION, Record, RunFolder
from fewruns.errors import InputError, listing
from fewruns.files import Damaged, read_json, write_json
from fewruns.inputs.joint import Inputs
from fewruns.traces.timeline import Trace

Key = tuple[str, ...]

_RUN = re.compile(r"([0-9]+)(?:-([0-9]+))?")
_ABOUT = {"inputs": list, "model": dict, "notes": dict}


def key_of(arguments: Mapping[str, Any]) -> Key:
    """Return what tells a point from others. Twelve digits let another machine's rounding pass."""
    return tuple(
        [
            f"{name}={value}" if isinstance(value, str) else f"{name}={value + 0.0:.12g}"
            for name, given in sorted(arguments.items())
            for value in (given if isinstance(given, list) else [given])
        ]
    )


def _kept_traces(folder: RunFolder, record: Record) -> dict[str, Trace]:
    return folder.read_traces(record.estimates)


@dataclass
class Replica:
    """A run's folder, the record that is `stored` there, and that `record` under the present outputs."""

    folder: RunFolder
    stored: Record
    record: Record
    reader: Callable[[RunFolder, Record], dict[str, Trace]] = _kept_traces

    def traces(self) -> dict[str, Trace]:
        """Return the traces behind the record's estimates."""
        traces = self.reader(self.folder, self.stored)
        if not self.record.estimates.keys() <= traces.keys():
            raise Damaged(
                f"the files that the traces of run {self.folder.name} were read from are gone. Restore them, "
                f"or delete the folder {self.folder.path} to repeat that run."
            )
        return {name: traces[name] for name in self.record.estimates}


class Store:
    """`points` holds each point's replicas, in the order in which they were first asked for.

    `about` is study.json. If that is damaged or gone although there are runs, `fault` says so.
    """

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path, self.durable = path, durable
        self.go = path / ".go"
        self.lease = Lease(path / ".lease")
        self.points: dict[Key, list[Replica]] = {}
        self.about: dict[str, Any] = {
            "inputs": [],
            "model": {},
            "notes": {},
            "accepted": {},
            "distributions": {},
        }
        self.fault = ""
        self._numbers: dict[Key, int] = {}
        self._last_number = 0

    def load(self) -> None:
        """Read what the folder holds. This needs no claim on it."""
        runs, found = f"{self.path}/runs", []
        with contextlib.suppress(FileNotFoundError):
            found = [match for name in os.listdir(runs) if (match := _RUN.fullmatch(name))]  # noqa: PTH208
        self.load_about(has_runs=bool(found))
        self.points = {}
        for number, _, name in sorted((int(match[1]), int(match[2] or 1), match[0]) for match in found):
            self._last_number = number
            folder = RunFolder(f"{runs}/{name}", durable=self.durable)
            if (record := folder.read(self.about)) is not None:
                key = key_of(record.inputs)
                self.points.setdefault(key, []).append(Replica(folder, record, record))
                self._numbers.setdefault(key, number)

    def load_about(self, *, has_runs: bool) -> None:
        """Read study.json alone."""
        path = self.path / "study.json"
        try:
            about = read_json(path, _ABOUT, version=VERSION)
            if about.pop("version") < VERSION:
                migration.upgrade_study(about)
            else:
                read_json(path, {"accepted": dict, "distributions": dict})
        except FileNotFoundError:
            self.fault = f"{path} is gone." if has_runs else ""
        except Damaged as error:
            self.fault = str(error).strip()
            if not has_runs:
                raise InputError(f"{self.fault} Remove it, or use another folder.") from error
        else:
            self.about = about

    @property
    def replicas(self) -> list[Replica]:
        """All runs."""
        return [each for replicas in self.points.values() for each in replicas]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Load the folder, and keep other drivers out of it."""
        from filelock import FileLock

        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):
            holder = self.lease.acquire()
        if holder is not None:
            job = f", in Slurm job {holder['job']}" if holder.get("job") else ""
            raise InputError(
                f"{self.path} is in use by another study: process {holder.get('pid')} on "
                f"{holder.get('host')}{job}. "
                "Wait for it, end it, or use another folder."
            )
        try:
            self.load()
            yield
        finally:
            self.lease.release()

    def check_inputs(self, inputs: Inputs) -> None:
        """Refuse results of other inputs. Runs of those that found nothing are passed over."""
        sizes = {name: len(columns) for name, columns in inputs.columns.items()}
        vectors = [name for name, size in sizes.items() if size > 1]
        for key, replicas in list(self.points.items()):
            own = replicas[0].stored.inputs
            alike = own.keys() == sizes.keys() and len(key) == len(inputs.names)
            if alike and all(
                isinstance(own[name], list) and len(own[name]) == sizes[name] for name in vectors
            ):
                continue
            if any(each.stored.has_result for each in replicas):
                names = (
                    f"{name} ({len(v)} values)" if isinstance(v, list) else name for name, v in own.items()
                )
                raise InputError(
                    f"{self.path} holds runs of the inputs {listing(names)}, not of "
                    f"{listing(inputs.names)}. Use a new folder (--folder)."
                )
            del self.points[key]

    def update(self, **facts: Any) -> None:
        """Keep facts about the study."""
        self.about |= facts
        write_json(self.path / "study.json", {"version": VERSION, **self.about}, durable=self.durable)

    def add(self, record: Record) -> Replica:
        """Make the folder of a new run: 0017 for a point's first, and 0017-2 for its second replica."""
        key = key_of(record.inputs)
        if key not in self._numbers:
            self._last_number = self._numbers[key] = self._last_number + 1
        name = f"{self._numbers[key]:04d}" + (f"-{record.replica}" if record.replica > 1 else "")
        replica = Replica(RunFolder(f"{self.path}/runs/{name}", durable=self.durable), record, record)
        replica.folder.plan(record)
        self.points.setdefault(key, []).append(replica)
        return replica
