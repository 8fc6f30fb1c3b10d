"""A text table that arrives piece by piece, in a known format or a plain one."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from fewruns.errors import InputError
from fewruns.tables.bulk import line_count
from fewruns.tables.dialect import AS_FOUND, BLANKS, DELIMITERS, Dialect, split
from fewruns.tables.formats import FORMATS
from fewruns.tables.formats.reader import Reader
from fewruns.tables.header import Choice
from fewruns.tables.layout import Layout, find_layout
from fewruns.tables.rows import Rows
from fewruns.tables.summaries import without_summaries
from fewruns.tables.table import CUT, Builder, Table

_HEAD = 1 << 16  # characters after which format and layout are final; until then they are found afresh
_LONGEST = 1 << 24  # characters in one line, or above the first row
_SURE = 20  # rows after which a fault is the file's, and no accident of its being unfinished
_QUOTED = re.compile(
    r'(?:^|(?<=[,;\t|]))"(?![,;\t|\n])(?:[^"]|""){0,4000}(?<![,;\t|])"(?=[,;\t|]|$)', re.MULTILINE
)


class Plain(Reader):
    """Any other table: names over rows, whose cells one delimiter parts."""

    def __init__(self, builder: Builder, layout: Layout) -> None:
        super().__init__(builder)
        self._layout, self.rows = layout, Rows(layout, builder)
        for line in layout.titles:
            builder.skip("above the table", line)

    def read(self, text: str, first_line: int) -> None:
        if (above := self._layout.first + 1 - first_line) > 0:
            text, first_line = text.split("\n", above)[-1], first_line + above
        self.rows.read(text, first_line)

    def table(self, *, final: bool) -> Table:
        table = self.builder.table(f"text parted by {DELIMITERS[self._layout.delimiter]}s")
        return without_summaries(table, self.builder.labels)


class TextTable:
    """Feed it text, and ask for the rows so far. A line counts once its end has come."""

    def __init__(self, source: str, choose: Choice, dialect: Dialect = AS_FOUND) -> None:
        self._source, self._choose, self._dialect = source, choose, dialect
        self._head = self._tail = self._recent = ""
        self._next_line = 1
        self._reader: Reader | None = None

    def feed(self, text: str) -> None:
        """Take more text, whose lines end in a line feed."""
        text = _on_single_lines(self._tail + text)
        end = text.rfind("\n") + 1
        whole, self._tail = text[:end], text[end:]
        if max(len(self._tail), len(self._head)) > _LONGEST:
            raise InputError(
                f"{self._source} is no table: {_LONGEST:,} characters pass without a row of numbers."
            )
        if not whole:
            return
        self._recent = (self._recent + whole[-2000:])[-2000:]
        if self._reader is None:
            self._head += whole
            self._reader = self._begun(rows=4) if len(self._head) >= _HEAD else None
            self._head = "" if self._reader else self._head
        else:
            self._reader.read(whole, self._next_line)
        self._next_line += line_count(whole)

    def read_rest(self, path: Path) -> bool:
        """Take all that is left of the file at once, if it is plain enough, and say whether it was."""
        done = isinstance(self._reader, Plain) and self._reader.rows.read_rest(path, self._next_line)
        self._tail = "" if done else self._tail
        return done

    def _begun(self, rows: int) -> Reader | None:
        """Return a reader that has read the head, if that shows a known format or so many rows."""
        head, builder = self._head, Builder(self._source, self._choose, self._dialect)
        formats = FORMATS if self._dialect.delimiter is None else ()
        reader = next((each(builder) for each in formats if each.signature.search(head, 0, _HEAD)), None)
        size = _HEAD
        while reader is None:  # a long preamble, or very wide rows, need a longer look
            layout = find_layout(head[: head.rfind("\n", 0, size) + 1], self._source, self._dialect.delimiter)
            if layout and layout.rows_seen >= (rows if size >= len(head) else 4):
                reader = Plain(builder, layout)
            elif size >= len(head):
                return None
            size *= 4
        reader.read(head, 1)
        return reader

    def so_far(self) -> Table:
        """Return the rows of a file that is still being written."""
        try:
            reader = self._reader or self._begun(rows=1)
            return reader.table(final=False) if reader else Table({})
        except InputError:
            if self._reader or len(re.findall(r"(?m)^ *[-+]?\d[-+.,;\deE \t]*$", self._head)) >= _SURE:
                raise
            return Table({})

    def finish(self, *, may_be_cut: bool, is_cut: bool = False) -> Table:
        """Return all rows. An unended line is left out if it `is_cut`, or `may_be_cut` and plainly is."""
        is_cut = bool(self._tail.strip()) and (is_cut or (may_be_cut and self._tail_is_cut()))
        if self._tail and not is_cut:
            self.feed("\n")
        if (reader := self._reader or self._begun(rows=1)) is None:
            raise InputError(f"{self._source} holds no rows of numbers.")
        if is_cut:
            reader.builder.skip(CUT, self._next_line)
        if not len(table := reader.table(final=True)):
            why = "".join(
                f" It has {count:,} lines {why}." for why, (count, _) in table.account.skipped.items()
            )
            raise reader.missing or InputError(f"{self._source} holds no rows of numbers.{why}")
        return table

    def _tail_is_cut(self) -> bool:
        """Compare the unended line with those before it: it has fewer cells, or breaks their fixed format."""

        def shape(line: str) -> tuple[int, str]:
            cells = split(re.sub(r"[,;|]", " ", line), BLANKS) or [""]
            return len(cells), re.sub(r"\d", "0", cells[-1].partition(".")[2]).replace("-", "+")

        before = {shape(line) for line in self._recent.split("\n")[1:-1][-12:]}
        width, decimals = shape(self._tail)
        if re.search(r"(\d[eEdD]|[-+,;])$", self._tail) or (before and width < min(before)[0]):
            return True
        return len(before) == 1 and self._recent.count("\n") > 13 and len(decimals) < len(min(before)[1])


def _on_single_lines(text: str) -> str:
    """Put each quoted cell that spans lines on its first. Blank lines after it keep the count of lines."""
    if '"' not in text:
        return text
    data = np.frombuffer(text.encode(), np.uint8)
    if not np.any(np.searchsorted(np.flatnonzero(data == ord('"')), np.flatnonzero(data == ord("\n"))) % 2):
        return text
    marked = _QUOTED.sub(lambda cell: cell[0].replace("\n", "\0"), text)
    return "\n".join(line.replace("\0", " ") + "\n" * line.count("\0") for line in marked.split("\n"))
