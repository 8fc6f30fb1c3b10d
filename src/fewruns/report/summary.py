"""A result, a study's state or its plan, for the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from rich.console import Console

from fewruns.campaign.outputs import describe_point
from fewruns.campaign.status import Preview, Status
from fewruns.errors import listing
from fewruns.report.console import grid, say, text, with_error
from fewruns.result import Result
from fewruns.sensitivity.quantity import Quantity
from fewruns.sensitivity.screening import Reduction
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.selection import Choice

_MOST_INPUTS = 12
_MOST_POINTS = 9
_MOST_RUNS = 200
_MOST_OUTPUTS = 4
_BAR = 16
_STYLES = {"ok": "green", "unconverged": "yellow", "failed": "red", "running": "cyan"}


def print_result(result: Result, target: Console) -> None:
    """Print the runs, each output's moments, surrogate and sensitivities, and then what to mind."""
    counts = ", ".join(f"{count} {status}" for status, count in result.runs.counts.items() if count)
    cost = f"; simulated time {result.simulated_time:,.6g}" if result.simulated_time else ""
    say(target, f"{len(result.runs)} runs ({counts}){cost}. Intervals are 95%.")
    for name, statistics in result.statistics.items():
        target.print()
        target.rule(text(name, "bold"), align="left", style="dim") if target.is_terminal else say(
            target, f"== {name} =="
        )
        (_print_vector if np.ndim(statistics.mean.value) else _print_moments)(statistics, target)
        _print_indices(statistics, target)
        _print_surrogate(result.choices[name], target)
        if name in result.reductions:
            _print_reduction(result.reductions[name], target)
    target.print()
    for note in result.notes:
        say(target, note)
    for warning in result.warnings:
        say(target, warning, "yellow")
    if result.folder:
        say(target, f"The runs, result.json and the surrogates are in {result.folder}", "dim")
    else:
        say(target, "Add --folder DIR to keep the surrogates.", "dim")


def _print_moments(statistics: Statistics, target: Console) -> None:
    labels = {"mean": "mean", "std": "deviation", "cv": "CV", "uaf": "amplification (UAF)"}
    rows: list[tuple[Any, ...]] = []
    for key, label in labels.items():
        if (quantity := getattr(statistics, key)) is None:
            rows.append((label, "none", text(statistics.undefined[key], "dim")))
        else:
            value, low, high = quantity.texts()
            rows.append((label, text(value, "bold"), f"{low} to {high}"))
    if statistics.noise > 1e-4 * statistics.std.value:
        rows.append(
            (
                "noise of a run",
                format(float(f"{statistics.noise:.2g}"), "g"),
                text(f"{1 - statistics.epistemic_share:.1%} of the variance", "dim"),
            )
        )
    table = grid(["", "", ""], rows, left=(0, 2))
    table.show_header = False
    target.print(table)


def _print_vector(statistics: Statistics, target: Console) -> None:
    size = len(statistics.mean.value)
    points = np.unique(np.linspace(0, size - 1, _MOST_POINTS).round().astype(int))

    def at(quantity: Quantity, point: int) -> Quantity:
        return Quantity(*(float(each[point]) for each in vars(quantity).values()))

    target.print(
        grid(
            [f"point (of {size})", "mean", "deviation"],
            [(p, at(statistics.mean, p), at(statistics.std, p)) for p in points],
        )
    )


def _print_indices(statistics: Statistics, target: Console) -> None:
    target.print()
    if statistics.verdict or "shapley" in statistics.undefined:
        say(
            target,
            statistics.verdict or f"No sensitivity indices: {statistics.undefined['shapley']}",
            "yellow",
        )
        return
    vector = bool(np.ndim(statistics.mean.value))
    kinds = (
        {"shapley": "Shapley effect"}
        if statistics.first is None
        else {"first": "first-order", "total": "total"}
    )
    indices: list[Mapping[str, Quantity]] = [
        statistics.overall[kind] if vector else getattr(statistics, kind) for kind in kinds
    ]
    ranked = sorted(indices[-1], key=lambda name: -indices[-1][name].value)
    rows = [
        (
            name,
            *(f"{q.value:.3f} ({q.low:.3f} to {q.high:.3f})" for q in (each[name] for each in indices)),
            text("█" * round(_BAR * indices[-1][name].value), "cyan"),
        )
        for name in ranked[:_MOST_INPUTS]
    ]
    target.print(
        grid(
            ["share of all points' variance" if vector else "share of variance", *kinds.values(), ""],
            rows,
            left=range(4),
        )
    )
    if rest := ranked[_MOST_INPUTS:]:
        say(
            target,
            f" The other {len(rest)} inputs have at most {indices[-1][rest[0]].value:.3f} each; "
            "--json lists all.",
            "dim",
        )
    target.print()


