"""The most probable hyperparameters of one kind of Gaussian process."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.choice import Choice
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.warp import Warp

KERNELS = ("matern32", "matern52", "squared_exponential")
JITTER = 2e-15  # times the number of runs: the least that keeps the covariance positive definite
_LENGTH_DOUBT = 1.5  # deviation of the log of a length scale, before any run
_NOISE_SLOPE = 0.1  # a weak pull towards no extra noise, in log posterior for each e-fold of its variance
_APART = 1.0  # puts two values of a choice as far apart as two points of another input are on average
_GAIN = 0.02  # log posterior for each 50 runs; an optimiser that gains less is done


@dataclass(frozen=True)
class Model:
    """The latent covariance: `amplitude` × (kernel + `offset`), plus the known errors and `noise`.

    Length scales are in deviations of the inputs. `amplitude` and `noise` are variances.
    If it is `censored`, the latent response goes on beyond a floor or a ceiling at which runs lie.
    `levels` holds, by axis, the standard variable of each value of a choice.
    """

    kernel: str
    warp: Warp
    length_scales: Array
    amplitude: float = 1.0
    noise: float = 0.0
    offset: float = 1.0
    censored: bool = False
    levels: Mapping[int, Array] = field(default_factory=dict)

    def features(self, z: Array) -> tuple[Array, Array]:
        """Return the coordinates that the kernel takes distances in, and the input that each belongs to.

        A choice has one for each value, so that all its values are equally far apart.
        """
        if not self.levels:
            return z, np.arange(z.shape[1])
        parts = [
            _APART * (np.abs(z[:, [axis]] - self.levels[axis]) < 1e-6)
            if axis in self.levels
            else z[:, [axis]]
            for axis in range(z.shape[1])
        ]
        return np.hstack(parts), np.repeat(np.arange(z.shape[1]), [part.shape[1] for part in parts])

    def points(self, z: Array) -> Array:
        """Return standard points in the kernel's coordinates, over the length scales."""
        if not self.levels:
            return np.ascontiguousarray(z / self.length_scales)
        features, axes = self.features(z)
        return np.ascontiguousarray(features / self.length_scales[axes])


@dataclass(frozen=True)
class Tuned:
    """A model with its log posterior, and each run's latent residual and variance when it is left out."""

    model: Model
    log_posterior: float
    residuals: Array
    variances: Array


def levels_of(inputs: Inputs) -> dict[int, Array]:
    """Return the `levels` of a model of these inputs."""
    return {axis: each.levels for axis, each in enumerate(inputs.marginals) if isinstance(each, Choice)}


def usual_length(dimension: int) -> float:
    """Return the median of a length scale's prior. Distances grow as the root of the dimension."""
    return 4.0 * math.sqrt(dimension)


