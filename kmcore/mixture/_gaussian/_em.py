"""Expectation-maximization (Dempster, Laird and Rubin 1977) for Gaussian components.

One pass of the engine does the E step and adds up moments about a pivot for each component, its
last mean. A covariance is then a second moment less a squared shift, and the subtraction is safe
while the shift is small. When it is not, the pass is repeated about the new means.

`GaussianMixture`, its initialization and the members of `SelectiveEnsemble` use it.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Mask
from kmcore._data import MemoryDataset, group_means
from kmcore._native import engine
from kmcore._numerics import matmul
from kmcore.mixture._gaussian._components import Components

if TYPE_CHECKING:
    from kmcore._progress import Progress
    from kmcore.mixture._gaussian._covariances import CovarianceForm

# What is subtracted may be this many times the variance that remains: 8 of 53 bits are lost.
_MOST_CANCELLED = 256

# Each repeat brings a pivot about 15 digits closer, and values span fewer than 300 digits.
_MOST_PASSES = 20

# With a projected stop, a gain below this share of the tolerance ends a run whatever its rate.
_CRAWL = 0.02


class Ridge(NamedTuple):
    """What is added to each variance: an amount, for all columns or each, and a share of itself."""

    amount: float | Floats
    share: float = 0.0


class Estimate(NamedTuple):
    """What an M step found, and the mean log-likelihood of the model that it started from."""

    score: float
    weights: Floats
    means: Floats
    covariances: Floats


class Run(NamedTuple):
    """The end of one run of EM. `scores` has the mean log-likelihood of each E step."""

    components: Components
    covariances: Floats
    scores: list[float]
    converged: bool

    @property
    def score(self) -> float:
        """The last score, which is a lower bound on that of `components`."""
        return self.scores[-1] if self.scores else -math.inf


class EmSteps:
    """The EM steps of one run. A row with `known` of zero or more has that component alone."""

    def __init__(
        self,
        source: MemoryDataset,
        known: Int32s | None,
        form: CovarianceForm,
        reg_covar: float | Ridge,
    ) -> None:
        self._source, self._known, self._form = source, known, form
        self._ridge = reg_covar if isinstance(reg_covar, Ridge) else Ridge(reg_covar)
        self._shares_scatter = form.kind == "tied"

    def take(self, mixture: engine.Mixture, pivots: Floats) -> Estimate:
        """Return the parameters that best explain the rows under the mixture's responsibilities."""
        if self._shares_scatter:
            estimate, cancelled = self._from_total_scatter(mixture, pivots)
            if self._is_accurate(estimate, cancelled):
                return estimate
            self._shares_scatter, pivots = False, estimate.means
        for _ in range(_MOST_PASSES):
            estimate, cancelled = self._from_moments(mixture, pivots)
            if self._is_accurate(estimate, cancelled) or np.array_equal(estimate.means, pivots):
                break
            pivots = estimate.means
        return estimate

    def from_labels(self, pivots: Floats, rng_key: int = 0) -> Estimate:
        """Return the M step for the `known` components. Other rows get random responsibilities."""
        return self.take(engine.Mixture(len(pivots), None, None, None, None, rng_key), pivots)

    def _is_accurate(self, estimate: Estimate, cancelled: Floats) -> bool:
        variances = self._form.diagonals(estimate.covariances)
        return bool((cancelled / _MOST_CANCELLED <= variances).all())

    def _from_moments(self, mixture: engine.Mixture, pivots: Floats) -> tuple[Estimate, Floats]:
        """Return an estimate, and what was subtracted to get its variances."""
        kind = self._form.kind
        score, sizes, shifts, seconds = self._moments(mixture, pivots, self._form.native_kind)
        weights, cancelled = sizes / sizes.sum(), shifts * shifts
        if kind == "full":
            covariances = seconds / _divisors(sizes)[:, None, None]
            covariances -= shifts[:, :, None] * shifts[:, None, :]
        elif kind == "tied":
            covariances = seconds[0] / sizes.sum() - self._scatter(shifts, weights)
            cancelled = (weights[:, None] * cancelled).sum(axis=0)
        else:
            covariances = seconds / _divisors(sizes)[:, None] - cancelled
            if kind == "spherical":
                covariances, cancelled = covariances.mean(axis=1), cancelled.mean(1, keepdims=True)
        return Estimate(score, weights, pivots + shifts, self._completed(covariances)), cancelled

    def _from_total_scatter(
        self, mixture: engine.Mixture, pivots: Floats
    ) -> tuple[Estimate, Floats]:
        """Estimate a tied covariance as the scatter of all rows less that of the means.

        The first never changes, so a pass needs no second moments. Groups far apart cancel too much
        for this, but there each row adds to the moments of few components, which is cheap too.
        """
        origin, total = self._total_scatter
        score, sizes, shifts, _ = self._moments(mixture, pivots, None)
        weights, gaps = sizes / sizes.sum(), (pivots - origin) + shifts
        covariance = self._completed(total - self._scatter(gaps, weights))
        cancelled = (weights[:, None] * (gaps * gaps + shifts * shifts)).sum(axis=0)
        return Estimate(score, weights, pivots + shifts, covariance), cancelled

    @functools.cached_property
    def _total_scatter(self) -> tuple[Floats, Floats]:
        source = self._source
        origin = group_means(source)
        _, sizes, _, seconds = engine.Mixture(1, None, None, None, None).moments(
            source.rows, source.weights, None, origin, "tied", source.n_threads
        )
        return origin, seconds[0] / sizes[0]

    def _moments(
        self, mixture: engine.Mixture, pivots: Floats, kind: str | None
    ) -> tuple[float, Floats, Floats, Floats]:
        source = self._source
        score, sizes, sums, seconds = mixture.moments(
            source.rows, source.weights, self._known, pivots, kind, source.n_threads
        )
        return score, sizes, sums / _divisors(sizes)[:, None], seconds

    def _scatter(self, vectors: Floats, weights: Floats) -> Floats:
        return matmul(vectors.T * weights, vectors, self._source.n_threads)

    def _completed(self, covariances: Floats) -> Floats:
        """Add the regularization, and mirror the upper triangles of matrices."""
        amount, share = self._ridge
        if not self._form.has_matrices:
            return covariances * (1 + share) + amount
        mirrored = np.where(self._is_upper, covariances, covariances.swapaxes(-1, -2))
        diagonals = np.einsum("...ii->...i", mirrored)  # A view that can be written to.
        diagonals *= 1 + share
        diagonals += amount
        return mirrored

    @functools.cached_property
    def _is_upper(self) -> Mask:
        columns = np.arange(self._form.n_columns)
        return columns[:, None] <= columns


