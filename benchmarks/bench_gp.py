"""The Gaussian process and the adaptive method, beside scikit-learn and egobox."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import harness  # isort: skip
import numpy as np
import pandas as pd
from functions import NEW_CASES, PROBLEMS, cube, stiff, stiff_error
from harness import row
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

import fewruns as fr


class Peer:
    """A library's Matérn 5/2 with a length scale for each input, on the unit box and a standard output."""

    def __init__(self, library, x, y, sem=None, kernel=None):
        self.low, self.span, self.centre, self.scale = x.min(axis=0), np.ptp(x, axis=0), y.mean(), y.std()
        x, y, size = (x - self.low) / self.span, (y - self.centre) / self.scale, x.shape[1]
        if library == "egobox":  # it takes no noise
            import egobox

            options = {
                "theta_bounds": [[1e-4, 10.0]] * size,
                "theta_n_start": 1,
                "theta_max_eval": 200,
                "seed": 0,
            }
            model = egobox.Gpx.builder(corr_spec=egobox.CorrelationSpec.MATERN52, **options).fit(
                np.ascontiguousarray(x), y
            )
            self._moments = lambda x: (model.predict(x).ravel(), np.sqrt(model.predict_var(x)).ravel())
        else:
            first = ConstantKernel(1, (1e-2, 1e5)) * Matern(np.full(size, size**0.5 / 2), (1e-2, 1e3), nu=2.5)
            noise = 1e-8 + (0 if sem is None else (sem / self.scale) ** 2)
            model = GaussianProcessRegressor(
                kernel or first, alpha=noise, optimizer=None if kernel else "fmin_l_bfgs_b"
            ).fit(x, y)
            self.kernel, self._moments = model.kernel_, partial(model.predict, return_std=True)

    def interval(self, x, sem=None):
        mean, deviation = self._moments(np.ascontiguousarray((x - self.low) / self.span))
        half = 1.96 * np.hypot(self.scale * deviation, 0 if sem is None else sem)
        return self.centre + self.scale * mean - half, self.centre + self.scale * mean + half

    def predict(self, x):
        return np.mean(self.interval(x), axis=0)


FITS = {
    "fewruns": lambda x, y, sem: fr.fit_gp(x, y, sem=sem),
    "the paper's model": lambda x, y, sem: fr.fit_gp(x, y, kernel="paper"),
    "scikit-learn": partial(Peer, "scikit-learn"),
    "egobox": partial(Peer, "egobox"),
}


def scores(model, x, y, sem=None):
    """Return the relative error, the coverage and the interval score."""
    low, high = model.interval(x, sem=sem)
    miss = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return (
        np.sqrt(np.mean((model.predict(x) - y) ** 2)) / y.std(),
        np.mean(miss == 0),
        np.mean(high - low + 40 * miss) / y.std(),
    )


def gem():
    """model; on 32 splits of GEM runs: R² median, tenth percentile; coverage; interval score median, mean"""
    if not (path := harness.REFERENCE / "data/gem/gem_new_baseline.csv").exists():
        return
    table = pd.read_csv(path)
    for name, fit in FITS.items():
        found = []
        for split in range(32):
            tube = table[table.ft == split % 8]
            x = tube[["te_value", "ti_value", "te_ddrho", "ti_ddrho"]].to_numpy()
            y, sem = tube.ti_transp_flux.to_numpy(), tube.ti_transp_flux_stem.to_numpy()
            train, test = np.split(np.random.default_rng(split).permutation(len(y)), [41])
            found.append(scores(fit(x[train], y[train], sem[train]), x[test], y[test], sem[test]))
        errors, held, score = np.transpose(found)
        row(name, *np.quantile(1 - errors**2, [0.5, 0.1]), held.mean(), np.median(score), score.mean())


def problem(name, size, count, seed):
    function, inputs = (stiff, cube(size)) if name == "stiff" else PROBLEMS[name]
    x, new = inputs.sample(count, seed=seed), inputs.sample(2000, seed=999, design="random")
    sem = stiff_error(function(x)) if name == "stiff" else None
    y = function(x) + (0 if sem is None else sem * np.random.default_rng(seed).standard_normal(count))
    return (x, y, sem), (new, function(new))


