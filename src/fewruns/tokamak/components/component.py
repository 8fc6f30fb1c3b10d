"""The one interface of the turbulence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, Self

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


def heat_outputs(names: Collection[str], owner: str) -> list[tuple[str, float]]:
    """Return the outputs that are the electron and the ion heat flux, each with its factor to kW/m²."""
    found = [next(((name, known[name]) for name in known if name in names), None) for known in HEAT_FLUXES]
    if None in found:
        raise InputError(
            f"{owner} gives {listing(names) or 'nothing'}, but the workflow needs Qe and Qi in kW/m², or "
            "te_transp_flux and ti_transp_flux in W/m²."
        )
    return [each for each in found if each]
