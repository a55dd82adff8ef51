"""`GuidedKMeans`: many small clusters, merged into groups of any shape by a few labels.

It is graph-based semi-supervised learning on the centers of a k-means run, in place of the rows,
in a cross-validated vote with other classifiers.
"""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryDataset, by_direction
from kmcore._errors import NO_MORE_ROWS, warn_few_clusters
from kmcore._estimator import Clusterer, derived
from kmcore._estimator._nested import ESTIMATOR
from kmcore._input import Csr, as_labels, row_index, y_or_known_labels
from kmcore._lloyd import Outcome
from kmcore._memory import require_memory
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import COUNT, NONE, Rules, as_seed, check_int, checked_by
from kmcore._threads import thread_limit
from kmcore.kmeans._guided._label_propagation import merge
from kmcore.kmeans._guided._links import AnchorGraph
from kmcore.kmeans._guided._subclusters import Runner
from kmcore.kmeans._guided._vote import vote, walk_prior
from kmcore.kmeans._guided._voters import (
    Predictor,
    Problem,
    Voter,
    discriminant,
    first_guess,
    random_walk,
    seeded_kmeans,
)
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray


# Sub-clusters for each unit of the square root of n. With one, they straddle narrow gaps.
_SUBCLUSTERS_A_ROOT = 3

# Merging holds about this many float64 matrices of sub-clusters by sub-clusters.
_MATRICES = 7

# Sparse rows of more columns than this are never made dense.
_WIDE = 1024


