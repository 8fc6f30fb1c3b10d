"""Runs to a Gaussian process: the choice of kernel, warp and noise model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite, check_number
from fewruns.errors import InputError, check_choice
from fewruns.inputs.logarithm import in_logarithms
from fewruns.surrogates.data import MOST_APART, Data, prepare
from fewruns.surrogates.gp.censoring import censored_sides, observations
from fewruns.surrogates.gp.likelihood import (
    KERNELS,
    Model,
    Tuned,
    levels_of,
    ordered_axes,
    tune,
    usual_length,
    with_another_ridge,
)
from fewruns.surrogates.gp.process import GaussianProcess, check_size
from fewruns.surrogates.predictive import Predictive
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.vectors import Fitter, assemble, fit_columns, held_out_error
from fewruns.surrogates.warp import WARPS, Warp
from fewruns.threads import threads_for

NOISES = ("known", "fitted", "both")
# A smoother kernel is overconfident where it is wrong, so its log posterior must win by this.
_SMOOTH_MARGIN = 2.5
# Outputs that span a wide range mostly err in proportion, so a warp's log density starts ahead. But it may
# not clearly raise the left-out square error, in the output's own units, by more than a share.
_WARP_CREDIT, _WARP_LOSS = 3.0, 0.15
_MOST_RIDGES = 3
_EXACT = 1e-5  # a left-out error from which no ridge is sought
_NOISY_START = 0.3  # a share of the output's variance
_CENSORED_ROUNDS = 2  # of tuning, and of finding what the censored runs then say
_MOST_RECONSIDERED, _MOST_UNWARPED, _MOST_TUNED = 500, 1000, 2000  # runs


@dataclass(frozen=True)
class Options:
    """What the user has fixed. The rest is chosen from the runs."""

    kernel: str | None = None
    warp: str | None = None
    noise: str | None = None
    isotropic: bool = False
    logarithms: bool = True
    ridges: bool = True

    def __post_init__(self) -> None:
        for what, value, known in (
            ("kernel", self.kernel, KERNELS),
            ("warp", self.warp, WARPS),
            ("noise", self.noise, NOISES),
        ):
            if value is not None:
                check_choice(what, value, known)


PAPER = Options(kernel="matern32", warp="none", noise="fitted", isotropic=True, logarithms=False)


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
    bounds: Any = None,
) -> Surrogate:
    """Fit an exact Gaussian process to runs: `x` (n, d), `y` and its errors `sem` (n,) or (n, …).

    Without `inputs`, each is taken as uniform over the range of the runs. What is not given is chosen
    from the runs: `kernel` ("matern32", "matern52", "squared_exponential"), `warp` ("none", "sqrt", "log"),
    and `noise`, which is the "known" errors, one "fitted" level, or "both". Unless `warp` is given, inputs
    of one sign may enter by their logarithms. No prediction passes the output's `bounds`, `(low, high)`.
    `kernel="paper"` is the model of Yudin et al.: an isotropic Matérn 3/2 with one fitted noise level.

    With `length_scales` and `amplitude` (a deviation), in the units of x and y, nothing is tuned or
    calibrated: the result is the textbook posterior about the mean of y.
    """
    fixed = length_scales is not None or amplitude is not None
    columns, layout = prepare(
        x,
        y,
        inputs,
        sem,
        bounds=bounds,
        apart=math.inf if fixed or warp not in (None, "none") else MOST_APART,
    )
    options = Options(None if kernel == "paper" else kernel, warp, noise, isotropic, warp is None)
    if kernel == "paper" and options != Options():
        raise InputError('kernel="paper" fixes warp, noise and isotropic, so leave those out.')
    if fixed:
        return assemble([_fixed(data, options, length_scales, amplitude) for data in columns], layout)
    options = PAPER if kernel == "paper" else options
    with threads_for(len(columns[0])):
        return fit_columns(columns, layout, process_fitter(options), logarithms=options.logarithms)


def process_fitter(options: Options) -> Fitter:
    """Return what fits a column. A field's higher modes are hard to fit, so each tries the last model too."""

    def fit(data: Data, before: Predictive | None) -> GaussianProcess:
        fresh = fit_process(data, options)
        if not isinstance(before, GaussianProcess) or data.constant:
            return fresh
        warp = Warp.standardising("none", data, log_inputs=before.warp.log_inputs)
        return min(fresh, fit_process(data, options, replace(before.model, warp=warp)), key=held_out_error)

    return fit


