"""Hartigan's method (1975): moves of single rows that gain once both means have followed.

Lloyd's loop ignores how a move shifts the means, so such moves can improve its fixed points.
`_breathing` uses them where clusters have few rows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset

# A row is tried in so many other clusters.
_CANDIDATES = 2

# A move must gain this share of the row's cost, which rounded centers cannot account for.
_CLEAR_GAIN = 1e-6


def move_rows(source: MemoryDataset, centers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Return the centers after some gainful moves, or None. They must be their clusters' means.

    No cluster takes part in two moves, so the gains add up.
    """
    ranked, sq_distances = engine.nearest(
        source.rows, centers, min(1 + _CANDIDATES, len(centers)), source.n_threads
    )
    weights = np.ones(len(ranked)) if source.weights is None else source.weights
    totals = np.bincount(ranked[:, 0], weights, len(centers)).astype(float)
    if source.metric == "cosine":  # A cluster then acts by the length of its sum.
        totals -= np.bincount(ranked[:, 0], weights * sq_distances[:, 0], len(centers)) / 2
    # A row takes weight from its own cluster and brings it to another.
    shifts = weights[:, None] * np.where(np.arange(ranked.shape[1]) == 0, -1.0, 1.0)
    costs = _marginal_costs(totals[ranked], shifts, sq_distances, source.metric)
    gains = weights[:, None] * (costs[:, :1] * (1 - _CLEAR_GAIN) - costs[:, 1:])
    rows, ranks = np.nonzero(gains > 0)
    if len(rows) == 0:
        return None
    order = np.argsort(-gains[rows, ranks], kind="stable")[: 4 * len(centers)]
    rows, ranks = rows[order], ranks[order] + 1
    pairs = zip(ranked[rows, 0].tolist(), ranked[rows, ranks].tolist(), strict=True)
    kept = [place for place, _ in greedy_matching(pairs)]
    rows, ranks = np.tile(rows[kept], 2), np.concatenate((0 * ranks[kept], ranks[kept]))
    clusters, moved = ranked[rows, ranks], centers.copy()
    shifted = shifts[rows, ranks, None] * source.rows.take(rows.astype(np.int64))
    sums = totals[clusters, None] * centers[clusters] + shifted
    is_cosine = source.metric == "cosine"
    moved[clusters] = (
        sums if is_cosine else sums / (totals[clusters] + shifts[rows, ranks])[:, None]
    )
    return source.as_centers(moved, centers)


def greedy_matching(pairs: Iterable[Sequence[int]]) -> Iterator[tuple[int, Sequence[int]]]:
    """Yield each pair of two clusters that no earlier yielded pair touches, with its place."""
    busy: set[int] = set()
    for place, pair in enumerate(pairs):
        if pair[0] != pair[1] and busy.isdisjoint(pair):
            busy.update(pair)
            yield place, pair


def _marginal_costs(
    totals: NDArray[np.float64],
    shifts: NDArray[np.float64],
    sq_distances: NDArray[np.float64],
    metric: str,
) -> NDArray[np.float64]:
    """Return what a unit of each row's weight costs in a cluster; NaN if it cannot leave."""
    after = totals + shifts
    divisor = after
    if metric == "cosine":
        divisor = (
            after + np.sqrt(np.maximum(after * after - totals * shifts * sq_distances, 0))
        ) / 2
    is_safe = (divisor > 1e-9 * totals) & (totals > 0)
    costs: NDArray[np.float64] = np.divide(
        totals * sq_distances, divisor, np.full(after.shape, np.nan), where=is_safe
    )
    return costs
