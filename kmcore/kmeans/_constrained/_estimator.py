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
from kmcore._errors import ParameterError
from kmcore._estimator import Schema, derived, record
from kmcore._haversine import places_of
from kmcore._input import Data, as_centers, as_known_labels, check_aligned, row_index
from kmcore._parameters import (
    AUTO,
    COUNT,
    DEFERRED,
    FLAG,
    NON_NEGATIVE,
    NONE,
    Rules,
    as_seed,
    instance_of,
    integer,
    real,
)
from kmcore.constraints._capacities import read_demands, shape_of
from kmcore.constraints._feasibility import SEARCH_BUDGET
from kmcore.constraints._knowledge import Knowledge, read_knowledge
from kmcore.constraints._violations import Violations
from kmcore.kmeans._base import is_auto
from kmcore.kmeans._constrained._batches import BatchModel
from kmcore.kmeans._constrained._fewest import candidate_counts, fit_fewest
from kmcore.kmeans._constrained._steps import Job
from kmcore.kmeans._place_model import center_vectors
from kmcore.seeding._initializer import seeding_name
from kmcore.seeding._rows import check_enough_rows, source_to_cluster

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset
    from kmcore._input import Labels


_BROKEN = "must_link", "cannot_link", "must_link_groups", "known_labels", "sizes", "allowed"


