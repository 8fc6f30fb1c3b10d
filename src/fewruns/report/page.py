"""report.html: a result as one page that needs no other file, no script and no network."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from fewruns.errors import InputError, Unfinished, listing
from fewruns.report import wording
from fewruns.report.console import printable, rounded, with_error
from fewruns.report.documents import field_paths, mark_of
from fewruns.report.files import GENERATOR, REPORT, write_text
from fewruns.report.panels import Panel, groups
from fewruns.report.svg import as_svg
from fewruns.result import Result
from fewruns.runs import STATUSES, Run
from fewruns.sensitivity.statistics import MOMENT_NAMES
from fewruns.steps import tracked
from fewruns.threads import threads_for

# What keeps the page readable and small. The folder's other files hold the rest.
_MOST_ANSWERS, _MOST_DRAWN, _MOST_LISTED = 6, 12, 500  # outputs
_FEW_DRAWN = 3  # of more outputs than can all be drawn
_MOST_DOUBTS = 12
_MOST_RUNS, _MOST_COLUMNS = 30, 4
_LONGEST_FILE = 200_000  # characters of a study file
_INTERVAL = re.compile(r" \((\S+) to (\S+)\)")


@dataclass(frozen=True)
class _Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    remark: str = ""


def write_report(result: Result, path: str | PathLike[str] | None = None) -> Path:
    """Write a result as one HTML file, and return its path.

    That is by default report.html in the result's folder, or in the current one if it has none.
    """
    if not isinstance(result, Result):
        raise InputError(f"a report is of the result of a study or a fit, not of {result!r:.60}.")
    target = Path(result.folder or "." if path is None else path).resolve()
    target = target / REPORT if target.is_dir() else target
    target.parent.mkdir(parents=True, exist_ok=True)
    with threads_for(0):
        write_text(target, printable(_template().render(_content(result))))
    return target


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {"generator": Markup(GENERATOR)}
    environment.filters["tidied"] = _tidied
    return environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))


def _tidied(cell: str) -> str:
    """Keep an interval on one line, and leave out one whose ends read the same."""
    return _INTERVAL.sub(
        lambda ends: "" if ends[1] == ends[2] else f" ({ends[1]}\u00a0to\u00a0{ends[2]})", cell
    )


def _drawn(panel: Panel, number: int) -> Markup:
    try:
        return Markup(as_svg(panel.chart(), panel.title, number))
    except Unfinished:
        raise
    except Exception as error:
        words = f"This figure could not be drawn: {type(error).__name__}: {error}"
        return Markup('<p class="fault">{}</p>').format(words)


def _content(result: Result) -> dict[str, Any]:
    outputs = list(result.statistics or result.traces)
    many = len(result.statistics) > _MOST_ANSWERS
    answered = list(result.statistics)[: _MOST_ANSWERS // 2 if many else None]  # the doubts stay in sight
    doubts = list(dict.fromkeys(wording.doubts(result)))
    sections = [
        _section(result, name)
        for name in outputs[: _MOST_DRAWN if len(outputs) <= _MOST_DRAWN else _FEW_DRAWN]
    ]
    panels = [panel for section in sections for group in section["groups"] for panel in group.panels]
    return {
        "drawn": {
            panel: _drawn(panel, number) for number, panel in enumerate(tracked(panels, "figures drawn"))
        },
        "result": result,
        "mark": Markup(mark_of(result)),
        "title": listing(outputs[:3]) + (f" and {len(outputs) - 3} more" if len(outputs) > 3 else ""),
        "answers": [wording.answer(result, name) for name in answered],
        "overview": _overview(result) if many else None,
        "doubts": doubts[:_MOST_DOUBTS],
        "more_doubts": doubts[_MOST_DOUBTS:_MOST_LISTED],
        "sections": sections,
        "undrawn": len(outputs) - len(sections),
        "runs": _runs(result),
        "inputs": _inputs(result),
        "correlations": listing(_correlations(result)),
        "file": result.setup.file if len(result.setup.file) <= _LONGEST_FILE else "",
    }


def _overview(result: Result) -> _Table:
    rows = [
        [
            result.labels.of(name),
            str(found.mean),
            str(found.std),
            next((f"{top} ({wording.percent(q.value)})" for top, q in found.ranking.items()), ""),
            f"{result.choices[name].surrogate.overall_error:.2g}",
        ]
        for name, found in list(result.statistics.items())[:_MOST_LISTED]
    ]
    rest = f"These are the first {len(rows)}; result.json has all." * (len(result.statistics) > len(rows))
    return _Table(["output", "mean", "deviation", "leading input", "surrogate's error"], rows, rest)


def _section(result: Result, output: str) -> dict[str, Any]:
    section = {"title": result.labels.of(output), "groups": groups(result, output)}
    if output not in result.statistics:
        return section | {"tables": [], "surrogate": ""}
    statistics = result.statistics[output]
    tables = [
        _Table(*wording.profile_table(result, output))
        if result.runs.shapes[output]
        else _moments(result, output)
    ]
    tables += [] if statistics.why_no_shares else [_Table(*statistics.share_table())]
    return section | {"tables": tables, "surrogate": " ".join(_surrogate(result, output))}


def _moments(result: Result, output: str) -> _Table:
    statistics = result.statistics[output]
    rows = [[label, str(found)] for key, label in MOMENT_NAMES.items() if (found := getattr(statistics, key))]
    if statistics.is_noisy:
        share = wording.percent(1 - statistics.epistemic_share)
        rows.append(["noise of a run", f"{rounded(statistics.noise)} ({share} of the variance)"])
    reason = statistics.undefined.get("uaf")
    remark = "CV is the deviation over the mean" + (
        ", and UAF is that over the inputs' own CV." if not reason else f". There is no UAF: {reason}"
    )
    return _Table(["", "value"], rows, remark if statistics.cv else f"There is no CV: {reason}")


def _surrogate(result: Result, output: str) -> Iterator[str]:
    choice = result.choices[output]
    yield f"Surrogate: {choice.surrogate.summary}."
    if choice.reason != "as asked":
        yield f"It was taken because {choice.reason}."
    if choice.held_out is None and not result.statistics[output].verdict:
        yield "No runs could be held out to test it."
    if path := field_paths(result).get(output):
        yield f"The statistics at all points are in {path}."
    if reduction := result.reductions.get(output):
        yield from [wording.fixing_cost(reduction)] if reduction.fixed else []
        yield wording.paper_measures(reduction)


def _runs(result: Result) -> _Table:
    """Return the first runs, with the failed and the unconverged before all others."""
    runs, inputs = result.runs, result.inputs
    ranked = next(
        (list(each.ranking) for each in result.statistics.values() if each.ranking), inputs.varying_names
    )
    names = [name for name in inputs.varying_names if name in ranked[:_MOST_COLUMNS]]
    outputs = [name for name, shape in runs.shapes.items() if not shape][:_MOST_COLUMNS]
    shown = sorted(runs, key=lambda run: (-STATUSES.index(run.status), not run.remarks))[:_MOST_RUNS]

    def row(run: Run) -> list[str]:
        cells = [
            run.label,
            run.status,
            *(str(run.chosen.get(name, f"{run.x[inputs.names.index(name)]:.4g}")) for name in names),
        ]
        for name in outputs:
            error = float(run.sem.get(name, 0.0)) or None
            cells.append(with_error(float(run.outputs[name]), error) if name in run.outputs else "")
        return cells + [f"{run.simulated_time:.6g}"] * timed + [run.remarks[:200]] * explained

    timed, explained = bool(runs.simulated_time), any(run.remarks for run in shown)
    headers = ["run", "status", *names, *outputs] + ["simulated"] * timed + ["remark"] * explained
    remark = f"These are {len(shown)} of the {len(runs)} runs. " * (len(shown) < len(runs))
    remark += "Errors are standard errors. " * any(name in run.sem for run in shown for name in outputs)
    whole = "runs.csv" if result.folder and result.finished else "result.runs.to_frame()"
    return _Table(headers, [row(run) for run in shown], f"{remark}All rows and columns are in {whole}.")


def _inputs(result: Result) -> _Table:
    """Return the distributions, with the inputs that share one in one row."""
    names: dict[str, list[str]] = {}
    for name, distribution in result.inputs.items():
        names.setdefault(wording.distribution(distribution), []).append(result.labels.of(name))
    return _Table(["input", "distribution"], [[", ".join(each), words] for words, each in names.items()])


def _correlations(result: Result) -> Iterator[str]:
    matrix, names = result.inputs.correlation, result.inputs.varying_names
    if matrix is not None:
        yield from (
            f"{names[i]} and {names[j]} {matrix[i, j]:.3g}" for i, j in np.argwhere(np.triu(matrix, 1))
        )
