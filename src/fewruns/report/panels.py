"""The figures that apply to one output, each with the words that explain it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from fewruns.report.charts import fit, spread
from fewruns.report.charts.chart import Chart, on_one_scale
from fewruns.report.charts.maps import QUIET, Maps
from fewruns.report.charts.traces import HISTORIES, history_chart, trace_chart
from fewruns.report.console import with_error
from fewruns.report.wording import held_out_scores
from fewruns.result import Result, RunTrace
from fewruns.surrogates.learning import has_learning_curve
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.mean import mean_history
from fewruns.traces.timeline import Trace

_MOST_CUTS, _MOST_MAPS = 6, 3  # inputs
_EXACT = 1e-6  # an error under this is rounding, whose course tells nothing
_TRACE_POINTS = 1200  # two for each dot of a wide screen
_HISTORY_POINTS = 20
_HISTORY_SAMPLES = 2_000_000  # a long trace gets fewer points, since each is a new estimate


@dataclass(frozen=True, eq=False)
class Panel:
    """One figure. `chart` is called when it is drawn, so that a fault there costs no other."""

    title: str
    chart: Callable[[], Chart]
    caption: str = ""


@dataclass(frozen=True)
class Group:
    """Figures under one heading."""

    title: str
    panels: list[Panel]
    caption: str = ""


def groups(result: Result, output: str) -> list[Group]:
    """Return an output's figures. With too few runs for an answer, those are only the traces."""
    found = [] if output not in result.statistics else _of_answer(result, output)
    return [group for group in (*found, *_of_traces(result, output)) if group.panels]


def _of_answer(result: Result, output: str) -> list[Group]:
    statistics = result.statistics[output]
    if statistics.verdict and not statistics.inconclusive:  # it is constant
        return []
    maps = Maps(result, output)
    return [
        Group(
            "Spread, and where it comes from",
            list(_of_spread(result, output, maps)),
            _section(result, output, maps),
        ),
        _of_cuts(result, output),
        Group("How good the surrogate is", list(_of_fit(result, output, maps))),
        Group("Screening", list(_of_screening(result, output))),
    ]


def _section(result: Result, output: str, maps: Maps) -> str:
    return (
        f"The figures are taken at {maps.where}, where {output} spreads most."
        if maps.axes and maps.where
        else ""
    )


def _largest(shown: int, count: int) -> str:
    return f" These are the {shown} largest of {count}." if count > shown else ""


def _of_spread(result: Result, output: str, maps: Maps) -> Iterator[Panel]:
    statistics = result.statistics[output]
    vector, count = bool(np.ndim(statistics.mean.value)), len(statistics.ranking)
    sobol = statistics.first is not None
    if maps.exist:
        yield Panel("Mean", partial(maps.chart, "mean"))
        yield Panel("Deviation", partial(maps.chart, "std"), "How far the inputs move it at each point.")
        words = f"Blank where the deviation is under {QUIET:.0%} of its largest."
        for name in list(statistics.ranking)[: _MOST_MAPS * (count > 1)]:
            yield Panel(
                f"{'Total index' if sobol else 'Shapley effect'} of {name}", partial(maps.chart, name), words
            )
    elif vector:
        words = (
            "The bands show how far the inputs move it, with the surrogate's error added. "
            "The grey one is the interval of the mean."
        )
        yield Panel("Profile", partial(spread.profile_chart, result, output), words)
    elif not statistics.inconclusive:
        chart = partial(
            spread.density_chart, statistics, result.labels.of(output), result.reductions.get(output)
        )
        yield Panel("Density", chart, "What the inputs' uncertainty makes of it, without the noise of a run.")
    if vector and count and not maps.exist:
        words = "Each input's share of the variance at each point." + _largest(spread.MOST_LINES, count)
        yield Panel(
            "Indices along the profile", partial(spread.profile_indices_chart, result, output, None), words
        )
    if count > 1:
        words = (
            "First-order is what an input explains alone; total adds its interactions."
            if sobol
            else "The inputs are correlated, so each gets a fair share of what they explain together."
        )
        title = (
            "Sobol indices" if sobol else "Shapley effects"
        ) + f" of the whole {'field' if maps.exist else 'profile'}" * vector
        yield Panel(
            title, partial(spread.indices_chart, statistics), words + _largest(spread.MOST_BARS, count)
        )


