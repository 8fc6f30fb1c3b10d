import numpy as np
import pytest

import fewruns as fr


def noise(level, seed):
    rng = np.random.default_rng(seed)
    while True:
        yield {"y": level + rng.normal(0, 1, 20)}


def test_points_are_run_once_each_under_its_own_rule(tmp_path):
    loose, tight = (fr.StopRule(atol=atol, max_time=1e5) for atol in (0.2, 0.02))
    points = [{"level": 1}, {"level": 2}]
    first = fr.Runner(noise, stop=loose, folder=tmp_path, workers=0).run(points, [None, tight])
    assert first.counts["ok"] == 2 and first.sem("y")[1] < 0.02 < first.sem("y")[0] < 0.2
    with fr.Runner(noise, stop=loose, folder=tmp_path, workers=0) as runner:
        assert runner.run(points[::-1], [tight, None]).y("y").tolist() == first.y("y")[::-1].tolist()
        assert runner.stored(points[0]).simulated_time == first.simulated_time
        with pytest.raises(fr.InputError, match="inputs of the first"):
            runner.run([{"other": 1}])


def test_a_worker_that_keeps_much_memory_goes_on():
    def model(a):
        import builtins
        import os
        import time

        builtins.kept = [*getattr(builtins, "kept", []), np.ones(45_000_000 if a == 2 else 1)]
        time.sleep(1.1 * (a == 2))  # loky looks at a worker's memory once a second
        return os.getpid()

    assert len(set(fr.Runner(model, workers=1).run([{"a": a} for a in (1, 2, 3)]).y("y"))) == 1


def test_an_error_that_runs_share_widens_the_mean_and_survives_the_folder(tmp_path):
    def model(a):
        return fr.Output([a, 2 * a], bias=[0.1, 0])

    result = fr.Study(
        model, {"a": fr.Uniform(0, 1)}, method=fr.Quadrature(order=3), folder=tmp_path, workers=0
    ).run()
    for each in (result, fr.read_result(tmp_path)):
        mean = each.statistics["y"].mean
        assert (mean.high - mean.low) / 2 == pytest.approx([0.196, 0], abs=0.03)
    band = fr.plot_profile(result).collections[0].get_paths()[0].vertices
    assert band[band[:, 0] == 0, 1].max() == pytest.approx(0.5 + np.hypot(0.475, 0.196), abs=0.02)
