"""Complete, average and Ward linkage by reciprocal nearest neighbors (Murtagh 1983).

src/methods/hierarchy/rounds.h has the algorithm. Its costs come from a matrix or, for Ward's
linkage, from the clusters' means. `AgglomerativeClustering` uses it.
"""

from __future__ import annotations

from typing import Protocol, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.hierarchy._tree import Merges

Slots: TypeAlias = Int64s


class Means(Protocol):
    """The means of clusters, each in the slot of its last row. Lists of slots ascend."""

    def nearest(self, live: Slots, slots: Slots, weights: Floats) -> tuple[Slots, Floats]:
        """Return the live slot that is cheapest to merge with each listed one, and the cost."""

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """Let slots absorb partners, which have left `live` and bring these shares of weight."""


def merge_by_matrix(space: engine.Space, weights: Floats, linkage: str) -> Merges:
    """Merge until one cluster is left, by Lance-Williams updates of half of a matrix."""
    n_rows = len(weights)
    require_memory(
        4 * n_rows * (n_rows - 1),
        f"Keeping the distances among {n_rows:,} rows for linkage={linkage!r} "
        "('ward' on vectors and 'single' keep none)",
    )
    rounds = engine.Rounds(weights)
    rounds.run_on_matrix(space, linkage)
    return Merges(rounds.pairs, rounds.heights)


def merge_by_means(means: Means, weights: Floats) -> Merges:
    """Merge until one cluster is left. The heights are the costs."""
    rounds = engine.Rounds(weights)
    while (stale := rounds.begin()) is not None:
        found = (
            means.nearest(rounds.live, stale, rounds.weights)
            if len(stale)
            else (stale, np.empty(0))
        )
        slots, partners, shares = rounds.pair(*found)
        if len(slots):
            means.merge(rounds.live, slots, partners, shares)
    return Merges(rounds.pairs, rounds.heights)
