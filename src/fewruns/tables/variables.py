"""Files of named arrays: NumPy's, netCDF, HDF5 and GROMACS's energy file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_floats
from fewruns.errors import InputError, import_extra, listing
from fewruns.tables.header import Choice, Header
from fewruns.tables.table import CUT, Builder, Table

KINDS = {
    "npy": "a NumPy array",
    "npz": "NumPy arrays",
    "netCDF": "netCDF",
    "HDF5": "HDF5 or netCDF-4",
    "edr": "a GROMACS energy file",
}
_MOST_COLUMNS = 64  # of one two-dimensional variable; a wider one is a field
_NO_VARIABLE = b"This is a netCDF dimension but not a netCDF variable"


def read_variables(path: Path, kind: str, choose: Choice, *, may_be_cut: bool) -> Table:
    """Read variables as columns. One in a group is `/group/name`, and a column of a matrix `name:2`.

    If the file `may_be_cut`, the last records count only where all their variables have been written.
    """
    with open_variables(path, kind) as variables:
        columns = dict(_columns(variables))
        names = list(columns)
        aliases = [name.lstrip("/") for name in names]
        header = Header(str(path), len(names), [names, aliases] if "" not in variables else ())
        chosen = choose(header)
        found = {at: columns[names[at]] for own in chosen.values() for at in own}
        arrays = {at: np.ma.ravel(variable[index]) for at, (variable, index) in found.items()}
        grows = all(None in getattr(variable, "maxshape", ()) for variable, _ in found.values())
    builder, lengths = Builder(str(path), choose, unit="row"), [len(array) for array in arrays.values()]
    if len(set(lengths)) > 1 and not (may_be_cut and grows):
        sizes = listing(f"{names[at]} has {len(array)}" for at, array in arrays.items())
        raise InputError(f"in {path}, the variables differ in length: {sizes}.")
    count = max(lengths, default=0)
    if may_be_cut:
        whole = min(np.flatnonzero(~np.ma.getmaskarray(each)).max(initial=-1) + 1 for each in arrays.values())
        if whole < count:
            builder.skip(CUT, int(whole) + 1, count - int(whole))
        count = int(whole)
    if not count:
        raise InputError(f"{path} holds no rows of numbers.")
    values = {at: as_floats(array[:count], f'"{names[at]}" in {path}') for at, array in arrays.items()}
    builder.add(header, chosen, values, range(1, count + 1))
    return builder.table(KINDS[kind])


def whole_variable(path: Path, kind: str, name: str | None) -> Array | None:
    """Return the variable of this name, or without one a file's only variable, less its axes of length 1."""
    with open_variables(path, kind) as variables:
        named = [each for each in variables if name is None or each.lstrip("/") == name.lstrip("/")]
        return np.ma.squeeze(variables[named[0]][...]).copy() if len(named) == 1 else None


def _columns(variables: Mapping[str, Any]) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for name, variable in variables.items():
        shape: tuple[int, ...] = variable.shape or ()
        if len(shape) == 2 and shape[1] > 1 and None in getattr(variable, "maxshape", ())[:1]:
            shape = (max(shape[0], 2), shape[1])  # its first record alone is no vector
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
def open_variables(path: Path, kind: str) -> Iterator[Mapping[str, Any]]:
    """Open a file as a mapping from names to arrays that are read when indexed. No lock is taken."""
    if kind == "npy":
        array = np.load(path, mmap_mode="r")
        yield {name: array[name] for name in array.dtype.names} if array.dtype.names else {"": array}
    elif kind == "npz":
        with np.load(path) as archive:
            yield {name: _Member(archive, name) for name in archive.files}
    elif kind == "edr":
        yield import_extra("pyedr", extra="gromacs").edr_to_dict(str(path))
    elif kind == "netCDF":
        with import_extra("netCDF4", extra="netcdf").Dataset(path) as dataset:
            yield {f"/{name}": variable for name, variable in dataset.variables.items()}
    else:  # the netCDF library would lock the file, and a writer that opens it meanwhile would fail
        with import_extra("h5py", extra="netcdf").File(path, "r", locking=False) as file:
            names: list[str] = []
            file.visit(names.append)
            found = (file[name] for name in names if hasattr(file[name], "shape"))
            yield {
                f"{each.name}/{field}".rstrip("/"): _Packed(each, field)
                for each in found
                for field in each.dtype.names or [""]
                if not bytes(np.bytes_(each.attrs.get("NAME", b""))).startswith(_NO_VARIABLE)
            }


class _Packed:
    """A dataset of an HDF5 file, unpacked and masked as the CF conventions of netCDF say."""

    def __init__(self, dataset: Any, field: str = "") -> None:
        self._field = field
        self._dataset, self.shape, self.maxshape = dataset, dataset.shape, dataset.maxshape or ()

    def __getitem__(self, index: Any) -> Array:
        stored, notes = np.asarray(self._dataset[index]), self._dataset.attrs
        if self._field or stored.dtype.kind not in "fiu":
            return stored[self._field] if self._field else stored
        absent = [self._dataset.fillvalue or (), notes.get("_FillValue", ()), notes.get("missing_value", ())]
        mask = np.isin(stored, np.concatenate([np.ravel(each) for each in absent]).astype(float))
        low, high = notes.get(
            "valid_range", (notes.get("valid_min", -np.inf), notes.get("valid_max", np.inf))
        )
        mask |= (stored < low) | (stored > high)
        scale, offset = (np.ravel(notes.get(*each))[0] for each in (("scale_factor", 1), ("add_offset", 0)))
        return np.ma.array(stored.astype(float) * scale + offset, mask=mask)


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
