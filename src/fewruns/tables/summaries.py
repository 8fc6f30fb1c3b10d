"""Rows that sum up the others, as people put them under a table."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.tables.header import TIME
from fewruns.tables.table import Table

REASON = "of totals or averages"
_CERTAIN = (
    r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|somme|suma|average|avg|mittelwert|moyenne|std\.? ?dev|count"
)
# These also name runs, such as one at the mean of all inputs, so their numbers must bear them out.
_POSSIBLE = r"mean|median|std|sd|min|max|minimum|maximum"
LABEL = re.compile(rf"\W*(?:({_CERTAIN})|{_POSSIBLE})(?:\W*| *\(.*| of .*)", re.IGNORECASE)
_ROUNDING = 0.005  # of a number that was saved with three digits
_MOST = 1000  # labelled rows that are looked at
_FEWEST = 3  # rows that are worth summing up
_STATISTICS: tuple[Callable[[Array], Any], ...] = (
    np.sum,
    np.mean,
    np.median,
    np.min,
    np.max,
    np.std,
    lambda column: np.std(column, ddof=1),
)


def without_summaries(table: Table, labels: Mapping[int, str]) -> Table:
    """Leave out the rows that a label or their numbers show to be a summary of the others.

    `labels` holds the label at each line that may be one; it is empty where other rows have one.
    """
    columns = [each for key, each in table.columns.items() if each.dtype == float and key[:1] != "\0"]
    is_trace = TIME in table.columns
    if len(table) <= _FEWEST or (not labels and (is_trace or len(columns) < 2)):
        return table
    lines = table.line_numbers
    labelled = np.isin(lines, [line for line, label in labels.items() if label])
    found = np.zeros(len(table), bool)
    for row in sorted({*np.flatnonzero(labelled).tolist(), len(table) - 1})[-_MOST:]:
        label, rows = labels.get(int(lines[row])), np.arange(len(table))
        tried = _STATISTICS if label else _STATISTICS[:2] if label == "" else _STATISTICS[: len(columns) > 1]
        groups = (~found & (rows < row), ~labelled & (rows != row))
        found[row] = bool(label and (match := LABEL.fullmatch(label)) and match[1]) or any(
            _is_statistic(columns, row, others, each) for others in groups for each in tried
        )
    return table.without(found, REASON)


def _is_statistic(columns: list[Array], row: int, others: Array, statistic: Callable[[Array], Any]) -> bool:
    pairs = [(each[row], each[others & np.isfinite(each)]) for each in columns if np.isfinite(each[row])]
    if (
        not any(value for value, _ in pairs)
        or others.sum() < _FEWEST
        or not all(len(rest) for _, rest in pairs)
    ):
        return False
    with np.errstate(over="ignore", invalid="ignore"), warnings.catch_warnings(action="ignore"):
        return all(abs(statistic(rest) - value) <= _ROUNDING * abs(value) for value, rest in pairs)
