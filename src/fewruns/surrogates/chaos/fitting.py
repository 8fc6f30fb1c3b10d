"""Runs to an expansion, by a named method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from fewruns.errors import InputError, check_choice
from fewruns.surrogates.chaos.basis import HIGHEST_DEGREE, Polynomials
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.projection import Grid, project
from fewruns.surrogates.chaos.regression import FITTERS, Posterior, plain_warp, regress
from fewruns.surrogates.data import MOST_APART, Data, Layout, prepare
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.vectors import Fitter, fit_columns

METHODS = (*FITTERS, "projection")
MOST_PROJECTED = 1000  # points that each get a projection of their own, which is quick and has closed forms
_MOST_WARPED_POINTS = 8  # of a vector; a longer one keeps the closed forms that a warp would cost


def fit_pce(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    sem: Any = None,
    gradient: Any = None,
    method: str = "bayes",
    bounds: Any = None,
) -> Surrogate:
    """Fit a polynomial chaos expansion to runs: `x` (n, d), `y` and its errors `sem` (n,) or (n, …).

    `gradient` is (n, …, d). Without `inputs`, each is taken as uniform over the range of the
    runs. `method` is "bayes", the Bayesian adaptive fit; "lars", the least-angle regression of Vohra
    et al.; or "projection", the spectral projection of Yudin et al., for runs on `inputs.grid(order)`.
    The Bayesian fit takes the logarithm of an output or of inputs where the runs favour that.
    No prediction passes the output's `bounds`, `(low, high)`.
    """
    apart = MOST_PROJECTED if method == "projection" else MOST_APART
    return fit_expansions(*prepare(x, y, inputs, sem, gradient, bounds, apart=apart), method)


def fit_expansions(columns: Sequence[Data], layout: Layout, method: str = "bayes") -> Surrogate:
    """Fit the columns of one output."""
    check_choice("method", method, METHODS)
    if method != "projection":
        return fit_columns(columns, layout, expansion_fitter(method, columns), logarithms=method == "bayes")
    if columns[0].gradient is not None:
        raise InputError('projection has no use for gradients. Leave them out, or use method="bayes".')
    grid = Grid(columns[0].inputs, columns[0].z)
    return fit_columns(columns, layout, lambda data, _: project(data, grid), logarithms=False)


def expansion_fitter(method: str, columns: Sequence[Data]) -> Fitter:
    """Return what fits one of these columns by regression."""
    plain = len(columns) > _MOST_WARPED_POINTS
    return lambda data, _: regress(data, method, plain_warp(data) if plain else None)


def restore_expansion(data: Data, state: dict[str, Any]) -> Expansion:
    """Rebuild an expansion from its runs and its `state`."""
    if state["method"] == "projection":
        return project(data, Grid(data.inputs, data.z))
    if "latent" not in state:  # format version 1 had the output's own coefficients
        warp = plain_warp(data)
        state |= {"warp": asdict(warp), "latent": state["coefficients"] / (warp.unit * warp.spread)}
        state["latent"][0] = warp.forward(state["coefficients"][0])
    # Compiled loops trust these shapes and degrees.
    highest = Polynomials(data.inputs).highest.clip(max=HIGHEST_DEGREE)
    for terms, values in ((state["terms"], state["latent"]), (state["candidates"], state["prior"])):
        if (
            terms.dtype.kind != "i"
            or terms.shape != (len(values), len(highest))
            or (terms < 0).any()
            or (terms > highest).any()
        ):
            raise ValueError("its terms do not match its inputs")
    return Posterior.restore(data, state)
