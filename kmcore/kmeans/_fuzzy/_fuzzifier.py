"""The default fuzzifier `m` of `FuzzyCMeans`.

All centers at the mean of the rows are a fixed point of fuzzy c-means. Yu, Cheng and Huang (2004)
showed when it attracts. Take the unit vectors from the mean to the rows, and let λ be the largest
eigenvalue of their mean outer product. The point is stable if λ < 1/2 and m > 1 / (1 - 2λ). With
many columns λ is small, and the customary m = 2 gives every row equal memberships. Under the
cosine metric the centers stay on the sphere, which only magnifies their offsets from the mean, so
the same limit is on the safe side.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import MemoryDataset, group_means
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key, fixed_sample

_CUSTOMARY = 2.0

# The least m - 1. The method is then k-means in all but name.
_LEAST_EXCESS = 1e-4

# The power method runs on this many rows, for this many steps. Stopping early can only
# underestimate λ, which errs on the safe side.
_SAMPLE_ROWS, _POWER_STEPS = 4096, 12

# How often a fit may halve m - 1 because some of its centers ran together.
MOST_HALVINGS = 4


def first_fuzzifier(source: MemoryDataset) -> float:
    """Return 2, or the value halfway from 1 to the stability limit if that is less."""
    rows = fixed_sample(_SAMPLE_ROWS, source.data.shape[0], source.weights)
    share = _largest_eigenvalue(source.subset(rows))
    if share == 0 or 3 * share >= 1:
        return _CUSTOMARY
    return _above_one(share / (1 - 2 * share))


def halved(m: float) -> float:
    """Return the value halfway from 1 to `m`."""
    return _above_one((m - 1) / 2)


def _above_one(excess: float) -> float:
    """Keep two digits, so that rounding errors in the rows do not reach the result."""
    return round(1 + float(f"{max(excess, _LEAST_EXCESS):.2g}"), 6)


def _largest_eigenvalue(source: MemoryDataset) -> float:
    """Return λ by the power method, for dense and sparse rows alike, or 0 if all are equal."""
    n_rows, n_threads = source.data.shape[0], source.n_threads
    mean = group_means(source)
    lengths = np.sqrt(engine.distances_to(source.rows, mean, None, n_threads))
    weights = np.where(lengths > 0, 1.0 if source.weights is None else source.weights, 0)
    if not weights.any():
        return 0.0
    weights /= weights.sum()
    lengths[lengths == 0] = 1
    cosines = engine.normals(derive_key(0, Purpose.FUZZIFIER), n_rows, n_threads)
    for _ in range(_POWER_STEPS):
        direction = _combination(source, mean, weights * cosines / lengths)
        if (norm := math.sqrt(np.square(direction).sum())) == 0:
            return 0.0
        cosines = engine.project(source.rows, mean[0], direction / norm, n_threads) / lengths
        if (share := float((weights * cosines * cosines).sum())) * 3 >= 1:
            break
    return share


def _combination(source: MemoryDataset, mean: Floats, factors: Floats) -> Floats:
    """Return the sum of factor times (row - mean). Weights cannot be negative, hence two groups."""
    signs, sizes = (factors < 0).astype(np.int32), np.abs(factors)
    if not sizes.any():
        return np.zeros(mean.shape[1])
    offsets = group_means(source.reweighted(sizes), signs, 2) - mean
    positive, negative = np.bincount(signs, sizes, 2)
    combination: Floats = positive * offsets[0] - negative * offsets[1]
    return combination


def ran_together(source: MemoryDataset, centers: Floats) -> bool:
    """Tell whether some center is nearer to another than to the mean of its own nearest rows.

    The limit on `m` parts the centers along the main axis only, so some may still coincide.
    """
    labels, n_threads = source.label(centers), source.n_threads
    used = np.bincount(labels, source.weights, len(centers)) > 0
    if np.count_nonzero(used) < 2:
        return False
    means = group_means(source, labels, len(centers))[used]
    centers = centers[used]
    if source.metric == "cosine":
        means = source.as_centers(means, centers)
    _, sq_distances = engine.nearest(engine.Rows(centers), centers, 2, n_threads)
    return bool((sq_distances[:, 1] < np.square(means - centers).sum(axis=1)).any())
