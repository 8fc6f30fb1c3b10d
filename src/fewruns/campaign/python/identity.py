"""What a Python function computes, as digests: its code, and the user's code and constants that it refers to.

Comments, docstrings, layout and the place of the files do not count. Nor do installed libraries.
"""

from __future__ import annotations

import ast
import functools
import inspect
import os
import sys
import textwrap
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from fewruns.campaign.digests import digest
from fewruns.campaign.python.reference import is_users_file, resolve

_CHANGING_METHODS = {"append", "add", "extend", "update", "setdefault", "insert", "pop", "clear"}
_DEEPEST = 8


def code_identity(function: Callable[..., Any], role: str) -> dict[str, str]:
    """Return a digest of the function under its `role`, and of each name that it depends on."""
    walk = _Walk()
    return {
        role: digest(walk.describe(resolve(function), 0, root=True)),
        **{f"{name} (used by {role})": value for name, value in walk.found.items()},
    }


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
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self._visited: set[int] = set()

    def describe(self, thing: Any, depth: int, *, root: bool = False) -> Any:
        if (
            isinstance(thing, os.PathLike)
            or (isinstance(thing, str) and thing.startswith("/"))
            or depth > _DEEPEST
        ):
            return None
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
                    described = self.describe(each, 0 if callable(each) else depth)
                    self.found[key] = digest(self.found.get(key), described)
        compiled = [
            (code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, int | float | str)])
            for code in codes
        ]
        return ast.unparse(tree) if tree else compiled, self.describe(
            (function.__defaults__, function.__kwdefaults__), depth
        )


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
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree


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
