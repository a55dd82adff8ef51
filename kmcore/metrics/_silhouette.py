"""The silhouette (Rousseeuw 1987), exact or from a stratified sample.

`choose_k` and `plot.silhouettes` use it too. Named metrics run in src/methods/metrics/silhouette.c,
or in linear time in `_centroid_distances`, and the others a row at a time here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s, Mask
from kmcore._distances import HIGHEST_CEILING, Distances
from kmcore._gower import as_rows
from kmcore._input import Csr, check_resolvable, row_index
from kmcore._metric_names import check_metric
from kmcore._native import engine
from kmcore._parameters import as_seed, check_int
from kmcore._precomputed import as_pairwise
from kmcore._sampling import Purpose, derive_key
from kmcore._threads import thread_limit
from kmcore.metrics._centroid_distances import mean_distances
from kmcore.metrics._partition import as_partition, check_clusters

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

# A sample takes at least so many rows of each cluster that has them.
_FEWEST_DRAWN = 10


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    noise: str = "cluster",
    n_threads: int | None = None,
    **metric_params: Any,
) -> NDArray[np.float64]:
    """Return each row's silhouette, from -1 to 1, in memory that is linear in the rows.

    It is ``(b - a) / max(a, b)``, for the row's mean distance a to the others of its cluster, and
    the least mean distance b to another cluster. A row that is alone in its cluster gets 0.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Numbers or text.
    metric : str or callable, default="euclidean"
        A name such as "euclidean", "cosine" or "precomputed" (see docs/reference/distances.md), or
        a symmetric function of two rows. In a sparse precomputed matrix, a missing entry is zero.
    noise : {"cluster", "singletons", "drop"}, default="cluster"
        Rows labelled -1, None or NaN form one more cluster, as in scikit-learn; or one each; or
        are left out, and get NaN.
    n_threads : int, optional
    **metric_params
        Keywords for a callable, or the power `p` of "minkowski".

    Examples
    --------
    >>> from kmcore.metrics import silhouette_samples
    >>> silhouette_samples([[0], [1], [10]], [4, 4, 9]).round(3).tolist()
    [0.9, 0.889, 0.0]
    """
    distances, clusters = read_clustering(X, labels, metric, noise, n_threads, metric_params)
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
    **metric_params: Any,
) -> float:
    """Return the mean silhouette. More is better.

    Parameters
    ----------
    X, labels, metric, noise, n_threads, **metric_params
        As in `silhouette_samples`.
    sample_size : int, optional
        Estimate it from about this many rows. Each cluster gives its share, but at least 10 rows
        if it has them, and counts by its true size.
    random_state : int, RandomState, Generator or None, default=None
        For the sample.
    """
    distances, clusters = read_clustering(X, labels, metric, noise, n_threads, metric_params)
    sizes, drawn, values = sampled_silhouettes(distances, clusters, sample_size, random_state)
    return float((np.bincount(drawn, values) * (sizes / np.bincount(drawn))).sum() / sizes.sum())


def sampled_silhouettes(
    distances: Distances, clusters: Int32s, sample_size: int | None, random_state: Any
) -> tuple[Indices, Int32s, Floats]:
    """Return the clusters' true sizes, and the cluster and silhouette of each drawn row."""
    rows = np.flatnonzero(clusters >= 0)
    sizes = np.bincount(clusters[rows])
    if sample_size is not None and check_int("sample_size", sample_size, 1) < len(rows):
        shares = np.rint(sizes * (sample_size / len(rows)))
        rows = rows[
            draw_from_each(clusters[rows], np.maximum(shares, _FEWEST_DRAWN), as_seed(random_state))
        ]
    return sizes, clusters[rows], silhouettes_among(distances, clusters, rows)


def draw_from_each(clusters: Int32s, quotas: Array, seed: int) -> Indices:
    """Return up to a quota of random rows from each cluster, in the order of the rows."""
    draws = engine.integers(derive_key(seed, Purpose.SILHOUETTE), len(clusters))
    order = np.lexsort((draws, clusters))
    sizes, ordered = np.bincount(clusters), clusters[order]
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[ordered]
    return np.sort(order[ranks < quotas[ordered]])


def read_clustering(
    X: Any, labels: Any, metric: Any, noise: str, n_threads: int | None, params: Any = None
) -> tuple[Distances, Int32s]:
    """Check the arguments of a silhouette, and return the distances and each row's cluster."""
    metric, threads = check_metric(metric, params), thread_limit(n_threads)
    given = metric == "precomputed"
    data = as_pairwise(X, threads, takes_sparse=True) if given else as_rows(X, metric, threads)
    clusters = as_partition(labels, data.shape[0], "labels", noise, row_index(X))
    check_clusters(clusters)
    if metric in ("euclidean", "sqeuclidean"):
        check_resolvable(data)
    return Distances(data, metric, threads), clusters


def silhouettes_among(distances: Distances, clusters: Int32s, rows: Indices) -> Floats:
    """Return the silhouettes among these rows, which leave out no cluster."""
    if distances.metric != "precomputed" and len(rows) < len(clusters):
        distances, clusters, rows = distances.subset(rows), clusters[rows], np.arange(len(rows))
    if means := mean_distances(distances, clusters):
        return silhouettes_from(*means, np.bincount(clusters)[clusters] > 1)
    order = np.argsort(clusters[rows], kind="stable")
    rows, clusters = rows[order], clusters[rows[order]]
    sizes = np.bincount(clusters)
    if distances.metric != "precomputed":
        distances = distances.subset(rows)
    if distances.space is not None and distances.metric != "precomputed":
        within, between = engine.mean_distances(distances.space, clusters)
    else:
        lines = enumerate(_distance_rows(distances, rows))
        within, between = np.transpose([_means(*line, at, clusters, sizes) for at, line in lines])
    values = np.empty(len(rows))
    values[order] = silhouettes_from(within, between, sizes[clusters] > 1)
    return values


def silhouettes_from(within: Floats, between: Floats, has_company: Mask) -> Floats:
    """Return the silhouettes for these mean distances, and 0 for a row alone in its cluster."""
    larger = np.maximum(within, between)
    return np.divide(
        between - within, larger, np.zeros(len(larger)), where=(larger > 0) & has_company
    )


def _distance_rows(distances: Distances, rows: Indices) -> Iterator[tuple[Indices, Array]]:
    """Yield, for each of the rows, places among them and its distances to those."""
    places, given = np.arange(len(rows)), distances.data.values
    if distances.metric != "precomputed":
        yield from ((places, distances.matrix(np.array([place]))[:, 0]) for place in places)
    elif not isinstance(given, Csr):
        yield from ((places, given[row, rows]) for row in rows)
    else:
        place_of = np.full(given.shape[0], -1)
        place_of[rows] = places
        for row in rows:
            stored = slice(given.indptr[row], given.indptr[row + 1])
            found = place_of[given.indices[stored]]
            yield found[found >= 0], given.data[stored][found >= 0]


def _means(
    places: Indices, line: Array, place: int, clusters: Int32s, sizes: Indices
) -> tuple[float, float]:
    line, own = line.astype(np.float64).clip(0, HIGHEST_CEILING), clusters[place]
    line[places == place] = 0
    sums = np.bincount(clusters[places], line, len(sizes))
    return float(sums[own] / max(sizes[own] - 1, 1)), float(np.delete(sums / sizes, own).min())
