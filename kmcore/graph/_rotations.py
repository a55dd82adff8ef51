"""Two ways to read clusters from a spectral embedding without k-means, for `SpectralClustering`.

Both rotate the embedding until each cluster lies near one axis, and give a row the axis of its
largest coordinate.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._native import engine
from kmcore._numerics import matmul

# The alternation ends by itself within tens of rounds. This only bounds the work.
_MOST_ROUNDS = 100
# A direction with less than this share of the largest squared singular value is rounding.
_NEGLIGIBLE = 1e-14


def cluster_qr(embedding: Floats) -> Int32s:
    """Take the axes from the pivots of a QR factorization (Damle, Minden and Ying 2019)."""
    rest, pivots = embedding.copy(), []
    for _ in range(embedding.shape[1]):
        squares = (rest * rest).sum(axis=1)
        pivots.append(pivot := int(squares.argmax()))
        axis = rest[pivot] / np.sqrt(squares[pivot] or 1.0)
        rest -= (rest * axis).sum(axis=1)[:, None] * axis
    rotated = matmul(embedding, _nearest_orthogonal(embedding[pivots].T))
    return np.asarray(np.abs(rotated).argmax(axis=1), np.int32)


def discretize(embedding: Floats, weights: Array) -> Int32s:
    """Alternate between the best labels and the best rotation (Yu and Shi 2003)."""
    count = embedding.shape[1]
    rows = unit_rows(unit_rows(embedding.T).T)
    labels = cluster_qr(embedding)
    for _ in range(_MOST_ROUNDS):
        sums = np.array([np.bincount(labels, weights * column, count) for column in rows.T], float)
        last, labels = labels, matmul(rows, _nearest_orthogonal(sums)).argmax(1).astype(np.int32)
        if np.array_equal(labels, last):
            break
    return labels


def unit_rows(rows: Floats) -> Floats:
    """Return the rows at length 1, but for those of zeros."""
    lengths = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _nearest_orthogonal(matrix: Floats) -> Floats:
    """Return U V' of the singular value decomposition, without the singular values of zero."""
    squares, axes = engine.diagonalize(matmul(matrix.T, matrix))
    scales = 1 / np.sqrt(np.where(squares > _NEGLIGIBLE * squares[0], squares, np.inf))
    return matmul(matrix, matmul(axes.T * scales, axes))
