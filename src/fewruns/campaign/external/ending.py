"""How a launch comes to an end that is not its own: asked by us, or cut off from outside."""

from __future__ import annotations

import contextlib
import signal

from fewruns.campaign.external import signals
from fewruns.campaign.external.launch import Launch
from fewruns.campaign.external.settings import Settings
from fewruns.campaign.model import Job
from fewruns.campaign.record import RunFolder

_HALT_GRACE = 20.0  # Slurm kills 30 s after its SIGTERM
_KILLED = tuple(128 + number for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP))


def end(launch: Launch, why: str, settings: Settings, folder: RunFolder) -> None:
    """Ask a program to end, by its stop file or signal, for a "stop", a "halt" or a "stall"."""
    with contextlib.suppress(OSError):  # a full disk must not keep the program running
        launch.note(asked=why)
    grace = min(settings.stop_timeout, _HALT_GRACE) if why == "halt" else settings.stop_timeout
    if settings.stop_file:
        (folder.path / settings.stop_file).touch()
        if launch.wait(grace):
            return
        grace = 5.0
    has_it = why == "halt" and settings.stop_signal == signal.SIGTERM and signals.is_job_ending()
    launch.end(None if has_it else settings.stop_signal, grace)


def was_cut_off(launch: Launch, status: tuple[int, bool] | None, job: Job) -> bool:
    """Tell the end of an allocation, whose signal may reach the program before us, from a crash."""
    if status is None:
        return not launch.is_child or job.halted(within=2.0)
    code, signalled = status
    if signalled or code in _KILLED:
        return not launch.is_child or job.halted(within=2.0)
    return code != 0 and job.halted()
