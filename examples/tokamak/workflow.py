"""The whole coupled workflow as one model: heating and edge temperatures in, steady profiles out."""

from functools import cache

import numpy as np

import fewruns as fr
from fewruns import tokamak as tk

RHO = np.linspace(0, 1, 21)
TOLERANCE = 0.08  # of each tube's flux


@cache
def experience():
    """Solve the nominal shot once in each worker. Its runs guide every later search, but confirm none."""
    guard = tk.GuardedFluxes(tk.Simulated(workers=0), 2 * TOLERANCE)
    tk.steady_state(tk.asdex_upgrade(), guard, tolerance=TOLERANCE)
    return guard


def temperatures(power, width, Te_edge, Ti_edge, seed, folder):
    real = tk.Simulated(folder=folder / "turbulence", seed=seed, workers=0)
    discharge = tk.asdex_upgrade(power=power, width=width, Te_edge=Te_edge, Ti_edge=Ti_edge)
    guard = tk.GuardedFluxes(real, 2 * TOLERANCE, start=experience())
    solution = tk.steady_state(discharge, guard, tolerance=TOLERANCE)
    if not solution.converged:
        raise RuntimeError(f"real runs did not confirm the steady state: {', '.join(solution.states)}")
    outputs = {}
    for name, band, relative in zip(("Te", "Ti"), (solution.Te, solution.Ti), solution.errors, strict=True):
        values, errors = (np.interp(RHO, solution.rho, each) for each in (band.value, band.value * relative))
        # The flux surrogate's error may be this run's own, or the same in all runs. Allow for both.
        outputs[name] = fr.Output(values, sem=errors, bias=errors)
    return outputs
