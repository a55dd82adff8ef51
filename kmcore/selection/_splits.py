"""Splits that take the place of centers that k-means++ added in vain, for `Path`.

In many columns a row is farther from its own cluster's other rows than even a poor mean is. A new
center on a row then keeps only that row, and two clusters that share a center go on sharing it.
Two centers that both begin near the mean, as in X-means (Pelleg and Moore 2000), part them.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Floats, Indices
from kmcore._data import MemoryAssigner, MemoryDataset, group_means
from kmcore._data._units import cost_as_float
from kmcore._lloyd import lloyd
from kmcore._progress import Progress
from kmcore._sampling import uniform

# Each iteration turns a pair of centers toward the cluster's principal axis, as the power method
# does. An axis that stands out from noise shows within a few.
_ITERATIONS = 6


def with_splits(
    source: MemoryDataset, centers: Floats, cost: int, spare: Indices, rng_key: int
) -> Floats | None:
    """Move the `spare` centers into the clusters that gain most from a split.

    Returns None if no split gains more than it could in round noise.
    """
    (n_rows, n_columns), k = source.data.shape, len(centers)
    halves = 2 * source.label(centers) + (uniform(rng_key, n_rows) < 0.5)
    is_filled = np.bincount(halves, source.weights, 2 * k) > 0
    means = group_means(source, halves.astype(np.int32), 2 * k)
    initial = source.as_centers(means, centers.repeat(2, axis=0))[is_filled]
    assigner = MemoryAssigner(source, "auto", _ITERATIONS)
    twins, sizes = np.zeros_like(means), np.zeros(2 * k)
    twins[is_filled] = lloyd(assigner, initial, _ITERATIONS, 0, Progress()).centers
    sizes[is_filled] = np.bincount(assigner.labels(), source.weights, len(initial))

    first, second = sizes[::2], sizes[1::2]
    with np.errstate(under="ignore", invalid="ignore"):
        sq_distances = np.array([math.fsum(row) for row in (twins[::2] - twins[1::2]) ** 2])
        gains = np.nan_to_num(first / (first + second) * second * sq_distances)
        # The most that one axis holds in so many rows of noise (Marchenko and Pastur 1967).
        counts = (first + second) / math.fsum(sizes) * n_rows
        noise = cost_as_float(cost) / n_rows * (1 + np.sqrt(counts / n_columns)) ** 2
    gains[spare] = 0
    clear = np.flatnonzero(gains > noise)
    if not len(clear):
        return None
    split, centers = clear[np.argsort(-gains[clear], kind="stable")[: len(spare)]], centers.copy()
    centers[split], centers[spare[: len(split)]] = twins[2 * split], twins[2 * split + 1]
    return centers
