"""Write version1.tar.xz: small studies, with what commit 4cda611 stored for them.

Run it with that commit's `src` first on PYTHONPATH. Each model adds a line to the file that the variable
LAUNCHES names whenever it starts.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

import fewruns as fr

MODELS = """
import os

import numpy as np

import fewruns as fr


def launched(*point):
    with open(os.environ["LAUNCHES"], "a") as file:
        print(*point, file=file)


def traces(a, b, seed):
    launched(a, b, seed)
    rng = np.random.default_rng(seed)
    for first in range(0, 10**6, 20):
        yield {"time": first + np.arange(1.0, 21), "Q": (a + 2 * b + rng.normal(0, 0.5, 20)).round(2)}


def vectors(a, b):
    launched(a, b)
    return {"Q": a, "Q_sem": 0.01 * b, "T": fr.Output([a, a * b, 1], sem=0.001, bias=[0.1, 0, 0])}


def smooth(a, b):
    launched(a, b)
    return np.exp(a) + b * b


def lopsided(a, b):
    launched(a, b)
    return np.sin(2 * a) + 1e-5 * b


def fluxes(Te, Ti, dTe, dTi):
    launched(Te, Ti, dTe, dTi)
    drive = (Te / 1000) ** 2.5 * max(-dTi / Ti - 1, 0)
    return {"Qi": 40 * drive, "Qe": 15 * drive * (dTe / Te) / (dTi / Ti)}


def last(folder):
    return float((folder / "last").read_text())
