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
from fewruns.tables.cells import guarded
from fewruns.tables.decimals import Decimals
from fewruns.tables.decoding import read_text
from fewruns.tables.dialect import AS_FOUND, BLANKS, Dialect, split
from fewruns.tables.header import words_of
from fewruns.tables.layout import find_layout
from fewruns.tables.reading import head_of, is_text, read_table
from fewruns.tables.table import Account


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
                else {
                    name + "".join(f"[{i}]" for i in at): values[:, *at]
                    for at in np.ndindex(values.shape[1:])
                }
            )
        return columns


def predict_table(
    saved: Path, path: Path, level: float, dialect: Dialect = AS_FOUND
) -> tuple[Predictions, Account]:
    """Predict at each row of a table, whose columns are matched by name. Also say how it was read."""
    surrogate = load(saved)
    keys = {
        words_of(name) if name in surrogate.inputs.choices else name: name
        for name in surrogate.inputs.varying_names
    }
    table = read_table(path, lambda header: {key: header.find(name) for key, name in keys.items()}, dialect)
    columns = {name: table.columns[key] for key, name in keys.items()}
    for name, column in columns.items():
        if column.dtype == float and not np.isfinite(column).all():
            raise InputError(
                f'{table.place(int(np.isfinite(column).argmin()))} of {path} has no value for "{name}".'
            )
    x = surrogate.inputs.points(columns)
    return Predictions(
        columns, surrogate.predict(x), *surrogate.interval(x, level=level), surrogate.outside(x)
    ), table.account


def rows_like(path: Path, columns: Mapping[str, Sequence[float]], dialect: Dialect) -> str:
    """Return rows in a table's own column order, delimiter and decimal mark, with other cells blank."""
    text = read_text(path) if path.is_file() and is_text(head_of(path)) else ""
    layout = find_layout(text + "\n", str(path), dialect.delimiter)
    if layout is None:
        raise InputError(f"{path} is no text table, so no rows can be appended to it.")
    decimals = Decimals(dialect.decimal, layout.delimiter)
    decimals.learn(
        cell for line in text.split("\n")[layout.first :][:200] for cell in split(line, layout.delimiter)
    )
    mark = decimals.mark or ("," if layout.delimiter == ";" else ".")

    def cell(value: Any) -> str:
        text = guarded(value) if isinstance(value, str) else repr(value).replace(".", mark)
        return '"' + text.replace('"', '""') + '"' if layout.delimiter in text or '"' in text else text

    places = {at: name for name in columns for at in layout.header.find(name)}
    blank = "nan" if layout.delimiter == BLANKS else ""
    lines = [
        layout.delimiter.join(
            cell(columns[places[at]][row]) if at in places else blank for at in range(layout.header.width)
        )
        for row in range(len(next(iter(columns.values()))))
    ]
    return "\n".join([*([] if text.endswith("\n") else [""]), *lines, ""])
