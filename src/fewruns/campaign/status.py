"""A study's plan and the state of its runs, read without disturbing it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.external.launch import Launch
from fewruns.campaign.lease import Lease
from fewruns.campaign.points import Point, table
from fewruns.campaign.store import Replica, Store
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs
from fewruns.traces.stop import StopRule


@dataclass(frozen=True)
class RunState:
    """`state` is a run's status, "running" or "interrupted". Each output has a "value" and a "sem"."""

    run: str
    state: str
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Mapping[str, Any]]
    simulated_time: float
    reason: str = ""


@dataclass(frozen=True)
class Status:
    """`driver` is the process that runs the study now, if any; `planned` the most runs that it will make."""

    folder: Path
    driver: Mapping[str, Any] | None
    planned: int | None
    runs: Sequence[RunState]


@dataclass(frozen=True)
class Preview:
    """What a study would do: the most `runs`, its `plan` in words, and its first run."""

    runs: int | None
    plan: str
    stored: int
    inputs: Mapping[str, Any]
    command: str
    files: Mapping[str, str]


def ended_runs(store: Store, inputs: Inputs, rule: StopRule | None) -> Runs:
    """Load a store, and return the runs that have ended."""
    store.load()
    store.check_inputs(list(inputs.names))
    ended = (Point(replicas, rule).run(inputs) for replicas in store.points.values())
    return table([run for run in ended if run is not None], inputs)


def status_of(store: Store, inputs: Inputs, rule: StopRule | None, planned: int | None) -> Status:
    """Read a store."""
    rows = {run.label: run for run in ended_runs(store, inputs, rule)}
    driver = store.lease.holder(patient=False)
    states = [_state(replicas, rows.get(replicas[0].folder.path.name)) for replicas in store.points.values()]
    return Status(
        store.path, driver and {key: driver.get(key) for key in ("host", "pid", "job")}, planned, states
    )


def _state(replicas: Sequence[Replica], run: Run | None) -> RunState:
    folder, label, inputs = replicas[-1].folder, replicas[0].folder.path.name, replicas[0].record.inputs
    running = Lease(folder.own / "lease").holder(patient=False) is not None
    if run is None and not running and (launch := Launch.find(folder)) is not None:
        running = not launch.wait(0)  # a program that has outlived its driver
    if run is not None and not running:
        outputs = {
            name: {"value": np.asarray(value).tolist(), "sem": np.asarray(run.sem.get(name)).tolist()}
            for name, value in run.outputs.items()
        }
        return RunState(label, run.status, inputs, outputs, run.simulated_time, run.reason)
    progress = {"outputs": {}, "simulated_time": 0.0}
    with contextlib.suppress(FileNotFoundError):
        progress = json.loads((folder.own / "progress.json").read_bytes())
    return RunState(label, "running" if running else "interrupted", inputs, **progress)  # type: ignore[arg-type]
