"""How long a restart may run without adding to its traces."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from fewruns.campaign.model import length_of
from fewruns.traces.timeline import Trace

_SILENCES = 3.0  # a restart may always be silent this many times as long as the run has been before …
_SILENCES_ASTRAY = 1.5  # … or this many, if a new file holds what looks like its trace
_SHORTEST, _LONGEST = 3.0, 600.0  # seconds; otherwise it gets as long as the run has taken, within these


class Watchdog:
    """Follows the growth of one launch's traces.

    `notes` tell of the launches before: the seconds that they `spent`, and the longest `silence` in them.
    """

    def __init__(self, notes: Mapping[str, Any], before: Mapping[str, Trace], max_time: float | None) -> None:
        self._spent, self._silence_before = notes.get("spent", 0.0), notes.get("silence", 0.0)
        self._before, self._shape, self._changed_at = before, _shape_of(before), 0.0
        self._silence = self._silence_before
        length = length_of(before)
        self._to_the_cap = self._spent * ((max_time or math.inf) - length) / length if length else math.inf
        self.has_grown = False
        self.fell_back = False  # it has written its traces from their beginning again

    def see(self, traces: Mapping[str, Trace], seconds: float) -> None:
        """Take in a look at the traces, so many seconds into the launch."""
        self._silence = max(self._silence, seconds - self._changed_at)
        if traces and (shape := _shape_of({**self._before, **traces})) != self._shape:
            self._shape, self._changed_at, self.has_grown = shape, seconds, True
            self.fell_back |= length_of({**self._before, **traces}) < length_of(self._before) / 2

    def is_overdue(self, seconds: float, *, astray: bool) -> bool:
        """Say whether a restart that has added nothing so far is to be ended."""
        if astray:
            return bool(seconds > _SILENCES_ASTRAY * self._silence_before)
        allowed = max(
            _SILENCES * self._silence_before, min(self._spent, _LONGEST, self._to_the_cap), _SHORTEST
        )
        return bool(seconds > allowed)

    def notes(self, seconds: float) -> dict[str, float]:
        """Return the notes for the launch after this one, which has lasted so long."""
        silence = self._silence if self.has_grown else max(self._silence, seconds)
        return {"spent": self._spent + seconds, "silence": silence}


def _shape_of(traces: Mapping[str, Trace]) -> dict[str, tuple[int, float]]:
    return {name: (len(trace), trace.time_at(-1)) for name, trace in traces.items()}
