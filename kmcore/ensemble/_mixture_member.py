"""Turns a k-means member into a Gaussian mixture, where its clusters are not round.

Members that differ only in seed and sample share the bias of k-means toward round clusters of one
size, and no vote removes a shared bias. So a default member goes on by EM with full covariances,
and keeps the result if the Bayesian information criterion (Schwarz 1978) prefers it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s, Mask
from kmcore._data import MemoryDataset, cost_as_float
from kmcore._input import as_data
from kmcore._native import engine
from kmcore._numerics import log
from kmcore._progress import Progress
from kmcore._sampling import Purpose, derive_key
from kmcore.mixture import GaussianMixture
from kmcore.mixture._gaussian._components import Components
from kmcore.mixture._gaussian._covariances import CovarianceForm
from kmcore.mixture._gaussian._em import EmSteps, em

if TYPE_CHECKING:
    from kmcore._lloyd import Run

# Every variance gets this share of the k-means variance added. That keeps a component from
# collapsing onto repeated values, in any units.
_RIDGE = 0.01

# A few steps fit the clusters' shapes. Many would turn skewed groups into a narrow component for
# their cores and a wide one for their tails.
_MAX_ITER, _TOL = 8, 1e-3

# EM sees at most so many rows of each cluster, so that its cost does not grow with the rows.
_ROWS_A_CLUSTER = 256

# A step of EM on that sample costs about the square of clusters times (columns + _OVERHEAD).
# Past these limits it would dwarf the k-means fit, and the sample would be too small.
_MOST_SIZE, _OVERHEAD, _MOST_COLUMNS = 1000, 8, 100

# Beyond this and its inverse, covariances or precisions could leave the range of float64.
_MOST_VARIANCE = 1e200


class Mixture(NamedTuple):
    """A member, and whether its clusters are round and differ only in size or spread."""

    model: GaussianMixture
    is_round: bool


def better_mixture(bootstrap: MemoryDataset, run: Run, seed: int) -> Mixture | None:
    """Return a mixture that starts from a k-means run, or None if k-means serves as well."""
    centers, threads = run.outcome.centers, bootstrap.n_threads
    k, n_columns = centers.shape
    is_affordable = n_columns <= _MOST_COLUMNS and k * (n_columns + _OVERHEAD) <= _MOST_SIZE
    if k == 1 or run.outcome.n_empty or not is_affordable:
        return None
    assert bootstrap.weights is not None
    rows, weights = _sample(run.labels, bootstrap.weights, k, seed)
    points = bootstrap.take(rows)
    varies = points.max(axis=0) > points.min(axis=0)
    width = int(np.count_nonzero(varies))
    variance = cost_as_float(run.cost) / float(bootstrap.weights.cumsum()[-1]) / max(1, width)
    if not 1 / _MOST_VARIANCE < variance < _MOST_VARIANCE:
        return None

    # EM begins at the model of k-means. A constant column has the ridge alone from the first, so
    # that it adds nothing to the gain.
    sample = MemoryDataset(as_data(points, threads), weights, "euclidean", threads)
    form, ridge = CovarianceForm("full", k, n_columns, threads), _RIDGE * variance
    factor = np.diag(1 / np.sqrt(np.where(varies, variance, ridge)))
    initial = Components(form, np.full(k, 1 / k), centers, np.tile(factor, (k, 1, 1)))
    steps = EmSteps(sample, None, form, ridge)
    fit = em(steps, initial, -math.inf, _MAX_ITER, _TOL, Progress(), 1)

    # The criterion asks so much mean log-likelihood for each parameter.
    price, n_entries = float(log(float(len(rows)))) / (2 * len(rows)), width * (width + 1) // 2
    if fit.score - fit.scores[0] <= price * (k * n_entries + k - 2):
        return None
    _, shares, means, _ = fit.components
    member = GaussianMixture.from_parameters(shares, means, fit.covariances, n_threads=threads)
    if len(np.unique(member.predict(points))) < k:
        return None
    gain = _gain_over_spheres(fit.components, fit.covariances, varies)
    return Mixture(member, gain <= price * k * (n_entries - 1))


def _gain_over_spheres(components: Components, covariances: Floats, varies: Mask) -> float:
    """Return the mean log-likelihood that would be lost with one variance for each component."""
    form = components.form
    variances = form.diagonals(covariances)[:, varies].mean(axis=1, keepdims=True)
    # The product of a factor's diagonal is 1 over the root of its covariance's determinant.
    gains = log(np.sqrt(variances) * form.diagonals(components.factors)[:, varies]).sum(axis=1)
    return math.fsum(components.weights * gains)


def _sample(labels: Int32s, weights: Floats, k: int, seed: int) -> tuple[Int64s, Floats]:
    """Return a stratified sample of each cluster, with weights that add up to the cluster's."""
    sampled, has_weight = weights.copy(), weights > 0
    for cluster in range(k):
        rows = np.flatnonzero((labels == cluster) & has_weight)
        if len(rows) > _ROWS_A_CLUSTER:
            ends, rng_key = weights[rows].cumsum(), derive_key(seed, Purpose.MEMBER_ROWS, cluster)
            points = engine.stratified_points(rng_key, ends[-1], _ROWS_A_CLUSTER)
            counts = np.bincount(engine.inverse_cdf(ends, points), minlength=len(rows))
            sampled[rows] = counts * (ends[-1] / _ROWS_A_CLUSTER)
    kept = np.flatnonzero(sampled).astype(np.int64)
    return kept, sampled[kept]
