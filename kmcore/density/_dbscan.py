"""The DBSCAN estimator (Ester, Kriegel, Sander and Xu 1996), with scikit-learn's parameters.

`kmcore._neighbors` indexes the rows, and src/methods/density/dbscan.c finds the clusters.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s, Mask
from kmcore._errors import ParameterError, warn_caller
from kmcore._estimator import Clusterer
from kmcore._estimator._state import Schema, record
from kmcore._input import Csr, Data, as_data, as_weights, check_resolvable, row_index
from kmcore._metric_names import METRIC_RULES, check_metric
from kmcore._native import engine
from kmcore._neighbors import NeighborIndex, kept_index, read_rows
from kmcore._parameters import AUTO, COUNT, NON_NEGATIVE, NONE, Rules, choice, real
from kmcore._precomputed import as_distances
from kmcore._threads import threads_or_jobs
from kmcore.density._radius import choose_radius

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._metric_names import Metric

EPS = real(0, above=True)
_TAKE_POWER = ("minkowski", "p")
# Up to 2**31 weights, each below two to this power, have a finite sum.
_WEIGHT_EXPONENT = 990


class DBSCAN(Clusterer):
    """Find clusters of any shape as connected dense regions, and mark the other rows as noise.

    A core row has at least `min_samples` rows within `eps`. Core rows within `eps` of each other
    share a cluster. Under a named metric, memory is linear in the rows, whatever `eps` is.

    Parameters
    ----------
    eps : float or "auto", default=0.5
        The greatest distance between neighbors. No number suits all data. "auto" chooses the one
        whose clusters are the most stable, and `kmcore.plot.k_distances` helps to choose by eye.
    min_samples : int, default=5
        The number, or total weight, of the neighbors of a core row, itself included.
    metric : str or callable, default="euclidean"
        The name of a distance, such as "manhattan", "cosine", "jaccard" or
        "precomputed". "haversine" takes latitude and longitude, and `eps`, in radians. Under the
        cosine, a row of zeros is at distance 1 from every other row. A callable gets two rows as
        dense 1-D arrays, once for each pair.
    metric_params : dict, optional
        Keywords for a callable. For "minkowski", the power "p" and the columns' weights "w".
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Accepted for scikit-learn's sake, and without effect.
    leaf_size : int, default=30
        Likewise.
    p : float, optional
        The power of "minkowski"; by default 2. Other metrics ignore it, and warn.
    n_jobs : int, optional
        Stands in for a missing `n_threads`; -1 means all processors, and -2 all but one.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Clusters are numbered by their first core rows. A row that is not core joins the lowest
        cluster with a core row within `eps`, or is noise: -1.
    n_clusters_ : int
    eps_ : float
        The radius of the fit: `eps`, or the one that "auto" chose.
    core_sample_indices_ : ndarray of int64, shape (n_core_samples,)
        The positions of the core rows, ascending.
    components_ : ndarray or sparse array, shape (n_core_samples, n_features)
        A copy of those rows of `X`. It is sparse if `X` is, unless it is empty. With
        "precomputed", the model keeps `X` itself, and copies on first use or for a pickle.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import DBSCAN
    >>> model = DBSCAN(1.5, min_samples=3).fit([[0], [1], [2], [10], [11], [12], [30]])
    >>> model.labels_.tolist(), model.core_sample_indices_.tolist()
    ([0, 0, 0, 1, 1, 1, -1], [1, 4])
    >>> model.predict([[11.5], [6]]).tolist()
    [1, -1]
    """

    _accepts_sparse_pairs = True

    n_clusters_: int
    eps_: float
    core_sample_indices_: NDArray[np.int64]
    components_: Any
    _distances_: Data
    _metric_: tuple[Metric, dict[str, Any]]

    _stored_as: ClassVar[Schema] = {"metric": ("_metric_", record(tuple, "name", "params"))}

    _rules: ClassVar[Rules] = {
        "eps": EPS | AUTO,
        "min_samples": COUNT,
        **METRIC_RULES,
        "algorithm": choice("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": COUNT,
        "p": NON_NEGATIVE | NONE,
    }

    def __init__(
        self,
        eps: float | Literal["auto"] = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
            With "precomputed", a square or condensed matrix of distances. If it is sparse, only its
            stored entries, zeros included, can be neighbors.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            What each row counts toward `min_samples`. A row of zero weight can still be core, and
            a negative weight can keep its neighbors from being core. ``eps="auto"`` treats every
            row as if it had the mean weight.

        Returns
        -------
        self
        """
        params = self._checked_params()
        metric, metric_params = self._check_metric()
        threads = threads_or_jobs(params.n_threads, params.n_jobs)

        data = read_rows(X, metric, threads)
        weights = as_weights(sample_weight, data.shape[0], index=row_index(X), signed=True)
        if metric == "euclidean":
            check_resolvable(data)
        index = NeighborIndex(data, metric, threads)
        eps = params.eps
        if eps == "auto":
            eps = choose_radius(index, _as_rows(params.min_samples, weights))
        labels, is_core = _find_clusters(index, eps, params.min_samples, weights)
        del index  # The copy of the core rows can then take its memory.
        cores = np.flatnonzero(is_core).astype(np.int64, copy=False)
        # Copying rows of distances can take longer than the fit, and few programs read them.
        is_deferred = metric == "precomputed"
        self._store_fit(
            data,
            labels_=labels,
            n_clusters_=int(labels.max()) + 1,
            eps_=float(eps),
            core_sample_indices_=cores,
            _metric_=(self.metric, metric_params),
            **({"_distances_": data} if is_deferred else {"components_": _copy_rows(data, cores)}),
        )
        return self

    def predict(self, X: Any) -> Int32s:
        """Return for each row the lowest cluster with a core row within ``eps_``, or else -1.

        This is the rule for the fit's border rows, so the rows of the fit get their ``labels_``.
        New rows never become core, and never merge clusters.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_queries, n_features)
            With "precomputed", the distances from each query to all rows of the fit.

        Returns
        -------
        ndarray of int32, shape (n_queries,)
        """
        X, threads = self._as_query(X), threads_or_jobs(self.n_threads, self.n_jobs)
        cores = self.core_sample_indices_
        if self._metric_[0] == "precomputed":
            queries = self._check_columns(as_distances(X, threads, takes_sparse=True))
            clusters = np.full(len(self.labels_), -1, np.int32)
            clusters[cores] = self.labels_[cores]
            index = NeighborIndex(queries, "precomputed", threads)
            return engine.dbscan_predict(*index.search_for(queries), self.eps_, clusters)
        queries = self._check_columns(as_data(X, threads))
        if not len(cores):
            return np.full(queries.shape[0], -1, np.int32)

        def build() -> tuple[NeighborIndex, Int32s]:
            data = as_data(self.components_, threads)._replace(labels=queries.labels)
            return NeighborIndex(data, check_metric(*self._metric_), threads), self.labels_[cores]

        with kept_index(self, self.components_, threads, build) as (index, of_cores):
            return engine.dbscan_predict(*index.search_for(queries), self.eps_, of_cores)

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name):
            state = vars(self)
            if name == "components_" and (distances := state.get("_distances_")) is not None:
                state[name] = _copy_rows(distances, state["core_sample_indices_"])
                state.pop("_distances_", None)
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (distances := state.pop("_distances_", None)) is not None:
            state["components_"] = _copy_rows(distances, self.core_sample_indices_)
        return state

    def _check_metric(self) -> tuple[Metric, dict[str, Any]]:
        """Return the checked metric, and its parameters with `p` among them."""
        params = dict(self.metric_params or {})
        takes_power = self.metric in _TAKE_POWER
        if takes_power and self.p is not None and params.setdefault("p", self.p) != self.p:
            # Filters written for scikit-learn look for this text and class.
            message = (
                "Parameter p is found in metric_params. The corresponding parameter from "
                "__init__ is ignored."
            )
            warn_caller(SyntaxWarning(message))
        try:
            metric = check_metric(self.metric, params)
        except ParameterError as error:
            if not self.metric_params:
                raise
            raise ParameterError(f"{error} Check metric and metric_params.") from None
        if not takes_power and (metric, self.p) not in (("manhattan", 1), ("euclidean", 2)):
            self._warn_if_set("p", needs="metric='minkowski'")
        return metric, params


