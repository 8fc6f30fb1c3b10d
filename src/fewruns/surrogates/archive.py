"""The saved surrogate: a NumPy .npz file of plain arrays, with a JSON header. Reading it runs no code."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fewruns.errors import InputError
from fewruns.files import check_version, replacing
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.data import Data, checked_bounds, prepare

VERSION = 2
_FORMAT = "fewruns surrogate"
_LARGEST = 1 << 32  # bytes, unpacked

Part: TypeAlias = tuple[str, Data, dict[str, Any]]  # kind, runs, state


def write_archive(path: Path, inputs: Inputs, parts: Sequence[Part], *, stacked: bool) -> None:
    """Write the runs and the state of each output's surrogate."""
    arrays: dict[str, Any] = {"x": parts[0][1].x}
    plain = []
    for index, (kind, data, state) in enumerate(parts):
        items = {"y": data.y, "sem": data.sem, "gradient": data.gradient, "failed": data.failed, **state}
        items["bounds"] = np.array(data.bounds)
        arrays |= {f"{index}.{key}": value for key, value in items.items() if isinstance(value, np.ndarray)}
        plain.append({"kind": kind, **{k: v for k, v in state.items() if not isinstance(v, np.ndarray)}})
    header = {
        "format": _FORMAT,
        "version": VERSION,
        "inputs": inputs.describe(),
        "stacked": stacked,
        "parts": plain,
    }
    with replacing(path) as file:
        np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_archive(path: Path) -> tuple[list[Part], bool]:
    """Return the parts, and whether they are stacked."""
    with zipfile.ZipFile(path) as packed:
        if sum(entry.file_size for entry in packed.infolist()) > _LARGEST:
            raise InputError(f"{path} unpacks to over {_LARGEST >> 30} GB, which no surrogate does.")
    with np.load(path, allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        check_version(header, VERSION, path)
        inputs, x = Inputs(**header["inputs"]), archive["x"]
        states = [dict(plain) for plain in header["parts"]]
        for name in set(archive.files) - {"header", "x"}:
            index, _, key = name.partition(".")
            states[int(index)][key] = archive[name]
    parts = []
    for state in states:
        (data,), _ = prepare(
            x, state.pop("y"), inputs, *(state.pop(key, None) for key in ("sem", "gradient"))
        )
        data = replace(
            data, bounds=checked_bounds(state.pop("bounds", None)), failed=state.pop("failed", None)
        )
        parts.append((state.pop("kind"), data, state))
    return parts, header["stacked"]
