"""The rows of one cluster as an assigner for two centers, read where they lie."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._data import Farthest, MemoryAssigner, Totals, float_as_cost
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset


class Branch(NamedTuple):
    """Some rows of a source, in rising order, and what a split needs to know of them."""

    members: NDArray[np.int32]
    squares: NDArray[np.float64]  # of each member's distance from the mean
    scatter: float  # their weighted sum
    most: float  # the largest
    mean: NDArray[np.float64]  # a matrix of one row, not rounded to the rows' type
    weight: float
    record: NDArray[np.int64]  # the exact totals

    def cost_at(self, center: NDArray[np.float64]) -> float:
        """Return the weighted sum of squares from a matrix of one row (the parallel-axis rule)."""
        square = engine.distances_to(engine.Rows(center), self.mean, None, 1)[0]
        return self.scatter + self.weight * float(square)


def trunk(source: MemoryDataset) -> Branch:
    """Return the branch of all rows."""
    n_rows = source.data.shape[0]
    records, sum_format = source.sum_format.zeros(2)
    sides, counted = np.zeros(n_rows, np.int32), np.full(n_rows, -1, np.int32)
    sum_format.layout.update(records, source.rows, source.weights, sides, counted, source.n_threads)
    return _branches(source, np.arange(n_rows, dtype=np.int32), sides, records)[0]


class TwoMeansAssigner:
    """An `Assigner` over a branch, for two centers. Its costs are rounded, but alike on every run."""

    _centers: NDArray[np.float64]
    _records: NDArray[np.int64]

    def __init__(self, source: MemoryDataset, branch: Branch, algorithm: str) -> None:
        self._source, self._branch, self._sum_format = source, branch, source.sum_format
        self._fork = engine.TwoMeans(
            source.rows,
            self._sum_format.layout,
            source.weights,
            branch.members,
            branch.mean,
            branch.squares,
            branch.scatter / branch.weight,
            branch.most,
            algorithm,
            source.n_threads,
        )

    def step(self, centers: NDArray[np.float64]) -> Totals:
        self._centers, self._records = centers, self._fork.step(centers, self._branch.record)
        return Totals(self._records, self._sum_format)

    def farthest(self, count: int) -> Farthest:
        # A side is seldom empty, so a copy of the rows will do.
        copy = MemoryAssigner(self._source.subset(self._branch.members.astype(np.int64)), "auto", 1)
        copy.step(self._centers)
        return copy.farthest(count)

    def labels(self) -> NDArray[np.int32]:
        return self._fork.sides

    def cost(self, point: NDArray[np.float64] | None = None) -> int:
        if point is not None:
            return float_as_cost(self._branch.cost_at(point))
        sides = zip(self.branches(), self._centers[:, None], strict=True)
        return sum(float_as_cost(branch.cost_at(center)) for branch, center in sides)

    def branches(self) -> list[Branch]:
        """Return the two sides of the last step."""
        return _branches(self._source, self._branch.members, self.labels(), self._records)


def _branches(
    source: MemoryDataset,
    members: NDArray[np.int32],
    sides: NDArray[np.int32],
    records: NDArray[np.int64],
) -> list[Branch]:
    layout, threads = source.sum_format.layout, source.n_threads
    means, _, _ = layout.means(records, np.zeros((2, source.data.shape[1])), False, False, threads)
    parts = engine.part_rows(source.rows, source.weights, members, sides, means, threads)
    return [
        Branch(*part, mean, layout.weight(record), record)
        for part, mean, record in zip(parts, means[:, None], records, strict=True)
    ]
