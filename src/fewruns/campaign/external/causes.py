"""Why a program failed, in the words of its own logs."""

from __future__ import annotations

import contextlib
import re
import signal
from collections.abc import Iterable
from pathlib import Path

_TAIL = 1 << 16  # bytes
_LONGEST, _MOST_LINES = 400, 4
# Likeliest first: the numbered errors of GROMACS's preprocessor, a fatal error, and any other.
_MARKS = [
    re.compile(each)
    for each in (r"^ERROR \d+ \[", r"(?i)\bfatal (io )?error", r"(?i:\berror\b)|\wError\b|Exception\b")
]
_BOILERPLATE = re.compile(
    r"https?://|^srun: |MPI_A(BORT|bort)|errorcode|^(\[\d+\] )?#\d+ |^For more information|^raise "
)
_AFTER_THE_CAUSE = re.compile(r"^(From |FOAM (parallel run )?(exiting|aborting)|-{5}|For more information)")
_HEADING = re.compile(r":$|FATAL (IO )?ERROR")
_RANK = re.compile(r"^\[\d+\]")


def exit_reason(status: tuple[int, bool] | None, logs: Iterable[Path], who: str = "it") -> str:
    """Say how a program ended, and quote the lines of its logs that name the cause."""
    code = 128 + signal.SIGKILL if status is None else status[0]
    names = {128 + number: number.name for number in signal.Signals}
    how = f"{who} exited with status {code}" + (f" ({names[code]})" if code in names else "")
    return f"{how}: {words}" if (words := last_words(logs)) else f"{how}."


def last_words(logs: Iterable[Path]) -> str:
    """Return the lines that name an error in the first log that has any; or else a log's last line."""
    tails = [lines for path in logs if any(lines := _tail(path))]
    for mark in _MARKS:
        for lines in tails:
            found = [
                at for at, line in enumerate(lines) if mark.search(line) and not _BOILERPLATE.search(line)
            ]
            if found:
                return _quoted(lines, found[0 if mark is _MARKS[0] else -1])[:_LONGEST]
    plain = (line for lines in tails for line in reversed(lines) if re.search(r"\w", line))
    return next(plain, "")[:_LONGEST]


def _tail(path: Path) -> list[str]:
    with contextlib.suppress(OSError), path.open("rb") as log:
        log.seek(max(log.seek(0, 2) - _TAIL, 0))
        if b"\0" not in (content := log.read()):
            return [_RANK.sub("", line).strip() for line in content.decode(errors="replace").splitlines()]
    return []


def _quoted(lines: list[str], at: int) -> str:
    """Return a line and, if it is only a heading, the paragraph under it."""
    words = [lines[at].removeprefix("--> ")]
    for line in lines[at + 1 :] if _HEADING.search(lines[at]) else ():
        if _AFTER_THE_CAUSE.match(line) or len(words) > _MOST_LINES or (not line and len(words) > 1):
            break
        words += [line] * bool(line)
    return " ".join(words)
