"""Results as plain data, for `--json` and result.json."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fewruns.files import plain

if TYPE_CHECKING:
    from fewruns.result import Result
    from fewruns.surrogates.selection import Choice

VERSION = 1


def as_json(content: Mapping[str, Any]) -> str:
    """Return one object, with the format's version."""
    return json.dumps(plain({"version": VERSION, **content}), indent=1)


def surrogate_paths(outputs: Iterable[str]) -> dict[str, str]:
    """Return each output's file in a results folder. Names stay distinct where case is ignored."""
    paths: dict[str, str] = {}
    for output in outputs:
        stem = re.sub(r"[^\w-]+", "_", output).strip("_-")[:60] or "output"
        while f"surrogates/{stem}.npz".lower() in map(str.lower, paths.values()):
            stem += "_"
        paths[output] = f"surrogates/{stem}.npz"
    return paths


def result_document(result: Result) -> dict[str, Any]:
    """Return a study's result."""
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
        "statistics": {name: statistics.to_dict() for name, statistics in result.statistics.items()},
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
    content = json.dumps(plain([result_document(result), result.setup.file, result.finished]), sort_keys=True)
    return f'<meta name="result" content="{hashlib.sha256(content.encode()).hexdigest()[:16]}">'


def _surrogate(choice: Choice) -> dict[str, Any]:
    first, scores = choice.surrogate.parts[0], choice.validation
    return {
        "error": choice.surrogate.error,
        "kind": first.kind,
        "description": first.description,
        "reason": choice.reason,
        "validation": scores
        and {key: getattr(scores, key) for key in ("r2", "coverage", "within_15_percent")},
    }
