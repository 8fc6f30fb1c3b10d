"""PBS and LSF as their manuals describe them. These are mocks, which run each job at once."""

import os
import sys

import pytest

import fewruns as fr

MOCK = """
import json, os, subprocess, sys
command, words, spool = os.path.basename(sys.argv[0]), sys.argv[1:], os.path.dirname(sys.argv[0])
if command in ("qsub", "bsub"):
    script, job = open(words[0]).read() if command == "qsub" else sys.stdin.read(), str(os.getpid())
    is_first = not os.path.exists(f"{spool}/script")
    open(f"{spool}/script", "w").write(script)
    if not is_first:  # that one is lost, as if an operator had killed it
        subprocess.run(["bash", "-c", script], env=os.environ | {"PBS_JOBID": job, "LSB_JOBID": job}, cwd="/")
    print(job if command == "qsub" else f"Job <{job}> is submitted to queue <long>.")
elif command == "qstat":
    print(json.dumps({"Jobs": {job: {"job_state": "F", "Exit_status": 271} for job in words[4:]}}))
elif command == "bjobs":
    ended = {"STAT": "EXIT", "EXIT_REASON": "TERM_ADMIN: job killed", "KILL_REASON": "", "SUSPEND_REASON": ""}
    print(json.dumps({"RECORDS": [{"JOBID": job, **ended} for job in words[4:]]}))
else:
    sys.exit("qdel: Job has finished" if command == "qdel" else "Job has already finished")
"""
BATCH = (
    'time = "90m"\nnodes = 2\ntasks = 8\nthreads = 3\ngpus = 1\nqueue = "long"\naccount = "p1"\npoll = 0.2'
)
DIRECTIVES = {
    "pbs": ["-l select=2:ncpus=12:mpiprocs=4:ompthreads=3:ngpus=4", "-l walltime=1:30:0", "-q long", "-A p1"],
    "lsf": ["-n 8", '-R "span[ptile=4] affinity[core(3)]"', "-gpu num=1/task", "-W 1:30", '-P "p1"'],
}


@pytest.mark.parametrize("system", DIRECTIVES)
def test_a_study_runs_in_a_folder_with_blanks_and_a_lost_job_is_submitted_again(
    project, tmp_path, monkeypatch, system
):
    (mocks := tmp_path / "bin").mkdir()
    for command in ("qsub", "qstat", "qdel", "bsub", "bjobs", "bkill"):
        (mocks / command).write_text(f"#!{sys.executable} -S{MOCK}")
        (mocks / command).chmod(0o755)
    monkeypatch.setenv("PATH", f"{mocks}:{os.environ['PATH']}")
    project.program("answer(a + float(os.environ['LOADED']))", runs=4)
    setup = 'setup = "export LOADED=7"'
    project.edit("study.toml", "[compute]\nworkers = 2", f'[batch]\nsystem = "{system}"\n{BATCH}\n{setup}')
    runs = fr.read_study(project.folder.rename(tmp_path / "my case")).run().runs
    assert runs.y("y") == pytest.approx(runs.x[:, 0] + 7)
    assert "LOADED" not in (tmp_path / "my case/results/result.json").read_text()
    assert list(project.counts("start").values()) == [1] * 4
    script = (mocks / "script").read_text()
    assert [line for line in DIRECTIVES[system] if f" {line}\n" not in script] == []
    assert "-nnodes" not in script
