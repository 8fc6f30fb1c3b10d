"""The linear part of the four-field model.

Lengths are in ρ_s, time in R/c_s and fields in ρ_s/R. The fields are N = n_i − ∇²φ,
S_i = T_i − (2/3) n_i, the trapped density n_t, and S_e = T_t − (2/3) n_t. Each obeys

    ∂_t f + {φ, f} = ∂_y (drive · fields) − damping f.

With a trapped drift of 1 and no damping, this is Weiland's four-equation model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array

DENSITY_GRADIENT = 0.25  # −R n'/n
TRAPPED_FRACTION = 0.6
TRAPPED_DRIFT = 0.1  # at 1 the electron flux turns negative; at 0 it ignores its own gradient
DRAG = 0.5
ZONAL_DRAG = 2.0  # at 0.7 the traces ring
DIFFUSION = 0.3
HYPERDIFFUSION = 2.0


@dataclass(frozen=True)
class Plasma:
    """The dimensionless drive: −R Ti'/Ti, −R Te'/Te and Ti/Te."""

    ion_gradient: float
    electron_gradient: float
    temperature_ratio: float


@dataclass(frozen=True)
class Operator:
    """The linear terms at each wave number. The last two axes of each array are k_y and k_x.

    `drive` is (4, 4, …) and `damping` is (…). `potential` (4, …) gives φ from the fields, and
    `pressures` (2, 4, …) gives what the radial velocity carries: ion heat and electron heat.
    """

    drive: Array
    damping: Array
    potential: Array
    pressures: Array
    eigenvalues: Array


def linear_operator(plasma: Plasma, wave_numbers: Array) -> Operator:
    """Build the operator on the square grid of these non-negative wave numbers."""
    ky, kx = np.meshgrid(wave_numbers, wave_numbers, indexing="ij")
    k2 = kx**2 + ky**2
    tau, g_n = plasma.temperature_ratio, DENSITY_GRADIENT
    vorticity, ion_entropy, trapped, trapped_entropy = np.eye(4)[:, :, None, None] * np.ones_like(k2)

    # Passing electrons do not shield a zonal potential.
    shielding = np.where(k2 > 0, k2 + (1 - TRAPPED_FRACTION) * (ky > 0), np.inf)
    phi = (vorticity - TRAPPED_FRACTION * trapped) / shielding
    ion_density = vorticity - k2 * phi
    ion_temperature = ion_entropy + 2 / 3 * ion_density
    trapped_temperature = trapped_entropy + 2 / 3 * trapped
    ion_pressure = tau * (ion_density + ion_temperature)
    trapped_pressure = trapped + trapped_temperature

    drive = np.array(
        [
            2 * ion_pressure + (2 - g_n + tau * (g_n + plasma.ion_gradient) * k2) * phi,
            10 / 3 * tau * ion_temperature - (plasma.ion_gradient - 2 / 3 * g_n) * phi,
            2 * TRAPPED_DRIFT * (phi - trapped_pressure) - g_n * phi,
            -10 / 3 * TRAPPED_DRIFT * trapped_temperature - (plasma.electron_gradient - 2 / 3 * g_n) * phi,
        ]
    )
    damping = np.where(ky > 0, DRAG, ZONAL_DRAG) + DIFFUSION * k2 + HYPERDIFFUSION * k2**2
    eigenvalues = 1j * ky[..., None] * np.linalg.eigvals(drive.transpose(2, 3, 0, 1)) - damping[..., None]
    pressures = 1.5 * np.array([ion_pressure, TRAPPED_FRACTION * trapped_pressure])
    return Operator(drive, damping, phi, pressures, eigenvalues)
