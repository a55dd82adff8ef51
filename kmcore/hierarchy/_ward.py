"""Ward's linkage (Ward 1963), in which a merge costs the rise in the weighted sum of squares.

`_reciprocal_neighbors` gets that cost from the clusters' means, dense or sparse, or from a matrix
of costs that is updated at each merge. The three give the same tree, to rounding, and the form
and shape of the rows picks one.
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
from kmcore.hierarchy._reciprocal_neighbors import Slots, merge_by_matrix, merge_by_means
from kmcore.hierarchy._tree import Merges

# A forbidden pair counts as this far apart: above every distance, and with a finite square.
_CEILING = 1e145

# Sparse rows get dense means, which are the fastest, up to so many cells for each stored value.
_CELLS_A_VALUE = 16
# Means compute each distance several times, and sparse ones are indexed anew in every round. So the
# matrix serves up to so many entries for each stored value, which keeps the memory linear, ...
_ENTRIES_A_DENSE_VALUE, _ENTRIES_A_SPARSE_VALUE = 16, 64
# ... and up to so many rows, where it lies in the cache.
_FEW_ROWS = 1024


def ward_merges(distances: Distances, weights: Floats) -> Merges:
    """Return the merges, with the rises in the sum of squares as their heights."""
    data, n_threads = distances.data, distances.n_threads
    if distances.metric == "precomputed":
        check_resolvable(data)
        space = Distances(data, "precomputed", n_threads, _CEILING).space
        assert space is not None
        return merge_by_matrix(space, weights, "ward")
    rows, n_rows = values_of(distances), len(weights)
    n_cells = n_rows * rows.shape[1]
    is_dense = not isinstance(rows, Csr) or n_cells <= _CELLS_A_VALUE * (len(rows.data) + n_rows)
    if isinstance(rows, Csr):
        most_entries = _ENTRIES_A_SPARSE_VALUE * len(rows.data) * (not is_dense)
    else:
        most_entries = max(_ENTRIES_A_DENSE_VALUE * n_cells, _FEW_ROWS**2 // 2)
    if n_rows**2 // 2 <= most_entries:
        assert distances.space is not None
        with contextlib.suppress(MemoryError):
            return merge_by_matrix(distances.space, weights, "ward")
    if isinstance(rows, Csr) and not is_dense:
        return merge_by_means(SparseMeans(rows, n_threads), weights)
    return merge_by_means(DenseMeans(rows, n_threads), weights)


def values_of(distances: Distances) -> Array | Csr:
    """Return the rows that means are made of: sparse ones without their empty columns."""
    assert distances.rows is not None
    values = distances.rows.values
    return without_empty_columns(values)[0] if isinstance(values, Csr) else values


class DenseMeans:
    """The clusters' means, moved nearer the origin, so that no offset blurs them."""

    def __init__(self, rows: Array | Csr, n_threads: int) -> None:
        n_rows, n_columns = rows.shape
        require_memory(
            24 * n_rows * n_columns,
            f"Keeping {n_rows:,} dense means of {n_columns:,} columns for linkage='ward' "
            "(the other linkages keep none)",
        )
        self.means = engine.Rows(rows).take(np.arange(n_rows, dtype=np.int64))
        # No value grows. A shift to the mean or median can round distinct small values into one.
        self.means -= np.clip(0, self.means.min(axis=0), self.means.max(axis=0))
        self.n_threads = n_threads

    def nearest(self, live: Slots, slots: Slots, weights: Floats) -> tuple[Slots, Floats]:
        """See `Means`."""
        return _cheapest_partners(self.means[live], weights, live, slots, self.n_threads)

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """See `Means`."""
        self.means[slots] += (self.means[partners] - self.means[slots]) * shares[:, None]


class SparseMeans:
    """The means of the live clusters as sparse rows, which never store more values than `X`."""

    def __init__(self, rows: Csr, n_threads: int) -> None:
        self.means = rows._replace(data=rows.data.astype(np.float64))
        self.slots = np.arange(rows.shape[0], dtype=np.int64)
        self.n_threads = n_threads

    def nearest(self, live: Slots, slots: Slots, weights: Floats) -> tuple[Slots, Floats]:
        """See `Means`."""
        return _cheapest_partners(self.means, weights, live, slots, self.n_threads)

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """See `Means`."""
        gone, growing = np.searchsorted(self.slots, partners), np.searchsorted(live, slots)
        kept = np.delete(np.arange(len(self.slots), dtype=np.int64), gone)
        absorbed, parts = np.full(len(live), -1, np.int64), np.zeros(len(live))
        absorbed[growing], parts[growing] = gone, shares
        arrays = engine.merge_sparse_means(engine.Rows(self.means), kept, absorbed, parts)
        self.means, self.slots = Csr(*arrays, (len(live), self.means.shape[1])), live


def _cheapest_partners(
    means: Floats | Csr, weights: Floats, live: Slots, slots: Slots, n_threads: int
) -> tuple[Slots, Floats]:
    space = engine.Space(engine.Rows(means), "sqeuclidean", None, n_threads)
    places, costs = engine.cheapest_partners(space, np.searchsorted(live, slots), 1 / weights[live])
    return live[places], costs