class _Objective:
    """Minus the log posterior of (log length scales, log amplitude, log noise), with its gradient.

    Without known errors the amplitude has a closed form, and the noise is relative to it.
    """

    def __init__(
        self, start: Model, z: Array, latent: Array, known: Array, *, isotropic: bool, noisy: bool
    ) -> None:
        self.start, self.z, self.latent, self.known = start, z, latent, known
        self.lengths = 1 if isotropic else z.shape[1]
        self.features, self.axes = start.features(z)
        self.profiled, self.noisy = not known.any(), noisy
        self.values, self.slopes = np.zeros((2, len(z), len(z)))
        self.best: Tuned | None = None

    def first_guess(self) -> tuple[Array, Array]:
        """Return the starting parameters, and their bounds (2, k)."""
        logs = np.log(np.broadcast_to(self.start.length_scales, self.z.shape[1]))
        rows = [(value, -3.0, 9.0) for value in ([logs.mean()] if self.lengths == 1 else logs)]
        if not self.profiled:
            rows.append((math.log(self.start.amplitude), -9.0, 16.0))
        if self.noisy:
            noise = self.start.noise / (self.start.amplitude if self.profiled else 1)
            rows.append((math.log(noise + 1e-300), -30.0, 8.0 if self.profiled else 1.0))
        guess, *bounds = np.array(rows).T
        return np.clip(guess, *bounds), np.array(bounds)

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        from scipy.linalg import lapack

        from fewruns.surrogates.gp import kernels

        count, dimension = self.z.shape
        logs = parameters[: self.lengths]
        amplitude = 1.0 if self.profiled else math.exp(parameters[self.lengths])
        noise = math.exp(parameters[-1]) / amplitude if self.noisy else 0.0
        extra = self.known / amplitude + noise
        points = np.ascontiguousarray(self.features * np.exp(-logs[self.axes * (self.lengths > 1)]))
        columns = np.ascontiguousarray(points.T)
        kernels.fill_triangle(
            KERNELS.index(self.start.kernel), self.start.offset, points, columns, self.values, self.slopes
        )
        self.values.flat[:: count + 1] += extra + JITTER * count
        factor, failed = lapack.dpotrf(self.values.T, overwrite_a=1, clean=0)
        if failed:
            return 1e10, np.zeros(len(parameters))
        weights = lapack.dpotrs(factor, self.latent)[0]
        misfit, log_determinant = weights @ self.latent, 2 * np.log(factor.diagonal()).sum()
        if self.profiled:
            amplitude = max(misfit / count, 1e-30)
        inverse = lapack.dpotri(factor, overwrite_c=1)[0].T
        precision = inverse.diagonal()

        unusual = (logs - math.log(usual_length(dimension))) / _LENGTH_DOUBT
        value = 0.5 * (misfit / amplitude + log_determinant + count * math.log(amplitude) + unusual @ unusual)
        by_length = kernels.length_scale_gradient(
            columns, inverse, weights / math.sqrt(amplitude), self.slopes
        )
        gradient = list(
            (np.bincount(self.axes, by_length) if self.lengths > 1 else by_length.sum())
            + unusual / _LENGTH_DOUBT
        )
        by_diagonal = 0.5 * (precision - weights**2 / amplitude)
        if not self.profiled:
            gradient.append(0.5 * (count - misfit / amplitude) - by_diagonal @ extra)
        if self.noisy:
            value += _NOISE_SLOPE * parameters[-1]
            gradient.append(noise * by_diagonal.sum() + _NOISE_SLOPE)
        if self.best is None or -value > self.best.log_posterior:
            lengths = np.exp(logs) * np.ones(dimension)
            model = replace(self.start, length_scales=lengths, amplitude=amplitude, noise=noise * amplitude)
            self.best = Tuned(model, -value, weights / precision, amplitude / precision)
        return value, np.array(gradient)


def tune(start: Model, z: Array, latent: Array, known: Array, *, isotropic: bool, noisy: bool) -> Tuned:
    """Improve on `start` by L-BFGS. `known` holds the variances of the `latent` outputs at the points `z`."""
    from scipy.optimize import minimize

    objective = _Objective(start, z, latent, known, isotropic=isotropic, noisy=noisy)
    guess, bounds = objective.first_guess()
    step = 1 / math.sqrt(len(z))  # the gradient grows with the runs; this keeps the first step modest
    history: list[float] = []

    def scaled(parameters: Array) -> tuple[float, Array]:
        value, gradient = objective(step * parameters)
        return value, step * gradient

    def stop(intermediate_result: Any) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 3 and history[-3] - history[-1] < _GAIN * max(1, len(z) / 50):
            raise StopIteration

    options = {"maxcor": 30, "maxiter": 80}
    minimize(
        scaled,
        guess / step,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds.T / step,
        callback=stop,
        options=options,
    )
    if objective.best is None:  # too smooth a start to factorise
        shorter = replace(start, length_scales=start.length_scales / 4, noise=max(start.noise, 1e-6))
        return tune(shorter, z, latent, known, isotropic=isotropic, noisy=True)
    return objective.best