def _fixed(data: Data, options: Options, length_scales: Any, amplitude: float | None) -> GaussianProcess:
    if length_scales is None or options.warp not in (None, "none") or options.noise in ("fitted", "both"):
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
        data,
        Model(
            options.kernel or "matern52", warp, lengths, variance, offset=0.0, levels=levels_of(data.inputs)
        ),
        textbook=True,
    )


def fit_process(data: Data, options: Options | None = None, start: Model | None = None) -> GaussianProcess:
    """Fit one output. With `start`, only its hyperparameters are tuned further."""
    options = options or Options()
    check_size(len(data))
    if len(data) < 3:
        raise InputError(f"a Gaussian process needs at least 3 runs, but there are {len(data)}.")
    if options.noise == "fitted":
        data = replace(data, sem=None)
    if options.warp == "log" and not (data.constant or Warp("log", data.y[0] or 1.0).fits(data.y)):
        raise InputError('warp="log" needs outputs of one sign, none of them zero.')
    dimension = data.z.shape[1]
    guess = Model(
        "matern52",
        Warp.standardising("none", data),
        np.full(dimension, usual_length(dimension) / 2),
        2.0,
        1e-3,
        censored=options != PAPER,
        levels=levels_of(data.inputs),
    )
    if data.constant:
        exact = not data.errors.any()
        return GaussianProcess(data, replace(guess, amplitude=1e-30 if exact else 1.0, noise=0.0))
    order = np.random.default_rng(0).permutation(len(data))
    sizes = _stages(len(data), dimension)
    if start is None:
        start = _choose(data[order[: sizes.pop(0)]], options, guess, data)
    for size in sizes:
        tuned, _, squares = _tune(part := data[order[:size]], options, start)
        if start.warp.kind == "sqrt" and options.warp is None and size <= _MOST_UNWARPED:
            # A root tames a threshold that few runs cannot resolve, but puts a kink in one that many can.
            plain = _tune(part, options, guess, kernel=options.kernel or guess.kernel, ridges=start.ridges)
            tuned = plain[0] if plain[2].mean() < squares.mean() else tuned
        # A function that looked rough on a few runs may prove smooth on more.
        start = (_smoothest(part, options, tuned) if size <= _MOST_RECONSIDERED else tuned).model
    if len(data) > _MOST_TUNED:
        start = replace(start, noise=max(start.noise, 1e-12 * start.amplitude))
    return GaussianProcess(data, start)


def retuned(process: GaussianProcess, data: Data) -> GaussianProcess:
    """Fit a process of the same kind to other runs."""
    model = process.model
    if data.constant:
        return GaussianProcess(data, model)
    # A saved process does not say that it is the paper's, but only that one has a single length scale.
    isotropic = len(model.length_scales) > 1 and not np.ptp(model.length_scales)
    noise = None if model.noise else "known"
    return fit_process(data, Options(model.kernel, model.warp.kind, noise, isotropic), start=model)