def _of_cuts(result: Result, output: str) -> Group:
    inputs, surrogate = result.inputs, result.choices[output].whole.surrogate
    names = list(result.statistics[output].ranking or inputs.varying_names)
    others = (
        "follow it as their correlation has them"
        if inputs.correlation is not None
        else "stay at their medians"
    )
    centre = inputs.at_scores(np.zeros((1, len(inputs.varying))))[0]
    others += "".join(f", with {name} = {value}" for name, value in inputs.chosen(centre).items())
    caption = (
        f"One input varies, and the others {others}. Bars are the runs' own intervals. Any open points are "
        "the nearest runs, moved onto the cut with the surrogate's help, so they are no test of it."
    )
    if len(names) > _MOST_CUTS:
        which = "most important" if result.statistics[output].ranking else "first"
        caption += f" These are the {_MOST_CUTS} {which} of {len(names)} inputs."
    names = names[:_MOST_CUTS]

    @cache
    def charts() -> list[Chart]:
        return on_one_scale([fit.cut_chart(surrogate, name, None, output, result.labels) for name in names])

    def chart(name: str) -> Chart:
        return charts()[names.index(name)]

    panels = [Panel(f"Against {name}", partial(chart, name)) for name in names]
    return Group("Response to each input", panels, caption)


def _of_fit(result: Result, output: str, maps: Maps) -> Iterator[Panel]:
    choice, vector = result.choices[output], bool(result.runs.shapes[output])
    if maps.exist:
        yield Panel(
            "Error at each point", partial(maps.chart, "error"), "The expected error of a prediction."
        )
    if scores := choice.held_out:
        words = "Each run is predicted by a fit that has not seen it"
        words += ", before any input is fixed" * bool(choice.inner) + ", at a few points" * vector
        chart = partial(fit.validation_chart, scores, result.labels.of(output))
        words += f". {held_out_scores(scores)}"
        if (
            min(np.min(choice.surrogate.error), choice.surrogate.overall_error) ** 2
            > max(4 * (1 - (scores.r2 or 0)), 0.01)
            and not choice.inner
        ):
            words += " The surrogate's stated error is larger, since it also counts places far from any run."
        yield Panel("Predicted against observed", chart, words)
    if has_learning_curve(part := fit.curve_of(choice)) and part.overall_error > _EXACT:
        words = "The expected error of a fit to the first runs alone" + ", at the worst point" * (
            vector and not part.shape
        )
        words += ". While it still falls, more runs would help."
        yield Panel("Error against cost", partial(fit.error_chart, result, output), words)


def _of_screening(result: Result, output: str) -> Iterator[Panel]:
    if output not in result.reductions:
        return
    screening = result.reductions[output].screening
    source = "differences" if screening.source == "differences" else f"the {screening.source}'s gradients"
    words = f"Each input's share of the derivative bounds on the total indices, from {source}."
    words += _largest(2 * spread.MOST_BARS, len(screening.ranking))
    yield Panel("Screening metrics", partial(spread.screening_chart, screening), words)
    if len(screening.history) > 1:
        words = "The leading inputs after each round. Level lines mean that the ranking has settled."
        yield Panel("History of the screening", partial(spread.screening_history_chart, screening), words)


def _of_traces(result: Result, output: str) -> Iterator[Group]:
    if not (traces := result.traces.get(output)):
        return
    statuses = {run.label: run.status for run in result.runs}

    def panel(each: RunTrace) -> Panel:
        found, labels = each.estimate, result.labels
        trace = Trace(each.values, each.time)
        words = f"Mean {with_error(found.mean, found.sem)} (standard error), from {found.start:.4g} on; "
        words += f"{found.status.replace('_', ' ')}."
        words += f" This is the longest of {each.replicas} replicas, which are pooled." * (each.replicas > 1)
        chart = partial(trace_chart, trace, found, labels.of(output), labels.of("time"), _TRACE_POINTS)
        return Panel(
            f"Run {each.run}" + " (unconverged)" * (statuses[each.run] == "unconverged"), chart, words
        )

    words = (
        f"The runs with a low and a high {next(iter(result.traces))}, and between them the most "
        "doubtful run, or the median if all converged."
    )
    yield Group(
        "Traces", [panel(each) for each in traces], words if len(result.runs.usable) > len(traces) else ""
    )
    longest = max(traces, key=lambda each: (each.estimate.status == "stationary", each.estimate.n_eff))

    @cache
    def history() -> tuple[MeanEstimate, ...]:
        points = int(np.clip(_HISTORY_SAMPLES // len(longest.values), 4, _HISTORY_POINTS))
        return mean_history(longest.values, longest.time, points=points)

    def chart(quantity: str) -> Chart:
        return history_chart(history(), quantity)

    yield Group(
        "Convergence with run length",
        [Panel(title.capitalize(), partial(chart, quantity)) for quantity, title in HISTORIES.items()],
        f"What run {longest.run} would have given had it ended sooner, each time with a new ramp-up. "
        "At open points it was too short or still drifting.",
    )
