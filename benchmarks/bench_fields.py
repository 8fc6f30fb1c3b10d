"""Fields as outputs, beside OpenTURNS' field chaos and principal components with scikit-learn's process."""

import resource
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import harness  # isort: skip
import numpy as np
import pandas as pd
from field_problems import PROBLEMS, foam_problem
from harness import row

import fewruns as fr

RUNS, POINTS, SEEDS = 60, 900, 6


def relative_error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2) / truth.var(axis=0).mean())


def by_openturns(x, y, inputs):
    """Karhunen and Loève's modes of the runs, with a sparse expansion of each coefficient."""
    import openturns as ot
    from bench_chaos import openturns

    mesh = ot.RegularGrid(0, 1, y.shape[1])
    sample = ot.ProcessSample(mesh, 0, 1)
    for each in y - y.mean(axis=0):
        sample.add(ot.Sample(each[:, None]))
    (algorithm := ot.KarhunenLoeveSVDAlgorithm(sample, 1e-6, True)).run()
    modes = algorithm.getResult()
    fits = [openturns(x, each, inputs) for each in np.array(modes.project(sample)).T]
    shapes = np.array([np.ravel(each) for each in modes.getScaledModesAsProcessSample()])
    return lambda new: y.mean(axis=0) + np.column_stack([fit(new) for fit in fits]) @ shapes


def by_sklearn(x, y, inputs):
    from sklearn.decomposition import PCA
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    modes = PCA(1 - 1e-6, svd_solver="full").fit(y)
    kernel = kernels.ConstantKernel() * kernels.Matern([3.0] * x.shape[1], nu=2.5) + kernels.WhiteKernel(
        1e-4, (1e-12, 1)
    )
    with warnings.catch_warnings(action="ignore"):
        fits = [
            GaussianProcessRegressor(kernel, normalize_y=True).fit(inputs.standardise(x), each)
            for each in modes.transform(y).T
        ]
    return lambda new: modes.inverse_transform(
        np.column_stack([fit.predict(inputs.standardise(new)) for fit in fits])
    )


def by_default(x, y, inputs):
    table = pd.DataFrame(
        np.hstack([x, y]), columns=[*inputs.names, *(f"y[{at}]" for at in range(y.shape[1]))]
    )
    return fr.fit(table, inputs, "y").surrogates["y"]


def runs_of(name, seed):
    """Return the inputs, Sobol' runs and test runs."""
    if name == "openfoam":
        inputs, x, y = foam_problem()
        return inputs, x[seed * RUNS :][:RUNS], y[seed * RUNS :][:RUNS], x[-RUNS:], y[-RUNS:]
    inputs, fields = PROBLEMS[name].inputs, PROBLEMS[name].on(POINTS)
    x, new = inputs.sample(RUNS, seed=seed), inputs.sample(512, seed=99)
    return inputs, x, fields(x).reshape(RUNS, -1), new, fields(new).reshape(len(new), -1)


def contest(job):
    inputs, x, y, new, truth = runs_of(*job)
    ours, *peers = (fit(x, y, inputs)(new) for fit in (by_default, by_openturns, by_sklearn))
    at = np.searchsorted(np.cumsum(y.std(axis=0)), (np.arange(12) + 0.5) / 12 * y.std(axis=0).sum())
    apart = np.column_stack([by_default(x, y[:, [point, point]], inputs)(new)[:, 0] for point in at])
    overshoot = max(ours.max() - truth.max(), truth.min() - ours.min()) / np.ptp(truth)
    errors = [relative_error(each, truth) for each in (ours, *peers)]
    return (
        *errors,
        errors[0] / min(errors[1:]),
        relative_error(ours[:, at], truth[:, at]) / relative_error(apart, truth[:, at]),
        overshoot,
    )


def accuracy():
    """field; error of us, OpenTURNS, scikit-learn; over the better, over a surrogate a point; overshoot"""
    with ProcessPoolExecutor(2) as pool:
        for name in [*PROBLEMS, *["openfoam"] * bool(foam_problem())]:
            row(name, *np.median(list(pool.map(contest, [(name, seed) for seed in range(2)])), axis=0))


@cache
def reference(name):
    """Return the mean, the deviation and the total indices at each point."""
    inputs, fields, sums = PROBLEMS[name].inputs, PROBLEMS[name].on(POINTS), 0
    both = fr.Inputs({f"{name}{copy}": each for copy in "ab" for name, each in inputs.items()}).sample(
        2**16, seed=5
    )
    for a, b in (np.hsplit(each, 2) for each in np.split(both, 64)):
        y = fields(a)
        totals = [
            np.mean((fields(np.where(mask, b, a)) - y) ** 2, axis=0) / 2 for mask in np.eye(4, dtype=bool)
        ]
        sums += np.array([y.mean(axis=0), np.mean(y**2, axis=0), *totals]) / 64
    variance = np.maximum(sums[1] - sums[0] ** 2, 1e-300)
    return sums[0], np.sqrt(variance), sums[2:] / variance


def held(job):
    name, noise, seed = job
    problem, (mean, std, totals) = PROBLEMS[name], reference(name)
    exact, counts = problem.model(POINTS), std > 0.01 * std.max()

    def noisy(seed, **given):
        return exact(**given) + noise * std.max() * np.random.default_rng(seed).standard_normal(std.shape)

    result = fr.Study(noisy if noise else exact, problem.inputs, workers=0, seed=seed).run()
    found, surrogate = result.statistics["y"], result.surrogates["y"]
    truth = problem.on(POINTS)(new := problem.inputs.sample(128, seed=99))
    pairs = [(found.mean, mean), (found.std, std), *zip(found.total.values(), totals, strict=True)]
    shares = [np.mean(((each.low <= value) & (value <= each.high))[counts]) for each, value in pairs]
    low, high = surrogate.interval(new)
    sums = np.quantile(
        surrogate.draws(new, 100).reshape(100, len(new), -1).sum(axis=2), [0.025, 0.975], axis=0
    )
    integrals = truth.reshape(len(new), -1).sum(axis=1)
    return (
        *shares[:2],
        np.mean(shares[2:]),
        np.mean((sums[0] <= integrals) & (integrals <= sums[1])),
        np.mean(((low <= truth) & (truth <= high))[:, counts]),
        surrogate.overall_error / relative_error(surrogate(new), truth),
    )


def coverage():
    """field, noise; coverage of mean, deviation, indices, integral, prediction; stated over true error"""
    with ProcessPoolExecutor(2) as pool:
        for name, noise in [*((name, 0) for name in PROBLEMS), ("vortex", 0.1)]:
            reference(name)
            row(
                f"{name}, {noise}",
                *np.mean(list(pool.map(held, [(name, noise, seed) for seed in range(SEEDS)])), axis=0),
            )


STUDY = """
import sys
import fewruns as fr
from field_problems import PROBLEMS
problem = PROBLEMS[sys.argv[1]]
fr.Study(problem.model(int(sys.argv[2])), problem.inputs, workers=0, folder=sys.argv[3]).run()
"""


def size():
    """field, points; seconds and GB of a default study, with its report"""
    for name, points in (("front", 100_000), ("plume", 100_000), ("plume", 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", STUDY, name, str(points), folder]
            seconds = harness.timed(lambda: subprocess.run(command, cwd=Path(__file__).parent, check=True))[1]  # noqa: B023
        row(f"{name}, {points:,}", seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)


if __name__ == "__main__":
    harness.main(accuracy, coverage, size)
