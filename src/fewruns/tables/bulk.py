"""Many plain rows at once, by NumPy or pandas. The odd lines among them are handed back."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.tables.dialect import BLANKS
from fewruns.tables.layout import Layout

_WORTH_IMPORT, _WORTH_CALL = 1 << 21, 1 << 15  # characters from which pandas pays
_AT_ONCE = 1 << 28  # bytes of a file whose unwanted columns may all be in memory
_FOOT = 16  # lines at the end of a table with labels, where summaries stand
_GAPS = ["", "nan", "NaN", "-nan", "NA", "N/A"]
_NEWLINE, _QUOTE, _BLANK = b'\n" '
_BEGINS_NUMBER = np.isin(np.arange(256), list(b" +-.0123456789"))
_BEGINS_NO_LABEL = np.isin(np.arange(256), list(b"#%!@&/,;|\t\n"))
_SUMMARIES = [
    int.from_bytes(each)
    for each in b"tot sum sub gra ges som ave avg mit moy std cou mea med min max".split()
]


@dataclass(frozen=True)
class Bulk:
    """Of some lines, numbered from 0: the `values` of the plain `rows` by column, and the `odd` lines."""

    values: dict[Any, Array]
    rows: range | Array
    odd: dict[int, str]


def line_count(text: str) -> int:
    """Return the number of line feeds, in a third of the time that `str.count` takes for a long text."""
    if len(text) < _WORTH_CALL:
        return text.count("\n")
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == _NEWLINE))


def is_for_pandas(size: int, total: int) -> bool:
    """Say whether pandas pays for a text of this `size`, which brings a table to this `total`."""
    return size >= _WORTH_CALL and (total >= _WORTH_IMPORT or "pandas" in sys.modules)


def by_pandas(text: str, layout: Layout, decimal: str, wanted: Collection[Any]) -> Bulk | None:
    """Read whole lines, or return None if they need a closer look. Other threads can work meanwhile.

    A column of numbers is wanted by its position, and one of text as (position,).
    """
    content = text.encode()
    return _attempt(content, layout, decimal, wanted, False) or _attempt(
        content, layout, decimal, wanted, True
    )


def whole_file(
    path: Path, skipped: int, layout: Layout, decimal: str, wanted: Collection[Any]
) -> Bulk | None:
    """Read the rest of a file of bare numbers alone, which pandas does at twice the speed of its parts."""
    size = path.stat().st_size
    with path.open("rb") as file:
        is_ended = os.pread(file.fileno(), 1, size - 1) == b"\n"
    is_wide = layout.header.width > 2 * len(wanted) and size > _AT_ONCE
    if (
        not is_ended
        or is_wide
        or layout.header.worded
        or tuple in map(type, wanted)
        or size < 2 * _WORTH_IMPORT
    ):
        return None
    with warnings.catch_warnings(action="ignore"):  # of mixed types, which are found below
        frame = _frame(path, layout, decimal, skiprows=skipped, na_filter=False, compression=None)
    if frame is None or frame.shape[1] != layout.header.width or path.stat().st_size != size:
        return None  # one that has grown meanwhile may end in half a number
    if any(kind.kind not in "fi" for kind in frame.dtypes):
        return None
    return Bulk({at: frame[at].to_numpy(float) for at in wanted}, range(len(frame)), {})


def _frame(source: Any, layout: Layout, decimal: str, **options: Any) -> Any:
    import pandas as pd

    delimiter = r"\s+" if layout.delimiter == BLANKS else layout.delimiter
    try:
        return pd.read_csv(
            source, sep=delimiter, decimal=decimal, header=None, skip_blank_lines=False, **options
        )
    except ValueError:
        return None


def by_numpy(text: str, layout: Layout, decimal: str, wanted: Collection[Any]) -> Bulk | None:
    """Do as `by_pandas`, for a short text of bare numbers."""
    lines = text.split("\n")[:-1]
    odd = {at: line for at, line in enumerate(lines) if not line[-1:].isdigit() or line[0] == "#"}
    odd = {at: line for at, line in odd.items() if not line.lstrip(" -")[:1].isdigit()}
    if decimal != "." or layout.header.worded or tuple in map(type, wanted) or len(odd) == len(lines):
        return None
    rows = np.delete(np.arange(len(lines)), [*odd]) if odd else range(len(lines))
    try:
        plain = [lines[at] for at in rows] if odd else lines
        table = np.loadtxt(plain, delimiter=layout.delimiter.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None
    if table.shape != (len(rows), layout.header.width):
        return None
    return Bulk({at: table[:, at].copy() for at in wanted}, rows, odd)


def _odd(data: Array, starts: Array, layout: Layout, *, indented: bool) -> Array:
    """Return a mask of the lines that do not begin as a row does, or have another number of cells."""
    first = starts[:-1]
    while indented and (blank := (data[first] == _BLANK) | (data[first] == _QUOTE)).any():
        first = first + blank
    if 0 in layout.header.worded:
        first = first + (data[first] == _QUOTE)
        letters = sum(
            (data.take(first + at, mode="clip") | 32).astype(np.int32) << 8 * (2 - at) for at in range(3)
        )
        odd = _BEGINS_NO_LABEL[data[first]] | np.isin(letters, _SUMMARIES)
    else:
        odd = ~_BEGINS_NUMBER[data[first]]
    if layout.delimiter == BLANKS:
        return np.asarray(odd)
    marks, wanted = data == ord(layout.delimiter), layout.header.width - 1
    # Rows of words may end early, so there one that is too long could hide in the sum.
    if not layout.header.worded and np.count_nonzero(marks) == wanted * len(first):
        return np.asarray(odd)
    places = np.flatnonzero(marks)
    if len(quotes := np.flatnonzero(data == _QUOTE)):
        edges = np.searchsorted(places, quotes[: len(quotes) // 2 * 2]).reshape(-1, 2)
        odd |= np.diff(np.searchsorted(quotes, starts)) % 2 == 1
        quoted = np.bincount(
            np.searchsorted(starts, quotes[::2][: len(edges)], "right") - 1, np.ptp(edges, axis=1), len(first)
        )
        wanted = wanted + quoted  # type: ignore[assignment]
    return np.asarray(odd | (np.diff(np.searchsorted(places, starts)) != wanted))


def _attempt(
    content: bytes, layout: Layout, decimal: str, wanted: Collection[Any], indented: bool
) -> Bulk | None:
    """Looking past each line's indentation is slow, so a first attempt takes indented lines for rows."""
    starts = np.append(0, np.flatnonzero((data := np.frombuffer(content, np.uint8)) == _NEWLINE) + 1)
    is_odd, count = _odd(data, starts, layout, indented=indented), len(starts) - 1
    is_odd[-_FOOT:] |= bool(layout.header.worded)
    if (odd := np.flatnonzero(is_odd)).size > count / 2:
        return None
    stretches = zip(
        starts[np.append(0, odd + 1)].tolist(), starts[np.append(odd, count)].tolist(), strict=True
    )
    plain = b"".join(memoryview(content)[start:end] for start, end in stretches) if len(odd) else content
    frame = _parsed(plain, layout, decimal, wanted)
    if frame is None or len(frame) != count - len(odd):
        return None
    values = {
        key: frame[key[0]].fillna("").str.strip().to_numpy(object)
        if isinstance(key, tuple)
        else frame[key].to_numpy(float)
        for key in wanted
    }
    rows = np.flatnonzero(~is_odd) if len(odd) else range(count)
    if layout.delimiter == BLANKS and (short := frame[layout.header.width - 1].isna().to_numpy()).any():
        odd, rows = np.sort(np.append(odd, np.asarray(rows)[short])), np.asarray(rows)[~short]
        values = {key: column[~short] for key, column in values.items()}
    return Bulk(values, rows, {at: content[starts[at] : starts[at + 1] - 1].decode() for at in odd.tolist()})


def _parsed(content: bytes, layout: Layout, decimal: str, wanted: Collection[Any]) -> Any:
    """Return a DataFrame, if the wanted columns and the first hold what they should."""
    header, is_blanks = layout.header, layout.delimiter == BLANKS
    texts = {key[0] for key in wanted if isinstance(key, tuple)}
    numbers = {at for at in wanted if isinstance(at, int)} | ({0} - header.worded - texts)
    if is_blanks and b"(" in content:
        content = content.translate(bytes.maketrans(b"()", b"  "))
    if not header.worded and b"D" in content:
        content = content.replace(b"D", b"E")
    frame = _frame(
        io.BytesIO(content),
        layout,
        decimal,
        usecols=None if is_blanks else sorted(texts | numbers),
        dtype=dict.fromkeys(texts, object) or None,
        keep_default_na=False,
        na_values=[""] if texts else _GAPS,
        low_memory=False,
    )
    if frame is None or texts & numbers or (is_blanks and frame.shape[1] != header.width):
        return None
    return frame if all(frame[at].dtype.kind in "fi" for at in numbers) else None
