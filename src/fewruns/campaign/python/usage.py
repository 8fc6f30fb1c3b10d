"""What a Python function uses beyond its code: modules that it imports late, and the files that it reads.

A file is known by a *place*, which survives a move: its path from the function's own folder, from the
current one, or from a path that one of the function's constants holds. So a constant that comes to point at
other data is a change too.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from typing import Any

from fewruns.campaign.digests import digest, file_digest, stamp
from fewruns.campaign.python.identity import Code, imports_in, without_docstrings
from fewruns.campaign.python.reference import READ_ON_IMPORT, is_users_file, resolve
from fewruns.campaign.python.watch import Watch

_BESIDE, _CURRENT, _ABSOLUTE, _DATA = "<beside>", "<current>", "<root>", "<data>"
_SYSTEM = (
    "/proc/",
    "/sys/",
    "/dev/",
    "/etc/",
    "/usr/",
    "/lib/",
    "/bin/",
    "/run/",
    f"{sys.prefix}/",
    f"{Path.home()}/.",
)
_CACHES = (".nbi", ".nbc", ".pyc")
ABSENT = "absent"  # the digest of a file that is not there, or is empty
_FILE_NAME = re.compile(r"[\w-]+\.[A-Za-z]\w{0,5}")
_MOST_TEXTS = 2000  # more are a table of words, and no names of files
_LONGEST_PATH = 4096
_TICK = 10**7  # nanoseconds

Seen = tuple[Path, tuple[int, int], str]  # a file, with its stamp and its digest when it was first read

_imported: dict[str, str] = {}  # the digest of each late module, when this process first met it


def name_of(place: str) -> str:
    """Return a place as a message shows it."""
    anchor, _, path = place.partition("|")
    if anchor == _DATA:
        return f"the data in {path}"
    return f"the file {path}" if path != "." else f"the file that {anchor} names"


@dataclass
class Used:
    """The digests of the files that one call has `read`, and the places of those that it `wrote`."""

    read: dict[str, str] = field(default_factory=dict)
    wrote: list[str] = field(default_factory=list)


class Usage:
    """Finds what a function uses, in part from its `code` and in part by watching it run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.code = code = Code.of(function)
        target = resolve(function)
        module = inspect.getmodule(getattr(target, "func", target))
        source = getattr(module, "__file__", None)
        self._beside = Path(source).resolve().parent if source and is_users_file(source) else Path.cwd()
        self._current = Path.cwd()
        named = {name: self._current / path for name, path in code.paths.items() if name != "__file__"}
        self._anchors = {_BESIDE: self._beside, _ABSOLUTE: Path(self._current.anchor), **named}
        self._modules = dict(_late_modules(code.imports))
        self._certain = [
            *map(Path, self._modules.values()),
            *READ_ON_IMPORT.get(getattr(module, "__name__", ""), ()),
        ]
        # Compiled code opens files unseen, so a file that the function names is taken as read.
        texts = [
            text for text in code.texts if len(code.texts) <= _MOST_TEXTS and 0 < len(text) < _LONGEST_PATH
        ]
        folders = {self._beside, self._current, *filter(_is_folder, named.values())}
        paths = {*named.values(), *(folder / text for folder in folders for text in texts)}
        self._named = sorted(
            path for path in paths if _is_file(path) and stamp(path)[0] and path != Path(source or "")
        )
        # And one that it names may be read as soon as it is there.
        self._absent = [
            path
            for path in paths
            if _FILE_NAME.fullmatch(path.name) and _is_folder(path.parent) and not _is_file(path)
        ]
        self._carried: dict[str, str] = {}

    def digests(self, *, named: bool = False) -> dict[str, str]:
        """Return the digests of all that is known to be used without a run, and of what is only `named`."""
        paths = [
            path for path in self._certain + self._named * named if self._counts(str(path)) and _is_file(path)
        ]
        places = {self._place(path): _content(path) for path in paths}
        return places | {f"{_DATA}|{name}": value for name, value in self.code.data.items()}

    def digest_of(self, place: str) -> str:
        """Return the present digest of what is at a place."""
        anchor, _, rest = place.partition("|")
        if anchor == _DATA:
            return self.code.data.get(rest, ABSENT)
        folders = [self._current, self._beside] if anchor == _CURRENT else [self._anchors.get(anchor)]
        paths = (each / rest for each in folders if each)
        return next((_content(path) for path in paths if _is_folder(path) or _is_file(path)), ABSENT)

    @contextlib.contextmanager
    def watching(self, results: Path) -> Iterator[Used]:
        """Watch a call. What lies in the `results` folder is the run's own."""
        self._forget_edited_modules()
        used, own, began = Used(self._carried | self.digests()), f"{results}/", time.time_ns()
        seen: dict[str, Seen] = {}

        def look(opened: str) -> None:
            with contextlib.suppress(OSError, ValueError):
                path = Path(source_from_cache(opened) if opened.endswith(".pyc") else opened)
                is_data = path.is_file() or (path.is_dir() and not self._beside.is_relative_to(path))
                if (
                    self._counts(f"{path}/"[: None if path.is_dir() else -1], own)
                    and is_data
                    and _is_older(path, began)
                ):
                    seen.setdefault(opened, (path, stamp(path), _content(path)))

        for path in self._named:
            look(str(path))
        # A call that fails may have filled a cache, so the next one answers for its files too.
        self._carried, watch = used.read, Watch(look)
        try:
            with watch:
                yield used
            self._carried = {}
        finally:
            self._settle(used, watch, seen, own)

    def _settle(self, used: Used, watch: Watch, seen: Mapping[str, Seen], own: str) -> None:
        """Tell what a call has only read from what it has changed."""
        written = watch.written | (watch.updated - seen.keys())
        for opened, (path, before, content) in seen.items():
            given = watch.read.get(opened, opened)
            if path.exists() and stamp(path) == before:
                if opened in watch.read or (path.is_file() and before[0]):
                    used.read[self._place(path, given)] = content
            elif opened in watch.updated:
                written.add(opened)
            elif _is_file(path) and opened in watch.read and not watch.spawned:  # the user has edited it
                used.read[self._place(path, given)] = content
            if path.suffix == ".py":
                _imported.setdefault(str(path), content)
        for path in () if watch.spawned else self._absent:
            if str(path) not in written and not path.exists():
                used.read[self._place(path)] = ABSENT
        kept = [Path(path) for path in written if self._counts(path, own) and _is_file(Path(path))]
        used.wrote = sorted({self._place(path, given) for path in kept for given in ("/", ".")})

    def _counts(self, path: str, *others: str) -> bool:
        """Say whether a file is the user's, and not the system's, a library's or a cache."""
        beside = f"{self._beside}/"
        is_system = path.startswith(_SYSTEM) and not (beside.startswith(_SYSTEM) and path.startswith(beside))
        return is_users_file(path) and not (is_system or path.startswith(others) or path.endswith(_CACHES))

    def _place(self, path: Path, given: str = "/") -> str:
        """Return the place of a file by the nearest anchor. `given` is the path that it was opened by."""
        anchors = self._anchors if Path(given).is_absolute() else {**self._anchors, _CURRENT: self._current}
        name = max(
            (name for name, anchor in anchors.items() if path.is_relative_to(anchor)),
            key=lambda name: (len(anchors[name].parts), name != _BESIDE, name),
        )
        return f"{name}|{path if name == _ABSOLUTE else path.relative_to(anchors[name])}"

    def _forget_edited_modules(self) -> None:
        """Python would go on with the old code of a module that was edited since this process imported it."""
        for path in self._modules.values():
            _imported.setdefault(path, _content(Path(path)))
        edited = {
            path for path, then in _imported.items() if _is_file(Path(path)) and _content(Path(path)) != then
        }
        for name, module in list(sys.modules.items()) if edited else ():
            if vars(module).get("__file__") in edited and name != "__main__":
                del sys.modules[name]
        _imported.update({path: _content(Path(path)) for path in edited})


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (pathlib raises for a text that cannot be a path)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def _is_older(path: Path, began: int) -> bool:
    """Say whether a file was there before a call, and so is no product of it. A file's clock is coarse."""
    changed = stamp(path)[1]
    return changed + (_TICK if changed % 10**9 else 10**9) < began


