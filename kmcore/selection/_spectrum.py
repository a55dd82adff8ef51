"""The variances along the principal axes, with the same bits on every machine.

The eigenvalues come from Householder tridiagonalization and Sturm bisection (Golub and Van Loan,
Matrix Computations, chapter 8). The gap statistic uses them. LAPACK's depend on its instruction set
and threads, so this uses elementwise operations and the engine's product alone. The engine's Jacobi
solver also finds eigenvectors, and is meant for small matrices: with hundreds of columns it is
several times slower.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Floats
from kmcore._memory import require_memory
from kmcore._numerics import matmul

# Eigenvalues are found to one part in two to this power of their sum.
_HALVINGS = 50

# A column below the diagonal whose squares add up to less than this is zero already.
_NEGLIGIBLE = 1e-40


def principal_variances(offsets: Floats, n_threads: int) -> Floats:
    """Return the eigenvalues of ``offsets.T @ offsets`` that are not zero, largest first."""
    tall = offsets if offsets.shape[0] >= offsets.shape[1] else offsets.T
    require_memory(24 * tall.shape[1] ** 2 + 16 * tall.size, "Finding the principal axes")
    products = matmul(tall.T, tall, n_threads)
    if (total := math.fsum(products.diagonal())) == 0:
        return np.empty(0)
    with np.errstate(under="ignore"):
        shares = _bisect(*_tridiagonal(products / total))
    return total * shares[shares > 0]


def _tridiagonal(matrix: Floats) -> tuple[Floats, Floats]:
    """Apply Householder's reflections in place. Return the diagonal, and the squares before it."""
    squares = np.zeros(len(matrix))
    for at in range(1, len(matrix)):
        normal, rest = matrix[at - 1, at:].copy(), matrix[at:, at:]
        squares[at] = math.fsum(normal * normal)
        if squares[at] > _NEGLIGIBLE:
            normal[0] += math.copysign(math.sqrt(squares[at]), normal[0])
            normal /= math.sqrt(math.fsum(normal * normal) / 2)
            image = (rest * normal[:, None]).sum(axis=0)
            image -= math.fsum(image * normal) / 2 * normal
            rest -= normal[:, None] * image
            rest -= image[:, None] * normal
    return matrix.diagonal(), squares


def _bisect(diagonal: Floats, squares: Floats) -> Floats:
    """Return the eigenvalues, which lie from 0 to 1, rounded down and largest first.

    As many lie below a point as the matrix less that point has negative pivots (Sylvester).
    """
    ranks, low = np.arange(len(diagonal))[::-1], np.zeros(len(diagonal))
    for halving in range(1, _HALVINGS + 1):
        middle = low + math.ldexp(1, -halving)
        pivots, below = np.ones_like(low), np.zeros_like(ranks)
        for entry, square in zip(diagonal, squares, strict=True):
            pivots = entry - middle - square / pivots
            pivots[pivots == 0] = _NEGLIGIBLE
            below += pivots < 0
        low = np.where(below <= ranks, middle, low)
    return low
