"""A user's table of runs, from a file or a DataFrame."""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, check_choice, listing
from fewruns.inputs.choice import MOST_VALUES, Choice, Named
from fewruns.inputs.joint import MOST_RUNS, Inputs
from fewruns.runs import Run, Runs
from fewruns.tables.cells import number, unguarded
from fewruns.tables.dialect import AS_FOUND, Dialect
from fewruns.tables.frames import read_frame
from fewruns.tables.header import Header, MissingColumn, words_of
from fewruns.tables.reading import read_table
from fewruns.tables.table import Account, Table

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
    dialect: Dialect = AS_FOUND,
) -> tuple[Runs, Account]:
    """Return the rows that meet `where`, and how the table was read.

    A blank output is missing, and a row with no other has failed.
    `sem` names each output's column of errors. For those in `find_errors`, that is `NAME_sem` where there
    is one. A constant has the value of its column, if the table has one.
    An output `T` that is no column stands for the vector `T[0]`, `T[1]`, …, or the array `T[0][0]`, …
    """
    names = list(inputs.varying_names if isinstance(inputs, Inputs) else inputs)
    outputs = [outputs] if isinstance(outputs, str) else list(outputs or ())
    if not names or not outputs:
        raise InputError("name the table's inputs and at least one output (--inputs, --output).")
    if repeated := {name for name in (*names, *outputs) if (names + outputs).count(name) > 1}:
        raise InputError(f"{listing(sorted(repeated))} is named twice among the inputs and outputs.")
    errors = error_columns(sem, outputs)
    conditions = {name: _condition(name, value) for name, value in (where or {}).items()}
    vectors: dict[str, Array] = {}
    keys: dict[str, str] = {}  # of the inputs' columns
    constants = [name for name in inputs.names if name not in names] if isinstance(inputs, Inputs) else []

    fixed = (
        {name: inputs.choices[name] for name in constants if name in inputs.choices}
        if isinstance(inputs, Inputs)
        else {}
    )

    def choose(header: Header) -> dict[str, list[int]]:
        for name in names:
            is_choice = (
                name in inputs.choices
                if isinstance(inputs, Inputs)
                else header.find(name)[0] in header.worded
            )
            keys[name] = words_of(name) if is_choice else name
        chosen = {keys[name]: header.find(name) for name in names}
        chosen |= {key: header.find(name) for name, (key, _) in conditions.items()}
        for output in outputs:
            vectors[output] = _elements(header, output)
            chosen |= {name: header.find(name) for name in vectors[output].flat}
            with contextlib.suppress(*([] if output in errors else [MissingColumn])):
                if output in errors or output in find_errors:
                    titles = _elements(header, errors.get(output, f"{output}_sem")).ravel()
                    chosen |= {
                        _ERROR + name: header.find(titles[index % len(titles)])
                        for index, name in enumerate(vectors[output].flat)
                    }
        for name in constants:
            with contextlib.suppress(MissingColumn):
                if (at := header.find(name)) not in chosen.values() and not name.isdecimal():
                    chosen[words_of(name) if name in fixed else name] = at
        return chosen

    is_file = isinstance(table, str | PathLike)
    source = str(table) if is_file else "the table"
    found = read_table(table, choose, dialect) if is_file else read_frame(table, choose)
    for name, (key, value) in conditions.items():
        found = _meeting(found, key, value, f"{name} = {(where or {})[name]}", source)
    choices = {name: _choice(name, found.columns[key], inputs) for name, key in keys.items() if key != name}
    for name, choice in choices.items():
        cells = found.columns[keys[name]]
        found.columns[name] = np.full(len(cells), np.nan)
        found.columns[name][cells != ""] = choice.codes(
            [*map(unguarded, cells[cells != ""])], f"{name} in {source}"
        )
    for name in (name for name in fixed if words_of(name) in found.columns):
        found.columns[name] = np.array([fixed[name].code(cell) for cell in found.columns[words_of(name)]])
    used = [*names, *(name for elements in vectors.values() for name in elements.flat)]
    found = found.without(
        np.logical_and.reduce([np.isnan(found.columns[name]) for name in used]), "without these columns"
    )
    if len(found) > MOST_RUNS:
        raise InputError(
            f"{source} has {len(found):,} runs, but the limit is {MOST_RUNS:,}. Pick some with --where."
        )
    columns, labels = found.columns, [f"{found.account.unit} {line}" for line in found.line_numbers]
    runs = [
        replace(run, chosen={name: each.decode(run.x[names.index(name)]) for name, each in choices.items()})
        if choices
        else run
        for run in _runs(columns, names, vectors, labels, source)
    ]
    if not isinstance(inputs, Inputs):
        return Runs(tuple(names), runs), found.account
    x = inputs.complete(np.column_stack([columns[name] for name in names]))
    for name in columns.keys() & constants:
        ours, theirs = x[:, inputs.names.index(name)], columns[name]
        np.copyto(ours, theirs, where=np.abs(theirs - ours) > _ROUNDING * np.abs(ours))
    points = dict(zip(labels, x, strict=True))
    return Runs(
        inputs.names,
        [replace(run, x=points[run.label], chosen=inputs.chosen(points[run.label])) for run in runs],
    ), found.account


