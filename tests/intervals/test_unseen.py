"""Intervals allow for what the runs cannot show."""

import numpy as np
import pytest

import fewruns as fr

CUBE = fr.Inputs({name: fr.Uniform(0, 1) for name in "abc"})


def holds(found, truth):
    return bool(np.all((found.low <= truth) & (truth <= found.high)))


def table(x, y):
    return {**dict(zip("abc", x.T, strict=True)), "y": y}


@pytest.mark.parametrize("centre", [0, 0.01])
def test_three_nodes_cannot_tell_a_saturating_response_from_a_line(centre):
    inputs = {"x": fr.Normal(centre, 1)}
    result = fr.Study(lambda x: float(np.tanh(2 * x)), inputs, method=fr.Quadrature(), workers=0).run()
    assert holds(result.statistics["y"].std, 0.797)
    assert result.statistics["y"].std.low > 0.2


def test_a_two_level_factorial_does_not_prove_an_even_response_constant():
    x = np.indices((2, 2, 2)).reshape(3, -1).T.astype(float)
    found = fr.fit(table(x, ((2 * x - 1) ** 2).sum(axis=1)), CUBE, "y").statistics["y"]
    assert found.inconclusive
    assert holds(found.mean, 1)
    assert holds(found.std, np.sqrt(3 * 4 / 45))


@pytest.mark.parametrize("levels", [5, 10])
def test_a_table_that_varies_one_input_at_a_time_allows_for_interactions(levels):
    steps = np.linspace(0, 1, levels)[:, None]
    x = np.unique(np.vstack([np.where(axis, steps, 0.5) for axis in np.eye(3)]), axis=0)
    result = fr.fit(table(x, x.sum(axis=1) + 6 * (x[:, 0] - 0.5) * (x[:, 1] - 0.5)), CUBE, "y")
    assert holds(result.statistics["y"].std, np.sqrt(0.5))
    assert holds(result.statistics["y"].interaction("a", "b"), 0.5)
    assert "No run varies a with b" in result.warnings[0]


def test_a_region_where_runs_fail_widens_the_intervals_and_is_measured():
    def response(a, b, c):
        return a + b + c + 8 * np.maximum(a - 0.85, 0)

    def model(a, b, c):
        if a > 0.85:
            raise RuntimeError("diverged")
        return response(a, b, c)

    result = fr.Study(model, CUBE, method=fr.Sample(runs=48), workers=0).run()
    y = response(*CUBE.sample(2**14).T)
    assert holds(result.statistics["y"].mean, y.mean())
    assert holds(result.statistics["y"].std, y.std())
    (words,) = (each for each in result.warnings if each.startswith("Runs fail on about"))
    assert float(words.split()[4].rstrip("%")) == pytest.approx(15, abs=4)


def test_exceedances_beyond_the_largest_run_hold():
    def four_branch(a, b):
        return -np.minimum(3 + 0.1 * (a - b) ** 2 - np.abs(a + b) / 2**0.5, 7 / 2**0.5 - np.abs(a - b))

    inputs, chances = fr.Inputs({"a": fr.Normal(0, 1), "b": fr.Normal(0, 1)}), np.array([1e-2, 1e-3, 1e-4])
    levels = np.quantile(four_branch(*inputs.sample(2**20).T), 1 - chances)
    fits = (
        fr.fit_gp(x := inputs.sample(40, seed=seed), four_branch(*x.T), inputs=inputs) for seed in range(10)
    )
    found = [fr.propagate(each).exceedance(levels) for each in fits]
    assert np.mean([(each.low <= chances) & (chances <= each.high) for each in found]) >= 0.85


def test_a_margin_that_is_positive_in_every_run_may_cross_zero():
    inputs = fr.Inputs({"strength": fr.LogNormal(mean=10, cv=0.25), "load": fr.Normal(4, 0.8)})
    chance = np.mean(inputs.sample(2**18) @ [1, -1] < 0)
    for seed in range(3):
        x = inputs.sample(30, seed=seed)
        assert (margin := x @ [1, -1]).min() > 0
        assert holds(fr.propagate(fr.fit_gp(x, margin, inputs=inputs)).exceedance(0.0), 1 - chance)


def smooth(x):
    return 2 + np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + 0.5 * x[:, 0] * x[:, 2]


@pytest.mark.parametrize("seed", range(3))
def test_a_crash_that_was_recorded_as_zero_is_left_out_unless_it_is_kept(seed):
    x = np.random.default_rng(seed).random((50, 3))
    rows = table(x, np.append(0, smooth(x[1:])))
    result = fr.fit(rows, CUBE, "y")
    assert list(result.set_aside) == ["row 0"]
    assert result.statistics["y"].total["c"].value == pytest.approx(0.0296, abs=1e-3)
    kept = fr.fit(rows, CUBE, "y", keep_outliers=True)
    assert (len(kept.runs), kept.set_aside) == (50, {})
    assert "row 0 is kept" in kept.warnings[0]


def test_the_only_run_beyond_a_threshold_is_named_and_kept():
    x = CUBE.sample(40)
    result = fr.fit(table(x, smooth(x) + 5 * (x[:, 1] == x[:, 1].max())), CUBE, "y")
    assert (len(result.runs), result.set_aside) == (40, {})
    assert "is kept, though far from all others" in result.warnings[0]


def test_draws_of_a_vector_go_together_as_its_points_do():
    x = CUBE.sample(30)
    y = np.sin(4 * x[:, 0]) * x[:, 1] + np.abs(x[:, 2] - 0.4)
    draws = fr.fit_gp(x, np.column_stack([y, y, -y]), inputs=CUBE).draws([[0.9, 0.9, 0.9]], 500)[:, 0]
    assert np.corrcoef(draws.T)[0] == pytest.approx([1, 1, -1], abs=0.05)


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_an_overshoot_of_a_plateau_does_not_swamp_the_intervals(fit):
    def softplus(x):
        return np.logaddexp(0, 8 * (x @ [1, 0.5] - 0.8)) - 1

    inputs = fr.Inputs({"a": fr.Normal(0, 1), "b": fr.Normal(0, 1)})
    std = fr.propagate(fit(x := inputs.sample(40), softplus(x), inputs=inputs)).std
    assert 1 < std.low < 3.066 < std.high < 4.5


def test_two_zeros_do_not_vouch_for_each_other():
    rng = np.random.default_rng(2)
    x = np.vstack([[0.02, 0.3, 0.5], [0.01, 0.6, 0.5], rng.random((38, 3))])
    y = np.append([0, 0], 100 + x[2:] @ [50, 30, 0] + rng.normal(0, 0.5, 38))
    assert [each[:16] for each in fr.fit(table(x, y), CUBE, "y").warnings[:2]] == [
        "The run in row 0",
        "The run in row 1",
    ]


def test_the_only_stable_run_is_no_crash():
    x = np.vstack([[0.05, 0.5, 0.5], [0.4, 0, 0] + [0.6, 1, 1] * CUBE.sample(30)])
    result = fr.fit(table(x, np.maximum(x[:, 0] - 0.35, 0) * (1 + 0.1 * x[:, 1])), CUBE, "y")
    assert result.set_aside == {}


@pytest.mark.parametrize("sign", [1, -1])
def test_an_overshoot_does_not_prove_that_a_plateau_is_passed(sign):
    x = CUBE.sample(50)
    y = np.where(x[:, 0] + 0.3 * x[:, 1] > 0.8, 3 + x[:, 2], x[:, 1] ** 2)
    found = fr.propagate(fr.fit_gp(x, sign * y, inputs=CUBE)).exceedance(sign * 4.0)
    assert holds(found, sign < 0)
