"""A user's cheap function, as a map from points to outputs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError
from fewruns.inputs.joint import Inputs


def on_points(function: Callable[..., Any], inputs: Inputs) -> Callable[[Array], Array]:
    """Return a map from (n, d) to (n,) or (n, m).

    A function that names the inputs gets them by keyword: as whole columns if it treats those as it
    treats single values, and else point by point. Any other gets the array of points.
    """
    parameters = inspect.signature(function).parameters
    by_keyword = set(inputs) <= set(parameters) or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not by_keyword:
        return lambda x: _checked(function(x.copy()), len(x))

    def singly(x: Array) -> Array:
        calls = (
            {k: np.array(v) if isinstance(v, list) else v for k, v in inputs.arguments(point).items()}
            for point in x
        )
        return _checked([_only(function(**arguments)) for arguments in calls], len(x))

    def by_column(x: Array) -> Array:
        parts = np.split(x.T.copy(), np.cumsum([len(columns) for columns in inputs.columns.values()])[:-1])
        arguments = {
            name: part[0] if inputs[name].size is None else part
            for name, part in zip(inputs, parts, strict=True)
        }
        return _checked(np.transpose(_only(function(**arguments))), len(x))

    trial = inputs.sample(7)
    expected = singly(trial)
    try:
        same = (found := by_column(trial)).shape == expected.shape and np.allclose(
            found, expected, rtol=1e-9, atol=0
        )
    except (TypeError, ValueError, IndexError):  # it is written for single values
        same = False
    return by_column if same else singly


def _only(result: Any) -> Any:
    if isinstance(result, Mapping) and len(result) != 1:
        raise InputError(
            "the function returns several named outputs. Propagate one at a time, or use a Study."
        )
    return next(iter(result.values())) if isinstance(result, Mapping) else result


def _checked(result: Any, count: int) -> Array:
    values = as_finite(result, "the function's result")
    if values.ndim not in (1, 2) or len(values) != count:
        raise InputError(
            f"the function maps {count} points to shape {values.shape}, but must give ({count},) or "
            f"({count}, m)."
        )
    return values