class GuidedKMeans(Clusterer):
    """Clusters of any shape, from a few labelled rows.

    A classifier guesses every row's class, and k-means cuts the rows into many sub-clusters, from
    centers that are seeded inside those classes. The labels spread among the sub-clusters, through
    seams that hold many rows and not across gaps. That result, the classifier, a linear
    discriminant and seeded k-means then vote on each row, with weights from cross-validation, and
    the sub-clusters are fitted to the vote. The method's source gives an outline; the details are
    kmcore's own.

    Parameters
    ----------
    n_clusters : int, optional
        The number of classes by default. With more, the other clusters take the groups that are
        best cut off from every label.
    n_subclusters : int, optional
        Three times the square root of the number of rows by default, and fewer for sparse text.
        More follow finer shapes.
    classifier : object with ``fit(X, y)`` and ``predict(X)``, optional
        It makes the first guess and votes, by ``predict_proba`` if it has that. By default the
        nearest labelled row guesses, and it always votes. Up to six copies are fitted. They get
        ``sample_weight`` if their ``fit`` names that, and a seed if ``random_state`` is None.
    metric : {"euclidean", "cosine"}, default="euclidean"
        As in `KMeans`. Under "cosine", `classifier` sees the rows at unit length. Rows of 32
        columns or more that all have unit length get centers of unit length under either metric.
    max_iter, tol, verbose, random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``. The vote can overrule a row's label.
    subcluster_centers_ : ndarray, shape (n_subclusters, n_features)
        There are fewer if `X` has fewer distinct rows of positive weight.
    subcluster_labels_ : ndarray of int32, shape (n_subclusters,)
        The cluster of each.
    classes_, cluster_classes_
        As in `SeededKMeans`.
    n_clusters_, n_iter_, converged_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import GuidedKMeans
    >>> X = [[x] for x in [*range(20), 25, 26, 27]]
    >>> model = GuidedKMeans(random_state=0).fit(X, ["long"] + [None] * 21 + ["short"])
    >>> model.predict_classes([[19], [25]]).tolist()
    ['long', 'short']
    """

    subcluster_centers_: NDArray[Any]
    subcluster_labels_: NDArray[np.int32]
    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]
    n_iter_: int
    converged_: bool

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE,
        "n_subclusters": COUNT | NONE,
        "classifier": ESTIMATOR,
        "metric": checked_by(check_kmeans_metric),
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_subclusters: int | None = None,
        classifier: Any = None,
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_subclusters = n_subclusters
        self.classifier = classifier
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.metric = metric
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self.cluster_classes_)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, known_labels: Any = None
    ) -> Self:
        """Find the sub-clusters, and merge them.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            -1, None and NaN mean unlabelled. Whole numbers that all lie from 0 to
            ``n_clusters - 1`` are cluster numbers. Other labels take the clusters in sorted order.
        sample_weight : array-like of shape (n_samples,), optional
            The label of a row of zero weight does not count.
        known_labels : array-like of shape (n_samples,), optional
            Another name for `y`, the one that `ConstrainedKMeans` uses. Pass only one of them.

        Returns
        -------
        self
        """
        self._checked_params()
        y, name = y_or_known_labels(y, known_labels)
        source, _ = source_to_cluster(X, 1, sample_weight, self.metric, self.n_threads)
        data, weights = source.data, source.weights
        labels = as_labels(y, data.shape[0], name, row_index(X))
        counts = np.ones(data.shape[0], bool) if weights is None else weights > 0
        if labels.codes[counts].max() < 0:
            # scikit-learn's estimator checks look for the words about a missing y.
            raise ValueError(
                "GuidedKMeans requires y to be passed, but the target y is None."
                if y is None
                else f"{name} has no labelled row of positive weight. Label some, or use KMeans."
            )
        k = labels.count_clusters(self.n_clusters, None)
        check_enough_rows(data, k)
        known = np.where(counts, labels.clusters_of_rows(k), np.int32(-1))
        centers, clusters, outcome = self._find_centers(by_direction(source, known), known, k)
        centers = centers.astype(data.dtype, copy=False)
        if (n_filled := len(np.unique(clusters))) < k:
            source.check_told_apart()
            why = (
                f"No sub-cluster is left for the others. Raise n_subclusters, unless {NO_MORE_ROWS}"
            )
            warn_few_clusters(n_filled, k, why)
        self._store_fit(
            data,
            labels_=clusters[source.label(source.check_centers(centers, "subcluster_centers_"))],
            subcluster_centers_=centers,
            subcluster_labels_=clusters,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(k),
            n_iter_=outcome.n_iter,
            converged_=outcome.converged,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the cluster of each row's nearest sub-cluster."""
        threads = thread_limit(self.n_threads)
        data = self._check_rows(X, threads)
        source = MemoryDataset(data, None, check_kmeans_metric(self.metric), threads)
        centers = source.check_centers(self.subcluster_centers_, "subcluster_centers_")
        return self.subcluster_labels_[source.label(centers)]

    def predict_classes(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's cluster, in the labels of the fit, as `SeededKMeans`."""
        labels = self.predict(X)
        return self.cluster_classes_[labels]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _find_centers(
        self, source: MemoryDataset, known: Int32s, k: int
    ) -> tuple[Floats, Int32s, Outcome]:
        """Return the final sub-clusters, the cluster of each, and the end of the first k-means."""
        n_rows, weights = len(known), source.weights
        if weights is not None:
            known, n_rows = np.where(weights > 0, known, np.int32(-1)), int((weights > 0).sum())
        count, problem = self._count_subclusters(source, k, n_rows), Problem(source, known, k)
        runner = Runner(int(self.max_iter), float(self.tol), as_seed(self.random_state))
        classifiers = [None] if self.classifier is None else [self.classifier, None]
        guesses: list[Voter] = [
            partial(first_guess, problem, each, runner.seed) for each in classifiers
        ]
        guessed = guesses[0](np.flatnonzero(known >= 0))
        classes = known if known.min() >= 0 else problem.most_likely(guessed)
        outcome = runner.cut_across(
            source, np.where(known < 0, classes, known), count, self.verbose
        )
        return *_label_subclusters(problem, outcome.centers, runner, guesses, guessed), outcome

    def _count_subclusters(self, source: MemoryDataset, k: int, n_rows: int) -> int:
        """Return how many to seed among so many rows of positive weight."""
        if self.n_subclusters is None:
            count, values = math.isqrt(_SUBCLUSTERS_A_ROOT**2 * n_rows), source.data.values
            if isinstance(values, Csr) and _is_wide_and_sparse(source):
                # Centers are dense, and those of a few short texts share hardly a word with others.
                count = min(count, len(values.data) // max(len(np.unique(values.indices)), 1))
            count = max(count, _SUBCLUSTERS_A_ROOT * k)
        else:
            count = check_int("n_subclusters", self.n_subclusters, k)
        count = min(count, n_rows)
        check_enough_rows(source.data, count)
        require_memory(8 * _MATRICES * count**2, f"Merging {count} sub-clusters")
        return count


def _is_wide_and_sparse(source: MemoryDataset) -> bool:
    return isinstance(source.data.values, Csr) and source.data.shape[1] > _WIDE


def _label_subclusters(
    problem: Problem, centers: Floats, runner: Runner, guesses: list[Voter], guessed: Predictor
) -> tuple[Floats, Int32s]:
    """Hold the vote. Return centers that repeat it, and their clusters.

    `guesses` begins with the first guess, which `guessed` holds already fitted.
    """
    source, known, k = problem
    graph, labelled = AnchorGraph(source, centers), np.flatnonzero(known >= 0)
    votes = graph.votes(labelled, known, source.weights, k)
    clusters = merge(graph.links, votes, graph.weights, source.n_threads)
    if np.ptp(known[labelled]) == 0:
        return centers, clusters
    voters: list[Voter] = [
        *guesses,
        partial(random_walk, problem, graph),
        partial(seeded_kmeans, problem, runner),
    ]
    if not _is_wide_and_sparse(source):
        voters.append(partial(discriminant, problem))
    fitted = [guessed, *(voter(labelled) for voter in voters[1:])]
    priors = np.ones(len(fitted))
    priors[len(guesses)] = walk_prior(graph.cut(clusters))
    walked = clusters[graph.nearest[:, 0]]
    # The voters know only the labelled classes, so the other clusters stay as the walk found them.
    is_labelled = np.isin(walked, np.flatnonzero(votes.any(axis=0)))
    voted = np.where(is_labelled, vote(problem, voters, fitted, priors), walked)
    counts = np.arange(len(known)) if source.weights is None else np.flatnonzero(source.weights)
    # A class that loses the vote everywhere keeps the rows that the walk gave it.
    while len(lost := np.setdiff1d(walked[counts], voted[counts])):
        voted = np.where(np.isin(walked, lost), walked, voted)

    def disagreement(labels: Int32s) -> float:
        return float(np.bincount(labels != voted, source.weights, 2)[1])

    if disagreement(walked) > 0:
        recut, owners = runner.cut_within(source, voted, len(centers))
        labels = owners[source.label(recut)]
        keeps_all = len(np.unique(labels[counts])) == len(np.unique(owners))
        if keeps_all and disagreement(labels) < disagreement(walked):
            return recut, owners
    return centers, clusters
