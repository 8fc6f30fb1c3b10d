"""The steps of a long analysis, told to whoever shows its progress."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_subject: ContextVar[str] = ContextVar("subject", default="")


@contextmanager
def listening(listener: Callable[[str], None] | None) -> Iterator[None]:
    """Have each step described to a listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def has_listener() -> bool:
    """Say whether someone is told of the steps."""
    return _listener.get() is not None


@contextmanager
def working_on(subject: str) -> Iterator[None]:
    """Name what the steps inside are for."""
    token = _subject.set(f"{subject}: ")
    tell("started")
    try:
        yield
    finally:
        _subject.reset(token)


def tell(words: str) -> None:
    """Say what is being done now."""
    if (listener := _listener.get()) is not None:
        listener(_subject.get() + words)


def tracked(items: Collection[T], words: str, *, ends_early: bool = False) -> Iterator[T]:
    """Yield items, and tell how many are done, as in "3 of 20 figures drawn"."""
    for done, item in enumerate(items):
        if len(items) > 1:
            tell(f"{done} {words}" if ends_early else f"{done} of {len(items)} {words}")
        yield item
