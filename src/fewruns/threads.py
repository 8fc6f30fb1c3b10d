"""BLAS held to one thread where more only get in each other's way."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

_SHARED = 1500  # rows from which a factorisation gains from more threads


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def threads_for(rows: int) -> AbstractContextManager[Any]:
    """Return a context for work on matrices of this size.

    NumPy's and SciPy's thread pools spin against each other, and against a study's workers.
    """
    return nullcontext() if rows >= _SHARED else _controller().limit(limits=1, user_api="blas")
