"""Files that are whole or absent, whenever the program dies or the disk fills."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fewruns.errors import InputError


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


def write_json(path: Path, content: Any, *, durable: bool = True) -> None:
    """Write strict JSON, whole or not at all."""
    with replacing(path, durable=durable) as file:
        file.write(json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")


def check_version(content: Mapping[str, Any], known: int, path: object) -> None:
    """Refuse a stored file that a later release wrote."""
    if content["version"] > known:
        raise InputError(
            f"{path} has format version {content['version']}, but this fewruns reads up to version {known}. "
            "Upgrade fewruns."
        )
