"""One batch job a run, and signals to ranks, under the private Slurm of .ci/with-slurm."""

import os
import subprocess

import pytest
from clusters import BIN, need, sbatch
from projects import TRACE, wait_for

pytestmark = pytest.mark.cluster

# It writes a checkpoint on TERM, and notes the time of each sample, so that we see how long it went on.
SOLVER = """
t = int(open("checkpoint").read()) if sys.argv[1:] else 0
note(f"from {t}")
ending = []
signal.signal(signal.SIGTERM, lambda *_: ending.append(1))
with open("trace.csv", "a", buffering=1) as out:
    out.write("t,y\\n" * (not t))
    while not ending:
        out.write(f"{t},{sample(t)}\\n")
        t += 1
        time.sleep(0.01)
open("checkpoint", "w").write(str(t))
"""


def queue(*words):
    return subprocess.run(["squeue", "-h", "-o", "%i", *words], capture_output=True, text=True).stdout.split()


@pytest.fixture
def batch(project):
    need("the private Slurm", os.environ.get("INSIDE_SLURM_NAMESPACE"))
    project.program(SOLVER, outputs=TRACE, stop="rtol = 0.005\nmax_time = 5000", restart=True, runs=7)
    project.edit(
        "study.toml", "[compute]\nworkers = 2", '[batch]\nsystem = "slurm"\ntime = "5m"\njobs = 5\npoll = 1'
    )
    yield project
    subprocess.run(["scancel", "--partition=main"], check=True)
    wait_for(lambda: not queue())


def lines(project, run):
    path = project.results / f"runs/{run}/trace.csv"
    return path.read_text().count("\n") if path.exists() else 0


def test_jobs_outlive_two_drivers_and_a_cancelled_one_goes_on_from_its_checkpoint(batch):
    driver = batch.start()
    wait_for(lambda: len(queue()) >= 2)
    driver.kill()
    driver.wait()
    driver = batch.start()
    wait_for(lambda: lines(batch, "0001") > 30)
    subprocess.run(["scancel", "--name=fewruns-0001"], check=True)
    wait_for(lambda: len(batch.entries("start")) >= 6)
    assert len(queue("--states=PENDING,RUNNING")) <= 5
    driver.kill()
    driver.wait()
    done = batch.cli()
    assert done.returncode == 0, done.stderr
    assert list(batch.counts("from 0").values()) == [1] * 7
    assert len(batch.entries("start")) == 8
    result = batch.run()
    assert result.runs.counts["ok"] == 7
    for run in result.runs:
        rows = (batch.results / f"runs/{run.label}/trace.csv").read_text().split()[1:]
        assert [int(row.partition(",")[0]) for row in rows] == list(range(len(rows)))
        assert len(rows) - run.estimates["y"].length < 300  # samples, of which a second has 100
    wait_for(lambda: not queue(), 5)


def test_a_driver_that_does_not_wait_exits_with_3_until_the_study_is_done(batch):
    statuses = []
    while 0 not in statuses:
        statuses.append(batch.cli("run", "--no-wait").returncode)
        assert len(statuses) < 6
        assert len(queue()) <= 5
        if len(statuses) == 1:
            assert len(queue()) == 5
            assert batch.cli("run", "--no-wait").returncode == 3
        wait_for(lambda: not queue())
    assert statuses == [3, 3, 0]
    assert list(batch.counts("start").values()) == [1] * 7


def test_one_command_cancels_all_jobs_and_ends_their_driver(batch):
    batch.edit("study.toml", "rtol = 0.005", "rtol = 0.0001")
    driver = batch.start()
    wait_for(lambda: len(queue()) == 5 and lines(batch, "0001") > 30)
    assert "Cancelled 5 jobs" in batch.cli("cancel").stdout
    assert driver.wait(10) == 3
    wait_for(lambda: not queue())
    batch.edit("study.toml", "rtol = 0.0001", "rtol = 0.01")
    assert batch.run().runs.counts["ok"] == 7
    assert set(batch.counts("from 0").values()) == {1}


def test_a_run_that_outlasts_its_job_goes_on_in_the_next(batch):
    batch.edit("study.toml", 'time = "5m"', 'time = "1m"')
    batch.edit("study.toml", "rtol = 0.005\nmax_time = 5000", "rtol = 1e-6\nmax_time = 6000")
    batch.edit("study.toml", "runs = 7", "runs = 4")
    assert [run.estimates["y"].length >= 5999 for run in batch.run().runs] == [True] * 4
    assert list(batch.counts("start").values()) == [2] * 4
    assert list(batch.counts("from 0").values()) == [1] * 4


def test_a_job_that_the_queue_refuses_is_explained(batch):
    batch.edit("study.toml", "poll = 1", 'poll = 1\nqueue = "nowhere"')
    done = batch.cli()
    assert "invalid partition" in done.stderr
    assert "Traceback" not in done.stderr


RANKS = """
rank = os.environ.get("PMI_RANK") or os.environ["SLURM_PROCID"]
ending = []
def take(*_):
    note(f"signal to {rank}")
    ending.append(1)
signal.signal(signal.SIGTERM, take)
signal.signal(signal.SIGUSR1, take)
note("ready")
while open(os.environ["DIARY"]).read().count(json.dumps(["ready", a])[:-1]) < 2:
    time.sleep(0.05)
with open("trace.csv" if rank == "0" else os.devnull, "a", buffering=1) as out:
    out.write("t,y\\n")
    for t in range(10**6):
        out.write(f"{t},{sample(t)}\\n")
        time.sleep(0.005)
        if ending:
            break
time.sleep(1)
note(f"checkpoint of {rank}")
"""


@pytest.mark.parametrize("number", ["TERM", "USR1"])
@pytest.mark.parametrize(
    "launcher", ["srun --exact -N 2 -n 2", "mpirun -launcher fork -hosts localhost -n 2"]
)
def test_each_rank_gets_the_stop_signal_once_and_has_time_for_its_checkpoint(project, launcher, number):
    need("MPI", (BIN / "mpirun").exists())
    model = f'launcher = "{launcher}"\nstop_signal = "{number}"'
    project.program(RANKS, outputs=TRACE, model=model, stop="rtol = 0.02\nmax_time = 1e5", runs=4)
    log = sbatch(project.folder, "-N", "2", "-n", "4", "--wrap", "fewruns run study.toml")
    assert "4 runs (4 ok)" in log
    for event in ("signal to 0", "signal to 1", "checkpoint of 0", "checkpoint of 1"):
        assert list(project.counts(event).values()) == [1] * 4, event
