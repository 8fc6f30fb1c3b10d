"""The command line: arguments in, results out. Each command imports what it needs, to start quickly."""

from __future__ import annotations

import atexit
import gc
import sys

import typer

from fewruns import __version__
from fewruns.cli import folders, studies, surrogates, tokamak, traces
from fewruns.cli.conventions import BAD_INPUT, INTERRUPTED, UNFINISHED, fail
from fewruns.errors import FewrunsError, Unfinished

app = typer.Typer(
    help="Uncertainty quantification from few runs of an expensive, noisy simulation.",
    epilog="Exit status: 0, the answer stands; 1, a run failed or the budget ended first; "
    "2, bad input or no answer; 3, unfinished, so run again or simulate longer.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    studies.init,
    studies.run,
    studies.status,
    studies.report,
    folders.cancel,
    folders.clean,
    traces.trace,
    traces.watch,
    surrogates.fit,
    surrogates.predict,
    surrogates.suggest,
    tokamak.tokamak,
):
    app.command()(command)
app.command("import")(studies.import_runs)
app.command(hidden=True)(folders.job)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fewruns {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def main() -> None:
    """Run a command, and turn what goes wrong into one message and an exit status."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Importing SciPy and Numba makes many objects and no garbage. Searching them slows a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="fewruns")
    except Unfinished as error:
        fail("unfinished", error, UNFINISHED)
    except FewrunsError as error:
        fail("error", error, BAD_INPUT)
    except OSError as error:
        fail("error", f"{error.filename or 'a file'}: {error.strerror or error}.", BAD_INPUT)
    except SystemExit as end:
        if end.code == INTERRUPTED:
            fail(
                "interrupted", "finished runs are kept, and the same command goes on from them.", INTERRUPTED
            )
        raise
