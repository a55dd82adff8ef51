"""The checks that come before any search for centers."""

from __future__ import annotations

from typing import Any

from kmcore._input import Data, as_data, as_weights, check_resolvable
from kmcore._lloyd import METRICS, Source
from kmcore._memory import require_memory
from kmcore._parameters import check_choice, check_int
from kmcore._threads import thread_limit


def source_to_cluster(
    X: Any, n_clusters: object, sample_weight: Any, metric: object, n_threads: int | None
) -> tuple[Source, int]:
    """Return the checked rows and number of clusters."""
    count = check_int("n_clusters", n_clusters, 1)
    metric_name = check_choice("metric", metric, METRICS)
    threads = thread_limit(n_threads)
    data = as_data(X, threads)
    check_enough_rows(data, count)
    source = Source(data, as_weights(sample_weight, data.shape[0]), metric_name, threads)
    check_resolvable(source.data)
    if source.weights is not None and not source.weights.any():
        raise ValueError(
            "Every row of X that has a positive weight is all zeros, so the cosine metric finds "
            "no direction to cluster by."
        )
    return source, count


def check_enough_rows(data: Data, count: int) -> None:
    """Raise if there are too few rows, or too little memory, for so many centers."""
    n_rows, n_columns = data.shape
    if n_rows < count:
        raise ValueError(
            f"n_samples={n_rows} should be >= n_clusters={count}. Ask for fewer clusters, or "
            "pass more rows."
        )
    require_memory(16 * count * n_columns, f"Finding {count} centers of {n_columns} columns")
