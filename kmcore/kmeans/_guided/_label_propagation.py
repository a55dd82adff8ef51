"""Label propagation, which merges the sub-clusters of `GuidedKMeans` into clusters.

A sub-cluster without labels takes the class that a random walk from it most likely meets first: the
harmonic solution of Zhu, Ghahramani and Lafferty (2003).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._numerics import matmul


class Walks(NamedTuple):
    """For walks from each node: the chance of ending in each class, and the mean duration."""

    chances: Floats
    durations: Floats


def merge(links: Floats, votes: Floats, weights: Floats, n_threads: int) -> Int32s:
    """Return the cluster of each sub-cluster.

    `votes` holds each sub-cluster's labelled weight for each cluster, and `weights` all its weight.
    A cluster without votes starts where walks last longest: in a heavy group with weak links out.
    """
    votes = votes.copy()
    walks = walk(links, votes, weights, n_threads)
    for cluster in np.flatnonzero(~votes.any(axis=0)):
        if len(free := np.flatnonzero(~votes.any(axis=1))):
            votes[free[walks.durations[free].argmax()], cluster] = 1
            walks = walk(links, votes, weights, n_threads)
    # Of classes that tie in a sub-cluster, its neighbors choose.
    is_best = walks.chances == walks.chances.max(axis=1, keepdims=True)
    around = matmul(links, walks.chances, n_threads)
    clusters: Int32s = np.where(is_best, around, -1).argmax(axis=1).astype(np.int32)
    # A class that is outvoted everywhere takes its best sub-cluster from one that has another.
    for cluster in np.setdiff1d(np.arange(votes.shape[1]), clusters):
        claims = walks.chances[:, cluster] * (np.bincount(clusters)[clusters] > 1)
        if claims.any():
            clusters[claims.argmax()] = cluster
    return clusters


def walk(links: Floats, votes: Floats, weights: Floats, n_threads: int) -> Walks:
    """Solve for walks on a connected graph that end at the first node with votes.

    A walk stays at a node for its weight over its links. Nodes are eliminated one by one, and each
    pivot is the sum of the links that remain. Nothing is subtracted, so links may differ by any
    number of orders (Grassmann, Taksar and Heyman 1985).
    """
    totals = np.cumsum(votes, axis=1)[:, -1]
    ends, free = np.flatnonzero(totals), np.flatnonzero(totals == 0)
    solution = np.zeros((len(links), 1 + votes.shape[1]))  # The duration, then the chances.
    solution[ends, 1:] = votes[ends] / totals[ends, None]
    if len(free):
        exits = matmul(links[np.ix_(free, ends)], solution[ends, 1:], n_threads)
        system, width = (
            np.hstack((weights[free, None], exits, links[np.ix_(free, free)])),
            len(exits.T) + 1,
        )
        for node in reversed(range(len(free))):
            row = system[node, : width + node]
            row /= np.cumsum(row[1:])[-1]
            neighbors = np.flatnonzero(row[width:])
            system[neighbors, : len(row)] += system[neighbors, len(row), None] * row
        for node, row in enumerate(system):
            neighbors = np.flatnonzero(row[width : width + node])
            terms = row[width + neighbors, None] * solution[free[neighbors]]
            solution[free[node]] = np.cumsum(np.vstack((row[:width], terms)), axis=0)[-1]
    return Walks(solution[:, 1:], solution[:, 0])
