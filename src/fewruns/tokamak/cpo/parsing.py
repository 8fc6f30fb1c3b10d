"""Reading the text form of Consistent Physical Objects (schema 4.10b).

A record is a path such as `coreprof%te%value`, a rank, and for a rank above 0 a line of sizes; then the
values. Nothing states a type. The elements of an array of structures follow it with no index in their
paths, and the next one starts where the first child comes again.
"""

from __future__ import annotations

import codecs
import math
import re
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.errors import InputError

WIDTH = 132  # bytes in a line of text
VERSION = "4.10b.10"
LARGEST = 1 << 29  # bytes
_DEEPEST = 32  # parts of a path; the schema has about ten
_RECORD = re.compile(rb"\n[ \t]*([A-Za-z]\w*(?:%\w+)+)[ \t]*\n[ \t]{0,40}(-?\d{1,2})[ \t]{0,40}(?=\n|\Z)")
_PREAMBLE = re.compile(rb"\s*(?:used schema version[ \t]*(\S*)\s*)?(?:[A-Za-z]\w*\s+1\s+(\d{1,9})\s*)?")
_BARE_EXPONENT = re.compile(rb"(?<=[\d.])(?=[-+]\d)")  # Fortran drops the E before three digits
_COMPLEX = re.compile(rb"\(([^(),]+),([^(),]+)\)")
_NUMERIC = re.compile(rb"\s+[-+(]?\.?\d")


class Cpo(dict[str, Any]):
    """A CPO's fields, with its `kind` (such as "coreprof") and the `version` of its schema."""

    def __init__(self, fields: Any = (), *, kind: str, version: str | None = VERSION) -> None:
        super().__init__(fields)
        self.kind, self.version = kind, version


class _Damage(Exception):
    """What is wrong, and how many lines below its record's path."""

    def __init__(self, what: str, below: int = 0) -> None:
        self.what, self.below = what, below


def read(path: str | PathLike[str]) -> Any:
    """Return a CPO file as nested dicts, as in `profiles["te"]["value"]`.

    Numbers are `int`, `float`, `complex` or NumPy arrays, an empty field is None, text is a list of its
    lines, and an array of structures is a list of dicts. A file of several time slices gives a list.
    """
    file = Path(path)
    if not file.is_file():
        raise InputError(f"{file} is not there.")
    if file.stat().st_size > LARGEST:
        raise InputError(f"{file} has over {LARGEST >> 20} MB, which is the limit for a CPO file.")
    return parse(file.read_bytes(), str(file))


