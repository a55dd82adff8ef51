"""AutoClass's model (Cheeseman and Stutz 1996): its E step, its M step and its score.

Numbers are in the units of `Columns`. All priors are conjugate. The weights of k classes, and the
probabilities of k categories, are Dirichlet with parameters 1 + 1 / k. A variance is inverse gamma
with one degree of freedom, and the mean is Gaussian about zero with a multiple of that variance.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore.mixture._class_columns import Columns
    from kmcore.mixture._spreads import Floats

_LOG_PI, _LOG_TWO_PI = 1.1447298858494002, 1.8378770664093453

# The prior expects a class a tenth as wide as its column, with a mean about ten such widths from
# the center. Narrower classes are found too; a vaguer prior would only make every class dearer.
_PRIOR_SCATTER = _PRIOR_ROWS = 0.01

# Stirling's series for log Gamma. From this argument on, these terms are good to 1e-15.
_STIRLING_START = 12
_STIRLING_TERMS = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


class Classes(NamedTuple):
    """The parameters of k classes."""

    weights: Floats  # (k,)
    means: Floats  # (k, n_numeric)
    variances: Floats  # (k, n_numeric)
    probabilities: Floats  # (n_categories, k)

    def take(self, places: NDArray[np.intp]) -> Classes:
        """Return these classes, with their weights as they are."""
        probabilities = self.probabilities.take(places, axis=1)
        return Classes(
            self.weights[places], self.means[places], self.variances[places], probabilities
        )


class Totals(NamedTuple):
    """Sums over the rows, each weighted by its share in the class."""

    masses: Floats  # (k,)
    moments: Floats  # (3, k, n_numeric): powers 0, 1 and 2 of the numbers that are present
    tallies: Floats  # (n_categories, k)

    def pooled(self) -> Totals:
        """Return the totals of all rows as one class."""
        masses, moments, tallies = self
        return Totals(
            masses.sum(keepdims=True), moments.sum(1, keepdims=True), tallies.sum(1, keepdims=True)
        )


class Expectation(NamedTuple):
    """The result of an E step. The entropy of the shares comes only with the labels."""

    likelihood: float
    entropy: float
    totals: Totals
    wanted: NDArray[Any]


class Cases(NamedTuple):
    """Rows as the engine reads them."""

    columns: Columns
    numbers: Floats
    codes: NDArray[np.int32]
    weights: Floats
    n_threads: int

    def take(self, rows: NDArray[np.intp]) -> Cases:
        """Return these rows."""
        return self._replace(
            numbers=self.numbers[rows], codes=self.codes[rows], weights=self.weights[rows]
        )

    def expect(self, classes: Classes, wanted: str | None = None) -> Expectation:
        """Share the rows among the classes. `wanted` is "labels", "scores" or "shares"."""
        columns, count = self.columns, len(classes.weights)
        # On average, a blur adds its variance to the squared distance from a mean.
        tolls = log(classes.variances) + columns.blurs / classes.variances
        tolls += _LOG_TWO_PI + 2 * log_or_zero(columns.scales)
        likelihood, entropy, totals, result = engine.class_sweep(
            self.numbers,
            self.codes,
            columns.starts,
            self.weights,
            log(classes.weights),
            np.array([classes.means, 1 / classes.variances, tolls]),
            -2 * log_or_zero(classes.probabilities),
            wanted,
            self.n_threads,
        )
        end = count + 3 * classes.means.size
        moments = totals[count:end].reshape(3, *classes.means.shape)
        parts = Totals(totals[:count], moments, totals[end:].reshape(-1, count))
        return Expectation(likelihood, entropy, parts, result)


def maximize(columns: Columns, totals: Totals) -> Classes:
    """Return the most probable parameters, with variances measured by their logarithms."""
    masses, (counts, sums, _), tallies = totals
    return Classes(
        (masses + 1 / len(masses)) / (masses.sum() + 1),
        sums / (counts + _PRIOR_ROWS),
        _scatters(columns, totals)[1] / (counts + 2),
        columns.proportions(tallies + columns.pseudocounts[:, None]),
    )


def cheeseman_stutz(columns: Columns, expectation: Expectation) -> float:
    """Return a lower bound on the logarithm of the probability of the rows, given k alone.

    The score is log p(D') + log p(D | classes) - log p(D' | classes), where D' is the rows D
    completed by their shares. The last two terms differ by the entropy of the shares.
    """
    totals = expectation.totals
    masses, counts, count = totals.masses, totals.moments[0], len(totals.masses)
    prior = np.full(count, 1 + 1 / count)
    score = _log_rising(prior, masses) - _log_rising(prior.sum(), masses.sum())

    priors = (columns.pseudocounts + (columns.pseudocounts > 0))[:, None]
    score += _log_rising(priors, totals.tallies)
    score -= _log_rising(columns.column_sums(priors), columns.column_sums(totals.tallies))

    before, after = _scatters(columns, totals)
    terms = log(before) - (1 + counts) * log(after) - log(1 + counts / _PRIOR_ROWS)
    terms -= counts * (_LOG_PI + 2 * log_or_zero(columns.scales))
    return score + _log_rising(0.5, counts / 2) + float(terms.sum()) / 2 + expectation.entropy


def _scatters(columns: Columns, totals: Totals) -> tuple[Floats, Floats]:
    """Return the prior's sums of squares and the posterior's.

    The subtraction is safe: since the prior's rows lie at zero, at least their share of the
    squares remains. Two blurs in the prior keep every variance above one blur.
    """
    counts, sums, squares = totals.moments
    before = _PRIOR_SCATTER + 2 * columns.blurs
    scatter = np.maximum(squares - sums * (sums / (counts + _PRIOR_ROWS)), 0)
    return before, before + scatter + counts * columns.blurs


def _log_rising(start: Any, steps: Any) -> float:
    """Return the sum of log Gamma(start + steps) - log Gamma(start), where start is not zero."""
    start = np.where(start > 0, start, 1)
    return float((log_gamma(start + steps) - log_gamma(start)).sum())


def log(values: Any) -> Floats:
    """Return logarithms, with the same bits on every machine."""
    return engine.logarithms(np.ravel(values)).reshape(np.shape(values))


def log_or_zero(values: Floats) -> Floats:
    """Return the logarithms of the positive values, and zero for the others and for NaN."""
    return log(np.where(values > 0, values, 1.0))


def log_gamma(values: Floats) -> Floats:
    """Return log Gamma of numbers from 0.5 to 1e25, with the same bits on every machine."""
    product = values
    for step in range(1, _STIRLING_START):
        product = product * (values + step)
    x, series = values + _STIRLING_START, np.zeros_like(values)
    for term in _STIRLING_TERMS:
        series = series / (x * x) + term
    return (x - 0.5) * log(x) - x + _LOG_TWO_PI / 2 + series / x - log(product)
