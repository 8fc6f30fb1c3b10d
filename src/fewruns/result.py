"""What a study found."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.labels import Geometry, Labels
from fewruns.runs import Runs
from fewruns.sensitivity.screening import Reduction
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.data import MOST_APART
from fewruns.surrogates.selection import Choice
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation
from fewruns.tables.display import html_text
from fewruns.traces.estimate import MeanEstimate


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

    def is_field(self, output: str) -> bool:
        """Say whether an output is more than a number or a short vector."""
        return len(shape := self.runs.shapes[output]) > 1 or math.prod(shape) > MOST_APART

    def geometry(self, output: str) -> Geometry:
        """Return where the points of an array output lie."""
        return self.labels.geometry(output, self.runs.shapes[output])

    def relabelled(self, labels: Labels) -> Result:
        """Return the result with other labels, and with the notes on those that fit nothing renewed."""
        labels = replace(labels, found=self.labels.found)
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
