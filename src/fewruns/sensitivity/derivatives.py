"""Derivative-based measures, and the bounds that they put on total Sobol indices (Vohra et al.)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, listing
from fewruns.inputs.catalogue import as_distribution
from fewruns.inputs.distribution import Distribution, normal_cdf
from fewruns.inputs.joint import Inputs
from fewruns.sensitivity.quantity import Quantity

_CELLS = 4000
_RESAMPLES = 1000


def poincare_constant(distribution: Any) -> float:
    """Return the least C for which Var f ≤ C E[f'²] holds for every smooth f of this input.

    A lognormal or log-uniform input is differentiated by its logarithm, and one with a heavy tail, which
    has no such constant, by its normal score.
    """
    each = as_distribution(distribution)
    return standard_poincare_constant(each) * each.standard_scale**2


def standard_poincare_constant(each: Distribution) -> float:
    """Return the constant of the standard variable: one over the spectral gap, by linear finite elements."""
    from scipy.linalg import eigvalsh_tridiagonal

    if each.discrete or each.kind == "constant":
        raise InputError(f"{each} is not continuous, so it has no derivative measure.")
    if each.kind in ("uniform", "loguniform"):
        return 12 / np.pi**2
    if each.kind in ("normal", "lognormal") and "bounds" not in each.parameters:
        return 1.0
    scores = np.linspace(-12, 12, 24001)
    z = each.standardise(each.at_score(scores))
    # Nodes that crowd against a bound are thinned out.
    kept = np.unique(np.floor((z - z[0]) / np.ptp(z) * _CELLS), return_index=True)[1]
    z, scores = z[kept], scores[kept]
    masses = np.where(scores[1:] <= 0, np.diff(normal_cdf(scores)), -np.diff(normal_cdf(-scores)))
    links, weights = masses / np.diff(z) ** 2, np.convolve(masses, [0.5, 0.5])
    diagonal, beside = np.convolve(links, [1, 1]) / weights, -links / np.sqrt(weights[1:] * weights[:-1])
    return float(1 / eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(1, 1))[0])


def check_screenable(inputs: Inputs) -> None:
    """Refuse inputs for which the bounds do not hold."""
    if all(each.discrete for each in inputs.marginals):
        raise InputError(
            "no input is continuous, so there is no derivative to screen by. Use Sample or Adaptive."
        )
    if inputs.correlation is not None:
        joined = np.count_nonzero(inputs.correlation, axis=0) > 1
        raise InputError(
            f"{listing(np.array(inputs.varying_names)[joined])} are correlated, and derivative bounds hold "
            "only for independent inputs. Use Sample or Adaptive, which give Shapley effects."
        )


@dataclass(frozen=True)
class DerivativeMeasures:
    """For each continuous input: `mu`, its mean square derivative; the `bound` C mu / variance on its total
    index; and the screening `metric`, its share of the sum of the bounds."""

    mu: Mapping[str, Quantity]
    bound: Mapping[str, Quantity]
    metric: Mapping[str, Quantity]

    @property
    def ranking(self) -> tuple[str, ...]:
        """The inputs, the most important first."""
        return tuple(sorted(self.metric, key=lambda name: -self.metric[name].value))


def standard_squares(inputs: Inputs, x: Array, gradient: Array) -> Array:
    """Return (n, varying inputs): squared slopes in the standard variables, summed over a vector."""
    slopes = gradient.reshape(len(x), -1, len(inputs.names))[..., inputs.varying] * inputs.stretch(x)[:, None]
    return np.asarray(np.sum(slopes**2, axis=1))


def derivative_measures(
    inputs: Inputs, squares: Array, variance: Quantity, doubt: Array | float = 0.0
) -> DerivativeMeasures:
    """Return the measures from `standard_squares` at random points, and the output's variance.

    Intervals are a bootstrap's, widened as Student's t is. `doubt` is how far the root of each mean square
    may be off besides.
    """
    from scipy.special import stdtrit

    continuous = [index for index, each in enumerate(inputs.marginals) if not each.discrete]
    marginals = [inputs.marginals[index] for index in continuous]
    squares, count = squares[:, continuous], len(squares)
    constants = np.array([standard_poincare_constant(each) for each in marginals])
    weights = np.random.default_rng(0).dirichlet(np.ones(count), _RESAMPLES)
    mean, drawn = squares.mean(axis=0), weights @ squares
    # Squares are skewed, so a few points understate their mean more often than they overstate it.
    reach = (
        stdtrit(max(count - 1, 1), 0.975)
        * np.sqrt((count + 1) / max(count - 1, 1))
        * np.log(drawn + 1e-300).std(axis=0)
    )
    extra = np.broadcast_to(doubt, len(inputs.varying))[continuous]
    low = np.maximum(np.sqrt(mean * np.exp(-reach)) - extra, 0) ** 2
    high = (np.sqrt(mean * np.exp(reach * (1 + 2 / np.sqrt(count)))) + extra) ** 2

    def named(*three: Array) -> dict[str, Quantity]:
        return {
            inputs.varying_names[index]: Quantity(*map(float, each))
            for index, each in zip(continuous, zip(*three, strict=True), strict=True)
        }

    def share(own: Array, others: Array) -> Array:
        return np.asarray(
            constants * own / (constants * own + constants @ others - constants * others + 1e-300)
        )

    scales = np.array([each.standard_scale for each in marginals]) ** 2
    variances = np.maximum([variance.value, variance.high, variance.low], 1e-30 * variance.high + 1e-300)
    return DerivativeMeasures(
        mu=named(mean / scales, low / scales, high / scales),
        bound=named(*(constants * np.array([mean, low, high]) / variances[:, None])),
        metric=named(share(mean, mean), share(low, high), share(high, low)),
    )
