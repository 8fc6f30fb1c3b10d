"""The runs that a surrogate of one output learns from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fewruns.arrays import Array, as_finite, check_points
from fewruns.errors import InputError
from fewruns.inputs.distribution import checked_limits
from fewruns.inputs.joint import Inputs, as_inputs
from fewruns.surrogates.modes import Modes

_ROUNDING = 1e-13  # outputs that differ by less than this share of their size are one value
UNBOUNDED = (-np.inf, np.inf)
_PILE_WIDTH, _FEWEST_PILED = 1e-5, 3  # of the outputs' range; runs
_PLATEAU, _SWEPT = 1e-3, 0.2  # of a field's range: how flat a plateau is, and how far a front moves a point
MOST_APART = 24  # points of an output that each get a fit of their own
_SLACK = 0.2  # of that range, by which unknown noise may carry a run past a bound
_SAME_POINT = 1e-4  # deviations of an input
_CANCELLATION = 4 * float(np.finfo(float).eps)

# How columns make up an output: as the points of this shape, or as the coefficients of modes.
Layout: TypeAlias = tuple[int, ...] | Modes


@dataclass(frozen=True, eq=False)
class Data:
    """Points `x` (n, d), outputs `y` (n,), their standard errors where known, and gradients (n, d).

    `z` holds the standard variables of the inputs that vary. The output cannot pass its `bounds`.
    `failed` holds the points at which the model gave nothing.
    """

    inputs: Inputs
    x: Array
    z: Array
    y: Array
    sem: Array | None = None
    gradient: Array | None = None
    bounds: tuple[float, float] = UNBOUNDED
    failed: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Data:
        sem, gradient = (None if each is None else each[rows] for each in (self.sem, self.gradient))
        return replace(self, x=self.x[rows], z=self.z[rows], y=self.y[rows], sem=sem, gradient=gradient)

    def extended(self, more: Data) -> Data:
        """Return these runs and more. Errors must be known for both; gradients are kept only if they are."""
        if self.sem is not None and self.sem.any() and more.sem is None:
            raise InputError(
                "the earlier runs have standard errors, so the new ones need them too. Give sem."
            )
        sem = None if self.sem is None and more.sem is None else np.append(self.errors, more.errors)
        x, z, y = (np.concatenate([getattr(self, key), getattr(more, key)]) for key in "xzy")
        both = self.gradient is not None and more.gradient is not None
        gradient = np.vstack([self.gradient, more.gradient]) if both else None  # type: ignore[list-item]
        return replace(self, x=x, z=z, y=y, sem=sem, gradient=gradient)

    @property
    def errors(self) -> Array:
        """The standard errors, with 0 where they are unknown."""
        return np.zeros(len(self)) if self.sem is None else self.sem

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The `bounds`, or within them a floor or a ceiling at which runs pile up."""
        floor, ceiling = (side * _pile(side * self.y, self.errors, self.z) for side in (1, -1))
        return max(self.bounds[0], floor), min(self.bounds[1], ceiling)

    def at_limits(self, of: Data) -> Array:
        """Return −1 for each run that lies on the floor `of` some data, +1 on its ceiling, and else 0."""
        floor, ceiling = (np.abs(self.y - each) <= 2 * _PILE_WIDTH * np.ptp(of.y) for each in of.limits)
        return np.asarray((1.0 * ceiling - floor) * (not of.constant))

    @cached_property
    def is_bounded(self) -> bool:
        """Whether the output has a limit on either side."""
        return self.limits != UNBOUNDED

    @cached_property
    def points(self) -> Array:
        """For each run, the number of its point."""
        return point_numbers(self.z)

    @property
    def repeats(self) -> int:
        """The number of runs at a point that an earlier one has."""
        return len(self) - int(self.points.max()) - 1

    @cached_property
    def share_run(self) -> float:
        """The probability of the very points that were run, which only discrete inputs give any."""
        if not all(each.discrete for each in self.inputs.marginals):
            return 0.0
        numbers = point_numbers(np.vstack([self.z, self.inputs.standardise(self.inputs.typical)]))
        return float(np.isin(numbers[len(self) :], numbers[: len(self)]).mean())

    @property
    def pure_error(self) -> float:
        """The variance of repeats about their points' means, for outputs that are not huge."""
        counts = np.bincount(self.points)
        means = np.bincount(self.points, self.y) / counts
        return float(np.sum((self.y - means[self.points]) ** 2) / max(self.repeats, 1))

    @cached_property
    def constant(self) -> bool:
        """Whether the output does not vary but for rounding, as in (x + 0.1) − x."""
        size, spread = np.abs(self.y).max(), np.ptp(self.y)
        if self.gradient is not None and self.gradient.any():
            return False
        cancelled = spread <= min(1e-7 * size, _CANCELLATION * np.abs(self.x).max())
        return bool(spread <= _ROUNDING * size or (cancelled and len(np.unique(self.y)) <= len(self) / 2))

    @cached_property
    def scale(self) -> float:
        """A positive unit for the output: its deviation, or failing that its error or its size."""
        unit = float(np.ptp(self.y))
        spread = unit * float(np.std((self.y - self.y[0]) / unit)) if not self.constant and unit else 0.0
        return spread or float(self.errors.max()) or float(np.abs(self.y).max()) or 1.0


