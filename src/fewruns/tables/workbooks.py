"""Excel workbooks."""

from __future__ import annotations

import csv
import io
import zipfile
from pathlib import Path

from fewruns.errors import InputError, check_choice, listing
from fewruns.tables.header import Choice
from fewruns.tables.table import Table
from fewruns.tables.text import TextTable

_LARGEST = 1 << 30  # bytes, unpacked


def read_workbook(path: Path, choose: Choice, sheet: str | None) -> Table:
    """Read the named sheet, or else the one that has the columns."""
    sheets = _sheets_as_text(path)
    if sheet is not None:
        check_choice(f"the sheet of {path}", sheet, sheets)
        sheets = {sheet: sheets[sheet]}
    tables, faults = {}, []
    for name, text in sheets.items():
        reader = TextTable(f"{path}#{name}", choose)
        try:
            reader.feed(text)
            tables[name] = reader.finish(may_be_cut=False)
        except InputError as fault:
            faults.append((len(text), fault))
    if len(tables) > 1:
        raise InputError(
            f"the sheets {listing(tables)} all have these columns. Name one, as {path}#{next(iter(tables))}."
        )
    if not tables:
        raise max(faults, key=lambda entry: entry[0])[1]
    return next(iter(tables.values()))


def _sheets_as_text(path: Path) -> dict[str, str]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _LARGEST:
                raise InputError(f"{path} unpacks to over {_LARGEST >> 20} MB. Save the sheet as CSV.")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path} is not an .xlsx workbook ({error}). Save it again, or as CSV.") from error
    texts = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        text = io.StringIO()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            [" ".join(cell.split()) if isinstance(cell, str) else cell for cell in row]
            for row in sheet.iter_rows(values_only=True)
        )
        texts[sheet.title] = text.getvalue()
    book.close()
    return texts
