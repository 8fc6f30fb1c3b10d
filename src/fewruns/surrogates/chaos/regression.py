"""An expansion by regression, with an error that refits keep honest."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.surrogates.calibration import folds, stretch_factor
from fewruns.surrogates.chaos.basis import Basis, Polynomials, keys, term_values
from fewruns.surrogates.chaos.bayes import MEAN_PRIOR, bayes_fit
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.lars import lars_fit
from fewruns.surrogates.chaos.system import Fit, System, ridge, solve
from fewruns.surrogates.chaos.tails import next_degree
from fewruns.surrogates.data import Data
from fewruns.threads import threads_for

FITTERS = {"bayes": bayes_fit, "lars": lars_fit}
_NAMES = {"bayes": "Bayesian", "lars": "least-angle regression"}
_MOST_EQUATIONS = 200_000
_MOST_LATER = 150  # runs that are enough to test a fit on
_EXPECTED = 1.4  # the usual stretch
_HEAVY_TAILS = 1.2  # much of an expansion's error lies in corners that few held-out runs reach
_SHARED = 1.15  # shrinkage errs the same way in many terms, which moments add up
_NEGLIGIBLE = 0.05  # terms that together come to this share of the error are dropped from predictions


def regress(data: Data, method: str) -> Expansion:
    """Fit one output."""
    equations = len(data) * (1 if data.gradient is None else 1 + data.z.shape[1])
    if len(data) < 3:
        raise InputError(f"an expansion needs at least 3 runs, but there are {len(data)}.")
    if equations > _MOST_EQUATIONS:
        raise InputError(
            f"an expansion takes at most {_MOST_EQUATIONS:,} values and derivatives, not {equations:,}. "
            "Use fewer runs."
        )
    system = _system(data)
    with threads_for(equations):
        constant = Fit(np.zeros((1, system.dimension), np.int8), np.array([MEAN_PRIOR]), 1e-60)
        fit = constant if data.constant else FITTERS[method](system)
        solution = solve(system.design(fit.terms), fit.prior, system.known + fit.noise, system.targets)
    squares = np.append(np.inf, solution.mean[1:] ** 2)
    order = np.argsort(squares)
    kept = np.sort(order[np.cumsum(squares[order]) > min(_NEGLIGIBLE * solution.left_out_error, 0.003) ** 2])
    coefficients = data.scale * solution.mean[kept]
    coefficients[0] += data.y.mean()
    basis = Basis(system.polynomials, fit.terms[kept])
    fit = _with_unseen(system, fit, solution.mean)
    return Expansion(data, basis, coefficients, Posterior(data, method, fit, basis, coefficients))


def _with_unseen(system: System, fit: Fit, coefficients: Array) -> Fit:
    """Add the next two degrees of each input that has few levels. No held-out run shows their error."""
    terms, prior = [fit.terms], [fit.prior]
    for axis in np.flatnonzero((system.highest > 0) & (system.highest < system.possible)):
        highest = system.highest[axis]
        first, decay = next_degree(np.bincount(fit.terms[:, axis], coefficients**2, highest + 1)[1:])
        for degree in range(highest + 1, min(highest + 2, system.possible[axis]) + 1) if first else ():
            terms.append((degree * np.eye(1, system.dimension, int(axis))).astype(np.int8))
            prior.append(np.array([first * decay ** (degree - highest - 1)]))
    return Fit(np.vstack(terms), np.concatenate(prior), fit.noise)


def _system(data: Data) -> System:
    return System(data, float(data.y.mean()), data.scale)


class Posterior:
    """The normal posterior of the coefficients, stretched to agree with cross-validation.

    Leaving a run out after the terms are chosen flatters many times over, so each fold repeats the whole
    fit. That happens on first use.
    """

    def __init__(self, data: Data, name: str, fit: Fit, basis: Basis, coefficients: Array) -> None:
        self._data, self._name, self._fit, self._basis = data, name, fit, basis
        self._coefficients = coefficients / data.scale
        self._all = Basis(basis.polynomials, fit.terms)
        self.method = _NAMES[name]

    @cached_property
    def _root(self) -> Array:
        """R such that the coefficients' covariance is Rᵀ R."""
        system, deviations = _system(self._data), np.sqrt(self._fit.prior)
        scaled = (
            system.design(self._fit.terms) * deviations[:, None] / np.sqrt(system.known + self._fit.noise)
        )
        return ridge(scaled, system.targets)[0] * deviations

    @property
    def _misfit(self) -> float:
        """Beside known errors, fitted noise is what the terms miss. Without them, a part of it may be."""
        return self._fit.noise * (0.3 if self._data.sem is None else 1.0)

    @property
    def _whole_variance(self) -> float:
        """The mean posterior variance under independent inputs, before it is stretched."""
        return float(np.sum(self._root**2)) + self._misfit

    def _test(self, runs: Data) -> Array:
        """Return each equation of other runs: its residual, the variances of model and noise, and value."""
        system = System(runs, 0.0, self._data.scale)
        residuals = system.targets - self._coefficients @ system.design(self._basis.terms)
        model = np.sum((self._root @ system.design(self._fit.terms)) ** 2, axis=0) + self._misfit
        return np.array([residuals, model, system.known + self._fit.noise - self._misfit, system.targets])

    @cached_property
    def _tests(self) -> list[tuple[Array, Array]]:
        """The rows that each refit left out, and their `_test` in this fit's units."""
        data, found = self._data, []
        for out in folds(data):
            refit: Any = regress(data[~out], self._name).doubt
            ratio = refit._data.scale / data.scale
            found.append(
                (np.flatnonzero(out), refit._test(data[out]) * ratio ** np.array([[1], [2], [2], [1]]))
            )
        return found

    @property
    def held_out(self) -> tuple[Array, ...]:
        """The rows that refits left out, with their residuals and the variances of model and noise."""
        rows = np.concatenate([rows for rows, _ in self._tests])
        return rows, *self._tested_values[:3]

    @property
    def _tested_values(self) -> Array:
        return np.hstack([test[:, : len(rows)] for rows, test in self._tests])

    def tests(self) -> Array | None:
        if not self._tests:
            return None
        residuals, _, noise, values = self._tested_values
        return np.array([values, residuals, np.sqrt(noise)])

    @cached_property
    def stretch(self) -> float:
        """The factor on every posterior deviation."""
        if self._data.constant:
            return 1.0
        factor = _EXPECTED
        if self._tests:
            residuals, model, noise = np.hstack([test[:3] for _, test in self._tests])
            # One refit that was sure and wrong must not stretch the error beyond all that was seen.
            # It acts on the unseen degrees too, whose variance the tests do not hold.
            unseen = (self._fit.terms > _system(self._data).highest).any()
            variance = max(np.mean(model), self._whole_variance if unseen else 0.0)
            most = 1.5 * math.sqrt(np.mean(residuals**2) / variance)
            factor = min(stretch_factor(residuals, model, noise, expected=_EXPECTED), most)
        return _HEAVY_TAILS * max(factor, 0.8)

    @cached_property
    def square_error(self) -> float:
        inputs = self._data.inputs
        if self._data.constant and not self._data.errors.any():
            return 0.0
        if inputs.correlation is not None:
            return float(self.variance(inputs.standardise(inputs.sample(1024))).mean())
        return self.stretch**2 * self._whole_variance

    @property
    def noise_variance(self) -> float:
        data = self._data
        return self._fit.noise if data.sem is None else float(np.mean((data.sem / data.scale) ** 2))

    def variance(self, z: Array) -> Array:
        shares = self._root @ term_values(self._all.table(z), self._fit.terms)
        return np.asarray(self.stretch**2 * (np.sum(shares**2, axis=0) + self._misfit))

    def errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self._fit.terms, self.stretch * rng.standard_normal((count, len(self._root))) @ self._root

    def moment_errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        errors = _SHARED * self.errors(count, rng)[1]
        centre = np.zeros(errors.shape[1])
        centre[np.isin(keys(self._fit.terms), keys(self._basis.terms))] = self._coefficients
        groups, changes = self._all.groups, self._all.by_group(errors * (2 * centre + errors))
        # What the terms miss may lie with any input, alone or in company.
        dimension = groups.shape[1]
        missed = self.stretch**2 * self._misfit * rng.dirichlet(np.full(dimension + 1, 1 / dimension), count)
        anywhere = np.vstack([np.eye(dimension, dtype=bool), np.ones(dimension, bool)])
        return errors[:, 0], np.vstack([groups, anywhere]), np.hstack([changes, missed])

    def inflation(self) -> float:
        return 0.0  # the prior has shrunk the coefficients already

    def refit(self, data: Data) -> Expansion:
        return regress(data, self._name)

    def of_first(self, count: int) -> Expansion:
        """Return an expansion of the first runs alone. Later ones test it, which saves it all its folds."""
        expansion = self.refit(self._data[:count])
        posterior: Any = expansion.doubt
        later = np.arange(count, len(self._data))[:_MOST_LATER]
        posterior._tests = [(later, posterior._test(self._data[later]))]
        return expansion

    def state(self) -> dict[str, Any]:
        fit = self._fit
        return {
            "method": self._name,
            "candidates": fit.terms,
            "prior": fit.prior,
            "noise": fit.noise,
            "stretch": self.stretch,
        }

    @classmethod
    def restore(cls, data: Data, state: dict[str, Any]) -> Expansion:
        """Rebuild an expansion from its runs and its `state`."""
        basis = Basis(Polynomials(data.inputs), state["terms"])
        fit = Fit(state["candidates"], state["prior"], state["noise"])
        posterior = cls(data, state["method"], fit, basis, state["coefficients"])
        posterior.stretch = state["stretch"]
        return Expansion(data, basis, state["coefficients"], posterior)
