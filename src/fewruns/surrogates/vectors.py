"""The surrogate of an output of any shape, from fits to its points or to the coefficients of its modes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fewruns.steps import tracked
from fewruns.surrogates.data import Data, Layout, latent_columns
from fewruns.surrogates.field import Field
from fewruns.surrogates.modes import Modes
from fewruns.surrogates.predictive import Predictive
from fewruns.surrogates.response import Response, Stack
from fewruns.surrogates.surrogate import Surrogate

# One column of runs to its fit. That of a field's mode may start from the fit of the mode before.
Fitter = Callable[[Data, Predictive | None], Predictive]

_NEGLIGIBLE = 0.05  # of the square error so far, for all further modes together
_UNPREDICTABLE = 0.85  # a held-out error, in deviations
_FEWEST_FOR_NOISE = 12  # runs
_PATIENCE = 3  # modes in a row that are unpredictable


def assemble(parts: Sequence[Response], layout: Layout) -> Surrogate:
    """Return the surrogate of a number, of a short vector, or of a field."""
    if isinstance(layout, Modes):
        return Field(parts, layout)
    return Stack(parts, layout) if layout else parts[0]


def fit_columns(
    columns: Sequence[Data], layout: Layout, fit: Fitter, *, logarithms: bool = True
) -> Surrogate:
    """Fit each column. A field takes its logarithm where that predicts held-out runs better."""
    if not isinstance(layout, Modes):
        return assemble([fit(data, None) for data in tracked(columns, "points fitted")], layout)
    best = _by_modes(columns, layout, fit)
    if (
        logarithms
        and len(best.misses[0])
        and columns[0].gradient is None
        and (logs := layout.in_logarithms())
    ):
        other = _by_modes(latent_columns(columns[0], logs), logs, fit)
        return other if other.held_out_error < best.held_out_error else best
    return best


def held_out_error(part: Predictive) -> float:
    """Return a fit's error on held-out runs, or else its stated one, in deviations."""
    missed = part.missed(part.held_out) / part.data.scale
    return float(np.sqrt(np.mean(missed**2))) if len(missed) else part.relative_error


def _by_modes(columns: Sequence[Data], modes: Modes, fit: Fitter) -> Field:
    """Fit mode after mode, until the rest is small beside the error, or cannot be predicted."""
    parts: list[Predictive] = []
    missed, useful = 0.0, 1
    largest = modes.largest_errors() if columns[0].errors.any() else None
    for data in tracked(columns, "modes fitted", ends_early=True):
        if largest is not None and len(data) >= _FEWEST_FOR_NOISE:
            data = _with_shared_errors(data, largest[len(parts)], fit)
        parts.append(fit(data, parts[-1] if parts else None))
        error = held_out_error(parts[-1])
        useful = len(parts) if error < _UNPREDICTABLE else useful
        missed += (error * data.scale / modes.unit) ** 2
        if modes.left[len(parts)] < _NEGLIGIBLE * missed or len(parts) - useful >= _PATIENCE:
            break
    # Where noise is known, a mode that it hides keeps its fit, which allows for a response there.
    return Field(parts if largest is not None or columns[0].repeats else parts[:useful], modes)


def _with_shared_errors(data: Data, largest: float, fit: Fitter) -> Data:
    """Raise a mode's errors to the scatter that its runs show, as far as the points' errors explain it."""
    independent = np.hypot.reduce(data.errors) / np.sqrt(len(data))
    scatter = min(fit(replace(data, sem=None), None).noise, largest)
    return replace(data, sem=data.errors * scatter / independent) if scatter > independent > 0 else data
