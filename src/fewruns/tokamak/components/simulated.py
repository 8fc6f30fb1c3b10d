"""Real turbulence: a run for each tube."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fewruns.campaign.external.program import Program
from fewruns.campaign.outputs import describe_point
from fewruns.campaign.runner import Runner
from fewruns.errors import InputError, RunError, listing
from fewruns.runs import Run
from fewruns.tokamak.components.component import Component, heat_outputs
from fewruns.tokamak.tubes import CPO_INPUTS, INPUTS, PARTICLE_FLUX, Fluxes, Tubes
from fewruns.tokamak.turbulence import tube_flux
from fewruns.traces.stop import StopRule

BUILT_IN_STOP = StopRule(rtol=0.05, max_time=600)


class Simulated(Component):
    """Runs a `model` at each tube, as a study would: the built-in one, a Python function or a `Program`.

    The model gets those it names of `Te`, `Ti`, `dTe`, `dTi`, `rho`, `ne`, `dne`, `R` and `B`, and the
    `constants`. It gives `Qe` and `Qi` in kW/m². The other options are those of `fewruns.Runner`.
    """

    def __init__(
        self,
        model: Program | Callable[..., Any] | None = None,
        *,
        stop: StopRule | None = None,
        constants: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.stop = stop or (BUILT_IN_STOP if model is None else None)
        self._runner = Runner(model or tube_flux, stop=self.stop, **options)
        self._constants = dict(constants or {})
        taken = self._runner.takes([*INPUTS, *CPO_INPUTS, *self._constants])
        self.inputs = [
            name for name in taken if name not in self._constants and CPO_INPUTS.get(name) not in taken
        ]
        if not {"dTe", "dTi"} & {CPO_INPUTS.get(name, name) for name in self.inputs}:
            raise InputError(
                f"the turbulence model takes neither dTe nor dTi. Its inputs may be {listing(INPUTS)}."
            )

    def __enter__(self) -> Self:
        self._runner.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._runner.__exit__(*error)

    def __call__(self, tubes: Tubes) -> Fluxes:
        return fluxes_of(self.run(tubes))

    def run(self, tubes: Tubes, stops: Sequence[StopRule | None] | None = None) -> list[Run]:
        """Return a run for each tube, each under its own rule if `stops` are given."""
        points = [self._point(tubes, index) for index in range(len(tubes))]
        runs = list(self._runner.run(points, stops))
        self.runs += len(runs)
        self.simulated_time += sum(run.simulated_time for run in runs)
        for run, point in zip(runs, points, strict=True):
            if run.status == "failed":
                raise RunError(f"run {run.label} ({describe_point(point)}) failed: {run.reason}")
        return runs

    def stored(self, like: Tubes) -> tuple[Tubes, list[Run]]:
        """Return the runs that the folder holds, and their tubes. What a run does not record is as in `like`."""
        runs = self._runner.stored(first := self._point(like, 0), finish=True).usable
        fixed = [column for column, name in enumerate(runs.names) if name not in self.inputs]
        wanted = np.hstack(list(self._runner.arguments(first).values()))[fixed]
        rows = np.flatnonzero((runs.x[:, fixed] == wanted).all(axis=1))
        known = {CPO_INPUTS.get(name, name): runs.x[rows, runs.names.index(name)] for name in self.inputs}
        return replace(like[[len(like) // 2] * len(rows)], **known), [runs.rows[row] for row in rows]

    def _point(self, tubes: Tubes, index: int) -> dict[str, Any]:
        # Rounded, so that the last bits of a solve do not hide a stored run.
        return {name: float(f"{tubes.column(name)[index]:.6g}") for name in self.inputs} | self._constants


def fluxes_of(runs: Sequence[Run]) -> Fluxes:
    """Return what runs found."""
    if not runs:
        return Fluxes(np.zeros((2, 0)), np.zeros((2, 0)), np.zeros(0, bool), np.zeros(0, bool))
    outputs = heat_outputs(runs[0].outputs, "the turbulence model")
    if np.ndim(runs[0].outputs[outputs[0][0]]):
        raise InputError("the turbulence model must give one number or trace for each flux, not a vector.")
    heat = np.array([[unit * run.outputs[name] for run in runs] for name, unit in outputs])
    sem = np.array([[unit * run.sem.get(name, 0.0) for run in runs] for name, unit in outputs])
    particles = (
        np.array([run.outputs[PARTICLE_FLUX] for run in runs]) if PARTICLE_FLUX in runs[0].outputs else None
    )
    return Fluxes(heat, sem, np.ones(len(runs), bool), np.zeros(len(runs), bool), particles)
