"""Files of named arrays: NumPy's, netCDF and HDF5."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_floats
from fewruns.errors import InputError, import_extra, listing
from fewruns.tables.header import Choice, Header
from fewruns.tables.table import Table, pick

SUFFIXES = (".npy", ".npz", ".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".hdf")
_MOST_COLUMNS = 64  # of one two-dimensional variable; a wider one is a field


def read_variables(path: Path, choose: Choice) -> Table:
    """Read variables as columns. One in a group is `/group/name`, and a column of a matrix `name:2`."""
    with open_variables(path) as variables:
        columns = dict(_columns(variables))
        names = list(columns)
        aliases = [name.lstrip("/") for name in names]
        header = Header(str(path), len(names), [names, aliases] if "" not in variables else ())
        chosen = choose(header)
        values = {}
        for position in {position for positions in chosen.values() for position in positions}:
            variable, index = columns[names[position]]
            values[position] = as_floats(variable[index], f'"{names[position]}" in {path}').ravel()
    if len({len(column) for column in values.values()}) > 1:
        sizes = listing(f"{names[position]} has {len(column)}" for position, column in values.items())
        raise InputError(f"in {path}, the variables differ in length: {sizes}.")
    return pick(header, chosen, values, range(1, 1 + max(map(len, values.values()), default=0)))


def _columns(variables: Mapping[str, Any]) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for name, variable in variables.items():
        shape: tuple[int, ...] = variable.shape or ()
        if sum(size != 1 for size in shape) <= 1:
            yield name, (variable, ...)
        elif len(shape) == 2 and (not name or shape[1] <= _MOST_COLUMNS):
            if shape[1] > max(shape[0], _MOST_COLUMNS):
                raise InputError(
                    f"the array has shape {shape}, but samples must run down it. Save its transpose."
                )
            for column in range(shape[1]):
                yield f"{name}:{column + 1}", (variable, (slice(None), column))


@contextmanager
def open_variables(path: Path) -> Iterator[Mapping[str, Any]]:
    """Open a file as a mapping from names to arrays that are read when indexed."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            array = np.load(path, mmap_mode="r")
            yield {name: array[name] for name in array.dtype.names} if array.dtype.names else {"": array}
        elif suffix == ".npz":
            with np.load(path) as archive:
                yield {name: _Member(archive, name) for name in archive.files}
        elif suffix in (".nc", ".nc4", ".cdf"):
            with import_extra("netCDF4", extra="netcdf").Dataset(path) as dataset:
                yield dict(_netcdf_variables(dataset))
        else:
            with import_extra("h5py", extra="netcdf").File(path, "r", locking=False) as file:
                names: list[str] = []
                file.visit(names.append)
                yield {file[name].name: file[name] for name in names if hasattr(file[name], "shape")}
    except InputError:
        raise
    except (ValueError, OSError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a {suffix} file of numbers: {error}") from error


def _netcdf_variables(group: Any) -> Iterator[tuple[str, Any]]:
    for name, variable in group.variables.items():
        yield f"{group.path.rstrip('/')}/{name}", variable
    for inner in group.groups.values():
        yield from _netcdf_variables(inner)


class _Member:
    """An array in an .npz archive, whose shape is known without reading it."""

    def __init__(self, archive: Any, name: str) -> None:
        self._archive, self._name = archive, name
        with archive.zip.open(f"{name}.npy") as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            self.shape = read(file)[0]

    def __getitem__(self, index: Any) -> Array:
        return np.asarray(self._archive[self._name][index])
