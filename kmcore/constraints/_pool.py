"""The pool of rows that are worth asking about, and the choice of typical ones among them.

k-means cuts the rows into more clusters than there are choices, and each offers its most central
row. The offers are then taken greedily, each so that it most lowers the variance of a Gaussian
process over all rows (Cohn 1996; transductive experimental design, Yu, Bi and Tresp 2006). That
passes over outliers, and over rows like those that are known or chosen. `suggest_rows` and
`ask_pairs` both choose their rows here.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._data import MemoryDataset, by_direction
from kmcore._distances import Distances
from kmcore._input import Csr, check_resolvable
from kmcore._lloyd import lloyd, search_centers
from kmcore._metric_names import check_kmeans_metric
from kmcore._native import engine
from kmcore._numerics import exp, matmul, weighted_quantiles
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit

# The pool is a sample of so many rows, or of so many for each row to choose if that is more.
_POOL_ROWS, _POOL_ROWS_A_CHOICE = 10_000, 20

# Centers are dense, so sparse rows keep only so many of their columns, the heaviest.
_MOST_COLUMNS = 4096

# There are so many clusters for each choice and one for each known row, within these bounds.
# The lower bound falls for wide rows, so that its centers hold at most so many values.
_CLUSTERS_A_CHOICE, _FEWEST_CLUSTERS, _MOST_CLUSTERS = 4, 256, 512
_CENTER_VALUES = 2**16

# The process takes cubic time, so with more choices than this the clusters count as independent.
_MOST_CORRELATED = 256

# The covariance is exp(-distance / width), with a width of so many median distances. A label has
# this variance around the process.
_WIDTH, _NOISE = 3.0, 0.1

# A row with less than this variance is well known. It waits while the rows at this quantile have
# over twice its variance, so a small group far from all labels goes before more of a large one.
_WELL_KNOWN, _HIGH_QUANTILE, _LEAST_SHARE = 2 * _NOISE, 0.98, 0.5

_MAX_ITER, _TOL = 20, 1e-3


def read_rows(X: Any, metric: object, n_threads: int | None) -> MemoryDataset:
    """Check the user's rows."""
    source = MemoryDataset.of(X, None, check_kmeans_metric(metric), thread_limit(n_threads))
    check_resolvable(source.data)
    return source


