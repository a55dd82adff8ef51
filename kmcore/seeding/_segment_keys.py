"""The keys by which segment seeding sorts rows. No result passes through BLAS."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._input import Csr, Data
from kmcore._lloyd import group_means
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

KEYS = ("principal", "sum", "distance", "order")

# Power iteration is slow only when a second direction has nearly as much variance as the
# first, and then either serves. A step reads the data twice.
_MAX_POWER_STEPS = 30
_DIRECTION_TOLERANCE = 1e-6

# 2**64 over the golden ratio: an odd number whose powers show no pattern in their high bits.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def row_keys(
    data: Data, key: str, weights: NDArray[np.float64] | None, n_threads: int
) -> NDArray[np.float64]:
    """Return each row's key. Rows of zero weight have no effect on the keys of others."""
    n_rows, n_columns = data.shape
    if key == "order":
        return np.arange(n_rows, dtype=np.float64)
    rows = engine.Rows(data.values)
    if key == "sum":
        return engine.project(rows, np.zeros(n_columns), np.ones(n_columns), n_threads)
    if key == "distance":
        return engine.distances_to(rows, _column_minima(data, weights)[None], None, n_threads)
    mean = group_means(data, None, 1, weights, n_threads)[0]
    direction = _principal_direction(data, rows, mean, weights, n_threads)
    return engine.project(rows, mean, direction, n_threads)


def _principal_direction(
    data: Data,
    rows: engine.Rows,
    mean: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    n_threads: int,
) -> NDArray[np.float64]:
    """Return the direction of most variance, scaled so that its largest component is +1.

    A power step maps v to the sum of w p (x - mean), where p = (x - mean) . v. The w p sum to
    zero, so the rows on the two sides of the mean carry equal totals of w |p|, and the sum is
    proportional to the difference of the two sides' means under those weights.
    """
    # A regular start such as all ones is orthogonal to the answer for many symmetric data sets.
    direction = np.cumprod(np.full(data.shape[1], _GOLDEN)) / 2.0**64 - 0.5
    relative_weights = 1.0 if weights is None else weights / weights.max()
    for _ in range(_MAX_POWER_STEPS):
        pulls = engine.project(rows, mean, direction, n_threads) * relative_weights
        if not pulls.min() < 0 < pulls.max():
            break  # The rows differ by no more than the rounding of their mean.
        sides = (pulls > 0).astype(np.int32)
        strengths = np.abs(pulls)
        below, above = group_means(data, sides, 2, strengths / strengths.max(), n_threads)
        step = above - below
        if not step.any():
            break
        previous, direction = direction, step / np.abs(step).max()
        if np.abs(direction - previous).max() <= _DIRECTION_TOLERANCE:
            break
    largest: float = direction[np.abs(direction).argmax()]
    return direction / largest


def _column_minima(data: Data, weights: NDArray[np.float64] | None) -> NDArray[np.float64]:
    values = data.values
    counted = np.ones(data.shape[0], dtype=bool) if weights is None else weights > 0
    if not isinstance(values, Csr):
        where = True if weights is None else counted[:, None]
        return np.asarray(values.min(axis=0, where=where, initial=np.inf), dtype=np.float64)
    entries = np.repeat(counted, np.diff(values.indptr))
    columns = values.indices[entries]
    holds_a_zero = np.bincount(columns, minlength=data.shape[1]) < np.count_nonzero(counted)
    minima = np.where(holds_a_zero, 0, np.inf).astype(values.data.dtype)
    np.minimum.at(minima, columns, values.data[entries])
    return minima.astype(np.float64)
