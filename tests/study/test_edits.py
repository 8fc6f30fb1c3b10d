"""Random sequences of edits and interruptions: the answer is true or refused, and no point is run twice."""

import contextlib
import os
import random
from collections import Counter

import pytest

import fewruns as fr

# Both note each start and each end, and interrupt the study at the start that STOP_AT numbers.
PROGRAM = """
echo start $1 $2 >> "$DIARY"
if [ "$(grep -c start "$DIARY")" = "$STOP_AT" ]; then rm ../../.go; sleep 60; fi
awk -v a=$1 -v b=$2 'BEGIN { printf "y = %.15g\\nz = %.15g\\n", GAIN * a * a + a * b, a - b }'
echo end $1 $2 >> "$DIARY"
"""
FUNCTION = """
import os

def model(a, b):
    with open(os.environ["DIARY"], "a+") as diary:
        print("start", a, b, file=diary)
        diary.seek(0)
        if str(diary.read().count("start")) == os.environ["STOP_AT"]:
            raise KeyboardInterrupt
        print("end", a, b, file=diary)
    return {"y": GAIN * a * a + a * b, "z": a - b}
"""
SEEDS = range(int(os.environ.get("FEWRUNS_EDIT_SEEDS", "1")))
STEPS = 7


class Sequence:
    """A study file, and the closed form of its answer. An input is a constant, or the ends of a range."""

    def __init__(self, folder, kind, method, rng):
        self.folder, self.kind, self.method, self.rng = folder, kind, method, rng
        self.diary = folder / "diary"
        self.diary.touch()
        self.a, self.b, self.gain = (1.0, 2.0), (0.0, 1.0), 1
        self.outputs, self.runs, self.tolerance = {"y": "y"}, 12, None

    def constant(self):
        self.a = self.rng.choice([0.5, 3.0, 40.0])

    def distribution(self):
        low = self.rng.choice([-1.0, 1.0, 8.0])
        self.a = (low, low + self.rng.choice([0.2, 1.0, 5.0]))

    def nudge(self):
        self.b = (self.b[0] + self.rng.uniform(-0.1, 0.1), self.b[1] + self.rng.uniform(-0.1, 0.1))

    def output(self):
        meanings = self.rng.sample(["y", "z", "y + z"], self.rng.randint(1, 3))
        names = self.rng.sample(["p", "q", "r"], 3)
        self.outputs = dict(zip(names, meanings, strict=False))

    def budget(self):
        self.runs = self.rng.choice([10, 12, 16])

    def accuracy(self):
        self.tolerance = self.rng.choice([None, 0.01, 1e-3])

    def write(self):
        def text(given):
            if isinstance(given, float):
                return given
            return f'{{ dist = "uniform", low = {given[0]}, high = {given[1]} }}'

        lines = [f"inputs.a = {text(self.a)}", f"inputs.b = {text(self.b)}", "compute.workers = 0"]
        if self.kind == "program":
            (self.folder / "sim.sh").write_text(PROGRAM.replace("GAIN", str(self.gain)))
            lines += ['model = { command = "sh sim.sh {{ a }} {{ b }}", files = ["sim.sh"] }']
            needed = {each: each for each in "yz" if "y + z" in self.outputs.values()}
            for name, meaning in (needed | self.outputs).items():
                lines += [f'outputs.{name}.{"formula" if "+" in meaning else "key"} = "{meaning}"']
        else:
            (self.folder / "model.py").write_text(FUNCTION.replace("GAIN", str(self.gain)))
            lines += ['model.python = "model:model"']
            lines += [
                f'outputs.{name}.formula = "{each}"' for name, each in self.outputs.items() if name != "y"
            ]
        lines += ["[method]", f'name = "{self.method}"']
        if self.method == "quadrature":
            lines += [f"order = {2 + self.runs // 4}"]
        else:
            lines += [f"runs = {self.runs}", 'surrogate = "gp"']
            lines += [f"tolerance = {self.tolerance}"] * bool(self.tolerance and self.method != "sample")
        (self.folder / "study.toml").write_text("\n".join(lines))

    def means(self):
        low, high = (self.a, self.a) if isinstance(self.a, float) else self.a
        a, b = (low + high) / 2, sum(self.b) / 2
        y = self.gain * (low * low + low * high + high * high) / 3 + a * b
        return {"y": y, "z": a - b, "y + z": y + a - b}

    def run(self, stop_at=""):
        self.write()
        os.environ["STOP_AT"] = str(stop_at)
        return fr.read_study(self.folder).run()

    def events(self, kind):
        return [line.split()[1:] for line in self.diary.read_text().splitlines() if line.startswith(kind)]

    def step(self):
        edits = [self.constant, self.distribution, self.nudge, self.output, self.budget, self.accuracy]
        for edit in self.rng.sample(edits, self.rng.randint(1, 2)):
            edit()
        if self.rng.random() < 0.4:
            with contextlib.suppress(fr.Unfinished, KeyboardInterrupt):
                self.run(len(self.events("start")) + self.rng.randint(1, 6))
            if self.rng.random() < 0.5:
                self.rng.choice(edits)()
        if self.events("end") and self.rng.random() < 0.2:
            self.gain = 2
            with pytest.raises(fr.InputError, match=r"were made: (the function|the file sim\.sh)"):
                self.run()
            self.gain = 1
        self.check(self.run())

    def check(self, result):
        for name, meaning in self.outputs.items():
            found = result.statistics[name]
            allowed = max(2 * (found.mean.high - found.mean.value), 0.01 * found.std.value)
            assert abs(found.mean.value - self.means()[meaning]) <= allowed < 0.3 * found.std.value
        ended = Counter()
        for kind, *point in map(str.split, self.diary.read_text().splitlines()):
            assert not ended[tuple(point)], f"{point} was launched again"
            ended[tuple(point)] += kind == "end"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["adaptive", "sample", "quadrature", "reduce"])
@pytest.mark.parametrize("kind", ["program", "function"])
@pytest.mark.slow
def test_a_study_survives_any_sequence_of_edits(tmp_path, monkeypatch, kind, method, seed):
    monkeypatch.setenv("DIARY", str(tmp_path / "diary"))
    monkeypatch.setenv("STOP_AT", "")
    monkeypatch.setattr("fewruns.study.study.with_report", lambda result: result)
    sequence = Sequence(tmp_path, kind, method, random.Random(f"{kind} {method} {seed}"))
    for _ in range(STEPS):
        sequence.step()
