"""A Mahalanobis metric from labels and must-links: relevant component analysis.

Rows that belong together show which differences do not matter. The metric whitens their scatter
(Bar-Hillel et al. 2005), after shrinking it toward the columns' own variances, so it does not
depend on any column's unit. Under the cosine this is within-class covariance normalization (Hatch
et al. 2006). All arithmetic has a fixed order, and so the same bits everywhere. `SeededKMeans` and
`ConstrainedKMeans` use it for ``learn_metric=True``.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int64s
from kmcore._data import MemoryDataset, group_means
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import matmul

if TYPE_CHECKING:
    from collections.abc import Iterator

# Rows are read in blocks of about so many values, but of no fewer rows than this.
_BLOCK_VALUES, _FEWEST_BLOCK_ROWS = 2**16, 128

# A column is constant if its deviation is this part of its mean, which rounding can cause.
_ROUNDING = 2.0**-50

# The variance within groups counts as at least this, in standardized columns.
_LEAST_VARIANCE = 2.0**-40


class LearnedMetric(NamedTuple):
    """An invertible map of the rows, after which the learned distance is the Euclidean one.

    A row x first becomes ``u = (x - origin) * scales``. Without a `basis` it then becomes
    ``u @ forward``. With one it becomes ``u + u @ basis.T @ forward @ basis``, which needs no
    square matrix of all columns. `backward` takes the place of `forward` in the inverse.
    """

    origin: Floats
    scales: Floats
    basis: Floats | None
    forward: Floats
    backward: Floats

    def apply(self, points: Array, n_threads: int) -> Floats:
        """Return dense points after the map. No result depends on the other points."""
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            return self._times((points - self.origin) * self.scales, self.forward, n_threads)

    def invert(self, points: Array, n_threads: int) -> Floats:
        """Return mapped points in the units of the rows. A constant column gets its value."""
        scaled = self._times(points.astype(np.float64), self.backward, n_threads)
        return self.origin + scaled / np.where(self.scales > 0, self.scales, np.inf)

    def map_rows(self, source: MemoryDataset, rows: Int64s | None = None) -> Array:
        """Return all rows or these after the map, rounded to their float type."""
        rows = np.arange(source.n_rows) if rows is None else rows
        shape, dtype = (len(rows), len(self.scales)), source.data.dtype
        require_memory(math.prod(shape) * dtype.itemsize, "A copy of X in the learned metric")
        mapped = np.empty(shape, dtype)
        for block in blocks(*shape):
            with np.errstate(over="ignore", under="ignore"):
                mapped[block] = self.apply(source.take(rows[block]), source.n_threads)
        return mapped

    def matrix(self) -> Floats:
        """Return the square matrix W of the map, which takes x to ``(x - origin) @ W``."""
        size = len(self.scales)
        require_memory(24 * size * size, f"A matrix of {size} x {size}")
        return self._times(np.diag(self.scales), self.forward, 1)

    def _times(self, points: Floats, factor: Floats, n_threads: int) -> Floats:
        if self.basis is None:
            return matmul(points, factor, n_threads)
        if len(self.basis) == 0:
            return points
        along = matmul(matmul(points, self.basis.T, n_threads), factor, n_threads)
        return points + matmul(along, self.basis, n_threads)


def blocks(n_rows: int, n_columns: int, n_values: int = _BLOCK_VALUES) -> Iterator[slice]:
    """Yield the slices that cut rows into blocks. They depend on the shape alone."""
    height = max(_FEWEST_BLOCK_ROWS, n_values // n_columns)
    return (slice(start, start + height) for start in range(0, n_rows, height))


def learn_metric(source: MemoryDataset, groups: Array, pairs: Int64s) -> LearnedMetric:
    """Return the metric in which rows that belong together scatter equally in every direction.

    `groups` has a number for each row, the same for rows that belong together, or -1. Each of the
    `pairs` counts as one more group of two, so a wrong pair joins no groups. Without any
    scatter to learn from, the columns are only standardized.
    """
    origin, scales = _standardization(source)
    scatter = _Scatter(source, groups, pairs)
    n_columns, n_threads = len(scales), source.n_threads
    deviations = (block * scales for block in scatter.deviations())
    basis = None
    if 2 * scatter.n_deviations < n_columns:
        basis = np.concatenate([np.empty((0, n_columns)), *deviations])
        if len(basis) == 0:
            return LearnedMetric(origin, scales, basis, np.empty((0, 0)), np.empty((0, 0)))
        products = matmul(basis, basis.T, n_threads)
    else:
        require_memory(32 * n_columns**2, f"Learning a metric of {n_columns} columns")
        products = np.zeros((n_columns, n_columns))
        for block in deviations:
            products += matmul(block.T, block, n_threads)

    # With deviations D and their mean variance v, the covariance is (1 - a) D'D / f + a v I.
    # That is a v (I + H'H), where H'H is `gain` times D'D.
    n_varying, freedom = max(1, int(np.count_nonzero(scales))), scatter.degrees_of_freedom
    gain, identity = 0.0, np.eye(len(products))
    if trace := math.fsum(products.diagonal()):
        share = _shrinkage(products / trace, freedom, n_varying)
        variance = max(trace / (freedom * n_varying), _LEAST_VARIANCE)
        scales = scales / math.sqrt(share * variance)
        gain = (1 - share) / (share * variance * freedom)
    # The eigenvalues lie from 1 to f + 1, so the factorization cannot fail.
    root = engine.cholesky((identity + gain * products)[None], n_threads)[0][0]
    inverse = engine.invert_upper(root[None], n_threads)[0]
    if basis is None:
        return LearnedMetric(origin, scales, None, inverse, root)
    # The square root of the inverse of I + H'H, from the factor of I + HH' (Andrews 1968).
    backward = engine.invert_upper((identity + root)[None], n_threads)[0]
    forward = -matmul(inverse, backward.T, n_threads)
    return LearnedMetric(origin, scales, basis * math.sqrt(gain), forward, backward)


def _shrinkage(products: Floats, freedom: int, n_columns: int) -> float:
    """Return the share of the identity in the covariance, from products whose trace is 1.

    The identity counts as one degree of freedom a column. It counts more if the scatter is as round
    as noise would leave it, by oracle approximating shrinkage (Chen et al. 2010).
    """
    with np.errstate(under="ignore"):
        squares = math.fsum(math.fsum(row) for row in np.square(products))
    excess = (freedom + 1) * (squares - 1 / n_columns)
    oracle = (squares + 1) / excess if excess > squares + 1 else 1.0
    return max(n_columns / (freedom + n_columns), oracle)


def _standardization(source: MemoryDataset) -> tuple[Floats, Floats]:
    """Return the columns' means, and their inverse deviations or zero for a constant one."""
    n_rows, n_columns = source.data.shape
    if source.metric == "cosine":  # Angles need the origin to stay, and columns of one unit.
        return np.zeros(n_columns), np.ones(n_columns)
    means, rows, sums = group_means(source)[0], np.arange(n_rows), np.zeros(n_columns)
    weights = np.ones(n_rows) if source.weights is None else source.weights
    with np.errstate(under="ignore"):
        for block in blocks(n_rows, n_columns):
            sums += matmul(weights[None, block], np.square(source.take(rows[block]) - means))[0]
        spreads = np.sqrt(sums / math.fsum(weights))
        return means, 1 / np.where(spreads > _ROUNDING * np.abs(means), spreads, np.inf)


