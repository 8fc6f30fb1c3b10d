"""Two-dimensional fluid turbulence, driven by ion temperature gradients and trapped electrons.

A real chaotic simulation that runs in a second and stands in for a gyrofluid code.
Its damping is tuned, and it does not predict a tokamak.
"""

from fewruns.tokamak.turbulence.equations import Plasma
from fewruns.tokamak.turbulence.flux_tube import heat_flux, tube_flux
from fewruns.tokamak.turbulence.simulation import Turbulence

__all__ = ["Plasma", "Turbulence", "heat_flux", "tube_flux"]
