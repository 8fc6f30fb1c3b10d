"""Coverage, width and accuracy of default studies, on uqtestfuns and on families of our own.

python benchmarks/bench_intervals.py [tuned | unseen | NAME …] [seeds=10] [through=study | fit]
    [beside=released,openturns] [without=MECHANISM]

Errors are given over those of version 0.2.0 on the same studies, and over those of OpenTURNS' better
surrogate on as many Sobol' points. `without` takes one of the mechanisms in `ablations.py` away, or each.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from ablations import MECHANISMS, without
from interval_problems import QUANTILES, problems

import fewruns as fr

KINDS = ("mean", "std", "indices", "quantiles", "exceedances")
EXACT = 1e-9  # an error under this is rounding, and has no ratio to anything
MATTERS = 0.01  # a total index


def ends(quantities):
    """Return (3, n): values, lows and highs."""
    return np.hstack([[np.ravel(each) for each in (q.value, q.low, q.high)] for q in quantities])


def table(problem, seed):
    """Return as many runs on Sobol' points as a default study makes. Those that fail have no output."""
    x, model = problem.inputs.sample(10 * (len(problem.inputs.names) + 2), seed=seed), problem.model()
    runs = pd.DataFrame(x, columns=list(problem.inputs.names))
    for index, point in enumerate(runs.to_dict("records")):
        with suppress(FloatingPointError):
            runs.loc[index, "y"] = model(**point, **{"seed": [seed, index]} if problem.noise else {})
    return runs


def study(job, through="study", removed=None):
    name, seed = job
    problem, start = problems()[name], time.process_time()
    with without(removed):
        if through == "fit":
            result = fr.fit(table(problem, seed), problem.inputs, "y")
        else:
            result = fr.Study(problem.model(), problem.inputs, workers=0, seed=seed).run()
        return measured(problem, result, start)


def measured(problem, result, start):
    seconds, found, surrogate = time.process_time() - start, result.statistics["y"], result.surrogates["y"]
    return {
        "mean": ends([found.mean]),
        "std": ends([found.std]),
        "indices": ends([*found.first.values(), *found.total.values()]),
        "quantiles": ends([found.quantile(QUANTILES)]),
        "exceedances": ends([found.exceedance(problem.truth["levels"])]),
        "error": problem.error_of(surrogate.predict),
        "stated": surrogate.error,
        "noise": found.noise,
        "seconds": seconds,
        "x": result.runs.usable.x,
        "y": result.runs.usable.y("y"),
    }


def by_openturns(job):
    """Fit OpenTURNS' sparse expansion and its Matérn process. It gets the normal scores of odd inputs."""
    import openturns as ot
    from bench_chaos import openturns

    problem, start = problems()[job[0]], time.process_time()
    runs, given = table(problem, job[1]).dropna().to_numpy(), problem.inputs
    plain = np.array([each.kind == "uniform" for each in given.marginals])
    inputs = fr.Inputs({n: given[n] if p else fr.Normal(0, 1) for n, p in zip(given, plain, strict=True)})

    def mapped(x):
        scores = [each.score_of(own) for each, own in zip(given.marginals, x.T, strict=True)]
        return np.where(plain, x, np.transpose(scores))

    x, y = mapped(runs[:, :-1]), runs[:, -1]
    expansion = openturns(x, y, inputs)
    z, scale = inputs.standardise(x), y.std()
    kernel = ot.MaternModel([2 * np.sqrt(z.shape[1])] * z.shape[1], 2.5)
    kernel.activateNuggetFactor(bool(problem.noise))
    kernel.setNuggetFactor(0.05 if problem.noise else 1e-10)
    fitter = ot.GaussianProcessFitter(
        z, y[:, None] / scale, kernel, ot.ConstantBasisFactory(z.shape[1]).build()
    )
    noisy = bool(problem.noise)
    fitter.setOptimizationBounds(
        ot.Interval([0.05] * z.shape[1] + [1e-8] * noisy, [1e3] * z.shape[1] + [10.0] * noisy)
    )
    fitter.run()
    (regression := ot.GaussianProcessRegression(fitter.getResult())).run()
    process = regression.getResult().getMetaModel()
    return {
        "errors": [
            problem.error_of(lambda x: expansion(mapped(x))),
            problem.error_of(lambda x: scale * np.ravel(process(inputs.standardise(mapped(x))))),
        ],
        "seconds": time.process_time() - start,
    }


def truth_of(name):
    return problems()[name].truth


def studies(names, seeds, study):
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(truth_of, names))  # each is stored, so that no two workers compute one
        found = list(pool.map(study, [(name, seed) for name in names for seed in range(seeds)]))
    return {name: found[index * seeds : (index + 1) * seeds] for index, name in enumerate(names)}


