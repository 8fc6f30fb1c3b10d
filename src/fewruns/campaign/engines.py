"""Where runs are supervised: in threads, in local processes, in this process, or by any executor."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.machinery import PathFinder

from fewruns.arrays import check_count
from fewruns.campaign.batch.jobs import Jobs
from fewruns.campaign.batch.settings import Batch
from fewruns.campaign.durations import seconds
from fewruns.campaign.model import Job, Model
from fewruns.campaign.python.function import PythonModel
from fewruns.campaign.python.identity import is_users
from fewruns.campaign.python.watch import OUR_THREADS
from fewruns.campaign.record import Record
from fewruns.campaign.store import Store
from fewruns.campaign.supervisor import supervise
from fewruns.errors import InputError, import_extra

_MOST_WORKERS = 4096


@dataclass(frozen=True)
class Engine:
    """Takes up to `slots` jobs at a time. If it can tell whether it `has_news`, the driver does not wait."""

    submit: Callable[[Job], Future[Record]]
    slots: int
    in_this_thread: bool = False
    has_news: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Compute:
    """`workers` runs at once: by default one for each core, and with 0 one in this process.

    `executor` is any `concurrent.futures.Executor`, or the address of a Dask scheduler.
    `timeout` limits each run of a Python model. With a `batch`, each run is a job.
    """

    workers: int | None = None
    executor: Executor | str | None = None
    timeout: str | float | None = None
    batch: Batch | None = None

    def __post_init__(self) -> None:
        if self.batch and (self.executor is not None or self.timeout is not None):
            raise InputError(
                "a batch job has its own time, so leave out the scheduler and a Python model's timeout."
            )
        if self.workers is not None and check_count("workers", self.workers, least=0) > _MOST_WORKERS:
            raise InputError(f"workers is {self.workers}, but the limit is {_MOST_WORKERS}.")
        if (
            self.timeout is not None
            and seconds("timeout", self.timeout)
            and (self.executor is not None or self.workers == 0)
        ):
            raise InputError(
                "a Python model's timeout needs local worker processes, which can be killed. "
                "Leave out executor and workers=0."
            )

    @contextmanager
    def engine(self, model: Model, store: Store) -> Iterator[Engine]:
        """Start what runs the model."""
        from loky import cpu_count

        slots = self.workers or cpu_count()
        with ExitStack() as stack:
            if self.batch is not None:
                jobs = Jobs(self.batch, store)
                stack.push(lambda fault, *_: jobs.close(finished=fault is None))
                yield Engine(
                    jobs.submit, self.batch.jobs, has_news=None if self.batch.wait else jobs.has_news
                )
            elif self.executor is not None:
                yield self._foreign(model, slots, stack)
            elif self.workers == 0:
                yield Engine(lambda job: _finished(supervise(model, job)), 1, in_this_thread=True)
            else:
                run = (
                    self._in_processes(model, stack)
                    if isinstance(model, PythonModel)
                    else lambda job: supervise(model, job)
                )
                threads = stack.enter_context(ThreadPoolExecutor(slots, OUR_THREADS))
                yield Engine(lambda job: threads.submit(run, job), slots)

    def _foreign(self, model: Model, slots: int, stack: ExitStack) -> Engine:
        executor = self.executor
        if isinstance(executor, str):
            try:
                client = stack.enter_context(
                    import_extra("distributed", extra="dask").Client(
                        executor, timeout=10, set_as_default=False
                    )
                )
            except (OSError, ValueError) as error:
                raise InputError(
                    f"no Dask scheduler answers at {executor} ({error}). Start it, or check the address."
                ) from error
            executor, slots = (
                client.get_executor(pure=False),
                self.workers or sum(client.nthreads().values()) or slots,
            )
        elif not self.workers:
            slots = getattr(executor, "_max_workers", slots)
        submit = executor.submit  # type: ignore[union-attr]
        if isinstance(executor, ThreadPoolExecutor):
            return Engine(lambda job: submit(supervise, model, job), slots)
        packed = _pack(model)
        if isinstance(model, PythonModel) and type(executor).__module__.startswith("distributed"):
            return Engine(lambda job: submit(_supervise_apart, packed, model.retries, job), slots)
        return Engine(lambda job: submit(_supervise_packed, packed, job), slots)

    def _in_processes(self, model: Model, stack: ExitStack) -> Callable[[Job], Record]:
        from fewruns.campaign.workers import Worker

        packed, own = _pack(model), threading.local()
        timeout = None if self.timeout is None else seconds("timeout", self.timeout)
        workers = stack.enter_context(ExitStack())

        def run(job: Job) -> Record:
            if not hasattr(own, "worker"):
                own.worker = Worker(packed, timeout, model.retries)
                workers.callback(own.worker.close)
            return own.worker.run(job)  # type: ignore[no-any-return]

        return run


def _finished(record: Record) -> Future[Record]:
    future: Future[Record] = Future()
    future.set_result(record)
    return future


def _supervise_packed(packed: bytes, job: Job) -> Record:
    import cloudpickle

    return supervise(cloudpickle.loads(packed), job)


def _supervise_apart(packed: bytes, retries: int, job: Job) -> Record:
    """On a Dask worker, a crash of the model would end every run that the worker has, and again elsewhere."""
    from fewruns.campaign.workers import apart

    return apart(packed, retries, job)


def _pack(model: Model) -> bytes:
    """Pickle a model for its workers, with the code of a module that they could not import."""
    import cloudpickle

    function = getattr(model, "function", None)
    module = sys.modules.get(getattr(getattr(function, "func", function), "__module__", ""))
    by_value = (
        module is not None
        and is_users(module)
        and module.__name__ != "__main__"
        and not _importable(module.__name__)
    )
    try:
        if by_value:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(model))
    except Exception as error:
        raise InputError(
            f"the model cannot be sent to a worker process ({error}). "
            "Set workers=0 to run it in this process."
        ) from error
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _importable(name: str) -> bool:
    path = None
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, path)) is None:
            return False
        path = list(spec.submodule_search_locations or ())
    return spec is not None and spec.origin == getattr(sys.modules[name], "__file__", None)
