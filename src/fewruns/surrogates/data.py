"""The runs that a surrogate of one output learns from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError
from fewruns.inputs.joint import Inputs, as_inputs

_ROUNDING = 1e-13  # outputs that differ by less than this share of their size are one value
_CANCELLATION = 4 * float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Data:
    """Points `x` (n, d), outputs `y` (n,), their standard errors where known, and gradients (n, d).

    `z` holds the standard variables of the inputs that vary.
    """

    inputs: Inputs
    x: Array
    z: Array
    y: Array
    sem: Array | None = None
    gradient: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Data:
        sem, gradient = (None if each is None else each[rows] for each in (self.sem, self.gradient))
        return Data(self.inputs, self.x[rows], self.z[rows], self.y[rows], sem, gradient)

    def extended(self, more: Data) -> Data:
        """Return these runs and more. Errors must be known for both; gradients are kept only if they are."""
        if self.sem is not None and self.sem.any() and more.sem is None:
            raise InputError(
                "the earlier runs have standard errors, so the new ones need them too. Give sem."
            )
        sem = None if self.sem is None and more.sem is None else np.append(self.errors, more.errors)
        x, z, y = (np.concatenate([getattr(self, key), getattr(more, key)]) for key in "xzy")
        both = self.gradient is not None and more.gradient is not None
        return Data(self.inputs, x, z, y, sem, np.vstack([self.gradient, more.gradient]) if both else None)  # type: ignore[list-item]

    @property
    def errors(self) -> Array:
        """The standard errors, with 0 where they are unknown."""
        return np.zeros(len(self)) if self.sem is None else self.sem

    @property
    def constant(self) -> bool:
        """Whether the output does not vary but for rounding, as in (x + 0.1) − x."""
        size, spread = np.abs(self.y).max(), np.ptp(self.y)
        if self.gradient is not None and self.gradient.any():
            return False
        cancelled = spread <= min(1e-7 * size, _CANCELLATION * np.abs(self.x).max())
        return bool(spread <= _ROUNDING * size or (cancelled and len(np.unique(self.y)) <= len(self) / 2))

    @property
    def scale(self) -> float:
        """A positive unit for the output: its deviation, or failing that its error or its size."""
        unit = float(np.ptp(self.y))
        spread = unit * float(np.std((self.y - self.y[0]) / unit)) if not self.constant and unit else 0.0
        return spread or float(self.errors.max()) or float(np.abs(self.y).max()) or 1.0


def prepare(
    x: Any, y: Any, inputs: Mapping[str, Any] | None, sem: Any = None, gradient: Any = None
) -> tuple[list[Data], bool]:
    """Check a user's arrays. Return the data of each output, and whether `y` has an axis of outputs."""
    joint = _spanning(x) if inputs is None else as_inputs(inputs)
    points = joint.points(x)
    if not joint.varying:
        raise InputError("no input varies, so there is nothing to fit. Give runs at two or more points.")
    outputs = np.atleast_1d(as_finite(y, "y"))
    if len(points) == 1 and outputs.ndim == 1 and len(outputs) > 1:
        outputs = outputs[None]
    if outputs.ndim > 2 or len(outputs) != len(points) or not outputs.size:
        raise InputError(
            f"x has {len(points)} rows, so y must have shape ({len(points)},) or ({len(points)}, m), not "
            f"{outputs.shape}."
        )
    errors = None if sem is None else checked_errors(sem, outputs.shape)
    slopes = None if gradient is None else as_finite(gradient, "gradient")
    if slopes is not None and slopes.shape != (*outputs.shape, len(joint.names)):
        raise InputError(
            f"gradient has shape {slopes.shape}, but needs {(*outputs.shape, len(joint.names))}."
        )
    points, standard = points.copy(), joint.standardise(points)

    def column(at: Any) -> Data:
        sem, gradient = (None if each is None else each[at].copy() for each in (errors, slopes))
        return Data(joint, points, standard, outputs[at].copy(), sem, gradient)

    if outputs.ndim == 1:
        return [column(slice(None))], False
    return [column((slice(None), index)) for index in range(outputs.shape[1])], True


def checked_errors(sem: Any, shape: tuple[int, ...]) -> Array:
    """Return standard errors in the shape of their outputs."""
    errors = as_finite(sem, "sem")
    if (errors < 0).any():
        raise InputError(f"sem holds {errors.min():g}, but a standard error cannot be negative.")
    if len(shape) == 2 and errors.shape == shape[:1]:
        errors = errors[:, None]
    try:
        return np.broadcast_to(errors, shape)
    except ValueError as error:
        raise InputError(f"sem has shape {errors.shape}, but the outputs have {shape}.") from error


def _spanning(x: Any) -> Inputs:
    names = [str(key) for key in x] if hasattr(x, "keys") else None
    table = (
        np.column_stack([as_finite(x[key], f'input "{key}"') for key in x]) if names else as_finite(x, "x")
    )
    if table.ndim not in (1, 2) or not table.size:
        raise InputError(f"x has shape {table.shape}, but must be (runs, inputs).")
    table = table.reshape(len(table), -1)
    return Inputs.spanning(table, names or [f"x{index + 1}" for index in range(table.shape[1])])
