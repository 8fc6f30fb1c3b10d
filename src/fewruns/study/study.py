"""A study: inputs, a model, a stop rule and a method."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from typing import Any

from fewruns.arrays import check_count
from fewruns.campaign.campaign import seed_of
from fewruns.campaign.durations import seconds
from fewruns.campaign.engines import Compute
from fewruns.campaign.external.program import Program
from fewruns.campaign.importing import import_runs
from fewruns.campaign.python.function import NEEDS_CAP
from fewruns.campaign.runner import Runner
from fewruns.campaign.session import Session
from fewruns.campaign.status import Preview, Status, ended_runs, status_of
from fewruns.campaign.store import Store
from fewruns.errors import InputError, RunError, listing
from fewruns.inputs.joint import as_inputs
from fewruns.methods.adaptive import Adaptive
from fewruns.methods.method import Finding, Method
from fewruns.report.progress import progress_display
from fewruns.result import Labels, Result, Setup
from fewruns.runs import Runs
from fewruns.study.analysis import conclude, run_warnings
from fewruns.study.reporting import with_report, with_traces
from fewruns.study.rows import read_runs
from fewruns.study.saved import is_current, saved_result
from fewruns.study.setup import METHOD, STOP_RULE, study_facts
from fewruns.traces.stop import StopRule

_RUNS_AN_INPUT = 10
_LONGEST_MARGIN = 60.0  # seconds before the wall time at which runs are ended; a tenth of it, if that is less


class Study:
    """The `model` is a `Program`, or a function or generator that takes the `inputs` by keyword.

    `method` defaults to `Adaptive` with ten runs for each input and twenty more. `stop` ends each trace. Runs
    are kept in `folder`, and running again resumes. `workers` run at once: by default one for each core,
    and with 0 one in this process. An `executor`, or a Dask scheduler's address, carries them elsewhere.
    The study ends cleanly by `walltime`. `timeout` and `retries` are for a Python model.

    `units`, as `{"Te": "eV"}`, and the `coordinates` of vector outputs, as `{"Te": {"rho": [0, 1]}}`, label
    the figures. A coordinate has a value for each point, or the two ends of an even grid.
    """

    def __init__(
        self,
        model: Program | Callable[..., Any],
        inputs: Mapping[str, Any],
        *,
        method: Method | None = None,
        stop: StopRule | None = None,
        folder: str | PathLike[str] | None = None,
        seed: int = 0,
        workers: int | None = None,
        executor: Executor | str | None = None,
        walltime: str | float | None = None,
        timeout: str | float | None = None,
        retries: int = 0,
        units: Mapping[str, str] | None = None,
        coordinates: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self.labels = Labels.checked(units, coordinates)
        self.file = ""  # the text of the study file, if it came from one
        self.inputs = as_inputs(inputs)
        self.method = method or Adaptive(runs=_RUNS_AN_INPUT * (len(self.inputs.varying) + 2))
        self.seed = check_count("seed", seed, least=0)
        self._walltime = None if walltime is None else seconds("walltime", walltime)
        self._session = Session(model, folder, Compute(workers, executor, timeout), retries=retries)
        self.folder = self._session.folder
        self._how = {"model": model, "workers": workers, "executor": executor, "timeout": timeout}
        self._how["retries"] = retries
        if not self.inputs.varying:
            raise InputError("no input varies, so there is no uncertainty to study. Give one a distribution.")
        if isinstance(self.method, type) or not hasattr(self.method, "explore"):
            raise InputError(
                f"method is {method!r}, but must be one such as Adaptive(runs=40), Sample(runs=64) or "
                "Quadrature(order=2)."
            )
        if isinstance(model, Program) and folder is None:
            raise InputError("a study of a program needs a folder to keep its runs in.")
        self._session.model.check(self.inputs)
        self.method.plan(self.inputs)
        self.stop = self.method.stop_rule(stop)
        self._given_stop = stop
        self._check_stop(stop)

    def _check_stop(self, given: StopRule | None) -> None:
        traces = self._session.model.traces
        if traces and (self.stop is None or self.stop.max_time is None):
            raise InputError(NEEDS_CAP)
        if traces is False and self.stop is not None:
            what = "a stop rule" if given else "simulated_time"
            raise InputError(
                f"there is {what}, but no output is a trace. "
                f'Give one a time column, as in {{ file = "flux.csv", column = "Q", time = "t" }}.'
            )

    def run(
        self, *, retry_failed: bool = False, accept_change: bool = False, progress: bool | None = None
    ) -> Result:
        """Make the runs that are still needed, and analyse them. A `folder` also gets report.html.

        `accept_change` declares a change of the model harmless. `progress` goes to stderr, by default only
        if that is a terminal. `Unfinished` is raised on SIGTERM, or when the wall time is near.
        """
        deadline = (
            None
            if self._walltime is None
            else time.monotonic() + self._walltime - min(self._walltime / 10, _LONGEST_MARGIN)
        )
        session = self._session
        with session.claimed(self.inputs, accept_change=accept_change) as store:
            with (
                progress_display(sys.stderr.isatty() if progress is None else progress) as observer,
                session.campaign(
                    store,
                    self.inputs,
                    rule=self.stop,
                    seed=self.seed,
                    retry_failed=retry_failed,
                    deadline=deadline,
                    observer=observer,
                ) as campaign,
            ):
                finding = self.method.explore(campaign)
            result = conclude(
                finding, self.inputs, setup=self._setup(store), labels=self.labels, folder=self.folder
            )
            result = with_traces(result, store, self.stop)
            return result if self.folder is None else with_report(result)

    def _setup(self, store: Store) -> Setup:
        facts = study_facts(
            self._session.model, self.method.plan(self.inputs)[1], self.method, self._given_stop, store
        )
        return Setup(self.seed, facts=facts, file=self.file)

    def result(self) -> Result:
        """Return what the runs so far amount to, without making any or changing the folder.

        This works while the study runs. The result is then not `finished`, and may have no statistics yet.
        """
        store = self._session.store()
        runs = ended_runs(store, self.inputs, self.stop)
        if not store.points:
            raise InputError(f"{store.path} holds no runs of this study yet. Start it with: fewruns run")
        running = store.lease.holder(patient=False) is not None
        if self.folder is None and not running:
            return self._so_far(runs, store, "The study has no folder, so this is a new fit to all its runs.")
        if running or not is_current(store, runs):
            state = "is still running" if running else "has not finished; run it again to go on"
            planned = self.method.plan(self.inputs)[0]
            ended = f"{len(runs)}{f' of {planned} planned' if planned else ''} runs"
            return self._so_far(runs, store, f"The study {state}. This is an early look, from {ended}.")
        setup = self._setup(store)
        saved = saved_result(store.path, setup, self.stop)
        if changed := self._changes(saved, setup, store):
            caution = f"The study has changed since this result was made: {listing(changed)}."
            saved = replace(saved, warnings=(caution, *saved.warnings))
        return saved if self.labels == Labels() else saved.relabelled(self.labels)

    def _changes(self, saved: Result, now: Setup, store: Store) -> list[str]:
        then = saved.setup
        same = {
            "the inputs": self.inputs == saved.inputs,
            "the seed": now.seed == then.seed,
            **{
                f"the {key.lower()}": now.facts.get(key) == then.facts.get(key) for key in (METHOD, STOP_RULE)
            },
        }
        return [*(part for part, holds in same.items() if not holds), *store.changes(self._session.identity)]

    def _so_far(self, runs: Runs, store: Store, caution: str) -> Result:
        setup = self._setup(store)
        finding = Finding(runs, getattr(self.method, "surrogate", None) or "auto")
        try:
            result = conclude(finding, self.inputs, setup=setup, labels=self.labels, folder=None)
        except (RunError, InputError) as error:
            reason = f"There is no answer yet: {str(error).partition('. ')[0].rstrip('.')}."
            warnings = (reason, *run_warnings(runs, self.inputs))
            result = Result(self.inputs, runs, {}, {}, (), warnings, labels=self.labels, setup=setup)
        result = replace(result, warnings=(caution, *result.warnings), folder=self.folder, finished=False)
        return with_traces(result, store, self.stop)

    def runner(self, **options: Any) -> Runner:
        """Return a `Runner` of this study's model. It has no folder, unless the `options` give it one."""
        return Runner(**{**self._how, "stop": self.stop, "seed": self.seed, **options})

    def preview(self) -> Preview:
        """Return the plan and the first run's command and files, without running or storing anything."""
        arguments = self.inputs.arguments(self.method.first_points(self.inputs, self.seed)[0])
        command, files = self._session.model.preview(arguments, seed_of(self.seed, arguments))
        stored = sum(run.state in ("ok", "unconverged") for run in self.status().runs)
        return Preview(*self.method.plan(self.inputs), stored, arguments, command, files)

    def status(self) -> Status:
        """Return each run's state and present error. This works while the study runs."""
        return status_of(self._session.store(), self.inputs, self.stop, self.method.plan(self.inputs)[0])

    def import_runs(
        self, table: Any, outputs: Any = None, *, sem: Any = None, where: Mapping[str, Any] | None = None
    ) -> int:
        """Add runs that were made by hand, and return how many were new. The arguments are as for `fit`.

        `outputs` default to the study's own, and then a column `NAME_sem` is the error of `NAME`.
        """
        with self._session.claimed(self.inputs) as store:
            known: Sequence[str] | None = next(
                (
                    [*each.record.estimates, *each.record.outputs]
                    for point in store.points.values()
                    for each in point
                    if each.record.has_result
                ),
                None,
            )
            known = known or self._session.model.outputs
            return import_runs(
                store,
                self.inputs,
                read_runs(table, self.inputs, outputs or known, sem, where, find_errors=sem is None),
                known,
            )
