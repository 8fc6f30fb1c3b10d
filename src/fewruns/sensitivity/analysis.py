"""The decompositions of an output's points, and the shares of variance that follow from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import check_choice
from fewruns.inputs.joint import Inputs
from fewruns.sensitivity.decomposition import Decomposition
from fewruns.sensitivity.quantity import Quantity, quantity, summarise
from fewruns.sensitivity.sampling import MonteCarlo, Points
from fewruns.sensitivity.values import Values
from fewruns.surrogates.surrogate import Sampler

_TINY = 1e-300
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Analysis:
    """A decomposition for each point of an output. `constant` and `unseen` flag those with no effect.

    `closed_forms` serve where they exist. `sample` gives each point's function and sampler, which are
    integrated on `points`. `limits` are each point's bounds, (2, points).
    """

    inputs: Inputs
    stacked: bool
    closed_forms: Sequence[Decomposition] | None
    sample: Callable[[], Sequence[tuple[Callable[[Array], Array], Sampler | None]]]
    points: Points
    limits: Array
    constant: Array
    unseen: Array

    def __getstate__(self) -> dict[str, object]:
        """Leave out the samplers, which hold closures and can be made again."""
        return {
            key: value for key, value in vars(self).items() if key not in ("_functions", "samplers", "values")
        }

    def itself(self) -> Analysis:
        """Return this analysis, to what asks for one that may yet have to be made."""
        return self

    @cached_property
    def _functions(self) -> Sequence[tuple[Callable[[Array], Array], Sampler | None]]:
        return self.sample()

    @cached_property
    def samplers(self) -> Sequence[MonteCarlo]:
        """The Monte Carlo decompositions."""
        return [MonteCarlo(*pair, self.points) for pair in self._functions]

    @cached_property
    def values(self) -> Sequence[Values]:
        """Each point's distribution."""
        return [Values(*pair, self.points) for pair in self._functions]

    @property
    def bounds(self) -> dict[str, Array]:
        """The limits, as `summarise` takes them."""
        return {"least": self.gather(self.limits[0]), "most": self.gather(self.limits[1])}

    @property
    def parts(self) -> Sequence[Decomposition]:
        """The best decomposition of each point."""
        return self.closed_forms or self.samplers

    def gather(self, results: Sequence[Array] | Array) -> Array:
        """Join one result for each point along a last axis, if the output is a vector."""
        return np.stack(list(results), axis=-1) if self.stacked else np.asarray(results[0])

    def members(self, names: Iterable[str]) -> Array:
        """Return the mask of these inputs among those that vary. A vector's name means all its elements."""
        columns = set()
        for name in names:
            check_choice("an input", name, {**self.inputs.columns, **dict.fromkeys(self.inputs.names)})
            columns.update(self.inputs.columns.get(name, [name]))
        return np.array([name in columns for name in self.inputs.varying_names])

    def shares(self, partial: Callable[[Decomposition], Array], *, overall: bool = False) -> list[Quantity]:
        """Return k partial variances, given as ensembles (rows, k), as shares of the variance."""
        variances = np.stack([part.variance[:, None] for part in self.parts], axis=-1)
        partials = np.stack([partial(part) for part in self.parts], axis=-1)
        unknown, undefined = self.unseen, self.constant
        if overall or not self.stacked:
            units = np.array([part.unit for part in self.parts]) * ~self.constant
            weights = (units / units.max()) ** 2
            variances, partials = variances @ weights, partials @ weights
            unknown, undefined = np.asarray((unknown | undefined).all()), np.asarray(False)
        found = summarise(
            np.clip(partials, -np.abs(variances), np.abs(variances)) / np.maximum(np.abs(variances), _TINY),
            least=0,
            most=1,
        )
        low, high = (
            np.where(unknown, 0.0, np.maximum(found.low - _ROUNDING, 0)),
            np.where(unknown, 1.0, np.minimum(found.high + _ROUNDING, 1)),
        )
        return [quantity(*three, undefined=undefined) for three in zip(found.value, low, high, strict=True)]

    def by_input(self, kind: str, *, overall: bool = False) -> dict[str, Quantity]:
        """Return each input's "first", "total" or "shapley" index."""
        alone = np.eye(len(self.inputs.varying), dtype=bool)
        partials: dict[str, Callable[[Decomposition], Array]] = {
            "first": lambda part: part.closed(alone),
            "total": lambda part: part.total(alone),
            "shapley": lambda part: part.shapley(),
        }
        return dict(zip(self.inputs.varying_names, self.shares(partials[kind], overall=overall), strict=True))