def _find_clusters(
    index: NeighborIndex, eps: float, min_samples: int, weights: Floats | None
) -> tuple[Int32s, Mask]:
    """Return each row's cluster, and whether it is core."""
    # So many copies of a row make each of their neighbors core, and more change nothing.
    if weights is None and (smaller := index.without_spare_copies(min_samples)):
        labels, is_core = engine.dbscan(smaller[0].search, eps, min_samples, None)
        return labels[smaller[2]], is_core[smaller[2]]
    return engine.dbscan(index.search, eps, *_summable(min_samples, weights))


def _as_rows(min_samples: int, weights: Floats | None) -> int:
    """Return how many rows of the mean weight make a core row."""
    if weights is None:
        return min_samples
    least, summable = _summable(min_samples, weights)
    assert summable is not None
    if (total := float(summable.sum())) < least:
        raise ValueError(
            f"min_samples={min_samples} exceeds the sum of sample_weight, so eps='auto' finds no "
            "core row. Lower min_samples, or scale the weights up."
        )
    return math.ceil(least / total * len(weights) * (1 - 1e-12))


def _summable(min_samples: int, weights: Floats | None) -> tuple[float, Floats | None]:
    """Return a least weight and weights that find the same core rows, and whose sums are finite."""
    least = float(min_samples)
    if weights is None or weights.min() >= 0:
        return least, None if weights is None else np.minimum(weights, least)
    # Any weight may be cancelled by another, so all shrink by one power of two instead.
    scale = math.ldexp(1, -max(0, math.frexp(np.abs(weights).max())[1] - _WEIGHT_EXPONENT))
    with np.errstate(under="ignore"):
        return least * scale, weights * scale


def _copy_rows(data: Data, rows: Int64s) -> Any:
    if not len(rows):
        return np.empty((0, data.shape[1]), data.dtype)
    if isinstance(data.values, Csr):
        return data.values.take(rows).to_scipy(data.dtype)
    return data.values[rows].astype(data.dtype, copy=False)
