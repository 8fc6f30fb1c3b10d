"""Fortran namelists with the inputs filled in."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.errors import InputError, did_you_mean, listing
from fewruns.tables.decoding import read_text

_PLACE = re.compile(r"(?:(\w+)(?:\((\d+)\))?\.)?(\w+)(?:\((-?\d+(?:,-?\d+)*)\))?")


@dataclass(frozen=True)
class _Place:
    """A `variable`, or its element at an `index`, in the `nth` group of a name, counted from 0."""

    group: str
    nth: int
    variable: str
    index: tuple[int, ...] = ()


class Namelist:
    """A Fortran namelist in which each input replaces a variable's value, and all other values stay.

    `places` maps inputs to "variable" or "group.variable". "te(2)" is one element of an array, and
    "species(2).te" is in the second group of that name. Without it, inputs go to variables of their own name.
    """

    def __init__(self, path: Path, places: Mapping[str, str] | None, what: str) -> None:
        self.source, self.what, self._given = read_text(path), what, places
        self._places: dict[str, _Place] = {}
        try:
            groups = _groups(self._parsed())
        except (ValueError, AssertionError, StopIteration) as error:
            raise InputError(f"{what} is not a Fortran namelist ({error}).") from error
        self._counts = {name: len(each) for name, each in groups.items()}
        self._variables = [
            _Place(name, nth, variable)
            for name, each in groups.items()
            for nth, group in enumerate(each)
            for variable in group
        ]

    def _parsed(self) -> Any:
        import f90nml

        return f90nml.reads(self.source)

    @property
    def names(self) -> set[str]:
        """The inputs that have a place."""
        return set(self._places)

    @property
    def moved(self) -> list[tuple[str, str]]:
        """The places that only an index tells from others, by input."""
        return sorted(
            (name, self._words(each)) for name, each in self._places.items() if not self._is_plain(each)
        )

    def _is_plain(self, place: _Place) -> bool:
        return not place.index and self._counts[place.group] == 1

    def _words(self, place: _Place) -> str:
        group = place.group + f"({place.nth + 1})" * (self._counts[place.group] > 1)
        return f"{group}.{place.variable}" + f"({','.join(map(str, place.index))})" * bool(place.index)

    def place(self, names: list[str]) -> None:
        """Find the variable of each input."""
        present = {each.variable for each in self._variables}
        for name, words in (self._given or {name: name for name in names if name.lower() in present}).items():
            match = _PLACE.fullmatch(words.lower().replace(" ", ""))
            group, nth, variable, index = match.groups() if match else [""] * 4
            found = [
                each
                for each in self._variables
                if each.variable == variable
                and group in (None, each.group)
                and nth in (None, str(each.nth + 1))
            ]
            if not found:
                hint = did_you_mean(words, map(self._words, self._variables))
                raise InputError(f'{self.what} has no variable "{words}".{hint}')
            if len(found) > 1:
                raise InputError(
                    f'{self.what} has "{words}" as {listing(map(self._words, found))}. Name one, as in '
                    f'namelists = {{ "FILE" = {{ {name} = "{self._words(found[0])}" }} }}.'
                )
            own = found[0]
            self._places[name] = _Place(
                own.group, own.nth, variable, tuple(map(int, re.findall(r"-?\d+", index or "")))
            )
        if len(set(self._places.values())) < len(self._places):
            raise InputError(f"two inputs go to the same variable of {self.what}, where case does not count.")

    def render(self, values: Mapping[str, Any]) -> str:
        """Put in the values. The text keeps its comments and its layout, unless a place has an index."""
        import f90nml

        wanted, patch, text = self._parsed(), dict[str, dict[str, Any]](), io.StringIO()
        for name, place in self._places.items():
            self._set(_groups(wanted)[place.group][place.nth], place, name, values[name])
            patch.setdefault(place.group, {})[place.variable] = values[name]
        if all(map(self._is_plain, self._places.values())):
            try:
                f90nml.patch(io.StringIO(self.source), patch, text)
                if f90nml.reads(text.getvalue()) == wanted:
                    return text.getvalue()
            except (ValueError, TypeError, AssertionError, StopIteration, IndexError):
                pass  # f90nml cannot patch a repeat such as 3*1.0, but it can write the values anew
        wanted.write(text := io.StringIO())
        return text.getvalue()

    def _set(self, group: Any, place: _Place, name: str, value: Any) -> None:
        old = group[place.variable]
        if not place.index:
            if isinstance(old, list) and len(old) > np.size(value):
                raise InputError(
                    f'"{name}" would replace all {len(old)} values of {self._words(place)} in {self.what}. '
                    f'Name one, as in namelists = {{ "FILE" = {{ {name} = "{self._words(place)}(1)" }} }}.'
                )
            group[place.variable] = value
            return
        group[place.variable] = old if isinstance(old, list) else [old]
        inner = group[place.variable]
        starts = group.start_index.get(place.variable) or [1] * len(place.index)
        # f90nml nests the last index outermost.
        steps = [
            at - (1 if start is None else start) for at, start in zip(place.index, starts, strict=False)
        ][::-1]
        for depth, step in enumerate(steps, 1):
            is_last = depth == len(place.index)
            if (
                not isinstance(inner, list)
                or not 0 <= step < len(inner)
                or (is_last and isinstance(inner[step], list))
            ):
                raise InputError(f"{self.what} has no element {self._words(place)}.")
            if is_last:
                inner[step] = value
            inner = inner[step]


def _groups(namelist: Any) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for name, group in namelist.items():
        groups.setdefault(str(name), []).append(group)
    return groups
