"""What ROCK takes from the data: `theta`, and the way from its merges to `n_clusters` clusters.

Both go by one measure that does not depend on `theta`: the sum of squares between the clusters,
with each row as a unit vector over the items. For a table that is Gluck and Corter's category
utility, up to a factor.

The estimator calls `choose_theta` and `cluster`.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._sampling import golden_rows
from kmcore.categorical._rock._links import MAX_PAIRS, Neighbors, cut, numbered_by_size
from kmcore.kmeans import KMeans

if TYPE_CHECKING:
    from kmcore.categorical._rock._baskets import Baskets

# Each candidate for theta makes one of these shares of all pairs of rows neighbors.
_DENSITIES = 0.4 * 0.6 ** np.arange(9)
# The candidates are tried on so many rows, or on so many for each cluster, up to a limit.
_TRIAL_ROWS, _TRIAL_ROWS_A_CLUSTER, _MOST_TRIAL_ROWS = 400, 20, 2000
# No candidate takes many more steps than this to count the links, about a second's worth.
_LINK_STEPS = 10**9
# With fewer neighbors a row, too many rows have no link.
_LEAST_DEGREE = 8
# The merges are cut at so many times `n_clusters`.
_SURPLUSES = (1, 4, 16)


def choose_theta(rows: Baskets, n_clusters: int, least: int, refine: bool, n_threads: int) -> float:
    """Return the candidate that clusters some evenly spread rows best; of equals, the highest."""
    n_rows, trial = rows.shape[0], rows
    size = min(max(_TRIAL_ROWS, _TRIAL_ROWS_A_CLUSTER * n_clusters), _MOST_TRIAL_ROWS)
    if n_rows > size:
        trial = rows.take(np.unique(golden_rows(size, n_rows)))
        least = max(least * size // n_rows, min(least, 2))
    candidates = _candidates(trial, n_rows)
    if len(candidates) == 1:
        return candidates[0]

    def quality(theta: float) -> float:
        labels = cluster(trial, theta, n_clusters, least, refine, n_threads)
        return _between_cluster_ss(_unit_rows(trial), labels)

    return max(candidates, key=quality)


def cluster(
    rows: Baskets, theta: float, n_clusters: int, least: int, refine: bool, n_threads: int
) -> Int32s:
    """Merge the rows by their links, and label them.

    ROCK's last merges tend to join the large clusters and leave a tiny one apart, or the links run
    out early. So `refine` also tries earlier stages, and groups their clusters by k-means.
    """
    n_rows = rows.shape[0]
    merges = Neighbors(rows, theta, n_threads).merges()
    if not refine:
        return cut(merges, n_rows, n_clusters, least)
    vectors = _unit_rows(rows)
    stages = (cut(merges, n_rows, surplus * n_clusters, least) for surplus in _SURPLUSES)
    distinct = {labels.tobytes(): labels for labels in stages}.values()
    completed = (_with_leftovers(rows, labels, theta, n_threads) for labels in distinct)
    grouped = (_group(vectors, labels, n_clusters, n_threads) for labels in completed)
    return max(grouped, key=lambda labels: _between_cluster_ss(vectors, labels))


def _with_leftovers(rows: Baskets, labels: Int32s, theta: float, n_threads: int) -> Int32s:
    """Label the rows that a stage has not reached, as `predict` would."""
    members, others = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
    if len(members) and len(others):
        index = Neighbors(rows.take(members), theta, n_threads)
        labels[others] = index.label(rows.take(others), labels[members])
    return numbered_by_size(labels)


def _candidates(trial: Baskets, n_rows: int) -> list[float]:
    """Return quantiles of the similarities, highest first, that all rows can afford."""
    marks, sizes = _matrix(trial, np.ones(trial.shape[0])), trial.sizes
    shared = (marks @ marks.T).tocoo()
    first, second, counts = (
        part[shared.row < shared.col] for part in (shared.row, shared.col, shared.data)
    )
    if not len(counts):
        return [0.5]  # No two rows share an item, so nothing speaks for another value.
    levels, n_pairs = np.unique(
        counts / (sizes[first] + sizes[second] - counts), return_counts=True
    )
    levels, densities = levels[::-1], n_pairs[::-1].cumsum() / math.comb(len(sizes), 2)

    # A row of d neighbors takes d² steps, and is linked to at most d² rows.
    steps = _LINK_STEPS if math.comb(n_rows, 2) <= MAX_PAIRS else MAX_PAIRS
    most = max(math.sqrt(steps / n_rows), _LEAST_DEGREE) / n_rows
    wanted = np.maximum(_DENSITIES, _LEAST_DEGREE / n_rows)
    if n_rows * _DENSITIES[0] < 2 * _LEAST_DEGREE:
        wanted = np.append(_DENSITIES, 0.5)  # The clusters of a small table have few rows.
    last = max(int(densities.searchsorted(most, "right")) - 1, 0)
    return list(levels[np.unique(np.minimum(densities.searchsorted(wanted), last))].tolist())


def _matrix(rows: Baskets, entries: Floats) -> Any:
    """Return a sparse matrix in which each row has its entry at each of its items."""
    from scipy import sparse

    return sparse.csr_array((entries.repeat(rows.sizes), rows.items, rows.starts), rows.shape)


def _unit_rows(rows: Baskets) -> Any:
    return _matrix(rows, 1 / np.sqrt(np.maximum(rows.sizes, 1)))


def _means(vectors: Any, labels: Int32s) -> tuple[Any, Indices]:
    """Return the clusters' means, as a sparse matrix, and their sizes."""
    from scipy import sparse

    members = np.flatnonzero(labels >= 0)
    sizes = np.bincount(labels[members])
    shares = (1 / sizes[labels[members]], (labels[members], members))
    return sparse.csr_array(shares, (len(sizes), len(labels))) @ vectors, sizes


def _between_cluster_ss(vectors: Any, labels: Int32s) -> float:
    """Return the sum of squares that the clusters explain, less a charge for outliers.

    Leaving out the rows between two clusters would raise the sum, and a factor of the share of
    labelled rows would make true noise no better left out than kept. Its root lies between.
    """
    if labels.max() < 0:
        return -1.0
    means, sizes = _means(vectors, labels)
    center = vectors.sum(axis=0) / len(labels)
    weights = sizes.repeat(np.diff(means.indptr))
    cross = (weights * means.data * (means.data - 2 * center[means.indices])).sum()
    explained, share = float(cross + sizes.sum() * (center**2).sum()), sizes.sum() / len(labels)
    # One cluster explains nothing, so the fuller one wins. Rounding must not part equals.
    return round(explained * math.sqrt(share), 9) if len(sizes) > 1 else float(share - 1)


def _group(vectors: Any, labels: Int32s, n_clusters: int, n_threads: int) -> Int32s:
    """Join surplus clusters by k-means on their means."""
    if labels.max() < n_clusters:
        return labels
    means, sizes = _means(vectors, labels)
    # Lloyd's steps alone stall on so few and heavy points.
    kmeans = KMeans(
        n_clusters, init="k-means++", n_init=10, refine=True, random_state=0, n_threads=n_threads
    )
    groups = kmeans.fit(means, sample_weight=sizes).labels_
    return numbered_by_size(np.where(labels < 0, -1, groups[labels]))
