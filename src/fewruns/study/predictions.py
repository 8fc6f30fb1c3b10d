"""A saved surrogate and a user's table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.surrogates.loading import load
from fewruns.tables.follower import read_text
from fewruns.tables.layout import BLANKS, find_layout
from fewruns.tables.reading import is_text, named, read_table


@dataclass(frozen=True)
class Predictions:
    """For each row: its inputs, the mean response with its interval, and whether it lies outside the runs."""

    inputs: Mapping[str, Array]
    mean: Array
    low: Array
    high: Array
    outside: Array

    def columns(self) -> dict[str, Any]:
        """Return flat columns."""
        columns = dict(self.inputs)
        for name in ("mean", "low", "high", "outside"):
            values = getattr(self, name)
            name = f"predicted_{name}" if name in columns else name
            columns |= (
                {name: values}
                if values.ndim == 1
                else {f"{name}[{i}]": column for i, column in enumerate(values.T)}
            )
        return columns


def predict_table(saved: Path, path: Path, level: float) -> Predictions:
    """Predict at each row of a table, whose columns are matched by name."""
    surrogate = load(saved)
    table = read_table(path, named(surrogate.inputs.varying_names))
    for name, column in table.columns.items():
        if not np.isfinite(column).all():
            raise InputError(
                f'line {table.line(int(np.isfinite(column).argmin()))} of {path} has no value for "{name}".'
            )
    x = surrogate.inputs.points(table.columns)
    return Predictions(
        table.columns, surrogate.predict(x), *surrogate.interval(x, level=level), surrogate.outside(x)
    )


def rows_like(path: Path, columns: Mapping[str, Sequence[float]]) -> str:
    """Return rows in a table's own column order, delimiter and decimal mark, with other cells blank."""
    text = read_text(path) if path.is_file() and is_text(path) else ""
    layout = find_layout(text.split("\n"), str(path))
    if layout is None:
        raise InputError(f"{path} is no text table, so no rows can be appended to it.")
    places = {at: name for name in columns for at in layout.header.find(name)}
    blank = "nan" if layout.delimiter == BLANKS else ""
    lines = [
        layout.delimiter.join(
            repr(columns[places[at]][row]).replace(".", layout.decimal) if at in places else blank
            for at in range(layout.header.width)
        )
        for row in range(len(next(iter(columns.values()))))
    ]
    return "\n".join([*([] if text.endswith("\n") else [""]), *lines, ""])
