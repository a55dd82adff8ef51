"""Partitions of scaled rows, which `_initialization` and `_short_runs` turn into components.

k-means finds round groups of like size. Projection pursuit finds parallel streaks, which k-means
cuts across. Model-based agglomeration finds groups of unequal size or direction.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import MemoryAssigner, MemoryDataset
from kmcore._input import as_data
from kmcore._lloyd import assign_and_relocate, lloyd
from kmcore._native import engine
from kmcore._numerics import log, matmul
from kmcore._progress import progress
from kmcore._sampling import fixed_sample
from kmcore.mixture._gaussian._covariances import CovarianceForm
from kmcore.mixture._gaussian._em import EmSteps
from kmcore.mixture._gaussian._scales import local_spreads
from kmcore.seeding._initializer import Initializer

if TYPE_CHECKING:
    from kmcore.seeding._labelled import ClassMeans

# The defaults of `KMeans`, and the passes that it plans for.
KMEANS_ITERATIONS, _KMEANS_TOL, _KMEANS_PASSES = 300, 1e-4, 31

# A principal axis with less than this share of the largest variance holds only rounding errors.
_FLAT = 1e-10

# The starting directions for each contrast function, and the steps from them. FastICA converges at
# least quadratically, where there is a direction to find.
_PURSUIT_RESTARTS, _PURSUIT_ITERATIONS = 5, 7

# The starting directions are chosen on at most this many rows.
_FILTERED_ROWS = 1024

# Two directions with a larger cosine count as the same.
_SAME_DIRECTION = 0.5

# The costs of merges are computed for this many cells of matrices at once.
_MERGE_CELLS = 2**18


def source_of(values: Floats, like: MemoryDataset) -> MemoryDataset:
    """Return other coordinates of the rows of `like`, with the same weights."""
    return MemoryDataset(as_data(values, like.n_threads), like.weights, "euclidean", like.n_threads)


def by_kmeans(
    source: MemoryDataset,
    count: int,
    seed: int,
    restart: int,
    *,
    init: str = "k-means++",
    classes: ClassMeans | None = None,
    max_iter: int = KMEANS_ITERATIONS,
    verbose: object = 0,
) -> tuple[Floats, Int32s]:
    """Return centers, and each row's nearest. Clusters in `classes` stay at their class's mean."""
    initial = Initializer(init, 1, None, count, classes).make(source, seed, restart, verbose)
    # k-means would be free to move a cluster away from the class that it stands for.
    iterates = max_iter > 0 and classes is None
    assigner = MemoryAssigner(source, "auto", min(_KMEANS_PASSES, max_iter) if iterates else 1)
    assigner.adopt(initial)
    if iterates:
        with progress(max_iter, "k-means", verbose) as bar:
            centers = lloyd(assigner, initial.centers, max_iter, _KMEANS_TOL, bar).centers
    else:
        centers, _ = assign_and_relocate(assigner, initial.centers)
    return centers, assigner.labels()


def clustered_projection(values: Floats, weights: Floats | None, rng_key: int) -> Floats:
    """Project rows on the directions along which they fall into groups most clearly.

    The local spread scores a direction. Candidates are the principal axes, the axes of the fourth
    moments (Cardoso's FOBI) and some rows. The best of them are then refined by FastICA.
    """
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    columns = _whitened(values, shares)
    weighted, n_axes = columns * shares, len(columns)
    fourth = matmul(weighted * (columns * columns).sum(axis=0), columns.T)
    rows = engine.integers(rng_key, _PURSUIT_RESTARTS) % np.uint64(len(values))
    directions = np.vstack((np.eye(n_axes), engine.diagonalize(fourth)[1], _unit(columns.T[rows])))
    some = columns.take(fixed_sample(_FILTERED_ROWS, len(values), None), axis=1)
    best = np.argsort(-_gains(matmul(directions, some)), kind="stable")
    initial = directions[best[: min(n_axes + 1, _PURSUIT_RESTARTS)]]
    directions = np.vstack((initial[:1], _fast_ica(columns, shares, initial)))
    projections = matmul(directions, columns)
    gains = _gains(projections)
    cosines = np.abs(matmul(directions, directions.T))
    kept: list[int] = []
    for at in np.argsort(-gains, kind="stable"):
        if not kept or (2 * gains[at] > gains.max() and cosines[at, kept].max() < _SAME_DIRECTION):
            kept.append(at)
    return np.ascontiguousarray(projections[kept].T * (1 + gains[kept]))


def _gains(projections: Floats) -> Floats:
    """Return how clustered each line of unit variance is. A normal one has a gain of 0."""
    ordered = projections.astype(np.float32)  # It sorts twice as fast.
    ordered.sort()
    return 1 / np.maximum(local_spreads(ordered), _FLAT) - 1


def _fast_ica(columns: Floats, shares: Floats, initial: Floats) -> Floats:
    """Run one-unit FastICA (Hyvärinen 1999) from each direction, with each of three contrasts.

    Groups of like size have a low kurtosis, and unequal groups are skewed. A large group between
    small ones may show neither, but has a peak, which the contrast 1 / (1 + u²) finds.
    """
    weighted, directions = np.ascontiguousarray((columns * shares).T), np.vstack([initial] * 3)
    slopes = np.repeat([[3.0], [0.0], [0.0]], len(initial), axis=0)
    for _ in range(_PURSUIT_ITERATIONS):
        values = matmul(directions, columns)
        cubic, quadratic, peaked = values.reshape(3, len(initial), -1)
        cubic *= cubic * cubic
        quadratic *= quadratic
        bell = 1 / (1 + peaked * peaked)
        squared = bell * bell
        peaked *= squared
        slopes[-len(initial) :] = matmul(squared * (4 * bell - 3), shares[:, None])
        directions = _unit(matmul(values, weighted) - slopes * directions)
    return directions


def _whitened(values: Floats, shares: Floats) -> Floats:
    """Return the principal components at unit variance, one a line."""
    columns = np.ascontiguousarray(values.T)
    columns = columns - (columns * shares).sum(axis=1, keepdims=True)
    variances, axes = engine.diagonalize(matmul(columns * shares, columns.T))
    if variances[0] <= 0:
        return np.asarray(columns)
    kept = variances > _FLAT * variances[0]
    return matmul(axes[kept] / np.sqrt(variances[kept, None]), columns)


def _unit(vectors: Floats) -> Floats:
    lengths = np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
    return vectors / np.where(lengths > 0, lengths, 1)


def by_merging(source: MemoryDataset, centers: Floats, labels: Int32s, count: int) -> Int32s:
    """Merge small clusters into `count`, each time the two that lose the least likelihood.

    This is model-based agglomeration (Fraley 1998) with a Gaussian for each cluster.
    """
    clusters = _Clusters(source, centers, labels)
    n_small, n_columns = centers.shape
    losses = np.full((n_small, n_small), np.inf)
    pairs = np.array(np.triu_indices(n_small, 1))
    for part in np.array_split(pairs, 1 + pairs.shape[1] * n_columns**2 // _MERGE_CELLS, axis=1):
        losses[part[0], part[1]] = clusters.losses(part[0], part[1])
    owners = np.arange(n_small)
    alive = np.ones(n_small, bool)
    for _ in range(n_small - count):
        kept, gone = sorted(divmod(int(losses.argmin()), n_small))
        clusters.merge(kept, gone, losses[[kept, gone], [gone, kept]].min())
        owners[owners == gone] = kept
        alive[gone] = alive[kept] = False
        others, alive[kept] = np.flatnonzero(alive), True
        losses[gone] = losses[:, gone] = losses[:, kept] = np.inf
        losses[kept, others] = clusters.losses(kept, others)
    merged: Int32s = (np.cumsum(alive) - 1).astype(np.int32)[owners][labels]
    return merged


class _Clusters:
    """The size, mean and scatter matrix of each cluster, and minus its log-likelihood.

    A cluster may have fewer rows than columns, so its covariance is shrunk toward the pooled one.
    """

    def __init__(self, source: MemoryDataset, centers: Floats, labels: Int32s) -> None:
        count, n_columns = centers.shape
        steps = EmSteps(
            source, labels, CovarianceForm("full", count, n_columns, source.n_threads), 0.0
        )
        _, shares, self._means, covariances = steps.from_labels(centers)
        self._sizes = np.maximum(shares * len(labels), _FLAT)
        self._scatters = covariances * self._sizes[:, None, None]
        self._prior_rows, self._n_threads = n_columns + 2, source.n_threads
        pooled = self._scatters.sum(axis=0) / len(labels) + _FLAT * np.eye(n_columns)
        self._prior = self._prior_rows * pooled
        self._inflation = 1 + _FLAT * np.eye(n_columns)
        self._costs = self._costs_of(self._sizes, self._scatters)

    def losses(self, first: int | Indices, second: Indices) -> Floats:
        """Return the log-likelihood that the merge of each pair would lose."""
        together = self._costs_of(*self._joined(first, second))
        return together - self._costs[first] - self._costs[second]

    def merge(self, kept: int, gone: int, loss: float) -> None:
        """Add one cluster to another."""
        size, scatter = self._joined(kept, gone)
        self._means[kept] += (self._means[gone] - self._means[kept]) * (self._sizes[gone] / size)
        self._sizes[kept], self._scatters[kept] = size, scatter
        self._costs[kept] += self._costs[gone] + loss

    def _joined(self, first: int | Indices, second: int | Indices) -> tuple[Floats, Floats]:
        one, other = self._sizes[first], self._sizes[second]
        sizes = one + other
        gaps = (self._means[first] - self._means[second]) * np.sqrt(one * other / sizes)[..., None]
        between = gaps[..., None] * gaps[..., None, :]
        return sizes, self._scatters[first] + self._scatters[second] + between

    def _costs_of(self, sizes: Floats, scatters: Floats) -> Floats:
        covariances = (scatters + self._prior) / (sizes + self._prior_rows)[:, None, None]
        roots, _ = engine.cholesky(covariances * self._inflation, self._n_threads)
        terms = np.column_stack((roots.diagonal(0, 1, 2), 1 / sizes))
        costs: Floats = sizes * log(np.maximum(terms, _FLAT)).sum(axis=1)
        return costs
