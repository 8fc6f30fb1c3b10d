"""The results folder: what it reuses, and what it refuses."""

import errno
import json
import os
import shutil
import subprocess
import threading
import time

import pytest
from projects import FEWRUNS, cli, wait_for

import fewruns as fr
from fewruns.campaign import lease


@pytest.mark.parametrize(
    ("file", "old", "new", "part"),
    [
        ("in.json", "{{ b }}", "{{ 2 * b }}", "the template in.json"),
        ("sim.py", "a + 2 * b", "a + 3 * b", "the file sim.py"),
        ("study.toml", 'sim.py"\n', 'sim.py fast"\n', "the command"),
    ],
)
def test_runs_of_two_models_do_not_mix(project, file, old, new, part):
    project.program("answer()")
    project.run()
    project.edit(file, old, new)
    with pytest.raises(fr.InputError, match=f"{part}.*--folder.*--accept-change"):
        project.run()
    assert project.run(accept_change=True).stands
    assert project.run().stands
    assert len(project.entries("start")) == 6


def test_a_file_that_is_edited_under_a_running_study_stops_it(project):
    project.program(f"answer()\nopen('{project.folder}/sim.py', 'a').write('# edited')", workers=1)
    with pytest.raises(fr.InputError, match=r"sim\.py changed while"):
        project.run()
    assert len(project.entries("start")) == 1


SOURCE = '''
GAIN = 2
calls = []
def inner(b):
    return GAIN * b
def model(a, b):
    """The first docstring."""
    calls.append(a)
    return a + inner(b)  # a comment
'''


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("a + inner", "a - inner", "the function"),
        ("GAIN * b", "GAIN / b", "inner"),
        ("GAIN = 2", "GAIN = 3", "GAIN"),
        ("first docstring", "second", None),
        ("# a comment", "\n\nunused = 1", None),
    ],
)
def test_a_python_model_is_its_code_and_what_that_refers_to(project, old, new, part):
    project.function(SOURCE, rest='[method]\nname = "quadrature"\n[compute]\nworkers = 0')
    project.run()
    project.edit("model.py", old, new)
    if part is None:
        assert project.run().stands
    else:
        with pytest.raises(fr.InputError, match=f"were made: {part}"):
            project.run()


def test_moving_and_changing_how_it_runs_is_no_change_of_model(project, tmp_path):
    project.program("answer()")
    first = project.run()
    project.folder = shutil.move(project.folder, tmp_path / "elsewhere")
    project.edit("study.toml", "workers = 2", "workers = 1")
    project.edit("study.toml", "[outputs]", 'timeout = "1h"\nlauncher = "env"\n[outputs]')
    assert project.run().statistics["y"].mean == first.statistics["y"].mean
    assert len(project.entries("start")) == 6


@pytest.mark.parametrize("design", ["sobol", "lhs", "random"])
def test_a_larger_sample_reuses_the_runs(project, design):
    project.program("answer()", method=f'name = "sample"\nruns = 5\ndesign = "{design}"')
    project.run()
    project.edit("study.toml", "runs = 5", "runs = 7")
    assert len(project.run().runs) == 7
    assert list(project.counts("start").values()) == [1] * 7


def test_runs_made_by_hand_join_the_study(project):
    project.program("answer()")
    a, b = fr.read_study(project.folder).inputs.sample(1)[0].tolist()
    table = project.write("old.csv", f"b;a;y\n{b};{a};{a + 2 * b}\n1.5;1.25;4.25\n1.1;1.1;\n")
    assert project.cli("import", table).stdout == "Imported 2 new runs.\n"
    assert fr.read_study(project.folder).import_runs(table) == 0
    assert len(project.run().runs) == 7
    assert len(project.entries("start")) == 5


def test_a_second_driver_is_told_who_holds_the_folder_and_status_still_works(project):
    project.program("time.sleep(600)")
    driver = project.start()
    wait_for(lambda: len(project.entries("start")) == 2)
    with pytest.raises(fr.InputError, match=f"in use.*process {driver.pid} on"):
        project.run()
    status = json.loads(project.cli("status", "--json").stdout)
    assert (status["driver"]["pid"], [run["state"] for run in status["runs"]]) == (
        driver.pid,
        ["running"] * 2,
    )


def test_a_lease_from_another_node_blocks_only_while_it_beats(project, monkeypatch):
    monkeypatch.setattr(lease, "SILENCE", 1.0)
    project.program("answer()")
    project.results.mkdir()
    beating = threading.Event()

    def beat():
        while not beating.wait(0.05):
            (project.results / "next").write_text(
                json.dumps({"host": "node17", "pid": 1, "job": "4242", "beat": time.time()})
            )
            (project.results / "next").replace(project.results / ".lease")

    (thread := threading.Thread(target=beat)).start()
    wait_for((project.results / ".lease").exists)
    try:
        with pytest.raises(fr.InputError, match="node17, in Slurm job 4242"):
            project.run()
    finally:
        beating.set()
        thread.join()
    assert project.run().stands


def test_a_newer_record_is_refused_by_name(project):
    project.program("answer()")
    project.run()
    project.edit("results/runs/0002/_fewruns/record.json", '"version": 2', '"version": 7')
    with pytest.raises(fr.InputError, match=r"0002.*version 7"):
        project.run()


def test_a_failed_write_of_a_record_loses_no_run(project, monkeypatch):
    def no_room(_):
        if len(project.entries("end")) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    project.program("answer(); note('end')", workers=1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_room)
        with pytest.raises(fr.RunError, match=r"No space left.*Make room"):
            project.run()
    assert project.run().stands
    assert list(project.counts("start").values()) == [1] * 6


def test_a_disk_that_really_fills_loses_no_run(project):
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode
    ):
        pytest.skip("a private mount is not allowed here")
    body = """
    answer()
    if len(open(os.environ["DIARY"]).readlines()) == 3:
        os.system("cat /dev/zero > ../../../filler 2> /dev/null")
    """
    project.program(body, workers=1)
    run = " ".join([*FEWRUNS, "run", "study.toml", "--folder", "disk/results"])
    script = (
        f"mkdir disk; mount -t tmpfs -o size=1m none disk; {run}; echo first $?; rm disk/filler; {run}; "
        "echo second $?"
    )
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=project.folder, capture_output=True, text=True
    )
    assert "first 2" in done.stdout
    assert "No space left on device. Make room" in done.stderr
    assert "second 0" in done.stdout
    assert list(project.counts("start").values()) == [1] * 6


def test_a_result_is_plain_files(project):
    project.program("answer()")
    project.run()
    assert (project.results / "runs.csv").read_text().startswith("run,a,b,y,status,")
    path = json.loads((project.results / "result.json").read_text())["surrogates"]["y"]["path"]
    assert fr.load(project.results / path).predict({"b": 1.5, "a": 1.25}) == pytest.approx([4.25], abs=1e-3)
    assert "6 runs of 6 planned: 6 ok" in cli("status", project.folder).stdout
