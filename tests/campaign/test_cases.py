"""Case folders as real solvers have them: the user's files, steps around the solver, patterns and success."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import f90nml
import numpy as np
import pytest
from projects import NUMBER, TRACE, cli, wait_for

import fewruns as fr
from fewruns.campaign.durations import seconds
from fewruns.campaign.external import copies, patterns

PYTHON = f"{sys.executable} -S -E"


def reasons(project):
    return {
        json.loads(path.read_text()).get("reason", "")
        for path in project.results.glob("runs/*/_fewruns/record.json")
    }


def exact(result):
    return result.runs.y("y") == pytest.approx(result.runs.x @ [1, 2])


def with_mesh(project, body, model=""):
    project.program(body, model=model)
    project.edit("study.toml", '["sim.py"]', '["sim.py", "mesh"]')
    (project.folder / "mesh").mkdir()
    return project.write("mesh/points", "1.0")


def test_a_solver_that_rewrites_a_given_file_changes_neither_the_users_nor_another_runs(project):
    body = "answer(a + 2 * b * float(open('mesh/points').read()))\nopen('mesh/points', 'w').write('7')"
    mesh = with_mesh(project, body)
    assert exact(project.run())
    assert mesh.read_text() == "1.0"


def test_runs_share_one_copy_of_a_large_file_and_none_may_write_to_it(project, monkeypatch):
    monkeypatch.setattr(copies, "LARGE", 3)
    monkeypatch.setattr(copies, "_clone", lambda *_: False)
    mesh = with_mesh(project, "answer(a + 2 * b * float(open('mesh/points').read()))")
    assert exact(project.run())
    (shared,) = {path.resolve() for path in project.results.glob("runs/*/mesh/points")}
    assert shared.is_relative_to(project.results)
    assert not shared.stat().st_mode & 0o222

    project.edit(
        "sim.py",
        "answer(a + 2 * b *",
        "os.chmod('mesh/points', 0o644)\nopen('mesh/points', 'w').write('7')\nanswer(a + 2 * b *",
    )
    shutil.rmtree(project.results)
    with pytest.raises(fr.RunError, match=r"wrote to .*share = false"):
        project.run()
    assert mesh.read_text() == "1.0"
    project.edit("study.toml", "[outputs]", "share = false\n[outputs]")
    assert project.run().runs.counts["ok"] == 6
    assert mesh.read_text() == "1.0"


def test_no_value_of_the_environment_is_stored_or_shown(project):
    project.program(
        "token = os.environ['TOKEN']\nprint('z =', token if a > 1.7 else 1)\n"
        "answer() if a < 1.8 else sys.exit('Error: bad licence ' + token)",
        outputs=NUMBER + '\nz = { key = "z" }',
        runs=10,
    )
    project.edit("study.toml", "environment = {", 'environment = { TOKEN = "s3cr3t-token",')
    project.cli()
    done = project.cli()
    assert "bad licence" in done.stdout
    assert "z is missing" in done.stdout
    written = [path for path in project.results.rglob("*") if path.is_file() and path.suffix != ".log"]
    assert {"report.html", "result.json"} <= {path.name for path in written}
    assert not [path for path in written if b"s3cr3t" in path.read_bytes()]
    assert "s3cr3t" not in done.stdout + done.stderr


STEPS = """
step = sys.argv[1:] and sys.argv[1]
note(f"{step or 'solve'} {os.environ.get('LAUNCHED', 'alone')}")
if step == "prepare":
    open("mesh", "w").write(str(a))
elif step == "finish":
    answer(float(open("field").read()) + float(os.environ.get("OFFSET", 0)))
else:
    open("field", "w").write(str(float(open("mesh").read()) + 2 * b))
