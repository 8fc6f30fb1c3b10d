import json

import numpy as np
import pytest
from projects import cli
from scipy import special, stats

import fewruns as fr

THREE = fr.Inputs({name: fr.Uniform(0, 1) for name in "abc"})


def run(model, inputs, folder=None, **options):
    return fr.Study(model, inputs, method=fr.Reduce(**options), workers=0, folder=folder).run()


@pytest.mark.parametrize(
    ("distribution", "constant"),
    [
        (fr.Uniform(1, 4), 9 / np.pi**2),
        (fr.Normal(5, 3), 9),
        (fr.LogNormal(log_mean=1, log_std=0.5), 0.25),
        (fr.LogUniform(1, np.e), 1 / np.pi**2),
        (fr.Beta(1, 1, 0, 2), 4 / np.pi**2),
        (fr.Normal(0, 2, bounds=(-2, 2)), 4 / 3),  # the zeros of the second Hermite polynomial
        (fr.Triangular(-1, 0, 1), 1 / special.jn_zeros(0, 1)[0] ** 2),
        (fr.Gamma(1, 3), 36),
        (fr.Gamma(1, bounds=(0, 2)), 1 / (0.25 + np.pi**2 / 4)),
        (stats.t(3), 1),
    ],
)
def test_poincare_constants_match_the_known_ones(distribution, constant):
    assert fr.poincare_constant(distribution) == pytest.approx(constant, rel=0.01)


def test_the_bounds_of_a_sum_do_not_depend_on_the_means():
    found = fr.screen(lambda a, b: a + b, {"a": fr.Normal(10, 1), "b": fr.Normal(0.5, 1)}, workers=0)["y"]
    assert [each.value for each in found.measures.bound.values()] == pytest.approx([0.5, 0.5], abs=1e-3)
    assert (found.converged, len(found.history), found.source) == (True, 3, "differences")


@pytest.mark.parametrize("differences", ["forward", "central"])
def test_differences_stay_inside_the_bounds_and_each_output_has_its_own_set(differences):
    def model(a, b, c):
        assert min(a, b, c) >= 0
        assert max(a, b, c) <= 1
        return {"one": a * a + 0.001 * b, "other": [c, 2 * c]}

    found = fr.screen(model, THREE, differences=differences, step=0.1, n1=40, workers=0)
    assert (found["one"].active, found["other"].active) == (("a",), ("c",))
    mu = found["one"].measures.mu["a"]
    assert mu.low < 4 / 3 < mu.high


def test_differences_are_stored_and_reused(tmp_path):
    def model(a, b, c):
        with (tmp_path / "calls").open("a") as calls:
            calls.write(".")
        return a + b * c

    first = fr.screen(model, THREE, folder=tmp_path / "results", s_max=3, workers=0)
    assert fr.screen(model, THREE, folder=tmp_path / "results", s_max=3, workers=0) == first
    assert len((tmp_path / "calls").read_text()) == 15 * 4 + 3


@pytest.mark.parametrize("spoil", ["told", "untold", "rounded"])
def test_a_noisy_model_is_screened_on_a_surrogate(spoil):
    def model(a, b, c, seed):
        y = 3 * b + a
        noisy = np.random.default_rng(seed).normal(y, 0.05)
        return {"told": fr.Output(noisy, sem=0.05), "untold": noisy, "rounded": round(y, 2)}[spoil]

    found = fr.screen(model, THREE, workers=0)["y"]
    assert (found.source, found.ranking, found.active) == ("surrogate", ("b", "a", "c"), ("b", "a"))
    assert "swamp" in run(model, THREE, runs=40, differences="forward").notes[-1]


def test_correlated_inputs_are_refused_by_name():
    with pytest.raises(fr.InputError, match="a, c are correlated"):
        run(lambda a, b, c: a, fr.Inputs(THREE, correlation={("a", "c"): 0.5}), tolerance=0.1)


SIX = [3, 50, 77, 120, 160, 199]


def wide(x):
    a = x[..., SIX]
    return (
        np.exp(0.5 * a[..., 0] * a[..., 1])
        + np.sin(a[..., 2:].sum(axis=-1))
        + a @ np.full(6, 0.3)
        + 2e-4 * x.sum(axis=-1)
    )


def wide_with_gradient(x):
    return fr.Output(wide(x), gradient={"x": wide(x + 1e-30j * np.eye(200)).imag * 1e30})


@pytest.mark.slow
def test_six_of_two_hundred_inputs_are_found_from_their_gradients(tmp_path):
    inputs = fr.Inputs({"x": fr.Uniform(0, 1, size=200)})
    result, x = (
        run(wide_with_gradient, inputs, tmp_path, tolerance=0.02, runs=30),
        inputs.sample(1000, seed=3),
    )
    assert set(result.reductions["y"].active) == {f"x[{index}]" for index in SIX}
    surrogate = fr.load(tmp_path / "surrogates" / "y.npz")
    error = np.std(surrogate.predict(x) - wide(x)) / wide(x).std()
    assert 0.7 * error < result.surrogates["y"].error == surrogate.error <= 0.02
    assert result.statistics["y"].total["x[0]"].high > 0


@pytest.mark.parametrize("options", [{"surrogate": "gp"}, {"surrogate": "pce"}, {"differences": "forward"}])
def test_the_error_includes_the_cost_of_fixing(tmp_path, options):
    def model(a, b, c):
        return np.exp(a) * (1 + b) + 0.15 * c

    result, x = run(model, THREE, tmp_path, tolerance=0.1, **options), THREE.sample(1000, seed=3)
    surrogate, truth = fr.load(tmp_path / "surrogates" / "y.npz"), model(*x.T)
    error = np.sqrt(np.mean((surrogate.predict({"a": x[:, 0], "b": x[:, 1]}) - truth) ** 2)) / truth.std()
    assert result.reductions["y"].fixed == {"c": pytest.approx(0.5)}
    assert 0.8 * error < surrogate.error <= 0.1
    assert fr.validate(surrogate, x, truth).coverage > 0.93
    assert not surrogate.gradient(x)[:, 2].any()
    assert surrogate.update(x[:3], truth[:3]).predict(x) == pytest.approx(truth, abs=0.3)


def test_when_nothing_can_be_dropped_it_says_so():
    result = run(lambda a, b, c: np.exp(a + b + c), THREE, tolerance=0.01)
    assert (result.reductions["y"].alpha, result.surrogates["y"].kind != "reduced") == (1, True)
    assert "No input of y can be fixed" in result.notes[0]
    assert len(result.runs) < 40


@pytest.mark.slow
def test_the_borehole_example(tmp_path):
    cli("init", "borehole", cwd=tmp_path)
    assert "Active: r_w" in cli("run", "borehole", cwd=tmp_path).stdout
    assert set(
        json.loads(cli("run", "borehole", "--json", cwd=tmp_path).stdout)["reductions"]["y"]["fixed"]
    ) == {"T_u", "T_l"}
