"""The commands on traces."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from fewruns.cli.conventions import FLAWED, STANDS, UNFINISHED, Decimal, Delimiter, Json, names, print_json
from fewruns.errors import InputError

if TYPE_CHECKING:
    from fewruns.report.traces import TraceFinding

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "-c",
        metavar="NAME",
        help="A column's name, or its place from 1, as '#2'. Repeat it, or join names with commas.",
    ),
]
Clock = Annotated[
    str | None,
    typer.Option(
        "--time",
        metavar="NAME",
        help="The time column; by default one called time, t or step. 'none' counts samples.",
    ),
]
Dates = Annotated[str | None, typer.Option(metavar="ORDER", help="dmy or mdy, for dates such as 03/04/2026.")]
Rtol = Annotated[float | None, typer.Option(metavar="R", help="The standard error wanted, over the mean.")]
Atol = Annotated[
    float,
    typer.Option(
        metavar="A", show_default=False, help="The standard error wanted; the larger of the two counts."
    ),
]
MaxTime = Annotated[float | None, typer.Option(metavar="T", help="The most time that the run may simulate.")]
Start = Annotated[
    float | None, typer.Option(metavar="T", help="The end of the ramp-up, if it is not to be found.")
]
Method = Annotated[
    str, typer.Option(metavar="NAME", show_default=False, help="'paper' for the recipe of Yudin et al.")
]


def trace(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    column: Columns = None,
    clock: Clock = None,
    rtol: Rtol = None,
    atol: Atol = 0.0,
    max_time: MaxTime = None,
    start: Start = None,
    method: Method = "default",
    join: Annotated[bool, typer.Option("--join", help="The files are restarts of one run.")] = False,
    replicas: Annotated[
        bool, typer.Option("--replicas", help="The files are independent runs of one point.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the traces and their convergence, as .png, .pdf or .svg."),
    ] = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    dates: Dates = None,
    as_json: Json = False,
) -> None:
    """Give the mean and error of traces, and how much longer to run."""
    from fewruns.study.trace_files import analyse_files, without_tolerance
    from fewruns.tables.dialect import Dialect
    from fewruns.traces.stop import StopRule

    if join and replicas:
        raise InputError("the files are either restarts (--join) or replicas (--replicas), not both.")
    rule = StopRule(rtol=rtol, atol=atol, max_time=max_time, start=start, method=method)
    rule = rule if rtol is not None or atol else without_tolerance(rule)
    findings = analyse_files(
        files,
        names(column),
        clock,
        rule,
        together="restarts" if join else "replicas" if replicas else None,
        dialect=Dialect(decimal=decimal, delimiter=delimiter, dates=dates),
    )
    if plot is not None:
        from fewruns.report.plots import save_trace_plots

        save_trace_plots(findings, plot, start=start, method=method)
    _finish(findings, as_json)


def watch(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    column: Columns = None,
    clock: Clock = None,
    rtol: Rtol = None,
    atol: Atol = 0.0,
    max_time: MaxTime = None,
    start: Start = None,
    method: Method = "default",
    stop_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make this file when the run can stop.")
    ] = None,
    silence: Annotated[
        str, typer.Option(metavar="TIME", help="Give up when nothing is written for so long.")
    ] = "1h",
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", help="Time between looks at the file.")
    ] = 0.25,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    dates: Dates = None,
    as_json: Json = False,
) -> None:
    """Follow a growing file, and return when its mean is known."""
    from fewruns.campaign.durations import seconds
    from fewruns.report.traces import watch_display
    from fewruns.study.trace_files import watch as follow
    from fewruns.tables.dialect import Dialect
    from fewruns.traces.stop import StopRule

    if stop_file is not None and not stop_file.parent.is_dir():
        raise InputError(f"the stop file's folder {stop_file.parent} is not there.")
    rule = StopRule(rtol=rtol, atol=atol, max_time=max_time, start=start, method=method)
    findings = follow(
        file,
        names(column),
        clock,
        rule,
        silence=seconds("--silence", silence),
        interval=interval,
        observer=watch_display(),
        dialect=Dialect(decimal=decimal, delimiter=delimiter, dates=dates),
    )
    if stop_file is not None and all(each.decision.stop for each in findings):
        stop_file.touch()
    _finish(findings, as_json)


def _finish(findings: "list[TraceFinding]", as_json: bool) -> NoReturn:
    from fewruns.report.traces import print_traces, traces_document

    if as_json:
        print_json(traces_document(findings))
    else:
        from fewruns.report.console import console

        print_traces(findings, console())
    if not all(each.decision.stop for each in findings):
        raise typer.Exit(UNFINISHED)
    raise typer.Exit(STANDS if all(each.decision.converged for each in findings) else FLAWED)
