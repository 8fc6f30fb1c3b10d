"""Screening and reduced surrogates on the cases of Vohra et al., and on a function of 200 inputs."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import harness  # isort: skip
import numpy as np
from functions import PROBLEMS
from harness import row

import fewruns as fr
from fewruns.cases import borehole, elliptic, ignition
from fewruns.methods.reduction import reduce_output
from fewruns.surrogates.reduced import narrowed


def example(name):
    return fr.read_study(harness.ROOT / "examples" / name).inputs


MIXTURES = {"rich": example("ignition"), "lean": example("ignition-lean")}


def reduce(model, inputs, seed=0, **options):
    return fr.Study(model, inputs, method=fr.Reduce(**options), workers=0, seed=seed).run()


def published():
    """what; our figures"""
    for name, model, runs in (("borehole", borehole.flow, 100), ("elliptic", elliptic.model, 24)):
        result = fr.Study(model, example(name), method=fr.Sample(runs, surrogate="pce"), workers=0).run()
        row(
            f"{name}, total indices", *(f"{each.value:.4f}" for each in result.statistics["y"].total.values())
        )
    inputs = example("borehole")
    runs, x = fr.Study(borehole.flow, inputs, method=fr.Sample(60), workers=0).run().runs, inputs.sample(4096)
    for tolerance in (0.1, 0.2):
        found = reduce_output(runs, "y", inputs, "pce", tolerance, "surrogate")[0].surrogate
        y = borehole.flow(*x.T)
        row(
            "borehole: fixed, eps_L2",
            [*found.fixed],
            np.linalg.norm(found.predict(x) - y) / np.linalg.norm(y),
        )
    row(
        "elliptic, active", fr.screen(elliptic.model, example("elliptic"), n1=10, tau_screen=0.35)["y"].active
    )
    row("ignition delays", *(f"{ignition.delay(np.ones(19), phi):.6f}" for phi in (2.0, 0.5)))


def delays(inputs, x):
    return np.array([ignition.model(**inputs.arguments(point))["delay"] for point in x])


@cache
def validation(mixture):
    x = MIXTURES[mixture].sample(512, seed=999)
    return x, delays(MIXTURES[mixture], x)


def ignite(mixture, options, seed):
    result, (x, y) = reduce(ignition.model, MIXTURES[mixture], seed, **options), validation(mixture)
    found = result.reductions["delay"]
    error = np.linalg.norm(result.surrogates["delay"].predict(x) - y) / np.linalg.norm(y)
    return len(result.runs), 100 * error, 100 * found.eps_l2, len(found.active), found.screening.ranking[:4]


def ignition_delay():
    """mixture, method; medians of runs, true and reported eps_L2 in %, active inputs; the leading ones"""
    paper = {"tolerance": 0.35, "procedure": "paper", "screening": {"tau_screen": 0.15, "s_max": 3}}
    with ProcessPoolExecutor(2) as pool:
        for mixture in MIXTURES:
            for name, options, seeds in (
                ("paper", paper, 2),
                ("46 runs", {"runs": 46}, 8),
                ("100 runs", {"runs": 100}, 8),
            ):
                found = list(pool.map(partial(ignite, mixture, options), range(seeds)))
                row(
                    mixture,
                    name,
                    *np.median([each[:4] for each in found], axis=0),
                    {frozenset(each[4]) for each in found},
                )


def convergence():
    """runs; in the rich mixture, 1 - R² of least-angle regression on its own inputs: all 19, and 4"""
    for count in (20, 40, 60, 100):
        errors = []
        for inputs in (MIXTURES["rich"], narrowed(MIXTURES["rich"], ["A1", "A9", "A15", "A17"])):
            x, new = inputs.sample(count, design="lhs"), inputs.sample(128, seed=999)
            errors.append(
                1
                - fr.validate(
                    fr.fit_pce(x, delays(inputs, x), inputs=inputs, method="lars"), new, delays(inputs, new)
                ).r2
            )
        row(count, *errors)


WIDE = fr.Inputs({"x": fr.Uniform(0, 1, size=200)})


def wide(six, x):
    a = x[..., six]
    return (
        np.exp(a[..., 0] * a[..., 1])
        + np.log(1 + a[..., 2] + a[..., 3] ** 2)
        + a[..., 4] / (1 + a[..., 5])
        + 1e-3 * np.sin(x).sum(axis=-1)
    )


def find_six(seed):
    six, new = np.random.default_rng(seed).choice(200, 6, replace=False), WIDE.sample(1000, seed=999)

    def model(x):
        return fr.Output(wide(six, x), gradient={"x": wide(six, x + 1e-30j * np.eye(200)).imag * 1e30})

    result, x = reduce(model, WIDE, seed, tolerance=0.02, runs=30), WIDE.sample(30, seed=seed, design="lhs")
    errors = [
        np.std(each.predict(new) - wide(six, new)) / wide(six, new).std()
        for each in (result.surrogates["y"], fr.fit_pce(x, wide(six, x), inputs=WIDE))
    ]
    return (
        set(result.reductions["y"].active) == {f"x[{index}]" for index in six},
        len(result.runs),
        *errors,
        result.surrogates["y"].error,
    )


def two_hundred():
    """share of 20 seeds that keep just the six; medians of runs, error, that without gradients, reported"""
    with ProcessPoolExecutor(2) as pool:
        found = np.array(list(pool.map(find_six, range(20))))
    row(found[:, 0].mean(), *np.median(found[:, 1:], axis=0))


def nothing_to_drop():
    """function, tolerance; median runs of Reduce; of a Sobol' design whose true error meets it; ratio"""
    for name, tolerance in (("robot_arm", 0.02), ("cantilever", 0.01), ("corner_peak", 0.05)):
        function, inputs = PROBLEMS[name]
        new, spent = inputs.sample(2000, seed=999), []
        for seed in range(4):
            result = reduce(
                lambda **x: function(np.array([[*x.values()]]))[0], inputs, seed, tolerance=tolerance
            )
            for count in np.geomspace(10, 600, 44).astype(int):
                x = inputs.sample(count, seed=seed)
                fits = [fit(x, function(x), inputs=inputs) for fit in (fr.fit_pce, fr.fit_gp)]
                if (
                    min(np.std(each.predict(new) - function(new)) for each in fits)
                    < tolerance * function(new).std()
                ):
                    break
            spent.append((len(result.runs), count))
        ours, plain = np.median(spent, axis=0)
        row(name, tolerance, ours, plain, ours / plain)


if __name__ == "__main__":
    harness.main(published, ignition_delay, convergence, two_hundred, nothing_to_drop)
