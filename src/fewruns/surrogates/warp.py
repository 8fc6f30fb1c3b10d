"""The scales on which an output and its inputs are modelled (warping; Snelson, Rasmussen and Ghahramani)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.inputs.logarithm import in_logarithms
from fewruns.surrogates.data import Data

WARPS = ("none", "sqrt", "log")
_KNEE = 0.02  # the square root turns linear below the square of this, in deviations
_HIGHEST = 12.0  # the log of a prediction over the largest run, from which no logarithm is followed
_LEAST_RATIO = 1.2  # of the largest output to the smallest; under it, a warp is as good as straight
_MOST_WARPED = 100  # inputs; beyond this, statistics under a warp would take too long to integrate

# An exact zero among noisy runs lies below a threshold. Pinned there, the steep root would bend the whole
# fit, so it gets this error, in deviations.
_BELOW_THRESHOLD = 0.02


@dataclass(frozen=True)
class Warp:
    """The latent value is (g(y / `unit`) − `centre`) / `spread`. With `log_inputs`, so are those of one sign.

    g is the identity; or the logarithm, for which `unit` has the output's sign; or, to tame a flux that is
    flat below a threshold and steep above it, a signed square root: the inverse of w |w| + 2 c w.
    Above `top`, far beyond the runs, the logarithm goes on as a straight line, so that no fit overflows.
    """

    kind: str
    unit: float
    centre: float = 0.0
    spread: float = 1.0
    top: float = 0.0
    log_inputs: bool = False

    @classmethod
    def standardising(cls, kind: str, data: Data, *, log_inputs: bool = False) -> Warp:
        """Return the warp that gives these outputs a mean of 0 and a deviation of 1."""
        warp = cls(kind, data.scale, log_inputs=log_inputs)
        if kind == "log":
            largest = float(data.y[np.abs(data.y).argmax()])
            warp = replace(
                warp, unit=largest, top=min(1 + float(np.ptp(np.log(data.y / largest))) / 2, _HIGHEST)
            )
        latent = warp.forward(data.y)
        return replace(
            warp, centre=float(latent.mean()), spread=1.0 if data.constant else float(latent.std())
        )

    @staticmethod
    def kinds_for(data: Data) -> list[str]:
        """Return the kinds of warp that could suit these outputs."""
        size = np.abs(data.y)
        if data.constant or size.max() <= _LEAST_RATIO * size.min():
            return ["none"]
        has_one_sign = abs(np.sign(data.y).sum()) == len(data) and (size > 2 * data.errors).all()
        return ["none", "sqrt", *["log"] * bool(has_one_sign and data.z.shape[1] <= _MOST_WARPED)]

    def fits(self, y: Array) -> bool:
        """Say whether these outputs have latent values."""
        return self.kind != "log" or bool((y / self.unit > 0).all())

    def inputs_of(self, inputs: Inputs) -> Inputs:
        """Return the inputs whose standard variables the latent response is a function of."""
        return (self.log_inputs and in_logarithms(inputs)) or inputs

    @property
    def description(self) -> str:
        """The scales in words, after a comma; or nothing."""
        output = {"none": "", "sqrt": ", on a square-root scale", "log": ", on a logarithmic scale"}[
            self.kind
        ]
        return output + ", in the inputs' logarithms" * self.log_inputs

    def forward(self, y: Array) -> Array:
        """Return the latent values of outputs."""
        w = y / self.unit
        if self.kind == "sqrt":
            w = w / (np.sqrt(np.abs(w) + _KNEE**2) + _KNEE)
        elif self.kind == "log":
            ratio = w / np.exp(self.top)
            w = self.top + np.log(np.clip(ratio, 1e-300, 1)) + np.maximum(ratio - 1, 0)
        return (w - self.centre) / self.spread

    def observe(self, y: Array, sem: Array, *, noisy: bool) -> tuple[Array, Array]:
        """Return noisy outputs' latent values, less the bias that the curve gives, and variances."""
        if self.kind == "none":
            return self.forward(y), (sem / (self.unit * self.spread)) ** 2
        if self.kind == "log":
            squares = np.log1p(np.minimum(sem / np.abs(y), 1e6) ** 2)
            return self.forward(y) + squares / (2 * self.spread), squares / self.spread**2
        if noisy:
            sem = np.where((y == 0) & (sem == 0), _BELOW_THRESHOLD * self.unit, sem)
        below, middle, above = self.forward(np.array([y - sem, y, y + sem]))
        return 2 * middle - (below + above) / 2, ((above - below) / 2) ** 2

    def latent_data(self, data: Data) -> Data:
        """Return runs on the latent scales."""
        inputs = self.inputs_of(data.inputs)
        values, variances = self.observe(data.y, data.errors, noisy=bool(data.errors.any()))
        gradient = None if data.gradient is None else data.gradient / self.slope(values)[:, None]
        z = data.z if inputs is data.inputs else inputs.standardise(data.x)
        return Data(inputs, data.x, z, values, None if data.sem is None else np.sqrt(variances), gradient)

    def backward(self, latent: Array) -> Array:
        """Return the outputs at latent values."""
        w = self.centre + self.spread * latent
        if self.kind == "log":
            return np.asarray(self.unit * np.exp(np.minimum(w, self.top)) * (1 + np.maximum(w - self.top, 0)))
        return self.unit * (w * (np.abs(w) + 2 * _KNEE) if self.kind == "sqrt" else w)

    def slope(self, latent: Array) -> Array:
        """Return the derivative of the output with respect to the latent value."""
        return self.expectation(latent, 0.0)[1]

    def expectation(self, mean: Array, variance: Array | float) -> tuple[Array, Array, Array]:
        """Return the output's mean for a normal latent value, and its derivatives by both arguments."""
        w, gain = self.centre + self.spread * mean, self.unit * self.spread
        if self.kind == "none":
            return self.unit * w, np.full_like(w, gain), np.zeros_like(w)
        if self.kind == "log":
            slope = gain * np.exp(np.minimum(w + self.spread**2 * variance / 2, self.top))
            return self.backward(mean + self.spread * variance / 2), slope, slope * self.spread / 2
        from scipy.special import erf

        deviation = self.spread * np.sqrt(variance) + 1e-100
        sign = erf(w / (np.sqrt(2) * deviation))
        bump = np.sqrt(2 / np.pi) * deviation * np.exp(-0.5 * np.minimum(np.abs(w / deviation), 40) ** 2)
        value = (w * w + deviation**2) * sign + w * (bump + 2 * _KNEE)
        return self.unit * value, 2 * gain * (w * sign + bump + _KNEE), gain * self.spread * sign
