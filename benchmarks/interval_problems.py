"""Problems for judging error bars: functions of uqtestfuns, and families of our own. Each has its truth."""

import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import stats

import fewruns as fr

QUANTILES = np.array([0.05, 0.5, 0.95])
CHANCES = np.array([1e-2, 1e-3, 1e-4])
CACHE = Path(tempfile.gettempdir()) / "fewruns-intervals"

TUNING = """Borehole CantileverBeam2D Cheng2D DampedOscillator Dette8D DetteExp Flood FourBranch Franke1
Friedman6D GaytonHat GenzCornerPeak Ishigami LimNonPoly McLainS1 OTLCircuit Piston RSCircularBar RobotArm
SobolG Sulfur UndampedOscillator WingWeight Webster2D
BratleyA ConvexFailDomain DetteCurved Franke2 GenzGaussian GenzOscillatory GenzProductPeak
McLainS3 RSCircularPipeCrack RSSpeedReducerShaft SobolLevitan"""
UNSEEN = """Ackley Alemazkoor2D BratleyB BratleyD CurrinSine Forrester1D Franke3 Franke4 Franke5 Friedman10D
GenzContinuous GenzDiscontinuous HyperSphere LinkletterSine McLainS2 McLainS4 Moon3D Oakley1D Portfolio3D
RSDampedOscillator Rosenbrock SobolGStar"""


@dataclass(frozen=True)
class Problem:
    """`function` maps points to the mean response. A run adds `noise(rng, mean)`, or fails where `fails`."""

    name: str
    family: str
    function: Callable
    inputs: fr.Inputs
    noise: Callable | None = None
    fails: Callable | None = None
    unseen: bool = False

    def model(self):
        def exact(**given):
            x = np.hstack([given[name] for name in self.inputs])[None]
            if self.fails and self.fails(x)[0]:
                raise FloatingPointError("it diverged")
            return float(self.function(x)[0])

        def noisy(seed, **given):
            return (mean := exact(**given)) + self.noise(np.random.default_rng(seed), mean)

        return noisy if self.noise else exact

    @cached_property
    def test_points(self):
        x = self.inputs.sample(8192, seed=99)
        return x, self.function(x)

    def error_of(self, predict):
        x, y = self.test_points
        return float(np.sqrt(np.mean((predict(x) - y) ** 2)) / self.truth["std"][0][0])

    @cached_property
    def truth(self):
        """Each statistic's values and their standard errors, from four scrambled Sobol' sequences."""
        if not (path := CACHE / f"{self.name}.pickle").exists():
            CACHE.mkdir(exist_ok=True)
            path.write_bytes(pickle.dumps(self._integrate()))
        return pickle.loads(path.read_bytes())

    def _integrate(self):
        size = 2**18 if len(self.inputs.names) <= 10 else 2**17
        samples = [self.function(self.inputs.sample(size, seed=1000 + seed)) for seed in range(4)]
        levels = np.quantile(samples, 1 - CHANCES)
        rows = [
            {
                "mean": [y.mean()],
                "std": [y.std()],
                "indices": self._indices(seed),
                "quantiles": np.quantile(y, QUANTILES),
                "exceedances": np.mean(y[:, None] > levels, axis=0),
            }
            for seed, y in enumerate(samples)
        ]
        found = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        truth = {key: (each.mean(axis=0), each.std(axis=0, ddof=1) / 2) for key, each in found.items()}
        noise = (
            np.std([self.noise(np.random.default_rng(k), y) for k, y in enumerate(samples[0][:20000])])
            if self.noise
            else 0
        )
        return truth | {
            "levels": levels,
            "noise": noise,
            "one_sign": bool(np.min(samples) * np.max(samples) > 0),
        }

    def _indices(self, seed):
        count, size = len(self.inputs.names), 2**15 if len(self.inputs.names) <= 10 else 2**13
        scores = stats.norm.ppf(stats.qmc.Sobol(2 * count, rng=seed).random(size) + 2.0**-31)
        a, b = (self.inputs.at_scores(each) for each in np.hsplit(scores, 2))
        ya, yb = self.function(a), self.function(b)
        changes = np.array([self.function(np.where(np.arange(count) == i, b, a)) - ya for i in range(count)])
        variance = np.var([ya, yb])
        return (
            np.append(np.mean((yb - yb.mean()) * changes, axis=1), np.mean(changes**2, axis=1) / 2) / variance
        )


def _cut(distribution, low, high):
    below, within = distribution.cdf(low), distribution.cdf(high) - distribution.cdf(low)
    return SimpleNamespace(
        ppf=lambda p: distribution.ppf(below + within * np.asarray(p)),
        support=lambda: (low, high),
        isf=lambda p: distribution.ppf(below + within * (1 - np.asarray(p))),
    )


def _marginal(kind, p):
    return {
        "uniform": lambda: fr.Uniform(*p),
        "normal": lambda: fr.Normal(*p),
        "lognormal": lambda: fr.LogNormal(log_mean=p[0], log_std=p[1]),
        "triangular": lambda: fr.Triangular(p[0], p[2], p[1]),
        "trunc-normal": lambda: fr.Normal(p[0], p[1], bounds=p[2:]),
        "gumbel": lambda: stats.gumbel_r(*p),
        "trunc-gumbel": lambda: _cut(stats.gumbel_r(*p[:2]), *p[2:]),
    }[kind]()


