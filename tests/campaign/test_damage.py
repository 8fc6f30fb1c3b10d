"""A damaged or missing file gives a message and a way on. It never lets another model in."""

import shutil

import numpy as np
import pytest

import fewruns as fr

INPUTS = {"a": fr.Uniform(1, 2)}
SCRIPT = """
first=$(cat checkpoint 2> /dev/null || echo 0)
awk -v a=$1 -v first=$first 'BEGIN {
    srand(first + 1000 * a); print "t,Q"
    for (t = first + 1; t <= first + 100; t++) print t "," a + rand() - 0.5
}' >> trace.csv
echo $((first + 100)) > checkpoint
echo "y = $1"
"""
HARMS = {
    "gone": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "bare": lambda path: path.write_text('{"version": 1}'),
    "list": lambda path: path.write_text("[]"),
    "bytes": lambda path: path.write_bytes(b"\xff\x00" * 99),
}


def study(folder, word="", **stop):
    outputs = {"Q": {"file": "trace.csv", "column": "Q", "time": "t"}} | ({"y": {"key": "y"}} if stop else {})
    command = "sh sim.sh {{ a }} " + word
    program = fr.Program(
        command, restart=command, files=["sim.sh"], outputs=outputs, live=False, directory=folder
    )
    rule = fr.StopRule(**{"rtol": 0.05, "max_time": 200} | stop)
    return fr.Study(program, INPUTS, method=fr.Quadrature(), stop=rule, folder=folder / "results")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "sim.sh").write_text(SCRIPT)
    study(folder).run()
    study(folder, rtol=0.05).run()
    return folder


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("fewruns.study.study.with_report", lambda result: result)


OWN = [
    f"runs/0002/_fewruns/{name}"
    for name in ("record.json", "inputs.json", "traces.npz", "launch.json", "exit")
]


@pytest.mark.parametrize(
    "file", ["study.json", "readings.json", "result.json", "result.npz", "runs.csv", "surrogates/Q.npz", *OWN]
)
def test_whatever_befalls_a_file(made, tmp_path, file):
    for name, harm in HARMS.items():
        folder = shutil.copytree(made, tmp_path / name, symlinks=True)
        harm(path := folder / "results" / file)
        with pytest.raises(fr.InputError, match=r"accept-change|is damaged"):
            study(folder, "other").run()
        same = study(folder, rtol=0.05)
        for look in (same.status, same.preview, same.result, lambda: fr.read_result(folder / "results")):  # noqa: B023
            try:
                look()
            except fr.InputError as error:
                assert any(word in str(error) for word in ("again", "name its study file"))
        changed = study(folder, rtol=1e-3, start=10)
        try:
            result = changed.run()
        except fr.InputError as error:
            assert f"{path} is damaged" in str(error) and "delete it" in str(error)
            path.unlink()
            result = changed.run()
        assert (result.runs.counts["unconverged"], result.stands) == (3, True), name
        assert result.runs.y("Q") == pytest.approx(result.runs.x[:, 0], abs=0.1)
        assert any(path.name in note for note in result.notes) == (path.name in ("study.json", "traces.npz"))


def test_the_lost_trace_of_a_generator_is_named_with_a_way_on(tmp_path):
    def model(a, seed):
        yield {"Q": np.random.default_rng(seed).normal(a, 0.1, 200)}

    def run(start):
        rule = fr.StopRule(max_time=200, start=start)
        return fr.Study(model, INPUTS, method=fr.Quadrature(), stop=rule, folder=tmp_path, workers=0).run()

    run(None)
    HARMS["cut"](tmp_path / "runs/0002/_fewruns/traces.npz")
    with pytest.raises(fr.InputError, match=r"0002/_fewruns/traces.npz is damaged.*delete the folder"):
        run(10)
    shutil.rmtree(tmp_path / "runs/0002")
    assert run(10).stands


def test_a_run_that_is_copied_in_from_another_model_is_named(made, tmp_path):
    (tmp_path / "sim.sh").write_text(SCRIPT + "# another")
    study(tmp_path).run()
    shutil.copytree(made / "results/runs/0001", tmp_path / "results/runs/0009", symlinks=True)
    with pytest.raises(fr.InputError, match="the model of the runs 0009"):
        study(tmp_path).run()
