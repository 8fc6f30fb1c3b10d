"""Input files with the inputs filled in: Jinja templates and Fortran namelists."""

from __future__ import annotations

import io
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta
import jinja2.sandbox

from fewruns.errors import InputError, did_you_mean, listing
from fewruns.tables.decoding import read_text

# Jinja's comment marks are moved, since ${#array} is common in scripts.
_JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    comment_start_string="{##",
    comment_end_string="##}",
    finalize=lambda value: " ".join(map(str, value)) if isinstance(value, list) else value,
)
_compiled = lru_cache(maxsize=256)(_JINJA.from_string)


class Text:
    """Text in which `{{ name }}` stands for an input, at full precision. `names` are those that it uses."""

    def __init__(self, source: str, what: str) -> None:
        self.source, self.what = source, what
        try:
            self.names = jinja2.meta.find_undeclared_variables(_JINJA.parse(source))
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{what}, line {error.lineno}: {error.message}. "
                f"Put text that only looks like a template between {{% raw %}} and {{% endraw %}}."
            ) from error

    def render(self, values: Mapping[str, Any]) -> str:
        """Fill in the values."""
        if "{" not in self.source:
            return self.source
        try:
            return str(_compiled(self.source).render(values))
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise InputError(f"{self.what} cannot be filled in: {error}") from error


class Namelist:
    """A Fortran namelist in which each input replaces a variable's value, and all else stays as it is.

    `places` maps inputs to "variable" or "group.variable". Without it, inputs go to variables of their own
    name.
    """

    def __init__(self, path: Path, places: Mapping[str, str] | None, what: str) -> None:
        import f90nml

        self.source, self.what, self._given = read_text(path), what, places
        try:
            groups = f90nml.reads(self.source)
        except (ValueError, AssertionError, StopIteration) as error:
            raise InputError(f"{what} is not a Fortran namelist ({error}).") from error
        self._variables = [(group, variable) for group, variables in groups.items() for variable in variables]
        self._places: dict[str, tuple[str, str]] = {}

    @property
    def names(self) -> set[str]:
        """The inputs that have a place."""
        return set(self._places)

    def place(self, names: list[str]) -> None:
        """Find the variable of each input."""
        present = {variable for _, variable in self._variables}
        wanted = self._given or {name: name for name in names if name.lower() in present}
        known = [f"{group}.{variable}" for group, variable in self._variables]
        for name, place in wanted.items():
            found = [
                pair
                for pair, full in zip(self._variables, known, strict=True)
                if place.lower() in (pair[1], full)
            ]
            if not found:
                raise InputError(f'{self.what} has no variable "{place}".{did_you_mean(place, known)}')
            if len(found) > 1:
                raise InputError(
                    f'{self.what} has "{place}" in the groups {listing(group for group, _ in found)}. '
                    f'Name one as "group.{place}", or use a template.'
                )
            self._places[name] = found[0]
        if len(set(self._places.values())) < len(self._places):
            raise InputError(f"two inputs go to the same variable of {self.what}, where case does not count.")

    def render(self, values: Mapping[str, Any]) -> str:
        """Patch in the values."""
        import f90nml

        patch: dict[str, dict[str, Any]] = {}
        for name, (group, variable) in self._places.items():
            patch.setdefault(group, {})[variable] = values[name]
        patched = io.StringIO()
        f90nml.patch(io.StringIO(self.source), patch, patched)
        written = f90nml.reads(patched.getvalue())
        for name, (group, variable) in self._places.items():
            if written[group][variable] != values[name]:
                raise InputError(
                    f'"{name}" cannot be patched into {group}.{variable} of {self.what}, which has another '
                    "shape. Use a template."
                )
        return patched.getvalue()
