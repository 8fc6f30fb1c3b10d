"""A tolerance is met only when fresh runs confirm it."""

import numpy as np
import pytest

import fewruns as fr
from fewruns.methods.confirmation import confirmed
from fewruns.runs import Run

NORMAL = fr.Inputs({name: fr.Normal(0, 1) for name in "abc"})
METHODS = [fr.Adaptive, fr.Reduce]


def plane(a, b, c):
    return a + 0.5 * b + 0.3 * c


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_a_jump_on_a_tenth_of_the_probability_is_met_before_the_tolerance(method, seed):
    def jump(a, b, c):
        return plane(a, b, c) + 5.0 * (b + c > 1.81)

    study = fr.Study(jump, NORMAL, method=method(tolerance=0.05, runs=34), workers=0, seed=seed)
    assert not study.run().met_tolerance


@pytest.mark.parametrize("method", METHODS)
def test_a_result_says_what_could_still_hide_and_a_looser_tolerance_makes_no_run(method, tmp_path):
    results = [
        fr.Study(plane, NORMAL, method=method(tolerance=each), folder=tmp_path, workers=0).run()
        for each in (0.05, 0.1)
    ]
    assert results[0].met_tolerance
    assert 30 <= len(results[0].runs) == len(results[1].runs) <= 38
    assert "With 30 runs drawn from the inputs' distributions, up to 9.5%" in " ".join(results[0].notes)


def test_differences_are_spared_on_the_runs_that_confirm():
    result = fr.Study(plane, NORMAL, method=fr.Reduce(tolerance=0.05, differences="forward"), workers=0).run()
    assert result.met_tolerance
    assert 8 * 4 + 22 <= len(result.runs) < 70


def test_a_tolerance_that_the_last_runs_did_not_confirm_is_not_met():
    x = np.linspace(0, 1, 12)
    rows = fr.Runs(("a",), [Run(str(i), x[[i]], "ok", {"y": x[i] + (i > 9)}) for i in range(12)])
    inputs = fr.Inputs({"a": fr.Uniform(0, 1)})

    def fit(runs, output):
        return fr.fit_gp(runs.x, runs.y(output), inputs=inputs)

    assert not confirmed(rows, fit, 0.1)
    assert confirmed(fr.Runs(rows.names, rows.rows[:10]), fit, 0.1)


def test_a_guard_does_not_trust_a_plane_before_it_has_looked_for_a_corner():
    def corner(a, b):
        return a + b + 3.0 * (a > 0.8 and b > 0.75)

    guard, points = fr.Guarded(corner, tolerance=0.05), np.random.default_rng(0).random((80, 2))
    truth = np.array([corner(*each) for each in points])
    assert np.std([guard(a=a, b=b) for a, b in points] - truth) < 0.05 * truth.std()


def test_a_failing_region_does_not_use_up_the_budget():
    def model(a, b):
        if a > 0.92:
            raise RuntimeError("diverged")
        return a + b

    inputs = {name: fr.Uniform(0, 1) for name in "ab"}
    result = fr.Study(model, inputs, method=fr.Adaptive(tolerance=0.02, runs=150), workers=0).run()
    assert (len(result.runs) < 50, result.met_tolerance) == (True, False)
    assert "failing region" in result.warnings[-1]


def test_reduce_refuses_inputs_without_a_derivative():
    with pytest.raises(fr.InputError, match="no input is continuous"):
        fr.Study(plane, dict.fromkeys("abc", fr.Integer(0, 3)), method=fr.Reduce(runs=20))


@pytest.mark.parametrize("method", [fr.Adaptive, fr.Reduce])
def test_a_tolerance_that_is_a_percentage_is_refused(method):
    with pytest.raises(fr.InputError, match=r"give 0\.05"):
        method(tolerance=5)
