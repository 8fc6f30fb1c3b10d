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

from fewruns.arrays import TOO_LARGE, Array
from fewruns.campaign.digests import digest
from fewruns.campaign.engines import Engine
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.model import Job
from fewruns.campaign.outputs import describe_point
from fewruns.campaign.points import Point
from fewruns.campaign.python.reference import summary
from fewruns.campaign.record import Record
from fewruns.campaign.store import Key, Replica, key_of
from fewruns.errors import FewrunsError, RunError, Unfinished, counted
from fewruns.runs import Runs
from fewruns.traces.stop import StopRule

_HOPELESS = 5  # runs that have all failed, or all lack one output
_LARGEST_SEED = 899_999_999  # LAMMPS takes no larger one


@dataclass(frozen=True)
class Progress:
    """How far a study is. `share` of the work is done, if that is known.

    The runs that this driver has seen to their end have `lasted` so long, and those under way `began` then.
    """

    done: int
    failed: int
    running: int
    share: float | None
    planned: int | None
    lasted: Sequence[float] = ()
    began: Sequence[float] = ()


@dataclass(frozen=True)
class Request:
    """A point that is to be run until `rule` is met."""

    arguments: Mapping[str, Any]
    rule: StopRule | None


def seed_of(study_seed: int, arguments: Mapping[str, Any], replica: int = 1) -> int:
    """Return a run's seed, which does not depend on the order of the runs."""
    return 1 + int(digest(study_seed, key_of(arguments), replica), 16) % _LARGEST_SEED


