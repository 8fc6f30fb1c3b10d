"""Writing a CPO as text that Fortran's list-directed input reads, with every digit kept."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.errors import InputError
from fewruns.files import replacing
from fewruns.tokamak.cpo.parsing import VERSION, WIDTH

_IN_A_LINE = 5
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
_EMPTY, _SCALAR = b"\n          -1\n", b"\n           0\n"


def write(cpo: Any, path: str | PathLike[str], *, kind: str | None = None) -> None:
    """Write what `read` returns. Plain dicts need a `kind`, such as "coreprof".

    Fields keep their order, on which Fortran codes rely. The file is replaced whole, or not at all.
    """
    content = render(cpo, kind=kind)
    with replacing(Path(path), durable=False) as file:
        file.write(content)


def render(cpo: Any, *, kind: str | None = None) -> bytes:
    """Return what `write` writes."""
    several = isinstance(cpo, list | tuple) and len(cpo) > 0
    first = cpo[0] if several else cpo
    if not isinstance(first, Mapping) or not first:
        raise InputError(f"a CPO is a dict of fields, not {cpo!r:.60}. The call is write(cpo, path).")
    kind, version = kind or getattr(first, "kind", None), getattr(first, "version", VERSION)
    if kind is None or not _NAME.fullmatch(kind):
        raise InputError('a plain dict does not say which CPO it is. Give its kind, as in kind="coreprof".')
    out = [f" used schema version {version}\n".encode("latin-1")] if version else []
    if several:
        _field(out, f" {kind}", cpo)
    else:
        _structure(out, f" {kind}", cpo)
    return b"".join(out)


def _structure(out: list[bytes], path: str, fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise InputError(f"{path.strip()} has the key {name!r}, but a CPO's names are plain words.")
        if value is None:
            out += (f"{path}%{name}".encode(), _EMPTY)
        elif isinstance(value, dict):
            _structure(out, f"{path}%{name}", value)
        else:
            _field(out, f"{path}%{name}", value)


def _field(out: list[bytes], path: str, value: Any) -> None:
    out.append(path.encode())
    if type(value) is int:
        out += (_SCALAR, b"%12d\n" % value)
    elif isinstance(value, str):
        whole = _encoded(value)
        _lines(out, path, [whole[start : start + WIDTH] for start in range(0, len(whole) or 1, WIDTH)])
    elif not isinstance(value, list | tuple) or not value:
        _array(out, path, value)
    elif all(isinstance(each, str) for each in value):
        _lines(out, path, [_encoded(each) for each in value])
    elif all(isinstance(each, Mapping) for each in value):
        if len({_first_leaf(each) for each in value} | {""}) != 2 or not all(value):
            raise InputError(f"the elements of {path.strip()} must all start with the same field.")
        out.append(_heading((len(value),)))
        for each in value:
            _structure(out, path, each)
    else:
        _array(out, path, value)


def _first_leaf(fields: Mapping[str, Any]) -> str:
    """Return the path by which a reader tells where an element starts."""
    for name, value in fields.items():
        if not isinstance(value, dict):
            return name
        if inner := _first_leaf(value):
            return f"{name}%{inner}"
    return ""


def _heading(shape: Sequence[int]) -> bytes:
    return b"\n%12d\n" % len(shape) + (b"%12d" * len(shape) % tuple(shape) + b"\n" if shape else b"")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _lines(out: list[bytes], path: str, lines: list[bytes]) -> None:
    if max(map(len, lines)) > WIDTH:
        raise InputError(f"{path.strip()} has a line of over {WIDTH} bytes. Split it, or give one string.")
    out += (_heading((len(lines),)), *(line.ljust(WIDTH) + b"\n" for line in lines))


def _array(out: list[bytes], path: str, value: Any) -> None:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{path.strip()} has rows of unequal length.") from error
    if array.dtype.kind not in "biufc" or array.ndim > 7:
        raise InputError(f"{path.strip()} is {value!r:.60}, which a CPO cannot hold.")
    values = (array.astype(int) if array.dtype.kind == "b" else array).ravel(order="F").tolist()
    words = (
        [f"({z.real!r},{z.imag!r})" for z in values] if array.dtype.kind == "c" else list(map(repr, values))
    )
    rows = [
        f"  {'  '.join(words[start : start + _IN_A_LINE])}\n" for start in range(0, len(words), _IN_A_LINE)
    ]
    out += (
        _heading(array.shape),
        ("".join(rows) or "\n").replace("nan", "NaN").replace("inf", "Infinity").encode(),
    )
