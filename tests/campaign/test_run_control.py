"""Runs that are ended when their mean is known, and made longer later."""

import random

import numpy as np
import pytest
from projects import TRACE, is_alive

import fewruns as fr

ENDLESS = """
with open("trace.csv", "w", buffering=1) as out:
    print("t,y", file=out)
    for t in range(1, 10**7):
        print(t, sample(t), sep=",", file=out)
        if t % 10 == 0: time.sleep(0.002)
        if os.path.exists("STOP"): note("stopped"); sys.exit(7)
"""
CHUNK = """
first = int(open("checkpoint").read()) if "again" in sys.argv else 0
note(f"from {first}")
with open("trace.csv", "MODE") as out:
    print("t,y", file=out)
    for t in range(first + 1, first + 201): print(t, sample(t), sep=",", file=out)
open("checkpoint", "w").write(str(first + 200))
"""
INPUTS = {"a": fr.Uniform(1, 2), "b": fr.Uniform(1, 2)}


def assert_known_to(result, rtol):
    runs = result.runs
    assert runs.counts["ok"] == len(runs)
    assert (runs.sem("y") <= rtol * runs.y("y")).all()
    assert (np.abs(runs.y("y") - runs.x @ [1, 2]) < 4 * runs.sem("y")).all()


@pytest.mark.parametrize("how", ["", 'stop_file = "STOP"'])
def test_a_live_run_is_ended_by_signal_or_stop_file(project, how):
    project.program(ENDLESS, outputs=TRACE, model=how, stop="rtol = 0.01\nmax_time = 1e6", runs=4)
    result = project.run()
    assert_known_to(result, 0.01)
    assert result.simulated_time < 4 * 20_000
    assert len(project.entries("stopped")) == (4 if how else 0)
    assert not any(is_alive(pid) for *_, pid in project.entries())


def test_a_summary_that_comes_at_the_end_does_not_hold_up_the_stop(project):
    project.write("formats.py", "def last(folder):\n    return float((folder / 'summary').read_text())")
    body = ENDLESS.replace('note("stopped")', 'open("summary", "w").write(str(a))')
    options = {
        "outputs": TRACE + '\nlast = { reader = "formats:last" }',
        "stop": "rtol = 0.01\nmax_time = 1e6",
        "runs": 3,
    }
    project.program(body, **options)
    with pytest.raises(fr.RunError, match="set stop_file"):
        project.run()
    project.program(body, model='stop_file = "STOP"', **options)
    runs = project.run().runs
    assert (runs.y("last") == runs.x[:, 0]).all()


def test_a_run_at_its_cap_is_kept_as_unconverged(project):
    project.program(ENDLESS, outputs=TRACE, stop="rtol = 1e-6\nmax_time = 300", runs=4)
    result = project.run()
    assert (result.runs.counts["unconverged"], result.stands) == (4, True)
    assert {run.estimates["y"].length for run in result.runs} == {300}


@pytest.mark.parametrize("mode", ["a", "w"])
def test_chunks_go_on_from_the_checkpoint_also_when_the_tolerance_is_tightened(project, mode):
    project.program(
        CHUNK.replace("MODE", mode),
        outputs=TRACE,
        model="live = false",
        stop="rtol = 0.02\nmax_time = 9000",
        runs=4,
        restart=True,
    )
    assert_known_to(first := project.run(), 0.02)
    project.edit("study.toml", "rtol = 0.02", "rtol = 0.004")
    assert_known_to(second := project.run(), 0.004)
    assert len(project.entries("from 0")) == 4
    assert first.simulated_time < second.simulated_time == 200 * len(project.entries("start"))


def test_without_a_checkpoint_replicas_are_pooled(project):
    project.program(CHUNK.replace("MODE", "w"), outputs=TRACE, stop="rtol = 0.02\nmax_time = 9000", runs=4)
    project.run()
    project.edit("study.toml", "rtol = 0.02", "rtol = 0.005")
    assert_known_to(project.run(), 0.005)
    assert (project.results / "runs" / "0001-2").is_dir()
    started = len(project.entries("start"))
    project.run()
    assert len(project.entries("start")) == started


