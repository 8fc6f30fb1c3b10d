import tracemalloc

import numpy as np
import pytest
from functions import PROBLEMS, cube, stiff, stiff_error
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

import fewruns as fr
from fewruns.surrogates.gp.process import GaussianProcess

NEW = cube(4).sample(500, seed=9)


def noisy_runs(count, seed=0):
    x = cube(4).sample(count, seed=seed)
    sem = stiff_error(stiff(x))
    return x, stiff(x) + sem * np.random.default_rng(seed).standard_normal(count), sem


LENGTHS = np.array([0.7, 0.4, 2.0, 0.5])


@pytest.mark.parametrize(
    ("kernel", "oracle"),
    [
        ("matern32", Matern(LENGTHS, nu=1.5)),
        ("matern52", Matern(LENGTHS, nu=2.5)),
        ("squared_exponential", RBF(LENGTHS)),
    ],
)
def test_the_posterior_equals_scikit_learns_with_alternating_errors(kernel, oracle):
    x, y, _ = noisy_runs(60)
    sem = np.random.default_rng(1).permutation(np.tile([1e-2, 2.0], 30))
    ours = fr.fit_gp(x, y, sem=sem, kernel=kernel, length_scales=LENGTHS, amplitude=3.0)
    theirs = GaussianProcessRegressor(9 * oracle, alpha=sem**2, optimizer=None).fit(x, y - y.mean())
    mean, deviation = theirs.predict(NEW, return_std=True)
    assert ours.predict(NEW) == pytest.approx(mean + y.mean(), abs=1e-8)
    assert np.diff(ours.interval(NEW), axis=0)[0] / (2 * 1.959963984540054) == pytest.approx(
        deviation, abs=1e-8
    )


def test_intervals_hold_on_a_stiff_noisy_function():
    held = []
    for seed in range(6):
        x, y, sem = noisy_runs(100, seed)
        low, high = fr.fit_gp(x, y, sem=sem).interval(NEW)
        held.append(np.mean((low <= stiff(NEW)) & (stiff(NEW) <= high)))
    assert 0.92 < np.mean(held) < 0.985


def test_kernel_and_warp_follow_the_data():
    many, y, sem = noisy_runs(600)
    new = cube(4).sample(3000)
    chosen, plain = (np.std(fr.fit_gp(many, y, sem=sem, warp=w)(new) - stiff(new)) for w in (None, "none"))
    assert chosen < 1.03 * plain
    assert fr.fit_gp(many[:64], y[:64], sem=sem[:64]).model.warp.kind == "sqrt"
    x = many[:150]
    smooth = fr.fit_gp(x, np.sin(3 * x[:, 0]) * x[:, 1]).model
    assert (smooth.kernel, smooth.warp.kind) == ("squared_exponential", "none")
    assert smooth.length_scales[3] > 10 * smooth.length_scales[0]


def test_the_papers_model_is_isotropic_and_fits_one_noise_level():
    x = cube(4).sample(150)
    model = fr.fit_gp(x, x.sum(axis=1) + 0.1 * np.random.default_rng(0).standard_normal(150), kernel="paper")
    assert (model.model.kernel, np.ptp(model.model.length_scales)) == ("matern32", 0)
    assert model.noise == pytest.approx(0.1, rel=0.25)


def test_a_warped_prediction_is_the_mean_of_the_draws():
    x, y, sem = noisy_runs(15)
    fitted = fr.fit_gp(x, y, sem=sem, warp="sqrt", noise="known")
    process = GaussianProcess(fitted.data, fitted.model, textbook=True)
    draws = process.draws(NEW[:20], 20_000)
    assert (
        np.abs(draws.mean(axis=0) - process.predict(NEW[:20])) < 4 * draws.std(axis=0) / np.sqrt(20_000)
    ).all()
    assert np.quantile(draws, 0.975, axis=0) == pytest.approx(process.interval(NEW[:20])[1], rel=0.05)


def test_a_negative_flux_works_under_a_warp():
    x, y, sem = noisy_runs(60)
    lowest = y.argmin()
    y[lowest] = -0.01
    assert fr.fit_gp(x, y, sem=sem, warp="sqrt").predict(x[lowest]) == pytest.approx(0, abs=0.05)


def test_fifty_updates_equal_one_batch():
    x, y, sem = noisy_runs(100)
    online = first = fr.fit_gp(x[:50], y[:50], sem=sem[:50], inputs=cube(4))
    for row in range(50, 100):
        online = online.update(x[row], y[row], sem=sem[row])
    batch = GaussianProcess(online.data, first.model)
    assert np.array(online.interval(NEW)) == pytest.approx(np.array(batch.interval(NEW)), abs=1e-7)
    assert len(first.data) == 50


def test_proposing_and_discarding_keeps_memory_flat():
    x, y, sem = noisy_runs(20)
    process = fr.fit_gp(x, y, sem=sem)
    for cycle in range(10_000):
        if cycle == 9000:
            tracemalloc.start()
        process.update(NEW[cycle % 500], 1.0, sem=0.1)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 200_000


def test_a_far_point_is_outside_and_has_a_wide_interval():
    x, y, sem = noisy_runs(60)
    process = fr.fit_gp(x, y, sem=sem)
    points = [[0.5] * 4, [6.0] * 4]
    assert process.outside(points).tolist() == [False, True]
    near, far = np.diff(process.interval(points), axis=0)[0]
    assert far > 10 * near


def test_degenerate_runs_give_a_result_or_a_refusal():
    for x, y in (([[1.0]], [2.0]), ([[0.0], [1.0]], [0.0, 0.0])):
        with pytest.raises(fr.InputError, match=r"runs"):
            fr.fit_gp(x, y)
    x = np.repeat(np.linspace(0, 1, 5), 3)[:, None]
    for y, sem in (
        (np.zeros(15), None),
        (x[:, 0], None),
        (x[:, 0], 0),
        (x[:, 0] + np.tile([0, 0.01, -0.01], 5), 0),
    ):
        process = fr.fit_gp(x, y, sem=sem)
        assert process.predict([[0.5]]) == pytest.approx(y[6], abs=0.05)
        assert np.isfinite([*np.ravel(process.interval(x)), process.error]).all()


def test_too_many_runs_are_refused_by_name():
    function, inputs = PROBLEMS["ishigami"]
    x = inputs.sample(5001)
    with pytest.raises(fr.InputError, match=r"at most 5,000 runs.*fit_pce"):
        fr.fit_gp(x, function(x))
