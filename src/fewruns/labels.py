"""Units and coordinates: what figures, words and files say of where a value lies."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError, did_you_mean, listing
from fewruns.files import MOST_LISTED
from fewruns.inputs.joint import Inputs

_MOST_COMPONENTS = 9  # an axis no longer than this, and without a coordinate, counts a tensor's components


@dataclass(frozen=True, eq=False)
class Geometry:
    """Where the points of an array of this `shape` lie.

    Each of the `coordinates` broadcasts to that shape. An axis along which none varies gets one of the
    `numbered` ones, which only count.
    """

    shape: tuple[int, ...]
    coordinates: Mapping[str, Array]
    numbered: tuple[str, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], given: Mapping[str, Any]) -> Geometry:
        """Place the coordinates that are `given`, if they fit."""
        placed = _placed(shape, {name: np.asarray(each) for name, each in given.items()}) or {}
        numbered = {}
        for axis, size in enumerate(shape):
            if not any(each.shape[axis] > 1 for each in placed.values()):
                is_last = axis and axis == len(shape) - 1 and size <= _MOST_COMPONENTS
                name = "component" if is_last else "point" if len(shape) == 1 else f"index {axis + 1}"
                numbered[name] = _along(np.arange(float(size)), axis, shape)
        return cls(shape, placed | numbered, tuple(numbered))

    def at(self, name: str, points: Any) -> Array:
        """Return a coordinate at points of the flattened array."""
        return np.asarray(
            np.broadcast_to(self.coordinates[name], self.shape)[np.unravel_index(points, self.shape)]
        )

    def place(self, point: int, names: Any = None) -> str:
        """Say where a point lies, by all coordinates or by these."""
        values = {name: self.at(name, point) for name in (self.coordinates if names is None else names)}
        return ", ".join(
            f"{name} = {each:{'.0f' if name in self.numbered else '.3g'}}" for name, each in values.items()
        )

    def section(self, point: int) -> tuple[Array, list[str]]:
        """Return the flat points of a line or a plane through this one, and the coordinates along it.

        The plane of a grid is a matrix of points, and that of scattered ones a slab of the nearest.
        """
        if not self.shape:
            return np.zeros(0, int), []
        names = [name for name in self.coordinates if name != "component"]
        extents = {name: self.coordinates[name].size * (1 + (name not in self.numbered)) for name in names}
        spans = {name: np.ptp(self.coordinates[name]) for name in names}
        names = sorted(names, key=lambda name: (-extents[name], -spans[name]))
        shown, others = sorted(names[:2], reverse=set(names[:2]) <= set(self.numbered)), names[2:]
        axes = [
            axis
            for axis in range(len(self.shape))
            if any(self.coordinates[name].shape[axis] > 1 for name in shown)
        ]
        axes = sorted(axes, key=lambda axis: -self.shape[axis])[:2]
        index = [
            slice(None) if axis in axes else at for axis, at in enumerate(np.unravel_index(point, self.shape))
        ]
        points = np.arange(math.prod(self.shape)).reshape(self.shape)[tuple(index)]
        if points.ndim == 1 and others:
            apart = np.abs(self.at(others[0], points) - self.at(others[0], point))
            points = points[apart <= np.quantile(apart, len(points) ** (-1 / 3))]
        return points, shown


def _along(values: Array, axis: int, shape: tuple[int, ...]) -> Array:
    return values.reshape([-1 if other == axis else 1 for other in range(len(shape))])


def _placed(shape: tuple[int, ...], given: Mapping[str, Array]) -> dict[str, Array] | None:
    """Take coordinates as one for each axis in turn, or else as a value for each point."""
    axes = list(zip(given.items(), shape, strict=False))
    if len(given) <= len(shape) and all(each.shape in ((2,), (size,)) for (_, each), size in axes):
        return {
            name: _along(each if len(each) == size else np.linspace(each[0], each[1], size), axis, shape)
            for axis, ((name, each), size) in enumerate(axes)
        }
    if all(each.shape == (math.prod(shape),) for each in given.values()):
        return {name: each.reshape(shape) for name, each in given.items()}
    if all(each.shape == shape[: each.ndim] for each in given.values()):
        return {
            name: each.reshape(each.shape + (1,) * (len(shape) - each.ndim)) for name, each in given.items()
        }
    return None


@dataclass(frozen=True, eq=False)
class Labels:
    """The `units` of any names, and the `coordinates` of array outputs, or those `found` in mesh files."""

    units: Mapping[str, str] = field(default_factory=dict)
    coordinates: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    found: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)

    @classmethod
    def checked(cls, units: Any, coordinates: Any) -> Labels:
        """Return a user's labels as plain data, but for long arrays."""
        units, coordinates = ({} if each is None else each for each in (units, coordinates))
        if not isinstance(units, Mapping) or not all(isinstance(each, str) for each in units.values()):
            raise InputError(f'units are {units!r:.80}, but must map names to text, as {{"Te": "eV"}} does.')
        if not isinstance(coordinates, Mapping):
            raise InputError('coordinates must map outputs to theirs, as {"Te": {"rho": [0, 1]}} does.')
        return cls(dict(units), {name: _coordinates(name, given) for name, given in coordinates.items()})

    def __eq__(self, other: object) -> bool:
        def given(labels: Labels) -> object:
            pairs = labels.coordinates.items()
            return labels.units, {
                key: [(name, np.asarray(each).tobytes()) for name, each in own.items()] for key, own in pairs
            }

        return isinstance(other, Labels) and given(self) == given(other)

    def of(self, name: str) -> str:
        """Return a name with its unit. The elements of a vector have the vector's."""
        unit = self.units.get(name) or self.units.get(name.rpartition("[")[0])
        return f"{name} ({unit})" if unit else name

    def geometry(self, output: str, shape: tuple[int, ...]) -> Geometry:
        """Return where an output's points lie."""
        return Geometry.of(shape, self.coordinates.get(output) or self.found.get(output, {}))

    def misfits(self, inputs: Inputs, shapes: Mapping[str, tuple[int, ...]]) -> Iterator[str]:
        """Say which labels fit nothing. Only the runs show the outputs, so this cannot be an error."""
        axes = [name for each in (*self.coordinates.values(), *self.found.values()) for name in each]
        known = [*shapes, *inputs, *inputs.names, *axes, "time"]
        for name in self.units:
            if name not in known:
                yield f'"{name}" has a unit, but names nothing in the study.{did_you_mean(name, known)}'
        arrays = {name: shape for name, shape in shapes.items() if shape}
        for output, given in self.coordinates.items():
            if output not in arrays:
                yield f'"{output}" has a coordinate, but is no vector output.{did_you_mean(output, arrays)}'
            elif _placed(arrays[output], {name: np.asarray(each) for name, each in given.items()}) is None:
                sizes = listing(f"{name} has {_size(np.shape(each))}" for name, each in given.items())
                yield (
                    f"{output} has {_size(arrays[output])} points, but its coordinate {sizes}, "
                    "so its points are only numbered."
                )


def _size(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))


def _coordinates(output: str, given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping) and given:
        found = {
            str(name): as_finite(each, f"the coordinate {name} of {output}") for name, each in given.items()
        }
        first, *others = found.values()
        is_line = first.ndim == 1 and abs(np.sign(np.diff(first)).sum()) == len(first) - 1
        if (others or is_line) and all(each.size > 1 for each in found.values()):
            return {
                name: each.copy() if each.size > MOST_LISTED else each.tolist()
                for name, each in found.items()
            }
    raise InputError(
        f"the coordinate of {output} is {given!r:.80}, but must be one name with values that rise or fall: "
        "one for each point, or the two ends of an even grid, as in rho = [0, 1]. "
        "A field has one such for each axis, or several with a value for each point."
    )
