"""The heating and the equilibrium of a discharge, from CPOs."""

from __future__ import annotations

import numpy as np

from fewruns.errors import InputError
from fewruns.tokamak.cpo.fields import find, grid, vector
from fewruns.tokamak.cpo.parsing import Cpo
from fewruns.tokamak.equilibrium import Equilibrium, solve_equilibrium
from fewruns.tokamak.transport import Sources

_PARTS = ("qe%exp", "qi%exp", "se%exp", "si%exp")


def sources_of(cpo: Cpo, origin: object) -> Sources:
    """Return the explicit sources of a `coresource`: the combined one if it has that, or else their sum."""
    every = [
        each for each in find(cpo, "values") or () if any(find(each, part) is not None for part in _PARTS)
    ]
    chosen = [each for each in every if find(each, "sourceid%id") == ["combined"]][:1] or every
    if not chosen:
        raise InputError(f"{origin} has no values in values%qe%exp or values%qi%exp.")
    rho = grid(chosen[0], origin)
    totals = np.zeros((len(_PARTS), len(rho)))
    for each in chosen:
        for total, part in zip(totals, _PARTS, strict=True):
            if (values := find(each, part)) is not None:
                own = grid(each, origin)
                vector(each, part, origin, size=len(own))
                total += np.interp(rho, own, values.reshape(len(own), -1).sum(axis=1))
    electrons, ions, by_electrons, by_ions = totals
    return Sources(rho, electrons, ions, by_electrons if by_electrons.any() else by_ions)


def equilibrium_of(cpo: Cpo, origin: object) -> Equilibrium:
    """Solve for the boundary, pressure and F of an `equilibrium`."""
    across = vector(cpo, "eqgeometry%boundary%r", origin)
    boundary = np.column_stack([across, vector(cpo, "eqgeometry%boundary%z", origin, size=len(across))])
    psi, pressure, function = (
        vector(cpo, f"profiles_1d%{name}", origin) for name in ("psi", "pressure", "F_dia")
    )
    major_radius = find(cpo, "global_param%toroid_field%r0")
    return solve_equilibrium(boundary, pressure, function, psi=psi, major_radius=major_radius)
