"""A function named as "module:function", which each worker finds for itself."""

from __future__ import annotations

import importlib
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from fewruns.campaign.digests import Unchanged, digest, stamp
from fewruns.campaign.python.watch import Watch
from fewruns.errors import InputError, did_you_mean

_LIBRARIES = ("<frozen", sysconfig.get_path("stdlib"), str(Path(__file__).parents[2]))

# For each module that a reference has imported, the files that it read meanwhile, with their stamps.
READ_ON_IMPORT: dict[str, dict[Path, tuple[int, int]]] = {}


class Reference:
    """Calls the function. Its module is looked for in `directory` first."""

    def __init__(self, name: str, directory: Path) -> None:
        self.name, self._directory = name, directory
        module, colon, self._attribute = name.rpartition(":")
        self._module = module.removesuffix(".py")
        if not colon or not module:
            raise InputError(f'"{name}" must name a module and a function, as "my_model:simulate" does.')
        beside = directory / f"{self._module}.py"
        self._file = beside.resolve() if beside.is_file() else None
        self._unchanged = Unchanged([self._file] if self._file else [])

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "function"}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The function itself."""
        if (folder := str(self._file.parent if self._file else self._directory)) not in sys.path:
            sys.path.insert(0, folder)
        try:
            module = self._import()
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(
                f'"{self.name}" cannot be imported: {summary(error)}. '
                "It is looked for beside the study file, then among the installed packages."
            ) from error
        try:
            function: Callable[..., Any] = attrgetter(self._attribute)(module)
        except AttributeError as error:
            raise InputError(
                f'{self._module} has no "{self._attribute}".{did_you_mean(self._attribute, vars(module))}'
            ) from error
        if not callable(function):
            raise InputError(f'"{self.name}" is not a function.')
        return function

    def _import(self) -> types.ModuleType:
        if self._file is None:
            with nullcontext() if self._module in sys.modules else _noting_data(self._module):
                return importlib.import_module(self._module)
        # Named by path and content: two studies may each have a model.py, and one may be edited between runs.
        name = f"{self._file.stem}_{digest(self._file, self._unchanged[self._file])}"
        data = READ_ON_IMPORT.get(name, {})
        if name not in sys.modules or any(not path.exists() or stamp(path) != data[path] for path in data):
            self._unchanged.check()
            module = sys.modules[name] = types.ModuleType(name)
            module.__file__ = str(self._file)
            try:
                with _noting_data(name):
                    exec(
                        compile(self._file.read_bytes(), self._file, "exec", dont_inherit=True), vars(module)
                    )
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


@contextmanager
def _noting_data(module: str) -> Iterator[None]:
    with Watch() as watch:
        yield
    read = (Path(path) for path in watch.read if is_users_file(path) and not path.endswith((".py", ".pyc")))
    READ_ON_IMPORT[module] = {path: stamp(path) for path in read if path.is_file()}


def resolve(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function that a callable stands for."""
    return function.function if isinstance(function, Reference) else function


def is_users_file(file: str) -> bool:
    """Say whether a source file is the user's own, and not Python's, ours or an installed library's."""
    return not file.startswith(_LIBRARIES) and not {"site-packages", "dist-packages"} & set(Path(file).parts)


def summary(error: BaseException) -> str:
    """Return an exception in one line, with the place that raised it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return (
        f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ").rstrip(".") + place
    )
