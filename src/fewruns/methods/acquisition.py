"""What one more run would teach a Gaussian process, at each of many candidate points."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.designs import unit_points
from fewruns.inputs.distribution import normal_quantile
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.gp.process import GaussianProcess

REFERENCES = 512
SKETCHES = 4
_WIDER = 1.3  # runs a little further out than the inputs go pin a surrogate down best


def candidates(inputs: Inputs, count: int, seed: int) -> Array:
    """Return space-filling points that reach somewhat further into the tails than the inputs do."""
    scores = np.clip(
        _WIDER * normal_quantile(unit_points("sobol", count, len(inputs.varying), seed)), -3.2, 3.2
    )
    return inputs.at_independent(scores)


def sketched(y: Array, sem: Array) -> tuple[Array, Array]:
    """Return a few sums of flat fields with random signs, and their errors.

    The mean square error of such a sum is that of the whole field (Johnson and Lindenstrauss). Unlike its
    modes, the sums do not change as runs are added.
    """
    signs = _signs(y.shape[-1])
    return y @ signs, np.hypot.reduce(sem, axis=-1)[..., None] * np.ones(SKETCHES)


@lru_cache(maxsize=2)
def _signs(size: int) -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], (size, SKETCHES))


class Outlook:
    """The posterior at candidate `points`, as it will be once the runs that are `expect`ed have ended.

    Variances are over the process's amplitude, which calibrated is `gain`.
    With `references`, `gains` are integrated over those.
    """

    def __init__(
        self,
        process: GaussianProcess,
        points: Array,
        references: Array | None = None,
        weights: Array | float = 1.0,
    ) -> None:
        self.process, self._z = process, process.scaled.standardise(points)
        self._whitened, self._turns = process.whiten(self._z)
        self.mean, variance = process.posterior(self._z)
        self.variance = variance / process.model.amplitude
        self.values = process.expected(self._z)
        self.gain = process.model.amplitude * process.calibration.factor.mean_square
        spread = process.calibration.factor.mean_square
        self._telling = process.chance_within(self.mean, spread * variance)  # a censored run tells little
        if references is not None:
            z = process.scaled.standardise(references)
            mean, variance = process.posterior(z)
            slopes = (
                process.warp.expectation(mean, variance * (process.warp.kind == "sqrt"))[1]
                / process.data.scale
            )
            # Weighted back to the output's own units: under a warp, a latent error costs more where the
            # output is large.
            self._weights = (
                weights * slopes**2 * process.chance_within(mean, spread * variance) * self.gain / len(z)
            )
            whitened, turns = process.whiten(z)
            self._cross = process.covariance(z, self._z) - whitened @ self._whitened.T + turns @ self._turns.T
        else:
            self._weights, self._cross = np.zeros(0), np.zeros((0, len(points)))

    def noise(self, sem: Array | float) -> Array:
        """Return the latent variance of a run with this error at each candidate."""
        model = self.process.model
        known = model.warp.observe(self.values, sem * np.ones_like(self.values), noisy=False)[1]
        return np.asarray((known + model.noise) / model.amplitude + 1e-12)

    def gains(self, noise: Array) -> Array:
        """Return what each candidate's run would take off the relative mean square error."""
        return np.asarray(self._weights @ self._cross**2 * self._telling / (self.variance + noise))

    def expect(self, index: int, noise: Array) -> None:
        """Count on a run at one candidate. Its value is not needed to know what it will settle."""
        covariance = (
            self.process.covariance(self._z[index : index + 1], self._z)[0]
            - self._whitened @ self._whitened[index]
            + self._turns @ self._turns[index]
        )
        deviation = np.sqrt(self.variance[index] + noise[index])
        shares = np.clip(covariance / deviation, -np.sqrt(self.variance), np.sqrt(self.variance))
        self._cross = self._cross - np.outer(self._cross[:, index] / deviation, shares)
        self._whitened = np.column_stack([self._whitened, shares])
        self.variance = np.maximum(self.variance - shares**2, 1e-15)
