"""The variance of a trace's mean, from its slowest cosine components.

The lowest cosine coefficients of a stationary trace are nearly independent normal variables whose
variance is the spectrum, and the mean is the coefficient of frequency zero. So we weigh a family of
spectral shapes by their Whittle likelihood, and each extrapolates to zero. The family holds slow modes
that the trace is too short to rule out, which is what keeps the error bar honest.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewruns.arrays import Array

BATCHES = 2048  # enough for the widest band, and cheap at any length
_WIDEST_BAND = 400
_FEWEST_COSINES = 12
_BAND = 2.0  # cosines used = _BAND × n_eff^(2/3), the rate that balances bias and variance
_LINE = 25  # a power this many times the mean of those below it is a spectral line

# The prior over shapes, tuned for coverage and width on the families in benchmarks/trace_families.py.
_SLOWEST = 0.4  # the lowest knee, in cosines: a correlation time beyond the trace's length
_KNEE_SLOPE = 2.0  # weight ∝ knee ** slope: a wide spectrum is likelier than one that falls at once
_RISING = 1.0  # the weight of spectra that rise from zero frequency, as those of ringing traces do
_SLOW = 0.33  # the weight of a second, slower mode, shared out by its knee and its height as follows
_SLOW_KNEE_SLOPE = 0.9
_SLOW_HEIGHT_SLOPE = 0.2


@dataclass(frozen=True)
class Level:
    """The spectrum at zero frequency (count × the variance of the mean), and its degrees of freedom."""

    power: float
    degrees_of_freedom: float


def cosine_powers(batches: Array) -> Array:
    """Return the squared orthonormal cosine coefficients, from the slowest on, without the mean's."""
    count = len(batches)
    transform = np.fft.rfft(batches - batches.mean(), 2 * count)[1 : min(count, _WIDEST_BAND + 1)]
    turn = np.exp(np.arange(1, len(transform) + 1) * (-0.5j * np.pi / count))
    return np.asarray((transform * turn).real ** 2 * (2 / count))


def rough_size(powers: Array, energy: float) -> float:
    """Return a first effective sample size. `energy` is the batches' count × the trace's variance."""
    count = np.arange(1, len(powers) + 1)
    sizes = energy * count / np.maximum(np.cumsum(powers), 1e-30 * energy)
    enough = (count >= sizes ** (2 / 3)) & (count >= 6)
    return float(sizes[enough.argmax() if enough.any() else -1])


def band(powers: Array, energy: float) -> int:
    """Return how many of the slowest cosines say something about frequency zero."""
    count = max(_BAND * rough_size(powers, energy) ** (2 / 3), _FEWEST_COSINES)
    count = min(round(1.1 ** round(np.log(count) / np.log(1.1))), len(powers))  # few distinct bands to cache
    mean_below = np.cumsum(powers[: count - 1]) / np.arange(1, count)
    lines = np.flatnonzero(powers[_FEWEST_COSINES:count] > _LINE * mean_below[_FEWEST_COSINES - 1 :])
    return max(round(0.7 * (lines[0] + _FEWEST_COSINES)), _FEWEST_COSINES) if len(lines) else count


def _red_noise(knees: Array, count: int) -> Array:
    """Return the variance of cosines 0 to `count` of exponentially correlated noise, for each knee.

    This is the Lorentzian with its correction for a finite trace (Müller and Watson, 2008).
    """
    j, c = np.arange(count + 1), np.pi * knees[:, None]
    width = c**2 + (np.pi * j) ** 2
    ends = np.where(j > 0, 2, 1) * c * (1 - (-1.0) ** j * np.exp(-c)) / width
    return np.asarray(c**2 / width * (1 - ends))


@lru_cache(maxsize=128)
def _shapes(count: int, slow_modes: bool) -> tuple[Array, Array, Array]:
    """Return 1 / shape at cosines 1 to `count`, with each shape 1 at zero; its log; and its log prior."""
    knees = np.geomspace(_SLOWEST, 4 * count, 14)
    weights = knees**_KNEE_SLOPE / np.sum(knees**_KNEE_SLOPE)
    rising = 1 + (np.arange(count + 1) / (count * np.array([[0.35], [0.6], [1.0]]))) ** 2
    single = np.vstack([_red_noise(knees, count), rising])
    prior = np.append(weights, np.full(len(rising), _RISING / len(rising)))

    slow_knees = np.geomspace(_SLOWEST, max(count / 3, 2), 8)
    heights = np.array([1.5, 3.5, 8, 20, 50, 150])
    slow = (heights[:, None, None] * _red_noise(slow_knees, count)).reshape(-1, count + 1)
    slow_prior = np.outer(heights**_SLOW_HEIGHT_SLOPE, slow_knees**_SLOW_KNEE_SLOPE).ravel()
    fast = _red_noise(count * np.array([0.7, 4.0]), count)
    double = (fast[:, None] + slow).reshape(-1, count + 1)

    shapes = np.vstack([single, double])
    prior = np.append(prior, np.tile(_SLOW * slow_prior / (len(fast) * slow_prior.sum()), len(fast)))
    if not slow_modes:
        plain = np.append(knees >= count / 2, np.ones(len(rising), bool))
        shapes, prior = single[plain], prior[: len(single)][plain]
    inverse = shapes[:, :1] / shapes[:, 1:]
    return inverse, np.log(inverse), np.log(prior)


def zero_frequency_level(powers: Array, *, slow_modes: bool = True) -> Level:
    """Extrapolate the powers of the slowest cosines, as many as `band` gives, to frequency zero."""
    count = len(powers)
    inverse, log_inverse, log_prior = _shapes(count, slow_modes)
    log_level = np.log(inverse @ powers / count + 1e-300)
    log_weight = log_prior + 0.5 * log_inverse.sum(axis=1) - 0.5 * count * log_level
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    mean = weight @ log_level
    # The log of a χ² variable with ν degrees of freedom has a variance near 2 / ν.
    spread = weight @ (log_level - mean) ** 2 + 2 / count
    return Level(float(np.exp(mean)), float(2 / spread))
