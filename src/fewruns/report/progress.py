"""How far a study has come, and how long is left."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from fewruns.campaign.campaign import Progress
from fewruns.steps import has_listener, listening

_BAR = 24
_FIRST_LINE, _LONGEST_SILENCE = 2.0, 600.0  # seconds between the lines of a log, which grow further apart


class _Forecast:
    """The time left, at the pace since this driver began."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self._first = 0.0

    def see(self, progress: Progress) -> None:
        """Note what an earlier driver had done."""
        self._first = self._first if progress.lasted else progress.share or 0.0

    def seconds_left(self, progress: Progress) -> float | None:
        """Return the forecast, once a run has ended."""
        if not (progress.share and progress.lasted and self._first < progress.share < 1):
            return None
        now, lasted = time.monotonic(), np.array(progress.lasted)
        ages = now - np.array(progress.began)
        # The quick runs end first, so those that have run longer count towards the usual time too.
        lasted = np.append(lasted, ages[ages > lasted.mean()])
        under_way = np.minimum(ages / lasted.mean(), 1).sum()
        done = (progress.share - self._first) * (1 + under_way / len(progress.lasted))
        # However many the workers are, the slowest of the runs under way must be waited for.
        slowest = np.quantile(lasted, len(ages) / (len(ages) + 1)) - np.min(ages, initial=np.inf)
        return float(max((now - self.began) * (1 - self._first - done) / done, slowest, 0))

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
        forecast.see(progress)
        elapsed = time.monotonic() - forecast.began
        if target.is_terminal and elapsed >= next_at:
            filled = round(_BAR * min(progress.share or 0, 1))
            live.update(
                text("━" * filled, "green")
                + text("─" * (_BAR - filled), "dim")
                + text(f" {forecast.line(progress)}"),
                refresh=True,
            )
            next_at = elapsed + 0.1
        elif elapsed >= max(next_at, _FIRST_LINE) and not target.is_terminal:
            say(target, forecast.line(progress))
            next_at = elapsed + min(max(elapsed / 2, _FIRST_LINE), _LONGEST_SILENCE)

    with Live(
        console=target, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    ) as live:
        yield observe


@contextmanager
def steps_display(shown: bool | None) -> Iterator[None]:
    """Write a line to stderr now and then, once an analysis has taken a while.

    With None, that is done on a terminal, or as whoever called has arranged it.
    """
    if shown is None and (has_listener() or not sys.stderr.isatty()):
        yield
        return
    began, next_at = 0.0, _FIRST_LINE

    def listen(words: str) -> None:
        nonlocal began, next_at
        began = began or time.monotonic()
        if (elapsed := time.monotonic() - began) >= next_at:
            from fewruns.report.console import console, say

            say(console(stderr=True), f"Analysis, {_clock(elapsed)} so far. {words}.", "dim")
            next_at = elapsed + min(max(elapsed / 2, _FIRST_LINE), _LONGEST_SILENCE)

    with listening(None if shown is False else listen):
        yield
