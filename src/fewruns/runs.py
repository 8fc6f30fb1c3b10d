"""The table of runs that all parts exchange."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from fewruns.arrays import Array
from fewruns.files import MOST_LISTED

if TYPE_CHECKING:
    import pandas as pd

RunStatus = Literal["ok", "unconverged", "failed"]
STATUSES: tuple[RunStatus, ...] = ("ok", "unconverged", "failed")


class Averaged(Protocol):
    """What the table knows of a trace's mean: the time averaged, its effective size, lag and verdict."""

    @property
    def duration(self) -> float: ...
    @property
    def n_eff(self) -> float: ...
    @property
    def lag(self) -> float: ...
    @property
    def status(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Run:
    """One point with what was found there, its replicas pooled.

    `sem`, `bias` and `gradients` have an entry for each output that has them. `simulated_time` counts
    ramp-ups and failures; `estimates` tell of the outputs that are means of traces. `reason` says why the run
    failed, or what else befell it, and `missing` why it lacks an output that it should have.
    A run is `resumable` if it can go on from a checkpoint. The user may have stated `bounds` of outputs, and
    that those without an error are `exact`. `chosen` holds the values of the choices, whose codes are in `x`.
    `meshes` has a digest of the mesh of each output that lies on one.
    """

    label: str
    x: Array
    status: RunStatus
    outputs: Mapping[str, Array | float] = field(default_factory=dict)
    sem: Mapping[str, Array | float] = field(default_factory=dict)
    gradients: Mapping[str, Array] = field(default_factory=dict)
    simulated_time: float = 0.0
    estimates: Mapping[str, Averaged] = field(default_factory=dict)
    resumable: bool = False
    seconds: float = 0.0
    reason: str = ""
    bias: Mapping[str, Array | float] = field(default_factory=dict)
    chosen: Mapping[str, Any] = field(default_factory=dict)
    missing: Mapping[str, str] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    exact: bool = False
    meshes: Mapping[str, str] = field(default_factory=dict)

    @property
    def remarks(self) -> str:
        """The `reason`, and why each missing output is missing."""
        gaps = (f"No {name}: {why}" for name, why in self.missing.items())
        return " ".join([self.reason, *gaps]).strip() if self.missing else self.reason

    @cached_property
    def sizes(self) -> dict[str, float]:
        """The largest absolute value of each output."""
        return {
            name: abs(each) if isinstance(each, float) else np.abs(each).max()
            for name, each in self.outputs.items()
        }

    def without(self, gaps: Mapping[str, str]) -> Run:
        """Return the run with these outputs missing, for these reasons. With none left, it has failed."""
        return self._keeping(self.outputs.keys() - gaps.keys(), {**self.missing, **gaps})

    def only(self, outputs: Collection[str]) -> Run:
        """Return the run with no other outputs than these."""
        missing = {name: why for name, why in self.missing.items() if name in outputs}
        return self if self.status == "failed" else self._keeping(outputs, missing)

    def _keeping(self, outputs: Collection[str], missing: Mapping[str, str]) -> Run:
        kept: dict[str, Any] = {
            key: {name: each for name, each in getattr(self, key).items() if name in outputs}
            for key in ("outputs", "sem", "gradients", "estimates", "bias")
        }
        if kept["outputs"]:
            return replace(self, missing=missing, **kept)
        return self.failed(" ".join(dict.fromkeys(missing.values())))

    def failed(self, reason: str) -> Run:
        """Return the run as a failed one, which has only its cost."""
        cost = {"simulated_time": self.simulated_time, "seconds": self.seconds}
        return Run(self.label, self.x, "failed", reason=reason, chosen=self.chosen, **cost)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Runs whose points have these column `names`. Iterate for each `Run`, or take whole columns."""

    names: tuple[str, ...]
    rows: Sequence[Run]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Run]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return (
            f"<{len(self)} runs: {', '.join(f'{count} {status}' for status, count in self.counts.items())}>"
        )

    @property
    def summary(self) -> str:
        """How many runs there are, and what they cost, in words."""
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items() if count)
        cost = f"; simulated time {self.simulated_time:,.6g}" if self.simulated_time else ""
        return f"{len(self)} runs{counts and f' ({counts})'}{cost}"

    @property
    def counts(self) -> dict[str, int]:
        """How many runs are "ok", "unconverged" and "failed"."""
        return {status: sum(run.status == status for run in self) for status in STATUSES}

    @property
    def simulated_time(self) -> float:
        """All the time that was simulated."""
        return float(sum(run.simulated_time for run in self))

    @cached_property
    def usable(self) -> Runs:
        """The runs that did not fail."""
        return Runs(self.names, [run for run in self if run.status != "failed"])

    def having(self, output: str) -> Runs:
        """Return the runs that gave this output."""
        return Runs(self.names, [run for run in self.rows if output in run.outputs])

    @cached_property
    def missing(self) -> dict[str, list[Run]]:
        """For each output, the runs that did not fail and yet lack it."""
        found: dict[str, list[Run]] = {}
        for run in self.rows:
            for output in run.missing:
                found.setdefault(output, []).append(run)
        return found

    @cached_property
    def x(self) -> Array:
        """The points, (n, d)."""
        return np.array([run.x for run in self]).reshape(len(self), len(self.names))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name of each output that any run gave, with its shape in one run."""
        values: dict[str, Any] = {}
        for run in sorted(self.rows, key=lambda run: -len(run.outputs)):
            values.update(run.outputs)
        return {name: np.shape(value) for name, value in values.items()}

    def y(self, output: str) -> Array:
        """Return an output, (n,) or (n, …), with NaN for the runs that lack it."""
        missing = np.full(self.shapes[output], np.nan)
        return np.array([run.outputs.get(output, missing) for run in self], dtype=float)

    def sem(self, output: str) -> Array | None:
        """Return an output's standard errors, or None if no run has one. A run without one is exact."""
        if not any(output in run.sem for run in self):
            return None
        errors = np.empty((len(self), *self.shapes[output]))
        for row, run in enumerate(self):
            errors[row] = run.sem.get(output, 0.0 if output in run.outputs else np.nan)
        return errors

    def gradient(self, output: str) -> Array | None:
        """Return an output's gradients, (n, …, d), or None unless every run has one."""
        return (
            np.array([run.gradients[output] for run in self])
            if all(output in run.gradients for run in self)
            else None
        )

    def columns(self) -> dict[str, Any]:
        """Return the table as flat columns, without outputs of over 1,000 values, which `y` gives.

        An input keeps its name if another column would share it.
        """
        columns: dict[str, Any] = {}

        def add(name: str, values: Any) -> None:
            while name in columns or name in self.names:
                name += "_"
            columns[name] = values

        add("run", [run.label for run in self])
        columns |= dict(zip(self.names, self.x.T, strict=True))
        columns |= {
            name: [run.chosen.get(name) for run in self] for run in self.rows[:1] for name in run.chosen
        }
        for output, shape in self.shapes.items():
            if math.prod(shape) > MOST_LISTED:
                continue
            for name, values in ((output, self.y(output)), (f"{output}_sem", self.sem(output))):
                for index in np.ndindex(shape) if values is not None else ():
                    add(name + "".join(f"[{i}]" for i in index), np.asarray(values)[:, *index])
        for key in ("status", "simulated_time", "seconds"):
            add(key, [getattr(run, key) for run in self])
        add("reason", [run.remarks for run in self])
        return columns

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with a row for each run."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, max_rows=20, max_cols=16, border=0, na_rep="")
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{self.summary}</p>{table}</div>'
