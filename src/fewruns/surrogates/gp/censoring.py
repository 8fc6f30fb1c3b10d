"""Runs at a floor or a ceiling say only that the latent response lies beyond it (Tobin's censoring).

Expectation propagation (Minka; Rasmussen and Williams, section 3.6) replaces each such run by the normal
observation that tells a process as much. So the latent response passes smoothly through a threshold.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.data import Data
from fewruns.surrogates.gp.likelihood import JITTER, KERNELS, Model

_SWEEPS, _DAMPING = 30, 0.6
_SETTLED = 0.01  # a sweep that moves no posterior mean by this many of its deviations is the last
_LEAST_SHARE = 1e-6  # of a variance, that an observation may remove or leave


@dataclass(frozen=True)
class Observations:
    """Latent `values` with their `variances`, and what to add to a log evidence that takes all as normal."""

    values: Array
    variances: Array
    log_evidence: float = 0.0


def censored_sides(data: Data, model: Model) -> Array:
    """Return −1 for a run whose latent response may lie anywhere below its value, +1 above, and else 0."""
    return data.at_limits(data) * np.sign(model.warp.unit) if model.censored else np.zeros(len(data))


def observations(model: Model, z: Array, values: Array, variances: Array, sides: Array) -> Observations:
    """Return the normal observations that stand for latent runs, of which some are censored."""
    from scipy.special import erfcx, log_ndtr

    if not (censored := sides != 0).any():
        return Observations(values, variances)
    prior_mean, prior = _given_the_others(model, z, values, variances, censored)
    side, limit = sides[censored], values[censored] - prior_mean
    precision, shift, mean = np.zeros((3, len(limit)))
    variance = prior.diagonal()
    for _ in range(_SWEEPS):
        # Each run's cavity, which is what all others say of it, is cut off at the limit.
        cavity = variance / np.maximum(1 - variance * precision, _LEAST_SHARE)
        centre, deviation = mean + cavity * (precision * mean - shift), np.sqrt(cavity)
        score = np.clip(side * (centre - limit) / deviation, -1e3, 30)
        hazard = math.sqrt(2 / math.pi) / erfcx(-score / math.sqrt(2))
        share = np.clip(hazard * (hazard + score), _LEAST_SHARE, 1 - _LEAST_SHARE)
        own = share / (cavity * (1 - share))
        precision += _DAMPING * (own - precision)
        shift += _DAMPING * (own * (centre + side * deviation / (hazard + score)) - shift)
        weights = np.linalg.solve(prior + np.diag(1 / precision), prior)
        before, mean = mean, weights.T @ (shift / precision)
        variance = np.maximum(weights.diagonal() / precision, 1e-300)
        if (np.abs(mean - before) < _SETTLED * np.sqrt(variance)).all():
            break
    spread = cavity + 1 / precision
    normal = -0.5 * ((shift / precision - centre) ** 2 / spread + np.log(2 * math.pi * spread))
    values, variances = values.copy(), variances.copy()
    values[censored] = prior_mean + shift / precision
    variances[censored] += 1 / precision
    return Observations(values, variances, float(np.sum(log_ndtr(score) - normal)))


def _given_the_others(
    model: Model, z: Array, values: Array, variances: Array, censored: Array
) -> tuple[Array, Array]:
    """Return the censored runs' mean and covariance, given the other runs alone."""
    from fewruns.surrogates.gp import kernels

    points, count = model.points(z), len(z)
    whole, columns = np.empty((count, count)), np.ascontiguousarray(points.T)
    kernels.fill_cross(
        KERNELS.index(model.kernel), model.offset, points, columns, whole, np.empty((1, count))
    )
    whole = model.amplitude * whole + np.diag(
        variances + model.noise + 100 * JITTER * count * model.amplitude
    )
    cross = whole[~censored][:, censored]
    weights = np.linalg.solve(whole[~censored][:, ~censored], cross)
    return values[~censored] @ weights, whole[censored][:, censored] - cross.T @ weights
