"""The surrogate of one number, and that of a short vector with one for each point."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fewruns.arrays import Array, check_count, check_level
from fewruns.errors import InputError
from fewruns.surrogates.archive import Archive
from fewruns.surrogates.data import Data, checked_errors, prepare
from fewruns.surrogates.surrogate import Surrogate

CHUNK = 8192  # points handled at once, which bounds the memory of a prediction
_MARGIN = 0.25  # deviations of an input that still count as inside the runs

# Points to the posterior mean and then random responses that agree with the runs: (1 + draws, n).
Sampler: TypeAlias = Callable[[Array], Array]


class Pointwise(Surrogate):
    """A surrogate whose parts are the output's own points."""

    def _gather(self, results: Sequence[Any], axis: int) -> Any:
        """Join one result for each part."""
        if not self.shape:
            return results[0]
        flat = np.stack(results, axis=axis)
        return flat.reshape(*flat.shape[:axis], *self.shape, *flat.shape[axis + 1 :])

    def with_parts(self, parts: Sequence[Response]) -> Surrogate:
        return Stack(parts, self.shape) if self.shape else parts[0]

    def at(self, points: Any) -> Surrogate:
        return Stack([self.parts[point] for point in points]) if np.ndim(points) else self.parts[points]

    @property
    def observed(self) -> tuple[Array, Array]:
        runs = [part.data for part in self.parts]
        return self._gather([each.y for each in runs], 1), self._gather([each.errors for each in runs], 1)

    @property
    def scales(self) -> Array:
        return np.array([part.data.scale for part in self.parts])

    @property
    def noises(self) -> Array:
        return np.array([part.noise for part in self.parts])

    def worst(self, squares: Array, variances: Array) -> float:
        return float(np.max(squares / (variances + 1e-300)))

    def _each(
        self, points: Array, evaluate: Callable[[Response, Array, slice], Array], axis: int = 1
    ) -> Array:
        if len(points) <= CHUNK:
            return np.asarray(
                self._gather([evaluate(part, points, slice(None)) for part in self.parts], axis)
            )
        out = None
        for first in range(0, len(points), CHUNK):
            rows = slice(first, first + CHUNK)
            piece = self._gather([evaluate(part, points[rows], rows) for part in self.parts], axis)
            out = np.empty((len(points), *piece.shape[1:]), piece.dtype) if out is None else out
            out[rows] = piece
        return np.asarray(out)

    def predict(self, x: Any) -> Array:
        return self._each(self._points(x), lambda part, points, _: part.mean(points))

    def interval(self, x: Any, *, level: float = 0.95, sem: Any = None) -> tuple[Array, Array]:
        level, points, parts = check_level(level), self._points(x), self.parts
        errors = None if sem is None else checked_errors(sem, (len(points), *self.shape))

        def limits(part: Response, chunk: Array, rows: slice) -> Array:
            own = None if errors is None else errors[rows].reshape(len(chunk), -1)[:, parts.index(part)]
            return part.limits(chunk, level, own)

        both = self._each(points, limits)
        return both[..., 0], both[..., 1]

    def gradient(self, x: Any) -> Array:

        def slopes(part: Response, points: Array, _: slice) -> Array:
            out = np.zeros(points.shape)
            out[:, self.inputs.varying] = part.slopes(points) / self.inputs.stretch(points)
            out[:, [self.names.index(name) for name in self.inputs.choices]] = np.nan
            return out

        return self._each(self._points(x), slopes)

    def draws(self, x: Any, count: int = 100, *, seed: int = 0) -> Array:
        points = self._points(x)
        check_count("count", count)
        drawn = [part.sampler(count, seed + index, points)(points) for index, part in enumerate(self.parts)]
        if len(drawn) > 1:
            drawn = _coupled(drawn, self.parts)
        return np.asarray(self._gather([each[1:] for each in drawn], 2))

    def outside(self, x: Any) -> Array:
        flags = self._each(self._points(x), lambda part, points, _: part.unsupported(points))
        return flags if flags.ndim == 1 else np.asarray(flags.any(axis=1))

    @property
    def error(self) -> Any:
        return self._gather([part.relative_error for part in self.parts], 0)

    @property
    def absolute_error(self) -> Any:
        errors = np.array([part.relative_error for part in self.parts])
        spreads = self.scales * [np.std(part.typical / part.data.scale) for part in self.parts]
        return self._gather(list(errors * spreads / np.sqrt(np.maximum(1 - errors**2, 1e-3))), 0)

    def update(self, x: Any, y: Any, *, sem: Any = None) -> Surrogate:
        more, _ = prepare(x, y, self.inputs, sem, apart=math.inf)
        if len(more) != len(self.parts):
            raise InputError(f"y has {len(more)} outputs, but the surrogate has {len(self.parts)}.")
        return self.with_parts([part.learn(data) for part, data in zip(self.parts, more, strict=True)])

    def archive(self) -> Archive:
        return Archive(self.inputs, [(part.kind, part.data, part.state()) for part in self.parts], self.shape)


