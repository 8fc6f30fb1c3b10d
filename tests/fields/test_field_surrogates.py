"""A field as one model."""

import numpy as np
import pytest
from field_problems import PROBLEMS

import fewruns as fr

POINTS = 400


def runs_of(name, count=50, seed=0):
    problem = PROBLEMS[name]
    return problem.inputs, (x := problem.inputs.sample(count, seed=seed)), problem.on(POINTS)(x)


def relative_error(surrogate, x, y):
    return np.sqrt(np.mean((surrogate(x) - y) ** 2) / y.var(axis=0).mean())


@pytest.fixture(scope="module")
def fits():
    return {name: fr.fit_gp(x, y, inputs=inputs) for name in PROBLEMS for inputs, x, y in [runs_of(name)]}


@pytest.mark.parametrize(
    ("name", "most"), [("plume", 0.004), ("vortex", 0.04), ("front", 0.15), ("shock", 0.2)]
)
def test_predictions_are_near_and_their_error_and_intervals_hold(fits, name, most):
    surrogate, (_, x, y) = fits[name], runs_of(name, 128, seed=9)
    low, high = surrogate.interval(x)
    assert relative_error(surrogate, x, y) < most
    assert 0.6 < surrogate.overall_error / relative_error(surrogate, x, y) < (8 if name == "plume" else 2.5)
    assert np.mean(((low <= y) & (y <= high))[:, y.std(axis=0) > 0.01 * y.std(axis=0).max()]) > 0.9
    assert low.shape == y.shape
    assert surrogate.error.shape == y.shape[1:]


@pytest.mark.parametrize("name", ["front", "shock"])
def test_a_front_stays_within_its_range(fits, name):
    _, x, y = runs_of(name, 256, seed=9)
    predicted = fits[name](x)
    assert max(predicted.max() - y.max(), y.min() - predicted.min()) < 0.05 * np.ptp(y)


@pytest.mark.parametrize("name", PROBLEMS)
def test_draws_are_joint_so_that_an_integral_has_its_interval(fits, name):
    _, x, y = runs_of(name, 64, seed=9)
    low, high = np.quantile(fits[name].draws(x, 100).reshape(100, 64, -1).sum(axis=2), [0.025, 0.975], axis=0)
    truth = y.reshape(64, -1).sum(axis=1)
    assert np.mean((low < truth) & (truth < high)) > 0.85
    assert np.median(high - low) < 0.5 * truth.std()


