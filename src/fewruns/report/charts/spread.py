"""How an output spreads, and which inputs spread it: densities, profiles, indices and screening metrics."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fewruns.arrays import NORMAL_95, Array
from fewruns.errors import InputError
from fewruns.report.charts.chart import GREY, INK, Axis, Chart, Mark, band, thinned
from fewruns.result import Result
from fewruns.sensitivity.quantity import Quantity
from fewruns.sensitivity.screening import Reduction, Screening
from fewruns.sensitivity.statistics import INDEX_NAMES, Statistics, binned_density

MOST_BARS = 12
MOST_LINES = 6
_MOST_POINTS = 200  # of a profile
_LEAST_METRIC = 1e-8
_SCORES = np.array([-NORMAL_95, -0.674, 0.674, NORMAL_95])  # at the bands' edges
_SAMPLE = 1024  # points behind a profile's bands


def _bars(shares: Mapping[str, Quantity], rows: Array, size: float, colour: int | str, label: str) -> Mark:
    value, low, high = np.array([(q.value, q.low, q.high) for q in shares.values()]).reshape(-1, 3).T
    return Mark("bars", value, rows, low, high, colour, label, size)


def indices_chart(statistics: Statistics, most: int = MOST_BARS) -> Chart:
    """Return the largest Sobol indices or Shapley effects with their intervals (figure 5 of Yudin et al.)."""
    if statistics.why_no_shares:
        raise InputError(statistics.why_no_shares)
    names, size = list(statistics.ranking)[:most], 0.76 / len(statistics.shares)
    rows = np.arange(len(names)) - 0.38 + size / 2
    marks = [
        _bars({name: shares[name] for name in names}, rows + size * index, size, index, INDEX_NAMES[kind])
        for index, (kind, shares) in enumerate(statistics.shares.items())
    ]
    return Chart(marks, Axis("share of the variance"), Axis(names=names))


def density_chart(statistics: Statistics, label: str, reduction: Reduction | None) -> Chart:
    """Return an output's density, beside that of its reduced surrogate if it has one, as Vohra et al. do."""
    at, density = statistics.histogram()
    top = 1.06 * min(density.high.max(), 2 * density.value.max())
    marks = [band(at, density.low, density.high), Mark("line", at, density.value, label="density")]
    if reduction is not None and reduction.fixed and reduction.full.shape == reduction.reduced.shape:
        # Both are at the same few points, so their difference is far smoother than either.
        few_reduced, few_full = binned_density(np.array([reduction.reduced, reduction.full]), at)
        reduced = np.maximum(density.value + few_reduced - few_full, 0)
        words = f"with {len(reduction.fixed)} fixed"
        marks.append(Mark("line", at, reduced, colour=1, label=words, dashed=True))
        top = max(top, 1.06 * reduced.max())
    mean = np.full(2, statistics.mean.value)
    marks.append(Mark("line", mean, np.array([0, top]), colour=INK, label="mean", size=1, dashed=True))
    return Chart(marks, Axis(label), Axis("probability density", (0, top)))


def _along(result: Result, output: str) -> tuple[Array, Array, Axis]:
    """Return the points of a vector that are shown, their coordinates, and the axis of those."""
    if not (geometry := result.geometry(output)).shape:
        raise InputError(f"{output} is one number, so it has no profile.")
    points, (name, *others) = geometry.section(result.statistics[output].widest)
    if others:
        raise InputError(f"{output} has two directions, so it has no profile. Draw it with plot_map.")
    shown = points[thinned(len(points), _MOST_POINTS)]
    return shown, geometry.at(name, shown), Axis(result.labels.of(name), whole=name in geometry.numbered)


def _at(found: Quantity, points: Array) -> list[Array]:
    return [np.ma.filled(each.ravel()[points], np.nan) for each in vars(found).values()]


