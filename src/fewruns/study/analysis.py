"""Runs to a result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewruns.campaign.outputs import describe_point
from fewruns.campaign.relevance import inside, set_aside_words
from fewruns.errors import RunError, listing
from fewruns.inputs.joint import Inputs
from fewruns.labels import Labels
from fewruns.methods.confirmation import surprise_words
from fewruns.methods.method import Finding
from fewruns.methods.training import FEWEST_TO_FIT, fit_output, fittable, shared_bias
from fewruns.result import Result, Setup
from fewruns.runs import Runs
from fewruns.sensitivity.propagation import analyse
from fewruns.steps import working_on
from fewruns.surrogates.data import Data
from fewruns.surrogates.predictive import Predictive
from fewruns.surrogates.selection import Choice
from fewruns.surrogates.unseen import chance_of_success
from fewruns.threads import threads_for

_POOR = 0.3  # a surrogate's error, over the output's deviation
_FAILURES_SHOWN = 3
_REFERENCES = 2048  # points over which the failing region is measured
_FEWEST_TO_SUSPECT = 8
_APART = 10.0  # a run that lies this many times the others' range from them may be a slip


def conclude(
    finding: Finding,
    inputs: Inputs,
    *,
    setup: Setup,
    labels: Labels,
    set_aside: Mapping[str, str],
    notes: Sequence[str] = (),
    dependence: str = "",
) -> Result:
    """Fit the surrogates, and propagate the inputs through them."""
    runs, fewest = finding.runs, 2 if finding.surrogate == "projection" else FEWEST_TO_FIT
    if not (outputs := fittable(runs, fewest)):
        most = max((len(runs.having(name)) for name in runs.shapes), default=0)
        lack = f"only {most} of {len(runs)} runs gave a result, and a fit needs {FEWEST_TO_FIT}."
        lack = lack if len(runs) else "no run of these inputs has ended."
        raise RunError(" ".join([lack, *set_aside_words(set_aside), *run_warnings(runs, inputs)]))
    _check_values_are_run(runs, inputs)
    choices, statistics = {}, {}
    with threads_for(len(runs)):
        for number, output in enumerate(outputs, 1):
            with working_on(output + f" ({number} of {len(outputs)})" * (len(outputs) > 1)):
                choices[output] = choice = finding.choices.get(output) or _fit(finding, output, inputs)
                statistics[output] = analyse(
                    choice.whole.surrogate,
                    seed=setup.seed,
                    bias=shared_bias(runs, output),
                    dependence=dependence,
                )
    errors = {output: choice.surrogate.overall_error for output, choice in choices.items()}
    warnings = [*finding.warnings, *run_warnings(runs, inputs), *_blind_spots(choices)]
    missed = [output for output, error in errors.items() if finding.tolerance and error > finding.tolerance]
    for output, error in errors.items():
        if output in missed and len(getattr(choices[output].whole.surrogate.parts[0], "failing", ())):
            warnings.append(
                f"The error of {output} is {error:.2g}, above the tolerance of {finding.tolerance:g}. "
                "No run can remove the part that the failing region causes. "
                "Mend the model there, or narrow the inputs."
            )
        elif output in missed:
            warnings.append(
                f"The budget ended with the error of {output} at {error:.2g}, above the tolerance of "
                f"{finding.tolerance:g}. Raise it and run again to go on."
            )
        elif error > _POOR and not statistics[output].inconclusive:
            warnings.append(
                f"The surrogate of {output} is poor: its error is {error:.2g} of the output's deviation. "
                + _remedy(runs, output, choices[output].surrogate.parts[0].data)
            )
    notes = [*set_aside_words(set_aside), *notes, *_beyond(runs, inputs, choices), *finding.notes]
    if finding.tolerance and not missed and not finding.confirmed:
        warnings.append(
            f"The budget ended before fresh runs had confirmed the tolerance of {finding.tolerance:g}. "
            "Raise it and run again to go on."
        )
    elif finding.tolerance and not missed and finding.drawn:
        notes.append(f"Fresh runs confirm the tolerance. {surprise_words(finding.drawn)}")
    return Result(
        inputs,
        runs,
        statistics,
        choices,
        (*notes, *labels.misfits(inputs, runs.shapes)),
        tuple(warnings),
        not missed and finding.confirmed,
        reductions=finding.reductions,
        labels=labels,
        setup=replace(setup, tolerance=finding.tolerance),
        set_aside=set_aside,
    )


def _check_values_are_run(runs: Runs, inputs: Inputs) -> None:
    """A choice's values have no order, so no interval could be wide enough for one that has no run."""
    for name, choice in inputs.choices.items():
        seen = set(runs.x[:, inputs.names.index(name)].tolist())
        if lacking := [value for code, value in enumerate(choice.names) if code not in seen]:
            raise RunError(
                f"no run has {name} = {listing(lacking)}, and other values tell nothing of that. "
                "Add runs, or take it out of the choice."
            )


def _fit(finding: Finding, output: str, inputs: Inputs) -> Choice:
    if finding.surrogate == "projection" and output in finding.runs.missing:
        why = "runs that lack it leave holes in the grid, so the fit is by regression"
        return fit_output(finding.runs, output, inputs, "pce", why)
    return fit_output(finding.runs, output, inputs, finding.surrogate, finding.why)


