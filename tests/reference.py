"""Slow, obvious versions of what the engine computes. None of this imports kmcore."""

import math

import numpy as np
import scipy.sparse


def add_lanes(terms):
    """Sum an array for each column in the formula's order: j into lane j mod 8, then a tree."""
    lanes = [0.0] * 8
    for j, term in enumerate(terms):
        lanes[j % 8] = lanes[j % 8] + term
    four = [lanes[j] + lanes[j + 4] for j in range(4)]
    return (four[0] + four[2]) + (four[1] + four[3])


def dense(X):
    return np.asarray(X.toarray() if scipy.sparse.issparse(X) else X, np.float64)


def double_double_lanes(terms, shape):
    """Sum one array for each column into lanes, each an unevaluated sum of two doubles."""
    high, low = np.zeros((2, 8, *shape))
    for j, term in enumerate(terms):
        larger, smaller = np.maximum(high[j % 8], term), np.minimum(high[j % 8], term)
        high[j % 8] += term
        low[j % 8] += smaller - (high[j % 8] - larger)
    return high, low


def sq_distances(X, centers):
    """Return every squared distance, by the formula for dense or for sparse rows."""
    columns = list(zip(dense(X).T[:, :, None], dense(centers).T.copy(), strict=True))
    if not scipy.sparse.issparse(X):
        return add_lanes((x - c) ** 2 for x, c in columns)
    # The columns that a row does not store add the center's squared norm, less its stored part.
    n, k = X.shape[0], len(columns[0][1])
    high, low = double_double_lanes((c**2 for _, c in columns), (1, k))
    stored_high, stored_low = double_double_lanes(((x != 0) * c**2 for x, c in columns), (n, k))
    rest = add_lanes((high - stored_high) + (low - stored_low))
    return add_lanes((x != 0) * (x - c) ** 2 for x, c in columns) + np.maximum(rest, 0)


def assign(X, centers):
    matrix = sq_distances(X, centers)
    return matrix.argmin(axis=1), matrix.min(axis=1)


def as_integer(value):
    """Return a float times 2**1074, which is a whole number for every float."""
    numerator, denominator = float(value).as_integer_ratio()
    return numerator << 1075 - denominator.bit_length()


def mean(rows, weights):
    """Return the weighted mean in exact integer arithmetic. Python rounds the quotient once."""
    weights = list(map(as_integer, weights))
    total = sum(weights) << 1074
    return [
        sum(w * as_integer(value) for w, value in zip(weights, column, strict=True)) / total
        for column in dense(rows).T.tolist()
    ]


def assign_and_relocate(X, centers, weights):
    """Assign, moving the centers of empty clusters to the farthest distinct rows."""
    centers = centers.copy()
    while True:
        labels, distances = assign(X, centers)
        empty = sorted(set(range(len(centers))) - set(labels[weights > 0]))
        far = np.where(weights > 0, distances, 0)
        order = [row for row in np.argsort(-far, kind="stable") if far[row] > 0]
        distinct = list(dict.fromkeys(tuple(values) for values in dense(X)[order]))
        if not empty or not distinct:
            return centers, labels, distances
        for cluster, values in zip(empty, distinct, strict=False):
            centers[cluster] = values


def lloyd(X, centers, max_iter, weights=None):
    """Return the centers, labels, inertia and number of iterations, with no tolerance."""
    weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, np.float64)
    centers, labels, distances = assign_and_relocate(X, np.array(centers, X.dtype), weights)
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        moved = centers.copy()
        for cluster in set(labels[weights > 0]):
            moved[cluster] = mean(dense(X)[labels == cluster], weights[labels == cluster])
        if np.array_equal(moved, centers):
            break
        centers, labels, distances = assign_and_relocate(X, moved, weights)
    return centers, labels, math.fsum(weights * distances), n_iter


def gain_of_best_cycle(X, centers, labels):
    """No labels with the same sizes are cheaper unless some cycle of moves gains."""
    costs = sq_distances(X, centers)
    extras = costs - costs[np.arange(len(costs)), labels, None]
    paths = np.array([extras[labels == cluster].min(axis=0) for cluster in range(len(centers))])
    paths += 1e-13 * costs.max()
    for middle in range(len(centers)):
        paths = np.minimum(paths, paths[:, [middle]] + paths[middle])
    return -paths.diagonal().min()