def parse(content: bytes, origin: str) -> Any:
    """Do as `read`, for bytes that came from `origin`."""
    content = b"\n" + content.removeprefix(codecs.BOM_UTF8)
    if content.find(b"\r\n") == content.find(b"\n", 1) - 1:
        content = content.replace(b"\r\n", b"\n")
    preamble, *pieces = _RECORD.split(content)
    head: Any = _PREAMBLE.match(preamble)
    if not pieces or head.end() < len(preamble):
        line = max(preamble.count(b"\n", 0, head.end()), 1)
        raise InputError(
            f"{origin}, line {line}: a CPO record, such as coreprof%te%value and its rank, should start "
            "here. Is this a CPO file in plain text?"
        )
    kind = pieces[0].partition(b"%")[0]
    tree = _Tree(kind, int(head[2] or 1))
    index = 0
    try:
        for index in range(0, len(pieces), 3):
            path, rank, payload, *following = pieces[index : index + 4]
            tree.add(path, rank, payload, following[0] if following else b"")
        slices = tree.finish()
    except _Damage as damage:
        line = (preamble + b"".join(pieces[2:index:3])).count(b"\n") + 2 * (index // 3) + 1 + damage.below
        raise InputError(f"{origin}, line {line}: {pieces[index].decode()} {damage.what}.") from None
    version = head[1] and head[1].decode("latin-1")
    found = [Cpo(each, kind=kind.decode(), version=version) for each in slices]
    return found if head[2] else found[0]


class _Elements:
    """An array of `size` structures that is being filled."""

    def __init__(self, path: bytes, size: int) -> None:
        self.prefix, self.size = path + b"%", size
        self.first = b""
        self.found: list[dict[str, Any]] = []

    def check_whole(self) -> None:
        if len(self.found) != self.size:
            raise _Damage(
                f"comes with {len(self.found)} of the {self.size} elements of {self.prefix[:-1].decode()} "
                "read. Is the file cut short"
            )


class _Tree:
    def __init__(self, kind: bytes, slices: int) -> None:
        self._open = [_Elements(kind, slices)]

    def add(self, path: bytes, rank: bytes, payload: bytes, following: bytes) -> None:
        while not path.startswith((array := self._open[-1]).prefix):
            if len(self._open) == 1:
                raise _Damage(f"does not belong in a file of {array.prefix[:-1].decode()}")
            self._open.pop().check_whole()
        if path == array.first or not array.first:
            if len(array.found) == array.size:
                raise _Damage(f"comes more often than the {array.size} times that were announced")
            array.first = path
            array.found.append({})
        node: Any = array.found[-1]
        *branches, leaf = path[len(array.prefix) :].decode().split("%")
        if len(branches) + len(self._open) > _DEEPEST:
            raise _Damage(f"is nested over {_DEEPEST} deep")
        for name in branches:
            if type(node := node.setdefault(name, {})) is not dict:
                raise _Damage(f"lies under {name}, which is no structure")
        if leaf in node:
            raise _Damage("comes twice")
        if rank == b"-1" and not payload:
            node[leaf] = None
        elif rank == b"1" and following.startswith(path + b"%") and payload.strip().isdigit():
            self._open.append(_Elements(path, _sizes(payload, 1)[0]))
            node[leaf] = self._open[-1].found
        else:
            node[leaf] = _value(int(rank), payload)

    def finish(self) -> list[dict[str, Any]]:
        for array in reversed(self._open):
            array.check_whole()
        return self._open[0].found


def _sizes(line: bytes, rank: int) -> list[int]:
    words = line.split()
    if len(words) != rank or not all(word.isdigit() and len(word) < 10 for word in words):
        raise _Damage(f"has rank {rank}, so this line should hold {rank} sizes", 2)
    return [int(word) for word in words]


def _value(rank: int, payload: bytes) -> Any:
    """The payload starts with the line break after the rank."""
    if rank == -1:
        return _numbers(payload, 0, 1) or None
    if rank == 0:
        return _numbers(payload, 1, 1)[0]
    if not 0 < rank <= 7:
        raise _Damage(f"has rank {rank}, but a rank lies between -1 and 7", 1)
    line, separator, body = payload[1:].partition(b"\n")
    shape = _sizes(line, rank)
    if rank == 1 and separator and (text := _text(body, shape[0])):
        return text
    return np.array(_numbers(separator + body, math.prod(shape), 2)).reshape(shape, order="F")


def _text(body: bytes, count: int) -> list[str] | None:
    """Return lines of text, or None for numbers. Memory that was never set may hold line breaks too."""
    size = count * (WIDTH + 1) - 1
    if (
        len(body) >= size
        and body[WIDTH : size : WIDTH + 1] == b"\n" * (count - 1)
        and not body[size:].strip()
    ):
        lines = [body[start : start + WIDTH] for start in range(0, size, WIDTH + 1)]
        if count == 1 or not all(b"\n" in line for line in lines):
            return _decoded(lines)
    # An editor may have trimmed the blanks.
    lines = body.split(b"\n", count)
    if _NUMERIC.match(b" " + body) or len(lines) < count or b"".join(lines[count:]).strip():
        return None
    return None if body.split()[:1] in ([b"NaN"], [b"Infinity"], [b"-Infinity"]) else _decoded(lines[:count])


def _decoded(lines: list[bytes]) -> list[str]:
    return [line.rstrip(b" ").decode("utf-8", "surrogateescape") for line in lines]


def _numbers(text: bytes, count: int, below: int) -> list[Any]:
    """Return `count` numbers from text that starts at the end of the line `below` the path."""
    try:
        values = _parsed(text)
    except ValueError:
        for offset, line in enumerate(text.split(b"\n")):
            try:
                _parsed(line)
            except ValueError:
                shown = line.strip()[:60].decode("ascii", "backslashreplace")
                raise _Damage(f'has "{shown}" where numbers belong', below + offset) from None
        raise _Damage("mixes real and complex numbers", below + 1) from None
    if len(values) != count:
        raise _Damage(
            f"should have {count} values, but has {len(values)}", below + text.rstrip().count(b"\n")
        )
    return values


def _parsed(text: bytes) -> list[Any]:
    if b"(" in text:
        if _COMPLEX.sub(b"", text).strip():
            raise ValueError(text)
        return [complex(_real(real), _real(imaginary)) for real, imaginary in _COMPLEX.findall(text)]
    words = text.split()
    if not text.translate(None, b"0123456789+- \t\n") and all(len(word) < 21 for word in words):
        with suppress(ValueError):  # such as 1-100, a real
            return list(map(int, words))
    try:
        return list(map(float, words))
    except ValueError:
        return list(map(_real, words))


def _real(word: bytes) -> float:
    return float(_BARE_EXPONENT.sub(b"E", word.upper().replace(b"D", b"E")))
