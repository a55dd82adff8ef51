"""The checks that come before any search for centers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kmcore._data import ChunkedDataset, Dataset, Limits, MemoryDataset, open_rows, reads_in_blocks
from kmcore._errors import require_rows
from kmcore._input import Data, as_data, as_weights, check_resolvable, row_index
from kmcore._memory import require_memory
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import check_int
from kmcore._threads import thread_limit

if TYPE_CHECKING:
    from collections.abc import Callable

_NO_DIRECTION = (
    "Every row of X that has a positive weight is all zeros, so the cosine metric finds no "
    "direction to cluster by."
)


def source_to_cluster(
    X: Any, n_clusters: object, sample_weight: Any, metric: object, n_threads: int | None
) -> tuple[MemoryDataset, int]:
    """Return the checked rows and number of clusters."""
    count = check_int("n_clusters", n_clusters, 1)
    metric_name = check_kmeans_metric(metric)
    threads = thread_limit(n_threads)
    data = as_data(X, threads)
    check_enough_rows(data, count)
    source = MemoryDataset(
        data, as_weights(sample_weight, data.shape[0], index=row_index(X)), metric_name, threads
    )
    check_resolvable(source.data)
    if source.weights is not None and not source.weights.any():
        raise ValueError(_NO_DIRECTION)
    return source, count


def rows_to_cluster(
    X: Any,
    n_clusters: object,
    sample_weight: Any,
    metric: object,
    limits: Limits,
    prepare: Callable[[ChunkedDataset], None] | None = None,
) -> tuple[Dataset, int]:
    """Do the same for a caller that can read in blocks. `prepare` reserves before any are read."""
    if reads_in_blocks(X, limits.memory):
        count = check_int("n_clusters", n_clusters, 1)
        X = open_rows(X, sample_weight, check_kmeans_metric(metric), limits, count)
        if isinstance(X, ChunkedDataset):
            check_enough_rows(X.data, count)
            if prepare:
                prepare(X)
            else:
                X.reserve(count)
            X.survey()
            check_resolvable(X.data)
            if not X.has_weight:
                raise ValueError(_NO_DIRECTION)
            return X, count
    return source_to_cluster(X, n_clusters, sample_weight, metric, limits.n_threads)


def check_enough_rows(data: Data, count: int) -> None:
    """Raise if there are too few rows, or too little memory, for so many centers."""
    n_rows, n_columns = data.shape
    require_rows(n_rows, count)
    require_memory(16 * count * n_columns, f"Finding {count} centers of {n_columns} columns")