class Pool:
    """The `known` rows, followed by a sample of those not `barred`, for `count` choices.

    Attributes
    ----------
    rows : ndarray of int64
        The number in the user's data of each row of the pool. Methods speak of places in this list.
    distances : Distances
        Among those rows.
    """

    def __init__(
        self, source: MemoryDataset, known: Indices, barred: Indices, count: int, seed: int
    ) -> None:
        self._rng_key, threads = derive_key(seed, Purpose.QUESTIONS), source.n_threads
        others = np.delete(np.arange(source.n_rows), barred)
        if (size := max(_POOL_ROWS, _POOL_ROWS_A_CHOICE * count)) < len(others):
            others = np.sort(others[draw_distinct(self._rng_key, size, len(others), None, threads)])
        self.rows = np.concatenate((known, others)).astype(np.int64)
        part = by_direction(source.subset(self.rows), np.full(len(self.rows), -1, np.int32))
        data = part.data
        if isinstance(data.values, Csr) and data.shape[1] > _MOST_COLUMNS:
            values = _heaviest_columns(data.values)
            data = data._replace(values=values, shape=values.shape)
        self._source = MemoryDataset(data, None, part.metric, threads)
        self.distances = Distances(self._source.data, "euclidean", threads)

    def doubts(self, classes: Int32s) -> Floats:
        """Return each row's distance to the nearest class over that to the next, from 0 to 1.

        `classes` holds -1 for the rows that have none. Without two classes all doubts are 1.
        """
        present = np.unique(classes[classes >= 0])
        if len(present) < 2:
            return np.ones(len(classes))
        first, second = np.full((2, len(classes)), np.inf)
        for each in present:
            found = self.distances.nearest(np.flatnonzero(classes == each))[1]
            first, second = np.minimum(first, found), np.minimum(second, np.maximum(first, found))
        doubts: Floats = np.divide(first, second, out=np.ones_like(first), where=second > 0)
        return doubts

    def choose(self, count: int, is_known: Mask, doubts: Floats) -> Indices:
        """Return up to `count` rows that are not known, the most useful first."""
        n_known, source = int(is_known.sum()), self._source
        count = min(count, len(is_known) - n_known)
        if count == 0 or not source.has_weight:
            return np.flatnonzero(~is_known)[:count]
        if is_correlated := count <= _MOST_CORRELATED:
            fewest = min(_FEWEST_CLUSTERS, _CENTER_VALUES // source.data.shape[1])
            wanted = max(_CLUSTERS_A_CHOICE * count + n_known, fewest)
            n_centers = min(wanted, _MOST_CLUSTERS, len(is_known))
        else:
            n_centers = count + min(n_known, count)
        centers = search_centers(source, n_centers, engine.subkey(self._rng_key, n_known))
        with progress(_MAX_ITER, "k-means", 0) as bar:
            outcome = lloyd(source.assigner("auto", _MAX_ITER), centers, _MAX_ITER, _TOL, bar)
        labels, sq_distances = source.nearest(outcome.centers, None)
        # Each cluster offers its most central row, a known one only if it has no other.
        order = np.lexsort((sq_distances, is_known, labels))
        offers = order[np.diff(labels[order], prepend=-1) > 0]
        weights = np.ones(len(labels)) if source.weights is None else source.weights
        sizes, needs, n_labels = (
            np.bincount(labels, each)[labels[offers]].astype(np.float64)
            for each in (weights, weights * doubts, is_known)
        )
        is_free = ~is_known[offers]
        if is_correlated:
            covariance = _covariance(self.distances.subset(offers), sizes)
            places = list(itertools.islice(_design(covariance, needs, n_labels, is_free), count))
        else:
            ranked = np.argsort(-needs / (1 + n_labels / _NOISE), kind="stable")
            places = ranked[is_free[ranked]][:count].tolist()
        # Other rows serve only if the offers are too few.
        others = order[~is_known[order] & ~np.isin(order, offers)]
        return np.concatenate((offers[places], others[: count - len(places)]))


def _covariance(among: Distances, sizes: Floats) -> Floats:
    """Return the prior covariance of rows that stand for clusters of these sizes."""
    distances = among.matrix(np.arange(len(sizes)))
    if not (is_apart := distances > 0).any():
        return np.ones_like(distances)
    median = weighted_quantiles(distances[is_apart], np.outer(sizes, sizes)[is_apart], 0.5)
    # The cap keeps the quotient finite, and the products of covariances from underflow.
    return exp(-np.minimum(distances, 100 * median) / (_WIDTH * median))


def _design(covariance: Floats, needs: Floats, n_labels: Floats, is_free: Mask) -> Iterator[int]:
    """Yield free places, each taking the most from the variances, which are weighted by `needs`."""
    if len(seen := np.flatnonzero(n_labels)):
        noisy = covariance[np.ix_(seen, seen)] + np.diag(_NOISE / n_labels[seen])
        root = engine.invert_upper(engine.cholesky(noisy[None], 1)[0], 1)[0]
        explained = matmul(root.T, covariance[seen])
        covariance = covariance - matmul(explained.T, explained)
    is_free = is_free.copy()
    while is_free.any():
        variances = covariance.diagonal()
        gains = matmul(needs[None], covariance * covariance)[0] / (variances + _NOISE)
        high = weighted_quantiles(variances[is_free], needs[is_free], _HIGH_QUANTILE)
        is_eligible = is_free & (variances >= min(_LEAST_SHARE * high, high, _WELL_KNOWN))
        yield (best := int(np.where(is_eligible, gains, -1).argmax()))
        is_free[best] = False
        column = covariance[best]
        covariance = covariance - np.outer(column, column / (column[best] + _NOISE))


def _heaviest_columns(values: Csr) -> Csr:
    """Return the rows without all but the columns that have the largest sums of squares."""
    columns = np.unique(values.indices, return_inverse=True)[1]
    sums = np.bincount(columns, np.square(values.data, dtype=np.float64))
    heaviest = np.sort(np.argsort(-sums, kind="stable")[:_MOST_COLUMNS])
    kept = np.flatnonzero(np.isin(columns, heaviest))
    indices = np.searchsorted(heaviest, columns[kept]).astype(np.int32)
    starts = np.searchsorted(kept, values.indptr).astype(np.int64)
    return Csr(values.data[kept], indices, starts, (values.shape[0], max(len(heaviest), 1)))
