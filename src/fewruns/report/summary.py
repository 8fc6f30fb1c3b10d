"""A result, a study's state or its plan, for the terminal."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from rich.console import Console

from fewruns.campaign.outputs import describe_point
from fewruns.campaign.status import Preview, Status
from fewruns.errors import listing
from fewruns.report.console import grid, rounded, say, text, with_error
from fewruns.report.documents import field_paths
from fewruns.report.files import REPORT
from fewruns.report.wording import fixing_cost, held_out_scores, paper_measures, profile_table
from fewruns.result import Result
from fewruns.sensitivity.screening import Reduction
from fewruns.sensitivity.statistics import MOMENT_NAMES, Statistics
from fewruns.surrogates.selection import Choice

_MOST_RUNS = 200
_MOST_OUTPUTS = 4
_BAR = 16
_STYLES = {"ok": "green", "unconverged": "yellow", "failed": "red", "running": "cyan", "set aside": "dim"}


def print_result(result: Result, target: Console) -> None:
    """Print the runs, each output's moments, surrogate and sensitivities, and then what to mind."""
    say(target, f"{result.runs.summary}. Intervals are 95%.")
    for name, statistics in result.statistics.items():
        target.print()
        title = result.labels.of(name)
        if target.is_terminal:
            target.rule(text(title, "bold"), align="left", style="dim")
        else:
            say(target, f"== {title} ==")
        if np.ndim(statistics.mean.value):
            target.print(grid(*profile_table(result, name)))
        else:
            _print_moments(statistics, target)
        _print_indices(statistics, target)
        _print_surrogate(result.choices[name], target)
        if path := field_paths(result).get(name):
            say(target, f" The statistics at all points are in {path}.", "dim")
        if name in result.reductions:
            _print_reduction(result.reductions[name], target)
    target.print()
    for note in result.notes:
        say(target, note)
    for warning in result.warnings:
        say(target, warning, "yellow")
    if result.folder:
        say(target, f"The runs, result.json and the surrogates are in {result.folder}", "dim")
        if (result.folder / REPORT).exists():
            say(target, f"The report is {result.folder / REPORT}")
    else:
        say(target, "Add --folder DIR to keep the surrogates.", "dim")


def _print_moments(statistics: Statistics, target: Console) -> None:
    rows: list[tuple[Any, ...]] = []
    for key, label in MOMENT_NAMES.items():
        if (quantity := getattr(statistics, key)) is None:
            rows.append((label, "none", text(statistics.undefined[key], "dim")))
        else:
            value, low, high = quantity.texts()
            rows.append((label, text(value, "bold"), f"{low} to {high}"))
    if statistics.is_noisy:
        rows.append(
            (
                "noise of a run",
                rounded(statistics.noise),
                text(f"{1 - statistics.epistemic_share:.1%} of the variance", "dim"),
            )
        )
    table = grid(["", "", ""], rows, left=(0, 2))
    table.show_header = False
    target.print(table)


def _print_indices(statistics: Statistics, target: Console) -> None:
    target.print()
    if statistics.why_no_shares:
        say(target, statistics.why_no_shares, "yellow")
        return
    headers, rows, rest = statistics.share_table()
    bars = (text("█" * round(_BAR * statistics.ranking[row[0]].value), "cyan") for row in rows)
    target.print(
        grid([*headers, ""], [(*row, bar) for row, bar in zip(rows, bars, strict=True)], left=range(4))
    )
    if rest:
        say(target, f" {rest[:-1]}; --json lists all.", "dim")
    target.print()


def _print_surrogate(choice: Choice, target: Console) -> None:
    say(target, f" Surrogate: {choice.surrogate.summary}.")
    if choice.reason != "as asked":
        say(target, f" Taken because {choice.reason}.", "dim")
    if held_out := held_out_scores(choice.validation):
        say(target, f" {held_out}", "dim")


def _print_reduction(reduction: Reduction, target: Console) -> None:
    if reduction.fixed:
        say(target, f" {fixing_cost(reduction)}")
    say(target, f" {paper_measures(reduction)}", "dim")


def print_status(status: Status, target: Console) -> None:
    """Print each run's state and present error."""
    counts = listing(f"{count} {state}" for state, count in Counter(run.state for run in status.runs).items())
    driver = (
        f"running as process {status.driver['pid']} on {status.driver['host']}"
        if status.driver
        else "not running"
    )
    planned = f" of {status.planned} planned" if status.planned and not status.notes else ""
    say(target, f"{status.folder}: {driver}; {len(status.runs)} runs{planned}{counts and ': '}{counts}.")
    shown = (
        status.runs
        if len(status.runs) <= _MOST_RUNS
        else sorted(status.runs, key=lambda run: run.state in ("ok", "set aside"))[:_MOST_RUNS]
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
                ["run", "state", "simulated", *outputs, "inputs, or what went wrong"],
                rows,
                left=(0, 1, 3 + len(outputs)),
            )
        )
    if len(shown) < len(status.runs):
        say(target, f"{len(status.runs) - len(shown)} more are left out; --json lists all.", "dim")
    for note in status.notes:
        say(target, note)


def print_preview(preview: Preview, target: Console) -> None:
    """Print a study's plan, and its first run's command and files."""
    say(target, f"Plan: {preview.plan}.")
    for note in preview.notes:
        say(target, note)
    say(target, f"First run: {describe_point(preview.inputs)}")
    say(target, f"Command: {preview.command}")
    for name, content in preview.files.items():
        say(target, f"\n--- {name} ---", "bold")
        target.print(text(content.rstrip("\n")), soft_wrap=True)
