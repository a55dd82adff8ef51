"""Constraints to test with, and answers by trying every labelling. None of this imports kmcore."""

import functools
import itertools

import numpy as np


def random_pairs(rng, n, count):
    """Return up to `count` distinct pairs of different rows, in any order."""
    pairs = np.array(list(itertools.combinations(range(n), 2)), int).reshape(-1, 2)
    return rng.permuted(rng.permutation(pairs)[:count], axis=1)


def random_knowledge(rng, n, k, most_apart):
    """Return some of every kind of constraint, which may contradict each other."""

    def some(limit):
        return np.where(rng.random(n) < rng.choice([0, 0.3]), rng.integers(limit, size=n), -1)

    return {
        "must_link": random_pairs(rng, n, rng.choice([0, 0, 1, 2])),
        "cannot_link": random_pairs(rng, n, rng.integers(most_apart + 1)),
        "must_link_groups": some(2),
        "known_labels": some(k),
    }


def pairs_within(rng, truth, count):
    """Return random must-links and cannot-links that `truth` meets."""
    pairs = rng.integers(len(truth), size=(count, 2))
    same = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    return pairs[same], pairs[~same]


def knowledge_within(rng, truth, n_together, n_apart):
    """Return every kind of constraint, all of which `truth` meets."""
    n, k = len(truth), truth.max() + 1
    order = np.argsort(truth, kind="stable")
    chain = np.column_stack((order[:-1], order[1:]))
    chain = chain[truth[chain[:, 0]] == truth[chain[:, 1]]]
    return {
        "must_link": rng.permutation(chain)[:n_together],
        "cannot_link": pairs_within(rng, truth, n_apart)[1],
        "must_link_groups": np.where(rng.random(n) < 0.03, truth + k * rng.integers(2, size=n), -1),
        "known_labels": np.where((rng.random(n) < 0.03) & (truth % 2 == 0), truth, -1),
    }


def mycielski(order):
    """Return the size and edges of a graph that has no triangle, but needs `order` colors."""
    n, edges = 2, np.array([[0, 1]])
    for _ in range(order - 2):
        spokes = np.column_stack((np.arange(n, 2 * n), np.full(n, 2 * n)))
        shadows = np.concatenate((edges, edges[:, ::-1])) + np.array([0, n])
        n, edges = 2 * n + 1, np.concatenate((edges, shadows, spokes))
    return n, edges


@functools.cache
def labellings(n, k):
    """Return all labellings of n rows that leave none of k clusters empty."""
    labels = np.indices([k] * n, np.int8).reshape(n, -1)
    is_full = np.all([(labels == cluster).any(axis=0) for cluster in range(k)], axis=0)
    return np.asfortranarray(labels[:, is_full].T)  # `meets` reads whole columns.


def together(labels, pairs):
    pairs = np.asarray(pairs, int).reshape(-1, 2)
    return labels[..., pairs[:, 0]] == labels[..., pairs[:, 1]]


def meets(labels, must_link=(), cannot_link=(), must_link_groups=(), known_labels=()):
    """Return whether a labelling, or each of many, meets every constraint."""
    met = together(labels, must_link).all(axis=-1) & ~together(labels, cannot_link).any(axis=-1)
    groups, known = np.asarray(must_link_groups, int), np.asarray(known_labels, int)
    for group in np.unique(groups[groups >= 0]):
        met &= np.ptp(labels[..., groups == group], axis=-1) == 0
    return met & (labels[..., np.flatnonzero(known >= 0)] == known[known >= 0]).all(axis=-1)


def solutions(n, k, **knowledge):
    """Return all labellings that meet the constraints and leave no cluster empty."""
    labels = labellings(n, k)
    return labels[meets(labels, **knowledge)]


def costs(X, labels, weights, metric="euclidean"):
    """Return the inertia of each labelling, around the best centers for it."""
    if metric == "cosine":
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    total = 0
    for cluster in np.unique(labels):
        shares = (labels == cluster) * weights
        weight, sq_norm = shares.sum(axis=-1), ((shares @ X) ** 2).sum(axis=-1)
        if metric == "cosine":
            total += weight - np.sqrt(sq_norm)
        else:
            total += shares @ (X**2).sum(axis=1) - sq_norm / np.where(weight > 0, weight, 1)
    return total
