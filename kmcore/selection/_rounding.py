"""Columns that are rounded or counted, whose steps the test for structure must see through.

Such rows sit on a lattice, which has empty space everywhere. The test treats them as if each value
were spread evenly over its step: by Sheppard's correction in the gap, and by dither elsewhere.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._data import MemoryDataset
from kmcore._input import Csr, as_data, widened
from kmcore._sampling import Purpose, closed_uniform, derive_key

# A column with at least so many values may be rounded. Fewer may well name groups.
_LEAST_LEVELS = 4


class Rounding(NamedTuple):
    """Each column's step or 0, and whether some column has just two or three values."""

    steps: Floats
    has_few_levels: bool


def rounding_of(sample: MemoryDataset) -> Rounding:
    """Find the steps of columns whose values repeat. Directions have none."""
    steps, has_few_levels = np.zeros(sample.data.shape[1]), False
    if sample.metric != "cosine":
        for number, column in enumerate(dense_rows(sample).T):
            levels = np.unique(column).astype(np.float64)
            has_few_levels |= 1 < len(levels) < _LEAST_LEVELS
            if _LEAST_LEVELS <= len(levels) <= len(column) // 2:
                # The smallest difference would be spoiled by one imputed value.
                steps[number] = np.quantile(np.diff(levels), 0.25, method="lower")
    return Rounding(steps, has_few_levels)


def dithered(source: MemoryDataset, rounding: Rounding, seed: int) -> MemoryDataset:
    """Return the rows with each value moved at random within its step."""
    if not rounding.steps.any():
        return source
    rows, threads = np.array(dense_rows(source), np.float64), source.n_threads
    for number in np.flatnonzero(rounding.steps).tolist():
        draws = closed_uniform(derive_key(seed, Purpose.DITHER, number), len(rows))
        rows[:, number] += (draws - 0.5) * rounding.steps[number]
    return MemoryDataset(as_data(rows, threads), source.weights, "euclidean", threads)


def dense_rows(source: MemoryDataset) -> Array:
    """Return the rows as an array, which is a copy only if they are sparse or narrow."""
    values = source.data.values
    if isinstance(values, Csr):
        return values.take_dense(np.arange(values.shape[0]), "X")
    return widened(values)
