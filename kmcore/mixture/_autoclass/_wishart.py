"""Correlated numbers within AutoClass's classes: the normal-inverse-Wishart model.

This is the multi-normal model of Hanson, Stutz and Cheeseman (1991). Each class has a covariance
matrix of its own, or all share one. The prior is fitted to the evidence (empirical Bayes), since no
fixed prior suits both collinear columns and many columns with few rows. `_model` uses it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._native import engine
from kmcore._numerics import LOG_PI, log, log_rising

if TYPE_CHECKING:
    from kmcore._arrays import Floats

# This part of the diagonal is added to it. That outweighs rounding, so Cholesky cannot fail.
_RIDGE = 1e-11

# The prior on a mean counts as at most this many rows, and so expects classes three widths from the
# center. A stronger one makes slices of one wide group too cheap. It weakens for classes that are
# narrow and far apart, which it would otherwise widen.
_MOST_PRIOR_ROWS, _LEAST_PRIOR_ROWS = 0.1, 1e-30

# What a fitted variance of the prior costs beyond half the logarithm of its rows: Laplace's
# approximation, if its logarithm is uniform over 30 powers of ten.
_HYPERPARAMETER_PENALTY = 3.0
_LEAST_VARIANCE = 1e-30

# The prior's degrees of freedom, as multiples of the columns. The last rules correlations out.
_STRENGTHS = (1, 1.5, 2, 4, 8, 32, 1024)


class Prior(NamedTuple):
    """A covariance is inverse Wishart, with the diagonal scale ``freedom * variances``.

    A mean is Gaussian about zero, with that covariance divided by `rows`.
    """

    is_tied: bool
    freedom: float
    variances: Floats  # (n_numeric,)
    rows: float


class Scatter(NamedTuple):
    """The sufficient statistics of k classes, with missing numbers filled in by expectation."""

    sizes: Floats  # (k,)
    means: Floats  # (k, n_numeric)
    matrices: Floats  # (k, or 1 if tied, n_numeric, n_numeric): about the means; upper triangles


def scatter_about_means(
    sizes: Floats, pivots: Floats, sums: Floats, second_moments: Floats, blurs: Floats
) -> Scatter:
    """Move sums and squares from the pivots to the classes' own means, and add the blurs."""
    steps = sums / np.where(sizes > 0, sizes, 1)[:, None]
    matrices = second_moments - _outer(sums, steps, len(second_moments))
    blurs = blurs.reshape(len(second_moments), -1, sums.shape[1]).sum(axis=1)
    _diagonals(matrices)[:] += blurs + _RIDGE * second_moments.diagonal(axis1=1, axis2=2)
    return Scatter(sizes, pivots + steps, matrices)


class Posterior:
    """What a prior and the statistics say of the classes.

    Attributes
    ----------
    means, variances : ndarray, shape (k, n_numeric)
    """

    def __init__(self, prior: Prior, scatter: Scatter, n_threads: int) -> None:
        self.prior, self._scatter, self._n_threads = prior, scatter, n_threads
        sizes, means, matrices = scatter
        self.means = means * (sizes / (sizes + prior.rows))[:, None]
        matrices = matrices + _outer(prior.rows * self.means, means, len(matrices))
        diagonals = _diagonals(matrices)
        diagonals += _RIDGE * diagonals + prior.freedom * prior.variances
        self._counts = sizes.reshape(len(matrices), -1).sum(axis=1)
        self._freedoms = prior.freedom + self._counts
        self._roots = engine.cholesky(matrices, n_threads)[0]
        self.variances = np.repeat(
            diagonals / self._freedoms[:, None], len(sizes) // len(matrices), axis=0
        )

    def factors(self) -> Floats:
        """Return upper triangular matrices U, such that U U' is the expected inverse covariance."""
        scales: Floats = np.sqrt(self._freedoms)[:, None, None]
        return engine.invert_upper(self._roots, self._n_threads) * scales

    def evidence(self) -> float:
        """Return the log marginal likelihood, less a penalty for the prior's fitted variances."""
        _, freedom, variances, rows = self.prior
        counts, width = self._counts, len(variances)
        score = log_rising((freedom - np.arange(width)) / 2, counts[:, None] / 2)
        score += len(counts) * freedom / 2 * log(freedom * variances).sum()
        score -= (self._freedoms[:, None] * log(_diagonals(self._roots))).sum()
        score -= width / 2 * (counts.sum() * LOG_PI + log(1 + self._scatter.sizes / rows).sum())
        support = 1 + (freedom * counts / self._freedoms).sum()
        return float(score - width * (log(support) / 2 + _HYPERPARAMETER_PENALTY))

    def better_prior(self, factors: Floats, blurs: Floats) -> Prior:
        """Take one step of MacKay's (1992) fixed-point iteration toward the greatest evidence."""
        is_tied, freedom, variances, rows = self.prior
        inverses = (factors * factors).sum(axis=2) / self._freedoms[:, None]
        from_rows = (1 - freedom * variances * inverses).sum(axis=0)
        variances = from_rows / (self._counts[:, None] * inverses).sum(axis=0)
        sizes, whitened = self._scatter.sizes, whiten(self.means, factors)
        determined = float(len(variances) * (sizes / (sizes + rows)).sum())
        rows = determined / max(float((whitened * whitened).sum()), determined / _MOST_PRIOR_ROWS)
        variances = np.maximum(variances, np.maximum(blurs, _LEAST_VARIANCE))
        return Prior(is_tied, freedom, variances, max(rows, _LEAST_PRIOR_ROWS))


def fit_freedom(prior: Prior, scatter: Scatter, blurs: Floats, n_threads: int) -> Prior:
    """Return the prior with the degrees of freedom that the evidence favors.

    Few leave each class its own shape. Many shrink all toward one diagonal matrix.
    """
    best, most = prior, -np.inf
    for strength in _STRENGTHS:
        prior = prior._replace(freedom=float(strength * len(prior.variances)))
        for _ in range(2):
            posterior = Posterior(prior, scatter, n_threads)
            prior = posterior.better_prior(posterior.factors(), blurs)
        if (evidence := Posterior(prior, scatter, n_threads).evidence()) <= most:
            break
        best, most = prior, evidence
    return best


def whiten(rows: Floats, factors: Floats) -> Floats:
    """Multiply each row by its own factor, or all by the only one."""
    stacks = np.ascontiguousarray(rows).reshape(len(factors), -1, rows.shape[1])
    return engine.multiply(stacks, factors, 1).reshape(rows.shape)


def transposed(matrices: Floats) -> Floats:
    """Return the transposes of a stack, in the layout that the engine reads."""
    return np.ascontiguousarray(matrices.swapaxes(1, 2))


def _outer(left: Floats, right: Floats, n_matrices: int) -> Floats:
    """Return the outer product of each pair of rows, or as one matrix the sum of them all."""
    shape = n_matrices, -1, left.shape[1]
    return engine.multiply(transposed(left.reshape(shape)), right.reshape(shape), 1)


def _diagonals(matrices: Floats) -> Floats:
    """Return a view of the diagonals of a contiguous stack."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]
