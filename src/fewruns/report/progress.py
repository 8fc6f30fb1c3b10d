"""How far a study has come, and how long is left."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fewruns.campaign.campaign import Progress

_BAR = 24
_FIRST_LINE, _LONGEST_SILENCE = 2.0, 600.0  # seconds between the lines of a log, which grow further apart


class _Forecast:
    """The time left, at the pace since this driver began."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self._first: float | None = None

    def seconds_left(self, progress: Progress) -> float | None:
        """Return the forecast, once a run has ended."""
        self._first = progress.share or 0.0 if self._first is None else self._first
        if not (progress.share and progress.ended and self._first < progress.share < 1):
            return None
        done = (progress.share - self._first) * (1 + progress.under_way / progress.ended)
        return (time.monotonic() - self.began) * max(1 - self._first - done, 0) / done

    def line(self, progress: Progress) -> str:
        elapsed = time.monotonic() - self.began
        parts = [
            f"{progress.done}{f' of {progress.planned}' if progress.planned else ''} runs done",
            f"{progress.running} running",
        ]
        parts += [f"{progress.failed} failed"] if progress.failed else []
        parts.append(f"{_clock(elapsed)} so far")
        if (left := self.seconds_left(progress)) is not None:
            parts.append(f"about {_clock(left)} left")
        return ", ".join(parts)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min"
        if minutes >= 60
        else f"{minutes} min {rest} s"
        if minutes
        else f"{rest} s"
    )


@contextmanager
def progress_display(shown: bool) -> Iterator[Callable[[Progress], None]]:
    """Yield an observer that draws a bar on a terminal, and else writes a line to stderr now and then."""
    if not shown:
        yield lambda _: None
        return
    from rich.live import Live

    from fewruns.report.console import console, say, text

    target, forecast, next_at = console(stderr=True), _Forecast(), 0.0

    def observe(progress: Progress) -> None:
        nonlocal next_at
        line, elapsed = forecast.line(progress), time.monotonic() - forecast.began
        if target.is_terminal and elapsed >= next_at:
            filled = round(_BAR * min(progress.share or 0, 1))
            live.update(
                text("━" * filled, "green") + text("─" * (_BAR - filled), "dim") + text(f" {line}"),
                refresh=True,
            )
            next_at = elapsed + 0.1
        elif elapsed >= max(next_at, _FIRST_LINE) and not target.is_terminal:
            say(target, line)
            next_at = elapsed + min(max(elapsed / 2, _FIRST_LINE), _LONGEST_SILENCE)

    with Live(
        console=target, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    ) as live:
        yield observe
