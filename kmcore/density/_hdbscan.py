"""The HDBSCAN estimator (Campello, Moulavi and Sander 2013), with scikit-learn's parameters.

The neighbor index gives the core distances and the minimum spanning tree, and `_condensed_tree`
turns that into clusters.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._distances import Distances
from kmcore._errors import ParameterError
from kmcore._estimator import Clusterer, derived
from kmcore._estimator._state import Schema, record
from kmcore._input import Csr, Data
from kmcore._input._data import as_finite_rows
from kmcore._input._labels import by_first_row
from kmcore._metric_names import check_metric
from kmcore._neighbors import NeighborIndex, kept_index
from kmcore._parameters import (
    COUNT,
    DEFERRED,
    FLAG,
    NON_NEGATIVE,
    NONE,
    Rules,
    check_int,
    check_real,
    choice,
    instance_of,
    integer,
    real,
)
from kmcore._precomputed import as_distances
from kmcore._threads import threads_or_jobs
from kmcore.constraints._hard import read_hard_constraints
from kmcore.density._centers import centroids, medoids
from kmcore.density._condensed_tree import CondensedTree, condense
from kmcore.density._constrained import constrained
from kmcore.density._reachability import (
    Graph,
    as_levels,
    finite,
    index_of,
    read_distances,
    shortest_edges,
)

if TYPE_CHECKING:
    from kmcore._metric_names import Metric

# scikit-learn's labels for rows that hold an infinity, and a NaN.
_INFINITE, _MISSING = -2, -3


class HDBSCAN(Clusterer):
    """Find clusters of any shape and of differing densities, and mark the other rows as noise.

    It builds the tree of DBSCAN's clusters at every `eps`, and selects those that persist longest.
    The result is exact, and does not depend on the order of the rows. Memory is linear in the rows.

    Parameters
    ----------
    min_cluster_size : int, default=5
        Fewer rows than this are never a cluster.
    min_samples : int, optional
        A row's *core distance* is the radius that holds so many rows, itself included. More give a
        smoother density and more noise. By default it is `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that separate only below this distance stay together.
    max_cluster_size : int, optional
        "eom" selects no cluster of more rows, unless `cluster_selection_epsilon` joins it.
    metric : str or callable, default="euclidean"
        As in `DBSCAN`.
    metric_params : dict, optional
        Keywords for a callable. For "minkowski", the power "p" and the columns' weights "w".
    alpha : float, default=1.0
        Divides the distances between rows, but not the core distances.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Accepted for scikit-learn's sake, and without effect.
    leaf_size : int, default=40
        Likewise.
    n_jobs : int, optional
        Stands in for a missing `n_threads`; -1 means all processors, and -2 all but one.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        Whether to select the most persistent clusters (the excess of mass), or the finest.
    allow_single_cluster : bool, default=False
        Whether the root of the tree may be selected.
    store_centers : {"centroid", "medoid", "both"}, optional
        Which of `centroids_` and `medoids_` to compute. Medoids take time quadratic in the size of
        a cluster.
    copy : bool, default=False
        Accepted for scikit-learn's sake. `X` is never changed.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Clusters are numbered by their first rows, and noise is -1. A row that holds a NaN is -3,
        and any other that holds an infinity is -2. Those rows take no part in the fit.
    n_clusters_ : int
    probabilities_ : ndarray of shape (n_samples,)
        The strength of each row's membership, from 0 for noise to 1 in a cluster's densest part.
        It is NaN for a row that holds a NaN.
    outlier_scores_ : ndarray of shape (n_samples,)
        From 0 for a row as dense as the nearby peak to 1 for one far sparser (GLOSH). It is NaN for
        a row that holds a NaN, and 1 for one that holds an infinity.
    condensed_tree_ : structured ndarray
        The edges of the tree, with fields "parent", "child", "lambda_val" and "child_size". A child
        below n_samples is a row, and n_samples is the root. "lambda_val" is 1 over the distance at
        which the child leaves its parent. It is built whenever it is read.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        Each cluster's mean, and its row of least total distance to the others. Both weigh the rows
        by `probabilities_`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import HDBSCAN
    >>> model = HDBSCAN(3).fit([[0], [1], [2], [20], [24], [28], [90]])
    >>> model.labels_.tolist(), model.predict([[1.5], [30], [60]]).tolist()
    ([0, 0, 0, 1, 1, 1, -1], [0, 1, -1])
    """

    _accepts_sparse_pairs = True

    n_clusters_: int
    probabilities_: Floats
    outlier_scores_: Floats
    centroids_: Array
    medoids_: Array
    _graph_: Graph
    _tree_: CondensedTree
    _left_out_: Int32s | None  # Zero for each finite row, and the label of each other one.

    _stored_as: ClassVar[Schema] = {
        "graph": ("_graph_", record(Graph, *Graph._fields)),
        "tree": ("_tree_", record(CondensedTree, *CondensedTree._fields)),
        "left_out": "_left_out_",
    }

    _rules: ClassVar[Rules] = {
        "min_cluster_size": integer(2),
        "min_samples": COUNT | NONE,
        "cluster_selection_epsilon": NON_NEGATIVE,
        "max_cluster_size": COUNT | NONE,
        "metric": DEFERRED,  # It is checked together with `metric_params`.
        "metric_params": instance_of(dict | None, "a dict or None"),
        "alpha": real(0, above=True),
        "algorithm": choice("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": COUNT,
        "cluster_selection_method": choice("eom", "leaf"),
        "allow_single_cluster": FLAG,
        "store_centers": choice("centroid", "medoid", "both") | NONE,
        "copy": FLAG | choice("warn"),  # The second is what scikit-learn's `get_params` gives.
    }

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = False,
        *,
        n_threads: int | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.n_threads = n_threads

    @derived
    def condensed_tree_(self) -> Array:
        """The edges of the condensed tree."""
        return self._tree_.records(self.labels_ >= -1)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        known_labels: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
        pairs_by: str | None = None,
    ) -> Self:
        """Find the clusters. The model keeps a copy of the rows for `predict`.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
            With "precomputed", a symmetric or condensed matrix of distances, which is not kept. If
            it is sparse, only its stored entries, zeros included, can be neighbors. In an array,
            infinity marks two rows that are no neighbors.
        y : ignored
        known_labels, must_link, cannot_link, pairs_by : optional
            Hard constraints, as in `ConstrainedKMeans.fit`. Rows that must be together share a
            cluster or are all noise, and rows that must be apart share none.

        Returns
        -------
        self
        """
        params = self._checked_params()
        metric = check_metric(self.metric, self.metric_params)
        threads = threads_or_jobs(params.n_threads, params.n_jobs)
        takes_leaves = params.cluster_selection_method == "leaf"
        if takes_leaves:
            self._warn_if_set("max_cluster_size", needs="cluster_selection_method='eom'")
        if metric != "precomputed":
            data, left_out = _read_rows(X, threads)
        elif params.store_centers:
            raise ParameterError(
                "Cannot store centers when using a precomputed distance matrix. Leave out "
                "store_centers, or pass the rows and name their metric."
            )
        else:
            data, left_out = read_distances(X, threads), None
        min_samples = params.min_samples or params.min_cluster_size
        _require_rows(data.shape[0], min_samples, left_out is not None)
        n_all = data.shape[0] if left_out is None else len(left_out)
        hard = read_hard_constraints(X, n_all, None, known_labels, must_link, cannot_link, pairs_by)

        spanning = NeighborIndex(data, metric, threads).spanning_tree(min_samples - 1, params.alpha)
        spanning = spanning._replace(lengths=as_levels(spanning.lengths, params.alpha))
        if hard is not None:
            spanning = constrained(spanning, hard, None if left_out is None else left_out == 0)
        tree, scores = condense(
            spanning,
            params.min_cluster_size,
            takes_leaves=takes_leaves,
            allows_root=params.allow_single_cluster and (hard is None or not len(hard.apart)),
            max_size=params.max_cluster_size,
            epsilon=params.cluster_selection_epsilon,
        )
        labels, strengths = tree.membership(tree.homes, tree.levels)
        graph = Graph(
            None if metric == "precomputed" else _copy(data),
            self.metric,
            dict(self.metric_params or {}),
            min_samples,
            params.alpha,
            spanning.core_distances,
            spanning.pairs.astype(np.int32),
            spanning.lengths,
        )
        centers = {}
        if params.store_centers in ("centroid", "both"):
            centers["centroids_"] = centroids(data, labels, strengths)
        if params.store_centers in ("medoid", "both"):
            centers["medoids_"] = medoids(Distances(data, metric, threads), labels, strengths)
        self._store_fit(
            data,
            labels_=_for_all_rows(labels, left_out, _INFINITE, _MISSING),
            n_clusters_=int(labels.max()) + 1,
            probabilities_=_for_all_rows(strengths, left_out, 0, np.nan),
            outlier_scores_=_for_all_rows(scores, left_out, 1, np.nan),
            _graph_=graph,
            _tree_=tree,
            _left_out_=left_out,
            **centers,
        )
        return self

    def predict(self, X: Any) -> Int32s:
        """Return the cluster in which each row lies, or -1. The clusters stay as they are.

        The rows of a fit without constraints get their ``labels_``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_queries, n_features)
            With "precomputed", the distances from each query to the rows of the fit.

        Returns
        -------
        ndarray of int32, shape (n_queries,)
        """
        return self.membership(X)[0]

    def membership(self, X: Any) -> tuple[Int32s, Floats]:
        """Return each row's cluster, as `predict` does, and its strength in that cluster.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_queries, n_features)

        Returns
        -------
        labels : ndarray of int32, shape (n_queries,)
        strengths : ndarray of shape (n_queries,)
            On the scale of ``probabilities_``.
        """
        X = self._as_query(X)
        graph, tree = self._graph_, self._tree_
        threads = threads_or_jobs(self.n_threads, self.n_jobs)
        if graph.rows is None:
            queries, left_out = as_distances(finite(X), threads, takes_sparse=True), None
        else:
            queries, left_out = _read_rows(X, threads)
        queries = self._check_columns(queries)
        labels, strengths = np.empty(0, np.int32), np.empty(0)
        if queries.shape[0]:
            with kept_index(self, graph, threads, lambda: index_of(graph, threads)) as index:
                rows, levels = shortest_edges(graph, index, queries)
            labels, strengths = tree.membership(
                tree.homes[rows], np.maximum(levels, tree.levels[rows])
            )
        return (
            _for_all_rows(labels, left_out, _INFINITE, _MISSING),
            _for_all_rows(strengths, left_out, 0, np.nan),
        )

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Int32s:
        """Return the clusters of DBSCAN's core rows at one radius, without a new search.

        Parameters
        ----------
        cut_distance : float
            Rows are connected by mutual reachability distances below this.
        min_cluster_size : int, default=5
            Smaller groups are noise.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            Labels as in ``labels_``.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        self._check_fitted()
        cut = check_real("cut_distance", cut_distance, 0)
        min_size = check_int("min_cluster_size", min_cluster_size, 1)
        graph, n_rows = self._graph_, len(self._tree_.homes)
        pairs = graph.pairs[: graph.lengths.searchsorted(cut)]
        edges = coo_array((np.ones(len(pairs)), pairs.T), (n_rows, n_rows))
        groups = connected_components(edges, directed=False)[1]
        labels = np.full(n_rows, -1, np.int32)
        if (is_kept := np.bincount(groups)[groups] >= min_size).any():
            labels[is_kept] = by_first_row(groups[is_kept])
        return _for_all_rows(labels, self._left_out_, _INFINITE, _MISSING)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags


def _read_rows(X: Any, n_threads: int) -> tuple[Data, Int32s | None]:
    """Return the finite rows and, if there are others, the labels of those among zeros."""
    data, magnitudes = as_finite_rows(X, n_threads)
    if magnitudes is None:
        return data, None
    kinds = [np.isnan(magnitudes), np.isinf(magnitudes)]
    return data, np.select(kinds, [_MISSING, _INFINITE]).astype(np.int32)


def _require_rows(n_rows: int, min_samples: int, has_others: bool) -> None:
    which = " without NaN or infinity" if has_others else ""
    if n_rows < 2:
        raise ValueError(f"X has n_samples={n_rows}{which}, but HDBSCAN needs two rows or more.")
    if n_rows < min_samples:
        raise ValueError(
            f"min_samples ({min_samples}) must be at most the number of rows{which} ({n_rows}). "
            "Lower it; by default it is min_cluster_size."
        )


def _for_all_rows(values: Array, left_out: Int32s | None, infinite: float, missing: float) -> Array:
    """Add the values of the rows that are not finite."""
    if left_out is None:
        return values
    whole = np.where(left_out == _MISSING, missing, infinite).astype(values.dtype)
    whole[left_out == 0] = values
    return whole


def _copy(data: Data) -> Any:
    values = data.values
    if isinstance(values, Csr):
        return values.to_scipy().astype(data.dtype)
    return np.array(values, data.dtype, order="C")
