"""Initial centers from labelled rows: seeded k-means (Basu, Banerjee and Mooney 2002).

Each class's cluster begins at the mean of its rows. The estimators that take labels find those
means here, and pass them to an `Initializer`.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import Chunk, Dataset, MemoryDataset, add, group_means
from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable

    _Clusters = Callable[[Chunk], Int32s]


class ClassMeans(NamedTuple):
    """The clusters that have labelled rows, the means of those rows, and how many there are."""

    clusters: Indices
    means: Floats
    sizes: Indices

    def with_others(self, others: Floats) -> Floats:
        """Return all centers: the means in their clusters, and `others` in the rest, in order."""
        centers = np.empty((len(self.means) + len(others), self.means.shape[1]))
        centers[self.clusters] = self.means
        centers[np.delete(np.arange(len(centers)), self.clusters)] = others
        return centers


def class_means(source: MemoryDataset, clusters: Int32s) -> ClassMeans | None:
    """Return the means for each row's cluster or -1. Rows of zero weight do not count."""
    return class_means_by(source, lambda _: clusters, int(clusters.max()) + 1)


def class_means_by(source: Dataset, clusters_of: _Clusters, count: int) -> ClassMeans | None:
    """Do the same, given a way to get the clusters of a chunk, all below `count`."""
    sizes = source.map_reduce(_sizes, add, clusters_of, count)
    found = np.flatnonzero(sizes)
    if len(found) == 0:
        return None
    means = group_means(source, functools.partial(_with_weights, clusters_of), count)
    return ClassMeans(found, means[found], sizes[found])


def _with_weights(clusters_of: _Clusters, chunk: Chunk) -> tuple[Int32s, Floats | None]:
    return clusters_of(chunk), chunk.read_weights()


def _sizes(chunk: Chunk, clusters_of: _Clusters, count: int) -> Indices:
    clusters, weights = _with_weights(clusters_of, chunk)
    labelled = clusters >= 0 if weights is None else (clusters >= 0) & (weights > 0)
    return np.bincount(clusters[labelled], minlength=count)


def blend_with_segments(known: ClassMeans, segments: Floats, n_threads: int) -> Floats:
    """Match classes to segment centers, each of which then counts as one more labelled row.

    The matching has the least sum of squared distances. Unmatched centers start the other clusters.
    """
    matched = _match(known, segments, n_threads)
    sizes = known.sizes[:, None]
    blended = known._replace(means=(sizes * known.means + segments[matched]) / (sizes + 1))
    return blended.with_others(np.delete(segments, matched, axis=0))


def order_by_classes(known: ClassMeans, centers: Floats, n_threads: int) -> Floats:
    """Return the centers in an order that gives each class the one matched to its mean."""
    matched = _match(known, centers, n_threads)
    return known._replace(means=centers[matched]).with_others(np.delete(centers, matched, axis=0))


def _match(known: ClassMeans, centers: Floats, n_threads: int) -> Indices:
    from scipy.optimize import linear_sum_assignment

    require_memory(16 * len(known.means) * len(centers), "Matching classes to centers")
    sq_distances = engine.distance_matrix(
        engine.Rows(known.means), centers, False, np.float64, n_threads
    )
    matched: Indices = linear_sum_assignment(sq_distances)[1]
    return matched
