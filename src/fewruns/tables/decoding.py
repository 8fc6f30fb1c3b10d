"""Bytes to text."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from fewruns.errors import InputError

_SNIFFED = 1 << 15
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # likeliest first
WINDOW = 1 << 24  # bytes of a log that are in memory at once
_OVERLAP = 1 << 16


def encoding_of(head: bytes, source: object) -> str:
    """Return the encoding of a file that begins with these bytes."""
    from charset_normalizer import from_bytes

    found = from_bytes(head[:_SNIFFED], cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    if not found:
        raise InputError(f"{source} is not text. Save it as CSV, or in another format that fewruns reads.")
    return min((match.encoding for match in found), key=_ENCODINGS.index)


def decoder(encoding: str) -> io.IncrementalNewlineDecoder:
    """Return a decoder for a file that comes in pieces, which gives line feeds for its line ends."""
    return io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding)(errors="replace"), translate=True
    )


def decoded(content: bytes, encoding: str) -> str:
    """Return bytes as text, with line feeds for their line ends."""
    text = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Return a whole text file."""
    return decoded(content := path.read_bytes(), encoding_of(content, path))


def from_the_end(path: str, start: int = 0) -> Iterator[str]:
    """Yield a text file from byte `start` on, in overlapping stretches of whole lines, the last one first."""
    with Path(path).open("rb") as file:
        encoding, size = encoding_of(file.read(_SNIFFED), path), file.seek(0, io.SEEK_END)
        for first in range(start, size, WINDOW)[::-1]:
            file.seek(first)
            text = decoded(file.read(WINDOW + _OVERLAP), encoding)
            end = len(text) if first + WINDOW + _OVERLAP >= size else text.rfind("\n") + 1
            yield text[text.find("\n") + 1 if first > start else 0 : end]
