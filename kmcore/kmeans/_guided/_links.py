"""The similarity graph of the sub-clusters, over which `GuidedKMeans` propagates labels.

Each row is shared among its nearest centers, and two centers are linked by the weight of the rows
that they share, much as in an anchor graph (Liu, He and Chang 2010). The edges of a minimum
spanning tree keep the graph connected.
"""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._native import engine
from kmcore._numerics import minimum_spanning_tree, weighted_quantiles

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset

# A row is shared among this many centers. More would reach across narrow gaps.
N_NEAREST = 3

# This share of a row's second squared distance is added to all of them. Without it a row that sits
# on its center, as one that is alone does, would link that center to nothing. The median caps that
# distance, or a small group with one center would link itself across its gap.
_SOFTENING = 0.25

# Beside the firmest link, a bridge has at most this strength, and at least its square. It is
# weaker than any link that rows make, and far from underflow.
_BRIDGE = 1e-60


class AnchorGraph:
    """Each row's `nearest` centers and its `shares` in them; the centers' `weights` and `links`."""

    def __init__(self, source: MemoryDataset, centers: Floats) -> None:
        count, weights = len(centers), source.weights
        self.nearest, sq_distances = source.nearest(centers, min(N_NEAREST, count))
        self.shares = row_shares(sq_distances, weights)
        self.weights = np.bincount(self.nearest[:, 0], weights, count).astype(np.float64)
        self._shared = shared_weight(self.nearest, self.shares, weights, count)
        self.links = link_strengths(self._shared, centers, source.n_threads)

    def votes(self, rows: Indices, known: Int32s, weights: Floats | None, k: int) -> Floats:
        """Return the weight of these labelled rows in each sub-cluster, for each of k clusters."""
        votes = np.zeros((len(self.links), k))
        cells = self.nearest[rows, 0], known[rows]
        np.add.at(votes, cells, 1 if weights is None else weights[rows])
        return votes

    def interpolate(self, values: Floats, rows: Indices) -> Floats:
        """Return, for some rows, the mean of their centers' `values` by their shares."""
        pairs = zip(self.nearest[rows].T, self.shares[rows].T, strict=True)
        return sum((values[near] * share[:, None] for near, share in pairs), np.zeros(1))

    def cut(self, clusters: Int32s) -> float:
        """Return the share of the rows' weight that centers of different `clusters` share."""
        return float(self._shared[clusters[:, None] != clusters].sum() / self.weights.sum())


def row_shares(sq_distances: Floats, weights: Floats | None) -> Floats:
    """Share each row among its nearest centers, by its softened `sq_distances` to the power -2."""
    seconds = sq_distances[:, :2].max(axis=1)
    median = weighted_quantiles(seconds, np.ones(len(seconds)) if weights is None else weights, 0.5)
    softened = sq_distances + _SOFTENING * np.minimum(seconds, median)[:, None]
    shares: Floats = np.divide(
        softened[:, :1], softened, out=np.ones_like(softened), where=softened > 0
    )
    shares *= shares
    shares /= functools.reduce(np.add, shares.T)[:, None]
    return shares


def shared_weight(
    nearest: Int32s, shares: Floats, weights: Floats | None, n_centers: int
) -> Floats:
    """Return, for each two centers, the weighted sum over rows of the product of their shares."""
    total = np.zeros(n_centers * n_centers)
    for one, other in itertools.combinations(range(nearest.shape[1]), 2):
        products = shares[:, one] * shares[:, other] * (1 if weights is None else weights)
        cells = nearest[:, one].astype(np.int64) * n_centers + nearest[:, other]
        np.add.at(total, cells, products)
    matrix = total.reshape(n_centers, n_centers)
    return matrix + matrix.T


def link_strengths(shared: Floats, centers: Floats, n_threads: int) -> Floats:
    """Return a connected graph of the centers, as a symmetric matrix.

    A link is the fourth power of the shared weight, so that a seam with a third as many rows as
    another has about a hundredth of its strength: a few noise rows in a gap count for nothing.
    Bridges join what no row does, along a minimum spanning tree, the shorter the stronger.
    """
    links = shared / (shared.max() or 1)
    links *= links
    links *= links
    sq_distances = engine.distance_matrix(
        engine.Rows(centers), centers, False, np.float64, n_threads
    )
    edges = list(minimum_spanning_tree(len(centers), lambda node: sq_distances[node]))
    least = min((length for _, _, length in edges if length > 0), default=1.0)
    for one, other, length in edges:
        bridge = _BRIDGE * max(least / max(length, least), _BRIDGE)
        links[one, other] = links[other, one] = max(links[one, other], bridge)
    return links
