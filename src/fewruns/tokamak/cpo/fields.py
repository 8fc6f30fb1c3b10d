"""Single fields of a CPO, by paths such as `te%value`. In an array of structures, the first is meant."""

from __future__ import annotations

from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tokamak.cpo.parsing import Cpo

_EMPTY_REAL, _EMPTY_INTEGER = -9e40, -999_999_999


def latest(content: Any, kind: str, origin: object) -> Cpo:
    """Return the last time slice of what was read, which must be of this kind."""
    cpo: Cpo = content[-1] if isinstance(content, list) else content
    if cpo.kind != kind:
        raise InputError(f"{origin} holds a {cpo.kind}, but a {kind} is needed here.")
    return cpo


def find(fields: Any, path: str) -> Any:
    """Return a field, or None if it is missing or marked as empty."""
    for name in path.split("%"):
        fields = fields[0] if isinstance(fields, list) else fields
        if not isinstance(fields, dict) or (fields := fields.get(name)) is None:
            return None
    if isinstance(fields, dict | list):
        return fields
    return None if np.all((fields <= _EMPTY_REAL / 2) | (fields == _EMPTY_INTEGER)) else fields


def vector(fields: Any, path: str, origin: object, *, size: int | None = None) -> Array:
    """Return a field's numbers; of a field for each ion, those of the first."""
    found = find(fields, path)
    if found is None or isinstance(found, dict | list):
        raise InputError(f"{origin} has no values in {path}.")
    values = np.atleast_1d(np.asarray(found, dtype=float))
    values = values.reshape(len(values), -1)[:, 0]
    if not (np.abs(values) < -_EMPTY_REAL / 2).all() or size not in (None, len(values)):
        raise InputError(f"{origin}: {path} should hold {size or 'only'} finite values, and does not.")
    return values


def grid(fields: Any, origin: object, under: str = "") -> Array:
    """Return normalised ρ, from `rho_tor_norm` or else from `rho_tor`."""
    if find(fields, f"{under}rho_tor_norm") is not None:
        rho = vector(fields, f"{under}rho_tor_norm", origin)
        if rho.any():
            return rho
    rho = vector(fields, f"{under}rho_tor", origin)
    return np.asarray(rho / (rho[-1] or 1.0))


def put(fields: Any, path: str, value: Any) -> None:
    """Set a field, and make the structures above it. A field for each ion gets the values for every ion."""
    *branches, leaf = path.split("%")
    for name in branches:
        if not fields.get(name):
            fields[name] = [{}] if name == "values" else {}
        fields = fields[name][0] if isinstance(fields[name], list) else fields[name]
    if np.ndim(value) == np.ndim(before := fields.get(leaf)) == 2:
        value = np.repeat(value, np.shape(before)[1], axis=1)
    fields[leaf] = value
