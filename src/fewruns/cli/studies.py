"""The commands on a study file."""

import contextlib
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from fewruns.cli.conventions import (
    Decimal,
    Delimiter,
    Errors,
    Json,
    Outputs,
    Where,
    conditions,
    finish,
    names,
    print_json,
)
from fewruns.errors import Unfinished

StudyFile = Annotated[
    Path, typer.Argument(metavar="STUDY", help="A study file, or a folder with a study.toml.")
]
Folder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The results folder; by default, results beside the study file."),
]


def init(
    example: Annotated[
        str | None, typer.Argument(metavar="EXAMPLE", help="Leave it out to list them.")
    ] = None,
    directory: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="By default, the example's name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a working study to start from."""
    from fewruns.study.examples import copy_example, describe, examples

    if example is None:
        known = {name: describe(folder) for name, folder in examples().items()}
        return (
            print_json({"examples": known})
            if as_json
            else print("\n".join(f"{name:14} {about}" for name, about in known.items()))
        )
    directory = directory or Path(example)
    files = copy_example(example, directory)
    if as_json:
        return print_json({"files": files})
    return print(
        f"Wrote {', '.join(map(str, files))}.\nRun it with: "
        f"fewruns run {shlex.quote(str(directory / 'study.toml'))}"
    )


def _unfinished(*_: object) -> None:
    raise Unfinished("the study was told to end. Run it again to go on.")


def run(
    study: StudyFile,
    folder: Folder = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Runs at once.")] = None,
    walltime: Annotated[
        str | None, typer.Option(metavar="TIME", help="End cleanly by then, as in 23h30m.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan, its cost and the first run, and run nothing.")
    ] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Redo the runs that failed or lack an output.")
    ] = False,
    accept_change: Annotated[
        bool, typer.Option("--accept-change", help="Declare a change of the model harmless.")
    ] = False,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Submit batch jobs, and exit with 3 while any is left.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run a study. Running it again resumes."""
    signal.signal(signal.SIGTERM, _unfinished)  # before and after the runs, which have a handler of their own

    from fewruns.report.console import console
    from fewruns.report.summary import print_preview
    from fewruns.study.file import read_study

    with contextlib.redirect_stdout(sys.stderr):  # what the user's code prints is no part of the result
        found = read_study(
            study, folder=folder, workers=workers, walltime=walltime, wait=False if no_wait else None
        )
        if dry_run:
            preview = found.preview()
        else:
            result = found.run(retry_failed=retry_failed, accept_change=accept_change, progress=True)
    if not dry_run:
        finish(result, as_json)
    return print_json(vars(preview)) if as_json else print_preview(preview, console())


def status(study: StudyFile, folder: Folder = None, as_json: Json = False) -> None:
    """Show each run's state and error, also while the study runs."""
    from dataclasses import asdict

    from fewruns.report.console import console
    from fewruns.report.summary import print_status
    from fewruns.study.file import read_study

    with contextlib.redirect_stdout(sys.stderr):
        found = read_study(study, folder=folder).status()
    return print_json(asdict(found)) if as_json else print_status(found, console())


def report(
    study: Annotated[
        Path,
        typer.Argument(metavar="STUDY", help="A study file, its folder, or a folder with a result.json."),
    ],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Write report.html from the runs so far, also while the study runs."""
    from fewruns.report.console import console, say
    from fewruns.report.documents import result_document
    from fewruns.report.page import write_report
    from fewruns.study.file import read_result

    with contextlib.redirect_stdout(sys.stderr):
        result = read_result(study, folder=folder)
    path = write_report(result)
    for warning in result.warnings:
        say(console(stderr=True), warning, "yellow")
    if as_json:
        return print_json({"report": path, "finished": result.finished, **result_document(result)})
    return say(console(), f"Wrote {path}")


def import_runs(
    study: StudyFile,
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="A row for each run, and a column for each input and output."),
    ],
    output: Outputs = None,
    sem: Errors = None,
    where: Where = None,
    folder: Folder = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    as_json: Json = False,
) -> None:
    """Add runs that were made by hand to a study."""
    from fewruns.campaign.relevance import set_aside_words
    from fewruns.report.console import printable
    from fewruns.study.file import read_study
    from fewruns.tables.dialect import Dialect

    with contextlib.redirect_stdout(sys.stderr):
        runs, set_aside, account = read_study(study, folder=folder).imported(
            table,
            names(output),
            names(sem) or None,
            conditions(where),
            Dialect(decimal=decimal, delimiter=delimiter),
        )
    if as_json:
        return print_json({"imported": len(runs), "set_aside": set_aside, "reading": account.to_dict()})
    print(f"Imported {len(runs)} new runs.", *set_aside_words(set_aside))
    return print(printable(str(account)), file=sys.stderr)
