"""The `writer` and the `reader` that make a code which speaks CPO a model in a study."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_number
from fewruns.errors import InputError, listing
from fewruns.files import write_json
from fewruns.tokamak.cpo.coreprof import set_profile, update_pressures
from fewruns.tokamak.cpo.coretransp import fluxes_of, places_of
from fewruns.tokamak.cpo.fields import grid, latest, vector
from fewruns.tokamak.cpo.parsing import parse, read
from fewruns.tokamak.cpo.writing import write
from fewruns.tokamak.tubes import HEAT_FLUXES, PARTICLE_FLUX

_TUBE = "tube.json"  # where the writer tells the reader which tube the run is about
_WIDTH = 0.05  # of normalised ρ, over which a change of the gradient fades
_SAME_TUBE = 0.02
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")


def writer(
    folder: Path,
    rho: float,
    Te: float | None = None,
    Ti: float | None = None,
    dTe: float | None = None,
    dTi: float | None = None,
) -> None:
    """Put temperatures in eV, and their gradients by ρ in eV/m, at the tube `rho` of the run's coreprof.

    That is the one among the study's `files` with "coreprof" in its name. The run gets a changed copy.
    Each profile is scaled as a whole, and made steeper or flatter near the tube. What is not given stays.
    """
    found = sorted(path for path in Path(folder).rglob("*coreprof*") if path.is_file())
    if len(found) != 1:
        raise InputError(
            'the CPO writer needs one file with "coreprof" in its name among the model\'s files, but there '
            f"are {listing(path.name for path in found) or 'none'}."
        )
    content = read(path := found[0])
    cpo = latest(content, "coreprof", path.name)
    places = grid(cpo, path.name)
    if not places[0] < check_number("rho", rho) < places[-1]:
        raise InputError(f"rho is {rho:g}, but must be a normalised radius between 0 and 1.")
    radius = vector(cpo, "rho_tor", path.name, size=len(places))
    for name, value, slope in (("te", Te, dTe), ("ti", Ti, dTi)):
        if value is not None and value <= 0:
            raise ValueError(f"a temperature of {value:g} eV cannot be run. Give that input bounds.")
        if value is not None or slope is not None:
            values = vector(cpo, f"{name}%value", path.name, size=len(places))
            set_profile(cpo, name, _bent(values, places, radius, rho, value, slope))
    update_pressures(cpo)
    write(content, path)
    write_json(Path(folder) / _TUBE, {"rho": rho}, durable=False)


def _bent(
    values: Array, rho: Array, radius: Array, tube: float, value: float | None, slope: float | None
) -> Array:
    """Return a positive profile that has this value and slope, as a code finds them by interpolation."""
    from scipy.optimize import newton
    from scipy.special import erf

    def at_tube(profile: Array) -> tuple[float, float]:
        return float(np.interp(tube, rho, profile)), float(np.interp(tube, rho, np.gradient(profile, radius)))

    value = at_tube(values)[0] if value is None else value
    slope = at_tube(values)[1] if slope is None else slope
    width = np.sqrt(2) * max(_WIDTH, 2 * np.interp(tube, rho[1:], np.diff(rho)))
    ramp = erf((rho - tube) / width) - erf((rho + tube) / width)  # its mirror image keeps the axis flat

    def scaled(bend: float) -> Array:
        profile = values * np.exp(bend * ramp)
        return np.asarray(profile * value / at_tube(profile)[0])

    return scaled(newton(lambda bend: at_tube(scaled(bend))[1] - slope, 0.0, tol=1e-12))


def reader(folder: Path, *, pattern: str = "*coretransp*", rho: float | None = None) -> dict[str, Any]:
    """Return the fluxes in a run's coretransp files, at the tube that the `writer` changed or at `rho`.

    They are `Qe` and `Qi` in kW/m², and `te_transp_flux`, `ti_transp_flux` and `ne_transp_flux` as the files
    have them. A numbered series of files is a trace, whose time is their number.
    """
    if rho is None and Path(folder, _TUBE).is_file():
        rho = json.loads(Path(folder, _TUBE).read_bytes())["rho"]
    files, rows = _series(Path(folder), pattern), []
    for number, path in files.items():
        status = path.stat()
        try:
            rows.append((number, *_at_tube(path, rho, status.st_mtime_ns, status.st_size)))
        except InputError:
            if len(rows) != len(files) - 1 or not rows:  # only the last may be half written
                raise
    time, electrons, ions, particles = np.array(rows).T if len(rows) > 1 else rows[0]
    outputs = {
        name: heat / unit
        for heat, known in zip((electrons, ions), HEAT_FLUXES, strict=True)
        for name, unit in known.items()
    }
    outputs |= {PARTICLE_FLUX: particles} if np.isfinite(particles).all() else {}
    return outputs | ({"time": time} if len(rows) > 1 else {})


def _series(folder: Path, pattern: str) -> dict[int, Path]:
    """Return the files that the run wrote, by number. Links are the study's own files."""
    paths = [path for path in folder.glob(pattern) if path.is_file() and not path.is_symlink()]
    groups: dict[str, dict[int, Path]] = {}
    for path in paths:
        if not path.name.startswith("."):
            match = _NUMBERED.fullmatch(path.name)
            numbered = match and not re.search("[A-Za-z]", match[3].partition(".")[0])
            name, number = (f"{match[1]}*{match[3]}", int(match[2])) if match and numbered else (path.name, 0)
            groups.setdefault(name, {})[number] = path
    names = [name for name in groups if "*" in name] or list(groups)
    if not names:
        raise FileNotFoundError(f"the run wrote no file like {pattern}")
    if len(names) > 1:
        raise InputError(
            f"it is unclear which to read of {listing(sorted(names))}: give the reader a pattern"
        )
    return dict(sorted(groups[names[0]].items()))


@lru_cache(maxsize=1 << 17)
def _at_tube(path: Path, rho: float | None, *_version: int) -> tuple[float, float, float]:
    """A reader is called again and again while the code runs, so each file is parsed once."""
    content = path.read_bytes()
    cpo = latest(parse(content, path.name), "coretransp", path.name)
    if not content.endswith(b"\n") and b"_transp%flux" in content[content.rfind(b"coretransp%") :]:
        raise InputError(f"{path.name} ends in the middle of a flux")
    fluxes, places, index = fluxes_of(cpo, path.name), places_of(cpo), 0
    if len(fluxes.Qe) > 1:
        if rho is None or places is None or np.abs(places - rho).min() > _SAME_TUBE:
            known = "unknown radii" if places is None else listing(places.round(3))
            raise InputError(f"{path.name} has tubes at {known}, but rho is {rho}: give one of them")
        index = int(np.abs(places - rho).argmin())
    return fluxes.Qe[index], fluxes.Qi[index], np.nan if fluxes.particles is None else fluxes.particles[index]
