"""What a study found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError, did_you_mean
from fewruns.inputs.joint import Inputs
from fewruns.runs import Runs
from fewruns.sensitivity.screening import Reduction
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.selection import Choice
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation
from fewruns.tables.display import html_text
from fewruns.traces.estimate import MeanEstimate


@dataclass(frozen=True)
class Labels:
    """What the axes of figures say: the `units` of any names, and the `coordinates` of vector outputs.

    A coordinate is `{"rho": values}`, with a value for each point, or with the two ends of an even grid.
    """

    units: Mapping[str, str] = field(default_factory=dict)
    coordinates: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)

    @classmethod
    def checked(cls, units: Any, coordinates: Any) -> Labels:
        """Return a user's labels as plain data."""
        units, coordinates = ({} if each is None else each for each in (units, coordinates))
        if not isinstance(units, Mapping) or not all(isinstance(each, str) for each in units.values()):
            raise InputError(f'units are {units!r:.80}, but must map names to text, as {{"Te": "eV"}} does.')
        if not isinstance(coordinates, Mapping):
            raise InputError('coordinates must map outputs to theirs, as {"Te": {"rho": [0, 1]}} does.')
        return cls(dict(units), {name: _coordinate(name, given) for name, given in coordinates.items()})

    def of(self, name: str) -> str:
        """Return a name with its unit. The elements of a vector have the vector's."""
        unit = self.units.get(name) or self.units.get(name.rpartition("[")[0])
        return f"{name} ({unit})" if unit else name

    def along(self, output: str, size: int) -> tuple[str, Array]:
        """Return the name and values of a vector's coordinate, or else the numbers of its points."""
        for name, values in self.coordinates.get(output, {}).items():
            if len(values) in (2, size):
                return name, np.array(values) if len(values) == size else np.linspace(
                    values[0], values[1], size
                )
        return "point", np.arange(size, dtype=float)

    def misfits(self, inputs: Inputs, shapes: Mapping[str, tuple[int, ...]]) -> Iterator[str]:
        """Say which labels fit nothing. Only the runs show the outputs, so this cannot be an error."""
        axes = [name for each in self.coordinates.values() for name in each]
        known = [*shapes, *inputs, *inputs.names, *axes, "time"]
        for name in self.units:
            if name not in known:
                yield f'"{name}" has a unit, but names nothing in the study.{did_you_mean(name, known)}'
        vectors = {name: shape[0] for name, shape in shapes.items() if shape}
        for output, coordinate in self.coordinates.items():
            ((name, values),) = coordinate.items()
            if output not in vectors:
                yield f'"{output}" has a coordinate, but is no vector output.{did_you_mean(output, vectors)}'
            elif len(values) not in (2, vectors[output]):
                yield (
                    f"{output} has {vectors[output]} points, but its coordinate {name} has {len(values)}, "
                    "so its points are only numbered."
                )


def _coordinate(output: str, given: Any) -> dict[str, list[float]]:
    if isinstance(given, Mapping) and len(given) == 1:
        ((name, values),) = given.items()
        grid = as_finite(values, f"the coordinate {name} of {output}")
        if grid.ndim == 1 and len(grid) > 1 and abs(np.sign(np.diff(grid)).sum()) == len(grid) - 1:
            return {str(name): grid.tolist()}
    raise InputError(
        f"the coordinate of {output} is {given!r:.80}, but must be one name with values that rise or fall: "
        "one for each point, or the two ends of an even grid, as in rho = [0, 1]."
    )


@dataclass(frozen=True)
class Setup:
    """What is needed to repeat a study: `facts` in words, and the text of its study `file` if it has one.

    `readings` tell, for each output that comes from a table, how that was read.
    """

    seed: int = 0
    tolerance: float | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    file: str = field(default="", repr=False)
    readings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class RunTrace:
    """One output's trace in one `run`, and its estimate. Of several `replicas`, it is the longest."""

    run: str
    values: Array = field(repr=False)
    time: Array | None = field(repr=False)
    estimate: MeanEstimate
    replicas: int = 1


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The runs, and for each output its surrogate and statistics.

    `notes` say what was assumed, and `warnings` what should lower the reader's trust.
    `met_tolerance` is False if the method's budget ended first. `Reduce` adds each output's `reductions`.
    `traces` holds those of up to three runs for each output. A look at a study midway is not `finished`.
    `set_aside` says, for the label of each stored run that does not bear on these inputs, why not.
    """

    inputs: Inputs
    runs: Runs
    statistics: Mapping[str, Statistics]
    choices: Mapping[str, Choice]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    met_tolerance: bool = True
    folder: Path | None = None
    reductions: Mapping[str, Reduction] = field(default_factory=dict)
    labels: Labels = field(default_factory=Labels)
    setup: Setup = field(default_factory=Setup)
    traces: Mapping[str, Sequence[RunTrace]] = field(default_factory=dict)
    finished: bool = True
    set_aside: Mapping[str, str] = field(default_factory=dict)

    @property
    def surrogates(self) -> dict[str, Surrogate]:
        """Each output's surrogate. `choices` says why it was taken."""
        return {name: choice.surrogate for name, choice in self.choices.items()}

    @property
    def validation(self) -> dict[str, Validation | None]:
        """How each surrogate did on held-out runs; None for a projection, which needs all of its grid."""
        return {name: choice.validation for name, choice in self.choices.items()}

    @property
    def simulated_time(self) -> float:
        """All the time that was simulated, ramp-ups and failed runs included."""
        return self.runs.simulated_time

    @property
    def stands(self) -> bool:
        """Whether the study is finished, each run gave each output, and the method met its tolerance."""
        return self.finished and self.met_tolerance and not (self.runs.counts["failed"] or self.runs.missing)

    def relabelled(self, labels: Labels) -> Result:
        """Return the result with other labels, and with the notes on those that fit nothing renewed."""
        old, new = (list(each.misfits(self.inputs, self.runs.shapes)) for each in (self.labels, labels))
        return replace(self, labels=labels, notes=(*(note for note in self.notes if note not in old), *new))

    def __repr__(self) -> str:
        blocks = [
            f"{name}\n  " + repr(statistics).replace("\n", "\n  ")
            for name, statistics in self.statistics.items()
        ]
        return "\n".join([repr(self.runs)[1:-1], *blocks, *self.notes, *self.warnings])

    def _repr_html_(self) -> str:
        blocks = [html_text(self.runs.summary), *map(html_text, (*self.warnings, *self.notes))]
        for name, statistics in self.statistics.items():
            blocks += [html_text(self.labels.of(name), "h4"), statistics._repr_html_()]
            blocks.append(html_text(f"Surrogate: {self.surrogates[name].summary}."))
        return "".join(blocks)
