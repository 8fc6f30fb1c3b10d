"""Our own time: starting up, supervising runs, stopping them, and resuming."""

import gc
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import harness  # isort: skip
import numpy as np
from harness import python, row

import fewruns as fr
from fewruns.campaign.engines import Compute
from fewruns.campaign.session import Session
from fewruns.report import progress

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
    """`fewruns run` on a finished store of 10,000 runs: seconds, those of version 0.2.0, and their ratio"""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.py").write_text("def model(a, b):\n    return a * b + b\n")
        uniform = '{ dist = "uniform", low = 0, high = 1 }'
        text = (
            f'inputs.a = {uniform}\ninputs.b = {uniform}\nmodel.python = "model:model"\nmethod = '
            f'{{ name = "sample", runs = 10000 }}'
        )
        (Path(folder) / "study.toml").write_text(text)
        run = [sys.executable, "-m", "fewruns", "run", folder, "--folder"]
        calls = [
            partial(subprocess.run, [*run, f"{folder}/{name}"], env=env, capture_output=True, check=True)
            for name, env in {"now": None, "then": harness.released(folder)}.items()
        ]
        now, then = harness.side_by_side(calls)
    row(now, then, now / then)


WRITER = """
echo "y = $1"; seq -f 'step %g done' 40; echo "z = $2"
printf '{"y": %s, "z": %s}' $1 $2 > out.json
awk -v a=$1 -v b=$2 'BEGIN {
    print "x,y,z"; for (i = 0; i < 200; i++) print i "," a * i "," b * i
}' > table.csv
"""
BARE = {
    "a key in JSON": (
        {"file": "out.json", "key": "z"},
        lambda run: json.loads((run / "out.json").read_text())["z"],
    ),
    "a line of a log": (
        {"key": "z"},
        lambda run: float(re.findall(r"z = (\S+)", (run / "stdout.log").read_text())[-1]),
    ),
    "a column": (
        {"file": "table.csv", "column": "z"},
        lambda run: np.loadtxt(run / "table.csv", delimiter=",", skiprows=1)[:, 2],
    ),
}


def reading_again():
    """one more output from 1,000 run folders; milliseconds that it adds; those of a bare loop; their ratio"""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "writer.sh").write_text(WRITER)
        results, inputs = Path(folder, "results"), fr.Inputs(INPUTS)

        def program(**more):
            outputs = {"y": {"key": "y"}, **more}
            return fr.Program(
                "sh writer.sh {{ a }} {{ b }}", files=["writer.sh"], outputs=outputs, directory=folder
            )

        def opened(session):
            (results / "readings.json").unlink(missing_ok=True)
            gc.collect()
            with session.claimed(inputs, rule=None, seed=0):
                pass

        fr.Study(program(), inputs, method=fr.Sample(1000, surrogate="pce"), folder=results).run()
        for name, (source, bare) in BARE.items():
            sessions = [Session(each, results, Compute()) for each in (program(), program(z=source))]
            loop = lambda: [bare(run) for run in sorted((results / "runs").iterdir())]  # noqa: B023, E731
            without, with_it, alone = harness.side_by_side(
                [*(partial(opened, s) for s in sessions), loop], 21
            )
            row(name, 1e3 * (with_it - without), 1e3 * alone, (with_it - without) / alone)


SLEEPER = """date +%s.%N > began
sleep $(awk "BEGIN { print 30 + 30 * $1 }")
awk "BEGIN { print sin(6 * $1) + 7 * sin(6 * $2)^2 }"
date +%s.%N > ended
"""


def many_workers():
    """method; busy share of 256 workers, up to the last start; stated over true time left: least, most"""
    for method in (fr.Sample(1280, surrogate="pce"), fr.Adaptive(runs=1280, surrogate="pce")):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "run.sh").write_text(SLEEPER)
            program = fr.Program(
                "sh run.sh {{ a }} {{ b }}", files=["run.sh"], outputs={"y": {}}, directory=folder
            )
            forecast, stated = progress._Forecast(), []

            def observe(now, forecast=forecast, stated=stated):
                stated.append((time.time(), forecast.seconds_left(now)))

            with mock.patch(
                "fewruns.study.study.progress_display", lambda _, observe=observe: nullcontext(observe)
            ):
                fr.Study(program, INPUTS, method=method, folder=f"{folder}/results", workers=256).run()
            began, ended = (
                np.array(
                    [float(path.read_text()) for path in sorted(Path(folder).glob(f"results/runs/*/{name}"))]
                )
                for name in ("began", "ended")
            )
        first, last, end = began.min(), began.max(), ended.max()
        busy = (np.minimum(ended, last) - began).sum() / (256 * (last - first))
        ratios = [
            left / (end - at)
            for at, left in stated
            if left is not None and 0.1 < (at - first) / (end - first) < 0.9
        ]
        row(type(method).__name__, busy, min(ratios), max(ratios))


if __name__ == "__main__":
    harness.main(start_up, demo, overhead, stopping, resuming, reading_again, many_workers)
