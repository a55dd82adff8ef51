"""AutoClass's model (Cheeseman and Stutz 1996): its E step, its M step and its score.

It is a Bayesian mixture of numeric and categorical columns, which `_search` fits. Numbers are in
the units of `Columns`. All priors are conjugate. The weights of k classes, and the
probabilities of k categories, are Dirichlet with parameters 1 + 1 / k. A variance is inverse gamma
with one degree of freedom, and the mean is Gaussian about zero with a multiple of that variance.
With correlations, `_wishart` models the numbers. A class here is one Gaussian component;
`_merging` may merge several into one class of the result.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s
from kmcore._native import engine
from kmcore._numerics import LOG_PI, LOG_TWO_PI, log, log_or_zero, log_rising
from kmcore.mixture._autoclass._wishart import (
    Posterior,
    Prior,
    Scatter,
    scatter_about_means,
    transposed,
    whiten,
)

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore.mixture._autoclass._columns import Columns

# The prior expects a class a tenth as wide as its column, with a mean about ten such widths from
# the center. Narrower classes are found too; a vaguer prior would only raise each class's cost.
_PRIOR_SCATTER = PRIOR_ROWS = 0.01

# The responsibilities of all rows are formed in blocks of about this many.
_BLOCK_CELLS = 2**20


class Classes(NamedTuple):
    """The parameters of k classes."""

    weights: Floats  # (k,)
    means: Floats  # (k, n_numeric)
    variances: Floats  # (k, n_numeric)
    probabilities: Floats  # (n_categories, k)
    # With correlations: upper triangular, each times its transpose an inverse covariance.
    factors: Floats | None = None  # (k, or 1 if tied, n_numeric, n_numeric)
    prior: Prior | None = None

    @property
    def kind(self) -> str:
        """The covariance type."""
        return "diag" if self.prior is None else "tied" if self.prior.is_tied else "full"

    def take(self, places: Indices) -> Classes:
        """Return these classes, with their weights as they are."""
        weights, means, variances, probabilities, factors, prior = self
        if factors is not None and self.kind == "full":
            factors = factors[places]
        probabilities = probabilities.take(places, axis=1)
        return Classes(
            weights[places], means[places], variances[places], probabilities, factors, prior
        )


class Totals(NamedTuple):
    """Sums over the rows, each weighted by its responsibility."""

    sizes: Floats  # (k,)
    moments: Floats  # (3, k, n_numeric): powers 0, 1 and 2 of the numbers that are present
    category_counts: Floats  # (n_categories, k)
    spike_variances: Floats | float = 0.0  # (k, n_numeric)
    scatter: Scatter | None = None

    def pooled(self) -> Totals:
        """Return the sizes, moments and category counts of all rows as one class."""
        return Totals(
            self.sizes.sum(keepdims=True),
            self.moments.sum(1, keepdims=True),
            self.category_counts.sum(1, keepdims=True),
        )


class Expectation(NamedTuple):
    """The result of an E step. The entropy is computed only along with the labels."""

    likelihood: float
    entropy: float
    totals: Totals
    wanted: Array


class Cases(NamedTuple):
    """Rows as the engine reads them."""

    columns: Columns
    numbers: Floats
    codes: Int32s
    spiked: Int32s
    weights: Floats
    n_threads: int

    @classmethod
    def of(
        cls, columns: Columns, numbers: Floats, codes: Int32s, weights: Floats, n_threads: int
    ) -> Cases:
        """Bring numbers into the columns' units."""
        numbers = np.ascontiguousarray(columns.standardize(numbers))
        return cls(columns, numbers, codes, columns.spiked(numbers), weights, n_threads)

    def take(self, rows: Indices | slice) -> Cases:
        """Return these rows."""
        columns, numbers, codes, spiked, weights, n_threads = self
        return Cases(columns, numbers[rows], codes[rows], spiked[rows], weights[rows], n_threads)

    def responsibilities(self, classes: Classes) -> Iterator[tuple[Cases, Floats]]:
        """Yield the rows in blocks, each with its responsibilities."""
        size = max(_BLOCK_CELLS // len(classes.weights), 1)
        for first in range(0, len(self.weights), size):
            part = self.take(slice(first, first + size))
            yield part, part.expect(classes, "responsibilities").wanted

    def expect(self, classes: Classes, wanted: str | None = None) -> Expectation:
        """Do an E step. `wanted` is "labels", "scores" or "responsibilities"."""
        columns, count, factors = self.columns, len(classes.weights), classes.factors
        offsets, inverses, whitened = log(classes.weights), None, None
        gaussians = np.zeros((3, *classes.means.shape))
        gaussians[0] = classes.means
        # On average, a blur adds its variance to the squared distance from a mean.
        if factors is None:
            gaussians[1] = precisions = 1 / classes.variances
            gaussians[2] = log(classes.variances) + columns.blurs / classes.variances
        else:
            inverses = engine.multiply(factors, transposed(factors), self.n_threads)
            precisions = np.broadcast_to(inverses.diagonal(axis1=1, axis2=2), classes.means.shape)
            whitened = whiten(classes.means, factors)
            offsets += log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
            gaussians[2] = columns.blurs * precisions
        gaussians[2] += LOG_TWO_PI + 2 * log_or_zero(columns.scales)
        codes, starts, costs = self.codes, columns.starts, -2 * log_or_zero(classes.probabilities)
        if columns.spikes:
            # To the engine, a spike is a further category, whose cost is that of its blur.
            codes = np.hstack((codes, self.spiked))
            starts = np.append(starts, starts[-1] + 1 + np.arange(len(columns.spikes)))
            costs = np.vstack((costs, [blur * precisions[:, at] for at, _, blur in columns.spikes]))
        likelihood, entropy, (flat, *seconds), result = engine.autoclass_e_step(
            self.numbers,
            codes,
            starts,
            self.weights,
            offsets,
            gaussians,
            costs,
            factors,
            inverses,
            whitened,
            wanted,
            self.n_threads,
        )
        end = count + 3 * classes.means.size
        sizes, moments = flat[:count], flat[count:end].reshape(3, *classes.means.shape)
        category_counts, n_categories = flat[end:].reshape(-1, count), len(columns.pseudocounts)
        spike_variances, scatter = np.zeros(classes.means.shape), None
        for (at, _, blur), n_spiked in zip(
            columns.spikes, category_counts[n_categories:], strict=True
        ):
            spike_variances[:, at] += blur * n_spiked
        if seconds:
            blurs = moments[0] * columns.blurs + spike_variances
            scatter = scatter_about_means(sizes, classes.means, seconds[0], seconds[1], blurs)
        totals = Totals(sizes, moments, category_counts[:n_categories], spike_variances, scatter)
        return Expectation(likelihood, entropy, totals, result)

    def maximize(
        self, totals: Totals, prior: Prior | None = None, fits_prior: bool = False
    ) -> Classes:
        """Return the most probable parameters, with variances measured by their logarithms."""
        columns, sizes, (counts, sums, _) = self.columns, totals.sizes, totals.moments
        weights = (sizes + 1 / len(sizes)) / (sizes.sum() + 1)
        probabilities = columns.proportions(totals.category_counts + columns.pseudocounts[:, None])
        if prior is None or totals.scatter is None:
            variances = _scatters(columns, totals)[1] / (counts + 2)
            return Classes(weights, sums / (counts + PRIOR_ROWS), variances, probabilities)
        posterior = Posterior(prior, totals.scatter, self.n_threads)
        factors = posterior.factors()
        if fits_prior:
            prior = posterior.better_prior(factors, columns.blurs)
        return Classes(weights, posterior.means, posterior.variances, probabilities, factors, prior)

    def cheeseman_stutz(self, expectation: Expectation, prior: Prior | None = None) -> float:
        """Return a lower bound on the logarithm of the probability of the rows, given k alone.

        The score is log p(D') + log p(D | classes) - log p(D' | classes), where D' is the rows D
        completed by their responsibilities. The last two terms differ by the completion's entropy.
        """
        columns, totals = self.columns, expectation.totals
        sizes, counts, count = totals.sizes, totals.moments[0], len(totals.sizes)
        dirichlet = np.full(count, 1 + 1 / count)
        score = log_rising(dirichlet, sizes) - log_rising(dirichlet.sum(), sizes.sum())
        score += category_evidence(columns, totals.category_counts) + expectation.entropy
        score -= float((counts * log_or_zero(columns.scales)).sum())
        if prior is not None and totals.scatter is not None:
            return score + Posterior(prior, totals.scatter, self.n_threads).evidence()
        before, after = _scatters(columns, totals)
        terms = log(before) - (1 + counts) * log(after) - log(1 + counts / PRIOR_ROWS)
        return score + log_rising(0.5, counts / 2) + float((terms - counts * LOG_PI).sum()) / 2


def category_evidence(columns: Columns, category_counts: Floats) -> float:
    """Return the log marginal likelihood of the categories in classes with these counts."""
    if not len(category_counts):
        return 0.0
    priors = (columns.pseudocounts + (columns.pseudocounts > 0))[:, None]
    whole = log_rising(columns.column_sums(priors), columns.column_sums(category_counts))
    return log_rising(priors, category_counts) - whole


def _scatters(columns: Columns, totals: Totals) -> tuple[Floats, Floats]:
    """Return the prior's sums of squares and the posterior's.

    The subtraction is safe: since the prior's rows lie at zero, at least their share of the
    squares remains. Two blurs in the prior keep every variance above one blur.
    """
    counts, sums, second_moments = totals.moments
    before = _PRIOR_SCATTER + 2 * columns.blurs
    scatter = np.maximum(second_moments - sums * (sums / (counts + PRIOR_ROWS)), 0)
    return before, before + scatter + counts * columns.blurs + totals.spike_variances
