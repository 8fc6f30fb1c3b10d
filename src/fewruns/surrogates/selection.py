"""The better of a Gaussian process and an expansion, by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import check_choice
from fewruns.surrogates.calibration import folds
from fewruns.surrogates.chaos.fitting import fit_expansions
from fewruns.surrogates.chaos.regression import Posterior, regress
from fewruns.surrogates.data import Data
from fewruns.surrogates.gp.fitting import PAPER, Options, fit_process
from fewruns.surrogates.gp.process import MOST_RUNS, GaussianProcess
from fewruns.surrogates.surrogate import Response, Surrogate, assemble
from fewruns.surrogates.validation import Validation
from fewruns.threads import threads_for

KINDS = ("auto", "gp", "pce", "lars", "paper")
_FEWEST_TO_COMPARE = 8
# The expansion must beat this share of the process's error, since it strays further where runs are few.
_MARGIN = 0.85
_SCORE = 2.0  # and by this many standard errors, so that one run does not decide
_EXACT = 1e-6
_JUDGED = 3  # points of a vector output that decide for all


@dataclass(frozen=True)
class Choice:
    """A surrogate, why it was taken, and how it did on runs that it had not seen.

    A reduced surrogate has the `inner` choice that it fixes inputs in.
    """

    surrogate: Surrogate
    reason: str
    validation: Validation | None = None
    inner: Choice | None = None


def choose(columns: Sequence[Data], stacked: bool, kind: str = "auto", why: str = "as asked") -> Choice:
    """Fit one of the `KINDS` of surrogate, or "projection", to the points of one output."""
    with threads_for(len(columns[0])):
        if kind == "projection":
            return Choice(assemble(fit_expansions(columns, kind), stacked), why)
        check_choice("surrogate", kind, KINDS)
        judged = representatives(columns, _JUDGED)
        if kind == "auto" and len(columns[0]) > MOST_RUNS:
            kind, why = "pce", f"a Gaussian process takes at most {MOST_RUNS:,} runs"
        elif kind == "auto" and (len(columns[0]) < _FEWEST_TO_COMPARE or not judged):
            kind, why = (
                "gp" if columns[0].gradient is None else "pce",
                "there is too little to compare surrogates by",
            )
        trials = {each: _Trial(each, judged) for each in (["pce"] if kind == "auto" else [kind])}
        if kind == "auto":
            kind, why = _compare(trials, judged)
        fitted = {id(part.data.y): part for part in trials[kind].parts}
        parts = [fitted.get(id(data.y)) or _fitter(kind)(data) for data in columns]
        return Choice(assemble(parts, stacked), why, trials[kind].validation())


def representatives(columns: Sequence[Data], count: int) -> list[Data]:
    """Return at most `count` of the columns that vary, spread evenly."""
    varying = [data for data in columns if not data.constant]
    return [
        varying[int((index + 0.5) * len(varying) / min(count, len(varying)))]
        for index in range(min(count, len(varying)))
    ]


def _fitter(kind: str) -> Callable[[Data], Response]:
    if kind in ("pce", "lars"):
        return lambda data: regress(data, "bayes" if kind == "pce" else kind)
    return lambda data: fit_process(data, PAPER if kind == "paper" else Options())


def _compare(trials: dict[str, _Trial], judged: Sequence[Data]) -> tuple[str, str]:
    expansion = trials["pce"].error()
    if expansion < _EXACT:
        return "pce", "it is exact on held-out runs"
    trials["gp"] = _Trial("gp", judged)
    process = trials["gp"].error()
    gains = trials["gp"].squares() - trials["pce"].squares()
    clear = gains.mean() > _SCORE * gains.std() / np.sqrt(len(gains))
    if expansion < _MARGIN * process and (clear or expansion < process / 2):
        return (
            "pce",
            f"its cross-validation error is {expansion:.2g}, against {process:.2g} for a Gaussian process",
        )
    close = "" if process <= expansion else ", which is no clear gain"
    return (
        "gp",
        f"its cross-validation error is {process:.2g}, against {expansion:.2g} for polynomial chaos{close}",
    )


class _Trial:
    """Fits of one kind, each with its observed, predicted, low and high values on the same held-out runs."""

    def __init__(self, kind: str, columns: Sequence[Data]) -> None:
        self.parts = [_fitter(kind)(data) for data in columns]
        self._tables = [_held_out(part, kind) for part in self.parts if len(part.data) >= _FEWEST_TO_COMPARE]

    def squares(self) -> Array:
        pairs = zip(self.parts, self._tables, strict=True)
        return np.asarray(
            np.mean([((table[1] - table[0]) / part.data.scale) ** 2 for part, table in pairs], axis=0)
        )

    def error(self) -> float:
        return float(np.sqrt(self.squares().mean()))

    def validation(self) -> Validation | None:
        if not self._tables:
            return None
        return Validation(*(self._tables[0] if len(self._tables) == 1 else np.stack(self._tables, axis=-1)))


def _held_out(part: Response, kind: str) -> Array:
    data = part.data
    if isinstance(part, GaussianProcess):
        model, pieces = part.model, []
        options = PAPER if kind == "paper" else Options(model.kernel, model.warp.kind)
        for out in folds(data):
            refit = fit_process(data[~out], options, start=model)
            pieces.append(
                [data.y[out], refit.predict(data.x[out]), *refit.interval(data.x[out], sem=data.errors[out])]
            )
        return np.hstack(pieces)
    posterior: Posterior = part.doubt  # type: ignore[attr-defined]
    rows, residuals, model_variance, noise = posterior.held_out
    predicted = data.y[rows] - data.scale * residuals
    half = data.scale * (1.96 * np.sqrt(posterior.stretch**2 * model_variance + noise) + 1e-12)
    return np.array([data.y[rows], predicted, predicted - half, predicted + half])
