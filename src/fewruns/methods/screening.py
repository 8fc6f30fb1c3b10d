"""The iterative screening algorithm of Vohra et al."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.campaign.campaign import Campaign
from fewruns.errors import InputError, RunError, check_choice
from fewruns.inputs.joint import Inputs
from fewruns.methods import gradients
from fewruns.methods.training import fittable, training_data
from fewruns.runs import Runs
from fewruns.sensitivity.derivatives import DerivativeMeasures, derivative_measures, standard_squares
from fewruns.sensitivity.quantity import Quantity
from fewruns.sensitivity.screening import Round, Screening
from fewruns.surrogates.chaos.regression import plain_warp, regress
from fewruns.surrogates.reduced import onto_subspace
from fewruns.surrogates.selection import choose
from fewruns.surrogates.surrogate import Surrogate

_MOST_FOR_SOBOL = 25  # inputs
_ON_SURROGATE = 256  # points
_MOST_FITTED = 20  # inputs in the expansion that gives the output's variance
_SLIGHT = 1e-3  # an input with less than this share of the squared slopes counts as linear there


@dataclass(frozen=True, kw_only=True)
class Screen:
    """The settings of a screening, under the paper's names.

    It takes gradients at `n1` points, and then at `beta` × `n1` more in each round. It ends after `s_max`
    rounds, or after `s_min` once no metric has moved by over `tau` of the largest and the active set stands.
    With `convergence="paper"`, no mu may move by over `tau` of itself, and the whole ranking must stand.

    Inputs whose metric is over `tau_screen` times the largest are active. Without that cut, the least
    important are dropped as long as their bounds allow an error of `tolerance` deviations.

    Unless the model gives gradients, they are "forward" or "central" `differences` of `step` deviations.
    """

    n1: int = 5
    beta: float = 1.0
    tau: float = 0.1
    tau_screen: float | None = None
    s_min: int = 3
    s_max: int = 10
    tolerance: float = 0.1
    convergence: str = "default"
    differences: str = "forward"
    step: float = gradients.STEP

    def __post_init__(self) -> None:
        check_count("n1", self.n1, least=3)
        check_count("s_max", self.s_max, least=check_count("s_min", self.s_min))
        for key in ("beta", "tau", "tolerance", "step"):
            check_number(key, getattr(self, key), above=0)
        if self.step > 0.1 or (
            self.tau_screen is not None and not 0 <= check_number("tau_screen", self.tau_screen) < 1
        ):
            raise InputError("step must be at most 0.1, and tau_screen from 0 to under 1.")
        check_choice("convergence", self.convergence, ("default", "paper"))
        check_choice("differences", self.differences, gradients.SCHEMES)

    def active(self, inputs: Inputs, measures: DerivativeMeasures) -> tuple[str, ...]:
        """Return the active inputs, the most important first. One with no derivative is always among them."""
        ranking = measures.ranking
        if self.tau_screen is not None:
            count = sum(
                measures.metric[name].value > self.tau_screen * measures.metric[ranking[0]].value
                for name in ranking
            )
        else:
            dropped = np.cumsum([measures.bound[name].value for name in reversed(ranking)])
            count = int(np.count_nonzero(dropped > self.tolerance**2))
        return (*ranking[: max(count, 1)], *(name for name in inputs.varying_names if name not in ranking))

    def run(self, campaign: Campaign, most_runs: float = math.inf) -> tuple[dict[str, Screening], Runs]:
        """Screen each output. Also return the runs that served, with their gradients."""
        inputs, count = campaign.inputs, self.n1
        found: dict[str, Screening] = {}
        runs = campaign.run(spread_points(inputs, count, campaign.seed))
        if len(runs.usable) < 3:
            raise RunError(
                f"only {len(runs.usable)} of the first {count} runs gave a result, too few to screen by."
            )
        source = "model" if gradients.has_gradients(runs) else "differences"
        if source == "differences" and gradients.differences_are_swamped(campaign, runs, self.step):
            source = "surrogate"
        cost = 1 if source == "model" else gradients.cost_of(inputs, self.differences)
        if count * cost + gradients.PROBES * (cost > 1) > most_runs:
            raise InputError(
                f"a first round of screening takes {count * cost + gradients.PROBES} runs, which is beyond "
                "the budget. Raise runs."
            )
        for round_ in range(1, self.s_max + 1):
            # Where differences are of no use, the runs that they would have taken fill the space.
            runs = campaign.run(
                spread_points(inputs, count * (cost if source == "surrogate" else 1), campaign.seed)
            )
            if source == "differences":
                runs = gradients.with_differences(campaign, runs, self.differences, self.step)
            if len(runs.usable) < 3:
                raise RunError(
                    "too many runs beside the screening's points failed. See them with: fewruns status"
                )
            found = {
                output: self._next(
                    found.get(output), inputs, measures_of(runs, output, inputs), count, source
                )
                for output in fittable(runs)
            }
            count += math.ceil(self.beta * self.n1)
            if (
                round_ >= self.s_min and all(each.converged for each in found.values())
            ) or count * cost + gradients.PROBES * (cost > 1) > most_runs:
                break
        return found, runs

    def _next(
        self, before: Screening | None, inputs: Inputs, now: DerivativeMeasures, count: int, source: str
    ) -> Screening:
        active = self.active(inputs, now)
        found = Screening(now, active, source, False, (Round.of(count, now),))
        if before is None:
            return found
        found, stands = found.after(before), set(active) == set(before.active)
        if self.convergence == "paper":
            old, new = (
                np.array([each.value for each in measures.mu.values()]) for measures in (before.measures, now)
            )
            last = Round.of(count, now, float(np.max(np.abs(new - old) / (old + 1e-300))))
            found, stands = replace(found, history=(*before.history, last)), now.ranking == before.ranking
        return replace(found, converged=stands and (found.history[-1].delta or 0) <= self.tau)


def spread_points(inputs: Inputs, count: int, seed: int) -> Array:
    """Return the start of one long sequence. In many inputs, few Sobol' points have correlated columns."""
    return inputs.design(
        count, seed=seed, design="sobol" if len(inputs.varying) <= _MOST_FOR_SOBOL else "random"
    )


