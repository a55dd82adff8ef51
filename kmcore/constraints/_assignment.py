"""The search for cheap labels under several capacities, allowed clusters and pairs.

This is a generalized assignment problem, which is NP-hard. The method of multipliers finds dual
potentials, and labels that nearly fit. Simulated annealing over the moves that are then cheap makes
them fit. With one capacity, dynamic programming on spanning trees of the clusters improves them,
and a branch and bound finishes small problems. See generalized_assignment.pyx for all four.
`Problem` runs the search on random costs, to find any labels, and `ConstrainedKMeans` on distances.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._native.generalized_assignment import (
    Annealer,
    Assignment,
    Multipliers,
    TreeSearch,
    branch_and_bound,
    cheapest_moves,
)

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from kmcore.constraints._allowed import Bits
    from kmcore.constraints._graph import Edges, Graph
    from kmcore.constraints._sizes import Sizes

# A node has so many candidates, or all clusters if that makes few in all.
_WIDTH, _FEW_CANDIDATES = 10, 2**16
_BYTES_A_CANDIDATE = 24
# In quick rounds it has so many.
NARROW = 4
_BLOCK_VALUES = 2**17

# The multipliers get so many sweeps for each listing of the candidates, and so many listings.
_SWEEPS, _LISTINGS = 12, 40
# Before labels must fit, they wait for the loads to come near through so many fresh listings.
_PATIENCE = 3

# The core has so many moves from and to each cluster, and each gets so many trials at least.
_QUOTA, _TRIALS = 16, 200
# Quick rounds have these smaller quotas and numbers of trials.
_QUICK_ROUNDS = (8, 16), (16, 40)
# The first temperature, as a share of the core's median reduced cost.
_HEAT = 0.1
# While the labels do not fit, but would gain this share, the core doubles up to so many times.
_PROMISING, _DOUBLINGS = 0.01, 4

# The rounds take turns with these multiples of the stiffness and of the heat.
_STIFFNESSES, _HEATS = (1, 4, 16, 0.25, 64), (0.2, 1, 4)

# The descent goes on while it gains this share, up to so many times.
_LEAST_GAIN, _DESCENTS = 1e-3, 256

# With one capacity and at most so many clusters, so many rounds on spanning trees count as one try.
_TREE_CLUSTERS, _TREES = 1024, 6
# After a longer search they end only when so many tries in a row gain little.
_TREE_PATIENCE = 8
# Their tables resolve half the room between the bounds, within these shares of a mean demand.
_TREE_STEPS = 1 / 40, 1 / 4

# The branch and bound looks for the optimum of so few nodes, for so many steps, or so many in a
# longer search.
_FEW_NODES, _BRANCH_STEPS, _LAST_BRANCH_STEPS = 32, 200_000, 10_000_000

_BIT_COUNTS = np.array([byte.bit_count() for byte in range(256)], np.uint8)


class Costs(Protocol):
    """What each row costs in each cluster."""

    def of_block(self, at: int) -> tuple[Floats, Floats]:
        """Return a matrix for one of `AssignmentSearch.blocks`, and a factor for each row."""


class RandomCosts(NamedTuple):
    """Costs for a search that wants any labels."""

    blocks: list[Indices]
    n_clusters: int
    seed: int

    def of_block(self, at: int) -> tuple[Floats, Floats]:
        """Return the same numbers on every call."""
        count = len(self.blocks[at])
        numbers = engine.integers((self.seed << 32) + at, count * self.n_clusters)
        return (numbers >> np.uint64(11)).astype(np.float64).reshape(count, -1), np.ones(count)


def is_large(n_nodes: int, n_clusters: int) -> bool:
    """Tell whether a problem is too large for each node to have all clusters as candidates."""
    return n_nodes * n_clusters > _FEW_CANDIDATES


class AssignmentSearch:
    """Every row must have a node. `edges` are those of the graph, in the units of the costs.

    In quick rounds a node has only `narrow` candidates.

    Attributes
    ----------
    labels : ndarray of int32
        Each node's cluster.
    blocks : list of ndarray
        The rows in the order of their nodes.
    is_separable : bool
        Whether each node may simply take its cheapest cluster.
    is_large : bool
        Whether quick rounds on a few candidates are worth a try.
    """

    _native: Assignment

    def __init__(
        self,
        graph: Graph,
        edges: Edges,
        capacities: Sequence[Sizes],
        allowed: Bits | None,
        n_clusters: int,
        narrow: int = NARROW,
    ) -> None:
        count, n_capacities = len(graph.pins), max(1, len(capacities))
        self._n_clusters, self.is_separable = n_clusters, not (capacities or len(edges.neighbors))
        self._width = n_clusters
        if is_large(count, n_clusters):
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
        is_identity = np.array_equal(graph.node_of, np.arange(count))
        self._node_of = None if is_identity else graph.node_of
        self._has_edges, self._narrow = len(edges.neighbors) > 0, min(narrow, n_clusters)
        arrays = *edges, graph.pins, allowed, demands, lower, upper, self._potentials, self.labels
        self._make = functools.partial(Assignment, *arrays)
        self._natives: dict[int, Assignment] = {}  # By their widths.
        self.is_large = is_large(count, n_clusters) and not self.is_separable
        self._tree_shift = None
        if len(capacities) == 1 and n_clusters <= _TREE_CLUSTERS:
            steps = np.multiply(_TREE_STEPS, capacities[0].total / count)
            self._tree_shift = int(np.clip(np.median(upper - lower) / 2, *steps)).bit_length()
        # Branching begins with the nodes that have the least choice.
        shares = (demands / np.maximum(demands.sum(axis=0), 1)).max(axis=1)
        self._largest = shares.max() * count
        self._movable_shares = shares * (graph.pins < 0)
        choices = np.zeros(count) if allowed is None else _BIT_COUNTS[allowed].sum(axis=1)
        self._keys = -shares, -np.diff(edges.starts), choices, graph.pins < 0
        self.restart()

    @property
    def work(self) -> int:
        """The steps taken so far."""
        return sum(native.work for native in self._natives.values())

    def penalty(self) -> float:
        """Return the strength of the broken edges."""
        return self._native.penalty()

    def of_rows(self, values: Int32s) -> Int32s:
        """Return for each row the value of its node."""
        return values if self._node_of is None else values[self._node_of]

    def restart(self, seed: int = 0) -> None:
        """Forget the labels and the potentials."""
        self.labels.fill(-1)
        self._potentials.fill(0)
        self._multipliers: Multipliers | None = None
        self._best: Int32s | None = None
        self._least = math.inf
        self._typical, self._seed = 1.0, seed << 32

    def fit_quickly(self, costs: Costs) -> bool:
        """Look briefly for any labels that fit, and tell if they do."""
        rounds = self._quick_rounds(self._list(costs, self._narrow), False)
        return any(objective < math.inf for objective in rounds)

    def relax(self, costs: Costs, patience: int = 1) -> Multipliers:
        """Find labels that nearly fit, or give up after so many listings that stayed fresh."""
        for _ in range(_LISTINGS):
            multipliers = self._list(costs, self._width)
            is_near, is_stale = multipliers.relax(_SWEEPS)
            patience -= not is_stale
            if (is_near and not is_stale) or patience == 0:
                break
        return multipliers

    def solve(
        self, costs: Costs, start: Int32s | None, rounds: int = 0, is_warm: bool = False
    ) -> bool:
        """Find labels that fit, and tell if they do. They are no worse than a `start` that fits.

        So many `rounds` of an iterated local search follow. `is_warm` says that the potentials are
        those of the `start`.
        """
        self.labels[:] = -1 if start is None or self.is_separable else start
        multipliers = self._list(costs, self._width)
        native = self._native
        if self.is_separable:
            return True
        self._best, self._least = start, math.inf if start is None else native.objective()
        if is_warm and self._potentials.any():
            multipliers.relax(_SWEEPS)
            self._round(multipliers, _HEAT)
        elif not self._round(self.relax(costs, _PATIENCE), _HEAT) and start is not None:
            self.labels[:] = start  # These may have dropped out of the candidates.
            self._list(costs, self._width)
        if len(self.labels) <= _FEW_NODES and self._solve_exactly(
            _LAST_BRANCH_STEPS if rounds else _BRANCH_STEPS
        ):
            return self._best is not None
        if rounds:
            self._iterate(rounds)
        if self._best is not None:
            self._descend(self._best)
            self._search_trees(_TREE_PATIENCE if rounds else 1)
        return self._best is not None

    def _solve_exactly(self, budget: int) -> bool:
        """Improve the best labels by branch and bound. Tell whether that ran to its end."""
        native = self._native
        if self._best is not None:
            native.place(self._best)
        elif (fits := self.branch(_BRANCH_STEPS)) is not True:
            return fits is not None
        is_complete = branch_and_bound(native, self._order(), native.objective(), budget)
        self._best, self._least = self.labels.copy(), native.objective()
        return is_complete

    def _iterate(self, rounds: int) -> None:
        """Leave the best labels and come back to them. Every other round displaces a large node."""
        potentials = self._potentials.copy()
        by_size = np.argsort(-self._movable_shares, kind="stable")
        for turn in range(rounds):
            if self._best is not None:
                self._native.place(self._best)
            self._potentials[:] = potentials
            stiffness = _STIFFNESSES[turn % len(_STIFFNESSES)]
            multipliers = Multipliers(self._native, stiffness * self._typical)
            if turn % 2:
                multipliers.displace(int(by_size[turn // 2 % len(by_size)]))
            multipliers.relax(_SWEEPS)
            if self._round(multipliers, _HEAT * _HEATS[turn % len(_HEATS)]):
                potentials = self._potentials.copy()

    def _round(self, multipliers: Multipliers, heat: float) -> bool:
        """Turn labels that nearly fit into ones that do. Keep them and say so if they are best."""
        self._fix_large_nodes(multipliers)
        for doubling in range(1 + _DOUBLINGS):
            self._anneal(_QUOTA << doubling, heat, _TRIALS)
            objective = self._native.objective()
            if objective < math.inf or self._native.cost() > (1 - _PROMISING) * self._least:
                break
        if objective < math.inf:
            objective = self._search_trees(1)
        if is_best := objective < self._least:
            self._best, self._least = self.labels.copy(), objective
        return is_best

    def _quick_rounds(self, multipliers: Multipliers, is_thorough: bool) -> Iterator[float]:
        """Anneal ever longer, and yield the objective after each run."""
        for _ in range(_PATIENCE):
            if any(multipliers.relax(_SWEEPS)):
                break
        self._fix_large_nodes(multipliers)
        for quota, trials in _QUICK_ROUNDS + ((_QUOTA, _TRIALS),) * is_thorough:
            self._anneal(quota, _HEAT, trials)
            yield self._native.objective()

    def _fix_large_nodes(self, multipliers: Multipliers) -> None:
        """Fix them by halves of their size, so that small ones fill in."""
        largest = self._largest
        while (largest := largest / 2) > 1:
            multipliers.relax(_SWEEPS, largest)

    def _descend(self, labels: Int32s) -> None:
        """Take these labels, which fit, and make the moves that keep them so and gain."""
        self._native.place(labels)
        for _ in range(_DESCENTS):
            labels, before = self.labels.copy(), self._native.objective()
            self._anneal(_QUOTA, 0, _TRIALS // 8)
            if (after := self._native.objective()) >= before:
                self._native.place(labels)
            if after >= (1 - _LEAST_GAIN) * before:
                break

    def _search_trees(self, patience: int) -> float:
        """Improve labels that fit until so many tries in a row gain little. Return their cost."""
        native, least, left = self._native, self._native.objective(), patience
        if self._tree_shift is None or not self._potentials.any():
            return least
        self._seed += 1
        search = TreeSearch(native, self._typical / 4, self._seed)
        for _ in range(_DESCENTS):
            labels = self.labels.copy()
            for turn in range(_TREES):
                search.improve(max(0, self._tree_shift - 1 + turn % 3))
            objective = native.objective()
            left = patience if objective < (1 - _LEAST_GAIN) * least else left - 1
            if objective >= least:
                native.place(labels)
            least = min(least, objective)
            if left == 0:
                break
        return least

    def branch(self, budget: int) -> bool | None:
        """Try every placement. Return whether one fits, or None if that stays unknown."""
        is_complete = branch_and_bound(self._native, self._order(), math.inf, budget)
        if self._native.objective() < math.inf:
            return True
        return False if is_complete and self._width == self._n_clusters else None

    def _order(self) -> Int32s:
        return np.lexsort(self._keys).astype(np.int32)

    def _list(self, costs: Costs, width: int) -> Multipliers:
        """List each node's candidates under the present potentials."""
        if width not in self._natives:
            self._natives[width] = self._make(width)
        if self._multipliers is not None and self._native is not self._natives[width]:
            self._multipliers = None
        self._native, first, self._n_missed = self._natives[width], 0, 0
        for at, rows in enumerate(self.blocks):
            self._n_missed += self._native.add_costs(*costs.of_block(at), self._owners[first:])
            first += len(rows)
        if self._multipliers is None:
            gaps = self._native.gaps(1 + len(self.labels) // 1024)
            self._typical = _typical(gaps, 1.0)
            self._multipliers = Multipliers(self._native, self._typical)
        return self._multipliers

    def _anneal(self, quota: int, heat: float, trials: int) -> None:
        """Run once on a new core. Without heat, only moves that fit and gain are made."""
        nodes, slots, gaps = cheapest_moves(self._native, quota, quota // 4)
        if len(nodes) == 0:
            return
        if gaps.min() >= 0 and not self._potentials.any() and self._native.objective() < math.inf:
            return  # No bound binds, and every node has its cheapest cluster.
        self._seed += 1
        temperature = heat * _typical(np.abs(gaps), self._typical)
        trials *= len(nodes)
        Annealer(self._native, nodes, slots, self._seed).run(trials, temperature, not heat)


def _typical(values: Floats, default: float) -> float:
    return float(np.median(values[values > 0])) if values.any() else default