def _beyond(runs: Runs, inputs: Inputs, choices: Mapping[str, Choice]) -> Iterator[str]:
    """Say which fits do without the runs beyond the inputs' range."""
    near = inside(runs.usable, inputs)
    without = [
        output
        for output, choice in choices.items()
        if len(choice.surrogate.parts[0].data) == len(near.having(output)) < len(runs.having(output))
    ]
    if without:
        yield (
            f"The fit of {listing(without)} is better without the {len(runs.usable) - len(near)} runs beyond "
            "the inputs' range, so it leaves them out."
        )


def _blind_spots(choices: Mapping[str, Choice]) -> Iterator[str]:
    """Say once which inputs were never varied together, and how likely the region is in which runs fail."""
    parts = [choice.whole.surrogate.parts[0] for choice in choices.values()]
    if (
        part := next((each for each in parts if isinstance(each, Predictive) and each.is_blind), None)
    ) is None:
        return
    inputs = part.inputs
    if pairs := [" with ".join(inputs.varying_names[axis] for axis in pair) for pair in part.pairs[0]]:
        yield (
            f"No run varies {listing(pairs)}, so the runs cannot show such interactions. The intervals allow "
            "for them; runs that vary all inputs at once would narrow those."
        )
    if len(part.failing):
        z = inputs.standardise(inputs.sample(_REFERENCES))
        share = float(np.mean(chance_of_success(z, part.data.z, part.failing) < 0.5))
        yield (
            f"Runs fail on about {100 * max(share, 1 / _REFERENCES):.2g}% of the inputs' probability. The "
            "intervals allow for a response there that differs by as much as the output's deviation."
        )


def _remedy(runs: Runs, output: str, data: Data) -> str:
    """Say what would mend a poor surrogate: a look at one run that lies far from all others, or more runs."""
    if data.sem is None and data.share_run == 1:
        return "Every point has been run, but its noise is unknown. Give errors, or declare the model exact."
    usable, inputs = runs.having(output), data.inputs
    y = usable.y(output).reshape(len(usable), -1).mean(axis=1)
    lone = int(np.abs(y - np.median(y)).argmax())
    if len(y) < _FEWEST_TO_SUSPECT or abs(y[lone] - np.median(y)) <= _APART * np.ptp(np.delete(y, lone)):
        return "More runs would help."
    place = describe_point(inputs.arguments(usable.x[lone]))
    return f"The run at {place} gave {y[lone]:.6g}, far from all others. Check it, or add runs near it."


def run_warnings(runs: Runs, inputs: Inputs) -> list[str]:
    """Say which runs failed, which lack an output, and which did not converge."""
    return [*_failures(runs, inputs), *missing_words(runs), *_unconverged(runs)]


def missing_words(runs: Runs) -> Iterator[str]:
    """Say which runs lack each output, and why the first does."""
    for output, lacking in runs.missing.items():
        few = len(runs.having(output)) < FEWEST_TO_FIT
        yield (
            f"{output} is missing from {len(lacking)} of {len(runs)} runs "
            f"({listing(run.label for run in lacking)}), "
            f"{'so it has no answer' if few else 'which can bias its answer'}. "
            f"Run {lacking[0].label}: {lacking[0].missing[output]}"
        )


def _unconverged(runs: Runs) -> Iterator[str]:
    if count := runs.counts["unconverged"]:
        yield f"{count} of {len(runs)} runs ended before they converged. They count, with their wider errors."
    yield from [f"Run {run.label}: {run.reason}" for run in runs.usable if run.reason][:_FAILURES_SHOWN]


def _failures(runs: Runs, inputs: Inputs) -> Iterator[str]:
    failed = [run for run in runs if run.status == "failed"]
    if failed:
        yield (
            f"{len(failed)} of {len(runs)} runs failed, which can bias the answer: "
            f"the surrogate only guesses there. {_region(runs)}"
        )
    for run in failed[:_FAILURES_SHOWN]:
        yield f"Run {run.label} ({describe_point(inputs.arguments(run.x))}) failed: {run.reason}"


def _region(runs: Runs) -> str:
    """Return the cut along one input that parts the failures from the rest best, in words."""
    failed = np.array([run.status == "failed" for run in runs])
    best, words = 0.0, "They do not gather at either end of any input."
    for name, column in zip(runs.names, runs.x.T, strict=True):
        for value in {run.chosen[name] for run in runs if name in run.chosen}:
            here = np.array([run.chosen[name] == value for run in runs])
            among, score = (
                (here & failed).sum(),
                here[failed].mean() - here[~failed].sum() / max((~failed).sum(), 1),
            )
            if score > max(best, 0.5):
                verb = "has" if among == 1 else "have"
                best, words = (
                    score,
                    f"{among} of the failures {verb} {name} = {value}, of {here.sum()} such runs.",
                )
        for sign, side in () if name in runs.rows[0].chosen else ((1, "at least"), (-1, "at most")):
            values = np.sort(sign * column)
            limits = np.sort(sign * column[failed])
            inside, among = (
                len(values) - np.searchsorted(values, limits),
                len(limits) - np.searchsorted(limits, limits),
            )
            scores = among / len(limits) - (inside - among) / max(len(values) - len(limits), 1)
            if scores[at := scores.argmax()] > max(best, 0.5):
                best = scores[at]
                words = (
                    f"{among[at]} of the failures {'has' if among[at] == 1 else 'have'} {name} {side} "
                    f"{sign * limits[at]:.4g}, where there "
                    + ("is no other run." if inside[at] == 1 else f"are {inside[at]} runs.")
                )
    return words
