"""Slow, obvious versions of what the engine computes. None of this imports kmcore."""

import math
from fractions import Fraction

import numpy as np
import scipy.sparse


def add_lanes(terms):
    """Sum the last axis as the reference formula does: column j into lane j mod 8, then a tree."""
    lanes = np.zeros((*terms.shape[:-1], 8))
    for j in range(terms.shape[-1]):
        lanes[..., j % 8] += terms[..., j]
    four = lanes[..., :4] + lanes[..., 4:]
    two = four[..., :2] + four[..., 2:]
    return two[..., 0] + two[..., 1]


def dense(X):
    return np.asarray(X.toarray() if scipy.sparse.issparse(X) else X, np.float64)


def two_double_lanes(terms):
    """Sum the last axis into lanes, each an unevaluated sum of two doubles."""
    high, low = np.zeros((2, *terms.shape[:-1], 8))
    for j in range(terms.shape[-1]):
        before, term = high[..., j % 8].copy(), terms[..., j]
        high[..., j % 8] += term
        larger, smaller = np.maximum(before, term), np.minimum(before, term)
        low[..., j % 8] += smaller - (high[..., j % 8] - larger)
    return high, low


def squares(X, centers):
    """Return every squared distance, by the formula for dense or for sparse rows."""
    rows, centers = dense(X)[:, None], dense(centers)
    if not scipy.sparse.issparse(X):
        return add_lanes((rows - centers) ** 2)
    stored = rows != 0
    high, low = two_double_lanes(centers**2)
    covered_high, covered_low = two_double_lanes(stored * centers**2)
    rest = add_lanes((high - covered_high) + (low - covered_low))
    return add_lanes(stored * (rows - centers) ** 2) + np.maximum(rest, 0)


def assign(X, centers):
    matrix = squares(X, centers)
    return matrix.argmin(axis=1), matrix.min(axis=1)


def mean(rows, weights):
    """Return the weighted mean in exact rational arithmetic, rounded once."""
    weights = [Fraction(weight) for weight in weights]
    return [
        float(
            sum(w * Fraction(value) for w, value in zip(weights, column, strict=True))
            / sum(weights)
        )
        for column in dense(rows).T.tolist()
    ]


def settle(X, centers, weights):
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
    centers, labels, distances = settle(X, np.array(centers, X.dtype), weights)
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        moved = centers.copy()
        for cluster in set(labels[weights > 0]):
            moved[cluster] = mean(dense(X)[labels == cluster], weights[labels == cluster])
        if np.array_equal(moved, centers):
            break
        centers, labels, distances = settle(X, moved, weights)
    return centers, labels, math.fsum(weights * distances), n_iter
