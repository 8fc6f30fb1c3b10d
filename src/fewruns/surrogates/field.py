"""A field as one model: latent responses, and a map from those to the points.

    y(x, p) = clip(g⁻¹(c(p) + Σ_k a_k(x) φ_k(p) + ρ(p) r(x)))

g is the identity or the logarithm. The φ_k are the modes, and the a_k their coefficients, each with its own
predictive distribution. ρ is the size of what the modes leave out, and r is its unknown course.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import ONE_DEVIATION, Array, as_finite, check_count, check_level
from fewruns.errors import InputError
from fewruns.surrogates.archive import Archive
from fewruns.surrogates.data import UNBOUNDED, checked_errors, prepare
from fewruns.surrogates.modes import Modes
from fewruns.surrogates.predictive import Predictive, rough_functions
from fewruns.surrogates.reduced import Reduced
from fewruns.surrogates.response import Response, Stack
from fewruns.surrogates.surrogate import Surrogate, normal_reach

_JUDGED = 256  # inputs at which errors are averaged
_AT_ONCE = 1 << 20  # values
_HIGHEST = 12.0  # the log of a prediction over a point's largest run, from which no logarithm is followed
_NEWTON_STEPS = 4
_SHRINKAGE = 0.5  # of the correlations between the modes' errors, which come from few runs

# Points to the coefficients and r: their means, and then random draws (1 + draws, n, k + 1).
Features = Callable[[Array], Array]


def fit_behind(part: Response) -> Predictive:
    """Return the fit behind a latent response, before any input is fixed."""
    return part.inner if isinstance(part, Reduced) else part  # type: ignore[return-value]


class Field(Surrogate):
    """The surrogate of an array. `parts` predict the coefficients of the `modes`.

    `mixing` gives the parts' independent errors the correlation that held-out runs show.
    """

    kind = "field"

    def __init__(self, parts: Sequence[Response], modes: Modes, mixing: Array | None = None) -> None:
        self._latent, self.inputs, self.shape = Stack(parts), parts[0].inputs, modes.shape
        self.modes = modes if modes.coefficients.shape[1] == len(parts) else modes.first(len(parts))
        if mixing is not None:
            self.mixing = mixing

    @property
    def parts(self) -> Sequence[Response]:
        return self._latent.parts

    @property
    def of_parts(self) -> Stack:
        return self._latent

    def with_parts(self, parts: Sequence[Response]) -> Field:
        return Field(parts, self.modes, self.mixing)

    def at(self, points: Any) -> Field:
        return Field(self.parts, self.modes.at(points), self.mixing)

    @property
    def description(self) -> str:
        kinds = {fit_behind(part).kind for part in self.parts}
        by = " and ".join(words for kind, words in _KINDS.items() if kind in kinds)
        modes = f"{len(self.parts)} {'mode' if len(self.parts) == 1 else 'modes'}"
        return f"{modes} of the field{' on a logarithmic scale' * bool(self.modes.sign)}, by {by}"

    def __repr__(self) -> str:
        return f"<{self.description}, of shape {self.shape}, from {len(self.modes.y)} runs>"

    @property
    def observed(self) -> tuple[Array, Array]:
        y, sem = self.modes.y, self.modes.sem
        return self._shaped(y), self._shaped(np.broadcast_to(0.0, y.shape) if sem is None else sem)

    @property
    def scales(self) -> Array:
        deviations = self.modes.deviations
        return np.full(len(deviations), np.hypot.reduce(deviations) / math.sqrt(len(deviations)) or 1.0)

    def worst(self, squares: Array, variances: Array) -> float:
        return float(np.sum(squares) / (np.sum(variances) + 1e-300))

    def encode(self, y: Array) -> Array:
        modes = self.modes
        return np.asarray((modes.forward(y.reshape(len(y), -1)) - modes.centre) @ modes.projector)

    def _shaped(self, flat: Array) -> Array:
        return flat.reshape(*flat.shape[:-1], *self.shape)

    @cached_property
    def misses(self) -> tuple[Array, Array]:
        """The rows that were held out, and by how much their coefficients were missed, in deviations."""
        fits = [fit_behind(part) for part in self.parts]
        missed = np.full(self.modes.coefficients.shape, np.nan)
        for column, fit in zip(missed.T, fits, strict=True):
            column[fit.held_out.rows] = fit.missed(fit.held_out)
        rows = np.flatnonzero(~np.isnan(missed).any(axis=1))
        return rows, missed[rows] / self.modes.scales

    @cached_property
    def mixing(self) -> Array:
        missed = self.misses[1] / (np.linalg.norm(self.misses[1], axis=0) + 1e-300)
        correlation = (1 - _SHRINKAGE) * missed.T @ missed
        np.fill_diagonal(correlation, 1)
        values, vectors = np.linalg.eigh(correlation)
        sizes = np.array([part.relative_error for part in self.parts]) + 1e-100
        return np.asarray((vectors * np.sqrt(values)) @ vectors.T * sizes / sizes[:, None])

    @cached_property
    def _rest(self) -> Array:
        """ρ, on the modes' scale."""
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", remainder := self.modes.remainder, remainder)))

    @cached_property
    def loadings(self) -> Array:
        """(k + 1, m): the modes, and ρ."""
        return np.vstack([self.modes.loadings, self._rest])

    def error_loadings(self, points: slice = slice(None)) -> Array:
        """Return the same for independent errors, squared."""
        return np.asarray(np.vstack([self.mixing @ self.loadings[:-1, points], self._rest[points]]) ** 2)

    @cached_property
    def _noisy_share(self) -> float:
        """The share of what the modes leave out that is noise, and not the response's own."""
        modes, data, count = self.modes, self.parts[0].data, len(self.parts)
        left = float(modes.left[count]) + 1e-300
        if modes.sem is not None:  # all of it that the parts do not hold
            return float(
                np.clip((modes.noise - np.sum((self._latent.noises / modes.unit) ** 2)) / left, 0, 1)
            )
        return (
            min(modes.noise * max(1 - count / (len(modes.y) - 1), 0) / left, 1.0)
            if not data.repeats
            else self._repeated()
        )

    def _repeated(self) -> float:
        """Return that share as repeats show it."""
        data, remainder = self.parts[0].data, self.modes.remainder * self.modes.weights
        firsts = np.unique(data.points, return_index=True)[1][data.points]
        again = np.flatnonzero(firsts != np.arange(len(data)))
        pure = np.sum((remainder[again] - remainder[firsts[again]]) ** 2) / (2 * len(again))
        return min(float(pure / (np.sum(remainder**2) / len(data) + 1e-300)), 1.0)

    @cached_property
    def _noise_variances(self) -> Array:
        """The variance of a run about the mean response, on the modes' scale."""
        levels = np.array([part.noise for part in self.parts]) / self.modes.scales
        return np.asarray(np.append(levels**2, self._noisy_share) @ self.loadings**2)

    @cached_property
    def centre(self) -> Array:
        """c. Under a logarithm, the mean response lies above the median run."""
        return np.asarray(self.modes.centre + abs(self.modes.sign) * np.minimum(self._noise_variances, 1) / 2)

    @cached_property
    def extent(self) -> tuple[Array, Array]:
        """Under a logarithm, each point's largest run, and how far above it a prediction may lie."""
        y = self.modes.y
        low, high = np.sort(self.modes.forward(np.array([y.min(axis=0), y.max(axis=0)])), axis=0)
        return high, np.minimum(1 + (high - low) / 2, _HIGHEST)

    @cached_property
    def noises(self) -> Array:
        return np.asarray(np.sqrt(self._noise_variances) * self.modes.weights * self.modes.unit)

    def backward(self, scaled: Array, points: slice = slice(None)) -> Array:
        """Return the outputs at values on the modes' scale, which are overwritten."""
        modes = self.modes
        if modes.sign:
            np.exp(
                np.minimum(scaled, self.extent[0][points] + self.extent[1][points], out=scaled), out=scaled
            )
        scaled *= modes.unit * (modes.sign or 1)
        np.clip(scaled, *modes.limits, out=scaled)
        return scaled

    def features(self, points: Array) -> Array:
        """Return the expected coefficients in deviations, and r, which is 0: (n, k + 1)."""
        return np.column_stack([self._latent.predict(points) / self.modes.scales, np.zeros(len(points))])

    def _course(self, features: Array) -> Array:
        """Return the known shapes of r: what is left out has shifted the mean and each mode a little."""
        return np.asarray(np.insert(features[:, :-1], 0, 1, axis=1) / math.sqrt(len(self.modes.y)))

    def reaches(self, points: Array, level: float) -> Array:
        """Return the squared half-widths of the features' intervals."""
        low, high = self._latent.interval(points, level=level)
        rest = np.sum(self._course(self.features(points)) ** 2, axis=1) + 1 - self._noisy_share
        return np.column_stack(
            [((high - low) / (2 * self.modes.scales)) ** 2, normal_reach(level) ** 2 * rest]
        )

    def _rest_draws(self, count: int, rng: np.random.Generator) -> Callable[[Array, Array], Array]:
        last = fit_behind(self.parts[-1])
        rough, weights = (
            rough_functions(last.relevance, count, rng),
            rng.normal(size=(count, len(self.parts) + 1)),
        )
        size = math.sqrt(1 - self._noisy_share)
        return lambda x, features: (
            weights @ self._course(features).T + size * rough(last.scaled.standardise(x))
        )

    def sampler(self, count: int, seed: int, anchors: Array) -> Features:
        """Return `count` joint draws of the features as a function, for use at or among the `anchors`."""
        seeds = np.random.SeedSequence(seed).generate_state(len(self.parts)).tolist()
        samplers = [part.sampler(count, own, anchors) for part, own in zip(self.parts, seeds, strict=True)]
        rest = self._rest_draws(count, np.random.default_rng(seed))

        def sample(points: Array) -> Array:
            drawn = np.zeros((1 + count, len(points), len(samplers) + 1))
            drawn[..., :-1] = np.stack([each(points) for each in samplers], axis=-1) / self.modes.scales
            drawn[1:, :, :-1] = drawn[0, :, :-1] + (drawn[1:, :, :-1] - drawn[0, :, :-1]) @ self.mixing
            drawn[1:, :, -1] = rest(points, drawn[0])
            return drawn

        return sample

    def predict(self, x: Any) -> Array:
        scaled = self.features(self._points(x)) @ self.loadings
        scaled += self.centre
        return self._shaped(self.backward(scaled))

    def interval(self, x: Any, *, level: float = 0.95, sem: Any = None) -> tuple[Array, Array]:
        level, points = check_level(level), self._points(x)
        scaled = self.centre + self.features(points) @ self.loadings
        half = np.sqrt(self.reaches(points, level) @ self.error_loadings()) * (self.modes.sign or 1)
        low, high = (self._shaped(self.backward(scaled + side * half)) for side in (-1, 1))
        if sem is None:
            return low, high
        centre, run = (
            self._shaped(self.backward(scaled)),
            normal_reach(level) * checked_errors(sem, low.shape),
        )
        return centre - np.hypot(centre - low, run), centre + np.hypot(high - centre, run)

    def gradient(self, x: Any) -> Array:
        points, modes = self._points(x), self.modes
        slopes = modes.loadings.T @ (self._latent.gradient(points) / modes.scales[:, None])
        values = self.predict(points).reshape(*slopes.shape[:2], 1)
        slopes *= (values if modes.sign else modes.unit) * ~np.isin(values, modes.limits)
        return np.asarray(slopes.reshape(len(points), *self.shape, -1))

    def draws(self, x: Any, count: int = 100, *, seed: int = 0) -> Array:
        points, remainder = self._points(x), self.modes.remainder
        features = self.sampler(check_count("count", count), seed, points)(points)
        # Each run's own remainder gets a course of its own, so that they add up as a new run's would.
        rest = self._rest_draws(count * len(remainder), np.random.default_rng([seed, 1]))(points, features[0])
        scaled = rest.reshape(count, len(remainder), -1).swapaxes(1, 2) @ remainder
        scaled += features[1:, :, :-1] @ self.modes.loadings + self.centre
        return self._shaped(self.backward(scaled if self.modes.sign else self._conserving(scaled)))

    def _conserving(self, scaled: Array) -> Array:
        """Shift fields so that cutting them off at their limits keeps their sums.

        Ripples on a plateau add up to nothing. Were those to one side cut off, all others would add a bias.
        """
        if self.modes.limits == UNBOUNDED:
            return scaled
        limits, sums = np.array(self.modes.limits) / self.modes.unit, scaled.sum(axis=-1)
        sizes = self._judged[0] / self.modes.unit
        for _ in range(_NEWTON_STEPS):
            cut = np.clip(scaled, *limits)
            slopes = np.maximum((cut == scaled) @ sizes, 0.1 * sizes.sum() + 1e-300)
            scaled += ((sums - cut.sum(axis=-1)) / slopes)[..., None] * sizes
        return scaled

    def outside(self, x: Any) -> Array:
        return self.parts[0].outside(x)

    def pieces(self, rows: int) -> list[slice]:
        """Return stretches of the points, each of which takes little memory with so many rows."""
        size = max(_AT_ONCE // rows, 1)
        return [slice(first, first + size) for first in range(0, self.modes.y.shape[1], size)]

    @cached_property
    def _judged(self) -> Array:
        """(2, m): each point's root mean square error, and the deviation of its predictions."""
        points, found, unit = self.inputs.typical[:_JUDGED], [], self.modes.unit
        features, reaches = self.features(points), self.reaches(points, ONE_DEVIATION)
        for at in self.pieces(len(points)):
            scaled = self.centre[at] + features @ self.loadings[:, at]
            half = np.sqrt(reaches @ self.error_loadings(at))
            low, high, values = (self.backward(scaled + side * half, at) / unit for side in (-1, 1, 0))
            found.append([np.sqrt(np.mean((high - low) ** 2, axis=0)) / 2, values.std(axis=0)])
        return np.asarray(unit * np.hstack(found) * (self.modes.deviations > 0))

    @property
    def absolute_error(self) -> Array:
        return self._shaped(self._judged[0])

    @property
    def error(self) -> Any:
        return self._shaped(self._judged[0] / (np.hypot(*self._judged) + 1e-300))

    @cached_property
    def overall_error(self) -> float:
        error, spread = np.hypot.reduce(self._judged, axis=1)
        return float(error / (math.hypot(error, spread) + 1e-300))

    def held_out(self, points: slice = slice(None)) -> Array:
        """Return the held-out runs' outputs, as fits that had not seen their coefficients predict them."""
        rows, missed = self.misses
        coefficients = self.modes.coefficients[rows] / self.modes.scales + missed
        return self.backward(self.centre[points] + coefficients @ self.modes.loadings[:, points], points)

    @cached_property
    def held_out_error(self) -> float:
        """The root of the sum over the points of their mean square error, over the modes' unit."""
        y, rows = self.modes.y, self.misses[0]
        misses = ((self.held_out(at) - y[rows, at]) / self.modes.unit for at in self.pieces(len(y)))
        return math.sqrt(sum(np.sum(each**2) for each in misses) / max(len(rows), 1))

    def held_out_table(self) -> Array:
        """Return the held-out runs' outputs, their predictions, and the ends of 95% intervals for a run."""
        rows, missed = self.misses
        halves = np.zeros((len(self.modes.y), len(self.parts) + 1))
        for column, fit in zip(halves.T, map(fit_behind, self.parts), strict=False):
            column[fit.held_out.rows] = np.ptp(fit.held_out_table()[2:], axis=0) / 2
        halves = np.column_stack(
            [halves[rows, :-1] / self.modes.scales, np.full(len(rows), normal_reach(0.95))]
        )
        half = np.sqrt(halves**2 @ self.error_loadings()) * (self.modes.sign or 1)
        scaled = (
            self.centre + (self.modes.coefficients[rows] / self.modes.scales + missed) @ self.modes.loadings
        )
        return np.array([self.modes.y[rows], *(self.backward(scaled + side * half) for side in (0, -1, 1))])

    def update(self, x: Any, y: Any, *, sem: Any = None) -> Surrogate:
        """New runs change the basis too, so all is fitted again."""
        from fewruns.surrogates.selection import refitted_field

        points, given = self.inputs.points(x), as_finite(y, "y")
        if given.size != len(points) * math.prod(self.shape):
            raise InputError(
                f"y has shape {given.shape}, but the surrogate needs {(len(points), *self.shape)}."
            )
        given, (before, errors), data = given.reshape(-1, *self.shape), self.observed, self.parts[0].data
        if sem is None and errors.any():
            raise InputError(
                "the earlier runs have standard errors, so the new ones need them too. Give sem."
            )
        known = sem is not None or self.modes.sem is not None
        errors = np.concatenate([errors, checked_errors(0.0 if sem is None else sem, given.shape)])
        x, y = np.vstack([data.x, points]), np.concatenate([before, given])
        return refitted_field(
            self,
            *prepare(
                x, y, self.inputs, errors if known else None, failed=data.failed, bounds=self.modes.limits
            ),
        )

    def archive(self) -> Archive:
        return Archive(self.inputs, self._latent.archive().parts, self.modes, self.mixing)


_KINDS = {"gp": "Gaussian processes", "pce": "polynomial chaos"}
