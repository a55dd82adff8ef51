"""`SeededKMeans`: semi-supervised k-means by seeding (Basu, Banerjee and Mooney 2002).

The means of the labelled rows are the initial centers, and from there the fit is that of `KMeans`.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, ClassVar, Self

from kmcore._arrays import Floats
from kmcore._data import Limits, load_rows
from kmcore._input import y_or_known_labels
from kmcore._lloyd import PlainSolver, Run, best_run
from kmcore._mappings import guards_files
from kmcore._parameters import COUNT, NONE, Rules, as_seed
from kmcore.kmeans._label_weight import knowledge_of, with_label_weight
from kmcore.kmeans._learning_model import LearningModel
from kmcore.seeding._labelled import ClassMeans, class_means, class_means_by, order_by_classes
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from kmcore._data import Dataset, MemoryDataset
    from kmcore.constraints._knowledge import Knowledge


class SeededKMeans(LearningModel):
    """k-means in which each class starts a cluster at the mean of its labelled rows.

    After that a labelled row moves like any other, so a wrong label can be overruled.
    `ConstrainedKMeans` holds labelled rows in place instead.

    Parameters
    ----------
    n_clusters : int, optional
        The number of classes by default. With more, the other clusters find new groups.
    init : str, array-like or callable, default="auto"
        Starts the clusters that have no labelled rows. "k-means++" and "k-means||" continue from
        the class means, and "random", an array or a callable supplies those clusters' centers as
        in `KMeans`. "auto" is k-means++ with the samples and the search of `KMeans`, which leaves
        the clusters of the classes with their rows.
        "segment-mean" and "segment-middle" also match each class to a segment center, and start
        it at ``(m * mean + segment center) / (m + 1)`` for m labelled rows.
    n_init, max_iter, tol, verbose, random_state, copy_x, algorithm, metric
        As in `KMeans`. If every cluster has labelled rows, there is one run.
    learn_metric : bool, default=False
        Measure distances in a Mahalanobis metric in which the labelled rows of a class scatter
        equally in every direction. All distances and `inertia_` are then in that metric, and a
        callable `init` sees the rows in it. Centers stay in the units of X. Rows must be dense.
    label_weight : float or "auto", default=1.0
        Multiplies the weight of each labelled row, also in `inertia_`. "auto" chooses it by
        cross-validation on the labels. A fit with this or `learn_metric` loads all rows, and takes
        no `memory_limit`.
    refine : bool, int or "auto", default="auto"
        As in `KMeans`. With True or a number, the classes are then matched anew to the centers,
        by their means.
    max_samples, n_local_trials, n_threads, memory_limit, callback
        As in `KMeans`. The class means come from all rows.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
        The distinct labels, sorted.
    cluster_classes_ : ndarray, shape (n_clusters,)
        The class of each cluster, or the marker of an unlabelled row.
    n_overruled_ : int or None
        How many labelled rows ended outside the cluster of their class. None in a model that
        kmcore 0.1.0 fitted.
    whitening_ : ndarray of shape (n_features, n_features), or None
        With `learn_metric`, the learned distances are the plain ones between rows of
        ``X @ whitening_``. It is computed when it is read.
    label_weight_ : float
        The weight that was used.
    cluster_centers_, n_clusters_, labels_, inertia_, objective_
    n_iter_, converged_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import SeededKMeans
    >>> model = SeededKMeans().fit([[0], [1], [8], [9]], ["low", None, None, "high"])
    >>> model.predict_classes([[2], [7]]).tolist()
    ['low', 'high']
    """

    _rules: ClassVar[Rules] = {"n_clusters": COUNT | NONE}

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        metric: str = "euclidean",
        learn_metric: bool = False,
        label_weight: float | str = 1.0,
        refine: bool | int | str = "auto",
        max_samples: int | None = None,
        n_local_trials: int | None = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        callback: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.learn_metric = learn_metric
        self.label_weight = label_weight
        self.refine = refine
        self.max_samples = max_samples
        self.n_local_trials = n_local_trials
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.callback = callback

    @guards_files
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        known_labels: Any = None,
        out: Any = None,
    ) -> Self:
        """Find the centers.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        y : array-like of shape (n_samples,), optional
            -1, None and NaN mean unlabelled. Whole numbers that all lie from 0 to
            ``n_clusters - 1`` are cluster numbers. Other labels take the clusters in sorted order.
        sample_weight : array-like of shape (n_samples,), optional
        known_labels : array-like of shape (n_samples,), optional
            Another name for `y`, the one that `ConstrainedKMeans` uses. Pass only one of them.
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        self
        """
        y, name = y_or_known_labels(y, known_labels)
        fewest = self._checked_params().n_clusters or 1
        learns = self.learn_metric or self.label_weight != 1
        dataset = (
            self._load(X, fewest, sample_weight)
            if learns
            else self._open(X, fewest, sample_weight, out, y)
        )
        labels, clusters_of = dataset.read_classes(y, name)
        n_clusters = labels.count_clusters(self.n_clusters, None)
        check_enough_rows(dataset.data, n_clusters)
        dataset.reserve_labels(n_clusters, out, y)
        clusters, seed = functools.partial(clusters_of, n_clusters), as_seed(self.random_state)
        count = int(labels.clusters_of_classes(n_clusters).max(initial=0)) + 1
        if learns:
            source = dataset.load()
            known = knowledge_of(clusters(source), n_clusters)
            weight = self._label_weight(source, known, seed, functools.partial(_centers, seed))
            dataset, metric = self._in_learned_metric(source, known)
            dataset, _ = with_label_weight(dataset, known, weight)
            model = self._for_mapped_rows(source, metric)
            run = model._solve(dataset, n_clusters, class_means(dataset, known.pins), seed)
            run, learned = self._in_users_units(source, metric, run)
        else:
            run = self._solve(dataset, n_clusters, class_means_by(dataset, clusters, count), seed)
            weight, learned = 1.0, {}
        self._store_run(
            dataset,
            run,
            out=out,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(n_clusters),
            n_overruled_=dataset.count_overruled(run.outcome.centers, run.labels, clusters),
            label_weight_=weight,
            **learned,
        )
        return self

    def _load(self, X: Any, n_clusters: int, sample_weight: Any) -> MemoryDataset:
        """Return the checked rows in memory, for a fit that learns a metric or weighs labels."""
        if self.memory_limit is not None:
            raise ValueError(
                f"{'learn_metric' if self.learn_metric else 'label_weight'} needs all rows in "
                "memory, so it cannot keep to a memory_limit. Fit a sample that has the labelled "
                "rows without one. predict then takes files of any size."
            )
        X = load_rows(X, Limits.of(self.n_threads, None))
        source, _ = source_to_cluster(X, n_clusters, sample_weight, self.metric, self.n_threads)
        self._refuse_sparse(source)
        return source

    def _solve(self, dataset: Dataset, count: int, means: ClassMeans | None, seed: int) -> Run:
        settings = self._settings(count)
        solver = PlainSolver(dataset, settings)
        run = best_run(solver, self._initializer(count, means), seed)
        if settings.effort and means is not None:
            centers = order_by_classes(means, run.outcome.centers, dataset.n_threads)
            reordered = run._replace(outcome=run.outcome._replace(centers=centers))
            run = solver.finish(solver.extend(reordered))
        return run


def _centers(seed: int, source: MemoryDataset, known: Knowledge) -> Floats:
    """Return the centers of a fit with default settings, for the validation of `label_weight`."""
    means = class_means(source, known.pins)
    return SeededKMeans()._solve(source, known.n_clusters, means, seed).outcome.centers
