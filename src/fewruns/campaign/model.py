"""What a campaign asks of a model, and what it gives a model to work with."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from fewruns.campaign.monitor import Monitor
from fewruns.campaign.python.usage import Used
from fewruns.campaign.record import Ending, Record, RunFolder
from fewruns.errors import RunError
from fewruns.inputs.joint import Inputs
from fewruns.tables.meshes import Mesh
from fewruns.tables.table import Account
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.stop import StopRule
from fewruns.traces.timeline import Trace

# An interrupted run with no checkpoint starts again, so that the study's answer is as if undisturbed,
# unless that wastes more seconds than this. Then it stays as a replica.
WORTH_KEEPING = 60.0


@dataclass(frozen=True)
class Job:
    """One run to make or to carry on.

    `stored` is what its folder held when the job was made, and `record` is that under the present outputs.
    `model` is the present model's digest, and `foreign` says that another model began the run.
    The study goes on as long as the file `go` exists. Removing it reaches every node, even on a full disk.
    """

    folder: RunFolder
    stored: Record
    record: Record
    go: Path
    rule: StopRule | None = None
    earlier: Sequence[Mapping[str, MeanEstimate]] = ()
    extends: bool = False
    model: str = ""
    foreign: bool = False

    def halted(self, within: float = 0.0) -> bool:
        """Say whether the study is being ended, or will be `within` so many seconds."""
        deadline = time.monotonic() + within
        while self.go.exists():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
        return True

    def monitor(self, missing: Collection[str] = ()) -> Monitor | None:
        """Return a new monitor, if there is a stop rule. It does not wait for `missing` outputs."""
        report = self.folder.own / "progress.json"
        return None if self.rule is None else Monitor(self.rule.without(missing), self.earlier, report)


@dataclass(frozen=True)
class Outcome:
    """How a run ended. Estimates come from `traces`, which `simulated_time` may exceed.

    The other fields are those of a `Record`.
    """

    ending: Ending
    outputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    traces: Mapping[str, Trace] = field(default_factory=dict)
    simulated_time: float = 0.0
    resumable: bool = False
    reason: str = ""
    missing: Mapping[str, str] = field(default_factory=dict)
    relaunched: bool = False
    stalled: bool = False
    read_by: Mapping[str, str] = field(default_factory=dict)
    used: Used = field(default_factory=Used)


def began_anew(cause: str) -> str:
    """Return what a run says of an attempt that it had to give up."""
    return f"it had to begin anew, since {cause}"


class CannotResume(RunError):
    """A model that was to go on from a checkpoint did not."""


def stopped_as(monitor: Monitor) -> Ending:
    """Return why a monitor stopped its run."""
    return "converged" if monitor.decision and monitor.decision.converged else "capped"


def length_of(traces: Mapping[str, Trace]) -> float:
    """Return the time that traces cover."""
    return max((trace.length for trace in traces.values()), default=0.0)


class Model(Protocol):
    """A simulation. It is pickled to reach its worker."""

    @property
    def seeded(self) -> bool:
        """Whether it takes a seed, so that replicas differ."""

    @property
    def traces(self) -> bool | None:
        """Whether it gives traces; None if only a run will tell."""

    @property
    def outputs(self) -> Sequence[str] | None:
        """The names of the outputs that are read from it, if they are known before a run."""

    @property
    def read_by(self) -> Mapping[str, str]:
        """The digest of how each of those is read."""

    @property
    def retries(self) -> int:
        """How often a failed run is tried again at once."""

    @property
    def name(self) -> str:
        """What a run calls, for a reader."""

    def check(self, inputs: Inputs) -> None:
        """Refuse inputs that the model does not use, and names that it uses and that are no input."""

    def uses(self, names: Sequence[str]) -> list[str]:
        """Return those of these names that the model would use as inputs."""

    def identity(self) -> dict[str, str]:
        """Return a digest of each part that decides how a run is made."""

    def digest_of(self, place: str) -> str:
        """Return the present digest of a file that its Python code has used, or nothing if it has none."""

    def reread(self, folder: RunFolder, record: Record, kept: dict[str, Any]) -> Record:
        """Return a record under the present outputs. `kept` holds, and gains, the readings made since."""

    def read_traces(self, folder: RunFolder, record: Record) -> dict[str, Trace]:
        """Return the traces of a stored record's run under the present outputs."""

    def accounts(self, folder: RunFolder) -> dict[str, Account]:
        """Return how each output that comes from a table is read in a run's folder."""

    def meshes(self, folder: RunFolder) -> dict[str, Mesh]:
        """Return the mesh of each output that comes from one, in a run's folder."""

    def preview(self, arguments: Mapping[str, Any], seed: int) -> tuple[str, dict[str, str]]:
        """Return what a run would call, and the files that it would be given."""

    def execute(self, job: Job, *, afresh: bool) -> Outcome:
        """Make a run, building on what its folder holds unless `afresh`."""
