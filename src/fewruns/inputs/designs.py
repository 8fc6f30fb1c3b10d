"""Points in the unit cube."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import check_choice

DESIGNS = ("sobol", "lhs", "random")


def unit_points(design: str, count: int, dimension: int, seed: int) -> Array:
    """Return (count, dimension) points. More Sobol' or random points begin with the same ones."""
    check_choice("design", design, DESIGNS)
    rng = np.random.default_rng(seed)
    if design == "random" or not dimension:
        return rng.random((count, dimension))
    from scipy.stats import qmc

    if design == "lhs":
        return np.asarray(qmc.LatinHypercube(dimension, rng=rng).random(count))
    sobol = qmc.Sobol(dimension, rng=rng)
    # SciPy warns unless its first draw is a power of two. The half step keeps points off the cube's faces.
    return np.asarray(np.vstack([sobol.random(1), sobol.random(count - 1)]) + 2.0**-31)