def as_released(arguments):
    """Return what `studies` gives under version 0.2.0."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, *arguments, f"into={folder}/found"]
        subprocess.run(command, env=harness.released(folder), check=True)
        return pickle.loads(Path(folder, "found").read_bytes())


def scored(rows, truth, kind):
    """Return the share of intervals that reach the truth, and their half-width over 1.96 RMSE.

    The truth is itself an integral, so it is granted three standard errors. Widths count only where it is
    known better than the studies know it.
    """
    (value, error), found = truth[kind], np.array([row[kind] for row in rows])
    error = np.maximum(error, 1e-5 * truth["std"][0] * (kind in ("mean", "std")))
    counts = (
        np.tile(value[len(value) // 2 :] > MATTERS, 2) if kind == "indices" else np.full(len(value), True)
    )
    held = (found[:, 1] - 3 * error <= value) & (value <= found[:, 2] + 3 * error)
    rmse = np.sqrt(np.mean((found[:, 0] - value) ** 2, axis=0))
    known = counts & (rmse > 3 * error)
    widths = np.median(found[:, 2] - found[:, 1], axis=0)[known] / (2 * 1.96 * rmse[known])
    return held[:, counts].mean(), np.median(widths) if known.any() else np.nan


def report(found, by_problem=True):
    """Print coverage and width for each problem, family and all, and how errors and noise were judged."""
    scores = {
        name: [scored(rows, problems()[name].truth, kind) for kind in KINDS] for name, rows in found.items()
    }
    groups = {name: [name] for name in found if by_problem}
    for name in found:
        groups.setdefault(f"[{problems()[name].family}]", []).append(name)
    print(f"{'holds, % (width)':22}", *(f"{kind:>12}" for kind in KINDS))
    for label, names in (groups | {"[all]": list(found)}).items():
        held, widths = np.transpose([scores[name] for name in names])
        medians = np.ma.median(np.ma.masked_invalid(widths), axis=1).filled(np.nan)
        print(
            f"{label:22}",
            *(f"{100 * h:5.1f} ({w:4.2g})" for h, w in zip(held.mean(axis=1), medians, strict=True)),
        )
    rows = [(problems()[name], row) for name in found for row in found[name]]
    ratios = np.array([row["stated"] / row["error"] for _, row in rows if row["error"] > EXACT])
    print(
        f"Stated over true error: {np.mean((ratios > 0.7) & (ratios < 2)):.0%} from 0.7 to 2, "
        f"{np.mean(ratios <= 0.7):.0%} under that, median {np.median(ratios):.2f}"
    )
    if noise := [row["noise"] / problem.truth["noise"] for problem, row in rows if problem.noise]:
        print(f"Noise within a factor of 1.5: {np.mean([1 / 1.5 < each < 1.5 for each in noise]):.0%}")


def compare(found, other):
    def median(rows):
        return max(np.median([row.get("errors") or [row["error"]] for row in rows], axis=0).min(), EXACT)

    ratios = {name: median(found[name]) / median(other[name]) for name in found}
    one_sign = [ratio for name, ratio in ratios.items() if problems()[name].truth["one_sign"]]
    ours, theirs = (sum(row["seconds"] for rows in each.values() for row in rows) for each in (found, other))
    print("Error over the other's:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items()))
    print(
        f"Median: {np.median(list(ratios.values())):.2f}; on {len(one_sign)} of one sign: "
        f"{np.median(one_sign):.2f}. Time: {ours / theirs:.2f}"
    )


def main(arguments):
    options = dict(each.split("=") for each in arguments if "=" in each)
    wanted = [each for each in arguments if "=" not in each] or ["tuned", "unseen"]
    names = [
        name
        for name, each in problems().items()
        if {name, "unseen" if each.unseen else "tuned"} & set(wanted)
    ]
    seeds, own = int(options.get("seeds", 10)), partial(study, through=options.get("through", "study"))
    found = studies(names, seeds, own)
    if "into" in options:
        Path(options["into"]).write_bytes(pickle.dumps(found))
        return
    report(found)
    if removed := options.get("without"):
        for name in MECHANISMS if removed == "each" else removed.split(","):
            print(f"\nWithout {name}:")
            report(other := studies(names, seeds, partial(own, removed=name)), by_problem=False)
            compare(found, other)
        return
    if "released" in (beside := options.get("beside", "released,openturns")):
        print("\nUnder version 0.2.0:")
        report(other := as_released(arguments), by_problem=False)
        compare(found, other)
    if "openturns" in beside:
        print("\nBeside OpenTURNS:")
        compare(found, studies(names, seeds, by_openturns))


if __name__ == "__main__":
    main(sys.argv[1:])
