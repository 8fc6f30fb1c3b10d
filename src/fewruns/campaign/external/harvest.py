"""A program's outputs, read while it runs and when it has ended."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.external.launch import Leftovers
from fewruns.campaign.external.patterns import Files, is_pattern, matches
from fewruns.campaign.external.sources import Source
from fewruns.campaign.outputs import BlewUp, plain_output
from fewruns.campaign.python.reference import summary
from fewruns.campaign.python.samples import checked_trace
from fewruns.campaign.python.watch import Watch
from fewruns.campaign.record import OWN, RunFolder
from fewruns.errors import InputError, RunError
from fewruns.tables.dialect import Dialect
from fewruns.tables.header import TIME, against_time
from fewruns.tables.reading import head_of, is_text
from fewruns.tables.table import Table
from fewruns.traces.timeline import Trace, continued

# No half-written file makes a reader raise these for long.
_BUGS = (NameError, AttributeError, TypeError, ImportError)
_PATIENCE = 20  # looks
_FAULTS = (InputError, RunError, FileNotFoundError, IsADirectoryError, NotADirectoryError)


class Harvest:
    """Reads the outputs of one launch. Its traces carry on from those `before` it.

    An output that cannot be read at the end gets its reason in `missing`, and costs no other.
    `encodings` holds that of each file, which a program writes alike in all runs.
    No pattern matches a file that each run is `given`.
    """

    def __init__(
        self,
        sources: Mapping[str, Source],
        folder: RunFolder,
        before: Mapping[str, Trace],
        encodings: dict[str, str],
        given: Collection[str] = (),
    ) -> None:
        self._given = given
        self._sources, self._folder, self._before, self._encodings = sources, folder, before, encodings
        self._tables: dict[tuple[str, str, Dialect], list[str]] = {}
        for name, source in sources.items():
            if source.time is not None:
                self._tables.setdefault((source.file, str(source.time), source.dialect), []).append(name)
        self._followers = {key: self._follower(names) for key, names in self._tables.items()}
        self._bugs = 0
        self.missing: dict[str, str] = {}
        self.awaited: set[str] = set()  # the traces that the latest live look did not find
        self.blew_up = ""  # the reason of an output that is not finite

    def _follower(self, names: list[str], file: str | None = None) -> Files:
        first, columns = self._sources[names[0]], [str(self._sources[name].column) for name in names]
        choose = against_time(columns, str(first.time))
        return Files(self._folder.path, file or first.file, choose, first.dialect, self._given)

    def _files(self, name: str) -> list[str]:
        file = self._sources[name].file
        return matches(self._folder.path, file, self._given) if is_pattern(file) else [file]

    def is_stale(self, name: str, leftovers: Leftovers) -> bool:
        """Say whether the last launch has written none of an output's files."""
        return all(file in leftovers.files for file in self._files(name))

    def live(self) -> dict[str, Trace]:
        """Return the traces that have begun. A fault that cannot pass fails the run."""
        traces: dict[str, Trace] = {}
        self.awaited = set()
        for key, follower in self._followers.items():
            try:
                tables = follower.so_far()
            except InputError as error:
                raise RunError(self._reason(self._tables[key][0], error)) from error
            if tables:
                traces |= self._from_tables(self._tables[key], tables)
            else:
                self.awaited.update(self._tables[key])
        for name, source in self._sources.items():
            if source.reader is not None and not self._peek(name, source, traces):
                self.awaited.add(name)
        return traces

    def _peek(self, name: str, source: Source, traces: dict[str, Trace]) -> bool:
        try:
            series = _as_series(name, self._call(name, source))
        except RunError as error:
            self._bugs = self._bugs + 1 if isinstance(error.__cause__, _BUGS) else 0
            if self._bugs > _PATIENCE:
                raise
            # A missing file may be a summary, which is needed only once the run has been stopped.
            return isinstance(error.__cause__, FileNotFoundError) and name not in self._before
        if series is None:
            return True
        rows = min(map(np.size, series))  # the writer may be between two columns
        if rows:
            traces[name] = self._continued(name, *(np.ravel(column)[:rows] for column in series))
        return rows > 0

    def elsewhere(self, files: Iterable[str]) -> tuple[str, float] | None:
        """Return one of these files that reads as a trace's does, and how long that would make the trace."""
        for file in files:
            for (own, *_), names in self._tables.items():
                if Path(file).suffix == Path(own).suffix and file not in self._files(names[0]):
                    with contextlib.suppress(*_FAULTS):
                        tables = self._follower(names, file).so_far()
                        if tables and len(tables[0]) > 1:
                            return file, self._from_tables(names, tables)[names[0]].length
        return None

    def collect(
        self, leftovers: Leftovers, *, killed: bool, values: bool = True
    ) -> tuple[dict[str, Trace], dict[str, dict[str, Any]]]:
        """Return the traces of an ended program and, if its `values` count, its other outputs.

        If it was `killed`, an unended last line is left out. No value comes from its `leftovers`.
        """
        self.missing, self.blew_up = {}, ""
        traces: dict[str, Trace] = {}
        plain: dict[str, dict[str, Any]] = {}
        for key, follower in self._followers.items():
            traces |= self._finished(self._tables[key], follower, killed)
        for name, source in self._sources.items():
            try:
                if source.reader is not None:
                    with Watch() as watch:
                        found = self._call(name, source)
                    if series := _as_series(name, found):
                        traces[name] = self._continued(name, *series)
                    elif values:
                        leftovers.check(self._within(watch.read))
                        plain[name] = plain_output(
                            name, found.get(name, found) if isinstance(found, Mapping) else found
                        )
                elif source.time is None and values:
                    plain[name] = plain_output(name, self._value(name, leftovers))
            except _FAULTS as error:
                self._lacks(name, error)
        return traces, plain

    def _value(self, name: str, leftovers: Leftovers) -> Any:
        source, files = self._sources[name], self._files(name)
        if not files:
            raise FileNotFoundError(source.file)
        leftovers.check(files[-1:])
        earlier = leftovers.logs.get(files[-1], 0) if source.column is None else 0  # a table needs its header
        try:
            return source.read(self._folder.location, earlier, self._encodings, file=files[-1])
        except RunError as error:
            if earlier:
                raise RunError(f"{error} What it printed before its last restart is stale.") from error
            raise

    def _within(self, paths: Iterable[str]) -> list[str]:
        inside = f"{self._folder.location}/"
        return [path.removeprefix(inside) for path in paths if path.startswith(inside)]

    def _finished(self, names: list[str], follower: Files, killed: bool) -> dict[str, Trace]:
        try:
            return self._from_tables(names, follower.finish(killed=killed))
        except _FAULTS as error:
            if len(names) == 1:
                self._lacks(names[0], error)
                return {}
        alone = (self._finished([name], self._follower([name]), killed) for name in names)
        return {name: trace for each in alone for name, trace in each.items()}

    def cut_unended_lines(self) -> None:
        """Take the line that a kill left unended out of each trace's file, or a restart would write on it."""
        for follower in (each for files in self._followers.values() for each in files.followers):
            if is_text(head_of(follower.path)):
                _cut_unended_line(follower.path)

    def _from_tables(self, names: list[str], tables: list[Table]) -> dict[str, Trace]:
        traces = {}
        for name in names:
            column = str(self._sources[name].column)
            parts = (checked_trace(name, each.columns[column], each.columns.get(TIME)) for each in tables)
            whole = functools.reduce(continued, parts)
            traces[name] = continued(self._before[name], whole) if name in self._before else whole
        return traces

    def _continued(self, name: str, values: object, clock: object) -> Trace:
        trace = checked_trace(name, values, clock)
        return continued(self._before[name], trace) if name in self._before else trace

    def _call(self, name: str, source: Source) -> Any:
        try:
            return source.reader(self._folder.path)  # type: ignore[misc]
        except Exception as error:
            raise RunError(f'the reader of "{name}" raised {summary(error)}.') from error

    def _lacks(self, name: str, error: Exception) -> None:
        self.missing[name] = self._reason(name, error)
        if isinstance(error, BlewUp):
            self.blew_up = self.missing[name]

    def _reason(self, name: str, error: Exception) -> str:
        """Say what is wrong with an output, and which setting it concerns."""
        source, folder = self._sources[name], self._folder.path
        if source.reader is None and not any((folder / file).is_file() for file in self._files(name)):
            written = sorted(path.name for path in folder.iterdir() if path.name not in (OWN, *self._given))
            error = RunError(f"it wrote no {source.file}; its folder holds {', '.join(written[:12])}.")
        return str(error) if isinstance(error, BlewUp) else f"{error} See outputs.{name} in the study."


def _as_series(name: str, result: Any) -> tuple[Any, Any] | None:
    """Return the values and times that a reader gave, or None if it gave no trace."""
    if isinstance(result, tuple) and len(result) == 2 and np.ndim(result[0]) == 1:
        return result[1], result[0]
    if not hasattr(result, "keys") or "time" not in result:
        return None
    others = [key for key in result if key != "time"]
    if name not in others and len(others) != 1:
        raise RunError(f'the reader of "{name}" must return "time" with "{name}", or with one other key.')
    return result[name if name in others else others[0]], result["time"]


def _cut_unended_line(path: Path) -> None:
    with path.open("r+b") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - (1 << 16), 0))
        tail = file.read()
        if b"\n" in tail and b"\0" not in tail and not tail.endswith(b"\n"):
            file.truncate(start + tail.rindex(b"\n") + 1)
