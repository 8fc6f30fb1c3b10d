"""The thermodynamic output in a LAMMPS log, in the styles one, custom, multi and yaml.

A run's names follow its line on memory. Under `pre no` or `every`, there is no such line before them.
"""

from __future__ import annotations

import re

from fewruns.tables.formats.reader import Sections
from fewruns.tables.header import Header
from fewruns.tables.table import Builder, Table

_STEP = re.compile(r"-+ Step\s+(\d+) -+ CPU")
_PAIR = re.compile(r"(\S+)\s*=\s*(\S+)")
_MEMORY = ("Per MPI rank memory", "Memory usage per processor")
_YAML = str.maketrans("[],", "   ")
# What `fix print` writes between the rows is not padded as those are.
_PRINTED = re.compile(r"\n(?=[-\d]\S*(?:[ \t]\S+)*\n)")


class Lammps(Sections):
    name = "a LAMMPS log"
    signature = re.compile(r"\A(.*\n){0,40}?LAMMPS \(\d|(?:\A|\n)Per MPI rank memory allocation")
    is_log = True

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._style = ""  # of the run whose rows are under way
        self._expects_names = False
        self._known: list[list[str]] = []
        self._is_padded = False
        self._record: dict[str, str] = {}  # of the multi style
        self._record_line = 0

    def read(self, text: str, first_line: int) -> None:
        at = 0
        while at < len(text):
            if self._style in ("one", "yaml") and not text.startswith(("Loop time", *_MEMORY), at):
                ends = (text.find(f"\n{words}", at) + 1 for words in ("Loop time", _MEMORY[0], "LAMMPS ("))
                end = min(filter(None, ends), default=len(text))
                self.body(self._as_rows(text[at:end]), first_line)
                self._style = self._style if end == len(text) else ""
            else:
                end = text.index("\n", at) + 1
                self._line(text[at : end - 1], first_line)
            at, first_line = end, first_line + text.count("\n", at, end)

    def _line(self, line: str, number: int) -> None:
        step = _STEP.match(line)
        if self._record and (step or line.startswith(("Loop time", *_MEMORY))):
            self._end_record()
        if step:
            self._style, self._record, self._record_line = "multi", {"Step": step[1]}, number
        elif line.startswith(("Loop time", *_MEMORY)):
            self._style, self._expects_names = "", line.startswith(_MEMORY)
        elif self._record:
            self._record.update(_PAIR.findall(line) if not _PAIR.sub("", line).strip() else ())
        elif line.startswith("keywords: ["):
            self._begin("yaml", re.findall(r"'([^']*)'", line))
        elif self._are_names(line.split()):
            self._begin("one", line.split())

    def _are_names(self, words: list[str]) -> bool:
        if not words or words[0].startswith("WARNING") or not all(word[0].isalpha() for word in words):
            return False
        return self._expects_names or words in self._known or words[0] == "Step"

    def _begin(self, style: str, names: list[str]) -> None:
        self._style, self._expects_names, self._is_padded = style, False, False
        self._known += [names] * (names not in self._known)
        clock = names.index("Step") if "Step" in names else None
        self.open(Header(self.builder.source, len(names), [names], time=clock))

    def _as_rows(self, text: str) -> str:
        if self._style == "yaml":
            return re.sub(r"(?m)^(data:|\.\.\.)$", "", text).replace("  - [", " ").translate(_YAML)
        self._is_padded = self._is_padded or text.startswith(" ")
        return _PRINTED.sub("\n> ", "\n" + text)[1:] if self._is_padded else text

    def _end_record(self) -> None:
        self._begin("multi", list(self._record))
        self.body(" ".join(self._record.values()) + "\n", self._record_line)
        self._record = {}

    def table(self, *, final: bool) -> Table:
        if self._record and list(self._record) in self._known[-1:]:
            self._end_record()
        return super().table(final=final)
