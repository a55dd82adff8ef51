"""From many partitions of the same rows to one, for `SelectiveEnsemble`.

Partitions are selected by their normalized mutual information, aligned by an optimal matching of
their clusters, and combined by a weighted vote (Zhou and Tang 2006).

A partition numbers its clusters from 0, and has -1 for a row that it leaves out. Votes are
integers, so that "at least average" and "more than half" never turn on rounding.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Int64s, Mask
from kmcore.metrics._agreement import Contingency

ABSTAIN = -1

# The best member's votes: finer than any real difference in merit, coarser than rounding.
_MOST_VOTES = 2**24

# The count holds a table of rows by clusters with about this many cells, which stay in cache.
_TABLE_CELLS = 2**17


class Count(NamedTuple):
    """Each row's winning cluster, the lowest of equals, and its share of all votes."""

    winners: Int32s
    shares: Floats

    @property
    def is_disputed(self) -> Mask:
        """Mark the rows whose winner lacks a majority."""
        return self.shares <= 0.5


def merits(partitions: Sequence[Int32s], known: Int32s | None, weights: Floats | None) -> Floats:
    """Return each one's mean information with the others, times that with the `known` classes."""
    shared = np.zeros((len(partitions), len(partitions)))
    for one, other in itertools.combinations(range(len(partitions)), 2):
        information = _information(partitions[one], partitions[other], weights)
        shared[one, other] = shared[other, one] = information
    result: Floats = np.array([math.fsum(row) for row in shared]) / max(1, len(partitions) - 1)
    if known is None:
        return result
    rows = np.flatnonzero(known >= 0)
    weights = None if weights is None else weights[rows]
    with_known = np.array([_information(each[rows], known[rows], weights) for each in partitions])
    if with_known.any():  # Labels of one class may tell nothing.
        result *= with_known
    return result


def select(merit: Floats) -> Int64s:
    """Return the members' votes: in proportion to their merit, or none below the average."""
    if not merit.any():
        return np.ones(len(merit), np.int64)
    votes = np.rint(merit / merit.max() * _MOST_VOTES).astype(np.int64)
    return np.where(votes * len(votes) >= votes.sum(), votes, 0)


def heaviest(partition: Int32s, n_clusters: int, weights: Floats | None) -> Int32s:
    """Return the partition with at most its `n_clusters` heaviest clusters, numbered in order."""
    sizes = np.bincount(partition + 1, weights)[1:]
    kept = np.sort(np.argsort(-sizes, kind="stable")[: min(n_clusters, np.count_nonzero(sizes))])
    numbers = np.full(len(sizes) + 1, ABSTAIN, np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers[partition]


def align(partition: Int32s, n_clusters: int, reference: Int32s, weights: Floats | None) -> Int32s:
    """Match the `n_clusters` clusters one to one with the reference's, for the most overlap.

    A cluster without a partner gets -1.
    """
    partners = np.full(n_clusters, ABSTAIN, np.int32)
    both = (partition >= 0) & (reference >= 0)
    if weights is not None:
        both &= weights > 0
    if both.any():
        if weights is not None:  # The matching compares sums, which must not drop light rows.
            weights = np.ceil(weights[both] / weights[both].max() * _MOST_VOTES)
        table = Contingency.of(partition[both], reference[both], weights)
        is_matched = table.best_matching()
        partners[table.classes[is_matched]] = table.clusters[is_matched]
    return partners


def rename(partition: Int32s, names: Int32s) -> Int32s:
    """Return the partition with cluster j called ``names[j]``."""
    return np.append(names, np.int32(ABSTAIN))[partition]


def count(ballots: Sequence[Int32s], votes: Int64s, n_clusters: int) -> Count:
    """Count the votes on aligned partitions, a block of rows at a time."""
    n_rows, height = len(ballots[0]), 1 + _TABLE_CELLS // (n_clusters + 1)
    winners, support = np.empty(n_rows, np.int32), np.empty(n_rows, np.int64)
    for start in range(0, n_rows, height):
        block, rows = slice(start, start + height), np.arange(min(height, n_rows - start))
        table = np.zeros((len(rows), n_clusters + 1), np.int64)  # Abstentions come last.
        for ballot, vote in zip(ballots, votes, strict=True):
            table[rows, ballot[block]] += vote
        winners[block] = table[:, :-1].argmax(axis=1)
        support[block] = table[rows, winners[block]]
    return Count(winners, support / votes.sum())


def outvoted(labels: Int32s, reference: Int32s, n_clusters: int, weights: Floats | None) -> Indices:
    """Return the clusters to `restore`, so that each that the reference fills has rows."""
    is_filled = np.bincount(reference + 1, weights, n_clusters + 1)[1:] > 0
    clusters = np.empty(0, np.intp)
    while True:  # Restoring one cluster may take the last rows of another.
        sizes = np.bincount(restore(labels, reference, clusters), weights, n_clusters)
        if not len(empty := np.flatnonzero(is_filled & (sizes == 0))):
            return clusters
        clusters = np.append(clusters, empty)


def restore(labels: Int32s, reference: Int32s, clusters: Indices) -> Int32s:
    """Return the labels, with these clusters holding their rows of the reference again."""
    return np.where(np.isin(reference, clusters), reference, labels)


def _information(one: Int32s, other: Int32s, weights: Floats | None) -> float:
    """Return the normalized mutual information. Rows left out count as one more cluster."""
    return Contingency.of(one + 1, other + 1, weights).normalized_information()
