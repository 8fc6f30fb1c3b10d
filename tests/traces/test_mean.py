import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trace_families import NINE, draw

import fewruns as fr


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def holds(estimate, truth=1.0):
    return estimate.interval[0] <= truth <= estimate.interval[1]


@pytest.mark.parametrize("length", [30, 200])
def test_intervals_hold_without_being_wide(length):
    held, widths = [], []
    for name in NINE.keys() - {"lorenz"}:
        for seed in range(60):
            values, start = draw(name, length, seed)
            estimate = fr.estimate_mean(values)
            held.append(holds(estimate))
            widths.append(
                np.ptp(estimate.interval)
                / 3.92
                / np.sqrt(NINE[name].long_run_variance / (len(values) - start))
            )
    assert 0.92 < np.mean(held) < 0.98
    assert np.median(widths) < 1.25


def test_correlation_time_and_size_match_the_closed_form():
    values, _ = draw("ar1_slow", 5000, 0, ramp=False)
    estimate = fr.estimate_mean(values, time=0.5 * np.arange(len(values)))
    assert estimate.autocorrelation_time == pytest.approx(0.5 * 1.95 / 0.05, rel=0.15)
    assert estimate.n_eff == pytest.approx(5000, rel=0.15)
    assert estimate.std == pytest.approx(0.3, rel=0.03)


def test_a_first_sample_of_1000_is_cut():
    assert fr.estimate_mean(np.append(1000, 1 + 0.1 * noise(500))).mean == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("values", "level"),
    [(np.ones(500), 1), (np.minimum(np.arange(500) / 100, 1), 1), (np.exp(-np.arange(500) / 10), 0)],
    ids=["constant", "ramp then flat", "decay to zero"],
)
def test_a_flat_end_gives_its_value_and_can_stop(values, level):
    estimate = fr.estimate_mean(values)
    assert estimate.mean == pytest.approx(level, abs=1e-12)
    assert estimate.status == "stationary"
    assert fr.StopRule(atol=1e-6).check(values).stop


@given(
    st.sampled_from(sorted(NINE.keys() - {"lorenz"})),
    st.integers(0, 999),
    st.sampled_from([(1e-200, 0), (1e200, 0), (-1, 0), (1, 1e9), (-37.5, 4)]),
)
def test_units_change_neither_the_cut_nor_the_result(name, seed, units):
    values, (factor, offset) = draw(name, 40, seed)[0], units
    plain, changed = fr.estimate_mean(values), fr.estimate_mean(factor * values + offset)
    assert (changed.start, changed.status) == (plain.start, plain.status)
    assert (changed.mean - offset) / factor == pytest.approx(plain.mean, rel=1e-5)
    assert changed.sem / abs(factor) == pytest.approx(plain.sem, rel=1e-4)


@given(st.integers(0, 999), st.sampled_from([1e-9, 0.25, 1e6]), st.sampled_from([0, 1000]))
def test_the_unit_and_origin_of_time_only_scale_the_times(seed, step, first):
    values = draw("smooth", 40, seed)[0]
    plain, timed = fr.estimate_mean(values), fr.estimate_mean(values, step * (first + np.arange(len(values))))
    assert (timed.mean, timed.sem) == pytest.approx((plain.mean, plain.sem))
    assert timed.start == pytest.approx(step * (first + plain.start))
    assert timed.autocorrelation_time == pytest.approx(step * plain.autocorrelation_time)


def test_single_precision_near_1e20():
    values = draw("ar1_fast", 100, 3)[0]
    plain, large = fr.estimate_mean(values), fr.estimate_mean((1e20 * values).astype(np.float32))
    assert large.start == plain.start
    assert large.sem / 1e20 == pytest.approx(plain.sem, rel=1e-4)


@pytest.mark.parametrize("count", [2, 3, 5, 8, 11])
def test_a_few_points_are_too_short_but_have_an_interval_and_a_forecast(count):
    decision = fr.StopRule(rtol=0.5).check(10 + noise(count))
    assert decision.estimate.status == "too_short"
    assert np.isfinite(decision.estimate.interval).all()
    assert not decision.stop
    assert 0 < decision.remaining < np.inf


def test_ten_correlation_times_are_mostly_not_called_stationary():
    found = [fr.estimate_mean(draw("ar1_slow", 10, seed, ramp=False)[0]) for seed in range(100)]
    assert np.mean([each.status == "stationary" for each in found]) < 0.4
    assert np.mean([holds(each) for each in found]) > 0.9


