"""The flow diagram of Vohra et al., step by step."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.campaign import Campaign
from fewruns.errors import InputError
from fewruns.inputs.joint import Inputs
from fewruns.methods.reduction import order_of, shares_of, wrapped
from fewruns.methods.screening import Screen, spread_points
from fewruns.methods.training import training_data
from fewruns.runs import Runs
from fewruns.sensitivity.screening import Screening
from fewruns.surrogates.reduced import narrowed
from fewruns.surrogates.selection import Choice, choose

PAPER_SCREEN = Screen(tau_screen=0.2, convergence="paper")
_VALIDATION_RUNS = 20
_NEAR_ONE = 0.8  # a degree of reduction from which the full space is kept
_RUNS_AN_INPUT = 5  # in each batch for a reduced surrogate
_FITTED = 0.3  # of the tolerance: a reduced surrogate whose own error is under this needs no more runs
_RESERVE = 0.25  # of the budget, kept from screening for the reduced surrogates


class _Procedure:
    def __init__(self, campaign: Campaign, kind: str, tolerance: float, most: int) -> None:
        self._campaign, self._kind, self._tolerance, self._most = campaign, kind, tolerance, most
        self._inputs = campaign.inputs
        self.tests = campaign.run(self._inputs.sample(_VALIDATION_RUNS, seed=campaign.seed + 1, design="lhs"))

    @property
    def left(self) -> int:
        return self._most - len(set(self._campaign.asked_for).difference(self._campaign.ledger.imported))

    def _squares(self, choice: Choice, output: str) -> Array:
        """Return each part's mean square error on the full-space runs, less their noise."""
        tests, surrogate = self.tests.having(output), choice.surrogate
        squares = (surrogate.of_parts.predict(tests.x) - surrogate.encode(tests.y(output))) ** 2
        if (sem := tests.sem(output)) is not None:
            squares -= sem**2 if surrogate.of_parts is surrogate else surrogate.of_parts.noises**2
        return np.asarray(np.maximum(squares.reshape(len(tests), -1).mean(axis=0), 0))

    def passes(self, choice: Choice, output: str) -> bool:
        surrogate = choice.surrogate
        variances = np.var(surrogate.encode(self.tests.having(output).y(output)), axis=0).ravel()
        tested = math.sqrt(surrogate.worst(self._squares(choice, output), variances))
        return max(tested, surrogate.overall_error) <= self._tolerance

    def fit(self, runs: Runs, output: str, inputs: Inputs) -> Choice:
        """The paper's surrogates take values only."""
        values = Runs(runs.names, [replace(run, gradients={}) for run in runs])
        return choose(*training_data(values, output, inputs), self._kind)

    def _grown(self, output: str, inputs: Inputs, target: float, count: int) -> Choice:
        """Add batches of runs under these inputs until the fit's own error is under the target."""
        batch, made = _RUNS_AN_INPUT * len(inputs.varying), count
        while True:
            count += max(min(max(batch, math.ceil(0.3 * made)), self.left), 0)
            made, x = count, spread_points(inputs, count, self._campaign.seed)
            asked = {self._campaign.key(point) for point in x}
            runs = Runs(
                inputs.names, [run for run in self._campaign.run(x) if self._campaign.key(run.x) in asked]
            )
            choice = self.fit(runs, output, inputs)
            if self.left <= 0 or count > self._most or choice.surrogate.overall_error <= target:
                return choice

    def reduce(self, output: str, screening: Screening, whole: Choice) -> tuple[Choice, Screening]:
        """Fit in the active inputs, and restore the next as long as the surrogate is too poor."""
        inputs, order = self._inputs, order_of(self._inputs, screening.measures)
        best = whole, replace(screening, active=tuple(order))
        for count in range(len(screening.active), math.ceil(_NEAR_ONE * len(order))):
            if self.left < 2 * count + 4:
                return best
            active = order[:count]
            inner = self._grown(output, narrowed(inputs, active), _FITTED * self._tolerance, 0)
            scales = np.array([part.data.scale for part in inner.surrogate.parts])
            # The tests are few, so their mean square is raised by its own standard error.
            squares = self._squares(inner, output) * (1 + math.sqrt(2 / len(self.tests.having(output))))
            choice = wrapped(
                inner,
                inputs,
                active,
                list(np.outer(squares / scales**2, shares_of(inputs, screening.measures, active))),
            )
            if choice.surrogate.overall_error < best[0].surrogate.overall_error or self.passes(
                choice, output
            ):
                best = choice, replace(screening, active=tuple(active))
            if self.passes(choice, output):
                return best
        whole = self._grown(output, inputs, self._tolerance, screening.history[-1].points)
        return min(
            best,
            (whole, replace(screening, active=tuple(order))),
            key=lambda pair: pair[0].surrogate.overall_error,
        )


def reduce_as_published(
    campaign: Campaign, screen: Screen, kind: str, tolerance: float, most: int
) -> tuple[dict[str, tuple[Choice, Screening]], Runs]:
    """Return each output's surrogate and screening, and the runs in the full space."""
    if most < 2 * _VALIDATION_RUNS:
        raise InputError(
            f"the paper's procedure sets {_VALIDATION_RUNS} runs aside, so it needs at least "
            f"{2 * _VALIDATION_RUNS}."
        )
    procedure = _Procedure(campaign, kind, tolerance, most)
    found: dict[str, tuple[Choice, Screening]] = {}
    for settings in (replace(screen, s_min=1, s_max=1), screen):
        # The first pass has only the first points, on which a surrogate of all inputs may already do.
        screenings, runs = settings.run(campaign, (1 - _RESERVE) * most - _VALIDATION_RUNS)
        wholes = {output: procedure.fit(runs, output, campaign.inputs) for output in screenings}
        everything = {
            output: replace(each, active=tuple(order_of(campaign.inputs, each.measures)))
            for output, each in screenings.items()
        }
        found = {
            output: (whole, everything[output])
            for output, whole in wholes.items()
            if procedure.passes(whole, output)
        }
        if len(found) == len(screenings):
            return found, procedure.tests
    procedure.tests = Runs(runs.names, list({run.label: run for run in (*procedure.tests, *runs)}.values()))
    return {
        output: found.get(output) or procedure.reduce(output, each, wholes[output])
        for output, each in screenings.items()
    }, procedure.tests
