"""What is kept of one run, in its folder."""

from __future__ import annotations

import json
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fewruns.errors import InputError
from fewruns.files import check_version, replacing, write_json
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.timeline import Trace

VERSION = 1
OWN = "_fewruns"  # the folder of our files, inside the folder that the model works in
LOGS = STDOUT, STDERR = "stdout.log", "stderr.log"

# "ended": the model came to its own end. "converged", "capped": the stop rule ended it.
Ending = Literal["planned", "ended", "converged", "capped", "interrupted", "failed", "imported"]


@dataclass(frozen=True)
class Record:
    """One replica of one point. `outputs` holds plain numbers and vectors, and `estimates` the traces' means.

    `rule` is the stop rule that it last ran under; `extends` says that it ran to meet a changed one.
    `resumable` says that its folder may hold a checkpoint. `serial` counts how often it was written.
    """

    inputs: Mapping[str, Any]
    replica: int
    seed: int
    ending: Ending = "planned"
    outputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    estimates: Mapping[str, MeanEstimate] = field(default_factory=dict)
    rule: Mapping[str, Any] | None = None
    extends: bool = False
    resumable: bool = False
    simulated_time: float = 0.0
    seconds: float = 0.0
    reason: str = ""
    serial: int = 0

    @property
    def has_result(self) -> bool:
        """Whether the run found anything."""
        return bool(self.outputs or self.estimates)


class RunFolder:
    """The folder of one run. `durable` files are synced to the disk."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path, self.own, self.durable = path, path / OWN, durable

    def read(self) -> Record | None:
        """Return the record, or the plan if the run has not ended, or None."""
        for name in ("record.json", "inputs.json"):
            try:
                content = json.loads((self.own / name).read_bytes())
                check_version(content, VERSION, self.own / name)
                del content["version"]
                estimates = {key: _estimate(fields) for key, fields in content.pop("estimates", {}).items()}
                return Record(**content, estimates=estimates)
            except FileNotFoundError:
                continue
            except InputError:
                raise
            except (ValueError, KeyError, TypeError) as error:
                if name == "record.json":  # a plan is not synced, so a power cut may leave it empty
                    raise InputError(
                        f"{self.own / name} is damaged ({error}). Restore it, or delete it to repeat the run."
                    ) from error
        return None

    def plan(self, record: Record) -> None:
        """Make the folder, and say which point it is for."""
        self.own.mkdir(parents=True, exist_ok=True)
        content = {
            "version": VERSION,
            "inputs": record.inputs,
            "replica": record.replica,
            "seed": record.seed,
        }
        write_json(self.own / "inputs.json", content, durable=False)

    def write(self, record: Record) -> None:
        """Write the record, whole or not at all."""
        estimates = {name: _plain(estimate) for name, estimate in record.estimates.items()}
        write_json(
            self.own / "record.json",
            {"version": VERSION, **vars(record), "estimates": estimates},
            durable=self.durable,
        )

    def write_traces(self, traces: Mapping[str, Trace]) -> None:
        """Keep the traces, as `values.NAME` and `time.NAME`."""
        arrays: dict[str, Any] = {f"values.{name}": trace.values for name, trace in traces.items()}
        arrays |= {f"time.{name}": trace.time for name, trace in traces.items() if trace.time is not None}
        with replacing(self.own / "traces.npz", durable=self.durable) as file:
            np.savez(file, **arrays)

    def read_traces(self) -> dict[str, Trace]:
        """Return the traces that were kept, if any."""
        if not (self.own / "traces.npz").exists():
            return {}
        with np.load(self.own / "traces.npz") as archive:
            names = [name.removeprefix("values.") for name in archive.files if name.startswith("values.")]
            return {name: Trace(archive[f"values.{name}"], archive.get(f"time.{name}")) for name in names}

    def start_afresh(self, *, keep_logs: bool = False) -> None:
        """Move all that an earlier attempt left out of the way, so that none of it passes for new."""
        kept = ("inputs.json", "record.json", "lease")
        old = [
            each for each in self.path.iterdir() if each != self.own and not (keep_logs and each.name in LOGS)
        ]
        old += [
            each
            for each in self.own.iterdir()
            if each.name not in kept and not each.name.startswith("attempt")
        ]
        if old:
            attempt = self.own / f"attempt{len(list(self.own.glob('attempt*'))) + 1}"
            (attempt / OWN).mkdir(parents=True)
            for each in old:
                shutil.move(each, attempt / each.relative_to(self.path))


def _plain(estimate: MeanEstimate) -> dict[str, Any]:
    return {key: None if value == math.inf else value for key, value in asdict(estimate).items()}


def _estimate(fields: Mapping[str, Any]) -> MeanEstimate:
    restored: dict[str, Any] = {key: math.inf if value is None else value for key, value in fields.items()}
    return MeanEstimate(**{**restored, "interval": tuple(fields["interval"])})
