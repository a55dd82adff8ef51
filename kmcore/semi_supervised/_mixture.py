"""A Gaussian mixture with one shrunk covariance, which is also the learned metric.

With labels alone it is regularized linear discriminant analysis (Friedman 1989), in which EM gives
the other rows a small weight (Nigam et al. 2000). With pairs it is the constrained mixture of
Shental et al. 2003. It is one of the models that vote, and gives the others their metric.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore._numerics import cholesky, log, matmul, whitening

# The covariance is shrunk toward a sphere by so many imagined rows for each column.
SHRINKAGE = 0.6
# Each cluster's share is drawn toward the others by so many imagined rows.
PRIOR_ROWS = 2.0
# The directions between the clusters' means get this much of the learned metric, against 1.
BETWEEN = 1.0
# The variance within clusters counts as at least this part of the rows' own.
_LEAST_VARIANCE = 1e-6


class Moments(NamedTuple):
    """Weighted sums: of each cluster's memberships and rows, and of all rows' outer products."""

    sizes: Floats
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, points: Floats, memberships: Floats, n_threads: int) -> Moments:
        """Return the moments. A row's memberships sum to its weight."""
        products = matmul(points.T * memberships.sum(axis=0), points, n_threads)
        return cls(memberships.sum(axis=1), matmul(memberships, points, n_threads), products)

    def reassigned(self, points: Floats, memberships: Floats, n_threads: int) -> Moments:
        """Return the moments for other memberships of the same rows, under the same weights."""
        sums = matmul(memberships, points, n_threads)
        return Moments(memberships.sum(axis=1), sums, self.products)

    def plus(self, other: Moments, factor: float = 1) -> Moments:
        """Return these moments with a multiple of others added."""
        return Moments(*(a + factor * b for a, b in zip(self, other, strict=True)))


class Mixture(NamedTuple):
    """A map to unit covariance, the clusters' means after it, and the clusters' shares."""

    whitening: Floats
    means: Floats
    shares: Floats

    @classmethod
    def of(cls, moments: Moments, shrinkage: float = SHRINKAGE) -> Mixture:
        """Return the M-step's estimate."""
        sizes, sums, products = moments
        n_columns, total = len(products), float(sizes.sum())
        means = sums / np.maximum(sizes, 1e-9)[:, None]
        scatter = products - matmul(sums.T, means)
        freedom = max(total - len(sizes), total / 2)
        variance = max(scatter.trace() / (freedom * n_columns), _LEAST_VARIANCE)
        imagined = shrinkage * n_columns
        covariance = (scatter + imagined * variance * np.eye(n_columns)) / (freedom + imagined)
        root, shares = whitening(covariance), sizes + PRIOR_ROWS
        return cls(root, matmul(means, root), shares / shares.sum())

    def scores(self, points: Floats, n_threads: int) -> Floats:
        """Return log probabilities, up to a term for each point."""
        return self.column_scores(points.T, n_threads)

    def column_scores(self, columns: Floats, n_threads: int) -> Floats:
        """Do the same for points that are columns, as the engine's product needs them."""
        offsets = log(self.shares) - np.square(self.means).sum(axis=1) / 2
        scores = matmul(matmul(self.means, self.whitening.T), columns, n_threads)
        scores += offsets[:, None]
        return scores

    def log_density(self, moments: Moments) -> float:
        """Return the mean log density of the rows in their own clusters, up to a constant."""
        total = moments.sizes.sum()
        squares = (matmul(moments.products, self.whitening) * self.whitening).sum()
        within = squares - (moments.sizes * np.square(self.means).sum(axis=1)).sum()
        choices = (moments.sizes * log(self.shares)).sum()
        return float(log(self.whitening.diagonal()).sum() + (choices - within / 2) / total)

    def metric(self) -> Floats:
        """Return a map that whitens, and then stretches the directions between the means.

        Whitening alone gives columns of pure noise as much weight as any (Hastie and Tibshirani
        1996).
        """
        centered = self.means - matmul(self.shares[None], self.means)
        between = matmul(centered.T * self.shares, centered)
        size = len(between)
        stretch = np.eye(size) / size + between * (BETWEEN / (between.trace() or math.inf))
        return matmul(self.whitening, cholesky(stretch).T)
