"""Drivers that are killed, interrupted or out of time."""

import os
import random
import shutil
import signal
import time

import pytest
from projects import TRACE, Project, is_alive, wait_for

import fewruns as fr

# It fails if another process works in its folder.
ALONE = """
import fcntl
try:
    fcntl.flock(mark := open(os.environ["DIARY"] + str(seed), "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    note("clash")
"""


@pytest.mark.slow
def test_twenty_kills_lose_and_repeat_no_run(project, tmp_path):
    body = ALONE + "time.sleep(random.Random(seed).uniform(0, 0.25)); answer(a * b); note('end')"
    project.program(body, runs=100)
    moments = random.Random(0)
    for _ in range(20):
        before, driver = len(project.entries()), project.start()
        wait_for(lambda: len(project.entries("start")) and len(project.entries()) > before + 2)  # noqa: B023
        time.sleep(moments.uniform(0, 0.12))
        assert driver.poll() is None or len(project.entries("end")) == 100
        driver.kill()
        driver.wait()
    result = project.run()
    assert list(project.counts("start").values()) == list(project.counts("end").values()) == [1] * 100
    assert not project.entries("clash")
    undisturbed = Project(tmp_path / "undisturbed")
    undisturbed.program("answer(a * b)", runs=100)
    assert result.statistics["y"].to_dict() == undisturbed.run().statistics["y"].to_dict()


def test_a_live_run_is_taken_over_and_ends_where_it_would_have(project):
    body = """
    with open("trace.csv", "w", buffering=1) as out:
        print("t,y", file=out)
        for t in range(10**6):
            print(t, sample(t), sep=",", file=out)
            time.sleep(0.001)
    """
    project.program(body, outputs=TRACE, stop="rtol = 0.006\nmax_time = 5000", runs=4)
    driver = project.start()
    wait_for(lambda: len(project.entries("start")) == 2)
    driver.kill()
    driver.wait()
    resumed = project.run().runs
    assert list(project.counts("start").values()) == [1] * 4
    assert not any(is_alive(pid) for *_, pid in project.entries())
    shutil.rmtree(project.results)
    assert project.run().runs.y("y").tolist() == resumed.y("y").tolist()


def test_after_a_kill_of_everything_the_folder_can_move(project, tmp_path):
    project.program("time.sleep(0.2); answer(); note('end')")
    driver = project.start()
    wait_for(lambda: len(project.entries("start")) >= 4)
    driver.kill()
    driver.wait()
    project.end_processes()
    project.folder = shutil.move(project.folder, tmp_path / "moved")
    assert project.cli(cwd="/").returncode == 0
    assert len(project.counts("end")) == 6
    assert sum(project.counts("start").values()) <= 8


SLOW = "def model(a, b):\n    note('start', a, b); time.sleep(0.3); note('end', a, b)\n    return a + 2 * b"


def test_a_python_worker_finishes_its_run_after_the_driver_is_killed(project):
    project.function(SLOW)
    driver = project.start()
    wait_for(lambda: len(project.entries("start")) >= 3)
    driver.kill()
    driver.wait()
    workers = {pid for *_, pid in project.entries()}
    assert project.run().stands
    assert list(project.counts("start").values()) == [1] * 8
    wait_for(lambda: not any(map(is_alive, workers)))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 3)])
def test_a_signal_to_the_whole_group_ends_cleanly(project, number, status):
    project.function(SLOW)
    driver = project.start()
    wait_for(lambda: len(project.entries("start")) >= 3)
    os.killpg(driver.pid, number)
    _, errors = driver.communicate(timeout=60)
    assert driver.returncode == status
    assert "Traceback" not in errors
    assert len(project.entries("end")) < 8
    assert project.run().stands
    assert list(project.counts("end").values()) == [1] * 8


CHUNKS = """
chunk = int(open("checkpoint").read()) if "again" in sys.argv else 0
note(f"chunk {chunk + 1}")
if chunk == 3 and not os.path.exists(os.environ["DIARY"] + ".on"): time.sleep(600)
with open("trace.csv", "a") as out:
    if not chunk: print("t,y", file=out)
    for t in range(100 * chunk + 1, 100 * chunk + 101): print(t, sample(t), sep=",", file=out)
open("checkpoint", "w").write(str(chunk + 1))
"""


@pytest.mark.parametrize("steps_first", [False, True])
def test_the_next_job_goes_on_at_the_chunk_that_was_cut_off(project, steps_first):
    project.program(
        CHUNKS, outputs=TRACE, stop="rtol = 1e-6\nmax_time = 500", runs=3, workers=3, restart=True
    )
    driver = project.start()
    wait_for(lambda: len(project.entries("chunk 4")) == 3)
    if steps_first:  # as Slurm does
        for *_, pid in project.entries("chunk 4"):
            os.kill(pid, signal.SIGTERM)
        time.sleep(0.2)
    driver.terminate()
    assert driver.wait(60) == 3
    project.diary.with_suffix(".on").touch()
    assert project.run().simulated_time == 1500
    assert [len(project.entries(f"chunk {n}")) for n in range(1, 7)] == [3, 3, 3, 6, 3, 0]


def test_a_run_cut_off_before_its_first_checkpoint_starts_again(project):
    project.program(
        CHUNKS.replace("chunk == 3", "chunk == 0"),
        outputs=TRACE,
        stop="rtol = 0.5\nmax_time = 500",
        runs=3,
        restart=True,
    )
    study = fr.read_study(project.folder, walltime=1.5)
    with pytest.raises(fr.Unfinished, match="wall time"):
        study.run()
    assert not any(is_alive(pid) for *_, pid in project.entries())
    project.diary.with_suffix(".on").touch()
    assert project.run().stands


def test_a_program_that_exits_with_zero_on_sigterm_has_not_finished(project):
    body = """
    signal.signal(signal.SIGTERM, lambda *_: (answer(1000), sys.exit(0)))
    note("ready")
    if not os.path.exists(os.environ["DIARY"] + ".on"): time.sleep(600)
    answer()
    """
    project.program(body)
    driver = project.start()
    wait_for(lambda: len(project.entries("ready")) == 2)
    driver.terminate()
    assert driver.wait(60) == 3
    project.diary.with_suffix(".on").touch()
    assert project.run().statistics["y"].mean.value == pytest.approx(4.5, abs=0.01)
