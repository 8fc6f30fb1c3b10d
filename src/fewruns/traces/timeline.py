"""A trace as it really comes, with restarts and uneven steps, made ready for averaging."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewruns.arrays import Array, as_floats
from fewruns.errors import InputError

_EVEN = 1e-6  # steps that differ by less than this share count as equal
_TELLING = 8  # samples that agree by more than chance
_GAP = 20  # a step this many times longer than both its neighbours is missing data, not a long sample


class NotFinite(InputError):
    """A trace has NaN or infinity, first in `row`."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True, eq=False)
class Trace:
    """Finite values against strictly increasing time. Without `time`, they are counted from 0.

    `replaced` counts the rows that gave way to later ones, where time jumped back.
    """

    values: Array
    time: Array | None = None
    replaced: int = 0

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Trace:
        return Trace(self.values[rows], None if self.time is None else self.time[rows])

    def time_at(self, row: int) -> float:
        """Return the time of a row."""
        return float(range(len(self))[row] if self.time is None else self.time[row])

    def row_at(self, time: float) -> int:
        """Return the first row at or after a time."""
        if self.time is None:
            return int(np.clip(np.ceil(time), 0, len(self)))
        return int(np.searchsorted(self.time, time))

    @property
    def length(self) -> float:
        """The time simulated. A first sample one step after zero has cost that step."""
        if self.time is None or not len(self):
            return float(len(self))
        first, last = self.time_at(0), self.time_at(-1)
        from_zero = len(self) > 1 and 0 < first <= 1.5 * (self.time_at(1) - first)
        return last if from_zero else last - first


def clean(values: object, time: object = None) -> Trace:
    """Check a trace. Where time jumps back, as after a restart, the later rows replace the overlap."""
    samples = as_floats(values, "the trace")
    if samples.ndim == 2 and samples.shape[1] == 1:
        samples = samples[:, 0]
    if samples.ndim != 1 or not samples.size:
        raise InputError(f"a trace is one row of numbers, at least one, but this has shape {samples.shape}.")
    clock = None if time is None else as_floats(time, "time")
    kept: Array | slice = slice(None)
    if clock is not None:
        if clock.shape != samples.shape:
            raise InputError(f"time has shape {clock.shape}, but the trace has {len(samples)} values.")
        _check_finite(clock, kept, "time", "")
        if not (clock[1:] > clock[:-1]).all():
            kept = _latest_rows(clock)
    _check_finite(samples, kept, "the trace", " The run blew up there, or left no value.", clock)
    left = samples[kept]
    return Trace(left, None if clock is None else clock[kept], len(samples) - len(left))


def continued(earlier: Trace, later: Trace) -> Trace:
    """Return a trace after a restart, whether its file was added to or begun anew."""
    if earlier.time is None or later.time is None:
        return Trace(np.append(earlier.values[: _joint(earlier, later)], later.values))
    kept = earlier[: earlier.row_at(later.time_at(0))]
    return Trace(
        np.append(kept.values, later.values),
        np.append(earlier.time[: len(kept)], later.time),
        earlier.replaced + later.replaced + len(earlier) - len(kept),
    )


def overlap_agrees(one: Trace, other: Trace) -> bool:
    """Say whether two traces share some times and have the same values there, as two readings of one do."""
    if one.time is None or other.time is None:
        return one.time is other.time and _joint(one, other) < len(one)
    _, here, there = np.intersect1d(one.time, other.time, assume_unique=True, return_indices=True)
    return len(here) >= _TELLING and np.array_equal(one.values[here], other.values[there])


def _joint(earlier: Trace, later: Trace) -> int:
    """Return the row of a trace without times at which a later one begins; its length, if at none."""
    rows = np.arange(len(earlier) - len(head := later.values[:_TELLING]) + 1)
    for offset, value in enumerate(head):
        rows = rows[earlier.values[rows + offset] == value]
    return int(rows[0]) if len(rows) else len(earlier)


