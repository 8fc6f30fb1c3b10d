"""What each run asks of a batch system."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fewruns.arrays import check_count
from fewruns.campaign.durations import seconds
from fewruns.errors import InputError, check_choice

SYSTEMS = ("slurm", "pbs", "lsf")


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Each run of the `study` file is a job of a `system`, whose queue holds at most so many `jobs`.

    A job has `tasks` ranks in all on `nodes` nodes, each with so many `threads` and `gpus`, for a `time`.
    `options` go to the system as they are, and `setup` is shell text that comes first in the job.
    The driver asks the queue every `poll` seconds. Unless it is to `wait`, it ends once it has submitted.
    """

    study: Path
    system: str
    time: str | float
    jobs: int = 20
    nodes: int = 1
    tasks: int = 1
    threads: int | None = None
    gpus: int | None = None
    queue: str | None = None
    account: str | None = None
    options: Mapping[str, str | int] = field(default_factory=dict)
    setup: str = ""
    poll: str | float = 60.0
    wait: bool = True

    def __post_init__(self) -> None:
        check_choice("system", self.system, SYSTEMS)
        seconds("poll", self.poll)
        if seconds("time", self.time) < 60:
            raise InputError(
                f'time is {self.time} seconds, but a job gets at least a minute. Write it as "90m" or "6h".'
            )
        for key in ("jobs", "nodes", "tasks", "threads", "gpus"):
            if getattr(self, key) is not None:
                check_count(key, getattr(self, key))
        if self.tasks % self.nodes:
            raise InputError(
                f"tasks counts the ranks on all nodes, so {self.tasks} must be a multiple of {self.nodes}."
            )
