"""COBWEB's tree as arrays, around the C code that grows it.

src/methods/conceptual/concept.h gives the layout of a concept, and cobweb.h that of the tree.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s
from kmcore._columns import Column
from kmcore._estimator import record
from kmcore._input import Table
from kmcore._memory import require_memory
from kmcore._native import engine

# The numbers that a concept keeps for each column of numbers, and of categories.
_NUMBER_FIELDS, _CATEGORY_FIELDS = 3, 2
# A cut joins its clusters from so many subtrees for each, and so many more.
_PARTS_A_CLUSTER, _MORE_PARTS = 2, 30
# In an estimate for a blank cell, a concept's parent counts as so many rows.
_PARENT_ROWS = 4
# A column with less counts as constant, since the precision would overflow.
_LEAST_VARIANCE = 1e-290
# The first acuity leaves out values that lie so many times the range of the middle 90% beyond it.
_FAR = 10


class ConceptTree(NamedTuple):
    """Concepts in breadth-first order.

    Attributes
    ----------
    starts : ndarray of int32
        Node i has the children from ``starts[i]`` up to ``starts[i + 1]``.
    concepts : ndarray of float64
        A line for each node.
    count_starts : ndarray of int64
        Where the counts of each column of categories begin in a line, and where the last end.
    precisions : ndarray of float64
        One over the square of each numeric column's acuity.
    """

    starts: Int32s
    concepts: Floats
    count_starts: Int64s
    precisions: Floats

    def fitted_to(self, rows: Table, acuity: float) -> ConceptTree:
        """Return the tree with room for the rows' categories, and acuities that allow for them."""
        sizes = [len(each) for each in rows.categories]
        count_starts, concepts = np.cumsum([self.count_starts[0], *sizes]), self.concepts
        if count_starts[-1] > self.count_starts[-1]:
            require_memory(8 * len(concepts) * int(count_starts[-1]), "The concept tree")
            added = np.diff(count_starts - self.count_starts)
            concepts = np.insert(concepts, np.repeat(self.count_starts[1:], added), 0, axis=1)
        variances = np.array(
            [_variance(self.moments(0, at), values) for at, values in enumerate(rows.numbers.T)]
        )
        precisions = 1 / np.where(variances > _LEAST_VARIANCE, variances * acuity**2, np.inf)
        return ConceptTree(self.starts, concepts, count_starts, precisions)

    def grown(self, rows: Table, order: Array, max_concepts: int) -> ConceptTree:
        """Return the tree with the rows added in this order, and pruned whenever it gets full."""
        # Every inner node has two children or more, so there are under two nodes for each row.
        enough = 2 * (int(self.concepts[0, 0]) + len(order)) + 1
        tree, capacity = self, min(max_concepts, enough, 2**31 - 2)
        require_memory(24 * capacity * self.concepts.shape[1], "The concept tree")
        while len(order):
            count = len(order)
            if capacity < enough:
                if 4 * len(tree.concepts) > 3 * capacity:
                    tree = tree._pruned(capacity // 2)
                count = (capacity - len(tree.concepts)) // 2
            batch, order = order[:count], order[count:]
            grown = tree._native().grown(rows.numbers[batch], rows.codes[batch], capacity)
            tree = tree._replace(starts=grown[0], concepts=grown[1])
        return tree

    def leaves(self, rows: Table, n_threads: int) -> Int32s:
        """Return the leaf that each row reaches."""
        return self._native().leaves(rows.numbers, rows.codes, n_threads)

    def cut(self, n_clusters: int | None) -> Floats:
        """Return the concepts of at most so many clusters, or of the root's children."""
        if n_clusters is None:
            return self.concepts[1 : self.starts[1]] if len(self.concepts) > 1 else self.concepts
        n_clusters = min(n_clusters, len(self.concepts))
        return self._native().cut(_PARTS_A_CLUSTER * n_clusters + _MORE_PARTS, n_clusters)

    def classify(self, clusters: Floats, rows: Table, n_threads: int) -> Int32s:
        """Return the cluster whose score gains most from each row, or -1 for a blank row."""
        starts = np.full(len(clusters) + 2, len(clusters) + 1, np.int32)
        starts[0] = 1
        flat = self._replace(starts=starts, concepts=np.concatenate([self.concepts[:1], clusters]))
        labels = flat.leaves(rows, n_threads) - np.int32(1)
        labels[np.isnan(rows.numbers).all(axis=1) & (rows.codes < 0).all(axis=1)] = -1
        return labels

    def children(self, node: int) -> range:
        """Return a node's children."""
        return range(self.starts[node], self.starts[node + 1])

    def parents(self) -> Int32s:
        """Return each node's parent, which is -1 for the root."""
        nodes = np.arange(-1, len(self.concepts), dtype=np.int32)
        return np.repeat(nodes, np.diff(self.starts, prepend=0))

    def moments(self, nodes: Array | int, place: int) -> Floats:
        """Return the filled cells, mean and squared deviations of one of the numeric columns."""
        start = 1 + _NUMBER_FIELDS * place
        return self.concepts[nodes, start : start + _NUMBER_FIELDS].T

    def counts(self, nodes: Array | int, place: int) -> Floats:
        """Return the count of each category of one of the categorical columns."""
        return self.concepts[nodes, self.count_starts[place] : self.count_starts[place + 1]]

    def estimate(self, leaves: Int32s, place: int, is_category: bool) -> Floats:
        """Return the expected number, or the likeliest code, in each of these leaves.

        A leaf has few rows, so each concept's estimate is shrunk toward that of its parent. It is
        NaN if the column has never had a value.
        """
        nodes, inverse = np.unique(leaves, return_inverse=True)
        parents, rest, active = self.parents(), np.ones(len(nodes)), np.arange(len(nodes))
        width = len(self.counts(0, place)) if is_category else 1
        if not (self.counts(0, place).any() if is_category else self.moments(0, place)[0]):
            return np.full(len(leaves), np.nan)
        found = np.zeros((len(nodes), width))
        while len(active):
            if is_category:
                sums = self.counts(nodes, place)
                cells = sums.sum(axis=1)
            else:
                cells, means, _ = self.moments(nodes, place)
                sums = (cells * means)[:, None]
            is_inner = nodes > 0
            rest /= cells + _PARENT_ROWS * is_inner
            found[active] += rest[:, None] * sums
            rest, active = _PARENT_ROWS * rest[is_inner], active[is_inner]
            nodes = parents[nodes[is_inner]]
        return np.asarray((found.argmax(axis=1) if is_category else found[:, 0])[inverse], float)

    def _pruned(self, count: int) -> ConceptTree:
        """Return at most so many nodes. The concepts with the fewest rows become leaves."""
        n_children = np.diff(self.starts)
        by_size = np.argsort(-self.concepts[:, 0], kind="stable")
        n_children[by_size[np.cumsum(n_children[by_size]) >= count]] = 0
        is_kept = np.append(True, n_children[self.parents()[1:]] > 0)
        starts = np.cumsum(np.append(np.int32(1), n_children[is_kept]), dtype=np.int32)
        return self._replace(starts=starts, concepts=self.concepts[is_kept])

    def _native(self) -> engine.ConceptTree:
        return engine.ConceptTree(*self)


CONCEPT_TREE = record(ConceptTree, *ConceptTree._fields)


def empty_tree(rows: Table) -> ConceptTree:
    """Return a root without rows or categories, for these columns."""
    n_numeric, n_categorical = rows.numbers.shape[1], rows.codes.shape[1]
    width = 1 + _NUMBER_FIELDS * n_numeric + _CATEGORY_FIELDS * n_categorical
    count_starts = np.full(n_categorical + 1, width, np.int64)
    return ConceptTree(np.ones(2, np.int32), np.zeros((1, width)), count_starts, np.ones(n_numeric))


def places(columns: Sequence[Column]) -> list[int]:
    """Return each used column's place among those of categories, or else among those of numbers."""
    is_category = np.array([column.kind == "category" for column in columns])
    return list(np.where(is_category, np.cumsum(is_category), np.cumsum(~is_category)) - 1)


def _variance(moments: Floats, values: Floats) -> float:
    """Return the variance of a column's earlier cells and its new ones together."""
    cells, mean, deviations = moments
    values = values[~np.isnan(values)]
    if len(values):
        # One wild value would make the acuity so coarse that all others look alike.
        low, high = np.quantile(values, [0.05, 0.95], method="closest_observation")
        if not cells and (margin := _FAR * (high - low)):
            values = values[(low - margin <= values) & (values <= high + margin)]
        # The mean of equal values may be off by its rounding, and that of zeros is not.
        offsets = values - values[0]
        step = offsets.mean() + (values[0] - mean)
        deviations += len(values) * (offsets.var() + step**2 * cells / (cells + len(values)))
    return float(deviations / max(cells + len(values), 1))
