"""One cell of text to a number, as Fortran, spreadsheets and people write them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NUM!|VALUE!|REF!|NULL!|NAME\?)")
_MISSING = re.compile(rf"|-|n/?a|null|none|-?nan(\(\w*\))?|\*+|{SPREADSHEET_ERROR.pattern}", re.IGNORECASE)
_BARE = re.compile(r"-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?")
_FORTRAN = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[dq]([-+]?\d+)|([-+]?\d*\.\d+)([-+]\d{3})", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "\u00a0": None, "\u202f": None, "\u2019": None, "'": None})
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d*"),
}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or a small number
_FORMULA = re.compile(r"'*(\s*[-=+@]|[\t\r])")  # how a formula starts, after any marks that guard it


def guarded(text: str) -> str:
    """Return text that a spreadsheet does not take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def number(cell: str, decimal: str = ".") -> float | None:
    """Return the cell's value, NaN for one that is marked as missing, or None for anything else."""
    if decimal == "." and _BARE.fullmatch(cell):
        return float(cell)
    text = cell.strip().translate(_TYPOGRAPHY)
    if _MISSING.fullmatch(text):
        return math.nan
    if _GROUPED[decimal].fullmatch(text):
        text = text.replace("," if decimal == "." else ".", "")
    if "_" in text or (decimal == "," and "." in text):
        return None
    text = text.replace(decimal, ".")
    if fortran := _FORTRAN.fullmatch(text):
        text = "e".join(part for part in fortran.groups() if part)
    try:
        return float(text)
    except ValueError:
        return None


def looks_numeric(cell: str, *, commas: bool = True) -> bool:
    """Say whether a cell is a number with either decimal mark. A missing value is not."""
    value = number(cell)
    if value is None and commas:
        value = number(cell, ",")
    return value is not None and not math.isnan(value)


def decimal_mark(cells: Iterable[str], *, usual: str | None) -> str | None:
    """Return the decimal mark that the cells show, else the `usual` one; None if 1,234 leaves it open."""
    marked = [cell.strip() for cell in cells if ("." in cell or "," in cell) and looks_numeric(cell)]
    clear = [cell for cell in marked if not _EITHER.fullmatch(cell)]
    if clear:
        return "," if 2 * sum(number(cell) is None for cell in clear) > len(clear) else "."
    if any("," in cell for cell in marked):
        return usual if usual == "," else None
    return "." if marked else usual or "."
