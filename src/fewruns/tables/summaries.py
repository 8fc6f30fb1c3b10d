"""Rows that sum up the others, as people put them under a table."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.tables.header import TIME
from fewruns.tables.table import Table

REASON = "of totals or averages"
_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|somme|suma"
_AVERAGE = r"average|avg|mittelwert|moyenne|std\.? ?dev|count"
# These also name runs, such as one at the mean of all inputs, so their numbers must bear them out.
_POSSIBLE = r"mean|median|std|sd|min|max|minimum|maximum"
LABEL = re.compile(
    rf"(?i)\W*(?:(?P<total>{_TOTAL})|(?P<average>{_AVERAGE})|{_POSSIBLE})(?:\W*| *\(.*| of .*)"
)
_OF_A_GROUP = re.compile(rf"(?i).+ (?:{_TOTAL}|{_AVERAGE}|{_POSSIBLE})")
_ROUNDING = 0.005  # of a number that was saved with three digits
_BY_CHANCE = 1e-3
_FOOT = 12  # rows
_MOST = 1000  # labelled rows that are looked at
_FEWEST = 3  # rows that are worth summing up

Statistic = Callable[[Array], Any]
_NO_RUN: tuple[Statistic, ...] = (np.sum, np.std, lambda column: np.std(column, ddof=1))
_STATISTICS: tuple[Statistic, ...] = (*_NO_RUN, np.mean, np.median, np.min, np.max)
_OWN: dict[str, tuple[Statistic, ...]] = {"mea": (np.mean,), "min": (np.min,), "max": (np.max,)}


def shape_of(label: str) -> str:
    """Return what the labels of a series of runs have in common."""
    return re.sub(r"\d+", "0", label)


def without_summaries(table: Table, labels: Mapping[int, str]) -> Table:
    """Leave out the rows that a label or their numbers show to be a summary of the others.

    `labels` holds, by line, those of the rows at the table's foot and of any that may be a summary. A line
    that is not in the table is a summary that has been skipped already.
    """
    columns = [each for key, each in table.columns.items() if each.dtype == float and key[:1] != "\0"]
    if len(table) <= _FEWEST or (not labels and (TIME in table.columns or len(columns) < 2)):
        return table
    lines, rows = table.line_numbers, np.arange(len(table))
    named = np.isin(
        lines, [at for at, own in labels.items() if LABEL.fullmatch(own) or _OF_A_GROUP.fullmatch(own)]
    )
    skipped = np.setdiff1d([*labels], lines)
    shapes, foot = Counter(map(shape_of, labels.values())), max(len(table) - _FOOT, _FEWEST)
    found = np.zeros(len(table), bool)
    for row in sorted({*np.flatnonzero(named).tolist(), *rows[foot:].tolist()})[-_MOST:]:
        label = labels.get(int(lines[row]))
        word, is_unique = LABEL.fullmatch(label or ""), label is not None and shapes[shape_of(label)] == 1
        is_usual = bool(label) and not is_unique and not named[row] and not re.fullmatch(r"\d+%", label or "")
        follows = row >= foot and (found[row - 1] or any((lines[row - 1] < skipped) & (skipped < lines[row])))
        is_apart = lines[row] > lines[row - 1] + 1 or label == "" or is_unique
        tried = _STATISTICS if named[row] or (is_apart and not is_usual) else _NO_RUN
        tried = _OWN.get(word[0].strip().lower()[:3], tried) if word else tried
        since = rows > np.flatnonzero(found).max(initial=-1)
        groups = (~found & (rows < row), since & (rows < row), ~named & (rows != row))
        found[row] = (
            bool(word and (word["total"] or (word["average"] and is_unique and row >= foot)))
            or (follows and not is_usual and TIME not in table.columns and _all_are_odd(table, labels, row))
            or (
                (named[row] or len(columns) > 1)
                and any(
                    _is_statistic(columns, row, others, each, named[row])
                    for others in groups
                    for each in tried
                )
            )
        )
    return table.without(found, REASON)


def _all_are_odd(table: Table, labels: Mapping[int, str], row: int) -> bool:
    """Say whether the rows from this one on are one block, in which no label continues a series of runs."""
    lines = table.line_numbers[row:].tolist()
    return bool((np.diff(lines) <= 2).all()) and not any(
        re.search(r"\d(?!\d*%)", labels.get(line, "")) for line in lines
    )


def _is_statistic(columns: list[Array], row: int, others: Array, statistic: Statistic, named: bool) -> bool:
    """Say whether a row holds a statistic of the others: beyond chance, unless it is `named` so."""
    pairs = [(each[row], each[others & np.isfinite(each)]) for each in columns if np.isfinite(each[row])]
    if (
        not any(value for value, _ in pairs)
        or others.sum() < _FEWEST
        or not all(len(rest) for _, rest in pairs)
    ):
        return False
    chance = 1.0
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for value, rest in pairs:
            if not (slack := abs(statistic(rest) - value)) <= _ROUNDING * abs(value):
                return False
            is_within = rest.min() - slack <= value <= rest.max() + slack
            if (
                is_within
                and not named
                and slack > _last_digit(value) + np.median([*map(_last_digit, rest[:20])])
            ):
                return False
            evenly = min(2 * slack / (np.ptp(rest) or 1e-300), 1)
            chance *= max(np.mean(np.abs(rest - value) <= slack), evenly) if is_within else 0.0
    return named or chance < _BY_CHANCE


def _last_digit(value: float) -> float:
    """Return the place value of the last digit with which a number was saved, of at most twelve."""
    return 10.0 ** int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent)
