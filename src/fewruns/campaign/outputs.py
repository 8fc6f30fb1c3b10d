"""What a model hands back, checked."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_floats, check_points
from fewruns.errors import InputError, RunError, listing
from fewruns.files import MOST_LISTED
from fewruns.runs import Run


@dataclass(frozen=True)
class Output:
    """An output with its standard error, or its derivative with respect to each input, by name.

    `bias` is the deviation of an error that all runs share, such as a grid's. No number of runs removes it.
    """

    value: Any
    sem: Any = field(default=None, kw_only=True)
    bias: Any = field(default=None, kw_only=True)
    gradient: Mapping[str, Any] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class OnMesh(Output):
    """A field, with the digest of its `mesh`."""

    mesh: str = field(default="", kw_only=True)


class BlewUp(RunError):
    """A run gave NaN or infinity, which casts doubt on all else that it gave."""


def finite(value: object, what: str) -> Array:
    """Return a model's numbers, or fail its run."""
    if value is None or isinstance(value, str | bytes):
        raise RunError(f"{what} is {value!r:.60}, which is not a number.")
    try:
        array = as_floats(value, what)
    except InputError as error:
        raise RunError(str(error)) from error
    if not np.isfinite(array).all():
        raise BlewUp(f"{what} {'holds' if array.ndim else 'is'} {array[~np.isfinite(array)][0]}.")
    return array


def plain_outputs(result: object) -> dict[str, dict[str, Any]]:
    """Return each output's "value", and its "sem", "bias" and "gradient" if it has them, as plain data."""
    named = result if isinstance(result, Mapping) else {"y": result}
    if not named:
        raise RunError("the model returned no outputs.")
    return {str(name): plain_output(str(name), each) for name, each in named.items()}


def plain_output(name: str, given: object) -> dict[str, Any]:
    """Do as `plain_outputs`, for one."""
    output = given if isinstance(given, Output) else Output(given)
    if type(output.value) is float and output.sem is output.bias is output.gradient is None:
        return {"value": output.value if math.isfinite(output.value) else finite(output.value, _of(name))}
    if np.ma.is_masked(output.value):
        raise RunError(f"{_of(name)} has masked values. Fill them in, or leave them out.")
    value = finite(output.value, _of(name))
    if not value.size:
        raise RunError(f"{_of(name)} is empty.")
    try:
        check_points(value.shape, _of(name))
    except InputError as refusal:
        raise RunError(str(refusal)) from refusal

    def stored(array: Array) -> Any:
        """A model may go on to change an array that it has returned."""
        return array.copy() if value.size > MOST_LISTED and array.size > MOST_LISTED else array.tolist()

    plain = {"value": stored(value)} | ({"mesh": output.mesh} if isinstance(output, OnMesh) else {})
    for key, given in (("sem", output.sem), ("bias", output.bias)):
        if given is not None:
            error = finite(given, what := f'the {key} of "{name}"')
            if error.shape not in ((), value.shape) or (error < 0).any():
                raise RunError(f"{what} must have the shape of its value, and not be negative.")
            plain[key] = stored(error)
    if output.gradient is not None:
        if not isinstance(output.gradient, Mapping):
            raise RunError(f'the gradient of "{name}" must map the names of inputs to derivatives.')
        plain["gradient"] = {
            key: stored(finite(slope, f'the derivative of "{name}" by {key}'))
            for key, slope in output.gradient.items()
        }
    return plain


def _of(name: str) -> str:
    return f'the output "{name}"'


def describe_point(arguments: Mapping[str, Any]) -> str:
    """Return a point as a message shows it."""
    return listing(
        f"{name}={value}"
        if isinstance(value, str | bool)
        else f"{name}={value:.6g}"
        if np.ndim(value) == 0
        else f"{name}=[…]"
        for name, value in list(arguments.items())[:8]
    )


def check_whole(run: Run, arguments: Mapping[str, Any]) -> None:
    """Refuse a run that failed or lacks an output, for a caller that needs all of it."""
    if run.status == "failed" or run.missing:
        raise RunError(f"run {run.label} ({describe_point(arguments)}) failed: {run.remarks}")
