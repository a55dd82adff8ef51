"""Weighted sampling without replacement (Efraimidis and Spirakis 2006).

Each row gets a priority, an exponential variate divided by its weight, and the rows of least
priority form the sample. A priority depends only on the RNG key and on that row's number and
weight, so the sample is the same however the rows are split into chunks. Random seeding, k-means||
and every method that works on a subsample use it.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int64s
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore._data import Chunk, Dataset

    SamplingWeights = Callable[[Chunk], Floats | None]


class Sample(NamedTuple):
    """Drawn rows, their priorities (infinite for a weight of zero), and their values if asked."""

    priorities: Floats
    rows: Int64s
    points: Floats

    def at(self, places: Indices) -> Sample:
        """Return some of them."""
        return Sample._make(field[places] for field in self)


def by_weight(chunk: Chunk) -> Floats | None:
    """Return sampling weights that draw rows in proportion to their weights."""
    return chunk.read_weights()


def evenly(chunk: Chunk) -> Floats | None:
    """Return sampling weights that give all rows of positive weight the same chance."""
    weights = chunk.read_weights()
    return None if weights is None else np.sign(weights)


def draw_distinct(
    rng_key: int, count: int, n_rows: int, weights: Floats | None, n_threads: int
) -> Int64s:
    """Draw rows in proportion to their weights, without replacement, in the order drawn.

    Each row's draw depends on its own number and weight alone. Rows of zero weight come last.
    """
    priorities = engine.sampling_priorities(rng_key, n_rows, weights, n_threads)
    least = np.flatnonzero(priorities <= np.partition(priorities, count - 1)[count - 1])
    return least[np.argsort(priorities[least], kind="stable")[:count]].astype(np.int64, copy=False)


def draw_sample(
    source: Dataset,
    rng_key: int,
    count: int,
    weights_of: SamplingWeights,
    with_points: bool = False,
) -> Sample:
    """Draw `count` rows of a dataset, in the order drawn. Ties go to the earlier row."""
    merge = functools.partial(_merge, count)
    found: Sample = source.map_reduce(_sample_chunk, merge, rng_key, count, weights_of, with_points)
    return found.at(np.lexsort((found.rows, found.priorities)))


def _sample_chunk(
    chunk: Chunk, rng_key: int, count: int, weights_of: SamplingWeights, with_points: bool
) -> Sample:
    own = engine.skip(rng_key, chunk.first)
    priorities = engine.sampling_priorities(own, chunk.n_rows, weights_of(chunk), chunk.n_threads)
    rows = _least(priorities, None, count).astype(np.int64, copy=False)
    points = chunk.read().take(rows) if with_points else np.empty((len(rows), 0))
    return Sample(priorities[rows], chunk.first + rows, points)


def _merge(count: int, one: Sample, other: Sample) -> Sample:
    both = Sample._make(map(np.concatenate, zip(one, other, strict=True)))
    return both.at(_least(both.priorities, both.rows, count))


def _least(priorities: Floats, rows: Int64s | None, count: int) -> Indices:
    """Return the places of the least priorities, unsorted. Without `rows`, places break ties."""
    if len(priorities) <= count:
        return np.arange(len(priorities))
    last = np.partition(priorities, count - 1)[count - 1]
    ahead, tied = np.flatnonzero(priorities < last), np.flatnonzero(priorities == last)
    if rows is not None:
        tied = tied[np.argsort(rows[tied])]
    return np.concatenate((ahead, tied[: count - len(ahead)]))
