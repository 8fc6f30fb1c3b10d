"""How inputs reach a program, and how its outputs come back."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import f90nml
import pytest

import fewruns as fr
from fewruns.campaign.durations import seconds

INPUTS = {"a": fr.Uniform(1, 2), "n": fr.Integer(1, 9), "c": 0.1}
ECHO = "echo {{ a }} {{ n }} {{ c }}"


def study(tmp_path, command=ECHO, inputs=INPUTS, outputs=None, **options):
    program = fr.Program(command, outputs=outputs or {"y": {}}, directory=tmp_path, **options)
    return fr.Study(program, inputs, method=fr.Sample(4, surrogate="pce"), folder=tmp_path / "results")


def test_the_value_written_is_the_value_analysed(tmp_path):
    (tmp_path / "deck.in.j2").write_bytes("\ufeff{{ a }} {{ n }} {{ c }}\r\n".encode())
    runs = study(tmp_path, "cat deck.in", templates=["deck.in.j2"]).run().runs
    assert (runs.y("y") == runs.x).all()
    assert (tmp_path / "results/runs/0001/deck.in").read_text().split()[1].isdecimal()


def test_inputs_reach_a_program_through_its_environment(tmp_path):
    runs = (
        study(
            tmp_path,
            "echo $A > y.txt",
            {"a": fr.Uniform(0, 1)},
            {"y": {"file": "y.txt"}},
            environment={"A": "{{ a }}"},
        )
        .run()
        .runs
    )
    assert (runs.y("y") == runs.x[:, 0]).all()


def test_a_namelist_is_patched_in_place(tmp_path):
    (tmp_path / "in.nml").write_text(
        "&plasma\n  A = 1.0d0  ! in eV\n  name = 'x'\n/\n&grid\n  points = 3, c = 5., v = 1, 2\n/\n"
    )
    inputs = INPUTS | {"v": fr.Uniform(0, 1, size=2)}
    places = {"in.nml": {"a": "a", "n": "grid.points", "c": "c", "v": "v"}}
    preview = study(tmp_path, "cat in.nml", inputs, namelists=places).preview()
    written = f90nml.reads(preview.files["in.nml"])
    assert [written["plasma"]["a"], *written["grid"].values()] == list(preview.inputs.values())
    assert "! in eV" in preview.files["in.nml"]
    with pytest.raises(fr.InputError, match="uses n,"):
        study(tmp_path, "cat in.nml", namelists=["in.nml"])


def test_a_linked_folder_is_each_runs_own(tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case" / "mesh").write_text("3\n")
    (tmp_path / "case" / "y.txt").write_text("1000\n")
    (tmp_path / "run.sh").write_text(
        "#!/bin/sh\necho {{ a }} {{ n }} {{ c }} $(cat case/mesh) > case/y.txt\n"
    )
    runs = (
        study(
            tmp_path, "sh run.sh", outputs={"y": {"file": "case/y.txt"}}, templates=["run.sh"], files=["case"]
        )
        .run()
        .runs
    )
    assert (runs.y("y")[:, 0] == runs.x[:, 0]).all()
    assert (tmp_path / "case" / "y.txt").read_text() == "1000\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "echo {{ a }} {{ c }}"}, "uses n, so it could have no effect"),
        ({"command": ECHO + " {{ aa }}"}, '"aa", which is not an input. Did you mean "a"'),
        ({"command": ECHO + " > y.txt"}, "never pass through a shell"),
        ({"command": f"sh -c '{ECHO}'"}, "never pass through a shell"),
        ({"command": ECHO + " {{ a.__class__.__mro__ }}"}, "cannot be filled in"),
        ({"command": "./solver {{ a }} {{ n }} {{ c }}"}, 'Add "solver" to files'),
        ({"command": "./solver {{ a }} {{ n }} {{ c }}", "files": ["solver"]}, "chmod"),
        ({"templates": ["solvr"]}, 'Did you mean "solver"'),
        ({"outputs": {"y": {"file": "solver"}}, "files": ["solver"]}, "old result could pass for new"),
        ({"outputs": {"y": {"file": "../y.txt"}}}, "own folder"),
        ({"outputs": {"y": {"colum": "y"}}}, 'outputs.y.*Did you mean "column"'),
        ({"timeout": "6 weeks"}, "timeout"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, options, message):
    (tmp_path / "solver").touch()
    with pytest.raises(fr.InputError, match=message):
        study(tmp_path, **options).run()
    assert not list(tmp_path.glob("results/runs/*"))


@pytest.mark.parametrize(
    ("content", "source", "value"),
    [
        ('{"a": {"b": [1, 2.5]}}', {"key": "a.b"}, [1, 2.5]),
        ('{"a": [{"b": "1.5D0"}]}', {"key": "a.0.b"}, 1.5),
        ('starting\n{"a": 1}\n{"a": 2}\ndone\n', {"key": "a"}, 2),
        ("peak = 1\n peak : 2.5D-1 kW\nmy_peak = 9\n", {"key": "peak"}, 0.25),
        ("peak = [1.5, 2.5]\n", {"key": "peak"}, [1.5, 2.5]),
        ("Drag is 1.5 now\nDrag is 2.5 now\n", {"pattern": r"Drag is (\S+)"}, 2.5),
        ("r,T\n0,3\n1,4\n", {"column": "T"}, [3, 4]),
        ("r,T\n0,3\n1,4\n", {"column": 2, "row": -1}, 4),
        ("1.5\n2.5\n", {}, [1.5, 2.5]),
        (" 5.0D+00\n", {}, 5),
    ],
)
def test_numbers_and_vectors_are_read(tmp_path, content, source, value):
    (tmp_path / "stdout.log").write_text(content)
    assert fr.Source(**source).read(tmp_path).value == pytest.approx(value)


def test_an_error_and_a_gradient_come_along(tmp_path):
    (tmp_path / "out.json").write_text('{"y": {{ a * a }}, "e": 0.001, "g": {"a": {{ 2 * a }} } }')
    source = {"y": {"key": "y", "sem": "e", "gradient": "g"}}
    runs = study(tmp_path, "cat out.json", {"a": fr.Uniform(0, 1)}, source, templates=["out.json"]).run().runs
    assert (runs.gradient("y") == 2 * runs.x).all()
    assert runs.sem("y").tolist() == [0.001] * 4


def test_a_dry_run_shows_the_first_run_and_makes_nothing(project):
    project.program("answer()", runs=12)
    shown = json.loads(project.cli("run", "--dry-run", "--json").stdout)
    assert (shown["runs"], shown["command"]) == (12, f"{sys.executable} -S -E sim.py")
    assert not project.results.exists()
    project.run()
    assert shown["files"]["in.json"] == (project.results / "runs/0001/in.json").read_text()


@pytest.mark.parametrize(
    "make",
    [ThreadPoolExecutor, lambda: ProcessPoolExecutor(2, get_context("spawn"))],
    ids=["threads", "processes"],
)
def test_any_executor_carries_the_runs(project, make):
    project.program("answer()")
    with make() as executor:
        assert fr.read_study(project.folder, executor=executor).run().statistics[
            "y"
        ].mean.value == pytest.approx(4.5, abs=0.01)


def test_durations():
    assert [seconds("t", text) for text in (90, "90", "1.5m", "23h30m", "2 days", "1-00:01:30")] == [
        90,
        90,
        90,
        84600,
        172800,
        86490,
    ]
