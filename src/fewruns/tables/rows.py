"""The rows of a text table to numbers."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tables.cells import looks_numeric, number
from fewruns.tables.header import word_of
from fewruns.tables.layout import BLANKS, Layout, is_comment, readings, split
from fewruns.tables.table import Table, pick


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
        parsed = self._read_regular(text, first_line) if bulk and not self._words else None
        return pick(self.layout.header, self.chosen, *(parsed or self._read_each(text, first_line)))

    def _read_regular(self, text: str, first_line: int) -> tuple[dict[int, Array], Sequence[int]] | None:
        """Read lines that are all plain rows, or return None."""
        import pandas as pd

        layout = self.layout
        if "0" * 12 in text and re.search(r"(?<!\d)0?[.,]0{12,}[1-9]", text):  # pandas would round it to zero
            return None
        if "D" in text:
            text = text.replace("D+", "E+").replace("D-", "E-")
        try:
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if layout.delimiter == BLANKS else layout.delimiter,
                decimal=layout.decimal,
                header=None,
                skip_blank_lines=False,
                low_memory=False,
                na_filter=False,
            )
        except ValueError:
            return None
        checked = {*self._positions, *layout.numeric}
        if frame.shape[1] != layout.header.width or any(frame[i].dtype.kind not in "fi" for i in checked):
            return None
        values = {i: frame[i].to_numpy(dtype=float, copy=True) for i in self._positions}
        return values, range(first_line, first_line + len(frame))

    def _read_each(self, text: str, first_line: int) -> tuple[dict[int, Array], Sequence[int]]:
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
        return dict(zip(self._positions, table.T.copy(), strict=True)), np.array(lines, np.uint32)  # type: ignore[return-value]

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
