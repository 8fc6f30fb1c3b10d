"""The inputs' uncertainty, carried through a surrogate or a cheap function."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from fewruns.arrays import Array, check_count
from fewruns.errors import InputError, listing
from fewruns.inputs.joint import Inputs, as_inputs
from fewruns.sensitivity.analysis import Analysis
from fewruns.sensitivity.decomposition import ClosedForm
from fewruns.sensitivity.effect import CLEAR, effect_is_seen
from fewruns.sensitivity.fields import FieldAnalysis
from fewruns.sensitivity.functions import on_points
from fewruns.sensitivity.pointwise import PointwiseAnalysis
from fewruns.sensitivity.quantity import DRAWS, Quantity, quantity
from fewruns.sensitivity.sampling import Points, Resampled
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.data import UNBOUNDED
from fewruns.surrogates.field import Field
from fewruns.surrogates.response import Response, Sampler
from fewruns.surrogates.surrogate import Surrogate

_EVALUATIONS = 2**19  # of a cheap function or an expansion; a Gaussian process gets fewer as it grows
_FIELD_PATIENCE, _POINTS_A_FUNCTION = 16, 4096  # a field may take longer, and its points come cheap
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


def _point_count(inputs: Inputs, model: Surrogate | int) -> int:
    """Return the size of the samples for a surrogate, or for a cheap function of so many outputs."""
    if not inputs.varying:
        raise InputError("no input varies, so there is no uncertainty to propagate.")
    cost, powers = float(model) if isinstance(model, int) else 0.0, (11, 16)
    for part in () if isinstance(model, int) else model.parts:
        cost += 1 if isinstance(part, Expansion) else max(3, len(part.data) / 30)
    if isinstance(model, Field):
        cost, powers = cost / _FIELD_PATIENCE + math.prod(model.shape) / _POINTS_A_FUNCTION, (10, 13)
    return 1 << int(np.clip(math.log2(_EVALUATIONS / (cost * (len(inputs.varying) + 2))), *powers))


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
    return PointwiseAnalysis(
        inputs,
        probe.shape[1:],
        limits,
        constant,
        np.zeros_like(constant),
        np.zeros(len(constant)),
        None,
        lambda: parts,
        points,
    )


def _of_surrogate(surrogate: Surrogate, inputs: Inputs, seed: int, *, at_runs: bool = False) -> Analysis:
    parts, columns = surrogate.parts, _matching_columns(surrogate.inputs, inputs)
    count = _point_count(inputs, surrogate)
    points = Resampled(inputs, count, seed, parts[0].data.x) if at_runs else Points(inputs, count, seed)
    if isinstance(surrogate, Field):
        constant = surrogate.modes.deviations == 0
        seen = effect_is_seen(parts[0]) or surrogate.overall_error < CLEAR
        kinds = [] if at_runs else ["first", "total"] if inputs.correlation is None else ["shapley"]
        limits = np.array(surrogate.modes.limits)[:, None]
        return FieldAnalysis(
            inputs,
            surrogate.shape,
            limits,
            constant,
            ~constant & (not seen),
            np.ravel(surrogate.error),
            surrogate,
            columns,
            points,
            kinds,
        )
    exact = (
        all(map(ClosedForm.serves, parts))
        and inputs == surrogate.inputs
        and inputs.correlation is None
        and not at_runs
    )
    closed_forms = [ClosedForm(cast(Expansion, part), seed) for part in parts] if exact else None
    constant = np.array([part.is_constant for part in parts])
    unseen = np.array(
        [not (flat or effect_is_seen(part)) for part, flat in zip(parts, constant, strict=True)]
    )
    limits, sample = (
        np.transpose([part.data.limits for part in parts]),
        partial(_sampled, parts, points, columns),
    )
    return PointwiseAnalysis(
        inputs,
        surrogate.shape,
        limits,
        constant,
        unseen,
        np.ravel(surrogate.error),
        closed_forms,
        sample,
        points,
    )


def _sampled(parts: Sequence[Response], points: Points, columns: list[int]) -> list[tuple[Sampler, Sampler]]:
    def sampled(part: Response) -> tuple[Sampler, Sampler]:
        sampler = part.sampler(DRAWS, points.seed, points.samples[0][-_ANCHORS:, columns])
        return lambda x: part.predict(x[:, columns]), lambda x: sampler(x[:, columns])

    return [sampled(part) for part in parts]


def _noise(surrogate: Surrogate, analysis: Analysis) -> Array:
    """Where no effect is seen and no errors are known, all the scatter counts as noise."""
    if surrogate.parts[0].data.sem is not None or not analysis.unseen.any():
        return surrogate.noises
    return np.where(
        analysis.unseen,
        surrogate.modes.deviations if isinstance(surrogate, Field) else surrogate.scales,
        surrogate.noises,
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
    constant, unseen, undefined = analysis.constant, analysis.unseen, {}
    mean, std, ratio = analysis.moments(np.ravel(bias))
    near_zero = (np.sign(mean.low) != np.sign(mean.high)) | (np.abs(mean.value) <= _ROUNDING * std.value)
    mean, std = analysis.shaped(mean), analysis.shaped(replace(std, low=std.low * ~unseen))
    cv = (
        None
        if near_zero.all()
        else analysis.shaped(quantity(ratio.value, ratio.low * ~unseen, ratio.high, undefined=near_zero))
    )
    noise = noise.reshape(analysis.shape)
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
