"""A result in its folder: saved by name, and loaded without fitting or integrating anything.

result.json has the statistics and the words. result.npz has the long arrays among those, the runs, the
held-out predictions and the traces that the report shows. Each surrogate and each field has a file too.
"""

from __future__ import annotations

import contextlib
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign import migration
from fewruns.campaign.points import Point
from fewruns.campaign.record import estimate_from
from fewruns.campaign.relevance import bearing
from fewruns.campaign.store import Store
from fewruns.errors import FewrunsError
from fewruns.files import Damaged, check_version, plain, read_json, rejoined, replacing
from fewruns.inputs.joint import Inputs
from fewruns.labels import Labels
from fewruns.methods.reduction import describe
from fewruns.report.documents import VERSION, as_json, field_paths, result_document, surrogate_paths
from fewruns.report.fields import write_field
from fewruns.report.files import GENERATOR, REPORT, write_runs, write_text
from fewruns.result import Result, RunTrace, Setup
from fewruns.runs import Run, Runs
from fewruns.sensitivity.propagation import restored
from fewruns.sensitivity.screening import Reduction, Screening
from fewruns.steps import working_on
from fewruns.study.reporting import with_traces
from fewruns.surrogates.field import Field
from fewruns.surrogates.loading import load
from fewruns.surrogates.selection import Choice, restored_choice
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation
from fewruns.tables.meshes import Mesh
from fewruns.threads import threads_for
from fewruns.traces.stop import StopRule

RESULT, ARRAYS = "result.json", "result.npz"
_ARRAYS_VERSION = 2
_REMEDY = "Run the study or the fit again to write it anew; no run is repeated."
_DOCUMENT = {"runs": dict, "inputs": dict, "surrogates": dict, "statistics": dict}
_OF_A_RUN = ("label", "status", "simulated_time", "seconds", "reason", "resumable", "missing")
_BY_OUTPUT = ("outputs", "sem", "bias", "gradients")


def save_result(result: Result, folder: Path, meshes: Mapping[str, Mesh] | None = None) -> Result:
    """Write a result into a folder, in place of any that is there, and return it with that `folder`.

    A field with one of the `meshes` gets its statistics on that too.
    """
    result = replace(result, folder=folder)
    write_runs(result.runs, folder)
    _remove_earlier(folder)
    (folder / "surrogates").mkdir(exist_ok=True)
    for output, path in surrogate_paths(result.choices).items():
        result.surrogates[output].save(folder / path)
    for output, path in field_paths(result).items():
        with working_on(output), threads_for(0):
            write_field(result, output, folder / path, (meshes or {}).get(output))
    document = result_document(result, arrays := _arrays_of(result))
    with replacing(folder / ARRAYS) as file:
        np.savez(file, **arrays)
    write_text(folder / RESULT, as_json(document) + "\n")  # last, since it vouches for the rest
    return result


def _remove_earlier(folder: Path) -> None:
    """Remove the files of an earlier result, so that none passes for a part of the new one."""
    with contextlib.suppress(FileNotFoundError, FewrunsError):
        for path in map(Path, surrogate_paths(read_json(folder / RESULT, _DOCUMENT)["surrogates"]).values()):
            for each in (path, *(Path("fields", path.stem + suffix) for suffix in (".nc", ".vtu"))):
                (folder / each).unlink(missing_ok=True)
    (folder / RESULT).unlink(missing_ok=True)
    if (report := folder / REPORT).is_file() and GENERATOR.encode() in report.read_bytes():
        report.unlink()


def _arrays_of(result: Result) -> dict[str, Any]:
    runs, arrays = result.runs, {"x": result.runs.x}
    header: dict[str, Any] = {key: [getattr(run, key) for run in runs] for key in _OF_A_RUN}
    header["estimates"] = [{name: plain(vars(each)) for name, each in run.estimates.items()} for run in runs]
    header |= {"version": _ARRAYS_VERSION, "names": list(runs.shapes), "traces": {}}
    for index, output in enumerate(runs.shapes):
        for key in _BY_OUTPUT:
            if rows := [row for row, run in enumerate(runs) if output in getattr(run, key)]:
                values = [getattr(runs.rows[row], key)[output] for row in rows]
                arrays[f"{index}.{key}.rows"] = np.array(rows)
                arrays[f"{index}.{key}"] = np.array(
                    np.broadcast_arrays(*values) if runs.shapes[output] else values
                )
        if output in result.choices and (scores := result.choices[output].held_out):
            arrays[f"{index}.held_out"] = np.array(list(vars(scores).values()))
        if output in result.reductions:
            arrays |= {
                f"{index}.{key}": getattr(result.reductions[output], key) for key in ("reduced", "full")
            }
        for number, trace in enumerate(result.traces.get(output, ())):
            arrays[f"{index}.trace.{number}"] = np.array(
                [trace.values, *([] if trace.time is None else [trace.time])]
            )
            header["traces"].setdefault(output, []).append(
                [trace.run, plain(vars(trace.estimate)), trace.replicas]
            )
    return arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}


