"""Digests of the parts of a model, and a guard against their changing under a running study."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from fewruns.errors import InputError

RESTART = "the restart command"


def digest(*parts: object) -> str:
    """Return a short digest of values whose text does not depend on the process."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def model_digest(parts: Mapping[str, str]) -> str:
    """Return the digest of how a run is made. Having a way to go on is no part of that."""
    return digest(sorted(each for each in parts.items() if each[0] != RESTART))


def reader_digest(parts: Mapping[str, str]) -> str:
    """Return the digest of how an output is read, whatever its name."""
    return digest(sorted(parts.values()))


def file_digest(path: Path) -> str:
    """Return a short digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class Unchanged:
    """Files that workers read for themselves, as they were when the model was made."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._seen = {path: (stamp(path), file_digest(path)) for path in paths}

    def __getitem__(self, path: Path) -> str:
        return self._seen[path][1]

    def check(self) -> None:
        """Refuse to go on with a file that has been edited."""
        for path, (seen, content) in self._seen.items():
            if not path.exists() or (stamp(path) != seen and file_digest(path) != content):
                raise InputError(
                    f"{path} changed while the study ran, and later runs would be of another model. "
                    "Put it back and run again."
                )


def stamp(path: Path) -> tuple[int, int]:
    """Return a file's size and the time of its last change."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