def point_numbers(z: Array) -> Array:
    """Return a number for each standard point, which is the same for those that all but coincide."""
    return np.asarray(np.unique(np.round(z / _SAME_POINT) + 0.0, axis=0, return_inverse=True)[1].ravel())


def _pile(y: Array, errors: Array, z: Array, share: float = _PILE_WIDTH) -> float:
    """Return the floor on which outputs pile up, or −inf.

    A pile holds far more runs than any other level does, as a grid's or a count's levels do not. An exact
    zero among noisy runs is a pile by itself: there the code has found nothing to average.
    """
    least, width = y.min(), share * np.ptp(y)
    if least == 0 and errors.any() and not errors[y == 0].any():
        return 0.0
    if not width or len(y) < _FEWEST_PILED:
        return -np.inf
    piled, rest = y <= least + width, np.sort(y[y > least + width])
    crowd = np.max(np.searchsorted(rest, rest + width, side="right") - np.arange(len(rest)))
    if ((np.ptp(z[piled], axis=0) == 0) & (np.ptp(z, axis=0) > 0)).any():
        return -np.inf  # one level of an input, such as a factor of 0, says nothing of its other levels
    count = len(np.unique(z[piled], axis=0))
    if count < (2 if not y[piled].any() else _FEWEST_PILED) * (
        1 if crowd < _FEWEST_PILED <= count // 2 else crowd
    ):
        return -np.inf
    return 0.0 if 0 <= least <= width else float(least - np.ptp(y[piled]))


def checked_bounds(bounds: Any) -> tuple[float, float]:
    """Return an output's bounds, of which either may be None or infinite."""
    return UNBOUNDED if bounds is None else checked_limits(bounds)


