"""Runs to an expansion, by a named method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fewruns.errors import InputError, check_choice
from fewruns.surrogates.chaos.basis import HIGHEST_DEGREE, Polynomials
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.projection import Grid, project
from fewruns.surrogates.chaos.regression import FITTERS, Posterior, regress
from fewruns.surrogates.data import Data, prepare
from fewruns.surrogates.surrogate import Surrogate, assemble

METHODS = (*FITTERS, "projection")


def fit_pce(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    sem: Any = None,
    gradient: Any = None,
    method: str = "bayes",
) -> Surrogate:
    """Fit a polynomial chaos expansion to runs: `x` (n, d), `y` and its errors `sem` (n,) or (n, m).

    `gradient` is (n, d) or (n, m, d). Without `inputs`, each is taken as uniform over the range of the
    runs. `method` is "bayes", the Bayesian adaptive fit; "lars", the least-angle regression of Vohra
    et al.; or "projection", the spectral projection of Yudin et al., for runs on `inputs.grid(order)`.
    """
    columns, stacked = prepare(x, y, inputs, sem, gradient)
    return assemble(fit_expansions(columns, method), stacked)


def fit_expansions(columns: Sequence[Data], method: str = "bayes") -> list[Expansion]:
    """Fit outputs that share their points."""
    check_choice("method", method, METHODS)
    if method != "projection":
        return [regress(data, method) for data in columns]
    if columns[0].gradient is not None:
        raise InputError('projection has no use for gradients. Leave them out, or use method="bayes".')
    grid = Grid(columns[0].inputs, columns[0].z)
    return [project(data, grid) for data in columns]


def restore_expansion(data: Data, state: dict[str, Any]) -> Expansion:
    """Rebuild an expansion from its runs and its `state`."""
    if state["method"] == "projection":
        return project(data, Grid(data.inputs, data.z))
    # Compiled loops trust these shapes and degrees.
    highest = Polynomials(data.inputs).highest.clip(max=HIGHEST_DEGREE)
    for terms, values in ((state["terms"], state["coefficients"]), (state["candidates"], state["prior"])):
        if (
            terms.dtype.kind != "i"
            or terms.shape != (len(values), len(highest))
            or (terms < 0).any()
            or (terms > highest).any()
        ):
            raise ValueError("its terms do not match its inputs")
    return Posterior.restore(data, state)
