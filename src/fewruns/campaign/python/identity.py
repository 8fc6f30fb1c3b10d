"""What a Python function computes, as digests: its code, and the user's code and constants that it refers to.

Comments, docstrings, layout and the place of the files do not count. Nor do installed libraries.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import inspect
import os
import sys
import textwrap
import types
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import resolve_name
from typing import Any

import numpy as np

from fewruns.campaign.digests import digest
from fewruns.campaign.python.reference import is_users_file, resolve
from fewruns.surrogates.surrogate import Surrogate

_CHANGING_METHODS = {"append", "add", "extend", "update", "setdefault", "insert", "pop", "clear"}
_OF_INTERPOLATORS = ("x", "y", "c", "t", "tck", "grid", "points", "values", "d", "_data")
_DEEPEST = 8


@dataclass
class Code:
    """What a walk through a function, and through the user's code that it refers to, has found.

    `found` has a digest for each name that it depends on, and `own` that of the function itself. The rest
    is what only a run will show to matter: the `paths` that names hold, other `texts`, the modules that are
    among its `imports`, and digests of the `data` inside the objects of libraries.
    """

    own: str = ""
    found: dict[str, str] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    texts: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    data: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Code:
        """Walk through a function."""
        walk = _Walk(code := cls())
        code.own = digest(walk.describe(resolve(function), 0, root=True))
        return code

    def identity(self, role: str) -> dict[str, str]:
        """Return the digest of the function under its `role`, and of each name that it depends on."""
        return {role: self.own, **{f"{name} (used by {role})": value for name, value in self.found.items()}}


def imports_in(code: types.CodeType, package: str | None) -> Iterator[str]:
    """Yield the full name of all that a piece of code may import."""
    for each in _codes(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with contextlib.suppress(ImportError):  # a relative import outside of any package
                    yield (name := resolve_name("." * level.argval + step.argval, package))
                    yield from (f"{name}.{member}" for member in members.argval or ())


def without_docstrings(tree: ast.AST, *kinds: type[Any]) -> ast.AST:
    """Take the docstrings out of the nodes of these kinds."""
    for node in ast.walk(tree):
        if isinstance(node, kinds) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def is_users(thing: Any) -> bool:
    """Say whether a module, class or function is the user's own, and no installed library's."""
    module = (
        thing
        if isinstance(thing, types.ModuleType)
        else sys.modules.get(getattr(thing, "__module__", None) or "")
    )
    file = getattr(module, "__file__", None)
    if file is None:
        return module is None or module.__name__ == "__main__"
    return is_users_file(file)


class _Walk:
    def __init__(self, code: Code) -> None:
        self._code, self._name = code, "its arguments"
        self._visited: set[int] = set()
        self._counts: Counter[str] = Counter()

    def _note(self, notes: dict[str, str], value: str) -> None:
        self._counts[self._name] += 1
        notes[self._name + f" ({self._counts[self._name]})" * (self._counts[self._name] > 1)] = value

    def describe(self, thing: Any, depth: int, *, root: bool = False) -> Any:
        if isinstance(thing, os.PathLike) or (isinstance(thing, str) and thing.startswith("/")):
            self._note(self._code.paths, os.fsdecode(thing))
            return None
        if depth > _DEEPEST:
            return None
        if isinstance(thing, str):
            self._code.texts.add(thing)
        if thing is None or isinstance(thing, str | bytes | int | float | complex):
            return thing
        if isinstance(thing, np.ndarray | np.generic):
            return None if thing.dtype.hasobject else digest(thing.shape, thing.tobytes())
        if isinstance(thing, dict | list | tuple | set | frozenset):
            items = [
                repr(self.describe(item, depth + 1))
                for item in (thing.items() if isinstance(thing, Mapping) else thing)
            ]
            return items if isinstance(thing, list | tuple) else sorted(items)
        if isinstance(thing, functools.partial):
            return self.describe(thing.func, depth, root=root), self.describe(
                (thing.args, thing.keywords), depth
            )
        if isinstance(thing, types.MethodType):
            return thing.__name__, self.describe(thing.__self__, depth)
        if id(thing) in self._visited or isinstance(thing, types.ModuleType):
            return None
        self._visited.add(id(thing))
        if not is_users(thing) and callable(thing) and hasattr(thing, "__wrapped__"):  # a cache or a compiler
            return self.describe(thing.__wrapped__, depth, root=root)
        if not (root or is_users(thing)):
            if data := _data_in(thing):
                self._note(self._code.data, digest(data))
            return getattr(thing, "__qualname__", type(thing).__qualname__)
        if isinstance(thing, types.FunctionType):
            return self._function(thing, depth)
        if isinstance(thing, type):
            members = {
                k: getattr(v, "__func__", getattr(v, "fget", v))
                for k, v in vars(thing).items()
                if not k.startswith("__") or k in ("__init__", "__call__")
            }
            return self.describe((members, thing.__bases__), depth)
        if hasattr(thing, "__wrapped__"):
            return self.describe(thing.__wrapped__, depth)
        changed = {
            name
            for method in vars(type(thing)).values()
            if getattr(method, "__name__", "__init__") != "__init__"
            for name in _changed(_syntax(method))
        }
        state = {key: value for key, value in getattr(thing, "__dict__", {}).items() if key not in changed}
        return self.describe(type(thing), depth), self.describe(state, depth)

    def _function(self, function: types.FunctionType, depth: int) -> Any:
        tree, codes = _syntax(function), list(_codes(function.__code__))
        names = {name for code in codes for name in code.co_names}
        scope = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
        self._code.imports.update(imports_in(function.__code__, function.__globals__.get("__package__")))
        self._code.texts.update(each for code in codes for each in code.co_consts if isinstance(each, str))
        scope |= inspect.getclosurevars(function).nonlocals
        # A counter or a cache that the function keeps is its state, and no part of the model.
        for name in sorted(scope.keys() - _changed(tree)):
            value, inner = scope[name], {}
            if isinstance(value, types.ModuleType) and is_users(value):
                inner = {f"{name}.{key}": vars(value)[key] for key in sorted(names & vars(value).keys())}
            for key, each in (inner or {name: value}).items():
                if not isinstance(each, types.ModuleType) and not (
                    callable(each) and id(each) in self._visited
                ):
                    outer, self._name = self._name, key
                    described, self._name = self.describe(each, 0 if callable(each) else depth), outer
                    self._code.found[key] = digest(self._code.found.get(key), described)
        compiled = [
            (code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, int | float | str)])
            for code in codes
        ]
        return ast.unparse(tree) if tree else compiled, self.describe(
            (function.__defaults__, function.__kwdefaults__), depth
        )


def _data_in(thing: Any, depth: int = 0) -> list[str]:
    """Return digests of the numbers in a table, an interpolator or a surrogate."""
    if isinstance(thing, np.ndarray):
        return [digest(thing.tolist() if thing.dtype.hasobject else (thing.shape, thing.tobytes()))]
    home = type(thing).__module__
    if isinstance(thing, Surrogate):
        inner: Iterable[Any] = [each for part in thing.parts for each in (part.data.x, part.data.y)]
    elif home.startswith(("pandas", "xarray")) and hasattr(thing, "to_numpy"):
        inner = [thing.to_numpy()]
    elif isinstance(thing, list | tuple):
        inner = thing
    elif home.startswith("scipy.interpolate"):
        inner = [getattr(thing, name, None) for name in _OF_INTERPOLATORS]
    else:
        return []
    return [found for each in inner if depth < 2 for found in _data_in(each, depth + 1)]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _syntax(function: Any) -> ast.AST | None:
    """Return a function's syntax tree without docstrings, or None if it has no source of its own."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (OSError, SyntaxError, TypeError, AttributeError, IndexError):
        return None
    if not isinstance(tree, ast.FunctionDef) or tree.name != function.__code__.co_name:
        return None
    return without_docstrings(tree, ast.FunctionDef)


def _changed(tree: ast.AST | None) -> set[str]:
    """Return the outer names and attributes that a function assigns to or grows."""
    names: set[str] = set()
    for node in ast.walk(tree) if tree else ():
        target = None
        if isinstance(node, ast.Global | ast.Nonlocal):
            names.update(node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
        elif (isinstance(node, ast.Attribute) and node.attr in _CHANGING_METHODS) or (
            isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        ):
            target = node.value
        if isinstance(target, ast.Name | ast.Attribute):
            names.add(target.id if isinstance(target, ast.Name) else target.attr)
    return names
