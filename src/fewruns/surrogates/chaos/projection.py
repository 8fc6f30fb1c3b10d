"""Spectral projection on a Gauss grid, as in Yudin et al., with an estimate of what the grid cannot see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.calibration import Factor, HeldOut
from fewruns.surrogates.chaos.basis import Basis, Polynomials
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.regression import plain_warp, regress
from fewruns.surrogates.chaos.tails import SLOWEST_DECAY, next_degree
from fewruns.surrogates.data import Data
from fewruns.surrogates.predictive import Calibration
from fewruns.surrogates.warp import Warp

_DECAY_DOUBT = 0.9  # deviation of the log of the decay that is extrapolated
_ODD_CHANCE, _ODD_DECAY = 0.15, 0.35  # that the degrees on the grid mislead, and the decay if they do
_NOISY_VALUES = 1 << 22  # drawn at once


class Grid:
    """A full tensor grid, found among the runs in any order."""

    def __init__(self, inputs: Inputs, z: Array) -> None:
        levels = [np.unique(column.round(6), return_index=True, return_inverse=True) for column in z.T]
        self.shape = tuple(len(nodes) for nodes, _, _ in levels)
        complete = math.prod(self.shape) == len(z) and max(self.shape) < 64 and inputs.correlation is None
        places: Any = np.ravel_multi_index([place for _, _, place in levels], self.shape) if complete else []
        if len(np.unique(places)) != len(z):
            raise InputError(
                "projection needs independent inputs and one run at each point of a full grid, such as "
                'inputs.grid(order) gives. For other runs, use method="bayes".'
            )
        self.order = np.argsort(places)
        polynomials = Polynomials(inputs)
        self.basis = Basis(polynomials, np.indices(self.shape, np.int8).reshape(len(self.shape), -1).T.copy())
        table = self.basis.table(z).reshape(-1, *z.T.shape)
        # On Gauss nodes these inverses are the polynomials times the weights: the projection's quadrature.
        self.transforms = [
            np.linalg.inv(table[: len(first), axis, first].T) for axis, (_, first, _) in enumerate(levels)
        ]
        # An input that takes no other values than the grid's has no terms beyond it.
        self.open = polynomials.highest >= self.shape

    def project(self, values: Array, transforms: Sequence[Array] | None = None) -> Array:
        """Return the coefficients (…, terms) of values (…, runs)."""
        result = values[..., self.order].reshape(-1, len(self.order))
        for transform in transforms or self.transforms:
            result = (transform @ result.reshape(len(result), len(transform), -1)).swapaxes(1, 2)
        return result.reshape(values.shape)


def project(data: Data, grid: Grid) -> Expansion:
    """Fit one output. It needs its whole grid, so no run can be held out to calibrate it."""
    latent = (warp := plain_warp(data)).latent_data(data)
    coefficients = np.zeros(len(data)) if data.constant else grid.project(latent.y)
    expansion = Expansion(data, warp, grid.basis, coefficients, Truncation(latent, grid, coefficients))
    expansion.held_out, expansion.calibration = HeldOut.joined([]), Calibration(Factor())
    return expansion


class Truncation:
    """The runs' noise, carried exactly, and the degrees beyond the grid, extrapolated from those on it.

    With k nodes, degree k vanishes on the grid, and degree k + j poses as degree k − j.
    """

    method = "projection"
    nugget = 0.0

    def __init__(self, latent: Data, grid: Grid, coefficients: Array) -> None:
        self._grid, self._coefficients, self._errors = grid, np.append(0, coefficients[1:]), latent.errors

    @cached_property
    def _noise(self) -> Array:
        """The variance that noise gives each coefficient."""
        return self._grid.project(self._errors**2, [transform**2 for transform in self._grid.transforms])

    @cached_property
    def _spectra(self) -> list[Array]:
        """For each input, the variance in each of its degrees. Degree 0 holds the other inputs'."""
        squares = (self._coefficients**2 - self._noise).reshape(self._grid.shape)
        return [
            np.maximum(np.moveaxis(squares, axis, 0).reshape(size, -1).sum(axis=1), 0)
            for axis, size in enumerate(squares.shape)
        ]

    @cached_property
    def _cases(self) -> Array:
        """(2, 2, inputs): the variance in the first degree beyond the grid, and the decay from there on.

        The first case extrapolates the degrees that the grid shows. The second is that of an odd function,
        such as one that saturates: three nodes cannot tell it from a straight line, whatever the second
        degree is. On two nodes an even function looks flat, so no input counts for less than the average.
        """
        spectra = [each[1:] for each in self._spectra]
        usual = np.array([next_degree(each) for each in spectra]).T
        average = np.mean([each.sum() for each in spectra])
        worst = [
            (_ODD_DECAY * (each[0] if len(each) == 2 else average), _ODD_DECAY)
            if 0 < len(each) < 3
            else (0, 0)
            for each in spectra
        ]
        cases = np.array([usual, np.maximum(usual, np.transpose(worst))])
        cases[:, 0] *= self._grid.open
        return cases

    def _drawn_tails(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw the variance in each input's first degree beyond the grid, and the decay from there on."""
        first, decay = np.moveaxis(
            self._cases[(rng.permutation(count) < _ODD_CHANCE * count).astype(int)], 1, 0
        )
        luck = np.exp(_DECAY_DOUBT * rng.standard_normal((count, 1)))
        return first * luck, np.minimum(decay * np.sqrt(luck), SLOWEST_DECAY)

    @cached_property
    def _beyond(self) -> Array:
        """For each input, the expected square error that the degrees beyond the grid cause."""
        first, decay = np.moveaxis(self._cases, 1, 0)
        return np.asarray([1 - _ODD_CHANCE, _ODD_CHANCE] @ (first * (1 + decay) / (1 - decay)))

    def variance(self, z: Array) -> Array:
        grid = self._grid
        table = grid.basis.polynomials.table(z, max(grid.shape)).reshape(-1, *z.T.shape)
        unseen = table[grid.shape, np.arange(len(grid.shape))] ** 2
        # The weight of a run's noise is the product of its Lagrange polynomials.
        noise = np.broadcast_to((self._errors**2)[grid.order], (len(z), len(grid.order)))
        for axis, transform in enumerate(grid.transforms if self._errors.any() else ()):
            lagrange = table[: len(transform), axis].T @ transform
            noise = np.einsum("nk,nkr->nr", lagrange**2, noise.reshape(len(z), len(transform), -1))
        return np.asarray(self._beyond @ (0.3 + 0.7 * unseen) + noise[:, 0])

    def _noisy(self, count: int, rng: np.random.Generator) -> Array:
        return self._grid.project(self._errors * rng.standard_normal((count, len(self._errors))))

    def errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        grid, (first, decay) = self._grid, self._drawn_tails(count, rng)
        beyond = np.diag(grid.shape).astype(np.int8)[grid.open]
        unseen = (np.sqrt(first * (1 + decay) / (1 - decay)) * rng.standard_normal(first.shape))[:, grid.open]
        aliased = self._noisy(count, rng)
        aliased[:, 0] += self._aliases(count, rng)[0]
        return np.vstack([grid.basis.terms, beyond]), np.hstack([aliased, unseen])

    def _aliases(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw what the degrees beyond the grid do to the mean, and to each input's variance."""
        first, decay = self._drawn_tails(count, rng)
        mean, variances = np.zeros(count), first / (1 - decay)
        for axis, spectrum in enumerate(self._spectra):
            posing = first[:, axis, None] * decay[:, axis, None] ** np.arange(len(spectrum), 0, -1)
            shifts = np.sqrt(posing) * rng.standard_normal(posing.shape)
            mean += shifts[:, 0]
            variances[:, axis] += np.sum(shifts[:, 1:] * (2 * np.sqrt(spectrum[1:]) + shifts[:, 1:]), axis=1)
        return mean, variances

    def moment_errors(self, factors: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        basis, count = self._grid.basis, len(factors)
        mean, by_input = self._aliases(count, rng)
        # An input's share goes to its groups as their variance does, and a little to each.
        shares = basis.groups.T * (basis.by_group(self._coefficients**2) + 1e-300)
        shares /= shares.sum(axis=1, keepdims=True)
        variances = by_input @ (0.8 * shares + 0.2 * basis.groups.T / basis.groups.sum(axis=0)[:, None])
        if self._errors.any():
            for rows in np.array_split(np.arange(count), -(-count * len(self._errors) // _NOISY_VALUES)):
                noise = self._noisy(len(rows), rng)
                mean[rows] += noise[:, 0]
                variances[rows] += basis.by_group(noise * (2 * self._coefficients + noise) - self._noise)
        return mean, basis.groups, variances

    def inflation(self) -> Array:
        return self._noise

    def refit(self, data: Data, warp: Warp | None) -> Expansion:
        return regress(data, "bayes", warp)

    def state(self) -> dict[str, Any]:
        return {"method": self.method}
