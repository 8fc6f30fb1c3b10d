"""Fields on a mesh, read and written by meshio."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, did_you_mean, import_extra, listing

# Each format's own reader is called, since meshio's general one prints its errors and exits.
_FORMATS = {
    ".vtu": "vtu",
    ".vtk": "vtk",
    ".xdmf": "xdmf",
    ".xmf": "xdmf",
    ".msh": "gmsh",
    ".med": "med",
    ".exo": "exodus",
}
_PLACES = ("cell", "point")


@dataclass(frozen=True, eq=False)
class Mesh:
    """A file's mesh, with one field's `values` on its cells or its points, as `place` says."""

    _mesh: Any
    place: str
    values: Array

    @property
    def coordinates(self) -> dict[str, Array]:
        """Where the values lie. A direction in which they all lie in one plane is left out."""
        at = self._mesh.points
        if self.place == "cell":
            at = np.vstack([_centres(at, block.data) for block in self._mesh.cells])
        extents = np.ptp(at, axis=0)
        return {
            name: each
            for name, each, size in zip("xyz", at.T.astype(float), extents, strict=False)
            if size > 1e-6 * extents.max()
        }

    @property
    def digest(self) -> str:
        """What tells how the cells are numbered and joined. Their points may move."""
        blocks = (
            block.data
            if isinstance(block.data, np.ndarray)
            else np.concatenate([face for cell in block.data for face in cell])
            for block in self._mesh.cells
        )
        return hashlib.sha256(b"".join(np.asarray(each, np.int64).tobytes() for each in blocks)).hexdigest()[
            :16
        ]

    def write(self, path: Path, fields: Mapping[str, Array]) -> None:
        """Write other fields on this mesh, as a .vtu file."""
        meshio, mesh = import_extra("meshio", extra="mesh"), self._mesh
        data: dict[str, Any] = {name: each.reshape(len(each), -1).squeeze() for name, each in fields.items()}
        if self.place == "cell":
            ends = np.cumsum([len(block) for block in mesh.cells])[:-1]
            data = {name: np.split(each, ends) for name, each in data.items()}
        points = np.pad(mesh.points, ((0, 0), (0, 3 - mesh.points.shape[1])))
        meshio.vtu.write(
            path, meshio.Mesh(points, mesh.cells, **{f"{self.place}_data": data}), compression=None
        )


def _centres(points: Array, cells: Any) -> Array:
    if isinstance(cells, np.ndarray):
        return np.asarray(points[cells].mean(axis=1))
    return np.array([points[np.unique(np.concatenate(faces))].mean(axis=0) for faces in cells])  # polyhedra


def is_mesh(path: str | Path) -> bool:
    """Say whether a file is named as a mesh is."""
    return Path(path).suffix.lower() in _FORMATS


def read_mesh(path: str | Path, name: str | None) -> Mesh:
    """Read a field. One that cells and points both have is the cells', unless its name is `point:NAME`."""
    meshio = import_extra("meshio", extra="mesh")
    Path(path).stat()
    try:
        mesh = getattr(meshio, _FORMATS[Path(path).suffix.lower()]).read(path)
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as a mesh, and may be damaged or cut short: {error!r:.200}"
        ) from error
    fields = {f"{place}:{key}": (place, key) for place in _PLACES for key in getattr(mesh, f"{place}_data")}
    fields |= {key: (place, key) for place, key in reversed(fields.values())}
    names = sorted({key for _, key in fields.values()})
    if (name := names[0] if name is None and len(names) == 1 else name) not in fields:
        lack = "Give this output a key." if name is None else f'None is "{name}".{did_you_mean(name, names)}'
        raise InputError(f"{path} has the fields {listing(names) or 'none'}. {lack}")
    place, key = fields[name]
    values = np.concatenate(mesh.cell_data[key]) if place == "cell" else mesh.point_data[key]
    return Mesh(mesh, place, np.squeeze(values))
