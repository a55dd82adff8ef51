"""Each cluster's sum, weight and count, in fixed-point accumulators (src/kmeans/cluster_sums.h).

The totals are integers, so they add exactly and in any order: across threads, chunks and workers.
Assigners return them, and Lloyd's loop turns them into the next centers.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._memory import require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._input import Data

# Beside the totals, a fit holds the centers in about this many float64 arrays.
_CENTER_COPIES = 4


class Update(NamedTuple):
    """New centers, the sum of their squared moves, and whether any has moved at all."""

    centers: NDArray[np.float64]
    shift: float
    moved: bool


class SumFormat(NamedTuple):
    """How the totals of one data set are held, and turned into centers.

    The first `n_fixed` centers never move, and their clusters do not count as empty. `n_columns`
    includes any columns of zeros that the accumulator leaves out.
    """

    accumulator: engine.AccumulatorFormat
    n_columns: int
    round_to_float: bool
    unit_length: bool
    n_threads: int
    n_fixed: int = 0

    def zeros(self, n_clusters: int) -> Totals:
        """Return the totals of empty clusters."""
        need = 8 * n_clusters * (self.accumulator.size + _CENTER_COPIES * self.n_columns)
        require_memory(need, f"Fitting {n_clusters} centers of {self.n_columns} columns")
        return Totals(np.zeros((n_clusters, self.accumulator.size), np.int64), self)


class Totals(NamedTuple):
    """Each cluster's weighted sum, weight and number of rows, as one record of integers."""

    records: NDArray[np.int64]
    sum_format: SumFormat

    def counts(self) -> NDArray[np.int64]:
        """Return each cluster's number of rows of positive weight."""
        return self.records[:, self.sum_format.accumulator.count_at]

    def weights(self) -> NDArray[np.float64]:
        """Return each cluster's weight."""
        return np.array(list(map(self.sum_format.accumulator.weight, self.records)))

    def empty_clusters(self) -> NDArray[np.intp]:
        """Return the clusters that have no row of positive weight."""
        empty = np.equal(self.counts(), 0).nonzero()[0]
        return empty[empty >= self.sum_format.n_fixed] if len(empty) else empty

    def means(self, previous: NDArray[np.float64]) -> Update:
        """Return the next centers. A cluster without a mean keeps its `previous` one."""
        records, (accumulator, _, round_to_float, unit_length, n_threads, n_fixed) = self
        if n_fixed:
            records = records.copy()
            records[:n_fixed] = 0
        return Update(*accumulator.means(records, previous, round_to_float, unit_length, n_threads))

    def pooled(self) -> tuple[NDArray[np.float64], float]:
        """Return the mean of all rows, as a matrix of one row, and their weight."""
        accumulator, n_threads = self.sum_format.accumulator, self.sum_format.n_threads
        n_columns = accumulator.n_columns
        record = self.records.sum(axis=0, keepdims=True)
        mean, _, _ = accumulator.means(record, np.zeros((1, n_columns)), False, False, n_threads)
        return mean, accumulator.weight(record[0])


class WeightRange(NamedTuple):
    """The least positive weight, and about the least that one set bit of any is worth."""

    lightest: float = math.inf
    finest: float = math.inf

    @classmethod
    def of(cls, weights: NDArray[np.float64]) -> WeightRange:
        """Return the range of these weights."""
        bits, is_positive = weights.view(np.int64), weights > 0
        # Of a power of two this leaves more than half, which tells `lowest_bit` the same.
        last_bits = weights - (bits & (bits - 1)).view(np.float64)
        return cls(*(each.min(where=is_positive, initial=np.inf) for each in (weights, last_bits)))

    def merge(self, other: WeightRange) -> WeightRange:
        """Return the range of both sets of weights."""
        return WeightRange(*map(min, self, other))

    def lowest_bit(self) -> int:
        """Return an e such that every weight is a multiple of 2**e. Counts need few bits."""
        exponent = math.frexp(min(self.lightest, 1))[1]
        precisions = (bits for bits in (8, 24) if self.finest >= math.ldexp(1, exponent - bits))
        return exponent - next(precisions, 53)


def accumulator_format_for(data: Data, weights: WeightRange | None) -> engine.AccumulatorFormat:
    """Return a format that holds every bit of any sum of rows times weights of at most 1."""
    weight_low = 0 if weights is None else weights.lowest_bit()
    precision = 24 if data.dtype == np.float32 else 53
    low = math.frexp(min(data.smallest, data.largest))[1] - precision + weight_low
    return engine.AccumulatorFormat(*data.shape, low, math.frexp(data.largest)[1], weight_low)
