import numpy as np
import pytest
from matplotlib.figure import Figure

import fewruns as fr


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_bars_are_the_indices_with_their_intervals(traced, ax):
    assert fr.plot_indices(traced, ax=ax) is ax
    found = traced.statistics["Q"]
    indices = [each[name] for each in (found.first, found.total) for name in "ab"]
    assert [bar.get_width() for bar in ax.patches] == [index.value for index in indices]
    whiskers = [list(segment[:, 0]) for each in ax.collections for segment in each.get_segments()]
    assert whiskers == [[index.low, index.high] for index in indices]
    assert legend(ax) == ["first-order", "total"]


def test_a_cut_follows_the_response_and_moves_runs_onto_it_with_their_errors(traced, ax):
    cut, runs = fr.plot_cut(traced, "Q", along="a", ax=ax).lines
    for line in (cut, runs):
        assert line.get_ydata() == pytest.approx(10 * line.get_xdata() + 1.5, abs=0.25)
    halves = sorted(np.ptp(bar[:, 1]) / 2 for bar in ax.collections[-1].get_segments())
    assert halves == pytest.approx(sorted(1.96 * traced.surrogates["Q"].data.sem))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a (m)", "Q (kW)")


def test_runs_that_lie_on_a_cut_are_shown_as_they_are(profile, ax):
    runs = fr.plot_cut(profile, along="b", point=1, ax=ax).lines[-1]
    assert runs.get_ydata() == pytest.approx((1.5 + runs.get_xdata()) / 2)
    assert (len(runs.get_xdata()), legend(ax)[-1], ax.get_ylabel()) == (3, "runs", "T (eV) at r = 10")


def test_the_density_is_that_of_the_output(ax):
    statistics = fr.propagate(lambda a: a, {"a": fr.Normal(3, 2)})
    x, density = fr.plot_density(statistics, ax=ax).lines[0].get_data()
    assert density == pytest.approx(np.exp(-((x - 3) ** 2) / 8) / np.sqrt(8 * np.pi), abs=0.002)


def test_predictions_are_held_out_and_not_fitted(reduced, ax):
    observed, predicted = fr.plot_validation(reduced, ax=ax).lines[-1].get_data()
    runs, whole = reduced.runs, reduced.choices["y"].whole.surrogate
    assert observed == pytest.approx(np.sort(runs.y("y")))
    assert np.abs(predicted - observed).mean() > 10 * np.abs(whole.predict(runs.x) - runs.y("y")).mean()


def test_the_error_falls_to_the_surrogates_own_at_the_whole_cost(traced, ax):
    cost, error = fr.plot_error(traced, ax=ax).lines[0].get_data()
    assert (cost[-1], error[-1]) == (traced.runs.usable.simulated_time, traced.surrogates["Q"].error)
    assert error[0] > 0.9 * error[-1]  # no run removes the part that the failing region causes
    assert ax.get_xlabel() == "simulated time (s)"


def test_an_expansion_of_the_first_runs_is_about_as_far_off_as_the_curve_says(ax):
    inputs = fr.Inputs({"a": fr.Uniform(0, 2), "b": fr.Uniform(0, 2)})
    x, tests = inputs.sample(30), inputs.sample(512, seed=1)
    y, truth = (np.exp(each.prod(axis=1) / 2) - 2 for each in (x, tests))
    result = fr.fit({"a": x[:, 0], "b": x[:, 1], "y": y}, inputs, "y", surrogate="pce")
    for count, error in fr.plot_error(result, ax=ax).lines[0].get_xydata():
        first = fr.fit_pce(x[: int(count)], y[: int(count)], inputs=inputs)
        assert 1 / 5 < error / (np.std(first.predict(tests) - truth) / truth.std()) < 5


def test_a_profile_stands_on_its_coordinate_within_its_bands(profile, ax):
    x, mean = fr.plot_profile(profile, ax=ax).lines[0].get_data()
    assert [*x, *mean] == pytest.approx([0, 10, 20, 30, 1.5, 1.5, 1.5, 1])
    corners = ax.collections[0].get_paths()[0].vertices
    found, missed = profile.statistics["T"], profile.surrogates["T"].error[0]
    half = np.linalg.norm(
        [0.475, 1.96 * missed * found.std.value[0], found.mean.high[0] - found.mean.value[0]]
    )
    assert np.unique(corners[corners[:, 0] == 0, 1]) == pytest.approx([1.5 - half, 1.5 + half], abs=0.002)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("r (cm)", "T (eV)")


def test_indices_along_a_profile_leave_a_gap_where_it_is_constant(profile, ax):
    a, b = (line.get_ydata() for line in fr.plot_profile_indices(profile, kind="first", ax=ax).lines)
    assert [*a, *b] == pytest.approx([1, 0.5, 0, np.nan, 0, 0.5, 1, np.nan], abs=1e-6, nan_ok=True)


def test_the_history_of_a_screening_ends_at_its_metrics(reduced, ax):
    screening = reduced.reductions["y"].screening
    metrics = [screening.measures.metric[name].value for name in "abc"]
    assert [bar.get_width() for bar in fr.plot_screening(reduced, ax=ax).patches] == metrics
    assert legend(ax) == ["active", "fixed"]
    lines = fr.plot_screening_history(screening, ax=Figure().subplots()).lines[::2]
    assert [line.get_ydata()[-1] for line in lines] == metrics


def test_two_traces_on_one_axes_get_two_colours(traced, ax):
    for trace in traced.traces["Q"][:2]:
        fr.plot_trace(trace.values, trace.time, estimate=trace.estimate, ax=ax)
    averaged = [line for line in ax.lines if len(line.get_xdata()) > 100]
    assert [line.get_xdata()[0] for line in averaged] == [t.estimate.start for t in traced.traces["Q"][:2]]
    assert averaged[0].get_color() != averaged[1].get_color()


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (fr.plot_indices, {"output": "t"}, 'Did you mean "T"'),
        (fr.plot_cut, {"along": "A"}, 'Did you mean "a"'),
        (fr.plot_cut, {"along": "a", "point": 4}, "numbered from 0 to 3"),
        (fr.plot_density, {}, "no single density"),
        (fr.plot_validation, {}, "a projection needs its whole grid"),
        (fr.plot_error, {}, "no curve of error against cost"),
        (fr.plot_screening, {}, "was not screened"),
    ],
)
def test_a_figure_that_does_not_apply_says_why(profile, plot, options, message):
    with pytest.raises(fr.InputError, match=message):
        plot(profile, **options)
