"""Whatever a user gives as the turbulence, as a component."""

from __future__ import annotations

from typing import Any

from fewruns.campaign.external.program import Program
from fewruns.methods.guarded import Guarded
from fewruns.surrogates.surrogate import Surrogate
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.components.predicted import OneByOne, Predicted
from fewruns.tokamak.components.simulated import Simulated


def as_component(turbulence: Any) -> Component:
    """Take a component, a `fewruns.Guarded`, a model that needs no stop rule, or a source of surrogates."""
    if isinstance(turbulence, Component):
        return turbulence
    if isinstance(turbulence, Guarded):
        return OneByOne(turbulence)
    if isinstance(turbulence, Program) or (callable(turbulence) and not isinstance(turbulence, Surrogate)):
        return Simulated(turbulence)
    return Predicted(turbulence)
