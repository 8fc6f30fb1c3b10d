"""Calling a user's function with the inputs by keyword."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.campaign.python.reference import resolve
from fewruns.errors import InputError, did_you_mean, listing


class Signature:
    """The keywords that a function takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        target = resolve(function)
        self.name = getattr(target, "__name__", type(target).__name__)
        try:
            parameters = list(inspect.signature(target).parameters.values())
        except (TypeError, ValueError) as error:
            raise InputError(f"{target!r} must be a function that takes the inputs by keyword.") from error
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        self._required = [
            p.name
            for p in parameters
            if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        ]

    def check(self, inputs: Collection[str], *, takes_all: bool) -> None:
        """Refuse a parameter that is no input and, with `takes_all`, an input that is no parameter."""
        for name in inputs if takes_all and not self.takes_any else ():
            if name not in self.names:
                raise InputError(
                    f'{self.name}() does not take the input "{name}"; '
                    f"it takes {listing(self.names) or 'nothing'}."
                    f"{did_you_mean(name, set(self.names) - set(inputs))} Give each input a parameter of its "
                    "name."
                )
        for name in self._required:
            if name not in (*inputs, "seed", "folder"):
                raise InputError(
                    f'{self.name}() needs "{name}", which is not an input.{did_you_mean(name, inputs)} Add '
                    "it to the inputs; a plain number makes a constant."
                )

    def keywords(self, arguments: Mapping[str, Any], seed: int, folder: Path) -> dict[str, Any]:
        """Return the keywords of one call. Only a function that names `seed` and `folder` gets them."""
        keywords = {
            k: np.array(v) if isinstance(v, list) else v
            for k, v in arguments.items()
            if self.takes_any or k in self.names
        }
        return keywords | {
            key: value for key, value in (("seed", seed), ("folder", folder)) if key in self.names
        }
