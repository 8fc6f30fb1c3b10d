"""Where a program leaves an output, and reading a number or a vector from there."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from fewruns.campaign.outputs import Output
from fewruns.campaign.record import STDOUT
from fewruns.errors import InputError, RunError, check_choice, did_you_mean, listing
from fewruns.tables.cells import number
from fewruns.tables.follower import read_text, table_in
from fewruns.tables.header import Choice, Header
from fewruns.tables.reading import is_text, named, read_table
from fewruns.tables.table import Table

_WAYS = ("column", "key", "pattern", "reader", "formula")
_FORTRAN_IN_JSON = re.compile(r'("(?:\\.|[^"\\])*")|([-+]?[\d.][\w.+-]*)')


@dataclass(frozen=True, kw_only=True)
class Source:
    """An output in a `file` of the run's folder, by default its standard output.

    A `column` with a `time` is a trace (`time="none"` counts samples). Without one it is a vector, or
    the number in one `row` (-1 is the last). A `key` picks from JSON, or from lines like `key = 1.5`, and
    a `pattern` is a regular expression with one group; for both, the last match counts. With none of
    these, the file holds only the value. `sem` and `gradient` name further keys or columns.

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

    def __post_init__(self) -> None:
        path = PurePath(STDOUT if self.file in ("stdout", "-") else self.file)
        object.__setattr__(self, "file", str(path))
        if path.is_absolute() or ".." in path.parts:
            raise InputError(
                f"file is {self.file}, but must lie in the run's own folder, or runs would read each other's."
            )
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
        try:
            if self.pattern is not None and re.compile(self.pattern).groups != 1:
                raise re.error("it needs exactly one group in brackets")
        except re.error as error:
            raise InputError(f"the pattern {self.pattern} cannot be used: {error}.") from error

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that are set."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def read(self, folder: str | Path, text_of: Callable[[str], str] | None = None) -> Output:
        """Read a number or a vector. `text_of` takes the place of reading a whole text file."""
        path = f"{folder}/{self.file}"
        text_of = text_of or (lambda path: read_text(Path(path)))
        if self.pattern is not None:
            matches = re.findall(self.pattern, text_of(path), re.MULTILINE)
            if not matches:
                raise RunError(f"nothing in {path} matches the pattern {self.pattern}")
            return Output(_numbers(matches[-1], path))
        text = text_of(path) if _is_text(self.file) else None
        if self.column is None and self.key is None:
            return Output(_whole(path, text))
        get = (
            _keys(path, text)
            if self.key is not None and text is not None
            else partial(self._column, path, text)
        )
        gradient = self.gradient and (
            {name: get(key) for name, key in self.gradient.items()}
            if isinstance(self.gradient, Mapping)
            else get(self.gradient)
        )
        return Output(get(str(self.key or self.column)), sem=self.sem and get(self.sem), gradient=gradient)  # type: ignore[arg-type]

    def _column(self, path: str, text: str | None, name: str) -> Any:
        values = _table(path, text, named([name])).columns[name]
        if self.row is not None and not -len(values) <= self.row < len(values):
            raise RunError(f"{path} has {len(values)} rows, so none is row {self.row}.")
        return np.squeeze(values) if self.row is None else values[self.row]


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


@cache
def _is_text(file: str) -> bool:
    return is_text(PurePath(file))


def _numbers(text: str, path: str) -> Any:
    values = [
        number(cell) for cell in re.split(r"[\s;]+|,\s+|,(?=.*\.)", text.strip().strip("[](),").strip())
    ]
    if None in values:
        raise RunError(f'{path} has "{text.strip()[:60]}" where a number is expected.')
    return values[0] if len(values) == 1 else values


def _table(path: str, text: str | None, choose: Choice) -> Table:
    return read_table(path, choose) if text is None else table_in(text, path, choose)


def _whole(path: str, text: str | None) -> Any:
    if text is not None and "\n" not in text.strip():
        if not text.strip():
            raise RunError(f"{path} is empty.")
        return _numbers(text, path)

    def only(header: Header) -> dict[str, list[int]]:
        if header.width > 1:
            raise InputError(f"{path} has the columns {listing(header.names)}. Give this output a column.")
        return {"": [0]}

    return np.squeeze(_table(path, text, only).columns[""])


def _keys(path: str, text: str) -> Callable[[str], Any]:
    """Return a look-up in a JSON file, in the last JSON line of a log, or in lines like `key = 1.5`."""
    text, fault = text.strip(), None
    is_json = text.startswith("{") or path.endswith(".json")
    for candidate in _objects(text, is_json):
        try:
            content = json.loads(candidate)
        except ValueError as error:
            fault = error
        else:
            return lambda key: _descend(content, key, path)
    if is_json:
        raise RunError(f"{path} is not whole JSON ({fault}).")
    return lambda key: _assignment(text, key, path)


def _objects(text: str, is_json: bool) -> Iterator[str]:
    """Yield what may be JSON: the text, and its last line in braces, also with Fortran's numbers mended."""
    if is_json:
        yield text
        yield _FORTRAN_IN_JSON.sub(_as_json, text)
    for line in re.findall(r"(?m)^\{.*\}[ \t]*$", text)[-1:] if "{" in text else ():
        yield _FORTRAN_IN_JSON.sub(_as_json, line)


def _as_json(match: re.Match[str]) -> str:
    value = None if match[1] else number(match[2])
    return match[0] if value is None else json.dumps(value)


def _descend(content: Any, key: str, path: str) -> Any:
    for part in [key] if isinstance(content, dict) and key in content else key.split("."):
        if (
            isinstance(content, list)
            and re.fullmatch(r"-?\d+", part)
            and -len(content) <= int(part) < len(content)
        ):
            content = content[int(part)]
        elif isinstance(content, dict) and part in content:
            content = content[part]
        else:
            known = list(content) if isinstance(content, dict) else []
            raise RunError(
                f'{path} has no key "{key}". Its keys there are '
                f"{listing(known) or 'none'}.{did_you_mean(part, known)}"
            )
    return _numbers(content, path) if isinstance(content, str) else content


def _assignment(text: str, key: str, path: str) -> Any:
    name = re.escape(key)  # it comes first, so that the search can skip to it
    matches = re.findall(rf"{name}(?<![\w.]{name})[ \t]*[=:][ \t]*(.*)", text) or re.findall(
        rf"(?m)^[ \t]*{name}[ \t]+(.*)", text
    )
    if not matches:
        known = list(dict.fromkeys(re.findall(r"(\w+)[ \t]*[=:]", text[-10_000:])))
        raise RunError(f'{path} has no line like "{key} = 1.5".{did_you_mean(key, known)}')
    cells = matches[-1].split()
    count = next(
        (index for index, cell in enumerate(cells) if number(cell.strip("[](),;")) is None), len(cells)
    )
    return _numbers(" ".join(cells[:count]).rstrip(";") or matches[-1] or "nothing", path)
