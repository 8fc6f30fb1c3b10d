"""The study file."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from fewruns.campaign.batch.settings import Batch
from fewruns.campaign.external.program import Program
from fewruns.campaign.external.settings import HIDDEN
from fewruns.campaign.external.sources import source_of
from fewruns.campaign.python.reference import Reference
from fewruns.errors import InputError, RunError, check_choice
from fewruns.inputs.discrete import Constant
from fewruns.inputs.joint import Inputs
from fewruns.labels import Labels
from fewruns.result import Result
from fewruns.study import schema
from fewruns.study.saved import load_result
from fewruns.study.study import Study
from fewruns.tables.decoding import read_text
from fewruns.traces.stop import StopRule

_LARGEST = 1 << 22  # bytes


def read_study(
    path: str | PathLike[str],
    *,
    folder: str | PathLike[str] | None = None,
    wait: bool | None = None,
    **compute: Any,
) -> Study:
    """Return the study that a TOML file, or a folder's study.toml, describes.

    `folder`, `workers`, `executor` and `walltime` take the place of the file's, and `wait` that of its batch.
    """
    file = _locate(path)
    directory = file.parent.resolve()
    with _naming(file):
        content = schema.checked(schema.StudyFile, _load(file))
        options = schema.given(content.compute)
        options["executor"] = options.pop("scheduler", None)
        model, model_options = _model(content, directory)
        if content.batch is None and wait is not None:
            raise InputError(
                "only a study with a section [batch] can leave its runs without waiting for them."
            )
        with _naming("[batch]"):
            waiting: dict[str, Any] = {} if wait is None else {"wait": wait}
            options["batch"] = content.batch and Batch(
                study=file.resolve(), **schema.given(content.batch) | waiting
            )
        with _naming("[stop]"):
            stop = None if content.stop is None else StopRule(**schema.given(content.stop))
        study = Study(
            model,
            _inputs(content.inputs, content.correlation),
            method=schema.method(content.method),
            stop=stop,
            folder=directory / content.folder if folder is None else folder,
            seed=content.seed,
            bounds=content.bounds,
            exact=content.model.exact,
            units=content.units,
            coordinates=_coordinates(content.coordinates, directory),
            **options | model_options | {key: value for key, value in compute.items() if value is not None},
        )
    is_private = content.model.environment or (content.batch and content.batch.setup)
    study.file = _without_secrets(read_text(file)) if is_private else read_text(file)
    return study


def _coordinates(given: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Read the coordinates that are given as a file with a column or a key."""

    def values(output: str, name: str, each: Any) -> Any:
        if not isinstance(each, Mapping):
            return each
        path = directory / str(each.get("file", ""))
        try:
            return source_of(f"{output}.{name}", {**each, "file": path.name}).read(str(path.parent)).value
        except (InputError, RunError, OSError) as error:
            raise InputError(
                f"coordinates.{output}.{name}: {str(error).removeprefix(f'outputs.{output}.{name}: ')}"
            ) from error

    return {
        output: {name: values(output, name, each) for name, each in own.items()}
        if isinstance(own, Mapping)
        else own
        for output, own in given.items()
    }


def _without_secrets(text: str) -> str:
    """Return a study file's text, fit to be shown: its environment and its jobs' setup may hold tokens."""
    import tomlkit

    document: Any = tomlkit.parse(text)
    for name in list(variables := document["model"].get("environment", {})):
        variables[name] = HIDDEN
    if "setup" in document.get("batch", {}):
        document["batch"]["setup"] = HIDDEN
    return tomlkit.dumps(document)


def read_result(path: str | PathLike[str], *, folder: str | PathLike[str] | None = None) -> Result:
    """Return the result in a results folder, or what the folder of a study file holds now. Nothing is run.

    With a study file this is `read_study(path, folder=folder).result()`, which works while the study runs.
    """
    place = Path(path)
    if folder is None and not (place / "study.toml").exists():
        if (place / "result.json").is_file():
            return load_result(place.resolve())
        if (place / "study.json").is_file():
            raise InputError(
                f"the study in {place} has no result yet. To look at its runs so far, name its study file."
            )
    return read_study(path, folder=folder).result()


