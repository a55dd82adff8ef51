"""Optimal k-means on one column, by dynamic programming (Gronlund et al. 2017).

On a line the clusters of an optimal partition are runs of the sorted values, so the optimum can be
found outright. This module collects the distinct values and their weights from any `Dataset`, and
src/kmeans/one_column.c partitions them. The default fit of `KMeans` starts from the result.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Chunk, Dataset

# The most rows whose optimum is found. It may take 2 GB, if all their values differ.
MAX_OPTIMAL_ROWS = 20_000_000

# The most that a collected value takes, first in the sort and then in the engine.
_BYTES_A_VALUE = 100

# Values up to two to this power leave room for sums of their squares.
_WORKING_EXPONENT = 450

_WHAT = "The sorted values of the column"
_ADVICE = ", or pass init='k-means++' for a fit that may miss the optimum"


class _Weighted(NamedTuple):
    """Values and their weights."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]


def has_optimal_centers(dataset: Dataset) -> bool:
    """Tell whether `optimal_centers` applies. The answer is the same for every container."""
    n_rows, n_columns = dataset.data.shape
    return n_columns == 1 and n_rows <= MAX_OPTIMAL_ROWS and dataset.metric == "euclidean"


def optimal_centers(dataset: Dataset, n_clusters: int) -> NDArray[np.float64]:
    """Return the ascending centers of an optimal partition, rounded to the rows' float type.

    If the distinct values are too few, the largest is repeated, and its copies get no rows.
    """
    values, weights = _distinct_values(dataset)
    # An exact change of units, so that small gaps times small weights do not underflow.
    scale = 2.0 ** max(0, _WORKING_EXPONENT - math.frexp(dataset.data.largest)[1])
    values *= scale
    centers = engine.optimal_centers(values, weights, min(n_clusters, len(values))) / scale
    points = centers.take(np.arange(n_clusters), mode="clip")[:, None]
    return dataset.as_centers(points, points)


def _distinct_values(dataset: Dataset) -> _Weighted:
    """Return the distinct values in ascending order, each with the total weight of its rows."""
    try:
        dataset.require_room(_BYTES_A_VALUE * dataset.data.shape[0], _WHAT, _ADVICE)
    except MemoryError:  # Repeated values take less, which is worth a pass to find out.
        count = dataset.map_reduce(_count_collected, operator.add)
        dataset.require_room(_BYTES_A_VALUE * count, _WHAT, _ADVICE)
    parts: dict[int, _Weighted] = dataset.map_reduce(_collect, operator.ior)
    if not dataset.is_one_chunk:
        fields = zip(*(parts.pop(first) for first in sorted(parts)), strict=True)
        values, weights = map(np.concatenate, fields)
    elif dataset.is_weighted:
        values, weights = parts[0].values, parts[0].weights.copy()
    else:
        return parts[0]
    return _Weighted(*engine.distinct_values(values, weights, dataset.n_threads))


def _collect(chunk: Chunk) -> dict[int, _Weighted]:
    """Return a chunk's values under its first row.

    Counts add exactly, so the chunk merges its equal values. Weights do not, so weighted rows stay
    apart and in their order, and their sums do not depend on where the chunks end.
    """
    source = chunk.read()
    stored = source.data.values
    if isinstance(stored, np.ndarray) and stored.dtype == source.data.dtype:
        values = stored[:, 0].astype(np.float64)
    else:
        values = source.take(np.arange(chunk.n_rows, dtype=np.int64))[:, 0]
    if source.weights is not None:
        return {chunk.first: _Weighted(values, source.weights)}
    values, counts = engine.distinct_values(values, None, chunk.n_threads)
    if 2 * len(values) < chunk.n_rows:  # Views would keep room for all rows.
        values, counts = values.copy(), counts.copy()
    return {chunk.first: _Weighted(values, counts)}


def _count_collected(chunk: Chunk) -> int:
    return len(_collect(chunk)[chunk.first].values)
