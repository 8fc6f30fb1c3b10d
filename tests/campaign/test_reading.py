"""Outputs that are added, renamed, mended or removed are read from the run folders again."""

import json
import shutil

import numpy as np
import pytest

import fewruns as fr

INPUTS = {"a": fr.Uniform(1, 2), "b": fr.Uniform(1, 2)}
# It adds 100 samples to its trace at each start, or with MODE as > begins that file anew.
SCRIPT = """
echo "$@" >> ../../../launches
echo "y = $1"; echo "z = -$1"
awk -v a=$1 'BEGIN { exit !(a > 1.3) }' && echo $2 > sometimes
first=$(cat checkpoint 2> /dev/null || echo 0)
awk -v a=$1 -v b=$2 -v first=$first 'BEGIN {
    srand(first + 1000 * a); print "t,Q,R"
    for (t = first + 1; t <= first + 100; t++) print t "," a + rand() - 0.5 "," b + 4 * (rand() - 0.5)
}' MODE trace.csv
echo $((first + 100)) > checkpoint
"""
Y, Z, SOMETIMES = {"key": "y"}, {"key": "z"}, {"file": "sometimes"}
Q, R = ({"file": "trace.csv", "column": name, "time": "t"} for name in "QR")


class Case:
    def __init__(self, folder):
        self.folder = folder
        self.write(">>")

    def write(self, mode):
        (self.folder / "sim.sh").write_text(SCRIPT.replace("MODE", mode))

    def study(self, runs=6, rtol=None, method=None, **outputs):
        command = "sh sim.sh {{ a }} {{ b }}"
        program = fr.Program(
            command,
            outputs=outputs,
            files=["sim.sh"],
            restart=command if rtol else None,
            directory=self.folder,
        )
        return fr.Study(
            program,
            INPUTS,
            method=method or fr.Sample(runs, surrogate="gp"),
            stop=rtol and fr.StopRule(rtol=rtol, max_time=2000),
            folder=self.folder / "results",
        )

    def run(self, **settings):
        return self.study(**settings).run()

    @property
    def launches(self):
        return len((self.folder / "launches").read_text().splitlines())


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


@pytest.mark.parametrize("method", [fr.Adaptive(runs=6), fr.Quadrature(order=1), fr.Reduce(runs=6)])
def test_changing_the_outputs_makes_no_run(case, method):
    count = len(case.run(method=method, y=Y).runs)
    for outputs, signs in [({"y": Y, "z": Z}, [1, -1]), ({"drag": Y}, [1]), ({"drag": Z}, [-1])]:
        assert case.study(method=method, **outputs).preview().new_runs == 0
        result = case.run(method=method, **outputs)
        assert (list(result.statistics), result.stands, case.launches) == (list(outputs), True, count)
        for name, sign in zip(outputs, signs, strict=True):
            assert (result.runs.y(name) == sign * result.runs.x[:, 0]).all()
    assert [path.name for path in (result.folder / "surrogates").iterdir()] == ["drag.npz"]


def test_later_runs_stand_beside_those_that_were_read_again(case):
    case.run(runs=4, y=Y)
    result = case.run(runs=10, y=Y, z=Z)
    assert (result.runs.counts["ok"], case.launches) == (10, 10)
    assert result.statistics["z"].mean.value == pytest.approx(-1.5, abs=1e-3)


def test_status_and_report_read_a_new_output_without_changing_the_folder(case):
    folder = case.run(y=Y).folder
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    study = case.study(y=Y, z=Z)
    assert all(run.outputs["z"]["value"] == -run.inputs["a"] for run in study.status().runs)
    assert study.result().statistics["z"].mean.value == pytest.approx(-1.5, abs=0.01)
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_an_output_that_a_run_cannot_give_is_missing_there_alone(case):
    case.run(y=Y)
    result = case.run(runs=12, y=Y, w=SOMETIMES, never={"key": "nowhere"})
    runs, lacking = result.runs, result.runs.x[:, 0] <= 1.3
    assert (runs.counts["ok"], case.launches, result.stands) == (12, 12, False)
    assert lacking.any()
    assert np.array_equal(runs.y("w"), np.where(lacking, np.nan, runs.x[:, 1]), equal_nan=True)
    assert list(result.statistics) == ["y", "w"]
    assert result.statistics["w"].mean.value == pytest.approx(1.5, abs=0.01)
    reasons = json.loads((result.folder / "result.json").read_text())["missing"]
    assert (len(reasons["never"]), len(reasons["w"])) == (12, lacking.sum())
    assert all("wrote no sometimes" in reason for reason in reasons["w"].values())
    assert "No w: it wrote no sometimes" in (result.folder / "runs.csv").read_text()
    assert any("never is missing from 12 of 12 runs" in warning for warning in result.warnings)


def test_what_was_read_outlasts_the_files_and_a_retry_fills_the_gaps(case):
    case.run(y=Y)
    folder = case.run(y=Y, z=Z).folder
    for log in folder.glob("runs/000[12]/stdout.log"):
        log.unlink()
    assert case.run(drag=Y, lift=Z).stands
    study = case.study(y=Y, other={"pattern": r"z = (\S+)"})
    assert len(study.run().runs.missing["other"]) == 2
    assert (study.run(retry_failed=True).stands, case.launches) == (True, 8)


