"""Training for many clusters, at a small part of the cost of Lloyd's passes over all centers.

Dense rows are quantized, and clustered by online passes in which a row meets only the centers near
it (src/kmeans/large_k/large_k.h). The centers are the exact means of those clusters. Sparse rows,
and rows whose clusters are too fine for int16, get a two-level initialization and Lloyd's passes
on the exact engine instead.

`CoarseQuantizer` keeps these centers. `KMeans` starts from them at large k, after a repair where
they may have missed clusters that lie far apart.
"""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._data import distances_and_fingerprints, largest_distinct
from kmcore._lloyd._loop import lloyd
from kmcore._lloyd._repair import repair_centers
from kmcore._lloyd._two_level import two_level_centers
from kmcore._native import engine
from kmcore._progress import Progress

if TYPE_CHECKING:
    from kmcore._arrays import Floats, Int32s
    from kmcore._data import MemoryDataset

# Refilling empty clusters can empty others, so it is repeated up to so many times.
_MOST_REFILLS = 4

# A cluster is costly at this multiple of the mean cost. It then most likely spans groups that lie
# far apart, which matters once such clusters have this share of the inertia.
_COSTLY, _COSTLY_SHARE = 8, 0.01


def train_large_k(
    dataset: MemoryDataset,
    n_clusters: int,
    rng_key: int,
    *,
    even: bool = False,
    n_passes: int | None = None,
) -> Floats:
    """Return centers, rounded to the rows' float type and of unit length for the cosine.

    They aim at the least inertia, or with `even` at clusters of about equal weight. `n_passes`
    counts the passes over all rows that follow the initialization. Some centers may have no rows.
    """
    count = _default_passes(dataset.data.shape[1], even) if n_passes is None else n_passes
    labels = _quantized_labels(dataset, n_clusters, rng_key, even, count)
    if labels is not None:
        return _centers_of(dataset, labels, n_clusters)
    centers = two_level_centers(dataset, n_clusters, rng_key, even)
    if count:
        centers = lloyd(dataset.assigner("auto", 1 + count), centers, count, 0, Progress()).centers
    return centers


def initial_large_k(
    dataset: MemoryDataset, n_clusters: int, rng_key: int, repairs: bool, algorithm: str
) -> Floats | None:
    """Return centers that aim at the least inertia, or None if a needed repair is not allowed.

    The exact engine's two levels share the centers out by a rough rule, so they always need one.
    It takes exact passes, so quantized rows get one only if some centers seem misplaced.
    """
    n_passes = _default_passes(dataset.data.shape[1], False)
    labels = _quantized_labels(dataset, n_clusters, rng_key, False, n_passes)
    if labels is not None:
        centers = _centers_of(dataset, labels, n_clusters)
        if not repairs or not _has_costly_clusters(dataset, centers, np.maximum(labels, 0)):
            return centers
    elif repairs:
        centers = two_level_centers(dataset, n_clusters, rng_key, False)
    else:
        return None
    return repair_centers(dataset, centers, rng_key, algorithm)


def _quantized_labels(
    dataset: MemoryDataset, n_clusters: int, rng_key: int, even: bool, n_passes: int
) -> Int32s | None:
    on_sphere, n_threads = dataset.metric == "cosine", dataset.n_threads
    return engine.train_large_k(
        dataset.rows, dataset.weights, on_sphere, n_clusters, n_passes, even, rng_key, n_threads
    )


def _has_costly_clusters(dataset: MemoryDataset, centers: Floats, labels: Int32s) -> bool:
    row_costs = engine.distances_to(dataset.rows, centers, labels, dataset.n_threads)
    if dataset.weights is not None:
        row_costs *= dataset.weights
    costs = np.bincount(labels, row_costs, len(centers))
    inertia = math.fsum(costs)
    return math.fsum(costs[costs > _COSTLY * inertia / len(centers)]) > _COSTLY_SHARE * inertia


def _default_passes(n_columns: int, even: bool) -> int:
    """Return about as many passes as reach the inertia of 10 of Lloyd's, or of 25 unless `even`.

    In few columns a cluster has few neighbors, so a change spreads slowly, but a pass is cheap.
    """
    return (3 if even else 4) + min(5, 32 // n_columns)


def _centers_of(dataset: MemoryDataset, labels: Int32s, n_clusters: int) -> Floats:
    """Return the means of the clusters. An empty one takes a far row and its copies."""
    sum_format, n_threads = dataset.sum_format, dataset.n_threads
    totals, counted = sum_format.zeros(n_clusters), np.full_like(labels, -1)
    # Any row with a weight serves until then, since it has a direction under the cosine.
    centers = dataset.take(np.array([labels.argmax()], np.int64)).repeat(n_clusters, axis=0)
    for turn in itertools.count():
        sum_format.accumulator.update(
            totals.records, dataset.rows, dataset.weights, labels, counted, n_threads
        )
        centers, empty = totals.means(centers).centers, totals.empty_clusters()
        if not len(empty) or turn == _MOST_REFILLS:
            break
        distances, marks = distances_and_fingerprints(dataset, centers, np.maximum(labels, 0))
        rows = largest_distinct(distances, marks, len(empty))
        if not len(rows):
            break
        far = np.flatnonzero(distances >= distances[rows[-1]])
        names, chosen = (distances[each] + 1j * marks[each] for each in (far, rows))
        order = np.argsort(chosen)
        places = order[np.searchsorted(chosen, names, sorter=order).clip(max=len(rows) - 1)]
        is_copy = chosen[places] == names
        labels[far[is_copy]] = empty[places[is_copy]]
    return centers
