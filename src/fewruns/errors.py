"""The exceptions, and the wording that their messages share."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from types import ModuleType

_LONGEST_LIST = 24  # names; more would bury the message


class FewrunsError(Exception):
    """Base of every error that fewruns raises on purpose."""


class InputError(FewrunsError, ValueError):
    """An argument, a study file or a data file cannot be used as it is."""


class RunError(FewrunsError):
    """A run failed, or so many did that a study has no answer."""


class Unfinished(FewrunsError):
    """A study ended early and cleanly. Running it again goes on from there."""


def listing(names: Iterable[object]) -> str:
    """Join names with commas, and shorten a long list."""
    words = [str(name) for name in names]
    if len(words) > _LONGEST_LIST:
        words[_LONGEST_LIST:] = [f"and {len(words) - _LONGEST_LIST} more"]
    return ", ".join(words)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 run" and "1,000 runs"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence, after a blank, that offers the nearest known name; or nothing."""
    import difflib

    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    return f' Did you mean "{folded[nearest[0]]}"?' if nearest else ""


def check_choice(what: str, value: str, choices: Iterable[str]) -> None:
    """Refuse a value that is not among the choices."""
    known = list(choices)
    if value not in known:
        hint = did_you_mean(str(value), known)
        raise InputError(f'{what} is "{value}", but must be one of {listing(known)}.{hint}')


def import_extra(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the package {module}, which is not installed. "
            f'In the folder of the fewruns source, run: pip install ".[{extra}]"'
        ) from error
