"""Averages over the flux surfaces."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.tokamak.equilibrium.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Profiles from the axis to the boundary, in SI units, against `psi`, the normalised poloidal flux.

    `rho` is the toroidal flux coordinate sqrt(Φ / π B0) in metres, `area` is dV/dρ, `gm3` is <|∇ρ|²>,
    `q` the safety factor's size, and `gm1` is <1/R²>.
    """

    psi: Array
    rho: Array
    volume: Array
    area: Array
    gm3: Array
    q: Array
    gm1: Array

    def at(self, name: str, rho_norm: Array) -> Array:
        """Interpolate a profile to normalised ρ, allowing for how it grows from the axis."""
        power = {"volume": 2, "psi": 2, "area": 1}.get(name, 0)
        own = self.rho[1:] / self.rho[-1]
        return np.asarray(np.interp(rho_norm, own, getattr(self, name)[1:] / own**power) * rho_norm**power)


def average(mesh: Mesh, level: Array, psi_axis: float, current_function: Array, field: float) -> Surfaces:
    """Trace the surfaces of `level`, the root of the normalised flux, which grows along each ray.

    They lie at the values `mesh.steps`, where F = R B_φ is `current_function`.
    """
    from scipy.integrate import cumulative_trapezoid

    x = mesh.steps[1:, None]
    r = np.column_stack([np.interp(mesh.steps, *ray) for ray in zip(level.T, mesh.radii.T, strict=True)])
    outward, r = np.gradient(r, mesh.steps, axis=0, edge_order=2)[1:], r[1:]
    sideways = (np.roll(r, -1, axis=1) - np.roll(r, 1, axis=1)) / (2 * mesh.angles[1])
    major = mesh.centre[0] + r * np.cos(mesh.angles)

    def round_the_surface(values: Array) -> Array:
        return np.asarray(2 * np.pi * values.mean(axis=1))

    volume = 2 * np.pi * round_the_surface(r * r * (mesh.centre[0] / 2 + r * np.cos(mesh.angles) / 3))
    shell = 2 * np.pi * major * r * outward
    volume_slope = round_the_surface(shell)
    steepness = round_the_surface(shell * (1 + (sideways / r) ** 2) / outward**2) / volume_slope
    toroidal_slope = current_function[1:] * round_the_surface(r * outward / major)
    rho = np.sqrt(cumulative_trapezoid(np.append(0, toroidal_slope), mesh.steps) / (np.pi * field))
    rho_slope = toroidal_slope / (2 * np.pi * field * rho)
    gm3, q = steepness * rho_slope**2, toroidal_slope / (4 * np.pi * psi_axis * x[:, 0])
    gm1 = round_the_surface(shell / major**2) / volume_slope
    return Surfaces(
        mesh.steps**2,
        *(np.append(0, each) for each in (rho, volume, volume_slope / rho_slope)),
        *(np.append((4 * each[0] - each[1]) / 3, each) for each in (gm3, q, gm1)),  # these are even in ρ
    )