@pytest.mark.parametrize(
    "values",
    [
        np.exp(np.arange(600) / 30),
        5 + np.arange(600) / 100 + 0.3 * noise(600),
        np.exp(np.arange(600) / 50) * np.sin(np.arange(600)),
    ],
    ids=["growth", "noise on a ramp", "growing oscillation"],
)
def test_what_still_moves_is_drifting_and_never_stops_a_run(values):
    assert fr.estimate_mean(values).status == "drifting"
    assert not any(fr.StopRule(rtol=0.5, atol=1e30).check(values[:end]).stop for end in range(250, 600, 10))


def test_a_drift_of_two_deviations_is_mostly_caught():
    caught, alarms = [], []
    for seed in range(200):
        values = draw("ar1_slow", 30, seed, ramp=False)[0]
        alarms.append(fr.estimate_mean(values).status == "drifting")
        caught.append(fr.estimate_mean(values + np.linspace(0, 0.6, len(values))).status == "drifting")
    assert np.mean(caught) > 0.78
    assert np.mean(alarms) < 0.12


@pytest.mark.parametrize("share", [0.3, 0.5, 0.65])
@pytest.mark.parametrize("size", [0.01, 0.1])
def test_a_false_plateau_before_a_jump_is_cut(share, size):
    estimate = fr.estimate_mean((np.arange(1000) >= 1000 * share) + size * noise(1000))
    assert (estimate.mean, estimate.status) == (pytest.approx(1, abs=0.02), "stationary")


def test_later_rows_replace_the_overlap_of_a_restart():
    values, time = 1 + 0.1 * noise(400), np.arange(400.0)
    first = np.append(values[:200], np.full(50, np.nan))  # the part that was run again had blown up
    restarted = fr.estimate_mean(np.append(first, values[200:]), np.append(time[:250], time[200:]))
    assert restarted == fr.estimate_mean(values, time)


def test_the_mean_is_weighted_by_time():
    time = np.cumsum(np.tile(np.r_[np.full(500, 0.01), np.full(50, 0.1)], 80))
    values = np.tile(np.r_[np.ones(500), np.zeros(50)], 80)  # as long at 1 as at 0, in ten times the samples
    assert fr.estimate_mean(values, time).mean == pytest.approx(0.5, abs=0.02)


def test_a_gap_does_not_give_one_sample_its_weight():
    values = 1 + 0.1 * noise(1000)
    values[500] = 1.4
    assert fr.estimate_mean(values, np.r_[:500, 9000:9500]).mean == pytest.approx(1, abs=0.01)


def test_a_start_given_by_hand_is_kept():
    values = noise(300)
    estimate = fr.estimate_mean(values, 2.0 * np.arange(300), start=101)
    assert (estimate.start, estimate.mean) == pytest.approx((102, values[51:].mean()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": np.r_[np.ones(70), np.full(30, np.nan)]}, "row 70.*blew up"),
        ({"values": []}, "at least one"),
        ({"values": ["a", "b"]}, "real numbers"),
        ({"values": np.ones(9), "time": np.arange(8)}, "shape"),
        ({"values": np.ones(9), "time": np.zeros(9)}, "repeats"),
        ({"values": np.ones(9), "start": 20}, "ends at 8"),
        ({"values": np.ones(9), "method": "papr"}, 'Did you mean "paper"'),
    ],
)
def test_bad_traces_are_refused_by_cause(arguments, message):
    with pytest.raises(fr.InputError, match=message):
        fr.estimate_mean(**arguments)


def test_the_papers_error_is_six_tenths_of_the_truth():
    values = draw("ar1_slow", 3000, 0, ramp=False)[0]
    estimate = fr.estimate_mean(values, method="paper")
    assert estimate.start == pytest.approx(0.15 * len(values), abs=1)
    assert estimate.autocorrelation_time == pytest.approx(-1 / np.log(0.95), rel=0.15)
    assert estimate.sem / np.sqrt(NINE["ar1_slow"].long_run_variance / estimate.duration) == pytest.approx(
        0.61, abs=0.05
    )


def test_the_history_ends_at_the_whole_estimate_and_narrows():
    values = draw("ar1_fast", 2000, 1)[0]
    history = fr.mean_history(values, points=16)
    assert history[-1] == fr.estimate_mean(values)
    assert history[-1].sem == pytest.approx(history[3].sem / 2, rel=0.3)
