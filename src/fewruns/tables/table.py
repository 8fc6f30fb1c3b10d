"""Named columns, the line that each row came from, and an account of the rows that were left out."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, counted, listing
from fewruns.tables.clocks import seconds
from fewruns.tables.dialect import AS_FOUND, Dialect
from fewruns.tables.header import TIME, Choice, Header, asks_for_words

_MOST_THREADS = 4
CUT = "cut off at the end"  # why a record that is not whole is skipped


@dataclass(frozen=True)
class Account:
    """What a reading did. `columns` gives the file's own name for each that was asked for.

    `skipped` holds, for each reason, how many lines or rows were left out, and the first of them.
    A `dated` clock has been turned into seconds.
    """

    format: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    clock: str | None = None
    rows: int = 0
    skipped: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    unit: str = "line"
    dated: bool = False

    def __str__(self) -> str:
        names = listing(f'"{name}"' for name in dict.fromkeys(self.columns.values()))
        clock = "" if self.clock is None else f' against "{self.clock}"' + " in seconds" * self.dated
        skipped = "; ".join(
            f"{counted(count, self.unit)} {reason} ({'from ' * (count > 1)}{self.unit} {first:,})"
            for reason, (count, first) in self.skipped.items()
        )
        return (
            f"Read as {self.format}: {counted(self.rows, 'row')} of {names}{clock}. "
            f"Skipped {skipped or 'none'}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return plain data."""
        skipped = [
            {"why": why, "count": count, "first": first} for why, (count, first) in self.skipped.items()
        ]
        return {key: getattr(self, key) for key in ("format", "columns", "clock", "rows")} | {
            "skipped": skipped
        }


@dataclass(frozen=True)
class Table:
    """`columns` are (n,) doubles, with NaN for a blank, or text. `lines` has line numbers, in pieces."""

    columns: dict[str, Array]
    lines: Sequence[range | Array] = ()
    account: Account = field(default_factory=Account)

    def __len__(self) -> int:
        return sum(map(len, self.lines))

    @property
    def line_numbers(self) -> Array:
        """The line of the file, from 1, that each row came from."""
        pieces = (np.arange(e.start, e.stop, e.step) if isinstance(e, range) else e for e in self.lines)
        return np.concatenate([np.zeros(0, int), *pieces])

    def place(self, row: int) -> str:
        """Return where in the file a row stands, as in "line 7"."""
        return f"{self.account.unit} {self.line_numbers[row]}"

    def without(self, rows: Array, reason: str) -> Table:
        """Return the table less the rows of a mask, which the account then gives this reason for."""
        if not rows.any():
            return self
        lines, before = self.line_numbers, self.account.skipped.get(reason, (0, np.inf))
        skipped = {reason: (before[0] + int(rows.sum()), int(min(before[1], lines[rows][0])))}
        account = replace(self.account, rows=int((~rows).sum()), skipped={**self.account.skipped, **skipped})
        return Table({key: column[~rows] for key, column in self.columns.items()}, [lines[~rows]], account)


class Builder:
    """Gathers the chosen columns of a file, piece by piece, and counts what is skipped.

    `labels` holds, by line, the label of each row that may sum up the others.
    """

    def __init__(self, source: str, choose: Choice, dialect: Dialect = AS_FOUND, unit: str = "line") -> None:
        self.source, self.choose, self.dialect, self.unit = source, choose, dialect, unit
        self.labels: dict[int, str] = {}
        self._pool: ThreadPoolExecutor | None = None
        self._deferred: deque[tuple[Future[Any], Callable[[Any], None]]] = deque()
        self._names: dict[str, str] = {}
        self._skipped: dict[str, tuple[int, int]] = {}
        self._columns: list[dict[str, Array]] = []
        self._lines: list[range | Array] = []

    def defer(self, work: Callable[[], Any], take: Callable[[Any], None]) -> None:
        """Do some work in another thread. Its result is handed to `take` in this one, in order."""
        self._pool = self._pool or ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        self._deferred.append((self._pool.submit(work), take))
        self.settle(left=2 * _MOST_THREADS)

    def settle(self, left: int = 0) -> None:
        """Take in the results of deferred work, until so much is `left`."""
        while len(self._deferred) > left:
            future, take = self._deferred.popleft()
            take(future.result())

    def skip(self, reason: str, line: int, count: int = 1) -> None:
        """Count lines that give no row. The `reason` completes "3 lines …"."""
        before, first = self._skipped.get(reason, (0, line))
        self._skipped[reason] = before + count, min(first, line)

    def add(
        self, header: Header, chosen: Mapping[str, Sequence[int]], values: Mapping[Any, Array], lines: Any
    ) -> None:
        """Add rows: numbers by position, and text by (position,). Columns of one name must agree."""
        if not len(lines):
            return
        columns, names = {}, header.names
        for key, (first, *others) in chosen.items():
            columns[key], *twins = (
                values[(at,) if is_text(key, at, header) else at] for at in (first, *others)
            )
            for other, twin in zip(others, twins, strict=True):
                if not np.array_equal(columns[key], twin, equal_nan=twin.dtype == float):
                    raise InputError(
                        f'in {self.source}, "{names[first]}" could be column {first + 1} or column '
                        f"{other + 1} ({names[other]}), and they differ. Give the number of the one to use."
                    )
            self._names[key] = names[first]
        self._columns.append(columns)
        self._lines.append(lines)

    def table(self, form: str) -> Table:
        """Return the rows so far, with the columns that all pieces have, as read in this format."""
        self.settle()
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
        if len(self._columns) > 1:
            keys = [key for key in self._columns[0] if all(key in piece for piece in self._columns)]
            self._columns = [{key: np.concatenate([p.pop(key) for p in self._columns]) for key in keys}]
        columns = dict(self._columns[0]) if self._columns else {}
        if dated := TIME in columns and columns[TIME].dtype == object:
            columns[TIME] = seconds(columns[TIME], self.dialect.dates, self.source)
        account = Account(
            form,
            {
                key.rpartition("\0")[2].removeprefix("words "): name
                for key, name in self._names.items()
                if key in columns and key != TIME
            },
            self._names[TIME] if TIME in columns else None,
            sum(map(len, self._lines)),
            dict(self._skipped),
            self.unit,
            dated,
        )
        return Table(columns, tuple(self._lines), account)


def is_text(key: str, position: int, header: Header) -> bool:
    """Say whether a chosen column is taken as text: because that is asked for, or as a clock of dates."""
    return asks_for_words(key) or (key == TIME and position in header.worded)
