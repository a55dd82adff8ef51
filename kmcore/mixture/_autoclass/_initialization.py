"""The initial classes of AutoClass's runs of EM.

Each is a copy of one parent class, moved to a random row or to one that k-means++ picks (Arthur and
Vassilvitskii 2007). `_search` uses them for restarts and for splits.
"""

from __future__ import annotations

import itertools

import numpy as np

from kmcore._arrays import Int64s
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore.mixture._autoclass._model import PRIOR_ROWS, Cases, Classes
from kmcore.mixture._autoclass._wishart import Prior, whiten
from kmcore.seeding import kmeans_plusplus

# A Gaussian column has a variance of 2.2 squared scales. One far above that comes from outliers,
# and copies of so wide a class would be too alike for EM to part them.
_WIDEST_VARIANCE = 9.0

# To k-means++, numbers lie at most this many scales out, so that outliers do not take every seed.
_FARTHEST_SEED = 20.0

# Beside the squared distances between rows far apart, copies this narrow part the rows sharply.
_NARROW = 1 / 16


class ClassInitializer:
    """The random draws of one fit."""

    def __init__(self, seed: int) -> None:
        self._rng_keys = (
            derive_key(seed, Purpose.AUTOCLASS_INITIALIZATION, at) for at in itertools.count()
        )

    def sample(self, cases: Cases, size: int) -> Cases:
        """Return this many of the rows that have weight, all equally likely."""
        chances = (cases.weights > 0).astype(np.float64)
        rows = draw_distinct(next(self._rng_keys), size, len(chances), chances, cases.n_threads)
        return cases.take(np.sort(rows))

    def random(self, cases: Cases, parent: Classes, count: int) -> Classes:
        """Return wide copies of one class, each drawn toward a random row."""
        rng_key, n_rows = next(self._rng_keys), len(cases.weights)
        rows = draw_distinct(rng_key, count, n_rows, cases.weights, cases.n_threads)
        return _copies(cases, parent, rows, 2)

    def plusplus(self, cases: Cases, parent: Classes, count: int) -> Classes:
        """Return narrow copies at rows that k-means++ picks, in the metric of the class."""
        points = np.clip(np.nan_to_num(cases.numbers), -_FARTHEST_SEED, _FARTHEST_SEED)
        if parent.factors is not None:
            points = whiten(points, parent.factors)
        _, rows = kmeans_plusplus(
            points,
            count,
            sample_weight=cases.weights,
            random_state=next(self._rng_keys) % 2**32,
            n_threads=cases.n_threads,
        )
        return _copies(cases, parent, rows, min(_NARROW, 1 / count))


def with_covariance_type(classes: Classes, kind: str) -> Classes:
    """Return the same classes, as near as a covariance type has them, without correlations yet."""
    if kind == "diag":
        return classes._replace(factors=None, prior=None)
    precisions = 1 / classes.variances
    typical = (classes.weights[:, None] * precisions).sum(axis=0) / classes.weights.sum()
    width = len(typical)
    factors = np.sqrt(typical[None] if kind == "tied" else precisions)[:, None] * np.eye(width)
    prior = Prior(kind == "tied", float(width), 1 / typical, PRIOR_ROWS)
    return classes._replace(factors=factors, prior=prior)


def _copies(cases: Cases, parent: Classes, rows: Int64s, widening: float) -> Classes:
    count = len(rows)
    _, means, variances, probabilities, factors, prior = parent.take(np.zeros(count, np.intp))
    means[variances > _WIDEST_VARIANCE] = 0
    means = np.where(np.isnan(cases.numbers[rows]), means, cases.numbers[rows])
    copies, columns = np.nonzero(cases.codes[rows] >= 0)
    probabilities[cases.columns.starts[columns] + cases.codes[rows[copies], columns], copies] += 1
    return Classes(
        np.full(count, 1 / count),
        means,
        widening * np.minimum(variances, _WIDEST_VARIANCE),
        cases.columns.proportions(probabilities),
        None if factors is None else factors / np.sqrt(widening),
        prior,
    )
