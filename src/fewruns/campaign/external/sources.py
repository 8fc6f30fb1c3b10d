"""Where a program leaves an output, and reading a number or a vector from there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.external.keys import last_match, look_up, numbers
from fewruns.campaign.outputs import OnMesh, Output
from fewruns.campaign.record import STDOUT
from fewruns.errors import InputError, RunError, check_choice, listing
from fewruns.files import read_bytes
from fewruns.tables.decoding import WINDOW, decoded, encoding_of, from_the_end
from fewruns.tables.dialect import Dialect
from fewruns.tables.header import Choice, Header, against_time, named
from fewruns.tables.meshes import is_mesh, read_mesh
from fewruns.tables.reading import is_text, read_array, read_table
from fewruns.tables.table import Table
from fewruns.tables.text import TextTable

_WAYS = ("column", "key", "pattern", "reader", "formula")


@dataclass(frozen=True, kw_only=True)
class Source:
    """An output in a `file` of the run's folder, by default its standard output.

    With `*` or `?` in `file`, a trace joins all matching files in time, and another output takes the latest.

    A `column` with a `time` is a trace (`time="none"` counts samples). Without one it is a vector, or
    the number in one `row` (-1 is the last). A `key` picks from JSON, or from lines like `key = 1.5`, and
    a `pattern` is a regular expression with one group; for both, the last match counts. With none of
    these, the file holds only the value. `sem` and `gradient` name further keys or columns.
    In a NumPy, netCDF, HDF5 or mesh file, a `key` names an array of any shape.
    `decimal`, `delimiter` and `dates` settle what the file leaves open, as for `fit`.

    Or a `reader` takes the run's folder and returns a number, a vector, an `Output`, or a trace as
    `{"time": …, "values": …}`. It is called while the program runs too.

    Or a `formula`, such as "Cl / Cd", computes the output from the others and the inputs.
    """

    file: str = STDOUT
    column: str | int | None = None
    time: str | int | None = None
    row: int | None = None
    key: str | None = None
    pattern: str | None = None
    sem: str | None = None
    gradient: str | Mapping[str, str] | None = None
    reader: Callable[..., Any] | None = None
    formula: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "file", checked_file(self.file))
        ways = [name for name in _WAYS if getattr(self, name) is not None]
        ways += ["file"] if self.formula is not None and self.file != STDOUT else []
        if len(ways) > 1:
            raise InputError(f"give only one of {listing(ways)}.")
        if (self.time is not None or self.row is not None) and (
            self.column is None or None not in (self.time, self.row)
        ):
            raise InputError("time or row, but not both, goes with a column.")
        if (self.sem or self.gradient) and (self.time is not None or ways not in (["column"], ["key"])):
            raise InputError("sem and gradient go with a key, or with a column that is not a trace.")
        if self.dialect != Dialect() and (self.reader or self.formula):
            raise InputError("decimal, delimiter and dates go with a file, not with a reader or a formula.")
        try:
            if self.pattern is not None and re.compile(self.pattern).groups != 1:
                raise re.error("it needs exactly one group in brackets")
        except re.error as error:
            raise InputError(f"the pattern {self.pattern} cannot be used: {error}.") from error

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that are set."""
        return {key: value for key, value in vars(self).items() if value is not None}

    @property
    def name(self) -> str | None:
        """The name of the field, in a mesh file."""
        return self.key if self.column is None else str(self.column)

    @property
    def dialect(self) -> Dialect:
        """What the user has said of the file's form."""
        return Dialect(decimal=self.decimal, delimiter=self.delimiter, dates=self.dates)

    @property
    def choice(self) -> Choice:
        """The columns of an output that has a `column`."""
        column = [str(self.column)]
        return named(column) if self.time is None else against_time(column, str(self.time))

    def read(
        self, folder: str, start: int = 0, encodings: dict[str, str] | None = None, *, file: str = ""
    ) -> Output:
        """Read a number or a vector. A key or a pattern is looked for from byte `start` on.

        `encodings` holds, and gains, that of each file, which a program writes alike in all runs.
        `file` is the one that a pattern stands for.
        """
        path = f"{folder}/{file or self.file}"
        if is_mesh(path) and self.pattern is None:
            mesh = read_mesh(path, self.name)
            return OnMesh(mesh.values, sem=self.sem and read_mesh(path, self.sem).values, mesh=mesh.digest)
        read = _File(path, self, start, {} if encodings is None else encodings)
        if self.pattern is not None:
            return Output(last_match(read.stretches(), self.pattern, read.path, self.decimal))
        if self.column is None and self.key is None:
            return Output(read.only_value())
        get = partial(self._column, read)
        if self.key is not None and read.is_text:
            get = partial(look_up, read.stretches, path=read.path, decimal=self.decimal)
        gradient = self.gradient and (
            {name: get(key) for name, key in self.gradient.items()}
            if isinstance(self.gradient, Mapping)
            else get(self.gradient)
        )
        return Output(get(str(self.key or self.column)), sem=self.sem and get(self.sem), gradient=gradient)  # type: ignore[arg-type]

    def _column(self, file: _File, name: str) -> Any:
        values = file.array(name)
        values = file.table(named([name])).columns[name] if values is None else values
        if self.row is not None and not -len(values) <= self.row < len(values):
            raise RunError(f"{file.path} has {len(values)} rows, so none is row {self.row}.")
        return np.squeeze(values) if self.row is None else values[self.row]


