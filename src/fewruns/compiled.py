"""Numba with the options that all hot loops share. It is slow to import, so import it on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# All of LLVM's fast-math flags but those that assume away NaN and infinity.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def compiled(function: Function) -> Function:
    """Compile a function on its first call, and keep the machine code on disk where that is possible."""
    kernel = numba.njit(function, fastmath=_FAST_MATH, error_model="numpy", nogil=True)
    try:
        kernel.enable_caching()
    except RuntimeError:  # Neither the install nor the home folder is writable: compile in each process.
        return cast(Function, kernel)
    return cast(Function, kernel)
