"""The leading singular vectors of a matrix, for `SpectralCoclustering`.

The method is subspace iteration with a Chebyshev filter. The graph of documents and terms has short
paths between all its nodes, so the multigrid cycle of `_eigenvectors` costs more there than it
saves. All sums go through the engine, and so have the same bits on every machine.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kmcore._arrays import Floats
from kmcore._native import engine
from kmcore._numerics import matmul
from kmcore._sampling import Purpose, derive_key, uniform

# An eigenvalue below this share of the largest cannot be told from zero.
_NEGLIGIBLE = 1e-12
# The filter may favor the first vector by so much, or the Gram matrix would lose the last one. It
# need favor the last wanted vector only by the second number before convergence is checked again.
_MOST_GROWTH, _ENOUGH_GROWTH = 1e5, 5
_MOST_DEGREE, _MOST_PRODUCTS = 40, 2000
# Eigenvalues that are closer than this share count as one, whose vectors are all equally good.
_LEAST_GAP = 1e-3

Product = Callable[[Floats], Floats]


def leading_eigenvectors(
    times: Product, size: int, count: int, width: int, tolerance: float, n_threads: int
) -> tuple[Floats, Floats, bool]:
    """Return the largest eigenvalues, their vectors as columns, and whether those converged.

    `times` multiplies by a positive semidefinite matrix of `size` rows and of norm at most 1, such
    as A A'. A block of `width` vectors is iterated, of which `count` are returned, or fewer if the
    rank is less. `tolerance` bounds the sine of each one's angle with the block's limit.
    """
    noise = uniform(derive_key(0, Purpose.INITIAL_EIGENVECTOR), size * width)
    block, n_products = noise.reshape(size, width) - 0.5, 0
    while True:
        values, block, images = _rayleigh_ritz(block, times(block), n_threads)
        wanted = values[:count]
        if not len(wanted):
            return wanted, block, True
        # If vectors were dropped, the block has seen all that is not zero.
        cut = min(values[-1], (1 - _LEAST_GAP) * wanted[-1]) if len(values) == width else 0.0
        errors = np.sqrt(np.square(images[:, :count] - wanted * block[:, :count]).sum(axis=0))
        converged = bool((errors <= tolerance * (wanted - cut) + _NEGLIGIBLE).all())
        if converged or n_products >= _MOST_PRODUCTS:
            return wanted, np.ascontiguousarray(block[:, :count]), converged
        degree = _degree(values[0], wanted[-1], cut) if n_products else 1
        block = _filtered(times, block, images, cut, degree)
        n_products += degree


def _rayleigh_ritz(block: Floats, images: Floats, n_threads: int) -> tuple[Floats, Floats, Floats]:
    """Return the best eigenvalues in a block's span that are not zero, with vectors and images."""
    rows = np.ascontiguousarray(block.T)
    gram = matmul(rows, block, n_threads)
    scales = 1 / np.sqrt(gram.diagonal())
    squares, axes = engine.diagonalize(gram * np.outer(scales, scales))
    is_kept = squares > _NEGLIGIBLE * squares[0]
    basis = axes[is_kept] * scales / np.sqrt(squares[is_kept, None])
    small = matmul(matmul(basis, matmul(rows, images, n_threads)), basis.T)
    values, mixes = engine.diagonalize((small + small.T) / 2)
    count = np.count_nonzero(values > _NEGLIGIBLE)
    mixes = matmul(mixes, basis).T
    block, images = (matmul(each, mixes, n_threads)[:, :count] for each in (block, images))
    return values[:count], block, images


def _degree(first: float, last: float, cut: float) -> int:
    """Return the filter's degree, for the first and last wanted eigenvalues."""
    if cut == 0:
        return 1
    points = 2 * np.array([first, last]) / cut - 1
    before, growth = np.ones(2), points
    for degree in range(1, _MOST_DEGREE):
        if growth[1] >= _ENOUGH_GROWTH:
            return degree
        before, growth = growth, 2 * points * growth - before
        if growth[0] > _MOST_GROWTH:
            return degree
    return _MOST_DEGREE


def _filtered(times: Product, block: Floats, images: Floats, cut: float, degree: int) -> Floats:
    """Apply the Chebyshev polynomial that is small from 0 to `cut`, and grows fastest beyond."""
    if degree == 1:
        return np.ascontiguousarray(images)
    before, block = block, images * (2 / cut) - block
    for _ in range(degree - 1):
        after = times(block)
        after *= 4 / cut
        after -= 2 * block
        after -= before
        before, block = block, after
    return block
