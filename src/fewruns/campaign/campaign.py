"""Points in, runs out: the store answers what it can, and an engine runs the rest."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fewruns.arrays import Array
from fewruns.campaign.digests import digest
from fewruns.campaign.engines import Engine
from fewruns.campaign.model import Job, Model
from fewruns.campaign.outputs import describe_point
from fewruns.campaign.points import Point, table
from fewruns.campaign.python.reference import summary
from fewruns.campaign.record import Record
from fewruns.campaign.store import Key, Replica, Store, key_of
from fewruns.errors import FewrunsError, RunError, Unfinished
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs
from fewruns.traces.stop import StopRule

_HOPELESS = 5  # runs that have all failed
_LARGEST_SEED = 899_999_999  # LAMMPS takes no larger one


@dataclass(frozen=True)
class Progress:
    """How far a study is. `share` of the work is done, if that is known."""

    done: int
    failed: int
    running: int
    share: float | None
    planned: int | None


@dataclass(frozen=True)
class Request:
    """A point that is to be run until `rule` is met."""

    arguments: Mapping[str, Any]
    rule: StopRule | None


def seed_of(study_seed: int, arguments: Mapping[str, Any], replica: int = 1) -> int:
    """Return a run's seed, which does not depend on the order of the runs."""
    return 1 + int(digest(study_seed, key_of(arguments), replica), 16) % _LARGEST_SEED


