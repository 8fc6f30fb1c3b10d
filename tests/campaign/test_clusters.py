"""Real Slurm, MPI, Dask and LAMMPS. Slurm is the private one of .ci/with-slurm, never a site's own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from clusters import BIN, need, sbatch
from projects import cli

import fewruns as fr


@pytest.mark.cluster
@pytest.mark.parametrize("how", ['stop_file = "STOP"', ""], ids=["stop file", "signal"])
def test_mpi_runs_across_two_nodes_are_stopped_on_convergence(project, how):
    need("MPI", (BIN / "mpicc").exists())
    subprocess.run(
        [BIN / "mpicc", Path(__file__).with_name("ring.c"), "-o", project.folder / "ring"], check=True
    )
    study = f"""
        inputs.level = {{ dist = "uniform", low = 4, high = 6 }}
        outputs.y = {{ column = "y", time = "t" }}
        stop = {{ rtol = 0.02, max_time = 1e6 }}
        method = {{ name = "sample", runs = 4 }}
        compute.workers = 2
        [model]
        command = "./ring {{{{ level }}}} {{{{ seed }}}}"
        files = ["ring"]
        launcher = "srun --exact -N 2 -n 2"
        timeout = "2m"
        {how}
    """
    project.write("study.toml", study)
    log = sbatch(
        project.folder, "-N", "2", "-n", "4", "--wrap", "fewruns run study.toml; squeue -h -s -o step=%j"
    )
    assert "4 runs (4 ok)" in log
    assert "step=ring" not in log
    mean = json.loads((project.results / "result.json").read_text())["statistics"]["y"]["mean"]
    assert mean["value"] == pytest.approx(5, abs=0.3)
    assert {
        line.split()[-1]
        for line in (project.results / "runs/0001/stderr.log").read_text().splitlines()
        if line.startswith("rank")
    } == {"n1", "n2"}


@pytest.mark.cluster
def test_the_job_script_resubmits_itself_until_the_study_is_done(project):
    assert cli("init", "external", project.folder).returncode == 0
    project.edit("study.toml", '# launcher = "srun --exact -n 64"', 'launcher = "srun --exact -N 1 -n 1"')
    project.edit("study.toml", "runs = 16", "runs = 8")
    project.edit("study.toml", "rtol = 0.01", "rtol = 0.003")
    log = sbatch(project.folder, "job.sh", WALLTIME="3s")
    assert "unfinished" in log
    assert json.loads((project.results / "result.json").read_text())["runs"]["failed"] == 0


@pytest.mark.cluster
def test_lammps_runs_are_stopped_on_convergence(project):
    need("LAMMPS", shutil.which("lmp"))
    assert cli("init", "lammps", project.folder).returncode == 0
    project.edit("study.toml", "runs = 12", "runs = 6")
    project.edit("study.toml", "rtol = 0.01", "rtol = 0.02")
    result = project.run()
    assert result.runs.counts["ok"] == 6
    assert result.simulated_time < 6 * 100_000
    # The first run again, by hand and to a fixed end.
    first = project.results / "runs" / "0001"
    project.write("in.lj", (first / "in.lj").read_text().replace("1000000", "20000"))
    alone = os.environ | {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self"}
    screen = subprocess.run(
        ["lmp", "-in", "in.lj"], cwd=project.folder, env=alone, capture_output=True, text=True
    ).stdout
    pressures = [
        float(row.split()[2])
        for row in screen.partition("Press")[2].partition("Loop time")[0].splitlines()[200:]
    ]
    assert result.runs.y("pressure")[0] == pytest.approx(sum(pressures) / len(pressures), rel=0.06)


def test_a_dask_cluster_carries_the_runs_and_an_input_that_kills_its_worker_is_one_failure(project):
    from distributed import LocalCluster

    # The HTTP servers have addresses of their own, which default to every interface.
    quiet = {
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, **quiet) as cluster:
        rest = f'[method]\nname = "sample"\nruns = 8\n[compute]\nscheduler = "{cluster.scheduler_address}"'
        project.function(
            "def model(a, b):\n    note('start', os.getppid(), b)\n"
            "    return a + 2 * b if a < 1.875 else os._exit(1)",
            rest=rest,
        )
        result = fr.read_study(project.folder).run()
        workers = {worker.pid for worker in cluster.workers.values()}
        sockets = [each for pid in (os.getpid(), *workers) for each in psutil.Process(pid).net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert result.statistics["y"].mean.value == pytest.approx(4.5, abs=0.01)
    assert (result.runs.counts["ok"], result.runs.counts["failed"]) == (7, 1)
    assert {parent for _, parent, *_ in project.entries()} <= workers
