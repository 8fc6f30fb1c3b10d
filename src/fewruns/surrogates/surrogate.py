"""What every surrogate offers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fewruns.arrays import Array, check_level
from fewruns.errors import listing
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.archive import Archive, write_archive
from fewruns.tables.display import html_table

if TYPE_CHECKING:
    from fewruns.surrogates.response import Response


@lru_cache(maxsize=16)
def normal_reach(level: float) -> float:
    """Return the deviations to each side of a normal distribution that hold this much of it."""
    return NormalDist().inv_cdf((1 + check_level(level)) / 2)


class Surrogate(ABC):
    """A stand-in for a simulation. `x` is (n, d), or a DataFrame or dict matched by name.

    Results are (n,) for a number, and (n, …) for an output of any other `shape`.
    """

    kind: ClassVar[str]
    inputs: Inputs
    shape: tuple[int, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The inputs' names, in the order of the columns."""
        return self.inputs.names

    @property
    @abstractmethod
    def parts(self) -> Sequence[Response]:
        """The latent responses: one for a number, for each point of a short vector, or for each mode."""

    @property
    def of_parts(self) -> Surrogate:
        """The parts as one surrogate. Sums of squares over it are those over the output's points."""
        return self

    def encode(self, y: Array) -> Array:
        """Return the values of the parts that stand for outputs."""
        return y

    @abstractmethod
    def with_parts(self, parts: Sequence[Response]) -> Surrogate:
        """Return a surrogate of the same output from other parts."""

    @abstractmethod
    def at(self, points: Any) -> Surrogate:
        """Return the surrogate of one point of the flattened output, or of several."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What kind of model this is, in a few words."""

    @property
    @abstractmethod
    def observed(self) -> tuple[Array, Array]:
        """The runs' outputs, and their standard errors."""

    @property
    @abstractmethod
    def scales(self) -> Array:
        """The deviation by which an error is judged, at each point of the flattened output."""

    @property
    @abstractmethod
    def noises(self) -> Array:
        """The deviation of a run about the mean response, at each of those points."""

    @abstractmethod
    def worst(self, squares: Array, variances: Array) -> float:
        """Return square errors over variances: those of the worst point, or of a field as a whole."""

    @abstractmethod
    def predict(self, x: Any) -> Array:
        """Return the expected mean response."""

    def __call__(self, x: Any) -> Array:
        return self.predict(x)

    @abstractmethod
    def interval(self, x: Any, *, level: float = 0.95, sem: Any = None) -> tuple[Array, Array]:
        """Return `(low, high)` for the true mean response or, with `sem`, for a run of that error."""

    @abstractmethod
    def gradient(self, x: Any) -> Array:
        """Return the derivatives of the mean response, (n, …, d). A choice has NaN."""

    @abstractmethod
    def draws(self, x: Any, count: int = 100, *, seed: int = 0) -> Array:
        """Return random responses that agree with the runs, (count, n, …)."""

    @abstractmethod
    def outside(self, x: Any) -> Array:
        """Return, for each point, whether it lies beyond what the runs support."""

    @property
    @abstractmethod
    def error(self) -> Any:
        """The expected RMSE against the true mean response at new points, over the output's deviation."""

    @property
    @abstractmethod
    def absolute_error(self) -> Any:
        """The same in the output's units."""

    @property
    def overall_error(self) -> float:
        """The `error` as one number: that of a short vector's worst point, or of a field as a whole."""
        return float(np.max(self.error))

    @abstractmethod
    def update(self, x: Any, y: Any, *, sem: Any = None) -> Surrogate:
        """Return a surrogate that has also learnt from these runs. This one stays as it is."""

    @abstractmethod
    def archive(self) -> Archive:
        """Return all that restores this surrogate."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned .npz file of plain arrays, which `fewruns.load` reads."""
        write_archive(Path(path), self.archive())

    @property
    def summary(self) -> str:
        """The kind of model and its error, in words."""
        error = f"{'up to ' * (self.kind == 'stack')}{self.overall_error:.2g}"
        return f"{self.description}, with an error of {error} deviations"

    def _repr_html_(self) -> str:
        rows = [("runs", len(self.parts[0].data)), ("inputs", listing(self.inputs.varying_names))]
        return html_table(["surrogate", self.summary], [*rows, ("outputs", math.prod(self.shape))])

    def _points(self, x: Any) -> Array:
        return self.inputs.points(x)
