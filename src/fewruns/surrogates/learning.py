"""A learning curve: the error of fits to the first runs alone."""

from __future__ import annotations

from typing import cast

import numpy as np

from fewruns.surrogates.data import prepare
from fewruns.surrogates.field import Field
from fewruns.surrogates.gp.fitting import Options, process_fitter
from fewruns.surrogates.predictive import Predictive
from fewruns.surrogates.selection import FEWEST_TO_COMPARE, is_projection
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.vectors import fit_columns
from fewruns.threads import threads_for

_REFITS, _MOST_REFITTED = 4, 250  # fits, and their runs: more would slow a study down
_MOST_LATER = 150  # runs that are enough to test a fit on
_POINTS = 512  # that stand for a field


def has_learning_curve(surrogate: Surrogate) -> bool:
    """Say whether the first runs can be fitted alone: they must be enough, and not part of a grid."""
    part = surrogate.parts[0]
    return not is_projection(part) and not part.data.constant and 2 * len(part.data) // 3 >= FEWEST_TO_COMPARE


def learning_curve(surrogate: Surrogate) -> dict[int, float]:
    """Return the error of a number's or a field's fit to the first so many runs, and last its own."""
    data = surrogate.parts[0].data
    most = min(2 * len(data) // 3, _MOST_REFITTED)
    counts = np.unique(np.geomspace(max(FEWEST_TO_COMPARE, most // 6), most, _REFITS).round().astype(int))
    with threads_for(most):
        errors = {n: _of_first(surrogate, n).overall_error for n in counts.tolist() if not data[:n].constant}
    return errors | {len(data): surrogate.overall_error}


def _of_first(surrogate: Surrogate, count: int) -> Surrogate:
    """Return a fit to the first runs alone. Later ones test that of a number, which saves its folds."""
    data = surrogate.parts[0].data
    if isinstance(surrogate, Field):
        modes = surrogate.modes.at(surrogate.modes.telling(_POINTS))
        y, sem = modes.y[:count], None if modes.sem is None else modes.sem[:count]
        columns, layout = prepare(data.x[:count], y, data.inputs, sem, bounds=modes.limits, apart=0)
        return fit_columns(columns, layout, process_fitter(Options()), logarithms=bool(modes.sign))
    fit, later = cast(Predictive, surrogate).refit(data[:count]), np.arange(count, len(data))[:_MOST_LATER]
    fit.calibration = fit.calibrated_by(fit.tested(data[later], later), data)
    return fit
