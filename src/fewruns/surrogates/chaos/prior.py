"""How large the coefficient of a term is likely to be, learnt from the other terms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.chaos.basis import HIGHEST_DEGREE, slots_of

_LOG_FACTORIAL = np.append(0, np.cumsum(np.log(np.arange(1, 64 * HIGHEST_DEGREE))))
# Precisions of the parameters: level, degree, number of inputs and two factorials; then each input's own.
_SHARED = (0.02, 0.1, 0.4, 1.0, 1.0)
_OWN_DECAY, _OWN_LEVEL, _OWN_DEGREE = 1.2, 1.2, 1.5
_LARGEST_STEP = 3.0  # in the log variance of any term that the runs have a say in


class Features(NamedTuple):
    """A sparse matrix, as the columns and the values of each row."""

    columns: Array
    values: Array


class DecayModel:
    """The log variance of a coefficient, linear in features of its term.

    All inputs share a decay with total degree and with the number of inputs involved. Each input adds
    its own decay, its own level, and an offset for each of its degrees, which learns even and odd.
    """

    def __init__(self, unordered: Array) -> None:
        self._dimension = dimension = len(unordered)
        self._unordered = unordered
        self._degrees = 12 if dimension <= 30 else 6 if dimension <= 120 else 0
        own = [_OWN_DECAY, _OWN_LEVEL] + [_OWN_DEGREE] * self._degrees
        self._precision = np.append(_SHARED, np.repeat(own, dimension))
        self._usual = np.zeros(len(self._precision))
        self._usual[:2] = 2 - np.log(dimension), -2
        self._parameters = self._usual.copy()

    def features(self, terms: Array) -> Features:
        """Describe terms."""
        degree, axis = np.divmod(slots_of(terms), self._dimension)
        degree = np.where(self._unordered[axis], np.minimum(degree, 1), degree)
        present, total = degree > 0, degree.sum(axis=1)
        shared = [
            np.ones(len(terms)),
            total,
            present.sum(axis=1),
            _LOG_FACTORIAL[total],
            _LOG_FACTORIAL[degree].sum(axis=1),
        ]
        own = len(_SHARED) + axis
        columns = [
            np.broadcast_to(np.arange(len(_SHARED)), (len(terms), len(_SHARED))),
            own,
            own + self._dimension,
        ]
        values = [np.column_stack(shared), degree, present]
        if self._degrees:
            parity = np.where(degree > self._degrees, self._degrees - degree % 2, degree)
            columns.append(own + (1 + np.maximum(parity, 1)) * self._dimension)
            values.append(present)
        return Features(np.hstack(columns), np.hstack(values).astype(float))

    def variances(self, features: Features) -> Array:
        """Return the likely variance of each term's coefficient."""
        return np.asarray(np.exp(np.clip(_apply(features, self._parameters), -70, 2)))

    def discount_interactions(self, log_factor: float) -> None:
        """Make each further input in a term less likely by this factor."""
        for parameters in (self._parameters, self._usual):
            parameters[[0, 2]] += log_factor, -log_factor

    def learn(self, features: Features, squares: Array, determined: Array, trust: float) -> None:
        """Take a Newton step, with coefficients that are Student's t of `trust` degrees of freedom."""
        from scipy.linalg.lapack import dposv

        from fewruns.surrogates.chaos.kernels import normal_equations

        likely = trust * self.variances(features)
        share, count = likely / (squares + likely), determined + trust
        curvature = np.maximum(count * share * (1 - share), determined * trust / count)
        matrix, gradient = normal_equations(*features, curvature, count * share - trust, len(self._precision))
        matrix.flat[:: len(matrix) + 1] += self._precision
        step = dposv(matrix.T, gradient + self._precision * (self._parameters - self._usual), overwrite_a=1)[
            1
        ]
        largest = np.abs(_apply(features, step))[determined > 0.01].max(initial=0)
        self._parameters -= step / max(1, largest / _LARGEST_STEP)


def _apply(features: Features, parameters: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", features.values, parameters[features.columns]))
