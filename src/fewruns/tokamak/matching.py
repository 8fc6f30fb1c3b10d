"""Flux matching: the diffusivities at the tubes for which the turbulence carries just the heating.

The unknowns are the logs of χ. Each choice of them has steady profiles, which give both the plasma at the
tubes and the target, the flux that passes there. So the answer is a fixed point of the loop in time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fewruns.arrays import Array
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.transport import Coefficients, Profiles
from fewruns.tokamak.tubes import LEAST_DIFFUSION, Tubes

# Tubes and their targets (2, n) to two residuals for each. It is also called with several sets, joined.
Mismatch: TypeAlias = Callable[[Tubes, Array], Array]

REACH = 0.6  # of the log of χ in one move
SETTLED = 0.01  # a smaller move or mismatch is none
MOST_MOVES = 12
_NUDGE = 1e-4
_MOST_DIFFUSION = 1e3
_FIRST_GUESS = (0.1, 30.0)  # the range of χ, in m²/s, in which the search starts


@dataclass(frozen=True, eq=False)
class Balance:
    """The steady state of the diffusivities exp(`logs`), (2, n), in a discharge's geometry."""

    discharge: Discharge
    logs: Array
    profiles: Profiles
    tubes: Tubes
    targets: Array

    @classmethod
    def of(cls, discharge: Discharge, logs: Array, guess: Profiles | None = None) -> Balance:
        """Solve for the profiles."""
        given = diffusive(discharge.tubes, logs)
        profiles = discharge.transport.steady(guess or discharge.profiles, given)
        return cls(
            discharge, logs, profiles, discharge.at_tubes(profiles), discharge.carried(profiles, given)
        )

    @classmethod
    def near(cls, discharge: Discharge) -> Balance:
        """Return a balance with about the discharge's own profiles."""
        needed = discharge.power_balance()
        unit = discharge.carried(discharge.profiles, diffusive(discharge.tubes, np.zeros_like(needed)))
        return cls.of(discharge, np.log(np.clip(scale_of(needed) / np.maximum(unit, 1e-9), *_FIRST_GUESS)))

    def in_own_equilibrium(self) -> Balance:
        """Return the balance with the metric of its own pressure."""
        return Balance.of(self.discharge.with_profiles(self.profiles), self.logs)

    @property
    def settled(self) -> Discharge:
        """The discharge with these profiles."""
        return replace(self.discharge, profiles=self.profiles)

    def errors(self, conditions: Mismatch, errors: Array, order: int = 2) -> Array:
        """Carry the errors of the conditions that fix this balance to the logs of Te and Ti.

        With `order` 2 they are independent, and with 1 they may all push the same way.
        """
        nudged = self.nudged()
        shifts = temperature_slopes(nudged) @ np.linalg.pinv(slopes_of(conditions, nudged), 1e-9)
        return np.asarray(np.linalg.norm(shifts * errors.ravel(), order, axis=2))

    def nudged(self) -> list[Balance]:
        """Return this balance, and one for a small change of each unknown."""
        steps = _NUDGE * np.eye(self.logs.size).reshape(-1, *self.logs.shape)
        return [self, *(Balance.of(self.discharge, self.logs + step, self.profiles) for step in steps)]


def diffusive(tubes: Array, logs: Array) -> Coefficients:
    """Return the coefficients of pure diffusion. The density's are those that the workflow would give it."""
    diffusion = np.exp([*logs, logs[0] - np.log(3)])
    return Coefficients(tubes, diffusion, np.zeros_like(diffusion))


def scale_of(targets: Array) -> Array:
    """Return what a mismatch is measured against: the target, unless the other species carries nearly all."""
    return np.asarray(np.maximum(np.abs(targets), 0.1 * np.abs(targets).sum(axis=0)))


def slack_of(targets: Array, sem: Array, tolerance: float) -> Array:
    """Return how far a flux may be from its target: the tolerance, or two standard errors."""
    return np.asarray(np.maximum(tolerance * scale_of(targets), 2 * sem))


def slopes_of(mismatch: Mismatch, nudged: Sequence[Balance]) -> Array:
    """Return the derivatives of the flattened residuals by the unknowns."""
    values = mismatch(
        Tubes.joined(each.tubes for each in nudged), np.hstack([each.targets for each in nudged])
    )
    rows = values.reshape(2, len(nudged), -1).transpose(1, 0, 2).reshape(len(nudged), -1)
    return np.asarray((rows[1:] - rows[0]).T / _NUDGE)


def temperature_slopes(nudged: Sequence[Balance]) -> Array:
    """Return the derivatives of log Te and log Ti by the unknowns, (2, nodes, unknowns)."""
    logs = np.log([[each.profiles.Te, each.profiles.Ti] for each in nudged])
    return np.asarray(np.moveaxis(logs[1:] - logs[0], 0, -1) / _NUDGE)


def match(start: Balance, mismatch: Mismatch, reach: float = REACH) -> Balance:
    """Return the balance of least mismatch, with no log of χ further than `reach` from the start."""
    from scipy.optimize import least_squares

    latest = start

    def balance(step: Array) -> Balance:
        nonlocal latest
        if not np.array_equal(logs := start.logs + step.reshape(start.logs.shape), latest.logs):
            latest = Balance.of(start.discharge, logs, latest.profiles)
        return latest

    flat = start.logs.ravel()
    found = least_squares(
        lambda step: mismatch((each := balance(step)).tubes, each.targets).ravel(),
        np.zeros(flat.size),
        lambda step: slopes_of(mismatch, balance(step).nudged()),
        bounds=(
            np.clip(np.log(LEAST_DIFFUSION) - flat, -reach, -1e-9),
            np.clip(np.log(_MOST_DIFFUSION) - flat, 1e-9, reach),
        ),
        method="dogbox",
        x_scale=0.2,
        ftol=1e-4,
        xtol=1e-3,
        gtol=1e-5,
        max_nfev=6,
    )
    return balance(found.x)