"""
# Each start adds 100 samples about a + 2 b.
CHUNKS = """
echo "$@" >> "$LAUNCHES"
first=$(cat checkpoint 2> /dev/null || echo 0)
awk -v a=$1 -v b=$2 -v first=$first 'BEGIN {
    if (!first) print "t,Q,R"
    for (t = first + 1; t <= first + 100; t++) {
        noise = sin(t * t * 12.9898 + a) * 43758.5453; noise -= int(noise)
        printf "%d,%.3f,%.3f\\n", t, a + 2 * b + noise, a - noise
    }
}' >> trace.csv
echo $((first + 100)) > checkpoint
echo $2 > last
echo "y = $1"
echo "z = -$1"
"""
# It settles on its first argument, and writes to a new file after each restart.
STEADY = """
echo "$@" >> "$LAUNCHES"
if [ -e checkpoint ]; then echo "p = $1" > p.1; exit; fi
echo "p = 0" > p.0
touch checkpoint
[ -e "$LAUNCHES.go" ] || sleep 600
echo "p = $1" > p.0
"""
UNIFORM = '{ dist = "uniform", low = 1, high = 2 }'
INPUTS = f"compute.workers = 0\ninputs.a = {UNIFORM}\ninputs.b = {UNIFORM}\n"
STUDIES = {
    "traces": 'model.python = "models:traces"\nstop = { rtol = 0.02, max_time = 400 }\n'
    'method = { name = "sample", runs = 4 }',
    "vectors": 'model.python = "models:vectors"\nmethod = { name = "quadrature", order = 2 }',
    "adaptive": 'model.python = "models:smooth"\nmethod = { runs = 10 }',
    "reduce": 'model.python = "models:lopsided"\nmethod = { name = "reduce", tolerance = 0.02, runs = 16 }',
    "program": 'model.command = "sh chunks.sh {{ a }} {{ b }}"\nmodel.files = ["chunks.sh"]\n'
    'model.restart = "sh chunks.sh {{ a }} {{ b }}"\nmodel.live = false\n'
    'stop = { rtol = 0.01, max_time = 400 }\nmethod = { name = "sample", runs = 4 }\n[outputs]\n'
    'Q = { file = "trace.csv", column = "Q", time = "t" }\ny = { key = "y" }\n'
    'last = { reader = "models:last" }\n',
}
STALE = (
    'model.command = "sh steady.sh {{ a }} {{ b }}"\nmodel.restart = "sh steady.sh {{ a }} {{ b }}"\n'
    'model.files = ["steady.sh"]\nmethod = { name = "sample", runs = 4 }\n'
    'outputs.p = { file = "p.0", key = "p" }\n'
)
PLASMA = "".join(f"inputs.{name} = {UNIFORM}\n" for name in ("Te", "Ti", "dTe", "dTi"))
FEWRUNS = [sys.executable, "-m", "fewruns"]


def found(result):
    return {
        "runs": result.runs.to_frame().drop(columns="reason").to_dict("list"),
        "statistics": {name: each.to_dict() for name, each in result.statistics.items()},
    }


def wrong_answers():
    """Make the two folders whose stored answer is wrong."""
    for value in (1, 100):
        text = INPUTS.replace(f"a = {UNIFORM}", f"a = {value / 50}") + STUDIES["adaptive"]
        Path("constant.toml").write_text(f'folder = "constant"\n{text}')
        fr.read_study("constant.toml").run()
    Path("stale.toml").write_text('folder = "stale"\n' + INPUTS.replace("= 0", "= 1") + STALE)
    driver = subprocess.Popen([*FEWRUNS, "run", "stale.toml"])
    while not Path("stale/runs/0001/checkpoint").exists():
        time.sleep(0.1)
    driver.send_signal(signal.SIGTERM)
    driver.wait()
    Path(os.environ["LAUNCHES"] + ".go").touch()
    time.sleep(2)  # the archive keeps times to the second
    fr.read_study("stale.toml").run()


def surrogates():
    inputs = fr.Inputs({"a": fr.Uniform(1, 2), "b": fr.Normal(1, 0.2)})
    x, grid, new = inputs.sample(16), inputs.grid(2)[0], inputs.sample(3, seed=1)
    y = np.exp(2 * x[:, 0]) * x[:, 1]
    fits = {
        "gp": fr.fit_gp(x, y, inputs=inputs, warp="none"),
        "warped": fr.fit_gp(x, y, inputs=inputs, sem=0.01 * y, warp="sqrt"),
        "paper": fr.fit_gp(x, y, inputs=inputs, kernel="paper"),
        "bayes": fr.fit_pce(x, y, inputs=inputs),
        "lars": fr.fit_pce(x, y, inputs=inputs, method="lars"),
        "projection": fr.fit_pce(grid, np.exp(grid[:, 0]) * grid[:, 1], inputs=inputs, method="projection"),
        "stack": fr.fit_gp(x, np.column_stack([y, x[:, 0]]), inputs=inputs),
        "reduced": fr.load("reduce/surrogates/y.npz"),
    }
    Path("surrogates").mkdir()
    for name, each in fits.items():
        each.save(f"surrogates/{name}.npz")
    return {
        name: {"x": new.tolist(), "mean": each.predict(new).tolist(), "runs": len(each.parts[0].data)}
        for name, each in fits.items()
    }


def make():
    for name, text in {"models.py": MODELS, "chunks.sh": CHUNKS, "steady.sh": STEADY}.items():
        Path(name).write_text(text)
    expected = {}
    for name, text in STUDIES.items():
        Path(f"{name}.toml").write_text(f'folder = "{name}"\n{INPUTS}{text}')
        expected[name] = found(fr.read_study(f"{name}.toml").run())
    x = fr.Inputs({"x": fr.Uniform(1, 2, size=2)}).sample(12).T
    table = {"a": x[0], "b": x[1], "y": np.append(np.nan, (x[0] * x[1])[1:]), "error": np.full(12, 0.01)}
    expected["fit"] = found(fr.fit(table, ["a", "b"], "y", sem="error", folder="fit"))
    Path("fluxes.toml").write_text(f'{PLASMA}model.python = "models:fluxes"\ncompute.workers = 0\n')
    words = ["tokamak", "--model", "fluxes.toml", "--tubes", "0.4,0.7", "--folder", "tokamak"]
    subprocess.run([*FEWRUNS, *words], check=True)
    wrong_answers()
    Path("expected.json").write_text(json.dumps({"results": expected, "surrogates": surrogates()}))


def kept(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if member.issym() or member.name.endswith((".html", ".png", "__pycache__")) else member


if __name__ == "__main__":
    assert fr.__version__ == "0.2.0"
    archive = Path(__file__).resolve().with_name("version1.tar.xz")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LAUNCHES"] = f"{scratch}/launches"
        Path(scratch, "studies").mkdir()
        os.chdir(Path(scratch, "studies"))
        make()
        for launch in Path().rglob("launch.json"):
            times = launch.stat()
            launch.write_text(launch.read_text().replace(f'"{socket.gethostname()}"', '"node"'))
            os.utime(launch, (times.st_atime, times.st_mtime))
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(".", filter=kept)
