"""The files that a result leaves in its folder."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewruns.files import replacing
from fewruns.report.documents import as_json, plain, result_document, surrogate_paths
from fewruns.runs import Runs

if TYPE_CHECKING:
    from fewruns.result import Result


def as_csv(columns: Mapping[str, Iterable[Any]]) -> str:
    """Return a table at full precision, with blanks for NaN, and no text that passes for a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return None if isinstance(value, float) and math.isnan(value) else value

    text = io.StringIO()
    rows = zip(*(plain(column) for column in columns.values()), strict=True)
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in (columns, *rows))
    return text.getvalue()


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def write_runs(runs: Runs, folder: Path) -> None:
    """Write runs.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / "runs.csv", as_csv(runs.columns()))


def write_result(result: Result, folder: Path) -> None:
    """Write the surrogates and result.json."""
    (folder / "surrogates").mkdir(exist_ok=True)
    for output, path in surrogate_paths(result.choices).items():
        result.surrogates[output].save(folder / path)
    _write(folder / "result.json", as_json(result_document(result)) + "\n")
