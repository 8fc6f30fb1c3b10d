"""A file that grows, read as far as it has been written, without disturbing its writer."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewruns.errors import InputError
from fewruns.tables.decoding import decoder, encoding_of
from fewruns.tables.dialect import AS_FOUND, Dialect
from fewruns.tables.header import TIME, Choice, MissingColumn
from fewruns.tables.reading import PIECE, is_text, read_table
from fewruns.tables.table import CUT, Table
from fewruns.tables.text import TextTable

_SEAL = 256  # bytes at each end of what was read, by which a rewritten file is known
_PATIENCE = 20  # rows without a value, after which a run has blown up from its start
_TELLING = 8  # bytes that tell text from the rest


class Follower:
    """Follows the traces in a file. `rewritten` counts the times that a text file has been begun anew."""

    def __init__(self, path: Path, choose: Choice, dialect: Dialect = AS_FOUND) -> None:
        self.path, self._choose, self._dialect = path, choose, dialect
        self.rewritten = -1
        self.is_text = True
        self._stamp: tuple[int, ...] = ()
        self._latest = self._settled = Table({})
        self._reset()

    def _reset(self) -> None:
        self._text = TextTable(str(self.path), self._choose, self._dialect)
        self._offset, self._seal = 0, b""
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self.rewritten += 1

    def _read_seal(self, file: BinaryIO) -> bytes:
        size = min(_SEAL, self._offset)
        return os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, self._offset - size)

    def update(self, *, final: bool = False) -> bool:
        """Read what is new, and say whether there was any."""
        with self.path.open("rb") as file:
            status, head = os.fstat(file.fileno()), file.read(_TELLING)
            self.is_text = is_text(head)
            if not self.is_text:
                return not final and self._read_again((status.st_size, status.st_mtime_ns))
            if self._read_seal(file) != self._seal:
                self._reset()
            if (
                not final and not self._offset and not head.strip(b"\0")
            ):  # a binary file may get its signature last
                return False
            before, size = file.seek(self._offset), status.st_size
            while data := file.read(min(PIECE, size - self._offset)):
                self._decoder = self._decoder or decoder(encoding_of(data, self.path))
                self._offset += len(data)
                text = self._decoder.decode(data, final=final and self._offset == size)
                self._text.feed(text.replace("\ufeff", ""))
            self._seal = self._read_seal(file)
        return self._offset > before

    def _read_again(self, stamp: tuple[int, ...]) -> bool:
        """Read a binary file whole. Its writer may be at work, so rows count once two readings agree."""
        earlier, count = self._latest, len(self._settled)
        if stamp != self._stamp or count < len(earlier) - 1:
            try:
                self._latest, self._stamp = (
                    read_table(self.path, self._choose, self._dialect, may_be_cut=True),
                    stamp,
                )
            except InputError:
                return False
            shared = min(len(earlier), len(self._latest) - 1)
            waiting = np.arange(len(self._latest)) >= shared
            for key, column in self._latest.columns.items() if shared > 0 else ():
                waiting[:shared] |= ~np.isclose(
                    column[:shared], earlier.columns[key][:shared], 0, 0, equal_nan=True
                )
            if (~(waiting := np.logical_or.accumulate(waiting))).any():
                self._settled = self._latest.without(waiting, CUT)
        return len(self._settled) != count

    def so_far(self) -> Table:
        """Return the whole rows that `update` has found."""
        return begun(self._text.so_far() if self.is_text else self._settled)

    def finish(self, *, killed: bool = False) -> Table:
        """Return all rows. If the writer was `killed`, a record that it may not have ended is left out."""
        self.update(final=True)
        if self.is_text:
            return begun(self._text.finish(may_be_cut=True, is_cut=killed), final=True)
        try:
            table = read_table(self.path, self._choose, self._dialect, may_be_cut=True)
        except InputError as error:
            if isinstance(error, MissingColumn) or not (killed and len(self._settled)):
                raise
            return begun(self._settled, final=True)
        is_last = np.arange(len(table)) == len(table) - 1
        return begun(table.without(is_last & (killed and len(table) > 1), CUT), final=True)


def begun(table: Table, *, final: bool = False) -> Table:
    """Leave out the rows before a trace's first value: a gap there is no sign that the run blew up.

    If the table is `final`, a column without any value keeps them, and is refused where it is used.
    """
    columns = [column for key, column in table.columns.items() if key != TIME and len(column)]
    if not any(np.isnan(column[0]) for column in columns):
        return table
    early = np.any([np.logical_and.accumulate(np.isnan(column)) for column in columns], axis=0)
    return (
        table
        if early.all() and (final or len(table) > _PATIENCE)
        else table.without(early, "before the first value")
    )
