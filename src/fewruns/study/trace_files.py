"""The means of traces in files, finished or growing."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fewruns.arrays import check_number
from fewruns.campaign.monitor import Monitor
from fewruns.errors import InputError
from fewruns.report.traces import TraceFinding
from fewruns.tables.follower import Follower
from fewruns.tables.reading import TIME, against_time, is_text, read_table
from fewruns.tables.table import Table
from fewruns.traces.mean import estimate_trace
from fewruns.traces.replicas import distinct, pool
from fewruns.traces.stop import Decision, StopRule
from fewruns.traces.timeline import NotFinite, Trace, clean, continued

_PAUSE = 1.0  # seconds


def _traces(table: Table, path: Path) -> dict[str, Trace]:
    traces = {}
    for name in table.columns.keys() - {TIME}:
        try:
            traces[name] = clean(table.columns[name], table.columns.get(TIME))
        except InputError as error:
            line = f", line {table.line(error.row)}" if isinstance(error, NotFinite) else ""
            raise InputError(f'{path}{line}, column "{name}": {error}') from error
    return {name: traces[name] for name in table.columns if name != TIME}


def analyse_files(
    paths: Sequence[Path],
    columns: Sequence[str],
    clock: str | None,
    rule: StopRule,
    *,
    together: str | None = None,
) -> list[TraceFinding]:
    """Estimate each column of each file, or of all `together` as "restarts" or "replicas"."""
    choose = against_time(columns, clock)
    tables = (_traces(read_table(path, choose, may_be_cut=True), path) for path in paths)
    if together is None:
        return [
            _finding(str(path), name, [trace], rule)
            for path, traces in zip(paths, tables, strict=True)
            for name, trace in traces.items()
        ]
    files, findings = list(tables), []
    if any(
        traces.keys() != files[0].keys()
        or len({t.time is None for t in (*traces.values(), *files[0].values())}) > 1
        for traces in files
    ):
        raise InputError(
            "files that are taken together need the same columns, and all or none of them a time."
        )
    for name in files[0]:
        pieces = [traces[name] for traces in files]
        findings.append(
            _finding(
                " + ".join(map(str, paths)),
                name,
                distinct(pieces) if together == "replicas" else [_joined(pieces)],
                rule,
            )
        )
    return findings


def _joined(pieces: Sequence[Trace]) -> Trace:
    """Put restart files in the order of their times: a shell lists part10 before part2."""
    ordered = sorted(pieces, key=lambda piece: piece.time_at(0))
    if len(pieces) > 1 and ordered[0].time is not None and ordered[0].time_at(0) == ordered[-1].time_at(0):
        raise InputError(
            "all the files begin at the same time. Use --replicas for independent runs, or --time none if "
            "each restart counts from zero."
        )
    return functools.reduce(continued, ordered)


def _finding(file: str, column: str, traces: Sequence[Trace], rule: StopRule) -> TraceFinding:
    estimates = [estimate_trace(trace, start=rule.start, method=rule.method) for trace in traces]
    decision = rule.decide(
        {column: traces[-1]}, [{column: estimate} for estimate in estimates[:-1]], {column: estimates[-1]}
    )
    return TraceFinding(file, column, pool(estimates), decision, tuple(zip(traces, estimates, strict=True)))


def without_tolerance(rule: StopRule) -> StopRule:
    """Return a rule that asks only for a sound estimate, of any error."""
    return replace(rule, enough_time=1e-300)


def watch(
    path: Path,
    columns: Sequence[str],
    clock: str | None,
    rule: StopRule,
    *,
    silence: float,
    interval: float,
    observer: Callable[[Decision], None],
) -> list[TraceFinding]:
    """Follow a growing text file until the rule says stop, or it rests for `silence` seconds."""
    if not is_text(path):
        raise InputError(f"only a text file can be followed. Run fewruns trace on {path} in a loop instead.")
    check_number("interval", interval, above=0)
    growing, monitor = _Growing(Follower(path, against_time(columns, clock))), Monitor(rule)
    heard, checked = time.monotonic(), True
    while True:
        if growing.update():
            heard, checked = time.monotonic(), not growing.traces
        quiet = time.monotonic() - heard
        if not checked:
            first = next(iter(growing.traces.values()))
            # A writer that has paused may have ended, so its last rows are not left for a later check.
            if (
                checked := quiet > _PAUSE
                or len(first) < monitor.rows
                or monitor.due(len(first), first.time_at(-1))
            ):
                if monitor.check(growing.traces):
                    break
                observer(monitor.decision)  # type: ignore[arg-type]
        if quiet > silence:
            if not path.exists() and not growing.traces:
                raise InputError(f"{path} did not appear within {silence:g} s. Check the path.")
            growing.finish()
            break
        time.sleep(interval)
    findings = [_finding(str(path), name, [trace], rule) for name, trace in growing.traces.items()]
    return [replace(finding, estimate=finding.decision.estimate) for finding in findings]


class _Growing:
    """The traces in a file. If it is replaced by one that goes on in time, the earlier rows stay."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._earlier: Mapping[str, Trace] = {}
        self.traces: Mapping[str, Trace] = {}

    def update(self) -> bool:
        follower, before = self._follower, self._follower.text
        try:
            grew = follower.update()
        except FileNotFoundError:  # not there yet, or being replaced
            return False
        if follower.text is not before:
            self._earlier = self.traces
        if grew and len(table := follower.text.so_far()):
            self._take(table)
        return grew

    def finish(self) -> None:
        if self._follower.path.exists() and (self._follower.path.stat().st_size or not self.traces):
            self._take(self._follower.text.finish(may_be_cut=True))

    def _take(self, table: Table) -> None:
        self.traces = {
            name: continued(self._earlier[name], trace)
            if name in self._earlier and trace.time is not None
            else trace
            for name, trace in _traces(table, self._follower.path).items()
        }
