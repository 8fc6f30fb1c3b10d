"""The saved surrogate: a NumPy .npz file of plain arrays, with a JSON header. Reading it runs no code."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.files import check_version, replacing
from fewruns.inputs.joint import Inputs
from fewruns.surrogates.data import Data, Layout, checked_bounds, prepare
from fewruns.surrogates.modes import Modes

VERSION = 2
_FORMAT = "fewruns surrogate"
_OF_RUNS = ("y", "sem", "gradient", "failed")
_LARGEST = 1 << 32  # bytes, unpacked

Part: TypeAlias = tuple[str, Data, dict[str, Any]]  # kind, runs, state


@dataclass(frozen=True)
class Archive:
    """The runs and state of each latent response, how they make up the output, and a field's `mixing`."""

    inputs: Inputs
    parts: Sequence[Part]
    layout: Layout
    mixing: Array | None = None


def write_archive(path: Path, archive: Archive) -> None:
    """Write arrays as `PART.NAME` or `field.NAME`, and all else into the header."""
    arrays: dict[str, Any] = {"x": archive.parts[0][1].x}

    def plain(prefix: object, items: dict[str, Any]) -> dict[str, Any]:
        arrays.update(
            {f"{prefix}.{key}": each for key, each in items.items() if isinstance(each, np.ndarray)}
        )
        return {key: each for key, each in items.items() if not isinstance(each, np.ndarray)}

    header: dict[str, Any] = {"format": _FORMAT, "version": VERSION, "inputs": archive.inputs.describe()}
    header["parts"] = [
        plain(
            index,
            {"kind": kind, "bounds": np.array(data.bounds), **state}
            | {key: getattr(data, key) for key in _OF_RUNS},
        )
        for index, (kind, data, state) in enumerate(archive.parts)
    ]
    if isinstance(layout := archive.layout, Modes):
        own = {each.name: getattr(layout, each.name) for each in fields(layout)}
        header["field"] = plain("field", own | {"limits": np.array(layout.limits), "mixing": archive.mixing})
    else:
        header["shape"] = layout
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_archive(path: Path) -> Archive:
    """Undo `write_archive`."""
    with zipfile.ZipFile(path) as packed:
        if sum(entry.file_size for entry in packed.infolist()) > _LARGEST + path.stat().st_size:
            raise InputError(f"{path} unpacks to over {_LARGEST >> 30} GB more, which no surrogate does.")
    with np.load(path, allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        check_version(header, VERSION, path)
        inputs, x = Inputs(**header["inputs"]), archive["x"]
        states, field = [dict(plain) for plain in header["parts"]], header.get("field", {})
        for name in set(archive.files) - {"header", "x"}:
            index, _, key = name.partition(".")
            (field if index == "field" else states[int(index)])[key] = archive[name]
    parts = []
    for state in states:
        y, sem, gradient, failed = (state.pop(key, None) for key in _OF_RUNS)
        (data,), _ = prepare(x, y, inputs, sem, gradient, failed=failed)
        parts.append(
            (state.pop("kind"), replace(data, bounds=checked_bounds(state.pop("bounds", None))), state)
        )
    if field:
        mixing = field.pop("mixing")
        modes = Modes(**field | {"shape": tuple(field["shape"]), "limits": tuple(field["limits"].tolist())})
        sizes = modes.y.shape, modes.coefficients.shape, mixing.shape
        if sizes != ((len(x), math.prod(modes.shape)), (len(x), len(parts)), (len(parts),) * 2):
            raise ValueError("its modes do not match its runs")
        return Archive(inputs, parts, modes, mixing)
    # Format version 1 says only whether the parts are "stacked".
    return Archive(
        inputs, parts, tuple(header["shape"] if "shape" in header else [len(parts)] * header["stacked"])
    )
