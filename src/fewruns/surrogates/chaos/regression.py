"""An expansion by regression, on the scales that suit the runs best."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.inputs.logarithm import in_logarithms
from fewruns.surrogates.chaos.basis import Basis, Polynomials, keys, term_values
from fewruns.surrogates.chaos.bayes import MEAN_PRIOR, bayes_fit
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.lars import lars_fit
from fewruns.surrogates.chaos.system import Fit, System, ridge, solve
from fewruns.surrogates.chaos.tails import next_degree
from fewruns.surrogates.data import Data
from fewruns.surrogates.warp import Warp
from fewruns.threads import threads_for

FITTERS = {"bayes": bayes_fit, "lars": lars_fit}
_NAMES = {"bayes": "Bayesian", "lars": "least-angle regression"}
_MOST_EQUATIONS = 200_000
_NEGLIGIBLE = 0.05  # terms that together come to this share of the error are dropped from predictions
_EXACT = 1e-6  # an error under this is not worth the closed forms that a warp would cost
_DECISIVE = 3.0  # log evidence by which another scale must win (Kass and Raftery's "strong")
_MOST_TO_CHOOSE = 400  # runs that decide the scales


@dataclass(frozen=True)
class _Candidate:
    """A fit on one pair of scales, with the log `evidence` of the outputs in their own units."""

    expansion: Expansion
    evidence: float
    error: float


def regress(data: Data, method: str, warp: Warp | None = None) -> Expansion:
    """Fit one output on the scales of a `warp`. Without one, the Bayesian fit's evidence decides."""
    equations = len(data) * (1 if data.gradient is None else 1 + data.z.shape[1])
    if len(data) < 3:
        raise InputError(f"an expansion needs at least 3 runs, but there are {len(data)}.")
    if equations > _MOST_EQUATIONS:
        raise InputError(
            f"an expansion takes at most {_MOST_EQUATIONS:,} values and derivatives, not {equations:,}. "
            "Use fewer runs."
        )
    with threads_for(equations):
        if warp is not None or method != "bayes" or data.constant:
            return _fitted(data, method, warp or plain_warp(data)).expansion
        few = data[np.random.default_rng(0).permutation(len(data))[:_MOST_TO_CHOOSE]]
        best = _best_scales(few if len(few) < len(data) else data, data).expansion
        return best if best.data is data else _fitted(data, method, best.warp).expansion


def plain_warp(data: Data) -> Warp:
    """Return the warp that only standardises."""
    return Warp.standardising("none", data)


def _best_scales(data: Data, whole: Data) -> _Candidate:
    """Choose among scales as Box and Cox do: by the likelihood of the outputs, Jacobian included."""
    kinds = [kind for kind in Warp.kinds_for(whole) if kind != "sqrt"]
    scales = [
        (kind, logs) for kind in kinds for logs in (False, True)[: 1 + bool(in_logarithms(data.inputs))]
    ]
    best = _fitted(data, "bayes", plain_warp(whole))
    handicap = _DECISIVE
    for kind, log_inputs in scales[1:] if best.error > _EXACT else ():
        other = _fitted(data, "bayes", Warp.standardising(kind, whole, log_inputs=log_inputs))
        if other.evidence > best.evidence + handicap and other.error < best.error:
            best, handicap = other, 0.0
    return best


def _fitted(data: Data, method: str, warp: Warp) -> _Candidate:
    latent = warp.latent_data(data)
    system = System(latent)
    constant = Fit(np.zeros((1, system.dimension), np.int8), np.array([MEAN_PRIOR]), 1e-60)
    fit = constant if data.constant else FITTERS[method](system)
    solution = solve(system.design(fit.terms), fit.prior, system.known + fit.noise, system.targets)
    squares = np.append(np.inf, solution.mean[1:] ** 2)
    order = np.argsort(squares)
    kept = np.sort(order[np.cumsum(squares[order]) > min(_NEGLIGIBLE * solution.left_out_error, 0.003) ** 2])
    basis, coefficients = Basis(system.polynomials, fit.terms[kept]), solution.mean[kept]
    posterior = Posterior(latent, method, _with_unseen(system, fit, solution.mean), basis, coefficients)
    slopes = np.abs(warp.slope(latent.y)) / data.scale
    left_out = warp.backward(latent.y - (solution.weights / solution.precision)[: len(data)])
    return _Candidate(
        Expansion(data, warp, basis, coefficients, posterior),
        solution.log_evidence - len(system.targets) * float(np.log(slopes).mean()),
        float(np.sqrt(np.mean(((left_out - data.y) / data.scale) ** 2))),
    )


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


class Posterior:
    """The normal posterior of the coefficients, given runs on the `latent` scales."""

    def __init__(self, latent: Data, name: str, fit: Fit, basis: Basis, coefficients: Array) -> None:
        self._latent, self._name, self._fit, self._basis = latent, name, fit, basis
        self._coefficients, self._all = coefficients, Basis(basis.polynomials, fit.terms)
        self.method, self.nugget = _NAMES[name], fit.noise

    @cached_property
    def _root(self) -> Array:
        """R such that the coefficients' covariance is Rᵀ R."""
        system, deviations = System(self._latent), np.sqrt(self._fit.prior)
        scaled = (
            system.design(self._fit.terms) * deviations[:, None] / np.sqrt(system.known + self._fit.noise)
        )
        return ridge(scaled, system.targets)[0] * deviations

    def variance(self, z: Array) -> Array:
        return np.asarray(
            np.sum((self._root @ term_values(self._all.table(z), self._fit.terms)) ** 2, axis=0)
        )

    def errors(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self._fit.terms, rng.standard_normal((count, len(self._root))) @ self._root

    def moment_errors(self, factors: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        errors = factors[:, None] * self.errors(len(factors), rng)[1]
        centre = np.zeros(errors.shape[1])
        centre[np.isin(keys(self._fit.terms), keys(self._basis.terms))] = self._coefficients
        return errors[:, 0], self._all.groups, self._all.by_group(errors * (2 * centre + errors))

    def inflation(self) -> float:
        return 0.0  # the prior has shrunk the coefficients already

    def refit(self, data: Data, warp: Warp | None) -> Expansion:
        return regress(data, self._name, warp)

    def state(self) -> dict[str, Any]:
        fit = self._fit
        return {"method": self._name, "candidates": fit.terms, "prior": fit.prior, "noise": fit.noise}

    @classmethod
    def restore(cls, data: Data, state: dict[str, Any]) -> Expansion:
        """Rebuild an expansion from its runs and its `state`."""
        warp = Warp(**state["warp"])
        latent = warp.latent_data(data)
        basis = Basis(Polynomials(latent.inputs), state["terms"])
        fit = Fit(state["candidates"], state["prior"], state["noise"])
        posterior = cls(latent, state["method"], fit, basis, state["latent"])
        return Expansion(data, warp, basis, state["latent"], posterior).recalled(state)
