"""Outputs that are computed from a run's other outputs and its inputs, with errors that follow from theirs.

Errors are propagated to first order (the delta method), by steps of one standard error. Those of different
outputs count as independent, except that the means of traces have the correlation that the traces show.
"""

from __future__ import annotations

import graphlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.agreement import OVERFLOW
from fewruns.campaign.expressions import Expression, Values
from fewruns.errors import InputError, did_you_mean, listing
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run
from fewruns.traces.mean import estimate_trace
from fewruns.traces.timeline import Trace

_CONSTANTS = {"pi": np.float64(math.pi)}
_PROBES = 64  # a longer vector's errors are tried in so many patterns of signs, and not one by one
_STEP = 1e-5  # of an input's deviation, for a derivative

Function = Callable[[Values], Any]


class Formulas:
    """The `texts` of a study's formulas, by the name of the output that each gives."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = dict(texts)
        self._expressions: dict[str, Expression] = {}
        for name, text in texts.items():
            try:
                self._expressions[name] = Expression(text)
            except InputError as error:
                raise InputError(f"outputs.{name}: {error}") from error
        needs = {name: each.names & texts.keys() for name, each in self._expressions.items()}
        try:
            self._order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            circle = listing(dict.fromkeys(error.args[1]))
            raise InputError(f"the formula of {circle} needs its own value. Give it a new name.") from error
        self._needs: dict[str, set[str]] = {}  # with those of the formulas that each builds on
        for name in self._order:
            self._needs[name] = self._expressions[name].names.union(
                *map(self._needs.__getitem__, needs[name])
            )

    def operands(self, names: Collection[str], inputs: Collection[str]) -> list[str]:
        """Return the outputs of a run that these formulas need."""
        needed = set().union(*(self._needs[name] for name in names))
        return sorted(needed - {*self.texts, *inputs, *_CONSTANTS})

    def check(self, inputs: Collection[str], outputs: Collection[str] | None) -> None:
        """Refuse a name that is taken, unknown or ambiguous. Only a run may tell a model's `outputs`."""
        for name, expression in self._expressions.items():
            if name in inputs or name in (outputs or ()):
                raise InputError(
                    f'outputs.{name}: the model has a "{name}" already. Give the formula a new name.'
                )
            for used, choice in getattr(inputs, "choices", {}).items():
                if used in expression.names and str in map(type, choice.values):
                    raise InputError(
                        f'outputs.{name}: "{used}" is a choice of words, which no formula can use.'
                    )
            for used in sorted(expression.names if outputs is not None else ()):
                known = [*(outputs or ()), *inputs, *(each for each in self.texts if each != name)]
                if known.count(used) > 1:
                    raise InputError(
                        f'outputs.{name}: "{used}" names both an input and an output. Rename one.'
                    )
                if used not in (*known, *_CONSTANTS):
                    raise InputError(
                        f'outputs.{name}: the formula uses "{used}", but the names are {listing(known)}.'
                        f"{did_you_mean(used, known)}"
                    )

    def apply(self, run: Run, inputs: Inputs, traces: Callable[[], Mapping[str, Trace]] = dict) -> Run:
        """Return a run with the formulas' outputs. `traces` gives those behind its means, if kept."""
        if not self.texts or run.status == "failed":
            return run
        values = _CONSTANTS | _by_name(run.x, inputs) | {k: np.asarray(v)[()] for k, v in run.outputs.items()}
        found: dict[str, Any] = {
            key: dict(getattr(run, key))
            for key in ("outputs", "sem", "bias", "gradients", "estimates", "missing")
        }
        for name in self.texts:
            function = self._function(name)
            operands = sorted(self._needs[name] & run.outputs.keys())
            if reason := self._obstacle(name, function, values, run.outputs):
                found["missing"][name] = reason
                continue
            found["outputs"][name] = function(values)
            if noisy := [each for each in operands if each in run.sem]:
                found["sem"][name] = _standard_error(function, values, run, noisy, traces)
            if biased := [each for each in operands if each in run.bias]:
                found["bias"][name] = sum(
                    _change(function, values, each, run.bias[each])[0] for each in biased
                )
            if run.gradients and all(each in run.gradients for each in operands):
                found["gradients"][name] = _gradient(function, values, run, operands, inputs)
            traced = [run.estimates[each] for each in operands if each in run.estimates]
            if traced and not np.ndim(found["outputs"][name]):
                found["estimates"][name] = min(traced, key=lambda each: each.n_eff)
            if not all(np.isfinite(found[key].get(name, 0)).all() for key in ("sem", "bias", "gradients")):
                found["missing"][name] = "its formula has no finite error or derivative there."
        return replace(run, **found).without(found["missing"])

    def _function(self, name: str) -> Function:
        """Return a formula as a function of the inputs and of the outputs that the model gave."""
        steps = [each for each in self._order if each in self._needs[name]]

        def evaluate(values: Values) -> Any:
            for step in steps:
                values = {**values, step: self._expressions[step](values)}
            return self._expressions[name](values)

        return evaluate

    def _obstacle(self, name: str, function: Function, values: Values, given: Collection[str]) -> str:
        if lacking := sorted(self._needs[name] - values.keys() - self.texts.keys()):
            return f"its formula needs {listing(lacking)}, but the run gave {listing(given)}."
        try:
            value = function(values)
        except ValueError:
            return "its formula joins vectors of different shapes, or takes an empty part of one."
        except IndexError:
            return "its formula picks an element that the outputs' shapes do not have."
        if not np.size(value) or not (np.abs(value) < OVERFLOW).all():
            return f"its formula gives {'no finite vector' if np.ndim(value) else value}."
        return ""


