"""The pool of rows that are worth asking about, and the choice of typical ones among them.

The rows are cut into more k-means clusters than there are known rows, and the row nearest the
center of a large cluster without a known row is chosen, much as in TypiClust (Hacohen, Dekel and
Weinshall 2022). `suggest_rows` and `ask_pairs` both choose their rows here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._data import MemoryDataset, by_direction
from kmcore._distances import Distances
from kmcore._input import Csr, check_resolvable
from kmcore._lloyd import lloyd, search_centers
from kmcore._metric_names import check_kmeans_metric
from kmcore._native import engine
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit

# The pool is a sample of so many rows, or of so many for each row to choose if that is more.
_POOL_ROWS, _POOL_ROWS_A_CHOICE = 10_000, 20

# Centers are dense, so sparse rows keep only so many of their columns, the heaviest.
_MOST_COLUMNS = 4096

# Known rows add a cluster each, up to this number or as many as there are rows to choose.
_MOST_EXTRA_CLUSTERS = 256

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
        n_centers = count + min(n_known, max(count, _MOST_EXTRA_CLUSTERS))
        centers = search_centers(source, n_centers, engine.subkey(self._rng_key, n_known))
        with progress(_MAX_ITER, "k-means", 0) as bar:
            outcome = lloyd(source.assigner("auto", _MAX_ITER), centers, _MAX_ITER, _TOL, bar)
        labels, sq_distances = source.nearest(outcome.centers, None)
        needs = np.bincount(labels, doubts if source.weights is None else doubts * source.weights)
        crowding = 1.0 + np.bincount(labels, is_known)
        gains = needs / (crowding * crowding * crowding)
        # Each cluster offers its rows from the center outward. Second offers come after all firsts.
        free = np.flatnonzero(~is_known)
        free = free[np.lexsort((sq_distances[free], labels[free]))]
        turns = np.arange(len(free)) - np.searchsorted(labels[free], labels[free])
        return free[np.lexsort((-gains[labels[free]], turns))[:count]]


def _heaviest_columns(values: Csr) -> Csr:
    """Return the rows without all but the columns that have the largest sums of squares."""
    columns = np.unique(values.indices, return_inverse=True)[1]
    sums = np.bincount(columns, np.square(values.data, dtype=np.float64))
    heaviest = np.sort(np.argsort(-sums, kind="stable")[:_MOST_COLUMNS])
    kept = np.flatnonzero(np.isin(columns, heaviest))
    indices = np.searchsorted(heaviest, columns[kept]).astype(np.int32)
    starts = np.searchsorted(kept, values.indptr).astype(np.int64)
    return Csr(values.data[kept], indices, starts, (values.shape[0], max(len(heaviest), 1)))
