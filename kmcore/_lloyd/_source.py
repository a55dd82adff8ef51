"""Rows in memory, under a metric and with their weights.

The cosine distance is half the squared distance between vectors of unit length, so both metrics
run on one engine. A row of zeros has no direction: it is at distance 1 from every center, goes
to the first, and moves none.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._input import SMALLEST_MAGNITUDE, Csr, Data, scale_weights
from kmcore._lloyd._totals import Tally, layout_for
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

METRICS = ("euclidean", "cosine")

# A weight this far below the largest counts as zero, before its products could underflow.
_NEGLIGIBLE_WEIGHT = 2.0**-400

# Exact totals of distances count in units of the smallest double.
_UNIT_EXPONENT = 1074

_LARGEST_COST = 1e295


class Source:
    """Checked rows as the engine reads them. Seeding, iterations and restarts share one.

    Attributes
    ----------
    data : Data
        The rows; under the cosine metric, a copy at unit length.
    rows : engine.Rows
        The same, with the engine's caches.
    weights : ndarray or None
        The user's weights times a power of two, so that none exceeds 1.
    """

    weights: NDArray[np.float64] | None

    def __init__(
        self,
        data: Data,
        sample_weight: NDArray[np.float64] | None,
        metric: str,
        n_threads: int,
    ) -> None:
        self.metric, self.n_threads = metric, n_threads
        self.weights, self._weight_exponent = (
            (None, 0) if sample_weight is None else _scaled(sample_weight)
        )
        self._given_weights = sample_weight
        self._zero_rows: NDArray[np.bool_] | None = None
        self._zero_rows_weight = 0.0
        self._tally: Tally | None = None
        if metric == "cosine":
            data, is_zero = _at_unit_length(data, n_threads)
            if is_zero.any():
                weights = np.ones(len(is_zero)) if self.weights is None else self.weights
                self._zero_rows, self._zero_rows_weight = is_zero, math.fsum(weights[is_zero])
                self.weights = np.where(is_zero, 0.0, weights)
        self.data = data
        self.rows = engine.Rows(data.values)

    @property
    def tally(self) -> Tally:
        """How totals of these rows are held."""
        if self._tally is None:
            data = self.data
            self._tally = Tally(
                layout_for(data, self.weights),
                data.shape[1],
                round_to_float=data.dtype.itemsize == 4,
                unit_length=self.metric == "cosine",
                n_threads=self.n_threads,
            )
        return self._tally

    @property
    def weight_exponent(self) -> int:
        """The user's weights are `weights` times two to this power."""
        return self._weight_exponent

    def fix_centers(self, count: int) -> None:
        """Keep the first `count` centers of every later run where they start."""
        self._tally = self.tally._replace(n_fixed=count)

    def subset(self, rows: NDArray[np.int64]) -> Source:
        """Return a copy of some rows, whose totals add to those of any other subset."""
        values = self.data.values
        taken = values.take(rows) if isinstance(values, Csr) else _take_dense(values, rows)
        data = self.data._replace(values=taken, shape=(len(rows), self.data.shape[1]))
        part = Source(data, None, "euclidean", self.n_threads)
        part.metric, part._tally = self.metric, self.tally
        part.weights = None if self.weights is None else self.weights[rows]
        part._weight_exponent = self._weight_exponent
        return part

    def check_told_apart(self) -> None:
        """Raise if rows may seem equal, or weightless, only because float64 ends there."""
        given = self._given_weights
        if given is not None and np.count_nonzero(given) > np.count_nonzero(_scaled(given)[0]):
            raise ValueError(
                f"sample_weight spans a range wider than {_NEGLIGIBLE_WEIGHT:.0e} to 1, and the "
                "heavy rows alone are too few for n_clusters. Narrow the range of the weights."
            )
        if self.data.smallest < SMALLEST_MAGNITUDE:
            raise ValueError(
                f"X has values as small as {self.data.smallest:.3g}, below the range in which "
                f"rows can be told apart ({SMALLEST_MAGNITUDE:g}), and its other values make too "
                "few distinct rows for n_clusters. Rescale the small columns."
            )

    def as_centers(
        self, points: NDArray[np.float64], spares: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Round points to the rows' float type. Cosine scales them, or takes a spare for zeros."""
        if self.metric == "cosine":
            is_double = self.data.dtype.itemsize == 8
            points, is_zero = engine.unit_rows(engine.Rows(points), is_double, self.n_threads)
            points[is_zero] = spares[is_zero]
        return points.astype(self.data.dtype).astype(np.float64, copy=False)

    def label(self, centers: NDArray[Any]) -> NDArray[np.int32]:
        """Return each row's nearest center. Here and below, centers may be float32 too."""
        values = self.data.values
        if self.data.shape[0] == 1 and not isinstance(values, Csr):
            # The dense formula is symmetric, and one row converts sooner than all centers do.
            row = values.astype(np.float64)
            squares = engine.distances_to(engine.Rows(centers), row, None, self.n_threads)
            return self.final_labels(np.array([squares.argmin()], np.int32))
        labeller = engine.Labeller(self.rows, "auto", 1, self.n_threads)
        labeller.assign(_doubles(centers))
        return self.final_labels(labeller.labels)

    def final_labels(
        self, labels: NDArray[np.int32], where: NDArray[np.bool_] | bool = True
    ) -> NDArray[np.int32]:
        """Turn the engine's labels into the metric's, in place."""
        if self._zero_rows is not None:
            labels[self._zero_rows & where] = 0
        return labels

    def nearest(
        self, centers: NDArray[Any], count: int | None
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return the labels and distances of the nearest center, or of the `count` nearest."""
        centers = _doubles(centers)
        if count is None or count == 1:
            labels = self.label(centers)
            distances = engine.distances_to(self.rows, centers, labels, self.n_threads)
            if count:
                labels, distances = labels[:, None], distances[:, None]
        else:
            require_memory(12 * self.data.shape[0] * count, f"Listing {count} centers for each row")
            labels, distances = engine.nearest(self.rows, centers, count, self.n_threads)
        if self.metric == "cosine":
            distances /= 2
        if self._zero_rows is not None:
            labels[self._zero_rows], distances[self._zero_rows] = np.arange(count or 1), 1
        return labels, distances

    def distance_matrix(self, centers: NDArray[Any]) -> NDArray[Any]:
        """Return the distance from each row to each center, in the rows' float type."""
        n_rows, size = self.data.shape[0], self.data.dtype.itemsize
        require_memory(size * n_rows * len(centers), f"A matrix of {n_rows} x {len(centers)}")
        take_root = self.metric == "euclidean"
        matrix = engine.distance_matrix(
            self.rows, _doubles(centers), take_root, size == 8, self.n_threads
        )
        if self._zero_rows is not None:
            matrix[self._zero_rows] = 1
        return matrix

    def cost(self, centers: NDArray[Any], labels: NDArray[np.int32] | None) -> int:
        """Return the exact weighted sum of squared distances, in units that `inertia` knows."""
        return engine.total_distance(
            self.rows, _doubles(centers), labels, self.weights, self.n_threads
        )

    def inertia(self, cost: int) -> float:
        """Return the objective that a `cost` stands for, in the user's weights and metric."""
        return self.in_users_units(cost_as_float(cost), self._zero_rows_weight)

    def in_users_units(self, total: float, extra: float = 0) -> float:
        """Convert a weighted sum of the engine's squares, and `extra` scaled weight."""
        if self.metric == "cosine":
            total = total / 2 + extra
        half = self._weight_exponent // 2  # Two factors, since one could overflow by itself.
        return total * 2.0**half * 2.0 ** (self._weight_exponent - half)

    def in_engines_units(self, costs: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert amounts of the user's objective. What is finite stays so, with room for sums."""
        with np.errstate(over="ignore", under="ignore"):
            scaled = np.ldexp(costs, (self.metric == "cosine") - self._weight_exponent)
        return np.where(np.isfinite(costs), np.clip(scaled, -_LARGEST_COST, _LARGEST_COST), costs)


def cost_as_float(cost: int) -> float:
    """Round an exact total of distances to the nearest double."""
    return cost / (1 << _UNIT_EXPONENT)


def float_as_cost(value: float) -> int:
    """Return a double in the units of an exact total of distances."""
    numerator, denominator = value.as_integer_ratio()
    return (numerator << _UNIT_EXPONENT) // denominator


def prepare_centers(centers: Data, metric: str, n_threads: int, name: str) -> NDArray[Any]:
    """Return dense centers as the metric wants them: of unit length for cosine."""
    if metric == "cosine":
        centers, is_zero = _at_unit_length(centers, n_threads)
        if is_zero.any():
            raise ValueError(
                f"Row {is_zero.argmax()} of {name} is all zeros, so it has no cosine distance "
                "to anything. Replace or drop that center."
            )
    return np.asarray(centers.values)


def group_means(
    data: Data,
    labels: NDArray[np.int32] | None,
    n_groups: int,
    weights: NDArray[np.float64] | None,
    n_threads: int,
) -> NDArray[np.float64]:
    """Return each group's weighted mean, or zeros if it has no weight.

    A row labelled -1 is in no group. Without labels, all rows are in one.
    """
    source = Source(data, weights, "euclidean", n_threads)
    n_rows, n_columns = data.shape
    totals = source.tally._replace(round_to_float=False).zeros(n_groups)
    labels = np.zeros(n_rows, np.int32) if labels is None else labels
    counted = np.full(n_rows, -1, np.int32)
    totals.tally.layout.update(
        totals.records, source.rows, source.weights, labels, counted, n_threads
    )
    return totals.means(np.zeros((n_groups, n_columns))).centers


def _doubles(centers: NDArray[Any]) -> NDArray[np.float64]:
    return centers.astype(np.float64, copy=False)


def _scaled(weights: NDArray[np.float64]) -> tuple[NDArray[np.float64], int]:
    scaled, exponent = scale_weights(weights, len(weights))
    scaled[scaled < _NEGLIGIBLE_WEIGHT] = 0
    return scaled, exponent


def _at_unit_length(data: Data, n_threads: int) -> tuple[Data, NDArray[np.bool_]]:
    stored, is_zero = engine.unit_rows(
        engine.Rows(data.values), data.dtype.itemsize == 8, n_threads
    )
    values = data.values._replace(data=stored) if isinstance(data.values, Csr) else stored
    largest, smallest = engine.extent(stored, n_threads)
    return data._replace(values=values, largest=largest, smallest=smallest), is_zero


def _take_dense(values: NDArray[Any], rows: NDArray[np.int64]) -> NDArray[Any]:
    # `take` is several times faster on short rows, but first copies all of a strided array.
    return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