def load_result(folder: Path, rule: StopRule | None = None) -> Result:
    """Return the result in a folder. The study's stop `rule` serves where the folder does not tell."""
    content = read_json(folder / RESULT, _DOCUMENT, version=VERSION, remedy=_REMEDY)
    try:
        return _restored(folder, content) if "set_aside" in content else _of_version_1(folder, content, rule)
    except FewrunsError as error:
        raise type(error)(f"{error} {_REMEDY}") from error
    except (
        FileNotFoundError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
    ) as error:
        raise Damaged(
            f"the result in {folder} is damaged, or a part of it is gone ({error}). {_REMEDY}"
        ) from error


def _restored(folder: Path, content: Mapping[str, Any]) -> Result:
    with (folder / ARRAYS).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    check_version(header, _ARRAYS_VERSION, folder / ARRAYS)
    content = rejoined(content, arrays.__getitem__)
    inputs, choices, reductions = Inputs(**content["inputs"]), {}, {}
    traces: dict[str, list[RunTrace]] = {}
    for index, output in enumerate(header["names"]):
        if saved := content["surrogates"].get(output):
            scores = Validation(*arrays[f"{index}.held_out"]) if f"{index}.held_out" in arrays else None
            choices[output] = restored_choice(_surrogate(folder, saved), saved["reason"], lambda _: scores)  # noqa: B023
        if saved := content["reductions"].get(output):
            reductions[output] = Reduction.from_dict(
                saved, arrays[f"{index}.reduced"], arrays[f"{index}.full"]
            )
        for number, (label, estimate, replicas) in enumerate(header["traces"].get(output, ())):
            values, *time = arrays[f"{index}.trace.{number}"]
            trace = RunTrace(label, values, time[0] if time else None, estimate_from(estimate), replicas)
            traces.setdefault(output, []).append(trace)
    runs = Runs(inputs.names, _rows(header, arrays))
    if runs.counts != content["runs"]:
        raise ValueError(f"{ARRAYS} has other runs than {RESULT}")
    return replace(_result(folder, content, inputs, runs, choices, reductions), traces=traces)


def _surrogate(folder: Path, saved: Mapping[str, Any]) -> Surrogate:
    """Load a surrogate, with the error that the result states."""
    surrogate = load(folder / saved["path"])
    if isinstance(surrogate, Field):
        surrogate.overall_error = saved["overall_error"]
        return surrogate
    for part, error in zip(surrogate.parts, np.ravel(saved["error"]).tolist(), strict=True):
        part.relative_error = error
    return surrogate


def _rows(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> list[Run]:
    rows = [
        dict(zip(_OF_A_RUN, each, strict=True))
        for each in zip(*(header[key] for key in _OF_A_RUN), strict=True)
    ]
    for index, output in enumerate(header["names"]):
        for key in (key for key in _BY_OUTPUT if f"{index}.{key}" in arrays):
            for row, value in zip(
                arrays[f"{index}.{key}.rows"].tolist(), arrays[f"{index}.{key}"], strict=True
            ):
                rows[row].setdefault(key, {})[output] = value
    return [
        Run(x=x, estimates={name: estimate_from(each) for name, each in estimates.items()}, **row)
        for row, x, estimates in zip(rows, arrays["x"], header["estimates"], strict=True)
    ]


def _result(
    folder: Path,
    content: Mapping[str, Any],
    inputs: Inputs,
    runs: Runs,
    choices: Mapping[str, Choice],
    reductions: Mapping[str, Reduction],
) -> Result:
    setup = Setup(**content.get("setup", {}))
    if inputs.choices:
        runs = Runs(runs.names, [replace(run, chosen=inputs.chosen(run.x)) for run in runs])
    return Result(
        inputs,
        runs,
        {
            name: restored(content["statistics"][name], each.whole.surrogate, setup.seed)
            for name, each in choices.items()
        },
        choices,
        tuple(content["notes"]),
        tuple(content["warnings"]),
        content["met_tolerance"],
        folder,
        reductions,
        Labels(**content.get("labels", {})),
        setup,
        set_aside=content.get("set_aside", {}),
    )


def _of_version_1(folder: Path, content: Mapping[str, Any], rule: StopRule | None) -> Result:
    """Such a folder has no result.npz, so what that would hold comes from runs.csv, the store and refits."""
    inputs, store = Inputs(**content["inputs"]), Store(folder)
    store.load()
    shapes = {name: np.shape(each["mean"]["value"]) for name, each in content["statistics"].items()}
    stored = {run.label: run for each in store.points.values() if (run := Point(each, rule).run(inputs))}
    pairs = [
        (run, stored.get(run.label, run)) for run in migration.runs_of_result(folder, inputs.names, shapes)
    ]
    runs = Runs(inputs.names, [replace(run, estimates=own.estimates, bias=own.bias) for run, own in pairs])
    choices = {
        name: restored_choice(_surrogate(folder, each), each["reason"])
        for name, each in content["surrogates"].items()
    }
    reductions = {}
    for name, saved in content["reductions"].items():
        again = describe(choices[name], Screening.from_dict(saved["screening"]), runs.usable.y(name))
        reductions[name] = Reduction.from_dict(saved, again.reduced, again.full)
    result = _result(folder, content, inputs, runs, choices, reductions)
    if others := bearing(runs, inputs)[1]:
        caution = (
            f"This result is wrong, since {len(others)} of its runs are of other inputs. Run the study again."
        )
        result = replace(result, warnings=(caution, *result.warnings), finished=False)
    return with_traces(result, store, rule)
