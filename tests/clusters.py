"""What the tests of real cluster software share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from projects import wait_for

BIN = Path(sys.executable).parent


def need(what, present):
    if not present:
        (pytest.fail if os.environ.get("FEWRUNS_REQUIRE_CLUSTER") else pytest.skip)(f"{what} is not here")


def sbatch(folder, *words, **environment):
    need("the private Slurm", os.environ.get("INSIDE_SLURM_NAMESPACE"))
    environment |= {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "UCX_TLS": "self,sm",
        "FI_PROVIDER": "shm",
        "SBATCH_TIMELIMIT": "5",
    }
    subprocess.run(["sbatch", *words], cwd=folder, env=os.environ | environment, check=True)
    wait_for(lambda: not subprocess.run(["squeue", "-h"], capture_output=True).stdout, 280)
    return "".join(path.read_text() for path in sorted(folder.glob("slurm-*.out")))
