"""ASDEX Upgrade shot 28906, as the Multiscale Fusion Workflow of Yudin et al. sets it up."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fewruns.arrays import check_number
from fewruns.tokamak.discharge import Discharge, thermal_pressure
from fewruns.tokamak.equilibrium import Equilibrium, shaped_boundary, solve_for_current
from fewruns.tokamak.transport import Profiles, Sources
from fewruns.tokamak.turbulence.flux_tube import MAGNETIC_FIELD, MAJOR_RADIUS

CURRENT = 1e6
# The shot's own boundary is not public. This typical one gives its ρ_tor of 0.695 m, and q near 1 on the
# axis.
_MINOR_RADIUS, _ELONGATION, _TRIANGULARITY = 0.52, 1.7, 0.3
_AXIS_TE, _AXIS_TI, _AXIS_DENSITY, _EDGE_DENSITY = 2285.0, 1999.0, 4.19e19, 3.83e19


def asdex_equilibrium(profiles: Profiles) -> Equilibrium:
    """Return the equilibrium of these profiles at 1 MA and 2.476 T, in a typical shape."""
    boundary = shaped_boundary(
        MAJOR_RADIUS, _MINOR_RADIUS, elongation=_ELONGATION, triangularity=_TRIANGULARITY
    )
    return solve_for_current(
        boundary,
        profiles.rho,
        thermal_pressure(profiles),
        current=CURRENT,
        field=MAGNETIC_FIELD,
        major_radius=MAJOR_RADIUS,
    )


def gaussian_heating(equilibrium: Equilibrium, power: float, width: float) -> Sources:
    """Return `power` MW, shared equally by electrons and ions, in a Gaussian `width` metres of ρ wide."""
    check_number("power", power, above=0)
    check_number("width", width, least=0.01 * equilibrium.surfaces.rho[-1])
    rho = np.linspace(0, 1, 401)
    shape = np.exp(-0.5 * (rho * equilibrium.surfaces.rho[-1] / width) ** 2)
    each = 0.5e6 * power * shape / np.trapezoid(shape, equilibrium.surfaces.at("volume", rho))
    return Sources(rho, each, each)


def asdex_upgrade(
    *, power: float = 5.4, width: float = 0.34, Te_edge: float = 113.0, Ti_edge: float = 185.0
) -> Discharge:
    """Return the shot at its start: `power` in MW, its `width` in m, and the edge temperatures in eV."""
    check_number("Te_edge", Te_edge, above=0)
    check_number("Ti_edge", Ti_edge, above=0)
    rho = np.linspace(0, 1, 101)
    bell = (1 - rho**2) ** 2
    # The profiles between the shot's axis and edge values are only where the workflow starts.
    shape = 0.7 * bell + 0.3 * (1 - rho**4)
    profiles = Profiles(rho, 0 * rho, 0 * rho, _EDGE_DENSITY + (_AXIS_DENSITY - _EDGE_DENSITY) * bell)
    profiles = replace(profiles, Te=Te_edge + (_AXIS_TE - 113) * shape, Ti=Ti_edge + (_AXIS_TI - 185) * shape)
    equilibrium = asdex_equilibrium(profiles)
    return Discharge(equilibrium, profiles, gaussian_heating(equilibrium, power, width))
