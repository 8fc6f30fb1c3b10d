"""One surrogate for all tubes, in the variables in which turbulence is alike from tube to tube.

The features are the logs of −R Ti'/Ti, −R Te'/Te and Ti/Te, and the radius if the model takes it. The two
fluxes are modelled as a level, the log of their sum in gyro-Bohm units, and a split, the log of their ratio.
They rise and fall together, so a run tells the split far better than their separate errors suggest.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import ONE_DEVIATION, Array
from fewruns.inputs.continuous import Normal
from fewruns.surrogates.gp.fitting import fit_gp
from fewruns.tokamak.components.threshold import Threshold
from fewruns.tokamak.tubes import Fluxes, Tubes
from fewruns.tokamak.turbulence.flux_tube import FAINT, gyro_bohm_flux

_KNEE = 1.0  # gyro-Bohm units, below which the level turns linear
_TRACE = 0.02  # of the sum, added to each flux so that the split stays finite
_LEAST_GRADIENT = 0.1
_STIFFNESS = 2.0  # the level's slope by the log of the gradients, until runs say otherwise
_STRETCH, _LEAST_SLOPES = 0.05, (1.0, 0.3)
_SPREADS = (0.6, 0.6, 0.4, 0.3)  # the usual range of each feature
_HASTE = 15.0  # a short run still holds some of its ramp-up: an error of 7% is taken as twice that
_UNSATURATED = 0.35  # a run whose relative error is larger shows only that there is turbulence


@dataclass(frozen=True)
class Variables:
    """Turns tubes and fluxes into features and responses. What the model does not take is as at `usual`."""

    inputs: Collection[str]
    usual: Tubes

    def _value(self, tubes: Tubes, name: str) -> Any:
        return tubes.column(name) if name in self.inputs else self.usual.column(name)[len(self.usual) // 2]

    def features(self, tubes: Tubes) -> Array:
        """Return (n, 3), or (n, 4) with the radius."""
        gradients = -self._value(tubes, "R") * np.array([tubes.dTi / tubes.Ti, tubes.dTe / tubes.Te])
        logs = np.log([*np.hypot(np.maximum(gradients, 0), _LEAST_GRADIENT), tubes.Ti / tubes.Te])
        return np.array([*logs, tubes.rho] if "rho" in self.inputs else logs).T

    def unit(self, tubes: Tubes) -> Array:
        """Return the gyro-Bohm flux."""
        return np.asarray(gyro_bohm_flux(tubes.Te, *(self._value(tubes, name) for name in ("ne", "R", "B"))))

    def responses(self, tubes: Tubes, heat: Array) -> Array:
        """Return the level and the split, (2, n)."""
        heat = np.maximum(heat / self.unit(tubes), 1e-12)
        total = heat.sum(axis=0)
        electrons, ions = heat + _TRACE * total
        return np.log([total + _KNEE, electrons / ions])

    def heat(self, tubes: Tubes, responses: Array) -> Array:
        """Undo `responses`."""
        total, ratio = np.maximum(np.exp(responses[0]) - _KNEE, 0), np.exp(responses[1])
        shares = np.array([ratio, np.ones_like(ratio)]) / (1 + ratio) * (1 + 2 * _TRACE) - _TRACE
        return np.asarray(self.unit(tubes) * total * np.maximum(shares, 0))


class FluxMap:
    """Fitted to runs at `tubes`. Those that are `stable` or not `measured` only place the threshold."""

    def __init__(self, variables: Variables, tubes: Tubes, fluxes: Fluxes, probes: Array) -> None:
        self.variables, self.tubes, self.fluxes = variables, tubes, fluxes
        self.x, self.y = variables.features(tubes), variables.responses(tubes, fluxes.heat)
        total, error = fluxes.heat.sum(axis=0), fluxes.sem.sum(axis=0)
        self.stable = np.asarray(~fluxes.heat.any(axis=0))
        faint = (error > 0) & (total < FAINT * variables.unit(tubes))
        self.measured = ~self.stable & ~probes & ~faint & (error <= _UNSATURATED * total)
        self.level_sem = error / (np.abs(total) + _KNEE * variables.unit(tubes))
        self.threshold = Threshold(self.x, self.stable)
        x, y = self.x[self.measured], (self.y - self._trend(self.x))[:, self.measured]
        self._centre = y.mean(axis=1) if len(x) else np.zeros(2)
        inputs = {f"x{index}": Normal(0, spread) for index, spread in enumerate(_SPREADS[: x.shape[1]])}
        doubted = self.level_sem * (1 + _HASTE * self.level_sem)
        self._processes = [
            fit_gp(x, each, inputs=inputs, sem=sem, kernel="matern52", warp="none")
            for each, sem in zip(y, (doubted[self.measured], None), strict=True)
            if len(x) > 3
        ]

    @staticmethod
    def _trend(x: Array) -> Array:
        return np.array([_STIFFNESS * x[:, 0], x[:, 1] - x[:, 0]])

    def predict(self, x: Array) -> Array:
        """Return the level and the split that turbulence would have, (2, n)."""
        fitted = [process.predict(x) for process in self._processes] or self._centre[:, None]
        return np.asarray(self._trend(x) + fitted)

    def slopes(self, x: Array) -> Array:
        """Return the slopes of `predict`, (2, n, features), taken over a stretch.

        Noise can give the fit false peaks, at which a search would stall. So the level is made to rise with
        the gradients, and the split with that of the electrons.
        """
        steps = _STRETCH * np.eye(x.shape[1])
        ahead, behind = (
            self.predict((x[:, None] + side * steps).reshape(-1, x.shape[1])) for side in (1, -1)
        )
        slopes = ((ahead - behind) / (2 * _STRETCH)).reshape(2, *x.shape)
        slopes[0, :, 0] += np.maximum(_LEAST_SLOPES[0] - slopes[0, :, :2].sum(axis=1), 0)
        slopes[1, :, 1] = np.maximum(slopes[1, :, 1], _LEAST_SLOPES[1])
        return np.asarray(slopes)

    def errors(self, x: Array) -> Array:
        """Return the standard errors of `predict`."""
        limits = [process.interval(x, level=ONE_DEVIATION) for process in self._processes]
        return np.array([(high - low) / 2 for low, high in limits] or np.ones((2, len(x))))

    @property
    def split_noise(self) -> float:
        """The scatter of one run's split."""
        return self._processes[1].parts[0].noise if self._processes else 1.0

    def distances(self, x: Array) -> Array:
        """Return the largest difference in any feature between each point and each run, (n, runs)."""
        return np.asarray(np.abs(x[:, None] - self.x).max(axis=2))

    def __call__(self, tubes: Tubes) -> Fluxes:
        """Return the expected fluxes, which fade out across the doubt in the threshold."""
        from scipy.special import ndtr

        x = self.variables.features(tubes)
        responses, errors, (excess, doubt) = self.predict(x), self.errors(x), self.threshold.excess(x)
        chance = ndtr(excess / np.maximum(doubt, 0.005))
        trials = (
            responses[:, None] + errors[:, None] * np.eye(2, 3, 1)[:, :, None]
        )  # as it is, and each moved
        heat, *moved = self.variables.heat(tubes, trials).swapaxes(0, 1)
        sem = np.sqrt(chance * (((moved - heat) ** 2).sum(axis=0) + (1 - chance) * heat**2))
        return Fluxes(chance * heat, sem, np.zeros(len(x), bool), np.zeros(len(x), bool))
