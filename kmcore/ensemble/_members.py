"""The members of an ensemble: their bootstrap samples, their fits and their labels.

As in bagging (Breiman 1996), each member is fitted to a resampling of the rows. A sample is held as
the number of times that it has each row. `SelectiveEnsemble` uses this.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import MemoryDataset
from kmcore._estimator._nested import protected_rows, seeded_copy
from kmcore._input import Csr, Data, Labels, as_labels
from kmcore._lloyd import PlainSolver, Run, merge_pairs
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore.ensemble._mixture_member import better_mixture
from kmcore.kmeans import KMeans
from kmcore.mixture import GaussianMixture
from kmcore.seeding._initializer import Initializer
from kmcore.seeding._labelled import class_means
from kmcore.seeding._segment_keys import key_for
from kmcore.seeding._segments import means_by_key

# k-means++ often leaves one center between two groups and two in another. So a member starts with
# a spare center for every so many clusters, and merges the cheapest pairs.
_CLUSTERS_A_SPARE = 4

# An empty cluster counts as this heavy, since the cost of a merge divides by it.
_LEAST_WEIGHT = 1e-300

# A mixture takes no sparse rows, so it gets about so many at a time as an array.
_DENSE_ROWS = 2**15


def draw_bootstraps(
    source: MemoryDataset, n_members: int, n_clusters: int, seed: int
) -> Iterator[Indices]:
    """Yield how often each row is in each sample. A row of zero weight is in none.

    A sample is one of the equal parts of the shuffled rows, topped up to their number by draws with
    replacement. So every row is in some sample. Parts overlap where that gives each cluster a row.
    """
    n_rows = source.data.shape[0]
    rows = np.arange(n_rows) if source.weights is None else np.flatnonzero(source.weights)
    count = len(rows)
    rng_key = derive_key(seed, Purpose.PARTS)
    rows = rows[draw_distinct(rng_key, count, count, None, source.n_threads)]
    size = min(count, max(-(-count // n_members), n_clusters))
    for member in range(n_members):
        part = np.arange(size) + member * count // n_members
        draws = engine.integers(derive_key(seed, Purpose.BOOTSTRAPS, member), count - size)
        places = np.concatenate((part % count, (draws % np.uint64(count)).astype(np.intp)))
        yield np.bincount(rows[places], minlength=n_rows)


class OwnMembers:
    """Fits the members that need no estimator of the user's.

    Each is k-means, which starts as `SeededKMeans` does if there are `known` clusters. A default
    member may then become a mixture; one from segment means stays as it is.
    """

    def __init__(
        self, source: MemoryDataset, n_clusters: int, known: Int32s | None, by_segments: bool
    ) -> None:
        self._source, self._n_clusters, self._known = source, n_clusters, known
        self._by_segments = by_segments
        self._is_round: bool | None = None  # What the first member found.
        if by_segments and known is None:
            # The members share one principal component, which costs more than their fits.
            self._keys = key_for(source, "principal")(source)

    def fit(self, bootstrap: Indices, seed: int) -> tuple[Any, Int32s]:
        """Return a member and all rows' labels. The sample acts as weights, to save a copy."""
        source = self._source
        data, threads = source.data, source.n_threads
        weights = (
            bootstrap.astype(np.float64) if source.weights is None else bootstrap * source.weights
        )
        resampled = MemoryDataset(data, weights, source.metric, threads)
        run = _kmeans(resampled, self._initializer(resampled, seed), seed)
        if source.metric == "cosine":  # A Gaussian is no model of directions.
            member = KMeans.from_centers(run.outcome.centers.astype(data.dtype), metric="cosine")
            return member, _predict(member, data)
        mixture = None if self._by_segments else better_mixture(resampled, run, seed)
        if self._is_round is None:
            self._is_round = mixture is None
        if mixture is None:
            return KMeans.from_centers(run.outcome.centers.astype(data.dtype)), run.labels
        return mixture, _predict(mixture, data)

    def _initializer(self, resampled: MemoryDataset, seed: int) -> Initializer:
        k = self._n_clusters
        if self._known is not None:
            return Initializer("k-means++", 1, None, k, class_means(resampled, self._known))
        if self._by_segments:
            return Initializer(means_by_key(resampled, lambda _: self._keys, k), 1, None, k)
        assert resampled.weights is not None
        count = min(k + k // _CLUSTERS_A_SPARE, int(np.count_nonzero(resampled.weights)))
        # Spare centers lead all members to the lowest SSE. That is the aim only if clusters are
        # round; otherwise the vote gains more from initializations that differ.
        if count <= k or self._is_round is False:
            return Initializer("k-means++", 1, None, k)
        wide = _kmeans(resampled, Initializer("k-means++", 1, None, count), seed)
        centers = wide.outcome.centers.copy()
        while len(centers) > k:
            labels = wide.labels if len(centers) == count else resampled.label(centers)
            sizes = (
                np.bincount(labels, resampled.weights, len(centers)).astype(float) + _LEAST_WEIGHT
            )
            step = (len(centers) - k + 1) // 2
            gone = merge_pairs(centers, sizes, step, len(centers), resampled.n_threads)
            centers = np.delete(centers, gone, 0)
        return Initializer(centers, 1, None, k)


def _kmeans(source: MemoryDataset, initializer: Initializer, seed: int) -> Run:
    """Run k-means. Unlike `fit`, this does not warn of few distinct rows: the vote may mend it."""
    return PlainSolver(source, KMeans(init="k-means++")._settings()).restart(initializer, seed, 0)


def fit_copy(
    estimator: Any, data: Data, weights: Floats | None, bootstrap: Indices, **settings: Any
) -> Any:
    """Return a copy of the user's estimator, fitted to a sample. `seeded_copy` gets `settings`."""
    member, rows = (
        seeded_copy(estimator, **settings),
        np.repeat(np.arange(len(bootstrap)), bootstrap),
    )
    extras = {} if weights is None else {"sample_weight": weights[rows]}
    member.fit(protected_rows(data, rows), **extras)
    return member


def ask(member: Any, data: Data) -> Labels:
    """Return a member's clusters for the rows, with -1 where it names none."""
    return as_labels(_predict(member, data), data.shape[0], "estimator.predict(X)")


def _predict(member: Any, data: Data) -> Any:
    if not (isinstance(member, GaussianMixture) and isinstance(data.values, Csr)):
        return member.predict(protected_rows(data))
    blocks = np.array_split(np.arange(data.shape[0]), 1 + data.shape[0] // _DENSE_ROWS)
    return np.concatenate([member.predict(protected_rows(data, rows).toarray()) for rows in blocks])
