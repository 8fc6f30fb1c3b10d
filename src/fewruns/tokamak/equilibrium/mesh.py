"""Finite elements for Δ*ψ = −μ0 R j on rays from a centre to the boundary, where ψ = 0.

A point is r = s b(θ) from the centre, with b the boundary's distance. The elements are linear in θ and in
s², so a mesh that is centred on the magnetic axis is as accurate there as elsewhere.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.tokamak.equilibrium.boundary import distance_by_angle

_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
_RAYS_A_RING = 2


def _between(nodes: Array, power: int, *, periodic: bool) -> tuple[Array, Array, Any, Any]:
    """Return Gauss points and weights, and the matrices that give values and slopes there."""
    from scipy.sparse import csr_array

    cell = np.repeat(np.arange(len(nodes) - 1), 2)
    width = np.diff(nodes)[cell]
    points = nodes[cell] + width * np.resize(_GAUSS, len(cell))
    span = np.diff(nodes**power)[cell]
    share, slope = (points**power - nodes[cell] ** power) / span, power * points ** (power - 1) / span
    size = len(nodes) - periodic
    places = np.tile(np.arange(len(cell)), 2), np.append(cell, (cell + 1) % size)
    values, slopes = (csr_array((np.append(*pair), places)) for pair in ((1 - share, share), (-slope, slope)))
    return points, width / 2, values, slopes


class Mesh:
    """Fields are (rings + 1, rays), the centre first. `radii` are the nodes' distances from it."""

    def __init__(self, boundary: Array, centre: Array, rings: int) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        rays, distance = _RAYS_A_RING * rings, distance_by_angle(boundary, centre)
        self.centre, self.angles = centre, np.linspace(0, 2 * np.pi, rays, endpoint=False)
        self.steps = np.linspace(0, 1, rings + 1)
        self.radii = np.outer(self.steps, distance(self.angles))
        self.points = complex(*centre) + self.radii * np.exp(1j * self.angles)  # R + iZ
        self._distance = distance

        s, ds, along, by_s = _between(self.steps, 2, periodic=False)
        angle, d_angle, around, by_angle = _between(np.append(self.angles, 2 * np.pi), 1, periodic=True)
        b, s = distance(angle), s[:, None]
        skew, weight = distance(angle, 1) / b, np.outer(ds, d_angle)
        major = centre[0] + s * b * np.cos(angle)
        self.major_radii, self.areas = major.ravel(), (weight * s * b * b).ravel()

        # The centre is one unknown, and the boundary none.
        free = np.arange(rings * rays)
        self._nodes = sparse.csr_array(
            (np.ones(len(free)), (free, np.maximum(free - rays + 1, 0))),
            shape=((rings + 1) * rays, len(free) - rays + 1),
        )
        self._values = sparse.kron(along, around, "csr")
        radial, polar = sparse.kron(by_s, around, "csr"), sparse.kron(along, by_angle, "csr")
        across = polar - sparse.diags_array((s * skew).ravel()) @ radial
        stiffness = sum(
            slope.T @ sparse.diags_array((weight * factor / major).ravel()) @ slope
            for slope, factor in ((radial @ self._nodes, s), (across @ self._nodes, 1 / s))
        )
        self._solve = splu(sparse.csc_array(stiffness), "MMD_AT_PLUS_A").solve

    def inside(self, field: Array) -> Array:
        """Return a field at the quadrature points, where `major_radii` and `areas` are given."""
        return np.asarray(self._values @ field.ravel())

    def flux(self, drive: Array) -> Array:
        """Return ψ for μ0 j at the quadrature points."""
        load = self._nodes.T @ (self._values.T @ (self.areas * drive))
        return np.asarray(self._nodes @ self._solve(load)).reshape(self.radii.shape)

    def carry(self, field: Array, other: Mesh) -> Array:
        """Return a field at the nodes of another mesh."""
        from scipy.interpolate import interpn

        offsets = other.points - complex(*self.centre)
        angles = np.angle(offsets) % (2 * np.pi)
        places = np.minimum(np.abs(offsets) / self._distance(angles), 1) ** 2, angles
        grid = self.steps**2, np.append(self.angles, 2 * np.pi)
        return np.asarray(interpn(grid, np.column_stack([field, field[:, 0]]), places))

    def peak(self, field: Array) -> Array:
        """Return how far the top of a field lies from the centre, by a cubic through the inner rings."""
        inner = slice(1, 5)
        x, y = ((self.radii[inner] * wave(self.angles)).ravel() for wave in (np.cos, np.sin))
        terms = np.column_stack([x ** (degree - k) * y**k for degree in range(4) for k in range(degree + 1)])
        _, by_x, by_y, xx, xy, yy, *_ = np.linalg.lstsq(terms, field[inner].ravel())[0]
        return np.asarray(-np.linalg.solve([[2 * xx, xy], [xy, 2 * yy]], [by_x, by_y]))
