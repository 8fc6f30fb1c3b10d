"""A results folder, back in memory as the result that wrote it."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.status import ended_runs
from fewruns.campaign.store import Store
from fewruns.errors import FewrunsError, InputError
from fewruns.files import check_version
from fewruns.inputs.joint import Inputs
from fewruns.methods.reduction import describe
from fewruns.report.documents import VERSION
from fewruns.report.files import read_back_runs
from fewruns.result import Labels, Result, Setup
from fewruns.runs import Runs
from fewruns.sensitivity.screening import Screening
from fewruns.study.analysis import statistics_of
from fewruns.study.reporting import with_traces
from fewruns.study.setup import SOFTWARE
from fewruns.surrogates.loading import load
from fewruns.surrogates.selection import restored_choice
from fewruns.threads import threads_for
from fewruns.traces.stop import StopRule


def is_current(store: Store, runs: Runs) -> bool:
    """Say whether a store's result.json has seen all the `runs` that have ended there."""
    path = store.path / "result.json"
    if not path.is_file():
        return False
    content = _content(path)
    if sum(content["runs"].values()) == len(runs):
        return math.isclose(content["simulated_time"], runs.simulated_time)
    # A method may leave stored runs aside, so a result with fewer is current if it came after them.
    written = path.stat().st_mtime
    return all(each.stat().st_mtime < written for each in store.path.glob("runs/*/_fewruns/record.json"))


def saved_result(folder: Path, setup: Setup | None = None, rule: StopRule | None = None) -> Result:
    """Return the result in a folder. A study's `setup` and `rule` serve where the folder does not tell."""
    content = _content(folder / "result.json")
    try:
        return _restored(folder, content, setup or Setup(), rule)
    except FewrunsError:
        raise
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(
            f"result.json and runs.csv in {folder} are damaged, or do not belong together ({error}). "
            "Run the study or the fit again to write them anew."
        ) from error


def _content(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        check_version(content, VERSION, path)
        missing = {"runs", "simulated_time", "surrogates"} - content.keys()
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        missing = {"version"}
    if missing:
        raise InputError(
            f"{path} is damaged, or is not ours. Run the study or the fit again to write it anew."
        )
    return content


def _restored(folder: Path, content: Mapping[str, Any], setup: Setup, rule: StopRule | None) -> Result:
    inputs, store = Inputs(**content["inputs"]), Store(folder)
    # Where the folder does not say which software made it, today's must not pass for that.
    setup = replace(setup, facts={key: value for key, value in setup.facts.items() if key != SOFTWARE})
    setup = replace(setup, **content.get("setup", {}))
    shapes = {name: np.shape(each["mean"]["value"]) for name, each in content["statistics"].items()}
    stored = {run.label: run for run in ended_runs(store, inputs, rule)}
    pairs = [(run, stored.get(run.label, run)) for run in read_back_runs(folder, inputs.names, shapes)]
    runs = Runs(inputs.names, [replace(run, estimates=own.estimates, bias=own.bias) for run, own in pairs])
    choices, statistics = {}, {}
    with threads_for(len(runs)):
        for name, saved in content["surrogates"].items():
            choices[name] = choice = restored_choice(load(folder / saved["path"]), saved["reason"])
            dependence = content["statistics"][name]["undefined"].get("shapley", "")
            constant = all(part.data.constant for part in choice.surrogate.parts)
            statistics[name] = statistics_of(choice, runs, name, setup.seed, "" if constant else dependence)
        reductions = {
            # The folder does not say which runs were set aside to compare the densities on.
            name: replace(
                describe(choices[name], Screening.from_dict(saved["screening"]), runs.usable.y(name)),
                density_distance=saved["density_distance"],
            )
            for name, saved in content["reductions"].items()
        }
    result = Result(
        inputs,
        runs,
        statistics,
        choices,
        tuple(content["notes"]),
        tuple(content["warnings"]),
        content["met_tolerance"],
        folder,
        reductions,
        Labels(**content.get("labels", {})),
        setup,
    )
    return with_traces(result, store, rule)
