"""The steps that run once before and after a program, outside its launcher."""

from __future__ import annotations

import signal

from fewruns.campaign.external.causes import exit_reason
from fewruns.campaign.external.launch import Launch
from fewruns.campaign.external.settings import Settings
from fewruns.campaign.model import Job
from fewruns.errors import RunError

_GRACE = 2.0  # seconds


class Halted(Exception):
    """The study was ended during a step, which is taken again from its start."""


def end_stray(step: str, job: Job) -> None:
    """End a step that a dead driver has left running."""
    if (stray := Launch.find(job.folder, step)) is not None:
        stray.end(signal.SIGTERM, _GRACE)


def take(step: str, settings: Settings, job: Job) -> None:
    """Run "prepare" or "finish", if the program has it, to its end."""
    if step not in settings.steps:
        return
    end_stray(step, job)
    values = {**job.record.inputs, "seed": job.record.seed}
    launch = Launch.start(
        job.folder, (), settings.steps[step].argv(values), settings.variables(values), step=step
    )
    try:
        while not launch.wait(0.1):
            if job.halted():
                raise Halted
            if settings.timeout and launch.seconds() > settings.timeout:
                raise RunError(
                    f"{step} timed out after {settings.timeout:g} s. Raise timeout, if it needs longer."
                )
            if daemons := launch.idle_daemons():
                launch.note(daemons=daemons)
    except BaseException:
        launch.end(signal.SIGTERM, _GRACE)
        raise
    if (status := launch.exit_status()) != (0, False):
        if job.halted(within=_GRACE * (status is None or status[1])):
            raise Halted
        raise RunError(exit_reason(status, launch.written_logs(), step))


def finish(launch: Launch, settings: Settings, job: Job) -> None:
    """Run the finish step, unless it has been done since this launch. What it writes is not stale."""
    if "finish" not in settings.steps or launch.state.get("finish") == "done":
        return
    launch.note(finish="begun")
    try:
        take("finish", settings, job)
    except RunError:
        launch.note(finish="failed")
        raise
    launch.state.pop("untouched", None)
    launch.note(finish="done", untouched=sorted(launch.leftovers().files))


def lacks_finish(launch: Launch) -> bool:
    """A finish that was cut off or has failed is taken again, without the run before it."""
    return launch.state.get("finish") in ("begun", "failed")
