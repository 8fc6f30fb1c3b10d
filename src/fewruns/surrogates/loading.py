"""A saved surrogate, back in memory."""

from __future__ import annotations

import zipfile
import zlib
from os import PathLike
from pathlib import Path

from fewruns.errors import InputError
from fewruns.surrogates.archive import read_archive
from fewruns.surrogates.chaos.expansion import Expansion
from fewruns.surrogates.chaos.fitting import restore_expansion
from fewruns.surrogates.gp.process import GaussianProcess
from fewruns.surrogates.surrogate import Surrogate, assemble

_RESTORERS = {Expansion.kind: restore_expansion, GaussianProcess.kind: GaussianProcess.restore}


def load(path: str | PathLike[str]) -> Surrogate:
    """Read a surrogate that `save` wrote. No code in the file is run."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not there. Check the path.")
    try:
        parts, stacked = read_archive(Path(path))
        return assemble([_RESTORERS[kind](data, state) for kind, data, state in parts], stacked)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path} is not a fewruns surrogate, or is damaged ({error}).") from error
