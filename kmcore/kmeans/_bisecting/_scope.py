"""Splits of sparse rows on only the columns that their cluster uses.

Each step of 2-means passes over every column of two dense centers, but a small cluster of text uses
few of them. So it gets a copy of its rows without the others, which its descendants share. A column
keeps its lane of the reference formula and its order there, and the dropped ones would add only
zeros. So every result keeps its bits. The tree of bisecting k-means holds a `Scope` for each leaf.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import MemoryDataset
from kmcore._input import Csr
from kmcore.kmeans._bisecting._two_means import Cluster

_LANES = 8

# A copy repays itself if it keeps at most this share of the columns, and drops at least so many.
_KEPT_SHARE, _FEWEST_DROPPED = 0.6, 2048


class Scope(NamedTuple):
    """The rows on which a cluster is split, and how they lie in the data of the fit.

    Attributes
    ----------
    source : MemoryDataset
        The data of the fit, or a copy of some rows and columns.
    rows, columns : ndarray, or None
        For a copy, its rows and its columns in the fit's data. A column of padding has -1.
    """

    source: MemoryDataset
    rows: Int32s | None = None
    columns: Indices | None = None

    def rows_of(self, cluster: Cluster) -> Int32s:
        """Return the cluster's rows in the data of the fit."""
        return cluster.members if self.rows is None else self.rows[cluster.members]

    def widened(self, center: Floats) -> Floats:
        """Return a center, a matrix of one row, in the columns of the fit."""
        if self.columns is None:
            return center
        wide = np.zeros((1, self.source.sum_format.n_columns + 1))
        wide[0, self.columns] = center[0]
        return wide[:, :-1]

    def narrowed(self, cluster: Cluster) -> tuple[Scope, Cluster]:
        """Return a scope of fewer columns if that repays, and the cluster as it lies in that."""
        source, width = self.source, self.source.data.shape[1]
        most = min(_KEPT_SHARE * width, width - _FEWEST_DROPPED)
        values = source.data.values
        # Whether the cosine scales a center depends on the number of columns.
        if not isinstance(values, Csr) or source.metric == "cosine":
            return self, cluster
        if np.count_nonzero(cluster.mean) > most:
            return self, cluster
        taken = values.take(cluster.members.astype(np.int64))
        used, places = _places(taken.indices, width)
        narrow_width = int(places.max(initial=0)) + 1
        if narrow_width > most:  # Values have cancelled in the mean, or zeros are stored.
            return self, cluster
        renumbered = np.empty(width, np.int32)
        renumbered[used] = places
        # The columns of a row no longer rise, which no pass of 2-means needs.
        taken = taken._replace(
            indices=renumbered.take(taken.indices), shape=(taken.shape[0], narrow_width)
        )
        weights = None if source.weights is None else source.weights[cluster.members]
        columns, mean = np.full(narrow_width, -1), np.zeros((1, narrow_width))
        columns[places] = used if self.columns is None else self.columns[used]
        mean[0, places] = cluster.mean[0, used]
        scope = Scope(
            MemoryDataset.narrow_part_of(source, taken, weights), self.rows_of(cluster), columns
        )
        old, new = source.sum_format.accumulator, scope.source.sum_format.accumulator
        record = np.zeros(new.size, np.int64)
        record[new.weight_at : new.count_at + 1] = cluster.record[old.weight_at : old.count_at + 1]
        limbs = record[: new.weight_at].reshape(new.limbs, -1)
        limbs[:, places] = cluster.record[: old.weight_at].reshape(old.limbs, -1)[:, used]
        members = np.arange(len(cluster.members), dtype=np.int32)
        return scope, cluster._replace(members=members, mean=mean, record=record)


def _places(indices: Int32s, width: int) -> tuple[Indices, Indices]:
    """Return the columns that occur, and for each the first free place in its own lane."""
    occurs = np.zeros(-(-width // _LANES) * _LANES, bool)
    occurs[indices] = True
    used = np.flatnonzero(occurs)
    ranks = occurs.reshape(-1, _LANES).cumsum(axis=0).ravel()[used] - 1
    return used, _LANES * ranks + used % _LANES
