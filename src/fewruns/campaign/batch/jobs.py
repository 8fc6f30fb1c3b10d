"""The driver's side of batch jobs. They outlive it, and the next driver takes them over by their tickets."""

from __future__ import annotations

import os
import sys
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from fewruns.campaign.batch import tickets
from fewruns.campaign.batch.queue import Queue
from fewruns.campaign.batch.settings import Batch
from fewruns.campaign.durations import seconds
from fewruns.campaign.external.causes import last_words
from fewruns.campaign.model import Job
from fewruns.campaign.record import Record, RunFolder
from fewruns.campaign.store import Store
from fewruns.campaign.supervisor import describe_rule
from fewruns.errors import RunError
from fewruns.files import plain

_LOOK_EVERY = 5.0  # seconds between looks at the records, unless the queue is asked more often
_DRIVER_ENDS = 60.0  # seconds
_MOST_IN_VAIN = 3  # jobs in a row that never came to their run
_FIRST_ANSWER = 1.0  # seconds in which the queue tells of jobs that were taken over


@dataclass
class _Watched:
    job: Job
    future: Future[Record]
    handle: Any
    has_ended: bool = False  # at the look before


class Jobs:
    """Turns runs into jobs, and their records into results."""

    def __init__(self, batch: Batch, store: Store) -> None:
        self._batch, self._store = batch, store
        self._queue = Queue(batch, store.path / ".batch")
        self._pause = min(seconds("poll", batch.poll) / 2, _LOOK_EVERY)
        self._watched: dict[str, _Watched] = {}
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._attached_at = -_FIRST_ANSWER
        # What has ended since the last driver is news, even a failure that would otherwise be tried again.
        self._news: set[str] = set()
        for each in store.replicas:
            if (ticket := tickets.read(each.folder)) is not None and ticket["serial"] < each.stored.serial:
                tickets.remove(each.folder)
                self._news.add(each.folder.name)
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, job: Job) -> Future[Record]:
        """Return the coming record of a run: of the job that it has, or else of a new one."""
        future: Future[Record] = Future()
        name, ticket = job.folder.name, tickets.read(job.folder)
        is_news, self._news = name in self._news, self._news - {name}
        if is_news and job.stored.ending == "failed":
            future.set_result(job.stored)
            return future
        with self._lock:
            if (
                ticket
                and "id" in ticket
                and (ticket["serial"], ticket["model"]) == (job.stored.serial, job.model)
            ):
                handle, self._attached_at = self._queue.attach(ticket["id"]), time.monotonic()
            else:
                handle = self._enqueue(job, in_vain=0)
            self._watched[name] = _Watched(job, future, handle)
        return future

    def _enqueue(self, job: Job, in_vain: int) -> Any:
        cancel(self._queue, job.folder)
        ticket = {
            "token": os.urandom(8).hex(),
            "serial": job.stored.serial,
            "model": job.model,
            "rule": describe_rule(job.rule),
            "earlier": plain(
                [{name: vars(each) for name, each in replica.items()} for replica in job.earlier]
            ),
            "extends": job.extends,
            "foreign": job.foreign,
            "in_vain": in_vain,
        }
        tickets.write(job.folder, ticket)
        words = [sys.executable, "-m", "fewruns", "job", self._batch.study, job.folder.path, ticket["token"]]
        handle = self._queue.submit(
            f"fewruns-{job.folder.name}", [*map(str, words)], job.folder.own / tickets.LOG
        )
        tickets.write(job.folder, ticket | {"id": handle.native_id})
        return handle

    def _watch(self) -> None:
        while not self._closed.wait(self._pause):
            self._look()

    def _look(self) -> None:
        with self._lock:
            for name, each in list(self._watched.items()) if not self._closed.is_set() else ():
                try:
                    record = self._outcome(each)
                except Exception as error:  # the driver raises it
                    del self._watched[name]
                    each.future.set_exception(error)
                else:
                    if record is not None and self._watched.pop(name).future.set_running_or_notify_cancel():
                        each.future.set_result(record)

    def _outcome(self, each: _Watched) -> Record | None:
        """Return a run's new record, if it has one. If its job has ended without one, submit another."""
        job, folder = each.job, each.job.folder
        has_ended = each.handle.status.state.final
        if (record := folder.read(self._store.about)) is not None and record.serial > job.stored.serial:
            tickets.remove(folder)
            return record
        if not has_ended or not self._store.go.exists():
            return None
        if not each.has_ended and self._batch.wait:  # a shared file system may show the record late
            each.has_ended = True
            return None
        ticket, log = tickets.read(folder) or {}, folder.own / tickets.LOG
        began = tickets.has_begun(folder, ticket)
        if (in_vain := 0 if began else ticket.get("in_vain", 0) + 1) >= _MOST_IN_VAIN:
            tickets.remove(folder)
            words = last_words([log]) or "they left no log"
            raise RunError(f"{in_vain} jobs in a row ended before they began run {folder.name}: {words}")
        each.handle, each.has_ended = self._enqueue(job, in_vain), False
        return None

    def has_news(self) -> bool:
        """Look once, after the queue has told of the jobs taken over, and say whether any is done."""
        time.sleep(max(self._attached_at + _FIRST_ANSWER - time.monotonic(), 0))
        before = len(self._watched)
        self._look()
        return len(self._watched) < before

    def close(self, *, finished: bool) -> None:
        """Stop watching. A study that has `finished` needs none of the jobs that are left."""
        with self._lock:
            self._closed.set()
        for each in self._store.replicas if finished else ():
            cancel(self._queue, each.folder)


def cancel(queue: Queue, folder: RunFolder) -> bool:
    """Cancel a run's job, and say whether it had one."""
    ticket = tickets.read(folder)
    if ticket and "id" in ticket:
        queue.cancel(ticket["id"])
    tickets.remove(folder)
    return bool(ticket and "id" in ticket)


def cancel_all(batch: Batch, store: Store) -> int:
    """Cancel a study's jobs, once its driver has ended, and return how many there were."""
    store.go.unlink(missing_ok=True)
    deadline = time.monotonic() + _DRIVER_ENDS
    while store.lease.holder(patient=False) is not None and time.monotonic() < deadline:
        time.sleep(0.1)
    store.load()
    queue = Queue(batch, store.path / ".batch")
    going = [
        each
        for each in store.replicas
        if (tickets.read(each.folder) or {}).get("serial") == each.stored.serial
    ]
    return sum(cancel(queue, each.folder) for each in going)
