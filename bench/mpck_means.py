"""MPCK-means (Bilenko, Basu and Mooney 2004) in NumPy, as a peer for the study of pairs.

It starts from k-means, learns one diagonal metric, and gives each pair a weight of one. That of
active-semi-supervised-clustering compares all pairs of rows in a Python loop in every iteration,
and refuses pairs that contradict each other, so it cannot run the study.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kmcore import KMeans

ITERATIONS = 10


def mpck_means(
    X: NDArray[Any], k: int, must_link: NDArray[Any], cannot_link: NDArray[Any], seed: int
) -> NDArray[Any]:
    """Return a label for every row."""
    rng, pairs = np.random.default_rng(seed), np.vstack((must_link, cannot_link))
    is_must, squares = np.arange(len(pairs)) < len(must_link), np.subtract(*X[pairs.T]) ** 2
    ends = {row: np.nonzero(pairs == row) for row in np.unique(pairs)}
    centers, metric = (
        KMeans(k, random_state=seed).fit(X).cluster_centers_.copy(),
        np.ones(X.shape[1]),
    )
    labels = np.full(len(X), -1)
    for _ in range(ITERATIONS):
        # Two sweeps find a pair of rows that are nearly the farthest apart.
        far = X[((X - X[((X**2) @ metric).argmax()]) ** 2 @ metric).argmax()]
        span = (X[((X - far) ** 2 @ metric).argmax()] - far) ** 2
        penalties = np.where(is_must[:, None], squares, span - squares)
        # Joining a partner's cluster saves a must-link's penalty, and costs a cannot-link's.
        costs = np.where(is_must, -1, 1) * np.maximum(penalties @ metric, 0)
        distances, before = cdist(X, centers, "sqeuclidean", w=metric), labels
        labels = distances.argmin(axis=1)
        labels[list(ends)] = before[list(ends)]
        for row in rng.permutation(list(ends)):
            own, side = ends[row]
            extra = np.bincount(labels[pairs[own, 1 - side]] + 1, costs[own], k + 1)[1:]
            labels[row] = (distances[row] + extra).argmin()
        if np.array_equal(labels, before):
            break
        for cluster in np.unique(labels):
            centers[cluster] = X[labels == cluster].mean(axis=0)
        is_broken = np.equal(*labels[pairs.T]) != is_must
        scatter = ((X - centers[labels]) ** 2).sum(axis=0)
        scatter += penalties[is_broken & is_must].sum(axis=0) / 2
        scatter += np.maximum(penalties[is_broken & ~is_must].sum(axis=0), 0)
        metric = len(X) / np.maximum(scatter, 1e-3 * len(X))
    return labels
