"""Runs to a surrogate in as few inputs as a tolerance allows."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Sequence

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.methods.screening import measures_of, surrogate_measures
from fewruns.methods.training import fit_output, training_data
from fewruns.runs import Runs
from fewruns.sensitivity.derivatives import DerivativeMeasures
from fewruns.sensitivity.screening import Reduction, Round, Screening
from fewruns.surrogates.modes import Modes
from fewruns.surrogates.reduced import Reduced, centre_of, onto_subspace
from fewruns.surrogates.selection import Choice, choose

_POINTS = 2048
_NEGLIGIBLE = 0.3  # fixing that costs this share of the surrogate's own error raises that by 4%
_FIRST_SHARE = 0.5  # of the tolerance, that fixing may take before a surrogate is there to say more
_USUAL_TOLERANCE = 0.02
_MOST_WITH_GRADIENTS = 25  # inputs in a first fit, since each adds a row for every run
_MOST_EQUATIONS = 20_000


def order_of(inputs: Inputs, measures: DerivativeMeasures) -> list[str]:
    """Return the inputs in the order in which they are kept. One with no derivative comes first."""
    return [*(name for name in inputs.varying_names if name not in measures.metric), *measures.ranking]


def reduce_output(
    runs: Runs, output: str, inputs: Inputs, kind: str, tolerance: float | None, source: str
) -> tuple[Choice, Screening]:
    """Fit to all the runs, and fix what can be fixed. No run is made for it."""
    columns, layout = training_data(runs, output, inputs)
    if columns[0].gradient is None:
        whole = fit_output(runs, output, inputs, kind)
        return _fix_in(whole, surrogate_measures(whole.surrogate), tolerance, "surrogate", len(columns[0]))
    measures = measures_of(runs, output, inputs)
    if len(inputs.varying) <= _MOST_WITH_GRADIENTS or isinstance(layout, Modes):
        return _fix_in(choose(columns, layout, kind), measures, tolerance, source, len(columns[0]))
    order = order_of(inputs, measures)

    def cost(count: int) -> float:
        return math.sqrt(max(onto_subspace(data, order[:count])[1].sum() for data in columns))

    def fit(allowed: float, most: int) -> tuple[Choice, list[str]]:
        active = order[: _fewest(most, lambda count: cost(count) <= allowed)]
        moved, lost = zip(*(onto_subspace(data, active) for data in columns), strict=True)
        return wrapped(choose(moved, layout, kind), inputs, active, lost), active

    choice, active = fit(_FIRST_SHARE * (tolerance or _USUAL_TOLERANCE), _MOST_WITH_GRADIENTS)
    allowed = _room((choice.inner or choice).surrogate.overall_error, tolerance)
    # The first share stays: scores of faint inputs would win back little of it, and spoil the fit.
    allowed = max(allowed, _FIRST_SHARE * (tolerance or 0.0))
    most = min(len(order), _MOST_EQUATIONS // len(columns[0]))
    if _fewest(most, lambda count: cost(count) <= allowed) != len(active):
        choice, active = fit(allowed, most)
    return choice, _screening(measures, active, source, len(columns[0]))


def _room(error: float, tolerance: float | None) -> float:
    """Return the error that fixing may add to a surrogate's own."""
    return (
        math.sqrt(tolerance**2 - error**2) * 0.98 if tolerance and error < tolerance else _NEGLIGIBLE * error
    )


def _fewest(most: int, is_enough: Callable[[int], bool]) -> int:
    return 1 + bisect.bisect_left(range(1, most), True, key=is_enough)


def _fix_in(
    whole: Choice, measures: DerivativeMeasures, tolerance: float | None, source: str, points: int
) -> tuple[Choice, Screening]:
    """Fix inputs in a surrogate of all of them, which itself tells what that costs."""
    surrogate, inputs = whole.surrogate, whole.surrogate.inputs
    order, x = order_of(inputs, measures), inputs.sample(_POINTS)
    y, scales = surrogate.of_parts.predict(x).reshape(_POINTS, -1), surrogate.of_parts.scales

    def squares(count: int) -> Array:
        fixed = surrogate.of_parts.predict(
            np.where(np.isin(inputs.names, order[:count]), x, centre_of(inputs))
        )
        return np.asarray(np.mean(((fixed.reshape(y.shape) - y) / scales) ** 2, axis=0))

    allowed = _room(surrogate.overall_error, tolerance) ** 2 * np.var(y / scales, axis=0) + 1e-24
    weights = (scales / scales.max()) ** 2 + 1e-200
    count = _fewest(
        len(order), lambda count: surrogate.worst(weights * squares(count), weights * allowed) <= 1
    )
    lost = np.outer(squares(count), shares_of(inputs, measures, order[:count]))
    return wrapped(whole, inputs, order[:count], list(lost)), _screening(
        measures, order[:count], source, points
    )


def shares_of(inputs: Inputs, measures: DerivativeMeasures, active: Sequence[str]) -> Array:
    """Return each varying input's share in the cost of fixing, going by its metric."""
    shares = np.array(
        [0.0 if name in active else measures.metric[name].value + 1e-30 for name in inputs.varying_names]
    )
    return np.asarray(shares / (shares.sum() or 1.0))


def wrapped(choice: Choice, inputs: Inputs, active: Sequence[str], lost: Sequence[Array]) -> Choice:
    if len(active) == len(inputs.varying) and choice.surrogate.inputs == inputs:
        return choice
    parts = [
        Reduced(inputs, part, active, each) for part, each in zip(choice.surrogate.parts, lost, strict=True)
    ]
    # Held-out scores are those of the inner surrogate, and would flatter the reduced one.
    return Choice(choice.surrogate.with_parts(parts), choice.reason, None, inner=choice)


def _screening(measures: DerivativeMeasures, active: Sequence[str], source: str, points: int) -> Screening:
    return Screening(measures, tuple(active), source, True, (Round.of(points, measures),))


def describe(choice: Choice, screening: Screening, full_space: Array) -> Reduction:
    """Return a reduction's figures. `full_space` holds the outputs of runs with no input fixed."""
    surrogate, inner = choice.surrogate, (choice.inner or choice)
    inputs, first = surrogate.inputs, surrogate.parts[0]
    x = inputs.sample(_POINTS)
    y, error = surrogate.of_parts.predict(x), np.asarray(surrogate.of_parts.error)
    spread = y.var(axis=0) / np.maximum(1 - error**2, 1e-3)
    r2 = inner.validation.r2 if inner.validation else None
    full = (
        inner.surrogate.of_parts.predict(x)
        if inner.surrogate.inputs == inputs
        else surrogate.encode(full_space)
    )
    fixing = np.array([part.fixing_error if isinstance(part, Reduced) else 0.0 for part in surrogate.parts])
    return Reduction(
        screening,
        fixed=first.fixed if isinstance(first, Reduced) else {},
        alpha=len(screening.active) / len(inputs.varying),
        error=surrogate.overall_error,
        fixing_error=math.sqrt(surrogate.worst(fixing**2 * np.ravel(spread), np.ravel(spread))),
        eps_loo=0.0 if r2 is None else 1 - r2,
        eps_l2=math.sqrt(np.sum(error**2 * spread) / (np.sum(spread + y.mean(axis=0) ** 2) + 1e-300)),
        reduced=y,
        full=full,
        density_distance=_largest_gap(y, full),
    )


def _largest_gap(first: Array, second: Array) -> float:
    one, other = np.sort(first.ravel()), np.sort(second.ravel())
    at = np.append(one, other)
    return float(np.abs(np.searchsorted(one, at) / len(one) - np.searchsorted(other, at) / len(other)).max())
