"""External measures: how well two partitions of the same rows agree.

They are the adjusted Rand index (Hubert and Arabie 1985), normalized mutual information, purity,
matched accuracy and BCubed. Each works from a sparse contingency table, which the ensemble also
uses to align its members.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Int64s, Mask
from kmcore._input import check_aligned
from kmcore._native import engine
from kmcore._parameters import check_choice
from kmcore.metrics._partition import as_partition

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda one, other: (one + other) / 2,
    "geometric": lambda one, other: math.sqrt(one * other),
    "min": min,
    "max": max,
}


class Contingency(NamedTuple):
    """The cells of a contingency table that are not empty, and its margins."""

    classes: Int64s
    clusters: Int64s
    counts: Int64s
    class_sizes: Int64s
    cluster_sizes: Int64s
    n_rows: int

    @classmethod
    def of(cls, classes: Array, clusters: Array, weights: Any = None) -> Contingency:
        """Count the overlaps of two partitions, given as numbers from 0 on, or sum `weights`."""
        class_sizes, cluster_sizes = np.bincount(classes, weights), np.bincount(clusters, weights)
        width, keys = len(cluster_sizes), classes.astype(np.int64) * len(cluster_sizes) + clusters
        if len(class_sizes) * width <= len(keys):
            table = np.bincount(keys, weights)
            cells, counts = table.nonzero()[0], table[table > 0]
        else:
            cells, counts = np.unique(keys, return_counts=True)
            if weights is not None:
                counts = np.bincount(np.searchsorted(cells, keys), weights)
        return cls(cells // width, cells % width, counts, class_sizes, cluster_sizes, len(keys))

    def normalized_information(self, average: str = "arithmetic") -> float:
        """Return the mutual information over an average of the entropies."""
        one, other, joint = map(_entropy, (self.class_sizes, self.cluster_sizes, self.counts))
        if one == 0 or other == 0:
            return float(one == other)
        return min(1.0, max(0.0, one + other - joint) / _AVERAGES[average](one, other))

    def best_matching(self) -> Mask:
        """Mark the cells with the greatest total of which no two share a class or a cluster."""
        is_matched = np.zeros(len(self.counts), bool)
        weights = self.counts.astype(np.float64)
        is_matched[engine.best_matching(self.classes, self.clusters, weights)] = True
        return is_matched


class BCubed(NamedTuple):
    """The mean precision and recall of the rows, and the harmonic mean of the two."""

    precision: float
    recall: float
    f1: float

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, float]]:
        return (), self._asdict()  # A pickle then holds the fields by name, not by position.


def adjusted_rand_score(labels_true: Any, labels_pred: Any, *, noise: str = "cluster") -> float:
    """Return the agreement on pairs of rows: 1 for the same partition, and about 0 by chance.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Numbers or text. Only their equality counts. Two empty labellings score 1.
    noise : {"cluster", "singletons", "drop"}, default="cluster"
        Rows labelled -1, None or NaN form one more cluster, as in scikit-learn; or one each; or
        are left out, whichever side has that label.

    Examples
    --------
    >>> from kmcore.metrics import adjusted_rand_score
    >>> adjusted_rand_score(["a", "a", "b", "b"], [7, 7, 0, 0])
    1.0
    """
    table = _contingency(labels_true, labels_pred, noise)
    both, true, found = map(_count_pairs, (table.counts, table.class_sizes, table.cluster_sizes))
    pairs = table.n_rows * (table.n_rows - 1) // 2
    if both == true == found:
        return 1.0
    return 2 * (both * pairs - true * found) / ((true + found) * pairs - 2 * true * found)


def normalized_mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    average_method: str = "arithmetic",
    noise: str = "cluster",
) -> float:
    """Return the mutual information over an average of the two entropies, from 0 to 1.

    Parameters
    ----------
    labels_true, labels_pred, noise
        As in `adjusted_rand_score`.
    average_method : {"arithmetic", "geometric", "min", "max"}, default="arithmetic"
    """
    average = check_choice("average_method", average_method, _AVERAGES)
    return _contingency(labels_true, labels_pred, noise).normalized_information(average)


def purity_score(labels_true: Any, labels_pred: Any, *, noise: str = "cluster") -> float:
    """Return the share of rows that are of their cluster's largest class.

    More clusters always score well. The parameters are those of `adjusted_rand_score`.
    """
    table = _contingency(labels_true, labels_pred, noise)
    largest = np.zeros_like(table.cluster_sizes)
    np.maximum.at(largest, table.clusters, table.counts)
    return int(largest.sum()) / table.n_rows


def matched_accuracy(labels_true: Any, labels_pred: Any, *, noise: str = "cluster") -> float:
    """Return the accuracy under the best one-to-one naming of the clusters by the classes.

    The parameters are those of `adjusted_rand_score`.

    Examples
    --------
    >>> from kmcore.metrics import matched_accuracy
    >>> matched_accuracy(["a", "a", "b", "b"], [1, 1, 0, 2])
    0.75
    """
    table = _contingency(labels_true, labels_pred, noise)
    return int(table.counts[table.best_matching()].sum()) / table.n_rows


def bcubed(labels_true: Any, labels_pred: Any, *, noise: str = "cluster") -> BCubed:
    """Return the BCubed scores (Bagga and Baldwin 1998).

    A row's precision is the share of its cluster that has its class, and its recall the share of
    its class that is in its cluster. The parameters are those of `adjusted_rand_score`.
    """
    table = _contingency(labels_true, labels_pred, noise)
    precision, recall = (
        math.fsum(table.counts * (table.counts / sizes)) / table.n_rows
        for sizes in (table.cluster_sizes[table.clusters], table.class_sizes[table.classes])
    )
    return BCubed(precision, recall, 2 * precision * recall / (precision + recall))


def _contingency(labels_true: Any, labels_pred: Any, noise: str) -> Contingency:
    classes = as_partition(labels_true, None, "labels_true", noise)
    clusters = as_partition(labels_pred, len(classes), "labels_pred", noise)
    check_aligned(labels_true=labels_true, labels_pred=labels_pred)
    kept = (classes >= 0) & (clusters >= 0)
    if not len(kept):  # Two empty labellings agree as fully as two of one row.
        return Contingency.of(np.zeros(1, np.int32), np.zeros(1, np.int32))
    if not kept.any():
        raise ValueError("No row has a label in both labels_true and labels_pred to compare.")
    return Contingency.of(classes[kept], clusters[kept])


def _count_pairs(sizes: Int64s) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


def _entropy(sizes: Int64s) -> float:
    shares = sizes[sizes > 0] / sizes.sum()
    return -math.fsum(shares * engine.logarithms(shares))
