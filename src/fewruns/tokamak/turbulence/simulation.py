"""The turbulence in a doubly periodic box, in its own units."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import RunError
from fewruns.tokamak.turbulence.equations import Plasma, linear_operator

if TYPE_CHECKING:
    from fewruns.tokamak.turbulence.stepper import Scheme

GRID = 32
SMALLEST_K = 0.1
NOISE = 0.01  # deviation of each part of a complex Fourier coefficient at the start

_INDEX = np.arange((GRID - 1) // 3 + 1)
_WAVE_NUMBERS = SMALLEST_K * _INDEX
_MEAN_SQUARE = np.where(_INDEX > 0, 0.5, 1.0)  # of a cosine over the box


class Turbulence:
    """A flux tube that starts from noise. `state` has axes (x parity, y parity, k_y, field, k_x)."""

    def __init__(self, plasma: Plasma, *, seed: int = 0) -> None:
        self.plasma = plasma
        self.operator = linear_operator(plasma, _WAVE_NUMBERS)
        self.steps = 0
        noise = np.random.default_rng(seed).standard_normal((2, 2, len(_INDEX), 4, len(_INDEX)))
        self.state = (2 * NOISE * noise / np.sqrt(_MEAN_SQUARE)).astype(np.float32)
        self.state[:, :, 0] = 0  # zonal flows are to come from the turbulence
        self.state[1, ..., 0] = 0  # there is no sine of wave number zero

    @property
    def growth_rate(self) -> float:
        """The fastest linear growth, in c_s/R. It is negative in a stable plasma."""
        return float(self.operator.eigenvalues[1:].real.max())

    @cached_property
    def scheme(self) -> Scheme:
        """The tables of the compiled step."""
        from fewruns.tokamak.turbulence.stepper import Scheme

        angle = np.outer(2 * np.pi * (np.arange(GRID // 2) + 0.5) / GRID, _INDEX)
        values = np.array([np.cos(angle), np.sin(angle)])
        waves = np.array([values, _WAVE_NUMBERS * np.array([-values[1], values[0]])])
        analysis = values / (GRID * _MEAN_SQUARE)
        operator = self.operator
        tables = (
            waves,
            waves.swapaxes(2, 3),
            analysis.swapaxes(1, 2),
            analysis,
            (operator.drive * _WAVE_NUMBERS[:, None]).transpose(1, 2, 0, 3).reshape(4, -1),
            np.repeat(operator.damping, 4, axis=0).ravel(),
            operator.potential[[0, 2]],
        )
        return Scheme(*(np.ascontiguousarray(table, dtype=np.float32) for table in tables))

    @cached_property
    def _frequency(self) -> float:
        return float(np.abs(self.operator.eigenvalues).max())

    def fluxes(self, states: Array) -> Array:
        """Return the ion and electron heat flux of n states, (n, 2), in gyro-Bohm units."""
        rows = np.concatenate([self.operator.potential[None], self.operator.pressures])
        fields = (
            rows.transpose(2, 3, 0, 1)
            @ states.transpose(3, 5, 4, 2, 0, 1).reshape(len(_INDEX), len(_INDEX), 4, -1)
        ).reshape(-1, 3, 2, len(states), 2)
        phi, pressures = fields[:, :1], fields[:, 1:]
        # The radial velocity is −∂_y φ.
        carried = pressures[:, :, 1] * phi[:, :, 0] - pressures[:, :, 0] * phi[:, :, 1]
        weights = np.outer(_WAVE_NUMBERS * _MEAN_SQUARE, _MEAN_SQUARE).ravel()
        return np.asarray(np.tensordot(weights, carried, 1).sum(-1).T)

    def run(self, outputs: int, interval: float = 0.25) -> Array:
        """Advance by `outputs` × `interval`, and return the `fluxes` after each interval."""
        from fewruns.tokamak.turbulence.stepper import advance

        states = np.empty((outputs, *self.state.shape), np.float32)
        for output in range(outputs):
            steps = advance(self.state, self.scheme, interval, _WAVE_NUMBERS[-1], self._frequency)
            if steps < 0:
                raise RunError(f"the turbulence blew up at {self.plasma}")
            self.steps += steps
            states[output] = self.state
        return self.fluxes(states)