class _Scatter:
    """The deviations of rows from the means of their groups. Rows without weight have no part."""

    def __init__(self, source: MemoryDataset, groups: Array, pairs: Int64s) -> None:
        weights = np.ones(source.n_rows) if source.weights is None else source.weights
        rows = np.flatnonzero((groups >= 0) & (weights > 0))
        rows = rows[np.bincount(groups[rows])[groups[rows]] > 1]
        names, self._groups = np.unique(groups[rows], return_inverse=True)
        pairs = pairs[(weights[pairs] > 0).all(axis=1)]
        # More pairs than rows would cost more than the map does, and tell little more.
        pairs = pairs[:: max(1, len(pairs) // source.n_rows)]
        self._source, self._rows, self._pairs, self._n_groups = source, rows, pairs, len(names)
        self.n_deviations = len(rows) + len(pairs)
        self.degrees_of_freedom = self.n_deviations - len(names)
        used = weights[np.concatenate((rows, pairs.ravel()))]
        self._weights = weights / (math.fsum(used) / len(used) if len(used) else 1)

    def deviations(self) -> Iterator[Floats]:
        """Yield blocks D of rows, such that the sum of all D'D is the weighted scatter."""
        source, weights, n_columns = self._source, self._weights, self._source.data.shape[1]
        if self._n_groups:
            groups = np.full(source.n_rows, -1, np.int32)
            groups[self._rows] = self._groups
            means = group_means(source, groups, self._n_groups)
            for block in blocks(len(self._rows), n_columns):
                rows = self._rows[block]
                yield (source.take(rows) - means[groups[rows]]) * np.sqrt(weights[rows, None])
        for block in blocks(len(self._pairs), n_columns):
            first, second = np.ascontiguousarray(self._pairs[block].T)
            shares = 1 / (1 / weights[first, None] + 1 / weights[second, None])
            yield (source.take(first) - source.take(second)) * np.sqrt(shares)
