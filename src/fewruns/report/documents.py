"""Results as plain data, for `--json` and result.json."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fewruns.files import plain, set_apart

if TYPE_CHECKING:
    from fewruns.result import Result
    from fewruns.surrogates.selection import Choice

VERSION = 1


def as_json(content: Mapping[str, Any]) -> str:
    """Return one object, with the format's version."""
    return json.dumps(plain({"version": VERSION, **content}), indent=1)


def _stems(outputs: Iterable[str]) -> dict[str, str]:
    """Return each output's name as that of a file. Names stay distinct where case is ignored."""
    stems: dict[str, str] = {}
    for output in outputs:
        stem = re.sub(r"[^\w-]+", "_", output).strip("_-")[:60] or "output"
        while stem.lower() in map(str.lower, stems.values()):
            stem += "_"
        stems[output] = stem
    return stems


def surrogate_paths(outputs: Iterable[str]) -> dict[str, str]:
    """Return the file of each output's surrogate in a results folder."""
    return {output: f"surrogates/{stem}.npz" for output, stem in _stems(outputs).items()}


def field_paths(result: Result) -> dict[str, str]:
    """Return the file of each field's statistics."""
    stems = _stems(result.choices) if result.folder and result.finished else {}
    return {name: f"fields/{stem}.nc" for name, stem in stems.items() if result.is_field(name)}


def result_document(result: Result, arrays: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return a study's result. A long array is only named, and put into `arrays` under that name."""

    def keep(path: str, array: Any) -> str:
        ({} if arrays is None else arrays)[path] = array
        return path

    return plain(set_apart(_content(result), keep))  # type: ignore[no-any-return]


def _content(result: Result) -> dict[str, Any]:
    paths = surrogate_paths(result.choices) if result.folder and result.finished else {}
    failed = [run for run in result.runs if run.status == "failed"]
    return {
        "runs": result.runs.counts,
        "simulated_time": result.simulated_time,
        "met_tolerance": result.met_tolerance,
        "inputs": result.inputs.describe(),
        "surrogates": {
            name: {"path": paths.get(name), **_surrogate(choice)} for name, choice in result.choices.items()
        },
        "statistics": {name: statistics.content() for name, statistics in result.statistics.items()},
        "fields": field_paths(result),
        "reductions": {name: reduction.to_dict() for name, reduction in result.reductions.items()},
        "failures": [
            {"run": run.label, "inputs": result.inputs.arguments(run.x), "reason": run.reason}
            for run in failed
        ],
        "missing": {
            name: {run.label: run.missing[name] for run in runs} for name, runs in result.runs.missing.items()
        },
        "set_aside": result.set_aside,
        "notes": result.notes,
        "warnings": result.warnings,
        "setup": {key: getattr(result.setup, key) for key in ("seed", "tolerance", "facts", "readings")},
        "labels": vars(result.labels),
    }


def mark_of(result: Result) -> str:
    """Return the line by which a report is known to be of this result."""
    coordinates = [
        each.sum()
        for own in result.labels.coordinates.values()
        for each in own.values()
        if hasattr(each, "sum")
    ]
    content = json.dumps(
        plain([result_document(result), coordinates, result.setup.file, result.finished]), sort_keys=True
    )
    return f'<meta name="result" content="{hashlib.sha256(content.encode()).hexdigest()[:16]}">'


def _surrogate(choice: Choice) -> dict[str, Any]:
    surrogate, scores = choice.surrogate, choice.validation
    return {
        "error": surrogate.error,
        "overall_error": surrogate.overall_error,
        "kind": surrogate.parts[0].kind,
        "description": surrogate.description,
        "reason": choice.reason,
        "validation": scores
        and {key: getattr(scores, key) for key in ("r2", "coverage", "within_15_percent")},
    }
