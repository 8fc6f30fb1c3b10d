"""Freeing the bulk of finished run folders. Their records, traces and readings stay."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewruns.campaign.external.copies import SHARED
from fewruns.campaign.record import LOGS, OWN, RunFolder
from fewruns.campaign.store import Replica, Store

_MARK = "cleaned"
_SMALL_LOG = 1 << 20  # bytes


@dataclass(frozen=True)
class Bulk:
    """What cleaning removes: `paths` in the folders of these `runs`, which take so many bytes, by name.

    Of those runs, so many are `resumable` from a checkpoint. The folders of the `spared` runs stay whole.
    """

    runs: Sequence[str]
    paths: Sequence[Path]
    sizes: dict[str, int]
    resumable: int
    spared: Sequence[str]


def is_cleaned(folder: RunFolder) -> bool:
    """Say whether a run's own files have been removed."""
    return (folder.own / _MARK).exists()


def _is_finished(replica: Replica) -> bool:
    """A run that failed, lacks an output or has stalled may yet be mended from its files."""
    record = replica.record
    is_whole = record.has_result and not (record.missing or record.stalled)
    return is_whole and record.ending in ("ended", "converged", "capped")


def _size(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(Path(place, name).lstat().st_size for place, _, names in os.walk(path) for name in names)


def bulk_of(store: Store, busy: Sequence[Replica]) -> Bulk:
    """Return what can be removed from the finished runs, other than the `busy` ones."""
    finished = [
        each for each in store.replicas if _is_finished(each) and not any(each is own for own in busy)
    ]
    runs, paths, sizes = [], [], dict[str, int]()
    for replica in finished:
        folder = replica.folder
        own = [path for path in folder.path.iterdir() if path.name != OWN]
        own = [path for path in own if path.name not in LOGS or _size(path) > _SMALL_LOG]
        own += folder.own.glob("attempt*")
        runs += [replica] * bool(own)
        paths += own
    spared = [each for each in store.replicas if each not in finished and each.stored.ending != "imported"]
    paths += [store.path / SHARED] if not spared and (store.path / SHARED).exists() else []
    for path in paths:
        sizes[path.name] = sizes.get(path.name, 0) + _size(path)
    return Bulk(
        [each.folder.name for each in runs],
        paths,
        dict(sorted(sizes.items(), key=lambda each: -each[1])),
        sum(each.record.resumable for each in runs),
        [each.folder.name for each in spared],
    )


def remove(store: Store, bulk: Bulk) -> None:
    """Remove the bulk. First each run's record and traces take in all that has been read from its files."""
    for replica in (each for each in store.replicas if each.folder.name in set(bulk.runs)):
        if replica.record.estimates:
            replica.folder.write_traces(replica.traces())
        replica.folder.write(replica.record.but(resumable=False, unchecked=False))
        (replica.folder.own / _MARK).touch()
    for path in bulk.paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