def published(name):
    """Return a function of uqtestfuns. One of any dimension gets four inputs."""
    import uqtestfuns

    try:
        function = getattr(uqtestfuns, name)()
    except ValueError:
        function = getattr(uqtestfuns, name)(4)
    marginals = [
        _marginal(each.distribution, each.parameters.tolist()) for each in function.prob_input.marginals
    ]
    inputs = fr.Inputs({f"x{index}": each for index, each in enumerate(marginals)})
    return Problem(name, "uqtestfuns", function, inputs, unseen=name in UNSEEN.split())


def _cube(count):
    return fr.Inputs({f"x{index}": fr.Uniform(0, 1) for index in range(count)})


def _normals(count):
    return fr.Inputs({f"x{index}": fr.Normal(0, 1) for index in range(count)})


def _wavy(x):
    return 2 + np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + 0.5 * x[:, 0] * x[:, 2]


def _growth(x):
    return np.exp(x @ [1.2, 0.8, 0.5, 0.0])


def _weights(count, power):
    return np.arange(1.0, count + 1) ** -power


def _flux(x):
    return (1 + x[:, 1]) * np.maximum(2 * x[:, 0] + 0.5 * x[:, 2] - 0.7, 0) ** 1.5


def own():
    """Return our own families."""
    families = {
        "noise": [
            ("even", _wavy, _cube(3), lambda rng, y: 0.3 * rng.normal()),
            ("growing", _growth, _cube(4), lambda rng, y: 0.15 * y * rng.normal()),
            ("skewed", _growth, _cube(4), lambda rng, y: 0.4 * (rng.exponential() - 1)),
            ("heavy", _wavy, _cube(3), lambda rng, y: 0.1 * rng.standard_t(4)),
            (
                "faint",
                lambda x: x[:, 0] * x[:, 1] + np.sin(x[:, 2]),
                _normals(3),
                lambda rng, y: 0.03 * rng.normal(),
            ),
            ("counting", lambda x: 20 + 60 * x[:, 0] * x[:, 1], _cube(2), lambda rng, y: rng.poisson(y) - y),
        ],
        "jumps": [
            ("step", lambda x: x @ [1, 0.5, 0.3] + 3.0 * (x[:, 1] + x[:, 2] > 1.81), _normals(3)),
            ("corner", lambda x: x[:, 0] + x[:, 1] + 1.5 * (x.min(axis=1) > 0.68), _cube(2)),
            (
                "regimes",
                lambda x: np.where(x[:, 0] + 0.3 * x[:, 1] > 0.8, 3 + x[:, 2], x[:, 1] ** 2),
                _cube(4),
            ),
        ],
        "thresholds": [
            ("flux", _flux, _cube(4)),
            ("kink", lambda x: np.abs(x[:, 0] - 0.3 * x[:, 1]) + 0.3 * x[:, 2], _normals(3)),
            ("clipped", lambda x: np.maximum(x[:, 0] + 0.5 * x[:, 1] ** 2 + 0.2 * x[:, 2], 0), _normals(3)),
            ("ledge", lambda x: (x[:, 0] + 0.4 * x[:, 1] > 0.45) * (0.3 + x[:, 0] + x[:, 2] ** 2), _cube(3)),
            (
                "saturated",
                lambda x: np.clip(np.sin(x[:, 0]) + x[:, 1] * np.exp(0.3 * x[:, 2]), -1, 1),
                _normals(3),
            ),
            ("onset", lambda x: np.sqrt(np.maximum(x[:, 0] + x[:, 1] * x[:, 2] - 0.4, 0)), _cube(3)),
        ],
        "failing": [
            (
                "pole",
                lambda x: 1 / (1.1 - x[:, 0]) + x[:, 1] + x[:, 2],
                _cube(3),
                None,
                lambda x: x[:, 0] > 0.85,
            ),
            ("tame", _wavy, _cube(3), None, lambda x: x[:, 0] + x[:, 1] > 1.5),
            (
                "tail",
                lambda x: np.exp(0.5 * x[:, 0]) + np.abs(x[:, 1]),
                _normals(2),
                None,
                lambda x: x[:, 0] > 1.3,
            ),
        ],
        "many inputs": [
            ("product15", lambda x: np.prod(1 + _weights(15, 1) * (x - 0.5), axis=1), _cube(15)),
            (
                "saturating30",
                lambda x: np.tanh(x @ _weights(30, 0.7) / 2) + 0.1 * x[:, 5] * x[:, 6],
                _normals(30),
            ),
            ("sines50", lambda x: np.sin(3 * x) @ _weights(50, 1.2) + x[:, 0] * x[:, 7], _cube(50)),
        ],
    }
    return [Problem(name, family, *rest) for family, members in families.items() for name, *rest in members]


@cache
def problems():
    return {each.name: each for each in (*map(published, (TUNING + " " + UNSEEN).split()), *own())}
