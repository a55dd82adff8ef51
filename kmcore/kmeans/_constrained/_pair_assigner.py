"""The assignment step under pairs, groups and known labels.

Rows that no constraint touches take their nearest centers. The others are placed by the local
search of src/constrained/pair_search.h. A run opens with a penalty method, in which hard pairs
may break at a rising cost, and is then repaired by graph coloring.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s
from kmcore._data import Farthest, cost_as_float, largest_distinct
from kmcore._native import engine
from kmcore.kmeans._constrained._assigner import SearchAssigner, positive_weights

if TYPE_CHECKING:
    from kmcore.constraints._feasibility import Problem
    from kmcore.kmeans._constrained._nodes import Nodes

# While it warms up, a broken pair costs at most a cap. That starts at this share of a row's mean
# cost, and grows by this factor a step, for at most so many steps.
_FIRST_CAP = 1 / 16
_CAP_GROWTH = 1.5
_WARM_UP = 16

# Chains get so many steps an iteration, and so many more for each node and edge.
_CHAIN_STEPS = 200_000
_CHAIN_PASSES = 1 / 8

# In a graph with more nodes and edges than this, a run that has warmed up spreads a round of chains
# from all nodes over so many iterations. New conflicts and near misses are tried in each.
_LARGE_GRAPH = 2**16
_ROUND_PARTS = 4

# Free and single rows are copied out if they are at most this share. Else all rows are labelled.
_FEW_LONE_ROWS = 1 / 4


class PairAssigner(SearchAssigner):
    """Free rows take their nearest centers, and nodes the best labels that a local search finds.

    Feasible labels hardly move in a dense graph. So a run lets pairs break at a rising penalty,
    then repairs those still broken, and from then on takes only feasible improvements.

    With `demands`, the costs take dual potentials for them.
    """

    def __init__(
        self,
        nodes: Nodes,
        problem: Problem,
        algorithm: str,
        passes: int,
        demands: Int64s | None = None,
    ) -> None:
        source, graph = nodes.source, nodes.graph
        super().__init__(source, algorithm, passes)
        self._nodes, self._problem = nodes, problem
        self._labels = np.empty(len(graph.node_of), np.int32)
        # Each row finds its label in one array: those of the nodes, then those of the free rows.
        self._free = np.flatnonzero(graph.node_of < 0)
        self._sources = graph.node_of.astype(np.intp)
        self._sources[self._free] = len(graph.pins) + np.arange(len(self._free))
        self._placed_and_free = np.concatenate((graph.pins, np.zeros(len(self._free), np.int32)))
        self._pins, self._placed = graph.pins.copy(), self._placed_and_free[: len(graph.pins)]
        if demands is None:
            self._prepare_nearest(algorithm, passes)
        self._weights, factors = nodes.weights, None
        if demands is not None:
            self._weights = positive_weights(nodes.weights)
            factors = demands / self._weights
        self._costs = nodes.costs(problem.known.n_clusters, factors)
        edges = graph.edges._replace(strengths=source.in_engines_units(graph.edges.strengths))
        self._edges = edges
        self._search = engine.PairSearch(
            self._costs, *edges, self._weights, self._pins, self._placed
        )
        size = len(graph.pins) + len(edges.neighbors)
        self._chain_budget = _CHAIN_STEPS + int(_CHAIN_PASSES * size)
        self._round_parts = _ROUND_PARTS if size > _LARGE_GRAPH else 1
        self._offered: list[int] = []
        self._anchors: list[int] = []
        self._spent = np.zeros(len(graph.pins), bool)
        self.restart()

    def _prepare_nearest(self, algorithm: str, passes: int) -> None:
        """Leave the nearest centers to the assigners of plain k-means, which skip most rows."""
        source, means, n_threads = self._source, self._nodes.means, self._source.n_threads
        self._singles: Indices = self._nodes.singles.astype(np.intp)
        n_lone = len(self._singles) + len(self._free)
        if 0 < n_lone <= _FEW_LONE_ROWS * len(self._labels):
            lone = np.flatnonzero(self._nodes.graph.node_of < len(self._singles))
            self._native = engine.Assigner(source.subset(lone).rows, algorithm, passes, n_threads)
            self._singles, self._free = (lone.searchsorted(x) for x in (self._singles, self._free))
        self._of_means = (
            None if means is None else engine.Assigner(means, algorithm, passes, n_threads)
        )

    def restart(self, state: Int32s | None = None) -> None:
        super().restart()
        self._pins[:] = self._nodes.graph.pins
        self._anchors.clear()
        self._released: set[int] = set()
        self._offered.clear()
        self.warming = self._may_break = state is None
        self._warm_steps, self._cap = 0, 0.0
        if state is not None:
            self._placed[:] = state

    def state(self) -> Int32s:
        return self._placed.copy()

    def enforce(self) -> None:
        if self.warming:
            self.warming, self._centers = False, np.empty((0, 0))
            self._repair_pairs()

    def _repair_pairs(self) -> None:
        if self._may_break:
            self._may_break = False
            self._placed[:] = self._problem.coloring(self._placed)

    def penalty(self) -> float:
        return self._search.penalty()

    def work(self) -> int:
        return self._search.work

    def labels(self) -> Int32s:
        return self._labels

    def _assign(self, centers: Floats) -> None:
        nearest, n_singles = self._costs.nearest, len(self._singles)
        if n_singles or len(self._free):
            self._native.assign(centers)
            _gather(self._native.labels, self._singles, nearest[:n_singles])
            _gather(self._native.labels, self._free, self._placed_and_free[len(self._placed) :])
        if self._of_means is not None:
            self._of_means.assign(centers)
            nearest[n_singles:] = self._of_means.labels
        self._costs.set_centers(centers)
        self._update_anchors()
        self._move_nodes(centers)
        self.warming = self._may_break
        self._spread_labels()

    def _spread_labels(self) -> None:
        _gather(self._placed_and_free, self._sources, self._labels)

    def _move_nodes(self, centers: Floats) -> None:
        if self._may_break:
            self._warm_up(centers)
        if not self._may_break:
            self._search.improve(self._chain_budget, self._round_parts if self._warm_steps else 1)

    def _warm_up(self, centers: Floats) -> None:
        if self._warm_steps == 0:
            nearest = self._costs.nearest
            self._placed[: len(nearest)] = nearest
            self._spread_labels()
            cost = cost_as_float(self._source.cost(centers, self._labels))
            self._cap = _FIRST_CAP * cost / len(self._labels)
        self._may_break = self._search.relax(self._cap)
        self._cap *= _CAP_GROWTH
        self._warm_steps += 1
        if self._warm_steps >= _WARM_UP:
            self._repair_pairs()

    # A center placed on a node need not win it, against its pairs. So the node is anchored in the
    # empty cluster until others have joined it. Each is offered once, which ends the refilling.
    # Soft pairs may empty the cluster again, so a node is released only once a run.

    def farthest(self, count: int) -> Farthest:
        nodes, graph = self._nodes, self._nodes.graph
        sq_distances, fingerprints = self._distances_and_fingerprints()
        movable = (self._pins < 0) & (nodes.weights > 0) & ~self._spent
        singles = sq_distances[nodes.rows[nodes.of_rows < graph.n_singles]]
        # A group on its center may still share it with other rows.
        groups = np.maximum(nodes.group_sq_distances(self._centers, self._placed), math.ulp(0))
        firsts = nodes.rows[np.unique(nodes.of_rows, return_index=True)[1]][: graph.n_movable]
        sq_distances[nodes.rows] = 0
        sq_distances[firsts] = np.concatenate((singles, groups)) * movable[: graph.n_movable]
        rows = largest_distinct(sq_distances, fingerprints, count)
        points = self._source.rows.take(rows)
        self._offered = graph.node_of[rows].tolist()
        for place, node in enumerate(self._offered):
            if node >= 0:
                points[place] = nodes.point(node)
        centers = self._source.as_centers(points, self._centers[self._labels[rows]])
        return Farthest(centers, sq_distances[rows], fingerprints[rows])

    def _update_anchors(self) -> None:
        if self._totals is None or not (self._offered or self._anchors):
            return
        counts = self._totals.counts()
        if not self._offered:
            self._spent.fill(False)
            for node in self._anchors:
                is_joined = counts[self._placed[node]] > self._nodes.counts[node]
                if is_joined and node not in self._released:
                    self._pins[node] = -1
                    self._released.add(node)
            self._anchors = [node for node in self._anchors if self._pins[node] >= 0]
        for node, cluster in zip(self._offered, self._totals.empty_clusters(), strict=False):
            if node < 0:
                continue
            self._spent[node] = True
            self._anchors.append(node)
            if self._swap_into(node, cluster):
                self._pins[node] = cluster
        self._offered = []

    def _swap_into(self, node: int, cluster: int) -> bool:
        """Move a node to an empty cluster. Rows without weight make way, along a Kempe chain."""
        hard, placed = self._problem.hard, self._placed
        both, chain, seen = placed[node] + cluster, [node], {node}
        for member in chain:
            others = hard.neighbors[hard.starts[member] : hard.starts[member + 1]]
            fresh = set(others[placed[others] == both - placed[member]].tolist()) - seen
            seen |= fresh
            chain += fresh
        if (self._pins[chain] >= 0).any():
            return False
        placed[chain] = both - placed[chain]
        return True


def _gather(values: Int32s, places: Indices, out: Int32s) -> None:
    # In its default mode, `take` would write to a buffer first.
    values.take(places, out=out, mode="clip")
