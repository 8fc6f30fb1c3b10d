"""A table's column names, and finding the column that a user means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fewruns.errors import InputError, did_you_mean, listing
from fewruns.tables.cells import unguarded

_UNIT = re.compile(r"\s*(\[.*\]|\(.*\)|\s/\s.*|,\s.*)$")
_NUMBERING = re.compile(r"^(\d+[:.]|\[\d+\]|\(\d+\))\s*(?=\D)")
_CLOCKS = ("time", "t", "step", "timestep", "iteration", "iter")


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
    """Rows that may hold the names, likeliest first: a row of units or a title can look like one."""

    source: str
    width: int
    rows: Sequence[Sequence[str]] = ()
    remark: str = ""

    @property
    def names(self) -> list[str]:
        """The columns' names, or their numbers from 1 where they have none."""
        named = [*(self.rows[0] if self.rows else ()), *[""] * self.width]
        return [unguarded(name) or str(index + 1) for index, name in enumerate(named[: self.width])]

    def find(self, name: str) -> list[int]:
        """Return the positions of the columns of this name, in any case and with any unit, or this number."""
        for asked, given in _SPELLINGS:
            for row in self.rows:
                if found := [index for index, cell in enumerate(row) if given(cell) == asked(name)]:
                    return found
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return [int(name) - 1]
        if self.rows:
            hint = did_you_mean(name, self.names) or " Give one of these names, or a number from 1."
            known = f"Its columns are {listing(self.names)}.{hint}"
        else:
            known = f"{self.remark or 'It has no names.'} Give the column's number, from 1 to {self.width}."
        raise MissingColumn(f'{self.source} has no column "{name}". {known}')

    def clock(self) -> list[int]:
        """Return the position of the column that holds time, if a name says so."""
        for clock in _CLOCKS:
            for row in self.rows:
                for index, cell in enumerate(row):
                    # A capital T is a temperature.
                    if (_bare(cell) if clock == "t" else _folded(_bare(cell))) == clock:
                        return [index]
        return []


# Picks the columns to read: a key for each, and its positions, of which there are several if a name repeats.
Choice: TypeAlias = Callable[[Header], Mapping[str, Sequence[int]]]


def equals(column: str, word: str) -> str:
    """Return the key that asks for 1 where a column of text has this word, and else 0."""
    return f"{column}\0=\0{word.strip()}"


def word_of(key: str) -> str | None:
    """Return the word that a key asks for, if it is one of `equals`."""
    return key.partition("\0=\0")[2] or None
