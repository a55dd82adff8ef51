"""The search for cheap labels under several capacities, allowed clusters and pairs.

This is a generalized assignment problem, which is NP-hard. The method of multipliers finds dual
potentials, and labels that nearly fit. Simulated annealing over the moves that are then cheap makes
them fit, and a branch and bound finishes small problems. See generalized_assignment.pyx for all
three. `Problem` runs the search on random costs, to find any labels, and `ConstrainedKMeans` on
distances.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._native.generalized_assignment import Annealer, Assignment, Multipliers, cheapest_moves

if TYPE_CHECKING:
    from kmcore.constraints._allowed import Bits
    from kmcore.constraints._graph import Edges, Graph
    from kmcore.constraints._sizes import Sizes

# Yields the cost of each row in each cluster, for each of `AssignmentSearch.blocks` in turn.
Costs: TypeAlias = Callable[[], Iterable[Floats]]

# A node has so many candidates, or all clusters if that makes few in all.
_WIDTH, _FEW_CANDIDATES = 10, 2**16
_BYTES_A_CANDIDATE = 24
_BLOCK_VALUES = 2**18

# The multipliers get so many sweeps for each listing of the candidates, and so many listings.
_SWEEPS, _LISTINGS = 12, 40

# The core has so many moves from and to each cluster, and each gets so many trials at least.
_QUOTA, _TRIALS = 32, 200
# The first temperature, as a share of the core's median reduced cost.
_HEAT = 1.0
# While the labels do not fit, the core doubles up to so many times.
_DOUBLINGS = 4

# The branch and bound looks for the optimum of so few nodes, for so many steps.
_FEW_NODES, _BRANCH_STEPS = 32, 200_000


class AssignmentSearch:
    """Every row must have a node. `edges` are those of the graph, in the units of the costs.

    Attributes
    ----------
    labels : ndarray of int32
        Each node's cluster.
    blocks : list of ndarray
        The rows in the order of their nodes.
    is_separable : bool
        Whether each node may simply take its cheapest cluster.
    """

    def __init__(
        self,
        graph: Graph,
        edges: Edges,
        capacities: Sequence[Sizes],
        allowed: Bits | None,
        n_clusters: int,
    ) -> None:
        count, n_capacities = len(graph.pins), max(1, len(capacities))
        self._n_clusters, self.is_separable = n_clusters, not (capacities or len(edges.neighbors))
        self._width = n_clusters
        if count * n_clusters > _FEW_CANDIDATES:
            self._width = min(n_clusters, 1 if self.is_separable else _WIDTH)
        require_memory(_BYTES_A_CANDIDATE * count * self._width, "Assigning the rows")
        demands = np.zeros((count, n_capacities), np.int64)
        lower, upper = np.zeros((2, n_clusters, n_capacities), np.int64)
        for at, sizes in enumerate(capacities):
            demands[:, at] = sizes.sums(graph.node_of, count)
            lower[:, at], upper[:, at] = sizes.lower, sizes.upper
        rows = np.argsort(graph.node_of, kind="stable")
        step = max(1, _BLOCK_VALUES // n_clusters)
        self.blocks = np.split(rows, range(step, len(rows), step))
        self._owners = graph.node_of[rows]
        self.labels, self._potentials = np.empty(count, np.int32), np.empty(lower.shape)
        self._native = Assignment(
            *edges, graph.pins, allowed, demands, lower, upper, self._potentials, self.labels,
            self._width,
        )  # fmt: skip
        # Branching begins with the nodes that have the least choice.
        shares = (demands / np.maximum(demands.sum(axis=0), 1)).max(axis=1)
        is_free = np.zeros(count) if allowed is None else np.unpackbits(allowed, axis=1).sum(axis=1)
        self._keys = -shares, -np.diff(edges.starts), is_free, graph.pins < 0
        self.restart()

    @property
    def work(self) -> int:
        """The steps taken so far."""
        return self._native.work

    def penalty(self) -> float:
        """Return the strength of the broken edges."""
        return self._native.penalty()

    def restart(self, seed: int = 0) -> None:
        """Forget the labels and the potentials."""
        self.labels.fill(-1)
        self._potentials.fill(0)
        self._multipliers: Multipliers | None = None
        self._typical, self._seed = 1.0, seed << 32

    def random_costs(self) -> Iterator[Floats]:
        """Yield costs for a search that wants any labels."""
        for at, rows in enumerate(self.blocks):
            numbers = engine.integers((self._seed >> 32 << 32) + at, len(rows) * self._n_clusters)
            yield (numbers >> np.uint64(11)).astype(np.float64).reshape(len(rows), -1)

    def relax(self, costs: Costs, is_thorough: bool = False) -> None:
        """Find labels that nearly fit. Only a thorough search waits for the loads to come near."""
        for _ in range(_LISTINGS):
            is_near, is_stale = self._list(costs).relax(_SWEEPS)
            if self.is_separable or (not is_stale and (is_near or not is_thorough)):
                break

    def solve(self, costs: Costs, start: Int32s | None, effort: int = 1) -> bool:
        """Find labels that fit, and tell if they do. They are no worse than a `start` that fits."""
        native, least = self._native, math.inf
        if self.is_separable:
            self.labels.fill(-1)
            self._list(costs)
            return True
        if start is None:
            self.relax(costs, is_thorough=True)
        else:
            self.labels[:] = start
            multipliers, least = self._list(costs), native.objective()
            multipliers.relax(_SWEEPS)
        for doubling in range(1 + _DOUBLINGS if start is None else 1):
            self._anneal(_QUOTA << doubling, effort, _HEAT)
            if native.objective() < math.inf:
                break
        if start is not None and native.objective() >= least:
            native.place(start)
            self._anneal(_QUOTA, effort, 0)
            if native.objective() >= least:
                native.place(start)
        if len(self.labels) <= _FEW_NODES:
            if native.objective() == math.inf:
                self.branch(_BRANCH_STEPS)
            native.branch_and_bound(self._order(), native.objective(), _BRANCH_STEPS)
        return native.objective() < math.inf

    def branch(self, budget: int) -> bool | None:
        """Try every placement. Return whether one fits, or None if that stays unknown."""
        is_complete = self._native.branch_and_bound(self._order(), math.inf, budget)
        if self._native.objective() < math.inf:
            return True
        return False if is_complete and self._width == self._n_clusters else None

    def _order(self) -> Int32s:
        return np.lexsort(self._keys).astype(np.int32)

    def _list(self, costs: Costs) -> Multipliers:
        """List each node's candidates under the present potentials."""
        first = 0
        for matrix in costs():
            self._native.add_costs(matrix, self._owners[first:])
            first += len(matrix)
        if self._multipliers is None:
            gaps = self._native.gaps(1 + len(self.labels) // 1024)
            self._typical = _typical(gaps, 1.0)
            self._multipliers = Multipliers(self._native, self._typical)
        return self._multipliers

    def _anneal(self, quota: int, effort: int, heat: float) -> None:
        """Run once on a new core. Without heat, only moves that fit and gain are made."""
        nodes, slots, gaps = cheapest_moves(self._native, quota)
        if len(nodes) == 0:
            return
        if gaps.min() >= 0 and not self._potentials.any() and self._native.objective() < math.inf:
            return  # No bound binds, and every node has its cheapest cluster.
        self._seed += 1
        temperature = heat * _typical(np.abs(gaps), self._typical)
        trials = len(nodes) * effort * (_TRIALS if heat else _TRIALS // 8)
        Annealer(self._native, nodes, slots, self._seed).run(trials, temperature, not heat)


def _typical(values: Floats, default: float) -> float:
    return float(np.median(values[values > 0])) if values.any() else default
