"""What the readers of known formats share."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from fewruns.tables.header import TIME, Header, MissingColumn
from fewruns.tables.layout import Layout
from fewruns.tables.rows import Rows
from fewruns.tables.table import Builder, Table


class Reader(ABC):
    """Reads one format, from whole lines as they arrive. `missing` tells of a column that a part lacked."""

    name: ClassVar[str]
    signature: ClassVar[re.Pattern[str]]

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.missing: MissingColumn | None = None

    @abstractmethod
    def read(self, text: str, first_line: int) -> None:
        """Take more lines."""

    def table(self, *, final: bool) -> Table:
        """Return the rows so far. If they are `final`, no more will come."""
        return self.builder.table(self.name)


class Sections(Reader):
    """A format whose names stand over each stretch of rows, as after each restart.

    The columns may change from one section to the next. A section without the chosen ones is left out.
    """

    is_log: ClassVar[bool] = False

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._rows: Rows | None = None
        self._header: Header | None = None
        self._clock: list[str] | None = None
        self._why = ""

    def open(self, header: Header) -> None:
        """Read the rows that follow under this header."""
        if header == self._header:
            return
        self._header, self._rows, self._why = header, None, "in sections without these columns"
        try:
            clock = [header.names[at] for at in self.builder.choose(header).get(TIME, ())]
        except MissingColumn as error:
            self.missing = error
            return
        if self._clock and clock != self._clock and self.builder.table(self.name).account.rows:
            self._why = f'in sections without the clock "{self._clock[0]}"'
            return
        self._clock, self._rows = clock, Rows(Layout(header), self.builder, decimal=".", log=self.is_log)

    def body(self, text: str, first_line: int) -> None:
        """Read lines of the present section."""
        if text and self._rows is not None:
            self._rows.read(text, first_line)
        elif self._header is not None and (count := len(re.findall(r"(?m)^\s*[-+\d]", text))):
            self.builder.skip(self._why, first_line, count)


def parts(heading: re.Pattern[str], text: str, line: int) -> Iterator[tuple[str, int, re.Match[str] | None]]:
    """Yield each stretch of lines, the number of its first, and the heading that ends it, if one does.

    The pattern begins with the line feed before a heading, which makes the search quick.
    """
    end = 0
    for match in heading.finditer("\n" + text):
        yield text[end : match.start()], line, match
        line, end = line + text.count("\n", end, match.end()), match.end()
    yield text[end:], line, None
