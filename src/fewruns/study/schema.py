"""The keys of the study file, and their types. What the values mean is checked where they are used."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from fewruns.errors import InputError, check_choice, did_you_mean, listing
from fewruns.methods.adaptive import Adaptive
from fewruns.methods.fixed import Quadrature, Sample
from fewruns.methods.method import Method
from fewruns.methods.reduce import Reduce

METHODS = {"adaptive": Adaptive, "sample": Sample, "quadrature": Quadrature, "reduce": Reduce}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Model(_Table):
    python: str | None = None
    command: str | list[str] | None = None
    templates: list[str] | str | None = None
    namelists: list[str] | str | dict[str, dict[str, str]] | None = None
    files: list[str] | str | None = None
    writer: str | None = None
    environment: dict[str, str | int | float] | None = None
    prepare: str | list[str] | None = None
    finish: str | list[str] | None = None
    success: str | dict[str, str] | None = None
    share: bool | None = None
    restart: str | list[str] | None = None
    launcher: str | list[str] | None = None
    timeout: str | float | None = None
    retries: int | None = None
    exact: bool = False
    live: bool | None = None
    stop_file: str | None = None
    stop_signal: str | None = None
    stop_timeout: str | float | None = None


class Output(_Table):
    file: str | None = None
    column: str | int | None = None
    time: str | int | None = None
    row: int | None = None
    key: str | None = None
    pattern: str | None = None
    sem: str | None = None
    gradient: str | dict[str, str] | None = None
    reader: str | None = None
    formula: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    dates: str | None = None


class Stop(_Table):
    rtol: float | dict[str, float] | list[float] | None = None
    atol: float | dict[str, float] | list[float] | None = None
    max_time: float | None = None
    start: float | None = None
    enough_time: float | None = None
    method: str | None = None
    mean_change: float | None = None
    check_every: int | None = None


class Compute(_Table):
    workers: int | None = None
    walltime: str | float | None = None
    scheduler: str | None = None


class Batch(_Table):
    system: str
    time: str | float
    jobs: int | None = None
    nodes: int | None = None
    tasks: int | None = None
    threads: int | None = None
    gpus: int | None = None
    queue: str | None = None
    account: str | None = None
    options: dict[str, str | int] | None = None
    setup: str | None = None
    poll: str | float | None = None
    wait: bool | None = None


class StudyFile(_Table):
    seed: int = 0
    folder: str = "results"
    inputs: dict[str, Any]
    correlation: dict[str, dict[str, float]] = {}
    bounds: dict[str, list[float]] = {}
    units: dict[str, str] = {}
    coordinates: dict[str, Any] = {}
    model: Model
    outputs: dict[str, Output] = {}
    stop: Stop | None = None
    method: dict[str, Any] | None = None
    compute: Compute = Compute()
    batch: Batch | None = None


Table = TypeVar("Table", bound=_Table)
_SECTIONS: dict[str, type[_Table]] = {
    "model": Model,
    "outputs": Output,
    "stop": Stop,
    "compute": Compute,
    "batch": Batch,
}


def given(table: _Table) -> dict[str, Any]:
    """Return the keys that the file sets."""
    return table.model_dump(exclude_unset=True)


def checked(kind: type[Table], content: Mapping[str, Any]) -> Table:
    """Validate a file, and name its first fault. A misspelt key comes before the gap that it leaves."""
    try:
        return kind.model_validate(content)
    except ValidationError as invalid:
        fault = min(invalid.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place = [str(part) for part in fault["loc"]]
        if fault["type"] == "extra_forbidden":
            keys = (_SECTIONS[place[0]] if len(place) > 1 else kind).model_fields
            raise InputError(_unknown(place, list(keys))) from invalid
        if fault["type"] == "missing":
            raise InputError(f"it needs a section [{place[0]}].") from invalid
        name = ".".join(place[: 3 if place[0] in ("outputs", "correlation") else 2])
        wanted = "should be a table" if fault["type"] == "model_type" else fault["msg"].removeprefix("Input ")
        raise InputError(f"{name} is {fault['input']!r}, but {wanted}.") from invalid


def _unknown(place: list[str], keys: list[str]) -> str:
    homes = [f"[{name}]" for name, table in _SECTIONS.items() if place[-1] in table.model_fields]
    homes += ["the top of the file, above the first section"] if place[-1] in ("seed", "folder") else []
    hint = (
        f" It belongs in {homes[0]}."
        if homes
        else did_you_mean(place[-1], keys) or f" The keys there are {listing(keys)}."
    )
    return f'"{".".join(place)}" is not a known key.{hint}'


def method(table: Mapping[str, Any] | None) -> Method | None:
    """Return the method that a [method] section describes."""
    if not table:
        return None
    options = dict(table)
    name = str(options.pop("name", "adaptive")).lower()
    check_choice("method.name", name, METHODS)
    keys = [field.name for field in dataclasses.fields(METHODS[name])]
    for key in sorted(options.keys() - set(keys)):
        raise InputError(
            _unknown(["method", key], ["name", *keys]).replace("known key", f"key of the {name} method")
        )
    try:
        return typing.cast(Method, METHODS[name](**options))
    except InputError as error:
        raise InputError(f"[method]: {error}") from error
