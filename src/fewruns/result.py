"""What a study found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fewruns.inputs.joint import Inputs
from fewruns.runs import Runs
from fewruns.sensitivity.screening import Reduction
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.selection import Choice
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The runs, and for each output its surrogate and statistics.

    `notes` say what was assumed, and `warnings` what should lower the reader's trust.
    `met_tolerance` is False if the method's budget ended first. `Reduce` adds each output's `reductions`.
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
        """Whether no run failed and the method met its tolerance."""
        return self.met_tolerance and not self.runs.counts["failed"]

    def __repr__(self) -> str:
        blocks = [
            f"{name}\n  " + repr(statistics).replace("\n", "\n  ")
            for name, statistics in self.statistics.items()
        ]
        return "\n".join([repr(self.runs)[1:-1], *blocks, *self.notes, *self.warnings])
