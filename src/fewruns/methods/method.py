"""What a study asks of a method."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.runs import Runs
from fewruns.sensitivity.screening import Reduction
from fewruns.surrogates.selection import Choice
from fewruns.traces.stop import StopRule

if TYPE_CHECKING:
    from fewruns.campaign.campaign import Campaign
    from fewruns.campaign.ledger import Ledger


@dataclass(frozen=True)
class Finding:
    """A method's runs, with the kind of surrogate to fit and why, or the `choices` that it made itself.

    Unless fresh runs have `confirmed` the `tolerance`, it is not met. So many runs were `drawn` from the
    inputs' distributions, and not steered.
    """

    runs: Runs
    surrogate: str
    why: str = "as asked"
    tolerance: float | None = None
    choices: Mapping[str, Choice] = field(default_factory=dict)
    reductions: Mapping[str, Reduction] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    confirmed: bool = True
    drawn: int = 0


@dataclass(frozen=True)
class Cost:
    """What a method still has to do: at most so many `new_runs` or so much `simulated_time`, where known.

    It also carries on with `continued` runs. Runs for other distributions stand in for `covered` ones.
    """

    new_runs: int | None
    continued: int = 0
    covered: int = 0
    simulated_time: float | None = None


class Method(Protocol):
    """Chooses points, and has a campaign run them."""

    def first_points(self, inputs: Inputs, seed: int) -> Array:
        """Return the points that need no results to be chosen, or refuse the inputs."""

    def plan(self, inputs: Inputs) -> tuple[int | None, str]:
        """Return the most runs that there will be, and the plan in words."""

    def stop_rule(self, given: StopRule | None) -> StopRule | None:
        """Return the rule by which runs are judged."""

    def cost(self, ledger: Ledger) -> Cost:
        """Return what is left to do, given the stored runs."""

    def explore(self, campaign: Campaign) -> Finding:
        """Make the runs."""
