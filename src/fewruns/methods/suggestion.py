"""The next points to run, for people who run their jobs by hand."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.errors import InputError, check_choice
from fewruns.inputs.distribution import normal_quantile
from fewruns.methods.acquisition import REFERENCES, Outlook, candidates, sketched
from fewruns.surrogates.data import Data, prepare
from fewruns.surrogates.field import Field
from fewruns.surrogates.gp.fitting import fit_process
from fewruns.surrogates.gp.process import GaussianProcess
from fewruns.surrogates.selection import representatives
from fewruns.surrogates.surrogate import Surrogate
from fewruns.threads import threads_for

if TYPE_CHECKING:
    import pandas as pd

GOALS = ("improve", "min", "max")
_CANDIDATES = 2048
_MOST = 500
_LEVELS = 32  # quantiles over which an improvement is averaged


def suggest(
    surrogate: Surrogate, count: int = 8, *, goal: str = "improve", target: float | None = None, seed: int = 0
) -> pd.DataFrame:
    """Return `count` points to run next, a column for each input.

    They "improve" the surrogate most, or seek the output's "min" or "max", or where it meets a `target`
    (Bayesian optimisation by expected improvement).
    """
    import pandas as pd

    check_choice("goal", goal, GOALS)
    if check_count("count", count) > _MOST:
        raise InputError(
            f"count is {count}, but the limit is {_MOST}. Run these, fit again, and ask for more."
        )
    if target is not None and goal != "improve":
        raise InputError("give a goal or a target, not both.")
    # Other runs give other candidates, so that asking again after a batch does not offer the same ones.
    seed = check_count("seed", seed, least=0) + 1000 * len(surrogate.parts[0].data)
    with threads_for(len(surrogate.parts[0].data)):
        if target is None and goal == "improve":
            points = _most_telling(surrogate, count, seed)
        elif math.prod(surrogate.shape) > 1:
            raise InputError("a goal or a target needs a surrogate of one output.")
        elif target is None:
            points = _most_promising(
                _processes(surrogate)[0], np.positive if goal == "min" else np.negative, count, seed
            )
        else:
            aim = check_number("target", target)
            points = _most_promising(_processes(surrogate)[0], lambda y: np.abs(y - aim), count, seed)
    inputs = surrogate.inputs
    whole = {
        column: int
        for name, columns in inputs.columns.items()
        for column in columns
        if getattr(inputs[name], "whole", False) and name not in inputs.choices
    }
    return pd.DataFrame(inputs.shown(dict(zip(inputs.names, points.T, strict=True)))).astype(whole)


def _processes(surrogate: Surrogate) -> list[GaussianProcess]:
    if isinstance(surrogate, Field):
        y, errors = (each.reshape(len(each), -1) for each in surrogate.observed)
        values, sem = sketched(y, errors)
        data = surrogate.parts[0].data
        return [
            fit_process(each)
            for each in prepare(data.x, values, data.inputs, None if data.sem is None else sem)[0]
        ]
    parts = {id(part.data): part for part in surrogate.parts}
    chosen = representatives([part.data for part in surrogate.parts], 4) or [surrogate.parts[0].data]
    return [
        part if isinstance(part := parts[id(data)], GaussianProcess) else fit_process(data) for data in chosen
    ]


def likely_errors(data: Data, values: Array) -> Array:
    """Return the errors that runs with these outputs would have, to judge by the runs so far."""
    if np.ptp(size := np.abs(data.y)) == 0 or not data.errors.any():
        return np.full(len(values), data.errors.mean())
    line = np.polyval(np.polyfit(size / data.scale, data.errors, 1), np.abs(values) / data.scale)
    return np.asarray(np.maximum(line, np.quantile(data.errors, 0.1)))


def _fresh(points: Array, data: Data) -> Array:
    """Return the points, each once, without those that have been run unless there are no others."""
    points = np.unique(points, axis=0)
    known = {row.tobytes() for row in data.x}
    new = points[[row.tobytes() not in known for row in points]]
    return new if len(new) else points


def _most_telling(surrogate: Surrogate, count: int, seed: int) -> Array:
    inputs = surrogate.inputs
    points = _fresh(candidates(inputs, _CANDIDATES, seed), surrogate.parts[0].data)
    outlooks = [
        Outlook(process, points, inputs.sample(REFERENCES, seed=seed + 1))
        for process in _processes(surrogate)
    ]
    noises = [each.noise(likely_errors(each.process.data, each.values)) for each in outlooks]
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        gains = np.sum([each.gains(noise) for each, noise in zip(outlooks, noises, strict=True)], axis=0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        for each, noise in zip(outlooks, noises, strict=True):
            each.expect(chosen[-1], noise)
    return points[chosen]


def _most_promising(process: GaussianProcess, loss: Callable[[Array], Array], count: int, seed: int) -> Array:
    """Pick by expected improvement, taking each pick's prediction for its result."""
    data, warp = process.data, process.model.warp
    points = candidates(process.inputs, _CANDIDATES, seed)
    best = float(loss(process.predict(data.x)).min())
    for reach in (0.3, 0.08, 0.02):
        pool = np.vstack([data.x, points])
        points = np.vstack(
            [points, _near(process, pool[np.argsort(loss(process.predict(pool)))[:8]], reach, seed)]
        )
    outlook = Outlook(process, points := _fresh(points, data))
    noise, levels = (
        outlook.noise(likely_errors(data, outlook.values)),
        normal_quantile((np.arange(_LEVELS) + 0.5) / _LEVELS),
    )
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        deviation = np.sqrt(outlook.gain * outlook.variance)
        losses = loss(warp.backward(outlook.mean + np.outer(levels, deviation)))
        gains = np.maximum(best - losses, 0).mean(axis=0)
        gains[chosen] = -np.inf
        if gains.max() <= 0:  # nothing seems better, so look where the hope is greatest
            gains += best - loss(warp.backward(outlook.mean + np.outer([-4, 0, 4], deviation))).min(axis=0)
        chosen.append(int(gains.argmax()))
        best = min(best, float(loss(outlook.values[chosen[-1]])))
        outlook.expect(chosen[-1], noise)
    return points[chosen]


def _near(process: GaussianProcess, centres: Array, reach: float, seed: int) -> Array:
    """Return points scattered about the centres by `reach` deviations, inside the inputs' range."""
    inputs, points = process.inputs, np.repeat(centres, 48, axis=0)
    z = inputs.standardise(points) + reach * np.random.default_rng(seed).standard_normal(
        (len(points), len(inputs.varying))
    )
    for axis, (column, each) in enumerate(zip(inputs.varying, inputs.marginals, strict=True)):
        if not each.discrete:
            limits = np.where(np.isfinite(each.support), each.support, each.at_score(np.array([-3.2, 3.2])))
            points[:, column] = np.clip(each.unstandardise(z[:, axis]), *limits)
    return points
