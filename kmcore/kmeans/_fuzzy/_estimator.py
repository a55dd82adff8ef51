"""`FuzzyCMeans`: soft clustering by fuzzy c-means (Bezdek 1981), with optional labels."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._data import (
    Initialization,
    MemoryAssigner,
    MemoryDataset,
    cost_as_float,
    group_means,
    look_up,
)
from kmcore._errors import warn_convergence, warn_few_clusters
from kmcore._input import as_known_labels, row_index
from kmcore._lloyd import CallbackRunner, assign_and_relocate
from kmcore._mappings import guards_files
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import AUTO, COUNT, NON_NEGATIVE, NONE, Rules, as_seed, real
from kmcore._progress import progress
from kmcore.kmeans._center_model import CenterModel
from kmcore.kmeans._fuzzy._fuzzifier import MOST_HALVINGS, first_fuzzifier, halved, ran_together
from kmcore.kmeans._fuzzy._loop import FuzzyRun, fuzzy_c_means
from kmcore.seeding._initializer import Initializer, seeding_name
from kmcore.seeding._labelled import ClassMeans, class_means
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray


# Beside a set of sums for each thread, a fit holds the centers in about this many arrays.
_CENTER_COPIES = 7

# Centers that explain less than one part in this many of the variance have run together.
_MERGED_PARTS = 1000


class FuzzyCMeans(CenterModel):
    """Fuzzy c-means, in which every row belongs to every cluster to some degree.

    It lowers the sum of ``u ** m`` times the squared distance, over all rows and centers, where a
    row's memberships u add up to one. A row that lies on centers belongs to those alone, equally.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number of classes in `known_labels`, or 8 without labels.
    m : float or "auto", default="auto"
        The fuzzifier, above 1. Near 1 the method is k-means. "auto" takes the customary 2, or less
        where 2 would draw centers together, as it does with many columns.
    init : str, array-like or callable, default="k-means++"
        As in `KMeans`. A seeding first takes one step of k-means, since a center that lies on
        a row is slow to leave it.
    n_init : int or "auto", default="auto"
        As in `KMeans`, keeping the run of least `objective_`.
    max_iter : int, default=300
    tol : float, default=1e-6
        As in `KMeans`. The default is smaller, since the centers close in by small steps.
    label_weight : float, default=1.0
        The trust a in `known_labels`. A labelled row's memberships are ``(e + a * f) / (1 + a)``,
        with e its plain memberships and f its one-hot label. With 0, labels only seed the fit.
    metric : {"euclidean", "l2", "cosine"}, default="euclidean"
        With "cosine" the centers have unit length, and the cosine distance takes the place of the
        squared distance. A row of zeros has equal memberships, and moves no center.
    verbose, random_state, n_local_trials, n_threads
        As in `KMeans`.
    callback : callable, optional
        As in `KMeans`. If "auto" lowers `m` and fits again, the counts start again too.

    Attributes
    ----------
    m_ : float
        The fuzzifier of the fit.
    memberships_ : ndarray, shape (n_samples, n_clusters)
        Equal to ``predict_proba(X)``, except on labelled rows.
    labels_ : ndarray of int32, shape (n_samples,)
        Each row's greatest membership: ``predict(X)``, except on labelled rows.
    objective_ : float
        The weighted sum that the method lowers. A labelled row counts with
        ``(e ** m + a * f) / (1 + a)`` in place of ``u ** m``.
    inertia_ : float
        The weighted sum of squared distances to the centers of `labels_`.
    classes_, cluster_classes_ : ndarray
        The distinct `known_labels`, and the class of each cluster, as in `SeededKMeans`.
    cluster_centers_, n_clusters_, n_iter_, converged_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import FuzzyCMeans
    >>> model = FuzzyCMeans(2, init=[[0], [9]]).fit([[0], [1], [9], [10]])
    >>> model.predict_proba([[1], [5]]).round(2).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    m_: float
    memberships_: NDArray[Any]
    objective_: float
    inertia_: float
    n_iter_: int
    converged_: bool
    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE,
        "m": AUTO | real(1, above=True),
        "label_weight": NON_NEGATIVE,
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        m: float | str = "auto",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-6,
        label_weight: float = 1.0,
        verbose: int = 0,
        random_state: Any = None,
        n_local_trials: int | None = None,
        metric: str = "euclidean",
        n_threads: int | None = None,
        callback: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.label_weight = label_weight
        self.verbose = verbose
        self.random_state = random_state
        self.n_local_trials = n_local_trials
        self.metric = metric
        self.n_threads = n_threads
        self.callback = callback

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, known_labels: Any = None
    ) -> Self:
        """Find the centers and the memberships.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Stands for `known_labels` if it has missing entries, such as None or NaN. Any other `y`
            is ignored, so that the truth that a search passes for its scorer stays out of the fit.
        sample_weight : array-like of shape (n_samples,), optional
        known_labels : array-like of shape (n_samples,), optional
            Labels as `SeededKMeans` takes them. They start their clusters, and then draw their
            rows' memberships toward them by `label_weight`.

        Returns
        -------
        self
        """
        params = self._checked_params()
        source, _ = source_to_cluster(X, 1, sample_weight, self.metric, self.n_threads)
        n_rows, n_columns = source.data.shape
        labels = as_known_labels(known_labels, y, n_rows, row_index(X))
        count = labels.count_clusters(self.n_clusters, 8)
        check_enough_rows(source.data, count)
        require_memory(
            count * source.data.dtype.itemsize * n_rows
            + count * 8 * n_columns * (_CENTER_COPIES + source.n_threads),
            f"Fitting {n_rows} x {count} memberships",
        )
        clusters = labels.clusters_of_rows(count)
        classes = class_means(source, clusters)
        known = clusters if len(labels.classes) and self.label_weight > 0 else None
        initializer = Initializer(self.init, self.n_init, self.n_local_trials, count, classes)
        scatter = source.cost(group_means(source), None)
        threshold = self._threshold(source, scatter)
        seed, given = as_seed(self.random_state), None if isinstance(params.m, str) else params.m
        m = first_fuzzifier(source) if given is None else given
        callback = CallbackRunner(params.callback, source.data.dtype)
        for left in range(MOST_HALVINGS if given is None else 0, -1, -1):
            passes = self._passes(source, known, m)
            objective, run = self._best_run(
                source, passes, initializer, classes, threshold, seed, callback
            )
            if left == 0 or callback.has_stopped or not ran_together(source, run.centers):
                break
            m = halved(m)
        self._store_run(
            source,
            passes,
            known,
            run,
            scatter,
            m_=m,
            objective_=_in_users_units(source, objective, count, m),
            classes_=labels.classes,
            cluster_classes_=labels.classes_of_clusters(count),
        )
        return self

    @guards_files
    def predict_proba(self, X: Any) -> Any:
        """Return each row's membership in each cluster, in the float type of `X`."""
        self._check_names(X)  # This comes first, to raise NotFittedError.
        return self._predict_matrix(X, functools.partial(_memberships, self.m_))

    def predict_classes(self, X: Any) -> Any:
        """Return the class of each row's nearest center, as `SeededKMeans` does."""
        labels = self.predict(X)  # This comes first, to raise NotFittedError.
        return look_up(self.cluster_classes_, labels)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the objective of these rows, so that more is better. `y` is ignored."""
        source, centers = self._query_in_memory(X, sample_weight)
        objective = self._passes(source, None, self.m_).objective(centers.astype(np.float64))
        return -_in_users_units(source, objective, len(centers), self.m_)

    def _passes(self, source: MemoryDataset, known: Int32s | None, m: float) -> engine.Fuzzy:
        trust = 0.0 if known is None else float(self.label_weight)
        return engine.Fuzzy(source.rows, source.weights, known, m, trust, source.n_threads)

    def _threshold(self, source: MemoryDataset, scatter: int) -> float:
        """Return `tol` times the mean weighted variance of the columns."""
        n_rows, n_columns = source.data.shape
        weight = n_rows if source.weights is None else float(source.weights.sum())
        return float(self.tol) * cost_as_float(scatter) / weight / n_columns

    def _first_centers(
        self, source: MemoryDataset, initial: Initialization, classes: ClassMeans | None
    ) -> Floats:
        if not seeding_name(self.init):
            return initial.centers
        # Relocation also separates equal centers, which fuzzy steps would keep together for ever.
        assigner = MemoryAssigner(source, "auto", 1)
        assigner.adopt(initial)
        relocated, totals = assign_and_relocate(assigner, initial.centers)
        centers = totals.means(relocated).centers
        if classes is not None:
            centers[classes.clusters] = initial.centers[classes.clusters]
        return centers

    def _best_run(
        self,
        source: MemoryDataset,
        passes: engine.Fuzzy,
        initializer: Initializer,
        classes: ClassMeans | None,
        threshold: float,
        seed: int,
        callback: CallbackRunner,
    ) -> tuple[float, FuzzyRun]:
        """Return the least objective and its run, whose centers are exact in the rows' type."""
        max_iter, labelled = int(self.max_iter), np.empty(0, np.intp)
        if classes is not None and self.label_weight > 0:
            labelled = classes.clusters

        def run_from(restart: int) -> tuple[float, FuzzyRun]:
            initial = initializer.make(source, seed, restart, self.verbose)
            centers = self._first_centers(source, initial, classes)
            with progress(max_iter, "c-means", self.verbose) as bar:
                run = fuzzy_c_means(
                    passes,
                    centers,
                    labelled,
                    source.metric == "cosine",
                    max_iter,
                    threshold,
                    bar,
                    callback.for_restart(restart),
                )
            centers = source.as_centers(run.centers, run.centers)
            return passes.objective(centers), run._replace(centers=centers)

        runs = (
            run_from(restart) for restart in range(initializer.count) if not callback.has_stopped
        )
        return min(runs, key=lambda scored: scored[0])

    def _store_run(
        self,
        source: MemoryDataset,
        passes: engine.Fuzzy,
        known: Int32s | None,
        run: FuzzyRun,
        scatter: int,
        **attributes: Any,
    ) -> None:
        centers, n_iter, converged = run
        memberships = _memberships_by(passes, source, centers)
        labels = source.label(centers)
        if known is not None:
            labels = np.where(known < 0, labels, memberships.argmax(axis=1)).astype(np.int32)
        cost = source.cost(centers, labels)
        if source.metric == "cosine":  # Centers that run together meet at the mean's direction.
            scatter = source.cost(source.as_centers(group_means(source), centers[:1]), None)
        self._warn_if_merged(centers, cost, scatter, attributes["m_"])
        self._store_fit(
            source.data,
            cluster_centers_=centers.astype(source.data.dtype, copy=False),
            memberships_=memberships,
            labels_=labels,
            inertia_=source.inertia(cost),
            n_iter_=n_iter,
            converged_=converged,
            **attributes,
        )

    def _warn_if_merged(self, centers: Floats, cost: int, scatter: int, m: float) -> None:
        """`cost` and `scatter` are exact sums of squared distances, to centers and to the mean."""
        count, n_distinct = len(centers), len({(center + 0.0).tobytes() for center in centers})
        if count > 1 and abs(scatter - cost) * _MERGED_PARTS < scatter:
            warn_convergence(
                f"The centers ran together at the mean of the rows: m={m} is too large for "
                "them, as 2 often is with many columns. Try m='auto', or a value nearer to 1."
            )
        elif n_distinct < count:
            why = "X has too few distinct rows of positive weight, or init gives equal centers"
            warn_few_clusters(n_distinct, count, why)


def _memberships(fuzzifier: float, source: MemoryDataset, centers: Array) -> Array:
    n_rows, size = source.data.shape[0], source.data.dtype.itemsize
    require_memory(size * n_rows * len(centers), f"A matrix of {n_rows} x {len(centers)}")
    passes = engine.Fuzzy(source.rows, source.weights, None, fuzzifier, 0.0, source.n_threads)
    return _memberships_by(passes, source, centers.astype(np.float64))


def _memberships_by(passes: engine.Fuzzy, source: MemoryDataset, centers: Floats) -> Array:
    memberships = passes.memberships(centers, source.data.dtype)
    if source.zero_rows is not None:
        memberships[source.zero_rows] = 1 / len(centers)
    return memberships


def _in_users_units(source: MemoryDataset, objective: float, count: int, m: float) -> float:
    """Convert the objective. A row of zeros has `count` equal memberships at cosine distance 1."""
    return source.in_users_units(objective, cost_as_float(source.zero_rows_cost) * count ** (1 - m))
