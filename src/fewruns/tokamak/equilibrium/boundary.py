"""The last closed flux surface, as points (R, Z) in metres."""

from __future__ import annotations

from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite, check_number
from fewruns.errors import InputError

_FEWEST = 8


def shaped_boundary(
    major_radius: float, minor_radius: float, *, elongation: float = 1.0, triangularity: float = 0.0
) -> Array:
    """Return the D shape of Miller et al. (1998), (256, 2)."""
    check_number("major_radius", major_radius, above=check_number("minor_radius", minor_radius, above=0))
    check_number("elongation", elongation, above=0)
    if abs(check_number("triangularity", triangularity)) >= 1:
        raise InputError(f"triangularity is {triangularity:g}, but must lie between -1 and 1.")
    angle = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    across = np.cos(angle + np.arcsin(triangularity) * np.sin(angle))
    return np.column_stack([major_radius + minor_radius * across, elongation * minor_radius * np.sin(angle)])


def checked_boundary(points: Any) -> Array:
    """Return a boundary's distinct points, in any order."""
    boundary = as_finite(points, "the boundary")
    if boundary.ndim != 2 or boundary.shape[1] != 2 or len(boundary) < _FEWEST or boundary[:, 0].min() <= 0:
        raise InputError(
            f"the boundary must be {_FEWEST} or more points (R > 0, Z), but has shape {boundary.shape}."
        )
    return boundary[np.unique(boundary.round(6), axis=0, return_index=True)[1]]


def distance_by_angle(boundary: Array, centre: Array) -> Any:
    """Return the distance from the centre to the boundary, as a periodic spline of the angle."""
    from scipy.interpolate import CubicSpline

    offsets = (boundary - centre) @ [1, 1j]
    angle, order = np.unique(np.angle(offsets), return_index=True)
    angle, distance = np.append(angle, angle[0] + 2 * np.pi), np.abs(offsets[[*order, order[0]]])
    if np.diff(angle).max() > np.pi / 2:
        raise InputError("the boundary does not go round the magnetic axis. Is it a closed curve?")
    return CubicSpline(angle, distance, bc_type="periodic")
