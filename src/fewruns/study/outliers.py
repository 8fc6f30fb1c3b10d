"""Rows of a table that cannot be true beside the others: a crash recorded as 0, or a slipped digit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.methods.method import Finding
from fewruns.methods.training import fit_output, fittable
from fewruns.runs import Runs
from fewruns.steps import tracked
from fewruns.surrogates.data import Data
from fewruns.surrogates.gp.fitting import fit_process
from fewruns.surrogates.predictive import Predictive
from fewruns.surrogates.selection import Choice
from fewruns.threads import threads_for

_FEWEST_ROWS, _MOST_FITTED = 15, 400  # to judge a row by
_MOST_SUSPECTS = 5
_SUSPECT = 6.0  # median residuals
_MATTERS = 0.5  # deviations of the output
_IMPOSSIBLE = 5.0  # half-widths of the 95% interval that the other rows give for a run there


@dataclass(frozen=True)
class _Outlier:
    """A row that the others contradict. It is `certain` unless it may be the only sign of a new regime."""

    label: str
    reason: str
    certain: bool


def fitted(runs: Runs, inputs: Inputs, kind: str, *, keep_outliers: bool) -> tuple[Finding, dict[str, str]]:
    """Fit a table without the rows that are certainly wrong. Also return why each of those is set aside."""
    with threads_for(len(runs)):
        choices = {
            output: fit_output(runs, output, inputs, kind)
            for output in tracked(fittable(runs), "outputs fitted")
        }
        found = list(
            {
                each.label: each for each in sorted(_outliers(runs, choices), key=attrgetter("certain"))
            }.values()
        )
    left_out = {each.label: "ruled out by the others" for each in found if each.certain and not keep_outliers}
    keep = "If it is right, keep it (--keep-outliers, or keep_outliers=True)."
    warnings = [
        f"The run in {each.label} is left out: {each.reason}. {keep}"
        if each.label in left_out
        else f"The run in {each.label} is kept, though far from all others: {each.reason}. Check it."
        for each in found
    ]
    rest = Runs(runs.names, [run for run in runs if run.label not in left_out])
    return Finding(rest, kind, choices={} if left_out else choices, warnings=tuple(warnings)), left_out


def _outliers(runs: Runs, choices: Mapping[str, Choice]) -> Iterator[_Outlier]:
    """Yield the rows whose scalar outputs a fit to the other rows rules out."""
    for output, choice in choices.items():
        part, rows = choice.surrogate, runs.having(output).rows
        if not isinstance(part, Predictive) or len(data := part.data) < _FEWEST_ROWS or data.constant:
            continue
        if not len(suspects := _suspects(part)):
            continue
        others = np.setdiff1d(np.arange(len(data)), suspects)
        rest = data[np.random.default_rng(0).permutation(others)[:_MOST_FITTED]]
        if rest.constant:
            continue
        fit, own = fit_process(rest), data[suspects]
        low, high = fit.interval(own.x, sem=np.maximum(own.errors, fit.noise))
        missed = np.abs(own.y - (low + high) / 2) > np.maximum(
            _IMPOSSIBLE * (high - low) / 2, _MATTERS * rest.scale
        )
        # A row that only falls short of what the others expect has met a floor or a ceiling.
        missed &= ~(
            np.isin(suspects, _placeholders(data)) & ((fit(own.x) - own.y) * (np.median(rest.y) - own.y) < 0)
        )
        labels = {run.x.tobytes() + np.float64(run.outputs[output]).tobytes(): run.label for run in rows}
        for x, y, expected in zip(own.x[missed], own.y[missed], fit(own.x)[missed], strict=True):
            reason = f"its {output} is {y:.6g}, where the other rows give {expected:.3g}"
            alike = own.z[own.y == y]  # several such rows on one side of the others may be a regime
            certain = (len(alike) == 1 and y in data.y[_placeholders(data)]) or _is_surrounded(
                alike.mean(axis=0), rest.z
            )
            yield _Outlier(labels[x.tobytes() + y.tobytes()], reason, certain)


def _suspects(part: Predictive) -> Array:
    """Return the rows that are predicted far worse than is usual, from the others where that is known."""
    data = part.data
    residuals = data.y - part.predict(data.x)
    observed, predicted, *_ = part.held_out_table()
    residuals[part.held_out.rows] = observed - predicted
    sizes = np.abs(residuals)
    worst = np.argsort(-sizes)[: min(_MOST_SUSPECTS, len(data) // 10)]
    worst = worst[sizes[worst] > max(_SUSPECT * float(np.median(sizes)), _MATTERS * data.scale)]
    return np.union1d(worst, _placeholders(data))  # two of those would vouch for each other


def _placeholders(data: Data) -> Array:
    """Return the few rows with a whole number, such as 0 or −999, that lies apart from all fractions."""
    whole = data.y == data.y.round()
    if not 0 < whole.sum() <= min(_MOST_SUSPECTS, len(data) // 8):
        return np.zeros(0, int)
    return np.flatnonzero(whole & ((data.y < data.y[~whole].min()) | (data.y > data.y[~whole].max())))


def _is_surrounded(z: Array, others: Array) -> bool:
    """Say whether a point lies in the others' convex hull, so that no threshold can part it from them."""
    from scipy.optimize import nnls

    return bool(nnls(np.vstack([others.T, np.ones(len(others))]), np.append(z, 1))[1] < 1e-8)
