"""The one predictive distribution of a fitted output, from which intervals, draws and the error all derive.

    y(x) = clip(g⁻¹(m(x) + k e(x) + k r(x)) + Σ ξ_j u_j(x))

g is the warp. m and e are the mean and the error of a Gaussian posterior, which each kind of surrogate
provides. r is detail that the fit cannot resolve. k is the factor that held-out runs call for. The u_j are
the shapes of what the runs cannot show, with normal ξ_j. The clip is to the output's bounds.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates import unseen
from fewruns.surrogates.bounds import drawn_bounds
from fewruns.surrogates.calibration import Factor, HeldOut, folds
from fewruns.surrogates.data import Data
from fewruns.surrogates.response import Response, Sampler
from fewruns.surrogates.surrogate import normal_reach
from fewruns.surrogates.unseen import Tail
from fewruns.surrogates.warp import Warp

_PAIRED = 2000  # runs that are searched for a pattern in the residuals
_NODES, _WEIGHTS = np.array([-math.sqrt(3), 0, math.sqrt(3)]), np.array([1, 4, 1]) / 6  # Gauss and Hermite's
_WAVES, _WAVE_NUMBER = 64, 4.0  # of unresolved detail: random Fourier features, and their size in deviations
_NEXT_TO = 0.1  # a point next to a run has under this share of the variance of a run that is left out
_FAINT = 0.01  # of the error of the extreme runs
_SIDES = np.array([[-1.0], [1.0]])

# Standard points to the posterior mean, to random errors about it (count, n), and to the variance that
# those leave out.
Errors = Callable[[Array], tuple[Array, Array, Array | float]]


@dataclass(frozen=True)
class Calibration:
    """What held-out runs have shown: the `factor` on the posterior's deviations, and the `tails`."""

    factor: Factor
    tails: tuple[Tail, ...] = ()

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Calibration:
        """Undo `asdict`."""
        return cls(Factor(**content["factor"]), tuple(Tail(**each) for each in content["tails"]))


@lru_cache(maxsize=64)
def _reach(factor: Factor, level: float) -> float:
    return factor.reach(level)