@pytest.mark.parametrize("name", ["plume", "vortex"])
def test_slopes_files_and_updates_keep_the_shape(fits, name, tmp_path):
    surrogate, (_, x, y) = fits[name], runs_of(name, 20, seed=9)
    steps = [(surrogate(x[:2] + step) - surrogate(x[:2] - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert surrogate.gradient(x[:2]) == pytest.approx(np.stack(steps, axis=-1), rel=0.01, abs=0.01)
    surrogate.save(tmp_path / "field.npz")
    assert np.array(fr.load(tmp_path / "field.npz").interval(x)) == pytest.approx(
        np.array(surrogate.interval(x))
    )
    assert relative_error(surrogate.update(x, y), x, y) < relative_error(surrogate, x, y) / 2
    assert fr.suggest(surrogate, count=3).shape == (3, 4)


GRID = np.linspace(0, 1, 120).reshape(6, 20)
PLANE = fr.Inputs({"a": fr.Normal(1, 1), "b": fr.Normal(0, 1)})


def linear(x):
    return x[:, 0, None, None] * GRID + x[:, 1, None, None] * GRID * (1 - GRID)


@pytest.mark.parametrize("size", [1e-120, 1, 1e120])
def test_statistics_meet_closed_forms_at_every_point(size):
    found = fr.propagate(fr.fit_pce(x := PLANE.sample(20), size * linear(x), inputs=PLANE))
    std = np.hypot(GRID, GRID * (1 - GRID))
    pairs = [
        (found.mean, size * GRID, 0.01 * size),
        (found.std, size * std, 0.01 * size),
        (found.total["a"], 1 / (1 + (1 - GRID) ** 2), 0.02),
        (found.group("a", "b"), 1 + 0 * GRID, 0.02),
        (found.quantile([0.5, 0.8413]), size * np.array([GRID, GRID + std]), 0.06 * size),
    ]
    for quantity, truth, most in pairs:
        assert np.abs(quantity.value - truth).max() < most
        assert (quantity.high - quantity.low).max() < 2 * most
        assert (
            np.ma.mean((quantity.low - 0.05 * most <= truth) & (truth <= quantity.high + 0.05 * most)) > 0.95
        )
    assert found.total["a"].value.mask.sum() == 1  # the first point is constant
    assert found.exceedance(0).value[-1, -1] == pytest.approx(0.8413, abs=0.005)
    assert size * found.density([size]).value[0, -1, -1] == pytest.approx(0.3989, rel=0.05)
    assert found.overall["total"]["a"].value == pytest.approx(np.sum(GRID**2) / np.sum(std**2), abs=0.01)


def test_correlated_inputs_give_shapley_effects():
    joined = fr.Inputs(PLANE, correlation={("a", "b"): 0.6})
    found = fr.propagate(fr.fit_pce(x := joined.sample(20), linear(x), inputs=joined))
    assert found.first is None
    assert found.shapley["b"].value[-1, -1] == pytest.approx(0.6**2 / 2, abs=0.02)


@pytest.mark.parametrize("sem", [None, 0.1])
def test_noise_at_the_points_is_no_part_of_the_response(sem):
    y = linear(x := PLANE.sample(40)).repeat(10, axis=1)
    surrogate = fr.fit_gp(x, y + np.random.default_rng(0).normal(0, 0.1, y.shape), inputs=PLANE, sem=sem)
    found = fr.propagate(surrogate)
    assert np.median(found.noise) == pytest.approx(0.1, rel=0.2)
    assert 0.7 < surrogate.overall_error / relative_error(surrogate, x, y) < 2.5
    truth = GRID.repeat(10, axis=0)
    assert np.mean((found.mean.low < truth) & (truth < found.mean.high)) > 0.9


def test_a_constant_field_and_one_of_noise_get_a_verdict():
    x = PLANE.sample(30)
    assert "constant" in fr.propagate(fr.fit_gp(x, np.tile(GRID, (30, 1, 1)), inputs=PLANE)).verdict
    assert fr.propagate(
        fr.fit_gp(x, np.random.default_rng(0).normal(size=(30, 200)), inputs=PLANE)
    ).inconclusive


def test_a_small_matrix_keeps_a_fit_for_each_element():
    surrogate = fr.fit_pce(x := PLANE.sample(20), linear(x)[:, :2, :3], inputs=PLANE)
    assert fr.propagate(surrogate).mean.value == pytest.approx(GRID[:2, :3], abs=1e-9)
    assert surrogate.gradient(x).shape == (20, 2, 3, 2)


@pytest.mark.parametrize("known", [True, False])
def test_noise_that_the_points_share_is_told_from_error_by_its_size_or_by_repeats(known):
    x, rng = PLANE.sample(120), np.random.default_rng(0)
    x[-8:] = x[:8]
    shapes = np.array([np.cos(k * np.pi * GRID) for k in range(6)]) / 6
    y = linear(x) + np.tensordot(rng.normal(size=(120, 6)), shapes, 1)
    surrogate = fr.fit_gp(x, y, inputs=PLANE, sem=np.hypot.reduce(shapes) if known else None)
    assert 0.7 < surrogate.overall_error / relative_error(surrogate, x, linear(x)) < 3


def test_the_deviation_holds_where_a_front_goes_further_than_in_any_run(fits):
    std = runs_of("shock", 8192, seed=9)[2].std(axis=0)
    found = fr.propagate(fits["shock"]).std
    assert np.mean(((found.low < std) & (std < found.high))[std > 0.01 * std.max()]) > 0.85


@pytest.mark.parametrize("sign", [1, -1])
def test_a_quantile_many_decades_below_the_largest_run_holds(sign):
    rates = np.linspace(0, 12, 40)
    y = sign * np.exp(np.outer((x := PLANE.sample(30))[:, 1], rates))
    found = fr.propagate(fr.fit_gp(x, y, inputs=PLANE)).quantile(0.05 if sign > 0 else 0.95)
    assert found.low[-1] <= sign * np.exp(-1.645 * rates[-1]) <= found.high[-1]
