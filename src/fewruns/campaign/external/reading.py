"""Reading, apart from running: the present outputs of a run that was made for others."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fewruns.campaign.cleaning import is_cleaned
from fewruns.campaign.digests import digest, reader_digest
from fewruns.campaign.external.harvest import Harvest
from fewruns.campaign.external.launch import NO_LEFTOVERS, Launch, Leftovers
from fewruns.campaign.external.patterns import matches
from fewruns.campaign.external.sources import Source
from fewruns.campaign.external.success import Success
from fewruns.campaign.python.usage import Usage
from fewruns.campaign.record import Record, RunFolder, estimate_from
from fewruns.campaign.supervisor import estimated
from fewruns.errors import InputError
from fewruns.files import Damaged, plain
from fewruns.tables.follower import begun
from fewruns.tables.meshes import Mesh, is_mesh, read_mesh
from fewruns.tables.reading import read_table
from fewruns.tables.table import Account
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.stop import StopRule
from fewruns.traces.timeline import Trace, continued, overlap_agrees


class Reading:
    """How a program's outputs are read. Each has a digest, by which a record's value is known as its own."""

    def __init__(
        self, sources: Mapping[str, Source], given: Collection[str] = (), success: Success | None = None
    ) -> None:
        self.sources, self._given, self._success = sources, given, success
        # In format version 1, a number always counted the columns, even where a probe had it for a name.
        numbered = {name for name, source in sources.items() if str(source.column).isdecimal()}
        self.digests = {
            name: _digest_of(name, own, renumbered=name in numbered) for name, own in sources.items()
        }
        self._counted = {name: _digest_of(name, sources[name]) for name in numbered}
        # A reader may pick by the output's name.
        self._keys = {name: each + name * bool(sources[name].reader) for name, each in self.digests.items()}
        self._encodings: dict[str, str] = {}

    def harvest(self, folder: RunFolder, before: Mapping[str, Trace], names: Any = None) -> Harvest:
        """Return a harvest of all outputs, or of these."""
        sources = self.sources if names is None else {name: self.sources[name] for name in names}
        return Harvest(sources, folder, before, self._encodings, self._given)

    def lacks_success(self, folder: RunFolder, leftovers: Leftovers) -> str:
        """Return why a run that has ended by itself does not show that it went well, or nothing."""
        return self._success.lack(folder.path, leftovers, self._given) if self._success else ""

    def judged(self, folder: RunFolder, record: Record, kept: dict[str, Any]) -> Record:
        """Return a stored run as a failed one, if it lacks the present sign of success."""
        if self._success is None or record.ending != "ended" or is_cleaned(folder):
            lack = kept.get(digest(self._success), "")
        elif (lack := kept.get(key := digest(self._success))) is None:
            launch = Launch.find(folder)
            lack = kept[key] = self.lacks_success(folder, launch.leftovers() if launch else NO_LEFTOVERS)
        return record.but(ending="failed", outputs={}, estimates={}, reason=lack) if lack else record

    def accounts(self, folder: RunFolder) -> dict[str, Account]:
        """Return how the outputs that come from tables are read in one run's folder."""
        found = {}
        for name, source in self.sources.items():
            with contextlib.suppress(InputError):
                if (
                    source.column is not None
                    and not is_mesh(source.file)
                    and (files := matches(folder.path, source.file, self._given))
                ):
                    path, is_trace = folder.path / files[-1], source.time is not None
                    table = read_table(path, source.choice, source.dialect, may_be_cut=is_trace)
                    found[name] = (begun(table, final=True) if is_trace else table).account
        return found

    def meshes(self, folder: RunFolder) -> dict[str, Mesh]:
        """Return the mesh of each output that comes from one, in one run's folder."""
        found = {}
        for name, source in self.sources.items():
            with contextlib.suppress(InputError, FileNotFoundError):
                if is_mesh(source.file) and (files := matches(folder.path, source.file, self._given)):
                    found[name] = read_mesh(folder.path / files[-1], source.name)
        return found

    def _stored_names(self, record: Record) -> dict[str, str]:
        """Return, for each present output that a record holds, its name there."""
        held = {old: value for old, value in record.read_by.items() if old not in record.missing}
        by_digest, names = {value: old for old, value in held.items()}, {}
        for name, value in self.digests.items():
            if held.get(name) == value:
                names[name] = name
            elif value in by_digest and self.sources[name].reader is None:
                names[name] = by_digest[value]
        return names

    def reread(self, folder: RunFolder, record: Record, kept: dict[str, Any]) -> Record:
        """Return a record under the present outputs. `kept` holds, and gains, the readings made since."""
        if not record.has_result or (
            record.read_by == self.digests and not (record.missing or record.unchecked)
        ):
            return record
        outputs, estimates, unread = {}, {}, []
        stored = self._stored_names(record)
        stale = launch.leftovers().files if record.unchecked and (launch := Launch.find(folder)) else ()
        for name, key in self._keys.items():
            old = stored.get(name, "")
            if old in record.estimates:
                estimates[name] = record.estimates[old]
            elif old in record.outputs and (
                self.sources[name].reader or self.sources[name].file not in stale
            ):
                outputs[name] = record.outputs[old]
            elif key not in kept:
                unread.append(name)
            elif "value" in kept[key]:
                outputs[name] = kept[key]
            else:
                estimates[name] = estimate_from(kept[key])
        missing: dict[str, str] = {}
        if unread and record.ending == "imported":
            missing = dict.fromkeys(unread, "it was imported without this output as it is now defined.")
        elif unread and is_cleaned(folder):
            missing = dict.fromkeys(unread, "its folder was cleaned before this output was added.")
        elif unread:
            traces, values, missing = self._from_folder(folder, record, unread)
            means = self._estimates(record, traces, missing) if traces else {}
            for name in values:
                outputs[name] = kept[self._keys[name]] = values[name]
            for name in means:
                estimates[name], kept[self._keys[name]] = means[name], plain(vars(means[name]))
        for name in [name for name in missing if record.read_by.get(name, "") == self._counted.get(name)]:
            if name in record.estimates:  # it cannot be read again, so it stands
                estimates[name] = record.estimates[name]
                del missing[name]
            elif name in record.outputs:
                outputs[name] = record.outputs[name]
                del missing[name]
        if record.stalled and any(name in record.estimates and name not in stored for name in estimates):
            record = record.but(resumable=True, reason="")  # the way to its restart's file has been mended
        return record.but(outputs=outputs, estimates=estimates, missing=missing, read_by=self.digests)

    def _from_folder(
        self, folder: RunFolder, record: Record, names: list[str]
    ) -> tuple[dict[str, Trace], dict[str, dict[str, Any]], dict[str, str]]:
        """Read outputs from a run's files. Return the traces, the others, and the reasons for the rest."""
        leftovers, whole, killed = NO_LEFTOVERS, record.ending != "interrupted", record.ending != "ended"
        crashed = False
        if record.relaunched or killed:
            launch = Launch.find(folder)
            leftovers = launch.leftovers() if launch else leftovers
            whole = whole and (launch.is_whole if launch else not record.relaunched)
            killed = launch is None or launch.exit_status() != (0, False)
            crashed = (
                not whole and record.ending != "interrupted" and not (launch and "asked" in launch.state)
            )
        harvest = self.harvest(folder, {}, names)
        traces, values = harvest.collect(leftovers, killed=killed, values=whole)
        if crashed:
            traces = _before_the_crash(traces, kept_traces(folder))
        if not whole:
            lacking = (name for name in names if name not in traces)
            harvest.missing = dict.fromkeys(lacking, "its last launch did not end well.") | harvest.missing
        return self._joined(folder, record, traces) if traces else traces, values, harvest.missing

    def _joined(self, folder: RunFolder, record: Record, traces: dict[str, Trace]) -> dict[str, Trace]:
        """Give traces the beginnings that were kept of them, which a restart may have overwritten."""
        stored = kept_traces(folder)
        for name, trace in traces.items():
            same = next((each for each in stored.values() if overlap_agrees(each, trace)), None)
            if same is not None:
                traces[name] = continued(same, trace) if record.stalled or record.ending == "failed" else same
            elif record.stalled and name in stored and trace.time_at(0) > stored[name].time_at(0):
                traces[name] = continued(stored[name], trace)
        return traces

    def _estimates(
        self, record: Record, traces: Mapping[str, Trace], missing: dict[str, str]
    ) -> dict[str, MeanEstimate]:
        rule = record.rule or {}
        means, gaps = estimated(
            traces, StopRule(method=rule.get("method", "default"), start=rule.get("start"))
        )
        missing |= gaps
        return means

    def revived(self, folder: RunFolder, record: Record, fingerprint: str) -> Record:
        """Return a failed run as a good one, if only its reading was at fault and has been mended."""
        launch = Launch.find(folder)
        if launch is None or launch.state["fingerprint"] != fingerprint:
            return record
        mended = not set(record.read_by.values()) <= set(self.digests.values())
        if not launch.is_whole or (record.stalled and not mended):
            # One that we ended for a trace that could not be read has yet to be finished.
            unfinished = mended and record.missing and not launch.is_whole
            return record.but(ending="interrupted", missing={}, reason="") if unfinished else record
        harvest, stopped = self.harvest(folder, {}), launch.exit_status() != (0, False)
        traces, values = harvest.collect(launch.leftovers(), killed=stopped)
        estimates = self._estimates(record, self._joined(folder, record, traces), harvest.missing)
        lack = "" if "asked" in launch.state else self.lacks_success(folder, launch.leftovers())
        if reason := lack or failure(
            harvest, {**estimates, **values}, stopped=launch.state.get("asked") == "stop"
        ):
            # Its files may yet serve, so only the user's word has it made again.
            return record.but(reason=reason, read_by=self.digests) if mended else record
        goes_on = bool(launch.state.get("restart", launch.state["restarted"]) and estimates)
        return record.but(
            ending="ended",
            outputs=values,
            estimates=estimates,
            missing=harvest.missing,
            read_by=self.digests,
            reason="",
            resumable=goes_on,
            # Under no rule that a study has, so that it is judged again, and goes on if it must.
            rule={**record.rule, "max_time": None} if goes_on and record.rule else record.rule,
            simulated_time=max([record.simulated_time, *(each.length for each in estimates.values())]),
        )

    def traces(self, folder: RunFolder, record: Record) -> dict[str, Trace]:
        """Return a stored record's traces under the present outputs: as they were kept, or else read anew."""
        stored = kept_traces(folder, record.estimates)
        # A failed run's traces are only what came before its last launch.
        names = {} if record.ending == "failed" else self._stored_names(record)
        traces = {name: stored[old] for name, old in names.items() if old in stored}
        unread = [
            name
            for name, source in self.sources.items()
            if name not in traces and names.get(name) not in record.outputs and (source.time or source.reader)
        ]
        return traces | (self._from_folder(folder, record, unread)[0] if unread else {})


