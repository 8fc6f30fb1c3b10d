"""Any file that holds a table, by the reader that its first bytes call for."""

from __future__ import annotations

import importlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from fewruns.arrays import Array
from fewruns.errors import InputError, listing
from fewruns.tables.decoding import decoder, encoding_of
from fewruns.tables.dialect import AS_FOUND, Dialect
from fewruns.tables.header import Choice
from fewruns.tables.table import Table
from fewruns.tables.text import TextTable
from fewruns.tables.variables import KINDS, read_variables, whole_variable

PIECE = 1 << 20  # bytes read at once; more would not stay in the cache
_FIRST_LOOK = 80_000  # bytes, enough to settle most layouts
_SIGNATURES = {
    b"\x89HDF\r\n": "HDF5",
    b"CDF\x01": "netCDF",
    b"CDF\x02": "netCDF",
    b"CDF\x05": "netCDF",
    b"\x93NUMPY": "npy",
    b"\xff\xff\x26\xfd": "edr",
    b"PAR1\x15": "Parquet",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ": "lzma",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
}
_BINARY = tuple(_SIGNATURES)
_SHEET = re.compile(r"(?i)(.*\.(?:xls[xmb]?|ods))#(.*)")


def is_text(head: bytes) -> bool:
    """Say whether a file that begins with these bytes is text, which can be followed as it grows."""
    return not head.startswith(_BINARY)


def head_of(path: Path) -> bytes:
    """Return the bytes that tell a file's kind."""
    with path.open("rb") as file:
        return file.read(8)


def located(path: str | PathLike[str]) -> tuple[Path, str | None]:
    """Return the file that a path names, and the sheet, if it is like `book.xlsx#Sheet`."""
    match = None if Path(path).exists() else _SHEET.fullmatch(str(path))
    return (Path(match[1]), match[2]) if match else (Path(path), None)


def read_table(
    path: str | PathLike[str], choose: Choice, dialect: Dialect = AS_FOUND, *, may_be_cut: bool = False
) -> Table:
    """Read the chosen columns. `may_be_cut` is for a job's own output, whose last record may not be whole."""
    file, sheet = located(path)
    if not file.is_file():
        raise InputError(
            f"{file} is {'not a regular file' if file.exists() else 'not there'}. Check the path."
        )
    with _kind_of(file) as kind:
        if kind in KINDS:
            return read_variables(file, kind, choose, may_be_cut=may_be_cut)
        if kind in ("workbook", "Parquet"):
            from fewruns.tables.frames import read_parquet
            from fewruns.tables.workbooks import read_workbook

            return (
                read_parquet(file, choose)
                if kind == "Parquet"
                else read_workbook(file, choose, dialect, sheet)
            )
        with _opened(file, kind) as stream:
            return _text_table(stream, file, TextTable(str(file), choose, dialect), kind == "text").finish(
                may_be_cut=may_be_cut
            )


def read_array(path: str | PathLike[str], name: str | None) -> Array | None:
    """Return a whole array of a NumPy, netCDF or HDF5 file. None says that the file has none of this name."""
    with _kind_of(file := Path(path)) as kind:
        return whole_variable(file, kind, name) if kind in KINDS else None


@contextmanager
def _kind_of(file: Path) -> Iterator[str]:
    """Yield a file's kind, and turn a failure to read it as that into a message."""
    head = head_of(file)
    kind = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), "text")
    try:
        yield (kind := _zipped_kind(file) if kind == "zip" else kind)
    except InputError:
        raise
    except _damage() as error:
        raise InputError(
            f"{file} cannot be read as {kind}, and may be damaged or cut short: {error}"
        ) from error


def _damage() -> tuple[type[Exception], ...]:
    from lzma import LZMAError

    return (
        ValueError,
        OSError,
        EOFError,
        TypeError,
        LookupError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        LZMAError,
    )


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]


def _zipped_kind(file: Path) -> str:
    with zipfile.ZipFile(file) as archive:
        names = _members(archive)
    if {"[Content_Types].xml", "content.xml"} & set(names):
        return "workbook"
    if all(name.endswith(".npy") for name in names):
        return "npz"
    if len(names) > 1:
        raise InputError(f"{file} holds the files {listing(names)}. Unpack the one to read.")
    return "zip"


def _opened(file: Path, kind: str) -> Any:
    if kind == "zip":
        with zipfile.ZipFile(file) as archive:
            return archive.open(_members(archive)[0])
    return file.open("rb") if kind == "text" else importlib.import_module(kind).open(file)


def _text_table(stream: Any, file: Path, table: TextTable, is_unpacked: bool) -> TextTable:
    """Feed a table all that a stream holds."""
    encoding = encoding_of(first := stream.read(_FIRST_LOOK), file)
    decoding = decoder(encoding)
    table.feed(decoding.decode(first).replace("\ufeff", ""))
    if is_unpacked and encoding == "utf_8" and b"\n" in first and table.read_rest(file):
        return table
    while piece := stream.read(PIECE):
        table.feed(decoding.decode(piece).replace("\ufeff", ""))
    table.feed(decoding.decode(b"", final=True))
    return table
