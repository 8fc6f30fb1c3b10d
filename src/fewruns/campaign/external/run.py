"""One run of a program: launch, watch, stop, restart, and read what it left."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fewruns.campaign.digests import digest
from fewruns.campaign.external.command import Command
from fewruns.campaign.external.deck import Deck
from fewruns.campaign.external.harvest import Harvest
from fewruns.campaign.external.launch import Launch
from fewruns.campaign.external.sources import Source
from fewruns.campaign.external.templates import Text
from fewruns.campaign.model import WORTH_KEEPING, CannotResume, Job, Outcome, length_of, stopped_as
from fewruns.campaign.record import STDERR, STDOUT, Ending
from fewruns.errors import RunError
from fewruns.traces.timeline import Trace

_LOOK_EVERY = 0.1  # seconds, at least; a long run is looked at every half percent of its length
_LONGEST_GAP = 10.0
_LAST_CHANCE = 0.25  # seconds in which a chunk may end by itself, with its checkpoint whole
_HALT_GRACE = 20.0  # Slurm kills 30 s after its SIGTERM
_KILLED = tuple(128 + number for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP))


@dataclass(frozen=True)
class Settings:
    """A checked `Program`."""

    deck: Deck
    command: Command
    restart: Command | None
    launcher: Sequence[str]
    environment: Mapping[str, Text]
    sources: Mapping[str, Source]
    timeout: float | None
    live: bool
    stop_file: str | None
    stop_signal: signal.Signals
    stop_timeout: float

    @cached_property
    def fingerprint(self) -> str:
        """A digest of what makes a run's files, without how they are read."""
        return digest(
            self.command.words,
            self.deck.identity(),
            {key: text.source for key, text in self.environment.items()},
        )


