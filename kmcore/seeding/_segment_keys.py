"""Sort keys: functions that give one number for each row of a chunk, by which to order the rows.

Segment seeding (`_segments`) sorts the rows by a key, and takes a center from each run of equal
weight. The ensemble and `choose_k` use the default key too.

The default, "principal", is the projection on the first principal component, found by power
iteration. "sum" is the row's sum, "distance" its squared distance from the column minima, and
"order" its position. No result passes through BLAS, so a key has the same bits on every machine.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import Chunk, Dataset, Tag, group_means, heaviest_weight, largest, new_tag
from kmcore._input import Csr
from kmcore._native import engine

Key: TypeAlias = "Callable[[Chunk], Floats]"

KEYS = ("principal", "sum", "distance", "order")

# Power iteration is slow only when a second direction has nearly as much variance as the
# first, and then either serves. A step reads the data twice.
_MAX_POWER_STEPS = 30
_DIRECTION_TOLERANCE = 1e-6

# Narrow rows are converted to float32 in batches of this many values.
_VALUES_AT_ONCE = 2**18

# 2**64 over the golden ratio: an odd number whose powers show no pattern in their high bits.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class _GeometricKey:
    """A row's offset from the origin along a direction, or without one its squared distance."""

    origin: Floats
    direction: Floats | None
    tag: Tag

    def __call__(self, chunk: Chunk) -> Floats:
        keys: Floats | None = chunk.recall(self.tag)
        if keys is None:
            rows, threads = chunk.read().rows, chunk.n_threads
            if self.direction is None:
                keys = engine.distances_to(rows, self.origin[None], None, threads)
            else:
                keys = engine.project(rows, self.origin, self.direction, threads)
            chunk.keep(self.tag, keys)
        return keys


def key_for(source: Dataset, name: str) -> Key:
    """Return the key of this name. Rows of zero weight have no effect on the keys of others."""
    n_columns = source.data.shape[1]
    if name == "order":
        return _row_numbers
    if name == "sum":
        return _GeometricKey(np.zeros(n_columns), np.ones(n_columns), new_tag())
    if name == "distance":
        return _GeometricKey(source.map_reduce(_column_minima, np.minimum), None, new_tag())
    mean = group_means(source, _one_group, 1)[0]
    return _GeometricKey(mean, _principal_direction(source, mean), new_tag())


def _row_numbers(chunk: Chunk) -> Floats:
    return np.arange(chunk.first, chunk.first + chunk.n_rows, dtype=np.float64)


def _one_group(chunk: Chunk) -> tuple[Int32s, Floats | None]:
    return np.zeros(chunk.n_rows, np.int32), chunk.read_weights(as_given=True)


def _principal_direction(source: Dataset, mean: Floats) -> Floats:
    """Return the direction of most variance, scaled so that its largest component is +1.

    A power step maps v to the sum of w p (x - mean), where p = (x - mean) . v. The w p sum to
    zero, so the rows on the two sides of the mean carry equal totals of w |p|, and the sum is
    proportional to the difference of the two sides' means under those weights.
    """
    # A regular vector such as all ones is orthogonal to the answer for many symmetric data sets.
    direction = np.cumprod(np.full(len(mean), _GOLDEN)) / 2.0**64 - 0.5
    heaviest = source.map_reduce(heaviest_weight, max)
    for _ in range(_MAX_POWER_STEPS):
        offsets = functools.partial(
            _weighted_offsets, _GeometricKey(mean, direction, new_tag()), heaviest
        )
        extremes = source.map_reduce(_extremes, largest, offsets)
        if not (extremes > 0).all():
            break  # The rows differ by no more than the rounding of their mean.
        below, above = group_means(source, functools.partial(_sides, offsets, extremes.max()), 2)
        step = above - below
        if not step.any():
            break
        previous, direction = direction, step / np.abs(step).max()
        if np.abs(direction - previous).max() <= _DIRECTION_TOLERANCE:
            break
    longest: float = direction[np.abs(direction).argmax()]
    return direction / longest


def _weighted_offsets(key: _GeometricKey, heaviest: float, chunk: Chunk) -> Floats:
    weights = chunk.read_weights(as_given=True)
    return key(chunk) if weights is None else key(chunk) * (weights / heaviest)


def _extremes(chunk: Chunk, offsets: Key) -> Floats:
    values = offsets(chunk)
    return np.array([-values.min(), values.max()])


def _sides(offsets: Key, farthest: float, chunk: Chunk) -> tuple[Int32s, Floats]:
    values = offsets(chunk)
    return (values > 0).astype(np.int32), np.abs(values) / farthest


def _column_minima(chunk: Chunk) -> Floats:
    data, weights = chunk.read().data, chunk.read_weights(as_given=True)
    values = data.values
    counted = np.ones(data.shape[0], dtype=bool) if weights is None else weights > 0
    if not isinstance(values, Csr):
        least, height = np.full(data.shape[1], np.inf), 1 + _VALUES_AT_ONCE // data.shape[1]
        for first in range(0, data.shape[0], height):
            batch = slice(first, first + height)
            where = True if weights is None else counted[batch, None]
            least = np.minimum(least, values[batch].min(axis=0, where=where, initial=np.inf))
        return least
    entries = np.repeat(counted, np.diff(values.indptr))
    columns = values.indices[entries]
    holds_a_zero = np.bincount(columns, minlength=data.shape[1]) < np.count_nonzero(counted)
    minima = np.where(holds_a_zero, 0, np.inf).astype(values.data.dtype)
    np.minimum.at(minima, columns, values.data[entries])
    return minima.astype(np.float64)
