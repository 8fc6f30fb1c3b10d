"""A saved surrogate, back in memory."""

from __future__ import annotations

import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

from fewruns.errors import InputError, listing
from fewruns.surrogates.archive import read_archive
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.fitting import restore_expansion
from fewruns.surrogates.data import Data
from fewruns.surrogates.field import Field
from fewruns.surrogates.gp.process import GaussianProcess
from fewruns.surrogates.modes import Modes
from fewruns.surrogates.reduced import Reduced, narrowed, restricted
from fewruns.surrogates.response import Response
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.vectors import assemble


def _restore(kind: str, data: Data, state: dict[str, Any]) -> Response:
    if kind != Reduced.kind:
        return {Expansion.kind: restore_expansion, GaussianProcess.kind: GaussianProcess.restore}[kind](
            data, state
        )
    own = restricted(data, narrowed(data.inputs, state["active"])) if state["narrow"] else data
    inner = {key.removeprefix("inner."): value for key, value in state.items() if key.startswith("inner.")}
    return Reduced(data.inputs, _restore(state["inner"], own, inner), state["active"], state["lost"])


def load(path: str | PathLike[str]) -> Surrogate:
    """Read a surrogate that `save` wrote. No code in the file is run."""
    if Path(path).is_dir():
        files = listing(map(str, sorted(Path(path).glob("surrogates/*.npz")))) or "one that save wrote"
        raise InputError(f"{path} is a folder. Give a surrogate's file: {files}.")
    if not Path(path).is_file():
        raise InputError(f"{path} is not there. Check the path.")
    try:
        archive = read_archive(Path(path))
        parts = [_restore(*part) for part in archive.parts]
        if isinstance(archive.layout, Modes):
            return Field(parts, archive.layout, archive.mixing)
        return assemble(parts, archive.layout)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path} is not a fewruns surrogate, or is damaged ({error}).") from error
