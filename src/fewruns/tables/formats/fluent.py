"""Fluent's report files: two lines of titles, and then the quoted names in brackets."""

from __future__ import annotations

import re

from fewruns.tables.formats.reader import Sections, parts
from fewruns.tables.header import Header

_HEADING = re.compile(r'\n(?:".*\n){0,2}\((".*")\)[ \t]*(?=\n)')


class Fluent(Sections):
    name = "a Fluent report file"
    signature = re.compile(r'\A(".*\n){0,2}\("[^\n]*"\)\s')

    def read(self, text: str, first_line: int) -> None:
        for rows, line, heading in parts(_HEADING, text, first_line):
            self.body(rows, line)
            if heading:
                names = re.findall(r'"([^"]*)"', heading[1])
                clock = names.index("flow-time") if "flow-time" in names else 0
                self.open(Header(self.builder.source, len(names), [names], time=clock))
