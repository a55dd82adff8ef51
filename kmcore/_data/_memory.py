"""Rows in memory, under a metric and with their weights.

The cosine distance is half the squared distance between vectors of unit length, so both metrics
run on one engine. A row of zeros has no direction: it is at distance 1 from every center, goes
to the first, and moves none.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data._dataset import Dataset, engines_weights, exact_sum, exponent_of
from kmcore._data._totals import SumFormat, WeightRange
from kmcore._input import Csr, Data
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable

    from numpy.typing import NDArray

    from kmcore._data._chunk import T


class MemoryDataset(Dataset):
    """Checked rows as the engine reads them. Seeding, iterations and restarts share one.

    Attributes
    ----------
    data : Data
        The rows; under the cosine metric, a copy at unit length.
    rows : engine.Rows
        The same, with the engine's caches.
    weights : ndarray or None
        The user's weights times a power of two, so that none exceeds 1.
    zero_rows : ndarray of bool, or None
        The rows of zeros, if the metric is the cosine and there are any.
    """

    first, is_lasting = 0, True
    _cache: weakref.WeakKeyDictionary[Hashable, Any] | None = None

    weights: NDArray[np.float64] | None = None
    zero_rows: NDArray[np.bool_] | None = None

    def __init__(
        self,
        data: Data,
        sample_weight: NDArray[np.float64] | None,
        metric: str,
        n_threads: int,
        weight_exponent: int | None = None,
    ) -> None:
        self.metric, self.n_threads = metric, n_threads
        self._given_weights = sample_weight
        self._sum_format: SumFormat | None = None
        if sample_weight is not None:
            if weight_exponent is None:
                weight_exponent = exponent_of(sample_weight.max())
            self.weights = engines_weights(sample_weight, weight_exponent)
            self.weight_exponent = weight_exponent
        if metric == "cosine":
            data, is_zero = _at_unit_length(data, n_threads)
            if is_zero.any():
                weights = np.ones(len(is_zero)) if self.weights is None else self.weights
                self.zero_rows, self.weights = is_zero, np.where(is_zero, 0.0, weights)
                self.zero_rows_cost = exact_sum(weights[is_zero])
        self.data, self.n_rows = data, data.shape[0]
        self.rows = engine.Rows(data.values)

    @classmethod
    def part_of(
        cls, whole: Dataset, sum_format: SumFormat, values: Any, weights: NDArray[np.float64] | None
    ) -> MemoryDataset:
        """Return some rows and weights as the engine has them, whose totals add to the whole's."""
        data = whole.data
        data = Data(
            values, data.dtype, values.shape, data.names, data.largest, data.smallest, data.labels
        )
        part = cls(data, None, "euclidean", whole.n_threads)
        part.metric, part._sum_format, part.weights = whole.metric, sum_format, weights
        part.weight_exponent = whole.weight_exponent
        return part

    @property
    def sum_format(self) -> SumFormat:
        """How totals of these rows are held."""
        if self._sum_format is None:
            weights = self.weights
            self._sum_format = self.sum_format_for(
                None if weights is None else WeightRange.of(weights)
            )
        return self._sum_format

    @property
    def is_weighted(self) -> bool:
        """Whether the rows have `weights`."""
        return self.weights is not None

    def given_weights(self) -> NDArray[np.float64] | None:
        """Return weights in proportion to `weights`, but with none rounded to zero."""
        given = self._given_weights
        if given is None or self.zero_rows is None:
            return self.weights if given is None else given
        return np.where(self.zero_rows, 0.0, given)

    def loses_weights(self) -> bool:
        given = self._given_weights
        return given is not None and bool(
            np.count_nonzero(given) > np.count_nonzero(engines_weights(given, self.weight_exponent))
        )

    def fix_centers(self, count: int) -> None:
        """Keep the first `count` centers of every later run where they start."""
        self._sum_format = self.sum_format._replace(n_fixed=count)

    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return task(self, *arguments)

    def read(self) -> MemoryDataset:
        return self

    def read_weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        return self.given_weights() if as_given else self.weights

    def keep(self, tag: Hashable, cached: Any) -> None:
        self._cache = weakref.WeakKeyDictionary({tag: cached})

    def recall(self, tag: Hashable) -> Any:
        return None if self._cache is None else self._cache.get(tag)

    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return some rows as dense points."""
        return self.rows.take(rows)

    def subset(self, rows: NDArray[np.int64]) -> MemoryDataset:
        """Return a copy of some rows, whose totals add to those of any other subset."""
        values = self.data.values
        taken = values.take(rows) if isinstance(values, Csr) else take_dense(values, rows)
        weights = None if self.weights is None else self.weights[rows]
        return MemoryDataset.part_of(self, self.sum_format, taken, weights)

    def label(self, centers: NDArray[Any]) -> NDArray[np.int32]:
        """Return each row's nearest center. Here and below, centers may be float32 too."""
        values = self.data.values
        if self.data.shape[0] == 1 and not isinstance(values, Csr):
            # The dense formula is symmetric, and one row converts sooner than all centers do.
            row = values.astype(np.float64)
            squares = engine.distances_to(engine.Rows(centers), row, None, self.n_threads)
            return self.final_labels(np.array([squares.argmin()], np.int32))
        native = engine.Assigner(self.rows, "auto", 1, self.n_threads)
        native.assign(_doubles(centers))
        return self.final_labels(native.labels)

    def final_labels(
        self, labels: NDArray[np.int32], where: NDArray[np.bool_] | bool = True
    ) -> NDArray[np.int32]:
        """Turn the engine's labels into the metric's, in place."""
        if self.zero_rows is not None:
            labels[self.zero_rows & where] = 0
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
        if self.zero_rows is not None:
            labels[self.zero_rows], distances[self.zero_rows] = np.arange(count or 1), 1
        return labels, distances

    def distance_matrix(self, centers: NDArray[Any]) -> NDArray[Any]:
        """Return the distance from each row to each center, in the rows' float type."""
        n_rows, size = self.data.shape[0], self.data.dtype.itemsize
        require_memory(size * n_rows * len(centers), f"A matrix of {n_rows} x {len(centers)}")
        take_root = self.metric == "euclidean"
        matrix = engine.distance_matrix(
            self.rows, _doubles(centers), take_root, self.data.dtype, self.n_threads
        )
        if self.zero_rows is not None:
            matrix[self.zero_rows] = 1
        return matrix

    def cost(self, centers: NDArray[Any], labels: NDArray[np.int32] | None) -> int:
        """Return the exact weighted sum of squared distances, in units that `inertia` knows."""
        return engine.total_distance(
            self.rows, _doubles(centers), labels, self.weights, self.n_threads
        )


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
    source = MemoryDataset(data, weights, "euclidean", n_threads)
    n_rows, n_columns = data.shape
    totals = source.sum_format._replace(round_to_float=False).zeros(n_groups)
    labels = np.zeros(n_rows, np.int32) if labels is None else labels
    counted = np.full(n_rows, -1, np.int32)
    totals.sum_format.layout.update(
        totals.records, source.rows, source.weights, labels, counted, n_threads
    )
    return totals.means(np.zeros((n_groups, n_columns))).centers


def _doubles(centers: NDArray[Any]) -> NDArray[np.float64]:
    return centers.astype(np.float64, copy=False)


def _at_unit_length(data: Data, n_threads: int) -> tuple[Data, NDArray[np.bool_]]:
    stored, is_zero = engine.unit_rows(engine.Rows(data.values), data.dtype, n_threads)
    values = data.values._replace(data=stored) if isinstance(data.values, Csr) else stored
    largest, smallest = engine.extent(stored, n_threads)
    return data._replace(values=values, largest=largest, smallest=smallest), is_zero


def take_dense(values: NDArray[Any], rows: NDArray[np.int64]) -> NDArray[Any]:
    """Return a copy of some rows of an array."""
    # `take` is several times faster on short rows, but first copies all of a strided array.
    return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
