"""The loop of fuzzy c-means (Bezdek 1981), with labels after Pedrycz and Waletzky (1997).

A row's pull on a center is its weight in that center's mean: its membership to the power m.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._lloyd import Callback
    from kmcore._native import engine
    from kmcore._progress import Progress

# Below this total, the pulls on a center or their products with rows may have underflowed.
_FAINT_MASS = 2.0**-300


class FuzzyRun(NamedTuple):
    """Where a run ended."""

    centers: NDArray[np.float64]
    n_iter: int
    converged: bool


def fuzzy_c_means(
    passes: engine.Fuzzy,
    centers: NDArray[np.float64],
    labelled: NDArray[np.intp],
    max_iter: int,
    threshold: float,
    progress: Progress,
    callback: Callback | None = None,
) -> FuzzyRun:
    """Move the centers until their squared moves add up to at most `threshold`.

    `labelled` lists the clusters that labels pull on.
    """
    shift = np.inf
    for n_iter in range(1, max_iter + 1):
        if callback and callback(n_iter - 1, centers, shift):
            return FuzzyRun(centers, n_iter - 1, False)
        moved = _next_centers(passes, centers, labelled)
        shift, centers = float(np.square(moved - centers).sum()), moved
        progress.advance(shift=shift)
        if shift <= threshold:
            return FuzzyRun(centers, n_iter, True)
    return FuzzyRun(centers, max_iter, False)


def _next_centers(
    passes: engine.Fuzzy, centers: NDArray[np.float64], labelled: NDArray[np.intp]
) -> NDArray[np.float64]:
    objective, inertia, masses, sums = passes.sums(centers)
    if objective == inertia == 0:  # Every row lies on a center, and means could only round away.
        return centers
    if masses.min() < _FAINT_MASS:
        # A large m, or one near 1, does this. A mean needs only the ratios of its pulls.
        shifts = passes.peaks(centers)
        shifts[np.isinf(shifts)] = shifts[labelled] = 0
        _, _, masses, sums = passes.sums(centers, shifts)
    moved: NDArray[np.float64] = centers.copy()
    np.divide(sums, masses[:, None], out=moved, where=masses[:, None] > 0)
    return moved
