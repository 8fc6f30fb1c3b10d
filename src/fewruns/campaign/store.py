"""A results folder: which model made it, and the folder and record of each run."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewruns.campaign.lease import Lease
from fewruns.campaign.record import VERSION, Record, RunFolder
from fewruns.errors import InputError, listing
from fewruns.files import check_version, write_json

Key = tuple[str, ...]


def key_of(arguments: Mapping[str, Any]) -> Key:
    """Return what tells a point from others. Twelve digits let another machine's rounding pass."""
    return tuple(
        f"{name}={value + 0.0:.12g}"
        for name, given in sorted(arguments.items())
        for value in (given if isinstance(given, list) else [given])
    )


@dataclass
class Replica:
    """A run's folder and its latest record."""

    folder: RunFolder
    record: Record


class Store:
    """`points` holds each point's replicas, in the order in which they were first asked for."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path, self._durable = path, durable
        self.go = path / ".go"
        self.lease = Lease(path / ".lease")
        self.points: dict[Key, list[Replica]] = {}
        self.about: dict[str, Any] = {"version": VERSION, "notes": {}}
        self._numbers: dict[Key, int] = {}
        self._last_number = 0

    def load(self) -> None:
        """Read what the folder holds. This needs no claim on it."""
        about = self.path / "study.json"
        if about.exists():
            try:
                self.about = json.loads(about.read_bytes())
                check_version(self.about, VERSION, about)
            except (json.JSONDecodeError, KeyError, TypeError) as error:
                raise InputError(
                    f"{about} is damaged, or is not ours. Restore it, or use another folder."
                ) from error
        runs = self.path / "runs"
        names = [path.name for path in runs.glob("[0-9]*") if path.name.replace("-", "", 1).isdecimal()]
        self.points = {}
        for name in sorted(names, key=lambda name: [int(part) for part in name.split("-")]):
            self._last_number = int(name.partition("-")[0])
            folder = RunFolder(runs / name, durable=self._durable)
            if (record := folder.read()) is not None:
                self.points.setdefault(key := key_of(record.inputs), []).append(Replica(folder, record))
                self._numbers.setdefault(key, self._last_number)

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

    def check_inputs(self, names: list[str]) -> None:
        """Refuse results of other inputs. Runs of those that found nothing are passed over."""
        if any(self._has_results(replicas) for replicas in self.points.values()) and sorted(
            self.about.get("inputs", names)
        ) != sorted(names):
            raise InputError(
                f"{self.path} holds runs of the inputs {listing(self.about['inputs'])}, not of "
                f"{listing(names)}. Use a new folder (--folder)."
            )
        wanted = sorted(name.partition("[")[0] for name in names)
        self.points = {
            key: replicas
            for key, replicas in self.points.items()
            if sorted(part.rpartition("=")[0].partition("[")[0] for part in key) == wanted
        }

    @staticmethod
    def _has_results(replicas: list[Replica]) -> bool:
        return any(replica.record.has_result for replica in replicas)

    def changes(self, identity: Mapping[str, str]) -> list[str]:
        """Return the parts in which a model differs from the one whose results are here."""
        if not any(
            self._has_results(replicas) and replicas[0].record.ending != "imported"
            for replicas in self.points.values()
        ):
            return []
        before = self.about.get("model", identity)
        changed = [part for part in {**before, **identity} if before.get(part) != identity.get(part)]
        # Gaining or losing a way to go on does not change what a run computes.
        return [
            part for part in changed if part != "the restart command" or (part in before and part in identity)
        ]

    def adopt(self, names: list[str], identity: Mapping[str, str], *, accept_change: bool) -> None:
        """Make the folder this model's, unless it holds the results of another."""
        self.check_inputs(names)
        if (changed := self.changes(identity)) and not accept_change:
            raise InputError(
                f"the model has changed since the runs in {self.path} were made: {listing(changed)}. "
                "Runs of two models must not mix. Use a new folder (--folder DIR) or, if the change cannot "
                "affect the results, accept it (--accept-change, or accept_change=True)."
            )
        if (self.about.get("inputs"), self.about.get("model")) != (names, identity):
            self.update(inputs=names, model=dict(identity))

    def update(self, **facts: Any) -> None:
        """Keep facts about the study."""
        self.about |= facts
        write_json(self.path / "study.json", self.about, durable=self._durable)

    def add(self, record: Record) -> Replica:
        """Make the folder of a new run: 0017 for a point's first, and 0017-2 for its second replica."""
        key = key_of(record.inputs)
        if key not in self._numbers:
            self._last_number = self._numbers[key] = self._last_number + 1
        name = f"{self._numbers[key]:04d}" + (f"-{record.replica}" if record.replica > 1 else "")
        replica = Replica(RunFolder(self.path / "runs" / name, durable=self._durable), record)
        replica.folder.plan(record)
        self.points.setdefault(key, []).append(replica)
        return replica
