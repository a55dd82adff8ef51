"""The base class of the agglomerative and divisive estimators.

It reads their input as distances, stores the tree in the formats of SciPy and scikit-learn, and
cuts it into clusters.
"""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._distances import Distances
from kmcore._errors import ParameterError, require_rows
from kmcore._estimator import Clusterer
from kmcore._input import Csr, Data, as_data, check_resolvable
from kmcore._metric_names import Metric, check_metric
from kmcore._parameters import COUNT, NON_NEGATIVE, NONE, Rules, check_int, check_real, checked_by
from kmcore._precomputed import as_pairwise
from kmcore._threads import thread_limit
from kmcore.hierarchy._tree import Merges, cut_labels, linkage_matrix

if TYPE_CHECKING:
    from numpy.typing import NDArray


class TreeClusterer(Clusterer):
    """Base class of the estimators that build a whole tree and then cut it."""

    n_clusters: int | None
    distance_threshold: float | None
    metric: Metric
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
        "metric": checked_by(check_metric),
    }

    def cut(
        self, n_clusters: int | None = None, *, distance_threshold: float | None = None
    ) -> NDArray[np.int32]:
        """Return the labels of another cut of the fitted tree. The model stays as it is.

        Parameters
        ----------
        n_clusters : int, optional
        distance_threshold : float, optional
            Clusters at this height or above stay apart. Give one of the two.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            Clusters are numbered by their first rows.
        """
        self._check_fitted()
        _check_cut(n_clusters, distance_threshold, self.n_leaves_)
        return _cut(self.linkage_matrix_, n_clusters, distance_threshold)

    def _read(self, X: Any) -> tuple[Data, Distances]:
        """Check the parameters, and return `X` and its distances, which have a space."""
        metric, threads = self._checked_params().metric, thread_limit(self.n_threads)
        data = _as_symmetric(X, threads) if metric == "precomputed" else as_data(X, threads)
        _check_cut(self.n_clusters, self.distance_threshold, data.shape[0])
        if metric == "euclidean":
            check_resolvable(data)
        if not callable(metric):
            return data, Distances(data, metric, threads)
        if _takes_all_rows(metric):
            return data, Distances(_call_on_all_rows(metric, data, threads), "precomputed", threads)
        return data, Distances(data, metric, threads).tabulated()

    def _store_tree(self, data: Data, merges: Merges) -> None:
        tree = linkage_matrix(merges)
        labels = _cut(tree, self.n_clusters, self.distance_threshold)
        self._store_fit(
            data,
            linkage_matrix_=tree,
            children_=tree[:, :2].astype(np.intp),
            distances_=tree[:, 2].copy(),
            labels_=labels,
            n_clusters_=int(labels.max()) + 1,
            n_leaves_=len(labels),
            n_connected_components_=1,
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


def _cut(tree: Floats, n_clusters: int | None, threshold: float | None) -> Int32s:
    if n_clusters is None:
        assert threshold is not None
        n_clusters = 1 + int(np.count_nonzero(tree[:, 2] >= threshold))
    return cut_labels(tree, int(n_clusters))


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