"""
AROUND = (
    f'prepare = "{PYTHON} sim.py prepare"\nfinish = "{PYTHON} sim.py finish"\nlauncher = "env LAUNCHED=ranks"'
)


def test_the_steps_run_once_and_outside_the_launcher(project):
    project.program(STEPS, model=AROUND)
    assert exact(project.run())
    for event in ("prepare alone", "solve ranks", "finish alone"):
        assert list(project.counts(event).values()) == [1] * 6


def test_a_finish_that_failed_is_taken_again_without_the_solver(project):
    gate = project.folder.parent / "mended"
    project.program(STEPS, model=AROUND.replace('finish = "', f'finish = "test -e {gate} && '), runs=4)
    with pytest.raises(fr.RunError, match="finish exited with status 1"):
        project.run()
    gate.touch()
    assert exact(project.run())
    assert set(project.counts("solve ranks").values()) == {1}


def test_a_failed_prepare_is_named_and_no_solver_starts(project):
    project.program("answer()", model="""prepare = "echo 'Error: no mesh' >&2; exit 2" """)
    with pytest.raises(fr.RunError, match="prepare exited with status 2: Error: no mesh"):
        project.run()
    assert not project.entries()


def test_a_run_without_the_sign_of_success_has_failed(project):
    body = "answer()\nprint('solution converged in 18 iterations' if a < 1.75 else 'End')"
    project.program(body, model=r"success = 'converged in \d+'", runs=12)
    runs = project.run().runs
    assert (runs.counts["ok"], runs.counts["failed"]) == (9, 3)
    assert any("the sign of success" in reason for reason in reasons(project))


def test_an_old_log_among_the_files_is_no_sign_of_success(project):
    success = 'success = { file = "mesh/log", pattern = "converged" }'
    with_mesh(project, "answer()\nopen('mesh/log', 'a').write('diverged')", success)
    project.write("mesh/log", "converged")
    with pytest.raises(fr.RunError, match="the sign of success"):
        project.run()


def test_a_folder_is_given_with_its_linked_folders_and_without_the_results(project, tmp_path):
    project.program("answer(a + 2 * b * float(open('mesh/points').read()))")
    project.edit("study.toml", '["sim.py"]', '["."]')
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes/points").write_text("1.0")
    (project.folder / "mesh").symlink_to(tmp_path / "meshes")
    assert exact(project.run())
    assert exact(project.run())
    assert set(project.counts("start").values()) == {1}


def test_two_files_of_one_name_are_refused(project):
    project.program("answer()")
    project.write("../sim.py", "")
    project.edit("study.toml", '["sim.py"]', '["sim.py", "../sim.py"]')
    with pytest.raises(fr.InputError, match="would both be"):
        project.run()


@pytest.mark.parametrize("names", [["-180", "-90", "-10", "5"], ["step-2", "step-10"], ["t_-2", "t_-1"]])
def test_the_latest_file_has_the_highest_number(tmp_path, names):
    for name in reversed(names):
        (tmp_path / name).touch()
    assert patterns.matches(tmp_path, "*") == names


CHUNKS = """
start = int(open("latest").read()) if os.path.exists("latest") else 0
os.makedirs(f"post/{start}")
with open(f"post/{start}/trace.dat", "w") as out:
    out.write("# t y\\n" + "".join(f"{t} {sample(t)}\\n" for t in range(start, start + 60)))
open(f"post/{start}/end.dat", "w").write(f"reached = {start + 60}")
open("latest", "w").write(str(start + 50))
"""


def test_a_pattern_joins_the_restarts_of_a_trace_and_takes_the_latest_number(project):
    outputs = (
        TRACE.replace("trace.csv", "post/*/trace.dat")
        + '\nend = { file = "post/*/end.dat", key = "reached" }'
    )
    project.program(CHUNKS, outputs=outputs, stop="rtol = 1e-6\nmax_time = 200", restart=True, runs=4)
    result = project.run()
    assert result.runs.y("end").tolist() == [210] * 4
    assert result.traces["y"][0].time.tolist()[:200] == list(range(200))


FOAM = """
--> FOAM FATAL IO ERROR: (openfoam-2412)
Unknown discretisation type upwnd

Valid discretisation types :
62(CoBlended Gamma linear)

file: system/fvSchemes/divSchemes/div(phi,U) at line 30.

    From static Foam::tmp<T> New(const Foam::fvMesh&)
    in file lnInclude/surfaceInterpolationScheme.C at line 140.

FOAM exiting
"""
GROMACS = """
-------------------------------------------------------
Program:     gmx mdrun, version 2025.1
Source file: src/gromacs/mdlib/sim_util.cpp (line 555)

Fatal error:
Step 100: The total potential energy is nan, which is not finite.

