"""The better of a Gaussian process and an expansion, by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import check_choice
from fewruns.steps import tracked
from fewruns.surrogates.calibration import folds
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.fitting import expansion_fitter, fit_expansions
from fewruns.surrogates.chaos.regression import Posterior, regress
from fewruns.surrogates.data import Data, Layout
from fewruns.surrogates.field import Field, fit_behind
from fewruns.surrogates.gp.fitting import PAPER, Options, process_fitter
from fewruns.surrogates.gp.process import MOST_RUNS, GaussianProcess
from fewruns.surrogates.modes import Modes
from fewruns.surrogates.predictive import Predictive
from fewruns.surrogates.reduced import Reduced
from fewruns.surrogates.response import Response
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation
from fewruns.surrogates.vectors import Fitter, fit_columns, held_out_error
from fewruns.threads import threads_for

KINDS = ("auto", "gp", "pce", "lars", "paper")
FEWEST_TO_COMPARE = 8
# The expansion must beat this share of the process's error, since it strays further where runs are few.
_MARGIN = 0.85
_SCORE = 2.0  # and by this many standard errors, so that one run does not decide
_EXACT = 1e-6
_PILOT, _PILOT_AN_INPUT, _PILOT_SHARE = 120, 20, 3  # runs of a first comparison, out of so many times more
_FOLD_HANDICAP = 1.2  # folds lack a tenth of the runs, and leaving one out only one
_SCORED = 24  # points of a field at which held-out predictions are kept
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

    @property
    def held_out(self) -> Validation | None:
        """The `validation`, or for a reduced surrogate that of the fit in which it fixes inputs."""
        return (self.inner or self).validation

    @property
    def whole(self) -> Choice:
        """The choice of all inputs behind a reduced one, which knows the small effects too; or else this."""
        return self.inner if self.inner and self.inner.surrogate.inputs == self.surrogate.inputs else self


def choose(columns: Sequence[Data], layout: Layout, kind: str = "auto", why: str = "as asked") -> Choice:
    """Fit one of the `KINDS` of surrogate, or "projection", to the columns of one output."""
    with threads_for(len(columns[0])):
        if kind == "projection":
            return Choice(fit_expansions(columns, layout, kind), why)
        check_choice("surrogate", kind, KINDS)
        judged = representatives(columns, _JUDGED)
        if kind == "auto" and len(columns[0]) > MOST_RUNS:
            kind, why = "pce", f"a Gaussian process takes at most {MOST_RUNS:,} runs"
        elif kind == "auto" and (len(columns[0]) < FEWEST_TO_COMPARE or not judged):
            kind, why = (
                "gp" if columns[0].gradient is None else "pce",
                "there is too little to compare surrogates by",
            )
        if isinstance(layout, Modes):
            return _of_field(columns, layout, kind, why)
        if kind == "auto" and (pilot := _pilot(judged)):
            kind, why = "gp", pilot
        first = "pce" if kind == "auto" else kind
        trials = {first: _Trial.of(_fitter(first, columns), judged)}
        if kind == "auto":
            kind, why = _compare(trials, judged)
        fitted, fit = {id(part.data.y): part for part in trials[kind].parts}, _fitter(kind, columns)
        surrogate = fit_columns(columns, layout, lambda data, _: fitted.get(id(data.y)) or fit(data, None))
        return Choice(surrogate, why, trials[kind].validation())


def _of_field(columns: Sequence[Data], modes: Modes, kind: str, why: str) -> Choice:
    """Fit processes to a field's modes, and then try expansions where the error is greatest."""
    first = kind if kind != "auto" else "gp" if columns[0].gradient is None else "pce"
    field = cast(
        Field, fit_columns(columns, modes, _fitter(first, columns), logarithms=first in ("gp", "pce"))
    )
    if kind != "auto" or first != "gp":
        return Choice(field, why if kind != "auto" else "only an expansion uses gradients", _scores_of(field))
    parts, losses = cast(list[Predictive], list(field.parts)), 0
    for index in tracked(
        np.argsort([-held_out_error(part) * part.data.scale for part in parts]),
        "modes compared",
        ends_early=True,
    ):
        trial, bar = (
            _Trial([regress(parts[index].data, "bayes")]),
            _FOLD_HANDICAP * held_out_error(parts[index]),
        )
        if trial.error(beyond=bar) < bar:
            parts[index], losses = trial.parts[0], 0
        elif (losses := losses + 1) == _JUDGED:
            break
    field = Field(parts, field.modes)
    return Choice(field, "each mode has the fit that predicts held-out runs best", _scores_of(field))


def refitted_field(field: Field, columns: Sequence[Data], layout: Layout) -> Surrogate:
    """Return a field of other runs, by the kinds of fit that this one has."""
    kinds = {fit_behind(part).kind for part in field.parts}
    return choose(columns, layout, kinds.pop() if len(kinds) == 1 else "auto").surrogate


def _scores_of(field: Field) -> Validation | None:
    if len(field.misses[0]) < FEWEST_TO_COMPARE or not field.modes.deviations.any():
        return None
    return Validation(*field.at(field.modes.telling(_SCORED)).held_out_table())