def test_a_restart_that_does_not_advance_fails(project):
    project.program(
        CHUNK.replace("MODE", "w").replace('"again"', '"never"'),
        outputs=TRACE,
        stop="rtol = 1e-6\nmax_time = 900",
        restart=True,
    )
    with pytest.raises(fr.RunError, match="restart did not make the trace longer"):
        project.run()


def generated(model, folder, rtol, **options):
    stop = fr.StopRule(rtol=rtol, max_time=5000)
    return fr.Study(
        model, INPUTS, method=fr.Sample(4, surrogate="pce"), stop=stop, folder=folder, workers=0, **options
    ).run()


def test_a_generator_with_a_checkpoint_goes_on(tmp_path):
    def model(a, b, seed, folder):
        checkpoint = folder / "checkpoint"
        t = int(checkpoint.read_text()) if checkpoint.exists() else 0
        with (tmp_path / "starts").open("a") as starts:
            print(t, file=starts)
        while True:
            checkpoint.write_text(str(t := t + 20))
            yield {
                "time": np.arange(t - 19, t + 1),
                "y": np.random.default_rng([seed, t]).normal(a + 2 * b, 0.5, 20),
            }

    first = generated(model, tmp_path / "results", 0.02)
    assert_known_to(second := generated(model, tmp_path / "results", 0.005), 0.005)
    assert (tmp_path / "starts").read_text().split().count("0") == 4
    assert (
        second.simulated_time == sum(run.estimates["y"].length for run in second.runs) > first.simulated_time
    )


def seeded(a, b, seed):
    rng = random.Random(seed)
    while True:
        yield rng.gauss(a + 2 * b, 0.5)


def with_logs_only(a, b, seed, folder):
    (folder / "log").touch()
    yield from seeded(a, b, seed)


def ignoring_its_seed(a, b, seed):
    yield from seeded(a, b, 1)


def without_a_seed(a, b):
    yield from seeded(a, b, 1)


@pytest.mark.parametrize("model", [seeded, with_logs_only])
def test_a_generator_without_a_checkpoint_is_replicated(tmp_path, model):
    generated(model, tmp_path, 0.02)
    assert_known_to(generated(model, tmp_path, 0.005), 0.005)
    assert (tmp_path / "runs" / "0001-2").is_dir()


@pytest.mark.parametrize("model", [ignoring_its_seed, without_a_seed])
def test_copies_never_shrink_an_error(tmp_path, model):
    generated(model, tmp_path, 0.02)
    for run in generated(model, tmp_path, 0.005).runs:
        estimate = run.estimates["y"]
        assert estimate.sem > 0.7 * 0.5 / np.sqrt(estimate.duration)
        assert estimate.length < run.simulated_time or model is without_a_seed
    assert (tmp_path / "runs" / "0001-2").exists() == (model is ignoring_its_seed)


def test_a_generator_that_returns_gives_those_outputs(tmp_path):
    def model(a, b, seed):
        if a < 1.5:
            return {"y": 0.0}
        yield from seeded(a, b, seed)

    runs = generated(model, None, 0.02).runs
    assert ((runs.y("y") == 0) & (runs.sem("y") == 0)).tolist() == (runs.x[:, 0] < 1.5).tolist()


def test_a_study_of_traces_needs_a_cap():
    with pytest.raises(fr.InputError, match="max_time"):
        fr.Study(seeded, INPUTS, method=fr.Sample(8), stop=fr.StopRule(rtol=0.1))


def test_the_papers_recipe_is_an_option_in_the_study_file(project):
    project.program(ENDLESS, outputs=TRACE, stop='method = "paper"\nmax_time = 5000', runs=3)
    for run in project.run().runs:
        estimate = run.estimates["y"]
        assert (run.status, estimate.length % 150) == ("ok", 0)
        assert estimate.start == pytest.approx(0.15 * estimate.length, abs=2)
