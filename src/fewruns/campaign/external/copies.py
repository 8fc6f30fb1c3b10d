"""A user's files in a run's folder. No run can change the user's own, or another run's."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import shutil
import stat
import threading
from pathlib import Path

from fewruns.files import replacing

SHARED = "shared"  # in the results folder
LARGE = 1 << 26  # bytes from which runs share one copy, unless the file system can clone
_CLONE = 0x40049409  # Linux's FICLONE
# A process that is forked while a program is being copied holds it open, and it then cannot be started.
NO_FORK = threading.Lock()
_SHARING = threading.Lock()


def place(source: Path, target: Path, shared: Path | None) -> None:
    """Put a copy at `target`. A large one that cannot be cloned is a link to a read-only copy in `shared`."""
    status = source.stat()
    with NO_FORK if status.st_mode & stat.S_IXUSR else contextlib.nullcontext():
        is_cloned = status.st_size >= LARGE and _clone(source, target)
        if not is_cloned and (shared is None or status.st_size < LARGE):
            with replacing(target, durable=False) as file, source.open("rb") as original:
                shutil.copyfileobj(original, file)
    if target.exists():
        target.chmod(status.st_mode | stat.S_IWUSR)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif shared is not None:
        target.symlink_to(os.path.relpath(_share(source, shared), target.parent))


def _clone(source: Path, target: Path) -> bool:
    with (
        contextlib.suppress(OSError),
        source.open("rb") as original,
        replacing(target, durable=False) as file,
    ):
        fcntl.ioctl(file, _CLONE, original.fileno())
    return target.exists()


def _share(source: Path, folder: Path) -> Path:
    """Return an intact copy. A spoilt one stays, so that each run that has used it finds out."""
    with _SHARING, NO_FORK:
        copies = (folder / str(number) / source.name for number in itertools.count(1))
        shared = next(each for each in copies if not each.exists() or is_intact(each))
        if not shared.exists():
            shared.parent.mkdir(parents=True, exist_ok=True)
            with replacing(shared) as file, source.open("rb") as original:
                shutil.copyfileobj(original, file)
                file.flush()
                os.fchmod(file.fileno(), source.stat().st_mode & 0o555)
                os.utime(file.fileno(), (0, 0))
    return shared


def is_intact(shared: Path) -> bool:
    """Say whether a shared copy is there and was never written to, as root could do. Its time is then 0."""
    return shared.exists() and not shared.stat().st_mtime
