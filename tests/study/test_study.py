import json

import numpy as np
import pytest
from projects import INPUTS, cli
from threadpoolctl import threadpool_info

import fewruns as fr
from fewruns.study.examples import examples

REFERENCE = {
    "Qi": (146.3, 115.8, [0.075, 0.133, 0.0, 0.727], [0.123, 0.150, 0.0, 0.791]),
    "Qe": (38.8, 33.6, [0.071, 0.280, 0.086, 0.431], [0.119, 0.336, 0.144, 0.537]),
}


@pytest.mark.slow
def test_the_turbulence_study_on_the_papers_grid_matches_the_reference(project):
    project.write("study.toml", (examples()["turbulence"] / "study.toml").read_text())
    project.edit("study.toml", '"adaptive"\nsimulated_time = 3240', '"quadrature"\norder = 2')
    result = project.run()
    assert len(result.runs) == 81
    for name, (mean, std, first, total) in REFERENCE.items():
        found = result.statistics[name]
        assert (found.mean.value, found.std.value) == pytest.approx((mean, std), rel=0.03)
        assert found.mean.low < mean < found.mean.high
        assert [index.value for index in (*found.first.values(), *found.total.values())] == pytest.approx(
            first + total, abs=0.03
        )


@pytest.mark.parametrize("name", ["external", "binary"])
@pytest.mark.slow
def test_an_example_runs_as_it_is_written(tmp_path, name):
    assert cli("init", name, cwd=tmp_path).returncode == 0
    assert "exists already" in cli("init", name, cwd=tmp_path).stderr
    done = cli("run", name, "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["runs"]["ok"]) == (0, 16)


def test_every_example_is_a_valid_study():
    assert all(fr.read_study(folder).preview().command for folder in examples().values())
    assert len(examples()) >= 5


def test_numbers_vectors_and_errors_come_back_from_workers_with_one_thread(tmp_path, monkeypatch):
    def model(a, v, n):
        threads = max(pool["num_threads"] for pool in threadpool_info())
        return {
            "sum": a + v.sum() + n,
            "profile": a * np.arange(3),
            "drag": fr.Output(a, sem=0.01),
            "threads": threads,
        }

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    result = fr.Study(
        model, {"a": fr.Uniform(0, 1), "v": fr.Normal(1, 0.1, size=2), "n": 3}, method=fr.Sample(12)
    ).run()
    assert result.statistics["sum"].mean.value == pytest.approx(5.5, abs=1e-3)
    assert result.statistics["profile"].mean.value == pytest.approx([0, 0.5, 1], abs=1e-3)
    assert (result.statistics["drag"].noise, result.statistics["threads"].mean.value) == pytest.approx(
        (0.01, 1)
    )
    assert {"v[1]", "profile[2]", "drag_sem", "status"} <= set(result.runs.to_frame())
    assert not list(tmp_path.iterdir())


def test_correlated_inputs_in_a_study_file_give_shapley_effects(project):
    project.function(
        "def model(a, b):\n    return a + b",
        rest='[correlation]\na.b = 0.8\n[method]\nname = "sample"\nruns = 12',
    )
    found = json.loads(project.cli("run", "--json").stdout)["statistics"]["y"]
    assert found["std"]["value"] == pytest.approx(np.sqrt((1 + 6 / np.pi * np.arcsin(0.4)) / 6), rel=0.01)
    assert (found["first"], found["shapley"]["a"]["value"]) == (None, pytest.approx(0.5, abs=0.02))


def test_a_study_of_pure_noise_says_so(project):
    project.program("answer(random.Random(seed).gauss(5, 1))", method='name = "quadrature"\norder = 5')
    done = project.cli()
    assert done.returncode == 0
    assert "cannot be told from noise" in done.stdout
    assert "first-order" not in done.stdout


MODEL = '[model]\npython = "model:model"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (INPUTS + MODEL + "[stop]\nrtoll = 0.1", r'"stop.rtoll" is not a known key. Did you mean "rtol"'),
        (INPUTS + MODEL + "[stop]\nworkers = 2", r"belongs in \[compute\]"),
        (INPUTS + MODEL + "seed = 2", "top of the file"),
        (INPUTS + MODEL + '[stop]\nrtol = "2%"', "stop.rtol is '2%'"),
        (INPUTS + MODEL + '[method]\nname = "quadratur"', 'Did you mean "quadrature"'),
        (INPUTS + MODEL + '[method]\nname = "sample"\nrun = 9', 'Did you mean "runs"'),
        (INPUTS + MODEL + '[method]\nname = "sample"\nruns = 9.5', "whole number"),
        (INPUTS + MODEL + 'templates = ["model.py"]', "belongs to a command"),
        (INPUTS + MODEL.replace("[model]", "[modle]"), 'Did you mean "model"'),
        (INPUTS + MODEL.replace(":model", ":modl"), 'no "modl". Did you mean "model"'),
        (INPUTS + MODEL.replace("model:", "absent:"), "No module named 'absent'"),
        (INPUTS.replace("b =", "bb =") + MODEL, 'does not take the input "bb".*Did you mean "b"'),
        (INPUTS.replace("low = 1,", "low = 1.,") + MODEL, "not valid TOML.*line 3"),
        (INPUTS, r"needs a section \[model\]"),
    ],
)
def test_a_mistake_in_a_study_file_names_its_cause(project, text, message):
    project.function("def model(a, b):\n    return a")
    project.write("study.toml", text)
    with pytest.raises(fr.InputError, match=f"study.toml: .*{message}"):
        project.run()


def test_a_model_that_raises_gives_one_message_and_its_traceback_goes_to_its_log(project):
    project.function("print('imported')\ndef model(a, b):\n    print('hello')\n    return {}[a]")
    done = project.cli("run", "--json")
    assert done.returncode == 2
    assert "KeyError" in json.loads(done.stdout)["error"]
    assert "Traceback" not in done.stderr
    assert "Traceback" in (project.results / "runs/0001/stderr.log").read_text()
    assert (project.results / "runs/0001/stdout.log").read_text().endswith("hello\n")


def test_names_stay_text_in_the_terminal_in_files_and_in_a_spreadsheet(project):
    project.function("def model(a, b):\n    return {'=[red]/../x\\x1b': a}")
    assert "== =[red]/../x? ==" in project.cli().stdout
    assert ",'=[red]" in (project.results / "runs.csv").read_text()
    assert [path.name for path in (project.results / "surrogates").iterdir()] == ["red_x.npz"]