def _by_name(x: Array, inputs: Inputs) -> dict[str, Any]:
    numbers = iter(x)
    values = {name: np.array([next(numbers) for _ in columns]) for name, columns in inputs.columns.items()}
    values |= {name: choice.numbers(values[name]) for name, choice in inputs.choices.items()}
    return {name: each[0] if inputs[name].size is None else each for name, each in values.items()}


def _change(function: Function, values: Values, name: str, step: Any) -> tuple[Array, Array]:
    """Return the size of the change that a step to each side makes, and its sign. One side may not exist."""
    centre = function(values)
    up, down = (function({**values, name: values[name] + side * step}) - centre for side in (1, -1))
    up, down = np.where(np.isfinite(up), up, -down), np.where(np.isfinite(down), down, -up)
    return np.hypot(up, down) / math.sqrt(2), np.sign(up - down)


def _steps(error: Array) -> Iterator[Array]:
    """Yield steps whose squared effects add up to the variance that independent errors cause."""
    if not error.ndim:
        yield error
    elif error.size <= _PROBES:
        yield from np.diag(error.ravel()).reshape(-1, *error.shape)
    else:
        rng = np.random.default_rng(0)
        yield from (error * rng.choice([-1.0, 1.0], error.shape) / math.sqrt(_PROBES) for _ in range(_PROBES))


def _standard_error(
    function: Function, values: Values, run: Run, noisy: list[str], traces: Callable[[], Mapping[str, Trace]]
) -> Any:
    traced = [name for name in noisy if name in run.estimates]
    independent = (
        _change(function, values, name, step)[0]
        for name in noisy
        if name not in traced
        for step in _steps(np.broadcast_to(run.sem[name], np.shape(values[name])))
    )
    changes = [reduce(np.hypot, independent, np.zeros(np.shape(function(values))))]
    if traced:
        sizes, signs = np.stack([_change(function, values, name, run.sem[name]) for name in traced], axis=1)
        signed = np.copysign(sizes, signs)
        correlation = _correlation(run, traced, traces()) if len(traced) > 1 else np.ones((1, 1))
        if correlation is None:
            changes.append(sizes.sum(axis=0))  # the worst case
        else:
            unit = sizes.max() or 1.0
            square = np.einsum("i...,ij,j...->...", signed / unit, correlation, signed / unit)
            changes.append(unit * np.sqrt(np.maximum(square, 0)))
    return np.hypot.reduce(changes)[()]


def _correlation(run: Run, names: list[str], traces: Mapping[str, Trace]) -> Array | None:
    """Return the correlation of traces' means, from the errors of their sums and differences."""
    if not set(names) <= traces.keys():
        return None
    start = max(getattr(run.estimates[name], "start", 0.0) for name in names)
    base = min((traces[name] for name in names), key=len)
    base = base[min(base.row_at(start), len(base) // 2) :]
    series = []
    for trace in (traces[name] for name in names):
        if base.time is not None and trace.time is not None:
            own = np.interp(base.time, trace.time, trace.values)
        elif base.time is trace.time:
            own = trace.values[-len(base) :]
        else:
            return None
        series.append(own - own.mean())

    def error(values: Array) -> float:
        return estimate_trace(Trace(values, base.time), start=base.time_at(0)).sem

    series = [each / (error(each) or 1.0) for each in series]
    matrix = np.eye(len(names))
    for i, j in zip(*np.triu_indices(len(names), 1), strict=True):
        together, apart = error(series[i] + series[j]) ** 2, error(series[i] - series[j]) ** 2
        matrix[i, j] = matrix[j, i] = (together - apart) / (together + apart or 1.0)
    return matrix if np.isfinite(matrix).all() else None


def _gradient(function: Function, values: Values, run: Run, operands: list[str], inputs: Inputs) -> Array:
    """Return the chain rule's derivatives, as central differences along the outputs' own gradients."""
    gradient = np.zeros((*np.shape(function(values)), len(inputs.names)))
    for column, size in zip(inputs.varying, _STEP * inputs.stretch(run.x[None])[0], strict=True):
        for step in (size, -size):
            moved = run.x + step * (np.arange(len(run.x)) == column)
            outputs = {name: values[name] + step * run.gradients[name][..., column] for name in operands}
            gradient[..., column] += function({**values, **_by_name(moved, inputs), **outputs}) / (2 * step)
    return gradient
