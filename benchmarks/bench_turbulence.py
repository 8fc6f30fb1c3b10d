"""The turbulence model's speed, and the reference study on it by each design."""

import sys
import tempfile
from functools import cache
from pathlib import Path

import harness  # isort: skip
import numpy as np
from harness import row

import fewruns as fr
from fewruns.tokamak.turbulence import Plasma, Turbulence, heat_flux

INPUTS = fr.read_study(harness.ROOT / "examples/turbulence").inputs
# Mean, deviation, first-order and total indices, from 593 runs of 400 time units.
REFERENCE = {
    "Qi": np.array([146.3, 115.8, 0.075, 0.133, 0.0, 0.727, 0.123, 0.150, 0.0, 0.791]),
    "Qe": np.array([38.8, 33.6, 0.071, 0.280, 0.086, 0.431, 0.119, 0.336, 0.144, 0.537]),
}


def step():
    """microseconds a step: ours, the NumPy prototype's, ratio"""
    tubes = [Turbulence(Plasma(3.78, 4.63, 0.94))]
    calls = [lambda: tubes[0].run(400)]
    if (prototypes := harness.REFERENCE / "prototypes/tokamak").exists():
        sys.path.insert(0, str(prototypes))
        sys.dont_write_bytecode = True
        from itgtem import Model

        tubes.append(Model(3.78, 4.63, 0.94))
        calls.append(lambda: tubes[1].run(100))
    times = [
        1e6 * seconds / (tube.steps / 6)
        for seconds, tube in zip(harness.side_by_side(calls, 5), tubes, strict=True)
    ]
    row(*times, times[-1] / times[0])


def fixed_length(method, length, seed=0, folder=None):
    return fr.Study(
        heat_flux, INPUTS, method=method, stop=fr.StopRule(rtol=0, max_time=length), seed=seed, folder=folder
    ).run()


@cache
def long_runs():
    return fixed_length(
        fr.Sample(200, surrogate="gp"),
        600,
        seed=777,
        folder=Path(tempfile.gettempdir()) / "fewruns-long-runs",
    ).runs


def errors(result):
    """Return for each flux: surrogate error, % off in mean and std, worst index, coverage."""
    found = []
    for name, exact in REFERENCE.items():
        statistics, runs = result.statistics[name], long_runs()
        value, low, high = np.transpose(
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
        doubt = np.append(0.005 * exact[:2], np.full(8, 0.005))
        square = np.mean((result.surrogates[name].predict(runs.x) - runs.y(name)) ** 2) - np.mean(
            runs.sem(name) ** 2
        )
        held = np.mean((low - doubt <= exact) & (exact <= high + doubt))
        found.append(
            [
                np.sqrt(square) / exact[1],
                *100 * np.abs(value[:2] / exact[:2] - 1),
                np.abs(value - exact)[2:].max(),
                held,
            ]
        )
    return np.array(found)


def print_errors(name, results):
    found = np.array([errors(result) for result in results])
    figures = np.column_stack([np.median(found[..., :4], axis=0), found[..., 4].mean(axis=0)])
    row(
        name,
        round(np.median([result.simulated_time for result in results])),
        *(f"{qi:.2g} / {qe:.2g}" for qi, qe in figures.T),
    )


def grids():
    """design; simulated time; Qi / Qe: surrogate error, % off in mean, in std, worst index, coverage"""
    for length in (400, 100, 40):
        print_errors(f"order 2, 81 × {length}", [fixed_length(fr.Quadrature(order=2), length)])


def adaptive():
    """the same, at the median of eight seeds"""
    print_errors(
        "adaptive",
        [
            fr.Study(heat_flux, INPUTS, method=fr.Adaptive(simulated_time=3240), seed=seed).run()
            for seed in range(8)
        ],
    )


if __name__ == "__main__":
    harness.main(step, grids, adaptive)
