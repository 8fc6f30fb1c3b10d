"""Repeats of a few points, which tell a model's noise from the detail of its response."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.runs import Runs
from fewruns.surrogates.data import point_numbers

_EVERY, _MOST = 10, 8  # one run in so many is a repeat, up to so many
# Of the way to another run. A run's seed follows from its point, so this step gives the repeat its own.
_STEP = 1e-7
_AGREED = 1e-5  # of an output's range: repeats that differ by less show that the seed does nothing


def next_repeat(runs: Runs, pending: Sequence[Array], inputs: Inputs) -> Array | None:
    """Return the point of a repeat that is due, for a model that takes a seed and may give no errors."""
    usable = runs.usable
    unknown = [name for name in usable.shapes if usable.sem(name) is None]
    if not unknown or len(usable) < 2 or usable.rows[0].exact:
        return None
    numbers = point_numbers(inputs.standardise(np.vstack([runs.x, *pending])))
    made = len(numbers) - len(set(numbers))
    if made >= min(len(numbers) // _EVERY, _MOST) or (made and not _differ(usable, unknown, inputs)):
        return None
    x = usable.x[made % len(usable)]
    continuous = [not inputs[name].discrete for name, own in inputs.columns.items() for _ in own]
    moved = x + _STEP * (usable.x.mean(axis=0) - x) * continuous * (np.ptp(usable.x, axis=0) > 0)
    return None if (moved == x).all() else np.asarray(moved)


def _differ(runs: Runs, outputs: Sequence[str], inputs: Inputs) -> bool:
    """Say whether any repeat that has ended differs from the first run at its point."""
    numbers = point_numbers(inputs.standardise(runs.x))
    first = np.unique(numbers, return_index=True)[1][numbers]
    return any(
        np.any(np.abs(y - y[first]) > _AGREED * (np.nanmax(y, axis=0) - np.nanmin(y, axis=0)))
        for y in map(runs.y, outputs)
    )