class _File:
    """An output's file. A small one is read once, and a large one never as a whole."""

    def __init__(self, path: str, source: Source, start: int, encodings: dict[str, str]) -> None:
        self.path, self._source, self._start, self._text = path, source, start, None
        content = read_bytes(path, most=WINDOW)
        self.is_text = is_text(content)
        if self.is_text and len(content) < WINDOW:
            if source.file not in encodings:
                encodings[source.file] = encoding_of(content, path)
            self._text = decoded(content[start:], encodings[source.file])

    def stretches(self) -> Iterable[str]:
        return from_the_end(self.path, self._start) if self._text is None else [self._text]

    def table(self, choose: Choice) -> Table:
        if self._text is None:
            return read_table(self.path, choose, self._source.dialect)
        (table := TextTable(self.path, choose, self._source.dialect)).feed(self._text)
        return table.finish(may_be_cut=False)

    def array(self, name: str | None) -> Array | None:
        """Return a variable of two or more dimensions, if the file has one."""
        found = None if self.is_text else read_array(self.path, name)
        return found if found is not None and found.ndim > 1 else None

    def only_value(self) -> Any:
        if (array := self.array(None)) is not None:
            return array
        if self._text is not None and "\n" not in self._text.strip():
            if not self._text.strip():
                raise RunError(f"{self.path} is empty.")
            return numbers(self._text, self.path, self._source.decimal)

        def only(header: Header) -> dict[str, list[int]]:
            if header.width > 1:
                raise InputError(
                    f"{self.path} has the columns {listing(header.names)}. Give this output a column."
                )
            return {"": [0]}

        return np.squeeze(self.table(only).columns[""])


def checked_file(file: str) -> str:
    """Return the name of a file in a run's folder."""
    path = PurePath(STDOUT if file in ("stdout", "-") else file)
    if path.is_absolute() or ".." in path.parts:
        raise InputError(
            f"file is {file}, but must lie in the run's own folder, or runs would read each other's."
        )
    return str(path)


def source_of(name: str, given: Source | Mapping[str, Any]) -> Source:
    """Return an output's source, which may be given by its keywords."""
    try:
        if isinstance(given, Source):
            return given
        if not isinstance(given, Mapping):
            raise InputError(f'it is {given!r:.60}, but must be a table such as {{ formula = "Cl / Cd" }}.')
        for key in given:
            check_choice("a key", key, Source.__dataclass_fields__)
        return Source(**given)
    except InputError as error:
        raise InputError(f"outputs.{name}: {error}") from error
