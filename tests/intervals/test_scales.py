"""Logarithms, floors and stated bounds."""

import numpy as np
import pytest
from scipy import stats

import fewruns as fr

POSITIVE = fr.Inputs({name: fr.LogUniform(0.2, 5) for name in "abc"} | {"d": fr.Uniform(1, 4)})
PLANE = fr.Inputs({"a": fr.Normal(0, 1), "b": fr.Normal(0, 1)})


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_a_power_law_is_found_in_logarithms_and_survives_saving(fit, sign, tmp_path):
    x, new = POSITIVE.sample(30), POSITIVE.sample(200, seed=1)
    y, truth = (sign * np.prod(each ** [1.5, -0.7, 0.3, -2], axis=1) for each in (x, new))
    surrogate = fit(x, y, inputs=POSITIVE)
    assert surrogate.predict(new) == pytest.approx(truth, rel=0.01)
    assert surrogate.gradient(new)[:, 3] == pytest.approx(-2 * truth / new[:, 3], rel=0.05)
    surrogate.save(tmp_path / "law.npz")
    assert np.array(fr.load(tmp_path / "law.npz").interval(new)) == pytest.approx(
        np.array(surrogate.interval(new))
    )


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_nothing_passes_a_floor_on_which_runs_pile_up(fit):
    x, new = PLANE.sample(30), PLANE.sample(2000, seed=1)
    surrogate = fit(x, np.maximum(x.sum(axis=1), 0) ** 1.5, inputs=PLANE)
    assert (
        min(surrogate.predict(new).min(), surrogate.interval(new)[0].min(), surrogate.draws(new).min()) == 0
    )
    assert fr.propagate(surrogate).quantile(0.01).low == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_process_passes_smoothly_through_a_threshold(sign, tmp_path):
    x, new = PLANE.sample(40), PLANE.sample(2000, seed=1)
    y, truth = (sign * np.maximum(each[:, 0] + np.sin(each[:, 1]), 0) for each in (x, new))
    fr.fit_gp(x[:-2], y[:-2], inputs=PLANE).update(x[-2:], y[-2:]).save(tmp_path / "flux.npz")
    low, high = (surrogate := fr.load(tmp_path / "flux.npz")).interval(new)
    assert np.mean(np.abs(surrogate.predict(new) - truth)) < 0.002
    assert np.mean((low <= truth) & (truth <= high)) > 0.9


def test_the_floor_of_a_front_holds_at_all_its_points():
    inputs, grid = fr.Inputs({"v": fr.Normal(0.5, 0.1), "h": fr.Uniform(1, 2)}), np.linspace(0.2, 0.9, 6)
    x = inputs.sample(40)
    y = x[:, 1:] * 0.5 * (1 - np.tanh((grid - x[:, :1]) / 0.02))
    assert fr.fit_gp(x, y, inputs=inputs).predict(inputs.sample(4096, seed=9)).min() >= 0


def share(a, b):
    return np.tanh(a + b / 2)


def test_stated_bounds_hold_and_adding_them_makes_no_run(tmp_path):
    options = {"method": fr.Sample(runs=16), "folder": tmp_path, "workers": 0}
    far = 2 * PLANE.sample(500, seed=1)
    free = fr.Study(share, PLANE, **options).run()
    assert np.abs(free.surrogates["y"].interval(far)).max() > 1
    study = fr.Study(share, PLANE, bounds={"y": (-1, 1)}, **options)
    assert "has changed" in study.result().warnings[0]
    for result in (study.run(), fr.read_result(tmp_path)):
        assert np.abs(result.surrogates["y"].interval(far)).max() == 1
        assert result.statistics["y"].quantile(0.9999).high <= 1
        assert np.array_equal(result.runs.x, free.runs.x)


@pytest.mark.parametrize(
    ("bounds", "words"),
    [({"z": (0, 1)}, "an output with bounds"), ({"y": (1, 0)}, "bounds.y"), ({"y": (5, None)}, "far beyond")],
)
def test_bounds_that_cannot_be_meant_are_refused(bounds, words):
    with pytest.raises(fr.InputError, match=words):
        fr.Study(share, PLANE, method=fr.Sample(runs=8), bounds=bounds, workers=0).run()


@pytest.mark.skipif(not hasattr(stats, "truncate"), reason="needs SciPy's random variables")
def test_a_truncated_scipy_variable_has_its_own_moments():
    inputs = fr.Inputs({"a": stats.truncate(stats.Normal(), 0.0, 1.0)})
    assert inputs.sample(4096).mean() == pytest.approx(stats.truncnorm(0, 1).mean(), abs=1e-3)


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_a_fit_in_logarithms_is_unsure_nearer_to_zero_than_its_inputs(fit):
    inputs, new = fr.Inputs({name: fr.Uniform(1, 10) for name in "ab"}), np.array([0.9, 0.7, 0.5, 0.1])
    x = inputs.sample(30)
    surrogate = fit(x, x[:, 1] / x[:, 0] ** 2, inputs=inputs)
    low, high = surrogate.interval({"a": new, "b": np.full(4, 5)})
    assert ((low < 5 / new**2) & (5 / new**2 < high)).all()
    mean = fr.propagate(surrogate, {"a": fr.Uniform(0.2, 10), "b": fr.Uniform(1, 10)}).mean
    assert mean.low < 2.75 < mean.high


def test_a_factor_of_zero_is_no_floor():
    inputs = fr.Inputs({"n": fr.Discrete([-1, 0, 1, 2], [0.02, 0.38, 0.3, 0.3]), "a": fr.Uniform(1, 2)})
    x = np.column_stack([np.arange(18) % 3, np.linspace(1, 2, 18)])
    assert fr.fit_gp(x, x.prod(axis=1), inputs=inputs).interval([[-1, 1.5]])[0] < -1


def test_a_plateau_that_the_output_only_nears_is_not_known_exactly():
    inputs = fr.Inputs({"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1)})
    x, new = inputs.sample(40), inputs.sample(2**16, seed=1)
    truth = np.quantile(np.tanh(9 * (new @ [-1, 1])), 0.95)
    found = fr.propagate(fr.fit_gp(x, np.tanh(9 * (x @ [-1, 1])), inputs=inputs))
    assert found.quantile(0.95).low < truth < found.quantile(0.95).high
    assert found.exceedance(truth).low < 0.05 < found.exceedance(truth).high


def test_a_ceiling_that_cuts_off_the_noise_is_not_the_mean_response():
    inputs = fr.Inputs({"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1)})
    median = 1.05 - 0.1 * (0.5 * stats.norm.cdf(0.5) + stats.norm.pdf(0.5))
    for seed in range(4):
        x, noise = inputs.sample(60, seed=seed), np.random.default_rng(seed).normal(0, 0.1, 60)
        found = fr.propagate(
            fr.fit_gp(x, np.minimum(x.sum(axis=1) + 0.05 + noise, 1), inputs=inputs)
        ).quantile(0.5)
        assert found.low < median < found.high
