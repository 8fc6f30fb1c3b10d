"""A text file that grows, read as far as it has been written."""

from __future__ import annotations

import codecs
import io
import os
import sys
from pathlib import Path
from typing import BinaryIO

from fewruns.errors import InputError
from fewruns.tables.header import Choice
from fewruns.tables.table import Table
from fewruns.tables.text import TextTable

_PIECE = 1 << 21  # bytes read at once, which bounds the memory used
_BULK = 1 << 22  # bytes from which pandas is worth its import
_FIRST_LOOK = 80_000  # bytes, enough to settle most layouts
_SEAL = 256  # bytes at each end of what was read, by which a rewritten file is known
_SNIFFED = 1 << 15
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # likeliest first


def encoding_of(head: bytes, source: object) -> str:
    """Return the encoding of a file that begins with these bytes."""
    from charset_normalizer import from_bytes

    found = from_bytes(head[:_SNIFFED], cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    if not found:
        raise InputError(f"{source} is not text. Save it as CSV, or in another format that fewruns reads.")
    return min((match.encoding for match in found), key=_ENCODINGS.index)


def read_text(path: Path) -> str:
    """Return a whole text file, with line feeds for its line ends."""
    return decoded(content := path.read_bytes(), encoding_of(content, path))


def decoded(content: bytes, encoding: str) -> str:
    """Return bytes as text, with line feeds for their line ends."""
    text = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def table_in(text: str, source: str, choose: Choice) -> Table:
    """Read a table from the whole text of a file."""
    table = TextTable(source, choose)
    for first in range(0, len(text), _PIECE):
        table.feed(text[first : first + _PIECE], bulk=len(text) >= _BULK)
    return table.finish(may_be_cut=False)


def read_text_table(path: Path, choose: Choice, *, may_be_cut: bool) -> Table:
    """Read a text table to its end."""
    follower = Follower(path, choose)
    if (size := path.stat().st_size) >= _BULK:
        follower.update(most=_FIRST_LOOK)
        with path.open("rb") as file:
            ended = os.pread(file.fileno(), 1, size - 1) == b"\n"
        table = ended and follower.text.rows and follower.text.rows.read_file(path)
        if table and path.stat().st_size == size:  # one that has grown meanwhile may end in half a number
            return table
    follower.update(final=True)
    return follower.text.finish(may_be_cut=may_be_cut)


class Follower:
    """Feeds what is new in a file to `text`. When the file is replaced, `text` is a new, empty table."""

    def __init__(self, path: Path, choose: Choice) -> None:
        self.path = path
        self.choose = choose
        self._reset()

    def _reset(self) -> None:
        self.text = TextTable(str(self.path), self.choose)
        self._offset = 0
        self._seal = b""
        self._decoder: io.IncrementalNewlineDecoder | None = None

    def _read_seal(self, file: BinaryIO) -> bytes:
        size = min(_SEAL, self._offset)
        return os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, self._offset - size)

    def update(self, *, final: bool = False, most: int = sys.maxsize) -> bool:
        """Read what is new, or `most` bytes of it, and say whether there was any."""
        with self.path.open("rb") as file:
            if self._read_seal(file) != self._seal:
                self._reset()
            before, size = self._offset, min(os.fstat(file.fileno()).st_size, self._offset + most)
            file.seek(before)
            while data := file.read(min(_PIECE, size - self._offset)):
                if self._decoder is None:
                    decoder = codecs.getincrementaldecoder(encoding_of(data, self.path))
                    self._decoder = io.IncrementalNewlineDecoder(decoder(errors="replace"), translate=True)
                self._offset += len(data)
                text = self._decoder.decode(data, final=final and self._offset == size)
                self.text.feed(text.replace("\ufeff", ""), bulk=size - before >= _BULK)
            self._seal = self._read_seal(file)
        return self._offset > before
