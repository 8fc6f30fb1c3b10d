"""Workbooks of Excel and LibreOffice, read as cells."""

from __future__ import annotations

import datetime
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.errors import InputError, check_choice, listing
from fewruns.tables.cells import Cell, as_text, is_number
from fewruns.tables.dialect import Dialect
from fewruns.tables.header import Choice
from fewruns.tables.layout import arrange
from fewruns.tables.rows import Rows
from fewruns.tables.summaries import without_summaries
from fewruns.tables.table import Builder, Table

_LARGEST = 1 << 30  # bytes, unpacked
_MOST_CELLS = 50_000_000  # in the rectangle that a sheet uses
_SAMPLE = 200  # rows that decide the layout
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FORMULA = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')


def read_workbook(path: Path, choose: Choice, dialect: Dialect, sheet: str | None) -> Table:
    """Read the named sheet, or else the one that has the columns."""
    import python_calamine

    uncomputed = _inspect(path)
    try:
        with path.open("rb") as file:
            book = python_calamine.load_workbook(file)
        if sheet is not None:
            check_choice(f"the sheet of {path}", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{path} is no workbook that can be read ({error}). Save it again, or as CSV."
        ) from error
    tables, faults = {}, []
    for name, rows in sheets.items():
        try:
            tables[name] = _table(
                [[*map(_cell, row)] for row in rows], Builder(f"{path}#{name}", choose, dialect, "row")
            )
        except InputError as fault:
            faults.append((len(rows), fault))
    if len(tables) > 1:
        raise InputError(
            f"the sheets {listing(tables)} all have these columns. Name one, as {path}#{next(iter(tables))}."
        )
    if not tables:
        raise max(faults, key=lambda entry: entry[0])[1]
    (table,) = tables.values()
    columns = (column for column in table.columns.values() if column.dtype == float)
    if uncomputed and any(np.count_nonzero(~(np.abs(column) > 0)) for column in columns):
        raise InputError(
            f"the formulas of {path}, as in cell {uncomputed}, have no stored values, since the program that "
            "wrote it does not compute them. Open it in a spreadsheet program, and save it again."
        )
    return table


def _inspect(path: Path) -> str:
    """Refuse a workbook that is too large, and return the first cell of formulas that were never computed."""
    if not zipfile.is_zipfile(path):
        return ""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _LARGEST:
            raise InputError(f"{path} unpacks to over {_LARGEST >> 20} MB. Save the sheet as CSV.")
        formulas = []
        for text in (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/s")):
            if extent := _EXTENT.search(text, 0, 4000):
                width = sum((letter - 64) * 26**place for place, letter in enumerate(extent[1][::-1]))
                if width * int(extent[2]) > _MOST_CELLS:
                    raise InputError(
                        f"a sheet of {path} reaches to cell {(extent[1] + extent[2]).decode()}, but the "
                        f"limit is {_MOST_CELLS:,} cells. Delete what is stray, or save the table as CSV."
                    )
            formulas += _FORMULA.findall(text) if b"<f" in text else []
    # Libraries that write workbooks store nothing for a formula, or 0.
    return formulas[0][0].decode() if formulas and all(value in (b"", b"0") for _, value in formulas) else ""


def _cell(value: Any) -> Cell:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if isinstance(value, str) else float(value)


def _table(rows: list[list[Cell]], builder: Builder) -> Table:
    sample = [row for row in rows[:_SAMPLE] if any(map(is_number, row))][-60:]
    layout = sample and arrange(
        len(rows), rows.__getitem__, lambda at: [[*map(as_text, rows[at])]], sample, builder.source, "\t"
    )
    if not layout:
        raise InputError(f"{builder.source} holds no rows of numbers.")
    for line in layout.titles:
        builder.skip("above the table", line)
    Rows(layout, builder).read_cells(enumerate(rows[layout.first :], layout.first + 1))
    return without_summaries(builder.table("a workbook"), builder.labels)
