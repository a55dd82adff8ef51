"""Label spreading (Zhou et al. 2004) over a nearest-neighbor graph of prototypes.

On small data the prototypes are the rows. Any row, old or new, is tied to its nearest few, as in
anchor graphs (Liu, He and Chang 2010). Edge weights follow the local scale (Zelnik-Manor and Perona
2004). This is the model of the ensemble that follows thin and winding clusters.
"""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._native import engine
from kmcore._numerics import exp, log
from kmcore.semi_supervised._algebra import mapped, normalized

N_NEIGHBORS, N_TIES = 10, 4
# A prototype's scale is its distance to the neighbor of this rank.
SCALE_RANK = 3
# The weight of a prototype's edge to itself, which keeps its degree positive.
_LOOP = 1e-3
# Spreading stops when its error has fallen by e to this power.
_DECAY = 5
# Mass below this part of the mean is rounding and truncation.
_LEAST_MASS = 1e-4


class Anchors(NamedTuple):
    """A linear map or None, the prototypes after it, and their squared scales."""

    metric: Floats | None
    centers: Floats
    sq_scales: Floats

    def ties(self, points: Floats, n_threads: int) -> Any:
        """Return a sparse matrix of each point's shares in its nearest prototypes."""
        rows = engine.Rows(mapped(points, self.metric, n_threads))
        count = min(N_TIES, len(self.centers))
        return self.ties_to(*engine.nearest(rows, self.centers, count, n_threads))

    def ties_to(self, nearest: Int32s, sq_distances: Floats) -> Any:
        """Do the same for points whose nearest prototypes are known, nearest first."""
        nearest, sq_distances = nearest[:, :N_TIES], sq_distances[:, :N_TIES]
        weights = exp((sq_distances[:, :1] - sq_distances) / self.sq_scales[nearest[:, :1]])
        return _sparse(normalized(weights.T).T, nearest, len(self.centers))


class Spread(NamedTuple):
    """Prototypes, and the mass of each cluster that has reached them, of shape (m, k)."""

    anchors: Anchors
    masses: Floats

    def scores(self, points: Floats, n_threads: int) -> Floats:
        """Return each cluster's score for each point."""
        return scores_of(self.anchors.ties(points, n_threads), self.masses)


def scores_of(ties: Any, masses: Floats) -> Floats:
    """Return the logarithms of the masses at points with these ties."""
    return log((ties @ masses).T + _LEAST_MASS)


class Graph:
    """The normalized graph of the prototypes."""

    def __init__(self, centers: Floats, metric: Floats | None, n_threads: int) -> None:
        centers = np.ascontiguousarray(mapped(centers, metric, n_threads))
        size = len(centers)
        count = min(N_NEIGHBORS + 1, size)
        nearest, sq_distances = engine.nearest(engine.Rows(centers), centers, count, n_threads)
        sq_scales = sq_distances[:, min(SCALE_RANK, count - 1)]
        # Copies of a row have no scale of their own.
        sq_scales = np.maximum(sq_scales, 0.01 * sq_distances.mean() or 1.0)
        scales = np.sqrt(sq_scales)
        weights = exp(-sq_distances / (scales[:, None] * scales[nearest]))
        weights[nearest == np.arange(size)[:, None]] = _LOOP
        self.anchors = Anchors(metric, centers, sq_scales)
        self._weights, self._nearest, self._sq_distances = weights, nearest, sq_distances
        self._n_threads = n_threads
        self._edges = _symmetric(weights, nearest)

    def sharpened(self) -> Graph:
        """Return the graph whose edges weigh the cube of their ends' shared neighborhood.

        A few rows that bridge a gap then count for little (Jarvis and Patrick 1973).
        """
        is_own = self._nearest == np.arange(len(self._nearest))[:, None]
        shares = np.where(is_own, 1, self._weights)
        shares /= shares.sum(axis=1, keepdims=True)
        shared, graph = engine.neighborhood_overlaps(self._nearest, shares), copy.copy(self)
        weights = shared * shared * shared * np.where(is_own, _LOOP, 1)
        graph._edges = _symmetric(weights, self._nearest)
        return graph

    def ties_of(self, nodes: Int64s) -> Any:
        """Return what `Anchors.ties` gives for some prototypes, without another search."""
        return self.anchors.ties_to(self._nearest[nodes], self._sq_distances[nodes])

    def own_scores(self, masses: Floats) -> Floats:
        """Return what `Spread.scores` gives for the prototypes, without another search."""
        return scores_of(self.anchors.ties_to(self._nearest, self._sq_distances), masses)

    def cut(self, labels: Indices) -> float:
        """Return the weight of the edges between clusters, relative to that of shuffled labels."""
        crossing = self._weights[labels[self._nearest] != labels[:, None]].sum()
        chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
        return float(crossing / (self._weights.sum() * chance)) if chance else 1.0

    def spread(self, sources: Floats, alpha: float) -> Floats:
        """Return F, scaled, where (I - alpha S) F = sources, by the heavy ball method."""
        root = math.sqrt(1 - alpha * alpha)
        omega = 2 / (1 + root)
        masses = engine.spread_labels(
            self._edges.indptr.astype(np.int64),
            self._edges.indices.astype(np.int32, copy=False),
            self._edges.data * np.float32(omega * alpha),
            np.ascontiguousarray(omega * sources, np.float32),
            1 - omega,
            math.ceil(_DECAY / root),
            self._n_threads,
        )
        found = np.maximum(masses, 0, dtype=np.float64)
        # Far from its sources, mass tells only how many labels a cluster has. So each cluster
        # gets the same total (class mass normalization, Zhu, Ghahramani and Lafferty 2003).
        means = found.mean(axis=0)
        return np.asarray(found / np.where(means > 0, means, 1))


def _symmetric(weights: Floats, nearest: Int32s) -> Any:
    """Return the edges in both directions, divided by the roots of their ends' degrees.

    An edge counts half if only one of its ends has the other among its nearest.
    """
    from scipy.sparse import csr_array

    size = len(nearest)
    values, columns, starts = engine.symmetrize_choices(nearest, weights, 0.5, np.zeros(size))
    roots = np.sqrt(np.add.reduceat(values, starts[:-1]))
    values /= np.repeat(roots, np.diff(starts)) * roots.take(columns)
    return csr_array((values.astype(np.float32), columns, starts), (size, size))


def _sparse(weights: Floats, columns: Any, width: int) -> Any:
    from scipy.sparse import csr_array

    starts = np.arange(0, weights.size + 1, weights.shape[1])
    return csr_array((weights.ravel(), columns.ravel(), starts), (len(weights), width))
