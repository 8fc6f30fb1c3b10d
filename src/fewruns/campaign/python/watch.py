"""The files that Python code opens, seen through the interpreter's audit events (PEP 578)."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Self

OUR_THREADS = "fewruns"  # how the names of the threads that carry other runs begin

_WRITING = os.O_WRONLY | os.O_RDWR
_SPAWNING = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_QUOTING = {"linecache", "tokenize"}  # they read source for tracebacks and warnings

_watches: list[Watch] = []


class Watch:
    """Within its block, notes the absolute paths that this thread, and any that starts, has opened.

    `read` maps each to the path as it was given. `on_read` is called before a file is first read.
    `spawned` says that a process was started, whose own files cannot be seen.
    """

    def __init__(self, on_read: Callable[[str], None] = lambda _: None) -> None:
        self.read: dict[str, str] = {}
        self.written: set[str] = set()
        self.spawned = False
        self._on_read = on_read

    def __enter__(self) -> Self:
        _listen()
        self._own = threading.current_thread()
        self._others = set(threading.enumerate())
        _watches.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watches.remove(self)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take in an audit event."""
        thread = threading.current_thread()
        if thread is not self._own and (thread in self._others or thread.name.startswith(OUR_THREADS)):
            return
        if event in _SPAWNING:
            self.spawned = True
        elif not isinstance(given := arguments[event == "os.rename"], int):
            path = os.path.abspath(given := os.fsdecode(given))  # noqa: PTH100 (links must stay links)
            if event == "os.rename" or arguments[2] & _WRITING:
                self.written.add(path)
            elif path not in self.read:
                self.read[path] = given
                self._on_read(path)


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and (event in ("open", "os.rename") or event in _SPAWNING):
        caller = sys._getframe().f_back
        if caller is None or caller.f_globals.get("__name__") not in _QUOTING:
            for watch in tuple(_watches):
                watch.hear(event, arguments)
