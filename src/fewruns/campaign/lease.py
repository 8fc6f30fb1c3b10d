"""A claim on a folder that ends with its holder, on whatever node that ran.

Cluster file systems do not all pass locks between nodes. So the holder writes who it is, and keeps
rewriting it: on its own node it is looked up, and from another it counts as dead once it falls silent.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
import threading
import time
from pathlib import Path
from typing import Any

import psutil

_BEAT = 2.0  # seconds between signs of life
SILENCE = 12.0  # seconds without one after which a holder on another node is dead


def identify(pid: int) -> dict[str, Any]:
    """Return what tells a process from any other, also from a later one with the same number."""
    return {
        "host": socket.gethostname(),
        "pid": pid,
        "started": psutil.Process(pid).create_time() - psutil.boot_time(),
    }


def is_local(who: dict[str, Any]) -> bool:
    """Say whether a process ran on this node."""
    return bool(who.get("host") == socket.gethostname())


def is_running(who: dict[str, Any]) -> bool:
    """Say whether a process of this node still runs."""
    try:
        same = abs(identify(who["pid"])["started"] - who["started"]) < 2
        return same and psutil.Process(who["pid"]).status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, KeyError):
        return False


class Lease:
    """The claim that the file at `path` stands for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._released = threading.Event()

    def _read(self) -> tuple[bytes, dict[str, Any]] | None:
        try:
            content = self._path.read_bytes()
        except FileNotFoundError:
            return None
        try:
            return content, dict(json.loads(content))
        except (ValueError, TypeError):  # its holder died, or is busy, between creating and writing it
            return content, {}

    def holder(self, *, patient: bool = True) -> dict[str, Any] | None:
        """Return the holder, or None. If `patient`, listen for one elsewhere; else go by the age."""
        if (first := self._read()) is None:
            return None
        who = first[1]
        if is_local(who):
            # A copy of a folder brings along a lease that is not for it.
            return who if is_running(who) and who.get("file") == self._path.parent.stat().st_ino else None
        with contextlib.suppress(FileNotFoundError):
            age = time.time() - self._path.stat().st_mtime
            if not patient or age > 50 * SILENCE:  # beyond any difference between the nodes' clocks
                return who if age < SILENCE else None
        deadline = time.monotonic() + (SILENCE if who else 1.0)
        while time.monotonic() < deadline:
            time.sleep(0.2)
            if (now := self._read()) != first:
                return now and now[1]
        return None

    def acquire(self) -> dict[str, Any] | None:
        """Take the claim and return None, or return who holds it."""
        if (holder := self.holder()) is not None:
            return holder
        who = {
            **identify(os.getpid()),
            "file": self._path.parent.stat().st_ino,
            "job": os.environ.get("SLURM_JOB_ID"),
        }
        self._path.unlink(missing_ok=True)
        file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            os.write(file, json.dumps({**who, "beat": 0}).encode())
        finally:
            os.close(file)
        threading.Thread(target=self._beat, args=(who,), daemon=True).start()
        return None

    def _beat(self, who: dict[str, Any]) -> None:
        for beat in itertools.count(1):
            if self._released.wait(_BEAT):
                return
            # Closing the file is what shows the change to other nodes. A missed beat harms nothing.
            with contextlib.suppress(OSError), self._path.open("r+b") as file:
                file.write(json.dumps({**who, "beat": beat}).encode())

    def release(self) -> None:
        """Give the claim up."""
        self._released.set()
        self._path.unlink(missing_ok=True)