def _before_the_crash(traces: Mapping[str, Trace], kept: Mapping[str, Trace]) -> dict[str, Trace]:
    """Return the traces that begin as a kept one does, cut to its length. What a crash added is no data."""
    found = {}
    for name, trace in traces.items():
        for other in kept.values():
            head = trace[: len(other)]
            if np.array_equal(head.values, other.values) or np.array_equal(head.time, other.time):  # type: ignore[arg-type]
                found[name] = head
    return found


def failure(harvest: Harvest, found: Mapping[str, Any], *, stopped: bool) -> str:
    """Return why a run that has ended well has failed all the same, or nothing."""
    if harvest.blew_up or not found:
        return harvest.blew_up or next(iter(harvest.missing.values()), "it gave no output.")
    if stopped and (unwritten := [why for why in harvest.missing.values() if "stale" not in why]):
        return (
            f"{unwritten[0]} It was stopped on convergence; if it writes this only at its own end, set "
            "stop_file, or live = false."
        )
    return ""


def kept_traces(folder: RunFolder, needed: Mapping[str, Any] | None = None) -> dict[str, Trace]:
    """Return the traces that we kept of a run. If those are damaged, the program's own files must serve."""
    with contextlib.suppress(Damaged):
        return folder.read_traces(needed)
    return {}


def _digest_of(name: str, source: Source, *, renumbered: bool = False) -> str:
    if source.reader is None:
        return reader_digest(
            {name: digest(source.settings | {"names first": True} if renumbered else source.settings)}
        )
    usage = Usage(source.reader)
    return reader_digest(usage.code.identity(name) | usage.digests(named=True))
