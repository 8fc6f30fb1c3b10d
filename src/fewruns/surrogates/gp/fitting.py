"""Runs to a Gaussian process: the choice of kernel, warp and noise model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite, check_number
from fewruns.errors import InputError, check_choice
from fewruns.surrogates.data import Data, prepare
from fewruns.surrogates.gp.likelihood import KERNELS, Model, Tuned, tune, usual_length
from fewruns.surrogates.gp.process import GaussianProcess, check_size
from fewruns.surrogates.gp.warp import WARPS, Warp
from fewruns.surrogates.surrogate import Surrogate, assemble
from fewruns.threads import threads_for

NOISES = ("known", "fitted", "both")
_SMOOTH_MARGIN = (
    2.5  # a smoother kernel is overconfident where it is wrong, so its log posterior must win by this
)
_WARP_CREDIT = (
    3.0  # outputs that span a wide range mostly err in proportion, so the warp starts ahead by this …
)
_WARP_LOSS = (
    0.15  # … but may not clearly raise the left-out square error, in the output's own units, by this share
)
_MOST_RECONSIDERED, _MOST_TUNED = 500, 2000  # runs


@dataclass(frozen=True)
class Options:
    """What the user has fixed. The rest is chosen from the runs."""

    kernel: str | None = None
    warp: str | None = None
    noise: str | None = None
    isotropic: bool = False

    def __post_init__(self) -> None:
        for what, value, known in (
            ("kernel", self.kernel, KERNELS),
            ("warp", self.warp, WARPS),
            ("noise", self.noise, NOISES),
        ):
            if value is not None:
                check_choice(what, value, known)


PAPER = Options(kernel="matern32", warp="none", noise="fitted", isotropic=True)


def fit_gp(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    sem: Any = None,
    kernel: str | None = None,
    warp: str | None = None,
    noise: str | None = None,
    isotropic: bool = False,
    length_scales: Any = None,
    amplitude: float | None = None,
) -> Surrogate:
    """Fit an exact Gaussian process to runs: `x` (n, d), `y` and its errors `sem` (n,) or (n, m).

    Without `inputs`, each is taken as uniform over the range of the runs. What is not given is chosen
    from the runs: `kernel` ("matern32", "matern52", "squared_exponential"), `warp` ("none", "sqrt"),
    and `noise`, which is the "known" errors, one "fitted" level, or "both". `kernel="paper"` is the
    model of Yudin et al.: an isotropic Matérn 3/2 with one fitted noise level.

    With `length_scales` and `amplitude` (a deviation), in the units of x and y, nothing is tuned or
    calibrated: the result is the textbook posterior about the mean of y.
    """
    columns, stacked = prepare(x, y, inputs, sem)
    options = Options(None if kernel == "paper" else kernel, warp, noise, isotropic)
    if kernel == "paper" and options != Options():
        raise InputError('kernel="paper" fixes warp, noise and isotropic, so leave those out.')
    if length_scales is not None or amplitude is not None:
        return assemble([_fixed(data, options, length_scales, amplitude) for data in columns], stacked)
    with threads_for(len(columns[0])):
        return assemble(
            [fit_process(data, PAPER if kernel == "paper" else options) for data in columns], stacked
        )


def _fixed(data: Data, options: Options, length_scales: Any, amplitude: float | None) -> GaussianProcess:
    if length_scales is None or options.warp == "sqrt" or options.noise in ("fitted", "both"):
        raise InputError(
            "fixed hyperparameters need both length_scales and amplitude, no warp, and known errors."
        )
    lengths = as_finite(length_scales, "length_scales")
    if lengths.shape not in ((), data.z.shape[1:]) or (lengths <= 0).any():
        raise InputError("length_scales must be one positive number, or one for each input that varies.")
    warp = Warp.standardising("none", data)
    variance = (check_number("amplitude", amplitude, above=0) / (warp.unit * warp.spread)) ** 2
    lengths = lengths / data.inputs.stretch(data.x).mean(axis=0)
    return GaussianProcess(
        data, Model(options.kernel or "matern52", warp, lengths, variance, offset=0.0), 1.0
    )


def fit_process(data: Data, options: Options | None = None, start: Model | None = None) -> GaussianProcess:
    """Fit one output. With `start`, only its hyperparameters are tuned further."""
    options = options or Options()
    check_size(len(data))
    if len(data) < 3:
        raise InputError(f"a Gaussian process needs at least 3 runs, but there are {len(data)}.")
    if options.noise == "fitted":
        data = replace(data, sem=None)
    dimension = data.z.shape[1]
    guess = Model(
        "matern52",
        Warp.standardising("none", data),
        np.full(dimension, usual_length(dimension) / 2),
        2.0,
        1e-3,
    )
    if data.constant:
        exact = not data.errors.any()
        return GaussianProcess(data, replace(guess, amplitude=1e-30 if exact else 1.0, noise=0.0), 1.0)
    order = np.random.default_rng(0).permutation(len(data))
    sizes = _stages(len(data), dimension)
    if start is None:
        start = _choose(data[order[: sizes.pop(0)]], options, guess)
    for size in sizes:
        tuned = _tune(part := data[order[:size]], options, start)[0]
        # A function that looked rough on a few runs may prove smooth on more.
        start = _smoothest(part, options, tuned) if size <= _MOST_RECONSIDERED else tuned.model
    if len(data) > _MOST_TUNED:
        start = replace(start, noise=max(start.noise, 1e-12 * start.amplitude))
    return GaussianProcess(data, start)


def _stages(count: int, dimension: int) -> list[int]:
    """Return how many runs each round of tuning uses. A step costs their cube, so most are taken on few."""
    first = max(100, min(count // 4, 250), 6 * dimension)
    return [count] if count <= 1.25 * first else [first, min(count, _MOST_TUNED)]


def _tune(data: Data, options: Options, start: Model, **change: str) -> tuple[Tuned, float, Array]:
    """Tune a variant of a model. Also return the left-out runs' log density and squared errors."""
    warp = Warp.standardising(change["warp"], data) if "warp" in change else start.warp
    latent, known = warp.observe(data.y, data.errors, noisy=bool(data.errors.any()))
    noisy = options.noise != "known" and (options.noise is not None or data.sem is None or data.sem.any())
    start = replace(start, warp=warp, kernel=change.get("kernel", start.kernel))
    tuned = tune(start, data.z, latent, known, isotropic=options.isotropic, noisy=bool(noisy))
    slope = warp.expectation(latent, known)[1] / data.scale
    density = -0.5 * np.sum(tuned.residuals**2 / tuned.variances + np.log(tuned.variances * slope**2))
    predicted = warp.expectation(latent - tuned.residuals, np.maximum(tuned.variances - known, 0))[0]
    return tuned, float(density), ((predicted - data.y) / data.scale) ** 2


def _choose(data: Data, options: Options, guess: Model) -> Model:
    """Start rough and plain, and take each further step only where the runs support it."""
    best, density, squares = _tune(
        data, options, guess, kernel=options.kernel or KERNELS[0], warp=options.warp or "none"
    )
    if options.warp is None and np.abs(data.y).max() > 1.5 * np.abs(data.y).min():
        warped, warped_density, warped_squares = _tune(data, options, best.model, warp="sqrt")
        loss = warped_squares - squares
        harms = loss.mean() > max(_WARP_LOSS * squares.mean(), 2 * loss.std() / math.sqrt(len(loss)))
        if warped_density > density - _WARP_CREDIT and not harms:
            best = warped
    return _smoothest(data, options, best)


def _smoothest(data: Data, options: Options, best: Tuned) -> Model:
    for kernel in () if options.kernel else KERNELS[KERNELS.index(best.model.kernel) + 1 :]:
        shorter = replace(best.model, length_scales=0.5 * best.model.length_scales)
        smoother = _tune(data, options, shorter, kernel=kernel)[0]
        if smoother.log_posterior < best.log_posterior + _SMOOTH_MARGIN:
            break
        best = smoother
    return best.model
