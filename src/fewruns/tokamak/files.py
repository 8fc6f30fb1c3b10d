"""The coupled workflow's way in and out: CPO, IMAS and G-EQDSK files."""

from __future__ import annotations

import math
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from fewruns.errors import InputError
from fewruns.tokamak import cpo, imas
from fewruns.tokamak.asdex import asdex_equilibrium, asdex_upgrade
from fewruns.tokamak.cpo import coreprof, coretransp, setting
from fewruns.tokamak.cpo.fields import find, latest
from fewruns.tokamak.discharge import Discharge, checked
from fewruns.tokamak.equilibrium import Equilibrium, read_geqdsk
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.transport import Profiles
from fewruns.tokamak.tubes import EIGHT_TUBES

File: TypeAlias = str | PathLike[str] | None

_ASDEX_RADII = (0.65, 0.74)  # ρ at the edge, in metres, for which its shape may stand in
_SAME_MACHINE = 0.4  # the largest log of the ratio of two files' radii


def is_imas(path: File) -> bool:
    """Say whether a file is to be read as IMAS."""
    return path is not None and Path(path).suffix == ".nc"


def read_cpo(path: File, kind: str) -> Any:
    """Return the last time slice of a file of this kind, or None without a file."""
    return None if path is None else latest(cpo.read(path), kind, path)


def read_discharge(
    profiles: File = None, sources: File = None, equilibrium: File = None, *, tubes: Any = EIGHT_TUBES
) -> Discharge:
    """Start from files: CPOs, IMAS files (.nc), and for the equilibrium G-EQDSK too.

    An IMAS file of `profiles` gives the other two as well, if it has them. Without `profiles`, what is
    missing comes from ASDEX Upgrade. Its shape also serves a coreprof of its size.
    """
    if profiles is None:
        shot = asdex_upgrade()
        start, heating, shape = (
            shot.profiles,
            _sources(sources) or shot.sources,
            _equilibrium(equilibrium) or shot.equilibrium,
        )
    else:
        if is_imas(profiles):
            sources = sources or (profiles if imas.holds(profiles, "core_sources") else None)
            equilibrium = equilibrium or (profiles if imas.holds(profiles, "equilibrium") else None)
        start, radius = _profiles(profiles)
        if sources is None:
            raise InputError(f"{profiles} does not say how the plasma is heated. Give a file of sources too.")
        if equilibrium is None and not _ASDEX_RADII[0] < radius < _ASDEX_RADII[1]:
            raise InputError(f"{profiles} does not give the plasma's shape. Give an equilibrium file too.")
        heating = _sources(sources)
        shape = _equilibrium(equilibrium) or asdex_equilibrium(checked(start))
        if radius and abs(math.log((own := shape.surfaces.rho[-1]) / radius)) > _SAME_MACHINE:
            raise InputError(
                f"{profiles} ends at ρ = {radius:.2f} m, but {equilibrium or 'its equilibrium'} at "
                f"{own:.2f} m. Give files of one machine."
            )
    discharge = Discharge(shape, start, heating, tubes)
    return discharge.with_profiles(discharge.profiles)


def _profiles(path: str | PathLike[str]) -> tuple[Profiles, float]:
    """Also return ρ at the edge, in metres, or 0 if that is not known."""
    if is_imas(path):
        return imas.read_profiles(path), 0.0
    content = read_cpo(path, "coreprof")
    radii = find(content, "rho_tor")
    return coreprof.profiles_of(content, path), 0.0 if radii is None else float(radii.max())


def _sources(path: File) -> Any:
    if path is None:
        return None
    return (
        imas.read_sources(path) if is_imas(path) else setting.sources_of(read_cpo(path, "coresource"), path)
    )


def _equilibrium(path: File) -> Equilibrium | None:
    if path is None:
        return None
    if is_imas(path):
        return imas.read_equilibrium(path)
    if Path(path).suffix.lower() == ".cpo":
        return setting.equilibrium_of(read_cpo(path, "equilibrium"), path)
    return read_geqdsk(path)


def write_cpo(
    solution: Solution, folder: str | PathLike[str], *, profiles_like: File = None, fluxes_like: File = None
) -> list[Path]:
    """Write coreprof.cpo and coretransp.cpo, and return their paths.

    A Fortran code wants every field of the schema. So each may be a copy of a file that it is `like`,
    with our fields filled in.
    """
    discharge = solution.discharge
    radius, like = discharge.equilibrium.surfaces.rho[-1], read_cpo(fluxes_like, "coretransp")
    contents = [
        coreprof.of_discharge(discharge, read_cpo(profiles_like, "coreprof")),
        coretransp.of_fluxes(solution.tubes, solution.carried, radius, like),
    ]
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder, f"{content.kind}.cpo") for content in contents]
    for content, path in zip(contents, paths, strict=True):
        cpo.write(content, path)
    return paths
