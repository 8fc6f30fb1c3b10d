"""Test functions from the literature, with their inputs. Each maps (n, d) to (n,)."""

from itertools import combinations

import numpy as np

import fewruns as fr


def uniform(*limits):
    return fr.Inputs({f"x{i + 1}": fr.Uniform(*pair) for i, pair in enumerate(limits)})


def cube(dimension):
    return uniform(*[(0, 1)] * dimension)


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + x[:, 2] ** 4 / 10) + 7 * np.sin(x[:, 1]) ** 2


def borehole(x, radius=3698.3):
    well, upper, upper_head, lower, lower_head, length, conductivity = x.T
    log = np.log(radius / well)
    resistance = log * (1 + upper / lower) + 2 * length * upper / (well**2 * conductivity)
    return 2 * np.pi * upper * (upper_head - lower_head) / resistance


def wing(x):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, weight, paint = x.T
    cosine = np.cos(sweep * np.pi / 180)
    factors = [area, fuel, aspect / cosine**2, pressure, taper, 100 * thickness / cosine, load * weight]
    return 0.036 * np.exp([0.758, 0.0035, 0.6, 0.006, 0.04, -0.3, 0.49] @ np.log(factors)) + area * paint


def otl(x):
    base1, base2, feedback, collector1, collector2, gain = x.T
    load = gain * (collector2 + 9)
    voltage = 12 * base2 / (base1 + base2) + 0.74 * (1 + feedback / collector1)
    return (voltage * load + 11.35 * feedback) / (load + feedback)


def piston(x):
    mass, area, volume, spring, pressure, ambient, filling = x.T
    gas = pressure * volume * ambient / filling
    force = pressure * area + 19.62 * mass - spring * volume / area
    filled = area * (np.sqrt(force**2 + 4 * spring * gas) - force) / (2 * spring)
    return 2 * np.pi * np.sqrt(mass / (spring + gas * (area / filled) ** 2))


def morris(x):
    w = 2 * x - 1
    w[:, 2:7:2] = 2.2 * x[:, 2:7:2] / (x[:, 2:7:2] + 0.1) - 1
    signs = (-1.0) ** np.arange(1, 21)
    pairs = np.outer(signs, signs)
    pairs[:6, :6] = -15
    triples = sum(w[:, i] * w[:, j] * w[:, k] for i, j, k in combinations(range(5), 3))
    linear = 20 * w[:, :10].sum(axis=1) + w[:, 10:] @ signs[10:]
    return linear + np.sum(w @ np.triu(pairs, 1) * w, axis=1) - 10 * triples + 5 * np.prod(w[:, :4], axis=1)


def hundred(x):
    share, c = np.linspace(0.01, 1, 100), x.T
    pairs = c[0] * c[1] ** 2 + c[1] * c[3] - c[2] * c[4] + c[50] + c[49] * c[53] ** 2
    return 3 + (x**3 - 5 * x) @ share + np.log((x**2 + x**4) @ share / 3) + pairs


G_WEIGHTS = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])


def sobol_g(x):
    return np.prod((np.abs(4 * x - 2) + G_WEIGHTS) / (1 + G_WEIGHTS), axis=1)


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]


def ridge(x):
    return np.cos(1 + 2 * np.sum(x / np.arange(1, 9), axis=1))


def stiff(x):
    """A heat flux over the unit cube: a floor below a critical gradient, and steep growth above it."""
    te, ti, dte, dti = 0.6 + 0.8 * x[:, :4].T
    shift = sum(
        weight * (column - 0.5) for weight, column in zip((0.8, 0.5, 0.3, 0.15), x.T[4:], strict=False)
    )
    drive = 0.15 * np.logaddexp(0, (6 * dti / ti - 3 - 3 * ti / te - shift) / 0.15)
    return ti**1.5 * (0.05 * dte + (0.7 + 0.3 * dte) * drive**1.5)


def stiff_error(flux):
    return 0.002 + 0.05 * flux


BOREHOLE_LIMITS = (63070, 115600), (990, 1110), (63.1, 116), (700, 820), (1120, 1680), (9855, 12045)
WING_LIMITS = (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6)
PISTON_LIMITS = (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 1.1e5), (290, 296), (340, 360)

