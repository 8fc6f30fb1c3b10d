"""Responses that vary along combinations of their inputs."""

import numpy as np
import pytest
from scipy import stats

import fewruns as fr

CUBE = fr.Inputs({"u": fr.Uniform(0, 1, size=3)})
NEW = CUBE.sample(4096, seed=99)


def front(x):
    return np.tanh(12 * (x @ [1, 0.7, 0.4] - 1))


def fitted(function, count=50, seed=0):
    return fr.fit_gp(x := CUBE.sample(count, seed=seed), function(x), inputs=CUBE)


def test_an_oblique_front_is_found_and_its_intervals_hold():
    errors, held = [], []
    for surrogate in (fitted(front, seed=seed) for seed in range(6)):
        errors.append(np.std(surrogate(NEW) - front(NEW)) / front(NEW).std())
        low, high = surrogate.interval(NEW)
        held.append(np.mean((low < front(NEW)) & (front(NEW) < high)))
    assert np.median(errors) < 0.05  # along the inputs' own axes it is 0.25
    assert np.mean(held) > 0.93


def test_slopes_draws_updates_and_files_keep_the_ridge(tmp_path):
    surrogate, x = fitted(front), NEW[:50]
    assert len(surrogate.model.ridges)
    steps = [(surrogate(x + step) - surrogate(x - step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    assert surrogate.gradient(x) == pytest.approx(np.transpose(steps), abs=1e-3)
    low, high = surrogate.interval(x)
    drawn = surrogate.draws(x, 2000)
    assert np.mean((low < drawn) & (drawn < high)) == pytest.approx(0.95, abs=0.02)
    assert surrogate.update(x[:2], front(x[:2]))(x[:2]) == pytest.approx(front(x[:2]), abs=2e-3)
    surrogate.save(tmp_path / "front.npz")
    assert np.array(fr.load(tmp_path / "front.npz").interval(x)) == pytest.approx(np.array([low, high]))


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_ridge(seed):
    assert not len(fitted(lambda x: x[:, 0] + np.random.default_rng(seed).normal(size=len(x))).model.ridges)


def test_a_process_that_is_all_but_singular_still_passes_through_its_runs():
    inputs = fr.Inputs({"a": fr.Normal(0, 1), "b": fr.Normal(0, 1)})
    y = np.exp((x := inputs.sample(40))[:, 0])
    fit = fr.fit_gp(x, y, inputs=inputs, kernel="squared_exponential", length_scales=5, amplitude=1)
    assert abs(np.mean(fit(x) - y)) < 1e-6


def test_the_deviation_of_a_heavy_tail_holds():
    inputs = fr.Inputs({"u": fr.Uniform(0, 1, size=4)})

    def peak(x):
        return (1 + 5 * x.sum(axis=1)) ** -5.0

    # The sum of four uniform numbers has the density s³ / 6 up to 1, and beyond that the peak is negligible.
    s = np.linspace(0, 1, 200_001)
    first, second = (np.trapezoid((1 + 5 * s) ** (-5.0 * k) * s**3 / 6, s) for k in (1, 2))
    found = [fr.propagate(peak, inputs, seed=seed).std for seed in range(10)]
    assert sum(each.low < np.sqrt(second - first**2) < each.high for each in found) >= 8
    assert np.median([each.high / each.value for each in found]) < 1.1


def test_a_tail_that_grows_faster_than_any_run_shows_is_allowed_for():
    inputs, held = fr.Inputs({"u": fr.Normal(0, 1, size=5)}), 0
    for seed in range(6):
        x = inputs.sample(70, seed=seed, design="random")
        found = fr.propagate(
            fr.fit_gp(x, np.exp(x[:, :4].sum(axis=1) / 2) + x[:, 4], inputs=inputs), seed=seed
        )
        held += found.std.low < np.sqrt(np.e * (np.e - 1) + 1) < found.std.high
    assert held >= 5


def test_an_exceedance_across_a_blurred_front_holds():
    inputs, held = fr.Inputs({"u": fr.Uniform(0, 1, size=4)}), 0

    def tilted(x):
        return np.tanh(8 * (x @ [1, 1, -0.7, 0] - 0.9)) + 0.3 * x[:, 3]

    truth = np.mean(tilted(inputs.sample(2**16)) > -0.5)
    for seed in range(5):
        x = inputs.sample(60, seed=seed, design="random")
        y = tilted(x) + np.random.default_rng(seed).normal(0, 0.05, 60)
        found = fr.propagate(fr.fit_gp(x, y, inputs=inputs, sem=0.05)).exceedance(-0.5)
        held += found.low < truth < found.high
    assert held >= 4


def test_a_poor_fit_does_not_rule_an_input_out():
    inputs = fr.Inputs({name: fr.Normal(0, 1) for name in "abcd"})
    a, b, c, d = (x := stats.norm.ppf(np.random.default_rng(3).random((60, 4)))).T
    found = fr.propagate(fr.fit_gp(x, 3 * np.maximum(a + b + c - 2, 0) + 0.3 * d + 0.2 * a, inputs=inputs))
    assert min(found.total["b"].high, found.total["c"].high) > 0.3  # each is 0.45, and three runs show it
