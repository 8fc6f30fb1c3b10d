"""Long outputs, kept as .npy files beside the JSON that names them."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np

from fewruns.arrays import Array
from fewruns.files import replacing

ARRAYS = "arrays"


class ArrayFolder:
    """Each file is named by its content, so writing a new record never spoils the one before."""

    def __init__(self, beside: str | Path, *, durable: bool = True) -> None:
        self._beside, self._durable = beside, durable

    def keep(self, _: str, array: Array) -> str:
        """Write an array, and return its name."""
        digest = hashlib.sha256(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
        name = f"{ARRAYS}/{digest.hexdigest()[:16]}.npy"
        (path := Path(self._beside, name)).parent.mkdir(exist_ok=True)
        with replacing(path, durable=self._durable) as file:
            np.save(file, array)
        return name

    def fetch(self, name: str) -> Array:
        """Return an array that was kept. `ValueError` says that it is gone or damaged."""
        try:
            return np.asarray(np.load(Path(self._beside, ARRAYS, Path(name).name)), float)
        except (FileNotFoundError, EOFError, ValueError) as error:
            raise ValueError(f"{name} is gone or cut short") from error
