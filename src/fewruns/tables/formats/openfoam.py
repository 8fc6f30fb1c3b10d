"""What OpenFOAM's function objects write under postProcessing: comments, `# Time` and names, and rows.

A vector stands in brackets. Each of its components becomes a column, as `probe2_x` or `forces_viscous_y`.
"""

from __future__ import annotations

import re

from fewruns.errors import InputError
from fewruns.tables.cells import is_word
from fewruns.tables.formats.reader import Sections, parts
from fewruns.tables.header import Header
from fewruns.tables.table import Builder, Table

_COMPONENTS = {3: "x y z", 6: "xx xy xz yy yz zz", 9: "xx xy xz yx yy yz zx zy zz"}
_NAME = re.compile(r"([^\s(),]*)\(([^()]*[\s,][^()]*)\)|[^\s(),]+(?:\(\S*\))?")
_VALUE = re.compile(r"\(([^()]*)\)|[^\s()]+")
_ROW = re.compile(r"(?m)^ *[-+\d].*")
_FULL_ROW = re.compile(r"(?m)^ *[-+\d](?!.*N/A).*")
_NOT_YET = re.compile(r"(?m)^ *[-+.\de]+(?:[ \t]+N/A)+[ \t]*$")
_ABSENT = "of N/A, or of a probe outside the mesh"
_NOT_APPLICABLE = "-1e+300"  # what OpenFOAM itself writes for a probe outside the mesh
_HEADING = re.compile(r"\n#[ \t]+Time\b(.*)(?=\n)")


class OpenFoam(Sections):
    name = "an OpenFOAM table"
    signature = re.compile(r"\A(#.*\n)*?(# Probe \d+ \(|# Time +\t|#\s+Time\b.*\n(#.*\n)* *[-+.\de]+\s+\()")

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._names: str | None = None  # of a section whose first full row has yet to come
        self._probes: dict[str, str] = {}  # their places

    def read(self, text: str, first_line: int) -> None:
        for rows, line, heading in parts(_HEADING, text, first_line):
            self.body(rows, line)
            if heading:
                self._names = heading[1]

    def body(self, text: str, first_line: int) -> None:
        for name, place in re.findall(r"(?m)^# Probe (\d+) (\(.*?\))", text) if "# Probe" in text else ():
            if self._probes.setdefault(name, place) != place:
                raise InputError(
                    f"in {self.builder.source}, probe {name} moves to {place}. Split the file there."
                )
        if "N/A" in text:
            before, (text, count) = _NOT_YET.split(text, 1)[0], _NOT_YET.subn("", text)
            if count:
                self.builder.skip(_ABSENT, first_line + before.count("\n"), count)
        if self._names is not None and (row := _FULL_ROW.search(text) or _ROW.search(text)):
            self.open(self._header_over(self._names, row[0]))
            self._names = None
        if self._names is None:
            super().body(text.replace("N/A", _NOT_APPLICABLE), first_line)

    def _header_over(self, line: str, row: str) -> Header:
        sizes = [len(match[1].split()) if match[1] else 1 for match in _VALUE.finditer(row)][1:]
        cells = row.replace("(", " ").replace(")", " ").split()
        nested = [
            f"{match[1]}_{inner}".lstrip("_") if match[2] else match[0]
            for match in _NAME.finditer(line)
            for inner in (re.findall(r"[^\s,]+", match[2]) if match[2] else [""])
        ]
        ways = (
            [[*self._probes]]
            if self._probes
            else [nested, [each.strip() for each in line.strip().split("\t")]]
        )
        names, groups = ["Time"], dict[str, range]()
        if (flat := next((way for way in ways if len(way) == len(cells) - 1), None)) is not None:
            names += flat
            groups = {
                name[:-2]: range(at, at + 3)
                for at, name in enumerate(names)
                if names[at + 2 : at + 3] == [f"{name[:-1]}z"] and name.endswith("_x")
            }
        elif (whole := next((way for way in ways if len(way) == len(sizes)), None)) is not None:
            for name, size in zip(whole, sizes, strict=True):
                parts = _COMPONENTS[size].split() if size in _COMPONENTS else range(1, size + 1)
                groups |= {name: range(len(names), len(names) + size)} if size > 1 else {}
                names += [f"{name}_{part}" for part in parts] if size > 1 else [name]
        rows = [names]
        if self._probes:
            rows.insert(0, ["Time", *(f"probe{name}" for name in names[1:])])
            groups |= {f"probe{name}": own for name, own in groups.items()}
        worded = frozenset(at for at, cell in enumerate(cells) if is_word(cell))
        return Header(self.builder.source, len(cells), rows, time=0, groups=groups, worded=worded)

    def table(self, *, final: bool) -> Table:
        table = super().table(final=final)
        for column in list(table.columns):
            table = table.without(table.columns[column] == float(_NOT_APPLICABLE), _ABSENT)
        return table
