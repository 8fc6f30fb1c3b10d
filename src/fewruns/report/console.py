"""The terminal. Users' names and text are shown as they are, and never taken for markup."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FILE_WIDTH = 200  # so that a job's log has whole rows


def console(*, stderr: bool = False) -> Console:
    """Return a console for results, or for progress and errors."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, width=None if is_terminal else _FILE_WIDTH
    )


def printable(words: str) -> str:
    """Return text without control characters, but for tabs and the ends of lines."""
    return _CONTROL.sub("?", words)


def text(words: object, style: str = "") -> Text:
    """Return text that is neither markup nor a command to the terminal."""
    return Text(printable(str(words)), style=style)


def say(target: Console, words: object, style: str = "") -> None:
    """Print a paragraph. In a file it stays on one line, so that it can be searched."""
    target.print(text(words, style), soft_wrap=not target.is_terminal)


def grid(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: Iterable[int] = (0,)) -> Table:
    """Return a table whose columns are set to the right, but for those in `left`."""
    table, left = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim"), set(left)
    for index, header in enumerate(headers):
        table.add_column(text(header), justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return table


def rounded(number: float) -> str:
    """Return a number to two digits."""
    return format(float(f"{number:.2g}"), ",.12g")


def with_error(value: float, error: float | None) -> str:
    """Return a value and its error, to two digits of the error."""
    if not error or not math.isfinite(error):
        return f"{value:.6g}" + ("" if error is None else f" ± {error:g}")
    last = math.floor(math.log10(error)) - 1
    leading = math.floor(math.log10(max(abs(value), error)))
    if -4 <= leading < 7 and last > -12:
        return f"{round(value, -last):.{max(-last, 0)}f} ± {round(error, -last):.{max(-last, 0)}f}"
    return f"{value:.{min(leading - last, 15)}e} ± {error:.1e}"
