"""One surrogate over a choice, against a separate study for each of its values."""

import harness  # isort: skip
import numpy as np
from harness import row

import fewruns as fr

NAMES = ["A", "B", "C", "D", "E"]
PLAIN = {name: fr.Uniform(0, 1) for name in "abc"}
SHAPES = {
    "waves": lambda a, b, c: np.sin(4 * a) + 2 * (b - 0.4) ** 2 * np.cos(3 * c) + a * c,
    "peak": lambda a, b, c: 1 / (1 + 6 * (a - 0.4) ** 2 + 3 * (b - 0.6) ** 2 + (c - 0.5) ** 2),
    "front": lambda a, b, c: np.tanh(3 * (a + 0.5 * b - 0.8)) + 0.5 * c**2,
}
# How a value of the choice changes a shape, given three numbers of its own.
RELATIONS = {
    "shifted": lambda f, k, a, b, c: f(a, b, c) + 0.3 * k[0],
    "scaled": lambda f, k, a, b, c: f(a, b, c) * (1 + 0.15 * k[0]) + 0.1 * k[1],
    "tilted": lambda f, k, a, b, c: f(a, b, c) + 0.1 * (k[0] + k[1] * a + k[2] * b * c),
    "moved": lambda f, k, a, b, c: f(a + 0.03 * k[0], b + 0.03 * k[1], c) + 0.1 * k[2],
}


def error_ratio(shape, relation, runs, seed):
    rng = np.random.default_rng(seed)
    own, test = dict(zip(NAMES, rng.normal(size=(5, 3)), strict=True)), rng.uniform(size=(500, 3))

    def model(a, b, c, kind):
        return relation(shape, own[kind], a, b, c)

    def surrogate(function, inputs, runs):
        return fr.Study(function, inputs, method=fr.Sample(runs), seed=seed, workers=0).run().surrogates["y"]

    joint, errors = surrogate(model, {**PLAIN, "kind": fr.Choice(NAMES)}, runs), []
    for name in NAMES:
        alone = surrogate(model, {**PLAIN, "kind": fr.Choice([name])}, runs // len(NAMES))
        points = {**dict(zip("abc", test.T, strict=True)), "kind": [name] * len(test)}
        errors.append(
            [np.mean((each.predict(points) - model(*test.T, name)) ** 2) for each in (joint, alone)]
        )
    together, apart = np.sqrt(np.mean(errors, axis=0))
    return float(together / apart)


def related_values():
    """relation; runs in all; RMSE over that of five separate studies: the median and the worst of nine"""
    for name, relation in RELATIONS.items():
        for runs in (50, 100):
            ratios = [
                error_ratio(shape, relation, runs, seed) for shape in SHAPES.values() for seed in range(3)
            ]
            row(name, runs, float(np.median(ratios)), max(ratios))


if __name__ == "__main__":
    harness.main(related_values)