class ProgramRun:
    """Takes a run from whatever state its folder is in to an outcome."""

    def __init__(self, settings: Settings, job: Job, *, seeded: bool) -> None:
        self._settings, self._job, self._folder, self._seeded = settings, job, job.folder, seeded
        self._monitor = job.monitor()
        self._before: Mapping[str, Trace] = {}
        self._simulated = 0.0

    def carry_out(self, *, afresh: bool) -> Outcome:
        """Take over or read an earlier launch if there is one, and launch until the run has ended."""
        earlier = None if afresh else Launch.find(self._folder)
        try:
            outcome = self._take_over(earlier) if earlier else self._from_the_start()
            resumed = earlier is not None and outcome is None
            while outcome is None:
                outcome = self._restart(first=resumed)
                resumed = False
        except CannotResume:
            raise
        except RunError as error:
            return Outcome("failed", reason=str(error), simulated_time=self._simulated)
        return replace(outcome, simulated_time=max(self._simulated, length_of(outcome.traces)))

    def _from_the_start(self) -> Outcome | None:
        self._folder.start_afresh()
        self._before, self._monitor = {}, self._job.monitor()
        self._settings.deck.write(self._folder.path, self._job.record.inputs, self._job.record.seed)
        return self._see_through(self._launch(self._settings.command))

    def _take_over(self, launch: Launch) -> Outcome | None:
        settings, record = self._settings, self._job.record
        if launch.state["fingerprint"] != settings.fingerprint and not record.has_result:
            launch.end(signal.SIGTERM, settings.stop_timeout)
            return self._from_the_start()
        self._before = self._folder.read_traces()
        if record.ending == "failed" and launch.state["serial"] < record.serial:
            # If only the reading failed and has been mended, the run need not be repeated.
            with contextlib.suppress(RunError):
                if launch.exit_status() == (0, False):
                    return self._see_through(launch)
            return self._from_the_start()
        if launch.state["serial"] == record.serial:  # no record tells of this launch yet
            outcome = self._see_through(launch)
            if outcome is None or outcome.ending != "interrupted" or self._job.halted():
                return outcome
            if outcome.traces and not outcome.resumable:
                return outcome
            self._keep(outcome.traces or self._before)
        return None if settings.restart else self._from_the_start()

    def _restart(self, *, first: bool) -> Outcome | None:
        settings = self._settings
        if self._job.halted() or settings.restart is None:
            return Outcome("interrupted", traces=self._before, resumable=True)
        settings.deck.link(self._folder.path)
        try:
            return self._see_through(self._launch(settings.restart))
        except RunError as error:
            if first:  # it may have been ended before its first checkpoint
                raise CannotResume(f"restart failed: {error}") from error
            raise

    def _launch(self, command: Command) -> Launch:
        settings, record = self._settings, self._job.record
        values = {**record.inputs, "seed": record.seed}
        if settings.stop_file:
            (self._folder.path / settings.stop_file).unlink(missing_ok=True)
        return Launch.start(
            self._folder,
            settings.launcher,
            command.argv(values),
            {key: text.render(values) for key, text in settings.environment.items()},
            announce=bool(settings.launcher and settings.timeout),
            serial=record.serial,
            fingerprint=settings.fingerprint,
            restarted=command is settings.restart,
        )

    def _see_through(self, launch: Launch) -> Outcome | None:
        """Return the outcome of a launch, or None if a restart is to follow."""
        harvest = Harvest(self._settings.sources, self._folder.path, self._before)
        try:
            stop = self._watch(launch, harvest)
        except BaseException:
            launch.end(signal.SIGTERM, 2.0)
            raise
        asked, status = launch.state.get("asked"), launch.exit_status()
        if asked == "stop" and self._monitor is not None:
            traces = self._final(harvest, killed=True)
            # After a takeover, the checks are made again, and come to the same place.
            if stop := stop or self._monitor.first_stop(traces):
                return self._stopped(harvest, traces, stop, stopped_as(self._monitor))
        if asked or self._was_cut_off(launch, status):
            return self._interrupted(launch, harvest)
        if status is None or status[0]:
            raise RunError(_exit_reason(status, self._last_words()))
        return self._after_exit(launch, harvest)

    def _stopped(
        self, harvest: Harvest, traces: Mapping[str, Trace], stop: Mapping[str, Trace], ending: Ending
    ) -> Outcome:
        """A trace that the program wrote only at its end counts whole."""
        self._keep(traces)
        try:
            values = harvest.values(traces)
        except RunError as error:
            raise RunError(
                f"{error} It was stopped on convergence; if it writes this only at its own end, set "
                "stop_file, or live = false."
            ) from error
        return Outcome(ending, values, {**traces, **stop}, resumable=bool(self._settings.restart))

    def _was_cut_off(self, launch: Launch, status: tuple[int, bool] | None) -> bool:
        """Tell the end of an allocation, whose signal may reach the program before us, from a crash."""
        if status is None:
            return not launch.is_child or self._job.halted(within=2.0)
        code, signalled = status
        if signalled or code in _KILLED:
            return not launch.is_child or self._job.halted(within=2.0)
        return code != 0 and self._job.halted()

    def _after_exit(self, launch: Launch, harvest: Harvest) -> Outcome | None:
        if (status := launch.exit_status()) and status[1]:
            raise RunError("a signal from outside ended it, so its output may be cut short.")
        traces, resumable = self._final(harvest, killed=False), bool(self._settings.restart)
        if traces and self._monitor is not None:
            if self._monitor.check(traces):
                return Outcome(stopped_as(self._monitor), harvest.values(traces), traces, resumable=resumable)
            if resumable and self._monitor.rule.max_time is not None:
                if (
                    launch.state["restarted"]
                    and length_of(traces) <= length_of(self._before)
                    and launch.is_child
                ):
                    raise RunError(
                        "restart did not make the trace longer. It must go on in time from where the run "
                        "ended."
                    )
                self._keep(traces)
                return None
        return Outcome("ended", harvest.values(traces), traces)

    def _interrupted(self, launch: Launch, harvest: Harvest) -> Outcome:
        resumable, traces = bool(self._settings.restart), self._before
        if resumable or (self._seeded and launch.lasted() > WORTH_KEEPING):
            with contextlib.suppress(RunError):  # it may not have written anything yet
                traces = self._final(harvest, killed=True)
        return Outcome("interrupted", traces=traces, resumable=resumable)

    def _final(self, harvest: Harvest, *, killed: bool) -> dict[str, Trace]:
        traces = harvest.traces(killed=killed)
        self._simulated = length_of(traces)
        return traces

    def _keep(self, traces: Mapping[str, Trace]) -> None:
        """Store the traces, since a restart may overwrite the files that they came from."""
        self._before = traces
        if traces and self._settings.restart:
            self._folder.write_traces(traces)

    def _watch(self, launch: Launch, harvest: Harvest) -> dict[str, Trace] | None:
        """Wait until the launch has ended. If the stop rule ended it, return the traces that met the rule."""
        settings, next_look = self._settings, 0.0
        if launch.state.get("asked"):
            self._stop(launch, launch.state["asked"])
        while not launch.wait(_LOOK_EVERY):
            if self._job.halted():
                self._stop(launch, "halt")
            elif settings.timeout and launch.seconds() > settings.timeout:
                raise RunError(
                    f"it timed out after {settings.timeout:g} s. Raise timeout, if it needs longer."
                )
            elif settings.live and self._monitor is not None and (began := time.monotonic()) >= next_look:
                traces = harvest.live()
                self._simulated = length_of(traces or {})
                if (
                    traces
                    and self._monitor.rule.named <= traces.keys()
                    and (stop := self._monitor.first_stop(traces))
                ):
                    if not launch.wait(_LAST_CHANCE if settings.restart else 0):
                        self._stop(launch, "stop")
                    return stop
                next_look = began + max(
                    min(launch.seconds() / 200, _LONGEST_GAP), 3 * (time.monotonic() - began)
                )
        return None

    def _stop(self, launch: Launch, why: str) -> None:
        settings = self._settings
        with contextlib.suppress(OSError):  # a full disk must not keep the program running
            launch.note(asked=why)
        grace = min(settings.stop_timeout, _HALT_GRACE) if why == "halt" else settings.stop_timeout
        if settings.stop_file:
            (self._folder.path / settings.stop_file).touch()
            if launch.wait(grace):
                return
            grace = 5.0
        launch.end(settings.stop_signal, grace)

    def _last_words(self) -> str:
        for name in (STDERR, STDOUT):
            with contextlib.suppress(FileNotFoundError), (self._folder.path / name).open("rb") as log:
                log.seek(max(log.seek(0, 2) - 2000, 0))
                if lines := [
                    line.strip() for line in log.read().decode(errors="replace").splitlines() if line.strip()
                ]:
                    return next((line for line in reversed(lines) if "error" in line.lower()), lines[-1])[
                        :200
                    ]
        return ""


def _exit_reason(status: tuple[int, bool] | None, last_words: str) -> str:
    code = 128 + signal.SIGKILL if status is None else status[0]
    names = {128 + number: number.name for number in signal.Signals}
    how = f"it exited with status {code}" + (f" ({names[code]})" if code in names else "")
    return f"{how}: {last_words}" if last_words else f"{how}."
