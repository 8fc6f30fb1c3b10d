"""A field's statistics on a plane: of a grid, or through scattered points."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError, check_choice
from fewruns.report.charts.chart import Axis, Chart, Mark, thinned
from fewruns.result import Result

STATISTICS = {"mean": "mean of {}", "std": "deviation of {}", "error": "surrogate's error in {}"}
QUIET = 0.01  # of the largest deviation; where there is less, an input's share is left blank
_PIXELS = 320  # along a side
_NEIGHBOURS = 8


class Maps:
    """The plane through the point at which an output spreads most."""

    def __init__(self, result: Result, output: str) -> None:
        self._result, self._output, self._statistics = result, output, result.statistics[output]
        self._geometry = result.geometry(output)
        self._points, self.axes = self._geometry.section(self._statistics.widest)

    @property
    def exist(self) -> bool:
        """Whether the output has two directions."""
        return len(self.axes) == 2

    @property
    def where(self) -> str:
        """Which plane it is, or nothing if the field has only one."""
        others = [name for name in self._geometry.coordinates if name not in self.axes]
        return self._geometry.place(self._statistics.widest, others)

    @cached_property
    def _grid(self) -> tuple[Array, Array, Callable[[Array], Array]]:
        """The pixels' coordinates, and what takes flat values to those."""
        points = self._points
        if points.ndim == 2:
            points = points[np.ix_(*(thinned(size, _PIXELS) for size in points.shape))]
            return *(self._geometry.at(name, points) for name in self.axes), lambda values: values[points]  # type: ignore[return-value]
        return _rastered(np.column_stack([self._geometry.at(name, points) for name in self.axes]), points)

    def chart(self, quantity: str) -> Chart:
        """Return the map of one of the `STATISTICS`, or of an input's total index or Shapley effect."""
        result, statistics = self._result, self._statistics
        if not self.exist:
            raise InputError(f"{self._output} has no two directions, so it has no map. Give it coordinates.")
        check_choice("quantity", quantity, [*STATISTICS, *statistics.ranking])
        x, y, pixels = self._grid
        if quantity in statistics.ranking:
            shares = (statistics.total or statistics.shapley or {})[quantity].value
            values = np.where(statistics.std.value > QUIET * np.max(statistics.std.value), shares, np.nan)
            return self._chart(
                Mark(
                    "map",
                    x,
                    y,
                    np.array(0),
                    np.array(1),
                    "cividis",
                    f"share of {quantity}",
                    values=pixels(values.ravel()),
                )
            )
        found = (
            result.surrogates[self._output].absolute_error
            if quantity == "error"
            else getattr(statistics, quantity).value
        )
        values, label = pixels(found.ravel()), STATISTICS[quantity].format(result.labels.of(self._output))
        low, high = np.nanmin(values) * (quantity == "mean"), np.nanmax(values)
        if min(-low, high) > 0.2 * (reach := max(-low, high)):
            return self._chart(Mark("map", x, y, -reach, reach, "RdBu_r", label, values=values))
        return self._chart(
            Mark("map", x, y, low, high, "viridis" if quantity == "mean" else "magma_r", label, values=values)
        )

    def _chart(self, mark: Mark) -> Chart:
        return Chart(
            [mark],
            *(
                Axis(self._result.labels.of(name), whole=name in self._geometry.numbered)
                for name in self.axes
            ),
        )


def _rastered(places: Array, points: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Give each pixel its nearest point. One much further off than that point's neighbours is a hole."""
    from scipy.spatial import cKDTree

    low, spans = places.min(axis=0), np.ptp(places, axis=0)
    spans = np.where(spans > 0, spans, 1.0)
    units = spans if spans.max() > 20 * spans.min() else spans.max()
    x, y = np.meshgrid(*np.linspace(low, low + spans, _PIXELS).T)
    tree = cKDTree(places / units)
    distances, nearest = tree.query(np.dstack([x, y]) / units)
    used, inverse = np.unique(nearest, return_inverse=True)
    spacing = tree.query(tree.data[used], [min(_NEIGHBOURS + 1, len(places))])[0][:, 0]
    holes = distances > 0.7 * spacing[inverse].reshape(x.shape)
    return x, y, lambda values: np.where(holes, np.nan, values[points[nearest]])
