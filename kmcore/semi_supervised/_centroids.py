"""Seeded spherical k-means with soft memberships, on all columns of sparse text.

It sees the rare words that a projection drops. A row is compared with centers that leave that row
out, since in so many columns its own part in a center would hold it there (Dhillon, Guan and Kogan
2002). It is the member of the ensemble that only text has.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore.semi_supervised._algebra import softmax

# The iterations of k-means.
STEPS = 12
# Scores are cosines in units of their spread among the clusters, times this.
SHARPNESS = 3.0
# The weight of a row without a label.
WEIGHT = 0.3


class Centroids(NamedTuple):
    """A direction for each cluster, as columns, scaled so that products with rows are scores."""

    directions: Floats

    @classmethod
    def of(cls, sums: Floats, scale: float) -> Centroids:
        """Return the directions of the clusters' sums of rows."""
        return cls(sums * (scale / _lengths(sums)))

    def scores(self, text: Any, n_threads: int) -> Floats:
        """Return each cluster's score for each row."""
        return np.ascontiguousarray((text @ self.directions).T)


def settle(given: Floats, others: Any) -> tuple[Floats, float]:
    """Return the sums of the other rows in each cluster, and a scale for the cosines.

    `given` has the sums of the labelled rows, as columns.
    """
    sums, scale = np.zeros_like(given), 1.0
    weights = np.zeros((others.shape[0], given.shape[1]))
    for _ in range(STEPS if others.shape[0] else 0):
        total = given + sums
        cosines = (others @ total - weights) / _lengths(total)
        scale = SHARPNESS / (cosines.std(axis=1).mean() or 1.0)
        weights = WEIGHT * softmax(scale * cosines.T).T
        sums = others.T @ weights
    return sums, scale


def _lengths(sums: Floats) -> Floats:
    lengths = np.sqrt(np.square(sums).sum(axis=0))
    return np.where(lengths > 0, lengths, 1.0)
