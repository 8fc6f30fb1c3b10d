"""Runs at points that the caller's own algorithm chooses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from os import PathLike
from typing import Any, Self

import numpy as np

from fewruns.arrays import as_finite, check_count
from fewruns.campaign.campaign import Campaign
from fewruns.campaign.engines import Compute
from fewruns.campaign.external.program import Program
from fewruns.campaign.python.function import NEEDS_CAP
from fewruns.campaign.session import Session
from fewruns.errors import InputError, listing
from fewruns.inputs.continuous import Normal
from fewruns.inputs.joint import Inputs
from fewruns.runs import Runs
from fewruns.traces.stop import StopRule


class Runner:
    """Runs a model as a study would, and keeps the runs: a point that was run before costs nothing.

    The options are those of `Study`. Inside a `with` block the workers stay up between calls.
    """

    def __init__(
        self,
        model: Program | Callable[..., Any],
        *,
        stop: StopRule | None = None,
        folder: str | PathLike[str] | None = None,
        seed: int = 0,
        workers: int | None = None,
        executor: Executor | str | None = None,
        timeout: str | float | None = None,
        retries: int = 0,
        outputs: Mapping[str, Any] | None = None,
    ) -> None:
        self._session = Session(
            model, folder, Compute(workers, executor, timeout), retries=retries, outputs=outputs
        )
        if self._session.model.traces and (stop is None or stop.max_time is None):
            raise InputError(NEEDS_CAP)
        self.stop, self._seed = stop, check_count("seed", seed, least=0)
        self.layout: Inputs | None = None  # only its names and sizes count
        self._held, self._depth = ExitStack(), 0
        self._campaign: Campaign | None = None

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *error: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._campaign = None
            self._held.__exit__(*error)

    def takes(self, names: Sequence[str]) -> list[str]:
        """Return those of these inputs that the model uses."""
        return self._session.model.uses(names)

    def run(
        self, points: Sequence[Mapping[str, Any]], stops: Sequence[StopRule | None] | None = None
    ) -> Runs:
        """Return a run for each dict of inputs, in order. Each may have a stop rule of its own.

        A point that failed before is tried again. If it fails now, its run says so.
        """
        if not points:
            return Runs(() if self.layout is None else self.layout.names, [])
        arguments, rules = [self.arguments(point) for point in points], stops or [None] * len(points)
        with self:
            campaign = self._opened(points[0])
            keys = [campaign.ask(*request) for request in zip(arguments, rules, strict=True)]
            while campaign.pending:
                campaign.wait()
            return campaign.judged(keys, rules)

    def stored(self, like: Mapping[str, Any], *, finish: bool = False) -> Runs:
        """Return all runs so far. `like` is any point; `finish` first completes those that were cut off."""
        with self:
            campaign = self._opened(like)
            ledger = campaign.ledger
            if finish:
                self.run([campaign.inputs.arguments(x) for x in ledger.points_of(ledger.unfinished())])
            return ledger.table(ledger.ended())

    def arguments(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return a point as plain numbers, in the order of the first point's inputs."""
        values = {
            name: np.asarray(v) if isinstance(v, str) else as_finite(v, name) for name, v in point.items()
        }
        sizes = {name: value.size if value.ndim else None for name, value in values.items()}
        if self.layout is None:
            layout = Inputs({name: Normal(0, 1, size=size) for name, size in sizes.items()})
            self._session.check(layout)
            self.layout = layout
        if {name: size or 1 for name, size in sizes.items()} != {
            name: len(columns) for name, columns in self.layout.columns.items()
        }:
            raise InputError(f"each call needs the inputs of the first: {listing(self.layout.names)}.")
        return {name: values[name].tolist() for name in self.layout}

    def _opened(self, point: Mapping[str, Any]) -> Campaign:
        self.arguments(point)
        if self._campaign is None:
            session, layout = self._session, self.layout or Inputs({})
            claim = session.claimed(
                layout, rule=self.stop, seed=self._seed, distributed=False, retry_failed=True
            )
            ledger = self._held.enter_context(claim)
            self._campaign = self._held.enter_context(session.campaign(ledger))
        return self._campaign
