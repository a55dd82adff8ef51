"""The pool of rows that are worth asking about, and the choice of typical ones among them.

k-means cuts the rows into more clusters than there are choices, and each offers its most central
row. The offers are then taken greedily, so that as many rows as possible have a similar row that is
known or chosen (facility location; Nemhauser, Wolsey and Fisher 1978). That passes over
outliers. `suggest_rows` and `ask_pairs` both choose their rows here.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._data import MemoryDataset, by_direction, group_means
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

# There are so many spare clusters for each choice, and one for each known row. They are at most
# the second number, or half the choices if that is more.
_SPARES_A_CHOICE, _MOST_SPARES = 2, 256

# Similarity falls to a quarter at a squared distance of this share of the rows' total variance.
_WIDTH = 0.6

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
        spare = min(_SPARES_A_CHOICE * count + n_known, max(count // 2, _MOST_SPARES))
        n_centers = min(count + spare, len(is_known))
        centers = search_centers(source, n_centers, engine.subkey(self._rng_key, n_known))
        with progress(_MAX_ITER, "k-means", 0) as bar:
            outcome = lloyd(source.assigner("auto", _MAX_ITER), centers, _MAX_ITER, _TOL, bar)
        labels, sq_distances = source.nearest(outcome.centers, None)
        needs = np.bincount(labels, doubts if source.weights is None else doubts * source.weights)
        # Each cluster offers its most central row. The others serve only if offers are too few.
        free = np.flatnonzero(~is_known)
        free = free[np.lexsort((sq_distances[free], labels[free]))]
        is_offer = np.diff(labels[free], prepend=-1) > 0
        offers = free[is_offer]
        cover = self._cover(offers, needs[labels[offers]], np.flatnonzero(is_known))
        chosen = offers[list(itertools.islice(cover, count))]
        return np.concatenate((chosen, free[~is_offer][: count - len(chosen)]))

    def _cover(self, offers: Indices, needs: Floats, known: Indices) -> Iterator[int]:
        """Yield the offers' places, each adding the most similarity to what is covered already.

        A gain can only fall, so one that is out of date is an upper bound (Minoux 1978).
        """
        source = self._source
        spread = source.nearest(group_means(source), None)[1] * (1 + (source.metric == "cosine"))
        width = _WIDTH * float(spread.mean()) or 1.0

        def similarity(distances: Floats) -> Floats:
            root = width / (width + distances * distances)
            return root * root

        among = self.distances.subset(offers)
        covered = np.zeros(len(offers))
        if len(known):
            covered = similarity(among.nearest(self.distances.subset(known).data)[1])
        queue = [(-np.inf, place) for place in range(len(offers))]
        while queue:
            place = heapq.heappop(queue)[1]
            reach = similarity(among.matrix(np.array([place], np.int64))[:, 0])
            entry = -float((needs * np.maximum(reach - covered, 0)).sum()), place
            if queue and entry > queue[0]:
                heapq.heappush(queue, entry)
            else:
                covered = np.maximum(covered, reach)
                yield place


def _heaviest_columns(values: Csr) -> Csr:
    """Return the rows without all but the columns that have the largest sums of squares."""
    columns = np.unique(values.indices, return_inverse=True)[1]
    sums = np.bincount(columns, np.square(values.data, dtype=np.float64))
    heaviest = np.sort(np.argsort(-sums, kind="stable")[:_MOST_COLUMNS])
    kept = np.flatnonzero(np.isin(columns, heaviest))
    indices = np.searchsorted(heaviest, columns[kept]).astype(np.int32)
    starts = np.searchsorted(kept, values.indptr).astype(np.int64)
    return Csr(values.data[kept], indices, starts, (values.shape[0], max(len(heaviest), 1)))
