"""Complete, average and Ward linkage by reciprocal nearest neighbors (Murtagh 1983).

In each round, the pairs of clusters that are each other's nearest merge. These linkages are
reducible: a union is never nearer to a third cluster than the nearer of its parts. So such pairs
may merge in any order, a cluster's neighbor holds until one of the two merges, and its old cost is
then a lower bound. `AgglomerativeClustering` uses it.
"""

from __future__ import annotations

from typing import Protocol, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.hierarchy._tree import Merges, concatenate

Slots: TypeAlias = Int64s

# Where many clusters have the same neighbor, each merge sends them all searching again. So a round
# gets only so many searches for each merge of the last, and at least enough for two tiles.
_SEARCHES_A_MERGE, _FEWEST_SEARCHES = 4, 16


class Clusters(Protocol):
    """Clusters under a linkage, each in the slot of its last row. Lists of slots ascend."""

    weights: Floats

    def nearest(self, live: Slots, slots: Slots) -> tuple[Slots, Floats]:
        """Return the live slot that is cheapest to merge with each listed one, and the cost."""

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """Let slots absorb partners, which have left `live` and bring these shares of weight."""


class LanceWilliams:
    """Average, complete or Ward's linkage, by Lance-Williams updates of half of a matrix."""

    def __init__(self, space: engine.Space, weights: Floats, linkage: str) -> None:
        n_rows = len(weights)
        require_memory(
            4 * n_rows * (n_rows - 1),
            f"Keeping the distances among {n_rows:,} rows for linkage={linkage!r} "
            "('ward' on vectors and 'single' keep none)",
        )
        self.matrix = engine.CondensedMatrix(space, weights if linkage == "ward" else None)
        self.weights, self.averages = weights, linkage == "average"

    def nearest(self, live: Slots, slots: Slots) -> tuple[Slots, Floats]:
        """See `Clusters`."""
        return self.matrix.nearest(live, slots)

    def merge(self, live: Slots, slots: Slots, partners: Slots, shares: Floats) -> None:
        """See `Clusters`."""
        absorbed, parts = np.full(len(self.weights), -1, np.int64), np.zeros(len(self.weights))
        absorbed[slots], parts[slots] = partners, shares
        self.matrix.merge(live, slots, absorbed, parts if self.averages else None)


def merge_reciprocal_neighbors(clusters: Clusters) -> Merges:
    """Merge until one cluster is left. The heights are the costs."""
    weights = clusters.weights
    n_rows = budget = len(weights)
    live, nearest = np.arange(n_rows, dtype=np.int64), np.zeros(n_rows, np.int64)
    costs, heights, known = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows, bool)
    rounds = []
    while len(live) > 1:
        stale = _cheapest(live[~known[live]], costs, budget)
        if len(stale):
            nearest[stale], costs[stale] = clusters.nearest(live, stale)
            known[stale] = True

        # Comparing costs, and not slots, finds reciprocal neighbors among ties too.
        ready = live[known[live] & (costs[live] <= costs[nearest[live]])]
        if not len(ready):
            budget *= 2
            continue
        pairs = np.sort(np.column_stack([ready, nearest[ready]]))
        chosen = np.flatnonzero(engine.disjoint_pairs(pairs, n_rows))
        chosen = chosen[np.argsort(pairs[chosen, 1])]
        partners, slots = pairs[chosen, 0], pairs[chosen, 1]

        # Rounding must not put a merge below its children.
        floor = np.maximum(heights[slots], heights[partners])
        heights[slots] = costs[slots] = np.maximum(costs[ready[chosen]], floor)
        rounds.append(Merges(pairs[chosen], heights[slots]))
        live = np.delete(live, np.searchsorted(live, partners))
        weights[slots] += weights[partners]
        clusters.merge(live, slots, partners, weights[partners] / weights[slots])

        changed = np.zeros(n_rows, bool)
        changed[pairs[chosen]] = True
        known &= ~(changed | changed[nearest])
        budget = max(_FEWEST_SEARCHES, _SEARCHES_A_MERGE * len(slots))
    return concatenate(rounds)


def _cheapest(slots: Slots, costs: Floats, count: int) -> Slots:
    """Return the slots of least cost, in order. np.argpartition would break ties by the CPU."""
    if len(slots) <= count:
        return slots
    own = costs[slots]
    limit = np.partition(own, count - 1)[count - 1]
    taken = own < limit
    taken[np.flatnonzero(own == limit)[: count - np.count_nonzero(taken)]] = True
    return np.compress(taken, slots)
