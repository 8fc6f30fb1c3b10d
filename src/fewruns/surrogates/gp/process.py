"""A Gaussian process conditioned on runs."""

from __future__ import annotations

import importlib
import math
from dataclasses import asdict
from functools import cache, cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.surrogates.calibration import stretch_factor
from fewruns.surrogates.data import Data
from fewruns.surrogates.gp.likelihood import JITTER, KERNELS, Model
from fewruns.surrogates.gp.warp import Warp
from fewruns.surrogates.surrogate import Response, Sampler

MOST_RUNS = 5000
_CACHED = 1 << 16  # covariances computed at once: few enough to stay in the cache
_MOST_ANCHORS = 2000
_HEAVY_TAILS = 1.15  # a response is rougher in some places than in others, so its errors are not quite normal
_SIDES = np.array([[-1.0], [1.0]])
_NAMES = {"matern32": "Matérn 3/2", "matern52": "Matérn 5/2", "squared_exponential": "squared exponential"}


@cache
def _kernels() -> Any:
    """Numba and SciPy are slow to import, and an import statement is too slow for a single prediction."""
    return importlib.import_module("fewruns.surrogates.gp.kernels")


@cache
def _blas() -> Any:
    return importlib.import_module("scipy.linalg.blas")


def check_size(count: int) -> None:
    """Refuse more runs than an exact process handles."""
    if count > MOST_RUNS:
        raise InputError(
            f"a Gaussian process takes at most {MOST_RUNS:,} runs, not {count:,}. Use the expansion: fit_pce."
        )


