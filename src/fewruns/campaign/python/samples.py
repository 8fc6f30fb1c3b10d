"""The samples that a generator yields, gathered into traces and kept safe from a kill."""

from __future__ import annotations

import contextlib
import json
import time
from array import array
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import as_floats
from fewruns.campaign.outputs import BlewUp
from fewruns.errors import InputError, RunError, listing
from fewruns.traces.timeline import NotFinite, Trace, clean

_MOST_ROWS = 100_000_000


class Samples:
    """Columns that grow. New rows are added to the file `journal` whenever `every` seconds have passed."""

    def __init__(self, journal: Path, every: float) -> None:
        self._journal, self._every = journal, every
        self._columns: dict[str, array[float]] = {}
        self._saved, self._saved_at = 0, time.monotonic()
        self.rows = 0

    def restore(self) -> None:
        """Begin with what an earlier run left in the journal."""
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            with contextlib.suppress(ValueError):  # a kill cut it short, and its rows are a gap in the trace
                if isinstance(rows := json.loads(line), dict) and all(map(np.ndim, rows.values())) and rows:
                    self._extend(rows)
        self._saved = self.rows

    @property
    def now(self) -> float:
        """The time of the last row."""
        return self._columns["time"][-1] if self.rows and "time" in self._columns else self.rows - 1

    @property
    def length(self) -> float:
        """The time that the rows cover, whether or not their values are finite."""
        clock = np.array(self._columns["time"][: self.rows]) if "time" in self._columns else None
        return float(np.nan_to_num(Trace(np.empty(self.rows), clock).length, posinf=0))

    @property
    def journalled(self) -> bool:
        """Whether the run has lasted long enough to be written down."""
        return self._saved > 0 and self._every > 0

    def repeats_start(self, yielded: Any) -> bool:
        """Say whether these samples are the first ones over again."""
        row = {name: np.ravel(values)[:1].tolist() for name, values in _named(yielded).items()}
        keys = ["time"] if "time" in self._columns else list(self._columns)
        return bool(self.rows) and all(row.get(key) == self._columns[key][:1].tolist() for key in keys)

    def add(self, yielded: Any) -> None:
        """Take one sample, or arrays of several."""
        self._extend(_named(yielded))
        if time.monotonic() - self._saved_at >= self._every:
            self.save()

    def _extend(self, named: Mapping[str, Any]) -> None:
        if not self._columns:
            self._columns = {name: array("d") for name in named}
        if named.keys() != self._columns.keys():
            raise RunError(
                f"it yielded {listing(self._columns)} at first, and then {listing(named)}. "
                "Yield the same outputs each time."
            )
        for name, values in named.items():
            if isinstance(values, float):
                self._columns[name].append(values)
            else:
                self._columns[name].frombytes(_flat(name, values))
        lengths = set(map(len, self._columns.values()))
        if len(lengths) != 1:
            raise RunError(
                f"it yielded different numbers of samples for {listing(named)}. Each needs one for each time."
            )
        self.rows = lengths.pop()
        if self.rows > _MOST_ROWS:
            raise RunError(f"it yielded over {_MOST_ROWS:,} samples. Yield fewer, or lower max_time.")

    def save(self) -> None:
        """Add the new rows to the journal."""
        if self.rows > self._saved:
            with self._journal.open("a") as file:
                file.write(
                    "\n"
                    + json.dumps(
                        {name: column[self._saved :].tolist() for name, column in self._columns.items()}
                    )
                )
        self._saved, self._saved_at = self.rows, time.monotonic()

    def traces(self) -> dict[str, Trace]:
        """Return the clean traces so far."""
        columns = {name: np.array(column) for name, column in self._columns.items()} if self.rows else {}
        clock = columns.pop("time", None)
        if self.rows and not columns:
            raise RunError("it yielded a time, but no output.")
        return {name: checked_trace(name, values, clock) for name, values in columns.items()}


def checked_trace(name: str, values: object, clock: object) -> Trace:
    """Return a model's trace, or fail its run."""
    try:
        return clean(values, clock)
    except InputError as error:
        raise (BlewUp if isinstance(error, NotFinite) else RunError)(f'in "{name}", {error}') from error


def _named(yielded: Any) -> Mapping[str, Any]:
    return yielded if isinstance(yielded, Mapping) else {"y": yielded}


def _flat(name: str, values: object) -> bytes:
    try:
        samples = as_floats(values, f'"{name}"')
    except InputError as error:
        raise RunError(str(error)) from error
    if samples.ndim > 1:
        raise RunError(
            f'it yielded "{name}" in shape {samples.shape}. '
            "Yield each point of a profile under a name of its own."
        )
    return samples.tobytes()
