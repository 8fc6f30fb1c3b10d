"""What the coupled workflow starts from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite
from fewruns.errors import InputError, RunError
from fewruns.tokamak.equilibrium import Equilibrium
from fewruns.tokamak.transport import Coefficients, Profiles, Sources, Transport, between, exchange_rate
from fewruns.tokamak.tubes import EIGHT_TUBES, Tubes
from fewruns.tokamak.turbulence.flux_tube import CHARGE

_SPACING = 0.01  # of the solver's grid


def thermal_pressure(profiles: Profiles) -> Array:
    """Return the pressure in Pa."""
    return np.asarray(CHARGE * profiles.ne * (profiles.Te + profiles.Ti))


@dataclass(frozen=True, eq=False)
class Discharge:
    """A plasma, its heating, and the normalised ρ of the flux `tubes`. Its edge values stay as they are.

    The profiles move to the solver's grid, on which each tube lies midway between two nodes.
    """

    equilibrium: Equilibrium
    profiles: Profiles = field(repr=False)
    sources: Sources = field(repr=False)
    tubes: Any = EIGHT_TUBES

    def __post_init__(self) -> None:
        tubes = np.atleast_1d(as_finite(self.tubes, "tubes"))
        if not tubes.size or np.diff([-_SPACING, *tubes, 1 + _SPACING]).min() < 3 * _SPACING - 1e-9:
            raise InputError("the tubes must rise from 0.02 to at most 0.98, at least 0.03 apart.")
        profiles, sources = checked(self.profiles), checked(self.sources)
        rho = np.linspace(0, 1, round(1 / _SPACING) + 1)
        inner = np.searchsorted(rho, tubes) - 1
        rho[inner], rho[inner + 1] = tubes - _SPACING / 2, tubes + _SPACING / 2
        for name, value in (("tubes", tubes), ("profiles", profiles.on(rho)), ("sources", sources)):
            object.__setattr__(self, name, value)

    @cached_property
    def transport(self) -> Transport:
        """The solver, with this equilibrium's metric."""
        return Transport(self.profiles.rho, self.equilibrium.surfaces, self.sources)

    @cached_property
    def _faces(self) -> Array:
        return np.asarray(np.searchsorted(self.profiles.rho, self.tubes) - 1)

    def at_tubes(self, profiles: Profiles | None = None) -> Tubes:
        """Return what the turbulence sees of these profiles, or of the discharge's own."""
        profiles, faces, equilibrium = profiles or self.profiles, self._faces, self.equilibrium
        values = np.array([profiles.Te, profiles.Ti, profiles.ne])
        (Te, Ti, ne), (dTe, dTi, dne) = (
            between(values)[:, faces],
            (np.diff(values) / self.transport.widths)[:, faces],
        )
        R, B = np.multiply.outer([equilibrium.major_radius, equilibrium.field], np.ones(len(faces)))
        return Tubes(self.tubes, Te, Ti, dTe, dTi, ne, dne, R, B, self.transport.gm3[faces])

    def carried(self, profiles: Profiles, coefficients: Coefficients) -> Array:
        """Return the electron and ion heat that the solver carries through the tubes, (2, n), in kW/m²."""
        transport = self.transport
        return np.asarray(
            (transport.flows(profiles, coefficients)[:2] / transport.areas)[:, self._faces] / 1e3
        )

    def power_balance(self) -> Array:
        """Return what would have to pass the tubes for the profiles to stay, as `carried` does."""
        profiles, transport = self.profiles, self.transport
        exchanged = (exchange_rate(profiles.ne, profiles.Te) * (profiles.Te - profiles.Ti))[:-1]
        power = np.cumsum(transport.supplies[:2] + np.outer([-1, 1], exchanged * transport.volumes), axis=1)
        return np.asarray((power / transport.areas)[:, self._faces] / 1e3)

    def with_profiles(self, profiles: Profiles, *, stale: float = 0.003) -> Discharge:
        """Return the discharge with other profiles.

        The equilibrium is solved again if the pressure has moved by the share `stale` of its peak.
        """
        equilibrium, pressure = self.equilibrium, thermal_pressure(profiles)
        own = np.interp(equilibrium.surfaces.rho / equilibrium.surfaces.rho[-1], profiles.rho, pressure)
        if np.abs(own - equilibrium.pressure).max() > stale * pressure.max():
            try:
                equilibrium = equilibrium.with_pressure(profiles.rho, pressure)
            except RunError as error:
                raise RunError(
                    f"no equilibrium holds the pressure of Te = {profiles.Te[0]:,.0f} eV and Ti = "
                    f"{profiles.Ti[0]:,.0f} eV on the axis. If the plasma did not start so hot, the "
                    "turbulence carries too little heat: its fluxes must be in kW/m²."
                ) from error
        return replace(self, equilibrium=equilibrium, profiles=profiles)


def checked(table: Any) -> Any:
    """Return profiles or sources as arrays on their grid, or say what is wrong with them."""
    what = type(table).__name__.lower()
    given = {name: as_finite(value, name) for name, value in vars(table).items() if value is not None}
    rho = given["rho"]
    if rho.ndim != 1 or len(rho) < 2 or (np.diff(rho) <= 0).any() or rho[0] > 0.1 or abs(rho[-1] - 1) > 0.05:
        raise InputError(f"rho of the {what} must rise from 0 on the axis to 1 at the edge.")
    for name, value in given.items():
        if value.shape not in ((), rho.shape):
            raise InputError(f"the {what} have {len(rho)} values of rho, but {name} has shape {value.shape}.")
        if name in ("Te", "Ti", "ne") and value.min() <= 0:
            raise InputError(f"{name} falls to {value.min():g}, but must be positive up to the edge.")
    return replace(table, **{name: value * np.ones_like(rho) for name, value in given.items()})
