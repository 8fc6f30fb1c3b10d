"""The turbulence as a model for a study: temperatures in, heat fluxes out."""

from __future__ import annotations

import itertools
from collections.abc import Generator
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_number
from fewruns.tokamak.turbulence.equations import Plasma
from fewruns.tokamak.turbulence.simulation import Turbulence

# A deuterium plasma like that of ASDEX Upgrade shot 28906, in SI units.
MAJOR_RADIUS = 1.65
MAGNETIC_FIELD = 2.476
DENSITY = 3.94e19
ION_MASS = 3.3436e-27
CHARGE = 1.602177e-19

INTERVAL = 0.25  # between samples, in R/c_s
_SAMPLES_A_YIELD = 8
FAINT = 0.02  # gyro-Bohm units: a smaller flux is still that of the initial noise


def gyro_bohm_flux(Te: Any, ne: Any = DENSITY, R: Any = MAJOR_RADIUS, B: Any = MAGNETIC_FIELD) -> Any:
    """Return n Te c_s (ρ_s/R)² in kW/m², for Te in eV."""
    sound_speed = np.sqrt(Te * CHARGE / ION_MASS)
    gyroradius = ION_MASS * sound_speed / (CHARGE * B)
    return ne * Te * CHARGE * sound_speed * (gyroradius / R) ** 2 / 1e3


def heat_flux(
    Te: float, Ti: float, dTe: float, dTi: float, seed: int = 0
) -> Generator[dict[str, Array], None, dict[str, float]]:
    """Yield the ion and electron heat fluxes `Qi` and `Qe` in kW/m², against `time` in R/c_s.

    Temperatures are in eV, and their radial gradients in eV/m. A linearly stable plasma returns
    zeros at once; an unstable one runs until its caller stops.
    """
    check_number("Te", Te, above=0)
    check_number("Ti", Ti, above=0)
    tube = Turbulence(Plasma(-MAJOR_RADIUS * dTi / Ti, -MAJOR_RADIUS * dTe / Te, Ti / Te), seed=seed)
    if tube.growth_rate > 0:
        unit = gyro_bohm_flux(Te)
        for first in itertools.count(1, _SAMPLES_A_YIELD):
            ions, electrons = unit * tube.run(_SAMPLES_A_YIELD, INTERVAL).T
            yield {"time": INTERVAL * (first + np.arange(_SAMPLES_A_YIELD)), "Qi": ions, "Qe": electrons}
    return {"Qi": 0.0, "Qe": 0.0}


def tube_flux(
    Te: float, Ti: float, dTe: float, dTi: float, ne: float, R: float, B: float, seed: int = 0
) -> Generator[dict[str, Array], None, dict[str, float]]:
    """Do as `heat_flux`, at any density `ne` in m⁻³, major radius `R` in m and field `B` in T."""
    stretch, factor = R / MAJOR_RADIUS, gyro_bohm_flux(1.0, ne, R, B) / gyro_bohm_flux(1.0)
    for samples in heat_flux(Te, Ti, stretch * dTe, stretch * dTi, seed):
        yield {"time": samples["time"], "Qi": factor * samples["Qi"], "Qe": factor * samples["Qe"]}
    return {"Qi": 0.0, "Qe": 0.0}
