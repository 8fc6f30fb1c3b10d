"""What commit 4cda611 stored opens whole, and resumes with no run repeated."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from projects import cli

import fewruns as fr

STUDIES = ["traces", "vectors", "adaptive", "reduce", "program"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("version1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAUNCHES", str(tmp_path / "launches"))
    Path("launches").touch()
    return json.loads(Path("expected.json").read_text())


def launches():
    return Path("launches").read_text().splitlines()


def assert_same_runs(result, expected):
    frame = result.runs.to_frame()
    for name, column in expected["runs"].items():
        np.testing.assert_array_equal(frame[name].tolist(), column)


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.mark.parametrize("name", [*STUDIES, "fit"])
def test_a_result_opens_whole(stored, name):
    expected = stored["results"][name]
    for path in [name, *Path().glob(f"{name}.toml")]:
        result = fr.read_result(path)
        assert_same_runs(result, expected)
        assert {output: each.to_dict() for output, each in result.statistics.items()} == expected[
            "statistics"
        ]
        assert result.finished
        assert (bool(result.traces), bool(result.reductions)) == (
            name in ("traces", "program"),
            name == "reduce",
        )
    assert "could not be" not in fr.write_report(result).read_text()


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_resumes_and_repeats_no_run(stored, name):
    for _ in range(2):
        assert fr.read_study(f"{name}.toml").preview().new_runs in (0, 4 * (name == "reduce"))
        result = fr.read_study(f"{name}.toml").run()
        if name == "reduce":  # it spends the rest of its budget on confirming the tolerance
            assert (len(result.runs), len(launches()), result.stands) == (16, 4, True)
            continue
        assert_same_runs(result, stored["results"][name])
        assert (result.stands, launches()) == (True, [])


def test_a_study_goes_on_under_new_outputs_a_tighter_rule_and_a_wider_range(stored):
    edit("program.toml", 'y = { key = "y" }', 'drag = { key = "y" }\nz = { key = "z" }')
    runs = fr.read_study("program.toml").run().runs
    assert ((runs.y("drag") == -runs.y("z")).all(), launches()) == (True, [])
    edit("program.toml", "rtol = 0.01", "rtol = 0.001")
    longer = fr.read_study("program.toml").run().runs
    assert [run.estimates["Q"].length for run in longer] == [400] * 4
    assert 100 * len(launches()) == 1600 - runs.simulated_time
    edit(
        "adaptive.toml",
        'a = { dist = "uniform", low = 1, high = 2',
        'a = { dist = "uniform", low = 1, high = 4',
    )
    mean = fr.read_study("adaptive.toml").run().statistics["y"].mean
    assert mean.value == pytest.approx((np.exp(4) - np.e + 7) / 3, rel=0.01)


def test_another_model_is_still_refused(stored):
    edit("models.py", "np.exp(a)", "np.exp(-a)")
    with pytest.raises(fr.InputError, match="were made: the function"):
        fr.read_study("adaptive.toml").run()
    Path("adaptive/study.json").unlink()
    with pytest.raises(fr.InputError, match=r"study\.json is gone.*--accept-change"):
        fr.read_study("adaptive.toml").run()


def test_a_wrong_answer_is_not_kept(stored):
    assert "This result is wrong" in fr.read_result("constant").warnings[0]
    assert fr.read_study("constant.toml").run().statistics["y"].mean.value == pytest.approx(np.exp(2) + 7 / 3)
    first, *others = fr.read_study("stale.toml").run().runs
    assert (first.status, "stale" in first.reason, len(others)) == ("failed", True, 3)


def test_the_tokamak_resumes(stored):
    points = {
        tuple(json.loads(path.read_text())["inputs"].values())
        for path in Path("tokamak").rglob("inputs.json")
    }
    done = cli("tokamak", "--model", "fluxes.toml", "--tubes", "0.4,0.7", "--folder", "tokamak")
    assert (done.returncode, len(points)) == (0, 6)
    assert len(launches()) <= 2
    assert not points & {tuple(map(float, line.split())) for line in launches()}


def test_each_kind_of_surrogate_predicts_as_it_did(stored):
    assert len(stored["surrogates"]) == 8
    for name, expected in stored["surrogates"].items():
        surrogate = fr.load(f"surrogates/{name}.npz")
        assert surrogate.predict(expected["x"]) == pytest.approx(np.array(expected["mean"]), rel=1e-6)
        assert len(surrogate.parts[0].data) == expected["runs"]
        low, high = surrogate.interval(expected["x"])
        assert (low < high).all()
