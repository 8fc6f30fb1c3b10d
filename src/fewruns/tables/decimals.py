"""Whether 1.013 and 1,013 are near one or near a thousand."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tables.cells import EITHER, Cell, is_number, number
from fewruns.tables.dialect import option

_HUNDREDS = re.compile(r"\s*[-+−]?[1-9]\d\d\s*")  # as numbers under a thousand look beside grouped ones
_SURE = 1000  # cells with three decimals, and no whole hundreds among them


class Decimals:
    """A table's decimal `mark`, which stays None until a cell such as 0.5 or 1,25 shows it."""

    def __init__(self, given: str | None, delimiter: str) -> None:
        self.mark, self._given, self._delimiter = given, given is not None, delimiter
        self._doubted: dict[int, str] = {}  # by column, a cell that could be either
        self._hundreds: set[int] = set()
        self._fractions: set[int] = set()
        self._count = 0

    def learn(self, cells: Iterable[Cell]) -> None:
        """Take the mark from cells of any numeric columns, if they show it."""
        if self.mark is None:
            marked = (c for c in cells if isinstance(c, str) and ("." in c or "," in c))
            clear = [cell for cell in marked if not EITHER.fullmatch(cell) and is_number(cell)]
            if clear:
                self.mark = "," if 2 * sum(number(cell) is None for cell in clear) > len(clear) else "."

    def check(self, columns: Mapping[int, Sequence[Cell]], names: Sequence[str], source: str) -> None:
        """Refuse columns in which a mark could stand for decimals or for thousands."""
        for at, column in () if self._given else columns.items():
            for cell in (each for each in column if isinstance(each, str)):
                if not EITHER.fullmatch(cell):
                    if _HUNDREDS.fullmatch(cell):
                        self._hundreds.add(at)
                    elif (
                        self.mark is not None and self.mark in cell and cell.count(".") + cell.count(",") == 1
                    ):
                        self._fractions.add(at)
                else:
                    is_other = self.mark is not None and self.mark not in cell
                    self._doubted[at] = cell.strip() if is_other else self._doubted.get(at, cell.strip())
                    self._count += 1
            if at in self._doubted and self._is_open(at):
                cell = self._doubted[at]
                own = "," if "," in cell else "."
                raise InputError(
                    f'in {source}, "{cell}" in column "{names[at]}" could have a decimal mark or a separator '
                    f"of thousands. For decimals, give {option('decimal', own)}; for thousands, give "
                    f'"{"." if own == "," else ","}" instead.'
                )
        if self.mark is None and self._count >= _SURE:
            self.mark = "."

    def may_hide_thousands(self, columns: Iterable[Array]) -> bool:
        """Say whether numbers that have been read are whole hundreds beside small fractions."""
        for column in () if self._given else (each[:_SURE] for each in columns if each.dtype == float):
            if column.size and (large := np.abs(column) >= 100).any() and not large.all():
                is_whole = column == np.round(column)
                if is_whole[large].all() and not is_whole.all():
                    return True
        return False

    def _is_open(self, at: int) -> bool:
        if self.mark is not None:  # it is in doubt only where a column seems to have had the other
            if self.mark in self._doubted[at]:
                return at in self._hundreds and at not in self._fractions
            return at in self._fractions
        return "," in self._doubted[at] or self._delimiter == ";" or at in self._hundreds
