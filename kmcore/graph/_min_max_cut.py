"""The min-max cut estimator (Ding, He, Zha, Gu and Simon 2001).

`_nodes` builds the graph. `_bisection` and `_multilevel` each partition it, and the cheaper result
is kept.
"""

from __future__ import annotations

from typing import Any, ClassVar, Self

from kmcore._errors import require_rows, warn_few_clusters
from kmcore._estimator import Clusterer, derived
from kmcore._input import as_data, as_scaled_weights, row_index
from kmcore._input._labels import by_first_row
from kmcore._native import engine
from kmcore._parameters import COUNT, Rules, choice
from kmcore._progress import progress
from kmcore._threads import thread_limit
from kmcore.graph._affinity import given_graph
from kmcore.graph._bisection import recursive_bisection, total_cost
from kmcore.graph._multilevel import multilevel_partition
from kmcore.graph._nodes import GivenNodes, VectorNodes


class MinMaxCut(Clusterer):
    """Clusters of any shape, by cutting a graph where it is thin (Ding et al., 2001).

    It seeks the least sum, over the clusters, of the affinity that leaves a cluster divided by
    the affinity inside it. The search is a heuristic, and takes no seed: it splits by
    eigenvectors, also merges from single rows upward, and keeps the better result.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    affinity : {"nearest_neighbors", "precomputed"}, default="nearest_neighbors"
        Whether `X` holds vectors, which are tied to their nearest by Euclidean distance, or is a
        symmetric matrix of affinities of zero or more. Either may be sparse.
    n_neighbors : int, default=10
        How many neighbors each vector chooses. Fewer keep thin shapes apart, and more bridge gaps.
    verbose : int, default=0
        Show a progress bar of the splits.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        The clusters, numbered by their first rows.
    n_clusters_ : int
        Fewer than `n_clusters` only if there are too few distinct rows.
    objective_ : float
        The sum that was minimized. It is infinite if a cluster has affinity only to others.
    n_connected_components_ : int
        The number of the graph's disconnected parts.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a frame with names that are all strings.

    Examples
    --------
    >>> from kmcore import MinMaxCut
    >>> W = [[0, 4, 1, 0], [4, 0, 0, 0], [1, 0, 0, 4], [0, 0, 4, 0]]
    >>> model = MinMaxCut(2, affinity="precomputed").fit(W)
    >>> model.labels_.tolist(), model.objective_
    ([0, 0, 1, 1], 0.25)
    """

    _accepts_sparse_pairs = True

    objective_: float
    n_connected_components_: int

    _rules: ClassVar[Rules] = {
        "affinity": choice("nearest_neighbors", "precomputed"),
        "n_neighbors": COUNT,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        affinity: str = "nearest_neighbors",
        n_neighbors: int = 10,
        verbose: int = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.verbose = verbose
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters that were found."""
        return int(self.labels_.max()) + 1

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            Vectors, or with "precomputed" a square matrix of affinities.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            An affinity is multiplied by the weights of both its rows. A row of zero weight is
            left out of the graph, and takes the cluster of its closest row.

        Returns
        -------
        self
        """
        params = self._checked_params()
        k, threads = params.n_clusters, thread_limit(params.n_threads)
        data = as_data(X, threads)
        n_rows = data.shape[0]
        weights, _ = as_scaled_weights(sample_weight, n_rows, row_index(X))
        require_rows(n_rows, k)

        nodes = (
            GivenNodes(given_graph(X, data), weights, k)
            if params.affinity == "precomputed"
            else VectorNodes(data, weights, params.n_neighbors, k, threads)
        )
        graph = engine.Graph(nodes.graph)
        n_parts, labels = graph.connected_parts()
        n_found = min(k, len(labels))
        if n_parts > n_found:
            labels = nodes.join_parts(labels, n_found)
        elif n_parts < n_found:
            with progress(n_found - n_parts, "MinMaxCut", params.verbose) as bar:
                split = recursive_bisection(graph, labels, n_found, threads, bar)
            # Eigenvectors miss a long border between long shapes, and merging can err early.
            found = [multilevel_partition(graph, n_found, initial) for initial in (split, None)]
            labels = min(found, key=lambda each: total_cost(graph, each))
        if n_found < k:
            warn_few_clusters(n_found, k)
        self._store_fit(
            data,
            labels_=by_first_row(nodes.label_rows(labels)),
            objective_=total_cost(graph, labels),
            n_connected_components_=n_parts + nodes.n_isolated,
        )
        return self
