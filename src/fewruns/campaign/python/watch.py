"""The files that Python code opens, seen through the interpreter's audit events (PEP 578)."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self

OUR_THREADS = "fewruns"  # how the names of the threads that carry other runs begin

_REWRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND
_SPAWNING = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_EVENTS = {"open", "os.rename", "os.listdir", "os.scandir", *_SPAWNING}
_QUOTING = {"linecache", "tokenize"}  # they read source for tracebacks and warnings
_WORD = re.compile(r"[^\s;&|<>()'\"=]+")

_watches: list[Watch] = []


class Watch:
    """Within its block, notes the absolute paths that this thread, and any that starts, has opened.

    `read` maps each file, and each folder that was listed, to the path as it was given. `on_read` is called
    before one is first read, and with each word of a command. `spawned` says that a process was started,
    whose own files cannot be seen.
    """

    def __init__(self, on_read: Callable[[str], None] = lambda _: None) -> None:
        self.read: dict[str, str] = {}
        self.written: set[str] = set()
        self.updated: set[str] = set()  # those of the read files that could be written too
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
            for path in _words_of(event, arguments):
                self._on_read(path)
        elif not isinstance(given := arguments[event == "os.rename"], int | None):
            path = os.path.abspath(given := os.fsdecode(given))  # noqa: PTH100 (links must stay links)
            if event == "os.rename" or (event == "open" and arguments[2] & _REWRITING):
                self.written.add(path)
                return
            if event == "open" and arguments[2] & os.O_RDWR:
                self.updated.add(path)
            if path not in self.read:
                self.read[path] = given
                self._on_read(path)


def _words_of(event: str, arguments: tuple[Any, ...]) -> list[str]:
    """Return each word of a command as a path, from the folder that it starts in."""
    if event not in ("subprocess.Popen", "os.system"):
        return []
    command, folder = (arguments[0], None) if event == "os.system" else arguments[1:3]
    parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [word for part in map(os.fsdecode, parts) for word in {part, *_WORD.findall(part)}]
    return [os.path.abspath(Path(os.fsdecode(folder or "."), word)) for word in words]  # noqa: PTH100


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and event in _EVENTS:
        caller = sys._getframe().f_back
        module = caller.f_globals.get("__name__", "") if caller else ""
        if module not in _QUOTING and (event != "os.listdir" or "importlib" not in module):
            for watch in tuple(_watches):
                watch.hear(event, arguments)
