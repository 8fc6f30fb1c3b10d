import json

import numpy as np
import pytest
from functions import G_WEIGHTS, HEAVY_TAILS, PROBLEMS, cube
from scipy import stats

import fewruns as fr


def values(indices):
    return [index.value for index in indices.values()]


def holds(quantity, truth):
    return quantity.low <= truth <= quantity.high


def expansion(function, inputs, runs=100, **options):
    x = inputs.sample(runs)
    return fr.fit_pce(x, function(x), inputs=inputs, **options)


@pytest.mark.parametrize(("way", "tolerance"), [("expansion", 1e-6), ("function", 2e-3), ("process", 0.04)])
def test_ishigamis_indices_match_their_closed_form(way, tolerance):
    function, inputs = PROBLEMS["ishigami"]
    x = inputs.sample(400)
    model = (
        function
        if way == "function"
        else (fr.fit_gp if way == "process" else fr.fit_pce)(x, function(x), inputs=inputs)
    )
    first, second, pair = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, np.pi**8 * (1 / 18 - 1 / 50) / 100
    variance, found = first + second + pair, fr.propagate(model, inputs)
    assert (found.mean.value, found.std.value) == pytest.approx((3.5, np.sqrt(variance)), rel=tolerance)
    assert values(found.first) == pytest.approx(np.array([first, second, 0]) / variance, abs=tolerance)
    assert values(found.total) == pytest.approx(
        np.array([first + pair, second, pair]) / variance, abs=tolerance
    )
    assert found.interaction("x1", "x3").value == pytest.approx(pair / variance, abs=2 * tolerance)
    assert found.group("x1", "x3").value == pytest.approx((first + pair) / variance, abs=tolerance)
    assert found.group("x2", "x3", total=True).value == pytest.approx(
        (second + pair) / variance, abs=tolerance
    )
    assert values(found.shapley) == pytest.approx(
        np.array([first + pair / 2, second, pair / 2]) / variance, abs=5 * tolerance
    )
    assert holds(found.first["x3"], 0)
    assert holds(found.first["x1"], first / variance)


def test_the_g_functions_indices_match_their_closed_form():
    parts = 1 / (3 * (1 + G_WEIGHTS) ** 2)
    variance, found = np.prod(1 + parts) - 1, fr.propagate(*PROBLEMS["sobol_g"])
    assert values(found.first) == pytest.approx(parts / variance, abs=2e-3)
    assert values(found.total) == pytest.approx(parts / (1 + parts) * (1 + variance) / variance, abs=2e-3)


@pytest.mark.parametrize("through_surrogate", [False, True])
def test_shapley_effects_match_the_linear_gaussian_case(through_surrogate):
    inputs = fr.Inputs(
        {"a": fr.Normal(0, 1), "b": fr.Normal(0, 1), "c": fr.Normal(0, 2)}, correlation={("b", "c"): 0.7}
    )
    found = fr.propagate(
        expansion(lambda x: x.sum(axis=1), inputs, 30) if through_surrogate else lambda a, b, c: a + b + c,
        inputs,
    )
    variance, moved = 6 + 2 * 1.4, 0.49 / 2 * 3  # Iooss and Prieur (2019)
    assert found.std.value == pytest.approx(np.sqrt(variance), rel=2e-3)
    assert values(found.shapley) == pytest.approx(
        np.array([1, 2.4 + moved, 5.4 - moved]) / variance, abs=0.01
    )
    assert (found.first, found.total) == (None, None)
    assert "Shapley" in found.undefined["first"]


def test_quantiles_exceedance_and_density_match_a_normal():
    inputs = fr.Inputs({"a": fr.Normal(4, 0.6), "b": fr.Normal(6, 0.8)})
    found = fr.propagate(expansion(lambda x: x.sum(axis=1), inputs, 20))
    assert found.quantile([0.05, 0.5]).value == pytest.approx(stats.norm(10, 1).ppf([0.05, 0.5]), abs=0.01)
    assert holds(found.exceedance(12), stats.norm.sf(2))
    assert holds(found.exceedance(15.5), stats.norm.sf(5.5))
    assert found.density([9, 10]).value == pytest.approx(stats.norm.pdf([1, 0]), rel=0.02)
    assert found.cv.value == pytest.approx(0.1)
    assert found.uaf.value == pytest.approx(0.1 / np.sqrt((0.15**2 + (0.8 / 6) ** 2) / 2))