def rough_functions(relevance: Array, count: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """Return random functions of standard points, of variance 1, that vary quickly along relevant inputs."""
    numbers = np.sqrt(relevance) * rng.standard_normal((_WAVES, len(relevance)))
    numbers *= _WAVE_NUMBER / np.linalg.norm(numbers, axis=1, keepdims=True)
    phases, weights = rng.uniform(0, 2 * np.pi, (_WAVES, 1)), rng.standard_normal((count, _WAVES))
    weights *= math.sqrt(2 / _WAVES)
    return lambda z: weights @ np.cos((numbers @ z.T + phases).astype(np.float32)).astype(float)


class Predictive(Response):
    """A Gaussian posterior on the scales of a `warp`. Its own methods work in standard and latent variables.

    `nugget` is the latent variance of a run that was fitted beyond its known error.
    """

    def __init__(self, data: Data, warp: Warp, nugget: float) -> None:
        super().__init__(data)
        self.warp, self.nugget, self.scaled = warp, nugget, warp.inputs_of(data.inputs)
        self._folds: list[HeldOut] = []

    @abstractmethod
    def posterior(self, z: Array) -> tuple[Array, Array]:
        """Return the latent mean and variance, as the model itself has them."""

    @abstractmethod
    def expected(self, z: Array) -> Array:
        """Return the expected output, within no bounds."""

    @abstractmethod
    def expected_slopes(self, z: Array) -> Array:
        """Return the derivatives of `expected`."""

    @abstractmethod
    def errors(self, count: int, rng: np.random.Generator, anchors: Array) -> Errors:
        """Return draws from the posterior, to be used at or among the standard points `anchors`."""

    @abstractmethod
    def refit(self, data: Data) -> Self:
        """Return a fit of the same kind, on the same scales, to some of the runs."""

    def tested(self, runs: Data, rows: Array) -> HeldOut:
        """Return how this fit does on runs that it has not seen, which are these `rows` of all."""
        latent = self.warp.latent_data(runs)
        mean, variance = self.posterior(latent.z)
        return HeldOut(rows, latent.y - mean, variance, latent.errors**2, np.full(len(rows), self.nugget))

    @cached_property
    def held_out(self) -> HeldOut:
        """How the fit does on runs that it has not seen."""
        return self.refitted()

    def refitted(self) -> HeldOut:
        """Return the residuals of whole refits. Leaving a run out of a chosen fit is too optimistic."""
        return HeldOut.joined(list(self.by_fold()))

    def by_fold(self) -> Iterator[HeldOut]:
        """Yield the tests of one refit after another. Each is made once, and only when it is asked for."""
        for index, out in enumerate(folds(self.data)):
            if index == len(self._folds):
                tests = (fit := self.refit(self.data[~out])).tested(self.data[out], np.flatnonzero(out))
                self._folds.append(replace(tests, variances=tests.variances * self.variance_over(fit)))
            yield self._folds[index]

    def missed(self, tests: HeldOut) -> Array:
        """Return by how much held-out runs were missed, in the output's units."""
        mean = self._predictions(tests, self.data)
        return (
            self._clipped(self.warp.expectation(mean, tests.nugget[: len(mean)])[0]) - self.data.y[tests.rows]
        )

    def variance_over(self, refit: Self) -> float:
        """Return the share of a refit's variance that its residuals are compared with."""
        return 1.0

    @cached_property
    def _patterned(self) -> float:
        """The correlation of nearest neighbours' residuals, beyond chance. Noise has none."""
        from scipy.spatial import cKDTree

        if not self.nugget or self.data.constant:
            return 0.0
        free = np.flatnonzero(self.data.at_limits(self.data) == 0)
        if len(free) < 3:
            return 0.0
        runs = self.warp.latent_data(self.data[np.random.default_rng(0).permutation(free)[:_PAIRED]])
        residuals, z = runs.y - self.posterior(runs.z)[0], runs.z * np.sqrt(self.relevance)
        pairs = cKDTree(z).query(z, 2)[1]
        shared = residuals[pairs[:, 0]] @ residuals[pairs[:, 1]] / (residuals @ residuals + 1e-300)
        return float(shared) if shared > 3 / math.sqrt(len(runs)) else 0.0

    def _unresolved(self, nugget: Any, variance: float) -> Any:
        """Return the part of a nugget that is detail of the response, and so the surrogate's error.

        Beside known errors that is all of it. Otherwise it is the lack of fit that repeats prove, or the
        share that neighbours have in common. Until repeats show the rest to be noise, it is no less than what
        the fit has only just failed to resolve: its mean posterior `variance`.
        """
        from scipy.special import chdtri

        data = self.data
        if data.sem is not None:
            return nugget
        measured, proven = 0.0, 0.0
        if data.repeats:
            measured = self.warp.latent_data(data).pure_error
            proven = nugget - measured * data.repeats / chdtri(data.repeats, 0.975)
        likely = np.maximum(variance / (1 + data.repeats), self._patterned * nugget)
        return np.clip(likely, proven, np.maximum(nugget - measured, 0))

    @cached_property
    def calibration(self) -> Calibration:
        """Made on first use, since it may take refits."""
        return Calibration(Factor()) if self.data.constant else self.calibrated_by(self.held_out, self.data)

    def calibrated_by(self, tests: HeldOut, data: Data) -> Calibration:
        """Return the calibration that tests on rows of `data` call for."""
        detail = self._unresolved(tests.nugget, float(np.mean(tests.variances)) if len(tests.rows) else 0.0)
        noise = tests.known + tests.nugget - detail
        telling = tests.residuals != 0  # a censored run that was rightly predicted says little of the error
        factor = Factor.of(*(each[telling] for each in (tests.residuals, tests.variances + detail, noise)))
        predicted, y = self._predictions(tests, data), data.y[tests.rows]
        scatter = np.sqrt(noise[: len(y)]) * np.abs(self.warp.slope(predicted))
        missed = y - self._clipped(self.warp.backward(predicted))
        return Calibration(factor, tuple(unseen.tails(data.y, tests.rows, missed, scatter, tests.variances)))

    def _predictions(self, tests: HeldOut, data: Data) -> Array:
        return np.asarray(self.warp.latent_data(data).y[tests.rows] - tests.residuals[: len(tests.rows)])

    def residuals(self) -> Array:
        found, rows = np.zeros(len(self.data)), self.held_out.rows
        found[rows] = self.held_out.residuals[: len(rows)] * math.copysign(1, self.warp.unit)
        return found if len(rows) else self.warp.forward(self.data.y)

    def held_out_table(self) -> Array:
        """Return the held-out runs' outputs, their predictions, and the ends of 95% intervals for a run."""
        tests, mean, factor = (
            self.held_out,
            self._predictions(self.held_out, self.data),
            self.calibration.factor,
        )
        variance, known, nugget = (each[: len(mean)] for each in (tests.variances, tests.known, tests.nugget))
        detail = self._unresolved(nugget, float(np.mean(variance)))
        own = _reach(factor, 0.95) * factor.scale * np.sqrt(variance + detail)
        half = np.hypot(own, normal_reach(0.95) * np.sqrt(known + nugget - detail)) + 1e-12
        limits = np.sort(self.warp.backward(mean + half * _SIDES), axis=0)
        observed = self.data.y[tests.rows]
        return np.vstack([observed, observed + self.missed(tests), self._clipped(limits)])

    @cached_property
    def _judged(self) -> tuple[Array, Array]:
        """The posterior's mean and variance at the inputs' typical points."""
        return self.posterior(self.scaled.standardise(self.inputs.typical))

    @cached_property
    def detail(self) -> float:
        """The latent variance of what the fit cannot resolve, before the factor.

        Where runs fill a finite set of points, a fit can pass through them all. Unless their errors are
        known, what the other runs did not predict of each may then be its noise.
        """
        if not self.nugget:
            return 0.0
        found, data = float(self._unresolved(self.nugget, float(self._judged[1].mean()))), self.data
        if data.sem is None and (share := data.share_run) and len(self.held_out.rows):
            found = max(found, share * float(self.held_out.variances.mean()) / (1 + data.repeats) ** 2)
        return found

    def _clipped(self, values: Array) -> Array:
        return np.clip(values, *self.data.limits) if self.data.is_bounded else values

    def mean(self, points: Array) -> Array:
        return self._clipped(self.expected(self.scaled.standardise(points)))

    def slopes(self, points: Array) -> Array:
        slopes = self.expected_slopes(z := self.scaled.standardise(points))
        if self.data.is_bounded:
            slopes = slopes * (self._clipped(free := self.expected(z)) == free)[:, None]
        return (
            slopes
            if self.scaled is self.inputs
            else slopes * self.inputs.stretch(points) / self.scaled.stretch(points)
        )

    @cached_property
    def failing(self) -> Array:
        """The standard points of the runs that mark a region where the model fails."""
        failed = self.data.failed
        return (
            np.zeros((0, 0))
            if failed is None
            else unseen.of_a_region(self.data.z, self.inputs.standardise(failed))
        )

    @cached_property
    def pairs(self) -> tuple[Any, Array]:
        """The pairs of inputs that were never varied together, and the base point."""
        return unseen.pairs_never_varied(self.data)

    @cached_property
    def is_blind(self) -> bool:
        """Whether the runs leave a part of the inputs' range, or of their effect, wholly unseen."""
        return bool(len(self.failing) or self.pairs[0] or self._two_levels or self._never_run)

    @cached_property
    def _never_run(self) -> list[tuple[int, float]]:
        return unseen.values_never_run(self.data)

    @cached_property
    def _two_levels(self) -> list[tuple[int, float, float]]:
        return unseen.between_two_levels(self.data)

    def tails(self, points: Array, predicted: Array) -> Array:
        """Return the shapes of the error at extreme levels. Next to a run it fades, as the posterior does."""
        shapes = np.zeros((len(self.calibration.tails), len(points)))
        for shape, tail in zip(shapes, self.calibration.tails, strict=True):
            shape[:] = tail(predicted)
            if tail.variance and (far := shape > _FAINT * tail.missed).any():
                variance = self.posterior(self.scaled.standardise(points[far]))[1]
                shape[far] *= np.sqrt(np.minimum(variance / (_NEXT_TO * tail.variance), 1))
        return shapes

    def unseen(self, points: Array, predicted: Array) -> Array:
        """Return the shapes (k, n) of what the runs cannot show, where the fit has `predicted` so much."""
        data, (pairs, base) = self.data, self.pairs
        shapes = list(self.tails(points, predicted))
        if self.scaled is not self.inputs:
            shapes.append((np.abs(predicted) + data.scale) * unseen.nearer_to_zero(self.scaled, points))
        if self.is_blind:
            z = self.inputs.standardise(points)
            # Each kind may hold as much variance again as the runs show.
            if len(self.failing):
                shapes.append(data.scale * (1 - unseen.chance_of_success(z, data.z, self.failing)))
            size = max(data.scale, float(np.std(self.typical))) * math.sqrt(2 / len(base))
            shapes += [size * (z[:, i] - base[i]) * (z[:, j] - base[j]) for i, j in pairs]
            shapes += [size / 4 * (z[:, i] - low) * (z[:, i] - high) for i, low, high in self._two_levels]
            shapes += [data.scale * np.isclose(z[:, i], level) for i, level in self._never_run]
        return np.array(shapes).reshape(len(shapes), len(points))

    def _bend(self, values: Array) -> Array | float:
        """Return the shape by which a logarithm may be wrong where it gives these values near zero."""
        if self.warp.kind != "log":
            return 0.0
        smallest = float(self.data.y[np.abs(self.data.y).argmin()])
        missed = max(
            (each.missed for each in self.calibration.tails if each.side * smallest < 0), default=0.0
        )
        return unseen.towards_zero(values, smallest, missed)

    def limits(self, points: Array, level: float, sem: Array | None) -> Array:
        mean, variance = self.posterior(self.scaled.standardise(points))
        factor, warp = self.calibration.factor, self.warp
        reach = _reach(factor, level)
        half = reach * factor.scale * np.sqrt(variance + self.detail)
        mean = mean + self._noise_shift
        centre, limits = (
            warp.backward(mean),
            warp.backward(mean + half * _SIDES * math.copysign(1, warp.unit)),
        )
        beyond = np.hypot(np.hypot.reduce(self.unseen(points, centre), initial=0), self._bend(limits))
        spread = np.hypot(limits - centre, reach * beyond)
        if sem is None:
            return self._clipped(centre + spread * _SIDES).T
        # A run scatters about the bounded response, and may itself pass a bound by its noise.
        inner = self._clipped(centre)
        spread = np.hypot(self._clipped(centre + spread * _SIDES) - inner, normal_reach(level) * sem)
        return np.asarray(inner + spread * _SIDES).T

    @property
    def _noise_shift(self) -> float:
        """Under a logarithm, the mean response lies above the median run."""
        return self.warp.spread * self.nugget / 2 if self.warp.kind == "log" else 0.0

    def sampler(self, count: int, seed: int, anchors: Array) -> Sampler:
        rng, factor = np.random.default_rng(seed), self.calibration.factor
        errors = self.errors(count, rng, self.scaled.standardise(anchors))
        factors = factor.draws(count, rng)[:, None]
        rough = rough_functions(self.relevance, count, rng)
        weights = factors * rng.standard_normal((count, len(self.unseen(anchors[:1], self.data.y[:1]))))
        bends = factors * rng.standard_normal((count, 1))
        noise = math.sqrt(self.nugget) * (self.data.sem is None)
        bounded = drawn_bounds(self.data, self.warp, noise, count, rng)

        def sample(points: Array) -> Array:
            z = self.scaled.standardise(points)
            mean, drawn, left = errors(z)
            drawn += np.sqrt(left + self.detail) * rough(z)
            drawn *= factor.scale * factors
            drawn += mean + self._noise_shift
            expected, drawn = self.expected(z), self.warp.backward(drawn)
            drawn += bends * self._bend(drawn) + weights @ self.unseen(points, expected)
            return self._clipped(np.vstack([expected, bounded(drawn)]))

        return sample

    @cached_property
    def relevance(self) -> Array:
        """Each input's share of the mean square slope, by which unresolved detail is shared out too."""
        slopes = self.expected_slopes(self.scaled.standardise(self.inputs.typical[:128])) / self.data.scale
        squares = np.mean(slopes**2, axis=0) + 1e-300
        return np.asarray(0.9 * squares / squares.sum() + 0.1 / len(squares))

    @cached_property
    def _overall(self) -> tuple[float, float, float]:
        """The mean square error, the variance and the fitted noise's variance, over the data's scale."""
        points, (mean, variance) = self.inputs.typical, self._judged
        factor, scale = self.calibration.factor, self.data.scale
        deviation = factor.mean * np.sqrt(variance + self.detail)
        predicted = self.mean(points)
        values = self._clipped(self.warp.backward(mean + self._noise_shift + np.outer(_NODES, deviation)))
        squares = _WEIGHTS @ (np.hypot(values - predicted, self._bend(values)) / scale) ** 2
        squares += np.sum((self.unseen(points, predicted) / scale) ** 2, axis=0)
        noise = np.mean((self.warp.slope(mean + self._noise_shift) / scale) ** 2) * (
            self.nugget - self.detail * (self.data.sem is not None)
        )
        return float(squares.mean()), float(np.var(predicted / scale)), float(noise)

    @property
    def is_constant(self) -> bool:
        return super().is_constant and not self._two_levels

    @cached_property
    def relative_error(self) -> float:
        if self.is_constant:
            return 0.0
        error, variance, _ = self._overall
        return math.sqrt(error / (variance + error + 1e-300))

    @property
    def noise(self) -> float:
        scale = self.data.scale
        known = np.mean((self.data.errors / scale) ** 2)
        return scale * math.sqrt(known + (self._overall[2] if self.data.sem is None and self.nugget else 0.0))

    def state(self) -> dict[str, Any]:
        return {"warp": asdict(self.warp), "calibration": asdict(self.calibration)}

    def recalled(self, state: dict[str, Any]) -> Self:
        """Take the calibration that was saved. A file of format version 1 has none, so it is made anew."""
        if "calibration" in state:
            self.calibration = Calibration.from_dict(state["calibration"])
        return self