class Campaign:
    """What a method sees: `run` these points, or `submit` and `wait`; and the `runs` so far."""

    def __init__(
        self,
        model: Model,
        inputs: Inputs,
        store: Store,
        engine: Engine,
        *,
        rule: StopRule | None,
        seed: int,
        retry_failed: bool = False,
        deadline: float | None = None,
        observer: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        self.inputs, self.rule, self.seed, self.slots = inputs, rule, seed, engine.slots
        self.seeded, self.traces = model.seeded, model.traces
        self.share: float | None = None  # a method that knows better than a count of runs sets this
        self._store, self._engine, self._deadline, self._observer = store, engine, deadline, observer
        self._waiting: dict[Key, Request] = {}
        self._running: dict[Future[Record], tuple[Key, Request, Replica]] = {}
        self._rows: dict[Key, Run] = {}
        self._signal: int | None = None
        self._planned: set[Key] | None = None
        self._done = self._failed = 0
        self._has_result = any(
            each.record.has_result and each.record.ending != "imported"
            for replicas in store.points.values()
            for each in replicas
        )
        # With nothing but failures there is nothing to lose, and the user has likely mended the cause.
        self._to_retry = set(store.points) if retry_failed or not self._has_result else set()
        for key in store.points:
            self._refresh(key)

    @property
    def runs(self) -> Runs:
        """Every run that has ended, in the order in which they were asked for."""
        return table([self._rows[key] for key in self._store.points if key in self._rows], self.inputs)

    @property
    def pending(self) -> set[Key]:
        """The points that have been submitted and have not ended."""
        return {*(key for key, _, _ in self._running.values()), *self._waiting}

    def unfinished(self) -> list[Array]:
        """Return the points that an earlier driver left half done, or that are to be retried."""
        return [
            self.inputs.points(replicas[0].record.inputs)[0]
            for key, replicas in self._store.points.items()
            if key not in self._rows or (self._rows[key].status == "failed" and key in self._to_retry)
        ]

    def key(self, x: Array) -> Key:
        """Return what tells a point from others."""
        return key_of(self.inputs.arguments(x))

    @property
    def imported(self) -> list[Key]:
        """The points whose runs were made by hand."""
        return [
            key for key, replicas in self._store.points.items() if replicas[0].record.ending == "imported"
        ]

    @property
    def asked_for(self) -> Runs:
        """The runs of all calls of `run` so far, and the imported ones."""
        wanted = {*(self._planned or ()), *self.imported}
        return table(
            [self._rows[key] for key in self._store.points if key in wanted and key in self._rows],
            self.inputs,
        )

    def recall(self, name: str, default: Any) -> Any:
        """Return a note that the method kept in the store."""
        return self._store.about["notes"].get(name, default)

    def remember(self, name: str, value: Any) -> None:
        """Keep a note in the store."""
        self._store.update(notes={**self._store.about["notes"], name: value})

    def run(self, points: Array) -> Runs:
        """Return the runs of these points, each once, and any that were imported."""
        keys = dict.fromkeys(self.submit(x) for x in points)
        self._planned = {*(self._planned or ()), *keys}
        self._done = len(self._planned) - len(self._waiting) - len(self._running)
        while self._waiting or self._running:
            self.wait()
        keys |= dict.fromkeys(self.imported)
        return table([self._rows[key] for key in keys if key in self._rows], self.inputs)

    def submit(self, x: Array, rule: StopRule | None = None) -> Key:
        """Ask for a point, under the study's stop rule or one of its own."""
        return self.ask(self.inputs.arguments(x), rule)

    def row(self, key: Key) -> Run | None:
        """Return a point's run, if it has ended."""
        return self._rows.get(key)

    def judged(self, keys: Sequence[Key], rules: Sequence[StopRule | None]) -> Runs:
        """Return the runs of points that have ended, each under the rule that it was asked with."""
        points = [
            Point(self._store.points[key], rule or self.rule) for key, rule in zip(keys, rules, strict=True)
        ]
        rows = {key: run for key, point in zip(keys, points, strict=True) if (run := point.run(self.inputs))}
        checked = dict(zip(every := self._rows | rows, table(list(every.values()), self.inputs), strict=True))
        return Runs(self.inputs.names, [checked[key] for key in keys])

    def ask(self, arguments: Mapping[str, Any], rule: StopRule | None = None) -> Key:
        """Do as `submit`, for a point given as the model takes it."""
        rule = rule or self.rule
        key = key_of(arguments)
        busy = any(key == running for running, _, _ in self._running.values())
        if not busy and Point(self._store.points.get(key, []), rule).next_step(
            seeded=self.seeded, retry=key in self._to_retry
        ):
            self._waiting[key] = Request(arguments, rule)
        return key

    def wait(self, timeout: float | None = None) -> None:
        """Keep the slots full until a point has ended, none is pending, or `timeout` has passed."""
        end, ended = None if timeout is None else time.monotonic() + timeout, False
        while True:
            self._check_may_go_on()
            self._fill_slots()
            self._report()
            if ended or not self._running or (end is not None and time.monotonic() >= end):
                return
            for future in wait(self._running, 0.1, FIRST_COMPLETED).done:
                ended |= self._collect(future)

    def _hopeless(self) -> bool:
        return not self._has_result and self._failed >= _HOPELESS

    def _fill_slots(self) -> None:
        while self._waiting and len(self._running) < self.slots and not self._hopeless():
            key = next(iter(self._waiting))
            self._start(key, self._waiting.pop(key))
        if (
            not self._running
            and not self._has_result
            and self._failed
            and (self._hopeless() or self._planned is not None)
        ):
            raise RunError(self._all_failed())

    def _start(self, key: Key, request: Request) -> bool:
        """Take the next step at a point, and say whether there was one."""
        point = Point(self._store.points.get(key, []), request.rule)
        step = point.next_step(seeded=self.seeded, retry=key in self._to_retry)
        self._to_retry.discard(key)
        if step is None:
            return False
        count = len(point.replicas) + 1
        replica = step.replica or self._store.add(
            Record(request.arguments, count, seed_of(self.seed, request.arguments, count))
        )
        earlier = [point.estimates(each) for each in point.traced if each is not replica]
        job = Job(replica.folder, replica.record, self._store.go, request.rule, earlier, step.extends)
        self._running[self._engine.submit(job)] = key, request, replica
        return True

    def _collect(self, future: Future[Record]) -> bool:
        """Take in a record, and say whether its point has ended."""
        key, request, replica = self._running.pop(future)
        try:
            replica.record = future.result()
        except (FewrunsError, OSError):
            raise
        except Exception as error:  # an executor has lost its worker, or its connection
            raise RunError(
                f"run {replica.folder.path.name} was lost by its executor: {summary(error)}. "
                "Run again to go on."
            ) from error
        self._has_result |= replica.record.has_result
        if not self._store.go.exists():
            self._waiting[key] = request
        elif not self._start(key, request):
            self._refresh(key)
            self._done += 1
            self._failed += replica.record.ending == "failed"
            return True
        return False

    def _refresh(self, key: Key) -> None:
        if (run := Point(self._store.points[key], self.rule).run(self.inputs)) is not None:
            self._rows[key] = run

    def _report(self) -> None:
        planned = None if self._planned is None else len(self._planned)
        share = self._done / planned if self.share is None and planned else self.share
        self._observer(
            Progress(
                self._done if planned else len(self._rows), self._failed, len(self._running), share, planned
            )
        )

    def _all_failed(self) -> str:
        first = next(
            replicas[-1] for replicas in self._store.points.values() if replicas[-1].record.ending == "failed"
        )
        return (
            f"the first {self._failed} runs all failed, so the study has stopped. "
            f"Run {first.folder.path.name} ({describe_point(first.record.inputs)}): {first.record.reason}\n"
            f"Its logs are in {first.folder.path}. Mend the cause and run again."
        )

    def _check_may_go_on(self) -> None:
        if not self._waiting and not self._running:
            return
        late = self._deadline is not None and time.monotonic() >= self._deadline
        if self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        if late or not self._store.go.exists():
            cause = "the wall time is nearly over" if late else "the study was told to end"
            raise Unfinished(
                f"{cause}, with {len(self._rows)} runs finished and kept. Run it again to go on."
            )

    @contextmanager
    def active(self) -> Iterator[None]:
        """Let runs go on within this block. However it is left, end them and wait for their records."""
        self._store.go.touch()
        handles = threading.current_thread() is threading.main_thread() and not self._engine.in_this_thread
        before = (
            {number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
            if handles
            else {}
        )
        try:
            yield
            if self._signal == signal.SIGINT:
                raise KeyboardInterrupt
        finally:
            self._store.go.unlink(missing_ok=True)
            for future in self._running:
                future.cancel()
            wait([future for future in self._running if not future.cancelled()], 60)
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        self._signal = number
        self._store.go.unlink(missing_ok=True)
