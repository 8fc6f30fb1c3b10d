import numpy as np
import pandas as pd
import pytest
from trace_families import NINE, draw

import fewruns as fr

NOISE = np.random.default_rng(0).standard_normal((4000, 2))


def test_intervals_hold_at_the_stop_and_no_stop_is_in_the_ramp_up():
    held, lengths = [], []
    for name in ("ar1_slow", "smooth", "shot_noise", "oscillating"):
        family = NINE[name]
        rule = fr.StopRule(atol=np.sqrt(family.long_run_variance / (25 * family.correlation_time)))
        for seed in range(25):
            values, start = draw(name, 25, seed, spare=8)
            end = 20
            while not (decision := rule.check(values[:end])).stop:
                end = int(1.1 * end)
            assert end > start
            held.append(decision.estimate.interval[0] < 1 < decision.estimate.interval[1])
            lengths.append(end / (start + 25 * family.correlation_time))
    assert np.mean(held) >= 0.9
    assert np.median(lengths) < 1.4


def test_the_forecast_is_about_right():
    traces = 10 + np.random.default_rng(0).standard_normal((15, 4000))
    forecasts = [fr.StopRule(rtol=0.0005).check(each, 0.5 * np.arange(4000)).remaining for each in traces]
    assert np.median(forecasts) == pytest.approx(0.5 * (40_000 - 4000), rel=0.3)


def test_the_larger_tolerance_counts():
    values = 10 + NOISE[:, 0]
    assert not fr.StopRule(rtol=1e-4, atol=1e-3).check(values).stop
    assert fr.StopRule(rtol=1e-4, atol=0.1).check(values).stop
    assert fr.StopRule(rtol=0.01, atol=1e-3).check(values).stop
    assert not fr.StopRule(atol=1e-3).check(values).stop


def test_each_output_has_its_own_tolerance():
    table = pd.DataFrame({"time": np.arange(4000), "big": 10 + NOISE[:, 0], "zero": NOISE[:, 1]})
    assert not fr.StopRule(rtol=0.01).check(table).stop
    assert fr.StopRule(rtol={"big": 0.01}, atol={"zero": 0.05}).check(table).stop
    assert fr.StopRule(rtol={"big": 0.01}).check(table).stop
    decision = fr.StopRule(rtol=[0.01, 0], atol=[0, 0.001]).check(table[["big", "zero"]].to_numpy())
    assert not decision.stop
    assert decision.estimate == decision.estimates["1"]
    with pytest.raises(fr.InputError, match='Did you mean "big"'):
        fr.StopRule(rtol={"bigg": 0.01}).check(table)


def test_the_cap_stops_a_run_without_calling_it_converged():
    rule = fr.StopRule(rtol=1e-6, max_time=1000)
    assert rule.check(NOISE[:900, 0]).remaining == 100
    decision = rule.check(NOISE[:1000, 0])
    assert (decision.stop, decision.converged, decision.remaining) == (True, False, 0)


def test_a_run_cannot_stop_before_the_start_that_was_given():
    assert not fr.StopRule(atol=1, start=500).check(np.ones(300)).stop
    assert fr.StopRule(atol=1, start=500).check(np.ones(600)).stop


def test_the_paper_stops_on_either_criterion():
    values = 10 + NOISE[:, 0]
    assert fr.StopRule(method="paper", mean_change=0).check(values).stop
    assert fr.StopRule(method="paper", rtol=1e-9).check(values).stop
    assert not fr.StopRule(method="paper", rtol=1e-9, mean_change=1e-9).check(values).stop


@pytest.mark.parametrize(
    "options", [{"rtol": -1}, {"max_time": 0}, {"atol": np.nan}, {"mean_change": 0.1}, {"rtol": "2%"}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(fr.InputError, match=next(iter(options))):
        fr.StopRule(**options)


def first_stop(rule, values, step=0.25):
    decisions = (rule.check(values[:n], step * np.arange(1, n + 1)) for n in range(8, len(values) + 1, 8))
    return next((each for each in decisions if each.stop), None)


@pytest.mark.parametrize("growth", [0.03, 0.1, 0.3])
def test_a_smooth_trace_is_not_settled_at_its_turning_point(growth):
    time, rule = 0.25 * np.arange(1, 321), fr.StopRule(rtol=0.02, atol=0.2)
    assert first_stop(rule, np.exp(-time / 3) + 0.01 * np.exp(growth * time)) is None
    assert first_stop(rule, np.exp(-time / 3) + 0.01).estimate.mean == pytest.approx(0.01, abs=0.01)


def test_the_turbulence_does_not_stop_in_its_lull():
    from fewruns.tokamak.turbulence import heat_flux

    samples = heat_flux(1763.246, 1030.845, -4077.505, -1779.841, seed=1)
    flux = np.concatenate([next(samples)["Qi"] for _ in range(30)])
    assert first_stop(fr.StopRule(rtol=0.02, atol=0.2, max_time=400), flux) is None


@pytest.mark.parametrize("rtol", [1, 2.0, {"Qi": 5}, [0.02, 2]])
def test_an_rtol_that_looks_like_a_percentage_is_refused(rtol):
    with pytest.raises(fr.InputError, match="not a percentage"):
        fr.StopRule(rtol=rtol)
