"""The agglomerative estimator, which checks its input and picks the algorithm for the linkage.

Single linkage goes to `_single`, and the others to `_reciprocal_neighbors`.
"""

from __future__ import annotations

import functools
import math
import os
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Floats
from kmcore._errors import ParameterError
from kmcore._input import as_weights, row_index, scale_weights
from kmcore._metric_names import Metric, check_metric
from kmcore._neighbors import NeighborIndex
from kmcore._parameters import AUTO, FLAG, Rule, Rules, choice
from kmcore.constraints._hard import read_hard_constraints
from kmcore.hierarchy._base import TreeClusterer
from kmcore.hierarchy._connectivity import connected_edges, merge_along
from kmcore.hierarchy._constrained import constrained_merges
from kmcore.hierarchy._reciprocal_neighbors import merge_by_matrix
from kmcore.hierarchy._single import single_merges
from kmcore.hierarchy._tree import Merges, concatenate
from kmcore.hierarchy._ward import ward_merges

if TYPE_CHECKING:
    from kmcore._distances import Distances

# A positive weight counts as at least this share of the largest, so that its inverse is finite.
_LIGHTEST = 1e-200


class AgglomerativeClustering(TreeClusterer):
    """Merge the two nearest clusters until one is left, and cut the tree.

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
    linkage : {"ward", "complete", "average", "single"}, default="ward"
        The height of a merge: the root of twice the rise in the sum of squares, or the greatest,
        mean or least distance between the two clusters. "complete" and "average" hold
        ``4 * n_samples**2`` bytes; the others need memory linear in the data. "ward" takes
        Euclidean or precomputed distances.
    distance_threshold : float, optional
        Clusters at this height or above stay apart.
    connectivity : array-like, sparse matrix or callable, optional
        A graph of shape (n_samples, n_samples), or a function that makes one from `X`. Only
        clusters that share a nonzero entry may merge, and the linkages other than "ward" read only
        those distances. Separate components are joined at their nearest rows, with a warning.
    compute_full_tree : "auto" or bool, default="auto"
        As in scikit-learn, `children_` and `distances_` end at the cut if there is a `connectivity`
        and this is False, or "auto" with at least 100 clusters and one for every 50 rows.
    compute_distances : bool, default=False
    memory : str or joblib.Memory, optional
        These are scikit-learn's and change nothing. `linkage_matrix_` always has the whole tree and
        its heights, so `cut` gives other clusters without a cache.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Clusters are numbered by their first rows.
    linkage_matrix_ : ndarray, shape (n_samples - 1, 4)
        The tree in SciPy's format. Row i makes node ``n_samples + i``, and holds its two children,
        the smaller number first, its height and its count of rows.
    children_ : ndarray of int, shape (n_samples - 1, 2)
    distances_ : ndarray, shape (n_samples - 1,)
        The children and the heights again, as scikit-learn names them.
    n_clusters_, n_leaves_ : int
    n_connected_components_ : int
        Those of `connectivity`, or 1.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2, linkage="average").fit([[0], [1], [5], [20], [22]])
    >>> model.labels_.tolist(), model.cut(3).tolist()
    ([0, 0, 0, 1, 1], [0, 0, 1, 2, 2])
    """

    _rules: ClassVar[Rules] = {
        "linkage": choice("ward", "complete", "average", "single"),
        "compute_full_tree": AUTO | FLAG,
        "compute_distances": FLAG,
        "connectivity": Rule(
            "None, a matrix or a callable",
            lambda value: (
                value is None
                or callable(value)
                or (np.iterable(value) and not isinstance(value, str))
                or hasattr(value, "shape")
            ),
        ),
        "memory": Rule(
            "None, a path or a joblib.Memory",
            lambda value: isinstance(value, str | os.PathLike | None) or hasattr(value, "cache"),
        ),
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_full_tree: str | bool = "auto",
        compute_distances: bool = False,
        connectivity: Any = None,
        memory: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances
        self.connectivity = connectivity
        self.memory = memory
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
        pairs_by: str | None = None,
    ) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
            With "precomputed", a dense symmetric matrix of distances, square or condensed.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight acts as so many copies of the row. A row of zero weight shapes nothing: it
            joins its nearest weighted row at height 0. With `connectivity` it stays a node of the
            graph, with a negligible weight. So it does with constraints.
        known_labels, must_link, cannot_link, pairs_by : optional
            Hard constraints, as in `ConstrainedKMeans.fit`. Rows that must be together merge
            first, and clusters that must be apart merge last. Every linkage but "single" then
            holds up to ``20 * n_samples**2`` bytes. They cannot be combined with `connectivity`.

        Returns
        -------
        self
        """
        params = self._checked_params()
        params._check_linkage()
        data, distances = params._read(X)
        n_rows, k, linkage = data.shape[0], params.n_clusters, params.linkage
        given = as_weights(sample_weight, n_rows, index=row_index(X))
        weights, exponent = scale_weights(given, n_rows)
        if given is not None:
            weights = np.maximum(weights, _LIGHTEST)
        hard = read_hard_constraints(X, n_rows, k, known_labels, must_link, cannot_link, pairs_by)
        if self.connectivity is not None:
            if hard is not None:
                raise ParameterError("connectivity cannot be combined with pairs or known_labels.")
            graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
            edges, n_components = connected_edges(graph, distances)
            merges = _with_heights(
                merge_along(edges, distances, weights, linkage), exponent, linkage
            )
            self._store_tree(data, merges, n_components, self._ends_at_cut(n_rows))
            return self
        if distances.rows is None:
            distances = distances.tabulated()
        least = 1
        with np.errstate(under="ignore"):
            if hard is not None:
                merge = functools.partial(_merge, exponent=exponent, linkage=linkage)
                merges, least = constrained_merges(distances, weights, linkage, merge, hard)
            elif given is None or given.all():
                merges = _merge(distances, weights, exponent, linkage)
            else:
                kept = np.flatnonzero(given)
                pairs, heights, _ = _merge(distances.subset(kept), weights[kept], exponent, linkage)
                merges = concatenate([_attach(distances, given), Merges(kept[pairs], heights)])
        self._store_tree(data, merges, least_count=least)
        return self

    def _check_linkage(self) -> None:
        if self.linkage != "ward":
            return
        metric = check_metric(self.metric, self.metric_params)
        if metric == "precomputed" and self.connectivity is not None:
            raise ParameterError(
                "linkage='ward' with connectivity needs the rows themselves, to take their means. "
                "For metric='precomputed', use linkage='average', 'complete' or 'single'."
            )
        if metric not in ("euclidean", "precomputed"):
            raise ParameterError(
                f"linkage='ward' needs metric='euclidean' or 'precomputed'; got {self.metric!r}. "
                "For other distances, use linkage='average', 'complete' or 'single'."
            )

    def _ends_at_cut(self, n_rows: int) -> bool:
        if self.n_clusters is None:
            return False
        if self.compute_full_tree == "auto":
            return self.n_clusters >= max(100, n_rows / 50)
        return not self.compute_full_tree


def _merge(distances: Distances, weights: Floats, exponent: int, linkage: str) -> Merges:
    if linkage == "single":
        return single_merges(distances)
    assert distances.space is not None
    if linkage == "ward":
        return _with_heights(ward_merges(distances, weights), exponent, linkage)
    return merge_by_matrix(distances.space, weights, linkage)


def _with_heights(merges: Merges, exponent: int, linkage: str) -> Merges:
    """Turn Ward's rises into heights, in the user's weights, where a rise itself may overflow."""
    if linkage != "ward":
        return merges
    half, odd = divmod(exponent + 1, 2)
    with np.errstate(under="ignore"):
        heights = np.sqrt(merges.heights * 2.0 if odd else merges.heights) * math.ldexp(1, half)
    return Merges(merges.pairs, heights, merges.is_ordered)


def _attach(distances: Distances, weights: Floats) -> Merges:
    """Join each row of zero weight to its nearest weighted row."""
    rows = np.flatnonzero(weights == 0)
    nearest = NeighborIndex.of(distances).nearest_outside(weights == 0)[0][rows]
    return Merges(np.column_stack([rows, nearest]), np.zeros(len(rows)))
