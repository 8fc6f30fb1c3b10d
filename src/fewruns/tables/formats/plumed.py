"""PLUMED's files, such as COLVAR: a line `#! FIELDS time …`, which each restart repeats, over rows."""

from __future__ import annotations

import re

from fewruns.tables.formats.reader import Sections, parts
from fewruns.tables.header import Header

_HEADING = re.compile(r"\n#! FIELDS (.*)(?:\n#! SET .*)*(?=\n)")


class Plumed(Sections):
    name = "a PLUMED file"
    signature = re.compile(r"\A#! FIELDS ")

    def read(self, text: str, first_line: int) -> None:
        for rows, line, heading in parts(_HEADING, text, first_line):
            self.body(rows, line)
            if heading:
                names = heading[1].split()
                self.open(Header(self.builder.source, len(names), [names]))