def _latest_rows(time: Array) -> Array:
    kept = np.append(time[:-1] < np.minimum.accumulate(time[:0:-1])[::-1], True)
    repeats = np.count_nonzero(time[1:] == time[:-1])
    falls = np.count_nonzero(time[1:] < time[:-1])
    if len(time) > 4 and max(repeats, falls) > len(time) / 4:
        raise InputError(
            f"time {'repeats' if repeats > falls else 'falls'} in {max(repeats, falls)} of {len(time)} rows, "
            "which is too often for restarts. Give a time that increases from row to row, or none."
        )
    return kept


def _check_finite(
    column: Array, kept: Array | slice, what: str, cause: str, time: Array | None = None
) -> None:
    if not np.isfinite(column[kept]).all():
        rows = np.arange(len(column))[kept]
        row = int(rows[np.argmin(np.isfinite(column[rows]))])
        when = "" if time is None else f", at time {time[row]:g}"
        raise NotFinite(f"{what} is {column[row]} in row {row} (counted from 0){when}.{cause}", row)


class Averager:
    """Time-weighted means of any stretch of a trace, after one pass over it.

    Means are of (value − `centre`) / `scale`, so that no magnitude overflows or loses digits.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        values = trace.values
        self.centre = float(values[-1])
        self.scale = max(float(values.max()) - self.centre, self.centre - float(values.min())) or 1.0
        self.step = 1.0 if trace.time is None else float(np.ptp(trace.time[[0, -1]])) / max(len(trace) - 1, 1)
        self._weights = _weights(trace.time, self.step)
        self._edges = None if self._weights is None else np.append(0, np.cumsum(self._weights))
        # Summed from the end, so that a huge early value cannot round away what follows it.
        self._sums = np.zeros(len(values) + 1)
        terms = self._sums[:-1]
        np.subtract(values, self.centre, out=terms)
        terms /= self.scale
        if self._weights is not None:
            terms *= self._weights
        np.cumsum(terms[::-1], out=terms[::-1])

    def _edge(self, row: int) -> float:
        return float(row if self._edges is None else self._edges[row])

    def duration(self, first: int) -> float:
        """Return the time that the rows from `first` on stand for."""
        return self.step * (self._edge(len(self.trace)) - self._edge(first))

    def row(self, share: float) -> int:
        """Return the row that begins at this share of the whole duration."""
        position = share * self._edge(len(self.trace))
        row = (
            np.ceil(position - 1e-6) if self._edges is None else np.searchsorted(self._edges, position - 1e-6)
        )
        return min(int(row), len(self.trace) - 1)

    def batches(self, first: int, most: int) -> Array:
        """Return the means of at most `most` equal durations that cover the rows from `first` on."""
        size = len(self.trace)
        count = min(most, size - first)
        width = (self._edge(size) - self._edge(first)) / count
        edges = self._edge(first) + width * np.arange(count + 1)
        if self._edges is None:
            rows = np.minimum(edges.astype(int), size - 1)
            sums = self._sums[rows] + (edges - rows) * (self._sums[rows + 1] - self._sums[rows])
        else:
            sums = np.interp(edges, self._edges, self._sums)
        return np.asarray((sums[:-1] - sums[1:]) / width)

    def moments(self, first: int) -> tuple[float, float]:
        """Return the mean and deviation of the rows from `first` on, in the trace's own units."""
        mean = self.centre + self.scale * float(self.batches(first, 1)[0])
        squares = self.trace.values[first:] - mean
        squares /= self.scale
        squares *= squares
        weights = None if self._weights is None else self._weights[first:]
        return mean, self.scale * float(np.sqrt(np.average(squares, weights=weights)))


def _weights(time: Array | None, mean_step: float) -> Array | None:
    """Return the time that each sample stands for, in mean steps; None where all are equal."""
    if time is None or len(time) < 3:
        return None
    steps = np.diff(time)
    if np.ptp(steps) <= _EVEN * mean_step:
        return None
    steps = np.pad(steps / mean_step, 1, mode="reflect")
    neighbour = np.maximum(steps[:-2], steps[2:])
    np.copyto(steps[1:-1], neighbour, where=steps[1:-1] > _GAP * neighbour)
    steps[0], steps[-1] = steps[1], steps[-2]
    return np.asarray((steps[:-1] + steps[1:]) / 2)
