"""The rows and columns of a matrix as points in one space, for `SpectralCoclustering`.

The matrix holds the edges of a bipartite graph. Dividing each entry by the roots of its row's and
its column's sums makes its singular vectors those of the normalized cut (Dhillon 2001).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Floats, Mask
from kmcore._errors import warn_convergence
from kmcore._input import Csr, Data
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import matmul
from kmcore.graph._rotations import unit_rows
from kmcore.graph._singular_vectors import leading_eigenvectors

# The copies of a block that the solver holds, and of the points that k-means holds.
_BYTES_A_VALUE = 56


class BipartiteGraph:
    """A matrix without negative entries, with its row and column sums.

    With `regularizes`, each sum is raised by the mean sum before it divides the entries (Qin and
    Rohe 2013). Otherwise any few rows that keep to a few rare columns get a singular vector.
    """

    def __init__(self, data: Data, regularizes: bool, n_threads: int) -> None:
        self._regularizes, self._n_threads = regularizes, n_threads
        require_memory(_BYTES_A_VALUE * sum(data.shape), "A label for each row and column")
        self._matrix = matrix = _without_negatives(data)
        self._is_sparse = not isinstance(matrix, np.ndarray)
        sums: list[Any]
        if self._is_sparse:
            lengths = np.diff(matrix.indptr)
            row_of = np.repeat(np.arange(len(lengths)), lengths)
            sums = [
                np.bincount(ends, matrix.data, count)
                for ends, count in zip((row_of, matrix.indices), data.shape, strict=True)
            ]
        else:
            sums = [self._times(np.ones((data.shape[1 - side], 1)), side)[:, 0] for side in (0, 1)]
        if not sums[0].any():
            raise ValueError("Every entry of X is zero, so no row goes with any column.")
        self._sums = sums
        self._scales = [_inverse_roots(each, regularizes) for each in sums]
        if self._is_sparse:
            matrix.data *= self._scales[0][row_of] * self._scales[1][matrix.indices]
            self._sides = _as_rows(matrix), _as_rows(matrix.T.tocsr())
        else:
            matrix *= np.outer(*self._scales)

    @property
    def is_filled(self) -> Mask:
        """Which rows, and then which columns, have an entry above zero."""
        return np.concatenate(self._sums) > 0

    def embed(self, count: int, width: int, tolerance: float) -> Floats:
        """Return the points of the rows and then of the columns, in at most `count` dimensions."""
        shape, n_threads = self._matrix.shape, self._n_threads
        own, other = (0, 1) if shape[0] <= shape[1] else (1, 0)  # The shorter vectors are iterated.
        width = min(width, shape[own])
        require_memory(_BYTES_A_VALUE * sum(shape) * width, f"Finding {count:,} singular vectors")
        first = np.sqrt(self._sums[own] / self._sums[own].sum())[:, None]

        def times(block: Floats) -> Floats:
            images = self._times(self._times(block, other), own)
            if not self._regularizes:  # The first vector is then known, and tells nothing.
                images -= first * matmul(first.T, block, n_threads)
            return images

        squares, vectors, converged = leading_eigenvectors(
            times, shape[own], count, width, tolerance, n_threads
        )
        if not converged:
            warn_convergence(
                "The singular vectors did not converge, so the clusters may be imprecise. Raise "
                "n_svd_vecs."
            )
        if not len(squares):
            return np.zeros((sum(shape), 1))
        values = np.sqrt(squares)
        sides = {own: vectors, other: self._times(vectors, other) / values}
        points = np.concatenate([sides[0], sides[1]])
        if self._regularizes:
            # The singular values damp the vectors that only fit noise.
            return unit_rows(points * values)
        return np.asarray(points * np.concatenate(self._scales)[:, None])

    def _times(self, block: Floats, side: int) -> Floats:
        """Multiply by the matrix for side 0, and by its transpose for side 1."""
        if self._is_sparse:
            block = np.ascontiguousarray(block)
            return engine.multiply_sparse(self._sides[side], block, self._n_threads)
        if side == 0:
            return matmul(self._matrix, block, self._n_threads)
        return np.ascontiguousarray(matmul(block.T, self._matrix, self._n_threads).T)


def _without_negatives(data: Data) -> Any:
    """Return a float64 copy. As in scikit-learn, a dense matrix is shifted up as far as needed."""
    if not isinstance(data.values, Csr):
        require_memory(16 * data.shape[0] * data.shape[1], "The scaled matrix")
        matrix = np.array(data.values, np.float64, order="C")
        matrix -= min(matrix.min(), 0)
        return matrix
    if data.values.data.min(initial=0) < 0:
        raise ValueError(
            "Negative values in data passed to SpectralCoclustering: a sparse X must hold counts "
            "or weights. A dense one is shifted until it has none."
        )
    return data.values._replace(data=data.values.data.astype(np.float64)).to_scipy()


def _inverse_roots(sums: Floats, regularizes: bool) -> Floats:
    extra = sums.sum() / np.count_nonzero(sums) if regularizes else 0
    return np.asarray(1 / np.sqrt(np.where(sums > 0, sums + extra, np.inf)))


def _as_rows(matrix: Any) -> engine.Rows:
    indices, starts = np.asarray(matrix.indices, np.int32), np.asarray(matrix.indptr, np.int64)
    return engine.Rows(Csr(matrix.data, indices, starts, matrix.shape))