def prepare(
    x: Any,
    y: Any,
    inputs: Mapping[str, Any] | None,
    sem: Any = None,
    gradient: Any = None,
    bounds: Any = None,
    *,
    failed: Array | None = None,
    apart: float = MOST_APART,
) -> tuple[list[Data], Layout]:
    """Check a user's arrays. Return the columns that are to be fitted, and how they make up the output.

    An output of up to `apart` points has a column for each. A larger one has one for each of its modes.
    """
    joint = _spanning(x) if inputs is None else as_inputs(inputs)
    points = joint.points(x)
    if not joint.varying:
        raise InputError("no input varies, so there is nothing to fit. Give runs at two or more points.")
    outputs = np.atleast_1d(as_finite(y, "y"))
    if len(points) == 1 and len(outputs) > 1:
        outputs = outputs[None]
    if len(outputs) != len(points) or not outputs.size:
        raise InputError(
            f"x has {len(points)} rows, so y must have shape ({len(points)},) or ({len(points)}, …), not "
            f"{outputs.shape}."
        )
    check_points(shape := outputs.shape[1:], "y")
    errors = None if sem is None else checked_errors(sem, outputs.shape).reshape(len(points), -1)
    slopes = None if gradient is None else as_finite(gradient, "gradient")
    if slopes is not None and slopes.shape != (*outputs.shape, len(joint.names)):
        raise InputError(
            f"gradient has shape {slopes.shape}, but needs {(*outputs.shape, len(joint.names))}."
        )
    outputs = outputs.reshape(len(points), -1)
    slopes = None if slopes is None else slopes.reshape(*outputs.shape, -1)
    limits = _possible(checked_bounds(bounds), outputs, errors)
    first = Data(joint, points.copy(), joint.standardise(points), outputs[:, 0], bounds=limits, failed=failed)
    if outputs.shape[1] > apart:
        errors = None if errors is None else errors.copy()
        modes = Modes.of(outputs.copy(), errors, shape, _of_field(limits, outputs, first.z))
        return latent_columns(first, modes, slopes), modes
    columns = _columns(first, outputs, errors, slopes)
    if not shape:
        return columns, shape
    # A floor or a ceiling that some points of a vector show, and that none passes, holds for all of them.
    floors, ceilings = np.transpose([data.limits for data in columns])
    low = float(floors[floors <= outputs.min()].max(initial=limits[0]))
    high = float(ceilings[ceilings >= outputs.max()].min(initial=limits[1]))
    return columns if (low, high) == limits else [
        replace(data, bounds=(low, high)) for data in columns
    ], shape


def _columns(like: Data, y: Array, sem: Array | None, gradient: Array | None) -> list[Data]:
    def column(at: int) -> Data:
        errors, slopes = (None if each is None else each[:, at].copy() for each in (sem, gradient))
        return replace(like, y=y[:, at].copy(), sem=errors, gradient=slopes)

    return [column(at) for at in range(y.shape[1])]


def latent_columns(like: Data, modes: Modes, gradient: Array | None = None) -> list[Data]:
    """Return the runs of each mode's coefficient, at the points of other data."""
    slopes = None if gradient is None else modes.slopes(gradient)
    return _columns(replace(like, bounds=UNBOUNDED), modes.coefficients, modes.errors(), slopes)


def _possible(limits: tuple[float, float], y: Array, errors: Array | None) -> tuple[float, float]:
    """Return stated bounds, unless the runs pass them by more than noise could."""
    if limits != UNBOUNDED:
        slack = _SLACK * np.ptp(y) + (0.0 if errors is None else 4 * errors)
        if ((y + slack < limits[0]) | (y - slack > limits[1])).any():
            raise InputError(
                f"the output runs from {y.min():g} to {y.max():g}, far beyond its bounds, "
                f"{limits[0]:g} to {limits[1]:g}. Mend those."
            )
    return limits


def _of_field(bounds: tuple[float, float], y: Array, z: Array) -> tuple[float, float]:
    """Return the bounds, or within them the plateau on which a front ends at either extreme of the field."""
    extremes = np.array([y.min(axis=0), y.max(axis=0)])
    whole, found = float(np.ptp(extremes)), []
    swept = np.flatnonzero(np.ptp(extremes, axis=0) > _SWEPT * whole)
    for side, least in ((1, extremes.min()), (-1, -extremes.max())):
        near = swept[np.min(side * extremes[:, swept], axis=0) <= least + _PLATEAU * whole]
        counts = np.sum(side * y[:, near] <= least + _PLATEAU * whole, axis=0)
        floors = (
            _pile(side * y[:, at], np.zeros(len(y)), z, _PLATEAU) for at in near[np.argsort(-counts)[:3]]
        )
        found.append(side * min(max(floors, default=-np.inf), least))
    return max(bounds[0], found[0]), min(bounds[1], found[1])


def checked_errors(sem: Any, shape: tuple[int, ...]) -> Array:
    """Return standard errors in the shape of their outputs."""
    errors = as_finite(sem, "sem")
    if (errors < 0).any():
        raise InputError(f"sem holds {errors.min():g}, but a standard error cannot be negative.")
    if errors.shape == shape[:1]:
        errors = errors.reshape(-1, *[1] * (len(shape) - 1))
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
