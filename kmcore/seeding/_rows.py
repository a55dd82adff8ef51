"""From a user's arguments to a checked `Dataset`, as the first step of any search for centers.

The seeding functions and the estimators that find means call these. `returned_centers` is the
matching last step of a seeding function.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._data import Chunk, Dataset, Limits, MemoryDataset, open_dataset
from kmcore._errors import require_rows
from kmcore._input import Data, check_resolvable
from kmcore._memory import require_memory
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import check_int
from kmcore._threads import thread_limit

_NO_DIRECTION = (
    "Every row of X that has a positive weight is all zeros, so the cosine metric finds no "
    "direction to cluster by."
)


def source_to_cluster(
    X: Any, n_clusters: object, sample_weight: Any, metric: object, n_threads: int | None
) -> tuple[MemoryDataset, int]:
    """Return the checked rows and number of clusters."""
    count = check_int("n_clusters", n_clusters, 1)
    dataset = MemoryDataset.of(
        X, sample_weight, check_kmeans_metric(metric), thread_limit(n_threads)
    )
    check_enough_rows(dataset.data, count)
    check_values(dataset)
    return dataset, count


def rows_to_cluster(
    X: Any,
    n_clusters: object,
    sample_weight: Any,
    metric: object,
    limits: Limits,
    reserve: Callable[[Dataset], None] | None = None,
) -> tuple[Dataset, int]:
    """Do the same for a caller that takes any `Dataset`. `reserve` runs before the scan."""
    count = check_int("n_clusters", n_clusters, 1)
    dataset = open_dataset(X, sample_weight, metric, limits).persist(count)
    check_enough_rows(dataset.data, count)
    if reserve:
        reserve(dataset)
    else:
        dataset.reserve(count)
    dataset.scan()
    check_values(dataset)
    return dataset, count


def check_values(dataset: Dataset) -> None:
    """Raise if the rows are too small to tell apart, or none of them counts."""
    check_resolvable(dataset.data)
    if not dataset.has_weight:
        raise ValueError(_NO_DIRECTION)


def check_enough_rows(data: Data, count: int) -> None:
    """Raise if there are too few rows, or too little memory, for so many centers."""
    n_rows, n_columns = data.shape
    require_rows(n_rows, count)
    require_memory(16 * count * n_columns, f"Finding {count} centers of {n_columns} columns")


def returned_centers(source: Dataset, centers: Array) -> Array:
    """Return centers as a fit would begin with them: in the rows' type, and unit for the cosine."""
    centers = centers.astype(source.data.dtype, copy=False)
    if source.metric == "cosine":
        give_direction(centers, source)
        centers = source.as_centers(centers, centers).astype(centers.dtype, copy=False)
    return centers


def give_direction(centers: Array, source: Dataset) -> None:
    """Replace centers of zeros by a row. Any serves: a cluster is relocated if it is empty."""
    if not centers.any(axis=1).all():
        _, row = source.map_reduce(_heaviest_row, min)
        centers[~centers.any(axis=1)] = source.take(np.array([row], np.int64))


def _heaviest_row(chunk: Chunk) -> tuple[float, int]:
    weights = chunk.read_weights()
    if weights is None:
        return -1.0, chunk.first
    return -float(weights.max()), chunk.first + int(weights.argmax())
