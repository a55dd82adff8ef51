"""The assignment step under several capacities, allowed clusters or a radius.

It gives `TrackingSearch` the distances as costs. While the centers still move far, the labels
only nearly fit, which is cheap. From then on they meet every hard constraint, and never get worse.
The radius alone is soft until all rows lie within it, and `_solver` checks it at the end.

On many rows this is also the fastest way to meet one capacity, so `_solver` tries it there first.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import Dataset, Farthest, Initialization, MemoryDataset, Totals, cost_as_float
from kmcore._data._totals import Update
from kmcore._lloyd import n_stored_values
from kmcore._native import engine
from kmcore.constraints._allowed import Bits, unpacked
from kmcore.constraints._assignment import NARROW, is_large
from kmcore.kmeans._constrained._assigner import SearchAssigner, positive_weights
from kmcore.kmeans._constrained._radius import excesses, pull_centers
from kmcore.kmeans._constrained._size_assigners import Refills
from kmcore.kmeans._constrained._tracking_search import TrackingSearch

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore._lloyd import Initializations
    from kmcore.constraints._feasibility import Problem

# The warm-up ends when the centers' mean squared move has been this share of the rows' mean squared
# distance for so many steps, or after so many in all. The steps of a large problem are noisier.
_WARM_UP, _LARGE_WARM_UP = (1e-4, 1, 64), (3e-5, 3, 128)

# The mean squared distance costs a pass over the rows, so it is measured only at these steps.
_SPREAD_STEPS = 1, 4, 16, 64

# The blocks of the rows are kept if they have at most so many values.
_FEW_VALUES = 2**20

# A shortcut needs so many nodes for each cluster, and at most so many ends of edges for each node.
_NODES_A_CLUSTER, _ENDS_A_NODE = 64, 1
# Where no cluster is barred and another search can take over, fewer candidates do as well.
_SHORTCUT_CANDIDATES = 3

# Beyond this gap, the labels of a large problem get the search with more candidates.
WIDE_GAP = 0.02

# Beyond the radius, a row of any weight counts as so many of mean weight, from this share of it on.
_OUTSIDE_WEIGHT, _OUTSIDE_FROM = 100, 0.9

# What a move of the centers within a radius counts as, in steps for each cluster.
_PULL_STEPS = 20_000

# Centers are matched to allowed clusters by up to so many rows for each.
_MATCHING_ROWS = 64


class _CoveringTotals(Totals):
    """Totals whose next centers keep the rows within a radius."""

    rows: tuple[MemoryDataset, Int32s]
    sq_radius: float

    def means(self, previous: Floats) -> Update:
        means = super().means(previous).centers
        centers = pull_centers(*self.rows, means, previous, self.sq_radius)
        shift = math.fsum(np.square(centers - previous).ravel())
        return Update(centers=centers, shift=shift, moved=not np.array_equal(centers, previous))


class _Distances(NamedTuple):
    """The rows' costs for these centers. Beyond the radius they grow at the `outside` rate."""

    source: MemoryDataset
    weights: Floats | None
    block: Callable[[int], tuple[engine.Rows, Floats]]
    centers: Floats
    sq_radius: float | None
    outside: float

    def of_block(self, at: int) -> tuple[Floats, Floats]:
        rows, weights = self.block(at)
        halves = engine.distance_matrix(
            rows, self.centers, False, np.float64, self.source.n_threads
        )
        if self.sq_radius is None:
            return halves, 2 * weights
        return self._with_radius(2 * halves, weights[:, None]), np.ones(len(weights))

    def of_labels(self, labels: Int32s) -> Floats:
        own = engine.distances_to(self.source.rows, self.centers, labels, self.source.n_threads)
        if self.sq_radius is not None:
            return self._with_radius(own, 1.0 if self.weights is None else self.weights)
        if self.weights is not None:
            own *= self.weights
        return own

    def _with_radius(self, sq_distances: Floats, weights: Floats | float) -> Floats:
        assert self.sq_radius is not None
        extra = self.outside * np.maximum(
            sq_distances - _OUTSIDE_FROM * self.sq_radius, math.ulp(0)
        )
        return sq_distances * weights + np.where(sq_distances > self.sq_radius, extra, 0)


def _block(
    source: MemoryDataset, weights: Floats | None, blocks: list[Indices], at: int
) -> tuple[engine.Rows, Floats]:
    rows = blocks[at]
    return source.subset(rows).rows, np.ones(len(rows)) if weights is None else weights[rows]


def has_shortcut(problem: Problem) -> bool:
    """Tell whether a `GeneralAssigner` is worth a try where a `PackingAssigner` would do."""
    count, n_clusters = len(problem.graph.pins), problem.known.n_clusters
    return (
        problem.needs_packing
        and not problem.is_general
        and is_large(count, n_clusters)
        and count >= _NODES_A_CLUSTER * n_clusters
        and len(problem.graph.edges.neighbors) <= _ENDS_A_NODE * count
    )


