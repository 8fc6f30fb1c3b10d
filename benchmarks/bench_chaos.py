"""Polynomial chaos and its intervals, beside OpenTURNS with a search over degree and q-norm."""

import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import harness  # isort: skip
import numpy as np
from functions import CASES, HEAVY_TAILS, NEW_CASES, PROBLEMS, cube
from harness import row
from scipy.special import ndtri
from scipy.stats import qmc

import fewruns as fr

MOST_TERMS = 6000


def terms_within(dimension, budget, norm):
    """Count the terms whose degrees, each to the power `norm`, sum to at most the budget."""

    @cache
    def count(left, inputs):
        degrees = [k**norm for k in range(1, 21) if k**norm <= left + 1e-9]
        return (
            1
            if not inputs or not degrees
            else count(left, inputs - 1) + sum(count(round(left - cost, 9), inputs - 1) for cost in degrees)
        )

    return count(budget, dimension)


def openturns(x, y, inputs, solver="lars"):
    import openturns as ot
    from openturns.experimental import SparseExpansion

    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    marginals = [
        ot.Normal(*each.moments) if each.kind == "normal" else ot.Uniform(*each.support)
        for each in inputs.marginals
    ]
    families = [
        ot.HermiteFactory() if each.kind == "normal" else ot.LegendreFactory() for each in inputs.marginals
    ]
    runs = ot.Sample(np.ascontiguousarray(x)), ot.Sample(y[:, None]), ot.JointDistribution(marginals)
    least, best = np.inf, None
    for norm in (0.5, 0.75, 1.0):
        order = (
            ot.LinearEnumerateFunction(len(inputs))
            if norm == 1
            else ot.HyperbolicAnisotropicEnumerateFunction(len(inputs), norm)
        )
        basis, errors = ot.OrthogonalProductPolynomialFactory(families, order), []
        for degree in range(1, 21):
            size = terms_within(len(inputs), degree**norm, norm)
            if size > MOST_TERMS or (errors and len(errors) - np.argmin(errors) > 3):
                break
            if solver == "lars":
                selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
                algorithm = ot.FunctionalChaosAlgorithm(
                    *runs, ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
                )
            else:
                algorithm = SparseExpansion(*runs, basis, size, "Cholesky")
            algorithm.run()
            errors.append(min(algorithm.getResult().getErrorHistory()))
            if errors[-1] < least:
                least, best = errors[-1], algorithm.getResult()
    model = best.getMetaModel()
    return lambda points: np.asarray(model(np.ascontiguousarray(points)))[:, 0]


def design(case, seed, noise):
    """Return a Latin hypercube, its outputs, and the noise's deviation. Tuning used seeds from 100 on."""
    function, inputs = PROBLEMS[case[0]]
    x, deviation = inputs.sample(case[1], seed=seed, design="lhs"), noise * validation(case[0])[1].std()
    return x, function(x) + deviation * np.random.default_rng(seed).standard_normal(len(x)), deviation


@cache
def validation(name):
    function, inputs = PROBLEMS[name]
    x = inputs.sample(20_000, seed=999, design="random")
    return x, function(x)


def relative_error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()


def contest(noise, case):
    """Return the median error, fit time and prediction time of us, LARS and matching pursuit."""
    inputs, (new, truth), found = PROBLEMS[case[0]][1], validation(case[0]), []
    fr.fit_pce(new[:20, :2], truth[:20]).predict(new[:9, :2])
    # Matching pursuit on 100 inputs needs over 23 GB.
    solvers = ("lars",) if noise or len(inputs) > 50 else ("lars", "omp")
    for seed in range(5 if case[1] < 400 else 3):
        x, y, deviation = design(case, seed, noise)
        fits = [
            partial(fr.fit_pce, x, y, inputs=inputs, sem=deviation or None),
            *(partial(openturns, x, y, inputs, solver) for solver in solvers),
        ]
        for fit in fits:
            model, fitting = harness.timed(fit)
            predicted, predicting = harness.timed(partial(model, new))
            found.append((relative_error(predicted, truth), fitting, predicting))
    return np.median(np.reshape(found, (-1, len(fits), 3)), axis=0)


