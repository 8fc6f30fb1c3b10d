"""The Grad-Shafranov equation, Δ*ψ = −μ0 R² p' − FF', inside a fixed boundary.

ψ is in Wb per radian, zero on the boundary and positive inside. Profiles are given against the normalised
flux, so neither the signs nor the factors of 2π of a file's convention matter.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fewruns.arrays import Array, as_finite, check_count, check_number
from fewruns.errors import InputError, RunError
from fewruns.threads import threads_for
from fewruns.tokamak.equilibrium.boundary import checked_boundary
from fewruns.tokamak.equilibrium.mesh import Mesh
from fewruns.tokamak.equilibrium.surfaces import Surfaces, average

MU0 = 4e-7 * np.pi
RINGS = 48
_MOST_RINGS, _MOST_ITERATIONS = 512, 200
_CENTRED = 0.03  # of a ring's width
_SETTLED = 1e-5  # change of ψ in one iteration, in units of a ring's squared width


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    """A solution. `current` is in A, and `field` in T is the vacuum field at `major_radius`.

    `psi` lies on the points `R` and `Z`, in rings round the magnetic `axis`. `pressure` in Pa and
    `current_function`, F = R B_φ, belong to the `surfaces`.
    """

    boundary: Array
    major_radius: float
    field: float
    current: float
    psi: Array
    pressure: Array
    current_function: Array
    surfaces: Surfaces
    mesh: Mesh
    current_shape: Callable[[Array], Array]

    @property
    def axis(self) -> Array:
        """The magnetic axis, (R, Z)."""
        return self.mesh.centre

    @property
    def R(self) -> Array:
        """The major radius of each value of `psi`."""
        return np.asarray(self.mesh.points.real)

    @property
    def Z(self) -> Array:
        """The height of each value of `psi`."""
        return np.asarray(self.mesh.points.imag)

    def with_pressure(self, rho: Array, pressure: Array) -> Equilibrium:
        """Return the equilibrium of another pressure, against normalised ρ, with the same current profile."""
        drive = _holding_current(
            rho, pressure, self.current, self.current_shape, self.major_radius, self.field
        )
        return _iterate(self.boundary, self.major_radius, drive, len(self.psi) - 1, self)

    def __repr__(self) -> str:
        surfaces = self.surfaces
        return (
            f"<equilibrium: {self.current / 1e6:.3g} MA, {self.field:.3g} T at {self.major_radius:.3g} m: "
            f"{surfaces.volume[-1]:.3g} m³, q from {surfaces.q[0]:.2f} to {surfaces.q[-1]:.2f}>"
        )


# The mesh, the normalised flux, ψ on axis and the latest surfaces, to splines of p and F²/2 in that flux.
_Drive: TypeAlias = Callable[[Mesh, Array, float, Surfaces | None], tuple[Any, Any]]


def solve_equilibrium(
    boundary: Any,
    pressure: Any,
    current_function: Any,
    *,
    psi: Any = None,
    major_radius: float | None = None,
    rings: int = RINGS,
) -> Equilibrium:
    """Solve for the pressure in Pa and F = R B_φ in T m, from the axis to the `boundary` (n, 2).

    They are given at the poloidal fluxes `psi`, in any unit, or else at even steps of it. The plasma
    current follows. The error falls with the square of `rings`.
    """
    from scipy.interpolate import CubicSpline

    pressure, squared = as_finite(pressure, "pressure"), as_finite(current_function, "F") ** 2 / 2
    flux = np.arange(pressure.size) if psi is None else as_finite(psi, "psi")
    if pressure.ndim != 1 or len(pressure) < 2 or not pressure.shape == squared.shape == flux.shape:
        raise InputError("pressure, F and psi must be vectors of one length, from the axis to the boundary.")
    if not (np.diff(flux) * (flux[-1] - flux[0]) > 0).all() or not squared.all():
        raise InputError("psi must rise or fall all the way from the axis to the boundary, and F not vanish.")
    flux = (flux - flux[0]) / (flux[-1] - flux[0])
    splines = CubicSpline(flux, pressure), CubicSpline(flux, squared)
    return _iterate(checked_boundary(boundary), major_radius, lambda *_: splines, rings)


def solve_for_current(
    boundary: Any,
    rho: Array,
    pressure: Array,
    *,
    current: float,
    field: float,
    major_radius: float,
    peaking: float = 1.5,
) -> Equilibrium:
    """Solve for a pressure against normalised ρ, and a plasma `current` in A.

    The vacuum `field` is that at `major_radius`. The mean current density falls as (1 − ψ_n)^`peaking`.
    """
    for name, value in (("current", current), ("field", field), ("major_radius", major_radius)):
        check_number(name, value, above=0)
    check_number("peaking", peaking, least=0)
    drive = _holding_current(rho, pressure, current, lambda flux: (1 - flux) ** peaking, major_radius, field)
    return _iterate(checked_boundary(boundary), major_radius, drive, RINGS)


def _holding_current(
    rho: Array, pressure: Array, current: float, shape: Callable[[Array], Array], major: float, field: float
) -> _Drive:
    """Choose F so that the current keeps its total, and its mean over each surface this `shape`."""
    from scipy.interpolate import CubicSpline, PchipInterpolator

    profile = PchipInterpolator(rho**2, pressure)

    def drive(mesh: Mesh, flux: Array, psi_axis: float, surfaces: Surfaces | None) -> tuple[Any, Any]:
        grid, radii = mesh.steps**2, mesh.major_radii
        spline = CubicSpline(
            grid, profile(grid if surfaces is None else (surfaces.rho / surfaces.rho[-1]) ** 2)
        )
        usual = np.full(len(grid), major) if surfaces is None else surfaces.gm1**-0.5
        # Of F²/2: the part that cancels the pressure's mean current, and the part that carries the shape.
        cancelling, carrying = (
            CubicSpline(grid, -MU0 * slope).antiderivative()
            for slope in (usual**2 * spline(grid, 1), usual * shape(grid))
        )
        by_pressure = mesh.areas @ _current_density(spline, cancelling, flux, radii)
        size = (current * psi_axis - by_pressure) / (mesh.areas @ (-carrying(flux, 1) / (MU0 * radii)))
        squared = cancelling(grid) + size * carrying(grid)
        return spline, CubicSpline(grid, (major * field) ** 2 / 2 + squared - squared[-1])

    return drive


def _iterate(
    boundary: Array, major_radius: float | None, drive: _Drive, rings: int, start: Equilibrium | None = None
) -> Equilibrium:
    """Picard iteration, in which the mesh follows the magnetic axis."""
    if check_count("rings", rings, least=8) > _MOST_RINGS:
        raise InputError(f"rings is {rings}, but the limit is {_MOST_RINGS}.")
    middle = (boundary.min(axis=0) + boundary.max(axis=0)) / 2
    major = float(middle[0]) if major_radius is None else check_number("major_radius", major_radius, above=0)
    with threads_for(rings):
        mesh = start.mesh if start else Mesh(boundary, middle, rings)
        psi = start.psi if start else np.outer(1 - mesh.steps**2, np.ones_like(mesh.angles))
        surfaces = start.surfaces if start else None
        for _ in range(_MOST_ITERATIONS):
            top = float(psi.max())
            flux, radii = np.clip(1 - mesh.inside(psi) / top, 0, 1), mesh.major_radii
            pressure, squared = drive(mesh, flux, top, surfaces)
            density = _current_density(pressure, squared, flux, radii) / top
            before, psi = psi, mesh.flux(MU0 * density)
            if not psi[0, 0] > 0 or squared(mesh.steps**2).min() <= 0:
                break
            psi *= np.sqrt(top / psi.max())  # the drive goes as 1/ψ, so a full step would swing for ever
            function = np.sqrt(2 * squared(mesh.steps**2))
            shift, ring = mesh.peak(psi), mesh.radii[1].min()
            change, off_centre = np.abs(psi - before).max() / top * rings**2, np.hypot(*shift) / ring
            if (np.diff(psi, axis=0) < 0).all():
                surfaces = average(mesh, np.sqrt(1 - psi / psi[0]), psi[0, 0], function, function[-1] / major)
                if change < _SETTLED * rings and off_centre < _CENTRED:
                    shape = start.current_shape if start else _shape(pressure, squared, surfaces)
                    totals = function[-1] / major, float(mesh.areas @ density)
                    profiles = pressure(mesh.steps**2), function
                    return Equilibrium(boundary, major, *totals, psi, *profiles, surfaces, mesh, shape)
            if off_centre >= _CENTRED:
                moved = Mesh(boundary, mesh.centre + shift * min(1, 0.3 * rings / off_centre), rings)
                mesh, psi = moved, mesh.carry(psi, moved)
    raise RunError(
        "no equilibrium with nested flux surfaces was found. The pressure may be too high for the current, "
        "or the profiles may run from the boundary to the axis."
    )


def _current_density(pressure: Any, squared: Any, flux: Array, radii: Array) -> Array:
    """Return the toroidal current density, times ψ on the axis."""
    return np.asarray(-(radii * pressure(flux, 1) + squared(flux, 1) / (MU0 * radii)))


def _shape(pressure: Any, squared: Any, surfaces: Surfaces) -> Callable[[Array], Array]:
    return lambda flux: _current_density(
        pressure, squared, flux, np.interp(flux, surfaces.psi, surfaces.gm1**-0.5)
    )
