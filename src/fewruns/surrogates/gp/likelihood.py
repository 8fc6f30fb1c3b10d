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
_RIDGE_DOUBT = 2.0  # deviation of each element of a ridge, before any run
_RIDGE_STEP = 0.3  # of its size, a ridge changes as much as a length scale does by a factor of e
_GAIN = 0.02  # log posterior for each 50 runs; an optimiser that gains less is done


@dataclass(frozen=True)
class Model:
    """The latent covariance: `amplitude` × (kernel + `offset`), plus the known errors and `noise`.

    Length scales are in deviations of the inputs. `amplitude` and `noise` are variances.
    If it is `censored`, the latent response goes on beyond a floor or a ceiling at which runs lie.
    `levels` holds, by axis, the standard variable of each value of a choice.

    With `ridges` W (k, d), the square distance is |Δz / lengths|² + |W Δz|², so that the response may
    vary most along combinations of inputs (the factor analysis distance; Rasmussen and Williams, 5.1).
    """

    kernel: str
    warp: Warp
    length_scales: Array
    amplitude: float = 1.0
    noise: float = 0.0
    offset: float = 1.0
    censored: bool = False
    levels: Mapping[int, Array] = field(default_factory=dict)
    ridges: Array = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def size(self) -> int:
        """The number of hyperparameters."""
        return len(self.length_scales) + self.ridges.size + 2

    def stretched(self, factor: float) -> Model:
        """Return this model with all its correlations so many times as long."""
        return replace(self, length_scales=factor * self.length_scales, ridges=self.ridges / factor)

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
        features, axes = self.features(z)
        scaled = features / self.length_scales[axes]
        return np.ascontiguousarray(np.hstack([scaled, z @ self.ridges.T]) if len(self.ridges) else scaled)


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


def ordered_axes(model: Model) -> list[int]:
    """Return the inputs that a ridge can run along: all but choices."""
    return [axis for axis in range(len(model.length_scales)) if axis not in model.levels]


def usual_length(dimension: int) -> float:
    """Return the median of a length scale's prior. Distances grow as the root of the dimension."""
    return 4.0 * math.sqrt(dimension)


