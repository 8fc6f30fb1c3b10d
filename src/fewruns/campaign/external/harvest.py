"""A program's outputs, read while it runs and when it has ended."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.external.sources import Source
from fewruns.campaign.outputs import plain_outputs
from fewruns.campaign.python.reference import summary
from fewruns.campaign.python.samples import checked_trace
from fewruns.errors import InputError, RunError
from fewruns.tables.follower import Follower
from fewruns.tables.reading import TIME, against_time, is_text, read_table
from fewruns.traces.timeline import Trace, continued

_BUGS = (
    NameError,
    AttributeError,
    TypeError,
    ImportError,
)  # no half-written file makes a reader raise these for long
_PATIENCE = 20  # looks


class Harvest:
    """Reads the outputs of one launch. Its traces carry on from those `before` it."""

    def __init__(self, sources: Mapping[str, Source], folder: Path, before: Mapping[str, Trace]) -> None:
        self._sources, self._folder, self._before = sources, folder, before
        self._tables: dict[tuple[str, str], dict[str, str]] = {}
        for name, source in sources.items():
            if source.time is not None:
                self._tables.setdefault((source.file, str(source.time)), {})[name] = str(source.column)
        self._followers = {
            key: Follower(folder / key[0], against_time(columns.values(), key[1]))
            for key, columns in self._tables.items()
        }
        self._bugs = 0

    def live(self) -> dict[str, Trace] | None:
        """Return the traces so far, or None while any is missing. A fault that cannot pass fails the run."""
        traces: dict[str, Trace] = {}
        for key, follower in self._followers.items():
            if not follower.path.is_file():
                return None
            if is_text(follower.path):
                with self._naming(self._tables[key]):
                    follower.update()
                    columns = follower.text.so_far().columns
            else:
                try:
                    columns = read_table(follower.path, follower.choose).columns
                except InputError:  # a binary file is seldom whole while it is written
                    return None
            if not any(map(len, columns.values())):
                return None
            traces |= self._from_table(key, columns)
        for name, source in self._sources.items():
            if source.reader is not None and not self._peek(name, source, traces):
                return None
        return traces or None

    def _peek(self, name: str, source: Source, traces: dict[str, Trace]) -> bool:
        try:
            series = _as_series(name, self._call(name, source))
        except RunError as error:
            self._bugs = self._bugs + 1 if isinstance(error.__cause__, _BUGS) else 0
            if self._bugs > _PATIENCE:
                raise
            return self._is_yet_to_come(name, error)
        if series is None:
            return True
        rows = min(map(np.size, series))  # the writer may be between two columns
        if rows:
            traces[name] = self._continued(name, *(np.ravel(column)[:rows] for column in series))
        return rows > 0

    def traces(self, *, killed: bool) -> dict[str, Trace]:
        """Return the traces of an ended program. If it was `killed`, cut off an unended last line."""
        traces: dict[str, Trace] = {}
        for key, follower in self._followers.items():
            with self._naming(self._tables[key], follower.path):
                if not is_text(follower.path):
                    table = read_table(follower.path, follower.choose)
                else:
                    if killed:
                        _cut_unended_line(follower.path)
                    follower.update(final=True)
                    table = follower.text.finish(may_be_cut=True)
            traces |= self._from_table(key, table.columns)
        for name, source in self._sources.items():
            try:
                series = source.reader and _as_series(name, self._call(name, source))
            except RunError as error:
                if not self._is_yet_to_come(name, error):
                    raise
            else:
                traces |= {name: self._continued(name, *series)} if series else {}
        return traces

    def _is_yet_to_come(self, name: str, error: RunError) -> bool:
        """A reader's missing file may be a summary, which is needed only once the run has been stopped."""
        return isinstance(error.__cause__, FileNotFoundError) and name not in self._before

    def values(self, traces: Mapping[str, Trace]) -> dict[str, dict[str, Any]]:
        """Return the outputs that are not among the traces."""
        values = {}
        for name, source in self._sources.items():
            if source.reader is not None and name not in traces:
                found = self._call(name, source)
                values[name] = found.get(name, found) if isinstance(found, Mapping) else found
            elif name not in traces:
                with self._naming([name], self._folder / source.file):
                    values[name] = source.read(self._folder)
        return plain_outputs(values) if values else {}

    def _from_table(self, key: tuple[str, str], columns: Mapping[str, Any]) -> dict[str, Trace]:
        return {
            name: self._continued(name, columns[column], columns.get(TIME))
            for name, column in self._tables[key].items()
        }

    def _continued(self, name: str, values: object, clock: object) -> Trace:
        trace = checked_trace(name, values, clock)
        return continued(self._before[name], trace) if name in self._before else trace

    def _call(self, name: str, source: Source) -> Any:
        try:
            return source.reader(self._folder)  # type: ignore[misc]
        except Exception as error:
            raise RunError(f'the reader of "{name}" raised {summary(error)}.') from error

    @contextmanager
    def _naming(self, names: Any, needed: Path | None = None) -> Iterator[None]:
        """Turn a fault in a file into a failed run, and say which setting it concerns."""
        hint = f"See outputs.{next(iter(names))} in the study."
        if needed is not None and not needed.is_file():
            written = sorted(
                path.name
                for path in self._folder.iterdir()
                if not path.is_symlink() and path.name != "_fewruns"
            )
            raise RunError(
                f"it wrote no {needed.relative_to(self._folder)}; "
                f"its folder holds {', '.join(written[:12])}. {hint}"
            )
        try:
            yield
        except (InputError, RunError) as error:
            raise RunError(f"{error} {hint}") from error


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
    """Remove it from the file too, or a restart would write on in the middle of a row."""
    with path.open("r+b") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - (1 << 16), 0))
        tail = file.read()
        if b"\n" in tail and b"\0" not in tail and not tail.endswith(b"\n"):
            file.truncate(start + tail.rindex(b"\n") + 1)