def profile_chart(result: Result, output: str) -> Chart:
    """Return a vector's mean with its interval, in the bands that hold 50% and 95% of the responses.

    The bands are widened by the surrogate's error, and by that of the mean.
    """
    shown, x, axis = _along(result, output)
    statistics, surrogate = result.statistics[output], result.choices[output].whole.surrogate.at(shown)
    # As for the moments, a table whose inputs depend on each other is taken at its own rows.
    points = result.runs.usable.x if "shapley" in statistics.undefined else result.inputs.sample(_SAMPLE)
    responses, (mean, low, high) = surrogate.predict(points).T, _at(statistics.mean, shown)
    doubt = np.hypot(surrogate.error * _at(statistics.std, shown)[0], (high - low) / (2 * NORMAL_95))
    middle = np.median(responses, axis=1)
    spreads = np.quantile(responses, [0.025, 0.25, 0.75, 0.975], axis=1) - middle
    outer, lower, upper, top = middle + np.sign(_SCORES)[:, None] * np.hypot(
        spreads, np.outer(_SCORES, doubt)
    )
    marks = [
        band(x, outer, top, label="95% and 50% of responses"),
        band(x, lower, upper),
        band(x, low, high, colour=INK),
        Mark("line", x, mean, colour=INK, label="mean"),
    ]
    return Chart(marks, axis, Axis(result.labels.of(output)))


def profile_indices_chart(result: Result, output: str, kind: str | None, most: int = MOST_LINES) -> Chart:
    """Return indices along a vector, for the inputs whose index is largest anywhere on it."""
    shown, x, axis = _along(result, output)
    statistics = result.statistics[output]
    kind = kind or ("shapley" if statistics.first is None else "total")
    if statistics.verdict or (shares := getattr(statistics, kind)) is None:
        raise InputError(statistics.why_no_shares or statistics.undefined[kind])
    bands, lines = [], []
    largest = sorted(shares, key=lambda name: -np.ma.max(shares[name].value))[:most]
    # In the inputs' own order, so that each has the same colour for all outputs.
    for index, name in enumerate(name for name in shares if name in largest):
        value, low, high = _at(shares[name], shown)
        bands.append(band(x, low, high, colour=index))
        lines.append(Mark("line", x, value, colour=index, label=name))
    label = INDEX_NAMES[kind] + ("" if kind == "shapley" else " Sobol index")
    return Chart([*bands, *lines], axis, Axis(label, (-0.03, 1.03)))


def screening_chart(screening: Screening, most: int = 2 * MOST_BARS) -> Chart:
    """Return the largest screening metrics of Vohra et al., with the inputs that are fixed in grey."""
    names, marks = screening.ranking[:most], []
    active = np.isin(names, screening.active)
    looks: list[tuple[Array, int | str, str]] = [(active, 0, "active"), (~active, GREY, "fixed")]
    for chosen, colour, label in looks:
        if len(rows := np.flatnonzero(chosen)):
            shares = {names[row]: screening.measures.metric[names[row]] for row in rows}
            marks.append(_bars(shares, rows, 0.7, colour, label))
    # Which inputs can be fixed is decided among the small metrics, which only a logarithmic axis shows.
    least = min(max(screening.measures.metric[names[-1]].value / 3, _LEAST_METRIC), 0.01)
    return Chart(marks, Axis("screening metric", (least, 1.2), log=True), Axis(names=names))


def screening_history_chart(screening: Screening, most: int = MOST_LINES) -> Chart:
    """Return the largest metrics round by round; or their ranks, for a result that kept no more."""
    points, marks = np.array([each.points for each in screening.history]), []
    metrics = all(each.metric for each in screening.history)
    for index, name in enumerate(screening.ranking[:most]):
        values = np.array(
            [each.metric[name] if metrics else each.ranking.index(name) + 1 for each in screening.history]
        )
        marks += [
            Mark("line", points, values, colour=index, label=name),
            Mark("points", points, values, colour=index),
        ]
    axis = Axis("screening metric") if metrics else Axis("rank", whole=True)
    return Chart(marks, Axis("points screened", whole=True), axis)
