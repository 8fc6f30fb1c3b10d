"""A table's column names, and finding the column that a user means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from fewruns.errors import InputError, did_you_mean, listing
from fewruns.tables.cells import unguarded

TIME = "\0time"  # the key of a trace's clock, which no column's name can equal
_MOST_LISTED = 200
_UNIT = re.compile(r"\s*(\[.*\]|\(.*\)|\s/\s.*|,\s.*)$")
_NUMBERING = re.compile(r"^(\d+[:.]|\[\d+\]|\(\d+\))\s*(?=\D)")
_CLOCKS = ("time", "t", "flow-time", "step", "timestep", "time_step", "iteration", "iter")
_WORDS = "\0words "


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def _bare(name: str) -> str:
    return _UNIT.sub("", _NUMBERING.sub("", name.rsplit("/", 1)[-1] if name[:1] == "/" else name)).strip()


_SPELLINGS: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
    (str, unguarded),
    (str, str),
    (str, _bare),
    (_folded, _folded),
    (_folded, lambda name: _folded(_bare(name))),
)


class MissingColumn(InputError):
    """A table has no column of the name that was asked for."""


@dataclass(frozen=True)
class Header:
    """Rows that may hold the names, likeliest first: a row of units or a title can look like one.

    A format may know which column is the `time`, and give one name to `groups` of columns, as to a vector.
    The columns at `worded` hold text.
    """

    source: str
    width: int
    rows: Sequence[Sequence[str]] = ()
    remark: str = ""
    time: int | None = None
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    worded: frozenset[int] = frozenset()

    @property
    def names(self) -> list[str]:
        """The columns' names, or their numbers from 1 where they have none."""
        named = [*(self.rows[0] if self.rows else ()), *[""] * self.width]
        return [unguarded(name) or str(index + 1) for index, name in enumerate(named[: self.width])]

    def label_column(self, chosen: Mapping[str, Sequence[int]]) -> int | None:
        """Return the column of the rows' labels: the first of text, if a chosen one follows it."""
        first = min(self.worded, default=self.width)
        return first if any(at > first for own in chosen.values() for at in own) else None

    def members(self, name: str) -> list[str]:
        """Return the names of the columns in a group, or else this name."""
        group = next((own for key, own in self.groups.items() if _folded(key) == _folded(name)), None)
        return [name] if group is None else [self.names[at] for at in group]

    def find(self, name: str) -> list[int]:
        """Return the positions of the columns of this name, in any case and with any unit.

        A number that is no name counts the columns from 1, and after a # it always does.
        """
        if len(members := self.members(name)) > 1:
            raise InputError(f'in {self.source}, "{name}" stands for {listing(members)}. Name one of them.')
        for asked, given in _SPELLINGS:
            for row in self.rows:
                if found := [index for index, cell in enumerate(row) if given(cell) == asked(members[0])]:
                    return found
        if (count := name.removeprefix("#")).isdecimal() and 1 <= int(count) <= self.width:
            return [int(count) - 1]
        if self.rows:
            hint = did_you_mean(name, self.names) or " Give one of these names, or a number from 1."
            known = f"Its columns are {listing(self.names)}.{hint}"
        else:
            known = f"{self.remark or 'It has no names.'} Give the column's number, from 1 to {self.width}."
        raise MissingColumn(f'{self.source} has no column "{name}". {known}')

    def clock(self) -> list[int]:
        """Return the position of the column that holds time, if the format or a name says so."""
        if self.time is not None:
            return [self.time]
        for clock in _CLOCKS:
            for row in self.rows:
                for index, cell in enumerate(row):
                    # A capital T is a temperature.
                    if (_bare(cell) if clock == "t" else _folded(_bare(cell))) == clock:
                        return [index]
        return []


# Picks the columns to read: a key for each, and its positions, of which there are several if a name repeats.
Choice: TypeAlias = Callable[[Header], Mapping[str, Sequence[int]]]


def words_of(column: str) -> str:
    """Return the key that asks for a column's cells as text."""
    return _WORDS + column


def asks_for_words(key: str) -> bool:
    """Say whether a key is one of `words_of`."""
    return key.startswith(_WORDS)


def named(names: Iterable[str]) -> Choice:
    """Choose columns by name or number."""
    wanted = list(names)
    return lambda header: {name: header.find(name) for name in wanted}


def against_time(names: Iterable[str], time: str | None, *, groups: bool = False) -> Choice:
    """Choose columns and, under the key `TIME`, their clock: the named one, or else the header's own.

    With no names, the only other column is meant. `time="none"` counts samples.
    With `groups`, a group's name stands for all its columns.
    """
    wanted = list(names)

    def choose(header: Header) -> dict[str, list[int]]:
        own = header.clock()
        is_own = time is None or (header.time is not None and time == str(header.time + 1))
        clock = own if is_own else [] if time == "none" else header.find(str(time))
        others = [name for index, name in enumerate(header.names) if index not in (*clock, *header.worded)]
        if not wanted and len(others) != 1:
            raise InputError(
                f"say which column of {header.source} to use, with --column:{_menu(header, clock)}"
            )
        asked = [each for name in wanted for each in header.members(name)] if groups else wanted
        chosen = {name: header.find(name) for name in asked or others}
        for name, positions in chosen.items():
            if positions == clock:
                raise InputError(
                    f'in {header.source}, "{name}" is the time column. Choose another, or set time to "none".'
                )
        return chosen | ({TIME: clock} if clock else {})

    return choose


def _menu(header: Header, clock: Sequence[int]) -> str:
    remarks = dict.fromkeys(header.worded, "  (text)") | dict.fromkeys(clock, "  (the time)")
    lines = [
        f"\n{f'#{at + 1}':>6}  {name if header.rows else ''}{remarks.get(at, '')}".rstrip()
        for at, name in enumerate(header.names[:_MOST_LISTED])
    ]
    return "".join(lines) + f"\n  and {header.width - len(lines):,} more" * (header.width > len(lines))
