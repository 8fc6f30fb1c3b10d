"""GENE's nrg file: the time on a line of its own, and then a line of volume averages for each species.

The heat flux of the second species is the column `Q_es:2`, or `7:2`. `Q_es` and `7` stand for all species.
"""

from __future__ import annotations

import re

from fewruns.tables.formats.reader import Reader
from fewruns.tables.header import Header
from fewruns.tables.layout import Layout
from fewruns.tables.rows import Rows
from fewruns.tables.table import CUT, Builder, Table

_NAMES = ("n2", "u_par2", "T_par2", "T_perp2", "Gamma_es", "Gamma_em", "Q_es", "Q_em", "Pi_es", "Pi_em")


class Gene(Reader):
    name = "a GENE nrg file"
    signature = re.compile(r"\A *\d+\.\d+(E[-+]\d+)? *\n( +-?\d\.\d+E?[-+]\d+){8}(( +\S+){2})? *\n")

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._waiting: list[str] = []  # the lines of a time that may not be whole yet
        self._line = 1  # the first of those
        self._size = 0  # lines for each time
        self._rows: Rows | None = None

    def read(self, text: str, first_line: int) -> None:
        self._waiting += text.split("\n")[:-1]
        if not self._size:
            later = (at for at, line in enumerate(self._waiting) if at and len(line.split()) < 2)
            self._size = next(later, 0)
        self._take()

    def _take(self) -> None:
        lines, size = self._waiting, self._size
        if not size:
            return
        self._rows = self._rows or Rows(
            Layout(self._header(len(lines[1].split()))), self.builder, decimal="."
        )
        whole = len(lines) - len(lines) % size
        rows = "".join(" ".join(lines[at : at + size]) + "\n" for at in range(0, whole, size))
        self._rows.read(rows, self._line, stride=size)
        self._waiting, self._line = lines[whole:], self._line + whole

    def _header(self, count: int) -> Header:
        species, numbers = range(1, self._size), [str(at + 1) for at in range(count)]
        width, groups = 1 + len(species) * count, dict[str, range]()
        rows = [
            ["time", *(f"{name}:{each}" for each in species for name in own)]
            for own in (_NAMES[:count], numbers)
        ]
        for at, names in enumerate(zip(_NAMES, numbers, strict=False), 1):
            groups |= dict.fromkeys(names, range(at, width, count))
        return Header(self.builder.source, width, rows, time=0, groups=groups)

    def table(self, *, final: bool) -> Table:
        if final and not self._size:
            self._size = len(self._waiting)
            self._take()
        if final and (cut := [line for line in self._waiting if line.strip()]):
            self.builder.skip(CUT, self._line, len(cut))
            self._waiting = []
        return super().table(final=final)
