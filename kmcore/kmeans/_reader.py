"""Every reading of rows that a mini-batch fit does: random draws, and two passes over all."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._lloyd import MemoryShard, Source, settle
from kmcore._native import engine
from kmcore.seeding._plusplus import plusplus_start

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A source's weights are at least 2**-400, so down to this their products and inverses are finite.
_LEAST_EXPONENT = -400

# Fewer seeds make the pass over all rows cheaper, down to one panel of the kernels. They may raise
# the cost by this factor, and so lower the chance of a far row by as much.
_FEWEST_SEEDS = 16
_COST_FACTOR = 2


class Batch(NamedTuple):
    """Rows, with weights that take the place of their own, and the sum of those."""

    source: Source
    weights: NDArray[np.float64] | None
    total: float

    def scaled(self, exponent: int) -> Batch:
        """Return the batch with its weights times 2**exponent, or too little to matter."""
        if exponent == 0:
            return self
        factor = math.ldexp(1, max(exponent, _LEAST_EXPONENT))
        weights = np.ones(self.source.data.shape[0]) if self.weights is None else self.weights
        return Batch(self.source, weights * factor, self.total * factor)


class Labelling(NamedTuple):
    """Final centers, every row's label, the inertia, and the clusters that nothing can fill."""

    centers: NDArray[np.float64]
    labels: NDArray[np.int32]
    inertia: float
    n_empty: int


class Reader:
    """Draws weighted batches whose sums estimate those of all rows, without bias.

    Attributes
    ----------
    n_rows : int
    whole : Batch
        All the rows.
    """

    def __init__(self, source: Source) -> None:
        self._source, self.n_rows = source, source.data.shape[0]
        self._ends = None if source.weights is None else np.cumsum(source.weights)
        self._seeds = np.empty(0, np.int64)
        total = self.n_rows if self._ends is None else self._ends[-1]
        self.whole = Batch(source, source.weights, float(total))

    def scout(self, n_clusters: int, stream: int, size: int) -> None:
        """Favor rows by plain k-means++ on a sample, and put its seeds in all later samples.

        So those samples miss neither a group that this one held nor a far one that it did not.
        """
        rows, weights = self._draw(stream, size)
        sample = self._as_source(rows, weights)
        start, chosen = plusplus_start(sample, n_clusters, 1, stream)
        self._seeds = rows[chosen]
        self.favor(_enough_of(start.centers, sample))

    def favor(self, centers: NDArray[np.float64]) -> None:
        """From now on, draw more often the rows far from these centers or in small clusters."""
        source = self._source
        labels = source.label(centers)
        self._ends = engine.distances_to(source.rows, centers, labels, source.n_threads)
        engine.favor(labels, len(centers), source.weights, self._ends)

    def batch(self, stream: int, size: int) -> Batch:
        """Draw rows with replacement, or return all if they are no more than that."""
        if size >= self.n_rows:
            return self.whole
        rows, weights = self._draw(stream, size)
        total = weights.cumsum()[-1]  # Unlike `sum`, it adds in the same order everywhere.
        return Batch(self._source.subset(rows), weights, float(total))

    def sample(self, stream: int, size: int) -> Source:
        """Return a batch as a source of its own, for a seeding."""
        if size >= self.n_rows:
            return self._source
        rows, weights = self._draw(stream, size)
        spares = np.full(len(self._seeds), weights.min())
        return self._as_source(np.append(rows, self._seeds), np.append(weights, spares))

    def label(self, centers: NDArray[np.float64], refill: bool) -> Labelling:
        """Label all rows. With `refill`, centers without one move to those served worst."""
        source, n_empty = self._source, 0
        labels = source.label(centers)
        if refill and not _all_occur(labels, source.weights, len(centers)):
            shard = MemoryShard(source, "auto", 1)
            centers, totals = settle(shard, centers)
            labels, n_empty = source.final_labels(shard.labels()), len(totals.empty_clusters())
        return Labelling(centers, labels, source.inertia(source.cost(centers, labels)), n_empty)

    def _draw(self, stream: int, size: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        rows, expected = engine.lottery(self._ends, self.n_rows, stream, size)
        weights = self._source.weights
        return rows, 1 / expected if weights is None else weights[rows] / expected

    def _as_source(self, rows: NDArray[np.int64], weights: NDArray[np.float64]) -> Source:
        part = self._source.subset(rows)
        unequal = None if self._ends is None else weights
        return Source(part.data, unequal, part.metric, part.n_threads)


def _enough_of(seeds: NDArray[np.float64], sample: Source) -> NDArray[np.float64]:
    """Return the first few seeds, if the sample costs little more with those than with all."""
    count = _FEWEST_SEEDS
    if count < len(seeds):
        limit = _COST_FACTOR * sample.cost(seeds, sample.label(seeds))
        while (
            count < len(seeds) and sample.cost(seeds[:count], sample.label(seeds[:count])) > limit
        ):
            count *= 2
    return seeds[:count]


def _all_occur(labels: NDArray[np.int32], weights: NDArray[np.float64] | None, count: int) -> bool:
    """Tell whether every cluster has a row of positive weight. A few rows often show it."""
    return any(
        np.bincount(labels[::step], None if weights is None else weights[::step], count).all()
        for step in (1 + len(labels) // (1024 * count), 1)
    )
