"""Screening on its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from os import PathLike
from typing import Any

from fewruns.arrays import check_count
from fewruns.campaign.engines import Compute
from fewruns.campaign.external.program import Program
from fewruns.campaign.session import Session
from fewruns.errors import check_choice
from fewruns.inputs.joint import as_inputs
from fewruns.methods.screening import Screen
from fewruns.sensitivity.derivatives import check_screenable
from fewruns.sensitivity.screening import Screening
from fewruns.traces.stop import StopRule


def screen(
    model: Program | Callable[..., Any],
    inputs: Mapping[str, Any],
    *,
    stop: StopRule | None = None,
    folder: str | PathLike[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | str | None = None,
    **settings: Any,
) -> dict[str, Screening]:
    """Rank the inputs of each output by their derivatives, as Vohra et al. do.

    The `settings` are those of `fewruns.methods.screening.Screen`: `n1`, `beta`, `tau`, `tau_screen`,
    `s_min`, `s_max`, `tolerance`, `convergence`, `differences` and `step`. All else is as for `Study`.
    """
    for key in settings:
        check_choice("a setting", key, vars(Screen()))
    algorithm, joint = Screen(**settings), as_inputs(inputs)
    check_screenable(joint)
    session = Session(model, folder, Compute(workers, executor))
    session.check(joint)
    with (
        session.claimed(joint, rule=stop, seed=check_count("seed", seed, least=0)) as ledger,
        session.campaign(ledger) as campaign,
    ):
        return algorithm.run(campaign)[0]
