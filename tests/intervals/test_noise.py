"""Noise that no run states."""

import numpy as np
import pytest

import fewruns as fr

CUBE = fr.Inputs({name: fr.Uniform(0, 1) for name in "abc"})
NEW = CUBE.sample(4096, seed=99)


def response(a, b, c):
    return 2 + np.sin(2 * a) + b**2 + 0.5 * a * c


def true_error(surrogate, function=response):
    truth = function(*NEW.T)
    return np.sqrt(np.mean((surrogate.predict(NEW) - truth) ** 2)) / truth.std()


def repeats(runs):
    return len(runs) - len(np.unique(runs.x.round(4), axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_a_seeded_model_has_its_noise_measured_by_repeats_within_the_budget(seed):
    def model(a, b, c, seed):
        return response(a, b, c) + 0.3 * np.random.default_rng(seed).normal()

    result = fr.Study(model, CUBE, workers=0, seed=seed).run()
    assert (len(result.runs), repeats(result.runs)) == (50, 4)
    assert 0.2 < result.statistics["y"].noise < 0.45
    assert true_error(result.surrogates["y"]) < 0.4


@pytest.mark.parametrize("exact", [False, True])
def test_a_seed_that_does_nothing_costs_one_repeat_and_none_if_that_is_declared(exact):
    study = fr.Study(
        lambda a, b, c, seed: response(a, b, c), CUBE, method=fr.Adaptive(runs=32), exact=exact, workers=0
    )
    assert repeats(study.run().runs) == (not exact)


def test_without_repeats_noise_is_not_interpolated():
    levels = []
    for seed in range(10):
        x = CUBE.sample(50, seed=seed)
        y = response(*x.T) + 0.3 * np.random.default_rng(seed).normal(size=50)
        levels.append(fr.fit_gp(x, y, inputs=CUBE).noise)
    assert np.mean(np.abs(np.log(levels) - np.log(0.3)) < np.log(1.5)) >= 0.9


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
@pytest.mark.parametrize("count", [50, 600])
def test_the_stated_error_falls_with_the_runs_as_the_true_one_does(fit, count):
    ratios = []
    for seed in range(3):
        x = CUBE.sample(count, seed=seed)
        x[-5:] = x[:5]
        found = fit(x, response(*x.T) + 0.2 * np.random.default_rng(seed).normal(size=count), inputs=CUBE)
        ratios.append(found.error / true_error(found))
    assert 0.7 < np.median(ratios) < 1.7


@pytest.mark.parametrize("seed", range(4))
def test_one_run_at_each_of_a_finite_set_of_points_does_not_prove_a_model_exact(seed):
    def model(a, b, seed):
        return a + b * b / 2 + np.random.default_rng(seed).normal()

    inputs = {"a": fr.Integer(0, 3), "b": fr.Integer(-1, 1)}
    found = fr.Study(model, inputs, workers=0, seed=seed).run().statistics["y"]
    assert found.std.low < np.sqrt(1.25 + 1 / 18) < found.std.high
    assert found.mean.low < 1.5 + 1 / 3 < found.mean.high


def test_a_pattern_in_the_residuals_is_error_and_not_noise():
    def step(a, b, c):
        return (a + b > 1.1) + 0.1 * c

    x = CUBE.sample(1500)
    fit = fr.fit_pce(x, step(*x.T), inputs=CUBE)
    assert 0.7 < fit.error / true_error(fit, step) < 2


def test_all_the_scatter_of_an_exact_model_is_its_response():
    def rough(a, b, c):
        return a + 0.4 * np.sin(300 * b + 200 * c)

    x = CUBE.sample(120)
    found = fr.fit(
        {**dict(zip("abc", x.T, strict=True)), "y": rough(*x.T)}, CUBE, "y", exact=True
    ).statistics["y"]
    assert found.noise == 0
    assert found.std.low < rough(*NEW.T).std() < found.std.high


def test_pure_noise_in_a_few_runs_leaves_the_mean_as_unsure_as_it_is():
    held = 0
    for seed in range(20):
        y = np.random.default_rng(seed).normal(size=6)
        mean = fr.propagate(fr.fit_gp(CUBE.sample(6, seed=seed), y, inputs=CUBE)).mean
        held += mean.low < 0 < mean.high
    assert held >= 17
