"""A text table that arrives piece by piece."""

from __future__ import annotations

import re

from fewruns.errors import InputError
from fewruns.tables.header import Choice
from fewruns.tables.lammps import LammpsLog, is_lammps_log
from fewruns.tables.layout import find_layout, split
from fewruns.tables.rows import Rows
from fewruns.tables.table import Table, join

_HEAD = 1 << 16  # characters after which a layout is final; until then it is found afresh
_LONGEST = 1 << 24  # characters in one line, or above the first row
_SURE = 20  # rows after which a fault is the file's, and no accident of its being unfinished


class TextTable:
    """Feed it text, and ask for the rows so far. A line counts once its end has come."""

    def __init__(self, source: str, choose: Choice) -> None:
        self._source = source
        self._choose = choose
        self._head = ""
        self._tail = ""
        self._recent = ""
        self._next_line = 1
        self._is_lammps = False
        self._reader: Rows | LammpsLog | None = None
        self._pieces: list[Table] = []

    def feed(self, text: str, *, bulk: bool = False) -> None:
        """Take more text, whose lines end in a line feed."""
        whole, end, self._tail = (self._tail + text).rpartition("\n")
        if max(len(self._tail), len(self._head)) > _LONGEST:
            raise InputError(
                f"{self._source} is no table: {_LONGEST:,} characters pass without a row of numbers."
            )
        if not end:
            return
        self._recent = whole[-2000:]
        if self._reader is None:
            self._head += whole + end
            self._is_lammps = is_lammps_log(self._head[:_HEAD])
            if len(self._head) >= _HEAD or self._is_lammps:
                self._begin(bulk)
        else:
            self._read(whole + end, bulk)

    @property
    def rows(self) -> Rows | None:
        """The reader of the rows, once the layout is known and is that of a plain table."""
        return self._reader if isinstance(self._reader, Rows) else None

    def so_far(self) -> Table:
        """Return the rows of a file that is still being written."""
        if self._reader is None:
            lines = self._head.split("\n")
            layout = None
            try:
                if (layout := find_layout(lines, self._source)) is not None:
                    rows = Rows(layout, self._choose(layout.header), lines[: layout.first])
                    return rows.read("\n".join(lines[layout.first :]), layout.first + 1, bulk=False)
            except InputError:
                if layout is not None and layout.rows_seen >= _SURE and layout.header.rows:
                    raise
        self._pieces = [join(self._pieces)] if self._pieces else []
        return join(self._pieces)

    def finish(self, *, may_be_cut: bool, is_cut: bool = False) -> Table:
        """Return all rows. An unended line is left out if it `is_cut`, or `may_be_cut` and plainly is."""
        if self._tail and not is_cut and not (may_be_cut and self._tail_is_cut()):
            self.feed("\n")
        if self._reader is None:
            self._begin(bulk=False, final=True)
        table = join(self._pieces)
        if not len(table):
            missing = self._reader.missing if isinstance(self._reader, LammpsLog) else None
            raise missing or InputError(f"{self._source} holds no rows of numbers.")
        return table

    def _begin(self, bulk: bool, final: bool = False) -> None:
        head = self._head
        if self._is_lammps:
            self._reader = LammpsLog(self._source, self._choose)
        else:
            size = _HEAD
            while True:  # a long preamble, or very wide rows, need a longer look
                lines = head[:size].split("\n")[:-1]
                layout = find_layout(lines, self._source)
                if size >= len(head) or (layout and layout.rows_seen >= 4):
                    break
                size *= 4
            if layout is None or (layout.rows_seen < 4 and not final):
                return
            self._reader = Rows(layout, self._choose(layout.header), lines[: layout.first])
            self._next_line += layout.first
            head = head[sum(len(line) + 1 for line in lines[: layout.first]) :]
        self._head = ""
        self._read(head, bulk)

    def _read(self, text: str, bulk: bool) -> None:
        if isinstance(self._reader, LammpsLog):
            self._pieces += self._reader.read(text, self._next_line)
        elif self._reader is not None:
            self._pieces.append(self._reader.read(text, self._next_line, bulk=bulk))
        self._next_line += text.count("\n")

    def _tail_is_cut(self) -> bool:
        """Compare the unended line with those before it: it has fewer cells, or breaks their fixed format."""

        def shape(line: str) -> tuple[int, str]:
            cells = split(re.sub(r"[,;|]", " ", line), " ") or [""]
            return len(cells), re.sub(r"\d", "0", cells[-1].partition(".")[2]).replace("-", "+")

        before = {shape(line) for line in self._recent.split("\n")[1:][-12:]}
        width, decimals = shape(self._tail)
        if re.search(r"[-+eEdD,;]$", self._tail) or (before and width < min(before)[0]):
            return True
        return len(before) == 1 and self._recent.count("\n") > 12 and len(decimals) < len(min(before)[1])
