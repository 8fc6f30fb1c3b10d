"""Heat and particles across the flux surfaces, by finite volumes and implicit Euler steps.

    ∂_t (V' n)         = −∂_ρ [V' gm3 (−D n' + v n)]       + V' S
    ∂_t (V' 3/2 n e T) = −∂_ρ [V' gm3 n e (−χ T' + v T)]   + V' (P ± exchange)

for deuterium with equal densities. The error is of second order in space and of first in time. The values at
the edge stay as they are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import RunError
from fewruns.tokamak.equilibrium.surfaces import Surfaces
from fewruns.tokamak.turbulence.flux_tube import CHARGE, ION_MASS

_ELECTRON_MASS = 9.109384e-31
_SETTLED, _MOST_ITERATIONS = 1e-8, 500


@dataclass(frozen=True, eq=False)
class Profiles:
    """Temperatures in eV and the density in m⁻³, against `rho`, the normalised toroidal flux coordinate."""

    rho: Array
    Te: Array
    Ti: Array
    ne: Array

    def on(self, rho: Array) -> Profiles:
        """Interpolate to another grid."""
        return Profiles(rho, *(np.interp(rho, self.rho, each) for each in (self.Te, self.Ti, self.ne)))


@dataclass(frozen=True, eq=False)
class Sources:
    """The heating of `electrons` and `ions` in W/m³, and `particles` in m⁻³/s, against `rho`."""

    rho: Array
    electrons: Array
    ions: Array
    particles: Array | None = None


@dataclass(frozen=True, eq=False)
class Coefficients:
    """`diffusion` in m²/s and `convection` in m/s at a few `rho`: (3, n) for Te, Ti and the density.

    Both are linear in between and constant beyond, but convection falls to zero on the axis.
    """

    rho: Array
    diffusion: Array
    convection: Array


def exchange_rate(ne: Array, Te: Array) -> Array:
    """Return the power from electrons to ions, in W/m³ for each eV between them (Braginskii)."""
    collisions = 2.91e-12 * ne * (31.3 - np.log(np.sqrt(ne) / Te)) / Te**1.5
    return np.asarray(3 * _ELECTRON_MASS / ION_MASS * collisions * ne * CHARGE)


def between(values: Array) -> Array:
    """Return the means of neighbours: from nodes to the faces between them."""
    return np.asarray((values[..., 1:] + values[..., :-1]) / 2)


class Transport:
    """The solver on nodes `rho`, from 0 to 1. Each but the last has a cell, whose outer face is midway."""

    def __init__(self, rho: Array, surfaces: Surfaces, sources: Sources, *, exchange: bool = True) -> None:
        self.faces, self._exchange = between(rho), exchange
        self.widths = surfaces.rho[-1] * np.diff(rho)
        self.volumes = np.diff(surfaces.at("volume", self.faces), prepend=0)
        self.areas, self.gm3 = surfaces.at("area", self.faces), surfaces.at("gm3", self.faces)
        densities = (
            sources.electrons,
            sources.ions,
            0 * sources.rho if sources.particles is None else sources.particles,
        )
        self.supplies = self.volumes * np.array(
            [np.interp(rho[:-1], sources.rho, each) for each in densities]
        )

    def step(
        self, profiles: Profiles, coefficients: Coefficients, dt: float, *, frozen_density: bool = True
    ) -> Profiles:
        """Return the profiles `dt` seconds later."""
        weights, ne = self._weights(coefficients), profiles.ne
        if not frozen_density:
            held = self.volumes / dt
            (ne,) = _solve(weights[2:], held, 0.0, self.supplies[2:] + held * ne[:-1], ne[None, -1])
        return self._heat(replace(profiles, ne=ne), weights, dt, profiles.ne)

    def steady(self, guess: Profiles, coefficients: Coefficients) -> Profiles:
        """Return the temperatures that these coefficients would keep, at the density of the `guess`."""
        weights = self._weights(coefficients)
        for _ in range(_MOST_ITERATIONS):
            found = self._heat(guess, weights, math.inf, guess.ne)
            if np.abs(found.Te / guess.Te - 1).max() < _SETTLED:
                return found
            guess = found
        raise RunError("the exchange between electrons and ions does not settle.")

    def flows(self, profiles: Profiles, coefficients: Coefficients) -> Array:
        """Return what passes each face, (3, faces): electron and ion heat in W, and particles a second."""
        weights, values = self._weights(coefficients), np.array([profiles.Te, profiles.Ti, profiles.ne])
        weights[:2] *= CHARGE * between(profiles.ne)
        return np.asarray(weights[:, 0] * values[:, :-1] - weights[:, 1] * values[:, 1:])

    def _weights(self, coefficients: Coefficients) -> Array:
        """Return how the values inside and outside a face drive its flow, (3, 2, faces).

        This is the form of Scharfetter and Gummel, under which no convection turns a profile negative.
        """
        from scipy.special import exprel

        rho = coefficients.rho
        diffusion = np.array([np.interp(self.faces, rho, each) for each in coefficients.diffusion])
        speed = np.array([np.interp(self.faces, [0, *rho], [0, *each]) for each in coefficients.convection])
        peclet = np.clip(speed * self.widths / diffusion, -500, 500)[:, None] * np.array([[-1], [1]])
        return np.asarray((self.areas * self.gm3 * diffusion / self.widths)[:, None] / exprel(peclet))

    def _heat(self, profiles: Profiles, weights: Array, dt: float, earlier_density: Array) -> Profiles:
        ne, old = profiles.ne, np.array([profiles.Te, profiles.Ti])
        capacity = 1.5 * CHARGE * self.volumes / dt
        coupling = self._exchange * self.volumes * exchange_rate(ne, profiles.Te)[:-1]
        supply = self.supplies[:2] + capacity * (earlier_density * old)[:, :-1]
        Te, Ti = _solve(
            weights[:2] * (CHARGE * between(ne)), capacity * ne[:-1], coupling, supply, old[:, -1]
        )
        return Profiles(profiles.rho, Te, Ti, ne)


def _solve(weights: Array, held: Array, coupling: Array | float, supply: Array, edge: Array) -> Array:
    """Solve for one field, or for two that `coupling` draws together. Their unknowns alternate."""
    from scipy.linalg import solve_banded

    count, inner, outer = len(weights), weights[:, 0].T, weights[:, 1].T
    bands = np.zeros((2 * count + 1, *inner.shape))
    bands[count] = inner + (held + coupling)[:, None]
    bands[count, 1:] += outer[:-1]
    bands[0, 1:], bands[-1, :-1] = -outer[:-1], -inner[:-1]
    if count == 2:
        bands[1, :, 1] = bands[3, :, 0] = -coupling
    right = supply.T.copy()
    right[-1] += outer[-1] * edge
    found = solve_banded((count, count), bands.reshape(len(bands), -1), right.ravel(), check_finite=False)
    if not (found > 0).all():
        raise RunError("a temperature or the density fell to zero. Do the sinks outweigh the sources?")
    return np.append(found, edge).reshape(-1, count).T
