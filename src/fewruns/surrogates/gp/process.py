"""A Gaussian process conditioned on runs."""

from __future__ import annotations

import importlib
import math
from dataclasses import asdict, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.surrogates.calibration import Factor, HeldOut
from fewruns.surrogates.data import Data
from fewruns.surrogates.gp.censoring import censored_sides, observations
from fewruns.surrogates.gp.likelihood import JITTER, KERNELS, Model, levels_of, ordered_axes
from fewruns.surrogates.predictive import Calibration, Errors, Predictive
from fewruns.surrogates.warp import Warp

MOST_RUNS = 5000
_CACHED = 1 << 16  # covariances computed at once: few enough to stay in the cache
_MOST_ANCHORS = 2000
_SETTLED = 45  # runs for each hyperparameter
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


class GaussianProcess(Predictive):
    """The posterior at fixed hyperparameters. A `textbook` one is not calibrated.

    It keeps the inverse of the covariance's Cholesky factor, so that a prediction is two matrix
    products and an update costs O(n²).
    """

    kind = "gp"

    def __init__(
        self, data: Data, model: Model, *, textbook: bool = False, before: GaussianProcess | None = None
    ) -> None:
        check_size(len(data))
        super().__init__(data, model.warp, model.noise)
        self.model = model
        if textbook:
            self.calibration = Calibration(Factor())
        self._z = data.z if self.scaled is data.inputs else self.scaled.standardise(data.x)
        self._columns = np.ascontiguousarray(model.points(self._z).T)
        self._sides = censored_sides(data, model)
        if before is not None and (self._sides.any() or before._sides.any()):
            before = None  # a new run changes what the censored ones say
        new = slice(0 if before is None else len(before.data), None)
        latent, known = model.warp.observe(data.y[new], data.errors[new], noisy=bool(data.errors.any()))
        seen = observations(model, self._z, latent, known, self._sides)
        latent, known = seen.values, seen.variances
        self._latent: Array = latent if before is None else np.concatenate([before._latent, latent])
        noise = (known + model.noise) / model.amplitude
        self._noise: Array = noise if before is None else np.concatenate([before._noise, noise])
        self._whitener: Array = self._factorise() if before is None else self._extend(before._whitener)
        self._whitened = self._whitener @ self._latent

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
        # LAPACK's inverse is accurate from the left only, and predictions multiply the lower factor so.
        values[:] = lapack.dtrtri(factor.T, lower=1)[0]
        return values

    def _extend(self, before: Array) -> Array:
        """Add one row for each new run to the earlier runs' inverse factor."""
        count = len(self.data)
        whitener = np.empty((count, count))
        whitener[: len(before), : len(before)], whitener[:, len(before) :] = before, 0
        for row, covariance in enumerate(self.covariance(self._z[len(before) :]), len(before)):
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
        columns = self._columns if others is None else np.ascontiguousarray(model.points(others).T)
        values = np.empty((len(z), columns.shape[1]))
        scratch = np.empty((1, columns.shape[1])) if slopes is None else slopes
        _kernels().fill_cross(
            KERNELS.index(model.kernel),
            model.offset,
            model.points(z),
            columns,
            values,
            scratch,
        )
        return values

    def whiten(self, z: Array) -> tuple[Array, Array]:
        """Return V and R: over the amplitude, the posterior covariance is the prior's − V Vᵀ + R Rᵀ.

        R holds the derivatives of the posterior mean with respect to the ridges, times their errors.
        """
        slopes = np.empty((len(z), len(self.data))) if len(self.model.ridges) else None
        values = self.covariance(z, slopes=slopes)
        if len(z) == 1:
            whitened = _blas().dtrmv(self._whitener.T, values[0], trans=1, overwrite_x=1)[None]
        else:
            whitened = _blas().dtrmm(1.0, self._whitener.T, values.T, trans_a=1, overwrite_b=1).T
        if slopes is None:
            return whitened, whitened[:, :0]
        at_runs, root = self._ridge_errors
        return whitened, (self._by_ridges(z, slopes) - whitened @ at_runs) @ root

    def _by_ridges(self, z: Array, slopes: Array) -> Array:
        """Return the latent mean's derivatives by each element of the ridges, at fixed weights."""
        axes, found = ordered_axes(self.model), []
        runs = np.column_stack([np.ones(len(self.data)), self._z[:, axes]]) * self._weights[:, None]
        for ridge in self.model.ridges:
            sums = slopes @ (runs * (self._z @ ridge)[:, None]) - (z @ ridge)[:, None] * (slopes @ runs)
            found.append(sums[:, :1] * z[:, axes] - sums[:, 1:])
        return np.asarray(np.hstack(found) / math.sqrt(self.model.amplitude))

    @cached_property
    def _ridge_errors(self) -> tuple[Array, Array]:
        """Those derivatives at the runs, whitened, and a root of the ridges' covariance.

        That is the inverse of their average information (Gilmour, Thompson and Cullis).
        """
        self.covariance(self._z, slopes=(slopes := np.empty((len(self.data),) * 2)))
        at_runs = self._whitener @ self._by_ridges(self._z, slopes)
        sizes = np.repeat(np.linalg.norm(self.model.ridges, axis=1), len(ordered_axes(self.model)))
        factor = np.linalg.qr(np.vstack([at_runs / math.sqrt(2), np.diag(1 / (sizes + 1e-100))]), mode="r")
        return at_runs, np.linalg.inv(factor)

    def _pieces(self, z: Array) -> list[Array]:
        size = max(_CACHED // len(self.data), 256)
        return [z[first : first + size] for first in range(0, max(len(z), 1), size)]

    def posterior(self, z: Array) -> tuple[Array, Array]:
        pieces = [self._moments(*self.whiten(piece)) for piece in self._pieces(z)]
        return pieces[0] if len(pieces) == 1 else tuple(np.concatenate(pieces, axis=1))

    def _moments(self, whitened: Array, turns: Array) -> tuple[Array, Array]:
        left = np.maximum(1 + self.model.offset - np.vecdot(whitened, whitened), JITTER * len(self.data))
        return whitened @ self._whitened, self.model.amplitude * (left + np.vecdot(turns, turns))

    @cached_property
    def _weights(self) -> Array:
        return np.asarray(self._whitened @ self._whitener)

    @cached_property
    def held_out(self) -> HeldOut:
        """Each run left out in turn, in closed form, unless `cross_validate` has made whole refits.

        The hyperparameters have seen those runs. So, as in generalised cross-validation, the residuals are
        taken to be too small by the share of the runs that those have used up.
        """
        count, fitted = len(self.data), self.model.size
        precision = np.einsum("ij,ij->j", self._whitener, self._whitener)
        if len(self.model.ridges):  # they would turn a little, were a run left out
            at_runs, root = self._ridge_errors
            turns = self._whitener.T @ at_runs @ root / math.sqrt(2)
            precision = np.maximum(precision - np.vecdot(turns, turns), 1e-3 * precision)
        variances = self.model.amplitude * np.maximum(1 / precision - self._noise, JITTER * count)
        optimism = count / max(count - fitted, count / 3)
        runs = self.warp.latent_data(self.data)
        known = runs.errors**2
        residuals = self._weights / precision + (runs.y - self._latent)
        residuals *= np.sqrt(1 + (optimism**2 - 1) * variances / (variances + known + self.nugget))
        residuals[self._sides * residuals < 0] = 0
        return HeldOut(np.arange(count), residuals, variances, known, np.full(count, self.nugget))

    def tested(self, runs: Data, rows: Array) -> HeldOut:
        """A censored run that is predicted beyond its limit has no residual."""
        tests = super().tested(runs, rows)
        sides = np.sign(self.warp.unit) * runs.at_limits(self.data) * self._sides.any()
        return replace(tests, residuals=np.where(sides * tests.residuals < 0, 0.0, tests.residuals))

    def chance_within(self, mean: Array, variance: Array) -> Array:
        """Return the probability that a latent response of this posterior lies within the output's limits."""
        from scipy.special import ndtr

        chance = np.ones(len(mean))
        for side in np.unique(self._sides[self._sides != 0]):
            limit = self.warp.forward(self.data.y[self._sides == side][:1])
            chance -= ndtr(side * (mean - limit) / np.sqrt(variance))
        return np.maximum(chance, 0)

    def cross_validate(self) -> GaussianProcess:
        """Calibrate on whole refits from now on, as an expansion does, and return this process."""
        self.held_out = self.refitted()
        return self

    def refit(self, data: Data) -> GaussianProcess:
        from fewruns.surrogates.gp.fitting import retuned

        # With many runs for each hyperparameter, a tenth of them does not move those.
        settled = len(data) >= max(_SETTLED * self.model.size, 0.8 * len(self.data))
        return GaussianProcess(data, self.model) if settled else retuned(self, data)

    @property
    def description(self) -> str:
        ridge = ", along combinations of inputs" * bool(len(self.model.ridges))
        return f"Gaussian process ({_NAMES[self.model.kernel]}{ridge}{self.warp.description})"

    def expected(self, z: Array) -> Array:
        if self.warp.kind == "sqrt":
            pieces = (self.whiten(piece)[0] for piece in self._pieces(z))
            mean, variance = np.hstack([self._moments(each, each[:, :0]) for each in pieces])
            return self.warp.expectation(mean, variance + self.nugget)[0]
        # Under a logarithm, the variance would raise a prediction far from the runs without end.
        mean = np.concatenate([self.covariance(piece) @ self._weights for piece in self._pieces(z)])
        return self.warp.backward(mean + self._noise_shift)

    def expected_slopes(self, z: Array) -> Array:
        def piece(z: Array) -> Array:
            slopes = np.empty((len(z), len(self.data)))
            whitened = self.covariance(z, slopes=slopes) @ self._whitener.T
            mean, variance = self._moments(whitened, whitened[:, :0])
            counted = self.warp.kind == "sqrt"
            _, by_mean, by_variance = self.warp.expectation(mean, counted * variance + self.nugget)
            # The derivative of the prediction with respect to each run's covariance, then the chain rule.
            by_variance = 2 * self.model.amplitude * counted * by_variance
            slopes *= np.outer(by_mean, self._weights) - by_variance[:, None] * (whitened @ self._whitener)
            axes, scales = self.model.features(z[:1])[1], self.model.length_scales
            by_point = slopes @ self._columns.T - slopes.sum(axis=1)[:, None] * self.model.points(z)
            by_feature = by_point[:, : len(axes)] / scales[axes]
            found = by_feature[:, np.searchsorted(axes, np.arange(z.shape[1]))]
            if len(self.model.ridges):
                found += by_point[:, len(axes) :] @ self.model.ridges
            for axis in self.model.levels:  # a choice has no slope, so this is only the size of its effect
                found[:, axis] = np.linalg.norm(by_feature[:, axes == axis], axis=1)
            return np.asarray(found)

        return np.concatenate([piece(each) for each in self._pieces(z)])

    def errors(self, count: int, rng: np.random.Generator, anchors: Array) -> Errors:
        """Draw exactly at the anchors, and interpolate between them with the posterior covariance."""
        held = anchors[:: -(-len(anchors) // _MOST_ANCHORS)]
        whitened = self.whiten(held)[0]
        sizes, shapes = np.linalg.eigh(self.covariance(held, held) - whitened @ whitened.T)
        kept = sizes > max(1e-10 * sizes[-1], 10 * JITTER * len(self.data), -10 * sizes[0])
        noise = rng.standard_normal((count, len(held)))[:, kept]
        by_anchor = math.sqrt(self.model.amplitude) * shapes[:, kept] / np.sqrt(sizes[kept])
        by_run = whitened.T @ by_anchor

        turning = rng.standard_normal((count, self.whiten(held[:1])[1].shape[1])) * math.sqrt(
            self.model.amplitude
        )

        def draw(z: Array) -> tuple[Array, Array, Array]:
            whitened, turns = self.whiten(z)
            mean, variance = self._moments(whitened, turns[:, :0])
            loadings = self.covariance(z, held) @ by_anchor - whitened @ by_run
            left = np.maximum(variance - np.vecdot(loadings, loadings), 0)
            return mean, noise @ loadings.T + turning @ turns.T, left

        return draw

    def learn(self, more: Data) -> GaussianProcess:
        data = self.data.extended(more)
        if not self.warp.fits(more.y):
            from fewruns.surrogates.gp.fitting import fit_process

            return fit_process(data)
        few = len(more) <= max(4, len(self.data) // 8)
        return GaussianProcess(data, self.model, before=self if few else None, textbook=not self.model.offset)

    def state(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self.model).items() if key != "levels"} | super().state()

    @classmethod
    def restore(cls, data: Data, state: dict[str, Any]) -> GaussianProcess:
        """Rebuild a process from its runs and its `state`."""
        shapes = state["length_scales"].shape, *(each.shape for each in state.get("ridges", ()))
        if set(shapes) != {data.z.shape[1:]}:
            raise ValueError("its length scales do not match its inputs")
        fields: dict[str, Any] = {key: state[key] for key in Model.__dataclass_fields__ & state.keys()}
        model = replace(Model(**fields), warp=Warp(**state["warp"]), levels=levels_of(data.inputs))
        return cls(data, model, textbook=not model.offset).recalled(state)
