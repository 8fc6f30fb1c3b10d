"""Runs to a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewruns.campaign.outputs import describe_point
from fewruns.errors import RunError
from fewruns.inputs.joint import Inputs
from fewruns.methods.method import Finding
from fewruns.methods.training import shared_bias, training_data
from fewruns.report.files import write_result, write_runs
from fewruns.result import Labels, Result, Setup
from fewruns.runs import Runs
from fewruns.sensitivity.propagation import analyse
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.selection import Choice, choose
from fewruns.threads import threads_for

_POOR = 0.3  # a surrogate's error, over the output's deviation
_FAILURES_SHOWN = 3
_FEWEST_TO_SUSPECT = 8
_APART = 10.0  # a run that lies this many times the others' range from them may be a slip


def conclude(
    finding: Finding,
    inputs: Inputs,
    *,
    setup: Setup,
    labels: Labels,
    folder: Path | None,
    notes: Sequence[str] = (),
    dependence: str = "",
) -> Result:
    """Fit the surrogates, propagate the inputs, and write it all into the folder, if there is one."""
    runs = finding.runs
    if folder is not None:
        write_runs(runs, folder)
    if len(runs.usable) < (2 if finding.surrogate == "projection" else 3):
        raise RunError(
            f"only {len(runs.usable)} of {len(runs)} runs gave a result, and a fit needs 3. "
            + " ".join(_failures(runs, inputs))
        )
    choices, statistics = {}, {}
    with threads_for(len(runs)):
        for output in runs.shapes:
            choices[output] = choice = finding.choices.get(output) or choose(
                *training_data(runs, output, inputs), finding.surrogate, finding.why
            )
            statistics[output] = statistics_of(choice, runs, output, setup.seed, dependence)
    errors = {output: float(np.max(choice.surrogate.error)) for output, choice in choices.items()}
    warnings = run_warnings(runs, inputs)
    missed = [output for output, error in errors.items() if finding.tolerance and error > finding.tolerance]
    for output, error in errors.items():
        if output in missed:
            warnings.append(
                f"The budget ended with the error of {output} at {error:.2g}, above the tolerance of "
                f"{finding.tolerance:g}. Raise it and run again to go on."
            )
        elif error > _POOR and not statistics[output].inconclusive:
            warnings.append(
                f"The surrogate of {output} is poor: its error is {error:.2g} of the output's deviation. "
                + _remedy(runs, output, inputs)
            )
    result = Result(
        inputs,
        runs,
        statistics,
        choices,
        (*notes, *finding.notes, *labels.misfits(inputs, runs.shapes)),
        tuple(warnings),
        not missed,
        folder,
        finding.reductions,
        labels,
        replace(setup, tolerance=finding.tolerance),
    )
    if folder is not None:
        write_result(result, folder)
    return result


def _remedy(runs: Runs, output: str, inputs: Inputs) -> str:
    """Say what would mend a poor surrogate: a look at one run that lies far from all others, or more runs."""
    usable = runs.usable
    y = usable.y(output).reshape(len(usable), -1).mean(axis=1)
    lone = int(np.abs(y - np.median(y)).argmax())
    if len(y) < _FEWEST_TO_SUSPECT or abs(y[lone] - np.median(y)) <= _APART * np.ptp(np.delete(y, lone)):
        return "More runs would help."
    place = describe_point(inputs.arguments(usable.x[lone]))
    return f"The run at {place} gave {y[lone]:.6g}, far from all others. Check it, or add runs near it."


def statistics_of(choice: Choice, runs: Runs, output: str, seed: int, dependence: str) -> Statistics:
    """Propagate the inputs through an output's surrogate."""
    return analyse(choice.whole.surrogate, seed=seed, bias=shared_bias(runs, output), dependence=dependence)


def run_warnings(runs: Runs, inputs: Inputs) -> list[str]:
    """Say which runs failed, and which did not converge."""
    return [*_failures(runs, inputs), *_unconverged(runs)]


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
        for sign, side in ((1, "at least"), (-1, "at most")):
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
