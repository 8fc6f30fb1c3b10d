"""The array type that all rooms share, two levels of intervals, and the checks on users' numbers."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewruns.errors import InputError

Array: TypeAlias = NDArray[Any]

NORMAL_95 = 1.96  # deviations to each side of a normal distribution that hold 95% of it
ONE_DEVIATION = 0.6827  # the share that one deviation holds
MOST_POINTS = 4_000_000  # values of one output in one run
TOO_LARGE = f"the limit is {MOST_POINTS:,} values"


def as_floats(values: object, what: str) -> Array:
    """Return `values` as an array of doubles, with NaN for masked entries."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
    try:
        if np.iscomplexobj(values):  # type: ignore[arg-type]
            raise TypeError("complex values")
        if isinstance(values, np.ma.MaskedArray):
            return np.asarray(np.ma.filled(values.astype(float), np.nan))
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers in a regular shape ({error}).") from error


def as_finite(values: object, what: str) -> Array:
    """Return `values` as an array of doubles, and name the first row that is not finite."""
    array = as_floats(values, what)
    if not np.isfinite(array).all():
        where = tuple(np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        value = np.atleast_1d(array)[where]
        raise InputError(f"{what} is {value} in row {where[0]} (from 0), but must be finite.")
    return array


def check_points(shape: tuple[int, ...], what: str) -> None:
    """Refuse an output that is too large to be analysed."""
    if math.prod(shape) > MOST_POINTS:
        raise InputError(f"{what} has shape {shape}, but {TOO_LARGE}. Take a slice of it, or a coarser grid.")


def check_number(what: str, value: object, *, above: float = -math.inf, least: float = -math.inf) -> float:
    """Return a finite number that is greater than `above` and at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{what} is {value!r}, but must be a finite number.")
    number = float(value)
    if number <= above or number < least:
        limit = f"greater than {above:g}" if number <= above else f"at least {least:g}"
        raise InputError(f"{what} is {number:g}, but must be {limit}.")
    return number


def check_count(what: str, value: object, *, least: int = 1) -> int:
    """Return a whole number that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} is {value!r}, but must be a whole number of at least {least}.")
    return int(value)


def check_level(level: float) -> float:
    """Return the probability that an interval is to hold."""
    if not 0 < check_number("level", level) < 1:
        raise InputError(f"level is {level:g}, but must lie between 0 and 1, as 0.95 does.")
    return float(level)
