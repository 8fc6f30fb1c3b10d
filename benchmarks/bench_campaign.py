"""Our own time: starting up, supervising runs, stopping them, and resuming."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import harness  # isort: skip
import numpy as np
from harness import python, row

import fewruns as fr

INPUTS = {"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1)}


def start_up():
    """command; seconds; over the time to import NumPy"""
    commands = {
        "import numpy": ["-c", "import numpy"],
        "import fewruns": ["-c", "import fewruns"],
        "fewruns --help": ["-m", "fewruns", "--help"],
    }
    times = harness.side_by_side([python(*words) for words in commands.values()], 9)
    for name, seconds in zip(commands, times, strict=True):
        row(name, seconds, seconds / times[0])


def demo():
    """seconds for the demo's study; peak megabytes of its largest process"""
    with tempfile.TemporaryDirectory() as folder:
        run = [
            sys.executable,
            "-m",
            "fewruns",
            "run",
            str(harness.ROOT / "examples/turbulence"),
            "--folder",
            folder,
        ]
        code = (
            f"import resource, subprocess; subprocess.run({run}, capture_output=True, check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        done, seconds = harness.timed(python("-c", code))
        row(seconds, int(done.stdout) / 1024)


def overhead():
    """milliseconds a run, one at a time: ours, a bare subprocess, the difference"""
    with tempfile.TemporaryDirectory(dir=harness.ROOT) as folder:  # a real disk, which is synced

        def study():
            shutil.rmtree(f"{folder}/results", ignore_errors=True)
            program = fr.Program("/bin/echo {{ a }} {{ b }}", outputs={"y": {"pattern": r"(\S+) "}})
            fr.Study(
                program, INPUTS, method=fr.Sample(500, surrogate="pce"), folder=f"{folder}/results", workers=1
            ).run()

        times = harness.side_by_side(
            [study, lambda: [subprocess.run(["/bin/echo", "0.5"], capture_output=True) for _ in range(500)]],
            3,
        )
    row(2 * times[0], 2 * times[1], 2 * (times[0] - times[1]))


CLOCK = """
import random, sys, time
random.seed(sys.argv[1]); began = time.time()
print("t y")
while True:
    print(time.time() - began, random.gauss(10, 1), flush=True); time.sleep(0.002)
"""


def stopping():
    """seconds that a run lasts; the most that one goes on after the sample at which it converged"""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "clock.py").write_text(CLOCK)
        program = fr.Program(
            [sys.executable, "clock.py", "{{ a }}{{ b }}"],
            files=["clock.py"],
            outputs={"y": {"column": "y", "time": "t"}},
            directory=folder,
        )
        runs = (
            fr.Study(
                program,
                INPUTS,
                method=fr.Sample(6),
                stop=fr.StopRule(rtol=0.0025, max_time=100),
                folder=f"{folder}/results",
            )
            .run()
            .runs
        )
    row(
        np.median([run.simulated_time for run in runs]),
        max(run.simulated_time - run.estimates["y"].length for run in runs),
    )


def resuming():
    """for a finished store of 10,000 runs: seconds until it is loaded, and until `fewruns run` has exited"""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.py").write_text("def model(a, b):\n    return a * b + b\n")
        uniform = '{ dist = "uniform", low = 0, high = 1 }'
        text = (
            f'inputs.a = {uniform}\ninputs.b = {uniform}\nmodel.python = "model:model"\nmethod = '
            f'{{ name = "sample", runs = 10000 }}'
        )
        (Path(folder) / "study.toml").write_text(text)
        fr.read_study(folder).run()
        row(
            harness.timed(fr.read_study(folder).status, 3)[1],
            harness.timed(python("-m", "fewruns", "run", folder), 3)[1],
        )


if __name__ == "__main__":
    harness.main(start_up, demo, overhead, stopping, resuming)
