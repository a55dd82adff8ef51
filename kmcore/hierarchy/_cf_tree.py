"""BIRCH's tree of clustering features: its memory, and the rebuilds that keep it within a size.

src/methods/hierarchy/cf_tree.h describes the tree, and inserts rows until it is full. Here the
arrays are then enlarged, or the subclusters go into a new tree under a higher limit.

That limit is on the rise in the sum of squares (BIRCH's distance D4), and not on the radius. In
many columns a few rows have nearly the radius of all rows, so a radius that lets enough of them
merge soon lets one subcluster absorb everything.
"""

from __future__ import annotations

import dataclasses
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryDataset
from kmcore._data._units import NEGLIGIBLE_WEIGHT
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._sampling import fixed_sample

# A new tree has nodes of about so many bytes, so that a small one is never enlarged.
_FIRST_BYTES = 2**15
# The next limit is judged from the nearest neighbors of so many subclusters.
_PROBES = 64
# A rebuild must leave at most this share of the room in use, so that its cost is spread over many
# rows.
_MOST_FILLED = 0.85
# Its limit is higher by a factor, which is squared whenever that was not enough. In many columns
# all distances are nearly equal, so the factor is one plus this over their number, up to a most.
_GROWTH, _MOST_GROWTH = 2, 1.3
# If less than this share of the subclusters is left, a lower limit is sought, so many times.
_LEAST_KEPT, _BISECTIONS = 0.5, 4


