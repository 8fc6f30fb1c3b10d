"""The files that a result leaves in its folder."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fewruns.files import plain, replacing
from fewruns.runs import Runs
from fewruns.tables.cells import guarded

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