class ConstrainedKMeans(BatchModel):
    """k-means with known classes, rows that belong together or apart, and bounds on sizes.

    Constraints are hard by default: the fit meets them all, or raises. A pair with a finite weight
    is soft, and adds that weight to the objective if it is broken.

    Parameters
    ----------
    n_clusters : int or "auto", optional
        By default the number of classes in `known_labels`, or else of columns in `allowed`, or
        else 8. "auto" is the fewest for which the fit meets `size_max`, `max_radius` and the other
        hard constraints.
    size_min, size_max : float or array-like, optional
        Bounds on each cluster's number of rows, or on its sum of `size_weight`. The shape is
        (n_clusters,), or for m capacities also (1, m) or (n_clusters, m).
    balanced : bool, default=False
        Make the sizes differ by at most one.
    balance_tolerance : float, default=0.0
        With `balanced`, let a size differ from the mean by this share of it.
    max_radius : float, optional
        The farthest that a row may lie from its center, in the distances of `transform`.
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
        there is `allowed` or `max_radius`, or sizes come with pairs, groups or `size_weight`.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Differs from ``predict(X)``, the nearest center, only where constraints bind.
    objective_ : float
        `inertia_` plus the weights of the broken pairs.
    loads_ : ndarray, shape (n_clusters,) or (n_clusters, m)
        Each cluster's number of rows, or its sums of `size_weight`.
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
            record(dict, *_BROKEN),
        )
    }

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | AUTO | NONE,
        "size_min": DEFERRED,
        "size_max": DEFERRED,
        "balanced": FLAG,
        "balance_tolerance": NON_NEGATIVE,
        "max_radius": real(0, above=True) | NONE,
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
        n_clusters: int | str | None = None,
        *,
        size_min: Any = None,
        size_max: Any = None,
        balanced: bool = False,
        balance_tolerance: float = 0.0,
        max_radius: float | None = None,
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
        self.max_radius = max_radius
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
        allowed: Any = None,
    ) -> Self:
        """Find the centers and the labels.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Stands for `known_labels` if it has missing entries, such as None or NaN. Any other `y`
            is ignored, so that the truth that a search passes for its scorer stays out of the fit.
        sample_weight : array-like of shape (n_samples,), optional
            By default the demands in `size_weight` if their bounds can bind, and else 1.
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
        size_weight : array-like or data frame of shape (n_samples,) or (n_samples, m), optional
            What each row adds to its cluster's size, with a column for each of m capacities.
        allowed : array-like or sparse matrix of bool, shape (n_samples, n_clusters), optional
            The clusters that each row may join.

        Returns
        -------
        self

        Raises
        ------
        InfeasibleConstraintsError
            If the hard constraints contradict each other.
        ConstraintSearchError
            If the search ends without labels that meet them, or a proof that none do.
        """
        params, model, rows, columns = self._checked_params(), self, X, None
        if self._has_places:
            if self.learn_metric:
                raise ParameterError("learn_metric=True would distort metric='haversine'.")
            rows, columns = self._as_vectors(X, sample_weight)
            model = self._on_sphere(X, columns)
        source, _ = source_to_cluster(rows, 1, sample_weight, model.metric, self.n_threads)
        self._refuse_sparse(source)
        labels = as_known_labels(known_labels, y, source.n_rows, row_index(X))
        check_aligned(X=X, size_weight=size_weight, allowed=allowed)
        demands, given = read_demands(size_weight, source.n_rows), self._read_fixed(columns, source)
        n_fixed = 0 if given is None else len(given)
        count = self._least_count(labels, n_fixed, allowed)
        weights = (
            self.must_link_weight if must_link_weight is None else must_link_weight,
            self.cannot_link_weight if cannot_link_weight is None else cannot_link_weight,
        )
        known = read_knowledge(
            source.n_rows,
            count,
            row_index(X),
            must_link=must_link,
            cannot_link=cannot_link,
            must_link_groups=must_link_groups,
            labels=labels,
            pairs_by=pairs_by,
            must_link_weight=1.0 if is_auto(weights[0]) else weights[0],
            cannot_link_weight=1.0 if is_auto(weights[1]) else weights[1],
        )
        budget, seed = params.search_budget, as_seed(self.random_state)
        job = Job(
            source,
            demands,
            given if columns is None or given is None else center_vectors(given, "fixed_centers"),
            tuple(map(is_auto, weights)),
            (params.max_radius, params.metric),
            budget,
            seed,
            functools.partial(_centers, budget, seed),
        )
        is_segmented = seeding_name(self.init) in ("segment-mean", "segment-middle")

        def run_with(k: int, is_brief: bool) -> Any:
            check_enough_rows(source.data, k if is_segmented else max(1, k - n_fixed))
            own = known._replace(n_clusters=k, pins=labels.clusters_of_rows(k))
            own = self._bounded(own, demands, allowed)
            return model._run(job._replace(budget=0) if is_brief else job, own)

        counts = range(count, count + 1)
        if is_auto(self.n_clusters):
            counts = candidate_counts(known, demands, self.size_min, self.size_max, n_fixed)
        clustered, run, attributes = fit_fewest(counts, run_with, params.max_radius is not None)
        if columns is not None:
            centers = places_of(run.outcome.centers)
            centers[:n_fixed] = centers[:0] if given is None else given
            run = run._replace(outcome=run.outcome._replace(centers=centers))
        why_empty = "X has no more distinct rows of positive weight that the constraints let go"
        self._store_run(clustered, run, why_empty, None, columns, **attributes)
        return self

    @derived
    def violations_(self) -> Violations:
        """The soft pairs that `labels_` breaks."""
        return Violations(**self._broken_)

    def _read_fixed(self, columns: Data | None, source: MemoryDataset) -> Array | None:
        if self.fixed_centers is None:
            return None
        like = columns or source.data
        return np.asarray(as_centers(self.fixed_centers, 1, "fixed_centers", like).values)

    def _least_count(self, labels: Labels, n_fixed: int, allowed: Any) -> int:
        """Return the number of clusters, or under "auto" what labels and fixed centers ask for."""
        if is_auto(self.n_clusters):
            if allowed is not None or (self.size_max is None and self.max_radius is None):
                raise ParameterError(
                    "n_clusters='auto' finds the fewest clusters that hold the rows, so it needs "
                    "size_max or max_radius, and cannot take allowed, whose columns are clusters. "
                    "kmcore.choose_k finds a natural number of clusters."
                )
            return max(labels.count_clusters(None, 1), n_fixed)
        count = labels.count_clusters(self.n_clusters, (*shape_of(allowed)[1:], 0)[0] or 8)
        if n_fixed > count:
            raise ValueError(
                f"fixed_centers has {n_fixed} rows, but n_clusters={count}, which counts them too. "
                "Raise n_clusters."
            )
        return count


def _centers(budget: int, seed: int, source: MemoryDataset, known: Knowledge) -> Floats:
    """Return the centers of a fit with default settings, for the validation of `label_weight`."""
    return ConstrainedKMeans()._solve(source, known, None, budget, seed).outcome.centers
