"""What transport and turbulence exchange at the flux tubes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewruns.arrays import Array
from fewruns.tokamak.transport import Coefficients
from fewruns.tokamak.turbulence.flux_tube import CHARGE

EIGHT_TUBES = tuple(((2 * index + 1) / 16) ** 0.7 for index in range(8))
LEAST_DIFFUSION = 0.01  # m²/s
_LONGEST = 100.0  # m: the gradient length of a flat profile

INPUTS = ("Te", "Ti", "dTe", "dTi", "rho", "ne", "dne", "R", "B")
# The names in the tables of Yudin et al., which are those of the CPO fields. Their fluxes are in W/m².
CPO_INPUTS = {"te_value": "Te", "ti_value": "Ti", "te_ddrho": "dTe", "ti_ddrho": "dTi"}
HEAT_FLUXES = ({"Qe": 1.0, "te_transp_flux": 1e-3}, {"Qi": 1.0, "ti_transp_flux": 1e-3})
PARTICLE_FLUX = "ne_transp_flux"


@dataclass(frozen=True, eq=False)
class Tubes:
    """The plasma at each tube's normalised `rho`. Gradients are by ρ in metres.

    Temperatures are in eV, the density in m⁻³, the major radius `R` in m and the field `B` in T.
    """

    rho: Array
    Te: Array
    Ti: Array
    dTe: Array
    dTi: Array
    ne: Array
    dne: Array
    R: Array
    B: Array
    gm3: Array

    def __len__(self) -> int:
        return len(self.rho)

    def __getitem__(self, which: Array | Sequence[int] | slice) -> Tubes:
        return Tubes(*(values[which] for values in vars(self).values()))

    def column(self, name: str) -> Array:
        """Return a quantity by its name here, or in a CPO."""
        return np.asarray(getattr(self, CPO_INPUTS.get(name, name)))

    def elsewhere(self, columns: Mapping[str, Array]) -> Tubes:
        """Return tubes that have these quantities, and the rest as the middle one here."""
        middle = self[[len(self) // 2] * len(next(iter(columns.values())))]
        return replace(middle, **{CPO_INPUTS.get(name, name): values for name, values in columns.items()})

    def steepened(self, factor: Array) -> Tubes:
        """Return these tubes with both temperature gradients multiplied."""
        return replace(self, dTe=factor * self.dTe, dTi=factor * self.dTi)

    @classmethod
    def joined(cls, several: Iterable[Tubes]) -> Tubes:
        """Return all these tubes, one set after another."""
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in several), strict=True)))


@dataclass(frozen=True, eq=False)
class Fluxes:
    """The `heat` flux of electrons and ions, (2, n), in kW/m², and its standard error `sem`.

    A flux is the power through a surface over dV/dρ. For each tube, `real` says that a run gave it, and
    `outside` that a surrogate has left its data. `particles` are in m⁻²/s, if the model gives them.
    """

    heat: Array
    sem: Array
    real: Array
    outside: Array
    particles: Array | None = None

    @property
    def Qe(self) -> Array:
        """The electron heat flux."""
        return np.asarray(self.heat[0])

    @property
    def Qi(self) -> Array:
        """The ion heat flux."""
        return np.asarray(self.heat[1])


def coefficients(tubes: Tubes, fluxes: Fluxes) -> Coefficients:
    """Split each flux into diffusion and convection, as the Multiscale Fusion Workflow does.

    Diffusion acts over the shorter of the gradient lengths of temperature and density, and convection
    carries the rest, so a flux that runs uphill needs no negative diffusion.
    """
    temperatures = np.array([tubes.Te, tubes.Ti])
    steepness = -np.array([tubes.dTe / tubes.Te, tubes.dTi / tubes.Ti, tubes.dne / tubes.ne])
    particles = np.zeros(len(tubes)) if fluxes.particles is None else fluxes.particles
    speeds = np.array([*(1e3 * fluxes.heat / (CHARGE * temperatures)), particles]) / (tubes.ne * tubes.gm3)
    lengths = 1 / np.maximum(np.maximum(np.abs(steepness[[0, 1, 0]]), np.abs(steepness[2])), 1 / _LONGEST)
    diffusion = np.abs(speeds) * lengths
    diffusion[2] = np.maximum(diffusion[2], diffusion[0] / 3)
    return Coefficients(tubes.rho, np.maximum(diffusion, LEAST_DIFFUSION), speeds - diffusion * steepness)
