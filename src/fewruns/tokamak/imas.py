"""IMAS netCDF files, through IMAS-Python. Of several time slices, the last is read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewruns import __version__
from fewruns.arrays import Array
from fewruns.errors import InputError, import_extra
from fewruns.tokamak.equilibrium import Equilibrium, solve_equilibrium
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.transport import Profiles, Sources
from fewruns.tokamak.tubes import coefficients

# Indices of core_source_identifier. The solver has its own exchange, and sums must not count twice.
_EXCHANGES, _SUMS = {11, 402}, {1, *range(101, 108)}
_PARTS = {100: {2, 3, 4, 5, 15, 16}, 200: {8, 9, 10, 201, 202, 203}}  # of auxiliary heating, and of radiation


def _imas() -> Any:
    return import_extra("imas", extra="imas")


@contextmanager
def _entry(path: str | PathLike[str]) -> Iterator[Any]:
    if not Path(path).is_file():
        raise InputError(f"{path} is not there.")
    imas = _imas()
    try:
        with imas.DBEntry(str(path), "r") as entry:
            yield entry
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, imas.exception.InvalidNetCDFEntry) as error:
        raise InputError(f"{path} cannot be read as an IMAS netCDF file: {error}") from error


def holds(path: str | PathLike[str], name: str) -> bool:
    """Say whether a file has an IDS of this name."""
    with _entry(path) as entry:
        return bool(entry.list_all_occurrences(name))


@contextmanager
def _ids(path: str | PathLike[str], name: str) -> Iterator[Any]:
    with _entry(path) as entry:
        if not (occurrences := entry.list_all_occurrences(name)):
            raise InputError(f"{path} holds no {name}.")
        try:
            yield entry.get(name, occurrences[0], lazy=True, autoconvert=False)
        except IndexError as error:
            raise InputError(f"{path} has no time slice in its {name}.") from error


def _first(path: object, *nodes: Any) -> Array:
    """Return the first of these that is filled."""
    for node in nodes:
        if node.has_value:
            return np.array(node.value)
    raise InputError(f"{path} has no values in {nodes[0].metadata.path_string}.")


def read_profiles(path: str | PathLike[str]) -> Profiles:
    """Return the electrons' temperature and density, and the ions' mean temperature, of `core_profiles`."""
    with _ids(path, "core_profiles") as ids:
        found = ids.profiles_1d[-1]
        return Profiles(
            _first(path, found.grid.rho_tor_norm),
            _first(path, found.electrons.temperature),
            _first(path, found.t_i_average, *(ion.temperature for ion in found.ion)),
            _first(path, found.electrons.density_thermal, found.electrons.density),
        )


def read_sources(path: str | PathLike[str]) -> Sources:
    """Return the sum of `core_sources`, without the exchange between electrons and ions."""
    with _ids(path, "core_sources") as ids:
        every = [
            (each.identifier.index.value, each.profiles_1d[-1])
            for each in ids.source
            if len(each.profiles_1d)
        ]
        skipped = _SUMS.union(_EXCHANGES, *(_PARTS.get(index, ()) for index, _ in every))
        chosen = [each for index, each in every if index not in skipped] or [
            each for index, each in every if index in _SUMS
        ][:1]
        rho = _first(path, chosen[0].grid.rho_tor_norm)
        totals = np.zeros((3, len(rho)))
        for each in chosen:
            ions = (
                [each.total_ion_energy]
                if each.total_ion_energy.has_value
                else [ion.energy for ion in each.ion]
            )
            for total, nodes in zip(
                totals, ([each.electrons.energy], ions, [each.electrons.particles]), strict=True
            ):
                for node in nodes:
                    total += np.interp(rho, each.grid.rho_tor_norm.value, node.value) if node.has_value else 0
        return Sources(rho, *totals)


def read_equilibrium(path: str | PathLike[str]) -> Equilibrium:
    """Solve for the boundary, pressure and F of `equilibrium`."""
    with _ids(path, "equilibrium") as ids:
        found, radius = ids.time_slice[-1], ids.vacuum_toroidal_field.r0
        boundary = np.column_stack([_first(path, found.boundary.outline[name]) for name in "rz"])
        psi, pressure, function = (_first(path, found.profiles_1d[name]) for name in ("psi", "pressure", "f"))
        major_radius = radius.value if radius.has_value else None
    return solve_equilibrium(boundary, pressure, function, psi=psi, major_radius=major_radius)


def write_imas(solution: Solution, path: str | PathLike[str]) -> None:
    """Write `core_profiles` and `core_transport`, with standard errors, to a file whose name ends in .nc."""
    target, imas = Path(path), _imas()
    if target.suffix != ".nc":
        raise InputError(f"the name of an IMAS netCDF file must end in .nc, and {target} does not.")
    structures = [_core_profiles(solution), _core_transport(solution)]
    partial = target.with_name(f".{target.stem}.partial.nc")
    try:
        with imas.DBEntry(str(partial), "w") as entry:
            for ids in structures:
                entry.put(ids)  # this validates
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _new(name: str, solution: Solution) -> Any:
    ids, equilibrium = _imas().IDSFactory().new(name), solution.discharge.equilibrium
    ids.ids_properties.homogeneous_time = 1
    ids.ids_properties.comment = (
        f"A steady state that real runs {'' if solution.converged else 'do not '}confirm."
    )
    ids.code.name, ids.code.version, ids.time = "fewruns", __version__, [0.0]
    ids.vacuum_toroidal_field.r0, ids.vacuum_toroidal_field.b0 = equilibrium.major_radius, [equilibrium.field]
    return ids


def _fill_grid(grid: Any, solution: Solution, rho: Array) -> None:
    surfaces = solution.discharge.equilibrium.surfaces
    grid.rho_tor_norm, grid.rho_tor, grid.volume = rho, rho * surfaces.rho[-1], surfaces.at("volume", rho)


def _deuterium(found: Any) -> Any:
    found.ion.resize(1)
    ion = found.ion[0]
    ion.name, ion.z_ion = "D", 1.0
    ion.element.resize(1)
    ion.element[0].a, ion.element[0].z_n, ion.element[0].atoms_n = 2.0, 1, 1
    return ion


def _core_profiles(solution: Solution) -> Any:
    ids, profiles = _new("core_profiles", solution), solution.discharge.profiles
    ids.profiles_1d.resize(1)
    found = ids.profiles_1d[0]
    _fill_grid(found.grid, solution, profiles.rho)
    for species, values, errors in zip(
        (found.electrons, _deuterium(found)), (profiles.Te, profiles.Ti), solution.errors, strict=True
    ):
        species.temperature, species.temperature_error_upper = values, values * errors
        species.density = species.density_thermal = profiles.ne
    found.t_i_average, found.q = profiles.Ti, solution.discharge.equilibrium.surfaces.at("q", profiles.rho)
    return ids


def _core_transport(solution: Solution) -> Any:
    ids, tubes, fluxes = _new("core_transport", solution), solution.tubes, solution.carried
    ids.model.resize(1)
    ids.model[0].identifier = "anomalous"
    ids.model[0].flux_multiplier = 0.0  # the heat that particles carry is in the energy flux already
    ids.model[0].profiles_1d.resize(1)
    found, split = ids.model[0].profiles_1d[0], coefficients(tubes, fluxes)
    for grid in (found.grid_d, found.grid_v, found.grid_flux):
        _fill_grid(grid, solution, tubes.rho)
    for energy, index in (
        (found.electrons.energy, 0),
        (found.total_ion_energy, 1),
        (_deuterium(found).energy, 1),
    ):
        energy.d, energy.v = split.diffusion[index], split.convection[index]
        energy.flux, energy.flux_error_upper = 1e3 * fluxes.heat[index], 1e3 * fluxes.sem[index]
    return ids
