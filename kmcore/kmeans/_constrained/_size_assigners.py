"""The assignment step under bounds on the clusters' sizes.

Where sizes count rows, the step is a min-cost flow, and exact (Bradley, Bennett and Demiriz 2000).
With `size_weight` or pairs it is a generalized assignment problem, which is NP-hard. The flow then
solves the linear relaxation, and ejection chains repair and improve the rounded labels.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s, Mask
from kmcore._data import Farthest, MemoryDataset, cost_as_float, largest_distinct
from kmcore._native.ejection_chains import EjectionChains
from kmcore.kmeans._constrained._assigner import SearchAssigner
from kmcore.kmeans._constrained._min_cost_flow import MultiscaleFlow
from kmcore.kmeans._constrained._pair_assigner import PairAssigner

if TYPE_CHECKING:
    from kmcore.constraints._feasibility import Problem
    from kmcore.constraints._graph import Graph
    from kmcore.constraints._sizes import Sizes
    from kmcore.kmeans._constrained._nodes import Nodes

# Refilling ends after so many tries that leave no fewer clusters empty.
_FRUITLESS_REFILLS = 8

# The warm-up ends when a step changes at most this share of the labels, or after so many steps.
_SETTLED, _RELAXED_STEPS = 1 / 1024, 100

# Chains of moves get so many steps an iteration, and so many more for each node and edge.
_REPAIR_STEPS, _REPAIR_PASSES = 20_000_000, 400
_IMPROVE_STEPS, _IMPROVE_PASSES = 1_000_000, 20


class Refills:
    """Offers each row once as a new center, since bounds may keep it from its own center."""

    def __init__(self, source: MemoryDataset, pinned: Indices) -> None:
        self._source, self._pinned, self._is_refilling = source, pinned, False
        self.note_step()

    def note_step(self) -> None:
        if not self._is_refilling:
            self._barred, self._fewest_empty, self._tries = self._pinned, np.inf, 0
        self._is_refilling = False

    def offer(self, sq_distances: Floats, fingerprints: Floats, count: int) -> Farthest:
        self._tries = 0 if count < self._fewest_empty else self._tries + 1
        self._fewest_empty = min(self._fewest_empty, count)
        sq_distances[self._barred if self._tries < _FRUITLESS_REFILLS else slice(None)] = 0
        rows = largest_distinct(sq_distances, fingerprints, count)
        self._barred, self._is_refilling = np.concatenate((self._barred, rows)), len(rows) > 0
        return Farthest(self._source.rows.take(rows), sq_distances[rows], fingerprints[rows])


class CountAssigner(SearchAssigner):
    """The optimal labels, where sizes count rows and no row is tied to another unless pinned.

    On a sample, which holds all pinned rows, the others get their share of the bounds.
    """

    def __init__(self, source: MemoryDataset, graph: Graph, sizes: Sizes) -> None:
        super().__init__(source, "lloyd", 1)
        self._labels = graph.row_pins()
        free, pinned = np.flatnonzero(self._labels < 0), np.flatnonzero(self._labels >= 0)
        loads = np.bincount(self._labels[pinned], minlength=len(sizes.lower))
        share, whole = len(free), max(1, sizes.total - len(pinned))
        self._lower = (sizes.lower - loads).clip(0) * share // whole
        self._upper = -((loads - sizes.upper) * share // whole)
        self._free = free if len(pinned) else slice(None)
        self._flow = MultiscaleFlow(source, free, None, len(loads)) if len(free) else None
        self._refills, self._may_approximate = Refills(source, pinned), False

    def restart(self, state: Int32s | None = None) -> None:
        super().restart()
        self._may_approximate = False
        if self._flow is not None:
            self._flow.restart()

    def allow_approximation(self) -> None:
        self._may_approximate = True

    def end_approximation(self) -> bool:
        self._may_approximate = False
        if self._flow is None or self._flow.is_exact:
            return False
        super().restart()
        return True

    def work(self) -> int:
        return 0 if self._flow is None else self._flow.work

    def labels(self) -> Int32s:
        return self._labels

    def farthest(self, count: int) -> Farthest:
        return self._refills.offer(*self._distances_and_fingerprints(), count)

    def _assign(self, centers: Floats) -> None:
        self._refills.note_step()
        if self._flow is not None:
            self._flow.solve(centers, self._lower, self._upper, exact=not self._may_approximate)
            self._labels[self._free] = self._flow.labels


class PackingAssigner(PairAssigner):
    """Feasible labels that never get worse, where sizes meet demands or pairs. All rows are nodes.

    A step takes dual potentials from the linear relaxation without the pairs. Under those, the
    groups and the nodes with edges ("tied") move, the other nodes ("loose") fill what is left, and
    ejection chains repair the loads. That costs many times the relaxation, so while a run warms up,
    the loose nodes just take the relaxation's labels, until few labels change.
    """

    def __init__(self, nodes: Nodes, problem: Problem, sizes: Sizes) -> None:
        source, graph, count = nodes.source, nodes.graph, len(sizes.lower)
        self._sizes, self._demands = sizes, sizes.sums(graph.node_of, len(graph.pins))
        is_loose = (np.diff(graph.edges.starts) == 0) & (self._demands > 0)
        is_loose[graph.n_singles :] = False
        self._loose, self._tied = np.flatnonzero(is_loose), np.flatnonzero(~is_loose)
        self._is_loose = is_loose[: graph.n_movable].view(np.uint8)
        self._has_tied = len(self._loose) < graph.n_movable

        def flow(is_kept: Mask) -> MultiscaleFlow | None:
            rows = np.flatnonzero(is_kept)
            supplies = None if sizes.demands is None else sizes.demands[rows]
            return MultiscaleFlow(source, rows, supplies, count) if len(rows) else None

        is_movable = graph.node_of < graph.n_movable
        is_relaxed = is_movable if sizes.demands is None else is_movable & (sizes.demands > 0)
        self._relaxed = flow(is_relaxed)
        self._filler = flow(is_loose[graph.node_of]) if self._has_tied else None
        self._loose_among_relaxed = is_loose[graph.node_of[is_relaxed]]
        self._refills = Refills(source, np.flatnonzero(~is_movable))
        super().__init__(nodes, problem, "lloyd", 1, self._demands)
        self._cost_table = nodes.cost_table(self._costs, count)
        self._chains = EjectionChains(
            self._cost_table,
            self._edges.starts,
            self._edges.neighbors,
            self._edges.strengths,
            self._weights,
            self._demands,
            sizes.lower,
            sizes.upper,
            self._placed,
        )
        self._size = len(graph.pins) + len(graph.edges.neighbors)

    def restart(self, state: Int32s | None = None) -> None:
        super().restart(state)
        self._fits = state is not None
        self._may_break &= self._has_tied
        self._relaxed_steps = 0
        for flow in self._relaxed, self._filler:
            if flow is not None:
                flow.restart()

    def work(self) -> int:
        flows = (each.work for each in (self._relaxed, self._filler) if each is not None)
        return super().work() + self._chains.work + sum(flows)

    def farthest(self, count: int) -> Farthest:
        return self._refills.offer(*self._distances_and_fingerprints(), count)

    def _assign(self, centers: Floats) -> None:
        self._refills.note_step()
        potentials = np.zeros(len(centers))
        if self._relaxed is not None:
            self._relaxed.solve(centers, *self._room(slice(self._nodes.graph.n_movable, None)))
            potentials = self._relaxed.potentials()
        if self.warming:
            self._relaxed_step(centers, potentials)
        else:
            self._assign_within_bounds(centers, potentials)

    def _assign_within_bounds(self, centers: Floats, potentials: Floats) -> None:
        self._cost_table.fill(centers, potentials)
        before = self._placed.copy()
        least = self._objective(centers) if self._fits else np.inf
        if self._has_tied:
            self._move_nodes(centers)
        if not self._fits:
            if not self._complete(centers):
                self._placed[:] = self._problem.packing(self._placed)
                self._improve()
            self._fits = True
        else:
            has_moved = (self._placed[self._tied] != before[self._tied]).any()
            for _ in range(1 + int(has_moved)):  # The second time, the tied nodes stay.
                if self._complete(centers) and self._objective(centers) < least:
                    break
                self._placed[:] = before
            else:
                self._improve()
        self._spread_labels()

    def _relaxed_step(self, centers: Floats, potentials: Floats) -> None:
        before = self._placed.copy()
        if self._has_tied:
            skipped = self._is_loose if self._relaxed_steps else None
            self._cost_table.fill(centers, potentials, skipped)
            self._move_nodes(centers)
        self._take_relaxed_labels()
        self._spread_labels()
        self._relaxed_steps += 1
        changes = np.count_nonzero(self._placed != before) if self._relaxed_steps > 1 else np.inf
        is_settled = changes <= _SETTLED * len(before) or self._relaxed_steps >= _RELAXED_STEPS
        if is_settled and not self._may_break:
            self.warming = False
            self._assign_within_bounds(centers, potentials)

    def _room(self, nodes: Indices | slice) -> tuple[Int64s, Int64s]:
        """Return the bounds that these nodes leave to the others."""
        lower, upper = self._sizes.lower, self._sizes.upper
        loads = np.bincount(self._placed[nodes], self._demands[nodes], len(lower)).astype(np.int64)
        return (lower - loads).clip(0), (upper - loads).clip(0)

    def _take_relaxed_labels(self) -> None:
        if self._relaxed is not None:
            self._placed[self._loose] = self._relaxed.labels[self._loose_among_relaxed]

    def _complete(self, centers: Floats) -> bool:
        """Place the loose nodes around the tied ones, and tell whether the loads then fit."""
        lower, upper = self._room(self._tied)
        if self._filler is not None and lower.sum() <= self._filler.total <= upper.sum():
            self._filler.solve(centers, lower, upper)
            self._placed[self._loose] = self._filler.labels
        else:
            self._take_relaxed_labels()
        if fits := self._chains.repair(_REPAIR_STEPS + _REPAIR_PASSES * self._size):
            self._improve()
        return fits

    def _improve(self) -> None:
        self._chains.improve(_IMPROVE_STEPS + _IMPROVE_PASSES * self._size)

    def _objective(self, centers: Floats) -> float:
        self._spread_labels()
        return cost_as_float(self._source.cost(centers, self._labels)) + self.penalty()