For more information and tips for troubleshooting, please check the GROMACS
website at https://manual.gromacs.org/current/user-guide/run-time-errors.html
-------------------------------------------------------
"""


@pytest.mark.parametrize(
    ("log", "cause"),
    [(FOAM, "Unknown discretisation type upwnd"), (GROMACS, "potential energy is nan")],
    ids=["foam", "gmx"],
)
def test_a_failure_quotes_the_lines_that_name_its_cause(project, log, cause):
    project.program(f"print('Build: v1, banner')\nsys.exit({log!r})")
    with pytest.raises(fr.RunError, match=cause) as raised:
        project.run()
    assert "http" not in str(raised.value)


NAMELIST = "&grid n = 3*8 /\n&species te = 1, 2, 3 /\n&species te = 4, 5, 6\n z = 1 /\n"


def filled(project, places):
    project.write("in.nml", NAMELIST)
    namelists = {"in.nml": places}
    program = fr.Program(
        "echo y = 1", namelists=namelists, outputs={"y": {"key": "y"}}, directory=project.folder
    )
    fr.Runner(program, folder=project.results).run([dict.fromkeys(places, 9.5)])
    return f90nml.read(project.results / "runs/0001/in.nml")


def test_one_element_and_one_of_several_groups_can_be_an_input(project):
    found = filled(project, {"a": "species(2).te(2)", "b": "n(3)"})
    assert [each["te"] for each in found["species"]] == [[1, 2, 3], [4, 9.5, 6]]
    assert found["grid"]["n"] == [8, 8, 9.5]


@pytest.mark.parametrize(
    ("place", "advice"),
    [("te", r'"species\(1\)\.te"'), ("n", r'"grid\.n\(1\)"'), ("n(4)", "no element")],
)
def test_an_ambiguous_place_in_a_namelist_is_refused_with_one_that_works(project, place, advice):
    with pytest.raises(fr.InputError, match=advice):
        filled(project, {"a": place})


def test_a_child_that_is_left_behind_does_not_hold_up_the_result(project):
    body = "import subprocess\nsubprocess.Popen(['sleep', '600'], start_new_session=True)\nanswer()"
    project.program(body, model='timeout = "50s"', runs=4, workers=4)
    result = project.run()
    assert exact(result)
    assert any("sleep" in note for note in result.warnings)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90:00", 90), ("2-00", 2880), ("1-12:00", 2160), ("1-12:30:00", 2190), ("01:30:00", 90)],
)
def test_times_are_read_as_slurm_reads_them(text, minutes):
    assert seconds("walltime", text) == 60 * minutes


def test_the_job_script_survives_term_and_submits_itself(project):
    assert cli("init", "external", project.folder).returncode == 0
    project.edit("study.toml", "rtol = 0.01", "rtol = 1e-9")
    project.write("sbatch", '#!/bin/sh\necho "$@" > submitted').chmod(0o755)
    path = f"{project.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    job = subprocess.Popen(
        ["bash", "job.sh"], cwd=project.folder, env=os.environ | {"PATH": path}, start_new_session=True
    )
    wait_for(lambda: list(project.results.glob("runs/0001/*.log")))
    os.killpg(job.pid, signal.SIGTERM)
    assert job.wait(60) == 0
    assert "job.sh" in (project.folder / "submitted").read_text()


BULKY = """
open("field.bin", "wb").write(bytes(200_000))
open("more.txt", "w").write("z = 1")
answer() if a < 1.9 else sys.exit(1)
"""


def test_clean_says_what_it_removes_and_keeps_the_results_and_the_failed_runs(project):
    project.program(BULKY, runs=10)
    before = project.run()
    asked = project.cli("clean", stdin=subprocess.DEVNULL).stdout
    assert all(words in asked for words in ("1.8 MB  field.bin", "no longer be added", "Nothing was removed"))
    assert len(list(project.results.glob("runs/*/field.bin"))) == 10
    assert "Freed 1.8 MB" in project.cli("clean", "--yes").stdout
    assert len(list(project.results.glob("runs/*/field.bin"))) == 1

    project.edit("study.toml", "[method]", 'twice = { formula = "2 * y" }\n[method]')
    after = project.run()
    assert after.statistics["y"].mean == before.statistics["y"].mean
    assert np.array_equal(after.runs.y("twice"), 2 * before.runs.y("y"), equal_nan=True)
    assert set(project.counts("start").values()) == {1}

    project.edit("study.toml", "[method]", 'z = { file = "more.txt", key = "z" }\n[method]')
    done = project.cli()
    assert "cleaned" in done.stdout + done.stderr
    assert set(project.counts("start").values()) == {1}