def _content(path: Path) -> str:
    return _digest_at(path, stamp(path))


@lru_cache(maxsize=1 << 16)
def _digest_at(path: Path, _stamp: tuple[int, int]) -> str:
    """A folder is the names in it. A module's comments, docstrings and layout do not count."""
    if path.is_dir():
        return digest(sorted(each.name for each in path.iterdir() if not each.name.startswith((".", "__"))))
    if not _stamp[0]:
        return ABSENT
    if path.suffix == ".py":
        with contextlib.suppress(SyntaxError, ValueError):
            tree = without_docstrings(ast.parse(path.read_bytes()), ast.Module, ast.ClassDef, ast.FunctionDef)
            return digest(ast.unparse(tree))
    return file_digest(path)


def _late_modules(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and file of the user's modules among these, and of all that they import in turn."""
    waiting, seen = sorted(names), set()
    while waiting:
        for spec in _specs(waiting.pop()):
            if spec.name not in seen and spec.has_location and spec.origin and _is_file(Path(spec.origin)):
                seen.add(spec.name)
                yield spec.name, spec.origin
                with contextlib.suppress(SyntaxError, ValueError):  # it is compiled, or the run will tell
                    code = compile(Path(spec.origin).read_bytes(), spec.origin, "exec", dont_inherit=True)
                    waiting += imports_in(code, spec.parent)


def _specs(name: str) -> Iterator[ModuleSpec]:
    """Yield a user's module, after the packages above it, without importing any."""
    top, *rest = name.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return
    while spec is not None and is_users_file(spec.origin or ""):
        yield spec
        if not rest or not spec.submodule_search_locations:
            return
        spec = PathFinder.find_spec(f"{spec.name}.{rest.pop(0)}", list(spec.submodule_search_locations))
