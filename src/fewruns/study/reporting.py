"""What a result gets once it is safe: traces to show, and its report. A fault here is only a warning."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fewruns.campaign.points import Point
from fewruns.campaign.store import Store, key_of
from fewruns.errors import Unfinished
from fewruns.report.documents import mark_of
from fewruns.report.files import REPORT
from fewruns.result import Result, RunTrace
from fewruns.runs import Run, Runs
from fewruns.traces.stop import StopRule


def with_traces(result: Result, store: Store, rule: StopRule | None) -> Result:
    """Return the result with the traces of a few runs."""

    def read() -> Result:
        traces: dict[str, list[RunTrace]] = {}
        for run in _telling(result.runs):
            point = Point(store.points[key_of(result.inputs.arguments(run.x))], rule)
            estimates = point.estimates(longest := point.longest)
            for name, trace in longest.traces().items():
                traces.setdefault(name, []).append(
                    RunTrace(run.label, trace.values, trace.time, estimates[name], len(point.traced))
                )
        return replace(result, traces=traces)

    return _or_warning(read, result, "The traces could not be read for the figures")


def with_report(result: Result) -> Result:
    """Write report.html into the result's folder, unless the one there is of this very result."""

    def write() -> Result:
        report = Path(result.folder or ".", REPORT)
        if (
            not report.is_file()
            or mark_of(result).encode() not in (page := report.read_bytes())
            or b"</html>" not in page
        ):
            from fewruns.report.page import write_report

            write_report(result)
        return result

    return _or_warning(write, result, "The result is saved, but its report could not be written")


def _or_warning(step: Callable[[], Result], result: Result, words: str) -> Result:
    try:
        return step()
    except Unfinished:
        raise
    except Exception as error:
        return replace(result, warnings=(*result.warnings, f"{words}: {type(error).__name__}: {error}"))


def _telling(runs: Runs) -> list[Run]:
    """Return sound runs with the least and the greatest mean, and between them the worst or the median."""
    output = next((name for run in runs for name in run.estimates), "")
    traced = sorted(
        (run for run in runs if output in run.estimates), key=lambda run: float(run.outputs[output])
    )
    if len(traced) <= 3:
        return traced
    sound = [run for run in traced if run.status == "ok"]
    low, *_, high = sound if len(sound) > 1 else traced
    others = [run for run in traced if run not in (low, high)]
    doubtful = [run for run in others if run.status == "unconverged"]
    worst = min(doubtful, key=lambda run: min(each.n_eff for each in run.estimates.values()), default=None)
    return [low, worst or others[len(others) // 2], high]
