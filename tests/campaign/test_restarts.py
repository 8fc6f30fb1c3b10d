"""Restarts lose nothing, and nothing that they leave untouched passes for new."""

import os

import pytest
from projects import TRACE, wait_for

import fewruns as fr

# A steady solver, whose first run waits to be interrupted when it is half done.
STEADY = """
again = os.path.exists("checkpoint")
def tell(value):
    open(f"post{int(again) * SPLIT}.dat", "w").write(str(value))
    print("p =" if not again or not SPLIT else "resumed at", value, flush=True)
if not again:
    tell(0); open("checkpoint", "w"); note("half")
    if not os.path.exists(os.environ["DIARY"] + ".on"): time.sleep(600)
if again and BROKEN: sys.exit("no checkpoint")
tell(a)
"""
READER = "def read(folder):\n    return float((folder / 'post0.dat').read_text())"


def interrupted(project, outputs, *, split=0, broken=0, restart=True):
    body = STEADY.replace("SPLIT", str(split)).replace("BROKEN", str(broken))
    project.write("formats.py", READER)
    project.program(body, outputs=outputs, restart=restart, runs=4, workers=1)
    driver = project.start()
    wait_for(lambda: project.entries("half"))
    driver.terminate()
    assert driver.wait(60) == 3
    project.diary.with_suffix(".on").touch()
    return project.run()


def test_an_output_that_the_restart_did_not_write_is_stale(project):
    outputs = 'p = { file = "post0.dat" }\nq = { key = "p" }\nr = { reader = "formats:read" }'
    first, *others = interrupted(project, outputs, split=1).runs
    assert (first.status, first.outputs) == ("failed", {})
    assert "did not write post0.dat, so what that holds is stale" in first.reason
    assert all(set(run.outputs.values()) == {run.x[0]} for run in others)
    project.edit("formats.py", "(folder / 'post0.dat')", "max(folder.glob('post*'))")
    runs = project.run().runs
    assert (runs.y("r") == runs.x[:, 0]).all()
    assert all("stale" in runs.rows[0].missing[name] for name in "pq")
    assert len(project.entries("start")) == 5


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        ({}, ""),
        ({"broken": 1}, "restart failed: it exited with status 1"),
        ({"restart": False}, "no restart"),
    ],
)
def test_a_run_that_had_to_begin_anew_says_so(project, options, remark):
    result = interrupted(project, 'p = { file = "post0.dat" }', **options)
    assert (result.runs.y("p") == result.runs.x[:, 0]).all()
    told = [warning for warning in result.warnings if warning.startswith("Run 0001: it had to begin anew")]
    assert [remark in each for each in told] == [True] * bool(remark)


# It never ends by itself, and like OpenFOAM it writes to a new file after each restart.
ENDLESS = """
first = int(open("checkpoint").read()) if os.path.exists("checkpoint") else 0
with open(f"trace{first or ''}.csv", "w", buffering=1) as out:
    print("t,y", file=out)
    for t in range(first + 1, 10**6):
        print(t, sample(t), sep=",", file=out)
        open("next", "w").write(str(t)); os.replace("next", "checkpoint")
        time.sleep(0.001)
"""
JOINED = """
import numpy as np
def read(folder):
    files = sorted(folder.glob("trace*.csv"), key=lambda path: int(path.stem[5:] or 0))
    rows = np.array([line.split(",") for f in files for line in f.read_text().split("\\n")[1:-1]], float)
    return {"time": rows[:, 0], "y": rows[:, 1]}
"""


def last_times(project):
    return [int(path.read_text()) for path in sorted(project.results.glob("runs/????/checkpoint"))]


def test_a_restart_that_writes_elsewhere_is_ended_soon_and_read_later(project):
    stop = "rtol = 0.02\nmax_time = 20000"
    project.program(ENDLESS, outputs=TRACE, restart=True, stop=stop, runs=3, workers=3)
    project.edit("in.json", "{{ seed }}", "1")
    project.write("formats.py", JOINED)
    first = project.run()
    project.edit("study.toml", "rtol = 0.02", "rtol = 0.004")
    stalled = project.run()
    assert (stalled.runs.y("y") == pytest.approx(first.runs.y("y")), stalled.runs.counts["unconverged"]) == (
        True,
        3,
    )
    assert any("did not make the trace longer, but wrote trace" in warning for warning in stalled.warnings)
    reached = last_times(project)
    assert max(reached) < 10_000
    project.edit("study.toml", TRACE, 'y = { reader = "formats:read" }')
    early = fr.read_result(project.folder).runs
    assert [run.estimates["y"].length for run in early] == pytest.approx(reached, abs=1)
    runs = project.run().runs
    assert (runs.sem("y") < 0.004 * runs.y("y")).all()
    assert not list(project.results.glob("runs/*/_fewruns/attempt*"))


def test_a_restart_that_writes_nothing_is_ended(project, monkeypatch):
    monkeypatch.setattr("fewruns.campaign.external.watchdog._SHORTEST", 0.3)
    body = 'if "again" in sys.argv: time.sleep(600)\n' + ENDLESS.replace("10**6", "101")
    project.program(body, outputs=TRACE, restart=True, stop="rtol = 1e-6\nmax_time = 900", runs=3, workers=3)
    with pytest.raises(fr.RunError, match=r"did not make the trace longer in \d+ s, and was ended"):
        project.run()


def test_a_trace_that_never_begins_does_not_carry_a_run_past_its_cap(project):
    outputs = TRACE + '\nz = { file = "absent.csv", column = "z", time = "t" }'
    project.program(ENDLESS, outputs=outputs, stop="max_time = 200", runs=3, workers=3)
    with pytest.raises(fr.RunError, match=r"wrote no absent\.csv"):
        project.run()
    project.edit("study.toml", outputs, TRACE)
    assert project.run().stands
    assert len(project.entries("start")) == 3


def test_a_program_at_a_point_that_no_longer_counts_is_ended(project):
    project.program(ENDLESS, outputs=TRACE, stop="rtol = 1e-6\nmax_time = 1e5", runs=3, workers=1)
    driver = project.start()
    wait_for(lambda: project.entries("start"))
    driver.kill()
    driver.wait()
    project.edit("study.toml", 'a = { dist = "uniform", low = 1, high = 2 }', "a = 5")
    project.edit("study.toml", "1e5", "60")
    project.run()
    with pytest.raises(ProcessLookupError):
        wait_for(lambda: os.kill(project.entries("start")[0][3], 0))
