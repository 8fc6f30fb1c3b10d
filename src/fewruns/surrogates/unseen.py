"""What runs cannot show: levels beyond them, regions where they fail, and inputs never varied together.

No residual tells of these, so each adds a term to the predictive distribution: a known shape, in the output's
own units, times an unknown standard normal number.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.choice import Choice
from fewruns.inputs.joint import Inputs
from fewruns.inputs.logarithm import InLogarithm
from fewruns.surrogates.data import Data

_EXTREME_RUNS = 4  # on each side
_ONSET, _GROWTH = 8, 4  # a tail's error grows as these powers: up to the last run, and beyond
_STRAIGHT = 0.003  # a relative error at the smallest runs from which a logarithm may be bending towards zero
_WIDEST_GAP = 3.5  # in the log of a prediction; more would let a normal input's far tail swamp the variance
_MOST_PAIRS = 200


@dataclass(frozen=True)
class Tail:
    """One `side` of an output, +1 or −1. Its most extreme runs were `missed` by so much when left out.

    The last of them lay `known` from the `median`. A prediction's error reaches that size there, and grows
    on until all of a further overshoot is error. Their latent posterior had this `variance`; next to a run,
    which has far less, the error fades.
    """

    side: int
    median: float
    known: float
    missed: float
    variance: float = 0.0

    def __call__(self, predicted: Array) -> Array:
        distance = np.maximum(self.side * (predicted - self.median), 0)
        ratio = np.minimum(distance / self.known, 1e9)
        growing = self.missed * ratio ** np.where(ratio < 1, _ONSET, _GROWTH)
        return np.asarray(np.minimum(growing, self.missed + np.maximum(distance - self.known, 0)))


def tails(y: Array, rows: Array, residuals: Array, noise: Array, variances: Array) -> list[Tail]:
    """Judge both sides of outputs `y` by the residuals, noise and variances of the `rows` left out."""
    found, median = [], float(np.median(y))
    for side in (1, -1) if len(rows) else ():
        distance = side * (y - median)
        extreme = np.argsort(-distance[rows])[:_EXTREME_RUNS]
        if (known := float(distance.max())) > 0:
            square = np.mean((residuals[extreme] / known) ** 2 - (noise[extreme] / known) ** 2)
            missed = known * float(np.sqrt(max(float(square), 0)))
            found.append(Tail(side, median, known, missed, float(np.mean(variances[extreme]))))
    return found


def towards_zero(predicted: Array, smallest: float, missed: float) -> Array:
    """Return how far a logarithm's prediction lies from its tangent at the `smallest` run, below that run.

    An output that keeps its sign in every run may still cross zero, as a margin does. A logarithm would hide
    that, unless it has proved exact on the smallest runs, which it `missed` by so much.
    """
    ratio = np.maximum(np.clip(predicted, min(smallest, 0.0), max(smallest, 0.0)) / smallest, 1e-3)
    return np.asarray(min(abs(missed / smallest) / _STRAIGHT, 1.0) * smallest * (ratio - 1 - np.log(ratio)))


def nearer_to_zero(scaled: Inputs, points: Array) -> Array:
    """Return the share by which a fit in inputs' logarithms may be off nearer to zero than those reach.

    The response is taken to go as their inverse square, at worst.
    """
    columns = zip(scaled.marginals, points[:, scaled.varying].T, strict=True)
    gap = sum(each.shortfall(values) for each, values in columns if isinstance(each, InLogarithm))
    return np.asarray(np.expm1(np.minimum(2 * gap, _WIDEST_GAP)))


def chance_of_success(z: Array, succeeded: Array, failed: Array) -> Array:
    """Return the share of good runs near each standard point, the nearest counting by far the most."""
    if not len(failed):
        return np.ones(len(z))
    squares = _squares(z, succeeded, failed)
    weights = (squares.min(axis=1, keepdims=True) / squares) ** 3
    return np.asarray(weights[:, : len(succeeded)].sum(axis=1) / weights.sum(axis=1))


def _squares(z: Array, succeeded: Array, failed: Array) -> Array:
    """Return square distances to all runs. Inputs along which the failures stand apart count for more."""
    from scipy.spatial.distance import cdist

    apart = np.abs(failed.mean(axis=0) - succeeded.mean(axis=0)) + 0.15
    return np.asarray(
        np.maximum(cdist(z * apart, np.vstack([succeeded, failed]) * apart, "sqeuclidean"), 1e-9)
    )


def of_a_region(succeeded: Array, failed: Array) -> Array:
    """Return the failed standard points that are no accident: next to another, or beyond all good ones."""
    if not len(failed):
        return failed
    squares = _squares(failed, succeeded, failed)
    np.fill_diagonal(squares[:, len(succeeded) :], np.inf)
    beyond = ((failed < succeeded.min(axis=0)) | (failed > succeeded.max(axis=0))).any(axis=1)
    return np.asarray(failed[beyond | (squares.argmin(axis=1) >= len(succeeded))])


def pairs_never_varied(data: Data) -> tuple[Sequence[tuple[int, int]], Array]:
    """Return the pairs of inputs that no run has both away from their base values, and those values."""
    ordered = np.sort(data.z, axis=0)
    if not (ordered[1:] == ordered[:-1]).any():
        return [], np.zeros(data.z.shape[1])
    counted = (np.unique(column, return_counts=True) for column in data.z.T)
    base = np.array([values[counts.argmax()] for values, counts in counted])
    moved = (data.z != base).astype(float)
    never = zip(*np.nonzero(np.triu(moved.T @ moved == 0, 1)), strict=True)
    return [(int(one), int(other)) for one, other in itertools.islice(never, _MOST_PAIRS)], base


def values_never_run(data: Data) -> list[tuple[int, float]]:
    """Return the values of choices that no run has, each as its axis and its standard variable."""
    choices = [(axis, each) for axis, each in enumerate(data.inputs.marginals) if isinstance(each, Choice)]
    return [
        (axis, level)
        for axis, each in choices
        for level in each.levels
        if not np.isclose(data.z[:, axis], level).any()
    ]


def between_two_levels(data: Data) -> list[tuple[int, float, float]]:
    """Return each continuous input that has only two levels, with those, if the output is never seen to vary.

    x² is the same at −1 and 1. A fit that varies has its own doubt about the degrees beyond its grid.
    """
    if not (data.constant and data.y.any()):
        return []
    levels = [np.unique(column) for column in data.z.T]
    pairs = enumerate(zip(levels, data.inputs.marginals, strict=True))
    return [(axis, own[0], own[1]) for axis, (own, each) in pairs if len(own) == 2 and not each.discrete]
