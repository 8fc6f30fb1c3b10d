"""A Python model is all that it really used."""

import shutil
import sys
import time

import pytest

import fewruns as fr

GRID = '[method]\nname = "quadrature"\norder = 1\n[compute]\nworkers = 0\n'
HEAD = "import importlib, pathlib, subprocess, numpy as np\nHERE = pathlib.Path(__file__).parent\n"


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("physics", "deeper"):
        sys.modules.pop(name, None)


def prepare(project, body, above="", rest=GRID):
    project.write("physics.py", '"""Gains."""\nfrom deeper import BASE\nGAIN = 2 * BASE')
    project.write("deeper.py", "BASE = 1")
    project.write("offset.txt", "2")
    project.function(f"{HEAD}{above}\ndef model(a, b):\n    note('start', a, b)\n    {body}", rest=rest)
    time.sleep(0.02)


@pytest.mark.parametrize(
    ("above", "body", "file"),
    [
        ("", "import physics; return a * physics.GAIN", "physics.py"),
        ("", "from physics import GAIN; return a * GAIN", "deeper.py"),
        ("", "return a * importlib.import_module('phys' + 'ics'[:int(a) + 3]).GAIN", "physics.py"),
        (
            "",
            "return a * float(open(__file__.replace('model.py', 'offset' + '.txt'[:9])).read())",
            "offset.txt",
        ),
        (
            "",
            "return a * float(subprocess.check_output(f'cat offset.txt # {a}', shell=True, cwd=HERE))",
            "offset.txt",
        ),
        ("", "return a * float(open(next(HERE.glob('*.txt')), 'r+').read())", "offset.txt"),
        ("", "return a * np.loadtxt(next(HERE.glob('*.txt')))", "offset.txt"),
        ("", "return a * float(subprocess.check_output(['cat', HERE / 'offset.txt']))", "offset.txt"),
        (
            "import io; TABLE = io.StringIO((HERE / 'offset.txt').read_text())",
            "return a * float(TABLE.getvalue())",
            "offset.txt",
        ),
    ],
)
def test_a_change_to_what_it_used_is_refused_by_name(project, above, body, file):
    prepare(project, body, above)
    assert project.run().statistics["y"].mean.value == pytest.approx(3)
    original = (project.folder / file).read_text()
    project.write(file, original + "00" if file != "physics.py" else original + " * 100")
    with pytest.raises(fr.InputError, match=f"were made: the file {file}"):
        project.run()
    time.sleep(0.02)
    anew = fr.read_study(project.folder, folder=project.folder / "anew").run()
    assert file == "deeper.py" or anew.statistics["y"].mean.value == pytest.approx(300)
    assert project.run(accept_change=True).stands
    assert project.run().stands
    assert len(project.entries("start")) == 8


def test_workers_tell_what_they_used_and_a_move_or_a_comment_is_no_change(project, tmp_path):
    body = "import physics; return a * physics.GAIN + np.loadtxt(next(HERE.glob('*.txt')))"
    prepare(project, body, rest=GRID.replace("= 0", "= 1"))
    project.run()
    project.folder = shutil.move(project.folder, tmp_path / "moved")
    project.edit("physics.py", "Gains.", "The gain.")
    assert project.cli(cwd="/").returncode == 0
    project.write("offset.txt", "50")
    assert "the file offset.txt" in project.cli().stderr
    assert len(project.entries("start")) == 4


@pytest.mark.parametrize(
    ("body", "new", "named"),
    [
        ("return a + (HERE / 'override.txt').exists()", "override.txt", "override.txt"),
        ("return a + len(list((HERE / 'cases').glob('*')))", "cases/third", "cases"),
    ],
)
def test_a_file_that_appears_where_the_model_looks_is_a_change(project, body, new, named):
    (project.folder / "cases").mkdir()
    prepare(project, body)
    project.run()
    project.write("notes.txt", "unrelated")
    project.run()
    project.write(new, "1")
    with pytest.raises(fr.InputError, match=f"were made: the file {named}"):
        project.run()


def test_a_constant_that_comes_to_name_other_data_is_a_change(project):
    prepare(project, "return a * np.loadtxt(DATA)", "DATA = HERE / 'offset.txt'")
    project.run()
    project.write("copy.txt", "2")
    project.edit("model.py", "offset.txt", "copy.txt")
    assert project.run().stands
    project.write("other.txt", "3")
    project.edit("model.py", "copy.txt", "other.txt")
    with pytest.raises(fr.InputError, match="the file that DATA names"):
        project.run()


def test_the_data_in_a_library_object_count(tmp_path):
    from scipy.interpolate import CubicSpline

    def run(top):
        curve = CubicSpline([0, 1], [0, top])
        inputs = {"a": fr.Uniform(0, 1)}
        return fr.Study(lambda a: curve(a), inputs, method=fr.Quadrature(), folder=tmp_path, workers=0).run()

    assert run(1).stands and run(1).stands
    with pytest.raises(fr.InputError, match="the data in curve"):
        run(2)


@pytest.mark.parametrize(
    "body",
    [
        "with open(HERE / 'offset.txt', 'r+') as log: log.read(); log.write('x'); return a",
        "(HERE / 'cache').write_text(str(a)); return float((HERE / 'cache').read_text())",
        "os.system(f'echo {a} > {HERE}/offset.txt'); return np.loadtxt(HERE / 'offset.txt')",
    ],
)
def test_a_file_that_the_model_writes_is_no_part_of_it(project, body):
    prepare(project, body)
    project.run()
    project.write("offset.txt", "50")
    project.edit("study.toml", "order = 1", "order = 2")
    assert project.run().statistics["y"].mean.value == pytest.approx(1.5)


def test_a_file_that_is_edited_under_the_study_stops_it(project):
    body = "y = np.loadtxt(HERE / 'offset.txt'); EDIT(); return y"
    edit = "import threading\nwait = threading.Barrier(2)\ndef EDIT(): wait.wait(); wait.wait()"
    prepare(
        project,
        body,
        edit + "\ndef editor(): wait.wait(); (HERE / 'offset.txt').write_text('33'); wait.wait()",
    )
    project.edit("model.py", "def model", "threading.Thread(target=editor, daemon=True).start()\ndef model")
    with pytest.raises(fr.InputError, match=r"offset\.txt changed while the study ran"):
        project.run()
    assert len(project.entries("start")) == 1


def test_a_writer_is_held_to_the_same(project):
    prepare(project, "", "def writer(a, b):\n    import physics\n    return {'y': str(a * physics.GAIN)}")
    project.edit(
        "study.toml", 'python = "model:model"', 'command = "cat y"\nwriter = "model:writer"\n[outputs.y]'
    )
    project.run()
    project.write("deeper.py", "BASE = 7")
    with pytest.raises(fr.InputError, match=r"the file deeper\.py"):
        project.run()
