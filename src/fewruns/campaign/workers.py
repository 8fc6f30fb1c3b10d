"""Local processes for Python models, each in a pool of its own, so that a crash takes no other run."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, wait
from typing import Any

import cloudpickle
import psutil

from fewruns.campaign.model import Job, Outcome
from fewruns.campaign.record import LOGS, Record
from fewruns.campaign.supervisor import conclude, supervise
from fewruns.errors import InputError

_ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")], "1"
)
# Or loky would take a model that loads a few hundred MB for a leak, and swap its process for an empty one.
_NO_RESTART = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_HALT_GRACE = 2.0  # seconds in which a generator may reach its next yield, or a function its end
_SIGNALS = {signal.SIGINT, signal.SIGTERM}

_own = threading.local()  # of a thread of a foreign executor

# The state of a worker process.
_busy = threading.Lock()
_model: list[Any] = []


def _prepare(packed: bytes, driver: int) -> None:
    for number in _SIGNALS:  # the driver decides what an interruption means, as long as there is one
        signal.signal(number, lambda *_: None if os.getppid() == driver else os._exit(1))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    _redirect(os.devnull, os.devnull)
    threading.Thread(target=_follow_driver, args=(driver,), daemon=True).start()
    _model.append(cloudpickle.loads(packed))


def _follow_driver(driver: int) -> None:
    """Outlive the driver only to finish the present run."""
    while os.getppid() == driver:
        time.sleep(0.2)
    with _busy:
        os._exit(0)


def _redirect(*paths: str | os.PathLike[str]) -> None:
    for stream, path in zip((sys.stdout, sys.stderr), paths, strict=True):
        with contextlib.suppress(OSError):
            stream.flush()
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.dup2(file, stream.fileno())
        os.close(file)


def _work(job: Job) -> Record:
    with _busy:
        try:
            _redirect(*(job.folder.path / name for name in LOGS))
            return supervise(_model[0], job)
        finally:
            _redirect(os.devnull, os.devnull)


class Worker:
    """One process, started on first use and again after a crash. One thread of the driver uses it."""

    def __init__(self, packed: bytes, timeout: float | None, retries: int) -> None:
        self._packed, self._timeout, self._retries = packed, timeout, retries
        self._pool: Any = None
        self._pid = 0

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        # The process inherits this mask, so Ctrl-C cannot reach it before it is ready.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        self._pool = ProcessPoolExecutor(1, env=_ONE_THREAD | _NO_RESTART)
        self._pid = self._pool.submit(os.getpid).result()
        try:
            self._pool.submit(_prepare, self._packed, os.getpid()).result()
        except Exception as error:
            self.close()
            raise InputError(
                f"a worker process cannot load the model ({error}). "
                "Define it in a module, or set workers=0 to run it in this process."
            ) from error

    def run(self, job: Job) -> Record:
        """Supervise a run in the process. If that dies or must be killed, write the record for it."""
        began, reason = time.monotonic(), ""
        for _ in range(self._retries + 1):
            found = self._attempt(job)
            if isinstance(found, Record):
                return found
            reason = found
            self.close()
            if (stored := job.folder.read()) is not None and stored.serial > job.record.serial:
                return stored
            if job.halted():
                return job.stored
        return conclude(job, Outcome("failed", reason=reason), time.monotonic() - began)

    def _attempt(self, job: Job) -> Record | str:
        try:
            if self._pool is None:
                self._start()
            future, began = self._pool.submit(_work, job), time.monotonic()
            while not wait([future], 0.1).done:
                if job.halted() and not wait([future], _HALT_GRACE).done:
                    return "it was interrupted."
                if self._timeout and time.monotonic() - began > self._timeout and not future.done():
                    return f"it timed out after {self._timeout:g} s. Raise timeout, if it needs longer."
            return future.result()  # type: ignore[no-any-return]
        except BrokenExecutor:
            job.halted(within=0.5)
            return "its process died: a crash in compiled code, a call of exit, or too little memory."

    def close(self) -> None:
        """End the process, and all that the model has started from it."""
        if self._pool is not None:
            with contextlib.suppress(psutil.Error, OSError):
                for child in psutil.Process(self._pid).children(recursive=True):
                    child.kill()
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def apart(packed: bytes, retries: int, job: Job) -> Record:
    """Supervise a run in a process of this thread's own, which lasts until another model comes."""
    if getattr(_own, "packed", None) != packed:
        if hasattr(_own, "worker"):
            _own.worker.close()
        # A Dask worker is a daemon, which may have no children. Ours end when it does.
        multiprocessing.current_process()._config["daemon"] = False  # type: ignore[attr-defined]
        _own.packed, _own.worker = packed, Worker(packed, None, retries)
    return _own.worker.run(job)  # type: ignore[no-any-return]
