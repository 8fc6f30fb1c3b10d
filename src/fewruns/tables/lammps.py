"""The thermodynamic output in a LAMMPS log, in its one-line and multi-line layouts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from fewruns.tables.header import Choice, Header, MissingColumn
from fewruns.tables.table import Table, pick

_BANNER = re.compile(r"^LAMMPS \(\d|^Per MPI rank memory allocation", re.MULTILINE)
_STEP = re.compile(r"-+ Step\s+(\d+) -+ CPU")
_PAIR = re.compile(r"(\S+)\s*=\s*(\S+)")


def is_lammps_log(head: str) -> bool:
    """Say whether a file that begins so is a LAMMPS log."""
    return ("LAMMPS" in head or "Per MPI" in head) and bool(_BANNER.search(head))


class LammpsLog:
    """Joins the runs that print the chosen columns. `missing` says why the latest other one was left out."""

    def __init__(self, source: str, choose: Choice) -> None:
        self.missing: MissingColumn | None = None
        self._choose = choose
        self._header = Header(source, 0)
        self._chosen: Mapping[str, Sequence[int]] = {}
        self._expects_names = False
        self._names: list[str] = []  # of the one-line layout
        self._block: dict[str, str] = {}  # of the multi-line layout
        self._rows: list[list[float]] = []
        self._lines: list[int] = []
        self._pieces: list[Table] = []

    def read(self, text: str, first_line: int) -> list[Table]:
        """Read whole lines, and return the rows that they complete."""
        for line_number, line in enumerate(text.split("\n")[:-1], first_line):
            step = _STEP.match(line)
            if self._block and (step or line.startswith("Loop time")):
                self._add(list(self._block), list(self._block.values()), line_number - 1)
                self._block = {}
            if step:
                self._block, self._expects_names = {"Step": step[1]}, False
            elif line.startswith(("Per MPI rank memory", "Memory usage per processor", "Loop time")):
                self._names, self._expects_names = [], not line.startswith("Loop time")
            elif line.startswith("WARNING"):
                continue
            elif self._expects_names:
                self._names, self._expects_names = line.split(), False
            elif self._block:
                self._block.update(_PAIR.findall(line))
            elif self._names and len(cells := line.split()) == len(self._names):
                self._add(self._names, cells, line_number)
        self._flush()
        pieces, self._pieces = self._pieces, []
        return pieces

    def _add(self, names: list[str], cells: Sequence[str], line_number: int) -> None:
        try:
            row = [float(cell) for cell in cells]
        except ValueError:  # a message between the rows, such as SHAKE's statistics
            return
        if [names] != self._header.rows:
            self._flush()
            self._header = Header(self._header.source, len(names), [names])
            try:
                self._chosen = self._choose(self._header)
            except MissingColumn as error:
                self._chosen, self.missing = {}, error
        if self._chosen:
            self._rows.append(row)
            self._lines.append(line_number)

    def _flush(self) -> None:
        if self._rows:
            table = np.array(self._rows)
            values = {i: table[:, i].copy() for positions in self._chosen.values() for i in positions}
            self._pieces.append(pick(self._header, self._chosen, values, self._lines))
            self._rows, self._lines = [], []
