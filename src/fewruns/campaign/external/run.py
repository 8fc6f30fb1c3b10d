"""One run of a program: launch, watch, stop, restart, and read what it left."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fewruns.campaign.digests import digest
from fewruns.campaign.external import steps
from fewruns.campaign.external.causes import exit_reason
from fewruns.campaign.external.command import Command
from fewruns.campaign.external.ending import end, was_cut_off
from fewruns.campaign.external.harvest import Harvest
from fewruns.campaign.external.launch import NO_LEFTOVERS, Launch, Leftovers, stamps_in
from fewruns.campaign.external.reading import failure, kept_traces
from fewruns.campaign.external.settings import Settings
from fewruns.campaign.external.watchdog import Watchdog
from fewruns.campaign.model import (
    WORTH_KEEPING,
    CannotResume,
    Job,
    Outcome,
    began_anew,
    length_of,
    stopped_as,
)
from fewruns.campaign.monitor import Monitor
from fewruns.campaign.python.usage import Used
from fewruns.campaign.record import LOGS, Ending
from fewruns.errors import RunError, listing
from fewruns.traces.timeline import Trace

_LOOK_EVERY = 0.1  # seconds, at least; a long run is looked at every half percent of its length
_LONGEST_GAP = 10.0
_LAST_CHANCE = 0.25  # seconds in which a chunk may end by itself, with its checkpoint whole
_TICK = 0.02  # seconds after which a file that is written again has a new time
_INHERITED = ("given", "used", "remark", "spent", "silence")  # notes that pass from launch to launch


class _Stalled(RunError):
    """A restart did not lengthen the traces."""


class ProgramRun:
    """Takes a run from whatever state its folder is in to an outcome."""

    def __init__(self, settings: Settings, job: Job, *, seeded: bool) -> None:
        self._settings, self._job, self._folder, self._seeded = settings, job, job.folder, seeded
        self._before: Mapping[str, Trace] = {}
        self._missing: dict[str, str] = dict(job.record.missing) if job.record.has_result else {}
        self._monitor = job.monitor(self._missing)
        self._notes: dict[str, Any] = {}
        self._values = {**job.record.inputs, "seed": job.record.seed}
        self._simulated, self._relaunched = 0.0, False
        self._after_cut = False  # the next restart follows a launch that did not end by itself

    def carry_out(self, *, afresh: bool) -> Outcome:
        """Take over an earlier launch if there is one, and launch until the run has ended."""
        try:
            outcome = self._from_the_start() if afresh else self._take_over(Launch.find(self._folder))
            while outcome is None:
                outcome = self._restart()
            outcome = replace(outcome, reason=self._notes.get("remark", ""))
        except CannotResume as error:
            raise CannotResume(self._settings.discreet(str(error), self._values)) from error
        except steps.Halted:
            outcome = Outcome("interrupted", traces=self._before, resumable=bool(self._before))
        except RunError as error:
            outcome = Outcome("failed", reason=str(error), stalled=isinstance(error, _Stalled))
        return replace(
            outcome,
            simulated_time=max(self._simulated, length_of(outcome.traces)),
            **self._settings.discreet_remarks(outcome.reason, self._missing, self._values),
            relaunched=self._relaunched,
            read_by=self._settings.reading.digests,
            used=Used(**self._notes.get("used", {})),
        )

    def _from_the_start(self, cause: str = "") -> Outcome | None:
        settings, record = self._settings, self._job.record
        for step in settings.steps:
            steps.end_stray(step, self._job)
        self._folder.start_afresh()
        settings.deck.provide(self._folder.path)
        self._before, self._missing, self._monitor = {}, {}, self._job.monitor()
        used = settings.deck.write(self._folder.path, record.inputs, record.seed)
        self._notes = {"used": vars(used), "remark": cause and began_anew(cause)}
        steps.take("prepare", settings, self._job)
        self._notes["given"] = list(stamps_in(self._folder)) if settings.restart else []
        return self._see_through(self._launch(settings.command))

    def _take_over(self, launch: Launch | None) -> Outcome | None:
        settings, record = self._settings, self._job.record
        if not record.has_result and (launch is None or launch.state["fingerprint"] != settings.fingerprint):
            if launch is not None:
                launch.end(signal.SIGTERM, settings.stop_timeout)
            return self._from_the_start()
        state: dict[str, Any] = launch.state if launch else {"serial": -1}
        self._notes = {key: state[key] for key in _INHERITED if key in state}
        # No record tells of this launch yet, or only its finish is lacking.
        if launch is not None and (state["serial"] >= record.serial or steps.lacks_finish(launch)):
            # Only traces that were read as they are now can be carried on.
            now, kept = settings.reading.digests, kept_traces(self._folder)
            self._before = {
                n: kept[n] for n in now if n in kept and state.get("read_by", now).get(n) == now[n]
            }
            outcome = self._see_through(launch)
            if outcome is None or outcome.ending != "interrupted" or self._job.halted():
                return outcome
            if outcome.traces and not outcome.resumable:
                return outcome
            self._keep(outcome.traces or self._before)
        elif record.ending == "failed" and not (
            record.stalled and state.get("restart") != self._restart_digest
        ):
            return self._from_the_start()
        elif settings.restart:
            self._take_stock()
        if not settings.restart:
            return self._from_the_start("it was cut off, and the model has no restart.")
        self._after_cut = True
        return None

    def _take_stock(self) -> None:
        """Before a restart, store all that the run has so far under the present outputs."""
        record, reading = self._job.record, self._settings.reading
        before = reading.traces(self._folder, self._job.stored)
        # The files may go on past the sample at which the run was judged.
        now = reading.harvest(self._folder, before, before).collect(NO_LEFTOVERS, killed=True, values=False)[
            0
        ]
        self._keep({name: max(before[name], now.get(name, before[name]), key=len) for name in before})
        if record.has_result and record != self._job.stored:
            self._folder.write(record.but(unchecked=False))
        self._notes = dict.fromkeys(("spent", "silence"), record.seconds) | self._notes

    @property
    def _restart_digest(self) -> str:
        return digest(self._settings.restart.words) if self._settings.restart else ""

    def _restart(self) -> Outcome | None:
        settings, first = self._settings, self._after_cut
        if self._job.halted() or settings.restart is None:
            return Outcome("interrupted", traces=self._before, resumable=True)
        settings.deck.provide(self._folder.path)
        if first:
            settings.reading.harvest(self._folder, {}).cut_unended_lines()
        launch, self._after_cut = self._launch(settings.restart, first=first), False
        try:
            return self._see_through(launch)
        except RunError as error:
            # It may have been ended before its first checkpoint. What a good restart wrote must stay.
            written = stamps_in(self._folder).keys() - {*launch.leftovers().files, *LOGS}
            if first and not (launch.is_whole and (written or "asked" in launch.state)):
                raise CannotResume(f"restart failed: {error}") from error
            raise

    def _launch(self, command: Command, *, first: bool = False) -> Launch:
        settings, record, restarted = self._settings, self._job.record, command is self._settings.restart
        if settings.stop_file:
            (self._folder.path / settings.stop_file).unlink(missing_ok=True)
        notes = dict(self._notes)
        if restarted:
            notes |= {"before": stamps_in(self._folder), "length": length_of(self._before), "first": first}
            newest = max((changed for _, changed in notes["before"].values()), default=0) / 1e9
            time.sleep(min(max(newest + _TICK - time.time(), 0), _TICK))
        return Launch.start(
            self._folder,
            settings.launcher,
            command.argv(self._values),
            settings.variables(self._values),
            announce=bool(settings.launcher and (settings.timeout or settings.restart)),
            serial=record.serial,
            fingerprint=settings.fingerprint,
            restart=self._restart_digest,
            restarted=restarted,
            read_by=settings.reading.digests,
            **notes,
        )

    def _see_through(self, launch: Launch) -> Outcome | None:
        """Return the outcome of a launch, or None if a restart is to follow."""
        reading, rule = self._settings.reading, self._job.rule
        self._relaunched = launch.state["restarted"]
        harvest = reading.harvest(
            self._folder, self._before, [n for n in reading.sources if n not in self._missing]
        )
        watchdog = Watchdog(self._notes, self._before, rule.max_time if rule else None)
        try:
            stop = self._watch(launch, harvest, watchdog)
        except BaseException:
            launch.end(signal.SIGTERM, 2.0)
            raise
        if fault := self._settings.deck.spoilt(self._folder.path):
            launch.note(spoilt=True)
            raise RunError(fault)
        self._take_note(launch, watchdog)
        asked, status = launch.state.get("asked"), launch.exit_status()
        if self._missing:
            harvest = reading.harvest(self._folder, self._before)
        if asked == "stop" and self._monitor is not None:
            steps.finish(launch, self._settings, self._job)
            traces, values = self._collect(harvest, launch.leftovers(), killed=True, stopped=True)
            # After a takeover, the checks are made again, and come to the same place.
            if stop := stop or self._monitor.first_stop(traces):
                self._keep(traces)
                # A trace that the program wrote only at its end counts whole.
                return self._ended(stopped_as(self._monitor), values, {**traces, **stop})
        if asked != "stall" and (asked or was_cut_off(launch, status, self._job)):
            return self._interrupted(launch, harvest)
        if asked != "stall" and (status is None or status[0]):
            raise RunError(exit_reason(status, launch.written_logs()))
        if not asked and status and status[1]:
            raise RunError("a signal from outside ended it, so its output may be cut short.")
        if not asked and (lack := reading.lacks_success(self._folder, launch.leftovers())):
            raise RunError(lack)
        if "finish" in self._settings.steps and self._is_last(harvest):
            steps.finish(launch, self._settings, self._job)
        return self._after_exit(launch, harvest, launch.leftovers())

    def _is_last(self, harvest: Harvest) -> bool:
        """Say whether no restart will follow a launch, or whether only its finish can tell."""
        traces = harvest.collect(NO_LEFTOVERS, killed=False, values=False)[0]
        lacks, monitor = bool(harvest.missing), self._job.monitor()
        return (
            not (self._settings.restart and traces and monitor)
            or lacks
            or bool(monitor and monitor.check(traces))
        )

    def _take_note(self, launch: Launch, watchdog: Watchdog) -> None:
        """Keep what a restart, or a later reading, must know of a launch that has ended."""
        if daemons := launch.state.get("daemons"):
            self._notes["remark"] = f"it left {listing(daemons)} running, idle and detached from it."
        if self._settings.restart and "untouched" not in launch.state:
            self._notes |= watchdog.notes(launch.seconds() if launch.is_child else launch.lasted())
            if watchdog.fell_back:
                self._notes["remark"] = began_anew("its restart wrote the trace again from the beginning.")
            with contextlib.suppress(OSError):  # on a full disk, the files' times still tell
                launch.note(**self._notes, untouched=sorted(launch.leftovers().files))

    def _ended(self, ending: Ending, values: Mapping[str, Any], traces: Mapping[str, Trace]) -> Outcome:
        return Outcome(ending, values, traces, resumable=ending != "ended" and bool(self._settings.restart))

    def _after_exit(self, launch: Launch, harvest: Harvest, leftovers: Leftovers) -> Outcome | None:
        killed, sources = "asked" in launch.state, self._settings.reading.sources
        traces, values = self._collect(harvest, leftovers, killed=killed, may_be_empty=bool(self._before))
        stale = [name for name in traces if sources[name].time and harvest.is_stale(name, leftovers)]
        if launch.state["restarted"] and length_of(traces) <= launch.state.get("length", -1) > 0:
            # After a cut, a restart may first have to catch up from its checkpoint.
            if killed or stale or not traces or not launch.state["first"]:
                raise self._stalled(launch, harvest)
        elif stale:
            self._missing |= {
                name: f"its last restart did not write {sources[name].file}, so that is stale."
                for name in stale
            }
            traces = {name: trace for name, trace in traces.items() if name not in stale}
        if traces and (monitor := self._job.monitor(self._missing) if self._missing else self._monitor):
            if monitor.check(traces) and not killed:
                return self._ended(stopped_as(monitor), values, traces)
            if self._settings.restart and monitor.rule.max_time is not None:
                self._keep(traces)
                self._missing = {name: why for name, why in self._missing.items() if sources[name].time}
                self._monitor = self._job.monitor(self._missing) if self._missing else monitor
                self._after_cut = killed
                return None
        return self._ended("ended", values, traces)

    def _stalled(self, launch: Launch, harvest: Harvest) -> _Stalled:
        words = "restart did not make the trace longer"
        if astray := self._astray(launch, harvest):
            self._simulated = max(self._simulated, astray[1])
            return _Stalled(f"{words}, but wrote {astray[0]}. Mend the output's file, and that is read too.")
        if "asked" in launch.state:
            return _Stalled(
                f"{words} in {launch.seconds():.0f} s, and was ended. It must go on in the output's file. "
                "If it only needs longer to begin, set live = false and use --retry-failed."
            )
        return _Stalled(f"{words}. It must go on in time from where the run ended, in the output's file.")

    def _astray(self, launch: Launch, harvest: Harvest) -> tuple[str, float] | None:
        return harvest.elsewhere(sorted(stamps_in(self._folder).keys() - launch.state.get("before", {})))

    def _interrupted(self, launch: Launch, harvest: Harvest) -> Outcome:
        resumable, traces = bool(self._settings.restart), dict(self._before)
        if resumable or (self._seeded and launch.lasted() > WORTH_KEEPING):
            traces |= harvest.collect(NO_LEFTOVERS, killed=True, values=False)[0]
        return Outcome("interrupted", traces=traces, resumable=resumable)

    def _collect(
        self,
        harvest: Harvest,
        leftovers: Leftovers,
        *,
        killed: bool,
        stopped: bool = False,
        may_be_empty: bool = False,
    ) -> tuple[dict[str, Trace], dict[str, dict[str, Any]]]:
        traces, values = harvest.collect(leftovers, killed=killed)
        self._simulated, self._missing = length_of(traces or self._before), harvest.missing
        reason = failure(harvest, {**traces, **values}, stopped=stopped)
        if reason and (harvest.blew_up or not may_be_empty):
            raise RunError(reason)
        return traces, values

    def _keep(self, traces: Mapping[str, Trace]) -> None:
        """Store the traces, since a restart may overwrite the files that they came from."""
        self._before = traces
        if traces and self._settings.restart:
            self._folder.write_traces(traces)

    def _watch(self, launch: Launch, harvest: Harvest, watchdog: Watchdog) -> dict[str, Trace] | None:
        """Wait until the launch has ended. If the stop rule ended it, return the traces that met the rule."""
        settings, next_look = self._settings, 0.0
        if launch.state.get("asked"):
            end(launch, launch.state["asked"], settings, self._folder)
        while not launch.wait(_LOOK_EVERY):
            if self._job.halted():
                end(launch, "halt", settings, self._folder)
            elif settings.timeout and launch.seconds() > settings.timeout:
                raise RunError(
                    f"it timed out after {settings.timeout:g} s. Raise timeout, if it needs longer."
                )
            elif launch.exit_status() is not None and self._is_complete(launch):
                if daemons := launch.idle_daemons():
                    launch.note(daemons=daemons)
            elif settings.live and self._monitor is not None and (began := time.monotonic()) >= next_look:
                if stop := self._look(harvest, self._monitor, watchdog, launch.seconds()):
                    if not launch.wait(_LAST_CHANCE if settings.restart else 0):
                        end(launch, "stop", settings, self._folder)
                    return stop
                if self._has_stalled(launch, harvest, watchdog):
                    end(launch, "stall", settings, self._folder)
                next_look = began + max(
                    min(launch.seconds() / 200, _LONGEST_GAP), 3 * (time.monotonic() - began)
                )
        return None

    def _is_complete(self, launch: Launch) -> bool:
        """Say whether a program has left all its outputs. If not, what it has started may yet write them."""
        harvest = self._settings.reading.harvest(self._folder, self._before)
        return (
            not launch.wait(0)
            and not harvest.collect(launch.leftovers(), killed=False)[0]
            and not harvest.missing
        )

    def _look(
        self, harvest: Harvest, monitor: Monitor, watchdog: Watchdog, seconds: float
    ) -> dict[str, Trace] | None:
        """Check the traces so far. Any that are yet to begin are waited for, but not past the cap."""
        try:
            traces = harvest.live()
        except RunError as error:
            self._missing = dict.fromkeys(self._settings.reading.sources, str(error))
            raise
        watchdog.see(traces, seconds)
        self._simulated = length_of(traces or self._before)
        if not traces or (self._before and not watchdog.has_grown):
            return None
        if not (awaited := harvest.awaited | (monitor.rule.named - traces.keys())):
            return monitor.first_stop(traces)
        if not monitor.is_at_cap(traces):
            return None
        self._monitor = self._job.monitor({*awaited, *self._missing})
        return traces if self._monitor and self._monitor.check(traces) else None

    def _has_stalled(self, launch: Launch, harvest: Harvest, watchdog: Watchdog) -> bool:
        if not (launch.state["restarted"] and launch.is_child and self._before) or watchdog.has_grown:
            return False
        seconds = launch.seconds()
        return watchdog.is_overdue(seconds, astray=False) or (
            watchdog.is_overdue(seconds, astray=True) and self._astray(launch, harvest) is not None
        )