class GeneralAssigner(SearchAssigner):
    """All rows are nodes. The first labels that must fit get so many `rounds` of search.

    Without rounds, and where a `PackingAssigner` would do, it gives up if quick labels are poor.
    """

    def __init__(self, source: MemoryDataset, problem: Problem, rounds: int = 0) -> None:
        super().__init__(source, "lloyd", 1)
        known, graph = problem.known, problem.graph
        self._problem, self._sq_radius, self._rounds = problem, known.sq_radius, rounds
        self._is_complete = problem.is_general or rounds > 0
        edges = graph.edges._replace(strengths=source.in_engines_units(graph.edges.strengths))
        narrow = NARROW if self._is_complete else _SHORTCUT_CANDIDATES
        self._search = TrackingSearch(
            graph, edges, known.capacities, problem.allowed, known.n_clusters, narrow
        )
        weights = np.ones(1) if source.weights is None else source.weights
        # A row without weight should still prefer near centers.
        self._weights = None if (weights == 1).all() else positive_weights(weights)
        block = functools.partial(_block, source, self._weights, self._search.blocks)
        self._block = functools.cache(block) if n_stored_values(source) <= _FEW_VALUES else block
        self._mean_weight = math.fsum(weights.tolist()) / len(weights) or 1.0
        self._labels, self._pulls = np.empty(source.n_rows, np.int32), 0
        self._refills = Refills(source, np.flatnonzero(graph.node_of >= graph.n_movable))
        self.restart()

    def restart(self, state: Int32s | None = None) -> None:
        super().restart()
        self._search.restart()
        self.has_given_up, self._n_calm, self._spread = False, 0, 0.0
        self._fitting = None if state is None else state.copy()
        self.warming, self._steps = state is None and not self._search.is_separable, 0

    def state(self) -> Int32s:
        return self._search.labels.copy()

    def enforce(self) -> None:
        if self.warming:
            self.warming, self._centers = False, np.empty((0, 0))

    def penalty(self) -> float:
        return self._search.penalty()

    def gap(self) -> float:
        return self._search.gap

    def work(self) -> int:
        return self._search.work + _PULL_STEPS * self._pulls

    def labels(self) -> Int32s:
        return self._labels

    def step(self, centers: Floats) -> Totals:
        totals = super().step(centers)
        if self._sq_radius is None:
            return totals
        covering = _CoveringTotals(*totals)
        covering.rows, covering.sq_radius = (self._source, self._labels), self._sq_radius
        self._pulls += len(centers)
        return covering

    def farthest(self, count: int) -> Farthest:
        own, fingerprints = self._distances_and_fingerprints()
        if (bits := self._problem.known.allowed) is not None and self._totals is not None:
            first = self._totals.empty_clusters()[0]
            may_join = (bits[:, first // 8] >> first % 8) & 1
            own *= may_join if may_join.any() else 1
        self._search.note_leap()
        return self._refills.offer(own, fingerprints, count)

    def _assign(self, centers: Floats) -> None:
        self._refills.note_step()
        search, node_of, start = self._search, self._problem.graph.node_of, self._fitting
        self.warming = self.warming and not self._has_settled(centers)
        is_covered = (
            start is not None
            and not excesses(self._source, centers, start[node_of], self._sq_radius).any()
        )
        outside = math.inf if is_covered else _OUTSIDE_WEIGHT * self._mean_weight
        costs = _Distances(
            self._source, self._weights, self._block, centers, self._sq_radius, outside
        )
        if self.warming:
            (search.track if search.is_large else search.relax)(costs)
        else:
            self._solve(costs, start)
        self._labels[:] = search.of_rows(search.labels)
        self._steps += 1

    def _solve(self, costs: _Distances, start: Int32s | None) -> None:
        search, rounds, is_first = self._search, self._rounds, start is None
        if not self._is_complete:
            self.has_given_up = not search.solve_quickly(costs, start, False) and is_first
        else:
            if search.is_large and not rounds:
                search.solve_quickly(costs, start, is_first)
                start = start if search.gap == math.inf else self.state()
            needs_more = rounds or search.gap > WIDE_GAP
            if needs_more and not search.solve(costs, start, rounds, not is_first):
                search.solve(costs, self._problem.packing(None), rounds)
        self._fitting, self._rounds = None if self.has_given_up else self.state(), 0

    def _has_settled(self, centers: Floats) -> bool:
        if self._steps == 0:
            return False
        share, n_calm, n_steps = _LARGE_WARM_UP if self._search.is_large else _WARM_UP
        shift = math.fsum(np.square(centers - self._centers).ravel().tolist()) / len(centers)
        if self._steps in _SPREAD_STEPS:
            self._spread = cost_as_float(self.cost()) / (self._mean_weight * len(self._labels))
        self._n_calm = self._n_calm + 1 if shift <= share * self._spread else 0
        return self._n_calm >= n_calm or self._steps >= n_steps


class MatchedInitializations:
    """Deals drawn centers to the `clusters` so that most rows may join their nearest one."""

    def __init__(
        self, drawn: Initializations, source: MemoryDataset, allowed: Bits, clusters: Indices
    ) -> None:
        self._drawn, self.count, self._clusters = drawn, drawn.count, clusters
        self._source, self._allowed = source, allowed

    def make(self, source: Dataset, seed: int, restart: int, verbose: object, /) -> Initialization:
        from scipy.optimize import linear_sum_assignment

        centers, free = self._drawn.make(source, seed, restart, verbose).centers, self._clusters
        k, n_rows = len(centers), self._source.n_rows
        rows = np.arange(0, n_rows, 1 + n_rows // (_MATCHING_ROWS * k))
        nearest, votes = self._source.subset(rows).label(centers), np.zeros((k, k), np.int64)
        for center in free.tolist():
            votes[:, center] = unpacked(self._allowed[rows[nearest == center]], k).sum(axis=0)
        centers = centers.copy()
        centers[free] = centers[free[linear_sum_assignment(votes[np.ix_(free, free)], True)[1]]]
        return Initialization(centers)