def accuracy():
    """case; error of fewruns, LARS, the best peer; ours over that; speed-up to fit, to predict"""
    for cases in (CASES, NEW_CASES):
        ratios = []
        for case in cases:
            us, *peers = contest(0, case)
            best = min(peer[0] for peer in peers)
            ratios.append((us[0] / best, *peers[0][1:] / us[1:]))
            row("{}:{}".format(*case), us[0], peers[0][0], best, *ratios[-1])
        row(
            "geometric mean of the error ratio; median speed-ups",
            np.exp(np.log(ratios).mean(axis=0))[0],
            *np.median(ratios, axis=0)[1:],
        )


def noisy():
    """case; with 5% noise, the error of fewruns and of LARS"""
    with ProcessPoolExecutor(2) as pool:
        for case, (us, lars) in zip(
            CASES + NEW_CASES, pool.map(partial(contest, 0.05), CASES + NEW_CASES), strict=True
        ):
            row("{}:{}".format(*case), us[0], lars[0])


@cache
def reference(name):
    """Return the mean, deviation, and first and total indices, and how far each may be off."""
    function, inputs = PROBLEMS[name]
    size, found = len(inputs), []
    for seed in range(4):
        a, b = map(
            inputs.at_scores,
            np.hsplit(
                ndtri(qmc.Sobol(2 * size, rng=seed).random_base2(18 if size <= 10 else 14) + 2.0**-31), 2
            ),
        )
        both = np.array([function(a), function(b)])
        changes = np.array([function(np.where(axis, b, a)) - both[0] for axis in np.eye(size, dtype=bool)])
        indices = (
            np.append(changes @ (both[1] - both.mean()), np.sum(changes**2, axis=1) / 2) / len(a) / both.var()
        )
        found.append([both.mean(), both.std(), *indices])
    return np.mean(found, axis=0), 1.5 * np.std(found, axis=0, ddof=1)


def calibrate(job):
    case, noise = job
    (new, truth), (exact, doubt), ratios, found = validation(case[0]), reference(case[0]), [], []
    for seed in range(20):
        x, y, deviation = design(case, seed, noise)
        surrogate = fr.fit_pce(x, y, inputs=PROBLEMS[case[0]][1], sem=deviation or None)
        ratios.append(surrogate.error / relative_error(surrogate.predict(new), truth))
        statistics = fr.propagate(surrogate)
        found.append(
            [
                [*vars(each).values()]
                for each in (
                    statistics.mean,
                    statistics.std,
                    *statistics.first.values(),
                    *statistics.total.values(),
                )
            ]
        )
    value, low, high = np.moveaxis(found, 2, 0)
    held, ratios = (low - doubt <= exact) & (exact <= high + doubt), np.array(ratios)
    widths = (
        np.median(high - low, axis=0) / 2 / (1.96 * np.sqrt(np.mean((value - exact) ** 2, axis=0)) + 1e-300)
    )
    return [
        np.mean((ratios >= 0.7) & (ratios <= 2.5)),
        *held.mean(axis=0)[:2],
        held[:, 2:].mean(),
        *widths[:2],
        np.median(widths[2:]),
    ]


def intervals():
    """case, noise; errors within 0.7 to 2.5; coverage, then width over need, of mean, std, indices"""
    jobs = [(case, noise) for case in CASES + NEW_CASES for noise in (0, 0.05)]
    with ProcessPoolExecutor(2) as pool:
        found = list(pool.map(calibrate, jobs))
    for (case, noise), figures in zip(jobs, found, strict=True):
        row("{}:{}".format(*case), noise, *figures)
    row("pooled", "both", *np.mean(found, axis=0)[:4], *np.median(found, axis=0)[4:])


def heavy_tails():
    """surrogate; on six functions: coverage of the mean and the deviation; median error over the true one"""
    for fit in (fr.fit_pce, fr.fit_gp):
        held, ratios = [], []
        for function, inputs, count in HEAVY_TAILS.values():
            truth = function(new := inputs.sample(2**19, seed=99))
            for seed in range(100, 120):
                x = inputs.sample(count, seed=seed, design=("sobol", "lhs")[seed % 2])
                found = fr.propagate(surrogate := fit(x, function(x), inputs=inputs))
                pairs = (found.mean, truth.mean()), (found.std, truth.std())
                held.append([each.low <= true <= each.high for each, true in pairs])
                ratios.append(surrogate.error / relative_error(surrogate.predict(new[:16384]), truth[:16384]))
        row(fit.__name__, *np.mean(held, axis=0), float(np.median(ratios)))


