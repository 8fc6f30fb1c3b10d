"""The one interface of the turbulence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, listing
from fewruns.tokamak.tubes import HEAT_FLUXES, Fluxes, Tubes


class Component(ABC):
    """Call it with `Tubes` for their `Fluxes`. It counts its real `runs`, and their `simulated_time`.

    Inside a `with` block its workers, if it has any, stay up between calls.
    """

    runs = 0
    simulated_time = 0.0

    @abstractmethod
    def __call__(self, tubes: Tubes) -> Fluxes:
        """Return the fluxes at these tubes."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Observation:
    """One real run at one tube: the electron and ion `heat` flux in kW/m², and their errors."""

    tube: Tubes
    heat: Array
    sem: Array
    particles: Any = None
    label: str = ""
    simulated_time: float = 0.0

    @staticmethod
    def fluxes(several: Sequence[Observation]) -> Fluxes:
        """Return the fluxes of several runs."""
        heat, sem = np.reshape([[each.heat, each.sem] for each in several], (-1, 2, 2)).transpose(1, 2, 0)
        particles, real = [each.particles for each in several], np.ones(len(several), bool)
        return Fluxes(heat, sem, real, ~real, None if None in particles else np.array(particles))


def heat_outputs(names: Collection[str], owner: str) -> list[tuple[str, float]]:
    """Return the outputs that are the electron and the ion heat flux, each with its factor to kW/m²."""
    found = [next(((name, known[name]) for name in known if name in names), None) for known in HEAT_FLUXES]
    if None in found:
        raise InputError(
            f"{owner} gives {listing(names) or 'nothing'}, but the workflow needs Qe and Qi in kW/m², or "
            "te_transp_flux and ti_transp_flux in W/m²."
        )
    return [each for each in found if each]
