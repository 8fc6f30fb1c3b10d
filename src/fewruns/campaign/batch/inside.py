"""A run inside its own batch job, where it is watched and stopped."""

from __future__ import annotations

import signal
import threading
from pathlib import Path

from fewruns.campaign.batch import tickets
from fewruns.campaign.digests import model_digest
from fewruns.campaign.durations import working_time
from fewruns.campaign.model import Job, Model
from fewruns.campaign.record import RunFolder, estimate_from
from fewruns.campaign.store import Store
from fewruns.campaign.supervisor import supervise
from fewruns.errors import InputError
from fewruns.traces.stop import StopRule


def carry_out(model: Model, place: Path, token: str, walltime: float) -> None:
    """Make the run in a folder, if its ticket is this job's. It ends cleanly on TERM, and by `walltime`."""
    folder = RunFolder(str(place))
    if (ticket := tickets.read(folder)) is None or ticket["token"] != token:
        return
    if model_digest(model.identity()) != ticket["model"]:
        raise InputError("the model has changed since this job was submitted.")
    (store := Store(place.parents[1])).load_about(has_runs=True)
    if (stored := folder.read(store.about)) is None or stored.serial != ticket["serial"]:
        return
    tickets.begin(folder, ticket)
    (go := folder.own / "go").touch()
    is_late = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, lambda *_: go.unlink(missing_ok=True))

    def run_out() -> None:
        is_late.set()
        go.unlink(missing_ok=True)

    (timer := threading.Timer(working_time(walltime), run_out)).start()
    job = Job(
        folder,
        stored,
        model.reread(folder, stored, {}),
        go,
        ticket["rule"] and StopRule(**ticket["rule"]),
        [{name: estimate_from(each) for name, each in replica.items()} for replica in ticket["earlier"]],
        ticket["extends"],
        ticket["model"],
        ticket["foreign"],
    )
    try:
        record = supervise(model, job)
    finally:
        timer.cancel()
    if is_late.is_set() and record.ending == "interrupted" and not (record.resumable or record.has_result):
        reason = (
            "it needs longer than a job's time, and cannot go on. Raise batch.time, or give it a restart."
        )
        folder.write(record.but(ending="failed", reason=reason))
