"""Some rows of a dataset, with weights of their own under which they stand for all rows.

The default initialization draws such samples. Their rows are fetched by number, so a sample is the
same for every container. One that has no room in memory is read from the dataset in every pass.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._data._assigner import Farthest, MemoryAssigner
from kmcore._data._chunk import Chunk, add, rows_inside
from kmcore._data._dataset import Dataset
from kmcore._data._memory import MemoryDataset
from kmcore._data._totals import SumFormat, Totals, WeightRange
from kmcore._data._units import engines_weights, exponent_of

# Weights keep 8 significant bits, which is far finer than the sample's own error. Exact sums then
# need fewer limbs.
_DROPPED_BITS = 45


class WeightedSample(NamedTuple):
    """Ascending row numbers, and weights that are the dataset's units over two to `exponent`."""

    rows: Int64s
    weights: Floats
    exponent: int
    sum_format: SumFormat

    @classmethod
    def of(cls, dataset: Dataset, rows: Int64s, weights: Floats) -> WeightedSample:
        """Return the sample of these ascending draws, in which a repeated row stands once."""
        firsts = np.diff(rows, prepend=-1) > 0
        bits = np.bincount(firsts.cumsum() - 1, weights).view(np.int64)
        rounded = ((bits + (1 << _DROPPED_BITS - 1)) & -(1 << _DROPPED_BITS)).view(np.float64)
        exponent = exponent_of(rounded.max())
        scaled = engines_weights(rounded, exponent)
        return cls(rows[firsts], scaled, exponent, dataset.sum_format_for(WeightRange.of(scaled)))

    def load(self, dataset: Dataset) -> MemoryDataset:
        """Return the rows in memory."""
        return dataset.subset(self.rows).with_weights(self.weights, self.sum_format)

    def within(self, larger: WeightedSample) -> WeightedSample:
        """Return this sample with its rows numbered as in a larger one that holds them."""
        return self._replace(rows=np.searchsorted(larger.rows, self.rows).astype(np.int64))

    def in_datasets_units(self, inertia: float) -> float:
        """Convert an inertia of these rows to an estimate of that of all rows."""
        return math.ldexp(inertia, self.exponent)


class SampleAssigner:
    """The `Assigner` of a sample. It gives the same answers whether or not the rows are `loaded`.

    It offers no farthest rows, so a cluster that empties waits for the passes over all rows.
    """

    _centers: Floats

    def __init__(
        self,
        dataset: Dataset,
        sample: WeightedSample,
        loaded: MemoryDataset | None,
        algorithm: str,
        passes: int,
    ) -> None:
        self._dataset, self._sample = dataset, sample
        self._loaded = None if loaded is None else MemoryAssigner(loaded, algorithm, passes)

    def step(self, centers: Floats) -> Totals:
        if self._loaded is not None:
            return self._loaded.step(centers)
        self._centers = centers
        records = self._dataset.map_reduce(_totals, add, self._sample, centers)
        return Totals(records, self._sample.sum_format)

    def farthest(self, count: int) -> Farthest:
        return Farthest(np.empty((0, 0)), np.empty(0), np.empty(0))

    def cost(self, point: Floats | None = None) -> int:
        if self._loaded is not None:
            return self._loaded.cost(point)
        centers = self._centers if point is None else point
        return self._dataset.map_reduce(_cost, add, self._sample, centers)


def _part(chunk: Chunk, sample: WeightedSample) -> MemoryDataset | None:
    at, own = rows_inside(chunk, sample.rows)
    part = sample._replace(rows=own, weights=sample.weights[at : at + len(own)])
    return part.load(chunk.read()) if len(own) else None


def _totals(chunk: Chunk, sample: WeightedSample, centers: Floats) -> Int64s:
    if (part := _part(chunk, sample)) is None:
        return sample.sum_format.zeros(len(centers)).records
    return MemoryAssigner(part, "auto", 1).step(centers).records


def _cost(chunk: Chunk, sample: WeightedSample, centers: Floats) -> int:
    part = _part(chunk, sample)
    return 0 if part is None else part.cost(centers, part.label(centers))
