"""The built-in turbulence as the paper's workflow runs its own: each tube goes on from where it was."""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array, check_count, check_number
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.tubes import Fluxes, Tubes
from fewruns.tokamak.turbulence import Plasma, Turbulence
from fewruns.tokamak.turbulence.flux_tube import INTERVAL, gyro_bohm_flux
from fewruns.tokamak.turbulence.simulation import NOISE


class Continued(Component):
    """Each call simulates `length` R/c_s more at each tube, and gives the mean flux over that.

    So short a mean has no error of its own: the loop's average over many steps has.
    """

    def __init__(self, length: float = 1.0, *, seed: int = 0) -> None:
        self._samples = round(check_number("length", length, least=INTERVAL) / INTERVAL)
        self._seeds = np.random.default_rng(check_count("seed", seed, least=0))
        self._states: dict[float, Array] = {}

    def __call__(self, tubes: Tubes) -> Fluxes:
        drives = np.column_stack(
            [-tubes.R * tubes.dTi / tubes.Ti, -tubes.R * tubes.dTe / tubes.Te, tubes.Ti / tubes.Te]
        )
        means = [self._advance(rho, Plasma(*drive)) for rho, drive in zip(tubes.rho, drives, strict=True)]
        self.runs += len(tubes)
        self.simulated_time += len(tubes) * self._samples * INTERVAL
        heat = np.transpose(means)[::-1] * gyro_bohm_flux(tubes.Te, tubes.ne, tubes.R, tubes.B)
        return Fluxes(heat, np.zeros_like(heat), np.ones(len(tubes), bool), np.zeros(len(tubes), bool))

    def _advance(self, rho: float, plasma: Plasma) -> Array:
        tube = Turbulence(plasma, seed=int(self._seeds.integers(2**31)))
        # Turbulence that has died away starts from noise again, or it would take ever longer to come back.
        if rho in self._states and np.abs(self._states[rho]).max() > NOISE:
            tube.state = self._states[rho]
        self._states[rho] = tube.state
        return np.asarray(tube.run(self._samples, INTERVAL).mean(axis=0))
