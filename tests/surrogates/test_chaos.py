import numpy as np
import pandas as pd
import pytest
from functions import PROBLEMS, cube

import fewruns as fr


def true_error(surrogate, function, inputs):
    x = inputs.sample(4000, seed=99)
    return np.sqrt(np.mean((surrogate.predict(x) - function(x)) ** 2)) / function(x).std()


def fitted(name, runs, seed=0, **options):
    function, inputs = PROBLEMS[name]
    x = inputs.sample(runs, seed=seed, design="lhs")
    surrogate = fr.fit_pce(x, function(x), inputs=inputs, **options)
    return surrogate, true_error(surrogate, function, inputs)


def projected(function, inputs, order, **options):
    x = inputs.grid(order)[0]
    return fr.fit_pce(x, function(x), inputs=inputs, method="projection", **options)


@pytest.mark.parametrize(
    ("name", "runs", "limit"), [("borehole", 100, 0.002), ("ishigami", 60, 1e-3), ("friedman", 100, 1e-3)]
)
def test_the_default_is_accurate_from_few_runs(name, runs, limit):
    assert np.median([fitted(name, runs, seed)[1] for seed in range(3)]) < limit


@pytest.mark.parametrize("name", ["borehole", "otl", "piston"])
def test_the_reported_error_is_near_the_true_one(name):
    ratios = [surrogate.error / error for surrogate, error in (fitted(name, 70, seed) for seed in range(3))]
    assert 0.7 < np.median(ratios) < 2.5


@pytest.mark.parametrize("method", ["bayes", "lars"])
def test_a_sparse_polynomial_is_found_exactly(method):
    def function(x):
        return 2 + x[:, 0] ** 3 * x[:, 1] - x[:, 4]

    x = cube(6).sample(70)
    assert true_error(fr.fit_pce(x, function(x), inputs=cube(6), method=method), function, cube(6)) < 1e-9


def test_least_angle_regression_reaches_its_published_accuracy():
    assert fitted("borehole", 100, method="lars")[1] < 0.015


def test_projection_is_the_quadrature_of_the_paper():
    inputs = fr.Inputs({"a": fr.Normal(1, 0.3), "b": fr.Uniform(0, 2)})
    x, weights = inputs.grid(2)
    y = np.exp(x[:, 0]) * np.cos(x[:, 1])
    order = np.random.default_rng(0).permutation(9)
    statistics = fr.propagate(fr.fit_pce(x[order], y[order], inputs=inputs, method="projection"))
    assert statistics.mean.value == pytest.approx(weights @ y)
    assert statistics.std.value**2 == pytest.approx(weights @ (y - weights @ y) ** 2)
    with pytest.raises(fr.InputError, match="full grid"):
        fr.fit_pce(x[1:], y[1:], inputs=inputs, method="projection")


def test_a_narrow_normal_keeps_its_deviation_at_order_six():
    assert fr.propagate(
        projected(lambda x: x[:, 0], fr.Inputs({"x": fr.Normal(10, 0.1)}), 6)
    ).std.value == pytest.approx(0.1)


def test_the_error_of_one_over_a_lognormal_falls_with_degree():
    inputs = fr.Inputs({"x": fr.LogNormal(log_mean=0, log_std=1)})
    errors = [
        true_error(projected(lambda x: 1 / x[:, 0], inputs, order), lambda x: 1 / x[:, 0], inputs)
        for order in (2, 4, 6, 8)
    ]
    assert (np.diff(np.log(errors)) < -1).all()


def test_no_fit_of_a_smooth_model_collapses():
    def function(x):
        return np.exp(x @ [0.5, 0.4, 0.3, 0.2, 0.1]) + x[:, 0] * x[:, 4]

    for seed in range(50):
        x = cube(5).sample(59 + seed % 4, seed=seed, design="random")
        assert true_error(fr.fit_pce(x, function(x), inputs=cube(5)), function, cube(5)) < 0.01


def test_rows_and_named_columns_may_come_in_any_order():
    function, inputs = PROBLEMS["otl"]
    frame = pd.DataFrame(inputs.sample(50, design="random"), columns=inputs.names)
    shuffled = frame.sample(frac=1, random_state=1)
    one = fr.fit_pce(frame, function(frame.to_numpy()), inputs=inputs)
    other = fr.fit_pce(shuffled.iloc[:, ::-1], function(shuffled.to_numpy()), inputs=inputs)
    assert other.predict(0.99 * frame.iloc[:, ::-1]) == pytest.approx(one.predict(0.99 * frame), rel=1e-6)


def test_known_errors_weigh_the_runs():
    x = cube(2).sample(60)
    sem = np.tile([1e-4, 3.0], 30)
    y = x @ [1, 2] + sem * np.random.default_rng(0).standard_normal(60)
    assert true_error(fr.fit_pce(x, y, inputs=cube(2), sem=sem), lambda x: x @ [1, 2], cube(2)) < 1e-3


def test_unknown_noise_is_measured_and_not_fitted():
    x = cube(3).sample(200)
    surrogate = fr.fit_pce(
        x, x @ [1, 2, 0] + 0.2 * np.random.default_rng(0).standard_normal(200), inputs=cube(3)
    )
    assert fr.propagate(surrogate).noise == pytest.approx(0.2, rel=0.2)
    assert true_error(surrogate, lambda x: x @ [1, 2, 0], cube(3)) < 0.1


def test_gradients_are_worth_many_runs():
    function, inputs = PROBLEMS["borehole"]
    x = inputs.sample(15)
    gradient = np.column_stack([function(x + 1e-30j * axis).imag * 1e30 for axis in np.eye(7)])
    errors = [
        true_error(fr.fit_pce(x, function(x), inputs=inputs, gradient=given), function, inputs)
        for given in (gradient, None)
    ]
    assert errors[0] < 0.1 * errors[1]


def test_pure_noise_is_not_flattered():
    x = cube(4).sample(60)
    assert fr.fit_pce(x, np.random.default_rng(0).standard_normal(60), inputs=cube(4)).error > 0.7


@pytest.mark.parametrize(("size", "order", "missing"), [(2, 3, 4), (4, 2, 1), (4, 2, 5), (4, 3, 4)])
def test_regression_on_a_grid_with_holes_is_not_fooled_by_degrees_that_look_alike(size, order, missing):
    def function(x):
        return np.exp(x @ [1.0, 0.6, 0.4, 0.2][:size]) + x[:, 0] * x[:, 1]

    x, exact = cube(size).grid(order)[0][:-missing], fr.propagate(function, cube(size))
    found = fr.propagate(fr.fit_pce(x, function(x), inputs=cube(size)))
    for ours, truth in ((found.mean, exact.mean), (found.std, exact.std)):
        assert ours.low < truth.high
        assert truth.low < ours.high < 1.12 * truth.value


@pytest.mark.parametrize("seed", range(8))
def test_exact_repeats_at_a_few_levels_give_an_honest_fit(seed):
    def function(x):
        return np.sin(x @ [2.0, 1.0, 0.5]) if seed % 2 else x @ [2.0, 1.0, 0.5]

    levels = 2 + seed // 2
    x = np.round(levels * cube(3).sample(25 + 5 * seed, seed=seed, design="random")) / levels
    surrogate = fr.fit_pce(x, function(x), inputs=cube(3))
    assert true_error(surrogate, function, cube(3)) < 2.5 * surrogate.error < 2