def _print_surrogate(choice: Choice, target: Console) -> None:
    surrogate, scores = choice.surrogate, choice.validation
    error = f"{'up to ' if np.ndim(surrogate.error) else ''}{np.max(surrogate.error):.2g}"
    say(target, f" Surrogate: {surrogate.parts[0].description}, with an error of {error} deviations.")
    if choice.reason != "as asked":
        say(target, f" Taken because {choice.reason}.", "dim")
    if scores is not None and scores.r2 is not None:
        say(
            target,
            f" On held-out runs: R² {scores.r2:.3f}, {scores.coverage:.0%} inside their intervals, "
            f"{scores.within_15_percent:.0%} within 15%.",
            "dim",
        )


def _print_reduction(reduction: Reduction, target: Console) -> None:
    if reduction.fixed:
        say(
            target,
            f" Active: {listing(reduction.active)}. Fixing the other {len(reduction.fixed)} costs "
            f"{reduction.fixing_error:.2g} deviations of that error.",
        )
    say(
        target,
        f" In the measures of Vohra et al.: eps_LOO {reduction.eps_loo:.2g}, eps_L2 {reduction.eps_l2:.2g}, "
        f"distance of the densities {reduction.density_distance:.2g}.",
        "dim",
    )


def print_status(status: Status, target: Console) -> None:
    """Print each run's state and present error."""
    counts = listing(f"{count} {state}" for state, count in Counter(run.state for run in status.runs).items())
    driver = (
        f"running as process {status.driver['pid']} on {status.driver['host']}"
        if status.driver
        else "not running"
    )
    planned = f" of {status.planned} planned" if status.planned else ""
    say(target, f"{status.folder}: {driver}; {len(status.runs)} runs{planned}{counts and ': '}{counts}.")
    shown = (
        status.runs
        if len(status.runs) <= _MOST_RUNS
        else sorted(status.runs, key=lambda run: run.state == "ok")[:_MOST_RUNS]
    )
    outputs = list(
        {name: None for run in shown for name, each in run.outputs.items() if not np.ndim(each["value"])}
    )[:_MOST_OUTPUTS]
    rows = [
        (
            run.run,
            text(run.state, _STYLES.get(run.state, "")),
            f"{run.simulated_time:.6g}" if run.simulated_time else "",
            *(
                with_error(each["value"], each["sem"]) if (each := run.outputs.get(name)) else ""
                for name in outputs
            ),
            run.reason or describe_point(run.inputs),
        )
        for run in shown
    ]
    if rows:
        target.print(
            grid(
                ["run", "state", "simulated", *outputs, "inputs, or why it failed"],
                rows,
                left=(0, 1, 3 + len(outputs)),
            )
        )
    if len(shown) < len(status.runs):
        say(target, f"{len(status.runs) - len(shown)} more are left out; --json lists all.", "dim")


def print_preview(preview: Preview, target: Console) -> None:
    """Print a study's plan, and its first run's command and files."""
    say(
        target,
        f"Plan: {preview.plan}."
        + (f" The results folder holds {preview.stored} runs already." if preview.stored else ""),
    )
    say(target, f"First run: {describe_point(preview.inputs)}")
    say(target, f"Command: {preview.command}")
    for name, content in preview.files.items():
        say(target, f"\n--- {name} ---", "bold")
        target.print(text(content.rstrip("\n")), soft_wrap=True)