def _divisors(sizes: Floats) -> Floats:
    """Replace zeros by ones: a component without rows has no moments, and keeps its mean."""
    return np.where(sizes > 0, sizes, 1)


def em(
    steps: EmSteps,
    components: Components,
    score: float,
    max_iter: int,
    tol: float,
    progress: Progress,
    interval: int,
    *,
    projects: bool = False,
) -> Run:
    """Iterate until the mean log-likelihood, at first `score`, changes by less than `tol`.

    If it `projects`, `tol` bounds all the gain that is still to come, and not the last step's.
    """
    form = components.form
    if max_iter == 0:
        return Run(components, form.covariances(components.factors), [], False)
    scores: list[float] = []
    gains: list[float] = []
    converged = False
    while len(scores) < max_iter and not converged:
        estimate = steps.take(components.native(), components.means)
        factors = form.factors_of_covariances(estimate.covariances)
        components = Components(form, estimate.weights, estimate.means, factors)
        gains.append(abs(estimate.score - score))
        converged = _is_near_limit(gains, tol) if projects else gains[-1] < tol
        score = estimate.score
        scores.append(score)
        progress.advance(lower_bound=scores[max(len(scores) // interval * interval - 1, 0)])
    return Run(components, estimate.covariances, scores, converged)


def _is_near_limit(gains: list[float], tol: float) -> bool:
    """Tell whether Aitken's estimate of the limit is within `tol` (Böhning and others 1994).

    EM converges linearly, so a gain g at the rate r is the first of g / (1 - r) in all. But fast
    early gains can hide a plateau of slow ones, so the gains' own limit must be negligible too.
    """
    if gains[-1] < _CRAWL * tol:
        return True
    if len(gains) < 3 or not math.inf > gains[-3] > gains[-2] > gains[-1]:
        return False
    first, second, last = gains[-3:]
    earlier_drop, drop = first - second, second - last
    plateau = last - drop * drop / (earlier_drop - drop) if earlier_drop > drop else last
    return last < tol * drop / second and plateau < _CRAWL * tol
