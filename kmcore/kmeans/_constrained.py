"""k-means that honors labels, pairs and groups."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._errors import not_fitted
from kmcore._input import row_index
from kmcore._lloyd import cost_as_float, group_means
from kmcore._parameters import as_seed, check_int
from kmcore.constraints._feasibility import SEARCH_BUDGET, Problem
from kmcore.constraints._knowledge import read_knowledge
from kmcore.constraints._violations import Violations, judge
from kmcore.kmeans._base import ClassModel
from kmcore.kmeans._search import Search
from kmcore.seeding._labelled import class_means
from kmcore.seeding._rows import source_to_cluster
from kmcore.seeding._starts import Starts

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._lloyd import Source
    from kmcore.kmeans._base import Run


class ConstrainedKMeans(ClassModel):
    """k-means in which some rows have known classes, or belong together or apart.

    Constraints are hard by default: the fit meets them all, or raises. A pair with a finite weight
    is soft, and adds that weight to the objective if it is broken.

    Parameters
    ----------
    n_clusters : int, default=8
    must_link_weight, cannot_link_weight : float or "auto", default=inf
        The price of a broken pair, in the units of `inertia_`: a row of weight 1 will go this much
        farther, in squared or cosine distance, to meet one. "auto" is a row's mean cost around the
        mean of all rows: without weights, the total variance. Infinity is hard.
    refine : bool or int, default=False
        Search past the first local optimum. The objective is never worse than without. An integer
        asks for so many times the effort of True.
    search_budget : int, default=300_000_000
        Steps, each about one look at a pair, for finding any labels that meet the hard constraints.
        It is spent only if an attempt in linear time fails.
    init : str, array-like or callable, default="k-means++"
        As in `KMeans`. With a named `init`, known labels choose the start as in `SeededKMeans`.
    n_init, max_iter, tol, verbose, random_state, copy_x, algorithm, metric
        As in `KMeans`. The start of least `objective_` is kept.
    max_samples, n_local_trials, n_threads
        As in `KMeans`. The rows that constraints touch are added to the sample.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Differs from ``predict(X)``, the nearest center, only for rows that constraints touch.
    objective_ : float
        `inertia_` plus the weights of the broken pairs.
    violations_ : kmcore.constraints.Violations
        The soft pairs that are broken.
    auto_weight_ : float or None
        What "auto" stood for, if a weight was "auto".
    classes_, cluster_classes_
        As in `SeededKMeans`, for `known_labels`.
    cluster_centers_, inertia_, n_iter_, converged_, n_features_in_, feature_names_in_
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
    _broken_: dict[str, NDArray[Any]]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        must_link_weight: Any = math.inf,
        cannot_link_weight: Any = math.inf,
        refine: bool | int = False,
        search_budget: int = SEARCH_BUDGET,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        metric: str = "euclidean",
        max_samples: int | None = None,
        n_local_trials: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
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
        self.max_samples = max_samples
        self.n_local_trials = n_local_trials
        self.n_threads = n_threads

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
    ) -> Self:
        """Find the centers and the labels.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        y : ignored
            So that the truth that a scorer gets cannot leak into the fit.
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
        n_clusters = check_int("n_clusters", self.n_clusters, 1)
        self._check_parameters(n_clusters)
        is_flag = isinstance(self.refine, bool | np.bool_)
        effort = int(self.refine) if is_flag else check_int("refine", self.refine, 0)
        budget = check_int("search_budget", self.search_budget, 0)
        source, _ = source_to_cluster(X, n_clusters, sample_weight, self.metric, self.n_threads)
        weights = [
            self.must_link_weight if must_link_weight is None else must_link_weight,
            self.cannot_link_weight if cannot_link_weight is None else cannot_link_weight,
        ]
        auto = _auto_weight(source) if any(map(_is_auto, weights)) else None
        known = read_knowledge(
            source.data.shape[0],
            n_clusters,
            row_index(X),
            must_link=must_link,
            cannot_link=cannot_link,
            must_link_groups=must_link_groups,
            known_labels=known_labels,
            pairs_by=pairs_by,
            must_link_weight=auto if _is_auto(weights[0]) else weights[0],
            cannot_link_weight=auto if _is_auto(weights[1]) else weights[1],
        )
        run = self._solve(source, Problem(known, budget), effort)
        broken, fines = judge(known, run.labels)
        self._store_run(
            source,
            run,
            "X has no more distinct rows of positive weight that the constraints let go",
            objective_=source.inertia(run.cost) + fines,
            auto_weight_=auto,
            _broken_=vars(broken),
            classes_=known.labels.classes,
            cluster_classes_=known.labels.classes_of_clusters(n_clusters),
        )
        return self

    @property
    def violations_(self) -> Violations:
        """The soft pairs that `labels_` breaks."""
        if "_broken_" not in vars(self):
            raise not_fitted(self)
        return Violations(**self._broken_)

    def _solve(self, source: Source, problem: Problem, effort: int) -> Run:
        graph, seed = problem.graph, as_seed(self.random_state)
        means = None
        if isinstance(self.init, str):
            means = class_means(source, np.append(graph.pins, np.int32(-1))[graph.node_of])
        starts = Starts(
            self.init, self.n_init, self.n_local_trials, problem.known.n_clusters, means
        )
        rows = self._sample_rows(source, seed)
        if rows is None:
            best = Search(self, source, problem, graph).best_of(starts, seed, effort)
        else:
            rows = np.union1d(rows, np.flatnonzero(graph.node_of >= 0))
            part = graph._replace(node_of=graph.node_of[rows])
            best = Search(self, source.subset(rows), problem, part).best_of(starts, seed, effort)
            best = Search(self, source, problem, graph).extend(best)
        source.final_labels(best.run.labels, graph.node_of < 0)
        return best.run


def _is_auto(weight: object) -> bool:
    return isinstance(weight, str) and weight == "auto"


def _auto_weight(source: Source) -> float:
    mean = group_means(source.data, None, 1, source.weights, source.n_threads)
    count = source.data.shape[0] if source.weights is None else np.count_nonzero(source.weights)
    spread = cost_as_float(source.cost(mean, None)) / int(count)
    return min(source.in_users_units(spread), np.finfo(np.float64).max.item())
