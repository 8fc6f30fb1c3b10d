"""A results folder gives its result back, and a report, without a run."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from projects import wait_for

import fewruns as fr
from fewruns.report.documents import as_json, result_document

TWO = {"a": fr.Uniform(1, 2), "b": fr.Uniform(1, 2)}
GRID = '[method]\nname = "quadrature"\norder = 1\n[compute]\nworkers = 0\n'


@pytest.mark.parametrize("kind", ["traced", "profile", "reduced"])
def test_a_moved_folder_gives_the_same_result(request, kind, tmp_path):
    result = request.getfixturevalue(kind)
    again = fr.read_result(shutil.copytree(result.folder, tmp_path / "moved"))
    first, second = result_document(result), result_document(again)
    assert all(first[key] == second[key] for key in first.keys() - {"surrogates", "reductions"})
    assert again.runs.to_frame().equals(result.runs.to_frame())
    for name, choice in result.choices.items():
        assert repr(again.choices[name].held_out) == repr(choice.held_out)
    for name, reduction in result.reductions.items():
        assert (again.reductions[name].screening, again.reductions[name].fixed) == (
            reduction.screening,
            reduction.fixed,
        )
    assert repr(again.traces) == repr(result.traces)


def test_a_folder_of_the_first_release_gives_a_report(reduced, tmp_path):
    folder = shutil.copytree(reduced.folder, tmp_path / "old")
    content = json.loads((folder / "result.json").read_text())
    del content["setup"], content["labels"]
    for each in content["reductions"]["y"]["screening"]["history"]:
        del each["metric"]
    (folder / "result.json").write_text(json.dumps(content))
    page = fr.write_report(fr.read_result(folder)).read_text()
    assert page.count("</h4><svg") == (reduced.folder / "report.html").read_text().count("<figure>")
    assert ">rank<" in page


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("result.json", "{", "result.json is damaged"),
        ("result.json", '{"version": 2}', "format version 2"),
        ("result.npz", "PK", "is damaged"),
        ("surrogates/T.npz", "", "is damaged"),
    ],
)
def test_a_damaged_folder_is_refused_by_name(profile, tmp_path, file, text, message):
    folder = shutil.copytree(profile.folder, tmp_path / "damaged")
    (folder / file).write_text(text)
    with pytest.raises(fr.InputError, match=message):
        fr.read_result(folder)


def test_a_look_at_a_running_study_starts_no_run_and_says_that_it_is_early(project):
    project.function(
        f"""
        def model(a, b):
            note("start", a, b)
            while len(open({str(project.diary)!r}).readlines()) > 5:
                time.sleep(0.1)
            return a + b
        """,
        rest='[method]\nname = "sample"\nruns = 8\nsurrogate = "pce"\n[compute]\nworkers = 0\n',
    )
    with pytest.raises(fr.InputError, match="holds no runs"):
        fr.read_result(project.folder)
    driver = project.start()
    wait_for(lambda: len(project.entries()) == 6)
    done = project.cli("report", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["finished"], found["runs"]["ok"]) == (0, False, 5)
    assert found["statistics"]["y"]["mean"]["value"] == pytest.approx(3, abs=0.1)
    assert found["report"] == str(project.results / "report.html")
    page = (project.results / "report.html").read_text()
    assert "still running. This is an early look, from 5 of 8 planned runs" in page
    assert "python = &#34;model:model&#34;" in page

    driver.kill()
    driver.wait()
    for run in ("0003", "0004", "0005"):
        shutil.rmtree(project.results / "runs" / run)
    page = fr.write_report(fr.read_result(project.folder)).read_text()
    assert "has not finished" in page
    assert "There is no answer yet: only 2 of 2 runs" in page
    assert len(project.entries()) == 6
    assert not (project.results / "result.json").exists()


def test_runs_that_came_after_the_result_are_taken_in(project):
    project.function("def model(a, b):\n    return a + b", rest=GRID)
    project.run()
    assert fr.read_result(project.folder).finished
    fr.read_study(project.folder).import_runs({"a": [1.5], "b": [1.5], "y": [3.0]})
    later = fr.read_result(project.folder)
    assert (later.finished, len(later.runs)) == (False, 5)


def test_a_result_that_the_study_file_no_longer_describes_says_so(project):
    project.function("def model(a, b):\n    return a + b", rest=GRID)
    warnings = project.run().warnings
    assert fr.read_result(project.folder).warnings == warnings
    project.edit("study.toml", "order = 1", "order = 2")
    project.edit("model.py", "a + b", "a - b")
    warning = fr.read_result(project.folder).warnings[0]
    assert warning == "The study has changed since this result was made: the method, the function."


def test_labels_can_be_mended_after_the_runs(project):
    labels = '[units]\nY = "eV"\n[coordinates]\ny.rho = [0, 0.2, 0.5, 1]\n'
    project.function("def model(a, b):\n    return [a, b, a + b]", rest=GRID + labels)
    unit, coordinate = project.run().notes
    assert 'Did you mean "y"' in unit
    assert "y has 3 points, but its coordinate rho has 4" in coordinate
    project.edit("study.toml", "Y =", "y =")
    project.edit("study.toml", "0.5, ", "")
    result = fr.read_result(project.folder)
    assert (result.notes, result.labels.of("y")) == ((), "y (eV)")
    assert list(result.geometry("y").coordinates["rho"]) == [0, 0.2, 1]


@pytest.mark.parametrize(
    "labels",
    [
        {"units": {"y": 1}},
        {"coordinates": {"y": [0, 1]}},
        {"coordinates": {"y": {"r": [0, 2, 1]}}},
        {"coordinates": {"y": {"r": [0, np.nan]}}},
        {"coordinates": {"y": {"r": "rho"}}},
    ],
)
def test_a_bad_label_is_refused_before_any_run(labels):
    with pytest.raises(fr.InputError, match=r"units|coordinate"):
        fr.Study(lambda a, b: a, TWO, **labels)


def test_fit_writes_a_report_on_request_only_and_imports_matplotlib_only_then(tmp_path):
    (tmp_path / "runs.txt").write_text("a y\n1 2\n2 4\n3 6\n4 8\n")
    (tmp_path / "study.toml").write_text(
        '[inputs]\na = { dist = "uniform", low = 1, high = 4 }\n[units]\ny = "kg"\nz = "m"'
    )
    script = """
