"""Many plain rows at once, by NumPy or pandas. The odd lines among them are handed back."""

from __future__ import annotations

import io
import re
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.tables.dialect import BLANKS
from fewruns.tables.layout import Layout
from fewruns.tables.summaries import LABEL

WORTH_IMPORT = 1 << 21  # characters from which pandas pays for its import
_WORTH_CALL = 1 << 16
_NO_NUMBER_FIRST = re.compile(r"\n(?! *[-+]?\.?\d)(.*)(?=\n)")
_NO_LABEL_FIRST = re.compile(
    rf'(?i)\n(?= *"?(?:[#%!@&/,;|\t\n]|{LABEL.pattern.replace("(?:(", "(?:(?:")}[,;|\t ]))(.*)(?=\n)'
)
_GAPS = ["", "nan", "NaN", "-nan", "NA", "N/A"]


@dataclass(frozen=True)
class Bulk:
    """The `values` of plain rows by column, the `lines` of those rows, and the `odd` lines by number."""

    values: dict[Any, Array]
    lines: Any
    odd: dict[int, str]


def read_bulk(
    text: str, first_line: int, layout: Layout, decimal: str, wanted: Collection[Any]
) -> Bulk | None:
    """Read whole lines, or return None if they need a closer look. Text is wanted as (position,)."""
    odd, kept, line, end = {}, [], first_line, 0
    for match in (_NO_LABEL_FIRST if 0 in layout.header.worded else _NO_NUMBER_FIRST).finditer("\n" + text):
        kept.append(text[end : match.start()])
        line += kept[-1].count("\n")
        odd[line], line, end = match[1], line + 1, match.end()
    plain = "".join([*kept, text[end:]])
    if not (count := plain.count("\n")):
        return None
    if "D" in plain and not layout.header.worded:
        plain = plain.replace("D+", "E+").replace("D-", "E-")
    is_large = len(plain) >= (_WORTH_CALL if "pandas" in sys.modules else WORTH_IMPORT)
    found = (_by_pandas if is_large else _by_numpy)(plain, count, layout, decimal, wanted)
    if found is None:
        return None
    (values, doubted), lines = found, range(first_line, first_line + count + len(odd))
    if not odd and not len(doubted):
        return Bulk(values, lines, odd)
    numbers = np.delete(
        np.arange(lines.start, lines.stop, dtype=np.uint32), np.array([*odd], int) - first_line
    )
    if len(doubted):
        rows = plain.split("\n")
        odd = dict(sorted((odd | {int(numbers[row]): rows[row] for row in doubted}).items()))
        values = {key: np.delete(column, doubted) for key, column in values.items()}
    return Bulk(values, np.delete(numbers, doubted), odd)


_Found = tuple[dict[Any, Array], Array] | None  # values, and the rows that may be short of cells


def _by_numpy(text: str, count: int, layout: Layout, decimal: str, wanted: Collection[Any]) -> _Found:
    if decimal != "." or layout.header.worded or tuple in map(type, wanted):
        return None
    try:
        table = np.loadtxt(
            text.split("\n"), delimiter=layout.delimiter.strip(" ") or None, comments=None, ndmin=2
        )
    except ValueError:
        return None
    if table.shape != (count, layout.header.width):
        return None
    return {at: table[:, at].copy() for at in wanted}, np.zeros(0, int)


def _by_pandas(text: str, count: int, layout: Layout, decimal: str, wanted: Collection[Any]) -> _Found:
    import pandas as pd

    width, texts = layout.header.width, {key[0] for key in wanted if isinstance(key, tuple)}
    is_full = (
        layout.delimiter != BLANKS and text.count(layout.delimiter) == count * (width - 1) and '"' not in text
    )
    if layout.delimiter == BLANKS and "(" in text:
        text = text.replace("(", " ").replace(")", " ")
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if layout.delimiter == BLANKS else layout.delimiter,
                decimal=decimal,
                header=None,
                usecols=sorted({*texts, *(at for at in wanted if isinstance(at, int))}) if is_full else None,
                dtype=dict.fromkeys(texts, object),
                skip_blank_lines=False,
                keep_default_na=False,
                na_values={at: [""] if at in texts else _GAPS for at in range(width)},  # type: ignore[misc]
            )
    except ValueError:
        return None
    if len(frame) != count or not (is_full or frame.shape[1] == width):
        return None
    values = {}
    for key in wanted:
        if isinstance(key, tuple):
            values[key] = frame[key[0]].fillna("").str.strip().to_numpy(object)
        elif frame[key].dtype.kind in "fi":
            values[key] = frame[key].to_numpy(float)
        else:
            return None
    return values, np.zeros(0, int) if is_full else np.flatnonzero(frame[width - 1].isna())
