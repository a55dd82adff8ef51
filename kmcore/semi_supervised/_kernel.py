"""Models that are sums of Gaussian radial basis functions at k-means prototypes.

Both are Gaussian processes in the subset-of-regressors form (Rasmussen and Williams 2006, 8.3.1),
with a linear term. `ridges` is least-squares classification, and votes in the ensemble.
`Softmax` maximizes the likelihood of the labels and pairs themselves, and so turns
pairs into labels for the ensemble.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats
from kmcore._numerics import exp, matmul, solve, whitening
from kmcore.semi_supervised._algebra import half_sq_distances, mapped, softmax
from kmcore.semi_supervised._supervision import Inference

# The variance of the linear term, and of the constant one, against 1 for the basis functions.
_LINEAR = 0.3
# The softmax: its penalty, and the steps and momentum of Nesterov's method.
_PENALTY, _STEPS, _MOMENTUM = 0.05, 40, 0.85
# Points are scored in blocks with so many features for each thread, which stay in the cache.
_FEATURES_A_THREAD = 2**16


class Basis(NamedTuple):
    """A linear map or None, centers after it, and the inverse squared width of the functions."""

    metric: Floats | None
    centers: Floats
    gamma: float
    slope: float

    @classmethod
    def at(cls, centers: Floats, metric: Floats | None, covariance: Floats, gamma: float) -> Basis:
        """Return a basis whose `gamma` is relative to the variance of rows of this covariance."""
        spread = (
            covariance.trace() if metric is None else (matmul(covariance, metric) * metric).sum()
        )
        spread = float(spread) or 1.0
        return cls(metric, mapped(centers, metric, 1), gamma / spread, math.sqrt(_LINEAR / spread))

    @property
    def size(self) -> int:
        """The number of features."""
        return sum(self.centers.shape) + 1

    def features(self, points: Floats, n_threads: int) -> Floats:
        """Return a column for each point: the functions' values, its coordinates and a one."""
        points = mapped(points, self.metric, n_threads)
        exponents = half_sq_distances(self.centers, points, n_threads)
        exponents *= -self.gamma
        return np.vstack((exp(exponents), self.slope * points.T, np.ones(len(points))))

    def penalty(self) -> Floats:
        """Return the prior's precision matrix for the coefficients."""
        count, matrix = len(self.centers), np.eye(self.size)
        matrix[:count, :count] = exp(-self.gamma * half_sq_distances(self.centers, self.centers, 1))
        return matrix


class Expansion(NamedTuple):
    """A basis, and each cluster's coefficients."""

    basis: Basis
    coefficients: Floats

    def scores(self, points: Floats, n_threads: int) -> Floats:
        """Return each cluster's score for each point."""
        step = n_threads * (1 + _FEATURES_A_THREAD // self.coefficients.shape[1])
        scores = np.empty((len(self.coefficients), len(points)))
        for start in range(0, len(points), step):
            features = self.basis.features(points[start : start + step], n_threads)
            scores[:, start : start + step] = matmul(self.coefficients, features, n_threads)
        return scores


def normal_equations(basis: Basis, points: Floats, targets: Floats, n_threads: int) -> Floats:
    """Return the features' products with themselves, and below them with the targets."""
    features = basis.features(points, n_threads)
    return matmul(np.vstack((features, targets)), features.T, n_threads)


def ridges(bases: list[Basis], systems: Floats, noise: float, n_threads: int) -> list[Expansion]:
    """Return the penalized least-squares fit to each of a stack of normal equations.

    There is one basis for all or one for each. `noise` is the variance of the targets' noise.
    """
    size = systems.shape[2]
    matrices = systems[:, :size] + np.array([noise * basis.penalty() for basis in bases])
    solutions = solve(matrices, systems[:, size:].swapaxes(1, 2), n_threads)
    each = zip(itertools.cycle(bases), solutions)
    return [Expansion(basis, solution.T.copy()) for basis, solution in each]


class Softmax:
    """Multinomial logistic regression on a basis, for the likelihood of labels and pairs.

    The gradient for a row's scores is its posterior less its probabilities. Steps are scaled by
    Böhning's (1992) bound on the curvature, so they need no line search.
    """

    def __init__(self, basis: Basis, points: Floats, n_threads: int) -> None:
        features, penalty = basis.features(points, n_threads), _PENALTY * basis.penalty()
        curvature = matmul(features, features.T, n_threads) / 2 + penalty
        # In these coordinates the bound is the identity.
        self._root = whitening(curvature)
        self._features = matmul(self._root.T, features, n_threads)
        self._transposed = np.ascontiguousarray(self._features.T)
        self._penalty = matmul(matmul(self._root.T, penalty), self._root)
        self._basis, self._n_threads = basis, n_threads

    def fit(self, initial: Floats, inference: Inference, pull: float) -> tuple[Expansion, Floats]:
        """Return the model and the rows' posteriors. The initial ones keep the weight `pull`."""
        n_threads = self._n_threads
        ahead = last = matmul(initial - 1 / len(initial), self._transposed, n_threads)
        for step in range(_STEPS):
            probabilities = softmax(matmul(ahead, self._features, n_threads))
            posteriors = inference.posteriors(probabilities)
            if step >= _STEPS // 2 and step % 4 == 0:
                inference.estimate_error_rates(1)
            targets = (posteriors + pull * initial) / (1 + pull)
            gradient = matmul(targets - probabilities, self._transposed, n_threads)
            current = ahead + gradient - matmul(ahead, self._penalty)
            ahead, last = current + _MOMENTUM * (current - last), current
        return Expansion(self._basis, matmul(last, self._root.T)), posteriors
