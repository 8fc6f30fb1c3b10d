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
from fewruns.tables.dialect import AS_FOUND, Dialect
from fewruns.tables.follower import Follower, begun
from fewruns.tables.header import TIME, against_time
from fewruns.tables.reading import read_table
from fewruns.tables.table import Account, Table
from fewruns.traces.mean import estimate_trace
from fewruns.traces.replicas import distinct, pool
from fewruns.traces.stop import Decision, StopRule
from fewruns.traces.timeline import NotFinite, Trace, clean, continued

_PAUSE = 1.0  # seconds


def _traces(table: Table, path: Path, origin: float = 0.0) -> dict[str, Trace]:
    """Return a table's traces. A clock of dates counts from `origin`."""
    clock, traces = table.columns.get(TIME), dict[str, Trace]()
    clock = clock - origin if clock is not None and table.account.dated else clock
    for name, values in table.columns.items():
        try:
            traces |= {} if name == TIME else {name: clean(values, clock)}
        except InputError as error:
            place = f", {table.place(error.row)}" if isinstance(error, NotFinite) else ""
            raise InputError(f'{path}{place}, column "{name}": {error}') from error
    return traces


def _origin(tables: Sequence[Table]) -> float:
    return min((float(each.columns[TIME][0]) for each in tables if each.account.dated), default=0.0)


def analyse_files(
    paths: Sequence[Path],
    columns: Sequence[str],
    clock: str | None,
    rule: StopRule,
    *,
    together: str | None = None,
    dialect: Dialect = AS_FOUND,
) -> list[TraceFinding]:
    """Estimate each column of each file, or of all `together` as "restarts" or "replicas"."""
    choose = against_time(columns, clock, groups=True)
    read = (begun(read_table(path, choose, dialect, may_be_cut=True), final=True) for path in paths)
    if together is None:
        return [
            _finding(str(path), name, [trace], rule, {str(path): table.account})
            for path, table in zip(paths, read, strict=True)
            for name, trace in _traces(table, path, _origin([table])).items()
        ]
    tables, findings = dict(zip(paths, read, strict=True)), []
    files = [
        _traces(table, path, _origin([table] if together == "replicas" else [*tables.values()]))
        for path, table in tables.items()
    ]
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
                {str(path): table.account for path, table in tables.items()},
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


def _finding(
    file: str, column: str, traces: Sequence[Trace], rule: StopRule, accounts: Mapping[str, Account]
) -> TraceFinding:
    estimates = [estimate_trace(trace, start=rule.start, method=rule.method) for trace in traces]
    decision = rule.decide(
        {column: traces[-1]}, [{column: estimate} for estimate in estimates[:-1]], {column: estimates[-1]}
    )
    return TraceFinding(
        file, column, pool(estimates), decision, tuple(zip(traces, estimates, strict=True)), accounts
    )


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
    dialect: Dialect = AS_FOUND,
) -> list[TraceFinding]:
    """Follow a growing file until the rule says stop, or it rests for `silence` seconds."""
    check_number("interval", interval, above=0)
    growing, monitor = (
        _Growing(Follower(path, against_time(columns, clock, groups=True), dialect)),
        Monitor(rule),
    )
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
    findings = [
        _finding(str(path), name, [trace], rule, {str(path): growing.account})
        for name, trace in growing.traces.items()
    ]
    return [replace(finding, estimate=finding.decision.estimate) for finding in findings]


class _Growing:
    """The traces in a file. If it is replaced by one that goes on in time, the earlier rows stay."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._earlier: Mapping[str, Trace] = {}
        self._origin = 0.0
        self.traces: Mapping[str, Trace] = {}
        self.account = Account()

    def update(self) -> bool:
        follower, before = self._follower, self._follower.rewritten
        try:
            grew = follower.update()
        except FileNotFoundError:  # not there yet, or being replaced
            return False
        if follower.rewritten != before:
            self._earlier = self.traces
        if grew and len(table := follower.so_far()):
            self._take(table)
        return grew

    def finish(self) -> None:
        if self._follower.path.exists() and (self._follower.path.stat().st_size or not self.traces):
            self._take(self._follower.finish())

    def _take(self, table: Table) -> None:
        self.account, self._origin = table.account, self._origin or _origin([table])
        self.traces = {
            name: continued(self._earlier[name], trace)
            if name in self._earlier and trace.time is not None
            else trace
            for name, trace in _traces(table, self._follower.path, self._origin).items()
        }
