"""A user's table of runs, from a file or a DataFrame."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_floats
from fewruns.errors import InputError, check_choice, listing
from fewruns.inputs.joint import MOST_RUNS, Inputs
from fewruns.runs import Run, Runs
from fewruns.tables.cells import number
from fewruns.tables.header import Choice, Header, MissingColumn, equals, word_of
from fewruns.tables.reading import read_table
from fewruns.tables.table import Table, pick

_ERROR = "\0sem "
_ROUNDING = 5e-6  # a constant that was printed with six digits is still that constant


def read_runs(
    table: Any,
    inputs: Inputs | Sequence[str],
    outputs: Any,
    sem: Any,
    where: Mapping[str, Any] | None,
    *,
    find_errors: Collection[str] = (),
) -> Runs:
    """Return the rows that meet `where`. A blank output is missing, and a row with no other has failed.

    `sem` names each output's column of errors. For those in `find_errors`, that is `NAME_sem` where there
    is one. A constant has the value of its column, if the table has one.
    An output `T` that is no column stands for the vector `T[0]`, `T[1]`, …
    """
    names = list(inputs.varying_names if isinstance(inputs, Inputs) else inputs)
    outputs = [outputs] if isinstance(outputs, str) else list(outputs or ())
    if not names or not outputs:
        raise InputError("name the table's inputs and at least one output (--inputs, --output).")
    if repeated := {name for name in (*names, *outputs) if (names + outputs).count(name) > 1}:
        raise InputError(f"{listing(sorted(repeated))} is named twice among the inputs and outputs.")
    errors = error_columns(sem, outputs)
    conditions = {
        key: number(value) if isinstance(value, str) else value for key, value in (where or {}).items()
    }
    words = {equals(key, (where or {})[key]): key for key, value in conditions.items() if value is None}
    vectors: dict[str, list[str]] = {}
    constants = [name for name in inputs.names if name not in names] if isinstance(inputs, Inputs) else []

    def choose(header: Header) -> dict[str, list[int]]:
        chosen = {name: header.find(name) for name in names}
        chosen |= {key: header.find(key) for key, value in conditions.items() if value is not None}
        chosen |= {key: header.find(column) for key, column in words.items()}
        for output in outputs:
            vectors[output] = _elements(header, output)
            chosen |= {name: header.find(name) for name in vectors[output]}
            with contextlib.suppress(*([] if output in errors else [MissingColumn])):
                if output in errors or output in find_errors:
                    titles = _elements(header, errors.get(output, f"{output}_sem"))
                    chosen |= {
                        _ERROR + name: header.find(titles[index % len(titles)])
                        for index, name in enumerate(vectors[output])
                    }
        for name in constants:
            with contextlib.suppress(MissingColumn):
                if (at := header.find(name)) not in chosen.values() and not name.isdecimal():
                    chosen[name] = at
        return chosen

    is_file = isinstance(table, str | PathLike)
    source = str(table) if is_file else "the table"
    found = read_table(table, choose) if is_file else _from_frame(table, choose)
    columns = found.columns
    kept = np.ones(len(found), bool)
    for key, value in [
        *((key, value) for key, value in conditions.items() if value is not None),
        *dict.fromkeys(words, 1).items(),
    ]:
        kept &= np.isclose(columns[key], value, rtol=1e-9, atol=0)
        if not kept.any():
            seen = (
                ""
                if key in words
                else f" Its values there are {listing(f'{each:g}' for each in np.unique(columns[key]))}."
            )
            raise InputError(
                f"no row of {source} has {words.get(key, key)} = {(where or {})[words.get(key, key)]}.{seen}"
            )
    if kept.sum() > MOST_RUNS:
        raise InputError(
            f"{source} has {kept.sum():,} runs, but the limit is {MOST_RUNS:,}. Pick some with --where."
        )
    rows = np.flatnonzero(kept)
    labels = [f"{'line' if is_file else 'row'} {line}" for line in np.concatenate(found.lines)[rows]]
    columns = {key: column[rows] for key, column in columns.items()}
    if not isinstance(inputs, Inputs):
        return Runs(tuple(names), _runs(columns, names, vectors, labels, source))
    x = inputs.complete(np.column_stack([columns[name] for name in names]))
    for name in columns.keys() & constants:
        ours, theirs = x[:, inputs.names.index(name)], columns[name]
        np.copyto(ours, theirs, where=np.abs(theirs - ours) > _ROUNDING * np.abs(ours))
    points = dict(zip(labels, x, strict=True))
    runs = _runs(columns, names, vectors, labels, source)
    return Runs(inputs.names, [replace(run, x=points[run.label]) for run in runs])


def error_columns(sem: Any, outputs: Sequence[str]) -> Mapping[str, str]:
    """Return the column of errors of each output that has one."""
    if isinstance(sem, Mapping):
        for output in sem:
            check_choice("an output in sem", output, outputs)
        return sem
    given = [sem] if isinstance(sem, str) else list(sem or ())
    if given and len(given) != len(outputs):
        raise InputError(f"give one column of errors for each output, in the same order: {listing(outputs)}.")
    return dict(zip(outputs, given, strict=False))


def _elements(header: Header, name: str) -> list[str]:
    elements = [each for each in header.names if re.fullmatch(rf"{re.escape(name)}\[\d+\]", each)]
    return elements if len(elements) > 1 and name not in header.names else [name]


def _from_frame(frame: Any, choose: Choice) -> Table:
    if not hasattr(frame, "items"):
        raise InputError("the table must be a file's path, a DataFrame, or a dict of columns.")
    names, columns = zip(*frame.items(), strict=True) if len(frame.keys()) else ((), ())
    header = Header("the table", len(names), [[str(name) for name in names]])
    chosen, values = choose(header), {}
    for key, positions in chosen.items():
        for at in positions:
            if (word := word_of(key)) is not None:
                values[at] = np.asarray(columns[at], str) == word
            else:
                values[at] = as_floats(_blanks_as_nan(columns[at]), f'the column "{names[at]}"')
    if len({np.shape(column) for column in values.values()}) > 1 or np.ndim(next(iter(values.values()))) != 1:
        raise InputError("the table's columns must each be one row of numbers, of the same length.")
    return pick(header, chosen, values, range(len(next(iter(values.values())))))


def _blanks_as_nan(column: Any) -> Any:
    return column.astype(object).where(column.notna(), np.nan) if hasattr(column, "notna") else column


def _runs(
    columns: Mapping[str, Array],
    names: Sequence[str],
    vectors: Mapping[str, list[str]],
    labels: Sequence[str],
    source: str,
) -> list[Run]:
    def stacked(keys: Sequence[str]) -> Array:
        return columns[keys[0]] if len(keys) == 1 else np.column_stack([columns[key] for key in keys])

    values = {output: stacked(elements) for output, elements in vectors.items()}
    errors = {
        output: stacked([_ERROR + e for e in elements])
        for output, elements in vectors.items()
        if _ERROR + elements[0] in columns
    }
    x, runs = np.column_stack([columns[name] for name in names]), []
    for row, label in enumerate(labels):
        blank = [output for output, column in values.items() if not np.isfinite(column[row]).all()]
        if not np.isfinite(x[row]).all():
            if len(blank) == len(values) and np.isnan(x[row]).all():
                continue
            raise InputError(
                f'{label} of {source} has no value for the input "{names[np.isfinite(x[row]).argmin()]}". '
                "Fill it in, or remove the row."
            )
        for output, column in errors.items():
            if output not in blank and not np.all(np.isfinite(column[row]) & (column[row] >= 0)):
                raise InputError(
                    f'{label} of {source} has a blank or negative error for "{output}". '
                    "Fill it in, or leave the output blank too."
                )
        outputs, sem = ({name: column[row] for name, column in each.items()} for each in (values, errors))
        run = Run(label, x[row], "ok", outputs, sem)
        runs.append(
            run.without(dict.fromkeys(blank, f"it has no value for {listing(blank)}.")) if blank else run
        )
    return runs
