"""The stored runs as the present study sees them: under its outputs, its stop rule and its inputs."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.agreement import agreeing
from fewruns.campaign.arrays import ArrayFolder
from fewruns.campaign.coverage import Coverage
from fewruns.campaign.declared import Declared
from fewruns.campaign.digests import digest
from fewruns.campaign.external.launch import Launch
from fewruns.campaign.formulas import Formulas
from fewruns.campaign.model import Model
from fewruns.campaign.points import Point
from fewruns.campaign.provenance import Provenance
from fewruns.campaign.record import VERSION, Record, RunFolder
from fewruns.campaign.relevance import bearing, outside, reasons_against
from fewruns.campaign.store import Key, Replica, Store, key_of
from fewruns.errors import InputError
from fewruns.files import Damaged, plain, read_json, rejoined, set_apart, write_json
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs
from fewruns.traces.stop import StopRule
from fewruns.traces.timeline import Trace

_READINGS = "readings.json"
_GRACE = 10.0  # seconds


class Ledger:
    """Reads a loaded store. `rows` has the run of each point that has ended, as the model gave it.

    Unless the inputs are `distributed`, only their names and sizes count.
    Outputs that were read after their run had ended are kept in one file for all runs. So no record is
    rewritten for them, and an output that is changed back has lost nothing.
    """

    def __init__(
        self,
        store: Store,
        provenance: Provenance,
        model: Model,
        inputs: Inputs,
        *,
        rule: StopRule | None,
        seed: int,
        formulas: Formulas,
        declared: Declared | None = None,
        distributed: bool = True,
        retry_failed: bool = False,
    ) -> None:
        self.store, self.provenance, self.inputs, self.rule, self.seed = store, provenance, inputs, rule, seed
        self.model, self.formulas, self.declared = model, formulas, declared or Declared()
        self.chosen_for = digest(self._described) if distributed else ""
        self.rows: dict[Key, Run] = {}
        self._derived: WeakKeyDictionary[Run, Run] = WeakKeyDictionary()
        self._readings: dict[str, Any] = {}
        self._has_read = False
        with contextlib.suppress(FileNotFoundError, Damaged, ValueError):  # the run folders then serve again
            kept = read_json(store.path / _READINGS, {"runs": dict}, version=VERSION)["runs"]
            self._readings = rejoined(kept, ArrayFolder(store.path).fetch)
        for replica in store.replicas if model.read_by else ():
            self.take(replica, replica.stored)
        for key in store.points:
            self.refresh(key)
        self.to_retry = set(store.points) if retry_failed else self._worth_retrying()

    @cached_property
    def _described(self) -> dict[str, Any]:
        return plain(self.inputs.describe())  # type: ignore[no-any-return]

    def take(self, replica: Replica, record: Record) -> None:
        """Give a run its latest record, and read the outputs that this lacks."""
        # Another point may come to have the same folder, and a run that goes on changes its files.
        key = f"{replica.folder.name} {record.seed} {record.serial} {record.seconds}"
        kept = self._readings.get(key) or {}
        count = len(kept)
        replica.stored, replica.reader = record, self.model.read_traces
        replica.record = self.model.reread(replica.folder, record, kept)
        if len(kept) > count:
            self._readings[key], self._has_read = kept, True

    def keep(self) -> None:
        """Store the present distributions, and what has been read. This needs the claim on the store."""
        store = self.store
        if self._has_read:
            content = {"version": VERSION, "runs": set_apart(self._readings, ArrayFolder(store.path).keep)}
            write_json(store.path / _READINGS, content, durable=store.durable, indent=None)
            self._has_read = False
        if self.chosen_for and self.chosen_for not in (known := store.about["distributions"]):
            store.update(distributions={**known, self.chosen_for: self._described})

    def refresh(self, key: Key) -> None:
        """Make a point's row anew."""
        if (run := Point(self.store.points[key], self.rule).run(self.inputs)) is not None:
            self.rows[key] = run

    def table(self, rows: Iterable[Run]) -> Runs:
        """Return rows as one table, with the outputs that formulas give."""
        runs = agreeing(list(rows))
        if self.formulas.texts or self.declared:
            for run in runs:
                if run not in self._derived and run.status != "failed":
                    whole = self.formulas.apply(run, self.inputs, partial(self._traces, run))
                    self._derived[run] = self.declared.apply(whole)
            runs = [self._derived.get(run, run) for run in runs]
        return Runs(self.inputs.names, runs)

    def _traces(self, run: Run) -> dict[str, Trace]:
        with contextlib.suppress(Damaged):
            return Point(self.store.points[self.key(run.x)], self.rule).longest.traces()
        return {}

    @property
    def example(self) -> RunFolder | None:
        """The folder of the first run from which most outputs were read."""
        read = (
            each
            for each in self.store.replicas
            if each.record.has_result and each.record.ending != "imported"
        )
        first = min(
            read if self.model.read_by else (), key=lambda each: len(each.record.missing), default=None
        )
        return None if first is None else first.folder

    def key(self, x: Array) -> Key:
        """Return what tells a point from others."""
        return key_of(self.inputs.arguments(x))

    def ended(self, keys: Iterable[Key] | None = None) -> list[Run]:
        """Return the rows of those of these points, or of all, that have ended."""
        return [self.rows[key] for key in (self.store.points if keys is None else keys) if key in self.rows]

    def select(self) -> tuple[Runs, dict[str, str]]:
        """Return the table of the runs that bear on the present inputs, and why each other is set aside."""
        stored = Runs(self.inputs.names, self.ended())
        # Runs at another constant have no say in the outputs' shapes, and an overflow counts as a failure.
        possible, set_aside = bearing(stored, self.inputs)
        runs, more = bearing(self.table(possible), self.inputs)
        return runs, set_aside | more

    def points_of(self, keys: Iterable[Key]) -> Array:
        """Return stored points, (n, d)."""
        stored = (self.store.points[key][0].stored.inputs for key in keys)
        rows = [self.inputs.point_of(each) for each in stored]
        return np.array(rows, float).reshape(len(rows), len(self.inputs.names))

    def within(self, keys: Sequence[Key]) -> list[Key]:
        """Return those of these stored points that the present inputs could have chosen."""
        x = self.points_of(keys)
        reasons, beyond = reasons_against(x, self.inputs), outside(x, self.inputs)
        return [key for row, key in enumerate(keys) if row not in reasons and not beyond[row]]

    @property
    def imported(self) -> list[Key]:
        """The points whose runs were made by hand."""
        return [key for key, each in self.store.points.items() if each[0].stored.ending == "imported"]

    @property
    def own(self) -> list[Key]:
        """The points that were chosen for the present distributions."""
        return [
            key
            for key in self.store.points
            if key not in self._earlier and self.store.points[key][0].stored.ending != "imported"
        ]

    @cached_property
    def _earlier(self) -> dict[Key, str]:
        """The digest of the distributions of each point that was chosen for others."""
        found = {
            key: each[0].stored.chosen_for
            for key, each in self.store.points.items()
            if each[0].stored.chosen_for != self.chosen_for and each[0].stored.ending != "imported"
        }
        # Where a record does not say, the first point tells: sequences all begin with the same one.
        unknown = [key for key, value in found.items() if not value]
        if unknown and unknown[0] == self.key(self.inputs.design(1, seed=self.seed)[0]):
            return {key: value for key, value in found.items() if value}
        return found

    @cached_property
    def coverage(self) -> Coverage:
        """How far the runs for other distributions cover the present ones."""
        groups: dict[str, list[Key]] = {}
        for key, value in self._earlier.items():
            groups.setdefault(value, []).append(key)
        earlier = [(value, self.points_of(keys)) for value, keys in groups.items()]
        return Coverage(self.inputs, [(self._inputs_of(value, x), x) for value, x in earlier], self.seed)

    def _inputs_of(self, chosen_for: str, x: Array) -> Inputs:
        """Return earlier inputs. If they are not known, take them as uniform over their runs."""
        with contextlib.suppress(KeyError, TypeError, InputError):
            return Inputs(**self.store.about["distributions"][chosen_for])
        spans = {}
        for name, columns in self.inputs.columns.items():
            values = x[:, [self.inputs.names.index(column) for column in columns]].reshape(-1, 1)
            span = Inputs.spanning(values, [name])[name].describe() | {"size": self.inputs[name].size}
            spans[name] = self.inputs.choices.get(name, span)
        return Inputs(spans)

    def earlier_within(self) -> list[Key]:
        """Return the points that were chosen for other distributions, and lie within the present ones."""
        return self.within(list(self._earlier))

    def earlier_bearing(self) -> list[Run]:
        """Return the runs that were chosen for other distributions, and bear on the present ones."""
        return list(bearing(Runs(self.inputs.names, self.ended(self._earlier)), self.inputs)[0])

    def needs_work(self, key: Key, rule: StopRule | None = None) -> bool:
        """Say whether a point is yet to be run, or to be carried on."""
        point = Point(self.store.points.get(key, []), rule or self.rule)
        return point.next_step(seeded=self.model.seeded, retry=key in self.to_retry) is not None

    @property
    def has_result(self) -> bool:
        """Whether the model has ever given anything."""
        return any(
            each.record.has_result and each.record.ending != "imported" for each in self.store.replicas
        )

    def _worth_retrying(self) -> set[Key]:
        """Return the failed points that are tried again unasked.

        With nothing but failures there is nothing to lose, and the user has likely mended the cause. But
        a change of the outputs alone only has the runs read again.
        """
        nothing_to_lose = not self.has_result
        return {
            key
            for key, (*_, last) in self.store.points.items()
            if last.record.ending == "failed"
            and (
                not self.provenance.is_present(last.record)
                or (nothing_to_lose and last.record is last.stored)
            )
        }

    def unfinished(self) -> list[Key]:
        """Return the points that an earlier driver left half done, or that are to be retried."""
        rows = self.rows
        return [
            key
            for key in self.store.points
            if key not in rows
            or (key in self.to_retry and (rows[key].status == "failed" or rows[key].missing))
        ]

    def with_imported(self, keys: Iterable[Key]) -> Runs:
        """Return the runs of these points, and any imported ones that bear on the study."""
        wanted = dict.fromkeys(keys)
        imported = Runs(self.inputs.names, self.ended(key for key in self.imported if key not in wanted))
        return self.table([*self.ended(wanted), *bearing(imported, self.inputs)[0]])

    def end_strays(self) -> None:
        """End the programs that a dead driver left at points which no longer count. No rule would."""
        unfinished = self.unfinished() if self.rule is not None else []
        for key in set(unfinished).difference(self.within(unfinished)):
            if (launch := Launch.find(self.store.points[key][-1].folder)) and not launch.wait(0):
                launch.note(asked="halt")
                launch.end(signal.SIGTERM, _GRACE)
