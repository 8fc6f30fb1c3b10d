"""A signal that reaches each process of a program once, also behind a launcher of parallel ranks.

`mpirun` passes a signal on to its ranks, so they must not get it from us too. `srun` turns most signals
into KILL, so Slurm is asked to signal the job step instead.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import socket
import subprocess
from collections.abc import Sequence

import psutil

_MPI_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun")
_STEP = re.compile(r"StepId=(\S+).*?SrunHost:Pid=([^:\s]+):(\d+)")
_PATIENCE = 20.0  # seconds that Slurm's commands get


def send(processes: Sequence[psutil.Process], number: signal.Signals) -> None:
    """Signal a program, of which these are the processes on this node."""
    spared: set[psutil.Process] = set()
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            # A script has its interpreter's name, and Hydra starts its own ranks through srun.
            name = "" if process in spared else process.name()
            is_script = name and process.exe().endswith("sh")
            if name.startswith(_MPI_LAUNCHERS) and not is_script:
                spared.update(process.children(recursive=True), _in_steps(processes))
            elif name == "srun" and _signal_step(process, number):
                spared.update([process], process.children(), _in_steps(processes))
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            if process not in spared or number == signal.SIGKILL:
                process.send_signal(number)


def is_job_ending() -> bool:
    """Say whether Slurm is ending the job that we are in, and so has sent TERM to all its processes."""
    job = os.environ.get("SLURM_JOB_ID")
    return bool(job) and "COMPLETING" in _slurm("squeue", "--noheader", "--format=%T", f"--jobs={job}")


def _in_steps(processes: Sequence[psutil.Process]) -> list[psutil.Process]:
    """Return the processes that Slurm has started as ranks. They are no children of their launcher."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get("SLURM_STEP_ID") != os.environ.get("SLURM_STEP_ID"):
                found.append(process)
    return found


def _signal_step(srun: psutil.Process, number: signal.Signals) -> bool:
    """Have Slurm signal the step of an srun, and say whether it has one yet."""
    job, here = os.environ.get("SLURM_JOB_ID"), socket.gethostname().partition(".")[0]
    for step, host, pid in _STEP.findall(
        _slurm("scontrol", "--oneliner", "show", "step", *filter(None, [job]))
    ):
        if (host.partition(".")[0], int(pid)) == (here, srun.pid):
            _slurm("scancel", f"--signal={number.name.removeprefix('SIG')}", step)
            return True
    return False


def _slurm(*words: str) -> str:
    try:
        return subprocess.run(words, capture_output=True, text=True, timeout=_PATIENCE, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
