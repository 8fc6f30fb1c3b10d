"""The inputs' uncertainty, carried through a surrogate or a cheap function."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_count
from fewruns.errors import InputError, listing
from fewruns.inputs.joint import Inputs, as_inputs
from fewruns.sensitivity.analysis import Analysis
from fewruns.sensitivity.decomposition import ClosedForm
from fewruns.sensitivity.effect import effect_is_seen
from fewruns.sensitivity.functions import on_points
from fewruns.sensitivity.quantity import DRAWS, Quantity, quantity, summarise
from fewruns.sensitivity.sampling import Points, Resampled
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.data import UNBOUNDED
from fewruns.surrogates.surrogate import Response, Sampler, Surrogate

_EVALUATIONS = 2**19  # of a cheap function or an expansion; a Gaussian process gets fewer as it grows
_ANCHORS = 384
_ROUNDING = 1e-9
_NEAR_ZERO = 0.25  # an input that changes sign has no CV if its mean is under this many deviations
_CORRELATED = "Sobol indices need independent inputs; the Shapley effects take their place."


def propagate(
    model: Surrogate | Callable[..., Any], inputs: Mapping[str, Any] | None = None, *, seed: int = 0
) -> Statistics:
    """Return the moments and sensitivity indices of a surrogate's output, or of a cheap function's.

    `inputs` default to the surrogate's own. An expansion under those has closed forms; all else is
    integrated by quasi-Monte Carlo. A function takes its inputs by keyword, or else an (n, d) array.
    """
    check_count("seed", seed, least=0)
    if isinstance(model, Surrogate):
        joint = model.inputs if inputs is None else as_inputs(inputs)
        analysis = _of_surrogate(model, joint, seed)
        return _statistics(analysis, _noise(model, analysis))
    if inputs is None or not callable(model):
        raise InputError("propagate takes a surrogate, or a function and its inputs.")
    analysis = _of_function(model, as_inputs(inputs), seed)
    return _statistics(analysis, np.zeros(len(analysis.constant)))


def analyse(
    surrogate: Surrogate, *, seed: int = 0, bias: Array | float = 0.0, dependence: str = ""
) -> Statistics:
    """Propagate a surrogate's own inputs. `bias` is the deviation of an error that all its runs share.

    If there is a `dependence` among the runs' inputs that those do not describe, the moments are over the
    runs' own points, and that is the reason why there are no indices.
    """
    analysis = _of_surrogate(surrogate, surrogate.inputs, seed, at_runs=bool(dependence))
    return _statistics(analysis, _noise(surrogate, analysis), bias, dependence)


def restored(content: Mapping[str, Any], surrogate: Surrogate, seed: int) -> Statistics:
    """Return the statistics that `analyse` gave for a surrogate, from their plain data."""
    at_runs = "shapley" in content["undefined"] and not all(part.data.constant for part in surrogate.parts)
    return Statistics.from_dict(
        content, partial(_of_surrogate, surrogate, surrogate.inputs, seed, at_runs=at_runs)
    )


def _point_count(inputs: Inputs, cost: float) -> int:
    if not inputs.varying:
        raise InputError("no input varies, so there is no uncertainty to propagate.")
    return 1 << int(np.clip(math.log2(_EVALUATIONS / (cost * (len(inputs.varying) + 2))), 11, 16))


def _of_function(function: Callable[..., Any], inputs: Inputs, seed: int) -> Analysis:
    evaluate = on_points(function, inputs)
    probe = evaluate(inputs.sample(2))
    points = Points(inputs, count := _point_count(inputs, probe[0].size), seed)
    values = evaluate(points.samples[0]).reshape(count, -1)

    def column(index: int) -> Callable[[Array], Array]:
        return lambda x: evaluate(x).reshape(len(x), -1)[:, index]

    constant = np.ptp(values, axis=0) <= 1e-13 * np.abs(values).max(axis=0)
    parts, limits = (
        [(column(index), None) for index in range(len(constant))],
        np.outer(UNBOUNDED, np.ones(len(constant))),
    )
    return Analysis(
        inputs, probe.ndim == 2, None, lambda: parts, points, limits, constant, np.zeros_like(constant)
    )


def _of_surrogate(surrogate: Surrogate, inputs: Inputs, seed: int, *, at_runs: bool = False) -> Analysis:
    parts, columns = surrogate.parts, _matching_columns(surrogate.inputs, inputs)
    expansions = [part for part in parts if isinstance(part, Expansion)]
    cost = len(expansions) + (len(parts) - len(expansions)) * max(3, len(parts[0].data) / 30)
    count = _point_count(inputs, cost)
    points = Resampled(inputs, count, seed, parts[0].data.x) if at_runs else Points(inputs, count, seed)

    exact = (
        all(map(ClosedForm.serves, parts))
        and inputs == surrogate.inputs
        and inputs.correlation is None
        and not at_runs
    )
    closed_forms = [ClosedForm(part, seed) for part in expansions] if exact else None
    constant = np.array([part.is_constant for part in parts])
    unseen = np.array(
        [not (flat or effect_is_seen(part)) for part, flat in zip(parts, constant, strict=True)]
    )
    stacked = not isinstance(surrogate, Response)
    limits = np.transpose([part.data.limits for part in parts])
    sample = partial(_sampled, parts, points, columns)
    return Analysis(inputs, stacked, closed_forms, sample, points, limits, constant, unseen)


def _sampled(parts: Sequence[Response], points: Points, columns: list[int]) -> list[tuple[Sampler, Sampler]]:
    def sampled(part: Response) -> tuple[Sampler, Sampler]:
        sampler = part.sampler(DRAWS, points.seed, points.samples[0][-_ANCHORS:, columns])
        return lambda x: part.predict(x[:, columns]), lambda x: sampler(x[:, columns])

    return [sampled(part) for part in parts]


def _noise(surrogate: Surrogate, analysis: Analysis) -> Array:
    """Where no effect is seen and no errors are known, all the scatter counts as noise."""
    pairs = zip(surrogate.parts, analysis.unseen, strict=True)
    return np.array(
        [part.data.scale if unseen and part.data.sem is None else part.noise for part, unseen in pairs]
    )


def _matching_columns(own: Inputs, given: Inputs) -> list[int]:
    """Return where each of a surrogate's inputs stands among the given ones: by name, unless it has none."""
    nameless = own.names == tuple(f"x{index + 1}" for index in range(len(given.names)))
    if set(own.names) == set(given.names):
        columns = [given.names.index(name) for name in own.names]
    elif nameless:
        columns = list(range(len(own.names)))
    else:
        raise InputError(
            f"the surrogate's inputs are {listing(own.names)}, but these are {listing(given.names)}."
        )
    for index, column in enumerate(columns):
        if column in given.varying and index not in own.varying:
            raise InputError(
                f'"{given.names[column]}" had one value in all runs, so the surrogate cannot tell its '
                "effect. Make it a constant."
            )
    return columns