def _stages(count: int, dimension: int) -> list[int]:
    """Return how many runs each round of tuning uses. A step costs their cube, so most are taken on few."""
    first = max(100, min(count // 4, 250), 6 * dimension)
    return [count] if count <= 1.25 * first else [first, min(count, _MOST_TUNED)]


def _tune(data: Data, options: Options, start: Model, **change: Any) -> tuple[Tuned, float, Array]:
    """Tune a variant of a model. Also return the left-out runs' log density and squared errors."""
    from scipy.special import log_ndtr

    start = replace(start, **change)
    warp = start.warp
    latent = warp.latent_data(data)
    known = latent.errors**2
    noisy = options.noise != "known" and (options.noise is not None or data.sem is None or data.sem.any())
    sides, model = censored_sides(data, start), start
    for _ in range(_CENSORED_ROUNDS if sides.any() else 1):
        seen = observations(model, latent.z, latent.y, known, sides)
        tuned = tune(
            model, latent.z, seen.values, seen.variances, isotropic=options.isotropic, noisy=bool(noisy)
        )
        model = tuned.model
    tuned = Tuned(
        model,
        tuned.log_posterior + seen.log_evidence,
        tuned.residuals + (latent.y - seen.values),
        np.maximum(tuned.variances - (seen.variances - known), 1e-300),
    )
    slope = warp.expectation(latent.y, known)[1] / data.scale
    scores = tuned.residuals / np.sqrt(tuned.variances)
    normal = -0.5 * (scores**2 + np.log(tuned.variances * slope**2 + 1e-300))
    density = np.sum(np.where(sides, log_ndtr(-sides * scores), normal))
    doubt = np.maximum(tuned.variances - known, 0) if warp.kind == "sqrt" else tuned.model.noise
    predicted = np.clip(warp.expectation(latent.y - tuned.residuals, doubt)[0], *data.limits)
    return tuned, float(density), ((predicted - data.y) / data.scale) ** 2


def _choose(data: Data, options: Options, guess: Model, whole: Data) -> Model:
    """Start rough and plain, and take each further step only where the runs support it.

    `data` may be a part of the `whole`, which decides what scales there are.
    """
    guess = replace(
        guess, kernel=options.kernel or KERNELS[0], warp=Warp.standardising(options.warp or "none", whole)
    )
    # The likelihood often has two modes: one that takes noise for detail, and one that does not.
    starts = (guess.noise, _NOISY_START) if options.noise != "known" and data.sem is None else (guess.noise,)
    best, density, squares = max(
        (_tune(data, options, guess, noise=noise) for noise in starts), key=lambda each: each[0].log_posterior
    )
    sizes = np.abs(whole.y) / whole.scale
    # An output whose long tail points towards zero, as a margin's does, needs evidence for a warp instead.
    plain, credit = best.model, math.copysign(_WARP_CREDIT, np.mean((sizes - sizes.mean()) ** 3))
    for kind in Warp.kinds_for(whole)[1 : 3 if options.logarithms else 2] if options.warp is None else ():
        found = _tune(data, options, plain, warp=Warp.standardising(kind, whole))
        if found[1] > density - credit and not _harms(found[2], squares):
            (best, density, squares), credit = found, 0.0
    if options.logarithms and in_logarithms(data.inputs):
        found = _tune(data, options, best.model, warp=replace(best.model.warp, log_inputs=True))
        if found[0].log_posterior > best.log_posterior + _SMOOTH_MARGIN and not _harms(found[2], squares):
            best = found[0]
    best = _smoothest(data, options, best)
    return (
        _along_ridges(data, options, best)
        if options.ridges and not (options.isotropic or options.kernel)
        else best
    ).model


def _along_ridges(data: Data, options: Options, best: Tuned) -> Tuned:
    """Add ridges one by one, while each is worth its parameters by Schwarz's criterion."""
    count, latent = len(ordered_axes(best.model)), best.model.warp.latent_data(data)
    for rank in range(1, min(_MOST_RIDGES, count - 1) + 1):
        model = best.model
        if np.mean(best.residuals**2) < _EXACT**2 or 2 * (model.size + count) > len(data):
            break
        seen = observations(model, latent.z, latent.y, latent.errors**2, censored_sides(data, model))
        found = _tune(data, options, with_another_ridge(model, latent.z, seen.values, seen.variances))[0]
        price = _SMOOTH_MARGIN + (count - rank) * math.log(len(data)) / 2
        if found.log_posterior < best.log_posterior + price:
            break
        # A ridge can be turned to part the few runs beside a jump. So the fit must clearly be smooth.
        rough, found = found, _smoothest(data, options, found)
        if rough.model.kernel == KERNELS[0] and found.log_posterior < rough.log_posterior + price:
            break
        best = found
    return best


def _harms(squares: Array, before: Array) -> bool:
    """Say whether a change of scale clearly raises the left-out error in the output's own units."""
    loss = squares - before
    chance = min(2 * loss.std() / math.sqrt(len(loss)), 3 * before.mean())  # twice the error is never chance
    return bool(loss.mean() > max(_WARP_LOSS * before.mean(), chance))


def _smoothest(data: Data, options: Options, best: Tuned) -> Tuned:
    for kernel in () if options.kernel else KERNELS[KERNELS.index(best.model.kernel) + 1 :]:
        shorter = best.model.stretched(0.5)
        smoother = _tune(data, options, shorter, kernel=kernel)[0]
        if smoother.log_posterior < best.log_posterior + _SMOOTH_MARGIN:
            break
        best = smoother
    return best
