"""Profiles to and from a `coreprof`."""

from __future__ import annotations

import copy

import numpy as np

from fewruns.arrays import Array
from fewruns.tokamak.cpo.fields import find, grid, put, vector
from fewruns.tokamak.cpo.parsing import Cpo
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.transport import Profiles
from fewruns.tokamak.tubes import Tubes
from fewruns.tokamak.turbulence.flux_tube import CHARGE

_NAMES = ("te", "ti", "ne")


def profiles_of(cpo: Cpo, origin: object) -> Profiles:
    """Return the temperatures of the electrons and of the first ion, and the electrons' density."""
    rho = grid(cpo, origin)
    return Profiles(rho, *(vector(cpo, f"{name}%value", origin, size=len(rho)) for name in _NAMES))


def tubes_of(cpo: Cpo, places: Array, origin: object) -> Tubes:
    """Return the plasma at these normalised radii. A coreprof does not tell the metric, so gm3 is 1."""
    rho = grid(cpo, origin)

    def at(name: str) -> tuple[Array, Array]:
        values = vector(cpo, f"{name}%value", origin, size=len(rho))
        slopes = find(cpo, f"{name}%ddrho")
        if slopes is None:
            slopes = np.gradient(values, vector(cpo, "rho_tor", origin, size=len(rho)))
        return np.interp(places, rho, values), np.interp(
            places, rho, np.reshape(slopes, (len(rho), -1))[:, 0]
        )

    (Te, dTe), (Ti, dTi), (ne, dne) = map(at, _NAMES)
    ones = np.ones(len(places))
    R, B = (np.abs(vector(cpo, f"toroid_field%{name}", origin)) * ones for name in ("r0", "b0"))
    return Tubes(places, Te, Ti, dTe, dTi, ne, dne, R, B, ones)


def of_tubes(tubes: Tubes) -> Cpo:
    """Return a coreprof whose grid is just these tubes."""
    cpo = Cpo(
        {"rho_tor_norm": tubes.rho, "toroid_field": {"b0": tubes.B[0], "r0": tubes.R[0]}}, kind="coreprof"
    )
    for name, own in zip(_NAMES, ("Te", "Ti", "ne"), strict=True):
        _put_profile(cpo, name, tubes.column(own), tubes.column(f"d{own}"))
    return cpo


def of_discharge(discharge: Discharge, like: Cpo | None = None) -> Cpo:
    """Return a discharge's profiles. With `like`, they go on its grid, among a copy of its other fields."""
    cpo = Cpo(kind="coreprof") if like is None else copy.deepcopy(like)
    rho = discharge.profiles.rho if like is None else grid(like, "the coreprof")
    equilibrium, profiles = discharge.equilibrium, discharge.profiles.on(rho)
    sign = np.sign(find(cpo, "toroid_field%b0") or 1.0)
    cpo["rho_tor_norm"], cpo["rho_tor"] = rho, rho * equilibrium.surfaces.rho[-1]
    put(cpo, "toroid_field%b0", float(sign * equilibrium.field))
    put(cpo, "toroid_field%r0", equilibrium.major_radius)
    set_profile(cpo, "te", profiles.Te)
    set_profile(cpo, "ti", profiles.Ti)
    share = 1.0 if like is None else _ions_an_electron(like)
    set_profile(cpo, "ne", profiles.ne)
    cpo["ni"] = cpo.get("ni") or {}
    cpo["ni"]["value"] = profiles.ne[:, None] * share
    cpo["ni"]["ddrho"] = np.gradient(cpo["ni"]["value"], cpo["rho_tor"], axis=0)
    update_pressures(cpo)
    put(cpo, "profiles1d%q%value", sign * equilibrium.surfaces.at("q", rho))
    return cpo


def _ions_an_electron(cpo: Cpo) -> Array | float:
    ions, electrons = find(cpo, "ni%value"), vector(cpo, "ne%value", "the coreprof")
    return 1.0 if ions is None else np.reshape(ions, (len(electrons), -1)) / electrons[:, None]


def set_profile(cpo: Cpo, name: str, values: Array) -> None:
    """Set a profile, with its derivatives and the value of its boundary condition."""
    radius = vector(cpo, "rho_tor", "the coreprof", size=len(values))
    _put_profile(cpo, name, values, slopes := np.gradient(values, radius))
    if find(cpo, f"{name}%d2drho2") is not None:
        put(cpo, f"{name}%d2drho2", _by_ion(name, np.gradient(slopes, radius)))
    if (edge := find(cpo, f"{name}%boundary%value")) is not None and np.all(
        find(cpo, f"{name}%boundary%type") == 1
    ):
        edge[0] = values[-1]


def update_pressures(cpo: Cpo) -> None:
    """Make the pressures that a coreprof holds agree with its profiles."""
    if any(find(cpo, f"{each}%value") is None for each in ("te", "ti", "ne", "ni")):
        return
    electrons, ions = (CHARGE * cpo[f"n{each}"]["value"] * cpo[f"t{each}"]["value"] for each in "ei")
    all_ions = ions.reshape(len(electrons), -1).sum(axis=1)
    pressures = {"pe": electrons, "pi": ions, "pi_tot": all_ions}
    for key, value in (
        pressures | dict.fromkeys(("pr_th", "pr_perp", "pr_parallel"), electrons + all_ions)
    ).items():
        if find(cpo, f"profiles1d%{key}%value") is not None:
            cpo["profiles1d"][key]["value"] = value


def _by_ion(name: str, values: Array) -> Array:
    return values[:, None] if name.endswith("i") else values


def _put_profile(cpo: Cpo, name: str, values: Array, slopes: Array) -> None:
    put(cpo, f"{name}%value", _by_ion(name, values))
    put(cpo, f"{name}%ddrho", _by_ion(name, slopes))
