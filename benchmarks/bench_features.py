"""Each feature from start to exit, through the command line and through Python, at two sizes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness  # isort: skip
import numpy as np
import pandas as pd
from harness import python, row
from scipy.signal import lfilter

import fewruns as fr
from fewruns import tokamak as tk
from fewruns.tokamak import cpo

DATA = harness.REFERENCE / "data"
FIT_GEM = [
    *("fit", DATA / "gem/gem_new_baseline.csv", "--inputs", "te_value,ti_value,te_ddrho,ti_ddrho"),
    *("--output", "ti_transp_flux", "--sem", "ti_transp_flux_stem"),
]
MODEL = """import numpy as np
def f(x):
    return np.log(2 + x[0] + x[1] * x[2]) * np.cos(x[3]) + 0.02 * x.sum()
"""


def command(*words, **environment):
    def call():
        done = subprocess.run(
            [sys.executable, "-m", "fewruns", *map(str, words)],
            capture_output=True,
            env=os.environ | environment,
        )
        assert done.returncode in (0, 3), done.stderr

    return call


def against_pandas():
    """command on real files; seconds; over the time to import pandas"""
    if DATA.exists():
        calls = {
            "import pandas": python("-c", "import pandas"),
            "trace, CGYRO": command("trace", DATA / "traces/cgyro/output_nu0_05.csv", "-c", "Q_D/Q_GBD"),
            "trace, OpenFOAM": command("trace", DATA / "traces/openfoam/forceCoeffs.dat", "-c", "Cd"),
            "trace, LAMMPS": command("trace", DATA / "traces/lammps/water300.log.lammps", "-c", "Temp"),
            "fit, a tube of GEM": command(*FIT_GEM, "--where", "ft=5"),
            "fit, all 648 rows": command(*FIT_GEM),
        }
        times = harness.side_by_side(list(calls.values()), 7)
        for name, seconds in zip(calls, times, strict=True):
            row(name, seconds, seconds / times[0])


def first_use():
    """command; seconds that compiling adds"""
    with tempfile.TemporaryDirectory() as folder:
        commands = {"demo": lambda into: ["run", harness.ROOT / "examples/turbulence", "--folder", into]}
        commands |= {"fit": lambda _: [*FIT_GEM, "--where", "ft=5"]} if DATA.exists() else {}
        for name, words in commands.items():
            cold, warm = (
                harness.timed(command(*words(f"{folder}/{turn}"), NUMBA_CACHE_DIR=f"{folder}/{name}"))[1]
                for turn in range(2)
            )
            row(name, cold - warm)


def features(folder, times):
    """Yield each feature's name, its usual size, a command, and the same in Python."""
    rng, scope = np.random.default_rng(7), {}
    exec(MODEL, scope)
    (folder / "model.py").write_text(MODEL)

    flux = 5 + lfilter([1], [1, -0.97], rng.gamma(2, 1, 100_000 * times))
    np.savetxt(trace := folder / "flux.dat", np.column_stack([np.arange(len(flux)), flux]), header="t Q")
    yield "trace", "100,000 rows", command("trace", trace), lambda: fr.estimate_mean(flux)

    def table(name, count):
        frame = pd.DataFrame(rng.random((count, 6)), columns=list("abcdef"))
        frame.assign(y=[*map(scope["f"], frame.to_numpy())]).to_csv(folder / name, index=False)
        return frame, folder / name

    runs, fitted = table("runs.csv", 100 * times)[1], folder / "fitted"
    words = ["--inputs", "a,b,c,d,e,f", "--output", "y", "--folder", fitted]
    yield "fit", "100 runs", command("fit", runs, *words), lambda: fr.fit(runs, list("abcdef"), ["y"])
    yield "report", "of those", command("report", fitted), lambda: fr.write_report(fr.read_result(fitted))
    saved, (points, path) = fitted / "surrogates/y.npz", table("points.csv", 10_000 * times)
    yield "predict", "10,000 points", command("predict", saved, path), lambda: fr.load(saved).interval(points)
    yield (
        "suggest",
        "8 points",
        command("suggest", saved, "--count", 8 * times),
        lambda: fr.suggest(fr.load(saved), 8 * times),
    )

    for method, size, count, usual in (
        ("sample", 6, 100 * times, "100 runs"),
        ("adaptive", 6, 40 * times, "40 runs"),
        ("reduce", 8 * times, 60, "8 inputs"),
    ):
        (study := folder / f"{method}.toml").write_text(
            f'folder = "{method}"\n[inputs]\nx = {{ dist = "uniform", low = 0, high = 1, size = {size} }}\n'
            f'[model]\npython = "model:f"\n[method]\nname = "{method}"\nruns = {count}\n'
        )
        yield (
            method,
            usual,
            command("run", study),
            fr.read_study(study, folder=folder / f"{method}-python").run,
        )
    yield (
        "status",
        "100 runs",
        command("status", folder / "sample.toml"),
        fr.read_study(folder / "sample.toml").status,
    )

    def guarded():
        fast = fr.Guarded(lambda a, b: np.sin(4 * a) * np.exp(b))
        return [fast(a=a, b=b) for a, b in rng.random((1000 * times, 2))]

    yield "Guarded", "1,000 calls", None, guarded
    shot, steps = tk.asdex_upgrade(), 0.005 * times
    words = ["tokamak", "--in-time", steps, "--folder", folder / "loop"]
    yield (
        "the loop in time",
        "5 ms",
        python("-m", "fewruns", *words),
        lambda: tk.Loop(shot).run(steps).average(),
    )
    content = {"values": [{"flux": rng.random(400), "flag": 1} for _ in range(100 * times)]}
    yield "CPO, out and in", "0.8 MB", None, lambda: (cpo.write(content, trace, kind="big"), cpo.read(trace))


def sizes():
    """feature, usual size; seconds by the command at that and ten times that; then in Python, once warm"""
    found = {}
    for times in (1, 1, 10):
        with tempfile.TemporaryDirectory() as folder:
            for name, usual, *calls in features(Path(folder), times):
                found.setdefault((name, usual), {})[times] = [
                    harness.timed(each)[1] if each else "" for each in calls
                ]
    for names, seconds in found.items():
        row(*names, *(seconds[times][way] for way in range(2) for times in (1, 10)))


if __name__ == "__main__":
    harness.main(against_pandas, first_use, sizes)
