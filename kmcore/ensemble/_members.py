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
from kmcore._lloyd import PlainSolver, Run
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore.ensemble._mixture_member import better_mixture
from kmcore.kmeans import KMeans
from kmcore.mixture import GaussianMixture
from kmcore.seeding._labelled import class_means
from kmcore.seeding._segment_keys import key_for
from kmcore.seeding._segments import means_by_key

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
        self._is_round: bool | None = None  # What the first member finds.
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
        run = self._kmeans(resampled, seed)
        if source.metric == "cosine":  # A Gaussian is no model of directions.
            member = KMeans.from_centers(run.outcome.centers.astype(data.dtype), metric="cosine")
            return member, _predict(member, data)
        mixture = None if self._by_segments else better_mixture(resampled, run, seed)
        if self._is_round is None:
            self._is_round = mixture is None or mixture.is_round
        if mixture is None:
            return KMeans.from_centers(run.outcome.centers.astype(data.dtype)), run.labels
        return mixture.model, _predict(mixture.model, data)

    def _kmeans(self, resampled: MemoryDataset, seed: int) -> Run:
        """Run k-means. `KMeans.fit` would warn of few distinct rows, which the vote may mend."""
        k = self._n_clusters
        known = None if self._known is None else class_means(resampled, self._known)
        if self._by_segments and known is None:
            model = KMeans(init=means_by_key(resampled, lambda _: self._keys, k))
        elif self._by_segments or self._is_round is False:
            model = KMeans(init="k-means++")
        else:
            # The default search leads all members to the lowest SSE. That is the aim only if
            # clusters are round; otherwise the vote gains more from initializations that differ.
            model = KMeans()
        solver = PlainSolver(resampled, model._settings())
        return solver.restart(model._initializer(k, known), seed, 0)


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
