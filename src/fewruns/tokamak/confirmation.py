"""What real runs say of a candidate steady state.

A surrogate can be sure and wrong. So near the answer it gives only slopes: the level of each tube's flux,
and the error of that, come from the real runs there.

The flux may jump at the threshold, from nothing to more than the target. Then no gradient gives the target:
the tube stays at the threshold, and bursts carry the heat. Such a tube is confirmed by a stable run just
below it and a run just above it that carries enough.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.tokamak.components.flux_map import FluxMap
from fewruns.tokamak.components.guarded import MARGIN, SHARP
from fewruns.tokamak.matching import slack_of
from fewruns.tokamak.tubes import Fluxes, Tubes

_NEAR = 0.05  # in each feature: a run this near speaks for a tube …
_NEAR_TE = 0.1  # … if the log of its temperature is this near too
_NEAR_LEVEL = 1.5  # … and its expected flux is within so many tolerances
_SLOPE_ERROR = 0.4  # of the change that the surrogate predicts from a run to the answer
_HIDDEN_SLOPE = 1.0  # by each feature: a slope that the surrogate may have missed altogether
_CAUTION = 1.2  # the search ends when its runs happen to agree with it
_STEEP = 4.0  # the weight of the distance from the threshold, against the level's mismatch
_EXACT = 0.02  # of the tolerance: the least relative error of a run


@dataclass(frozen=True, eq=False)
class Evidence:
    """The real runs near each tube. `weights` (n, runs) pool them, and are zero where a tube has none."""

    known: FluxMap
    tubes: Tubes
    weights: Array
    excess: Array
    doubt: Array
    stable_nearby: Array
    stray: Array  # the relative error that comes of the runs' lying to one side of the tube

    @classmethod
    def gather(cls, known: FluxMap, tubes: Tubes, placed: Tubes, first: int, tolerance: float) -> Evidence:
        """Use the runs from the `first` on. `placed` are the tubes, moved clear of the threshold."""
        x = known.variables.features(tubes)
        alike = (np.abs(np.log(tubes.Te[:, None] / known.tubes.Te)) < _NEAR_TE) & (
            np.arange(len(known.x)) >= first
        )
        there = known.variables.features(placed)
        apart = np.abs(known.predict(there)[0, :, None] - known.predict(known.x)[0])
        window = np.maximum(_NEAR_LEVEL * tolerance, known.level_sem)
        distances = known.distances(there)
        near = alike & known.measured & (distances < _NEAR) & (apart < window)
        weights = near / (
            np.maximum(known.level_sem, _EXACT * tolerance) ** 2 + (_HIDDEN_SLOPE * distances) ** 2
        )
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        stable = alike & known.stable & (known.distances(x) < _NEAR + MARGIN)
        below = known.threshold.excess(known.x)[0] > -4 * SHARP
        stray = _HIDDEN_SLOPE * np.linalg.norm(there - weights @ known.x, axis=1) * near.any(axis=1)
        return cls(known, tubes, weights, *known.threshold.excess(x), np.any(stable & below, axis=1), stray)

    @property
    def has_runs(self) -> Array:
        """Whether each tube has a run near it."""
        return np.asarray(self.weights.any(axis=1))

    @property
    def marginal(self) -> Array:
        """Whether each tube is nearer to the threshold than runs are made."""
        return np.asarray(self.excess < MARGIN)

    @property
    def fluxes(self) -> Fluxes:
        """The runs' pooled fluxes, scaled to each tube's temperature, or else the surrogate's."""
        known, predicted = self.known, self.known(self.tubes)
        weights = self.weights * np.divide.outer(
            known.variables.unit(self.tubes), known.variables.unit(known.tubes)
        )
        heat, sem = known.fluxes.heat @ weights.T, np.sqrt(known.fluxes.sem**2 @ weights.T**2)
        real = self.has_runs
        return Fluxes(
            np.where(real, heat, predicted.heat), np.where(real, sem, predicted.sem), real, predicted.outside
        )

    @property
    def reported(self) -> Fluxes:
        """The `fluxes`, with errors that allow for the way from the runs to each tube."""
        fluxes, shift = self.fluxes, np.linalg.norm(self._shift, axis=0) * (self.has_runs & ~self.marginal)
        return replace(fluxes, sem=np.hypot(fluxes.sem, fluxes.heat * np.hypot(shift, self.stray)))

    @property
    def _shift(self) -> Array:
        """The change in level and split that the surrogate predicts from the runs to each tube."""
        known, x = self.known, self.known.variables.features(self.tubes)
        return np.asarray(known.predict(x) - known.predict(known.x) @ self.weights.T)

    def states(self, targets: Array, tolerance: float) -> list[str]:
        """Return for each tube "matched", "threshold" or "unconfirmed"."""
        fluxes, total = self.fluxes, targets.sum(axis=0)
        slack = slack_of(targets, fluxes.sem, tolerance)
        error = fluxes.sem.sum(axis=0)
        close = self.stray * total <= np.maximum(tolerance / 4 * total, error)
        precise = close & (error <= 0.7 * tolerance * total)
        matched = self.has_runs & precise & (np.abs(fluxes.heat - targets) <= slack).all(axis=0)
        enough = self.has_runs & (fluxes.heat + slack >= targets).all(axis=0)
        bracketed = enough & self.stable_nearby & (self.excess > -2 * SHARP)
        others = np.where(self.marginal & bracketed, "threshold", "unconfirmed")
        return list(np.where(matched & (self.excess > MARGIN / 2), "matched", others).tolist())

    def errors(self) -> Array:
        """Return the standard errors of what `conditions` gives, (2, n)."""
        known, weights, x = self.known, self.weights, self.known.variables.features(self.tubes)
        moved = np.hypot(_SLOPE_ERROR * self._shift, self.stray)
        own = np.array([known.level_sem, np.full(len(known.x), known.split_noise)])
        errors = np.where(self.has_runs, np.sqrt(own**2 @ weights.T**2 + moved**2), known.errors(x))
        # Without a jump, the answer could lie anywhere up to the run above the threshold.
        errors[0] = np.where(self.marginal, np.hypot(self.doubt, MARGIN / 2), _CAUTION * errors[0])
        return errors

    def mismatch(self, tubes: Tubes, targets: Array) -> Array:
        """Vanish where the flux is the target, or at the threshold if it would be larger."""
        (level, split), excess = self._residuals(tubes, targets)
        return np.array([np.minimum(level, _STEEP * excess), split])

    def conditions(self, tubes: Tubes, targets: Array) -> Array:
        """Return what pins each tube down: its level or its excess over the threshold, and its split."""
        (level, split), excess = self._residuals(tubes, targets)
        return np.array([np.where(np.resize(self.marginal, len(tubes)), excess, level), split])

    @cached_property
    def _tangent(self) -> tuple[Array, Array, Array]:
        """Each tube's features, its level and split as the runs correct them, and the slopes of those."""
        known, x = self.known, self.known.variables.features(self.tubes)
        offsets = (known.y - known.predict(known.x)) @ self.weights.T
        return x, known.predict(x) + offsets, known.slopes(x)

    def _residuals(self, tubes: Tubes, targets: Array) -> tuple[Array, Array]:
        (here, responses, slopes), x = self._tangent, self.known.variables.features(tubes)
        moved = np.einsum("rnf,snf->rsn", slopes, x.reshape(-1, *here.shape) - here)
        found = (responses[:, None] + moved).reshape(2, -1)
        excess, doubt = self.known.threshold.excess(x)
        # A stable plasma carries nothing, so the answer keeps one error above the threshold.
        above = excess - np.minimum(doubt, SHARP)
        return found - self.known.variables.responses(tubes, targets), above
