"""A surrogate in the inputs that matter, whose error includes the cost of fixing the others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.data import Data, prepare
from fewruns.surrogates.response import Response, Sampler


def centre_of(inputs: Inputs) -> Array:
    """Return where inputs are fixed: at the mean, or the median of a whole or logarithmic one."""
    values = [
        each.at_score(np.zeros(1))[0] if each.discrete or each.affine is None else each.moments[0]
        for each in inputs.marginals
    ]
    return np.asarray(inputs.complete(np.array([values]))[0])


def narrowed(inputs: Inputs, active: Sequence[str]) -> Inputs:
    """Return inputs of the same columns, in which all but the active ones are constants."""
    own = dict(zip(inputs.varying_names, inputs.marginals, strict=True))
    elements = {
        name: {key: value for key, value in own[name].describe().items() if key != "size"} for name in active
    }
    return Inputs(
        {
            name: elements.get(name, value)
            for name, value in zip(inputs.names, centre_of(inputs).tolist(), strict=True)
        }
    )


def restricted(data: Data, inputs: Inputs) -> Data:
    """Return the same runs under inputs of the same columns."""
    return replace(data, inputs=inputs, z=inputs.standardise(data.x))


def onto_subspace(data: Data, active: Sequence[str]) -> tuple[Data, Array]:
    """Move runs along their gradients to where the other inputs are fixed.

    Also return the mean square of each varying input's part in the move, in units of the data's scale.
    """
    inputs, gradient = data.inputs, np.asarray(data.gradient)
    x = np.where(np.isin(inputs.names, active), data.x, centre_of(inputs))
    moves = (gradient[:, inputs.varying] * inputs.stretch(data.x)) * (inputs.standardise(x) - data.z)
    moved = prepare(x, data.y + moves.sum(axis=1), narrowed(inputs, active), data.sem, gradient)[0][0]
    moved = replace(moved, bounds=data.bounds, failed=data.failed)
    # Each input's spread is known, so only its slope need be taken from the few runs.
    slopes = gradient[:, inputs.varying] * inputs.stretch(data.x) * ~np.isin(inputs.varying_names, active)
    return moved, np.maximum(np.mean(slopes**2, axis=0), np.mean(moves**2, axis=0)) / moved.scale**2


class Reduced(Response):
    """`inner` with all but the `active` inputs at their centre. It takes points of all inputs.

    `lost` is the mean square error, in units of the data's scale, that each fixed input causes.
    `inner` may be a surrogate of all inputs, or of the active ones alone.
    """

    kind = "reduced"

    def __init__(self, inputs: Inputs, inner: Response, active: Sequence[str], lost: Array) -> None:
        super().__init__(restricted(inner.data, inputs))
        self.inner, self.active, self._lost = inner, tuple(active), lost
        self._kept = np.isin(inputs.names, active)
        self._centre = centre_of(inputs)

    @property
    def fixed(self) -> dict[str, float]:
        """The inputs that are left out, and the values that they have."""
        return {
            name: float(self._centre[index])
            for name, index in zip(self.inputs.varying_names, self.inputs.varying, strict=True)
            if name not in self.active
        }

    def _points(self, x: Any) -> Array:
        """Points that are matched by name need only the active inputs."""
        by_name = hasattr(x, "keys") and all(name in self.inputs for name in self.fixed)
        return super()._points({**self.fixed, **x} if by_name else x)

    def _project(self, points: Array) -> Array:
        return np.where(self._kept, points, self._centre)

    @property
    def description(self) -> str:
        return f"{self.inner.description} in {len(self.active)} of {len(self.inputs.varying)} inputs"

    @property
    def fixing_error(self) -> float:
        """The part of `error` that fixing inputs causes."""
        return math.sqrt(self._lost.sum() / (self._inner_variance + self._lost.sum()))

    @property
    def _inner_variance(self) -> float:
        return float(np.var(self.typical / self.data.scale)) + 1e-300

    @cached_property
    def relative_error(self) -> float:
        return math.sqrt(1 - (1 - self.inner.relative_error**2) * (1 - self.fixing_error**2))

    @property
    def noise(self) -> float:
        return self.inner.noise

    def mean(self, points: Array) -> Array:
        return self.inner.mean(self._project(points))

    def limits(self, points: Array, level: float, sem: Array | None) -> Array:
        # A fixed input costs more the further it is from its centre, and something even there.
        away = 0.5 + 0.5 * self.inputs.standardise(points) ** 2
        extra = np.hypot(self.data.scale * np.sqrt(away @ self._lost), 0 if sem is None else sem)
        limits = self.inner.limits(self._project(points), level, extra)
        return np.clip(limits, *self.data.limits) if sem is None else limits

    def slopes(self, points: Array) -> Array:
        inner, slopes = self.inner, np.zeros(points.shape)
        slopes[:, inner.inputs.varying] = inner.slopes(self._project(points))
        return np.asarray((slopes * self._kept)[:, self.inputs.varying])

    def sampler(self, count: int, seed: int, anchors: Array) -> Sampler:
        inner = self.inner.sampler(count, seed, self._project(anchors))
        # Each fixed input acts with its known size and a random sign, along a line or as a shift.
        rng, sizes = np.random.default_rng(seed + 1), self.data.scale * np.sqrt(self._lost)
        lines = np.vstack([0 * sizes, sizes * rng.standard_normal((count, len(sizes)))])
        shifts = np.append(0, 0.5 * np.linalg.norm(sizes) * rng.standard_normal(count))
        return lambda points: np.clip(
            inner(self._project(points)) + lines @ self.inputs.standardise(points).T + shifts[:, None],
            *self.data.limits,
        )

    def residuals(self) -> Array:
        return self.inner.residuals()

    def unsupported(self, points: Array) -> Array:
        return self.inner.unsupported(self._project(points))

    def learn(self, more: Data) -> Reduced:
        if self.inner.inputs != self.inputs:  # to it, what the fixed inputs do is noise
            noisy = np.hypot(more.errors, self.data.scale * math.sqrt(self._lost.sum()))
            more = restricted(replace(more, x=self._project(more.x), sem=noisy), self.inner.inputs)
        inner = self.inner.learn(more)
        return Reduced(
            self.inputs, inner, self.active, self._lost * (self.data.scale / inner.data.scale) ** 2
        )

    def state(self) -> dict[str, Any]:
        own = {
            "inner": self.inner.kind,
            "narrow": self.inner.inputs != self.inputs,
            "active": self.active,
            "lost": self._lost,
        }
        return own | {f"inner.{key}": value for key, value in self.inner.state().items()}
