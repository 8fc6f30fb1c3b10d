"""Synthetic traces whose true mean is 1, each behind a ramp-up.

Lengths are in correlation times: the sum of the absolute autocorrelation over all lags.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import lfilter

LAGS = np.arange(6000)
WARM_UP = 1500  # samples that let the slowest filter forget its start


@dataclass(frozen=True)
class Family:
    """`noise(n, rng)` is stationary about zero. `ramp` names the shape of the ramp-up."""

    noise: Callable
    variance: float
    long_run_variance: float
    correlation_time: float
    ramp: str = "overshoot"


def family(noise, covariance, ramp="overshoot"):
    def both_sides(c):
        return 2 * c.sum() - c[0]

    return Family(
        noise, covariance[0], both_sides(covariance), both_sides(abs(covariance)) / covariance[0], ramp
    )


def filtered(poles, kicks):
    return lfilter([1.0], np.poly(poles).real, kicks)


def red(pole, n, rng):
    """Return first-order autoregressive noise of unit variance."""
    return math.sqrt(1 - pole**2) * filtered([pole], rng.standard_normal(n + WARM_UP))[WARM_UP:]


def autoregressive(*poles, kicks=lambda rng, n: rng.standard_normal(n), ramp="overshoot"):
    response = filtered(poles, (LAGS == 0) * 1.0)
    response *= (gain := 0.3 / np.linalg.norm(response))
    covariance = np.correlate(response, response, "full")[len(LAGS) - 1 :]
    return family(lambda n, rng: gain * filtered(poles, kicks(rng, n + WARM_UP))[WARM_UP:], covariance, ramp)


def modes(*parts):
    """Return a sum of red noises, each given as (pole, share of the variance)."""
    return family(
        lambda n, rng: sum(0.3 * math.sqrt(share) * red(pole, n, rng) for pole, share in parts),
        sum(0.09 * share * pole**LAGS for pole, share in parts),
    )


def lognormal(n, rng):
    return np.expm1(0.8 * red(0.9, n, rng) - 0.32)


def shots(n, rng):
    kicks = rng.exponential(1.0, n + WARM_UP) * (rng.random(n + WARM_UP) < 0.1)
    return filtered([0.9], kicks)[WARM_UP:] - 1


def regimes(n, rng):
    flips = np.where(rng.random(n) < 0.025, -1, 1)
    return 0.25 * rng.choice([-1, 1]) * np.cumprod(flips) + 0.15 * red(0.5, n, rng)


@cache
def lorenz_orbit():
    """Return x of one long orbit of Lorenz's 1963 system, every 0.1 time units."""
    from numba import njit

    @njit
    def slope(x, y, z):
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    @njit
    def orbit(n, h):
        out, x, y, z = np.empty(n), 1.0, 2.0, 20.0
        for i in range(5 * n):
            a = slope(x, y, z)
            b = slope(x + h / 2 * a[0], y + h / 2 * a[1], z + h / 2 * a[2])
            c = slope(x + h / 2 * b[0], y + h / 2 * b[1], z + h / 2 * b[2])
            d = slope(x + h * c[0], y + h * c[1], z + h * c[2])
            x += h / 6 * (a[0] + d[0]) + h / 3 * (b[0] + c[0])
            y += h / 6 * (a[1] + d[1]) + h / 3 * (b[1] + c[1])
            z += h / 6 * (a[2] + d[2]) + h / 3 * (b[2] + c[2])
            out[i // 5] = x
        return out

    return orbit(10_000_000, 0.02)[WARM_UP:]


def lorenz(n, rng):
    first = rng.integers(len(lorenz_orbit()) - n)
    return 0.04 * rng.choice([-1, 1]) * lorenz_orbit()[first : first + n]


def periodic(n, rng):
    return 0.3 * np.sin(2 * np.pi * (np.arange(n) / 23.7 + rng.random())) + 0.2 * red(0.8, n, rng)


RINGING = 0.93 * np.exp(2j * np.pi / 16)

NINE = {
    "ar1_fast": autoregressive(0.6),
    "ar1_slow": autoregressive(0.95),
    "smooth": autoregressive(0.8, 0.8),
    "oscillating": autoregressive(RINGING, RINGING.conjugate()),
    "two_scale": modes((0.5, 0.8), (0.98, 0.2)),
    "lognormal": family(lognormal, np.expm1(0.64 * 0.9**LAGS)),
    "shot_noise": family(shots, 0.9**LAGS),
    "regimes": family(regimes, 0.0625 * 0.95**LAGS + 0.0225 * 0.5**LAGS),
    "lorenz": Family(lorenz, 0.04**2 * 62.8, 0.04**2 * 624, 9.9),  # measured on 2e7 samples
}

# The estimator's constants were not tuned on these.
HELD_OUT = {
    "student_t": autoregressive(0.85, kicks=lambda rng, n: rng.standard_t(3, n) / math.sqrt(3)),
    "periodic": Family(periodic, 0.085, 0.04 * 9, 9.0),  # a sine adds nothing to the long-run variance
    "from_below": autoregressive(0.9, ramp="from_below"),
    "long_ramp_up": autoregressive(0.9, ramp="long"),
}

# Cases that no estimator can be sure of from one trace.
HARD = {
    "slow_tail": autoregressive(0.8, ramp="slow_tail"),
    "three_scales": modes((0.3, 0.7), (0.9, 0.25), (0.99, 0.05)),
}

FAMILIES = NINE | HELD_OUT | HARD


def ramp_up(shape, tau, length, rng):
    """Return the end of the ramp-up, and functions of time for the mean and the noise's strength."""
    if shape == "from_below":
        relax = rng.uniform(1, 3) * tau
        return relax * math.log(100), lambda t: -np.expm1(-t / relax), lambda t: -np.expm1(-t / relax)
    if shape == "slow_tail":
        relax = rng.uniform(0.05, 0.15) * length
        return relax * math.log(30), lambda t: 1 + 0.3 * np.exp(-t / relax), np.ones_like
    grow, relax, peak = rng.uniform([2 * tau, 0.5 * tau, 3], [6 * tau, 1.5 * tau, 10])
    end = grow + relax * math.log(100 * (peak - 1))  # from here on the transient is under 1%
    if shape == "long":
        grow, relax, end = np.array([grow, relax, end]) * (length / 1.5) / end

    def left(t):
        return np.exp(-np.maximum(t - grow, 0) / relax)

    def mean(t):
        return np.where(t < grow, 1e-4 * (peak / 1e-4) ** np.minimum(t / grow, 1), 1 + (peak - 1) * left(t))

    return end, mean, lambda t: 1 - left(t)


def draw(name, length, seed, *, ramp=True, spare=1):
    """Return a trace with `length` × `spare` stationary correlation times, and where they start."""
    chosen = FAMILIES[name]
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    n = round(length * chosen.correlation_time)
    if not ramp:
        return 1 + chosen.noise(n * spare, rng), 0
    end, mean, strength = ramp_up(chosen.ramp, chosen.correlation_time, n, rng)
    t = np.arange(math.ceil(end) + n * spare, dtype=float)
    return mean(t) + strength(t) * chosen.noise(len(t), rng), math.ceil(end)