def _statistics(
    analysis: Analysis, noise: Array, bias: Array | float = 0.0, dependence: str = ""
) -> Statistics:
    gather, parts = analysis.gather, analysis.parts
    constant, unseen, noise = gather(analysis.constant), gather(analysis.unseen), gather(noise)
    means, variances = gather([part.moments() for part in parts])
    units = gather([np.asarray(part.unit) for part in parts])
    variances = variances * ~constant
    # Degrees beyond a grid may raise a variance by far more than they can lower it.
    lowest, middle = np.quantile(variances, [0.01, 0.5], axis=0)
    variance = summarise(
        variances, least=np.maximum(variances[0] - 2 * (middle - lowest) - _ROUNDING * variances[0], 0)
    )
    shared = np.append(0, np.random.default_rng(1).standard_normal(DRAWS))
    means = means + np.multiply.outer(shared, bias * np.ones(means.shape[1:]))
    mean = summarise(means, **analysis.bounds)
    std = quantity(*units * np.sqrt([variance.value, variance.low * ~unseen, variance.high]))

    undefined = {}
    cv = _ratio(
        std,
        mean,
        units * np.sqrt(np.maximum(variances, 0)),
        means,
        unseen,
    )
    if cv is None:
        undefined["cv"] = undefined["uaf"] = "the output's mean cannot be told from zero."
    input_cv = _input_cv(analysis.inputs)
    if isinstance(input_cv, str):
        undefined.setdefault("uaf", input_cv)
    uaf = (
        None
        if cv is None or isinstance(input_cv, str)
        else Quantity(cv.value / input_cv, cv.low / input_cv, cv.high / input_cv)
    )

    verdict, inconclusive = "", bool(unseen.any() and (unseen | constant).all())
    if constant.all():
        verdict = "The output is constant."
        undefined |= dict.fromkeys(("first", "total", "shapley"), "the output is constant.")
    elif dependence:
        undefined |= dict.fromkeys(("first", "total", "shapley"), dependence)
    elif analysis.inputs.correlation is not None:
        undefined |= dict.fromkeys(("first", "total"), _CORRELATED)
    if inconclusive:
        verdict = _inconclusive(float(np.max(std.high)), float(np.max(noise)))
    first, total = (None if kind in undefined else analysis.by_input(kind) for kind in ("first", "total"))
    return Statistics(
        mean,
        std,
        cv,
        uaf,
        first,
        total,
        noise if noise.ndim else float(noise),
        inconclusive,
        verdict,
        undefined,
        analysis.itself,
        analysis.inputs.correlation is not None,
    )


def _ratio(std: Quantity, mean: Quantity, stds: Array, means: Array, unseen: Array) -> Quantity | None:
    near_zero = np.asarray(
        (np.sign(mean.low) != np.sign(mean.high)) | (np.abs(mean.value) <= 1e-9 * std.value)
    )
    if near_zero.all():
        return None
    found = summarise(stds / np.where(near_zero | (means == 0), 1.0, np.abs(means)), least=0)
    return quantity(found.value, found.low * ~unseen, found.high, undefined=near_zero)


def _input_cv(inputs: Inputs) -> float | str:
    """Return the root mean square of the inputs' CVs, or why there is none."""
    squares = []
    for name, each in zip(inputs.varying_names, inputs.marginals, strict=True):
        mean, std = each.moments
        if abs(mean) < _NEAR_ZERO * std and each.support[0] < 0 < each.support[1]:
            return f'the mean of the input "{name}" is near zero, so it has no CV.'
        squares.append((std / mean) ** 2)
    return math.sqrt(np.mean(squares))


def _inconclusive(largest: float, noise: float) -> str:
    scatter = f", beside a noise of {noise:.2g} in each run" if noise else ""
    return (
        f"The inputs' effect cannot be told from noise: its deviation is at most {largest:.2g}{scatter}. "
        "Runs four times as long, four times as many runs, or inputs varied twice as widely would each show "
        "an effect half as large."
    )
