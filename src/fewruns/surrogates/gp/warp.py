"""The scale on which an output is modelled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.data import Data

WARPS = ("none", "sqrt")
_KNEE = 0.02  # the square root turns linear below the square of this, in deviations

# An exact zero among noisy runs lies below a threshold. Pinned there, the steep root would bend the whole
# fit, so it gets this error, in deviations.
_BELOW_THRESHOLD = 0.02


@dataclass(frozen=True)
class Warp:
    """The latent value is (g(y / `unit`) − `centre`) / `spread`.

    g is the identity or, to tame a flux that is flat below a threshold and steep above it, a signed
    square root: the inverse of w |w| + 2 c w.
    """

    kind: str
    unit: float
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def standardising(cls, kind: str, data: Data) -> Warp:
        """Return the warp that gives these outputs a mean of 0 and a deviation of 1."""
        latent = cls(kind, data.scale).forward(data.y)
        return cls(kind, data.scale, float(latent.mean()), 1.0 if data.constant else float(latent.std()))

    def forward(self, y: Array) -> Array:
        """Return the latent values of outputs."""
        w = y / self.unit
        if self.kind == "sqrt":
            w = w / (np.sqrt(np.abs(w) + _KNEE**2) + _KNEE)
        return (w - self.centre) / self.spread

    def observe(self, y: Array, sem: Array, *, noisy: bool) -> tuple[Array, Array]:
        """Return noisy outputs' latent values, less the bias that the curve gives, and variances."""
        if self.kind == "none":
            return self.forward(y), (sem / (self.unit * self.spread)) ** 2
        if noisy:
            sem = np.where((y == 0) & (sem == 0), _BELOW_THRESHOLD * self.unit, sem)
        below, middle, above = self.forward(np.array([y - sem, y, y + sem]))
        return 2 * middle - (below + above) / 2, ((above - below) / 2) ** 2

    def backward(self, latent: Array) -> Array:
        """Return the outputs at latent values."""
        w = self.centre + self.spread * latent
        return self.unit * (w * (np.abs(w) + 2 * _KNEE) if self.kind == "sqrt" else w)

    def expectation(self, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        """Return the output's mean for a normal latent value, and its derivatives by both arguments."""
        w, gain = self.centre + self.spread * mean, self.unit * self.spread
        if self.kind == "none":
            return self.unit * w, np.full_like(w, gain), np.zeros_like(w)
        from scipy.special import erf

        deviation = self.spread * np.sqrt(variance) + 1e-100
        sign = erf(w / (np.sqrt(2) * deviation))
        bump = np.sqrt(2 / np.pi) * deviation * np.exp(-0.5 * (w / deviation) ** 2)
        value = (w * w + deviation**2) * sign + w * (bump + 2 * _KNEE)
        return self.unit * value, 2 * gain * (w * sign + bump + _KNEE), gain * self.spread * sign
