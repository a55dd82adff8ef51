"""`SeededKMeans`: semi-supervised k-means by seeding (Basu, Banerjee and Mooney 2002).

The means of the labelled rows are the initial centers, and from there the fit is that of `KMeans`.
"""

from __future__ import annotations

import functools
from typing import Any, ClassVar, Self

from kmcore._input import y_or_known_labels
from kmcore._lloyd import PlainSolver, best_run
from kmcore._mappings import guards_files
from kmcore._parameters import COUNT, NONE, Rules, as_seed
from kmcore.kmeans._base import ClassModel
from kmcore.seeding._labelled import class_means_by, order_by_classes
from kmcore.seeding._rows import check_enough_rows


class SeededKMeans(ClassModel):
    """k-means in which each class starts a cluster at the mean of its labelled rows.

    After that the labels play no part, so a wrong one can be overruled. `ConstrainedKMeans`
    holds labelled rows in place instead.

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
        dataset = self._open(X, fewest, sample_weight, out, y)
        labels, clusters_of = dataset.read_classes(y, name)
        n_clusters = labels.count_clusters(self.n_clusters, None)
        check_enough_rows(dataset.data, n_clusters)
        settings = self._settings(n_clusters)
        dataset.reserve_labels(n_clusters, out, y)
        count = int(labels.clusters_of_classes(n_clusters).max(initial=0)) + 1
        known = class_means_by(dataset, functools.partial(clusters_of, n_clusters), count)
        initializer = self._initializer(n_clusters, known)
        solver = PlainSolver(dataset, settings)
        run = best_run(solver, initializer, as_seed(self.random_state))
        if settings.effort and known is not None:
            centers = order_by_classes(known, run.outcome.centers, dataset.n_threads)
            reordered = run._replace(outcome=run.outcome._replace(centers=centers))
            run = solver.finish(solver.extend(reordered))
        self._store_run(
            dataset,
            run,
            out=out,
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(n_clusters),
        )
        return self
