"""A growing run under its stop rule."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from fewruns.files import write_json
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.stop import Decision, StopRule
from fewruns.traces.timeline import Trace

_FIRST_CHECK = 8  # rows
_LEAST_GROWTH, _MOST_GROWTH = 0.015, 0.1  # of a run between two checks
_REPORT_EVERY = 1.0  # seconds


class Monitor:
    """Checks at lengths that depend on the trace alone, so a run ends at the same sample however it is timed.

    `earlier` are the estimates of the point's other replicas. The latest estimates go to the file `report`.
    """

    def __init__(
        self, rule: StopRule, earlier: Sequence[Mapping[str, MeanEstimate]] = (), report: Path | None = None
    ) -> None:
        self.rule, self._earlier, self._report = rule, earlier, report
        spent = sum(max(estimate.length for estimate in replica.values()) for replica in earlier)
        self._cap = math.inf if rule.max_time is None else rule.max_time - spent
        self._next_rows = 2.0
        self._last_time = math.inf
        self._reported = time.monotonic() - _REPORT_EVERY / 2
        self.decision: Decision | None = None
        self.rows = 0  # at the latest check

    def due(self, rows: int, now: float) -> bool:
        """Say whether a run of so many rows, the last at time `now`, needs a check."""
        return rows >= self._next_rows or now >= self._last_time

    def is_at_cap(self, traces: Mapping[str, Trace]) -> bool:
        """Say whether any trace has come to `max_time`."""
        return any(trace.length >= self._cap for trace in traces.values())

    def check(self, traces: Mapping[str, Trace]) -> bool:
        """Judge the traces as they are, and say whether to stop."""
        self.decision = decision = self.rule.decide(traces, self._earlier)
        longest = max(traces.values(), key=lambda trace: trace.length)
        self.rows = rows = min(map(len, traces.values()))
        growth = decision.remaining / (3 * longest.length) if longest.length else 0
        self._next_rows = max(
            rows + 1, _FIRST_CHECK, math.ceil(rows * (1 + min(max(growth, _LEAST_GROWTH), _MOST_GROWTH)))
        )
        if self.rule.method == "paper":
            self._next_rows = rows + self.rule.check_every - rows % self.rule.check_every
        self._last_time = longest.time_at(-1) + (self._cap - longest.length) * (1 - 1e-9)
        self._tell(decision, longest.length)
        return decision.stop

    def first_stop(self, traces: Mapping[str, Trace]) -> dict[str, Trace] | None:
        """Make the checks that are due, and return the traces as they were at the first stop."""
        shortest = min(traces.values(), key=len)
        if (
            max(map(len, traces.values())) > 1.25 * len(shortest) + _FIRST_CHECK
        ):  # they are sampled differently
            due = self.due(len(shortest), max(trace.time_at(-1) for trace in traces.values()))
            return dict(traces) if due and self.check(traces) else None
        checked = 0
        while (
            checked
            < (rows := int(min(self._next_rows, shortest.row_at(self._last_time) + 1)))
            <= len(shortest)
        ):
            beginnings = {name: trace[:rows] for name, trace in traces.items()}
            if self.check(beginnings):
                return beginnings
            checked = rows
        return None

    def _tell(self, decision: Decision, length: float) -> None:
        if self._report is None or time.monotonic() < self._reported + _REPORT_EVERY:
            return
        self._reported = time.monotonic()
        outputs = {
            name: {"value": e.mean, "sem": e.sem}
            for name, e in decision.estimates.items()
            if math.isfinite(e.sem)
        }
        with contextlib.suppress(OSError):  # a run must not fail for the sake of a display
            write_json(self._report, {"outputs": outputs, "simulated_time": length}, durable=False)
