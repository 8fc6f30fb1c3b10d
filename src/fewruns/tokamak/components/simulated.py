"""Real turbulence: a run for each tube."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from fewruns.campaign.external.program import Program
from fewruns.campaign.outputs import check_whole
from fewruns.campaign.runner import Runner
from fewruns.errors import InputError, listing
from fewruns.runs import Run
from fewruns.study.study import Study
from fewruns.tokamak.components.component import Component, Observation, heat_outputs
from fewruns.tokamak.tubes import CPO_INPUTS, INPUTS, PARTICLE_FLUX, Fluxes, Tubes
from fewruns.tokamak.turbulence import tube_flux
from fewruns.traces.stop import StopRule

BUILT_IN_STOP = StopRule(rtol=0.05, max_time=600)


class Simulated(Component):
    """Runs a `model` at each tube, as a study would: the built-in one, a Python function or a `Program`.

    The model gets those it names of `Te`, `Ti`, `dTe`, `dTi`, `rho`, `ne`, `dne`, `R` and `B`, and the
    `constants`. It gives `Qe` and `Qi` in kW/m². The other options are those of `fewruns.Runner`.
    Of a `Study`, the model, stop rule and workers are taken, and its other inputs stay at their medians.
    """

    def __init__(
        self,
        model: Study | Program | Callable[..., Any] | None = None,
        *,
        stop: StopRule | None = None,
        constants: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._constants = dict(constants or {})
        if isinstance(model, Study):
            self._runner = model.runner(**options | ({"stop": stop} if stop else {}))
            middle = model.inputs.medians()
            others = {name: middle[name] for name in middle if name not in (*INPUTS, *CPO_INPUTS)}
            self._constants = others | self._constants
        else:
            self._runner = Runner(
                model or tube_flux, stop=stop or (None if model else BUILT_IN_STOP), **options
            )
        self.stop = self._runner.stop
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
        return Observation.fluxes(self.run(tubes))

    def run(self, tubes: Tubes, stops: Sequence[StopRule | None] | None = None) -> list[Observation]:
        """Make a run at each tube, each under its own rule if `stops` are given."""
        points = [self._point(tubes, index) for index in range(len(tubes))]
        runs = list(self._runner.run(points, stops))
        self.runs += len(runs)
        self.simulated_time += sum(run.simulated_time for run in runs)
        for run, point in zip(runs, points, strict=True):
            check_whole(run, point)
        return [_observed(tubes[[index]], run) for index, run in enumerate(runs)]

    def stored(self, like: Tubes) -> list[Observation]:
        """Return the runs that the folder holds. What they do not record is as in the middle of `like`."""
        runs = self._runner.stored(first := self._point(like, 0), finish=True).usable
        fixed = [column for column, name in enumerate(runs.names) if name not in self.inputs]
        wanted = np.hstack(list(self._runner.arguments(first).values()))[fixed]
        tubes = like.elsewhere({name: runs.x[:, runs.names.index(name)] for name in self.inputs})
        return [
            _observed(tubes[[row]], run)
            for row, run in enumerate(runs)
            if (run.x[fixed] == wanted).all() and not run.missing
        ]

    def _point(self, tubes: Tubes, index: int) -> dict[str, Any]:
        # Rounded, so that the last bits of a solve do not hide a stored run.
        return {name: float(f"{tubes.column(name)[index]:.6g}") for name in self.inputs} | self._constants


def _observed(tube: Tubes, run: Run) -> Observation:
    outputs = heat_outputs(run.outputs, "the turbulence model")
    if any(np.ndim(run.outputs[name]) for name, _ in outputs):
        raise InputError("the turbulence model must give one number or trace for each flux, not a vector.")
    heat, sem = (
        np.array([unit * each.get(name, 0.0) for name, unit in outputs]) for each in (run.outputs, run.sem)
    )
    return Observation(tube, heat, sem, run.outputs.get(PARTICLE_FLUX), run.label, run.simulated_time)
