"""What the inputs' uncertainty does to one output."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError
from fewruns.files import plain
from fewruns.sensitivity.analysis import Analysis, Partial
from fewruns.sensitivity.pointwise import PointwiseAnalysis
from fewruns.sensitivity.quantity import Quantity
from fewruns.tables.display import html_table, html_text

INDEX_NAMES = {"first": "first-order", "total": "total", "shapley": "Shapley effect"}
MOMENT_NAMES = {"mean": "mean", "std": "deviation", "cv": "CV", "uaf": "amplification (UAF)"}
_MOST_INTERACTING = 10
_MOST_SHOWN = 12  # inputs in a table
_BINS = 40
_TAIL = 0.002  # of the probability, that a histogram leaves out at each end


@dataclass(frozen=True, eq=False, repr=False)
class Statistics:
    """Moments and sensitivity indices, whose intervals hold the runs' noise and the surrogate's error.

    `std` is the spread that the inputs cause (epistemic), and `noise` that of a run about its mean
    response (aleatoric). `uaf` is `cv` over the root mean square of the inputs' CVs. What is None has its
    reason in `undefined`. `inconclusive` says that no effect can be told from noise; `verdict` explains.

    For a vector or a field, each value is an array of its shape, and `overall` has the indices of the whole.
    """

    mean: Quantity
    std: Quantity
    cv: Quantity | None
    uaf: Quantity | None
    first: Mapping[str, Quantity] | None
    total: Mapping[str, Quantity] | None
    noise: Any
    inconclusive: bool
    verdict: str
    undefined: Mapping[str, str]
    _analyse: Callable[[], Analysis] = field(repr=False)
    _correlated: bool = field(repr=False)

    @cached_property
    def _analysis(self) -> Analysis:
        """What quantiles and further indices come from. Loaded statistics make it only if it is asked for."""
        return self._analyse()

    @property
    def _stacked(self) -> bool:
        return bool(np.ndim(self.mean.value))

    def __repr__(self) -> str:
        lines = [
            f"{name}: {value}" for name in ("mean", "std", "cv", "uaf") if (value := getattr(self, name))
        ]
        if self.first and self.total:
            lines += [
                f"{name}: first {self.first[name]}, total {index}" for name, index in self.total.items()
            ]
        return "\n".join([*lines, self.verdict]).strip()

    @cached_property
    def widest(self) -> int:
        """The point of the flattened output at which the deviation is largest."""
        return int(np.argmax(self.std.value))

    def _repr_html_(self) -> str:
        moments = [
            (label, getattr(self, key) or f"none: {self.undefined[key]}")
            for key, label in MOMENT_NAMES.items()
        ]
        table = html_table(["", "value (95% interval)"], moments)
        if self.why_no_shares:
            return table + html_text(self.why_no_shares)
        headers, rows, rest = self.share_table()
        return table + html_table(headers, rows) + (html_text(rest) if rest else "")

    @property
    def why_no_shares(self) -> str:
        """Why the inputs cannot be ranked, or nothing if they can."""
        reason = self.undefined.get("shapley")
        return self.verdict or (f"No sensitivity indices: {reason}" if reason else "")

    @cached_property
    def shares(self) -> Mapping[str, Mapping[str, Quantity]]:
        """The indices of the output as a whole: "first" and "total", or "shapley". The largest come first."""
        if self.why_no_shares:
            return {}
        kinds = ["shapley"] if self.first is None else ["first", "total"]
        found = self.overall if self._stacked else {kind: getattr(self, kind) for kind in kinds}
        ranked = sorted(found[kinds[-1]], key=lambda name: -found[kinds[-1]][name].value)
        return {kind: {name: found[kind][name] for name in ranked} for kind in kinds}

    @property
    def ranking(self) -> Mapping[str, Quantity]:
        """The total indices or Shapley effects of `shares`; empty if there are none."""
        return self.shares.get("total") or self.shares.get("shapley", {})

    def share_table(self) -> tuple[list[str], list[list[str]], str]:
        """Return the headers and rows of the largest `shares` as text, and a sentence on the rest."""
        corner = "share of all points' variance" if self._stacked else "share of variance"
        names, kinds = list(self.ranking), self.shares.values()
        rows = [
            [name, *(f"{q.value:.3f} ({q.low:.3f} to {q.high:.3f})" for q in (each[name] for each in kinds))]
            for name in names[:_MOST_SHOWN]
        ]
        rest = names[_MOST_SHOWN:]
        most = max([0.001, *(self.ranking[name].value for name in rest)])
        words = f"The other {len(rest)} inputs have at most {most:.3f} each." if rest else ""
        return [corner, *(INDEX_NAMES[kind] for kind in self.shares)], rows, words

    @property
    def epistemic_share(self) -> Any:
        """The share of a run's variance that the inputs cause; the rest is noise."""
        whole = np.hypot(self.std.value, self.noise)
        return (self.std.value / np.where(whole > 0, whole, 1.0)) ** 2

    @property
    def is_noisy(self) -> bool:
        """Whether the noise of a run is worth a mention."""
        return bool(np.any(self.noise > 1e-4 * self.std.value))

    @cached_property
    def shapley(self) -> Mapping[str, Quantity] | None:
        """Each input's fair share of the variance. These sum to 1, for correlated inputs too."""
        return None if "shapley" in self.undefined else self._analysis.by_input("shapley")

    @cached_property
    def overall(self) -> Mapping[str, Mapping[str, Quantity]]:
        """The indices of a vector output as a whole, each point weighing as its variance does."""
        kinds = ["shapley"] if self.first is None else ["first", "total"]
        return {
            kind: self._analysis.by_input(kind, overall=True) for kind in kinds if kind not in self.undefined
        }

    def group(self, *names: str, total: bool = False) -> Quantity | None:
        """Return the share that these inputs explain together or, with `total`, have any part in."""
        sets = self._analysis.members(names)[None]
        if "first" in self.undefined:
            return None
        return self._share(lambda part: (part.total if total else part.closed)(sets))

    def interaction(self, *names: str) -> Quantity | None:
        """Return the Sobol index of exactly this interaction, without those of its parts."""
        members = np.array([self._analysis.members([name]) for name in names])
        if not 0 < len(names) <= _MOST_INTERACTING or (members.sum(axis=0) > 1).any():
            raise InputError(f"an interaction is between 1 to {_MOST_INTERACTING} different inputs.")
        if "first" in self.undefined:
            return None
        subsets = np.array(list(itertools.product([False, True], repeat=len(names)))[1:])
        signs = (-1.0) ** np.sum(~subsets, axis=1)
        return self._share(lambda part: part.closed(subsets @ members) @ signs[:, None])

    def _share(self, partial: Partial) -> Quantity:
        return self._analysis.shaped(self._analysis.shares(partial)[0])

    def quantile(self, probability: float | Sequence[float]) -> Quantity:
        """Return the value that the mean response stays under with this probability."""
        levels = as_finite(probability, "probability")
        if ((levels <= 0) | (levels >= 1)).any():
            raise InputError("a probability must lie between 0 and 1, as 0.95 does.")
        return self._analysis.shaped(self._analysis.quantiles(levels.ravel()), levels.shape)

    def exceedance(self, threshold: float | Sequence[float]) -> Quantity:
        """Return the probability that the mean response exceeds a threshold."""
        levels, analysis = as_finite(threshold, "threshold"), self._analysis
        found, limits = (
            analysis.exceedances(levels.ravel()),
            1.0 * (levels.reshape(-1, 1, 1) < analysis.limits),
        )
        return analysis.shaped(
            Quantity(*np.clip(list(vars(found).values()), *limits.swapaxes(0, 1))), levels.shape
        )

    def density(self, values: Sequence[float] | Array) -> Quantity:
        """Return the mean response's density at these values, smoothed over a twentieth of `std`."""
        at = as_finite(values, "values")
        self._check_varies()
        return self._within_bounds(self._analysis.densities(at.ravel()), at)

    def _within_bounds(self, density: Quantity, at: Array) -> Quantity:
        (least, most), values = self._analysis.limits, at.reshape(-1, 1)
        inside = (least <= values) & (values <= most)
        return self._analysis.shaped(Quantity(*(each * inside for each in vars(density).values())), at.shape)

    def histogram(self) -> tuple[Array, Quantity]:
        """Return even steps over a single output's range, and its density there: coarse, but quick."""
        self._check_varies()
        if self._stacked or not isinstance(analysis := self._analysis, PointwiseAnalysis):
            raise InputError("a vector output has no single density. Its profile shows its spread.")
        low, high = self.quantile([_TAIL, 1 - _TAIL]).value
        step = (high - low or 1e-6 * abs(low) or 1.0) / _BINS
        at = low + step * np.arange(-2, _BINS + 3)
        return at, self._within_bounds(
            analysis.density_by(lambda y, weights: binned_density(y, at, weights)), at
        )

    def _check_varies(self) -> None:
        if self._analysis.constant.all():
            raise InputError("the output is constant, so it has no density.")

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, as `--json` prints it. Shapley effects are there for correlated inputs."""
        return plain(self.content())  # type: ignore[no-any-return]

    def content(self) -> dict[str, Any]:
        """Return the same with arrays in place of lists, and NaN where a value is undefined."""
        names = ["mean", "std", "cv", "uaf", "first", "total", "noise", "epistemic_share"]
        names += ["shapley"] if self._correlated else []
        names += ["overall"] if self._stacked else []
        return {
            name: _content(getattr(self, name)) for name in [*names, "inconclusive", "verdict", "undefined"]
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any], analyse: Callable[[], Analysis]) -> Statistics:
        """Undo `to_dict`. `analyse` serves for what that does not hold."""

        def indices(plain: Mapping[str, Any] | None) -> dict[str, Quantity] | None:
            return None if plain is None else {name: Quantity.from_dict(each) for name, each in plain.items()}

        moments: dict[str, Any] = {
            key: content[key] and Quantity.from_dict(content[key]) for key in MOMENT_NAMES
        }
        noise = np.array(content["noise"], float)
        loaded = cls(
            **moments,
            first=indices(content["first"]),
            total=indices(content["total"]),
            noise=noise if noise.ndim else float(noise),
            inconclusive=content["inconclusive"],
            verdict=content["verdict"],
            undefined=content["undefined"],
            _analyse=analyse,
            _correlated="shapley" in content,
        )
        if "shapley" in content:
            vars(loaded)["shapley"] = indices(content["shapley"])
        if "overall" in content:
            vars(loaded)["overall"] = {kind: indices(each) for kind, each in content["overall"].items()}
        return loaded


def binned_density(samples: Array, at: Array, weights: Array | None = None) -> Array:
    """Return the density of each row of samples at even steps. A sample counts for the two nearest."""
    step, width = (at[-1] - at[0]) / (len(at) - 1), len(at) + 3
    places = np.clip((samples - at[0]) / step + 1, 0, len(at) + 1)
    below = places.astype(int)
    cells, upper = (below + width * np.arange(len(samples))[:, None]).ravel(), (places - below).ravel()
    size = width * len(samples)
    shares = np.tile(
        np.full(samples.shape[1], 1 / samples.shape[1]) if weights is None else weights, len(samples)
    )
    counts = np.bincount(cells, shares * (1 - upper), size) + np.bincount(cells + 1, shares * upper, size)
    return np.asarray(counts.reshape(-1, width)[:, 1:-2] / step)


def _content(value: Any) -> Any:
    if isinstance(value, Mapping | Quantity):
        return {
            key: _content(inner)
            for key, inner in (value if isinstance(value, Mapping) else vars(value)).items()
        }
    return value.filled(np.nan) if isinstance(value, np.ma.MaskedArray) else value
