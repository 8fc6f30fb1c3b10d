"""Lorenz's 1996 model of the atmosphere. It stands in for your code, and knows nothing of fewruns."""

import json
import random
import sys
from pathlib import Path

SITES, STEP, STEPS_A_ROW = 12, 0.025, 8


def slope(x):
    return [(x[i - SITES + 1] - x[i - 2]) * x[i - 1] - damping * x[i] + forcing for i in range(SITES)]


def shifted(x, by, rate):
    return [value + by * change for value, change in zip(x, rate)]  # noqa: B905 (any Python 3 runs this)


def advance(x):
    first = slope(x)
    second = slope(shifted(x, STEP / 2, first))
    third = slope(shifted(x, STEP / 2, second))
    fourth = slope(shifted(x, STEP, third))
    for rate, share in ((first, 6), (second, 3), (third, 3), (fourth, 6)):
        x = shifted(x, STEP / share, rate)
    return x


deck = dict(line.replace(" ", "").split("=") for line in Path(sys.argv[1]).read_text().splitlines())
forcing, damping = float(deck["forcing"]), float(deck["damping"])
goes_on = "--continue" in sys.argv
if goes_on:
    row, state = json.loads(Path("checkpoint.json").read_text())
else:
    random.seed(int(deck["seed"]))
    row, state = 0, [random.gauss(0, 0.01) for _ in range(SITES)]

with Path("energy.csv").open("a", buffering=1) as table:
    if not goes_on:
        print("t,energy", file=table)
    for _ in range(round(float(deck["chunk"]) / (STEP * STEPS_A_ROW))):
        for _ in range(STEPS_A_ROW):
            state = advance(state)
        row += 1
        print(f"{row * STEP * STEPS_A_ROW:.1f},{sum(x * x for x in state) / (2 * SITES)}", file=table)
        if Path("STOP").exists():
            break
Path("checkpoint.json").write_text(json.dumps([row, state]))
