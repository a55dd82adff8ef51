"""The divisive estimator: DIANA (Kaufman and Rousseeuw 1990, chapter 6).

It computes the matrix of distances, and src/methods/hierarchy/diana.c makes the splits.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from kmcore._memory import require_memory
from kmcore._metric_names import Metric
from kmcore._native import engine
from kmcore.hierarchy._base import TreeClusterer
from kmcore.hierarchy._tree import Merges


class DivisiveClustering(TreeClusterer):
    """Split the widest cluster by a splinter group until all rows stand alone (DIANA).

    The row that is farthest from the others, on average, starts the group. Rows follow one at a
    time while some row is nearer to the group than to the rest. The height of a split is the
    diameter of the cluster. A fit holds ``8 * n_samples**2`` bytes.

    Parameters
    ----------
    n_clusters : int or None, default=2
        Must be None if `distance_threshold` is set.
    metric : str or callable, default="euclidean"
        A name such as "euclidean", "manhattan", "cosine" or "precomputed"; see
        docs/reference/distances.md. A callable takes two rows and returns their distance, or takes
        all rows and returns the matrix.
    metric_params : dict, optional
        Keywords for a callable, or the power `p` and the column weights `w` of "minkowski".
    distance_threshold : float, optional
        Clusters of this diameter or more are split.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    labels_, linkage_matrix_, children_, distances_
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_, feature_names_in_
        As in `AgglomerativeClustering`; the first split is the last row of the tree.

    Examples
    --------
    >>> from kmcore import DivisiveClustering
    >>> model = DivisiveClustering(2).fit([[0], [1], [5], [20], [22]])
    >>> model.labels_.tolist(), model.distances_.tolist()
    ([0, 0, 0, 1, 1], [1.0, 2.0, 5.0, 22.0])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.distance_threshold = distance_threshold
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
            With "precomputed", a dense symmetric matrix of distances, square or condensed.
        y : ignored

        Returns
        -------
        self
        """
        data, distances = self._checked_params()._read(X)
        n_rows = data.shape[0]
        require_memory(
            8 * n_rows**2,
            f"Keeping the distances among {n_rows:,} rows for DivisiveClustering "
            "(BisectingKMeans and Ward's linkage keep none)",
        )
        given = distances = distances.tabulated() if distances.rows is None else distances
        if given.metric == "precomputed":
            # A forbidden pair outweighs any sum of others, in a gain that is a sum times a count.
            distances = given.capped(2.0 * n_rows**2)
        matrix = distances.matrix(np.arange(n_rows, dtype=np.int64))
        pairs, diameters = engine.diana(matrix, distances.n_threads)
        if (is_capped := diameters >= distances.ceiling).any():
            diameters[is_capped] = np.asarray(given.data.values).max()
        self._store_tree(data, Merges(pairs, diameters))
        return self