class Response(Pointwise):
    """The surrogate of one output. Its own methods take checked points, a chunk at a time."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.inputs = data.inputs

    @property
    def parts(self) -> Sequence[Response]:
        return (self,)

    def __repr__(self) -> str:
        return f"<{self.description}, from {len(self.data)} runs of {len(self.inputs.varying)} inputs>"

    @cached_property
    @abstractmethod
    def relative_error(self) -> float:
        """See `Surrogate.error`."""

    @property
    def is_constant(self) -> bool:
        """Whether the runs show that the output does not vary."""
        return self.data.constant and not self.data.errors.any()

    @cached_property
    def typical(self) -> Array:
        """Predictions at a sample of the inputs."""
        return self.mean(self.inputs.typical)

    @abstractmethod
    def residuals(self) -> Array:
        """Return for each run what tells how the errors of several outputs go together."""

    @property
    @abstractmethod
    def noise(self) -> float:
        """The deviation of a run about the mean response: the known errors and any fitted noise."""

    @abstractmethod
    def mean(self, points: Array) -> Array:
        """Return the posterior mean, (n,)."""

    @abstractmethod
    def limits(self, points: Array, level: float, sem: Array | None) -> Array:
        """Return the limits (n, 2) that hold with this probability."""

    @abstractmethod
    def slopes(self, points: Array) -> Array:
        """Return the mean's derivatives with respect to the standard variables."""

    @abstractmethod
    def sampler(self, count: int, seed: int, anchors: Array) -> Sampler:
        """Return `count` posterior draws as a function. They are to be used at or among the `anchors`."""

    @abstractmethod
    def learn(self, more: Data) -> Response:
        """Return the surrogate of these runs and more."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return what, beside the runs, restores this surrogate: arrays and plain data."""

    def unsupported(self, points: Array) -> Array:
        """Flag points outside the box of the runs, or far off the subspace that they fill."""
        axes, low, high = self._support
        along = self.inputs.standardise(points) @ axes
        columns = [self.names.index(name) for name in self.inputs.choices]
        never_run = np.any([~np.isin(points[:, at], self.data.x[:, at]) for at in columns], axis=0)
        return np.asarray(((along < low) | (along > high)).any(axis=1) | never_run)

    @cached_property
    def _support(self) -> tuple[Array, Array, Array]:
        """The inputs' axes and the runs' principal ones, with the limits along each."""
        runs = self.data.z
        axes, slack = np.eye(runs.shape[1]), np.full(runs.shape[1], _MARGIN)
        if len(runs) > 3 * runs.shape[1]:
            principal = np.linalg.eigh(np.atleast_2d(np.cov(runs.T)))[1]
            axes = np.hstack([axes, principal])
            slack = np.append(slack, _MARGIN + 0.5 * np.ptp(runs @ principal, axis=0))
        return axes, (runs @ axes).min(axis=0) - slack, (runs @ axes).max(axis=0) + slack


class Stack(Pointwise):
    """One surrogate for each point of a short vector."""

    kind = "stack"

    def __init__(self, parts: Sequence[Response], shape: tuple[int, ...] = ()) -> None:
        self._parts, self.inputs, self.shape = tuple(parts), parts[0].inputs, shape or (len(parts),)

    @property
    def parts(self) -> Sequence[Response]:
        return self._parts

    @property
    def description(self) -> str:
        return self.parts[0].description

    def __repr__(self) -> str:
        return f"<{len(self.parts)} outputs, the first {repr(self.parts[0])[1:]}"


def _coupled(drawn: Sequence[Array], parts: Sequence[Response]) -> list[Array]:
    """Give independent draws of several outputs the correlation of their residuals."""
    residuals = np.array([part.residuals() for part in parts])
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-300
    shapes, sizes, _ = np.linalg.svd(residuals, full_matrices=False)
    errors = np.array(
        [(each[1:] - each[0]) / part.data.scale for each, part in zip(drawn, parts, strict=True)]
    )
    spreads = np.sqrt(np.mean(errors**2, axis=1, keepdims=True)) + 1e-300
    mixed = spreads * np.tensordot(shapes * sizes, np.tensordot(shapes.T, errors / spreads, 1), 1)
    return [
        np.vstack([each[0], np.clip(each[0] + part.data.scale * error, *part.data.limits)])
        for each, error, part in zip(drawn, mixed, parts, strict=True)
    ]
