"""Agglomerative clustering under hard pairs and labels (Davidson and Ravi 2005).

Rows that must be together merge first. After that, no merge joins rows that must be apart until no
other merge is left. That can be at more clusters than were asked for, although fewer are feasible.
Then the constrained rows are colored with that number of clusters, and the tree is built again
with all different colors apart.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._distances import Distances
from kmcore._input import Data
from kmcore._memory import require_memory
from kmcore._neighbors import NeighborIndex
from kmcore._precomputed import FORBIDDEN
from kmcore.constraints._hard import all_pairs, constrained_tree
from kmcore.hierarchy._tree import Merges, concatenate, cut_labels, linkage_matrix

if TYPE_CHECKING:
    from kmcore.constraints._hard import HardConstraints

# The share of a much lighter row could round to zero, and its forbidden distances with it.
_LIGHTEST = 1e-10
# Of each row, in the graph that colors the constrained ones.
_NEIGHBORS = 10

# Builds the unconstrained tree of weighted rows.
Merger = Callable[[Distances, Floats], Merges]


def constrained_merges(
    distances: Distances, weights: Floats, linkage: str, merge: Merger, hard: HardConstraints
) -> tuple[Merges, int]:
    """Return the merges, and the fewest clusters of a cut that breaks no constraint."""
    builder: _SpanningBuilder | _MatrixBuilder = (
        _SpanningBuilder(distances, hard)
        if linkage == "single"
        else _MatrixBuilder(distances, np.maximum(weights, _LIGHTEST), linkage, merge, hard)
    )
    merges = builder.merges(None)
    least = _fewest_clusters(merges, hard)
    if hard.n_clusters is not None and least > hard.n_clusters:
        merges = builder.merges(_colors(distances, hard, hard.n_clusters))
        least = _fewest_clusters(merges, hard)
    # The forbidden merges complete the tree, at a height that a plot can show.
    order = np.argsort(merges.heights, kind="stable")
    heights, n_allowed = merges.heights[order], len(order) + 1 - least
    heights[n_allowed:] = 2 * heights[:n_allowed].max(initial=0) or 1
    return Merges(merges.pairs[order], heights), least


def _colors(distances: Distances, hard: HardConstraints, n_clusters: int) -> Int32s:
    """Return a feasible cluster for each row that must be apart from another, and otherwise -1.

    The tree's own cut would be a poor guide, since it made any distant merge before a forbidden
    one. Spectral clustering weighs all the constraints at once.
    """
    from kmcore.graph import SpectralClustering
    from kmcore.graph._affinity import neighbor_graph

    hard.require_feasible()
    n_rows = len(hard.leaders)
    places, lengths = NeighborIndex.of(distances).nearest(min(_NEIGHBORS, n_rows - 1))
    graph = neighbor_graph(lengths, places, np.ones(n_rows))
    model = SpectralClustering(
        n_clusters, affinity="precomputed", random_state=0, n_threads=distances.n_threads
    )
    colors, rows = np.full(n_rows, -1, np.int32), hard.apart.ravel()
    colors[rows] = model.fit(graph, **hard.arguments()).labels_[rows]
    return colors


def _fewest_clusters(merges: Merges, hard: HardConstraints) -> int:
    tree = linkage_matrix(merges)
    counts = range(1, len(tree) + 2)
    return 1 + bisect.bisect_left(counts, True, key=lambda k: hard.allows(cut_labels(tree, k)))


class _SpanningBuilder:
    """Single linkage along the edges of the minimum spanning tree, in linear memory."""

    def __init__(self, distances: Distances, hard: HardConstraints) -> None:
        self._hard, tree = hard, NeighborIndex.of(distances).spanning_tree()
        together = hard.together()
        self._edges = concatenate([Merges(together, np.zeros(len(together))), Merges(*tree[:2])])

    def merges(self, colors: Int32s | None) -> Merges:
        """Return the tree that keeps the cannot-links, or else different colors, apart."""
        pairs, heights, apart = self._edges.pairs, self._edges.heights, self._hard.apart
        if colors is not None:
            # Parts of one color need not share an edge. They get one that is taken first, but
            # counts as the longest.
            rows = np.flatnonzero(colors >= 0)
            firsts = np.full(colors.max() + 1, len(colors))
            np.minimum.at(firsts, colors[rows], rows)
            pairs = np.concatenate([np.column_stack([firsts[colors[rows]], rows]), pairs])
            heights = np.append(np.full(len(rows), heights.max()), heights)
            apart = all_pairs(firsts[firsts < len(colors)])
        return Merges(*constrained_tree(pairs, heights, len(self._hard.leaders), apart))


class _MatrixBuilder:
    """The other linkages, from the matrix of distances among the groups that must be together."""

    def __init__(
        self, rows: Distances, weights: Floats, linkage: str, merge: Merger, hard: HardConstraints
    ) -> None:
        n_rows = len(weights)
        require_memory(
            20 * n_rows**2,
            f"Keeping the distances among {n_rows:,} rows for constraints (linkage='single', "
            "SpectralClustering and ConstrainedKMeans keep none)",
        )
        self._hard, self._merge, self._n_threads = hard, merge, rows.n_threads
        self._leaders, self._group_of = np.unique(hard.leaders, return_inverse=True)
        self._weights = np.bincount(self._group_of, weights).astype(float)
        matrix = rows.matrix(np.arange(n_rows, dtype=np.int64))
        shares = weights / self._weights[self._group_of]
        self._matrix = _among_groups(matrix, hard.leaders, shares, linkage)

    def merges(self, colors: Int32s | None) -> Merges:
        """Return the tree that keeps the cannot-links, and any different colors, apart."""
        matrix, (one, other) = self._matrix, self._group_of[self._hard.apart].T
        matrix[one, other] = matrix[other, one] = FORBIDDEN
        if colors is not None:
            own = colors[self._leaders]
            matrix[(own[:, None] != own) & (own[:, None] >= 0) & (own >= 0)] = FORBIDDEN
        largest = float(matrix.max(where=matrix < FORBIDDEN, initial=0))
        data = Data(matrix, matrix.dtype, matrix.shape, None, largest, np.inf)
        merges = self._merge(Distances(data, "precomputed", self._n_threads), self._weights)
        together = self._hard.together()
        first = Merges(together, np.zeros(len(together)))
        return concatenate([first, Merges(self._leaders[merges.pairs], merges.heights)])


def _among_groups(matrix: Floats, leaders: Int64s, shares: Floats, linkage: str) -> Floats:
    """Return the greatest or mean distances among groups, or those of their means."""
    is_leader = leaders == np.arange(len(leaders))
    np.fill_diagonal(matrix, 0)
    with np.errstate(over="ignore", under="ignore"):
        if linkage == "ward":
            np.minimum(matrix * matrix, FORBIDDEN, out=matrix)
        for lines in matrix, matrix.T:
            if linkage != "complete":
                np.multiply(lines, shares[:, None], out=lines)
            combine = np.maximum if linkage == "complete" else np.add
            for row in np.flatnonzero(~is_leader):
                combine(lines[leaders[row]], lines[row], out=lines[leaders[row]])
    matrix = matrix[np.ix_(is_leader, is_leader)]
    if linkage == "ward":
        # A mean squared distance exceeds that of the means by both groups' variances.
        variances = matrix.diagonal() / 2
        matrix -= variances[:, None]
        matrix -= variances
        np.sqrt(np.maximum(matrix, 0, out=matrix), out=matrix)
    np.fill_diagonal(matrix, 0)
    return np.asarray(matrix)