import os, sys
from fewruns.cli import app
words = "fit runs.txt --study study.toml --output y --surrogate pce --folder out --json".split()
for more in ([], ["--report"]):
    app(words + more, standalone_mode=False)
    print(os.path.exists("out/report.html"), "matplotlib" in sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[1::2] == ["False False", "True True"]
    assert "The mean of y is 5 kg" in (tmp_path / "out/report.html").read_text()


def test_a_result_is_loaded_by_name_and_nothing_is_computed_again(tmp_path, monkeypatch):
    def model(a, b):
        return {"Q": a, "Q_sem": 0.01 + 0.01 * a, "R": fr.Output(100 + a * b, sem=0.5), "status": [a, 1]}

    study = fr.Study(model, TWO, method=fr.Sample(8, surrogate="gp"), folder=tmp_path, workers=0)
    made = study.run()
    with monkeypatch.context() as patch:
        for name in ("sensitivity.propagation._statistics", "surrogates.gp.fitting.fit_process"):
            patch.setattr(f"fewruns.{name}", lambda *_, **__: 1 / 0)
        loaded = [fr.read_result(tmp_path), study.result(), study.run()]
    saved = json.loads((tmp_path / "result.json").read_text())
    for result in loaded:
        assert json.loads(as_json(result_document(result))) == saved
        assert result.runs.to_frame().equals(made.runs.to_frame())
    assert loaded[0].statistics["R"].quantile(0.9) == made.statistics["R"].quantile(0.9)
