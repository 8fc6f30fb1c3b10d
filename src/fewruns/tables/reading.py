"""Any file that holds a table, by the reader that its name calls for."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path, PurePath

from fewruns.errors import InputError
from fewruns.tables.follower import read_text_table
from fewruns.tables.header import Choice, Header
from fewruns.tables.table import Table
from fewruns.tables.variables import SUFFIXES, read_variables

TIME = "\0time"  # the key of a trace's clock, which no column's name can equal
_WORKBOOKS = (".xlsx", ".xlsm")


def is_text(path: PurePath) -> bool:
    """Say whether a file is read as text, and so can be followed as it grows."""
    return path.suffix.lower().partition("#")[0] not in (*SUFFIXES, *_WORKBOOKS)


def read_table(path: str | PathLike[str], choose: Choice, *, may_be_cut: bool = False) -> Table:
    """Read the chosen columns. `book.xlsx#Name` names a sheet. `may_be_cut` is for a job's own output."""
    file = Path(path)
    suffix, _, sheet = file.suffix.partition("#")
    file = file.with_suffix(suffix) if sheet and suffix.lower() in _WORKBOOKS else file
    if not file.is_file():
        raise InputError(
            f"{file} is {'not a regular file' if file.exists() else 'not there'}. Check the path."
        )
    if suffix.lower() in (".xls", ".ods", ".gz", ".zip", ".bz2", ".xz"):
        raise InputError(
            f"{file} is a {suffix} file, which fewruns does not read. Unpack it, or save it as CSV."
        )
    if suffix.lower() in SUFFIXES:
        return read_variables(file, choose)
    if suffix.lower() in _WORKBOOKS:
        from fewruns.tables.workbooks import read_workbook

        return read_workbook(file, choose, sheet or None)
    return read_text_table(file, choose, may_be_cut=may_be_cut)


def named(names: Iterable[str]) -> Choice:
    """Choose columns by name or number."""
    wanted = list(names)
    return lambda header: {name: header.find(name) for name in wanted}


def against_time(names: Iterable[str], time: str | None) -> Choice:
    """Choose columns and, under the key `TIME`, their clock: the named one, or else one that is called so.

    With no names, the only other column is meant. `time="none"` counts samples.
    """
    wanted = list(names)

    def choose(header: Header) -> dict[str, list[int]]:
        clock = header.clock() if time is None else [] if time == "none" else header.find(time)
        others = [name for index, name in enumerate(header.names) if index not in clock]
        if not wanted and len(others) != 1:
            raise InputError(
                f"{header.source} has the columns {', '.join(others[:24])}. Say which to use, with --column."
            )
        chosen = {name: header.find(name) for name in wanted or others}
        for name, positions in chosen.items():
            if positions == clock:
                raise InputError(
                    f'in {header.source}, "{name}" is the time column. Choose another, or set time to "none".'
                )
        return chosen | ({TIME: clock} if clock else {})

    return choose
