"""`GuidedKMeans`: many small clusters, merged into groups of any shape by a few labels.

It is graph-based semi-supervised learning on the centers of a k-means run, in place of the rows.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryAssigner, MemoryDataset
from kmcore._errors import NO_MORE_ROWS, warn_few_clusters
from kmcore._estimator import Clusterer, derived
from kmcore._estimator._nested import ESTIMATOR
from kmcore._input import as_labels, row_index, y_or_known_labels
from kmcore._lloyd import Outcome, Settings, lloyd
from kmcore._memory import require_memory
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import COUNT, NONE, Rules, as_seed, check_int, checked_by
from kmcore._progress import progress
from kmcore._threads import thread_limit
from kmcore.kmeans._guided._initialization import guess_classes, seed_classes
from kmcore.kmeans._guided._label_propagation import merge
from kmcore.kmeans._guided._links import N_NEAREST, link_strengths, shared_weight
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray


# Sub-clusters for each unit of the square root of n. With one, they straddle narrow gaps.
_SUBCLUSTERS_A_ROOT = 3

# Merging holds about this many float64 matrices of sub-clusters by sub-clusters.
_MATRICES = 6


class GuidedKMeans(Clusterer):
    """Clusters of any shape, from a few labelled rows.

    A weak classifier guesses every row's class, and k-means cuts the rows into many sub-clusters,
    from centers that are seeded inside those classes. A sub-cluster with labelled rows takes their
    majority class. The classes then spread to the others, through seams that hold many rows and
    not across gaps. The method's source gives an outline; the details are kmcore's own.

    Parameters
    ----------
    n_clusters : int, optional
        The number of classes by default. With more, the other clusters take the groups that are
        best cut off from every label.
    n_subclusters : int, optional
        Three times the square root of the number of rows by default. More follow finer shapes.
    classifier : object with ``fit(X, y)`` and ``predict(X)``, optional
        A copy of it makes the first guess; by default, the nearest labelled row does. The copy
        gets ``sample_weight`` if its ``fit`` names that, and a seed if ``random_state`` is None.
    metric : {"euclidean", "cosine"}, default="euclidean"
        As in `KMeans`. Under "cosine", `classifier` sees the rows at unit length.
    max_iter, tol, verbose, random_state, n_threads
        As in `KMeans`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``. A majority in its sub-cluster overrules a row's label.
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
        n_centers = self._count_subclusters(source, k, int(counts.sum()))
        centers, n_iter, converged, _ = self._find_subclusters(source, known, n_centers)
        clusters, nearest = _merged(source, centers, known, k)
        if (n_filled := len(np.unique(clusters))) < k:
            source.check_told_apart()
            why = (
                f"No sub-cluster is left for the others. Raise n_subclusters, unless {NO_MORE_ROWS}"
            )
            warn_few_clusters(n_filled, k, why)
        self._store_fit(
            data,
            labels_=clusters[nearest],
            subcluster_centers_=centers.astype(data.dtype, copy=False),
            subcluster_labels_=clusters,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(k),
            n_iter_=n_iter,
            converged_=converged,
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

    def _count_subclusters(self, source: MemoryDataset, k: int, n_rows: int) -> int:
        """Return how many to seed among so many rows of positive weight."""
        if self.n_subclusters is None:
            count = max(math.isqrt(_SUBCLUSTERS_A_ROOT**2 * n_rows), _SUBCLUSTERS_A_ROOT * k)
        else:
            count = check_int("n_subclusters", self.n_subclusters, k)
        count = min(count, n_rows)
        check_enough_rows(source.data, count)
        require_memory(8 * _MATRICES * count**2, f"Merging {count} sub-clusters")
        return count

    def _find_subclusters(self, source: MemoryDataset, known: Int32s, count: int) -> Outcome:
        """Run k-means from the guided centers, and drop the centers that no row is left for."""
        max_iter, tol = int(self.max_iter), float(self.tol)
        seed = as_seed(self.random_state)
        initial = seed_classes(
            source, guess_classes(source, known, self.classifier, seed), count, seed
        )
        assigner = MemoryAssigner(source, "auto", Settings(max_iter, tol).passes)
        with progress(max_iter, "k-means", self.verbose) as bar:
            outcome = lloyd(assigner, initial, max_iter, tol, bar)
        is_filled = np.bincount(assigner.labels(), source.weights, count) > 0
        return outcome._replace(centers=outcome.centers[is_filled])


def _merged(source: MemoryDataset, centers: Floats, known: Int32s, k: int) -> tuple[Int32s, Int32s]:
    """Return the cluster of each sub-cluster, and the sub-cluster of each row."""
    count, weights, threads = len(centers), source.weights, source.n_threads
    nearest, sq_distances = source.nearest(centers, min(N_NEAREST, count))
    links = link_strengths(shared_weight(nearest, sq_distances, weights, count), centers, threads)
    own, labelled = nearest[:, 0], np.flatnonzero(known >= 0)
    votes = np.zeros((count, k))
    np.add.at(votes, (own[labelled], known[labelled]), 1 if weights is None else weights[labelled])
    return merge(links, votes, np.bincount(own, weights, count).astype(float), threads), own
