"""Products of orthonormal polynomials. A set of terms is an array (terms, inputs) of degrees."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import MOST_COLUMNS, Inputs

HIGHEST_DEGREE = 30
_SALT = np.random.default_rng(1).integers(1, 2**52, MOST_COLUMNS)


def keys(terms: Array) -> Array:
    """Return one integer for each term, equal for equal terms only."""
    return np.asarray(terms @ _SALT[: terms.shape[1]])


def slots_of(terms: Array) -> Array:
    """Return each term's rows in a table, padded with 0; see `kernels`."""
    term, axis = np.nonzero(terms)
    place = np.arange(len(term)) - np.searchsorted(term, term)
    slots = np.zeros((len(terms), place.max(initial=0) + 1), np.int64)
    slots[term, place] = terms[term, axis].astype(np.int64) * terms.shape[1] + axis
    return slots


class Polynomials:
    """The polynomials of each varying input."""

    def __init__(self, inputs: Inputs) -> None:
        self.a, self.b = (
            np.array(side) for side in zip(*(each.recurrence for each in inputs.marginals), strict=True)
        )
        self.highest = np.count_nonzero(self.b, axis=1)
        # The polynomials of a choice are contrasts between its values, and none comes before another.
        self.unordered = np.array([not each.ordered for each in inputs.marginals])

    def table(self, z: Array, degree: int) -> Array:
        """Return the table at standard points (n, d), up to a degree."""
        from fewruns.surrogates.chaos.kernels import fill_table

        table = np.zeros(((degree + 1) * z.shape[1], len(z)))
        fill_table(
            np.ascontiguousarray(z.T), 0, len(z), self.a, self.b, np.minimum(self.highest, degree), table
        )
        return table

    def derivatives(self, z: Array, table: Array) -> Array:
        """Return the derivative of each row of a table with respect to its own input."""
        values = table.reshape(-1, *z.T.shape)
        slopes, a, b = np.zeros_like(values), self.a.T[..., None], self.b.T[..., None]
        for k in range(len(values) - 1):
            back = b[k - 1] * slopes[k - 1] if k else 0.0
            slopes[k + 1] = (values[k] + (z.T - a[k]) * slopes[k] - back) / np.where(b[k] > 0, b[k], np.inf)
        return slopes.reshape(table.shape)

    def neighbours(self, parents: Array, known: Array, highest: Array) -> Array:
        """Return the terms one or two degrees above the parents in one input, but for the `known` keys.

        None exceeds its input's `highest` degree. The double step finds functions that are even or odd in an
        input.
        """
        dimension = parents.shape[1]
        salt = _SALT[:dimension]
        candidates, first = np.unique(keys(parents)[:, None] + np.append(salt, 2 * salt), return_index=True)
        parent, move = np.divmod(first[~np.isin(candidates, known, assume_unique=True)], 2 * dimension)
        step, axis = np.divmod(move, dimension)
        terms, rows = parents[parent], np.arange(len(parent))
        terms[rows, axis] += (1 + step).astype(terms.dtype)
        terms = terms[terms[rows, axis] <= highest[axis]]
        if not self.unordered.any():
            return np.asarray(terms)
        terms = np.vstack([terms, parents])
        for own in np.flatnonzero(self.unordered):
            involved, contrasts = terms[terms[:, own] > 0], np.arange(1, highest[own] + 1)
            siblings = np.repeat(involved, len(contrasts), axis=0)
            siblings[:, own] = np.tile(contrasts, len(involved))
            terms = np.unique(np.vstack([terms, siblings]), axis=0)
        return np.asarray(terms[~np.isin(keys(terms), known)])


def term_values(table: Array, terms: Array) -> Array:
    """Return (terms, n): each term at the table's points."""
    from fewruns.surrogates.chaos.kernels import products

    return products(table, slots_of(terms))


def term_slopes(table: Array, derivatives: Array, terms: Array) -> tuple[Array, Array, Array]:
    """Return the derivatives that are not zero, (k, n), after the term and the input that each belongs to."""
    from fewruns.surrogates.chaos.kernels import products

    slots = slots_of(terms)
    term, place = np.nonzero(slots)
    own, others = slots[term, place], slots[term]
    others[np.arange(len(term)), place] = 0
    return term, own % terms.shape[1], derivatives[own] * products(table, others)


class Basis:
    """A set of terms, the constant one first, with what all expansions on it share."""

    def __init__(self, polynomials: Polynomials, terms: Array) -> None:
        self.polynomials = polynomials
        self.terms = terms

    def table(self, z: Array) -> Array:
        """Return the table that these terms need."""
        return self.polynomials.table(z, int(self.terms.max()))

    @cached_property
    def _plan(self) -> tuple[Array, Array, Array, Array]:
        slots = slots_of(self.terms)
        order = np.lexsort(slots.T)
        slots = slots[order]
        ends = np.append(np.flatnonzero(np.diff(slots[:, 1:], axis=0).any(axis=1)) + 1, len(slots))
        return order, self.terms.max(axis=0).astype(np.int64), slots, ends

    def evaluate(self, coefficients: Array, z: Array) -> Array:
        """Return the series at standard points."""
        from fewruns.surrogates.chaos.kernels import series

        order, *plan = self._plan
        return series(
            np.ascontiguousarray(z.T),
            self.polynomials.a,
            self.polynomials.b,
            plan[0],
            plan[1],
            plan[2],
            coefficients[order],
        )

    @cached_property
    def _grouping(self) -> tuple[Array, Array, Array]:
        involved = self.terms[1:] > 0
        _, first, group = np.unique(keys(involved), return_index=True, return_inverse=True)
        order = np.argsort(group, kind="stable")
        return involved[first], order + 1, np.searchsorted(group[order], np.arange(len(first)))

    @property
    def groups(self) -> Array:
        """(groups, inputs): each set of inputs that some term involves."""
        return self._grouping[0]

    def by_group(self, squares: Array) -> Array:
        """Sum (…, terms) over the terms of each group."""
        _, order, starts = self._grouping
        return np.add.reduceat(squares[..., order], starts, axis=-1) if len(starts) else squares[..., :0]
