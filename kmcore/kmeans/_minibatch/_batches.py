"""The rows that a mini-batch fit reads: batches, samples to seed from, and the final labelling.

Batches are drawn by stratified importance sampling (`kmcore._sampling`), so that small and far
groups are not missed. Their weights keep every sum unbiased.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._data import Dataset, MemoryDataset
from kmcore._lloyd import assign_and_relocate
from kmcore._sampling import ImportanceSampler, Purpose, derive_key
from kmcore.seeding._plusplus import fewest_seeds, run_plusplus

# A source's weights are at least 2**-400, so down to this their products and inverses are finite.
_LEAST_EXPONENT = -400

# A pass over a chunked dataset fetches many batches: so many, or this share of all rows.
_BATCHES_AHEAD, _SHARE_AHEAD = 32, 1 / 4


class Batch(NamedTuple):
    """Rows, with weights that take the place of their own, and the sum of those."""

    source: MemoryDataset
    weights: Floats | None
    total: float

    def scaled(self, exponent: int) -> Batch:
        """Return the batch with its weights times 2**exponent, or too little to matter."""
        if exponent == 0:
            return self
        factor = math.ldexp(1, max(exponent, _LEAST_EXPONENT))
        weights = np.ones(self.source.data.shape[0]) if self.weights is None else self.weights
        return Batch(self.source, weights * factor, self.total * factor)


class Labelling(NamedTuple):
    """Final centers, labels if the assigner holds them, inertia, and number of empty clusters."""

    centers: Floats
    labels: Int32s | None
    inertia: float
    n_empty: int


class BatchSampler:
    """Draws weighted batches whose sums estimate those of all rows, without bias.

    Attributes
    ----------
    n_rows : int
    total : float
        The weight of all rows.
    """

    def __init__(self, source: Dataset) -> None:
        self._source, self.n_rows = source, source.data.shape[0]
        self._sampler = ImportanceSampler(source)
        self.total = self._sampler.total_weight
        self._seeds = np.empty(0, np.int64)

    @functools.cached_property
    def whole(self) -> Batch:
        """All the rows, in memory."""
        self._source.reserve_rows(self.n_rows, "a batch of all rows")
        source = self._source.load()
        return Batch(source, source.weights, self.total)

    def run_pilot(self, n_clusters: int, rng_key: int, size: int) -> None:
        """Favor rows by plain k-means++ on a sample, and put its seeds in all later samples.

        So those samples miss neither a group that this one held nor a far one that it did not.
        """
        rows, weights = self._sampler.draw([rng_key], size)
        sample = self._as_source(rows, weights)
        initial, chosen = run_plusplus(sample, n_clusters, 1, rng_key)
        self._seeds = rows[chosen]
        self.favor(fewest_seeds(initial.centers, sample))

    def favor(self, centers: Floats) -> None:
        """From now on, draw more often the rows far from these centers or in small clusters."""
        self._sampler.fit_to(centers)

    def batches(self, seed: int, size: int, count: int) -> Iterator[Batch]:
        """Yield `count` draws of rows with replacement, or of all if they are no more than that."""
        source = self._source
        if size >= self.n_rows:
            yield from (self.whole for _ in range(count))
            return
        wanted = max(_BATCHES_AHEAD, int(_SHARE_AHEAD * self.n_rows / size))
        ahead = max(1, min(wanted, source.prefetch_rows() // size))
        source.reserve_rows(ahead * size, "a batch")
        for first in range(0, count, ahead):
            steps = range(first, min(first + ahead, count))
            rng_keys = [derive_key(seed, Purpose.BATCHES, step) for step in steps]
            rows, weights = self._sampler.draw(rng_keys, size)
            drawn = source.subset(rows)
            for at in range(0, len(rows), size):
                part = drawn if ahead == 1 else drawn.subset(np.arange(at, at + size))
                own = weights[at : at + size]
                # Unlike `sum`, `cumsum` adds in the same order everywhere.
                yield Batch(part, own, float(own.cumsum()[-1]))
            del drawn  # The next rows take its memory.

    def sample(self, rng_key: int, size: int) -> MemoryDataset:
        """Return a batch as a source of its own, for a seeding."""
        if size >= self.n_rows:
            return self.whole.source
        rows, weights = self._sampler.draw([rng_key], size)
        seed_weights = np.full(len(self._seeds), weights.min())
        return self._as_source(np.append(rows, self._seeds), np.append(weights, seed_weights))

    def label(self, centers: Floats, relocate: bool) -> Labelling:
        """Label all rows. With `relocate`, centers of empty clusters move to the farthest rows."""
        if not relocate:  # Only in `partial_fit`, whose rows may be too few to repay an assigner.
            source = self.whole.source
            labels = source.label(centers)
            return Labelling(centers, labels, source.inertia(source.cost(centers, labels)), 0)
        assigner, n_empty = self._source.assigner("auto", 1), 0
        if not assigner.fills_clusters(centers):
            centers, totals = assign_and_relocate(assigner, centers)
            n_empty = len(totals.empty_clusters())
        inertia = self._source.inertia(assigner.cost())
        if (known := assigner.labels()) is not None:
            self._source.final_labels(known)
        return Labelling(centers, known, inertia, n_empty)

    def _as_source(self, rows: Int64s, weights: Floats) -> MemoryDataset:
        self._source.reserve_rows(len(rows), f"a sample of {len(rows)} rows")
        part = self._source.subset(rows)
        return MemoryDataset(
            part.data, None if self._sampler.is_uniform else weights, part.metric, part.n_threads
        )