class _Objective:
    """Minus the log posterior of (any ridge, log length scales, log amplitude, log noise), with its gradient.

    Without known errors the amplitude has a closed form, and the noise is relative to it.
    """

    def __init__(
        self, start: Model, z: Array, latent: Array, known: Array, *, isotropic: bool, noisy: bool
    ) -> None:
        self.start, self.z, self.latent, self.known = start, z, latent, known
        self.lengths = 1 if isotropic else z.shape[1]
        self.features, self.axes = start.features(z)
        self.profiled, self.noisy = not known.any(), noisy
        self.ordered = np.ascontiguousarray(z.T[ordered_axes(start)])
        self.ridge_units = _RIDGE_STEP * np.linalg.norm(start.ridges, axis=1, keepdims=True)
        self.values, self.slopes = np.zeros((2, len(z), len(z)))
        self.terms = self.values, latent, self.slopes  # of the gradient, at the last call
        self.best: Tuned | None = None

    def first_guess(self) -> tuple[Array, Array]:
        """Return the starting parameters, and their bounds (2, k)."""
        logs = np.log(np.broadcast_to(self.start.length_scales, self.z.shape[1]))
        ridges = (
            self.start.ridges.reshape(-1, self.z.shape[1])[:, ordered_axes(self.start)] / self.ridge_units
        )
        rows = [(value, -np.inf, np.inf) for value in ridges.ravel()]
        rows += [(value, -3.0, 9.0) for value in ([logs.mean()] if self.lengths == 1 else logs)]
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
        cut = len(self.ridge_units) * len(self.ordered)
        ridges = self.ridge_units * parameters[:cut].reshape(len(self.ridge_units), len(self.ordered))
        size, parameters = len(parameters), parameters[cut:]
        logs = parameters[: self.lengths]
        amplitude = 1.0 if self.profiled else math.exp(parameters[self.lengths])
        noise = math.exp(parameters[-1]) / amplitude if self.noisy else 0.0
        extra = self.known / amplitude + noise
        points = self.features * np.exp(-logs[self.axes * (self.lengths > 1)])
        points = np.ascontiguousarray(np.hstack([points, (ridges @ self.ordered).T]) if cut else points)
        columns = np.ascontiguousarray(points.T)
        kernels.fill_triangle(
            KERNELS.index(self.start.kernel), self.start.offset, points, columns, self.values, self.slopes
        )
        self.values.flat[:: count + 1] += extra + JITTER * count
        factor, failed = lapack.dpotrf(self.values.T, overwrite_a=1, clean=0)
        if failed:
            return 1e10, np.zeros(size)
        weights = lapack.dpotrs(factor, self.latent)[0]
        misfit, log_determinant = weights @ self.latent, 2 * np.log(factor.diagonal()).sum()
        if self.profiled:
            amplitude = max(misfit / count, 1e-30)
        inverse = lapack.dpotri(factor, overwrite_c=1)[0].T
        precision = inverse.diagonal()

        unusual = (logs - math.log(usual_length(dimension))) / _LENGTH_DOUBT
        value = 0.5 * (misfit / amplitude + log_determinant + count * math.log(amplitude) + unusual @ unusual)
        self.terms = terms = inverse, weights / math.sqrt(amplitude), self.slopes
        by_length = kernels.distance_gradient(columns[: len(self.axes)], None, *terms)
        gradient = list(
            (np.bincount(self.axes, by_length) if self.lengths > 1 else by_length.sum())
            + unusual / _LENGTH_DOUBT
        )
        if cut:
            value += 0.5 * np.sum(ridges**2) / _RIDGE_DOUBT**2
            by_ridge = [
                kernels.distance_gradient(self.ordered, each, *terms) for each in columns[-len(ridges) :]
            ]
            gradient[:0] = (self.ridge_units * (ridges / _RIDGE_DOUBT**2 - by_ridge)).ravel()
        by_diagonal = 0.5 * (precision - weights**2 / amplitude)
        if not self.profiled:
            gradient.append(0.5 * (count - misfit / amplitude) - by_diagonal @ extra)
        if self.noisy:
            value += _NOISE_SLOPE * parameters[-1]
            gradient.append(noise * by_diagonal.sum() + _NOISE_SLOPE)
        if self.best is None or -value > self.best.log_posterior:
            lengths = np.exp(logs) * np.ones(dimension)
            model = replace(self.start, length_scales=lengths, amplitude=amplitude, noise=noise * amplitude)
            if cut:
                model = replace(model, ridges=ridges @ np.eye(dimension)[ordered_axes(model)])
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
        shorter = replace(start.stretched(0.25), noise=max(start.noise, 1e-6))
        return tune(shorter, z, latent, known, isotropic=isotropic, noisy=True)
    return objective.best


def with_another_ridge(model: Model, z: Array, latent: Array, known: Array) -> Model:
    """Return a start for tuning with one more ridge: the one along which the likelihood rises fastest."""
    from fewruns.surrogates.gp import kernels

    objective, axes = _Objective(model, z, latent, known, isotropic=False, noisy=True), ordered_axes(model)
    objective(objective.first_guess()[0])
    columns = objective.ordered / model.length_scales[axes, None]
    rises = [kernels.distance_gradient(columns, each, *objective.terms) for each in columns]
    ridge = np.linalg.eigh(rises)[1][:, -1] @ np.diag(1 / model.length_scales)[axes]
    ridge *= np.linalg.norm(1 / model.length_scales) / np.linalg.norm(ridge)
    # The ridge takes over most of the distance from the inputs' own axes.
    return replace(model, length_scales=3 * model.length_scales, ridges=np.vstack([*model.ridges, ridge]))