@pytest.mark.parametrize("kind", ["gp", "bayes", "projection"])
def test_intervals_carry_the_runs_noise(kind):
    inputs, held = cube(3), []
    x = inputs.grid(2)[0] if kind == "projection" else inputs.sample(27)
    for seed in range(25):
        y = x @ [3, 1, 0] + 0.2 * np.random.default_rng(seed).standard_normal(27)
        found = fr.propagate(
            fr.fit_gp(x, y, inputs=inputs, sem=0.2)
            if kind == "gp"
            else fr.fit_pce(x, y, inputs=inputs, sem=0.2, method=kind)
        )
        held.append(
            [
                holds(*pair)
                for pair in [
                    (found.mean, 2),
                    (found.std, np.sqrt(10 / 12)),
                    (found.first["x1"], 0.9),
                    (found.total["x3"], 0),
                ]
            ]
        )
        assert found.mean.high - found.mean.low < (0.6 if kind == "projection" else 0.4)
    assert np.mean(held, axis=0).min() >= 0.84
    assert found.noise == pytest.approx(0.2)
    assert found.epistemic_share == pytest.approx(0.954, abs=0.02)


def test_a_coarse_grids_intervals_hold_what_it_cannot_see():
    function, inputs = PROBLEMS["piston"]
    x, exact = inputs.grid(1)[0], fr.propagate(function, inputs)
    found = fr.propagate(fr.fit_pce(x, function(x), inputs=inputs, method="projection"))
    assert holds(found.mean, exact.mean.value)
    assert holds(found.std, exact.std.value)
    assert all(holds(found.total[name], exact.total[name].value) for name in inputs)


@pytest.mark.parametrize("sem", [1.0, None])
def test_pure_noise_is_told_from_an_effect_of_its_own_size(sem):
    x, verdicts = cube(4).grid(2)[0], []
    for seed in range(40):
        noise = np.random.default_rng(seed).standard_normal(81)
        found = [
            fr.propagate(fr.fit_pce(x, y, inputs=cube(4), sem=sem, method="projection"))
            for y in (noise, noise + np.sqrt(6) * (x[:, 0] + x[:, 1]))
        ]
        verdicts.append([each.inconclusive for each in found])
    assert np.mean(verdicts, axis=0) == pytest.approx([1, 0], abs=0.051)
    assert "cannot be told from noise" in found[0].verdict
    assert (found[0].std.low, found[0].total["x1"].low) == (0, 0)


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_a_constant_output_has_its_mean_and_no_indices(fit):
    inputs = fr.Inputs({f"x{power}": fr.Uniform(10.0**power, 10.0 ** (power + 1)) for power in range(-6, 6)})
    x = inputs.sample(40)
    for y in (np.full(40, 0.1), (x[:, 8] + 0.1) - x[:, 8]):
        found = fr.propagate(fit(x, y, inputs=inputs))
        assert (found.mean.value, found.std.value, found.first, found.shapley) == (
            pytest.approx(0.1),
            0,
            None,
            None,
        )
        assert "constant" in found.verdict


def test_a_profiles_constant_point_harms_no_other():
    found = fr.propagate(
        expansion(lambda x: np.column_stack([x[:, 0], np.ones(len(x)), 2 * x[:, 1]]), cube(2), 20)
    )
    assert found.first["x1"].value.tolist() == pytest.approx([1, None, 0])
    assert found.overall["total"]["x2"].value == pytest.approx(0.8)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["first"]["x1"]["low"][1] is None


def test_what_has_a_mean_of_zero_has_no_cv():
    found = fr.propagate(lambda a: a - 1, {"a": fr.Normal(1, 0.1)})
    assert (found.cv, found.uaf) == (None, None)
    found = fr.propagate(lambda a: a + 5, {"a": fr.Uniform(-1, 1)})
    assert found.uaf is None
    assert '"a"' in found.undefined["uaf"]


def test_indices_of_225_inputs():
    weights = 1 / np.arange(1, 226) ** 2
    found = fr.propagate(expansion(lambda x: x @ weights + (x[:, 0] - 0.5) ** 2, cube(225), 60))
    assert found.total["x1"].value == pytest.approx((1 + 1 / 15) / (weights @ weights + 1 / 15), abs=0.005)


def test_other_inputs_are_matched_by_name():
    surrogate = expansion(
        lambda x: x @ [1, 10], fr.Inputs({"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1)}), 20
    )
    assert fr.propagate(surrogate, {"b": 0.5, "a": fr.Uniform(0, 0.5)}).mean.value == pytest.approx(
        5.25, abs=1e-4
    )
    with pytest.raises(fr.InputError, match="a, b"):
        fr.propagate(surrogate, {"a": fr.Uniform(0, 1), "c": 1})


def test_a_function_of_single_values_is_called_point_by_point():
    found = fr.propagate(lambda v: max(v) - np.mean(v), {"v": fr.Uniform(0, 1, size=2)})
    assert found.mean.value == pytest.approx(1 / 6, abs=1e-3)
    assert found.group("v").value == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("fit", [fr.fit_pce, fr.fit_gp])
def test_the_deviation_of_a_heavy_tailed_output_lies_in_its_interval(fit):
    function, inputs, count = HEAVY_TAILS["power_law"]
    truth, held = function(inputs.sample(2**18)).std(), 0
    for seed in range(6):
        x = inputs.sample(count, seed=seed)
        found = fr.propagate(fit(x, function(x), inputs=inputs)).std
        held += found.low <= truth <= found.high < 2 * truth
    assert held >= 5
