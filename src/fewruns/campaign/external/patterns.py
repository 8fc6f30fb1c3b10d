"""An output's file that is given by a pattern, as where each restart writes into a folder of its own."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Collection
from pathlib import Path

from fewruns.campaign.record import OWN
from fewruns.errors import InputError
from fewruns.tables.dialect import Dialect
from fewruns.tables.follower import Follower
from fewruns.tables.header import TIME, Choice, MissingColumn
from fewruns.tables.table import Table

_NUMBER = re.compile(r"(?:(?<![^/_=])-)?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def is_pattern(file: str) -> bool:
    """Say whether a file's name has wildcards."""
    return "*" in file or "?" in file


def matches(folder: Path, file: str, given: Collection[str] = ()) -> list[str]:
    """Return the files of a run that a name stands for, but for those that it was `given`.

    The latest is last: the one with the highest numbers in its path, or else the one that was written last.
    """
    if not is_pattern(file):
        return [file]
    found = {str(path.relative_to(folder)): path for path in folder.glob(file) if path.is_file()}
    own = [name for name in found if name not in given and not name.startswith(OWN)]
    with contextlib.suppress(FileNotFoundError):  # a running program may remove its old files
        own.sort(
            key=lambda name: ([float(each) for each in _NUMBER.findall(name)], found[name].stat().st_mtime)
        )
    return own


class Files:
    """Follows the traces in all files that match a name, and joins them in time."""

    def __init__(
        self, folder: Path, file: str, choose: Choice, dialect: Dialect, given: Collection[str]
    ) -> None:
        self._folder, self._file, self._given = folder, file, given
        self._choose, self._dialect = choose, dialect
        self._followers: dict[str, Follower] = {}

    @property
    def followers(self) -> list[Follower]:
        """One for each file that there is now."""
        names = [
            name for name in matches(self._folder, self._file, self._given) if (self._folder / name).is_file()
        ]
        for name in (name for name in names if name not in self._followers):
            self._followers[name] = Follower(self._folder / name, self._choose, self._dialect)
        return [self._followers[name] for name in names]

    def so_far(self) -> list[Table]:
        """Return the whole rows of each file, in the order of their times."""
        tables = {}
        for follower in self.followers:
            with contextlib.suppress(FileNotFoundError):
                follower.update()
                tables[follower.path] = follower.so_far()
        return _in_order(tables)

    def finish(self, *, killed: bool) -> list[Table]:
        """Return all rows. One of several files may have none, if its restart was ended at once."""
        tables, fault = {}, None
        for follower in self.followers:
            try:
                tables[follower.path] = follower.finish(killed=killed)
            except InputError as error:
                if isinstance(error, MissingColumn) or "holds no rows" not in str(error):
                    raise
                fault = error
        if not tables:
            raise fault or FileNotFoundError(self._file)
        return _in_order(tables)


def _in_order(tables: dict[Path, Table]) -> list[Table]:
    found = {path: table for path, table in tables.items() if len(table)}
    if len(found) < 2 or any(TIME not in table.columns for table in found.values()):
        return list(found.values())
    paths = sorted(found, key=lambda path: found[path].columns[TIME][0])
    for one, other in itertools.pairwise(paths):
        same_start = found[one].columns[TIME][0] == found[other].columns[TIME][0]
        # A restart from the same time may number its file, but it stays in the same folder.
        if same_start and (one.parent != other.parent or _unnumbered(one) != _unnumbered(other)):
            raise InputError(
                f"{one} and {other} begin at the same time, so they are no restarts. Narrow the pattern."
            )
    return [found[path] for path in paths]


def _unnumbered(path: Path) -> str:
    return re.sub(r"[\d_.-]+|part", "", path.name)
