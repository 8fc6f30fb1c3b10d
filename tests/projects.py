"""A user's folder with a study in it, and the command line run on it."""

import contextlib
import json
import subprocess
import sys
import textwrap
import time
from collections import Counter

import psutil

import fewruns as fr

FEWRUNS = [sys.executable, "-m", "fewruns"]

# The start of each test program: its inputs, and a diary shared by all runs.
PREAMBLE = """
import json, os, random, signal, sys, time
given = json.load(open("in.json"))
a, b, seed = given["a"], given["b"], given["seed"]
def note(event):
    with open(os.environ["DIARY"], "a") as diary:
        diary.write(json.dumps([event, a, b, os.getpid()]) + "\\n")
def answer(y=None):
    with open("out.json", "w") as out:
        json.dump({"y": a + 2 * b if y is None else y}, out)
def sample(t):
    return a + 2 * b + random.Random(seed * 100003 + t).gauss(0, 0.5)
note("start")
"""
INPUTS = """
[inputs]
a = { dist = "uniform", low = 1, high = 2 }
b = { dist = "uniform", low = 1, high = 2 }
"""
NUMBER = 'y = { file = "out.json", key = "y" }'
TRACE = 'y = { file = "trace.csv", column = "y", time = "t" }'


def cli(*words, **options):
    return subprocess.run(
        [*FEWRUNS, *map(str, words)], capture_output=True, text=True, timeout=120, **options
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Project:
    def __init__(self, folder):
        self.folder, self.diary = folder, folder.parent / "diary"
        self._drivers = []
        folder.mkdir()

    @property
    def results(self):
        return self.folder / "results"

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))
        return self.folder / name

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def program(
        self, body, *, outputs=NUMBER, model="", runs=6, stop="", method=None, workers=2, restart=False
    ):
        """Make a study of a Python script that is run as an external program."""
        self.write("sim.py", PREAMBLE + textwrap.dedent(body))
        self.write("in.json", '{"a": {{ a }}, "b": {{ b }}, "seed": {{ seed }} }')
        command = f"{sys.executable} -S -E sim.py"
        lines = [
            INPUTS,
            f'[model]\ncommand = "{command}"\ntemplates = ["in.json"]\nfiles = ["sim.py"]',
            f'environment = {{ DIARY = "{self.diary}" }}',
            f'restart = "{command} again"' if restart else "",
            model,
            f"[outputs]\n{outputs}",
            stop and f"[stop]\n{stop}",
            f"[method]\n{method}"
            if method
            else f'[method]\nname = "sample"\nruns = {runs}\nsurrogate = "pce"',
            f"[compute]\nworkers = {workers}\n",
        ]
        self.write("study.toml", "\n".join(lines))

    def function(self, source, *, rest='[method]\nname = "sample"\nruns = 8\n', model=""):
        """Make a study of the function `model` in this source."""
        note = f"""
            import json, os, time
            def note(event, a, b):
                with open({str(self.diary)!r}, "a") as diary:
                    diary.write(json.dumps([event, a, b, os.getpid()]) + "\\n")
            """
        self.write("model.py", textwrap.dedent(note) + textwrap.dedent(source))
        self.write("study.toml", f'{INPUTS}\n[model]\npython = "model:model"\n{model}\n{rest}')

    def run(self, **options):
        return fr.read_study(self.folder).run(**options)

    def cli(self, command="run", *words, **options):
        return cli(command, self.folder / "study.toml", *words, **options)

    def start(self, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        driver = subprocess.Popen([*FEWRUNS, "run", self.folder, *words], start_new_session=True, **pipes)
        self._drivers.append(driver)
        return driver

    def entries(self, event=None):
        lines = self.diary.read_text().split("\n")[:-1] if self.diary.exists() else []
        return [entry for entry in map(json.loads, lines) if event in (None, entry[0])]

    def counts(self, event):
        """Return how often each point has noted an event."""
        return Counter((a, b) for _, a, b, _ in self.entries(event))

    def end_processes(self):
        for driver in self._drivers:
            driver.kill()
            driver.wait()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.cwd().startswith(str(self.folder.parent)) and process != psutil.Process():
                    process.kill()
