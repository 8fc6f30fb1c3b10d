"""Compiled loops over polynomial terms.

A *table* holds each input's polynomials at some points: row `degree × inputs + input`. A term is the
product of the rows that its *slots* list; row 0, which is all ones, pads them.
"""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array
from fewruns.compiled import compiled

_BLOCK = 64  # points whose table stays in the cache


@compiled
def fill_table(z: Array, first: int, count: int, a: Array, b: Array, degrees: Array, table: Array) -> None:
    """Fill the table for `count` points of `z` (d, n) from `first` on, each input up to its degree."""
    dimension = len(z)
    for axis in range(dimension):
        table[axis, :count] = 1.0
        values = z[axis, first : first + count]
        for k in range(degrees[axis]):
            new, last, before = (
                table[(k + 1) * dimension + axis],
                table[k * dimension + axis],
                table[max(k - 1, 0) * dimension + axis],
            )
            centre, back, gain = a[axis, k], b[axis, k - 1] if k else 0.0, 1 / b[axis, k]
            for i in range(count):
                new[i] = ((values[i] - centre) * last[i] - back * before[i]) * gain


@compiled
def products(table: Array, slots: Array) -> Array:
    """Return each term at each point of the table."""
    out = np.empty((len(slots), table.shape[1]))
    for term in range(len(slots)):
        row, factor = out[term], table[slots[term, 0]]
        for i in range(len(row)):
            row[i] = factor[i]
        for slot in slots[term, 1:]:
            if slot:
                factor = table[slot]
                for i in range(len(row)):
                    row[i] *= factor[i]
    return out


@compiled
def series(
    z: Array, a: Array, b: Array, degrees: Array, slots: Array, ends: Array, coefficients: Array
) -> Array:
    """Return Σ coefficient × term at `z` (d, n). Between `ends`, terms differ in the first slot only."""
    table = np.empty(((degrees.max() + 1) * len(z), _BLOCK))
    out, group = np.zeros(z.shape[1]), np.empty(_BLOCK)
    for first in range(0, len(out), _BLOCK):
        total = out[first : first + _BLOCK]
        count, begin = len(total), 0
        fill_table(z, first, count, a, b, degrees, table)
        for end in ends:
            for i in range(count):
                group[i] = 0.0
            for term in range(begin, end):
                coefficient, slot = coefficients[term], slots[term, 0]
                for i in range(count):
                    group[i] += coefficient * table[slot, i]
            for place in range(1, slots.shape[1]):
                slot = slots[begin, place]
                if slot:
                    for i in range(count):
                        group[i] *= table[slot, i]
            for i in range(count):
                total[i] += group[i]
            begin = end
    return out


@compiled
def normal_equations(
    columns: Array, values: Array, weights: Array, residuals: Array, size: int
) -> tuple[Array, Array]:
    """Return Fᵀ diag(weights) F and Fᵀ residuals, for F given by each row's columns and values."""
    matrix, vector = np.zeros((size, size)), np.zeros(size)
    for row in range(len(columns)):
        for i in range(columns.shape[1]):
            value = values[row, i]
            if value:
                vector[columns[row, i]] += value * residuals[row]
                for j in range(columns.shape[1]):
                    matrix[columns[row, i], columns[row, j]] += weights[row] * value * values[row, j]
    return matrix, vector