def _scored_again(surrogate: Surrogate) -> Validation | None:
    parts = surrogate.parts
    if is_projection(parts[0]):
        return None
    judged = representatives([part.data for part in parts], _JUDGED)
    with threads_for(len(parts[0].data)):
        return _Trial([cast(Predictive, part) for part in parts if part.data in judged]).validation()


def restored_choice(
    surrogate: Surrogate, reason: str, scores: Callable[[Surrogate], Validation | None] = _scored_again
) -> Choice:
    """Return the choice that a saved surrogate came from. Unless its `scores` were kept, refits give them."""
    if inner := [part.inner for part in surrogate.parts if isinstance(part, Reduced)]:
        whole = surrogate.with_parts(inner)
        return Choice(surrogate, reason, inner=restored_choice(whole, reason, scores))
    return Choice(surrogate, reason, scores(surrogate))


def is_projection(part: Response) -> bool:
    """Say whether a fit needs its whole grid."""
    return isinstance(part, Expansion) and not isinstance(part.uncertainty, Posterior)


def representatives(columns: Sequence[Data], count: int) -> list[Data]:
    """Return at most `count` of the columns that vary, spread evenly."""
    varying = [data for data in columns if not data.constant]
    return [
        varying[int((index + 0.5) * len(varying) / min(count, len(varying)))]
        for index in range(min(count, len(varying)))
    ]


def _fitter(kind: str, columns: Sequence[Data]) -> Fitter:
    if kind in ("pce", "lars"):
        return expansion_fitter("bayes" if kind == "pce" else kind, columns)
    return process_fitter(PAPER if kind == "paper" else Options())


def _pilot(judged: Sequence[Data]) -> str:
    """Say why a process is taken, if a part of many runs shows it. An expansion's folds are slow."""
    size = max(_PILOT, _PILOT_AN_INPUT * judged[0].z.shape[1])
    if len(judged[0]) < _PILOT_SHARE * size or judged[0].gradient is not None:
        return ""
    order = np.random.default_rng(0).permutation(len(judged[0]))
    seen, unseen = order[:size], order[size : _PILOT_SHARE * size]
    process, expansion = (
        np.sqrt(
            np.mean(
                [((fit(d[seen], None).predict(d.x[unseen]) - d.y[unseen]) / d.scale) ** 2 for d in judged]
            )
        )
        for fit in (_fitter("gp", judged), _fitter("pce", judged))
    )
    words = f"on {size} runs its error is {process:.2g}, against {expansion:.2g} for polynomial chaos"
    return words if _EXACT < process <= expansion else ""


def _compare(trials: dict[str, _Trial], judged: Sequence[Data]) -> tuple[str, str]:
    if trials["pce"].error(beyond=_EXACT) < _EXACT:
        return "pce", "it is exact on held-out runs"
    trials["gp"] = _Trial.of(_fitter("gp", judged), judged)
    process = trials["gp"].error()
    if (expansion := trials["pce"].error(beyond=process)) >= process:
        return "gp", f"its cross-validation error is {process:.2g}, and that of polynomial chaos is larger"
    gains = trials["gp"].squares() - trials["pce"].squares()
    clear = gains.mean() > _SCORE * gains.std() / np.sqrt(len(gains))
    # The folds start from ridges that have seen all runs, so such a process gets no benefit of the doubt.
    favoured = not any(len(cast(GaussianProcess, part).model.ridges) for part in trials["gp"].parts)
    if expansion < (_MARGIN * process if clear else process / 2) if favoured else expansion < process:
        return (
            "pce",
            f"its cross-validation error is {expansion:.2g}, against {process:.2g} for a Gaussian process",
        )
    return (
        "gp",
        f"polynomial chaos is not clearly better: its cross-validation error is {expansion:.2g}, "
        f"against {process:.2g}",
    )


class _Trial:
    """Fits of one kind, each with its observed, predicted, low and high values on the same held-out runs."""

    def __init__(self, parts: Sequence[Predictive]) -> None:
        self.parts = parts
        enough = [part for part in parts if len(part.data) >= FEWEST_TO_COMPARE]
        self._tested = [
            part.cross_validate() if isinstance(part, GaussianProcess) else part for part in enough
        ]

    @cached_property
    def _tables(self) -> list[Array]:
        return [part.held_out_table() for part in self._tested]

    @classmethod
    def of(cls, fit: Fitter, columns: Sequence[Data]) -> _Trial:
        return cls([fit(data, None) for data in columns])

    def squares(self) -> Array:
        pairs = zip(self.parts, self._tables, strict=True)
        return np.asarray(
            np.mean([((table[1] - table[0]) / part.data.scale) ** 2 for part, table in pairs], axis=0)
        )

    def error(self, beyond: float = np.inf) -> float:
        """Return the held-out error. Once it is sure to lie `beyond` a level, the other refits are saved."""
        count, total = sum(map(np.count_nonzero, folds(self.parts[0].data))) * len(self._tested), 0.0
        for tests in zip(*(part.by_fold() for part in self._tested), strict=True):
            pairs = zip(self._tested, tests, strict=True)
            total += sum(np.sum((part.missed(each) / part.data.scale) ** 2) for part, each in pairs) / count
            if total > beyond**2:
                break
        return float(np.sqrt(total))

    def validation(self) -> Validation | None:
        if not self._tables:
            return None
        return Validation(*(self._tables[0] if len(self._tables) == 1 else np.stack(self._tables, axis=-1)))