class Nodes(NamedTuple):
    """The arrays of a `km_cf_tree`."""

    means: Floats
    weights: Floats
    deviations: Floats
    children: Int32s
    counts: Int32s

    @classmethod
    def empty(cls, count: int, branching: int, n_columns: int) -> Nodes:
        """Return so many nodes without entries."""
        what = f"A tree with branching_factor={branching:,} and room for {count:,} nodes"
        require_memory(2 * count * node_bytes(branching, n_columns), what)
        shape = count, _slots(branching)
        means = np.zeros((count, shape[1] // 8, n_columns, 8))
        children, counts = np.zeros(shape, np.int32), np.zeros(count, np.int32)
        return cls(means, np.zeros(shape), np.zeros(shape), children, counts)

    def in_use(self) -> Any:
        """Return the mask of the slots that hold an entry."""
        return np.arange(self.weights.shape[1]) < self.counts[:, None]


class Subclusters(NamedTuple):
    """The entries of the leaves. `deviations` are weighted sums of squares around the means."""

    means: Floats
    weights: Floats
    deviations: Floats


class Room(NamedTuple):
    """How large a tree may grow."""

    n_subclusters: int = sys.maxsize
    n_nodes: int = 2**31 - 1


@dataclasses.dataclass
class CFTree:
    """A tree, in which the user's weights are divided by two to the `exponent`."""

    nodes: Nodes
    branching: int
    threshold: float
    max_rise: float = 0.0
    exponent: int = 0
    n_nodes: int = 1
    n_subclusters: int = 0

    @classmethod
    def start(cls, n_columns: int, branching: int, threshold: float, room: Room) -> CFTree:
        """Return an empty tree."""
        count = min(1 + _FIRST_BYTES // node_bytes(branching, n_columns), room.n_nodes)
        return cls(Nodes.empty(count, branching, n_columns), branching, threshold)

    def state(self) -> dict[str, Any]:
        """Return the tree as plain values."""
        state = vars(self).copy()
        for name, array in zip(Nodes._fields, state.pop("nodes"), strict=True):
            state[name] = array[: self.n_nodes].copy()
        return state

    @classmethod
    def resume(cls, state: dict[str, Any]) -> CFTree:
        """Return a copy of the tree in a `state`. That may come from a file, so it is checked."""
        state = dict(state)
        tree = cls(Nodes(*(np.array(state.pop(name)) for name in Nodes._fields)), **state)
        counts, children = tree.nodes.counts, tree.nodes.children[tree.nodes.in_use()]
        if not (
            1 <= counts.min() <= counts.max() <= tree.branching
            and len(counts) == tree.n_nodes
            and np.array_equal(np.sort(children[children != 0]), np.arange(1, tree.n_nodes))
        ):
            raise ValueError("The tree of this Birch is damaged. Call fit to start a new one.")
        return tree

    def add(self, chunk: MemoryDataset, room: Room) -> None:
        """Insert rows in their order."""
        if self.n_subclusters == 0:
            self.exponent = chunk.weight_exponent
        elif chunk.weight_exponent > self.exponent:
            self._fade(chunk.weight_exponent)
        weights = chunk.weights
        if shift := chunk.weight_exponent - self.exponent:
            weights = _scaled(np.ones(chunk.n_rows) if weights is None else weights, shift)
        first = 0
        if self.n_subclusters > room.n_subclusters or self.n_nodes > room.n_nodes:
            self._rebuild(room)
        while (first := self._fill(chunk.rows, first, weights, None, room)) < chunk.n_rows:
            self._rebuild(room)

    def subclusters(self) -> Subclusters:
        """Return the entries of all leaves."""
        return Subclusters(*engine.cf_leaves(self))

    def _fade(self, exponent: int) -> None:
        """Change to a larger exponent, for rows that are heavier than all before."""
        shift, self.exponent = self.exponent - exponent, exponent
        with np.errstate(under="ignore"):
            self.nodes = self.nodes._replace(
                weights=_scaled(self.nodes.weights, shift),
                deviations=np.ldexp(self.nodes.deviations, shift),
            )
        self.max_rise = math.ldexp(self.max_rise, shift)

    def _fill(
        self,
        rows: engine.Rows,
        first: int,
        weights: Floats | None,
        deviations: Floats | None,
        room: Room,
    ) -> int:
        """Insert rows from `first` on while there is room, and return the first that is left."""
        while True:
            first, is_done = engine.cf_insert(
                self, room.n_subclusters, rows, first, weights, deviations
            )
            count = len(self.nodes.counts)
            if is_done or self.n_subclusters >= room.n_subclusters or count >= room.n_nodes:
                return first
            larger = Nodes.empty(min(2 * count + 6, room.n_nodes), self.branching, self._n_columns)
            for name, old in self.nodes._asdict().items():
                getattr(larger, name)[:count] = old
            self.nodes = larger

    def _rebuild(self, room: Room) -> None:
        """Raise the limit until the subclusters, merged anew, leave some of the room free."""
        old, growth = self.subclusters(), min(1 + _GROWTH / self._n_columns, _MOST_GROWTH)
        target = Room(*(max(1, int(_MOST_FILLED * most)) for most in room))
        low = self.max_rise
        high = max(low * growth, self._typical_merge(old), sys.float_info.min)
        while not self._refill(old, high, target):
            low, high, growth = high, high * growth, growth * growth
        for _ in range(_BISECTIONS):
            if self.n_subclusters >= _LEAST_KEPT * len(old.means):
                break
            if self._refill(old, middle := (low + high) / 2, target):
                high = middle
            else:
                low = middle
                self._refill(old, high, target)

    def _refill(self, old: Subclusters, max_rise: float, room: Room) -> bool:
        """Start again from these subclusters, and tell whether there was room for all."""
        self.nodes = Nodes.empty(min(self.n_nodes, room.n_nodes), self.branching, self._n_columns)
        self.max_rise, self.n_nodes, self.n_subclusters = max_rise, 1, 0
        rows = engine.Rows(old.means)
        return self._fill(rows, 0, old.weights, old.deviations, room) == len(old.means)

    def _typical_merge(self, old: Subclusters) -> float:
        """Return the limit under which half of the subclusters could join their nearest."""
        if len(old.means) < 2:
            return 0.0
        probes = fixed_sample(_PROBES, len(old.means), None)
        sq_distances = engine.distance_matrix(
            engine.Rows(old.means), old.means[probes], False, np.float64, 1
        )
        sq_distances[probes, np.arange(len(probes))] = np.inf
        others = sq_distances.argmin(axis=0)
        total = old.weights[probes] + old.weights[others]
        with np.errstate(under="ignore"):
            costs = sq_distances.min(axis=0) * (old.weights[probes] * old.weights[others] / total)
        return float(np.sort(costs)[len(costs) // 2])

    @property
    def _n_columns(self) -> int:
        return int(self.nodes.means.shape[2])


def node_bytes(branching: int, n_columns: int) -> int:
    """Return the size of one node."""
    return _slots(branching) * (8 * n_columns + 20)


def _slots(branching: int) -> int:
    return branching // 8 * 8 + 8


def _scaled(weights: Floats, shift: int) -> Floats:
    """Multiply by a power of two, but keep positive weights positive."""
    with np.errstate(under="ignore"):
        return np.where(weights > 0, np.maximum(np.ldexp(weights, shift), NEGLIGIBLE_WEIGHT), 0)
