"""The one loop of Lloyd's algorithm. It decides from centers and totals alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._lloyd._source import cost_as_float

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._lloyd._shards import Shard
    from kmcore._lloyd._totals import Totals
    from kmcore._progress import Progress


class Outcome(NamedTuple):
    """Where a run ended. The shard holds the labels for these centers."""

    centers: NDArray[np.float64]
    n_iter: int
    converged: bool
    n_empty: int


class Run(NamedTuple):
    """The end of one start: the labels, and the exact cost that `Source.inertia` reads."""

    outcome: Outcome
    labels: NDArray[np.int32]
    cost: int


def lloyd(
    shard: Shard, centers: NDArray[np.float64], max_iter: int, tol: float, progress: Progress
) -> Outcome:
    """Move the centers to their clusters' means until they stop, or for `max_iter` iterations.

    They have stopped when their squared moves add up to at most `tol` times the rows' variance.
    """
    centers, totals = settle(shard, centers)
    threshold = tol and tol * _mean_variance(shard, totals)
    n_iter, converged, last_shift = 0, False, 0.0
    suspects: list[NDArray[np.float64]] = []
    while n_iter < max_iter and not converged:
        update = totals.means(centers)
        if update.moved:
            centers, totals = settle(shard, update.centers)
        n_iter, converged = n_iter + 1, update.shift <= threshold
        if update.shift == last_shift:  # Rounded means can send tied rows back and forth forever.
            converged |= any(np.array_equal(centers, earlier) for earlier in suspects)
            suspects = [*suspects[-1:], centers]
        last_shift = update.shift
        progress.advance(shift=update.shift)
    return Outcome(centers, n_iter, converged, len(totals.empty_clusters()))


def settle(shard: Shard, centers: NDArray[np.float64]) -> tuple[NDArray[np.float64], Totals]:
    """Label the rows, moving the centers of empty clusters to the rows that are served worst.

    Each such move lowers the objective, so this ends: with no empty cluster, or with every row
    of positive weight on a center.
    """
    while True:
        totals = shard.step(centers)
        empty = totals.empty_clusters()
        if len(empty) == 0 or len(points := shard.farthest(len(empty)).points) == 0:
            return centers, totals
        centers = centers.copy()
        centers[empty[: len(points)]] = points


def _mean_variance(shard: Shard, totals: Totals) -> float:
    """Return the weighted variance of the columns, on average."""
    mean, weight = totals.pooled()
    return cost_as_float(shard.cost(mean)) / weight / totals.tally.n_columns
