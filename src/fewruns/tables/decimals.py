"""Whether 1.013 and 1,013 are near one or near a thousand."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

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
                elif self.mark is None or self.mark not in cell:
                    self._doubted.setdefault(at, cell.strip())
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

    def _is_open(self, at: int) -> bool:
        if self.mark is not None:  # the other mark groups thousands, unless it looks like a slip of the hand
            return self.mark not in self._doubted[at] and at in self._fractions
        return "," in self._doubted[at] or self._delimiter == ";" or at in self._hundreds
