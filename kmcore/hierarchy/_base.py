"""The base class of the agglomerative and divisive estimators.

It reads their input as distances, stores the tree in the formats of SciPy and scikit-learn, and
cuts it into clusters.
"""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._arrays import Floats
from kmcore._distances import Distances
from kmcore._errors import ParameterError, require_rows
from kmcore._estimator import Clusterer
from kmcore._gower import as_rows
from kmcore._input import Csr, Data, check_resolvable
from kmcore._metric_names import METRIC_RULES, Metric, check_metric
from kmcore._parameters import COUNT, NON_NEGATIVE, NONE, Rules, check_int, check_real
from kmcore._precomputed import as_pairwise
from kmcore._threads import thread_limit
from kmcore.hierarchy._tree import Merges, cut_by_size, cut_labels, linkage_matrix

if TYPE_CHECKING:
    from numpy.typing import NDArray


class TreeClusterer(Clusterer):
    """Base class of the estimators that build a whole tree and then cut it."""

    n_clusters: int | None
    distance_threshold: float | None
    metric: Metric
    metric_params: dict[str, Any] | None
    n_threads: int | None

    linkage_matrix_: NDArray[np.float64]
    children_: NDArray[np.intp]
    distances_: NDArray[np.float64]
    n_clusters_: int
    n_leaves_: int
    n_connected_components_: int

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE,
        "distance_threshold": NON_NEGATIVE | NONE,
        **METRIC_RULES,
    }

    def cut(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        size_min: int | None = None,
        size_max: int | None = None,
    ) -> NDArray[np.int32]:
        """Return the labels of another cut of the fitted tree. The model stays as it is.

        Parameters
        ----------
        n_clusters : int, optional
        distance_threshold : float, optional
            Clusters at this height or above stay apart. Give one of the two, or `size_max` alone.
        size_min : int, optional
            A branch with fewer rows gets the label -1, and does not count toward `n_clusters`.
        size_max : int, optional
            A branch with more rows is split, however low it is.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            Clusters are numbered by their first rows.
        """
        self._check_fitted()
        tree, n_rows = self.linkage_matrix_, self.n_leaves_
        if size_max is None or n_clusters is not None or distance_threshold is not None:
            _check_cut(n_clusters, distance_threshold, n_rows)
        least = 1 if size_min is None else check_int("size_min", size_min, 1)
        most = n_rows if size_max is None else check_int("size_max", size_max, least)
        return cut_by_size(tree, n_clusters, _count_above(tree, distance_threshold), least, most)

    def _read(self, X: Any) -> tuple[Data, Distances]:
        """Return `X` and its distances. Call it on the model that `_checked_params` returns."""
        metric = check_metric(self.metric, self.metric_params)
        threads = thread_limit(self.n_threads)
        data = _as_symmetric(X, threads) if metric == "precomputed" else as_rows(X, metric, threads)
        _check_cut(self.n_clusters, self.distance_threshold, data.shape[0])
        if metric in ("euclidean", "sqeuclidean"):
            check_resolvable(data)
        if callable(metric) and _takes_all_rows(metric):
            return data, Distances(_call_on_all_rows(metric, data, threads), "precomputed", threads)
        return data, Distances(data, metric, threads)

    def _store_tree(
        self,
        data: Data,
        merges: Merges,
        n_components: int = 1,
        ends_at_cut: bool = False,
        least_count: int = 1,
    ) -> None:
        tree = linkage_matrix(merges)
        count = int(self.n_clusters or 1 + _count_above(tree, self.distance_threshold))
        count = max(count, least_count)
        listed = tree[: data.shape[0] - count] if ends_at_cut else tree
        self._store_fit(
            data,
            linkage_matrix_=tree,
            children_=listed[:, :2].astype(np.intp),
            distances_=listed[:, 2].copy(),
            labels_=cut_labels(tree, count),
            n_clusters_=count,
            n_leaves_=data.shape[0],
            n_connected_components_=n_components,
        )


def _check_cut(n_clusters: object, threshold: object, n_rows: int) -> None:
    if (n_clusters is None) == (threshold is None):
        raise ParameterError(
            "Exactly one of n_clusters and distance_threshold must be set, and the other None; "
            f"got n_clusters={n_clusters!r} and distance_threshold={threshold!r}."
        )
    if n_clusters is None:
        check_real("distance_threshold", threshold, 0)
    else:
        require_rows(n_rows, check_int("n_clusters", n_clusters, 1))


def _count_above(tree: Floats, threshold: float | None) -> int:
    return 0 if threshold is None else int(np.count_nonzero(tree[:, 2] >= threshold))


def _as_symmetric(X: Any, n_threads: int) -> Data:
    return as_pairwise(X, n_threads, needs_symmetry=True, ignores_diagonal=True)


def _takes_all_rows(metric: Any) -> bool:
    """Tell whether a callable takes one matrix of rows, as scikit-learn's trees call it."""
    try:
        signature = inspect.signature(metric)
        signature.bind(None)
    except (TypeError, ValueError):
        return False
    return all(each.kind != each.VAR_POSITIONAL for each in signature.parameters.values())


def _call_on_all_rows(metric: Any, data: Data, n_threads: int) -> Data:
    values = data.values
    rows = values.to_scipy().copy() if isinstance(values, Csr) else values.copy()
    try:
        matrix = _as_symmetric(metric(rows), n_threads)
    except ValueError as error:
        error.add_note("Here X is the matrix that metric returned for all rows.")
        raise
    if matrix.shape[0] != data.shape[0]:
        raise ValueError(
            f"metric returned distances among {matrix.shape[0]} rows, but X has {data.shape[0]}."
        )
    return matrix
