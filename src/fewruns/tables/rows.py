"""The lines of a table to rows of numbers. Each other line is accounted for, or refused."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tables import summaries
from fewruns.tables.bulk import Bulk, by_numpy, by_pandas, is_for_pandas, whole_file
from fewruns.tables.cells import Cell, as_text, is_number, is_word, number
from fewruns.tables.clocks import is_date
from fewruns.tables.decimals import Decimals
from fewruns.tables.dialect import BLANKS, is_comment, option, split
from fewruns.tables.header import TIME
from fewruns.tables.layout import Layout, Row, readings
from fewruns.tables.table import Builder, is_text

MESSAGES, COMMENTS, NAMES = "of other text", "of comments", "of repeated names"
_REMEMBERED = 1000  # lines
_CLOSE_LOOK = 1 << 16  # characters that are read cell by cell while the decimal mark is open


class Rows:
    """Reads the chosen columns of any stretch of a table into a builder.

    In a `log`, any line that is no row is a message of the code's. Elsewhere it may be a broken row.
    """

    def __init__(
        self, layout: Layout, builder: Builder, *, decimal: str | None = None, log: bool = False
    ) -> None:
        self._layout, self._header, self._builder, self._is_log = layout, layout.header, builder, log
        self._chosen = builder.choose(layout.header)
        self._decimals = Decimals(decimal or builder.dialect.decimal, layout.delimiter)
        self._wanted: list[Any] = list(
            {
                (at,) if is_text(key, at, self._header) else at
                for key, own in self._chosen.items()
                for at in own
            }
        )
        self._numeric = [at for at in range(self._header.width) if at not in self._header.worded]
        self._names = [name for name in self._header.names if not name.isdecimal()]
        self._label = self._header.label_column(self._chosen)
        self._title = 0  # the latest line of other text
        self._percent: dict[int, bool] = {}  # whether each column's first number was a percentage
        self._shapes: set[str] = set()  # of the labels so far
        self._after_blank = False
        self._is_regular = True  # no line so far has been odd, or has had a gap
        self._total = 0  # characters so far
        self._skipped: dict[str, str] = {}  # the reasons for some lines, which restarts repeat

    def read(self, text: str, first_line: int, *, stride: int = 1) -> None:
        """Read whole lines. With a `stride`, each stands for so many lines of the file."""
        if self._decimals.mark is None:
            cells = split(text[: text.find("\n")], self._layout.delimiter)
            if len(cells) == self._header.width and not is_comment(cells[0]):
                self._decimals.learn(cells[at] for at in self._numeric)
        parting = self._layout.delimiter
        while self._decimals.mark is None and ("." in text or ('"' if parting == "," else ",") in text):
            end = text.find("\n", _CLOSE_LOOK) + 1 or len(text)
            self._builder.settle()
            self._read_each(text[:end], first_line)
            text, first_line = text[end:], first_line + text.count("\n", 0, end)
        self._total += len(text)
        task = text, self._layout, self._decimals.mark or ".", self._wanted
        if stride > 1 or any(self._percent.values()):
            self._builder.settle()
            self._read_each(text, first_line, stride)
        elif is_for_pandas(len(text), self._total):
            self._builder.defer(partial(by_pandas, *task), partial(self._take, text, first_line))
        elif text:
            self._builder.settle()
            self._take(text, first_line, by_numpy(*task))

    def read_rest(self, path: Path, first_line: int) -> bool:
        """Read a file from this line on, if that can be done at once, and say whether it could."""
        self._builder.settle()
        if self._decimals.mark is None or not self._is_regular:
            return False
        if bulk := whole_file(path, first_line - 1, self._layout, self._decimals.mark, self._wanted):
            self._take("", first_line, bulk)
        return bulk is not None

    def _read_each(self, text: str, first_line: int, stride: int = 1) -> None:
        self._add(*self._of_lines(zip(count(first_line, stride), text.split("\n")[:-1])))

    def _take(self, text: str, first_line: int, bulk: Bulk | None) -> None:
        """Add plain rows, and in their places those of the odd lines that prove to be rows."""
        has_gap = bulk and any(
            column.dtype == float and np.isnan(column).any() for column in bulk.values.values()
        )
        self._is_regular = self._is_regular and bulk is not None and not bulk.odd and not has_gap
        if bulk is None or (text and self._decimals.may_hide_thousands(bulk.values.values())):
            return self._read_each(text, first_line)
        rows = bulk.rows
        plain = (
            range(first_line, first_line + len(rows))
            if isinstance(rows, range)
            else (rows + first_line).astype(np.uint32)
        )
        if 0 in self._header.worded and not self._shapes:
            self._shapes.update(
                _shape(split(line, self._layout.delimiter)) for line in text[:2000].split("\n")
            )
        values, lines = (
            self._of_lines((first_line + at, line) for at, line in bulk.odd.items())
            if bulk.odd
            else ({}, np.zeros(0))
        )
        if not len(lines):
            return self._add(bulk.values, plain)
        places = np.searchsorted(plain, lines)
        merged = {key: np.insert(bulk.values[key], places, own) for key, own in values.items()}
        return self._add(merged, np.insert(plain, places, lines))

    def read_cells(self, rows: Iterable[tuple[int, Row]]) -> None:
        """Read the rows of a sheet, each with its number."""
        self._add(*self._converted({line: row for line, row in rows if self._is_row(line, row, "")}))

    def _add(self, values: Mapping[Any, Array], lines: Any) -> None:
        self._builder.add(self._header, self._chosen, values, lines)

    def _of_lines(self, lines: Iterable[tuple[int, str]]) -> tuple[dict[Any, Array], Array]:
        parted = [
            (line, text, [] if text in self._skipped else split(text, self._layout.delimiter))
            for line, text in lines
        ]
        if 0 in self._header.worded:
            self._shapes.update(_shape(cells) for _, _, cells in parted)
        return self._converted(
            {line: cells for line, text, cells in parted if self._is_row(line, cells, text)}
        )

    def _converted(self, rows: Mapping[int, Row]) -> tuple[dict[Any, Array], Array]:
        def column(at: int) -> list[Cell]:
            return [row[at] if at < len(row) else "" for row in rows.values()]

        columns = {at: column(at) for at in self._wanted if isinstance(at, int)}
        self._decimals.learn(cell for at in self._numeric for cell in column(at))
        self._decimals.check(columns, self._header.names, self._header.source)
        values: dict[Any, Array] = {
            at: np.array([self._number(cell, at, line) for line, cell in zip(rows, own, strict=True)], float)
            for at, own in columns.items()
        }
        for key in (each for each in self._wanted if isinstance(each, tuple)):
            values[key] = np.array([as_text(cell) for cell in column(key[0])], object)
            for line, cell in zip(rows, values[key], strict=True) if self._chosen.get(TIME) == [*key] else ():
                if not is_date(cell):
                    self._refuse(line, f'has "{cell}" as its time, which is no number, date or time of day.')
        return values, np.array([*rows], np.uint32)

    def _is_row(self, line: int, cells: Row, text: str) -> bool:
        """Tell a row from a blank line, a comment, a repeated header, a summary or a message."""
        header, after_blank = self._header, self._after_blank
        if text in self._skipped:
            self._after_blank = False
            return self._skip(self._skipped[text], line)
        self._after_blank = not text.strip(' \t,;|"') and not any(map(as_text, cells))
        if self._after_blank:
            return False
        first = as_text(cells[0]) if cells else ""
        if len(cells) == header.width and first[:1].isdigit() and not is_word(first) and not self._is_log:
            return not self._is_summary(line, cells)
        inside = [cells[at] for at in self._numeric if at < len(cells)]
        numbers, words = sum(map(is_number, inside)), sum(map(is_word, inside))
        fits = len(cells) >= (self._layout.cells or header.width) and not any(
            map(as_text, cells[header.width :])
        )
        if text.strip() in self._layout.above or [as_text(cell) for cell in cells] in header.rows:
            if self._title == line - 1 and self._layout.titles and TIME not in self._chosen:
                self._refuse(line, "begins another table, under a title of its own. Split the file there.")
            return self._skip(NAMES if not is_comment(text) else COMMENTS, line, text)
        if is_comment(text) and not (
            numbers > words and 2 * len(cells) > header.width and self._is_label(text, cells)
        ):
            self._check_names(line, text, strict=False)
            return self._skip(COMMENTS, line, text)
        self._title = self._title if numbers else line
        if self._is_log:
            return (fits and not words) or self._skip(MESSAGES, line)
        if not numbers and (
            words or not (fits or any(map(as_text, inside))) or re.fullmatch(r"[\W_]+", text)
        ):
            self._check_names(line, text or "\t".join(map(as_text, cells)), strict=after_blank and fits)
            return self._skip(MESSAGES, line)
        if self._is_summary(line, cells):
            return False
        begins_with_word = 0 in self._numeric and is_word(cells[0])
        if not fits and (begins_with_word or (0 in header.worded and 2 * words >= len(inside))):
            return self._skip(MESSAGES, line)
        if begins_with_word and (self._layout.delimiter == BLANKS or header.width < 3):
            self._refuse(line, f'starts with "{first}", where the others have a number. Mend or remove it.')
        if not fits and not self._may_be_short(cells):
            self._refuse(
                line, f"has {len(cells)} cells, but the table has {header.width} columns. Mend that."
            )
        return True

    def _may_be_short(self, cells: Row) -> bool:
        """A row may end before its notes or its outputs. Otherwise a lost cell may have shifted the rest."""
        lacking = set(range(len(cells), self._header.width))
        if not lacking or self._layout.delimiter == BLANKS:
            return bool(lacking) and lacking <= self._header.worded
        return lacking <= {*self._header.worded, *self._wanted}

    def _is_label(self, text: str, cells: Row) -> bool:
        """Say whether a line begins with a label such as "#3", and is no row that was commented out."""
        if 0 not in self._header.worded or not re.match(r'"?#\S', text):
            return False
        return text.startswith('"') or _shape(cells)[1:] not in self._shapes

    def _is_summary(self, line: int, cells: Row) -> bool:
        """Skip a summary whose label stands among numbers. Note any other, for the numbers to decide."""
        first = as_text(cells[0])
        if 0 not in self._header.worded and summaries.LABEL.fullmatch(first):
            self._builder.labels[line] = first
            return not self._skip(summaries.REASON, line)
        if self._label is not None and self._label < len(cells):
            self._builder.labels[line] = as_text(cells[self._label])
        return False

    def _check_names(self, line: int, text: str, *, strict: bool) -> None:
        """Refuse the names of another table, whose rows would pass for this one's."""
        own = self._names
        if not strict and not any(name in text for name in own):
            return
        for names in readings(text, self._layout.delimiter):
            names = [name for name in names if name]
            shared = len({*names} & {*own})
            if names != own and len(names) == len(own) > 1 and (strict or 2 * shared >= len(own)):
                how = "repeats the names in another order" if shared == len(own) else "begins another table"
                self._refuse(line, f"{how}. Split the file there.")

    def _skip(self, reason: str, line: int, text: str = "") -> bool:
        if text and len(self._skipped) < _REMEMBERED:
            self._skipped[text] = reason
        self._builder.skip(reason, line)
        return False

    def _number(self, cell: Cell, at: int, line: int) -> float:
        value = number(cell, mark := self._decimals.mark or ".")
        if isinstance(cell, str) and value and not math.isnan(value):
            if self._percent.setdefault(at, "%" in cell) != ("%" in cell):
                self._refuse(
                    line, f"{self._seen(cell, at)}, where only some cells are percentages. Use one form."
                )
        elif value is None:
            if is_number(cell):
                other = option("decimal", "," if mark == "." else ".")
                cause = f'but the decimal mark elsewhere is "{mark}". Use one mark, or give {other}.'
            elif at in self._header.worded:
                cause = "which holds words. Only a column of numbers can be used."
            else:
                cause = "which is not a number. Mend it, or leave the cell blank."
            self._refuse(line, f"{self._seen(cell, at)}, {cause}")
        return value

    def _seen(self, cell: Cell, at: int) -> str:
        return f'has "{as_text(cell)[:60]}" in column "{self._header.names[at]}"'

    def _refuse(self, line: int, fault: str) -> NoReturn:
        raise InputError(f"{self._builder.unit} {line} of {self._header.source} {fault}")


def _shape(cells: Sequence[Cell]) -> str:
    return summaries.shape_of(as_text(cells[0])) if cells else ""
