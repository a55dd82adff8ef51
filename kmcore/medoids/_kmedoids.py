"""`KMedoids` (Kaufman and Rousseeuw 1990): the estimator checks its input and picks the search.

`_fasterpam` has PAM and FasterPAM, `_clara` has CLARA, `_shortlist` has the search of many rows,
and `_initialization` has the first medoids.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._distances import MOST_INSERTED, Distances
from kmcore._errors import NO_MORE_ROWS, require_centers, require_rows, warn_few_clusters
from kmcore._estimator import Clusterer, DistanceTransformer, Schema, derived
from kmcore._estimator._clusterer import wrong_count
from kmcore._gower import GOWER_SCALE, GowerScale, encoded_data, read_gower, users_cells
from kmcore._input import (
    Csr,
    Data,
    as_centers,
    as_data,
    as_scaled_weights,
    check_resolvable,
    in_users_weights,
    row_index,
)
from kmcore._input._data import LARGEST_MAGNITUDE, SMALLEST_MAGNITUDE, is_plain_matrix
from kmcore._input._sparse import is_sparse
from kmcore._metric_names import METRIC_RULES, GowerMetric, Metric, check_metric
from kmcore._native import engine
from kmcore._parameters import (
    AUTO,
    COUNT,
    DEFERRED,
    FLAG,
    LEVEL,
    NONE,
    Rules,
    as_seed,
    check_int,
    choice,
    integer,
)
from kmcore._precomputed import as_distances, as_pairwise
from kmcore._small_queries import small_rows
from kmcore._threads import thread_limit
from kmcore.medoids._clara import clara, default_sample_size, with_init
from kmcore.medoids._fasterpam import Search
from kmcore.medoids._initialization import check_init
from kmcore.medoids._problem import Problem, weighted_sum
from kmcore.medoids._shortlist import is_large, shortlist_search

if TYPE_CHECKING:
    from numpy.typing import NDArray


# Medoids of sparse rows stay sparse where a dense copy would have more cells than this.
_MOST_DENSE_CELLS = 2**25

_PLAIN_METRICS = "euclidean", "sqeuclidean", "manhattan", "chebyshev"

_UNUSABLE = {
    "cosine": "all zeros, so the cosine metric finds no direction to cluster by",
    "correlation": "constant, so it has no correlation to cluster by",
    "gower": "blank, so Gower's distance has nothing to compare",
}


class KMedoids(DistanceTransformer, Clusterer):
    """Choose rows as centers, for the least sum of distances under any metric.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str or callable, default="euclidean"
        A name such as "euclidean", "manhattan" or "cosine"; see docs/reference/distances.md.
        A callable gets a row and a medoid as dense 1-D arrays, and returns their distance. With
        "precomputed", ``X[i, j]`` is the distance from row i to row j of the fit. Neither needs
        to be symmetric. Under the cosine, a row of zeros is at distance 1 from every medoid.
        "gower" takes a table of numbers, categories, dates and blanks.
    metric_params : dict, optional
        Keywords for a callable, or the power `p` and the column weights `w` of "minkowski".
    method : {"auto", "fasterpam", "pam", "clara"}, default="auto"
        "fasterpam" makes each improving swap as it finds it, and "pam" only the best of each pass.
        Both end where no swap of one medoid helps, and a pass takes n x n distances. "clara" runs
        FasterPAM on samples, and scores their medoids on all rows. "auto" is "fasterpam" up to
        20,000 rows, or 64 for each medoid, and on precomputed distances. Past that it searches a
        sample, and then tries a shortlist of rows against all rows, in linear time.
    init : str or array-like of int, default="auto"
        "sampled" (the best of a few searches on samples), "k-medoids++", the greedy "build",
        "random", or the positions of the initial rows. "auto" is "build" for "pam",
        "k-medoids++" for "clara" or a callable metric, and otherwise "sampled".
    max_iter : int, default=300
        The most passes over the rows in one descent. 0 keeps the initial medoids.
    refine : bool or int, default=False
        Search past the first local optimum; with "clara" or a shortlist, draw more samples. An
        integer multiplies the effort. From the same seed, more effort is never worse.
    n_draws : int, default=5
        The number of samples for "clara".
    max_samples : int, optional
        The rows in each; by default the root of ``n_samples * n_clusters``, and at least
        ``80 + 4 * n_clusters``. The other methods use neither, and warn if one is set.
    store_distances : bool or "auto", default="auto"
        Affects time and memory alone. "auto" keeps the n x n matrix if that is faster than
        computing distances again, fits in half of the memory, and can be allocated.
    verbose : int or bool, default=0
        Show progress bars.
    random_state : int, RandomState, Generator or None, default=None
        None draws one seed from NumPy's global generator.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    medoid_indices_ : ndarray of int64, shape (n_clusters,)
        The positions of the medoids in `X`, all different.
    cluster_centers_ : ndarray, shape (n_clusters, n_features)
        Those rows. They are dense, unless `X` is sparse and they have more than 2**25 cells.
        Absent with "precomputed". With "gower" they are objects, and None where a cell is blank or
        its column is left out; editing them changes no answer.
    labels_ : ndarray of int32, shape (n_samples,)
        Equal to ``predict(X)``.
    n_clusters_ : int
    inertia_, objective_ : float
        The weighted sum of the distances (not squared) from the rows to their medoids.
    n_iter_ : int
        The passes of the first descent; with "clara", of the best sample's; or the shortlists.
    converged_ : bool
        False if `max_iter` ended the descent that gave these medoids.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import KMedoids
    >>> model = KMedoids(2, method="pam").fit([[0], [1], [2], [10], [11], [15]])
    >>> sorted(model.medoid_indices_.tolist()), model.inertia_
    ([1, 4], 7.0)
    """

    medoid_indices_: NDArray[np.int64]
    inertia_: float
    n_iter_: int
    converged_: bool
    _gower_: GowerScale
    _encoded_centers_: Floats

    _stored_as: ClassVar[Schema] = {
        "gower": ("_gower_", GOWER_SCALE),
        "encoded_centers": "_encoded_centers_",
    }

    _rules: ClassVar[Rules] = {
        **METRIC_RULES,
        "method": choice("auto", "fasterpam", "pam", "clara"),
        "init": DEFERRED,
        "max_iter": integer(0),
        "refine": LEVEL,
        "n_draws": COUNT,
        "max_samples": COUNT | NONE,
        "store_distances": AUTO | FLAG,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        method: str = "auto",
        init: Any = "auto",
        max_iter: int = 300,
        refine: bool | int = False,
        n_draws: int = 5,
        max_samples: int | None = None,
        store_distances: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.method = method
        self.init = init
        self.max_iter = max_iter
        self.refine = refine
        self.n_draws = n_draws
        self.max_samples = max_samples
        self.store_distances = store_distances
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of medoids."""
        return self._count_centers()

    @derived
    def objective_(self) -> float:
        """What the fit lowers: `inertia_`."""
        return self.inertia_

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the medoids.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
            With "precomputed", a dense matrix of distances, square or condensed.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A row of zero weight is chosen as a medoid only when no other is left.

        Returns
        -------
        self
        """
        params = self._checked_params()
        k, method, size = params.n_clusters, params.method, params.max_samples
        if size is not None:
            check_int("max_samples", size, k)
        if method != "clara":
            self._warn_if_set("n_draws", "max_samples", needs="method='clara'")
        stores = None if params.store_distances == "auto" else bool(params.store_distances)
        metric = check_metric(params.metric, params.metric_params)
        threads = thread_limit(params.n_threads)

        given = metric == "precomputed"
        if isinstance(metric, GowerMetric):
            table = read_gower(X, metric, threads)
            scale = GowerScale.of(table)
            data = scale.encode(table)
        else:
            data = as_pairwise(X, threads) if given else as_data(X, threads)
        n_rows = data.shape[0]
        require_rows(n_rows, k)
        init = check_init(self.init, k, n_rows)
        weights, exponent = as_scaled_weights(sample_weight, n_rows, row_index(X))
        problem = _checked_problem(Distances(data, metric, threads), weights, k)

        search = Search(method, init, params.max_iter, stores, as_seed(self.random_state))
        if method == "clara":
            size, search = size or default_sample_size(n_rows, k), with_init(problem, search)
            best = clara(problem, search, params.n_draws, size, params.refine, params.verbose)
        elif method == "auto" and is_large(problem):
            problem.require_room(False)
            best = shortlist_search(problem, search, params.refine, params.verbose)
        else:
            problem.require_room(stores)
            best = with_init(problem, search).run(problem, params.refine, params.verbose)

        if idle := len(problem.empty_clusters(best)):
            why = NO_MORE_ROWS if best.converged else "max_iter ended the search"
            warn_few_clusters(k - idle, k, why)
        if given:  # The search has capped any forbidden pairs.
            best = best._replace(
                loss=problem.loss(Distances(data, metric, threads).nearest(best.medoids)[1])
            )
        centers = {} if given else {"cluster_centers_": _centers(problem.distances, best.medoids)}
        if isinstance(metric, GowerMetric):
            centers = {
                "cluster_centers_": users_cells(table, best.medoids),
                "_encoded_centers_": centers["cluster_centers_"],
                "_gower_": scale,
            }
        self._store_fit(
            data,
            medoid_indices_=best.medoids,
            labels_=best.labels,
            inertia_=in_users_weights(best.loss, exponent),
            n_iter_=best.n_iter,
            converged_=best.converged,
            **centers,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the index of each row's nearest medoid; of equally near ones, the lowest.

        With "precomputed", `X` holds the distances to all rows of the fit, as it does in
        `transform` and `score`.
        """
        if found := self._small_search(X, 1):
            return found[0].ravel()
        distances, medoids = self._query(X)
        return distances.nearest(medoids)[0]

    def search(self, X: Any, n_nearest: int = 1) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Find each row's nearest medoids. The nearest comes first, then the lowest index.

        Parameters
        ----------
        X : as in `predict`
        n_nearest : int, default=1

        Returns
        -------
        labels : ndarray of int32, shape (n_samples, n_nearest)
        distances : ndarray of float64, of the same shape
            Under the model's metric, and not squared.
        """
        count = check_int("n_nearest", n_nearest, 1)
        if found := self._small_search(X, count):
            return found
        distances, medoids = self._query(X)
        require_centers(medoids.shape[0], count, "medoids")
        return distances.ranked(medoids, count)

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each medoid, one column a medoid."""
        distances, medoids = self._query(X)
        matrix = distances.matrix(medoids)
        return self._wrap_output(matrix.astype(distances.data.dtype, copy=False), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored."""
        distances, medoids = self._query(X)
        n_rows = distances.data.shape[0]
        weights, exponent = as_scaled_weights(sample_weight, n_rows, row_index(X))
        return -in_users_weights(weighted_sum(distances.nearest(medoids)[1], weights), exponent)

    def _small_search(self, X: Any, count: int) -> tuple[Int32s, Floats] | None:
        """Answer a small query under a metric that takes the rows as they are, or return None."""
        centers: Any = getattr(self, "cluster_centers_", None)
        if (
            self.metric in _PLAIN_METRICS
            and self.metric_params is None
            and is_plain_matrix(centers)
            and centers.shape[1] == getattr(self, "n_features_in_", None)
            and count <= len(centers)
            and count <= MOST_INSERTED
            and (rows := small_rows(X, centers, self.n_threads))
            and SMALLEST_MAGNITUDE <= engine.extent(centers, 1)[0] <= LARGEST_MAGNITUDE
        ):
            metric = str(self.metric)
            points = engine.Space(engine.Rows(centers), metric, None, 1)
            listed = np.arange(len(centers), dtype=np.int64)
            return engine.Space(rows, metric, None, 1).nearest(points, listed, count)
        return None

    def _query(self, X: Any) -> tuple[Distances, Int64s | Data]:
        metric = check_metric(self.metric, self.metric_params)
        threads = thread_limit(self.n_threads)
        self._check_fitted()
        if (metric == "gower") != hasattr(self, "_gower_"):
            raise ValueError("metric has changed to or from 'gower' since the fit. Fit again.")
        if metric == "gower":
            data = self._check_rows(X, threads, self._gower_.read)
            return Distances(data, metric, threads), encoded_data(np.array(self._encoded_centers_))
        data = self._check_rows(X, threads, as_distances if metric == "precomputed" else as_data)
        if (metric == "precomputed") == hasattr(self, "cluster_centers_"):
            raise ValueError(
                "metric has changed to or from 'precomputed' since the fit. Fit again."
            )
        if metric == "precomputed":
            return Distances(data, metric, threads), np.array(self.medoid_indices_, np.int64)
        if is_sparse(self.cluster_centers_):
            centers = as_data(self.cluster_centers_, threads, "cluster_centers_")
        else:
            centers = as_centers(self.cluster_centers_, threads, "cluster_centers_", data)
        if centers.shape[1] != data.shape[1]:
            raise wrong_count(self, data.shape[1], centers.shape[1])
        if metric in ("euclidean", "sqeuclidean"):
            larger = data if data.largest > centers.largest else centers
            check_resolvable(larger, "X and cluster_centers_")
        return Distances(data, metric, threads), centers

    def _count_centers(self) -> int:
        return int(np.shape(getattr(self, "cluster_centers_", self.medoid_indices_))[0])


def _centers(distances: Distances, medoids: Int64s) -> Any:
    data = distances.data
    if isinstance(data.values, Csr) and len(medoids) * data.shape[1] > _MOST_DENSE_CELLS:
        return data.values.take(medoids).to_scipy(data.dtype)
    return distances.take(medoids)


def _checked_problem(distances: Distances, weights: Floats, k: int) -> Problem:
    if distances.metric == "precomputed":
        # One forbidden pair then costs more than all others, and still does not round them away.
        lightest = float(weights.min(initial=1, where=weights > 0))
        distances = distances.capped(2 * len(weights) / lightest)
    if distances.metric in ("euclidean", "sqeuclidean"):
        check_resolvable(distances.data)
    problem = Problem(distances, weights, k)
    if not problem.eligible.any():
        raise ValueError(
            f"Every row of X that has a positive weight is {_UNUSABLE[str(distances.metric)]}."
        )
    return problem
