"""Dates and times of day as a trace's clock."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tables.dialect import option

_DAY = 86_400.0
_OF_DAY = re.compile(r"\d+:\d\d(:\d\d([.,]\d+)?)?")
_ISO = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?\b|\d{4}-\d\d-\d\dT")
_LOCAL = re.compile(r"(\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d)(?=T|\b)")
_NAMED = re.compile(r"(\d\d?[- ][A-Z][a-z]{2,8}[- ]|[A-Z][a-z]{2,8} \d\d?,? )\d{2,4}\b")


def is_date(cell: object) -> bool:
    """Say whether a cell is a date, a time of day, or both."""
    return isinstance(cell, str) and any(form.match(cell.strip()) for form in (_OF_DAY, _ISO, _LOCAL, _NAMED))


def seconds(cells: Array, order: str | None, source: str) -> Array:
    """Return seconds since 1970, or since the first midnight. A cell that is no date gives NaN."""
    import pandas as pd

    texts = pd.Series(cells, dtype=str)
    if _OF_DAY.fullmatch(first := texts.iloc[0]):
        whole = texts.str.replace(",", ".").str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        found = pd.to_timedelta(whole, errors="coerce").dt.total_seconds().to_numpy()
        return np.asarray(found + _DAY * np.append(0, np.cumsum(np.diff(found) < -_DAY / 2)))
    if _LOCAL.match(first):
        parts = texts.str.extract(f"^{_LOCAL.pattern}T?(.*)")
        day, month = (0, 2) if (order or _order(parts, first, source)) == "dmy" else (2, 0)
        texts = parts[3].str.rjust(3, "0").str.rjust(4, "2") + "-" + parts[month] + "-" + parts[day]
        texts = (texts + " " + parts[4]).str.strip()
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if dates.isna().any():
        dates = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _order(parts: Any, example: str, source: str) -> str:
    first, second = (parts[at].dropna().astype(int) for at in (0, 2))
    if second.max() > 12:
        return "mdy"
    if first.max() > 12 or parts[1][0] == "." or first.nunique() == second.nunique() == 1:
        return "dmy"
    raise InputError(
        f'in {source}, "{example}" could begin with the day or with the month. For the day, give '
        f'{option("dates", "dmy")}; for the month, give "mdy" instead.'
    )
