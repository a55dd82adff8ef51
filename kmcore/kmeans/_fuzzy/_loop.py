"""The loop of fuzzy c-means (Bezdek 1981), with labels after Pedrycz and Waletzky (1997).

It alternates memberships u and centers, which are means under the weights u**m. One native pass
(src/kmeans/fuzzy_cmeans.c) gives both. `FuzzyCMeans.fit` runs it once for each restart.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices
from kmcore._native import engine

if TYPE_CHECKING:
    from kmcore._lloyd import Callback
    from kmcore._progress import Progress

# Below this total, the weights u**m of a center or their products with rows may have underflowed.
_TINY_WEIGHT = 2.0**-300


class FuzzyRun(NamedTuple):
    """Where a run ended."""

    centers: Floats
    n_iter: int
    converged: bool


def fuzzy_c_means(
    passes: engine.Fuzzy,
    centers: Floats,
    labelled: Indices,
    is_cosine: bool,
    max_iter: int,
    threshold: float,
    progress: Progress,
    callback: Callback | None = None,
) -> FuzzyRun:
    """Move the centers until their squared moves add up to at most `threshold`.

    `labelled` lists the clusters that have labelled rows. Under the cosine metric the best center
    is the direction of the mean, as in spherical k-means.
    """
    shift = np.inf
    for n_iter in range(1, max_iter + 1):
        if callback and callback(n_iter - 1, centers, shift):
            return FuzzyRun(centers, n_iter - 1, False)
        moved = _next_centers(passes, centers, labelled)
        if is_cosine:
            moved, is_zero = engine.unit_rows(engine.Rows(moved), np.float64, 1)
            moved[is_zero] = centers[is_zero]
        shift, centers = float(np.square(moved - centers).sum()), moved
        progress.advance(shift=shift)
        if shift <= threshold:
            return FuzzyRun(centers, n_iter, True)
    return FuzzyRun(centers, max_iter, False)


def _next_centers(passes: engine.Fuzzy, centers: Floats, labelled: Indices) -> Floats:
    objective, inertia, weights, sums = passes.sums(centers)
    if objective == inertia == 0:  # Every row lies on a center, and means could only round away.
        return centers
    if weights.min() < _TINY_WEIGHT:
        # A large m, or one near 1, does this. A mean needs only the ratios of its weights.
        shifts = passes.peaks(centers)
        shifts[np.isinf(shifts)] = shifts[labelled] = 0
        _, _, weights, sums = passes.sums(centers, shifts)
    moved: Floats = centers.copy()
    np.divide(sums, weights[:, None], out=moved, where=weights[:, None] > 0)
    return moved
