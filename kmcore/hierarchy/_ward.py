"""Ward's linkage (Ward 1963), in which a merge costs the rise in the weighted sum of squares.

`_reciprocal_neighbors` gets that cost from the clusters' means, dense or sparse, or from a matrix
of costs that is updated at each merge. The three give the same tree, to rounding, and the form of
the rows picks one.
"""

from __future__ import annotations

import contextlib

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._distances import Distances
from kmcore._input import Csr, check_resolvable
from kmcore._input._sparse import without_empty_columns
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.hierarchy._reciprocal_neighbors import Clusters, LanceWilliams, Slots

# A forbidden pair counts as this far apart: above every distance, and with a finite square.
_CEILING = 1e145

# Sparse rows get dense means, which are the fastest, up to so many cells for each stored value.
_CELLS_A_VALUE = 16
# Sparse means are indexed anew in every round. With many values in a row that takes longer than the
# searches, so the matrix serves up to so many entries for each stored value.
_ENTRIES_A_VALUE = 64


def ward_clusters(distances: Distances, weights: Floats) -> Clusters:
    """Return the rows as single clusters, in the fastest form for Ward's costs."""
    data, n_threads = distances.data, distances.n_threads
    if distances.metric == "precomputed":
        check_resolvable(data)
        space = Distances(data, "precomputed", n_threads, _CEILING).space
        assert space is not None
        return LanceWilliams(space, weights, "ward")
    if not isinstance(data.values, Csr):
        return DenseMeans(data.values, weights, n_threads)
    (rows,) = without_empty_columns(data.values)
    (n_rows, n_columns), n_stored = rows.shape, len(rows.data)
    if n_rows * n_columns <= _CELLS_A_VALUE * (n_stored + n_rows):
        return DenseMeans(rows, weights, n_threads)
    if n_rows * n_rows // 2 <= _ENTRIES_A_VALUE * n_stored:
        assert distances.space is not None
        with contextlib.suppress(MemoryError):
            return LanceWilliams(distances.space, weights, "ward")
    return SparseMeans(rows, weights, n_threads)


class DenseMeans:
    """The clusters' means, moved nearer the origin, so that no offset blurs them."""

    def __init__(self, rows: Array | Csr, weights: Floats, n_threads: int) -> None:
        n_rows, n_columns = rows.shape
        require_memory(
            24 * n_rows * n_columns,
            f"Keeping {n_rows:,} dense means of {n_columns:,} columns for linkage='ward' "
            "(the other linkages keep none)",
        )
        self.means = engine.Rows(rows).take(np.arange(n_rows, dtype=np.int64))
        # No value grows. A shift to the mean or median can round distinct small values into one.
        self.means -= np.clip(0, self.means.min(axis=0), self.means.max(axis=0))
        self.weights, self.n_threads = weights, n_threads

    def nearest(self, live: Slots, slots: Slots) -> tuple[Slots, Floats]:
        """See `Clusters`."""
        return _cheapest_partners(self.means[live], self.weights, live, slots, self.n_threads)

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """See `Clusters`."""
        self.means[slots] += (self.means[partners] - self.means[slots]) * shares[:, None]


class SparseMeans:
    """The means of the live clusters as sparse rows, which never store more values than `X`."""

    def __init__(self, rows: Csr, weights: Floats, n_threads: int) -> None:
        self.means = rows._replace(data=rows.data.astype(np.float64))
        self.slots = np.arange(len(weights), dtype=np.int64)
        self.weights, self.n_threads = weights, n_threads

    def nearest(self, live: Slots, slots: Slots) -> tuple[Slots, Floats]:
        """See `Clusters`."""
        return _cheapest_partners(self.means, self.weights, live, slots, self.n_threads)

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """See `Clusters`."""
        gone, growing = np.searchsorted(self.slots, partners), np.searchsorted(live, slots)
        kept = np.delete(np.arange(len(self.slots), dtype=np.int64), gone)
        absorbed, parts = np.full(len(live), -1, np.int64), np.zeros(len(live))
        absorbed[growing], parts[growing] = gone, shares
        arrays = engine.merge_sparse_means(engine.Rows(self.means), kept, absorbed, parts)
        self.means, self.slots = Csr(*arrays, (len(live), self.means.shape[1])), live


def _cheapest_partners(
    means: Floats | Csr, weights: Floats, live: Slots, slots: Slots, n_threads: int
) -> tuple[Slots, Floats]:
    space = engine.Space(engine.Rows(means), "euclidean", None, n_threads)
    places, costs = engine.nearest_outside(
        space, np.searchsorted(live, slots), live, 1 / weights[live], True
    )
    return live[places], costs
