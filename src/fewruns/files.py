"""Files that are whole or absent, whenever the program dies or the disk fills."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from fewruns.errors import InputError

MOST_LISTED = 1000  # values of an array that are written out in JSON and CSV
_PIECE = 1 << 16  # bytes


class Damaged(InputError):
    """A file that we stored can no longer be read."""


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a file beside `path`, and move it into place at the end. `durable` outlasts a power cut too."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def plain(value: Any) -> Any:
    """Return strict JSON data: lists for arrays, text for paths, and None for what is not finite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return str(value) if isinstance(value, PurePath) else value


def write_json(path: Path, content: Any, *, durable: bool = True, indent: int | None = 1) -> None:
    """Write strict JSON, whole or not at all."""
    with replacing(path, durable=durable) as file:
        file.write(json.dumps(content, indent=indent, allow_nan=False).encode() + b"\n")


def read_bytes(path: str | Path, *, most: int | None = None) -> bytes:
    """Return a file's content, or about the `most` bytes, in a third of pathlib's time for a small one."""
    file = os.open(path, os.O_RDONLY)
    try:
        return b"".join(islice(iter(lambda: os.read(file, _PIECE), b""), most and -(-most // _PIECE)))
    finally:
        os.close(file)


def read_json(
    path: str | Path, types: Mapping[str, Any], *, version: int | None = None, remedy: str = ""
) -> dict[str, Any]:
    """Return an object that we stored, whose keys must have these `types`, and at most this `version`."""
    try:
        content = json.loads(read_bytes(path).decode())
        if version is not None:
            check_version(content, version, path)
        for key, kind in types.items():
            if not isinstance(content[key], kind):
                raise TypeError(f'"{key}" is {content[key]!r:.40}')
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise Damaged(f"{path} is damaged, or is not ours ({cause}). {remedy}") from error
    return content  # type: ignore[no-any-return]


def check_version(content: Mapping[str, Any], known: int, path: object) -> None:
    """Refuse a stored file that a later release wrote."""
    if content["version"] > known:
        raise InputError(
            f"{path} has format version {content['version']}, but this fewruns reads up to version {known}. "
            "Upgrade fewruns."
        )


def set_apart(content: Any, keep: Callable[[str, Any], str], path: str = "") -> Any:
    """Return nested data in which each long array is the name that `keep` gives it, by its path."""
    if isinstance(content, Mapping):
        return {key: set_apart(inner, keep, f"{path}/{key}") for key, inner in content.items()}
    if getattr(content, "size", 0) > MOST_LISTED:
        return {"array": keep(path[1:], content), "shape": list(content.shape)}
    return content


def rejoined(content: Any, fetch: Callable[[str], Any]) -> Any:
    """Undo `set_apart`."""
    if not isinstance(content, dict):
        return content
    if content.keys() == {"array", "shape"} and isinstance(content["array"], str):
        return fetch(content["array"])
    return {key: rejoined(inner, fetch) for key, inner in content.items()}
