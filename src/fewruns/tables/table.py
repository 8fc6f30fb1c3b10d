"""Named numeric columns, and the line that each row came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tables.header import Header


@dataclass(frozen=True)
class Table:
    """`columns` are (n,) doubles, with NaN for a blank. `lines` holds line numbers, piece by piece."""

    columns: dict[str, Array]
    lines: Sequence[Sequence[int]] = ()

    def __len__(self) -> int:
        return sum(map(len, self.lines))

    def line(self, row: int) -> int:
        """Return the line of the file, from 1, that a row came from."""
        for piece in self.lines:
            if row < len(piece):
                return int(piece[row])
            row -= len(piece)
        raise IndexError(row)


def pick(
    header: Header, chosen: Mapping[str, Sequence[int]], values: Mapping[int, Array], lines: Sequence[int]
) -> Table:
    """Make a table of the chosen columns. A name may stand twice, if its columns agree."""
    for key, (first, *others) in chosen.items():
        for other in others:
            if not np.array_equal(values[first], values[other], equal_nan=True):
                raise InputError(
                    f'in {header.source}, "{key}" could be column {first + 1} ({header.names[first]}) or '
                    f"column {other + 1} ({header.names[other]}), and they differ. "
                    "Give the number of the one to use."
                )
    return Table({key: values[positions[0]] for key, positions in chosen.items()}, [lines])


def join(pieces: Sequence[Table]) -> Table:
    """Put tables end to end, with the columns that all of them have."""
    if len(pieces) == 1:
        return pieces[0]
    keys = (
        [key for key in pieces[0].columns if all(key in piece.columns for piece in pieces)] if pieces else []
    )
    columns = {key: np.concatenate([piece.columns[key] for piece in pieces]) for key in keys}
    return Table(columns, [lines for piece in pieces for lines in piece.lines])
