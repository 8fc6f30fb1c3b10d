"""The command of the coupled tokamak."""

import contextlib
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from fewruns.cli.conventions import FLAWED, STANDS, Json, names, print_json
from fewruns.errors import InputError, check_choice, import_extra


def _file(help: str) -> object:
    return typer.Option(metavar="FILE", help=help)


def tokamak(
    profiles: Annotated[Path | None, _file("A coreprof or IMAS file to start from.")] = None,
    sources: Annotated[Path | None, _file("A coresource or IMAS file with the heating.")] = None,
    equilibrium: Annotated[Path | None, _file("An equilibrium: CPO, IMAS or G-EQDSK.")] = None,
    model: Annotated[Path | None, _file("A study file whose model is the turbulence code.")] = None,
    surrogate: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="A results folder with surrogates of the fluxes, or one for each tube."
        ),
    ] = None,
    tubes: Annotated[
        str | None, typer.Option(metavar="RHO,…", help="The tubes' radii; by default, eight.")
    ] = None,
    in_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Evolve for so long, in place of flux matching.")
    ] = None,
    tolerance: Annotated[float, typer.Option(metavar="SHARE", help="Of each target flux.")] = 0.05,
    runs: Annotated[int, typer.Option(metavar="N", help="The most runs of flux matching.")] = 100,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")] = Path(
        "tokamak-results"
    ),
    write: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMAT", help="Also write cpo or imas; by default, that of --profiles."),
    ] = None,
    fluxes_like: Annotated[
        Path | None, _file("A coretransp whose other fields the written one copies.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Runs at once.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the turbulence.")] = 0,
    as_json: Json = False,
) -> None:
    """Find a tokamak's steady temperatures. By default: ASDEX Upgrade, with the built-in turbulence."""
    from fewruns import tokamak as tk
    from fewruns.arrays import check_number
    from fewruns.report.console import console, say
    from fewruns.tokamak import summary
    from fewruns.tokamak.averaging import FEWEST_STEPS
    from fewruns.tokamak.components.choice import from_files
    from fewruns.tokamak.files import is_imas, read_cpo
    from fewruns.tokamak.loop import LONGEST_STEP
    from fewruns.tokamak.steady import guard_tolerance
    from fewruns.tokamak.tubes import EIGHT_TUBES

    logging.disable(logging.INFO)  # IMAS-Python tells of each step
    try:
        places = [float(each) for each in names([tubes])] if tubes else EIGHT_TUBES
    except ValueError as error:
        raise InputError(f'--tubes is "{tubes}", but must be radii such as 0.3,0.5,0.7.') from error
    formats = names(write) or (["imas" if is_imas(profiles) else "cpo"] if profiles else [])
    for each in formats:
        check_choice("--write", each, ("cpo", "imas"))
    if "imas" in formats:
        import_extra("imas", extra="imas")
    read_cpo(fluxes_like, "coretransp")
    if (folder / "runs.csv").exists():
        raise InputError(f"{folder} holds the result of a study, which would be lost. Give another --folder.")

    def progress(words: str) -> None:
        say(console(stderr=True), words, "dim")

    with contextlib.redirect_stdout(sys.stderr):
        discharge = tk.read_discharge(profiles, sources, equilibrium, tubes=places)
        options = {"folder": folder / "turbulence", "seed": seed} | (
            {} if workers is None else {"workers": workers}
        )
        turbulence = from_files(surrogate or (), model, places, guard_tolerance(tolerance), **options)
        if in_time is None:
            solution = tk.steady_state(
                discharge, turbulence, tolerance=tolerance, runs=runs, observer=progress
            )
        else:
            step = min(LONGEST_STEP, check_number("--in-time", in_time, above=0) / (2 * FEWEST_STEPS))
            loop = tk.Loop(
                discharge, turbulence if model or surrogate else tk.Continued(seed=seed), step=step
            )
            solution = loop.run(in_time, observer=progress).average(tolerance=tolerance)

    summary.write_solution(solution, folder)
    if "cpo" in formats:
        tk.write_cpo(
            solution, folder, profiles_like=None if is_imas(profiles) else profiles, fluxes_like=fluxes_like
        )
    if "imas" in formats:
        tk.write_imas(solution, folder / "imas.nc")
    if as_json:
        print_json(summary.document(solution))
    else:
        summary.print_solution(solution, console())
        say(console(), f"The profiles, each evaluation and overview.png are in {folder}.")
    raise typer.Exit(STANDS if solution.converged else FLAWED)
