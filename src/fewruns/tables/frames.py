"""Tables whose columns have names and types already: a DataFrame, a dict of columns, or a Parquet file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import as_floats
from fewruns.errors import InputError, import_extra
from fewruns.tables.cells import as_text, is_word
from fewruns.tables.header import Choice, Header
from fewruns.tables.summaries import without_summaries
from fewruns.tables.table import Builder, Table, is_text


def read_parquet(path: Path, choose: Choice) -> Table:
    """Read the chosen columns, and no others but those of text."""
    file = import_extra("pyarrow.parquet", extra="parquet").ParquetFile(path)
    kinds = {field.name: str(field.type) for field in file.schema_arrow}
    worded = [name for name, kind in kinds.items() if "string" in kind or kind.startswith(("time", "date"))]
    header = _header(str(path), list(kinds), worded)
    wanted = {header.names[at] for own in choose(header).values() for at in own} | set(worded)
    columns = file.read([name for name in kinds if name in wanted]).to_pandas(ignore_metadata=True)
    return _table(header, [columns.get(name) for name in kinds], choose, "Parquet", first=1)


def read_frame(frame: Any, choose: Choice) -> Table:
    """Read a DataFrame or a dict of columns. Its rows count from 0."""
    if not hasattr(frame, "items"):
        raise InputError("the table must be a file's path, a DataFrame, or a dict of columns.")
    names, columns = [str(name) for name in frame], [column for _, column in frame.items()]
    worded = [name for name, column in zip(names, columns, strict=True) if _has_words(column)]
    return _table(_header("the table", names, worded), columns, choose, "a table in memory", first=0)


def _has_words(column: Any) -> bool:
    cells = () if getattr(column, "dtype", None) == "float64" else np.asarray(column, object).ravel()[:100]
    return any(isinstance(cell, str) and is_word(cell) for cell in cells)


def _header(source: str, names: list[str], worded: list[str]) -> Header:
    return Header(source, len(names), [names], worded=frozenset(map(names.index, worded)))


def _table(header: Header, columns: list[Any], choose: Choice, form: str, first: int) -> Table:
    chosen, values = choose(header), dict[Any, Any]()
    for key, at in ((key, at) for key, own in chosen.items() for at in own):
        column = columns[at]
        if hasattr(column, "notna") and column.dtype != float:
            column = column.astype(object).where(column.notna(), np.nan)
        if is_text(key, at, header):
            values[at,] = np.array([as_text(c if isinstance(c, float) else str(c)) for c in column], object)
        else:
            values[at] = as_floats(column, f'the column "{header.names[at]}"')
    if len({np.shape(column) for column in values.values()}) > 1 or np.ndim(next(iter(values.values()))) != 1:
        raise InputError("the table's columns must each be one row of numbers, of the same length.")
    builder, count = Builder(header.source, choose, unit="row"), len(next(iter(values.values())))
    if not count:
        raise InputError(f"{header.source} holds no rows.")
    builder.add(header, chosen, values, range(first, first + count))
    own = header.label_column(chosen)
    labels = (
        {}
        if own is None
        else {row: c if isinstance(c, str) else "" for row, c in enumerate(columns[own], first)}
    )
    return without_summaries(builder.table(form), labels)
