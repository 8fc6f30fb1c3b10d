"""The compiled time step.

A field is a sum of cosines and sines in x and y, so it is real by construction. A state is
float32 with axes (x parity, y parity, k_y, field, k_x), where parity 0 is the cosine. On a grid that is
symmetric about the origin each parity is needed on one quadrant only, which takes about a third of
the arithmetic of complex transforms. At this size small matrix products beat the FFT.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fewruns.arrays import Array
from fewruns.compiled import compiled

MODES = 11  # wave numbers 0 to 10: the two-thirds rule on 32 points
POINTS = 16  # half of the grid
COURANT = 2.5  # RK4 is stable up to 2.8 on the imaginary axis
BLOWN_UP = 1e4  # a speed that no saturated state comes near


class Scheme(NamedTuple):
    """Constant float32 tables. `waves` is (derivative, parity, point, mode)."""

    waves: Array
    waves_by_mode: Array  # its last two axes swapped
    analysis: Array  # (parity, mode, point)
    analysis_by_point: Array  # its last two axes swapped
    drive: Array  # (source field, k_y × field × k_x), times k_y
    damping: Array  # (k_y × field × k_x)
    potential: Array  # (2, k_y, k_x): the weights of N and of n_t


@compiled
def _synthesise(waves: Array, rows: Array, out: Array) -> None:
    """Fill `out` with waves @ rows. With the sizes fixed, this beats a call to BLAS."""
    source, target = rows.ravel(), out.ravel()
    for point in range(POINTS):
        for column in range(5 * POINTS):
            total = np.float32(0)
            for mode in range(MODES):
                total += waves[point, mode] * source[mode * 5 * POINTS + column]
            target[point * 5 * POINTS + column] = total


@compiled
def _gradients(state: Array, scheme: Scheme, spectra: Array, half: Array, grid: Array) -> None:
    """Fill `grid` (∂_x or ∂_y, x parity, y parity, y, field × x); the fifth field is φ."""
    for px in range(2):
        for py in range(2):
            for ky in range(MODES):
                for field in range(4):
                    for kx in range(MODES):
                        spectra[ky, field, kx] = state[px, py, ky, field, kx]
                for kx in range(MODES):
                    spectra[ky, 4, kx] = (
                        scheme.potential[0, ky, kx] * state[px, py, ky, 0, kx]
                        + scheme.potential[1, ky, kx] * state[px, py, ky, 2, kx]
                    )
            for dy in range(2):
                np.dot(spectra.reshape(5 * MODES, MODES), scheme.waves_by_mode[1 - dy, px], half)
                rows = half.reshape(MODES, 5 * POINTS)
                _synthesise(scheme.waves[dy, py], rows, grid[dy, px ^ (1 - dy), py ^ dy])


@compiled
def _mirror(parts: Array) -> None:
    """Turn four parities into four quadrants, or back but for a factor 4. `parts` is (4, n)."""
    a, b, c, d = parts[0], parts[1], parts[2], parts[3]
    for i in range(len(a)):
        p, q, r, s = a[i] + b[i], a[i] - b[i], c[i] + d[i], c[i] - d[i]
        a[i], b[i], c[i], d[i] = p + r, q + s, p - r, q - s


@compiled
def _brackets(dx: Array, dy: Array, out: Array) -> None:
    """Fill `out` with −{φ, f}. The gradients are (row, 5 × x), and `out` is (row, 4 × x)."""
    for row in range(4 * POINTS):
        for x in range(POINTS):
            phi = 4 * POINTS + x
            for field in range(4):
                at = field * POINTS + x
                out[row, at] = dy[row, phi] * dx[row, at] - dx[row, phi] * dy[row, at]


@compiled
def workspace() -> tuple[Array, Array, Array, Array, Array]:
    """Allocate the scratch arrays of `tendency`."""
    return (
        np.empty((MODES, 5, MODES), np.float32),
        np.empty((5 * MODES, POINTS), np.float32),
        np.empty((2, 2, 2, POINTS, 5 * POINTS), np.float32),
        np.empty((2, 2, POINTS, 4 * POINTS), np.float32),
        np.empty((MODES, 4 * POINTS), np.float32),
    )


@compiled
def tendency(state: Array, scheme: Scheme, work: tuple[Array, ...], out: Array) -> None:
    """Fill `out` with the state's rate of change."""
    spectra, half, grid, product, folded = work
    _gradients(state, scheme, spectra, half, grid)
    for direction in range(2):
        _mirror(grid[direction].reshape(4, -1))
    rows = 4 * POINTS
    _brackets(grid[0].reshape(rows, -1), grid[1].reshape(rows, -1), product.reshape(rows, -1))
    _mirror(product.reshape(4, -1))
    for px in range(2):
        for py in range(2):
            np.dot(scheme.analysis[py], product[px, py], folded)
            rate = out[px, py].reshape(4 * MODES, MODES)
            np.dot(folded.reshape(4 * MODES, POINTS), scheme.analysis_by_point[px], rate)
            _add_linear(state[px, py], state[px, 1 - py], np.float32(1 - 2 * py), scheme, rate)


@compiled
def _add_linear(own: Array, other: Array, sign: np.float32, scheme: Scheme, rate: Array) -> None:
    """Add damping and drive. ∂_y swaps cosine and sine, so the drive comes from the `other` parity."""
    for ky in range(MODES):
        for field in range(4):
            for kx in range(MODES):
                at = (ky * 4 + field) * MODES + kx
                drive = np.float32(0)
                for source in range(4):
                    drive += scheme.drive[source, at] * other[ky, source, kx]
                rate[ky * 4 + field, kx] += sign * drive - scheme.damping[at] * own[ky, field, kx]


@compiled
def _speed(grid: Array) -> float:
    """Return the largest |v_x| + |v_y| of the latest `tendency`."""
    velocity = grid.reshape(2, 4 * POINTS, 5 * POINTS)
    fastest = np.float32(0)
    for row in range(4 * POINTS):
        for x in range(4 * POINTS, 5 * POINTS):
            speed = abs(velocity[0, row, x]) + abs(velocity[1, row, x])
            if not speed <= fastest:
                fastest = speed
    return float(fastest)


@compiled
def _shift(base: Array, factor: float, rate: Array, out: Array) -> None:
    start, slope, end, step = base.ravel(), rate.ravel(), out.ravel(), np.float32(factor)
    for i in range(len(end)):
        end[i] = start[i] + step * slope[i]


@compiled
def advance(state: Array, scheme: Scheme, duration: float, largest_k: float, frequency: float) -> int:
    """Advance the state in place by classical Runge-Kutta. Return the steps taken, or −1 on a blow-up."""
    work = workspace()
    rate, trial, total = np.empty_like(state), np.empty_like(state), np.empty_like(state)
    steps, left = 0, duration
    while left > 1e-9:
        tendency(state, scheme, work, rate)
        speed = _speed(work[2])
        if not speed < BLOWN_UP:
            return -1
        dt = left / np.ceil(left * (speed * largest_k + frequency) / COURANT)
        _shift(state, dt / 6, rate, total)
        for reach, weight in ((dt / 2, dt / 3), (dt / 2, dt / 3), (dt, dt / 6)):
            _shift(state, reach, rate, trial)
            tendency(trial, scheme, work, rate)
            _shift(total, weight, rate, total)
        _shift(total, 0.0, rate, state)
        left -= dt
        steps += 1
    return steps
