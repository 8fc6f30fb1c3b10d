"""A study's plan and the state of its runs, read without disturbing it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.batch import tickets
from fewruns.campaign.external.launch import Launch
from fewruns.campaign.lease import Lease
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.relevance import reasons_against, set_aside_words
from fewruns.campaign.store import Replica
from fewruns.files import MOST_LISTED, Damaged, read_json
from fewruns.runs import Run

SET_ASIDE = "set aside"
_PROGRESS = {"outputs": dict, "simulated_time": (int, float)}


@dataclass(frozen=True)
class RunState:
    """`state` is a run's status, "queued", "running", "interrupted" or "set aside".

    Each output of up to 1,000 values has a "value" and a "sem".
    """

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
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Preview:
    """What a study would do: the most `runs`, its `plan` in words, and its first run.

    Of the runs in its folder, so many `stored` ones count and so many are `set_aside`. It would make at most
    `new_runs`, if that is known, and carry on with `continued` ones. The `notes` say so in words.
    """

    runs: int | None
    plan: str
    stored: int
    inputs: Mapping[str, Any]
    command: str
    files: Mapping[str, str]
    new_runs: int | None = None
    continued: int = 0
    set_aside: int = 0
    notes: Sequence[str] = ()


def status_of(ledger: Ledger, planned: int | None) -> Status:
    """Return the state of each run."""
    store, (runs, set_aside) = ledger.store, ledger.select()
    unfinished = [key for key in store.points if key not in ledger.rows]
    for row, reason in reasons_against(ledger.points_of(unfinished), ledger.inputs).items():
        set_aside[store.points[unfinished[row]][0].folder.name] = reason
    rows = {run.label: run for run in runs}
    states = [
        RunState(label, SET_ASIDE, each[0].stored.inputs, {}, 0.0, set_aside[label])
        if (label := each[0].folder.name) in set_aside
        else _state(each, rows.get(label))
        for each in store.points.values()
    ]
    driver = store.lease.holder(patient=False)
    refusal = ledger.provenance.refusal()
    notes = [*set_aside_words(set_aside), *([f"A run would be refused: {refusal}"] if refusal else [])]
    who = driver and {key: driver.get(key) for key in ("host", "pid", "job")}
    return Status(store.path, who, planned, states, notes)


def _is_queued(replica: Replica) -> bool:
    ticket = tickets.read(replica.folder)
    return bool(
        ticket and ticket["serial"] == replica.stored.serial and not tickets.has_begun(replica.folder, ticket)
    )


def _state(replicas: Sequence[Replica], run: Run | None) -> RunState:
    folder, label, inputs = replicas[-1].folder, replicas[0].folder.name, replicas[0].record.inputs
    running = Lease(folder.own / "lease").holder(patient=False) is not None
    if run is None and not running and (launch := Launch.find(folder)) is not None:
        running = not launch.wait(0)  # a program that has outlived its driver
    if run is not None and not running:
        outputs = {
            name: {"value": np.asarray(value).tolist(), "sem": np.asarray(run.sem.get(name)).tolist()}
            for name, value in run.outputs.items()
            if np.size(value) <= MOST_LISTED
        }
        return RunState(label, run.status, inputs, outputs, run.simulated_time, run.remarks)
    progress: dict[str, Any] = {"outputs": {}, "simulated_time": 0.0}
    with contextlib.suppress(FileNotFoundError, Damaged):
        progress = read_json(folder.own / "progress.json", _PROGRESS)
    state = "running" if running else "queued" if _is_queued(replicas[-1]) else "interrupted"
    return RunState(label, state, inputs, progress["outputs"], progress["simulated_time"])