PROBLEMS = {
    "ishigami": (ishigami, uniform(*[(-np.pi, np.pi)] * 3)),
    "borehole": (borehole, fr.Inputs({"well": fr.Normal(0.1, 0.0161812), **uniform(*BOREHOLE_LIMITS)})),
    "wing": (wing, uniform(*WING_LIMITS, (1700, 2500), (0.025, 0.08))),
    "otl": (otl, uniform((50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))),
    "piston": (piston, uniform(*PISTON_LIMITS)),
    "morris": (morris, cube(20)),
    "hundred": (hundred, uniform(*[(1, 2)] * 19, (1, 3), *[(1, 2)] * 80)),
    "sobol_g": (sobol_g, cube(8)),
    "friedman": (friedman, cube(10)),
    "ridge": (ridge, cube(8)),
}
CASES = [
    *[("ishigami", 60), ("ishigami", 120), ("borehole", 50), ("borehole", 100), ("borehole", 200)],
    *[("wing", 100), ("otl", 100), ("piston", 100), ("morris", 400), ("hundred", 400)],
    *[("sobol_g", 200), ("friedman", 100), ("ridge", 150)],
]


# Nothing was tuned on the functions below.


def cantilever(x):
    modulus, sideways, down, width, height = x.T
    return 4e6 / (modulus * width * height) * np.hypot(down / height**2, sideways / width**2)


def robot_arm(x):
    angles = np.cumsum(x[:, :3], axis=1)
    return np.abs(np.sum(x[:, 3:] * np.exp(1j * angles), axis=1))


def corner_peak(x):
    return (1 + x @ np.linspace(0.5, 0.05, 6)) ** -7.0


def dette(x):
    steps = np.log1p(np.cumsum(x[:, 2:], axis=1)[:, 1:]) @ np.arange(4, 9)
    valley = 4 * (x[:, 0] - 2 + 8 * x[:, 1] * (1 - x[:, 1])) ** 2 + (3 - 4 * x[:, 1]) ** 2
    return valley + 16 * np.sqrt(x[:, 2] + 1) * (2 * x[:, 2] - 1) ** 2 + steps


def oscillator(x):
    mass, first, second, yielding, force, duration = x.T
    frequency = np.sqrt((first + second) / mass)
    return 3 * yielding - np.abs(2 * force / (first + second) * np.sin(frequency * duration / 2))


def normal(*pairs):
    return fr.Inputs({f"x{i + 1}": fr.Normal(*pair) for i, pair in enumerate(pairs)})


PROBLEMS |= {
    "cantilever": (cantilever, normal((2.9e7, 1.45e6), (500, 100), (1000, 100), (2.5, 0.1), (3.5, 0.15))),
    "robot_arm": (robot_arm, uniform(*[(0, 1.5)] * 3, *[(0.3, 1)] * 3)),
    "corner_peak": (corner_peak, cube(6)),
    "dette": (dette, cube(8)),
    "oscillator": (oscillator, normal((1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (1, 0.15), (1, 0.15))),
}
NEW_CASES = [("cantilever", 60), ("robot_arm", 120), ("corner_peak", 150), ("dette", 120), ("oscillator", 80)]


# Outputs with a heavy tail, as (function, inputs, runs). They had no part in tuning.
_LOGNORMAL = fr.Inputs({f"x{i + 1}": fr.LogNormal(mean=1, cv=0.35) for i in range(4)})
HEAVY_TAILS = {
    "arrhenius": (
        lambda x: (1 + x[:, 1]) * (1 + x[:, 3] ** 2) * np.exp(-10 / (1 + x[:, 0] + x[:, 2] / 2)),
        cube(4),
        40,
    ),
    "power_law": (lambda x: x[:, 0] ** 2 * x[:, 1] / x[:, 2] ** 1.5 + x[:, 3], _LOGNORMAL, 50),
    "bump": (lambda x: np.exp(-6 * ((x - 0.8) ** 2).sum(axis=1)), cube(3), 50),
    "near_a_pole": (lambda x: 3 - (1.15 - x.mean(axis=1)) ** -3, cube(4), 60),
    "quartic": (lambda x: (x @ [1, 0.5, 0.3]) ** 4, normal(*[(0, 1)] * 3), 40),
    "lognormal": (lambda x: np.exp(x @ [0.4, 0.3, 0.2]), normal(*[(0, 1)] * 3), 30),
}
