"""Inputs of one sign, seen through their logarithm."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.distribution import Distribution, moments_of
from fewruns.inputs.joint import Inputs

_REACH = 4.0  # normal scores within which an input must keep its sign
_LEAST_RATIO = 1.2  # between the ends of that range; over less, the logarithm is as good as straight


class InLogarithm(Distribution):
    """The same distribution, whose standard variable is the logarithm of its size.

    Nearer to zero than the input is likely to come, the logarithm goes on as a straight line.
    """

    def __init__(self, of: Distribution, nearest: float) -> None:
        self._of, self._nearest = of, nearest
        super().__init__(of.parameters, of.size)

    def at_score(self, scores: Array) -> Array:
        return self._of.at_score(scores)

    def _logarithm(self, values: Array) -> Array:
        ratio = values / self._nearest
        return np.asarray(np.log(np.maximum(ratio, 1)) + np.minimum(ratio - 1, 0))

    def shortfall(self, values: Array) -> Array:
        """Return how far that straight line lies from the true logarithm."""
        ratio = np.clip(values / self._nearest, 1e-3, 1)
        return np.asarray(ratio - 1 - np.log(ratio))

    @cached_property
    def _standard(self) -> tuple[float, float]:
        values, weights = self._measure()
        return moments_of(self._logarithm(values), weights)

    @property
    def affine(self) -> None:
        return None

    def standardise(self, values: Array) -> Array:
        return (self._logarithm(values) - self._standard[0]) / self._standard[1]

    def stretch(self, values: Array) -> Array:
        return np.asarray(self._standard[1] * self._nearest * np.maximum(values / self._nearest, 1))


def in_logarithms(inputs: Inputs) -> Inputs | None:
    """Return the same inputs with each that has one sign standardised in its logarithm; None if none has."""
    if "_in_logarithms" not in vars(inputs):
        seen = {id(each): _seen(each) for each in {id(each): each for each in inputs.marginals}.values()}
        view = copy.copy(inputs)
        view.marginals = tuple(seen[id(each)] for each in inputs.marginals)
        vars(view).pop("_affine", None)
        changed = any(isinstance(each, InLogarithm) for each in view.marginals)
        vars(inputs)["_in_logarithms"] = view if changed else None
    return vars(inputs)["_in_logarithms"]  # type: ignore[no-any-return]


def _seen(distribution: Distribution) -> Distribution:
    if distribution.discrete or distribution.affine is None:
        return distribution
    ends = np.where(
        np.isfinite(distribution.support),
        distribution.support,
        distribution.at_score(np.array([-_REACH, _REACH])),
    )
    near, far = sorted(ends.tolist(), key=abs)
    return InLogarithm(distribution, near) if near and far / near > _LEAST_RATIO else distribution
