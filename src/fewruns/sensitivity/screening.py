"""What a screening found, and what a reduction made of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.sensitivity.derivatives import DerivativeMeasures
from fewruns.sensitivity.quantity import Quantity

_FIGURES = ("fixed", "alpha", "error", "fixing_error", "eps_loo", "eps_l2", "density_distance")


@dataclass(frozen=True)
class Round:
    """The ranking and `metric` after so many gradient `points`, and the change `delta` in that round."""

    points: int
    ranking: tuple[str, ...]
    delta: float | None
    metric: Mapping[str, float] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, points: int, measures: DerivativeMeasures, delta: float | None = None) -> Round:
        """Return the round that ended with these measures."""
        return cls(points, measures.ranking, delta, {name: q.value for name, q in measures.metric.items()})


@dataclass(frozen=True, repr=False)
class Screening:
    """An output's measures and `active` inputs. The `source` is "model", "differences" or "surrogate"."""

    measures: DerivativeMeasures
    active: tuple[str, ...]
    source: str
    converged: bool
    history: tuple[Round, ...]

    @property
    def ranking(self) -> tuple[str, ...]:
        """The inputs, the most important first."""
        return self.measures.ranking

    def after(self, earlier: Screening) -> Screening:
        """Return this screening as the round that follows an earlier one."""
        old, new = (
            np.array([each.value for each in found.measures.metric.values()]) for found in (earlier, self)
        )
        last = replace(self.history[-1], delta=float(np.abs(new - old).max() / (new.max() + 1e-300)))
        return replace(self, history=(*earlier.history, last))

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        lines = [
            f"{name}{' (active)' if name in self.active else ''}: bound {self.measures.bound[name]}"
            for name in self.ranking[:20]
        ]
        return "\n".join([f"gradients from {self.source}, {len(self.history)} rounds, {state}", *lines])

    def to_dict(self) -> dict[str, Any]:
        """Return plain data."""
        own = asdict(self)
        return {**own.pop("measures"), **own, "ranking": self.ranking}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Screening:
        """Undo `to_dict`, and JSON's None for what is not finite."""

        def named(kind: str) -> dict[str, Quantity]:
            return {name: Quantity.from_dict(each) for name, each in content[kind].items()}

        measures = DerivativeMeasures(named("mu"), named("bound"), named("metric"))
        history = tuple(Round(**each | {"ranking": tuple(each["ranking"])}) for each in content["history"])
        return cls(measures, tuple(content["active"]), content["source"], content["converged"], history)


@dataclass(frozen=True, eq=False)
class Reduction:
    """The `fixed` inputs' values, the share `alpha` that stay active, and the errors of the surrogate.

    `error` and its part `fixing_error` are over the output's deviation. The paper's `eps_loo` is a squared
    error that cannot see the fixing, and its `eps_l2` is over the output's root mean square, so a large
    mean flatters it. `reduced` and `full` are outputs at random points, to compare the densities by.
    `density_distance` is the largest gap between their distribution functions (Kolmogorov and Smirnov).
    """

    screening: Screening
    fixed: Mapping[str, float]
    alpha: float
    error: float
    fixing_error: float
    eps_loo: float
    eps_l2: float
    reduced: Array = field(repr=False)
    full: Array = field(repr=False)
    density_distance: float

    @property
    def active(self) -> tuple[str, ...]:
        """The inputs that the surrogate has, the most important first."""
        return self.screening.active

    def to_dict(self) -> dict[str, Any]:
        """Return plain data."""
        return {key: getattr(self, key) for key in ("active", *_FIGURES)} | {
            "screening": self.screening.to_dict()
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any], reduced: Array, full: Array) -> Reduction:
        """Undo `to_dict`, which leaves out the two samples."""
        figures = {key: content[key] for key in _FIGURES}
        return cls(Screening.from_dict(content["screening"]), reduced=reduced, full=full, **figures)