def verdicts():
    """design, errors known; % inconclusive for pure noise, and for an effect of the noise's size"""
    for name, x in (("grid", cube(4).grid(2)[0]), ("Sobol'", cube(4).sample(81))):
        effect = np.exp(x[:, 0]) * (1 + x[:, 1]) + np.sin(3 * x[:, 2])
        for sem in (1.0, None):
            options = {"inputs": cube(4), "sem": sem, "method": "projection" if name == "grid" else "bayes"}
            noises = np.random.default_rng(0).standard_normal((100, 81))
            found = [
                [
                    fr.propagate(fr.fit_pce(x, noise + size * effect / effect.std(), **options)).inconclusive
                    for size in (0, 1)
                ]
                for noise in noises
            ]
            row(name, sem is not None, *100 * np.mean(found, axis=0))


def large():
    """what; seconds; peak megabytes"""
    start = "import harness, numpy as np, fewruns as fr\nfrom functions import *\n"
    code = (
        "f, inputs = PROBLEMS['morris']; x = inputs.sample(5000)\nprint(harness.timed(lambda: "
        "fr.fit_pce(x, f(x), inputs=inputs))[1])"
    )
    (seconds,), peak = harness.peak_megabytes(start + code)
    row("a fit on 5,000 runs of 20 inputs", float(seconds), peak)
    start += (
        "f, inputs = PROBLEMS['ishigami']; x = inputs.sample(120); s = fr.fit_pce(x, f(x), inputs=inputs); "
        "s.predict(x)\nnew = np.random.default_rng(0).uniform(-3, 3, (10**7, 3))\n"
    )
    base = harness.peak_megabytes(start + "out = np.ones(10**7)")[1]
    (seconds,), peak = harness.peak_megabytes(start + "print(harness.timed(lambda: s.predict(new))[1])")
    row("ten million predictions, beyond their arrays", float(seconds), peak - base)


PROFILE = "def profile(x): return np.exp(np.outer(x @ np.linspace(0.1, 0.6, 6), np.linspace(0.1, 1, 100)))\n"
OURS = """
inputs = fr.Inputs({f"x{i}": fr.Uniform(0, 1) for i in range(6)}); x = inputs.grid(3)[0]; y = profile(x)
analyse = lambda y: fr.propagate(fr.fit_pce(x, y, inputs=inputs, method="projection"))
analyse(y[:, 0]); print(harness.timed(lambda: analyse(y))[1])
"""
THEIRS = """
import chaospy, easyvvuq, pandas
sampler = easyvvuq.sampling.PCESampler({f"x{i}": chaospy.Uniform(0, 1) for i in range(6)}, polynomial_order=3)
x = np.array([list(point.values()) for point in sampler])
frame = pandas.DataFrame(profile(x), columns=pandas.MultiIndex.from_product([["y"], range(100)]))
frame["run_id", 0] = range(len(x))
print(harness.timed(lambda: easyvvuq.analysis.PCEAnalysis(sampler=sampler, qoi_cols=["y"]).analyse(frame))[1])
"""


def easyvvuq():
    """library; seconds and peak megabytes to analyse 6 inputs at order 3 with 100 outputs"""
    (seconds,), peak = harness.peak_megabytes("import harness, numpy as np, fewruns as fr\n" + PROFILE + OURS)
    row("fewruns", float(seconds), peak)
    home = Path(tempfile.gettempdir()) / "fewruns-easyvvuq"  # it needs NumPy 1
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run(
            [home / "bin/pip", "install", "-qq", "easyvvuq==1.3", "setuptools<81", "six", "numpy<2"],
            check=True,
        )
        (home / "ready").touch()
    printed, peak = harness.peak_megabytes(
        "import harness, numpy as np\n" + PROFILE + THEIRS, home / "bin/python"
    )
    row("EasyVVUQ", float(printed[-1]), peak)


if __name__ == "__main__":
    harness.main(accuracy, noisy, intervals, heavy_tails, verdicts, large, easyvvuq)
