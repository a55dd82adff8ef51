"""The assignment step under several capacities, allowed clusters or a radius.

It gives `AssignmentSearch` the distances as costs. While the centers still move far, the labels
only nearly fit, which is cheap. From then on they meet every hard constraint, and never get worse.
The radius alone is soft until all rows lie within it, and `_solver` checks it at the end.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import Dataset, Farthest, Initialization, MemoryDataset, Totals, cost_as_float
from kmcore._data._totals import Update
from kmcore.constraints._allowed import Bits, unpacked
from kmcore.constraints._assignment import AssignmentSearch
from kmcore.kmeans._constrained._assigner import SearchAssigner
from kmcore.kmeans._constrained._radius import excesses, pull_centers, sq_distances
from kmcore.kmeans._constrained._size_assigners import Refills

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore._lloyd import Initializations
    from kmcore.constraints._feasibility import Problem

# The warm-up ends when the centers' mean squared move is this share of the rows' mean squared
# distance, or after so many steps.
_SETTLED, _WARM_UP = 1e-4, 64

# A row without weight has this share of the least, so that it still prefers near centers.
_NEGLIGIBLE_WEIGHT = 2.0**-30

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


class GeneralAssigner(SearchAssigner):
    """All rows are nodes. The first labels that must fit get so many `rounds` of search."""

    def __init__(self, source: MemoryDataset, problem: Problem, rounds: int = 0) -> None:
        super().__init__(source, "lloyd", 1)
        known, graph = problem.known, problem.graph
        self._problem, self._sq_radius, self._rounds = problem, known.sq_radius, rounds
        edges = graph.edges._replace(strengths=source.in_engines_units(graph.edges.strengths))
        self._search = AssignmentSearch(
            graph, edges, known.capacities, problem.allowed, known.n_clusters
        )
        self._blocks = [source.subset(rows) for rows in self._search.blocks]
        weights = np.ones(1) if source.weights is None else source.weights
        self._lightest = _NEGLIGIBLE_WEIGHT * weights.min(where=weights > 0, initial=1.0)
        self._mean_weight = math.fsum(weights) / len(weights) or 1.0
        self._labels, self._pulls = np.empty(source.n_rows, np.int32), 0
        self._refills = Refills(source, np.flatnonzero(graph.node_of >= graph.n_movable))
        self.restart()

    def restart(self, state: Int32s | None = None) -> None:
        super().restart()
        self._search.restart()
        self._fitting = None if state is None else state.copy()
        self.warming, self._steps = state is None and not self._search.is_separable, 0

    def state(self) -> Int32s:
        return self._search.labels.copy()

    def enforce(self) -> None:
        if self.warming:
            self.warming, self._centers = False, np.empty((0, 0))

    def penalty(self) -> float:
        return self._search.penalty()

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
        return self._refills.offer(own, fingerprints, count)

    def _assign(self, centers: Floats) -> None:
        self._refills.note_step()
        search, node_of, start = self._search, self._problem.graph.node_of, self._fitting
        self.warming = self.warming and not self._has_settled(centers)
        is_covered = (
            start is not None
            and not excesses(self._source, centers, start[node_of], self._sq_radius).any()
        )
        costs = functools.partial(self._costs, centers, is_covered)
        if self.warming:
            search.relax(costs)
        else:
            if not search.solve(costs, start, self._rounds):
                search.solve(costs, self._problem.packing(None), self._rounds)
            self._fitting, self._rounds = self.state(), 0
        self._labels[:] = search.labels[node_of]
        self._steps += 1

    def _has_settled(self, centers: Floats) -> bool:
        if self._steps == 0:
            return False
        shift = math.fsum(np.square(centers - self._centers).ravel()) / len(centers)
        spread = cost_as_float(self.cost()) / (self._mean_weight * len(self._labels))
        return shift <= _SETTLED * spread or self._steps >= _WARM_UP

    def _costs(self, centers: Floats, is_covered: bool) -> Iterator[Floats]:
        for block in self._blocks:
            costs = matrix = sq_distances(block, centers)
            if block.weights is not None:
                costs = matrix * np.maximum(block.weights, self._lightest)[:, None]
            if (limit := self._sq_radius) is not None:
                weight = _OUTSIDE_WEIGHT * self._mean_weight
                extra = math.inf if is_covered else weight * (matrix - _OUTSIDE_FROM * limit)
                costs = np.where(matrix > limit, costs + extra, costs)
            yield costs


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
