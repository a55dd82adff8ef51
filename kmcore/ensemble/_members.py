"""The members of an ensemble: their bags of rows, their fits and their answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._blocks import Whole
from kmcore._estimator._borrowed import lend_rows, own_copy
from kmcore._input import as_labels
from kmcore._lloyd import Source
from kmcore._native import engine
from kmcore._random import Purpose, draw_distinct, stream_for
from kmcore.kmeans import KMeans
from kmcore.seeding._labelled import class_means
from kmcore.seeding._segment_keys import key_for
from kmcore.seeding._segments import means_by_key
from kmcore.seeding._starts import Starts

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from kmcore._input import Data, Labels


def draw_bags(
    source: Source, n_members: int, n_clusters: int, seed: int
) -> Iterator[NDArray[np.intp]]:
    """Yield how often each row is in each bag. A row of zero weight is in none.

    A bag is one of the equal parts of the shuffled rows, topped up to their number by draws with
    replacement. So every row is in some bag. Parts overlap where that gives each cluster a row.
    """
    n_rows = source.data.shape[0]
    rows = np.arange(n_rows) if source.weights is None else np.flatnonzero(source.weights)
    count = len(rows)
    stream = stream_for(seed, Purpose.PARTS)
    rows = rows[draw_distinct(stream, count, count, None, source.n_threads)]
    size = min(count, max(-(-count // n_members), n_clusters))
    for member in range(n_members):
        part = np.arange(size) + member * count // n_members
        draws = engine.integers(stream_for(seed, Purpose.BAGS, member), count - size)
        places = np.concatenate((part % count, (draws % np.uint64(count)).astype(np.intp)))
        yield np.bincount(rows[places], minlength=n_rows)


class KMeansMembers:
    """Fits the default members: from segment means, or as `SeededKMeans` given `known` clusters."""

    def __init__(self, source: Source, n_clusters: int, known: NDArray[np.int32] | None) -> None:
        self._source, self._n_clusters, self._known = source, n_clusters, known
        if known is None:  # Bags share one principal component, which costs more than their fits.
            whole = Whole(source)
            self._keys = key_for(whole, "principal")(whole)

    def fit(self, bag: NDArray[np.intp], seed: int) -> tuple[KMeans, NDArray[np.int32]]:
        """Return a member and its labels for all rows. The bag acts as weights, to save a copy."""
        source, k = self._source, self._n_clusters
        data, threads = source.data, source.n_threads
        weights = bag.astype(np.float64) if source.weights is None else bag * source.weights
        bagged = Source(data, weights, "euclidean", threads)
        if self._known is None:
            starts = Starts(means_by_key(Whole(bagged), lambda _: self._keys, k), 1, None, k)
        else:
            starts = Starts("k-means++", 1, None, k, class_means(bagged, self._known))
        # Unlike `fit`, this does not warn of a bag with few distinct rows. The vote may mend that.
        run = KMeans()._run(bagged, starts, seed, 0)
        return KMeans.from_centers(run.outcome.centers.astype(data.dtype)), run.labels


def fit_copy(
    estimator: Any,
    data: Data,
    weights: NDArray[np.float64] | None,
    bag: NDArray[np.intp],
    **settings: Any,
) -> Any:
    """Return a copy of the user's estimator, fitted to a bag. `settings` go to `own_copy`."""
    member, rows = own_copy(estimator, **settings), np.repeat(np.arange(len(bag)), bag)
    extras = {} if weights is None else {"sample_weight": weights[rows]}
    member.fit(lend_rows(data, rows), **extras)
    return member


def ask(member: Any, data: Data) -> Labels:
    """Return a member's clusters for the rows, with -1 where it names none."""
    return as_labels(member.predict(lend_rows(data)), data.shape[0], "estimator.predict(X)")