class GaussianProcess(Response):
    """The posterior at fixed hyperparameters, its deviations multiplied by `stretch`.

    It keeps the inverse of the covariance's Cholesky factor, so that a prediction is two matrix
    products and an update costs O(n²).
    """

    kind = "gp"

    def __init__(
        self, data: Data, model: Model, stretch: float | None = None, *, before: GaussianProcess | None = None
    ) -> None:
        check_size(len(data))
        super().__init__(data)
        self.model = model
        self._columns = np.ascontiguousarray((data.z / model.length_scales).T)
        new = slice(0 if before is None else len(before.data), None)
        latent, known = model.warp.observe(data.y[new], data.errors[new], noisy=bool(data.errors.any()))
        self._latent: Array = latent if before is None else np.concatenate([before._latent, latent])
        noise = (known + model.noise) / model.amplitude
        self._noise: Array = noise if before is None else np.concatenate([before._noise, noise])
        self._whitener: Array = self._factorise() if before is None else self._extend(before._whitener)
        self._whitened = self._whitener @ self._latent
        self.stretch = self._calibrate() if stretch is None else stretch

    def _factorise(self) -> Array:
        from scipy.linalg import lapack

        count = len(self.data)
        values, points = np.zeros((count, count)), np.ascontiguousarray(self._columns.T)
        for jitter in JITTER * count * 10.0 ** np.arange(12):
            _kernels().fill_triangle(
                KERNELS.index(self.model.kernel),
                self.model.offset,
                points,
                self._columns,
                values,
                np.empty((1, count)),
            )
            values.flat[:: count + 1] += self._noise + jitter
            factor, failed = lapack.dpotrf(values.T, overwrite_a=1)
            if not failed:
                break
        return np.asarray(lapack.dtrtri(factor, overwrite_c=1)[0].T)

    def _extend(self, before: Array) -> Array:
        """Add one row for each new run to the earlier runs' inverse factor."""
        count = len(self.data)
        whitener = np.empty((count, count))
        whitener[: len(before), : len(before)], whitener[:, len(before) :] = before, 0
        for row, covariance in enumerate(self.covariance(self.data.z[len(before) :]), len(before)):
            known = whitener[:row, :row]
            projection = known @ covariance[:row]
            left = covariance[row] + self._noise[row] + JITTER * count - projection @ projection
            if left < 100 * JITTER * count:  # so near a repeat that the update would lose its digits
                return self._factorise()
            whitener[row, :row], whitener[row, row] = -(projection @ known) / math.sqrt(left), left**-0.5
        return whitener

    def covariance(self, z: Array, others: Array | None = None, slopes: Array | None = None) -> Array:
        """Return the prior covariance, over the amplitude, of standard points with the runs or `others`."""
        model = self.model
        columns = self._columns if others is None else np.ascontiguousarray((others / model.length_scales).T)
        values = np.empty((len(z), columns.shape[1]))
        scratch = np.empty((1, columns.shape[1])) if slopes is None else slopes
        _kernels().fill_cross(
            KERNELS.index(model.kernel),
            model.offset,
            np.ascontiguousarray(z / model.length_scales),
            columns,
            values,
            scratch,
        )
        return values

    def whiten(self, z: Array) -> Array:
        """Return V such that the posterior covariance over the amplitude is the prior's less V Vᵀ."""
        values = self.covariance(z)
        if len(z) == 1:
            return np.asarray(_blas().dtrmv(self._whitener.T, values[0], trans=1, overwrite_x=1)[None])
        return np.asarray(_blas().dtrmm(1.0, self._whitener.T, values.T, trans_a=1, overwrite_b=1).T)

    def _pieces(self, z: Array) -> list[Array]:
        size = max(_CACHED // len(self.data), 256)
        return [z[first : first + size] for first in range(0, max(len(z), 1), size)]

    def latent(self, z: Array) -> tuple[Array, Array]:
        """Return the latent mean and its calibrated variance at standard points."""
        pieces = [self._moments(self.whiten(piece)) for piece in self._pieces(z)]
        return pieces[0] if len(pieces) == 1 else tuple(np.concatenate(pieces, axis=1))

    def _moments(self, whitened: Array) -> tuple[Array, Array]:
        left = 1 + self.model.offset - np.vecdot(whitened, whitened)
        return whitened @ self._whitened, self.gain * np.maximum(left, JITTER)

    @property
    def gain(self) -> float:
        """The calibrated amplitude."""
        return self.model.amplitude * self.stretch**2

    @cached_property
    def _weights(self) -> Array:
        return np.asarray(self._whitened @ self._whitener)

    @property
    def _misfit(self) -> float:
        """The latent variance of fitted noise that counts as the model's own error.

        Beside known errors, all of it is detail that the kernel misses. Without them half may be.
        """
        return self.model.noise * (0.5 if self.data.sem is None else 1.0)

    def left_out(self) -> tuple[Array, Array]:
        """Return each left-out run's latent residual, and the uncalibrated variance of the mean there."""
        precision = np.einsum("ij,ij->j", self._whitener, self._whitener)
        return self._weights / precision, self.model.amplitude * np.maximum(
            1 / precision - self._noise, JITTER
        )

    def tests(self) -> tuple[Array, Array, Array]:
        predicted = self.model.warp.backward(self._latent - self.left_out()[0])
        noise = np.full(len(predicted), self.noise) if self.data.sem is None else self.data.sem
        return self.data.y, self.data.y - predicted, noise

    def _calibrate(self) -> float:
        residuals, variances = self.left_out()
        count, fitted = len(self.data), len(self.model.length_scales) + 2
        # The hyperparameters have seen the runs that are left out.
        flattery = count / max(count - fitted, count / 3)
        seen = stretch_factor(residuals, variances, self._noise * self.model.amplitude, expected=1.1)
        return flattery * max(_HEAVY_TAILS * seen, 0.95)

    @property
    def description(self) -> str:
        warp = ", on a square-root scale" if self.model.warp.kind == "sqrt" else ""
        return f"Gaussian process ({_NAMES[self.model.kernel]}{warp})"

    def _expect(self, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        """Return the warp's expectation. The stretch is for intervals, and must not move the mean."""
        return self.model.warp.expectation(mean, variance / self.stretch**2 + self.model.noise)

    def mean(self, points: Array) -> Array:
        z = self.inputs.standardise(points)
        if self.model.warp.kind == "none":
            return self.model.warp.backward(
                np.concatenate([self.covariance(p) @ self._weights for p in self._pieces(z)])
            )
        return self._expect(*self.latent(z))[0]

    def limits(self, points: Array, reach: float, sem: Array | None) -> Array:
        mean, variance = self.latent(self.inputs.standardise(points))
        limits = self.model.warp.backward(mean + np.sqrt(variance + self._misfit) * (reach * _SIDES)).T
        if sem is None:
            return limits
        centre = self.model.warp.backward(mean)[:, None]
        return np.asarray(centre + np.hypot(limits - centre, reach * sem[:, None]) * _SIDES.T)

    def slopes(self, points: Array) -> Array:
        def piece(z: Array) -> Array:
            slopes = np.empty((len(z), len(self.data)))
            whitened = self.covariance(z, slopes=slopes) @ self._whitener.T
            mean, variance = self._moments(whitened)
            _, by_mean, by_variance = self._expect(mean, variance)
            # The derivative of the prediction with respect to each run's covariance, then the chain rule.
            slopes *= np.outer(by_mean, self._weights) - 2 * self.model.amplitude * by_variance[:, None] * (
                whitened @ self._whitener
            )
            return np.asarray(
                (slopes @ self.data.z - slopes.sum(axis=1)[:, None] * z) / self.model.length_scales**2
            )

        return np.concatenate([piece(z) for z in self._pieces(self.inputs.standardise(points))])

    def sampler(self, count: int, seed: int, anchors: Array) -> Sampler:
        """Draw exactly at the anchors, and interpolate between them with the posterior covariance."""
        held = self.inputs.standardise(anchors[:: -(-len(anchors) // _MOST_ANCHORS)])
        whitened = self.whiten(held)
        sizes, shapes = np.linalg.eigh(self.covariance(held, held) - whitened @ whitened.T)
        kept = sizes > max(1e-10 * sizes[-1], 10 * JITTER * len(self.data), -10 * sizes[0])
        noise = np.random.default_rng(seed).standard_normal((len(held), count))[kept]
        by_anchor = math.sqrt(self.gain) * (shapes[:, kept] / np.sqrt(sizes[kept])) @ noise
        by_run = whitened.T @ by_anchor

        def piece(z: Array) -> Array:
            whitened = self.whiten(z)
            mean, variance = self._moments(whitened)
            drawn = mean[:, None] + self.covariance(z, held) @ by_anchor - whitened @ by_run
            expected = self._expect(mean, variance)[0]
            return np.vstack([expected, self.model.warp.backward(drawn.T)])

        return lambda points: np.hstack([piece(z) for z in self._pieces(self.inputs.standardise(points))])

    @cached_property
    def _overall(self) -> tuple[float, float, float]:
        """The mean square error, the variance and the fitted noise's variance over the inputs, in units²."""
        warp = self.model.warp
        mean, variance = self.latent(self.inputs.standardise(self.inputs.sample(1024)))
        values, slope, _ = np.array(self._expect(mean, variance)) / warp.unit
        return (
            float(np.mean(slope**2 * (variance + self._misfit))),
            float(values.var()),
            float(np.mean(slope**2) * self.model.noise),
        )

    @property
    def bulk_error(self) -> float:
        error, variance, _ = self._overall
        return (
            0.0
            if self.data.constant and not self.data.errors.any()
            else math.sqrt(error / (variance + error))
        )

    @property
    def noise(self) -> float:
        unit = self.model.warp.unit
        fitted = self._overall[2] if self.data.sem is None else 0.0
        return unit * math.sqrt(np.mean((self.data.errors / unit) ** 2) + fitted)

    def learn(self, more: Data) -> GaussianProcess:
        few = len(more) <= max(4, len(self.data) // 8)
        return GaussianProcess(
            self.data.extended(more), self.model, self.stretch, before=self if few else None
        )

    def state(self) -> dict[str, Any]:
        return {**asdict(self.model), "stretch": self.stretch}

    @classmethod
    def restore(cls, data: Data, state: dict[str, Any]) -> GaussianProcess:
        """Rebuild a process from its runs and its `state`."""
        stretch, warp = state.pop("stretch"), Warp(**state.pop("warp"))
        if state["length_scales"].shape != data.z.shape[1:]:
            raise ValueError("its length scales do not match its inputs")
        return cls(data, Model(warp=warp, **state), stretch)
