"""What is unsure about a floor or a ceiling on which runs lie."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.data import Data
from fewruns.surrogates.warp import Warp


def drawn_bounds(
    data: Data, warp: Warp, noise: float, count: int, rng: np.random.Generator
) -> Callable[[Array], Array]:
    """Return what keeps `count` random responses within the limits, each in a way of its own.

    A limit is known only as well as the runs on it agree. And it may cut off a run's latent `noise` too. The
    mean response is then E min(y + noise, limit), which only nears it.
    """
    from scipy.special import ndtr

    piled, limits = data.at_limits(data), []
    for side, limit in zip((-1, 1), data.limits, strict=True):
        if side in piled:
            doubt = np.ptp(np.append(data.y[piled == side], limit)) * rng.uniform(0, 2, (count, 1))
            scatter = np.abs(
                warp.backward(warp.forward(np.full(2, limit)) + noise * np.array([-1, 1])) - limit
            ).max()
            limits.append(
                (side, side * limit - doubt, bool(noise) * scatter * rng.uniform(1e-9, 1.2, (count, 1)))
            )

    def bounded(drawn: Array) -> Array:
        for side, limit, blur in limits:
            cut = np.minimum(side * drawn, limit)
            if blur.all():
                score = np.minimum(np.abs(side * drawn - limit), 30 * blur) / blur
                cut -= (
                    (score < 4)
                    * blur
                    * (np.exp(-(score**2) / 2) / math.sqrt(2 * math.pi) - score * ndtr(-score))
                )
            drawn = side * cut
        return drawn

    return bounded
