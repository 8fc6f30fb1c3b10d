"""The framework of Vohra et al.: find the inputs that do not matter, and fit a surrogate in the rest."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fewruns.arrays import Array
from fewruns.campaign.campaign import Campaign
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.relevance import inside
from fewruns.errors import InputError, RunError, check_choice
from fewruns.inputs.joint import Inputs
from fewruns.methods import gradients
from fewruns.methods.confirmation import FEWEST_DRAWN, check_tolerance, checks_among, confirmed, predicts
from fewruns.methods.fixed import check_runs, topped_up, with_unfinished
from fewruns.methods.method import Cost, Finding
from fewruns.methods.paper_reduction import PAPER_SCREEN, reduce_as_published
from fewruns.methods.reduction import describe, reduce_output
from fewruns.methods.screening import Screen, spread_points
from fewruns.methods.training import fittable
from fewruns.runs import Runs
from fewruns.sensitivity.derivatives import check_screenable
from fewruns.sensitivity.screening import Screening
from fewruns.surrogates.selection import KINDS, Choice
from fewruns.threads import threads_for
from fewruns.traces.stop import StopRule

_MOST_RUNS = 2000  # where only a tolerance is given
_FIRST_POINTS = 8
_GROWTH = 1.2

_Found = dict[str, tuple[Choice, Screening]]


@dataclass(frozen=True, kw_only=True)
class Reduce:
    """Runs until a surrogate in as few inputs as possible meets `tolerance`, or until so many `runs`.

    Its error includes the cost of fixing inputs. Where the tolerance is not met or not given, only inputs
    whose cost is small beside the surrogate's own error are fixed.

    By default it screens on the model's gradients if there are any, and else on the surrogate's: runs that
    fill the space serve a fit better than differences do. `differences="forward"` or "central" spends
    runs on them all the same. `surrogate` is as for `Sample`.

    `procedure="paper"` follows the paper's flow diagram, with the `screening` settings of `screen`.
    """

    tolerance: float | None = None
    runs: int | None = None
    surrogate: str | None = None
    differences: str | None = None
    procedure: str = "default"
    screening: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.tolerance is None and (self.runs is None or self.procedure == "paper"):
            raise InputError(
                "the reduce method needs a tolerance" + ("." if self.runs else ", or a number of runs.")
            )
        check_choice("procedure", self.procedure, ("default", "paper"))
        check_choice("surrogate", self._kind, KINDS)
        check_tolerance(self.tolerance)
        if self.runs is not None:
            check_runs(self.runs, self._kind)
        if self.screening and self.procedure != "paper":
            raise InputError(
                'screening settings belong to procedure="paper". '
                "The default derives its cut from the tolerance."
            )
        self._screen()

    @property
    def _kind(self) -> str:
        return self.surrogate or ("lars" if self.procedure == "paper" else "auto")

    def _screen(self) -> Screen:
        for key in self.screening or ():
            check_choice("a screening setting", key, vars(PAPER_SCREEN))
        return replace(
            PAPER_SCREEN, **{"differences": self.differences or "forward", **(self.screening or {})}
        )

    def first_points(self, inputs: Inputs, seed: int) -> Array:
        return spread_points(inputs, min(_FIRST_POINTS, self.runs or _MOST_RUNS), seed)

    def plan(self, inputs: Inputs) -> tuple[int | None, str]:
        check_screenable(inputs)
        limits = [f"an error of {self.tolerance:g}"] if self.tolerance else []
        return self.runs, "screening and a reduced surrogate, until " + " or ".join(
            [*limits, f"{self.runs or _MOST_RUNS:,} runs"]
        )

    def stop_rule(self, given: StopRule | None) -> StopRule | None:
        return given

    @property
    def _has_own_design(self) -> bool:
        """Differences, and the paper's validation, need runs at points of their own."""
        return self.differences is not None or self.procedure == "paper"

    def cost(self, ledger: Ledger) -> Cost:
        covered = 0 if self._has_own_design or self.runs is None else ledger.coverage.runs(self.runs)
        left = None if self.runs is None else max(self.runs - covered - len(ledger.own), 0)
        return Cost(left, sum(map(ledger.needs_work, ledger.own)), covered)

    def explore(self, campaign: Campaign) -> Finding:
        most, ledger = self.runs or _MOST_RUNS, campaign.ledger
        with threads_for(0):
            if self.procedure == "paper":
                found, runs = reduce_as_published(
                    campaign, self._screen(), self._kind, self.tolerance or 0.0, most
                )
                drawn: int | None = 0  # the paper's own validation stands
            else:
                found, runs, drawn = self._grow(campaign, most)
            reductions = {
                output: describe(*pair, runs.having(output).y(output)) for output, pair in found.items()
            }
        notes = [
            f"No input of {output} can be fixed at this accuracy, so its surrogate has them all."
            for output, each in reductions.items()
            if not each.fixed
        ]
        if self._has_own_design and any(each.screening.source == "surrogate" for each in reductions.values()):
            notes.append(
                "The runs' noise would swamp differences, so the screening is on a surrogate's gradients."
            )
        choices = {output: choice for output, (choice, _) in found.items()}
        return Finding(
            ledger.with_imported(campaign.asked_for) if self._has_own_design else ledger.select()[0],
            self._kind,
            tolerance=self.tolerance,
            choices=choices,
            reductions=reductions,
            notes=tuple(notes),
            confirmed=drawn is not None or self.tolerance is None,
            drawn=drawn or 0,
        )

    def _grow(self, campaign: Campaign, most: int) -> tuple[_Found, Runs, int | None]:
        """Lengthen one sequence until the tolerance is met. Each run serves screening and fit.

        If fresh runs have confirmed the tolerance, also return how many points were drawn.
        """
        inputs = campaign.inputs
        runs = self._runs(campaign, min(_FIRST_POINTS, most))
        differences = self._differences_for(campaign, runs, most)
        cost = gradients.cost_of(inputs, differences) if differences else 1
        budget = most - gradients.PROBES * bool(self.differences)
        most, source = budget // cost, "differences" if differences else "model"
        few = differences or gradients.has_gradients(runs)
        count = _FIRST_POINTS if few else max(len(inputs.varying) // 2, _FIRST_POINTS) + 4
        count = min(max(count, campaign.slots // cost), most) if self.tolerance else most
        found: _Found = {}

        def fit(runs: Runs, output: str) -> tuple[Choice, Screening]:
            return reduce_output(runs, output, inputs, self._kind, self.tolerance, source)

        while True:
            runs = self._runs(campaign, count)
            runs = (
                gradients.with_differences(campaign, runs, differences, gradients.STEP)
                if differences
                else runs
            )
            if len(runs.usable) >= 3:
                now = {output: fit(runs, output) for output in fittable(runs)}
                found = {
                    output: (choice, each.after(found[output][1]) if output in found else each)
                    for output, (choice, each) in now.items()
                }
            worst = max((choice.surrogate.overall_error for choice, _ in found.values()), default=math.inf)
            tolerance, least = self.tolerance or 0.0, 0
            if self.tolerance and worst <= tolerance:
                if differences:  # a check needs only the value, which spares its differences
                    end = min(
                        max(count + checks_among(2 * FEWEST_DRAWN), FEWEST_DRAWN), budget - (cost - 1) * count
                    )
                    checks = spread_points(inputs, end, campaign.seed)[count:]
                    surrogates = {output: choice.surrogate for output, (choice, _) in found.items()}
                    if predicts(surrogates, campaign.run(checks), tolerance):
                        return found, runs, end
                    most = min(most, (budget - end) // (cost - 1))
                elif count < most and len(runs) < FEWEST_DRAWN:
                    least = FEWEST_DRAWN
                elif confirmed(runs, lambda *given: fit(*given)[0].surrogate, tolerance):
                    return found, runs, min(max(count, len(campaign.ledger.own)), len(runs.usable))
            if count >= most:
                break
            growth = _GROWTH**2 if worst > 5 * tolerance else _GROWTH
            count = count if self._has_own_design else max(count, len(campaign.ledger.own))
            count = min(max(math.ceil(growth * count), count + campaign.slots // cost, least), most)
        if not found:
            raise RunError("too few runs gave a result to screen by. See why with: fewruns status")
        return found, runs, None

    def _runs(self, campaign: Campaign, count: int) -> Runs:
        """Make the first so many runs of the sequence. Return them with all others that can serve."""
        ledger, design = campaign.ledger, spread_points(campaign.inputs, count, campaign.seed)
        if self._has_own_design:
            return campaign.run(design)
        campaign.run(with_unfinished(ledger, topped_up(ledger, design)))
        runs = ledger.select()[0]
        # The screening averages the model's own gradients over the runs, so those must follow the inputs.
        return inside(runs, campaign.inputs) if gradients.has_gradients(runs) else runs

    def _differences_for(self, campaign: Campaign, runs: Runs, most: int) -> str | None:
        if self.differences is None or gradients.has_gradients(runs) or len(runs.usable) < 3:
            return None
        if (
            needed := _FIRST_POINTS * gradients.cost_of(campaign.inputs, self.differences) + gradients.PROBES
        ) > most:
            raise InputError(
                f"differences take at least {needed} runs here, which is beyond the budget. "
                "Raise runs, or leave differences out."
            )
        return None if gradients.differences_are_swamped(campaign, runs, gradients.STEP) else self.differences
