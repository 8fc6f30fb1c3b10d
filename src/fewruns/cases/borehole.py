"""Water flow through a borehole between two aquifers."""

from __future__ import annotations

import numpy as np

RADIUS_OF_INFLUENCE = 3698.30  # m


def flow(r_w: float, T_u: float, H_u: float, T_l: float, H_l: float, L: float, K_w: float) -> float:
    """Return the flow in m³/year.

    The hole has radius `r_w` and length `L` in m, and conductivity `K_w` in m/year. The upper and lower
    aquifers have transmissivities `T_u` and `T_l` in m²/year, and heads `H_u` and `H_l` in m.
    """
    log = np.log(RADIUS_OF_INFLUENCE / r_w)
    return 2 * np.pi * (H_u - H_l) / (log / T_u + log / T_l + 2 * L / (r_w**2 * K_w))  # type: ignore[no-any-return]