def test_a_slip_in_one_output_stops_a_new_study_early_and_loses_nothing(case):
    with pytest.raises(fr.RunError, match=r'none of the first \d runs gave z.*Did you mean "z"'):
        case.run(runs=20, y=Y, z={"key": "zz"})
    assert case.launches < 8
    assert (case.run(runs=20, y=Y, z=Z).stands, case.launches) == (True, 20)


def test_a_mend_that_fails_too_repeats_no_run(case):
    for key in ("yy", "yyy"):
        with pytest.raises(fr.RunError, match=f'"{key} = 1.5"'):
            case.run(runs=4, y={"key": key})
    assert (case.run(runs=4, y=Y).stands, case.launches) == (True, 4)


def test_a_trace_is_added_at_the_length_that_the_runs_have(case):
    first = case.run(rtol=0.02, Q=Q)
    launches, result = case.launches, case.run(rtol=0.02, Q=Q, R=R)
    runs = result.runs
    assert (case.launches, runs.counts["unconverged"]) == (launches, 6)
    assert (runs.y("Q") == first.runs.y("Q")).all()
    assert (np.abs(runs.y("R") - runs.x[:, 1]) < 4 * runs.sem("R")).all()
    assert len(result.traces["R"]) == 3
    assert case.run(rtol=0.03, Q=Q, R=R).runs.counts["ok"] == 6


@pytest.mark.parametrize("source", [Q, {**Q, "column": 2}])
def test_a_trace_that_restarts_overwrote_stays_whole_under_a_new_name(case, source):
    case.write(">")
    first = case.run(rtol=0.01, Q=Q).runs
    assert (case.run(rtol=0.01, flux=source).runs.y("flux") == first.y("Q")).all()
    longer = case.run(rtol=0.007, flux=source).runs
    assert [run.estimates["flux"].length for run in longer] == [run.simulated_time for run in longer]
    assert longer.simulated_time == 100 * case.launches > first.simulated_time


def test_what_a_crashed_restart_wrote_is_never_read_and_a_retry_goes_on(case):
    crash = '[ -e ../../../crash ] && { seq -f "%g,70,70" 901 999 >> trace.csv; exit 1; }\n'
    (case.folder / "sim.sh").write_text(crash + (case.folder / "sim.sh").read_text())
    case.run(rtol=0.03, Q=Q)
    (case.folder / "crash").touch()
    assert "could not be made longer" in case.run(rtol=0.01, Q=Q).warnings[-1]
    runs = case.run(rtol=0.01, Q={**Q, "time": "none"}, R=R, y=Y).runs
    assert (runs.y("Q").max() < 3, runs.y("R").max() < 3, len(runs.missing["y"])) == (True, True, 6)
    (case.folder / "crash").unlink()
    runs = case.study(rtol=0.01, Q=Q).run(retry_failed=True).runs
    assert (runs.counts["ok"], runs.y("Q").max() < 3) == (6, True)


def test_a_reader_that_is_mended_reads_again(project):
    project.write("formats.py", "def read(folder):\n    import scale\n    return scale.GAIN")
    project.write("scale.py", "GAIN = 1")
    project.program("answer()", outputs='y = { reader = "formats:read" }', runs=3)
    project.run()
    project.write("scale.py", "GAIN = 200")
    assert json.loads(project.cli("run", "--json").stdout)["statistics"]["y"]["mean"]["value"] == 200
    assert len(project.entries("start")) == 3


def test_imported_runs_follow_a_new_name_but_not_a_new_meaning(case):
    table = {"a": [1.1, 1.9], "b": [1.5, 1.5], "y": [1.1, 1.9]}
    case.study(y=Y).import_runs(table)
    assert case.run(drag=Y).runs.y("drag")[:2].tolist() == [1.1, 1.9]
    study = case.study(drag=Y, y=Z)
    assert len(study.run().runs.missing["y"]) == 2
    assert study.import_runs({**table, "y": [-1.1, -1.9]}, "y") == 2
    assert study.run().stands


def test_a_python_model_may_give_an_output_in_some_runs_only():
    def model(a, b):
        return {"y": a} | ({"z": b} if a > 1.7 else {})

    result = fr.Study(model, INPUTS, method=fr.Sample(16, surrogate="gp"), workers=0).run()
    assert (result.runs.counts["ok"], len(result.runs.having("z"))) == (16, 5)


def test_a_copy_of_the_folder_reads_the_same(case, tmp_path_factory):
    case.run(rtol=0.01, Q=Q)
    other = Case(tmp_path_factory.mktemp("copy"))
    shutil.copytree(case.folder / "results", other.folder / "results", copy_function=shutil.copy)
    one, two = (each.run(rtol=0.01, Q=Q, z=Z).runs.to_frame() for each in (case, other))
    assert one.equals(two)


def test_an_option_that_settles_a_file_reads_the_runs_again(project):
    body = 'open("out.csv", "w").write(f"k;y\\n1;{1000 * (a + 2 * b):,.0f}\\n")'
    project.program(body, outputs='y = { file = "out.csv", column = "y" }', runs=4, workers=1)
    with pytest.raises(fr.RunError, match="separator of thousands"):
        project.run()
    project.edit("study.toml", 'column = "y"', 'column = "y", decimal = "."')
    result = project.run()
    assert result.runs.y("y") == pytest.approx(result.runs.x @ [1000, 2000], abs=0.5)
    assert set(project.counts("start").values()) == {1}
    assert "y, in run 0001: Read as text parted by semicolons" in " ".join(result.notes)
