"""What every kind of surrogate promises."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import stats

import fewruns as fr

INPUTS = fr.Inputs({"a": fr.LogNormal(mean=2, cv=0.2), "c": 3, "b": stats.weibull_min(3)})
GRID, NEW = INPUTS.grid(4)[0], INPUTS.sample(50, seed=1)
FITS = {
    "gp": partial(fr.fit_gp, warp="sqrt"),
    **{method: partial(fr.fit_pce, method=method) for method in ("bayes", "lars", "projection")},
}
every_kind = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def truth(x):
    return x[:, 0] ** 2 * np.exp(x[:, 2] / 2)


Y = truth(GRID) + 0.01 * np.random.default_rng(0).standard_normal(len(GRID))


@every_kind
def test_results_scale_with_each_output(fit):
    scales = np.array([1, 1000, 1e-150, 1e150])
    one = fit(GRID, Y, inputs=INPUTS, sem=0.01)
    several = fit(GRID, np.outer(Y, scales), inputs=INPUTS, sem=0.01 * scales * np.ones((len(Y), 1)))
    assert several.predict(NEW) / scales == pytest.approx(np.tile(one.predict(NEW), (4, 1)).T, rel=1e-4)
    assert several.interval(NEW, sem=0.1 * scales)[1] / scales == pytest.approx(
        np.tile(one.interval(NEW, sem=0.1)[1], (4, 1)).T, rel=1e-4
    )
    assert several.error == pytest.approx([one.error] * 4, rel=0.02)
    assert fr.propagate(several).std.value / scales == pytest.approx(
        [fr.propagate(one).std.value] * 4, rel=1e-3
    )


@every_kind
def test_intervals_hold_and_widen_for_a_noisy_run(fit):
    surrogate = fit(GRID, Y, inputs=INPUTS, sem=0.01)
    scores = fr.validate(surrogate, NEW, truth(NEW))
    assert scores.coverage > 0.85
    assert scores.r2 > 0.999
    assert scores.within_15_percent == 1
    assert np.diff(surrogate.interval(NEW, sem=10), axis=0) == pytest.approx(2 * 19.6, rel=1e-3)


@every_kind
def test_gradients_match_differences(fit):
    surrogate = fit(GRID, Y, inputs=INPUTS, sem=0.01)
    steps = 1e-4 * np.eye(3)
    differences = (
        np.column_stack([surrogate.predict(NEW + step) - surrogate.predict(NEW - step) for step in steps])
        / 2e-4
    )
    assert surrogate.gradient(NEW) == pytest.approx(differences, rel=1e-4, abs=1e-5)


@every_kind
def test_an_update_learns(fit):
    surrogate = fit(GRID, Y, inputs=INPUTS, sem=0.01)
    far = np.array([[6.0, 3, 2.5]])
    assert np.diff(surrogate.update(far, truth(far), sem=0.01).interval(far), axis=0) < np.diff(
        surrogate.interval(far), axis=0
    )


@every_kind
def test_a_saved_surrogate_comes_back_whole(fit, tmp_path):
    surrogate = fit(GRID, np.column_stack([Y, np.ones(len(Y))]), inputs=INPUTS, sem=0.01)
    surrogate.save(tmp_path / "flux.npz")
    loaded = fr.load(tmp_path / "flux.npz")
    assert (loaded.names, loaded.inputs) == (("a", "c", "b"), INPUTS)
    assert np.array(loaded.interval(NEW)) == pytest.approx(np.array(surrogate.interval(NEW)))
    assert loaded.error == pytest.approx(surrogate.error)
    assert fr.propagate(loaded).std == fr.propagate(surrogate).std


def test_newer_damaged_and_pickled_files_are_refused(tmp_path):
    path = tmp_path / "flux.npz"
    fr.fit_pce(GRID, Y, inputs=INPUTS).save(path)
    arrays = dict(np.load(path))
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 99}).encode()
    for change, message in [
        ({"header": np.frombuffer(newer, np.uint8)}, "version 99.*Upgrade"),
        ({"x": np.array([{}])}, "damaged"),
        ({"0.terms": arrays["0.terms"] + 100}, "damaged"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(fr.InputError, match=message):
            fr.load(path)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(fr.InputError, match="not a fewruns surrogate"):
        fr.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": Y[1:]}, "25 rows"),
        ({"y": np.append(Y[1:], np.nan)}, "row 24"),
        ({"sem": -1}, "negative"),
        ({"x": GRID[:, :1]}, "a, c, b"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(fr.InputError, match=message):
        fr.fit_gp(**{"x": GRID, "y": Y, "inputs": INPUTS} | change)
