"""Format version 1 of a results folder, turned into version 2 as it is read.

Nothing is rewritten for it. A record stays as it is until its run goes on, so study.json keeps what version 1
had said once for all runs: the digests of their model and of their outputs.
"""

from __future__ import annotations

import contextlib
import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.digests import model_digest, reader_digest
from fewruns.files import Damaged, read_json
from fewruns.runs import Run, Runs
from fewruns.tables.cells import unguarded

_OF_OUTPUT = re.compile(r"outputs\.(.*)|.* \(used by outputs\.(.*)\)", re.DOTALL)
_CLOCK_STEP = 1.0  # seconds; some file systems keep no finer times


def upgrade_study(about: dict[str, Any]) -> None:
    """Part the digests of how a run is made from those of how its outputs are read."""
    making: dict[str, str] = {}
    reading: dict[str, dict[str, str]] = {}
    for part, value in about["model"].items():
        if match := _OF_OUTPUT.fullmatch(part):
            reading.setdefault(match[1] or match[2], {})[part] = value
        else:
            making[part] = value
    read_by = {name: reader_digest(parts) for name, parts in reading.items()}
    about |= {"model": making, "accepted": {}, "distributions": {}}
    about["version 1"] = {"model": model_digest(making), "read_by": read_by}


def upgrade_record(content: dict[str, Any], own: str, about: Mapping[str, Any]) -> None:
    """Give a record, whose folder of our files is `own`, the digests that its study had."""
    content |= about.get("version 1", {})
    if content.get("read_by") and "ending" in content:
        with contextlib.suppress(OSError, Damaged):
            launch = read_json(f"{own}/launch.json", {"restarted": bool})
            content["relaunched"] = launch["restarted"]
            content["stalled"] = "did not make the trace longer" in content["reason"]
            content["unchecked"] = (
                launch["restarted"] and not content["reason"] and launch.get("asked") != "halt"
            )


def untouched_files(launch: Mapping[str, Any], own: Path, stamps: Mapping[str, Sequence[int]]) -> list[str]:
    """Return the files that a restart did not write, by their age, since no list of them was kept."""
    began = min(launch["at"], (own / "launch.json").stat().st_mtime) - _CLOCK_STEP
    return [name for name, (_, changed) in stamps.items() if changed / 1e9 < began]


def runs_of_result(folder: Path, names: Sequence[str], shapes: Mapping[str, tuple[int, ...]]) -> Runs:
    """Return a result's runs, which only runs.csv held. A title that was taken there ends in underscores."""
    with (folder / "runs.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = ([unguarded(cell) for cell in row] for row in csv.reader(file) if row)
    numbers = np.array([[float(cell or "nan") for cell in row[1:-4]] for row in rows])
    titles = [title.rstrip("_") for title in header[1:-4]]
    others = [*names, *(name + "[0]" * len(shape) for name, shape in shapes.items())]
    values: dict[str, Any] = {}
    errors: dict[str, Any] = {}
    at = len(names)
    for output, shape in shapes.items():
        title, size = f"{output}_sem" + "[0]" * len(shape), int(np.prod(shape))
        has_errors = titles.count(title) > [name.rstrip("_") for name in others].count(title)
        for columns in [values, errors] if has_errors else [values]:
            columns[output], at = numbers[:, at : at + size].reshape(len(rows), *shape), at + size

    def run(index: int, row: Sequence[Any]) -> Run:
        status, simulated, seconds, reason = row[-4:]
        outputs, sem = (
            {name: column[index] for name, column in each.items() if status != "failed"}
            for each in (values, errors)
        )
        x, cost = (
            numbers[index, : len(names)],
            {"simulated_time": float(simulated), "seconds": float(seconds)},
        )
        return Run(row[0], x, status, outputs, sem, reason=reason, **cost)  # type: ignore[arg-type]

    return Runs(tuple(names), [run(index, row) for index, row in enumerate(rows)])
