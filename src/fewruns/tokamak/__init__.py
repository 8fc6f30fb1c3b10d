"""A coupled tokamak that uses fewruns as any user would. Its built-in physics does not predict a tokamak."""

from fewruns.tokamak import cpo, plots
from fewruns.tokamak.asdex import asdex_upgrade
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.components.continued import Continued
from fewruns.tokamak.components.guarded import GuardedFluxes
from fewruns.tokamak.components.predicted import Predicted
from fewruns.tokamak.components.simulated import Simulated
from fewruns.tokamak.discharge import Discharge
from fewruns.tokamak.files import read_discharge, write_cpo
from fewruns.tokamak.imas import write_imas
from fewruns.tokamak.loop import Loop
from fewruns.tokamak.solution import Solution
from fewruns.tokamak.steady import steady_state
from fewruns.tokamak.transport import Profiles, Sources
from fewruns.tokamak.tubes import Fluxes, Tubes

__all__ = [
    "Component",
    "Continued",
    "Discharge",
    "Fluxes",
    "GuardedFluxes",
    "Loop",
    "Predicted",
    "Profiles",
    "Simulated",
    "Solution",
    "Sources",
    "Tubes",
    "asdex_upgrade",
    "cpo",
    "plots",
    "read_discharge",
    "steady_state",
    "write_cpo",
    "write_imas",
]
