"""The workflow in time, as Yudin et al. run it: turbulence, coefficients, a transport step, equilibrium."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fewruns.arrays import check_number
from fewruns.errors import InputError
from fewruns.threads import threads_for
from fewruns.tokamak.averaging import Step, time_average
from fewruns.tokamak.components.choice import as_component
from fewruns.tokamak.components.continued import Continued
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.transport import Profiles
from fewruns.tokamak.tubes import Fluxes, Tubes, coefficients

LONGEST_STEP = 0.01  # seconds
_MOST_CHANGE = 0.2  # of a temperature in one step
_FLAT = 0.3  # m⁻¹: the change of a gradient is measured against at least this times the temperature
_STALE = 0.02  # of the pressure, which noise alone should not move that far
_HALVINGS = 30
_TOLD_EVERY = 250  # steps


class Loop:
    """Evolves a discharge. `turbulence` is by default `Continued()`, and may be replaced between runs.

    A `step`, in seconds, is halved until no temperature changes by over 20%, and no gradient at a tube by
    over `gradient_change`. Unless the density is frozen, the turbulence must give a particle flux.
    """

    def __init__(
        self,
        discharge: Discharge,
        turbulence: Any = None,
        *,
        step: float = LONGEST_STEP,
        gradient_change: float = 0.1,
        frozen_density: bool = True,
    ) -> None:
        self.discharge = discharge
        self.turbulence: Any = Continued() if turbulence is None else turbulence
        self._step = check_number("step", step, above=0)
        self._gradient_change = check_number("gradient_change", gradient_change, above=0)
        self._frozen = frozen_density
        self.steps: list[Step] = []
        self.time, self.runs, self.simulated_time = 0.0, 0, 0.0

    def run(self, duration: float, *, observer: Callable[[str], None] = lambda _: None) -> Self:
        """Go on for so many seconds. `observer` is told of the progress now and then."""
        end = self.time + check_number("duration", duration, above=0)
        self.turbulence = component = as_component(self.turbulence)
        with component, threads_for(0):
            while self.time < end * (1 - 1e-9):
                runs, spent, tubes = component.runs, component.simulated_time, self.discharge.at_tubes()
                fluxes = component(tubes)
                self.runs += component.runs - runs
                self.simulated_time += component.simulated_time - spent
                self._advance(tubes, fluxes, min(self._step, end - self.time))
                if not len(self.steps) % _TOLD_EVERY:
                    observer(
                        f"step {len(self.steps):,}: {self.time:.3g} of {end:g} s, after {self.runs:,} runs"
                    )
        return self

    def _advance(self, tubes: Tubes, fluxes: Fluxes, dt: float) -> None:
        if fluxes.particles is None and not self._frozen:
            raise InputError("the density can evolve only if the turbulence gives ne_transp_flux too.")
        discharge, given = self.discharge, coefficients(tubes, fluxes)
        for halving in range(_HALVINGS):
            profiles = discharge.transport.step(
                discharge.profiles, given, taken := dt / 2**halving, frozen_density=self._frozen
            )
            if self._is_gentle(tubes, profiles):
                break
        self.time += taken
        self.steps.append(Step(self.time, tubes, fluxes, profiles))
        self.discharge = discharge.with_profiles(profiles, stale=_STALE)

    def _is_gentle(self, tubes: Tubes, profiles: Profiles) -> bool:
        before, after = self.discharge.profiles, self.discharge.at_tubes(profiles)
        changes = np.abs([profiles.Te / before.Te - 1, profiles.Ti / before.Ti - 1])
        slopes = np.maximum(np.abs([tubes.dTe, tubes.dTi]), _FLAT * np.array([tubes.Te, tubes.Ti]))
        bends = np.abs([after.dTe - tubes.dTe, after.dTi - tubes.dTi]) / slopes
        return bool(changes.max() <= _MOST_CHANGE and bends.max() <= self._gradient_change)

    def average(self, *, tolerance: float = 0.05) -> Solution:
        """Return the steady state: the mean over time, once the temperatures on the axis have settled.

        A tube is matched if its fluxes were real, and carry the heating within `tolerance` or their noise.
        """
        return time_average(self.discharge, self.steps, tolerance, self.runs, self.simulated_time)
