"""Distances between rows, for the methods that work from pairs of rows and not from means.

src/engine/tiles.h has the formulas, and the tiles for passes that never hold a matrix.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kmcore._errors import ParameterError
from kmcore._input import Csr, Data
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

Metric: TypeAlias = "str | Callable[[NDArray[Any], NDArray[Any]], float]"

METRICS = ("euclidean", "manhattan", "cosine", "precomputed")

# Distances from float32 dot products leave up to about this much on the diagonal, relative to
# the largest. A matrix of similarities has its largest values there.
_DIAGONAL_NOISE = 1e-2


def check_metric(metric: Any) -> Metric:
    """Return `metric` if it is the name of one, or a function."""
    if callable(metric) or (isinstance(metric, str) and metric in METRICS):
        return metric  # type: ignore[no-any-return]
    raise ParameterError(
        f"metric must be one of {', '.join(map(repr, METRICS))} or a callable; got {metric!r}."
    )


class Distances:
    """Checked rows under a metric, and their float64 distances to points.

    Points are numbers of rows, or other rows as `Data`. Under "precomputed" the rows are distances
    already, and a point is the number of a column.

    Attributes
    ----------
    space : engine.Space or None
        What native passes read; None under a callable.
    is_zero : ndarray of bool, or None
        The rows that have no direction, if the metric is the cosine and there are any. They are at
        distance 1 from every row, themselves included.
    """

    def __init__(self, data: Data, metric: Metric, n_threads: int) -> None:
        self.data, self.metric, self.n_threads = data, metric, n_threads
        self.is_zero: NDArray[np.bool_] | None = None
        self.space: engine.Space | None = None
        if not isinstance(metric, str):
            return
        values = data.values
        if metric == "precomputed":
            _check_given(values)
        elif metric == "cosine":
            require_memory(8 * _stored(values).size, "A copy of X at unit length")
            unit, is_zero = engine.unit_rows(engine.Rows(values), True, n_threads)
            values = values._replace(data=unit) if isinstance(values, Csr) else unit
            self.is_zero = is_zero if is_zero.any() else None
        if isinstance(values, Csr):
            require_memory(16 * len(values.data) + 8 * data.shape[1], "An index of X by column")
        self.space = engine.Space(engine.Rows(values), metric, self.is_zero, n_threads)

    def check_pairwise(self) -> None:
        """Raise if precomputed distances cannot be those among the rows themselves."""
        if self.metric != "precomputed":
            return
        if self.data.shape[0] != self.data.shape[1]:
            raise ValueError(
                f"X has shape {self.data.shape}, but metric='precomputed' needs a square matrix "
                "of distances. Pass that, or name the metric of the rows."
            )
        diagonal = _stored(self.data.values).diagonal()
        if float(diagonal.max()) > _DIAGONAL_NOISE * self.data.largest:
            raise ValueError(
                f"X puts row {diagonal.argmax()} at distance {diagonal.max():g} from itself. "
                "metric='precomputed' needs distances, not similarities: the diagonal is zero."
            )

    def matrix(self, points: NDArray[np.int64] | Data) -> NDArray[np.float64]:
        """Return the distance from each row to each point, one column a point."""
        others, listed = self._locate(points)
        n_rows = self.data.shape[0]
        require_memory(8 * n_rows * len(listed), f"A matrix of {n_rows} x {len(listed)}")
        if self.space is not None and others.space is not None:
            return self.space.distances(others.space, listed)
        vectors = [others._vector(point) for point in listed]
        return np.fromiter(
            (self._call(row, vectors) for row in range(n_rows)), (float, (len(listed),)), n_rows
        )

    def nearest(
        self, points: NDArray[np.int64] | Data
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return the place of each row's nearest point, the first of equals, and its distance."""
        others, listed = self._locate(points)
        if self.space is not None and others.space is not None:
            return self.space.nearest(others.space, listed)
        matrix = self.matrix(points)
        return matrix.argmin(axis=1).astype(np.int32), matrix.min(axis=1)

    def subset(self, rows: NDArray[np.int64]) -> Distances:
        """Return the distances among some of the rows."""
        values = self.data.values
        if isinstance(values, Csr):
            values = values.take(rows)
        else:
            width = len(rows) if self.metric == "precomputed" else values.shape[1]
            require_memory(values.itemsize * len(rows) * width, f"A sample of {len(rows)} rows")
            values = values[np.ix_(rows, rows) if self.metric == "precomputed" else rows]
        data = self.data._replace(values=values, shape=values.shape)
        return Distances(data, self.metric, self.n_threads)

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Return a dense copy of a few rows, in the model's float type."""
        values = self.data.values
        taken = values.take_dense(rows) if isinstance(values, Csr) else values[rows]
        return taken.astype(self.data.dtype, copy=False)

    def _locate(self, points: NDArray[np.int64] | Data) -> tuple[Distances, NDArray[np.int64]]:
        if not isinstance(points, Data):
            return self, points
        # Each form has its own formula, so the points take the form of the rows.
        values, listed = points.values, np.arange(points.shape[0], dtype=np.int64)
        if isinstance(self.data.values, Csr) != isinstance(values, Csr):
            values = values.take_dense(listed) if isinstance(values, Csr) else _as_sparse(values)
        return Distances(points._replace(values=values), self.metric, self.n_threads), listed

    def _vector(self, row: int) -> NDArray[Any]:
        vector: NDArray[Any] = self.take(np.array([row]))[0]
        vector.flags.writeable = False
        return vector

    def _call(self, row: int, points: list[NDArray[Any]]) -> list[float]:
        assert callable(self.metric)
        vector = self._vector(row)
        return [_checked_distance(self.metric(vector, point)) for point in points]


def _checked_distance(value: Any) -> float:
    try:
        distance = float(value)
    except (TypeError, ValueError):
        distance = math.nan
    if not 0 <= distance <= LARGEST_MAGNITUDE:
        raise ValueError(
            f"metric returned {value!r}. It must return one number from 0 to {LARGEST_MAGNITUDE:g}."
        )
    return distance


def _check_given(values: NDArray[Any] | Csr) -> None:
    if isinstance(values, Csr):
        raise TypeError(
            "metric='precomputed' does not take sparse input, whose missing entries would be "
            "distances of zero. Pass a dense matrix with every distance."
        )
    if values.min() < 0:
        row = int(values.min(axis=1).argmin())
        column = int(values[row].argmin())
        # scikit-learn's estimator checks look for the opening words.
        raise ValueError(
            f"Negative values in data: X has {values[row, column]:g} at row {row}, column "
            f"{column}. metric='precomputed' needs distances of zero or more."
        )


def _stored(values: NDArray[Any] | Csr) -> NDArray[Any]:
    return values.data if isinstance(values, Csr) else values


def _as_sparse(values: NDArray[Any]) -> Csr:
    rows, columns = np.nonzero(values)
    starts = np.searchsorted(rows, np.arange(len(values) + 1)).astype(np.int64)
    return Csr(values[rows, columns], columns.astype(np.int32), starts, values.shape)
