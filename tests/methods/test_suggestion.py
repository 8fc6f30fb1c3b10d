import numpy as np
import pytest

import fewruns as fr

INPUTS = fr.Inputs({"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1)})


def bowl(x):
    return 1 + (x[:, 0] - 0.3) ** 2 + 2 * (x[:, 1] - 0.8) ** 2


@pytest.mark.parametrize("fit", [fr.fit_gp, fr.fit_pce])
def test_points_that_improve_go_where_there_are_no_runs(fit):
    x = INPUTS.sample(30) * [0.5, 1]
    points = fr.suggest(fit(x, np.sin(6 * x).sum(axis=1), inputs=INPUTS), count=4)
    assert list(points) == ["a", "b"]
    assert (points["a"] > 0.6).all()
    assert points["b"].std() > 0.15


@pytest.mark.parametrize(
    ("options", "best"), [({"goal": "min"}, 1), ({"goal": "max"}, 2.77), ({"target": 1.5}, 1.5)]
)
def test_a_few_batches_find_an_extreme_or_a_target(options, best):
    x = INPUTS.sample(8)
    for _ in range(3):
        x = np.vstack([x, fr.suggest(fr.fit_gp(x, bowl(x), inputs=INPUTS), count=3, **options)])
    assert np.abs(bowl(x) - best).min() < 2e-3
    assert len(np.unique(x, axis=0)) == 17


def test_whole_inputs_stay_whole_and_constants_are_filled_in():
    inputs = fr.Inputs({"n": fr.Integer(0, 20), "a": fr.Uniform(0, 1), "c": 2.5})
    x = inputs.sample(10)
    points = fr.suggest(fr.fit_gp(x, bowl(x), inputs=inputs), goal="min")
    assert (points["n"].dtype.kind, set(points["c"])) == ("i", {2.5})
