"""Where turbulence sets in, learnt from which runs were stable.

The threshold is a Gaussian process h for the log of the ion gradient: a point x is turbulent if x₀ > h(x₁,
…). Each run only bounds h on one side, and expectation propagation (Rasmussen and Williams 2006, section 3.6)
turns those bounds into a normal posterior.
"""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array

_USUAL = np.log(3.0)  # of −R T'/T at the threshold, give or take a factor e
# How far the threshold moves with the electron gradient, Ti/Te and the radius: linearly, and in any other
# way.
_CENTRES, _SLOPES = np.array([1.6, -0.2, 0.5]), np.array([0.3, 0.7, 0.7])
_BENDS, _LENGTHS = np.array([0.08, 0.08, 0.15]), np.array([1.0, 1.0, 0.25])
_BLUR = 0.002  # keeps two runs that contradict each other from breaking the fit
_SWEEPS = 60


def _covariance(x: Array, others: Array) -> Array:
    a, b, used = x[:, None, 1:], others[None, :, 1:], slice(x.shape[1] - 1)
    linear = _SLOPES[used] ** 2 * (a - _CENTRES[used]) * (b - _CENTRES[used])
    bent = _BENDS[used] ** 2 * np.exp(-0.5 * ((a - b) / _LENGTHS[used]) ** 2)
    return np.asarray(1 + (linear + bent).sum(axis=2))


class Threshold:
    """Fitted to the features `x` of runs, of which some were `stable`. Without any, there is no threshold."""

    def __init__(self, x: Array, stable: Array) -> None:
        from scipy.special import log_ndtr

        self.seen, self._x = bool(stable.any()), x
        prior, side, bound = _covariance(x, x), np.where(stable, 1.0, -1.0), x[:, 0] - _USUAL
        precision, pull = np.zeros(len(x)), np.zeros(len(x))
        for _ in range(_SWEEPS if self.seen else 1):
            root = np.sqrt(precision)
            self._inverse = (
                root[:, None] * np.linalg.inv(np.eye(len(x)) + root[:, None] * prior * root) * root
            )
            self._weights = pull - self._inverse @ prior @ pull
            mean, variance = self._posterior(x)
            # What the other runs say of each, and then the moments once its own bound is added.
            others = 1 / np.maximum(1 / variance - precision, 1e-3)
            centre, spread = others * (mean / variance - pull), np.sqrt(others + _BLUR**2)
            score = side * (centre - bound) / spread
            hazard = np.exp(-0.5 * score**2 - log_ndtr(score)) / np.sqrt(2 * np.pi)
            mean = centre + side * others * hazard / spread
            variance = others * (1 - others / spread**2 * np.clip(hazard * (score + hazard), 0, 1))
            precision += 0.3 * (1 / variance - 1 / others - precision)
            pull += 0.3 * (mean / variance - centre / others - pull)

    def _posterior(self, x: Array) -> tuple[Array, Array]:
        cross = _covariance(x, self._x)
        own = 1 + (((x[:, 1:] - _CENTRES[: x.shape[1] - 1]) * _SLOPES[: x.shape[1] - 1]) ** 2).sum(axis=1)
        left = own + (_BENDS[: x.shape[1] - 1] ** 2).sum() - np.vecdot(cross @ self._inverse, cross)
        return cross @ self._weights, np.maximum(left, 1e-10)

    def excess(self, x: Array) -> tuple[Array, Array]:
        """Return the log of the ion gradient over its threshold, and the error of that."""
        if not self.seen:
            return np.full(len(x), np.inf), np.zeros(len(x))
        mean, variance = self._posterior(x)
        return x[:, 0] - _USUAL - mean, np.sqrt(variance)