def measures_of(runs: Runs, output: str, inputs: Inputs) -> DerivativeMeasures:
    """Return an output's measures from the runs' gradients or, without those, from a surrogate's."""
    columns, layout = training_data(runs, output, inputs)
    runs = runs.having(output)
    if (gradient := runs.gradient(output)) is None:
        return surrogate_measures(choose(columns, layout).surrogate)
    squares = standard_squares(inputs, runs.x, gradient)
    # A few values give a poor variance, so it comes from a quick expansion that has the gradients too.
    sizes = squares.mean(axis=0)
    order = np.argsort(-sizes)
    count = int(np.clip(np.count_nonzero(sizes > _SLIGHT * sizes.sum()), 1, _MOST_FITTED))
    leading = [inputs.varying_names[index] for index in order[:count]]
    variance, error = float(sizes[order[count:]].sum()), 0.0
    for data in columns:
        moved = onto_subspace(data, leading)[0] if len(order) > count else data
        expansion = regress(moved, "bayes", plain_warp(moved))
        variance += (own := float(np.sum(expansion.coefficients[1:] ** 2)))
        error += own * expansion.relative_error
    return derivative_measures(
        inputs, squares, Quantity(variance, max(variance - 2 * error, 0.05 * variance), variance + 3 * error)
    )


def surrogate_measures(surrogate: Surrogate) -> DerivativeMeasures:
    """Return the measures of a surrogate's gradients, with intervals that hold its error."""
    inputs, surrogate = surrogate.inputs, surrogate.of_parts
    x = inputs.sample(_ON_SURROGATE)
    y = surrogate.predict(inputs.sample(4096)).reshape(4096, -1)
    variance, error = float(y.var(axis=0).sum()), float(np.sum(y.var(axis=0) * np.square(surrogate.error)))
    reach = 2 * math.sqrt(variance * error) / math.sqrt(len(inputs.varying)) + 2 * error
    # An error has steeper slopes than values, and any one input may hold much of it.
    doubt = 2 * math.sqrt(error)
    squares = standard_squares(inputs, x, surrogate.gradient(x))
    return derivative_measures(
        inputs, squares, Quantity(variance, max(variance - reach, 0.05 * variance), variance + reach), doubt
    )
