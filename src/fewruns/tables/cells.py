"""One cell to a number, as Fortran, spreadsheets and people write them."""

from __future__ import annotations

import math
import re
from typing import TypeAlias

Cell: TypeAlias = str | float  # a workbook stores a number as one

SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NUM!|VALUE!|REF!|NULL!|NAME\?)")
_MISSING = re.compile(rf"|-+|n/?a|null|none|-?nan(\(\w*\))?|\*+|{SPREADSHEET_ERROR.pattern}", re.IGNORECASE)
_BARE = re.compile(r" *-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)? *")
_FORTRAN = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[dq]([-+]?\d+)|([-+]?\d*\.\d+)([-+]\d{3})", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "\u2014": "-", "\u00a0": None, "\u202f": None, "\u2019": None, "'": None}
)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(([{group}])\d{{3}})(\2\d{{3}})*([{mark}]\d*)?")
    for mark, group in ((".", ", "), (",", ". "))
}
EITHER = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*%?\s*")  # a thousand and more, or a small number
_FORMULA = re.compile(r"'*(\s*[-=+@]|[\t\r])")  # how a formula starts, after any marks that guard it


def guarded(text: str) -> str:
    """Return text that a spreadsheet does not take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def number(cell: Cell, decimal: str = ".") -> float | None:
    """Return the cell's value, NaN for one that is marked as missing, or None for anything else."""
    if not isinstance(cell, str) or (decimal == "." and _BARE.fullmatch(cell)):
        return float(cell)
    text = cell.strip().translate(_TYPOGRAPHY)
    if _MISSING.fullmatch(text):
        return math.nan
    unit = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if grouped := _GROUPED[decimal].fullmatch(text):
        text = text.replace(grouped[2], "")
    if "_" in text or (decimal == "," and "." in text):
        return None
    text = text.replace(decimal, ".")
    if fortran := _FORTRAN.fullmatch(text):
        text = "e".join(part for part in fortran.groups() if part)
    try:
        return float(text) / unit
    except ValueError:
        return None


def is_number(cell: Cell) -> bool:
    """Say whether a cell is a number with either decimal mark. A missing value is not."""
    value = number(cell)
    value = number(cell, ",") if value is None else value
    return value is not None and not math.isnan(value)


def is_word(cell: Cell) -> bool:
    """Say whether a cell is neither a number nor a missing value."""
    return number(cell) is None and number(cell, ",") is None


def as_text(cell: Cell) -> str:
    """Return a cell as it is shown."""
    return " ".join(cell.split()) if isinstance(cell, str) else f"{cell:.15g}"
