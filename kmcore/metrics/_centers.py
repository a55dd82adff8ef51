"""The public measures that work from the clusters' centers.

They are the indexes of Calinski and Harabasz (1974) and of Davies and Bouldin (1979), and the
centroid index.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import MemoryDataset, group_means
from kmcore._distances import is_wide
from kmcore._input import Csr, as_centers, as_data, check_resolvable, row_index
from kmcore._input._sparse import without_empty_columns
from kmcore._native import engine
from kmcore._threads import thread_limit
from kmcore.metrics._partition import as_partition, check_clusters

# Distances between centers are held for about so many pairs at a time.
_PAIRS_AT_ONCE = 2**20


class _Clusters(NamedTuple):
    means: Floats
    sizes: Indices
    labels: Int32s
    sq_distances: Floats
    grand_mean: Floats
    n_threads: int


def calinski_harabasz_score(
    X: Any, labels: Any, *, noise: str = "cluster", n_threads: int | None = None
) -> float:
    """Return the variance between clusters over that within them. More is better.

    As in scikit-learn, it is 1 if every row lies on its cluster's mean.

    Parameters
    ----------
    X, labels, noise, n_threads
        As in `silhouette_samples`.

    Examples
    --------
    >>> from kmcore.metrics import calinski_harabasz_score
    >>> calinski_harabasz_score([[0], [2], [10], [12]], ["a", "a", "b", "b"])
    50.0
    """
    found = _summarize(X, labels, noise, n_threads)
    offsets = engine.distances_to(engine.Rows(found.means), found.grand_mean, None, found.n_threads)
    between, within = math.fsum(found.sizes * offsets), float(found.sq_distances.sum())
    n_rows, count = len(found.labels), len(found.sizes)
    return 1.0 if within == 0 else between / within * (n_rows - count) / (count - 1)


def davies_bouldin_score(
    X: Any, labels: Any, *, noise: str = "cluster", n_threads: int | None = None
) -> float:
    """Return the mean of each cluster's worst ratio of spreads to separation. Less is better.

    As in scikit-learn, two clusters with the same mean are not compared.

    Parameters
    ----------
    X, labels, noise, n_threads
        As in `silhouette_samples`.
    """
    found = _summarize(X, labels, noise, n_threads)
    spreads = np.bincount(found.labels, np.sqrt(found.sq_distances)) / found.sizes
    worst, step = np.empty(len(spreads)), 1 + _PAIRS_AT_ONCE // len(spreads)
    for first in range(0, len(spreads), step):
        part = slice(first, first + step)
        rows = engine.Rows(found.means[part])
        gaps = engine.distance_matrix(rows, found.means, True, np.float64, found.n_threads)
        ratios = (spreads[part, None] + spreads) / np.where(gaps > 0, gaps, np.inf)
        worst[part] = ratios.max(axis=1)
    return float(worst.mean())


def centroid_index(centers_true: Any, centers_pred: Any) -> int:
    """Return how many clusters are placed differently (Fränti, Rezaei and Zhao 2014).

    Each center picks the nearest one of the other set. The index is the larger of the two counts
    of centers that nobody picks, so 0 means that every cluster was found.

    Parameters
    ----------
    centers_true, centers_pred : array-like, shape (n_clusters, n_features)
        They may differ in number.

    Examples
    --------
    >>> from kmcore.metrics import centroid_index
    >>> centroid_index([[0], [10], [20]], [[-1], [1], [16]])
    1
    """
    one = as_centers(centers_true, 1, "centers_true")
    other = as_centers(centers_pred, 1, "centers_pred", one, "centers_true")
    if one.shape[1] != other.shape[1]:
        raise ValueError(
            f"centers_true has {one.shape[1]} columns and centers_pred has {other.shape[1]}. "
            "Pass centers of the same data."
        )
    threads = thread_limit(None)
    picks = (
        (
            MemoryDataset(pickers, None, "euclidean", threads).label(np.array(picked.values)),
            picked.shape[0],
        )
        for pickers, picked in ((one, other), (other, one))
    )
    return max(count - len(np.unique(labels)) for labels, count in picks)


def _summarize(X: Any, labels: Any, noise: str, n_threads: int | None) -> _Clusters:
    threads = thread_limit(n_threads)
    data = as_data(X, threads)
    clusters = as_partition(labels, data.shape[0], "labels", noise, row_index(X))
    count, kept = check_clusters(clusters), clusters >= 0
    check_resolvable(data)
    if isinstance(data.values, Csr) and is_wide(data.values):
        (values,) = without_empty_columns(data.values)
        data = data._replace(values=values, shape=values.shape)
    dataset = MemoryDataset(data, None, "euclidean", threads)
    means = group_means(dataset, clusters, count)
    sq_distances = engine.distances_to(dataset.rows, means, clusters.clip(0), threads)
    grand_mean = group_means(dataset, clusters.clip(max=0))
    return _Clusters(
        means, np.bincount(clusters[kept]), clusters[kept], sq_distances[kept], grand_mean, threads
    )