def synthetic():
    """problem; median error and mean coverage of fewruns, then of scikit-learn"""
    cases = [
        ("stiff", 4, 40),
        ("stiff", 4, 200),
        ("stiff", 8, 200),
        ("borehole", 7, 200),
        *((name, 0, count) for name, count in NEW_CASES),
    ]
    for case in cases:
        found = np.array(
            [
                [scores(FITS[name](*runs), *new) for name in ("fewruns", "scikit-learn")]
                for runs, new in map(partial(problem, *case), range(20, 28))
            ]
        )
        row(
            "{}:{}:{}".format(*case),
            *np.column_stack([np.median(found[..., 0], axis=0), found[..., 1].mean(axis=0)]).ravel(),
        )


def _error_ratio(case, seed):
    runs, new = problem(*case, seed)
    return np.divide(*(scores(FITS[name](*runs), *new)[0] for name in ("fewruns", "scikit-learn")))


def thresholds():
    """problem; our error over scikit-learn's, at the median of four seeds"""
    with ProcessPoolExecutor(2) as pool:
        for case in (("stiff", size, count) for size in (4, 8) for count in (64, 256, 600)):
            row(
                "{}:{}:{}".format(*case),
                np.median(list(pool.map(partial(_error_ratio, case), range(20, 24)))),
            )


def speed():
    """problem; speed-up over scikit-learn with a given kernel, by default; our errors over its"""
    for case in (
        ("borehole", 7, 200),
        ("stiff", 8, 200),
        ("dette", 8, 200),
        ("stiff", 4, 1000),
        ("dette", 8, 1000),
    ):
        (x, y, sem), new = problem(*case, seed=20)
        fits = [
            partial(Peer, "scikit-learn", x, y, sem),
            partial(fr.fit_gp, x, y, sem=sem, kernel="matern52"),
            partial(fr.fit_gp, x, y, sem=sem),
        ]
        fits[1]()
        models, times = zip(*(harness.timed(fit, 5 if len(x) < 500 else 1) for fit in fits), strict=True)
        errors = np.array([scores(model, *new)[0] for model in models])
        row("{}:{}:{}".format(*case), *times[0] / np.array(times[1:]), *errors[1:] / errors[0])


def use():
    """at 200 runs: what; our seconds; scikit-learn's; ratio"""
    (x, y, sem), _ = problem("stiff", 4, 201, 20)
    us, them = (FITS[name](x[:200], y[:200], sem[:200]) for name in ("fewruns", "scikit-learn"))
    many = cube(4).sample(100_000)
    pairs = {
        "one prediction with its interval": [partial(model.interval, x[200:]) for model in (us, them)],
        "100,000 of them": [partial(model.interval, many) for model in (us, them)],
        "an update, against a refit": [
            partial(us.update, x[200:], y[200:], sem=sem[200:]),
            partial(Peer, "scikit-learn", x, y, sem, them.kernel),
        ],
    }
    for name, calls in pairs.items():
        times = harness.side_by_side(calls, 3 if "100" in name else 300)
        row(name, *times, times[1] / times[0])
    code = (
        "import harness, fewruns as fr\nfrom bench_gp import problem\n(x, y, sem), _ = problem('stiff', 8, "
        "5000, 20)\nprint(harness.timed(lambda: fr.fit_gp(x, y, sem=sem))[1])"
    )
    (seconds,), peak = harness.peak_megabytes(code)
    row("a fit on 5,000 runs: seconds, peak megabytes", float(seconds), peak)


def noisy_stiff(x, seed):
    (flux,) = stiff(x[None])
    return fr.Output(np.random.default_rng(seed).normal(flux, stiff_error(flux)), sem=stiff_error(flux))


SIZES = (128, 192, 256, 384, 512, 768)


def race(size, seed):
    """Return the error after 128 adaptive runs, and after each number of Sobol' runs."""
    study = fr.Study(
        noisy_stiff, {"x": fr.Uniform(0, 1, size=size)}, method=fr.Adaptive(runs=128), seed=seed, workers=0
    )
    found = [scores(study.run().surrogates["y"], *problem("stiff", size, 8, seed)[1])[0]]
    return found + [
        scores(FITS["fewruns"](*runs), *new)[0]
        for runs, new in (problem("stiff", size, count, seed) for count in SIZES)
    ]


def adaptive():
    """inputs; median error after 128 adaptive runs; the Sobol' runs that equal it; their ratio"""
    with ProcessPoolExecutor(2) as pool:
        for size in (4, 8):
            error, *sobol = np.median(list(pool.map(partial(race, size), range(8))), axis=0)
            equal = np.exp(np.interp(-np.log(error), -np.log(np.minimum.accumulate(sobol)), np.log(SIZES)))
            row(size, error, equal, equal / 128)


if __name__ == "__main__":
    harness.main(gem, synthetic, thresholds, speed, use, adaptive)
