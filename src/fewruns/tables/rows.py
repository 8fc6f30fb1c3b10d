"""The rows of a text table to numbers."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tables.cells import looks_numeric, number
from fewruns.tables.header import word_of
from fewruns.tables.layout import BLANKS, Layout, is_comment, readings, split
from fewruns.tables.table import Table, pick

_AT_ONCE = 1 << 28  # bytes of a file whose unwanted columns may all be in memory


class Rows:
    """Reads the `chosen` columns from any stretch of whole lines. `above` are the lines before the rows."""

    def __init__(self, layout: Layout, chosen: Mapping[str, Sequence[int]], above: Sequence[str]) -> None:
        self.layout = layout
        self.chosen = chosen
        self._positions = sorted({position for positions in chosen.values() for position in positions})
        self._words = {at: word for key in chosen if (word := word_of(key)) for at in chosen[key]}
        self._repeats = {line.strip() for line in above}

    def read(self, text: str, first_line: int, *, bulk: bool) -> Table:
        """Read lines. `bulk` tries pandas first, which pays for its import only in a large file."""
        table = None
        if bulk:
            plain = text.replace("D+", "E+").replace("D-", "E-") if "D" in text else text
            table = self._read_regular(io.BytesIO(plain.encode()), 0, first_line)
        table = table or self._read_bare(text, first_line)
        return table or pick(self.layout.header, self.chosen, *self._read_each(text, first_line))

    def read_file(self, path: Path) -> Table | None:
        """Read a whole file of plain rows at once, which pandas does on several cores; or return None."""
        narrow = self.layout.header.width <= 2 * len(self._positions)
        if not narrow and path.stat().st_size > _AT_ONCE:
            return None
        return self._read_regular(path, self.layout.first, self.layout.first + 1)

    def _read_regular(self, source: Path | io.BytesIO, skipped: int, first_line: int) -> Table | None:
        import pandas as pd

        layout = self.layout
        if self._words:
            return None
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    source,
                    sep=r"\s+" if layout.delimiter == BLANKS else layout.delimiter,
                    decimal=layout.decimal,
                    header=None,
                    skiprows=skipped,
                    skip_blank_lines=False,
                    na_filter=False,
                )
        except ValueError:
            return None
        checked = {*self._positions, *layout.numeric}
        if frame.shape[1] != layout.header.width or any(frame[i].dtype.kind not in "fi" for i in checked):
            return None
        values = {i: frame[i].to_numpy(dtype=float) for i in self._positions}
        return pick(layout.header, self.chosen, values, range(first_line, first_line + len(frame)))

    def _read_bare(self, text: str, first_line: int) -> Table | None:
        """Read lines that are all full rows of bare numbers, or return None."""
        layout, lines = self.layout, text.rstrip("\n").split("\n")
        if self._words or layout.decimal != "." or not lines[0].strip():
            return None
        try:
            table = np.loadtxt(lines, delimiter=layout.delimiter.strip(" ") or None, comments=None, ndmin=2)
        except ValueError:
            return None
        if table.shape != (len(lines), layout.header.width):
            return None
        values = {at: table[:, at].copy() for at in self._positions}
        return pick(layout.header, self.chosen, values, range(first_line, first_line + len(lines)))

    def _read_each(self, text: str, first_line: int) -> tuple[dict[int, Array], Any]:
        layout = self.layout
        values: list[float] = []
        lines: list[int] = []
        for line_number, line in enumerate(text.split("\n"), first_line):
            cells = split(line, layout.delimiter)
            try:
                if len(cells) != layout.header.width or layout.decimal != "." or "_" in line or self._words:
                    raise ValueError(line)
                float(cells[0])
                values += [float(cells[position]) for position in self._positions]
            except ValueError:
                if not self._holds_data(line, cells, line_number):
                    continue
                values += [self._number(cells, position, line_number) for position in self._positions]
            lines.append(line_number)
        table = np.array(values).reshape(len(lines), len(self._positions))
        return dict(zip(self._positions, table.T.copy(), strict=True)), np.array(lines, np.uint32)

    def _holds_data(self, line: str, cells: Sequence[str], line_number: int) -> bool:
        """Tell a row from a blank line, a comment, a repeated header or a message of the code's."""
        layout, header = self.layout, self.layout.header
        if line.strip() in self._repeats or not re.search(r"\w", line):
            return False
        if is_comment(line) or not any(map(looks_numeric, cells)):
            for names in readings(line, layout.delimiter):
                if names != header.names and sorted(names) == sorted(header.names):
                    self._refuse(line_number, "repeats the names in another order. Split the file there.")
            first = self._positions[0] if self._positions else 0
            return not is_comment(line) and len(cells) > first and all(number(c) is not None for c in cells)
        starts_with_word = 0 in layout.numeric and not looks_numeric(cells[0]) and number(cells[0]) is None
        if len(cells) == header.width and starts_with_word:
            self._refuse(
                line_number,
                f'starts with "{cells[0].strip()}", where the others have a number. Mend or remove it.',
            )
        if len(cells) > header.width or (len(cells) < header.width and layout.delimiter == BLANKS):
            if starts_with_word:
                return False
            self._refuse(
                line_number,
                f"has {len(cells)} cells, but the table has {header.width} columns. Mend or remove it.",
            )
        return not starts_with_word

    def _number(self, cells: Sequence[str], position: int, line_number: int) -> float:
        if position in self._words:
            return float(position < len(cells) and cells[position].strip() == self._words[position])
        if position >= len(cells):
            return math.nan
        value = number(cells[position], self.layout.decimal)
        if value is None:
            seen = f'has "{cells[position].strip()}" in column "{self.layout.header.names[position]}"'
            if looks_numeric(cells[position]):
                self._refuse(
                    line_number,
                    f'{seen}, but the decimal mark elsewhere is "{self.layout.decimal}". '
                    "Use one mark, and none for thousands.",
                )
            if position not in self.layout.numeric:
                self._refuse(line_number, f"{seen}, which holds words. Only a column of numbers can be used.")
            self._refuse(line_number, f"{seen}, which is not a number. Mend it, or leave the cell blank.")
        return value

    def _refuse(self, line_number: int, fault: str) -> NoReturn:
        raise InputError(f"line {line_number} of {self.layout.header.source} {fault}")
