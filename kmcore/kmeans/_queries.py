"""Questions about rows and given centers, for rows in memory or in blocks."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kmcore._data import (
    ChunkedDataset,
    Field,
    MemoryDataset,
    add,
    answer_rows,
    count_columns,
    largest_magnitude,
    open_rows,
    prepare_centers,
)
from kmcore._input import as_centers, as_data, as_weights, check_resolvable
from kmcore._input._data import SMALLEST_MAGNITUDE
from kmcore._metric_names import check_kmeans_metric

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

    from kmcore._data import Chunk, Limits
    from kmcore._input import Data

# Gives one array from some rows and the centers. It must pickle.
RowAnswer: TypeAlias = "Callable[[MemoryDataset, NDArray[Any]], NDArray[Any]]"


def pair_up(
    data: Data,
    weights: NDArray[np.float64] | None,
    centers: Any,
    name: str,
    metric: str,
    n_threads: int,
) -> tuple[MemoryDataset, NDArray[Any]]:
    """Check centers against rows, and return both as the engine reads them."""
    metric = check_kmeans_metric(metric)
    checked = _check_centers(centers, name, data.shape[1], n_threads, data)
    points = prepare_centers(checked, metric, n_threads, name)
    if metric == "euclidean":
        check_resolvable(data if data.largest > checked.largest else checked, f"X and {name}")
    return MemoryDataset(data, weights, metric, n_threads), points


def _check_centers(
    centers: Any, name: str, n_columns: int, n_threads: int, like: Data | None = None
) -> Data:
    checked = as_centers(centers, n_threads, name, like)
    if checked.shape[1] != n_columns:
        raise ValueError(
            f"X has {n_columns} columns, but {name} has {checked.shape[1]}. They must match."
        )
    return checked


@dataclass
class BlockQuery:
    """Checked centers, for rows that are read in blocks. A copy, since answers may be lazy."""

    centers: NDArray[Any]
    name: str
    metric: str
    limits: Limits

    @classmethod
    def of(cls, X: Any, centers: Any, name: str, metric: str, limits: Limits) -> BlockQuery:
        """Check the centers. Rows are read only if the centers are so small that they decide."""
        metric = check_kmeans_metric(metric)
        checked = _check_centers(centers, name, count_columns(X), limits.n_threads)
        points = prepare_centers(checked, metric, limits.n_threads, name)
        if metric == "euclidean" and checked.largest < SMALLEST_MAGNITUDE:
            # The range is that of all rows, so no block can be judged by itself.
            largest = max(checked.largest, largest_magnitude(X, SMALLEST_MAGNITUDE, limits))
            check_resolvable(checked._replace(largest=largest), f"X and {name}")
        return cls(points.astype(checked.dtype), name, metric, limits)

    def labels(self, X: Any, out: Any) -> Any:
        """Return each row's nearest center."""
        return self.ask(X, MemoryDataset.label, Field(np.int32, (), out))

    def nearest(self, X: Any, count: int | None, outs: tuple[Any, Any]) -> list[Any]:
        """Return the labels and distances of `MemoryDataset.nearest`."""
        return self._answer(X, _Nearest(self, count), nearest_fields(count, outs))

    def distances(self, X: Any) -> Any:
        """Return each row's distance to each center."""
        return self.matrix(X, MemoryDataset.distance_matrix)

    def matrix(self, X: Any, answer: RowAnswer) -> Any:
        """Return an answer of one number for each row and center, in the float type of `X`."""
        dtype = np.float32 if np.dtype(X.dtype).newbyteorder("=") == np.float32 else np.float64
        return self.ask(X, answer, Field(dtype, (len(self.centers),)))

    def ask(self, X: Any, answer: RowAnswer, field: Field) -> Any:
        """Return an answer that each row has by itself."""
        return self._answer(X, functools.partial(self._apply, answer), [field])[0]

    def inertia(self, X: Any, sample_weight: Any) -> float:
        """Return the weighted sum of the distances to the nearest centers."""
        rows = open_rows(X, sample_weight, self.metric, self.limits, len(self.centers))
        if isinstance(rows, ChunkedDataset):
            rows.reserve(len(self.centers))
            cost, rows.zero_rows_cost = rows.map_reduce(self._costs, add)
            return rows.inertia(cost)
        data = as_data(rows, self.limits.n_threads)
        source, centers = self.pair(
            data, self.limits.n_threads, as_weights(sample_weight, len(rows))
        )
        return source.inertia(source.cost(centers, source.label(centers)))

    def pair(
        self, data: Data, n_threads: int, weights: NDArray[np.float64] | None = None
    ) -> tuple[MemoryDataset, NDArray[Any]]:
        """Return some rows and the centers as the engine reads them."""
        checked = as_centers(self.centers, n_threads, self.name)
        points = prepare_centers(checked, self.metric, n_threads, self.name)
        return MemoryDataset(data, weights, self.metric, n_threads), points

    def _answer(
        self, X: Any, question: Callable[[Data, int], Any], fields: Sequence[Field]
    ) -> list[Any]:
        return answer_rows(X, question, fields, len(self.centers), self.metric, self.limits)

    def _apply(self, answer: RowAnswer, data: Data, n_threads: int) -> list[NDArray[Any]]:
        return [answer(*self.pair(data, n_threads))]

    def _costs(self, block: Chunk) -> tuple[int, int]:
        source = block.read()
        return source.cost(self.centers, source.label(self.centers)), source.zero_rows_cost


@dataclass
class _Nearest:
    query: BlockQuery
    count: int | None

    def __call__(self, data: Data, n_threads: int) -> tuple[NDArray[Any], NDArray[Any]]:
        source, centers = self.query.pair(data, n_threads)
        return source.nearest(centers, self.count)


def nearest_fields(count: int | None, outs: tuple[Any, Any]) -> list[Field]:
    """Return the fields for labels and distances."""
    shape = () if count is None else (count,)
    return [Field(np.int32, shape, outs[0]), Field(np.float64, shape, outs[1])]
