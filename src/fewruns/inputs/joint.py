"""The inputs of a study, together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewruns.arrays import Array, as_finite, check_count, check_number
from fewruns.errors import InputError, check_choice, did_you_mean, listing
from fewruns.inputs.catalogue import as_distribution
from fewruns.inputs.choice import Choice, Named
from fewruns.inputs.continuous import Uniform
from fewruns.inputs.designs import unit_points
from fewruns.inputs.discrete import Constant
from fewruns.inputs.distribution import Distribution, normal_quantile

RESERVED = ("seed", "folder", "time")
MOST_COLUMNS = 2000
MOST_RUNS = 100_000
_TYPICAL = 1024
_FEW = 256  # points for which a call for each input costs more than its arithmetic


class Inputs(Mapping[str, Distribution]):
    """Named inputs: our distributions, SciPy's, or plain numbers for constants.

    `correlation` joins them by a Gaussian copula: `{("a", "b"): 0.6}`, or a matrix over the inputs
    that vary. It is the correlation of their normal scores.

    Points are arrays (n, d) whose columns are `names`. A vector input `a` has the columns `a[0]`, `a[1]`, …
    """

    def __init__(self, distributions: Mapping[str, Any], *, correlation: Any = None) -> None:
        if not isinstance(distributions, Mapping) or not distributions:
            raise InputError(
                'inputs must map one or more names to distributions, as {"Te": Normal(1119, cv=0.25)} does.'
            )
        self._distributions = {name: _checked(name, given) for name, given in distributions.items()}
        if sum(each.size or 1 for each in self.values()) > MOST_COLUMNS:
            raise InputError(f"there are over {MOST_COLUMNS} inputs. Group or fix some of them.")
        self.columns = {
            name: [name] if each.size is None else [f"{name}[{index}]" for index in range(each.size)]
            for name, each in self.items()
        }
        self.names = tuple(column for columns in self.columns.values() for column in columns)
        every = [self[name] for name, columns in self.columns.items() for _ in columns]
        self.varying = [index for index, each in enumerate(every) if not isinstance(each, Constant)]
        self.varying_names = tuple(self.names[index] for index in self.varying)
        self.marginals = tuple(every[index] for index in self.varying)
        self._constants = np.array([each.value if isinstance(each, Constant) else np.nan for each in every])
        self.choices = {name: each for name, each in self.items() if isinstance(each, Named)}
        self.correlation = _correlation_matrix(correlation, self.varying_names)
        for name in self.choices.keys() & self.varying_names if self.correlation is not None else ():
            if np.count_nonzero(self.correlation[self.varying_names.index(name)]) > 1:  # type: ignore[index]
                raise InputError(
                    f"{name} is a choice, whose values have no order, so it cannot be correlated."
                )

    def __getitem__(self, name: str) -> Distribution:
        return self._distributions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._distributions)

    def __len__(self) -> int:
        return len(self._distributions)

    def __repr__(self) -> str:
        return f"Inputs({self._distributions}{'' if self.correlation is None else ', correlated'})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inputs) and self.names == other.names and self.describe() == other.describe()

    def describe(self) -> dict[str, Any]:
        """Return the arguments that make these inputs, as plain data."""
        return {
            "distributions": {name: each.describe() for name, each in self.items()},
            "correlation": None if self.correlation is None else self.correlation.tolist(),
        }

    @classmethod
    def spanning(cls, x: Array, names: Sequence[str], choices: Mapping[str, Choice] | None = None) -> Inputs:
        """Return independent inputs, each uniform over the range of its column, but for the `choices`."""
        limits = zip(names, x.min(axis=0).tolist(), x.max(axis=0).tolist(), strict=True)
        return cls(
            {name: Uniform(low, high) if low < high else low for name, low, high in limits}
            | dict(choices or {})
        )

    def sample(self, count: int, *, seed: int = 0, design: str = "sobol") -> Array:
        """Return `count` points of a `"sobol"`, `"lhs"` or `"random"` design."""
        check_count("seed", seed, least=0)
        unit = unit_points(design, check_count("the number of points", count), len(self.varying), seed)
        return self.at_independent(normal_quantile(unit))

    def at_independent(self, scores: Array) -> Array:
        """Return the points that independent normal scores stand for, once they are correlated."""
        return self.at_scores(
            scores if self.correlation is None else scores @ np.linalg.cholesky(self.correlation).T
        )

    @cached_property
    def typical(self) -> Array:
        """A fixed sample that stands for the inputs, where a rough average over them will do."""
        return self.sample(_TYPICAL)

    def design(self, count: int, *, seed: int = 0, design: str = "sobol") -> Array:
        """Return a `sample` to be run. A choice's values take turns, since no run tells of another value."""
        points = self.sample(count, seed=seed, design=design)
        for axis, (column, each) in enumerate(zip(self.varying, self.marginals, strict=True)):
            if isinstance(each, Choice):
                size, kind = len(each.values), "sobol" if design == "sobol" else "random"
                unit = unit_points(kind, count + -count % size, len(self.varying), seed)[:, axis]
                points[:, column] = unit.reshape(-1, size).argsort().argsort().ravel()[:count]
        return points

    @property
    def evened(self) -> Inputs:
        """These inputs as a `design` has them, with all values of a choice equally likely."""
        even = {name: Choice(each.values) for name, each in self.choices.items()}
        return Inputs({**self, **even}, correlation=self.correlation) if even else self

    def at_scores(self, scores: Array) -> Array:
        """Return the points at which the varying inputs have these normal scores."""
        return self.complete(self._each(scores, lambda each: each.at_score))

    def complete(self, varying: Array) -> Array:
        """Return points from the columns of the varying inputs, with the constants put in."""
        if len(self.varying) == len(self.names):
            return varying
        x = np.tile(self._constants, (len(varying), 1))
        x[:, self.varying] = varying
        return x

    def standardise(self, x: Array) -> Array:
        """Return the standard variables of the varying inputs at these points."""
        if self._affine is None or len(x) > _FEW:
            return self._each(x[:, self.varying], lambda each: each.standardise)
        centres, scales = self._affine
        return np.asarray(((x if len(centres) == x.shape[1] else x[:, self.varying]) - centres) / scales)

    @cached_property
    def _affine(self) -> tuple[Array, ...] | None:
        """The centres and scales of all standard variables, if none is more than shifted and scaled."""
        pairs = [each.affine for each in self.marginals]
        return None if None in pairs else tuple(np.array(pairs).T.copy())

    def stretch(self, x: Array) -> Array:
        """Return the derivative of each varying input with respect to its standard variable."""
        return self._each(x[:, self.varying], lambda each: each.stretch)

    def _each(self, table: Array, method: Callable[[Distribution], Callable[[Array], Array]]) -> Array:
        out = np.empty(table.shape, order="F")
        for index, each in enumerate(self.marginals):
            out[:, index] = method(each)(table[:, index])
        return out

    def grid(self, order: int) -> tuple[Array, Array]:
        """Return the points and weights of the Gauss grid for polynomials up to `order` in each input."""
        rules = [each.gauss_rule(check_count("order", order) + 1) for each in self.marginals]
        size = 1
        for nodes, _ in rules:
            size *= len(nodes)
        if size > MOST_RUNS:
            shown = f"{size:,}" if size < 10**15 else f"about 1e{len(str(size)) - 1}"
            raise InputError(
                f"a grid of order {order} in {len(rules)} inputs takes {shown} runs; "
                f"the limit is {MOST_RUNS:,}. "
                f"Use Sample or Adaptive: about {20 * len(rules)} runs usually give a good fit."
            )
        places = np.unravel_index(np.arange(size), [len(nodes) for nodes, _ in rules])
        x = np.column_stack([nodes[place] for (nodes, _), place in zip(rules, places, strict=True)])
        return self.complete(x), np.prod(
            [w[place] for (_, w), place in zip(rules, places, strict=True)], axis=0
        )

    def medians(self) -> dict[str, Any]:
        """Return the `arguments` with each input at its median."""
        return self.arguments(self.at_scores(np.zeros((1, len(self.varying))))[0])

    def arguments(self, point: Array) -> dict[str, Any]:
        """Return a point as a model takes it: a number or a list for each name, whole where the input is."""
        values = iter(point.tolist())
        arguments = {}
        for name, each in self.items():
            kind: Any = (
                each.decode if isinstance(each, Named) else int if getattr(each, "whole", False) else float
            )
            elements = [kind(next(values)) for _ in self.columns[name]]
            arguments[name] = elements[0] if each.size is None else elements
        return arguments

    def point_of(self, arguments: Mapping[str, Any]) -> Array:
        """Undo `arguments`. A word for an input that is no choice gives NaN."""
        values = [
            self.choices[name].code(arguments[name]) if name in self.choices else arguments[name]
            for name in self
        ]
        if str in map(type, values):
            values = [np.nan if isinstance(value, str) else value for value in values]
        return np.hstack(values, dtype=float) if list in map(type, values) else np.array(values, float)

    def chosen(self, point: Array) -> dict[str, Any]:
        """Return the value of each choice at a point, if it has one."""
        codes = {name: point[self.names.index(name)] for name in self.choices}
        return {name: self.choices[name].decode(code) for name, code in codes.items() if code >= 0}

    def shown(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Return columns of points, with each choice's values in the place of their codes."""
        return {
            name: [self.choices[name].decode(code) for code in column] if name in self.choices else column
            for name, column in columns.items()
        }

    def points(self, x: Any) -> Array:
        """Return (n, d) points from an array, or from a DataFrame or dict that is matched by name."""
        if hasattr(x, "keys"):
            x = np.column_stack(np.broadcast_arrays(*self._named_columns(x)))
        elif self.choices and any(
            isinstance(cell, str) for cell in np.asarray(x, object).ravel()[: len(self.names)]
        ):
            return self.points(dict(zip(self.names, np.atleast_2d(np.asarray(x, object)).T, strict=False)))
        table = as_finite(x, "x")
        if table.ndim < 2:
            one_column = len(self.varying) == 1 and table.size != len(self.names)
            table = table.reshape((-1, 1) if one_column else (1, -1))
        if table.ndim == 2 and table.shape[1] == len(self.names):
            return table
        if table.ndim == 2 and table.shape[1] == len(self.varying):
            return self.complete(table)
        raise InputError(
            f"x has shape {table.shape}, but needs one column for each of {listing(self.names)}."
        )

    def _named_columns(self, table: Any) -> Iterator[Array]:
        keys = {str(key): key for key in table.keys()}  # noqa: SIM118 (a pandas Series iterates over values)
        for name, columns in self.columns.items():
            for index, column in enumerate(columns):
                if column in keys and name in self.choices:
                    yield self.choices[name].codes(table[keys[name]], name)
                elif column in keys:
                    yield np.atleast_1d(as_finite(table[keys[column]], column))
                elif name in keys:
                    yield np.atleast_2d(as_finite(table[keys[name]], name))[:, index]
                elif isinstance(each := self[name], Constant):
                    yield np.array([each.value])
                else:
                    raise InputError(
                        f'x has no column "{column}"; it has {listing(keys)}.{did_you_mean(column, keys)}'
                    )


def as_inputs(inputs: Mapping[str, Any]) -> Inputs:
    """Accept `Inputs`, or the mapping that would make them."""
    return inputs if isinstance(inputs, Inputs) else Inputs(inputs)


def _checked(name: str, given: Any) -> Distribution:
    if not isinstance(name, str) or not name or name in RESERVED:
        raise InputError(f"{name!r} cannot name an input: a name is text, other than {listing(RESERVED)}.")
    try:
        return as_distribution(given)
    except InputError as error:
        raise InputError(f'input "{name}": {error}') from error


def _correlation_matrix(given: Any, names: Sequence[str]) -> Array | None:
    if given is None:
        return None
    matrix = np.eye(len(names))
    if isinstance(given, Mapping):
        for pair, value in given.items():
            if not isinstance(pair, tuple) or len(set(pair)) != 2:
                raise InputError(f"a correlation is between two different inputs, not {pair!r}.")
            for name in pair:
                check_choice("a correlated input", name, names)
            i, j = map(names.index, pair)
            if matrix[i, j] not in (0, value):
                raise InputError(f"the correlation of {pair[0]} and {pair[1]} is given twice.")
            matrix[i, j] = matrix[j, i] = check_number(f"the correlation of {pair[0]} and {pair[1]}", value)
    else:
        matrix = as_finite(given, "correlation")
        if (
            matrix.shape != (len(names),) * 2
            or not np.allclose(matrix, matrix.T)
            or not np.allclose(matrix.diagonal(), 1)
        ):
            raise InputError(
                f"correlation must be a symmetric matrix over {listing(names)}, with ones on its diagonal."
            )
    if np.linalg.eigvalsh(matrix)[0] < 1e-9:
        raise InputError(
            "no inputs can have these correlations: each must lie strictly between -1 and 1, and the matrix "
            "be positive definite. Weaken them."
        )
    return None if np.array_equal(matrix, np.eye(len(names))) else matrix
