"""PLUMED's files, such as COLVAR: a line `#! FIELDS time …`, which each restart repeats, over rows."""

from __future__ import annotations

import math
import re
from dataclasses import replace

import numpy as np

from fewruns.tables.formats.reader import Sections, parts
from fewruns.tables.header import Header
from fewruns.tables.table import Builder, Table

_HEADING = re.compile(r"\n#! FIELDS (.*)((?:\n#! SET .*)*)(?=\n)")
_LIMIT = re.compile(r"SET (min|max)_(\S+) +([-+]?)([\d.]*)\*?(pi)?")


class Plumed(Sections):
    name = "a PLUMED file"
    signature = re.compile(r"\A#! FIELDS ")

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._limits: dict[tuple[str, str], float] = {}  # of periodic variables

    def read(self, text: str, first_line: int) -> None:
        for rows, line, heading in parts(_HEADING, text, first_line):
            self.body(rows, line)
            if heading:
                names = heading[1].split()
                self.open(Header(self.builder.source, len(names), [names]))
                for side, name, sign, factor, pi in _LIMIT.findall(heading[2]):
                    self._limits[name, side] = float(sign + (factor or "1")) * (math.pi if pi else 1)

    def table(self, *, final: bool) -> Table:
        """A periodic variable that crosses its limits is shifted to lie about its circular mean."""
        table = super().table(final=final)
        for key, name in table.account.columns.items():
            period, values = (
                self._limits.get((name, "max"), 0) - self._limits.get((name, "min"), 0),
                table.columns[key],
            )
            if period > 0 and (np.abs(np.diff(values)) > 0.75 * period).any():
                centre = np.angle(np.nanmean(np.exp(2j * np.pi * values / period))) * period / (2 * np.pi)
                table.columns[key] = values - period * np.round((values - centre) / period)
                words = f'{table.account.format}, with "{name}" unwrapped about its circular mean'
                table = replace(table, account=replace(table.account, format=words))
        return table
