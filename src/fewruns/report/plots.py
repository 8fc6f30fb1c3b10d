"""Figures for a paper. Each draws on a Matplotlib axes, by default the current one, and returns it.

Colours, fonts and sizes follow the Matplotlib style in force. `output` may be left out if there is only one.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fewruns.arrays import check_count
from fewruns.errors import InputError, check_choice, listing
from fewruns.labels import Labels
from fewruns.report.axes import draw, literal
from fewruns.report.charts import fit, spread
from fewruns.report.charts.maps import Maps
from fewruns.report.charts.traces import HISTORIES, history_chart, trace_chart
from fewruns.result import Result
from fewruns.sensitivity.screening import Screening
from fewruns.sensitivity.statistics import INDEX_NAMES, Statistics
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.validation import Validation
from fewruns.traces.mean import estimate_mean, mean_history
from fewruns.traces.timeline import clean

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fewruns.report.traces import TraceFinding
    from fewruns.traces.estimate import MeanEstimate

_MOST_POINTS = 4000
_MOST_ROWS = 24


def _name(result: Result, output: str | None) -> str:
    if not isinstance(result, Result):
        raise InputError(
            f"this figure is drawn from the result of a study or a fit, not from {result!r:.60}."
        )
    if output is None and len(result.statistics) != 1:
        raise InputError(
            f"name one of the result's outputs: {listing(result.statistics) or 'it has none yet'}."
        )
    output = next(iter(result.statistics)) if output is None else output
    check_choice("the output", output, result.statistics)
    return output


def plot_trace(
    values: object,
    time: object = None,
    *,
    estimate: MeanEstimate | None = None,
    label: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw a trace with its ramp-up in grey, and its mean with the interval."""
    trace = clean(values, time)
    estimate = estimate or estimate_mean(trace.values, trace.time)
    return draw(trace_chart(trace, estimate, label, "time", _MOST_POINTS), ax, legend=None)


def plot_history(history: Sequence[MeanEstimate], quantity: str = "mean", *, ax: Axes | None = None) -> Axes:
    """Draw the "mean", "sem" or "autocorrelation_time" against the length of the run, as Yudin et al. do.

    Open markers show where the trace was too short or drifting.
    """
    return draw(history_chart(history, quantity), ax)


