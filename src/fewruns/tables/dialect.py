"""What a user may have to say about a file, and how a line parts into cells."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass

from fewruns.errors import InputError, check_choice
from fewruns.tables.cells import SPREADSHEET_ERROR

BLANKS = " "
DELIMITERS = {
    "\t": "tab",
    ";": "semicolon",
    "|": "bar",
    ",": "comma",
    BLANKS: "blank",
}  # the first wins a tie
COMMENTS = ("#", "%", "!", "@", "//", "&")
_DATE_AND_TIME = re.compile(r"(?<=\d[-./]\d\d)((?:\d\d)?) (?=\d\d?:\d\d)")
# In Fortran's fixed widths, a minus sign may take the place of the blank before its number.
_MINUS = re.compile(r"(?<=[\d.])-(?=\d*\.\d)")
_TOUCHING = re.compile(r"(?<!\S)[-+]?[\d.]+(?:[eEdD][-+]?\d+)?(?:-\d*\.\d+(?:[eEdD][-+]?\d+)?)+(?!\S)")
_REMARK = re.compile(rf" (?!{SPREADSHEET_ERROR.pattern})#.*")
_BRACKETS = str.maketrans("()", "  ")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The `decimal` mark, the `delimiter` of cells, and the order of `dates`. Each is found unless given."""

    decimal: str | None = None
    delimiter: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal is "{self.decimal}", but must be "." or ",".')
        if self.delimiter is not None and self.delimiter not in DELIMITERS:
            marks = {name: mark for mark, name in DELIMITERS.items()}
            check_choice("delimiter", self.delimiter, marks)
            object.__setattr__(self, "delimiter", marks[self.delimiter])
        if self.dates is not None:
            check_choice("dates", self.dates, ("dmy", "mdy"))


AS_FOUND = Dialect()


def option(name: str, value: str) -> str:
    """Return how an option is given, in a command and elsewhere."""
    return f'--{name} "{value}" ({name} = "{value}" in Python or a study file)'


def is_comment(line: str) -> bool:
    """Say whether a line begins as a comment does. A spreadsheet's #VALUE! is a cell."""
    text = line.lstrip(' \t"')
    return text.startswith(COMMENTS) and not SPREADSHEET_ERROR.match(text)


def split(line: str, delimiter: str) -> list[str]:
    """Return a line's cells. Among blanks, brackets are dropped, and a date keeps its time of day."""
    if delimiter == BLANKS:
        line = _DATE_AND_TIME.sub(r"\1T", line) if ":" in line else line
        if _MINUS.search(line):
            line = _TOUCHING.sub(lambda numbers: _MINUS.sub(" -", numbers[0]), line)
        if '"' not in line:
            line = _REMARK.sub("", line.strip()) if " #" in line else line
            return (line.translate(_BRACKETS) if "(" in line else line).split()
        line = line.replace("\t", " ")
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell too long to be one
        return [line]