class Campaign:
    """What a method sees: `run` these points, or `submit` and `wait`; and the `ledger` of the runs so far."""

    def __init__(
        self,
        ledger: Ledger,
        engine: Engine,
        *,
        deadline: float | None = None,
        observer: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        self.ledger, self.inputs, self.rule, self.seed = ledger, ledger.inputs, ledger.rule, ledger.seed
        self.slots, self.seeded, self.traces = engine.slots, ledger.model.seeded, ledger.model.traces
        self.key = ledger.key
        self.share: Callable[[], float | None] | None = None  # of a method that knows better than a count
        self._store, self._engine, self._deadline, self._observer = ledger.store, engine, deadline, observer
        self._waiting: dict[Key, Request] = {}
        self._running: dict[Future[Record], tuple[Key, Request, Replica]] = {}
        self._signal: int | None = None
        self._planned: set[Key] | None = None
        self._done = self._failed = 0
        self._began: dict[Key, float] = {}  # of the points that are running
        self._lasted: list[float] = []  # seconds, of those that have ended since this driver began
        # Until some run has given each output, the study may be spending its budget on a slip.
        self._on_trial: list[Key] | None = None if ledger.has_result else []
        self._too_large = ""

    @property
    def pending(self) -> set[Key]:
        """The points that have been submitted and have not ended."""
        return {*(key for key, _, _ in self._running.values()), *self._waiting}

    @property
    def asked_for(self) -> list[Key]:
        """The points of all calls of `run` so far, in the order of their runs."""
        return [key for key in self._store.points if key in (self._planned or ())]

    def recall(self, name: str, default: Any) -> Any:
        """Return a note that the method kept in the store."""
        return self._store.about["notes"].get(name, default)

    def remember(self, name: str, value: Any) -> None:
        """Keep a note in the store."""
        self._store.update(notes={**self._store.about["notes"], name: value})

    def run(self, points: Array) -> Runs:
        """Return the runs of these points, each once, and any imported ones that bear on the study."""
        keys = dict.fromkeys(self.submit(x) for x in points)
        self._planned = {*(self._planned or ()), *keys}
        self._done = len(self._planned) - len(self._waiting) - len(self._running)
        while self._waiting or self._running:
            self.wait()
        return self.ledger.with_imported(keys)

    def submit(self, x: Array, rule: StopRule | None = None) -> Key:
        """Ask for a point, under the study's stop rule or one of its own."""
        return self.ask(self.inputs.arguments(x), rule)

    def judged(self, keys: Sequence[Key], rules: Sequence[StopRule | None]) -> Runs:
        """Return the runs of points that have ended, each under the rule that it was asked with."""
        points = [
            Point(self._store.points[key], rule or self.rule) for key, rule in zip(keys, rules, strict=True)
        ]
        rows = {key: run for key, point in zip(keys, points, strict=True) if (run := point.run(self.inputs))}
        checked = dict(zip(every := self.ledger.rows | rows, self.ledger.table(every.values()), strict=True))
        return Runs(self.inputs.names, [checked[key] for key in keys])

    def ask(self, arguments: Mapping[str, Any], rule: StopRule | None = None) -> Key:
        """Do as `submit`, for a point given as the model takes it."""
        key = key_of(arguments)
        busy = any(key == running for running, _, _ in self._running.values())
        if not busy and self.ledger.needs_work(key, rule):
            self._waiting[key] = Request(arguments, rule or self.rule)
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
            self._check_is_to_wait()
            for future in wait(self._running, 0.1, FIRST_COMPLETED).done:
                ended |= self._collect(future)

    def _check_is_to_wait(self) -> None:
        has_news = self._engine.has_news
        if has_news and not has_news() and not any(future.done() for future in self._running):
            raise Unfinished(
                f"{counted(len(self._running), 'job')} in the queue, and "
                f"{counted(len(self.ledger.rows), 'run')} finished and kept. "
                "Run the same command later to go on."
            )

    def _hopeless(self) -> bool:
        return len(self._on_trial or ()) >= _HOPELESS or bool(self._too_large)

    def _fill_slots(self) -> None:
        while self._waiting and len(self._running) < self.slots and not self._hopeless():
            key = next(iter(self._waiting))
            self._start(key, self._waiting.pop(key))
        if self._too_large and not self._running:
            raise RunError(f"{self._too_large} The study has stopped.")
        if self._on_trial and not self._running:
            runs = self.ledger.table(self.ledger.ended(self._on_trial))
            if not runs.usable and (self._hopeless() or self._planned is not None):
                raise RunError(self._all_failed(runs))
            if self._hopeless() and self._waiting:
                raise RunError(self._all_lack(runs))

    def _start(self, key: Key, request: Request) -> bool:
        """Take the next step at a point, and say whether there was one."""
        point = Point(self._store.points.get(key, []), request.rule)
        step = point.next_step(seeded=self.seeded, retry=key in self.ledger.to_retry)
        self.ledger.to_retry.discard(key)
        if step is None:
            return False
        count, ledger, provenance = len(point.replicas) + 1, self.ledger, self.ledger.provenance
        provenance.check_files()
        seed = seed_of(self.seed, request.arguments, count)
        replica = step.replica or self._store.add(
            Record(request.arguments, count, seed, model=provenance.digest, chosen_for=ledger.chosen_for)
        )
        job = Job(
            replica.folder,
            replica.stored,
            replica.record,
            self._store.go,
            request.rule,
            [point.estimates(each) for each in point.traced if each is not replica],
            step.extends,
            provenance.digest,
            foreign=not provenance.is_present(replica.record),
        )
        self._running[self._engine.submit(job)] = key, request, replica
        self._began.setdefault(key, time.monotonic())
        return True

    def _collect(self, future: Future[Record]) -> bool:
        """Take in a record, and say whether its point has ended."""
        key, request, replica = self._running.pop(future)
        try:
            record = future.result()
        except (FewrunsError, OSError):
            raise
        except Exception as error:  # an executor has lost its worker, or its connection
            raise RunError(
                f"run {replica.folder.name} was lost by its executor: {summary(error)}. Run again to go on."
            ) from error
        self.ledger.take(replica, record)
        self.ledger.provenance.take_in(record)
        if not self._store.go.exists():
            self._waiting[key] = request
        elif not self._start(key, request):
            self.ledger.refresh(key)
            self._done += 1
            self._lasted.append(time.monotonic() - self._began.pop(key))
            self._failed += replica.record.ending == "failed"
            reasons = [replica.record.reason, *replica.record.missing.values()]
            self._too_large = next((each for each in reasons if TOO_LARGE in each), self._too_large)
            if self._on_trial is not None:
                runs = self.ledger.table(self.ledger.ended([*self._on_trial, key]))
                has_all = runs.shapes and runs.missing.keys() <= runs.shapes.keys()
                self._on_trial = None if has_all else [*self._on_trial, key]
            return True
        return False

    def _report(self) -> None:
        planned = None if self._planned is None else len(self._planned)
        share = self.share() if self.share else self._done / planned if planned else None
        self._observer(
            Progress(
                self._done if planned else len(self.ledger.rows),
                self._failed,
                len(self._running),
                share,
                planned,
                self._lasted,
                list(self._began.values()),
            )
        )

    def _all_failed(self, runs: Runs) -> str:
        first = min(runs, key=lambda run: run.label)
        return (
            f"the first {len(runs)} runs all failed, so the study has stopped. "
            f"Run {first.label} ({describe_point(self.inputs.arguments(first.x))}): {first.reason}\n"
            f"Its logs are in {self._store.path / 'runs' / first.label}. Mend the cause and run again."
        )

    def _all_lack(self, runs: Runs) -> str:
        output, (first, *_) = next(each for each in runs.missing.items() if each[0] not in runs.shapes)
        return (
            f"none of the first {len(runs)} runs gave {output}, so the study has stopped. "
            f"Run {first.label}: {first.missing[output]}\n"
            "They are kept. Mend or remove that output and run again; or just run again, to go on without it."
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
                f"{cause}, with {len(self.ledger.rows)} runs finished and kept. Run it again to go on."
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
            self.ledger.provenance.check_files()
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
