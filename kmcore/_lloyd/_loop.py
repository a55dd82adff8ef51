"""Lloyd's algorithm (Lloyd 1982): assign the rows, move the centers to the means, and repeat.

The loop decides from centers and totals alone, and sees the rows only through an `Assigner`.
The restart driver, breathing, bisecting k-means and k-means|| call it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from kmcore._data._units import cost_as_float

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Assigner
    from kmcore._data._totals import Totals
    from kmcore._progress import Progress

# Sees the iterations done, the centers and their last shift before each iteration. True stops.
Callback: TypeAlias = "Callable[[int, NDArray[np.float64], float], bool]"


class Outcome(NamedTuple):
    """Where a run ended. The assigner holds the labels for these centers."""

    centers: NDArray[np.float64]
    n_iter: int
    converged: bool
    n_empty: int


class Run(NamedTuple):
    """The end of one restart: the labels, and the exact cost that `MemoryDataset.inertia` reads."""

    outcome: Outcome
    labels: NDArray[np.int32] | Any  # As `DatasetAssigner.labels` gives them, so maybe None.
    cost: int


def lloyd(
    assigner: Assigner,
    centers: NDArray[np.float64],
    max_iter: int,
    tol: float,
    progress: Progress,
    callback: Callback | None = None,
) -> Outcome:
    """Move the centers to their clusters' means until they stop, or for `max_iter` iterations.

    They have stopped when their squared moves add up to at most `tol` times the rows' variance.
    The end depends on nothing but the centers and the iterations left, so a run can be resumed.
    """
    centers, totals = assign_and_relocate(assigner, centers)
    threshold = 0.0
    n_iter, converged, shift, cycle = 0, False, math.inf, _Cycle()
    while n_iter < max_iter and not converged:
        if callback and callback(n_iter, centers, shift):
            break
        update = totals.means(centers)
        if update.moved:
            if tol and n_iter == 0:  # The variance costs a pass, which centers at rest can spare.
                threshold = tol * _mean_variance(assigner, totals)
            centers, totals = assign_and_relocate(assigner, update.centers)
        n_iter, converged = n_iter + 1, update.shift <= threshold
        if update.shift == shift:
            converged |= cycle.ends_at(centers, max_iter - n_iter)
        shift = update.shift
        progress.advance(shift=shift)
    return Outcome(centers, n_iter, converged, len(totals.empty_clusters()))


class _Cycle:
    """Rounded means can send tied rows back and forth forever, with equal shifts."""

    def __init__(self) -> None:
        self._suspects: list[tuple[NDArray[np.float64], int]] = []

    def ends_at(self, centers: NDArray[np.float64], left: int) -> bool:
        """Tell whether these centers recur, and so would be the last after `left` iterations."""
        recurs = any(
            left % (then - left) == 0 and np.array_equal(centers, earlier)
            for earlier, then in self._suspects
        )
        self._suspects = [*self._suspects[-1:], (centers, left)]
        return recurs


def assign_and_relocate(
    assigner: Assigner, centers: NDArray[np.float64]
) -> tuple[NDArray[np.float64], Totals]:
    """Label the rows, moving the centers of empty clusters to the rows that are served worst.

    Each such move lowers the objective, so this ends: with no empty cluster, or with every row
    of positive weight on a center.
    """
    while True:
        totals = assigner.step(centers)
        empty = totals.empty_clusters()
        if len(empty) == 0 or len(points := assigner.farthest(len(empty)).points) == 0:
            return centers, totals
        centers = centers.copy()
        centers[empty[: len(points)]] = points


def _mean_variance(assigner: Assigner, totals: Totals) -> float:
    """Return the weighted variance of the columns, on average."""
    mean, weight = totals.pooled()
    return cost_as_float(assigner.cost(mean)) / weight / totals.sum_format.n_columns
