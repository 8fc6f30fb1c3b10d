"""An input whose values have no order, such as a turbulence model."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, did_you_mean, listing
from fewruns.inputs.discrete import Constant, Discrete
from fewruns.inputs.distribution import Distribution

MOST_VALUES = 20
UNKNOWN = -1.0  # the code of a value that the choice does not have


class Named:
    """An input whose `values` stand in arrays as their codes, and are shown by their `names`."""

    values: list[Any]
    names: list[str]

    def code(self, value: Any) -> float:
        """Return a value's code, or `UNKNOWN`. A table may give a number as text."""
        name = _name(value.item() if isinstance(value, np.generic) else value)
        return float(self.names.index(name)) if name in self.names else UNKNOWN

    def codes(self, values: Any, what: str) -> Array:
        """Return the codes of values, all of which must be the choice's own."""
        given = np.atleast_1d(np.asarray(values, object))
        codes = np.array([self.code(each) for each in given])
        for odd in given[codes == UNKNOWN][:1]:
            raise InputError(
                f'{what} is "{odd}", but must be one of {listing(self.names)}.'
                + did_you_mean(str(odd), self.names)
            )
        return codes

    def numbers(self, codes: Array) -> Array:
        """Return the values that the nearest codes stand for, and NaN for a word or an unknown one."""
        own = [np.nan if isinstance(value, str) else value for value in self.values]
        return np.take(np.array([*own, np.nan], float), np.rint(codes).astype(int))

    def decode(self, code: float) -> Any:
        """Return the value that a code stands for."""
        if code % 1 or not 0 <= code < len(self.values):
            raise InputError(
                f"{code:g} is no code of {self}. Give the values by name, in a DataFrame or a dict."
            )
        return self.values[int(code)]


class Fixed(Named, Constant):
    """A choice that has been narrowed to one value."""

    kind = "choice"
    ordered = False

    def __init__(self, value: Any) -> None:
        super().__init__(0)
        self.values, self.names, self.parameters = [value], [_name(value)], {"values": [value]}


class Choice(Named, Discrete):
    """One of these `values`, words or numbers, with these `probabilities` or else equally often.

    The model gets the value itself. In an array of points it stands as its code: its place in `values`, which
    are kept sorted, so that the order in which they were given changes nothing. A single value is a constant.
    """

    kind = "choice"
    ordered = False

    def __new__(cls, values: Sequence[Any] = (), probabilities: Sequence[float] | None = None) -> Any:
        is_single = (
            isinstance(values, list | tuple) and len(values) == 1 and isinstance(values[0], str | Real)
        )
        return Fixed(values[0]) if is_single else super().__new__(cls)

    def __init__(self, values: Sequence[Any], probabilities: Sequence[float] | None = None) -> None:
        given = (
            [] if isinstance(values, str) else [v.item() if isinstance(v, np.generic) else v for v in values]
        )
        if not all(isinstance(value, str | int | float) and value == value for value in given):
            raise InputError(f"values are {values!r:.60}, but must be a list of words or numbers.")
        if not 2 <= len({*map(_name, given)}) == len(given) <= MOST_VALUES:
            raise InputError(f"give a list of 1 to {MOST_VALUES} values, all different.")
        if probabilities is not None and np.shape(probabilities) != (len(given),):
            raise InputError("give a positive probability for each value.")
        order = sorted(range(len(given)), key=lambda at: _name(given[at]))
        self.values = [given[at] for at in order]
        self.names = [_name(value) for value in self.values]
        super().__init__(
            range(len(given)), None if probabilities is None else [probabilities[at] for at in order]
        )
        Distribution.__init__(
            self, {"values": self.values, "probabilities": self.parameters["probabilities"]}, None
        )

    def standardise(self, values: Array) -> Array:
        for odd in values[(values % 1 != 0) | (values < 0) | (values >= len(self.values))].ravel()[:1]:
            self.decode(odd)
        return super().standardise(values)

    @property
    def affine(self) -> None:
        return None

    @property
    def levels(self) -> Array:
        """The standard variable of each value."""
        return self.standardise(self._values)

    def gauss_rule(self, count: int) -> tuple[Array, Array]:
        """No value stands for another, so a grid has them all."""
        return self._values, self._weights


def _name(value: Any) -> str:
    """Return a value as it is shown. Numbers that are equal have one name, also as text."""
    try:
        return str(value) if isinstance(value, bool) else f"{float(value):.15g}"
    except (TypeError, ValueError):
        return str(value)
