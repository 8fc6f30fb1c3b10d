"""Grace's .xvg, as GROMACS writes it: `@` lines with the labels, and sets of rows that each end in `&`.

A set has the time and one or more curves. The legends s0, s1, … count the curves of all sets.
"""

from __future__ import annotations

import re

import numpy as np

from fewruns.errors import InputError
from fewruns.tables.formats.reader import Reader, parts
from fewruns.tables.header import Header
from fewruns.tables.layout import Layout
from fewruns.tables.rows import Rows
from fewruns.tables.table import Builder, Table

_LABEL = re.compile(r'@\s*(?:([xy])axis\s+label|(?:s|legend string )(\d+)(?:\s+legend)?)\s+"(.*)"')
_MARKUP = re.compile(r"\n((?:[#@&].*\n)*[#@&].*)(?=\n)")


class Xvg(Reader):
    name = "a GROMACS .xvg file"
    signature = re.compile(
        r"\A(#.*\n|\s*\n)*@\s*(TYPE|title|[xy]axis|s\d+|view|legend|target|version|with)\b"
    )

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._labels: dict[str, str] = {}
        self._has_errors = False  # each set is one curve, and columns of its errors
        self._sets: list[Builder] = []
        self._rows: Rows | None = None

    def read(self, text: str, first_line: int) -> None:
        for rows, line, markup in parts(_MARKUP, text, first_line):
            self._numbers(rows, line)
            if markup:
                self._labels |= {axis or curve: name for axis, curve, name in _LABEL.findall(markup[1])}
                self._has_errors |= bool(re.search(r"(?i)@\s*type xyd", markup[1]))
                self._rows = None if re.search(r"(?m)^&", markup[1]) else self._rows

    def _numbers(self, text: str, first_line: int) -> None:
        if self._rows is None and text.strip():
            width = len(text.lstrip().partition("\n")[0].split())
            self._sets.append(Builder(self.builder.source, lambda _: {str(at): [at] for at in range(width)}))
            self._rows = Rows(Layout(Header(self.builder.source, width)), self._sets[-1], decimal=".")
        if self._rows is not None and text:
            self._rows.read(text, first_line)

    def table(self, *, final: bool) -> Table:
        sets = [table for each in self._sets if len(table := each.table(self.name))]
        places = [
            (0, 0),
            *((index, at) for index, own in enumerate(sets) for at in range(1, len(own.columns))),
        ]
        if not sets:
            return super().table(final=final)
        names, curve = [self._labels.get("x", "")], -1
        for _, at in places[1:]:
            is_error = self._has_errors and at > 1
            curve += not is_error
            name = self._labels.get(str(curve), self._labels.get("y", "") if len(places) == 2 else "")
            names.append(f"{name} error {at - 1}" if is_error and name else "" if is_error else name)
        header = Header(self.builder.source, len(names), [names], time=0)
        chosen = self.builder.choose(header)
        used = sorted({places[at][0] for own in chosen.values() for at in own if at}) or [0]
        if any(not np.array_equal(sets[used[0]].columns["0"], sets[index].columns["0"]) for index in used):
            if not final:
                return super().table(final=final)
            raise InputError(
                f"in {header.source}, these columns are of sets with other times. Read one at a time."
            )
        values = {
            at: sets[index if at else used[0]].columns[str(own)] for at, (index, own) in enumerate(places)
        }
        builder = Builder(header.source, self.builder.choose)
        builder.add(header, chosen, values, sets[used[0]].line_numbers)
        for reason, (count, line) in sets[used[0]].account.skipped.items():
            builder.skip(reason, line, count)
        for other in (table for index, table in enumerate(sets) if index not in used):
            builder.skip("of other sets", other.lines[0][0], len(other))
        return builder.table(self.name)
