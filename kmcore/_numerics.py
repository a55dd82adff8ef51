"""Logarithms, matrix algebra, ranks and spanning trees, with the same bits on every machine.

NumPy's logarithms depend on the CPU, and its products on the BLAS library and its threads. These go
through the engine instead, which fixes the order of the operations. The mixtures, the methods for
categories and grids, `GuidedKMeans`, the ensemble and `choose_k` use them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s
from kmcore._native import engine

LOG_PI, LOG_TWO_PI = 1.1447298858494002, 1.8378770664093453

# This part of the mean diagonal entry is added to the diagonal of a matrix before it is factored.
_JITTER = 1e-9


def log(values: Any) -> Floats:
    """Return the logarithms of positive numbers."""
    return engine.logarithms(np.ravel(values)).reshape(np.shape(values))


def exp(values: Floats) -> Floats:
    """Return the exponentials of numbers up to 709."""
    return engine.exponentials(np.ravel(values)).reshape(np.shape(values))


def log_or_zero(values: Floats) -> Floats:
    """Return the logarithms of the positive values, and zero for the others and for NaN."""
    return log(np.where(values > 0, values, 1.0))


def log_gamma(values: Any) -> Floats:
    """Return log Gamma of numbers from 0.5 to 1e25."""
    return engine.log_gammas(np.ravel(values)).reshape(np.shape(values))


def log_rising(start: Any, steps: Any) -> float:
    """Return the sum of log Gamma(start + steps) - log Gamma(start), where start is not zero."""
    start = np.where(start > 0, start, 1.0)
    return float((log_gamma(start + steps) - log_gamma(start)).sum())


def matmul(left: Floats, right: Floats, n_threads: int = 1) -> Floats:
    """Return the product of two matrices."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    return engine.multiply(left[None], right[None], n_threads).squeeze(0)


def one_hot(labels: Int32s, n_clusters: int) -> Floats:
    """Return a column for each label, which is all zeros for -1."""
    return np.equal.outer(np.arange(n_clusters), labels).astype(np.float64)


def descending_ranks(values: Array) -> Indices:
    """Return each value's rank, which is 0 for the largest. Of equals, the first comes first."""
    return np.argsort(np.argsort(-values, kind="stable"))


def members_of(labels: Array, n_clusters: int) -> list[Indices]:
    """Return the rows of each cluster in order, leaving out those with a negative label."""
    order = np.argsort(labels, kind="stable")
    starts = labels[order].searchsorted(np.arange(n_clusters)).tolist()
    return [order[start:stop] for start, stop in itertools.pairwise([*starts, None])]


def cholesky(matrix: Floats) -> Floats:
    """Return an upper triangular R for which R'R is a positive semidefinite matrix, nearly."""
    return np.asarray(_factored(matrix)[0])


def whitening(matrix: Floats) -> Floats:
    """Return an upper triangular U for which UU' is the inverse of such a matrix."""
    return np.asarray(engine.invert_upper(_factored(matrix), 1)[0])


def solve(matrices: Floats, rights: Floats, n_threads: int) -> Floats:
    """Return the X with AX = B for stacks of such matrices A, which it alters, and of any B."""
    return engine.solve(_add_jitter(matrices), np.ascontiguousarray(rights), n_threads)


def _factored(matrix: Floats) -> Floats:
    return engine.cholesky(_add_jitter(np.array([matrix], np.float64, order="C")), 1)[0]


def _add_jitter(stack: Floats) -> Floats:
    for matrix in stack:
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        diagonal += _JITTER * (diagonal.sum() / len(matrix) or 1.0)
    return stack


def weighted_quantiles(values: Floats, weights: Floats, shares: Any) -> Any:
    """Return the least value at which the cumulative weight reaches each share of the total."""
    order = np.argsort(values, kind="stable")
    ends = np.cumsum(weights[order])
    return values[order[np.searchsorted(ends, np.multiply(shares, ends[-1]))]].tolist()


def minimum_spanning_tree(
    count: int, lengths_from: Callable[[int], Floats]
) -> Iterator[tuple[int, int, float]]:
    """Yield the edges of a complete graph's minimum spanning tree and their lengths (Prim 1957).

    `lengths_from` gives the lengths from one node to all `count` of them.
    """
    nearest, parents = np.full(count, np.inf), np.zeros(count, np.intp)
    is_outside, last = np.ones(count, bool), 0
    for _ in range(count - 1):
        is_outside[last] = False
        lengths = lengths_from(last)
        parents[lengths < nearest] = last
        nearest = np.minimum(nearest, lengths)
        last = int(np.where(is_outside, nearest, np.inf).argmin())
        yield int(parents[last]), last, float(nearest[last])
