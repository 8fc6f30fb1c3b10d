"""A surrogate beside its runs: cuts through it, held-out predictions, and its error against the cost."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import NORMAL_95, Array
from fewruns.errors import InputError, check_choice
from fewruns.inputs.joint import Inputs
from fewruns.labels import Labels
from fewruns.report.charts.chart import GREY, INK, Axis, Chart, Mark, band, level, thinned
from fewruns.result import Result
from fewruns.surrogates.field import Field
from fewruns.surrogates.learning import has_learning_curve, learning_curve
from fewruns.surrogates.selection import Choice
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation

_REACH = 2.6  # normal scores to each side of a cut's middle, which hold 99% of an input
_STEPS = 41
_NEAREST = 24  # runs beside a cut
_ON_THE_CUT = 1e-6  # deviations of the other inputs
_MOST_HELD_OUT = 300


def cut_points(inputs: Inputs, name: str) -> Array:
    """Return points along one input, with the others at their medians given that one."""
    check_choice("the input", name, inputs.varying_names)
    index = inputs.varying_names.index(name)
    matrix = np.eye(len(inputs.varying)) if inputs.correlation is None else inputs.correlation
    points = inputs.at_scores(np.outer(np.linspace(-_REACH, _REACH, _STEPS), matrix[index]))
    return points[np.unique(points[:, inputs.varying[index]], return_index=True)[1]]


def _point_to_cut(
    surrogate: Surrogate, point: int | None, output: str, labels: Labels
) -> tuple[Surrogate, str]:
    """Return the surrogate of one point of an array, by default that at which its runs spread most."""
    y = (y := surrogate.observed[0]).reshape(len(y), -1)
    point = int(np.ptp(y, axis=0).argmax()) if point is None else point
    if point not in range(-y.shape[1], y.shape[1]):
        raise InputError(
            f"point is {point!r}, but those of {output} are numbered from 0 to {y.shape[1] - 1}."
        )
    if not surrogate.shape:
        return surrogate, labels.of(output)
    place = labels.geometry(output, surrogate.shape).place(point % y.shape[1])
    return surrogate.at(point), f"{labels.of(output)} at {place}"


def cut_chart(surrogate: Surrogate, name: str, point: int | None, output: str, labels: Labels) -> Chart:
    """Return the response along one input with its interval, and runs with theirs (figure 4 of Yudin et al.).

    Runs that lie on the cut are shown as they are. Without such runs the nearest are shown, each moved by
    what the surrogate says that the other inputs did to it.
    """
    part, y_label = _point_to_cut(surrogate, point, output, labels)
    inputs, data, (observed, errors) = part.inputs, part.parts[0].data, part.observed
    points, column = cut_points(inputs, name), inputs.names.index(name)
    x = points[:, column]
    feet = np.column_stack([np.interp(data.x[:, column], x, each) for each in points.T])
    feet[:, column] = data.x[:, column]
    distances = np.linalg.norm(data.z - inputs.standardise(feet), axis=1)
    on_it = int(np.count_nonzero(distances < _ON_THE_CUT))
    rows = np.argsort(distances, kind="stable")[: min(on_it, _MOST_HELD_OUT) if on_it > 1 else _NEAREST]
    y = observed[rows] + (0 if on_it > 1 else part.predict(feet[rows]) - part.predict(data.x[rows]))
    half = NORMAL_95 * errors[rows]
    words = "runs" if on_it > 1 else "runs, moved onto the cut"
    runs = Mark("points", feet[rows, column], y, y - half, y + half, INK, words, hollow=on_it < 2)
    mean, (low, high) = part.predict(points), part.interval(points)
    if inputs.marginals[inputs.varying_names.index(name)].discrete:
        marks = [runs, Mark("points", x, mean, low, high, label="surrogate")]
    else:
        marks = [band(x, low, high), Mark("line", x, mean, label="surrogate"), runs]
    if name in inputs.choices:
        own = inputs.choices[name].names
        return Chart(marks, Axis(name, (-0.5, len(own) - 0.5), names=own), Axis(y_label))
    return Chart(marks, Axis(labels.of(name)), Axis(y_label))


def validation_chart(scores: Validation, label: str) -> Chart:
    """Return held-out predictions with their intervals against the runs (figure 6 of Yudin et al.)."""
    order = np.argsort(scores.observed, axis=None)[thinned(scores.observed.size, _MOST_HELD_OUT)]
    observed, predicted, low, high = (each.ravel()[order] for each in vars(scores).values())
    least, most = min(observed.min(), predicted.min()), max(observed.max(), predicted.max())
    margin = 0.08 * (most - least or abs(most) or 1.0)
    limits = (least - margin, most + margin)
    line = np.array(sorted([*limits, float(np.clip(0, *limits))]))
    marks = [
        band(line, line - 0.15 * np.abs(line), line + 0.15 * np.abs(line), colour=GREY, label="within 15%"),
        Mark("line", line, line, colour=INK, size=1),
        Mark("points", observed, predicted, low, high, label="held-out runs"),
    ]
    return Chart(marks, Axis(f"observed {label}".strip(), limits), Axis(f"predicted {label}".strip(), limits))


def curve_of(choice: Choice) -> Surrogate:
    """Return what stands for an output's error, before any input is fixed: a field, or the worst point."""
    whole = (choice.inner or choice).surrogate
    return whole if isinstance(whole, Field) else max(whole.parts, key=lambda each: each.relative_error)


def error_chart(result: Result, output: str) -> Chart:
    """Return the error of fits to the first runs against their cost. A vector's worst point stands for it."""
    choice, runs = result.choices[output], result.runs.having(output)
    if not has_learning_curve(part := curve_of(choice)):
        raise InputError(
            f"{output} has no curve of error against cost: that needs 12 runs, an output that varies, "
            "and a surrogate that does not need a whole grid."
        )
    curve = learning_curve(part)
    counts, errors = np.array(list(curve)), np.maximum(list(curve.values()), 1e-16)
    # Differences and the paper's reduction fit to other points than the table's rows.
    timed = len(part.parts[0].data) == len(runs) and any(run.simulated_time for run in runs.rows[: counts[0]])
    costs = np.cumsum([run.simulated_time for run in runs])[counts - 1] if timed else counts
    reduced = choice.inner is not None
    marks = [Mark("line", costs, errors), Mark("points", costs, errors, label="before fixing" * reduced)]
    if reduced:
        final = np.array([choice.surrogate.overall_error])
        marks.append(Mark("points", costs[-1:], final, colour=1, label="with inputs fixed"))
    if result.setup.tolerance:
        marks.append(level([costs[0], costs[-1]], result.setup.tolerance, label="tolerance"))
    unit = result.labels.units.get("time")
    cost = f"simulated time{f' ({unit})' if unit else ''}" if timed else "runs fitted"
    return Chart(marks, Axis(cost, log=True, whole=not timed), Axis("error, over the deviation", log=True))
