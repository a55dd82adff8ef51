"""The public class of the selective clustering ensemble, after Zhou and Tang (2006).

`fit` clusters bootstrap samples of the rows, and lets the members that agree best with the others
vote on each row.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int32s, Int64s
from kmcore._data import MemoryDataset, group_means
from kmcore._errors import ParameterError, warn_few_clusters
from kmcore._estimator import Clusterer, Schema
from kmcore._estimator._nested import ESTIMATOR, takes_weights
from kmcore._input import Labels, as_known_labels, as_weights, row_index
from kmcore._memory import require_memory
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import COUNT, NONE, Rules, as_seed, checked_by, choice
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key
from kmcore._threads import thread_limit
from kmcore.ensemble import _vote
from kmcore.ensemble._members import OwnMembers, ask, draw_bootstraps, fit_copy
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray


class SelectiveEnsemble(Clusterer):
    """A vote among those clusterings of resampled rows that agree best with the others.

    Each member clusters a bootstrap sample and then labels all rows. Its weight is its mean
    normalized mutual information with the others. Members of at least average weight are aligned
    to the best one, and vote. A row whose winner has half of the vote or less is disputed, and
    goes to the nearest center of the undisputed rows. A cluster that would end up empty keeps the
    rows that the best member gives it. The method's source gives an outline; the details are
    kmcore's reading.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number of classes in `known_labels`, or 8 without labels.
    estimator : object with ``fit(X)`` and ``predict(X)``, or "segment-mean", optional
        By default, a member is k-means, and goes on to a Gaussian mixture where its clusters are
        not round. "segment-mean" gives plain k-means from segment means, which suits clusters of
        equal size. Otherwise each member is a copy of the object. If it has ``get_params`` and
        ``set_params``, the copies get this `n_clusters` as their ``n_clusters`` or
        ``n_components``, and a seed each where ``random_state`` is None. A label of -1 abstains.
    n_members : int, default=20
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        Under "cosine", every member gets the rows at unit length, kmcore's own members are
        spherical k-means, and a disputed row goes to the center of the nearest direction.
    verbose : int or bool, default=0
        Show a progress bar.
    random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``.
    agreement_ : ndarray, shape (n_samples,)
        The share of the vote that each row's winner has.
    disputed_ : ndarray of bool, shape (n_samples,)
        Where that share is at most a half.
    members_ : list of n_members fitted estimators
        By default, each is a `KMeans` or a `GaussianMixture`.
    member_weights_ : ndarray, shape (n_members,)
        Each member's share of the vote; zero if it was not selected.
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        The mean of each cluster's undisputed rows; without any, of the best member's rows there.
    n_clusters_ : int
    classes_, cluster_classes_
        As in `SeededKMeans`, for `known_labels`.
    n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import SelectiveEnsemble
    >>> X = [[0], [1], [2], [3], [20], [21], [22], [23]]
    >>> model = SelectiveEnsemble(2, random_state=0).fit(X)
    >>> model.labels_.tolist(), model.predict([[5], [19]]).tolist()
    ([0, 0, 0, 0, 1, 1, 1, 1], [0, 1])
    """

    agreement_: NDArray[np.float64]
    disputed_: NDArray[np.bool_]
    members_: list[Any]
    member_weights_: NDArray[np.float64]
    cluster_centers_: NDArray[Any]
    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]

    # Each member's votes, and for each that has any, the cluster that each of its labels means.
    _votes: Int64s
    _meanings: dict[int, dict[Any, int]]
    # The clusters that have a center, and those that follow the best member.
    _found: Int32s
    _rescued: Indices

    _stored_as: ClassVar[Schema] = {
        "votes": "_votes",
        "label_maps": "_meanings",
        "clusters_with_centers": "_found",
        "rescued_clusters": "_rescued",
    }

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE,
        "estimator": ESTIMATOR | choice("segment-mean"),
        "n_members": COUNT,
        "metric": checked_by(check_kmeans_metric),
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        estimator: Any = None,
        n_members: int = 20,
        metric: str = "euclidean",
        verbose: int = 0,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.estimator = estimator
        self.n_members = n_members
        self.metric = metric
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, known_labels: Any = None
    ) -> Self:
        """Fit the members, select some, and let them vote.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Stands for `known_labels` if it has missing entries, such as None or NaN. Any other `y`
            is ignored, so that the truth that a search passes for its scorer stays out of the fit.
        sample_weight : array-like of shape (n_samples,), optional
            The ``fit`` of an `estimator` must then take ``sample_weight`` too.
        known_labels : array-like of shape (n_samples,), optional
            Labels of some rows, as `y` is for `SeededKMeans`. A member's weight is multiplied by
            its information with them, default members start from them, and clusters are numbered
            after them. The vote may overrule a label.

        Returns
        -------
        self
        """
        params = self._checked_params()
        source, _ = source_to_cluster(X, 1, sample_weight, params.metric, self.n_threads)
        data, weights = source.data, source.weights
        labels = as_known_labels(known_labels, y, data.shape[0], row_index(X))
        k = labels.count_clusters(self.n_clusters, 8)
        check_enough_rows(data, k)
        self._check_job(source, k, sample_weight is not None)
        known = _known_clusters(labels, k, weights)
        given = as_weights(sample_weight, data.shape[0])
        members, answers = zip(*self._fit_members(source, given, k, known), strict=True)

        partitions = [answer.codes for answer in answers]
        votes = _vote.select(_vote.merits(partitions, known, weights))
        reference = _vote.heaviest(partitions[votes.argmax()], k, weights)
        if known is not None:
            reference = _numbered_after(known, reference, k, weights)
        meanings, ballots = {}, []
        for member in np.flatnonzero(votes).tolist():
            codes, names, _ = answers[member]
            clusters = _vote.align(codes, len(names), reference, weights)
            meanings[member] = dict(zip(names.tolist(), clusters.tolist(), strict=True))
            ballots.append(_vote.rename(codes, clusters))
        count = _vote.count(ballots, votes[votes > 0], k)

        centers, found = _centers(source, count, reference, k)
        final = _resolve(count, source, centers, found)
        rescued = _vote.outvoted(final, reference, k, weights)
        final = _vote.restore(final, reference, rescued)
        if (n_filled := np.count_nonzero(np.bincount(final, weights))) < k:
            source.check_told_apart()
            why = "The best member found no more. X may have too few distinct rows of any weight"
            warn_few_clusters(int(n_filled), k, why)
        self._store_fit(
            data,
            labels_=final,
            agreement_=count.shares,
            disputed_=count.is_disputed,
            members_=list(members),
            member_weights_=votes / votes.sum(),
            cluster_centers_=centers,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(k),
            _votes=votes,
            _meanings=meanings,
            _found=found,
            _rescued=rescued,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's cluster: by the vote, or for a disputed row by the nearest center."""
        threads = thread_limit(self.n_threads)
        data, ballots = self._check_rows(X, threads), {}
        source = MemoryDataset(data, None, check_kmeans_metric(self.metric), threads)
        for member, meaning in self._meanings.items():
            codes, names, _ = ask(self.members_[member], source.data)
            clusters = [meaning.get(name, _vote.ABSTAIN) for name in names.tolist()]
            ballots[member] = _vote.rename(codes, np.array(clusters, np.int32))
        votes, centers = self._votes, self.cluster_centers_
        count = _vote.count(list(ballots.values()), votes[votes > 0], len(centers))
        labels = _resolve(count, source, centers, self._found)
        return _vote.restore(labels, ballots[int(votes.argmax())], self._rescued)

    def predict_classes(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's cluster, in `known_labels`' terms, as `SeededKMeans`."""
        labels = self.predict(X)
        return self.cluster_classes_[labels]

    def _check_job(self, source: MemoryDataset, k: int, is_weighted: bool) -> None:
        n_members, (n_rows, n_columns) = int(self.n_members), source.data.shape
        if is_weighted and not (self._has_own_members() or takes_weights(self.estimator)):
            raise ParameterError(
                f"{type(self.estimator).__name__}.fit takes no sample_weight. Choose an estimator "
                "that does, or leave the weights out."
            )
        each = 8 * (n_rows + n_members + 2 * k * n_columns)
        require_memory(n_members * each, f"An ensemble of {n_members} members")

    def _has_own_members(self) -> bool:
        return self.estimator is None or isinstance(self.estimator, str)

    def _fit_members(
        self, source: MemoryDataset, given_weights: Floats | None, k: int, known: Int32s | None
    ) -> Iterator[tuple[Any, Labels]]:
        """Yield each fitted member, with its labels for all rows."""
        seed, n_members = as_seed(self.random_state), int(self.n_members)
        by_segments = self.estimator is not None
        defaults = OwnMembers(source, k, known, by_segments) if self._has_own_members() else None
        with progress(n_members, "members", self.verbose) as bar:
            for number, bootstrap in enumerate(draw_bootstraps(source, n_members, k, seed)):
                rng_key = derive_key(seed, Purpose.MEMBERS, number)
                if defaults is not None:
                    member, codes = defaults.fit(bootstrap, rng_key)
                    member.n_threads = self.n_threads
                    yield member, Labels(codes, np.arange(k), None)
                else:
                    member = fit_copy(
                        self.estimator,
                        source.data,
                        given_weights,
                        bootstrap,
                        rng_key=rng_key,
                        n_threads=self.n_threads,
                        n_clusters=k,
                        n_components=k,
                    )
                    yield member, ask(member, source.data)
                bar.advance()


def _known_clusters(labels: Labels, k: int, weights: Floats | None) -> Int32s | None:
    """Return the cluster of each row's class, or None if no row of any weight has one."""
    known = labels.clusters_of_rows(k)
    if weights is not None:
        known[weights == 0] = -1
    return known if known.max() >= 0 else None


def _numbered_after(known: Int32s, reference: Int32s, k: int, weights: Floats | None) -> Int32s:
    """Give clusters the numbers of the classes that they match, and the others those left."""
    numbers = _vote.align(reference, k, known, weights)
    numbers[numbers < 0] = np.setdiff1d(np.arange(k), numbers)
    return _vote.rename(reference, numbers)


def _centers(
    source: MemoryDataset, count: _vote.Count, reference: Int32s, k: int
) -> tuple[Array, Int32s]:
    """Return a center for each cluster, and the clusters for which it is the mean of any rows."""
    data, weights = source.data, source.weights
    undisputed = np.where(count.is_disputed, np.int32(-1), count.winners)
    centers, has_rows = np.zeros((k, data.shape[1]), data.dtype), np.zeros(k, bool)
    for partition in reference, undisputed:
        is_filled = np.bincount(partition + 1, weights, k + 1)[1:] > 0
        centers[is_filled] = group_means(source, partition, k)[is_filled]
        has_rows |= is_filled
    if not has_rows.any():
        raise ValueError(
            "estimator.predict(X) puts no row in a cluster. Choose settings with which it does."
        )
    if source.metric == "cosine":
        lengths = np.sqrt(np.square(centers, dtype=np.float64).sum(axis=1))
        has_rows &= lengths > 0  # Opposite rows leave no direction.
        centers[has_rows] /= lengths[has_rows, None]
    return centers, np.flatnonzero(has_rows).astype(np.int32)


def _resolve(count: _vote.Count, rows: MemoryDataset, centers: Array, found: Int32s) -> Int32s:
    """Return the winners, with each disputed row moved to the nearest center that was found."""
    if not count.is_disputed.any():
        return count.winners
    source = MemoryDataset(rows.data, None, rows.metric, rows.n_threads)
    points = source.check_centers(centers[found], "cluster_centers_")
    return np.where(count.is_disputed, found[source.label(points)], count.winners)