def plot_indices(
    result: Result | Statistics,
    output: str | None = None,
    *,
    most: int = spread.MOST_BARS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the Sobol indices of the `most` important inputs, or Shapley effects if they are correlated."""
    statistics = result if isinstance(result, Statistics) else result.statistics[_name(result, output)]
    return draw(spread.indices_chart(statistics, check_count("most", most)), ax)


def plot_density(result: Result | Statistics, output: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the density of the mean response with its interval, and that of a reduced surrogate."""
    if isinstance(result, Statistics):
        return draw(spread.density_chart(result, output or "output", None), ax)
    name = _name(result, output)
    return draw(
        spread.density_chart(result.statistics[name], result.labels.of(name), result.reductions.get(name)), ax
    )


def plot_cut(
    result: Result | Surrogate,
    output: str | None = None,
    *,
    along: str,
    point: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the response `along` one input, the others at their medians, and the nearest runs with error bars.

    A vector output is cut at one `point`, by default where it spreads most.
    """
    if isinstance(result, Surrogate):
        return draw(fit.cut_chart(result, along, point, output or "output", Labels()), ax)
    name = _name(result, output)
    return draw(fit.cut_chart(result.choices[name].whole.surrogate, along, point, name, result.labels), ax)


def plot_validation(
    result: Result | Validation, output: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw predictions of held-out runs, with their intervals, against what those runs gave."""
    if isinstance(result, Validation):
        return draw(fit.validation_chart(result, output or ""), ax)
    name = _name(result, output)
    if (scores := result.choices[name].held_out) is None:
        raise InputError(
            f"no runs of {name} were held out: a projection needs its whole grid, and other fits 8 runs. "
            "Score the surrogate on other runs with validate, and plot what that returns."
        )
    return draw(fit.validation_chart(scores, result.labels.of(name)), ax)


def plot_error(result: Result, output: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the surrogate's error against the cost, by fitting again to the first runs."""
    return draw(fit.error_chart(result, _name(result, output)), ax)


def plot_profile(result: Result, output: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a vector output's mean with its interval, in bands that hold 50% and 95% of the responses."""
    return draw(spread.profile_chart(result, _name(result, output)), ax)


def plot_profile_indices(
    result: Result,
    output: str | None = None,
    *,
    kind: str | None = None,
    most: int = spread.MOST_LINES,
    ax: Axes | None = None,
) -> Axes:
    """Draw the "first", "total" or "shapley" indices along a vector output; by default the total ones."""
    check_choice("kind", kind or "total", INDEX_NAMES)
    return draw(
        spread.profile_indices_chart(result, _name(result, output), kind, check_count("most", most)), ax
    )


def plot_map(
    result: Result, output: str | None = None, *, quantity: str = "std", ax: Axes | None = None
) -> Axes:
    """Draw a field's "mean", "std" or surrogate's "error", or with an input's name its total index.

    A field of three dimensions, or of several components, is cut through the point where it spreads most.
    """
    return draw(Maps(result, _name(result, output)).chart(quantity), ax)


def _screening(result: Result | Screening, output: str | None) -> Screening:
    if isinstance(result, Screening):
        return result
    if (name := _name(result, output)) not in result.reductions:
        raise InputError(f"{name} was not screened. Use the method Reduce, or plot what screen returns.")
    return result.reductions[name].screening


def plot_screening(
    result: Result | Screening,
    output: str | None = None,
    *,
    most: int = 2 * spread.MOST_BARS,
    ax: Axes | None = None,
) -> Axes:
    """Draw the screening metrics of Vohra et al. with their intervals, the fixed inputs in grey."""
    return draw(spread.screening_chart(_screening(result, output), check_count("most", most)), ax)


def plot_screening_history(
    result: Result | Screening,
    output: str | None = None,
    *,
    most: int = spread.MOST_LINES,
    ax: Axes | None = None,
) -> Axes:
    """Draw the largest screening metrics after each round."""
    return draw(spread.screening_history_chart(_screening(result, output), check_count("most", most)), ax)


def save_trace_plots(
    findings: Sequence[TraceFinding], path: Path, *, start: float | None, method: str
) -> None:
    """Write a figure with a row for each trace: the trace itself, and the history of its estimate."""
    from matplotlib.figure import Figure

    if len(findings) > _MOST_ROWS:
        raise InputError(
            f"a plot shows at most {_MOST_ROWS} traces, not {len(findings)}. Plot fewer at a time."
        )
    figure = Figure(figsize=(14, 2.9 * len(findings)), layout="constrained")
    check_choice(
        "the plot's file type", path.suffix.lstrip(".").lower(), figure.canvas.get_supported_filetypes()
    )
    for finding, axes in zip(
        findings, figure.subplots(len(findings), 4, squeeze=False, width_ratios=[2.2, 1, 1, 1]), strict=True
    ):
        for trace, estimate in finding.replicas:
            plot_trace(trace.values, trace.time, estimate=estimate, label=finding.column, ax=axes[0])
            history = mean_history(trace.values, trace.time, start=start, method=method)
            for ax, quantity in zip(axes[1:], HISTORIES, strict=True):
                plot_history(history, quantity, ax=ax)
        found = finding.estimate
        title = (
            f"{Path(finding.file).name[-40:]}: {found.mean:.5g} ± {found.sem:.2g}, "
            f"{found.status.replace('_', ' ')}"
        )
        axes[0].set_title(literal(title), loc="left", fontsize="medium")
    figure.savefig(path, dpi=120)
