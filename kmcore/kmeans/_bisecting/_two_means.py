"""The assigner with which Lloyd's loop runs 2-means on one cluster, without a copy of its rows.

The work is done in src/kmeans/two_means.c. The tree of bisecting k-means uses it for each split.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._data import Farthest, MemoryAssigner, MemoryDataset, Totals, float_as_cost
from kmcore._lloyd import n_stored_values
from kmcore._native import engine

# Threads pass the plane and the totals between their caches in every step. A cluster repays that if
# its rows hold so many values for each column.
_VALUES_A_COLUMN = 8


class Cluster(NamedTuple):
    """Some rows of a source, in rising order, and what a split needs to know of them."""

    members: Int32s
    sq_distances: Floats  # of each member from the mean
    scatter: float  # their weighted sum
    max_sq_distance: float
    mean: Floats  # a matrix of one row, not rounded to the rows' type
    weight: float
    record: Int64s  # the exact totals

    def cost_at(self, center: Floats) -> float:
        """Return the cost with this center, a matrix of one row, by the parallel-axis rule."""
        sq_distance = engine.distances_to(engine.Rows(center), self.mean, None, 1)[0]
        return self.scatter + self.weight * float(sq_distance)


def root_cluster(source: MemoryDataset) -> Cluster:
    """Return the cluster of all rows."""
    n_rows = source.data.shape[0]
    records, sum_format = source.sum_format.zeros(2)
    sides, counted = np.zeros(n_rows, np.int32), np.full(n_rows, -1, np.int32)
    sum_format.accumulator.update(
        records, source.rows, source.weights, sides, counted, source.n_threads
    )
    return _children(source, np.arange(n_rows, dtype=np.int32), sides, records)[0]


class TwoMeansAssigner:
    """An `Assigner` for two centers. Its costs are rounded, but the same on every run."""

    _centers: Floats
    _records: Int64s

    def __init__(self, source: MemoryDataset, cluster: Cluster, algorithm: str) -> None:
        values = len(cluster.members) * n_stored_values(source) // source.n_rows
        n_threads = source.n_threads if values >= _VALUES_A_COLUMN * source.data.shape[1] else 1
        self._source, self._cluster = source, cluster
        self._sum_format = source.sum_format._replace(n_threads=n_threads)
        self._native = engine.TwoMeans(
            source.rows,
            self._sum_format.accumulator,
            source.weights,
            cluster.members,
            cluster.mean,
            cluster.sq_distances,
            cluster.scatter / cluster.weight,
            cluster.max_sq_distance,
            algorithm,
            n_threads,
        )

    def step(self, centers: Floats) -> Totals:
        self._centers, self._records = centers, self._native.step(centers, self._cluster.record)
        return Totals(self._records, self._sum_format)

    def farthest(self, count: int) -> Farthest:
        # A side is seldom empty, so a copy of the rows will do.
        copy = MemoryAssigner(
            self._source.subset(self._cluster.members.astype(np.int64)), "auto", 1
        )
        copy.step(self._centers)
        return copy.farthest(count)

    def labels(self) -> Int32s:
        return self._native.sides

    def cost(self, point: Floats | None = None) -> int:
        if point is not None:
            return float_as_cost(self._cluster.cost_at(point))
        sides = zip(self.children(), self._centers[:, None], strict=True)
        return sum(float_as_cost(cluster.cost_at(center)) for cluster, center in sides)

    def children(self) -> list[Cluster]:
        """Return the two sides of the last step."""
        return _children(self._source, self._cluster.members, self.labels(), self._records)


def _children(
    source: MemoryDataset, members: Int32s, sides: Int32s, records: Int64s
) -> list[Cluster]:
    accumulator, threads = source.sum_format.accumulator, source.n_threads
    means, _, _ = accumulator.means(
        records, np.zeros((2, source.data.shape[1])), False, False, threads
    )
    parts = engine.split_rows(source.rows, source.weights, members, sides, means, threads)
    return [
        Cluster(*part, mean, accumulator.weight(record), record)
        for part, mean, record in zip(parts, means[:, None], records, strict=True)
    ]
