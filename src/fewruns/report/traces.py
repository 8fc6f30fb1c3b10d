"""The means of traces in files, as plain data and for the terminal."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from fewruns.tables.table import Account
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.stop import Decision
from fewruns.traces.timeline import Trace

if TYPE_CHECKING:
    from rich.console import Console

_STYLES = {"stationary": "green", "too_short": "yellow", "drifting": "red"}
_MUCH = 0.25  # of the rows that are left: more overlap than a restart from a checkpoint leaves


@dataclass(frozen=True)
class TraceFinding:
    """One column's estimate, the stop rule's word on it, and the replicas and files that it came from."""

    file: str
    column: str
    estimate: MeanEstimate
    decision: Decision
    replicas: Sequence[tuple[Trace, MeanEstimate]]
    accounts: Mapping[str, Account]

    @property
    def replaced(self) -> int:
        """The rows that restarts took the place of."""
        return sum(trace.replaced for trace, _ in self.replicas)


def traces_document(findings: Sequence[TraceFinding]) -> dict[str, Any]:
    """Return the findings as plain data."""
    return {
        "traces": [
            {
                "file": each.file,
                "column": each.column,
                **asdict(each.estimate),
                "replicas": len(each.replicas),
                "replaced_rows": each.replaced,
                "converged": each.decision.converged,
                "remaining": each.decision.remaining,
                "readings": {file: account.to_dict() for file, account in each.accounts.items()},
            }
            for each in findings
        ]
    }


def print_traces(findings: Sequence[TraceFinding], target: Console) -> None:
    """Print a row for each trace, under the name of its file."""
    from fewruns.report.console import grid, say, text, with_error

    for index, file in enumerate(dict.fromkeys(each.file for each in findings)):
        rows, own = [], [each for each in findings if each.file == file]
        for each in own:
            estimate = each.estimate
            low, high = (with_error(limit, estimate.sem).partition(" ")[0] for limit in estimate.interval)
            status = text(estimate.status.replace("_", " "), _STYLES[estimate.status])
            mean = text(with_error(estimate.mean, estimate.sem), "bold")
            rows.append(
                (
                    each.column,
                    mean,
                    f"{low} to {high}",
                    f"{estimate.start:.6g}",
                    f"{estimate.n_eff:.0f}",
                    status,
                )
            )
        say(target, "\n" * bool(index) + file, "bold")
        target.print(
            grid(["column", "mean ± error", "95% interval", "from", "n_eff", "verdict"], rows, left=(0, 5))
        )
        first = own[0]
        for name, account in first.accounts.items():
            say(target, f" {name}: {account}" if len(first.accounts) > 1 else f" {account}", "dim")
        if first.replaced > _MUCH * (left := sum(len(trace) for trace, _ in first.replicas)):
            say(
                target,
                f" Time jumps back, so {first.replaced:,} rows gave way to later ones, and {left:,} are "
                "left. If each restart counts from zero, use --time none.",
                "yellow",
            )
        for each in (each for each in own if not each.decision.converged):
            say(target, f" {each.column}: {_advice(each)}", "yellow")


def _advice(finding: TraceFinding) -> str:
    from fewruns.report.console import rounded

    remaining, estimate = finding.decision.remaining, finding.estimate
    if finding.decision.stop:
        return "the run has reached its cap without converging."
    if math.isinf(remaining):
        return "a relative tolerance cannot be met at a mean of zero. Give --atol."
    unit = " samples" if finding.replicas[0][0].time is None else ""
    return f"simulate about {rounded(remaining)}{unit} longer, on top of {estimate.length:.6g}."


def watch_display() -> Callable[[Decision], None]:
    """Return an observer that tells stderr of a growing trace, ever less often."""
    from fewruns.report.console import console, say

    target, began, next_at = console(stderr=True), time.monotonic(), 1.0

    def observe(decision: Decision) -> None:
        nonlocal next_at
        if (elapsed := time.monotonic() - began) >= next_at:
            say(target, f"at {decision.estimate.length:.6g}: {decision}")
            next_at = elapsed + min(elapsed / 4 + 1, 600)

    return observe
