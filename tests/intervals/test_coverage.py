"""Shares of intervals that hold, over seeds."""

import numpy as np
import pytest

import fewruns as fr


def shares_held(found, truth):
    return np.mean([(each.low <= truth) & (truth <= each.high) for each in found])


def shedding(speed, seed):
    """A drag that rises to a limit cycle, whose swings hide the end of that rise."""
    phase = np.random.default_rng(seed).uniform(0, 6)
    for start in range(0, 10**6, 2):
        t = start + np.arange(1, 21) / 10
        rise = 1 / (1 + np.exp(-(t * speed - 20) / 6))
        yield {"time": t, "y": 1.2 + (0.2 + 0.02 * np.sin(2.2 * speed * t + phase)) * rise + 0.01 * speed}


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_allows_for_the_lag_that_short_runs_of_a_limit_cycle_share(seed):
    options = {
        "method": fr.Sample(runs=20),
        "stop": fr.StopRule(rtol=0.002, max_time=400),
        "workers": 0,
        "seed": seed,
    }
    result = fr.Study(shedding, {"speed": fr.Uniform(0.8, 1.2)}, **options).run()
    assert np.mean(result.runs.y("y") < 1.4 + 0.01 * result.runs.x[:, 0]) > 0.8
    mean = result.statistics["y"].mean
    assert 1.405 < mean.low < 1.41 < mean.high < 1.415


def test_the_upper_quantile_of_a_saturating_output_of_many_inputs_holds():
    def saturating(x):
        return np.tanh(x @ np.arange(1, 31) ** -0.7 / 2) + 0.1 * x[:, 5] * x[:, 6]

    inputs = fr.Inputs({"x": fr.Normal(0, 1, size=30)})
    truth = np.quantile(saturating(inputs.sample(2**17, seed=9)), 0.99)
    for seed in range(2):
        x = inputs.sample(320, seed=seed)
        found = fr.propagate(fr.fit_gp(x, saturating(x), inputs=inputs))
        assert shares_held([found.quantile(0.99)], truth) == 1
        assert shares_held([found.exceedance(truth)], 0.01) == 1


def damped(x):
    """The mean square displacement of Der Kiureghian's secondary oscillator."""
    mp, ms, kp, ks, zp, zs, noise = x.T
    wp, ws, za = np.sqrt(kp / mp), np.sqrt(ks / ms), (zp + zs) / 2
    wa = (wp + ws) / 2
    resonance = za * zs / (zp * zs * (4 * za**2 + ((wp - ws) / wa) ** 2) + ms / mp * za**2)
    return np.pi * noise / (4 * zs * ws**3) * resonance * (zp * wp**3 + zs * ws**3) * wp / (4 * za * wa**4)


def test_total_indices_of_a_rough_fit_hold():
    moments = (1.5, 0.1), (0.01, 0.1), (1, 0.2), (0.01, 0.2), (0.05, 0.4), (0.02, 0.5), (100, 0.1)
    inputs = fr.Inputs({f"x{at}": fr.LogNormal(mean=mean, cv=cv) for at, (mean, cv) in enumerate(moments)})
    a, b = (inputs.sample(2**17, design="random", seed=seed) for seed in (1, 2))
    changes = [damped(np.where(axis, b, a)) - damped(a) for axis in np.eye(7, dtype=bool)]
    truth, held = np.mean(np.square(changes), axis=1) / 2 / damped(a).var(), []
    for seed in range(6):
        x = inputs.sample(90, seed=seed)
        totals = fr.propagate(fr.fit_gp(x, damped(x), inputs=inputs)).total.values()
        held += [shares_held([each], own) for each, own in zip(totals, truth, strict=True)]
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_predictions_of_a_jump_hold_though_no_smooth_model_has_one(fit):
    def jump(x):
        return x[:, 0] - x[:, 2] + 2 * (x[:, 0] + x[:, 1] > 1.1)

    inputs, held, ratios = fr.Inputs({"x": fr.Uniform(0, 1, size=3)}), [], []
    new = inputs.sample(2000, seed=99)
    for seed in range(8):
        surrogate = fit(x := inputs.sample(50, seed=seed), jump(x), inputs=inputs)
        low, high = surrogate.interval(new)
        held.append(np.mean((low <= jump(new)) & (jump(new) <= high)))
        ratios.append(surrogate.error * jump(new).std() / np.std(surrogate.predict(new) - jump(new)))
    assert 0.9 < np.mean(held) < 0.99
    assert 0.9 < np.median(ratios) < 1.5
