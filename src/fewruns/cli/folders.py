"""The commands on a study's jobs and run folders."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewruns.cli.conventions import Json, print_json
from fewruns.cli.studies import Folder, StudyFile
from fewruns.errors import counted, listing

if TYPE_CHECKING:
    from fewruns.campaign.cleaning import Bulk

_MOST_NAMES = 8


def cancel(study: StudyFile, folder: Folder = None, as_json: Json = False) -> None:
    """Cancel a study's batch jobs. Running it again goes on from their checkpoints."""
    from fewruns.study.file import read_study

    with contextlib.redirect_stdout(sys.stderr):
        count = read_study(study, folder=folder).cancel()
    return print_json({"cancelled": count}) if as_json else print(f"Cancelled {counted(count, 'job')}.")


def job(study: Path, run: Path, token: str) -> None:
    """Make one run. A batch job calls this."""
    from fewruns.study.file import read_study

    read_study(study, folder=run.parents[1]).carry_out_job(run, token)


def clean(
    study: StudyFile,
    folder: Folder = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove the files without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Free the bulk of finished run folders. It says first what it will remove."""
    from fewruns.report.console import printable
    from fewruns.study.file import read_study

    agreed, target = False, sys.stderr if as_json else sys.stdout

    def confirm(bulk: "Bulk") -> bool:
        nonlocal agreed
        print(printable(_words(bulk)), file=target, flush=True)
        agreed = yes or (sys.stdin.isatty() and typer.confirm("Remove them?", err=True))
        return agreed

    with contextlib.redirect_stdout(sys.stderr):
        bulk = read_study(study, folder=folder).clean(confirm)
    size = sum(bulk.sizes.values())
    if as_json:
        return print_json({"removed": agreed, "runs": bulk.runs, "bytes": size, "files": bulk.sizes})
    kept = "Nothing was removed. To go ahead, add --yes." if bulk.paths else "There is nothing to remove."
    return print(f"Freed {_size(size)}." if agreed else kept)


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)


def _words(bulk: "Bulk") -> str:
    names = [f"  {_size(size):>10}  {name}" for name, size in bulk.sizes.items()]
    lines = [
        f"This removes {_size(sum(bulk.sizes.values()))} from the folders of "
        f"{counted(len(bulk.runs), 'finished run')}:",
        *names[:_MOST_NAMES],
        *[f"  and {len(names) - _MOST_NAMES} more"] * (len(names) > _MOST_NAMES),
        "Their outputs, traces and short logs stay.",
        "Outputs can then no longer be added from them, but for formulas.",
        *[f"{bulk.resumable} of them can then no longer go on from a checkpoint."] * bool(bulk.resumable),
        *[f"The runs {listing(bulk.spared)} stay whole: they failed, lack an output or are unfinished."]
        * bool(bulk.spared),
    ]
    return "\n".join(lines)
