"""`ConstrainedKMeans`: k-means that honors labels, pairs, groups and sizes.

Hard pairs pose the problem of COP-KMeans (Wagstaff et al. 2001), and soft ones that of PCKMeans
(Basu, Banerjee and Mooney 2004). This module reads the arguments and stores the result.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._data import MemoryDataset, cost_as_float, group_means
from kmcore._estimator import Schema, derived, record
from kmcore._input import as_centers, as_known_labels, check_aligned, row_index
from kmcore._lloyd import PlainSolver, Run, best_run
from kmcore._parameters import (
    COUNT,
    DEFERRED,
    FLAG,
    NON_NEGATIVE,
    NONE,
    Rules,
    as_seed,
    instance_of,
    integer,
)
from kmcore.constraints._feasibility import SEARCH_BUDGET, Problem
from kmcore.constraints._knowledge import Knowledge, read_knowledge
from kmcore.constraints._sizes import Sizes, read_sizes
from kmcore.constraints._violations import Violations, find_violations
from kmcore.kmeans._base import is_auto
from kmcore.kmeans._constrained._solver import ConstrainedSolver, assigner_for
from kmcore.kmeans._label_weight import count_errors, with_label_weight
from kmcore.kmeans._learning_model import LearningModel, map_centers, mapped_dataset
from kmcore.seeding._initializer import seeding_name
from kmcore.seeding._labelled import class_means
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What ``n_init="auto"`` stands for under a learned metric, with the inits that otherwise run once.
_LEARNING_RESTARTS, _RANDOM_INITS = 8, ("auto", "k-means++", "k-means||")


class ConstrainedKMeans(LearningModel):
    """k-means with known classes, rows that belong together or apart, and bounds on sizes.

    Constraints are hard by default: the fit meets them all, or raises. A pair with a finite weight
    is soft, and adds that weight to the objective if it is broken.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number of classes in `known_labels`, or 8 without labels.
    size_min, size_max : float or array-like of shape (n_clusters,), optional
        Bounds on each cluster's number of rows, or on its sum of `size_weight`.
    balanced : bool, default=False
        Make the sizes differ by at most one.
    balance_tolerance : float, default=0.0
        With `balanced`, let a size differ from the mean by this share of it.
    fixed_centers : array-like of shape (m, n_features), optional
        The first m centers. They stay where they are, even if no row comes to them.
    must_link_weight, cannot_link_weight : float or "auto", default=inf
        The penalty for a broken pair, in the units of `inertia_`: a row of weight 1 will go this
        much farther, in squared or cosine distance, to meet one. "auto" is a row's mean cost around
        the mean of all rows: without weights, the total variance. Infinity is hard.
    learn_metric : bool, default=False
        As in `SeededKMeans`, from the labels, groups and must-links. The weights of pairs are then
        distances in the learned metric, in which a class has a variance of about 1 a column.
        ``n_init="auto"`` then makes 8 restarts, unless every cluster has labels or a fixed center,
        and the one is kept whose nearest centers break the fewest labels and pairs.
    label_weight : float or "auto", default=1.0
        Multiplies the weight of each row that a label, a pair or a group touches, and that of each
        soft pair, also in `objective_`. "auto" chooses it by cross-validation on the labels and
        pairs, in fits that leave out sizes and fixed centers.
    refine : bool, int or "auto", default="auto"
        True searches past the first local optimum, and its objective is never worse than that of
        "auto", which is as in `KMeans`. An integer asks for so many times the effort of True.
    search_budget : int, default=300_000_000
        Steps, each about one look at a pair, for finding any labels that meet the hard constraints.
        It is spent only if a first try in linear time fails.
    init : str, array-like or callable, default="auto"
        As in `KMeans`. With a named `init`, known labels set the centers as in `SeededKMeans`.
        "auto" is "k-means++" where there are known labels or fixed centers, and after the first
        restart. Under constraints the iterations have no momentum.
    memory_limit : None
        The rows must be in memory.
    callback : callable, optional
        As in `KMeans`, but a fit cannot be resumed. Labels meet the hard constraints at any stop.
    n_init, max_iter, tol, verbose, random_state, copy_x, algorithm, metric
        As in `KMeans`. The restart of least `objective_` is kept.
    max_samples, n_local_trials, n_threads
        As in `KMeans`. The sample also has the rows that labels and pairs touch; and all rows, if
        sizes come with pairs, groups or `size_weight`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Differs from ``predict(X)``, the nearest center, only where constraints bind.
    objective_ : float
        `inertia_` plus the weights of the broken pairs.
    violations_ : kmcore.constraints.Violations
        The soft pairs that are broken.
    auto_weight_ : float or None
        What "auto" stood for, if a weight was "auto".
    classes_, cluster_classes_, n_overruled_
        As in `SeededKMeans`, for `known_labels`. They are hard, so none is overruled.
    whitening_, label_weight_
        As in `SeededKMeans`.
    cluster_centers_, n_clusters_, inertia_, n_iter_, converged_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import ConstrainedKMeans
    >>> model = ConstrainedKMeans(2, random_state=0)
    >>> labels = model.fit_predict([[0], [10], [5]], cannot_link=[(0, 2), (1, 2)]).tolist()
    >>> labels[0] == labels[1] != labels[2]
    True
    """

    objective_: float
    auto_weight_: float | None
    _broken_: dict[str, Array]

    _stored_as: ClassVar[Schema] = {
        "violations": (
            "_broken_",
            record(dict, "must_link", "cannot_link", "must_link_groups", "known_labels", "sizes"),
        )
    }

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE,
        "size_min": DEFERRED,
        "size_max": DEFERRED,
        "balanced": FLAG,
        "balance_tolerance": NON_NEGATIVE,
        "fixed_centers": DEFERRED,
        "must_link_weight": DEFERRED,
        "cannot_link_weight": DEFERRED,
        "search_budget": integer(0),
        "memory_limit": instance_of(
            type(None), "None, since ConstrainedKMeans needs its rows in memory"
        ),
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        size_min: Any = None,
        size_max: Any = None,
        balanced: bool = False,
        balance_tolerance: float = 0.0,
        fixed_centers: Any = None,
        must_link_weight: Any = math.inf,
        cannot_link_weight: Any = math.inf,
        refine: bool | int | str = "auto",
        search_budget: int = SEARCH_BUDGET,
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
        max_samples: int | None = None,
        n_local_trials: int | None = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        callback: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.size_min = size_min
        self.size_max = size_max
        self.balanced = balanced
        self.balance_tolerance = balance_tolerance
        self.fixed_centers = fixed_centers
        self.must_link_weight = must_link_weight
        self.cannot_link_weight = cannot_link_weight
        self.refine = refine
        self.search_budget = search_budget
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
        self.max_samples = max_samples
        self.n_local_trials = n_local_trials
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.callback = callback

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        known_labels: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
        must_link_groups: Any = None,
        pairs_by: str | None = None,
        must_link_weight: Any = None,
        cannot_link_weight: Any = None,
        size_weight: Any = None,
    ) -> Self:
        """Find the centers and the labels.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Stands for `known_labels` if it has missing entries, such as None or NaN. Any other `y`
            is ignored, so that the truth that a search passes for its scorer stays out of the fit.
        sample_weight : array-like of shape (n_samples,), optional
        known_labels : array-like of shape (n_samples,), optional
            Pins each labelled row to the cluster of its class. See `y` in `SeededKMeans.fit`.
        must_link, cannot_link : array-like or data frame of shape (n_pairs, 2), optional
            Order and repeats do not matter.
        must_link_groups : array-like of shape (n_samples,), optional
            Rows with the same id stay together. -1, None and NaN mean no group.
        pairs_by : {"position", "index"}, optional
            What names a row in a pair. Required if the pairs hold numbers, and so does a pandas
            index other than 0, 1, 2, ...
        must_link_weight, cannot_link_weight : float, "auto" or array-like of shape (n_pairs,)
            Replace the constructor's. A repeated pair has the largest of its weights.
        size_weight : array-like of shape (n_samples,), optional
            What each row adds to its cluster's size. It has no part in the centers.

        Returns
        -------
        self

        Raises
        ------
        InfeasibleConstraintsError
            If the hard constraints contradict each other.
        ConstraintSearchError
            If `search_budget` runs out first.
        """
        budget = self._checked_params().search_budget
        source, _ = source_to_cluster(X, 1, sample_weight, self.metric, self.n_threads)
        self._refuse_sparse(source)
        labels = as_known_labels(known_labels, y, source.data.shape[0], row_index(X))
        n_clusters = labels.count_clusters(self.n_clusters, 8)
        cluster_classes = labels.classes_of_clusters(n_clusters)
        check_aligned(X=X, size_weight=size_weight)
        fixed = self._read_fixed_centers(source, n_clusters)
        n_fixed = 0 if fixed is None else len(fixed)
        is_segmented = seeding_name(self.init) in ("segment-mean", "segment-middle")
        n_drawn = n_clusters if is_segmented else max(1, n_clusters - n_fixed)
        check_enough_rows(source.data, n_drawn)
        weights = [
            self.must_link_weight if must_link_weight is None else must_link_weight,
            self.cannot_link_weight if cannot_link_weight is None else cannot_link_weight,
        ]
        known = read_knowledge(
            source.data.shape[0],
            n_clusters,
            row_index(X),
            sizes=self._read_sizes(source, n_clusters, cluster_classes, size_weight, None, None),
            must_link=must_link,
            cannot_link=cannot_link,
            must_link_groups=must_link_groups,
            labels=labels,
            pairs_by=pairs_by,
            must_link_weight=1.0 if is_auto(weights[0]) else weights[0],
            cannot_link_weight=1.0 if is_auto(weights[1]) else weights[1],
        )
        rows, metric = self._in_learned_metric(source, known)
        # "auto" is a distance, so its value has to wait for the metric.
        auto = _auto_weight(rows) if any(map(is_auto, weights)) else None
        together, apart = (
            pairs._replace(weights=np.full(len(pairs.rows), auto)) if is_auto(given) else pairs
            for pairs, given in zip((known.must_link, known.cannot_link), weights, strict=True)
        )
        known = known._replace(must_link=together, cannot_link=apart)
        seed = as_seed(self.random_state)
        weight = self._label_weight(source, known, seed, functools.partial(_centers, budget, seed))
        rows, known = with_label_weight(rows, known, weight)
        rows.fix_centers(n_fixed)
        start = fixed
        if metric is not None and fixed is not None:
            start = map_centers(metric, source, fixed, "fixed_centers")
        model = self._for_mapped_rows(source, metric)
        if metric is not None and is_auto(self.n_init) and seeding_name(self.init) in _RANDOM_INITS:
            model.n_init = _LEARNING_RESTARTS
        run = model._solve(rows, Problem(known, budget, n_fixed), start, seed)
        run, learned = self._in_users_units(source, metric, run, fixed)
        broken, penalties = find_violations(known, run.labels)
        self._store_run(
            rows,
            run,
            "X has no more distinct rows of positive weight that the constraints let go",
            objective_=rows.inertia(run.cost) + penalties,
            auto_weight_=auto,
            _broken_=vars(broken),
            classes_=labels.classes,
            cluster_classes_=cluster_classes,
            n_overruled_=len(broken.known_labels),
            label_weight_=weight,
            **learned,
        )
        return self

    @derived
    def violations_(self) -> Violations:
        """The soft pairs that `labels_` breaks."""
        return Violations(**self._broken_)

    def predict_constrained(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        size_weight: Any = None,
        size_min: Any = None,
        size_max: Any = None,
    ) -> NDArray[np.int32]:
        """Return labels for a new batch that keep its own sizes within the bounds.

        Without `size_weight` they are optimal for the fitted centers.

        Parameters
        ----------
        X, sample_weight, size_weight
            As in `fit`.
        size_min, size_max : optional
            Replace the model's, for a batch of another size.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
        """
        source, centers = self._query_in_memory(X, sample_weight)
        if self._learned_ is not None:
            source = mapped_dataset(self._learned_[0], source)
        count = len(centers)
        check_aligned(X=X, size_weight=size_weight)
        sizes = self._read_sizes(
            source, count, self.cluster_classes_, size_weight, size_min, size_max
        )
        if not sizes.can_bind():
            return source.label(centers)
        known = read_knowledge(source.data.shape[0], count, None, sizes=sizes)
        problem = Problem(known, self._checked_params().search_budget, count)
        assigner = assigner_for(source, problem, problem.graph, "lloyd", 1)
        assigner.step(centers.astype(np.float64))
        return assigner.labels()

    def _read_sizes(
        self,
        source: MemoryDataset,
        n_clusters: int,
        cluster_classes: Array,
        size_weight: Any,
        size_min: Any,
        size_max: Any,
    ) -> Sizes:
        return read_sizes(
            source.data.shape[0],
            n_clusters,
            size_min=self.size_min if size_min is None else size_min,
            size_max=self.size_max if size_max is None else size_max,
            balanced=self.balanced,
            balance_tolerance=self.balance_tolerance,
            size_weight=size_weight,
            namings=[row_index(self.fixed_centers), cluster_classes.tolist(), row_index(self.init)],
        )

    def _read_fixed_centers(self, source: MemoryDataset, n_clusters: int) -> Array | None:
        if self.fixed_centers is None:
            return None
        fixed = np.asarray(as_centers(self.fixed_centers, 1, "fixed_centers", source.data).values)
        if len(fixed) > n_clusters:
            raise ValueError(
                f"fixed_centers has {len(fixed)} rows, but n_clusters={n_clusters}, which counts "
                "them too. Raise n_clusters."
            )
        return fixed

    def _solve(
        self, source: MemoryDataset, problem: Problem, fixed: Array | None, seed: int
    ) -> Run:
        graph, count = problem.graph, problem.known.n_clusters
        settings = self._settings(count)
        means = None
        if seeding_name(self.init):
            means = class_means(source, graph.row_pins())
        if fixed is None and problem.known.sizes is None and len(graph.pins) == 0:
            # Nothing binds, so this is `KMeans`.
            return best_run(PlainSolver(source, settings), self._initializer(count, means), seed)
        # The default initialization knows no constraints. It would move the centers away from
        # labelled rows and fixed centers, and bring all restarts to much the same place.
        is_anchored = means is not None or fixed is not None
        initializer = self._initializer(count, means, 0 if is_anchored else 1)
        if fixed is not None:
            initializer.fix(source, fixed)
        # The objective favors compact clusters, such as those of a few outliers. Whether the
        # centers alone explain the supervision says more about how they will do on other rows.
        errors = functools.partial(count_errors, source, problem.known)
        solver = ConstrainedSolver(
            source, settings, problem, graph, errors if self.learn_metric else None
        )
        return best_run(solver, initializer, seed)


def _centers(budget: int, seed: int, source: MemoryDataset, known: Knowledge) -> Floats:
    """Return the centers of a fit with default settings, for the validation of `label_weight`."""
    return ConstrainedKMeans()._solve(source, Problem(known, budget), None, seed).outcome.centers


def _auto_weight(source: MemoryDataset) -> float:
    mean = group_means(source)
    count = source.data.shape[0] if source.weights is None else np.count_nonzero(source.weights)
    spread = cost_as_float(source.cost(mean, None)) / int(count)
    return min(source.in_users_units(spread), np.finfo(np.float64).max.item())