def _choice(name: str, cells: Array, inputs: Inputs | Sequence[str]) -> Named:
    """Return an input's choice, or else one among a column's words."""
    if isinstance(inputs, Inputs):
        return inputs.choices[name]
    words = Counter(unguarded(cell) for cell in cells if cell)
    alike = Counter(re.sub(r"[\s_-]", "", word.casefold()) for word in words)
    if twins := [word for word in words if alike[re.sub(r"[\s_-]", "", word.casefold())] > 1]:
        raise InputError(
            f'the input "{name}" has the values {listing(twins)}, which may be one. Spell them alike.'
        )
    if not 1 <= len(words) <= min(MOST_VALUES, len(cells) / 2):
        raise InputError(
            f'the input "{name}" holds words, so it is a choice, but it has {len(words)} different ones in '
            f"{len(cells)} rows. A choice has at most {MOST_VALUES}, and two rows for each."
        )
    return Choice(list(words))


def _condition(column: str, value: Any) -> tuple[str, Any]:
    """Return the key of the column that a condition is on, and the number or the word that it asks for."""
    if isinstance(value, str) and number(value) is None:
        return words_of(column), " ".join(value.split())
    return column, number(value) if isinstance(value, str) else value


def _meeting(table: Table, key: str, value: Any, condition: str, source: str) -> Table:
    column = table.columns[key]
    kept = column == value if isinstance(value, str) else np.isclose(column, value, rtol=1e-9, atol=0)
    if not kept.any():
        seen = listing(each if isinstance(each, str) else f"{each:g}" for each in np.unique(column))
        raise InputError(f"no row of {source} has {condition}. Its values there are {seen}.")
    return table.without(~kept, f"without {condition}")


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


def _elements(header: Header, name: str) -> Array:
    """Return the titles of an array's columns in its shape, whatever their order; or else the name alone."""
    titles = [each for each in header.names if re.fullmatch(rf"{re.escape(name)}(\[\d{{1,9}}\])+", each)]
    if len(titles) < 2 or name in header.names:
        return np.array(name, object)
    places = {tuple(map(int, re.findall(r"\d+", each[len(name) :]))): each for each in titles}
    shape = [max(axis) - min(axis) + 1 for axis in zip(*places, strict=False)]
    if math.prod(shape) != len(places) or len(set(map(len, places))) > 1:
        raise InputError(
            f"the table has {len(places)} columns from {places[min(places)]} to {places[max(places)]}, so "
            "some between those are missing. Add them, or number the columns without gaps."
        )
    return np.array([places[at] for at in sorted(places)], object).reshape(shape)


def _runs(
    columns: Mapping[str, Array],
    names: Sequence[str],
    vectors: Mapping[str, Array],
    labels: Sequence[str],
    source: str,
) -> list[Run]:
    def stacked(titles: Array, prefix: str = "") -> Array:
        return np.column_stack([columns[prefix + each] for each in titles.flat]).reshape(
            len(labels), *titles.shape
        )

    values = {output: stacked(titles) for output, titles in vectors.items()}
    errors = {
        output: stacked(each, _ERROR) for output, each in vectors.items() if _ERROR + each.flat[0] in columns
    }
    x, runs = np.column_stack([columns[name] for name in names]), []
    for row, label in enumerate(labels):
        blank = [output for output, column in values.items() if not np.isfinite(column[row]).all()]
        if not np.isfinite(x[row]).all():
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
