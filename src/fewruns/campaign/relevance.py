"""The one rule for which runs bear on a study's present inputs.

A run is set aside if a constant had another value in it, if the inputs cannot take its values at all, or if
it failed where they no longer go. Every other run says something true about the model, wherever it lies.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import counted
from fewruns.inputs.discrete import Constant
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs

_SAME = 1e-11  # runs are told apart by twelve digits
_REACH = 5.0  # normal scores to which an unbounded input goes; beyond them lies 6e-7 of it
_MOST_VALUES = 3  # of a constant, in a reason


def outside(x: Array, inputs: Inputs) -> Array:
    """Flag the points that lie where the inputs do not go."""
    flags = np.zeros(len(x), bool)
    if not len(x):
        return flags
    for column, each in zip(x.T[inputs.varying], inputs.marginals, strict=True):
        low, high = np.where(
            np.isfinite(each.support), each.support, each.at_score(np.array([-_REACH, _REACH]))
        )
        flags |= (column < low - _SAME * (high - low)) | (column > high + _SAME * (high - low))
    return flags


def reasons_against(x: Array, inputs: Inputs) -> dict[int, str]:
    """Return, for each point that cannot be one of these inputs, why not."""
    reasons: dict[int, str] = {}
    every = [inputs[name] for name, columns in inputs.columns.items() for _ in columns]
    for name, each, column in reversed(list(zip(inputs.names, every, x.T, strict=True))):
        if not each.ordered or np.isnan(column).any():
            lacking = np.flatnonzero(np.isnan(column) | ((column < 0) & (not each.ordered))).tolist()
            reasons |= dict.fromkeys(lacking, f"with a value of {name} that it no longer has")
        if isinstance(each, Constant) and each.ordered:
            rows = np.flatnonzero(np.abs(column - each.value) > _SAME * abs(each.value)).tolist()
            values = np.unique(column[rows])
            shown = " or ".join(f"{value:.12g}" for value in values[:_MOST_VALUES])
            then = shown if len(values) <= _MOST_VALUES else "other values"
            reasons |= dict.fromkeys(rows, f"with {name} at {then}, not {each.value:.12g}")
        elif each.logarithmic:
            reasons |= dict.fromkeys(np.flatnonzero(column <= 0).tolist(), f"where {name} is not positive")
        elif getattr(each, "whole", False):
            reasons |= dict.fromkeys(np.flatnonzero(column % 1 > 0).tolist(), f"where {name} is not whole")
    return reasons


def bearing(runs: Runs, inputs: Inputs) -> tuple[Runs, dict[str, str]]:
    """Return the runs that bear on these inputs, and for the label of each other, why it is set aside."""
    reasons = reasons_against(runs.x, inputs)
    if failed := [row for row, run in enumerate(runs) if run.status == "failed" and row not in reasons]:
        beyond = np.array(failed)[outside(runs.x[failed], inputs)].tolist()
        reasons |= dict.fromkeys(beyond, "that failed where the inputs no longer go")
    if not reasons:
        return runs, {}
    kept = [run for row, run in enumerate(runs) if row not in reasons]
    return Runs(runs.names, kept), {runs.rows[row].label: reasons[row] for row in sorted(reasons)}


def inside(runs: Runs, inputs: Inputs) -> Runs:
    """Return the runs that lie where the inputs go."""
    flags: Sequence[bool] = outside(runs.x, inputs).tolist()
    rows: list[Run] = [run for run, beyond in zip(runs, flags, strict=True) if not beyond]
    return runs if len(rows) == len(runs) else Runs(runs.names, rows)


def set_aside_words(set_aside: Mapping[str, str]) -> Iterable[str]:
    """Yield the sentence that says what was set aside, if anything was."""
    if set_aside:
        parts = (f"{counted(count, 'run')} {why}" for why, count in Counter(set_aside.values()).most_common())
        yield f"Set aside: {'; '.join(parts)}. Such runs are kept, and count again if the inputs return."
