"""What the statistics of an output are computed by."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import check_choice
from fewruns.inputs.joint import Inputs
from fewruns.sensitivity.decomposition import Decomposition
from fewruns.sensitivity.quantity import Quantity, quantity

Partial = Callable[[Decomposition], Array]  # to an ensemble of k partial variances, along a last axis

SMOOTHING = 0.05  # of the deviation, for a density
_TINY = 1e-300
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Analysis(ABC):
    """An output of this `shape`, whose flat points lie along the last axis of each result.

    `constant` and `unseen` flag the points with no effect, and `limits` are their bounds, (2, points).
    `errors` are the surrogate's, over the deviation.
    """

    inputs: Inputs
    shape: tuple[int, ...]
    limits: Array
    constant: Array
    unseen: Array
    errors: Array

    def itself(self) -> Analysis:
        """Return this analysis, to what asks for one that may yet have to be made."""
        return self

    @abstractmethod
    def moments(self, bias: Array | float) -> tuple[Quantity, Quantity, Quantity]:
        """Return the mean, the deviation and their ratio. `bias` is an error that all runs share."""

    @abstractmethod
    def shares(self, partial: Partial, *, overall: bool = False) -> list[Quantity]:
        """Return k partial variances as shares of the variance: at each point, or `overall`."""

    @abstractmethod
    def quantiles(self, levels: Array) -> Quantity:
        """Return the values under which the mean response stays with these probabilities."""

    @abstractmethod
    def exceedances(self, levels: Array) -> Quantity:
        """Return the probabilities that it exceeds these values."""

    @abstractmethod
    def densities(self, at: Array) -> Quantity:
        """Return its density at these values."""

    def members(self, names: Iterable[str]) -> Array:
        """Return the mask of these inputs among those that vary. A vector's name means all its elements."""
        columns = set()
        for name in names:
            check_choice("an input", name, {**self.inputs.columns, **dict.fromkeys(self.inputs.names)})
            columns.update(self.inputs.columns.get(name, [name]))
        return np.array([name in columns for name in self.inputs.varying_names])

    def partial(self, kind: str) -> Partial:
        """Return what gives the inputs' "first", "total" or "shapley" variances."""
        alone = np.eye(len(self.inputs.varying), dtype=bool)
        partials: dict[str, Partial] = {
            "first": lambda part: part.closed(alone),
            "total": lambda part: part.total(alone),
            "shapley": lambda part: part.shapley(),
        }
        return partials[kind]

    def indices(self, kind: str, *, overall: bool = False) -> list[Quantity]:
        """Return each input's index of one of those kinds."""
        return self.shares(self.partial(kind), overall=overall)

    def by_input(self, kind: str, *, overall: bool = False) -> dict[str, Quantity]:
        """Return the same by name, in the output's shape."""
        found = self.indices(kind, overall=overall)
        return dict(
            zip(self.inputs.varying_names, found if overall else map(self.shaped, found), strict=True)
        )

    def shaped(self, found: Quantity, leading: tuple[int, ...] = ()) -> Quantity:
        """Return a result in the output's shape, after any `leading` axes."""
        three = (np.reshape(each, (*leading, *self.shape)) for each in vars(found).values())
        return Quantity(*(each if each.ndim else float(each) for each in three))

    def as_shares(self, found: Quantity, overall_error: float | None = None) -> list[Quantity]:
        """Return k ratios: at each point, or with an `overall_error` of the whole. A constant has none.

        A poor fit may have lost an input altogether, so any may have the variance that it leaves unexplained.
        """
        unknown, undefined, errors = self.unseen, self.constant, self.errors
        if overall_error is not None:
            unknown, undefined = np.asarray((unknown | undefined).all()), np.asarray(False)
            errors = np.asarray(overall_error)
        low = np.where(unknown, 0.0, np.maximum(found.low - _ROUNDING, 0))
        high = np.where(unknown, 1.0, np.minimum(np.maximum(found.high, errors**2) + _ROUNDING, 1))
        return [quantity(*three, undefined=undefined) for three in zip(found.value, low, high, strict=True)]


def ratios(partials: Array, variances: Array) -> Array:
    """Return partial variances over whole ones."""
    return np.asarray(
        np.clip(partials, -np.abs(variances), np.abs(variances)) / np.maximum(np.abs(variances), _TINY)
    )
