"""A study that is changed gives the new answer, and wastes no run."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from projects import cli

import fewruns as fr

UNIT = fr.Uniform(0, 1)
METHODS = {
    "adaptive": fr.Adaptive(runs=16, surrogate="gp"),
    "sample": fr.Sample(16, surrogate="gp"),
    "reduce": fr.Reduce(runs=16, surrogate="gp"),
}


def model(a, b):
    return math.exp(a) + b * b


def mean_for(low, high):
    return (math.exp(high) - math.exp(low)) / (high - low) + 1 / 3


class Folder:
    def __init__(self, path, method, function=model):
        self.path, self.method, self.function = path, method, function

    def study(self, a, **more):
        inputs = a if isinstance(a, fr.Inputs) else {"a": a, "b": UNIT}
        return fr.Study(self.function, inputs, method=self.method, folder=self.path, workers=0, **more)

    def run(self, a, **more):
        """Return the result, and the number of new runs, which the dry run must have foreseen."""
        before, foreseen = self.count(), self.study(a, **more).preview().new_runs
        result = self.study(a, **more).run()
        assert foreseen in (None, self.count() - before)
        return result, self.count() - before

    def count(self):
        return len(list(self.path.glob("runs/*")))


def mean_of(result):
    return result.statistics["y"].mean.value


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_changes_returns_and_becomes_a_distribution(tmp_path, method):
    folder = Folder(tmp_path, METHODS[method])
    folder.run(0.5)
    result, new = folder.run(2.0)
    assert (mean_of(result), new, len(result.runs)) == (pytest.approx(7.722, abs=1e-3), 16, 16)
    assert result.notes[0].startswith("Set aside: 16 runs with a at 0.5, not 2.")
    result, new = folder.run(0.5)
    assert (mean_of(result), new, len(result.set_aside)) == (pytest.approx(1.982, abs=1e-3), 0, 16)
    result, new = folder.run(UNIT)
    assert (mean_of(result), new) == (pytest.approx(2.052, abs=2e-3), 16)
    assert result.statistics["y"].total["a"].value == pytest.approx(0.731, abs=0.01)
    result, new = folder.run(fr.Uniform(0, 4))
    assert (mean_of(result), new) == (pytest.approx(13.73, rel=0.01), 12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("low", "high", "fewest", "most"), [(0, 1.1, 1, 2), (0.05, 1, 0, 1), (3, 4, 16, 16), (0, 0.05, 14, 16)]
)
def test_a_change_costs_what_the_old_runs_leave_open(tmp_path, method, low, high, fewest, most):
    folder = Folder(tmp_path, METHODS[method])
    folder.run(UNIT)
    result, new = folder.run(fr.Uniform(low, high))
    assert fewest <= new <= most
    assert mean_of(result) == pytest.approx(mean_for(low, high), rel=2e-3)
    assert high <= 1 or result.runs.x[16:, 0].max() > 1
    assert [folder.run(each)[1] for each in (UNIT, fr.Uniform(low, high))] == [0, 0]


def test_runs_of_a_correlated_study_do_not_cover_an_independent_one(tmp_path):
    folder = Folder(tmp_path, fr.Sample(16), lambda a, b: (a - b) ** 2)
    folder.run(fr.Inputs({"a": UNIT, "b": UNIT}, correlation={("a", "b"): 0.99}))
    result, new = folder.run(UNIT)
    assert (mean_of(result), new >= 11) == (pytest.approx(1 / 6, rel=0.01), True)


def test_a_new_value_of_a_discrete_input_is_run(tmp_path):
    folder = Folder(tmp_path, METHODS["adaptive"])
    folder.run(fr.Discrete([0, 1, 2]))
    result, new = folder.run(fr.Discrete([0, 1, 2, 3]))
    assert (new <= 4, 3 in result.runs.x[:, 0]) == (True, True)


def test_a_tolerance_is_not_met_by_runs_of_another_range(tmp_path):
    def kinked(a, b):
        return a + b + 5 * max(a - 1, 0)

    folder = Folder(tmp_path, fr.Adaptive(tolerance=0.05, surrogate="gp"), kinked)
    folder.run(UNIT)
    assert mean_of(folder.run(fr.Uniform(0, 2))[0]) == pytest.approx(2.75, rel=0.02)


def test_time_that_was_simulated_for_another_range_is_not_spent(tmp_path):
    def chaotic(a, b, seed):
        rng = np.random.default_rng(seed)
        while True:
            yield {"y": model(a, b) * rng.normal(1, 0.05, 20)}

    folder = Folder(tmp_path, fr.Adaptive(simulated_time=2000, surrogate="gp"), chaotic)
    first = folder.run(UNIT)[0]
    result = folder.run(fr.Uniform(0, 4))[0]
    assert 1100 < result.simulated_time - first.simulated_time <= 1700
    assert mean_of(result) == pytest.approx(13.73, rel=0.03)


@pytest.mark.parametrize("beyond", ["1 / (a + 1e-4)", "math.log(-1)"])
def test_a_range_that_is_narrowed_is_rid_of_what_lay_beyond(tmp_path, beyond):
    scope = {"math": math}
    exec(f"def cliff(a, b): return a + b if a > 0.3 else 50 * ({beyond})", scope)
    folder = Folder(tmp_path, METHODS["sample"], scope["cliff"])
    folder.run(UNIT)
    result, new = folder.run(fr.Uniform(0.3, 1))
    assert (mean_of(result), new <= 5, result.stands) == (pytest.approx(1.15, abs=1e-3), True, True)


def test_a_grid_keeps_its_projection_beside_other_runs(tmp_path):
    folder = Folder(tmp_path, fr.Quadrature(order=3))
    folder.run(UNIT)
    result, new = folder.run(fr.Uniform(0, 2))
    assert (mean_of(result), new, len(result.runs)) == (pytest.approx(mean_for(0, 2)), 16, 16)
    assert "leaves out 16 stored runs" in result.notes[0]
    assert folder.study(fr.Uniform(0, 2)).result().finished


STUDY = '[inputs]\na = 2\nb = { dist = "uniform", low = 0, high = 1 }\n[model]\npython = "model:model"\n'


@pytest.fixture
def mixed(project):
    """A study with a constant, and a table that has rows at two values of it."""
    project.write("model.py", "def model(a, b):\n    return a + b")
    project.write("study.toml", STUDY + '[method]\nname = "sample"\nruns = 4\n[compute]\nworkers = 0')
    table = pd.DataFrame({"a": [2.000001, 100] * 5, "b": np.linspace(0, 1, 10)})
    table.assign(y=table.a + table.b).to_csv(project.folder / "runs.csv", index=False)
    return project


def test_fit_sets_aside_the_rows_at_another_constant(mixed):
    words = ["runs.csv", "--study", ".", "--inputs", "b", "--output", "y", "--json"]
    found = json.loads(cli("fit", *words, cwd=mixed.folder).stdout)
    assert (found["runs"]["ok"], len(found["set_aside"])) == (5, 5)
    assert found["statistics"]["y"]["mean"]["value"] == pytest.approx(2.5, abs=0.01)


def test_import_status_and_report_follow_the_same_rule(mixed):
    told = mixed.cli("import", mixed.folder / "runs.csv", "--output", "y").stdout
    assert told.startswith("Imported 5 new runs. Set aside: 5 runs with a at 100, not 2.")
    assert mean_of(mixed.run()) == pytest.approx(2.5, abs=1e-3)
    mixed.edit("study.toml", "a = 2", "a = 100")
    study = fr.read_study(mixed.folder)
    assert [run.state for run in study.status().runs].count("set aside") == 9
    early = study.result()
    assert (mean_of(early), early.finished) == (pytest.approx(100.5, abs=0.01), False)
    told = mixed.cli("run", "--dry-run").stdout
    assert "holds 5 runs for this study" in told
    assert "at most 4 new runs" in told


def test_a_runner_meets_the_tolerance_that_was_given():
    def chaotic(a, seed):
        rng = np.random.default_rng(seed)
        while True:
            yield {"Q": 10 + a + rng.normal(0, 2, 50)}

    rule, method = fr.StopRule(rtol=0.002, max_time=100_000), fr.Adaptive(simulated_time=1e6)
    (run,) = fr.Study(chaotic, {"a": UNIT}, method=method, stop=rule, workers=0).runner().run([{"a": 0.5}])
    assert run.sem["Q"] / run.outputs["Q"] == pytest.approx(0.002, rel=0.1)


def test_a_run_that_overflows_is_named(tmp_path):
    folder = Folder(tmp_path, fr.Adaptive(runs=8), lambda a, b: 1e308 if a > 0.75 else a)
    for _ in range(2):
        result = folder.run(UNIT)[0]
        assert 'failed: the output "y" reaches 1e+308' in result.warnings[1]
        assert mean_of(result) == pytest.approx(0.5, abs=0.01)
