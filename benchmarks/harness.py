"""What the benchmarks share. Import it first: it holds BLAS to one thread, for us and the peers."""

import os

for _library in ("OMP", "OPENBLAS", "MKL", "RAYON"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"

import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

warnings.simplefilter("ignore")
ROOT = Path(__file__).parents[1]
# Real data and prototypes that are not part of the project. A part that needs them is skipped without.
REFERENCE = ROOT.parent / "shared"


def timed(call, repeats=1):
    """Return a call's last result, and the median of its wall times."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return result, statistics.median(times)


def side_by_side(calls, repeats=5):
    """Return the median time of each call. They take turns, so that all meet the same noise."""
    rounds = [[timed(call)[1] for call in calls] for _ in range(repeats + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def python(*words):
    """Return a call that runs Python to its end."""
    return lambda: subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)


def peak_megabytes(code, interpreter=sys.executable):
    """Return what a script prints, and its peak memory."""
    tail = "\nprint([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
    *printed, peak = subprocess.run(
        [interpreter, "-c", code + tail],
        capture_output=True,
        text=True,
        check=True,
        cwd=Path(__file__).parent,
    ).stdout.split()
    return printed, int(peak) / 1024


def row(*cells):
    """Print a row of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def main(*parts):
    """Run the parts that the command line names, or all."""
    for part in parts:
        if len(sys.argv) == 1 or part.__name__ in sys.argv:
            print(f"\n{part.__name__}: {part.__doc__}", flush=True)
            part()


def released(folder):
    """Return the environment of a process that runs commit 4cda611, which is unpacked into this folder."""
    archive = subprocess.run(["git", "archive", "4cda611", "src"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return os.environ | {"PYTHONPATH": f"{folder}/src"}
