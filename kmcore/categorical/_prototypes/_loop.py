"""The loop of k-modes and k-prototypes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._progress import Progress
    from kmcore.categorical._prototypes._rows import Prototypes, Rows


class Run(NamedTuple):
    """The end of one start. `costs` are in scaled weights: at the start, and after each update."""

    prototypes: Prototypes
    labels: NDArray[np.int32]
    costs: list[float]
    converged: bool


def alternate(rows: Rows, prototypes: Prototypes, max_iter: int, bar: Progress) -> Run:
    """Move the prototypes, in place, and the rows in turn, until no row moves."""
    labels, distances = _assign_and_refill(rows, prototypes)
    costs = [rows.weights.total(distances)]
    is_stale = np.ones(len(prototypes.modes), np.uint8)
    while len(costs) <= max_iter and is_stale.any():
        rows.packed.update(*prototypes, labels, rows.weights.values, is_stale)
        previous = labels
        labels, distances = _assign_and_refill(rows, prototypes)
        costs.append(rows.weights.total(distances))
        moved = np.flatnonzero(labels != previous)
        is_stale[:] = 0
        is_stale[previous[moved]] = is_stale[labels[moved]] = 1
        bar.advance(cost=rows.weights.unscale(costs[-1]))
    return Run(prototypes, labels, costs, not is_stale.any())


def empty_clusters(labels: NDArray[np.int32], count: int) -> NDArray[np.intp]:
    """Return the clusters that have no row."""
    return np.flatnonzero(np.bincount(labels, minlength=count) == 0)


def _assign_and_refill(
    rows: Rows, prototypes: Prototypes
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Assign the rows, and move the prototypes that get none onto the farthest rows.

    A refill can empty another cluster. It also takes one distance to zero and raises none, so
    the rounds end.
    """
    while True:
        labels, distances = rows.packed.assign(*prototypes)
        empty = empty_clusters(labels, len(prototypes.modes))
        if not len(empty) or not distances.any():
            return labels, distances
        for cluster in empty:
            farthest = rows.first_highest(distances)
            if distances[farthest] == 0:
                break
            prototypes.modes[[cluster]], prototypes.means[[cluster]] = rows.take([farthest])
            np.minimum(distances, rows.distances_to(farthest), out=distances)
