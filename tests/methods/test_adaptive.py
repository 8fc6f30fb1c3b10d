import time

import numpy as np
import pytest
from functions import cube, stiff, stiff_error

import fewruns as fr

INPUTS = {"x": fr.Uniform(0, 1, size=4)}
PAIR = {"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1)}


def noisy(x, seed):
    (flux,) = stiff(x[None])
    return fr.Output(np.random.default_rng(seed).normal(flux, stiff_error(flux)), sem=stiff_error(flux))


def chaotic(a, b, seed, first=0):
    rng = np.random.default_rng([seed, first])
    for start in range(first, 10**9, 10):
        t = start + np.arange(1.0, 11)
        yield {"time": t, "y": (1 + a + b * b) * -np.expm1(-t / 5) * (1 + 0.2 * rng.standard_normal(10))}


def run(model, inputs, folder=None, seed=0, workers=0, stop=None, **limits):
    return fr.Study(
        model, inputs, method=fr.Adaptive(**limits), folder=folder, seed=seed, workers=workers, stop=stop
    ).run()


def test_adaptive_runs_beat_half_as_many_more_sobol_runs():
    new, errors = cube(4).sample(2000, seed=7), []
    for seed in range(4):
        for method in (fr.Adaptive(runs=64, surrogate="gp"), fr.Sample(96, surrogate="gp")):
            surrogate = fr.Study(noisy, INPUTS, method=method, seed=seed, workers=0).run().surrogates["y"]
            errors.append(np.std(surrogate.predict(new) - stiff(new)))
    assert np.mean(errors[::2]) < np.mean(errors[1::2])


def test_simulated_time_is_spent_but_not_exceeded_and_can_be_raised(tmp_path):
    first = run(chaotic, PAIR, tmp_path, simulated_time=3000)
    assert 2700 < first.simulated_time <= 3000
    assert first.statistics["y"].mean.low < 11 / 6 < first.statistics["y"].mean.high
    assert all(
        each.estimates["y"].duration > 1.8 * each.estimates["y"].start
        for each in first.runs
        if each.status == "ok"
    )
    assert run(chaotic, PAIR, tmp_path, simulated_time=3000).simulated_time <= 3000
    second = run(chaotic, PAIR, tmp_path, simulated_time=9000)
    assert 8300 < second.simulated_time <= 9000
    assert (second.runs.x[: len(first.runs)] == first.runs.x).all()


def test_a_run_with_a_checkpoint_is_made_longer_where_that_pays():
    def model(a, b, seed, folder):
        checkpoint = folder / "checkpoint"
        (folder / "starts").open("a").close()
        for chunk in chaotic(a, b, seed, int(checkpoint.read_text()) if checkpoint.exists() else 0):
            checkpoint.write_text(f"{chunk['time'][-1]:.0f}")
            yield chunk

    with_checkpoint, without = (run(each, PAIR, simulated_time=8000) for each in (model, chaotic))
    assert len(with_checkpoint.runs) < len(without.runs)
    assert with_checkpoint.simulated_time <= 8000


def test_the_stop_rule_limits_each_run():
    result = run(chaotic, PAIR, simulated_time=3000, stop=fr.StopRule(rtol=1e-4, max_time=100))
    assert max(each.simulated_time for each in result.runs) == 100


def test_it_ends_at_the_tolerance_or_says_that_the_budget_came_first():
    def model(a, b):
        return np.exp(a) * np.sin(3 * b)

    met = run(model, PAIR, tolerance=0.01)
    x = fr.Inputs(PAIR).sample(1000, seed=5)
    assert met.stands
    assert len(met.runs) < 50
    assert np.std(met.surrogates["y"].predict(x) - model(*x.T)) < 0.015 * model(*x.T).std()
    missed = run(model, PAIR, tolerance=1e-9, runs=12)
    assert (missed.stands, len(missed.runs)) == (False, 12)
    assert "above the tolerance" in missed.warnings[0]


def test_it_steers_clear_of_failures():
    def model(a, b):
        if a > 0.7:
            raise FloatingPointError
        return np.sin(4 * a) * np.cos(5 * b)

    later = run(model, PAIR, runs=50).runs.rows[8:]
    assert np.mean([each.status == "failed" for each in later]) < 0.2


def test_the_same_seed_gives_the_same_study_on_several_workers():
    one, other = (run(noisy, INPUTS, workers=2, runs=24, surrogate="gp").runs.x for _ in range(2))
    assert one == pytest.approx(other)


def test_a_slow_run_leaves_no_worker_idle(tmp_path):
    def model(a, b):
        """The first run ends only once the other worker has made all the others."""
        (tmp_path / f"{a}").touch()
        if a == first:
            while len(list(tmp_path.iterdir())) < 14:
                time.sleep(0.01)
        return a * b

    first = fr.Inputs(PAIR).sample(1)[0, 0]
    assert fr.Study(model, PAIR, method=fr.Adaptive(runs=14), workers=2, timeout=60).run().stands


def test_few_possible_points_end_it_early():
    assert len(run(lambda n: n * n, {"n": fr.Integer(1, 6)}, runs=30).runs) == 6


def test_it_needs_a_limit_that_applies():
    with pytest.raises(fr.InputError, match="needs a limit"):
        fr.Adaptive()
    with pytest.raises(fr.InputError, match="no traces"):
        run(lambda a, b: a * b, PAIR, simulated_time=100)
