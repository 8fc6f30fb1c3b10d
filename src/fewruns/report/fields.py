"""A field's statistics as files that xarray and ParaView open."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from fewruns.arrays import Array
from fewruns.files import replacing
from fewruns.result import Result
from fewruns.tables.meshes import Mesh

_QUANTILES = (0.05, 0.5, 0.95)


def _arrays_of(result: Result, output: str, taken: set[str]) -> dict[str, Array]:
    """Return each statistic and the ends of its interval, by name."""
    statistics = result.statistics[output]
    found = {"mean": vars(statistics.mean), "std": vars(statistics.std)}
    quantiles = vars(statistics.quantile(_QUANTILES))
    for row, level in enumerate(_QUANTILES):
        found[f"quantile_{100 * level:02.0f}"] = {key: each[row] for key, each in quantiles.items()}
    for kind in statistics.shares:
        found |= {f"{kind}_{name}": vars(each) for name, each in getattr(statistics, kind).items()}
    arrays = {_word("surrogate_error", taken): result.surrogates[output].absolute_error}
    for name, own in found.items():
        arrays |= {_word(name + f"_{key}" * (key != "value"), taken): each for key, each in own.items()}
    return {name: np.ma.filled(each, np.nan) for name, each in arrays.items()}


def _word(name: str, taken: set[str]) -> str:
    """Return a name that both formats allow, and that no other variable has."""
    word = re.sub(r"\W+", "_", name).strip("_") or "x"
    while word in taken:
        word += "_"
    taken.add(word)
    return word


def _bytes(text: str) -> str:
    """SciPy writes Latin-1, and netCDF is read as UTF-8."""
    return text.encode().decode("latin1")


def write_field(result: Result, output: str, path: Path, mesh: Mesh | None) -> None:
    """Write a netCDF file and, for a field on a mesh, a .vtu file beside it."""
    from scipy.io import netcdf_file

    geometry, units, taken = result.geometry(output), result.labels.units, set[str]()
    arrays = _arrays_of(result, output, taken)
    words = {name: _bytes(_word(name, taken)) for name in geometry.coordinates}
    axes = {
        name: np.flatnonzero(np.array(each.shape) > 1).tolist() for name, each in geometry.coordinates.items()
    }
    dimensions = []
    for axis in range(len(geometry.shape)):
        along = [name for name, own in axes.items() if axis in own]
        alone = len(along) == 1 and axes[along[0]] == [axis]
        dimensions.append(
            words[along[0]] if alone else _word("point" if axis == 0 else f"index {axis + 1}", taken)
        )
    path.parent.mkdir(exist_ok=True)
    with replacing(path, durable=False) as file, netcdf_file(file, "w", version=2) as dataset:
        for dimension, size in zip(dimensions, geometry.shape, strict=True):
            dataset.createDimension(dimension, size)

        def add(word: str, values: Array, own: list[str], **notes: str) -> None:
            variable = dataset.createVariable(word, "d", own)
            variable[...] = values.reshape(variable.shape)
            for key in filter(notes.get, notes):
                setattr(variable, key, notes[key].encode("latin1"))

        for name, values in geometry.coordinates.items():
            add(
                words[name],
                values,
                [dimensions[axis] for axis in axes[name]],
                units=_bytes(units.get(name, "")),
            )
        others = " ".join(word for word in words.values() if word not in dimensions)
        for name, values in arrays.items():
            is_share = name.startswith(("first_", "total_", "shapley_"))
            add(
                _bytes(name),
                values,
                dimensions,
                units="" if is_share else _bytes(units.get(output, "")),
                coordinates=others,
            )
    if mesh is not None and mesh.values.shape == geometry.shape:
        mesh.write(path.with_suffix(".vtu"), arrays)
