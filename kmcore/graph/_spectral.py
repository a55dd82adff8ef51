"""The spectral clustering estimator (Shi and Malik 2000; Ng, Jordan and Weiss 2001).

`_nodes` or `_kernels` builds the graph, and `_embedding` gives each node coordinates from its
eigenvectors. Those are clustered by k-means or by `_rotations`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._errors import ParameterError, require_rows, warn_few_clusters, without_warnings
from kmcore._estimator import Clusterer, derived
from kmcore._input import Csr, Data, as_data, as_scaled_weights, row_index
from kmcore._input._labels import by_first_row
from kmcore._native import engine
from kmcore._neighbors import read_rows
from kmcore._parameters import (
    AUTO,
    COUNT,
    NON_NEGATIVE,
    NONE,
    Rule,
    Rules,
    as_seed,
    choice,
    instance_of,
    real,
)
from kmcore._threads import threads_or_jobs
from kmcore.constraints._hard import HardConstraints, read_hard_constraints
from kmcore.graph._affinity import dense_graph, given_graph, require_graph
from kmcore.graph._eigenvectors import TOLERANCE
from kmcore.graph._embedding import embed, with_pairs
from kmcore.graph._kernels import KERNELS, called_matrix, connectivity_matrix, kernel_matrix
from kmcore.graph._nodes import GivenNodes, VectorNodes
from kmcore.graph._rotations import cluster_qr, discretize, unit_rows
from kmcore.kmeans import ConstrainedKMeans, KMeans

_GIVEN = "precomputed", "precomputed_nearest_neighbors"


class SpectralClustering(Clusterer):
    """Clusters of any shape, by k-means on the eigenvectors of a graph of the rows.

    The parameters are scikit-learn's, but the default graph is that of `MinMaxCut`, which suits
    data of any scale and takes memory linear in the rows.

    Parameters
    ----------
    n_clusters : int, default=8
    eigen_solver : {"arpack", "lobpcg", "amg"}, optional
        Accepted for scikit-learn's sake, and without effect.
    n_components : int, optional
        How many eigenvectors k-means gets. By default it is `n_clusters`.
    random_state : int, numpy.random.Generator or RandomState, optional
        Seeds k-means. The eigenvectors take no seed.
    n_init : int or "auto", default="auto"
        As in `KMeans`.
    gamma : float, optional
        The kernel's coefficient; 1 if a kernel needs one.
    affinity : str or callable, default="auto"
        "auto" is "rbf" if `gamma` is set, and otherwise "nearest_neighbors". The kernels "rbf",
        "laplacian", "chi2", "cosine", "linear", "poly" and "sigmoid", or a callable of two rows,
        take memory quadratic in the rows. With "precomputed", `X` holds affinities. With
        "precomputed_nearest_neighbors" it holds distances, of which each row's least are edges.
    n_neighbors : int, default=10
        How many neighbors each row chooses.
    eigen_tol : float or "auto", default="auto"
        The relative error of the eigenvectors. "auto" is 0.01.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
        How to find clusters in the eigenvectors. The last two take no seed, and no constraints.
    degree : float, default=3
        The power in "poly".
    coef0 : float, default=1
        The constant term in "poly" and "sigmoid".
    kernel_params : dict, optional
        Keywords for a callable `affinity`.
    n_jobs : int, optional
        Stands in for a missing `n_threads`; -1 means all processors, and -2 all but one.
    verbose : int, default=0
        Show the progress of k-means.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        The clusters, numbered by their first rows.
    n_clusters_ : int
        Fewer than `n_clusters` only with a warning.
    affinity_matrix_ : ndarray or SciPy CSR array, shape (n_samples, n_samples)
        The affinities, before any constraints. In the graph of nearest neighbors, the first of
        some equal or nearly equal rows stands for them all.
    n_connected_components_ : int
        The number of the graph's disconnected parts.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import SpectralClustering
    >>> X = [[0], [1], [2], [3], [7], [8], [9], [10]]
    >>> SpectralClustering(2, random_state=0).fit_predict(X).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """

    _accepts_sparse_pairs = True

    n_connected_components_: int
    _affinities_: Array | tuple[Array, Array, Array]  # Dense, or the arrays of a CSR matrix.

    _stored_as: ClassVar = {"affinities": "_affinities_"}

    _rules: ClassVar[Rules] = {
        "eigen_solver": choice("arpack", "lobpcg", "amg") | NONE,
        "n_components": COUNT | NONE,
        "n_init": COUNT | AUTO,
        "gamma": NON_NEGATIVE | NONE,
        "affinity": choice("auto", "nearest_neighbors", *_GIVEN, *KERNELS)
        | Rule("a callable", callable),
        "n_neighbors": COUNT,
        "eigen_tol": NON_NEGATIVE | AUTO,
        "assign_labels": choice("kmeans", "discretize", "cluster_qr"),
        "degree": NON_NEGATIVE,
        "coef0": real(-np.finfo(float).max),
        "kernel_params": instance_of(dict | None, "a dict or None"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int | str = "auto",
        gamma: float | None = None,
        affinity: str | Callable[..., float] = "auto",
        n_neighbors: int = 10,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters that were found."""
        return int(self.labels_.max()) + 1

    @derived
    def affinity_matrix_(self) -> Any:
        """The affinities among the rows."""
        from scipy import sparse

        if isinstance(self._affinities_, np.ndarray):
            return self._affinities_
        shape = (len(self.labels_),) * 2
        return sparse.csr_array(tuple(self._affinities_), shape, copy=True)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        known_labels: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
        pairs_by: str | None = None,
    ) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            Vectors, or a square matrix of affinities or distances.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            As in `MinMaxCut.fit`.
        known_labels, must_link, cannot_link, pairs_by : optional
            Hard constraints, as in `ConstrainedKMeans.fit`. They change the graph, so they also
            move the rows around them.

        Returns
        -------
        self
        """
        params = self._checked_params()
        k, threads = params.n_clusters, threads_or_jobs(params.n_threads, params.n_jobs)
        seed = as_seed(params.random_state)
        is_distances = params.affinity == "precomputed_nearest_neighbors"
        data = read_rows(X, "precomputed" if is_distances else "euclidean", threads)
        n_rows = data.shape[0]
        weights, _ = as_scaled_weights(sample_weight, n_rows, row_index(X))
        require_rows(n_rows, k)
        require_rows(n_rows, params.n_components or k, "n_components")
        hard = read_hard_constraints(X, n_rows, k, known_labels, must_link, cannot_link, pairs_by)
        if params.assign_labels != "kmeans":
            if hard is not None:
                raise ParameterError("Pairs and known_labels need assign_labels='kmeans'.")
            params._warn_if_set("n_components", "n_init", needs="assign_labels='kmeans'")
        elif hard is not None:
            hard.require_feasible()  # A contradiction is reported at once, in the user's names.

        nodes, affinities = params._graph(X, data, weights, threads)
        graph = engine.Graph(nodes.graph)
        n_parts, parts = graph.connected_parts()
        if hard is not None:
            labels = params._constrained_labels(nodes, hard, weights, seed, threads)
        elif n_parts >= min(k, graph.n_nodes):
            labels = nodes.label_rows(nodes.join_parts(parts, k) if n_parts > k else parts)
        else:
            labels = nodes.label_rows(params._node_labels(nodes, graph, seed, threads))
        labels = by_first_row(np.unique(labels).searchsorted(labels))
        if labels.max() + 1 < k:
            warn_few_clusters(int(labels.max()) + 1, k, "the eigenvectors tell no more rows apart")
        self._store_fit(
            data,
            labels_=labels,
            n_connected_components_=n_parts + nodes.n_isolated,
            _affinities_=affinities,
        )
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in _GIVEN
        return tags

    def _graph(
        self, X: Any, data: Data, weights: Floats, n_threads: int
    ) -> tuple[GivenNodes | VectorNodes, Any]:
        """Return the nodes, and the rows' affinities as they are stored."""
        kind, k, n_rows = self.affinity, self.n_clusters, data.shape[0]
        if kind == "auto":
            kind = "nearest_neighbors" if self.gamma is None else "rbf"
        if not callable(kind):
            self._warn_if_set("kernel_params", needs="a callable affinity")
        if kind == "nearest_neighbors":
            nodes = VectorNodes(data, weights, self.n_neighbors, k, n_threads)
            return nodes, nodes.row_graph()
        if kind in _GIVEN:
            if kind != "precomputed":
                X = connectivity_matrix(data, self.n_neighbors, n_threads)
                data = as_data(X, n_threads)
            graph, values = given_graph(X, data, keeps_loops=False), data.values
            stored = tuple(map(np.array, values[:3])) if isinstance(values, Csr) else values.copy()
            return GivenNodes(graph, weights, k), stored
        require_graph(n_rows, n_rows**2, "use affinity='nearest_neighbors'")
        if callable(kind):
            matrix = called_matrix(data, kind, self.kernel_params or {})
        else:
            gamma = 1.0 if self.gamma is None else self.gamma
            matrix = kernel_matrix(data, kind, gamma, self.degree, self.coef0, n_threads)
        return GivenNodes(dense_graph(matrix, f"affinity={kind!r}"), weights, k), matrix

    def _embedding(self, graph: engine.Graph, count: int, n_threads: int) -> Floats:
        tolerance = TOLERANCE if self.eigen_tol == "auto" else float(self.eigen_tol)
        return embed(graph, min(count, graph.n_nodes), tolerance, n_threads)

    def _node_labels(
        self, nodes: GivenNodes | VectorNodes, graph: engine.Graph, seed: int, n_threads: int
    ) -> Int32s:
        k = min(self.n_clusters, graph.n_nodes)
        if self.assign_labels == "cluster_qr":
            return cluster_qr(self._embedding(graph, k, n_threads))
        if self.assign_labels == "discretize":
            return discretize(self._embedding(graph, k, n_threads), nodes.weights)
        points = self._embedding(graph, self.n_components or k, n_threads)
        if isinstance(nodes, VectorNodes):
            # Its degrees follow the density, so rows in sparse regions would lie far out.
            points = unit_rows(points)
        return self._k_means(KMeans, k, points, nodes.weights, seed, n_threads)

    def _constrained_labels(
        self,
        nodes: GivenNodes | VectorNodes,
        hard: HardConstraints,
        weights: Floats,
        seed: int,
        n_threads: int,
    ) -> Int32s:
        graph = engine.Graph(with_pairs(nodes, hard))
        count = self.n_components or self.n_clusters
        n_parts, parts = graph.connected_parts()
        if n_parts > count:
            points = np.eye(count)[nodes.join_parts(parts, count)]
        else:
            points = unit_rows(self._embedding(graph, count, n_threads))
        points = np.vstack([points, np.zeros_like(points[0])])[nodes.of_row]
        return self._k_means(
            ConstrainedKMeans, self.n_clusters, points, weights, seed, n_threads, **hard.arguments()
        )

    def _k_means(
        self,
        kind: Any,
        k: int,
        points: Floats,
        weights: Array,
        seed: int,
        threads: int,
        **hard: Any,
    ) -> Int32s:
        model = kind(
            k, n_init=self.n_init, verbose=self.verbose, random_state=seed, n_threads=threads
        )
        given = None if weights.min() == weights.max() else weights
        # `fit` reports missing clusters itself.
        with without_warnings():
            return np.asarray(model.fit(points, sample_weight=given, **hard).labels_)
