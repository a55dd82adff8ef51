"""Pairwise distances between rows, under a named metric, a callable or a precomputed matrix.

The methods that work from pairs of rows and not from means use it: k-medoids, the hierarchies,
DBSCAN, the min-max cut and the silhouette. `_metric_rows` prepares the rows, and
src/matrix/pairwise.h has the formulas, and the tiles for passes that never hold a matrix.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s, Mask
from kmcore._input import Csr, Data, NarrowRows, widened
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._input._sparse import without_empty_columns
from kmcore._memory import require_memory
from kmcore._metric_rows import MetricRows, metric_rows
from kmcore._native import engine
from kmcore._precomputed import is_rounding

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore._metric_names import Metric

# Sums of values up to this stay finite, even times a count of rows.
HIGHEST_CEILING = 1e280

# An index by column costs nothing worth saving up to this width.
_FEW_COLUMNS = 2**12
# A callable's points are held as dense vectors, so many at a time.
_POINTS_AT_ONCE = 64
# So many distances are sorted at a time.
_RANKED_AT_ONCE = 2**21
# Up to so many nearest points, inserting each in a sorted list is faster than selecting.
MOST_INSERTED = 64
# The filter of k-means repays its set-up from so many points, and so many values in all pairs.
_FEWEST_FILTERED, _LEAST_FILTERED_WORK = 32, 2**21

_FROM_SQUARES: dict[str, Callable[[Floats], Floats]] = {
    "euclidean": np.sqrt,
    "sqeuclidean": np.asarray,
    "cosine": lambda squares: squares / 2,
}


def least_in_rows(
    matrix_of: Callable[[int, int], Floats], n_rows: int, n_points: int, count: int
) -> tuple[Int32s, Floats]:
    """Return the places and values of each row's `count` least distances, in a stable order.

    ``matrix_of(start, stop)`` gives the distances from a range of rows to the points, so that the
    whole matrix is never held.
    """
    require_memory(12 * n_rows * count, f"Listing {count} points for each row")
    places, distances = np.empty((n_rows, count), np.int32), np.empty((n_rows, count))
    height = 1 + _RANKED_AT_ONCE // n_points
    for start in range(0, n_rows, height):
        stop = min(start + height, n_rows)
        matrix = matrix_of(start, stop)
        places[start:stop] = order = _least_places(matrix, count)
        distances[start:stop] = np.take_along_axis(matrix, order, axis=1)
    return places, distances


def _least_places(matrix: Floats, count: int) -> Int64s:
    """Return the first `count` columns of a stable argsort of each row, by selection."""
    last = np.partition(matrix, count - 1, axis=1)[:, count - 1 : count]
    rows, columns = np.divmod(np.flatnonzero(matrix <= last), matrix.shape[1])
    # Ties with the last distance make some rows' lists longer than `count`.
    order = np.lexsort((matrix[rows, columns], rows))
    starts = rows.searchsorted(np.arange(len(matrix)))
    return np.asarray(columns[order[starts[:, None] + np.arange(count)]])


class Distances:
    """Checked rows under a metric, and their float64 distances to points.

    Points are numbers of rows, or other rows as `Data`. Under "precomputed" the rows are distances
    already, and a point is the number of a column. They are read as at least zero and at most
    `ceiling`, which lets a method add up forbidden pairs without overflow.

    Attributes
    ----------
    rows : MetricRows or None
        The rows as the metric's formula takes them; None under a callable, and for sparse
        precomputed distances.
    is_zero : ndarray of bool, or None
        The rows that have no direction, if there are any: zeros under the cosine, and constant rows
        under the correlation, and blank rows under Gower's distance. They are at distance 1 from
        every row, themselves included.
    """

    def __init__(
        self, data: Data, metric: Metric, n_threads: int, ceiling: float = math.inf
    ) -> None:
        if isinstance(data.values, NarrowRows):
            data = data._replace(values=widened(data.values))
        self.data, self.metric, self.n_threads, self.ceiling = data, metric, n_threads, ceiling
        self.rows: MetricRows | None = None
        if isinstance(metric, str) and not (
            metric == "precomputed" and isinstance(data.values, Csr)
        ):
            self.rows = metric_rows(data, metric, n_threads)
        self.is_zero: Mask | None = None if self.rows is None else self.rows.is_zero

    @functools.cached_property
    def space(self) -> engine.Space | None:
        """What native passes read, if there are `rows`."""
        return None if self.rows is None else self._spaces(self.rows)[0]

    def capped(self, factor: float) -> Distances:
        """Return precomputed distances that read a forbidden pair as `factor` times the largest."""
        ceiling = min((self.data.largest or 1.0) * factor, HIGHEST_CEILING)
        return Distances(self.data, self.metric, self.n_threads, ceiling)

    def tabulated(self) -> Distances:
        """Call a symmetric metric once for each pair, and return the results as precomputed."""
        n_rows = self.data.shape[0]
        require_memory(8 * n_rows**2, f"Keeping a callable's distances among {n_rows:,} rows")
        matrix = np.zeros((n_rows, n_rows))
        for first in range(0, n_rows, _POINTS_AT_ONCE):
            end = min(first + _POINTS_AT_ONCE, n_rows)
            vectors = [self._vector(point) for point in range(first, end)]
            for row in range(end - 1):
                start = max(first, row + 1)
                line = self._call(row, vectors[start - first :])
                matrix[row, start:end] = matrix[start:end, row] = line
        data = Data(matrix, matrix.dtype, (n_rows, n_rows), None, float(matrix.max()), math.inf)
        return Distances(data, "precomputed", self.n_threads)

    def matrix(self, points: Int64s | Data) -> Floats:
        """Return the distance from each row to each point, one column a point."""
        others, listed = self._locate(points)
        n_rows = self.data.shape[0]
        require_memory(8 * n_rows * len(listed), f"A matrix of {n_rows} x {len(listed)}")
        if spaces := self._spaces_with(others):
            return spaces[0].distances(spaces[1], listed)
        vectors = [others._vector(point) for point in listed]
        return np.fromiter(
            (self._call(row, vectors) for row in range(n_rows)), (float, (len(listed),)), n_rows
        )

    def between(self, pairs: Int64s) -> Floats:
        """Return the distance between the two rows of each pair."""
        if self.space is not None and len(pairs):
            return self.space.between(pairs)
        return np.array([self._call(row, [self._vector(point)])[0] for row, point in pairs], float)

    def nearest(self, points: Int64s | Data) -> tuple[Int32s, Floats]:
        """Return the place of each row's nearest point, the first of equals, and its distance."""
        if self.rows is not None:
            places, distances = self.ranked(points, 1)
            return places.ravel(), distances.ravel()
        matrix = self.matrix(points)
        return matrix.argmin(axis=1).astype(np.int32), matrix.min(axis=1)

    def ranked(self, points: Int64s | Data, count: int) -> tuple[Int32s, Floats]:
        """Do as `nearest` for the `count` nearest points of each row, nearest first."""
        others, listed = self._locate(points)
        if (
            len(listed) < max(_FEWEST_FILTERED, 2 * count)
            or (rows := self._euclidean_rows()) is None
            or (centers := others._euclidean_rows()) is None
            or len(listed) * rows.size < _LEAST_FILTERED_WORK
        ):
            return self._ranked_by_tiles(others, listed, count)
        require_memory(40 * len(rows) * count, f"Listing {count} points for each row")
        places, squares = engine.nearest(
            engine.Rows(rows), centers[listed], count + 1, self.n_threads
        )
        assert self.rows is not None
        finish = _FROM_SQUARES[self.rows.formula]
        with np.errstate(under="ignore"):
            distances = finish(squares)
        # Distinct squares can round to one distance, and then the first point must win.
        tied = np.unique(np.flatnonzero(distances[:, 1:] == distances[:, :-1]) // count)
        places, distances = places[:, :-1].copy(), distances[:, :-1].copy()
        if len(tied):
            found = self.subset(tied)._ranked_by_tiles(others, listed, count)
            places[tied], distances[tied] = found
        return places, distances

    def _euclidean_rows(self) -> Array | None:
        """Return dense rows that the squared Euclidean distance orders as the metric does."""
        rows = self.rows
        if rows is None or rows.formula not in _FROM_SQUARES or rows.is_zero is not None:
            return None
        return None if isinstance(rows.values, Csr) else rows.values

    def _ranked_by_tiles(
        self, others: Distances, listed: Int64s, count: int
    ) -> tuple[Int32s, Floats]:
        values, n_rows = self.data.values, self.data.shape[0]
        if count <= MOST_INSERTED and (spaces := self._spaces_with(others)):
            require_memory(12 * n_rows * count, f"Listing {count} points for each row")
            return spaces[0].nearest(spaces[1], listed, count)
        points = listed if self.metric == "precomputed" else others.subset(listed).data

        def matrix_of(start: int, stop: int) -> Floats:
            if isinstance(values, Csr):
                return self._of(values.take(np.arange(start, stop))).matrix(points)
            return self._of(values[start:stop]).matrix(points)

        return least_in_rows(matrix_of, n_rows, len(listed), count)

    def subset(self, rows: Int64s) -> Distances:
        """Return the distances among some of the rows."""
        values = self.data.values
        if isinstance(values, Csr):
            values = values.take(rows)
        else:
            width = len(rows) if self.metric == "precomputed" else values.shape[1]
            require_memory(values.itemsize * len(rows) * width, f"A sample of {len(rows)} rows")
            values = values[np.ix_(rows, rows) if self.metric == "precomputed" else rows]
        data = self.data._replace(values=values, shape=values.shape)
        return Distances(data, self.metric, self.n_threads, self.ceiling)

    def take(self, rows: Int64s) -> Array:
        """Return a dense copy of a few rows, in the model's float type."""
        values = self.data.values
        taken = values.take_dense(rows) if isinstance(values, Csr) else values[rows]
        return taken.astype(self.data.dtype, copy=False)

    def spaces_for(self, points: Data) -> list[engine.Space]:
        """Return the spaces of the rows and of other rows, or none if there is no formula."""
        return self._spaces_with(self._locate(points)[0])

    def _locate(self, points: Int64s | Data) -> tuple[Distances, Int64s]:
        """Return the rows that hold the points, and the list of the points among those."""
        if not isinstance(points, Data):
            return self, points
        # Each form has its own formula, so the points take the form of the rows.
        values, listed = points.values, np.arange(points.shape[0], dtype=np.int64)
        if isinstance(self.data.values, Csr) != isinstance(values, Csr):
            values = values.take_dense(listed) if isinstance(values, Csr) else _as_sparse(values)
        if values is points.values and points.labels is self.data.labels:
            return Distances(points, self.metric, self.n_threads), listed
        return self._of(values, points), listed

    def _of(self, values: Array | Csr, like: Data | None = None) -> Distances:
        data = (like or self.data)._replace(
            values=values, shape=values.shape, labels=self.data.labels
        )
        return Distances(data, self.metric, self.n_threads)

    def _spaces_with(self, others: Distances) -> list[engine.Space]:
        """Return the spaces of the rows and of the others, or none if there is no formula."""
        if self.rows is None or others.rows is None:
            return []
        if others is not self and isinstance(self.rows.values, Csr) and is_wide(self.rows.values):
            return self._spaces(self.rows, others.rows)
        assert self.space is not None
        return [self.space, self.space if others is self else others.rows.space(self.n_threads)]

    def _spaces(self, *parts: MetricRows) -> list[engine.Space]:
        """Return spaces that have the same columns, without the empty ones of wide sparse rows."""
        sparse = [part.values for part in parts if isinstance(part.values, Csr)]
        if sparse and is_wide(sparse[0]):
            narrowed = zip(parts, without_empty_columns(*sparse), strict=True)
            parts = tuple(part._replace(values=values) for part, values in narrowed)
        return [part.space(self.n_threads, self.ceiling) for part in parts]

    def _vector(self, row: int) -> Array:
        vector: Array = self.take(np.array([row]))[0]
        vector.flags.writeable = False
        return vector

    def _call(self, row: int, points: list[Array]) -> list[float]:
        assert callable(self.metric)
        vector = self._vector(row)
        return [_checked_distance(self.metric(vector, point)) for point in points]


def is_wide(values: Csr) -> bool:
    """Tell whether an array with an entry for each column would outweigh the stored values."""
    return values.shape[1] > max(len(values.data), _FEW_COLUMNS)


def _checked_distance(value: Any) -> float:
    try:
        distance = float(value)
    except (TypeError, ValueError):
        distance = math.nan
    if distance < 0 and is_rounding(-distance, 0):
        return 0.0
    if not 0 <= distance <= LARGEST_MAGNITUDE:
        raise ValueError(
            f"metric returned {value!r}. It must return one number from 0 to {LARGEST_MAGNITUDE:g}."
        )
    return distance


def _as_sparse(values: Array) -> Csr:
    rows, columns = np.nonzero(values)
    starts = np.searchsorted(rows, np.arange(len(values) + 1)).astype(np.int64)
    return Csr(values[rows, columns], columns.astype(np.int32), starts, values.shape)
