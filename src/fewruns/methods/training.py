"""The errors of runs that are means of traces, as a surrogate should take them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.relevance import inside
from fewruns.errors import InputError
from fewruns.inputs.joint import Inputs
from fewruns.runs import Runs
from fewruns.surrogates.chaos.fitting import MOST_PROJECTED
from fewruns.surrogates.data import MOST_APART, Data, Layout, prepare
from fewruns.surrogates.selection import Choice, choose
from fewruns.surrogates.validation import Validation

FEWEST_TO_FIT = 3
_FEWEST_TO_POOL = 6
_LEAST_COVERAGE = 0.8  # of 95% intervals on a few runs
_OWN_SCATTER = 0.2**2  # variance of the log of a short run's own error
_UNSATURATED = 0.1  # of the output's spread over all runs
_SHARED = 0.7  # what is left of the ramp-up, in standard errors over the root of n_eff


@dataclass(frozen=True)
class NoiseModel:
    """A run's error is (`floor` + `slope` |mean|) / sqrt(time averaged)."""

    floor: float
    slope: float

    @classmethod
    def fit(cls, y: Array, sem: Array, duration: Array) -> NoiseModel:
        """Fit in proportion, so that large runs do not decide alone. All errors must be positive."""
        levels, size = np.log(sem * np.sqrt(duration)), np.abs(y)
        knees = (np.median(size) or size.max() or 1.0) * np.geomspace(1e-2, 1e2, 17)
        residuals = levels - np.log(knees[:, None] + size)
        best = int(residuals.var(axis=1).argmin())
        slope = float(np.exp(residuals[best].mean()))
        return cls(slope * knees[best], slope)

    def __call__(self, y: Array, duration: Array | float) -> Array:
        return np.asarray((self.floor + self.slope * np.abs(y)) / np.sqrt(duration))


def _averaged(runs: Runs, output: str) -> tuple[Array, Array, Array]:
    """Return each run's time averaged and effective size, and whether it is a trace without drift."""
    found = [run.estimates.get(output) for run in runs]
    duration, size = np.array([(each.duration, each.n_eff) if each else (0, np.inf) for each in found]).T
    return duration, size, np.array([each is not None and each.status != "drifting" for each in found])


def noise_model(runs: Runs, output: str) -> NoiseModel | None:
    """Return how an output's error depends on its mean and on the time averaged, if enough runs tell."""
    duration, _, sound = _averaged(runs, output)
    if (
        (sem := runs.sem(output)) is None
        or sem.ndim > 1
        or np.count_nonzero(sound := sound & (sem > 0)) < _FEWEST_TO_POOL
    ):
        return None
    return NoiseModel.fit(runs.y(output)[sound], sem[sound], duration[sound])


def training_data(
    runs: Runs, output: str, inputs: Inputs, apart: float = MOST_APART
) -> tuple[list[Data], Layout]:
    """Return what `prepare` does for the usable runs, with the errors of traces made steadier.

    A short run's own error is itself noisy, and low where its mean is low, which would pull a weighted
    fit down. So each moves towards the pooled model, as far as their scatter allows. A run that was still
    growing at its cap says little of its final level, however small its values.
    """
    failed = [run.x for run in runs if output not in run.outputs and not run.missing]
    runs = runs.having(output)
    y, sem = runs.y(output), runs.sem(output)
    if sem is not None and any(output in run.estimates for run in runs):
        duration, size, sound = _averaged(runs, output)
        if (model := noise_model(runs, output)) is not None:
            pooled = sound & (sem > 0)
            ratios = np.log(sem[pooled] / model(y[pooled], duration[pooled]))
            sem[pooled] *= np.exp(-min(_OWN_SCATTER / (ratios.var() + 1e-12), 0.8) * ratios)
        unsaturated = ~sound & (size < 2)
        sem[unsaturated] = np.hypot(sem[unsaturated], _UNSATURATED * y.std())
    sem = np.zeros(len(y)) if sem is None and runs.rows[0].exact else sem
    gradient, bounds = runs.gradient(output), runs.rows[0].bounds.get(output)
    try:
        return prepare(
            runs.x, y, inputs, sem, gradient, bounds, failed=np.array(failed) if failed else None, apart=apart
        )
    except InputError as error:
        raise InputError(f"{output}: {error}") from error


def fittable(runs: Runs, fewest: int = FEWEST_TO_FIT) -> list[str]:
    """Return the outputs that enough runs gave."""
    return [output for output in runs.shapes if len(runs.having(output)) >= fewest]


def fit_output(runs: Runs, output: str, inputs: Inputs, kind: str, why: str = "as asked") -> Choice:
    """Fit a surrogate of one output. Runs beyond the inputs' range serve only if they help predict the rest.

    They often do. But the range may have been narrowed to leave out a jump or a pole.
    """
    if kind == "projection":
        return choose(*training_data(runs, output, inputs, MOST_PROJECTED), kind, why)
    near = inside(runs, inputs)
    whole, count = choose(*training_data(runs, output, inputs), kind, why), len(near.having(output))
    if count == len(runs.having(output)) or count < max(FEWEST_TO_FIT, len(inputs.varying) + 2):
        return whole
    alone = choose(*training_data(near, output, inputs), kind, why)
    (error, coverage), (own_error, _) = (_held_out_at(each, near.y(output)) for each in (whole, alone))
    return whole if error < own_error and coverage >= _LEAST_COVERAGE else alone


def _held_out_at(choice: Choice, y: Array) -> tuple[float, float]:
    """Return the RMSE and the coverage of a fit's held-out predictions of the runs that gave `y`."""
    if (scores := choice.validation) is None or not (rows := np.isin(scores.observed, y)).any():
        return np.inf, 0.0
    part = Validation(*(each[rows] for each in vars(scores).values()))
    return float(np.hypot.reduce(part.predicted - part.observed) / np.sqrt(rows.sum())), part.coverage


def shared_bias(runs: Runs, output: str) -> Array | float:
    """Return the size of the error that runs share, and that no number of them averages out.

    That is what the model declares, or what is left of the traces' ramp-ups: the lag that they have in
    common beyond chance, and as much again as could hide in their noise.
    """
    runs = runs.having(output)
    _, size, sound = _averaged(runs, output)
    if (sem := runs.sem(output)) is not None and sound.any():
        lags = np.array([run.estimates[output].lag for run, own in zip(runs, sound, strict=True) if own])
        unit = float(np.abs(lags).max()) or 1.0
        common = np.mean(lags / unit) ** 2 - np.var(lags / unit) / max(len(lags) - 1, 1)
        hidden = _SHARED * np.mean(sound * sem / np.sqrt(size))
        return float(np.hypot(hidden, unit * np.sqrt(max(common, 0))))
    return np.asarray(sum(run.bias.get(output, 0.0) for run in runs) / max(len(runs), 1))
