"""The silhouette (Rousseeuw 1987)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._distances import Distances, check_metric
from kmcore._input import as_data, check_resolvable, row_index
from kmcore._native import engine
from kmcore._parameters import as_seed, check_int
from kmcore._random import Purpose, stream_for
from kmcore._threads import thread_limit
from kmcore.metrics._partition import as_partition, check_clusters

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A sample takes at least so many rows of each cluster that has them.
_FEWEST_DRAWN = 10

# scikit-learn's other names for the metrics.
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    noise: str = "cluster",
    n_threads: int | None = None,
) -> NDArray[np.float64]:
    """Return each row's silhouette, from -1 to 1, in memory that is linear in the rows.

    It is ``(b - a) / max(a, b)``, for the row's mean distance a to the others of its cluster, and
    the least mean distance b to another cluster. A row that is alone in its cluster gets 0.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Numbers or text.
    metric : {"euclidean", "manhattan", "cosine", "precomputed"} or callable, default="euclidean"
        A callable takes two rows. Distances must be symmetric.
    noise : {"cluster", "singletons", "drop"}, default="cluster"
        Rows labelled -1, None or NaN form one more cluster, as in scikit-learn; or one each; or
        are left out, and get NaN.
    n_threads : int, optional

    Examples
    --------
    >>> from kmcore.metrics import silhouette_samples
    >>> silhouette_samples([[0], [1], [10]], [4, 4, 9]).round(3).tolist()
    [0.9, 0.889, 0.0]
    """
    distances, clusters = read_clustering(X, labels, metric, noise, n_threads)
    values, kept = np.full(len(clusters), np.nan), np.flatnonzero(clusters >= 0)
    values[kept] = silhouettes_among(distances, clusters, kept)
    return values


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    noise: str = "cluster",
    n_threads: int | None = None,
) -> float:
    """Return the mean silhouette. More is better.

    Parameters
    ----------
    X, labels, metric, noise, n_threads
        As in `silhouette_samples`.
    sample_size : int, optional
        Estimate it from about this many rows. Each cluster gives its share, but at least 10 rows
        if it has them, and counts by its true size.
    random_state : int, RandomState, Generator or None, default=None
        For the sample.
    """
    distances, clusters = read_clustering(X, labels, metric, noise, n_threads)
    sizes, drawn, values = sampled_silhouettes(distances, clusters, sample_size, random_state)
    return float((np.bincount(drawn, values) * (sizes / np.bincount(drawn))).sum() / sizes.sum())


def sampled_silhouettes(
    distances: Distances, clusters: NDArray[np.int32], sample_size: int | None, random_state: Any
) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.float64]]:
    """Return the clusters' true sizes, and the cluster and silhouette of each drawn row."""
    rows = np.flatnonzero(clusters >= 0)
    sizes = np.bincount(clusters[rows])
    if sample_size is not None and check_int("sample_size", sample_size, 1) < len(rows):
        shares = np.rint(sizes * (sample_size / len(rows)))
        rows = rows[
            draw_from_each(clusters[rows], np.maximum(shares, _FEWEST_DRAWN), as_seed(random_state))
        ]
    return sizes, clusters[rows], silhouettes_among(distances, clusters, rows)


def draw_from_each(
    clusters: NDArray[np.int32], quotas: NDArray[Any], seed: int
) -> NDArray[np.intp]:
    """Return up to a quota of random rows from each cluster, in the order of the rows."""
    draws = engine.integers(stream_for(seed, Purpose.SILHOUETTE), len(clusters))
    order = np.lexsort((draws, clusters))
    sizes, ordered = np.bincount(clusters), clusters[order]
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[ordered]
    return np.sort(order[ranks < quotas[ordered]])


def read_clustering(
    X: Any, labels: Any, metric: Any, noise: str, n_threads: int | None
) -> tuple[Distances, NDArray[np.int32]]:
    metric = check_metric(_ALIASES.get(metric, metric) if isinstance(metric, str) else metric)
    threads = thread_limit(n_threads)
    data = as_data(X, threads)
    clusters = as_partition(labels, data.shape[0], "labels", noise, row_index(X))
    check_clusters(clusters)
    if metric == "euclidean":
        check_resolvable(data)
    distances = Distances(data, metric, threads)
    distances.check_pairwise()
    return distances, clusters


def silhouettes_among(
    distances: Distances, clusters: NDArray[np.int32], rows: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return the silhouettes among these rows, which leave out no cluster."""
    order = np.argsort(clusters[rows], kind="stable")
    rows, clusters = rows[order], clusters[rows[order]]
    sizes, given = np.bincount(clusters), distances.data.values
    if distances.metric == "precomputed":
        lines = (np.asarray(given)[row, rows] for row in rows)
    else:
        distances = distances.subset(rows)
        lines = (distances.matrix(np.array([place]))[:, 0] for place in range(len(rows)))
    if distances.space is not None and distances.metric != "precomputed":
        within, between = engine.mean_distances(distances.space, clusters)
    else:
        within, between = np.transpose(
            [_means(line, place, clusters, sizes) for place, line in enumerate(lines)]
        )
    larger, values = np.maximum(within, between), np.empty(len(rows))
    values[order] = np.divide(
        between - within, larger, np.zeros(len(rows)), where=(larger > 0) & (sizes[clusters] > 1)
    )
    return values


def _means(
    line: NDArray[Any], place: int, clusters: NDArray[np.int32], sizes: NDArray[np.intp]
) -> tuple[float, float]:
    line[place], own = 0, clusters[place]
    sums = np.bincount(clusters, line)
    return float(sums[own] / max(sizes[own] - 1, 1)), float(np.delete(sums / sizes, own).min())
