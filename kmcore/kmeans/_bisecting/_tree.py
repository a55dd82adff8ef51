"""The tree of bisecting k-means (Steinbach, Karypis and Kumar 2000), grown one split at a time.

`Tree` keeps the leaves in a priority queue, and `Splitter` splits one by 2-means.
`BisectingKMeans.fit` uses both.
"""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import MemoryDataset, Totals
from kmcore._lloyd import Outcome, lloyd
from kmcore._native import engine
from kmcore._progress import Progress
from kmcore._sampling import Purpose, derive_key
from kmcore.kmeans._bisecting._scope import Scope
from kmcore.kmeans._bisecting._two_means import Cluster, TwoMeansAssigner, root_cluster

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore.seeding._initializer import Initializer

# The first iterations from random rows read every row, so a sample of one in so many takes them.
# Below this size it does not repay its upkeep.
_SAMPLE_STEP = 32
_SMALLEST_SAMPLE = 256

# Each ranks a leaf by its share of all weight and its cost.
STRATEGIES: dict[str, Callable[[float, float], float]] = {
    "biggest_inertia": lambda share, cost: cost,
    "largest_cluster": lambda share, cost: share,
    "size_times_inertia": lambda share, cost: share * cost,
}


class Splitter(NamedTuple):
    """The checked settings of 2-means. With `draws_rows`, it begins at random rows."""

    initializer: Initializer
    draws_rows: bool
    algorithm: str
    max_iter: int
    tol: float

    def split(self, source: MemoryDataset, cluster: Cluster, seed: int) -> Split:
        """Return the best of the restarts."""
        copy = None if self.draws_rows else source.subset(cluster.members.astype(np.int64))

        def run(restart: int) -> Split:
            if copy is None:
                centers = self._random_centers(
                    source, cluster, derive_key(seed, Purpose.SAMPLE, restart)
                )
            else:
                centers = self.initializer.make(copy, seed, restart, False).centers
            assigner = TwoMeansAssigner(source, cluster, self.algorithm)
            outcome = lloyd(assigner, centers, self.max_iter, self.tol, Progress())
            sides = zip(assigner.children(), outcome.centers[:, None], strict=True)
            return Split(outcome, [(side, center, side.cost_at(center)) for side, center in sides])

        runs = map(run, range(self.initializer.count))
        return min(runs, key=lambda split: sum(cost for _, _, cost in split.sides))

    def _random_centers(self, source: MemoryDataset, cluster: Cluster, rng_key: int) -> Floats:
        """Return two random rows; for a large cluster, after 2-means on a sample has moved them."""
        centers, members = _two_rows(source, cluster, rng_key), cluster.members
        size = len(members) // _SAMPLE_STEP
        if size < _SMALLEST_SAMPLE:
            return centers
        places = engine.stratified_points(engine.subkey(rng_key, 2), len(members), size)
        sample = source.subset(members[places.astype(np.intp)].astype(np.int64))
        if sample.weights is not None and not sample.weights.any():
            return centers
        assigner = TwoMeansAssigner(sample, root_cluster(sample), self.algorithm)
        return lloyd(assigner, centers, self.max_iter, self.tol, Progress()).centers


class Split(NamedTuple):
    """A run of 2-means, and the rows, center and cost of each side."""

    outcome: Outcome
    sides: list[tuple[Cluster, Floats, float]]


class Tree:
    """Nodes in the order of their creation, in the engine's units. Split i makes 2i + 1 and 2i + 2.

    Attributes
    ----------
    children, centers, weights, costs : list
        One entry for each node.
    leaves : dict
        The rows of each leaf, within their scope.
    n_iter : int
        The most iterations of any split.
    converged : bool
        Whether every split did.
    """

    def __init__(self, source: MemoryDataset, strategy: str) -> None:
        self._rank = STRATEGIES[strategy]
        self._queue: list[tuple[float, int]] = []
        self.children: list[tuple[int, int]] = []
        self.centers: list[Floats] = []
        self.weights: list[float] = []
        self.costs: list[float] = []
        self.leaves: dict[int, tuple[Scope, Cluster]] = {}
        self.n_iter, self.converged = 1, True

        root = root_cluster(source)
        # Directions can cancel, and then any row is as good a center as another.
        spare = _two_rows(source, root, 0)[:1] if source.metric == "cosine" else root.mean
        center = Totals(root.record[None], source.sum_format).means(spare).centers
        self._add_leaf(Scope(source), root, center, root.cost_at(center))

    def grow(self, n_leaves: int, splitter: Splitter, seed: int, bar: Progress) -> None:
        """Split the leaf of highest rank, the oldest of equals, while any has distinct rows."""
        while self._queue and len(self.leaves) < n_leaves:
            _, node = heapq.heappop(self._queue)
            own_seed = derive_key(seed, Purpose.SPLITS, node)
            scope, cluster = self.leaves[node]
            if splitter.draws_rows:  # Other initializations know the columns of the fit.
                scope, cluster = scope.narrowed(cluster)
            outcome, sides = splitter.split(scope.source, cluster, own_seed)
            if outcome.n_empty:
                continue
            del self.leaves[node]
            self.children[node] = len(self.children), len(self.children) + 1
            for side in sides:
                self._add_leaf(scope, *side)
            self.n_iter = max(self.n_iter, outcome.n_iter)
            self.converged &= outcome.converged
            bar.advance()

    def leaves_in_order(self) -> list[int]:
        """Return the leaves from left to right, so that those under any node are consecutive."""
        order, stack = [], [0]
        while stack:
            node = stack.pop()
            if node in self.leaves:
                order.append(node)
            else:
                stack += reversed(self.children[node])
        return order

    def _add_leaf(self, scope: Scope, cluster: Cluster, center: Floats, cost: float) -> None:
        node = len(self.children)
        self.leaves[node] = scope, cluster
        self.children.append((-1, -1))
        self.centers.append(scope.widened(center))
        self.weights.append(cluster.weight)
        self.costs.append(cost)
        if cluster.max_sq_distance > 0:
            heapq.heappush(self._queue, (-self._rank(cluster.weight / self.weights[0], cost), node))


def _two_rows(source: MemoryDataset, cluster: Cluster, rng_key: int) -> Floats:
    """Draw two members by weight, without replacement, and without a copy of the rows."""
    members = cluster.members
    if source.weights is None:
        first, second = engine.integers(rng_key, 2).tolist()
        first %= len(members)
        second = (first + 1 + second % max(len(members) - 1, 1)) % len(members)
    else:
        weights = source.weights[members]
        first = _draw_by_weight(weights, engine.subkey(rng_key, 0))
        weights[first] = 0
        second = _draw_by_weight(weights, engine.subkey(rng_key, 1)) if weights.any() else first
    return source.rows.take(np.array([members[first], members[second]], np.int64))


def _draw_by_weight(weights: Floats, rng_key: int) -> int:
    ends = np.cumsum(weights)
    return int(engine.inverse_cdf(ends, engine.stratified_points(rng_key, ends[-1], 1))[0])