def read_inputs(path: str | PathLike[str], names: Sequence[str] = ()) -> Inputs:
    """Return the inputs of a study file, which need not have a model: all, or these and the constants."""
    file = _locate(path)
    with _naming(file):
        content = _without_model(file)
        for name in names:
            check_choice("an input", name, content.inputs)
        constants = [name for name, each in Inputs(content.inputs).items() if isinstance(each, Constant)]
        chosen = {name: content.inputs[name] for name in [*names, *constants] if names} or content.inputs
        pairs = {
            one: {k: v for k, v in row.items() if k in chosen}
            for one, row in content.correlation.items()
            if one in chosen
        }
        return _inputs(chosen, pairs if names else content.correlation)


def read_labels(path: str | PathLike[str], names: Sequence[str]) -> dict[str, Any]:
    """Return the "units" and "coordinates" that a study file has for these inputs and outputs."""
    file = _locate(path)
    with _naming(file):
        content = _without_model(file)
        labels = Labels.checked(content.units, _coordinates(content.coordinates, file.parent))
    coordinates = {name: each for name, each in labels.coordinates.items() if name in names}
    wanted = {*names, *(axis for each in coordinates.values() for axis in each)}
    return {"units": {k: v for k, v in labels.units.items() if k in wanted}, "coordinates": coordinates}


def read_outputs(path: str | PathLike[str], names: Sequence[str]) -> dict[str, Any]:
    """Return a study file's "formulas", the "bounds" of these outputs, and whether the model is "exact"."""
    file = _locate(path)
    with _naming(file):
        content = _without_model(file)
    return {
        "formulas": {name: each.formula for name, each in content.outputs.items() if each.formula},
        "bounds": {name: each for name, each in content.bounds.items() if name in names},
        "exact": content.model.exact,
    }


def _without_model(file: Path) -> schema.StudyFile:
    return schema.checked(schema.StudyFile, {"model": {}, **_load(file)})


def _locate(path: str | PathLike[str]) -> Path:
    file = Path(path) / "study.toml" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(
            f"{file} is not there. Check the path, or start from an example with: fewruns init turbulence"
        )
    if file.stat().st_size > _LARGEST:
        raise InputError(f"{file} has over {_LARGEST >> 20} MB, so it is no study file.")
    return file


def _load(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"this is not valid TOML: {error}. Text needs straight quotes, and numbers a decimal point with "
            "digits on both sides."
        ) from error


@contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _inputs(distributions: Mapping[str, Any], correlation: Mapping[str, Mapping[str, float]]) -> Inputs:
    pairs = {(one, other): value for one, row in correlation.items() for other, value in row.items()}
    return Inputs(distributions, correlation=pairs or None)


def _model(content: schema.StudyFile, directory: Path) -> tuple[Any, dict[str, Any]]:
    """Return the model, and the options that `Study` takes for it."""
    options = schema.given(content.model)
    options.pop("exact", None)
    if ("python" in options) == ("command" in options):
        raise InputError('[model] needs either python = "module:function" or command = "./program".')
    outputs = {name: schema.given(source) for name, source in content.outputs.items()}
    if "python" in options:
        function = Reference(options.pop("python"), directory)
        for key in [
            *sorted(options.keys() - {"timeout", "retries"}),
            *(f"outputs.{name}" for name, source in outputs.items() if "formula" not in source),
        ]:
            raise InputError(f"{key} belongs to a command, but the model is a Python function. Remove it.")
        return function, options | {"outputs": outputs}
    if "writer" in options:
        options["writer"] = Reference(options["writer"], directory)
    for source in outputs.values():
        if "reader" in source:
            source["reader"] = Reference(source["reader"], directory)
    return Program(**options, outputs=outputs, directory=directory), {}
