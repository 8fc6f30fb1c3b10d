"""Arithmetic on named numbers and vectors. Its text is parsed, and never run as code.

Python's own parser gives the tree. The general sandboxes (asteval, simpleeval) allow strings, containers and
whole numbers of any size, which a formula has no use for, and none lists the names that a text needs.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewruns.errors import InputError, did_you_mean, listing

Values = Mapping[str, Any]

_LONGEST = 2000  # characters
_ELEMENTWISE = (
    "sqrt",
    "exp",
    "log",
    "log10",
    "abs",
    "sign",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "tanh",
)
# Each function for each number of arguments that it takes.
_FUNCTIONS: dict[str, dict[int, Callable[..., Any]]] = {
    **{name: {1: getattr(np, name)} for name in _ELEMENTWISE},
    "atan2": {2: np.atan2},
    "hypot": {2: np.hypot},
    "sum": {1: np.sum},
    "mean": {1: np.mean},
    "min": {1: np.min} | dict.fromkeys(range(2, 17), lambda *each: functools.reduce(np.minimum, each)),
    "max": {1: np.max} | dict.fromkeys(range(2, 17), lambda *each: functools.reduce(np.maximum, each)),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# Names are set apart first, since Python would refuse `lambda`, and take µ for μ.
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*)")


class Expression:
    """Call it with the values of its `names`. A name that is not one word goes between backticks."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > _LONGEST:
            raise InputError(f"a formula must be text of up to {_LONGEST:,} characters.")
        self.text, self._words = text, [match[1] or match[2] for match in _NAME.finditer(text)]
        self.names: set[str] = set()
        numbers = iter(range(len(self._words)))
        masked = _NAME.sub(lambda _: f"_{next(numbers)}", " ".join(text.splitlines()))
        try:
            self._evaluate = self._compiled(ast.parse(masked.strip(), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            raise self._refusal(
                "cannot be read. Check its brackets, and write each product with *."
            ) from error

    def __call__(self, values: Values) -> Any:
        with np.errstate(all="ignore"):
            return self._evaluate(values)

    def _refusal(self, fault: str) -> InputError:
        return InputError(f'the formula "{self.text}" {fault}')

    def _compiled(self, node: ast.expr) -> Callable[[Values], Any]:
        match node:
            case ast.Constant(value=int() | float() as given):
                number = np.float64(given)
                return lambda _: number
            case ast.Name(id=mask):
                self.names.add(name := self._words[int(mask[1:])])
                return lambda values: values[name]
            case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
                return self._call(_OPERATORS[type(operator)], [operand])
            case ast.BinOp(op=operator, left=left, right=right) if type(operator) in _OPERATORS:
                return self._call(_OPERATORS[type(operator)], [left, right])
            case ast.BinOp(op=ast.BitXor()):
                raise self._refusal("has a ^. Write a power as **.")
            case ast.Call(func=ast.Name(id=mask), args=arguments, keywords=[]):
                return self._call(self._function(self._words[int(mask[1:])], len(arguments)), arguments)
            case ast.Subscript(value=vector, slice=index):
                whole, at = self._compiled(vector), self._index(index)
                return lambda values: whole(values)[at]
        raise self._refusal("may hold only names, numbers, + - * / **, functions, and elements such as T[0].")

    def _call(self, function: Callable[..., Any], nodes: list[ast.expr]) -> Callable[[Values], Any]:
        arguments = [self._compiled(node) for node in nodes]
        return lambda values: function(*[each(values) for each in arguments])

    def _function(self, name: str, count: int) -> Callable[..., Any]:
        if name not in _FUNCTIONS:
            raise self._refusal(
                f'calls "{name}", but the functions are {listing(_FUNCTIONS)}.'
                f"{did_you_mean(name, _FUNCTIONS)}"
            )
        if count not in _FUNCTIONS[name]:
            raise self._refusal(f"gives {name} {count} arguments.")
        return _FUNCTIONS[name][count]

    def _index(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Tuple(elts=axes):
                return tuple(map(self._index, axes))
            case ast.Slice(lower=lower, upper=upper, step=None):
                return slice(self._index(lower), self._index(upper))
            case ast.Constant(value=int(at)):
                return at
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(at))):
                return -at
        raise self._refusal("must pick elements by whole numbers, as T[0], T[-1], T[2:5] and T[:, 0] do.")
