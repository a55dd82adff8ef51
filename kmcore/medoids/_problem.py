"""A k-medoids problem (distances, weights and k) and a solution of it.

Every search in this package takes a `Problem` and returns a `Solution`. The problem also decides
whether storing the matrix of distances pays.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._memory import can_spare, require_memory
from kmcore._native import engine

if TYPE_CHECKING:
    from kmcore._distances import Distances

# A matrix this small stays in the processor's cache, where reading beats any computing.
_CACHED_BYTES = 2**25
# An entry of a larger one takes about so many cycles in page faults, and so many in each pass.
_WRITE_CYCLES, _READ_CYCLES = 10, 1
# The limit where the size of the memory is unknown.
_MOST_STORED_BYTES = 2**34


class Solution(NamedTuple):
    """Medoids, each row's nearest and its distance, and the weighted sum of those."""

    medoids: Int64s
    labels: Int32s
    distances: Floats
    loss: float
    n_iter: int
    converged: bool


class Problem:
    """Rows that medoids must serve.

    Attributes
    ----------
    weights : ndarray
        Small enough that no weighted sum of distances overflows.
    eligible : ndarray of bool
        The rows that may become medoids: those with a weight and, for the cosine, a direction.
    strips : ndarray or None
        The distances that another search of these rows has stored, from `engine.Pam.stored`.
    """

    def __init__(
        self, distances: Distances, weights: Floats, n_clusters: int, strips: Floats | None = None
    ) -> None:
        self.strips = strips
        self.distances, self.weights, self.n_clusters = distances, weights, n_clusters
        self.n_rows, self.n_threads = len(weights), distances.n_threads
        self.eligible = weights > 0
        if distances.is_zero is not None:
            self.eligible &= ~distances.is_zero
        self.n_eligible = int(np.count_nonzero(self.eligible))

    def require_room(self, store_distances: bool | None) -> int:
        """Refuse a search of all rows that cannot fit. Return its bytes, without the matrix."""
        n_rows = self.n_rows
        need = n_rows * (8 * self.n_clusters + 128)
        require_memory(need, f"Swapping {self.n_clusters} medoids among {n_rows} rows")
        if store_distances:
            require_memory(
                need + 8 * n_rows**2,
                f"Keeping all distances among {n_rows} rows (store_distances=True)",
            )
        return need

    def new_pam(self, store_distances: bool | None, passes: int) -> engine.Pam:
        """Return a search with no medoid yet. None stores if so many passes would repay it."""
        source = self.distances.space or self.distances.matrix
        need, matrix = self.require_room(store_distances), 8 * self.n_rows**2
        if store_distances is None:
            store_distances = self._storing_pays(matrix, passes) and can_spare(need + matrix)
        return engine.Pam(
            source,
            self.weights,
            self.eligible,
            self.n_clusters,
            store_distances,
            self.n_threads,
            self.strips,
        )

    def loss(self, distances: Floats) -> float:
        """Return the weighted sum of the rows' distances."""
        return weighted_sum(distances, self.weights)

    def solution(self, pam: engine.Pam, n_iter: int, converged: bool) -> Solution:
        """Return a copy of where a search stands."""
        labels, distances = pam.clients["nearest_slot"].copy(), pam.clients["nearest"].copy()
        loss = self.loss(distances)
        return Solution(pam.medoids.copy(), labels, distances, loss, n_iter, converged)

    def solution_at(self, medoids: Int64s, n_iter: int, converged: bool) -> Solution:
        """Return what these medoids give."""
        labels, distances = self.distances.nearest(medoids)
        return Solution(medoids, labels, distances, self.loss(distances), n_iter, converged)

    def empty_clusters(self, solution: Solution) -> Indices:
        """Return the medoids that are nearest to no eligible row."""
        sizes = np.bincount(solution.labels[self.eligible], minlength=self.n_clusters)
        return np.flatnonzero(sizes == 0)

    def _storing_pays(self, n_bytes: int, passes: int) -> bool:
        space = self.distances.space
        is_costly = space is None or (
            (passes - 1) * space.cycles > _WRITE_CYCLES + passes * _READ_CYCLES
        )
        return n_bytes <= (_MOST_STORED_BYTES if is_costly else _CACHED_BYTES)


def weighted_sum(distances: Floats, weights: Floats) -> float:
    """Return the sum of the products, rounded once, and so the same in any order."""
    with np.errstate(under="ignore"):
        products = weights * distances
    try:
        return math.fsum(products.data)
    except OverflowError:  # Several rows are served across forbidden pairs.
        return math.inf
