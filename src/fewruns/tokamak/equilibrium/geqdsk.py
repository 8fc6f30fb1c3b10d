"""An equilibrium from a G-EQDSK file."""

from __future__ import annotations

import io
from os import PathLike
from pathlib import Path

import numpy as np

from fewruns.errors import InputError, import_extra
from fewruns.tables.decoding import read_text
from fewruns.tokamak.equilibrium.solver import Equilibrium, solve_equilibrium


def read_geqdsk(path: str | PathLike[str]) -> Equilibrium:
    """Solve for the boundary, pressure and F of a G-EQDSK file, whatever its COCOS."""
    geqdsk = import_extra("freeqdsk.geqdsk", extra="geqdsk")
    text = read_text(Path(path))
    try:
        file = geqdsk.read(io.StringIO(text.lstrip("\n")))
    except (ValueError, EOFError, TypeError, IndexError, MemoryError) as error:
        raise InputError(f"{path} is not a whole G-EQDSK file ({str(error)[:200]}).") from error
    if not file.nbdry:
        raise InputError(f"{path} has no boundary points, and a fixed-boundary solver needs them.")
    boundary = np.column_stack([file.rbdry, file.zbdry])
    return solve_equilibrium(boundary, file.pres, file.fpol, major_radius=file.rcentr or None)
