"""The files that a result leaves in its folder."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewruns.files import replacing
from fewruns.report.documents import as_json, plain, result_document, surrogate_paths
from fewruns.runs import Run, Runs
from fewruns.tables.cells import guarded, unguarded

if TYPE_CHECKING:
    from fewruns.result import Result

REPORT = "report.html"
GENERATOR = '<meta name="generator" content="fewruns">'
# Where a spreadsheet may split a line, whichever delimiter it goes by.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def as_csv(columns: Mapping[str, Iterable[Any]]) -> str:
    """Return a table at full precision, with blanks for NaN, and no text that passes for a formula."""

    def cell(value: Any) -> str:
        if not isinstance(value, str):
            return "" if value is None else str(value)
        text = guarded(value)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    rows = zip(*(plain(column) for column in columns.values()), strict=True)
    return "".join(",".join(map(cell, row)) + "\n" for row in (columns, *rows))


def write_text(path: Path, text: str) -> None:
    """Write a file as UTF-8, whole or not at all."""
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def write_runs(runs: Runs, folder: Path) -> None:
    """Write runs.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "runs.csv", as_csv(runs.columns()))


def read_back_runs(folder: Path, names: Sequence[str], shapes: Mapping[str, tuple[int, ...]]) -> Runs:
    """Undo `write_runs`. Columns go by position, since one whose name was taken has been given another."""
    with (folder / "runs.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = ([unguarded(cell) for cell in row] for row in csv.reader(file) if row)
    numbers = np.array([[float(cell or "nan") for cell in row[1:-4]] for row in rows])
    titles, at = header[1:-4], len(names)
    spare = len(titles) - at - sum(int(np.prod(shape)) for shape in shapes.values())
    values: dict[str, Any] = {}
    errors: dict[str, Any] = {}
    for output, shape in shapes.items():
        size = int(np.prod(shape))
        values[output], at = numbers[:, at : at + size].reshape(-1, *shape), at + size
        if spare >= size and re.fullmatch(rf"{re.escape(output)}_sem(\[0\])?_*", titles[at]):
            errors[output], at, spare = (
                numbers[:, at : at + size].reshape(-1, *shape),
                at + size,
                spare - size,
            )

    def run(index: int, row: Sequence[Any]) -> Run:
        status, simulated, seconds, reason = row[-4:]
        outputs, sem = (
            {name: column[index] for name, column in each.items() if status != "failed"}
            for each in (values, errors)
        )
        x = numbers[index, : len(names)]
        return Run(
            row[0],
            x,
            status,
            outputs,
            sem,
            simulated_time=float(simulated),
            seconds=float(seconds),
            reason=reason,
        )

    return Runs(tuple(names), [run(index, row) for index, row in enumerate(rows)])


def write_result(result: Result, folder: Path) -> None:
    """Write the surrogates and result.json, and remove our report of an earlier result."""
    (folder / "surrogates").mkdir(exist_ok=True)
    for output, path in surrogate_paths(result.choices).items():
        result.surrogates[output].save(folder / path)
    write_text(folder / "result.json", as_json(result_document(result)) + "\n")
    if (report := folder / REPORT).is_file() and GENERATOR.encode() in report.read_bytes():
        report.unlink()
