"""A study: inputs, a model, a stop rule and a method."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import is_dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from fewruns.arrays import check_count
from fewruns.campaign.batch import tickets
from fewruns.campaign.batch.inside import carry_out
from fewruns.campaign.batch.jobs import cancel_all
from fewruns.campaign.batch.settings import Batch
from fewruns.campaign.campaign import seed_of
from fewruns.campaign.cleaning import Bulk, bulk_of, remove
from fewruns.campaign.declared import Declared
from fewruns.campaign.durations import seconds, working_time
from fewruns.campaign.engines import Compute
from fewruns.campaign.external.program import Program
from fewruns.campaign.importing import import_runs
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.python.function import NEEDS_CAP
from fewruns.campaign.relevance import bearing, set_aside_words
from fewruns.campaign.runner import Runner
from fewruns.campaign.session import Session
from fewruns.campaign.status import Preview, Status, status_of
from fewruns.errors import FewrunsError, InputError, RunError, listing
from fewruns.inputs.joint import as_inputs
from fewruns.labels import Labels
from fewruns.methods.adaptive import Adaptive
from fewruns.methods.method import Cost, Finding, Method
from fewruns.report.files import write_runs
from fewruns.report.progress import progress_display, steps_display
from fewruns.result import Result, Setup
from fewruns.runs import Runs
from fewruns.steps import listening
from fewruns.study.analysis import conclude, run_warnings
from fewruns.study.changes import cost_words, has_the_runs_of, how_it_differs, ledger_notes
from fewruns.study.reporting import with_report, with_traces
from fewruns.study.rows import read_runs
from fewruns.study.saved import RESULT, load_result, save_result
from fewruns.study.setup import study_facts
from fewruns.tables.dialect import Dialect
from fewruns.tables.meshes import Mesh
from fewruns.tables.table import Account
from fewruns.traces.stop import StopRule

_RUNS_AN_INPUT = 10


class Study:
    """The `model` is a `Program`, or a function or generator that takes the `inputs` by keyword.

    `method` defaults to `Adaptive` with ten runs for each input and twenty more. `stop` ends each trace. Runs
    are kept in `folder`, and running again resumes. `workers` run at once: by default one for each core,
    and with 0 one in this process. An `executor`, or a Dask scheduler's address, carries them elsewhere.
    The study ends cleanly by `walltime`. `timeout` and `retries` are for a Python model.
    A `batch` comes from a study file, which each job reads for itself.

    `outputs` adds outputs by formula, as `{"ratio": {"formula": "Cl / Cd"}}`. No result passes an output's
    `bounds`, as `{"Qi": (0, None)}`. An `exact` model has no noise, unless a run gives its error.
    `units`, as `{"Te": "eV"}`, and the `coordinates` of array outputs, as `{"Te": {"rho": [0, 1]}}`, label
    the figures. A grid has a coordinate for each axis, with all its values or its two ends. Scattered points
    have two or three, with a value for each point.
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
        batch: Batch | None = None,
        timeout: str | float | None = None,
        retries: int = 0,
        outputs: Mapping[str, Any] | None = None,
        bounds: Mapping[str, Any] | None = None,
        exact: bool = False,
        units: Mapping[str, str] | None = None,
        coordinates: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self.labels = Labels.checked(units, coordinates)
        self._declared = Declared.checked(bounds, exact)
        self.file = ""  # the text of the study file, if it came from one
        self.inputs = as_inputs(inputs)
        self.method = method or Adaptive(runs=_RUNS_AN_INPUT * (len(self.inputs.varying) + 2))
        self.seed = check_count("seed", seed, least=0)
        self._walltime = None if walltime is None else seconds("walltime", walltime)
        self._session = Session(
            model, folder, Compute(workers, executor, timeout, batch), retries=retries, outputs=outputs
        )
        self.folder = self._session.folder
        self._how: dict[str, Any] = {
            "model": model,
            "workers": workers,
            "executor": executor,
            "timeout": timeout,
        }
        self._how |= {"retries": retries, "outputs": outputs}
        if not self.inputs.varying:
            raise InputError("no input varies, so there is no uncertainty to study. Give one a distribution.")
        if isinstance(self.method, type) or not hasattr(self.method, "explore"):
            raise InputError(
                f"method is {method!r}, but must be one such as Adaptive(runs=40), Sample(runs=64) or "
                "Quadrature(order=2)."
            )
        if isinstance(model, Program) and folder is None:
            raise InputError("a study of a program needs a folder to keep its runs in.")
        self._session.check(self.inputs)
        if (known := self._session.model.outputs) is not None:
            self._declared.check([*known, *self._session.formulas.texts])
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
        deadline = None if self._walltime is None else time.monotonic() + working_time(self._walltime)
        session, shown = self._session, sys.stderr.isatty() if progress is None else progress
        with (
            session.claimed(
                self.inputs, accept_change=accept_change, retry_failed=retry_failed, **self._view
            ) as ledger,
            steps_display(shown),
        ):
            if (saved := self._still_good(ledger)) is not None:
                return with_report(saved)
            ledger.end_strays()
            with (
                listening(None),
                progress_display(shown) as observer,
                session.campaign(ledger, deadline=deadline, observer=observer) as campaign,
            ):
                finding = self.method.explore(campaign)
            if self.folder is None:
                return self._concluded(finding, ledger)
            write_runs(finding.runs, self.folder)  # whatever becomes of the fit
            meshes = ledger.model.meshes(ledger.example) if ledger.example else {}
            return with_report(save_result(self._concluded(finding, ledger, meshes), self.folder, meshes))

    @property
    def _view(self) -> dict[str, Any]:
        return {"rule": self.stop, "seed": self.seed, "declared": self._declared}

    def _setup(self, ledger: Ledger) -> Setup:
        facts = study_facts(ledger, self.method.plan(self.inputs)[1], self.method, self._given_stop)
        return Setup(self.seed, facts=facts, file=self.file)

    def _concluded(
        self, finding: Finding, ledger: Ledger, meshes: Mapping[str, Mesh] | None = None
    ) -> Result:
        runs, set_aside = ledger.select()
        if runs.shapes:
            self._declared.check([*runs.shapes, *runs.missing])
        notes = list(ledger_notes(ledger, len(runs) - len(finding.runs), self.method.cost(ledger).covered))
        accounts = {}
        if (example := ledger.example) is not None:
            accounts, meshes = ledger.model.accounts(example), meshes or ledger.model.meshes(example)
            notes += [f"{name}, in run {example.name}: {account}" for name, account in accounts.items()]
        labels = replace(self.labels, found={name: mesh.coordinates for name, mesh in (meshes or {}).items()})
        setup = replace(
            self._setup(ledger), readings={name: each.to_dict() for name, each in accounts.items()}
        )
        result = conclude(finding, self.inputs, setup=setup, labels=labels, set_aside=set_aside, notes=notes)
        return with_traces(result, ledger.store, self.stop)

    def _saved(self, ledger: Ledger) -> Result | None:
        """Return the saved result, if it is of these inputs and of the runs that the folder has now."""
        if self.folder is None or not (self.folder / RESULT).is_file():
            return None
        saved = load_result(self.folder, self.stop)
        if saved.inputs != self.inputs or not has_the_runs_of(saved, ledger):
            return None
        return replace(saved, setup=replace(saved.setup, file=self.file))

    def _still_good(self, ledger: Ledger) -> Result | None:
        """Return the saved result, if running the study again would change nothing."""
        if ledger.within(ledger.unfinished()) or ledger.to_retry or not is_dataclass(self.method):
            return None
        try:
            saved, setup = self._saved(ledger), self._setup(ledger)
        except FewrunsError:  # it is written anew
            return None
        if saved is None or (saved.setup.seed, saved.setup.facts, saved.labels) != (
            self.seed,
            setup.facts,
            self.labels,
        ):
            return None
        table = ledger.store.path / "runs.csv"
        return saved if table.is_file() and table.read_bytes().count(b"\n") > len(saved.runs) else None

    def result(self) -> Result:
        """Return what the runs so far amount to, without making any or changing the folder.

        This works while the study runs. The result is then not `finished`, and may have no statistics yet.
        """
        ledger = self._session.read(self.inputs, **self._view)
        store, changed = ledger.store, ledger.provenance.changes()
        if not store.points:
            raise InputError(f"{store.path} holds no runs of this study yet. Start it with: fewruns run")
        running = store.lease.holder(patient=False) is not None
        if self.folder is None and not running:
            return self._so_far(ledger, "The study has no folder, so this is a new fit to all its runs.")
        if running or (saved := self._saved(ledger)) is None:
            state = "is still running" if running else "has not finished; run it again to go on"
            planned = None if ledger.earlier_bearing() else self.method.plan(self.inputs)[0]
            ended = f"{len(ledger.select()[0])}{f' of {planned} planned' if planned else ''} runs"
            caution = f" They are of another model, which differs in {listing(changed)}." * bool(changed)
            return self._so_far(ledger, f"The study {state}. This is an early look, from {ended}.{caution}")
        if changed := [*how_it_differs(saved, self._setup(ledger)), *changed]:
            caution = f"The study has changed since this result was made: {listing(changed)}."
            saved = replace(saved, warnings=(caution, *saved.warnings))
        return saved if self.labels == Labels() else saved.relabelled(self.labels)

    def _so_far(self, ledger: Ledger, caution: str) -> Result:
        runs, set_aside = ledger.select()
        try:
            result = self._concluded(Finding(runs, getattr(self.method, "surrogate", None) or "auto"), ledger)
        except (RunError, InputError) as error:
            reason = f"There is no answer yet: {str(error).partition('. ')[0].rstrip('.')}."
            notes, warnings = tuple(set_aside_words(set_aside)), (reason, *run_warnings(runs, self.inputs))
            result = Result(
                self.inputs, runs, {}, {}, notes, warnings, labels=self.labels, setup=self._setup(ledger)
            )
            result = with_traces(replace(result, set_aside=set_aside), ledger.store, self.stop)
        return replace(result, warnings=(caution, *result.warnings), folder=self.folder, finished=False)

    def runner(self, **options: Any) -> Runner:
        """Return a `Runner` of this study's model. It has no folder, unless the `options` give it one.

        Its runs meet the stop rule as it was given, whatever lengths the study's method would choose.
        """
        stop = self.stop and replace(self._given_stop or StopRule(), max_time=self.stop.max_time)
        return Runner(**{**self._how, "stop": stop, "seed": self.seed, **options})

    def preview(self) -> Preview:
        """Return the plan, what is left of it, and the first run's command and files. Nothing is stored."""
        arguments = self.inputs.arguments(self.method.first_points(self.inputs, self.seed)[0])
        command, files = self._session.model.preview(arguments, seed_of(self.seed, arguments))
        ledger = self._session.read(self.inputs, **self._view)
        runs, set_aside = ledger.select()
        cost = Cost(0) if self._still_good(ledger) else self.method.cost(ledger)
        return Preview(
            *self.method.plan(self.inputs),
            len(runs.usable),
            arguments,
            command,
            files,
            cost.new_runs,
            cost.continued,
            len(set_aside),
            list(cost_words(ledger, cost)),
        )

    def status(self) -> Status:
        """Return each run's state and present error. This works while the study runs."""
        return status_of(self._session.read(self.inputs, **self._view), self.method.plan(self.inputs)[0])

    def cancel(self) -> int:
        """End the study's driver, if it has one, and cancel its batch jobs. Return how many there were."""
        if (batch := self._session.compute.batch) is None:
            raise InputError(
                "the study has no section [batch], which names the queue of any jobs that it has. "
                "A driver without jobs is ended with Ctrl-C or kill."
            )
        return cancel_all(batch, self._session.store())

    def clean(self, confirm: Callable[[Bulk], bool] = lambda _: True) -> Bulk:
        """Remove the files of the finished runs, if `confirm` agrees to that, and return what they are.

        Their outputs and traces stay. No output can then be added from them, and none can go on by a restart.
        """
        with self._session.claimed(self.inputs, **self._view) as ledger:
            busy = [each for each in ledger.store.replicas if tickets.read(each.folder) is not None]
            if (bulk := bulk_of(ledger.store, busy)).paths and confirm(bulk):
                remove(ledger.store, bulk)
            return bulk

    def carry_out_job(self, run: Path, token: str) -> None:
        """Make the run in this folder. A batch job calls this."""
        if (batch := self._session.compute.batch) is not None:
            carry_out(self._session.model, run, token, seconds("time", batch.time))

    def import_runs(
        self,
        table: Any,
        outputs: Any = None,
        *,
        sem: Any = None,
        where: Mapping[str, Any] | None = None,
        decimal: str | None = None,
        delimiter: str | None = None,
    ) -> int:
        """Add runs that were made by hand, and return how many of the new ones count.

        The arguments are as for `fit`. `outputs` default to the study's own, and a column `NAME_sem` is the
        error of `NAME`. A row at another value of a constant is stored too, and set aside.
        """
        dialect = Dialect(decimal=decimal, delimiter=delimiter)
        return len(self.imported(table, outputs, sem, where, dialect)[0])

    def imported(
        self, table: Any, outputs: Any, sem: Any, where: Mapping[str, Any] | None, dialect: Dialect
    ) -> tuple[Runs, dict[str, str], Account]:
        """Do as `import_runs`. Return the new runs that count, why others are set aside, and the reading."""
        with self._session.claimed(self.inputs, **self._view) as ledger:
            known = self._session.model.outputs or list(Runs((), ledger.ended()).shapes)
            wanted = [outputs] if isinstance(outputs, str) else outputs or known
            runs, account = read_runs(
                table,
                self.inputs,
                wanted,
                sem,
                where,
                find_errors=wanted if sem is None else (),
                dialect=dialect,
            )
            return *bearing(import_runs(ledger, runs, known), self.inputs), account
