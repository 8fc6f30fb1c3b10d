"""A result in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fewruns.errors import listing
from fewruns.inputs.distribution import Distribution
from fewruns.report.charts.chart import thinned
from fewruns.report.console import rounded
from fewruns.result import Result
from fewruns.sensitivity.quantity import Quantity
from fewruns.sensitivity.screening import Reduction
from fewruns.sensitivity.statistics import Statistics
from fewruns.surrogates.validation import Validation

_MOST_POINTS = 9  # of a vector, in a table
_MOST_VALUES = 24  # of a distribution
_MOST_NAMED = 3  # inputs in a sentence
_MINOR = 0.02  # a share of the variance that is not worth a mention
_INTERACTING = 0.1  # and one in interactions that is
_LEAST_COVERAGE, _ENOUGH_HELD_OUT = 0.8, 20  # 95% intervals do worse than this on so many runs once in 400


def answer(result: Result, output: str) -> str:
    """Return what was found of one output."""
    statistics, unit = result.statistics[output], result.labels.units.get(output, "")

    def amount(quantity: Quantity) -> str:
        value, low, high = quantity.texts()
        if low == high:
            return f"{quantity.value:.6g} {unit}".strip()
        return f"{value} {unit}".strip() + f" ({low} to {high})"

    mean, std = statistics.mean, statistics.std
    if np.ndim(mean.value):
        geometry, widest = result.geometry(output), statistics.widest
        is_line = len(geometry.coordinates) == 1
        first, last = (
            (0, mean.value.size - 1) if is_line else (int(mean.value.argmin()), int(mean.value.argmax()))
        )
        ends = [f"{amount(mean.at(point))} at {geometry.place(point)}" for point in (first, last)]
        start = (
            f"{output} has a mean of {ends[0]}, and of {ends[1]}."
            if is_line
            else f"The mean of {output} runs from {ends[0]}, to {ends[1]}."
        )
        spread = f"{amount(std.at(widest))} where it is widest, at {geometry.place(widest)}"
        if result.is_field(output):
            whole = np.hypot.reduce(std.value, axis=None) / np.sqrt(std.value.size)
            amounts = f"{rounded(whole)} {unit}".strip()
            spread += f", and of {amounts} as a root mean square over its {std.value.size:,} values"
    else:
        start = f"The mean of {output} is {amount(mean)}."
        spread = amount(std) + (f", or {percent(statistics.cv.value)} of the mean" if statistics.cv else "")
    if statistics.inconclusive:
        return f"{start} The inputs' effect on it cannot be told from noise."
    if statistics.verdict:
        return f"{start} {statistics.verdict}"
    return f"{start} The inputs give it a deviation of {spread}. {_influence(statistics)}".strip()


def percent(share: float) -> str:
    """Return a share with two digits, or with all its whole ones."""
    if share < 1e-4:
        return "under 0.01%"
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def _influence(statistics: Statistics) -> str:
    if len(statistics.ranking) < 2:
        return ""
    (name, largest), *others = statistics.ranking.items()
    tied = any(share.high >= largest.value and share.value >= largest.low for _, share in others)
    counting = "as its Shapley effect" if statistics.first is None else "interactions included"
    whole = "all points' variance" if np.ndim(statistics.mean.value) else "the variance"
    words = f"The input that matters most is {name}, with {percent(largest.value)} of {whole} ({counting})"
    if named := [f"{n} ({percent(q.value)})" for n, q in others[: _MOST_NAMED - 1] if q.value >= _MINOR]:
        words += f", followed by {' and '.join(named)}"
    words += ", but the intervals leave the order open." if tied else "."
    alone = sum(each.value for each in statistics.shares.get("first", {}).values())
    if statistics.first is not None and 1 - alone > _INTERACTING:
        words += f" Interactions make up {percent(1 - alone)} of the variance."
    return words


def doubts(result: Result) -> Iterator[str]:
    """Yield all that should lower the reader's trust."""
    yield from result.warnings
    for output, statistics in result.statistics.items():
        noise, signal = (float(np.linalg.norm(each)) for each in (statistics.noise, statistics.std.value))
        if statistics.inconclusive:
            yield f"{output}: {statistics.verdict}"
        elif noise > signal > 0:
            yield (
                f"The noise of one run of {output} is {noise / signal:.2g} times the spread that the inputs "
                "cause, so their effect shows only over many runs. Longer or more runs would help."
            )
        elif statistics.why_no_shares and not statistics.verdict:
            yield statistics.why_no_shares
        scores = result.choices[output].validation
        if scores and len(scores.observed) >= _ENOUGH_HELD_OUT and scores.coverage < _LEAST_COVERAGE:
            yield (
                f"The 95% intervals of the surrogate of {output} hold only {scores.coverage:.0%} of held-out "
                "runs, so its other intervals may be too narrow as well."
            )


def profile_table(result: Result, output: str) -> tuple[list[str], list[list[str]]]:
    """Return the headers and rows of a vector's moments at a few of its points."""
    mean, std = result.statistics[output].mean, result.statistics[output].std
    geometry, size = result.geometry(output), mean.value.size
    (axis, *others), numbered = geometry.coordinates, geometry.numbered
    if others:
        extremes = {
            "widest spread": std.value.argmax(),
            "least mean": mean.value.argmin(),
            "greatest mean": mean.value.argmax(),
        }
        rows = [
            [words, str(mean.at(at)), str(std.at(at)), geometry.place(at)] for words, at in extremes.items()
        ]
        return [f"of {size:,} values", "mean", "deviation", "at"], rows
    points = np.union1d(
        thinned(size, _MOST_POINTS), [result.statistics[output].widest] * result.is_field(output)
    ).astype(int)
    rows = [
        [f"{geometry.at(axis, at):{'.0f' if numbered else '.4g'}}", str(mean.at(at)), str(std.at(at))]
        for at in points
    ]
    return [f"point (of {size})" if numbered else result.labels.of(axis), "mean", "deviation"], rows


def distribution(given: Distribution) -> str:
    """Return a distribution as Python makes it. A long table of values is only counted."""

    def words(value: object) -> str:
        if isinstance(value, list | tuple):
            return (
                f"[{', '.join(map(words, value))}]" if len(value) <= _MOST_VALUES else f"{len(value)} values"
            )
        return f"{value:.10g}" if isinstance(value, float) else str(value)

    return f"{type(given).__name__}({', '.join(f'{k}={words(v)}' for k, v in given.parameters.items())})"


def held_out_scores(scores: Validation | None) -> str:
    """Say how a surrogate did on runs that it had not seen, if that is known."""
    if scores is None or scores.r2 is None:
        return ""
    return (
        f"On held-out runs: R² {scores.r2:.3f}, {scores.coverage:.0%} inside their intervals, "
        f"{scores.within_15_percent:.0%} within 15%."
    )


def fixing_cost(reduction: Reduction) -> str:
    """Say which inputs a reduced surrogate keeps, and what leaving out the rest costs."""
    return (
        f"Active: {listing(reduction.active)}. Fixing the other {len(reduction.fixed)} costs "
        f"{reduction.fixing_error:.2g} deviations of that error."
    )


def paper_measures(reduction: Reduction) -> str:
    """Give a reduced surrogate's errors as its source does."""
    return (
        f"In the measures of Vohra et al.: eps_LOO {reduction.eps_loo:.2g}, eps_L2 {reduction.eps_l2:.2g}, "
        f"distance of the densities {reduction.density_distance:.2g}."
    )
