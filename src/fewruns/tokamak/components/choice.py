"""Whatever a user gives as the turbulence, as a component."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

from fewruns.campaign.external.program import Program
from fewruns.methods.guarded import Guarded
from fewruns.study.study import Study
from fewruns.surrogates.surrogate import Surrogate
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.components.guarded import GuardedFluxes
from fewruns.tokamak.components.predicted import OneByOne, Predicted
from fewruns.tokamak.components.simulated import Simulated


def as_component(turbulence: Any) -> Component:
    """Take a component, a `fewruns.Guarded`, a study, a model that needs no stop rule, or surrogates."""
    if isinstance(turbulence, Component):
        return turbulence
    if isinstance(turbulence, Guarded):
        return OneByOne(turbulence)
    if isinstance(turbulence, Study | Program) or (
        callable(turbulence) and not isinstance(turbulence, Surrogate)
    ):
        return Simulated(turbulence)
    return Predicted(turbulence)


def from_files(
    surrogates: Sequence[str | PathLike[str]],
    study: str | PathLike[str] | None,
    tubes: Any,
    tolerance: float,
    **options: Any,
) -> Predicted | GuardedFluxes:
    """Return the surrogates in these folders, or a guarded model: that of a study file, or the built-in one.

    With both, the guard starts from the surrogates' runs. The options are those of `Simulated`.
    """
    from fewruns.study.file import read_study

    saved = Predicted(list(surrogates), tubes=tubes) if surrogates else None
    if saved and study is None:
        return saved
    return GuardedFluxes(
        Simulated(None if study is None else read_study(study), **options), tolerance, start=saved
    )
