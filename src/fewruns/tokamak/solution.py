"""What the coupled workflow found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fewruns.arrays import NORMAL_95, Array
from fewruns.errors import check_choice
from fewruns.sensitivity.quantity import Quantity
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.tubes import Fluxes, Tubes

if TYPE_CHECKING:
    import pandas as pd

CONFIRMED = ("matched", "threshold")
_WIDEST = 3.0  # a band's log; one that wide says nothing more


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Steady profiles, in the `discharge`, with the relative standard `errors` of Te and Ti, (2, nodes).

    At each tube there are `fluxes`, their `targets` (2, n) in kW/m², and one of these `states`:
    "matched" by real runs; at the "threshold", between a stable run and one that carries enough;
    "unconfirmed"; "outside" a surrogate's data; or "unmatched", where a surrogate has no answer.
    `evaluations` holds the tubes and fluxes of each round or step.
    """

    discharge: Discharge
    errors: Array
    fluxes: Fluxes
    targets: Array
    states: Sequence[str]
    evaluations: Sequence[tuple[Tubes, Fluxes]]
    runs: int
    simulated_time: float

    @property
    def converged(self) -> bool:
        """Whether real runs confirm every tube."""
        return all(state in CONFIRMED for state in self.states)

    @property
    def rho(self) -> Array:
        """The normalised toroidal flux coordinate of the profiles."""
        return self.discharge.profiles.rho

    @property
    def Te(self) -> Quantity:
        """The electron temperature in eV, with its 95% band."""
        return _banded(self.discharge.profiles.Te, self.errors[0])

    @property
    def Ti(self) -> Quantity:
        """The ion temperature in eV, with its 95% band."""
        return _banded(self.discharge.profiles.Ti, self.errors[1])

    @property
    def tubes(self) -> Tubes:
        """The plasma at the tubes."""
        return self.discharge.at_tubes()

    @property
    def carried(self) -> Fluxes:
        """The fluxes that another transport code needs: at the threshold, the mean over the bursts."""
        bursting = np.array(self.states) == "threshold"
        share = np.where(
            bursting, self.targets.sum(axis=0) / np.maximum(self.fluxes.heat.sum(axis=0), 1e-300), 1
        )
        return replace(self.fluxes, heat=share * self.fluxes.heat, sem=share * self.fluxes.sem)

    def columns(self) -> dict[str, dict[str, Any]]:
        """Return the tables "profiles", "tubes" and "evaluations", each as its columns."""
        profiles: dict[str, Any] = {"rho": self.rho}
        for name, band in (("Te", self.Te), ("Ti", self.Ti)):
            profiles |= {name: band.value, f"{name}_low": band.low, f"{name}_high": band.high}
        profiles |= {
            "ne": self.discharge.profiles.ne,
            "q": self.discharge.equilibrium.surfaces.at("q", self.rho),
        }
        tubes = _at_tubes(self.tubes, self.fluxes)
        tubes |= {"Qe_target": self.targets[0], "Qi_target": self.targets[1], "state": list(self.states)}
        steps = [
            {"step": np.full(len(self.states), step), **_at_tubes(*each)}
            for step, each in enumerate(self.evaluations, 1)
        ]
        evaluations = {key: np.concatenate([each[key] for each in steps]) for key in steps[0]}
        return {"profiles": profiles, "tubes": tubes, "evaluations": evaluations}

    def to_frame(self, table: str = "profiles") -> pd.DataFrame:
        """Return one of the tables of `columns`."""
        import pandas as pd

        check_choice("table", table, tables := self.columns())
        return pd.DataFrame(tables[table])

    def __repr__(self) -> str:
        axis = ", ".join(
            f"{name} {band.value[0]:.0f} eV ({band.low[0]:.0f} to {band.high[0]:.0f})"
            for name, band in (("Te", self.Te), ("Ti", self.Ti))
        )
        verdict = "confirmed by real runs" if self.converged else "not confirmed by real runs"
        return f"<steady state, {verdict}; on the axis {axis}; {self.runs} runs>"


def _banded(values: Array, errors: Array) -> Quantity:
    factor = np.exp(np.minimum(NORMAL_95 * errors, _WIDEST))
    return Quantity(values, values / factor, values * factor)


def _at_tubes(tubes: Tubes, fluxes: Fluxes) -> dict[str, Any]:
    plasma = {name: tubes.column(name) for name in ("rho", "Te", "Ti", "dTe", "dTi")}
    heat = {"Qe": fluxes.Qe, "Qe_sem": fluxes.sem[0], "Qi": fluxes.Qi, "Qi_sem": fluxes.sem[1]}
    return plasma | heat | {"real": fluxes.real, "outside": fluxes.outside}
