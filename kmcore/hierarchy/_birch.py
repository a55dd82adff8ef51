"""The `Birch` estimator: one pass fills the tree of `_cf_tree`, whose leaves are then clustered."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._data import Limits, MemoryDataset, Output, center_bytes, group_means, open_dataset
from kmcore._distances import Distances
from kmcore._errors import require_rows, warn_convergence
from kmcore._estimator import DistanceTransformer, Schema, derived, one_at_a_time
from kmcore._estimator._nested import takes_weights
from kmcore._input import as_data, check_resolvable, scale_weights
from kmcore._mappings import guards_files
from kmcore._memory import format_bytes
from kmcore._parameters import AUTO, COUNT, FLAG, NONE, Rule, Rules, integer, is_int, real
from kmcore.hierarchy._agglomerative import AgglomerativeClustering
from kmcore.hierarchy._cf_tree import CFTree, Room, node_bytes
from kmcore.hierarchy._reciprocal_neighbors import merge_by_matrix
from kmcore.hierarchy._summary_model import SummaryModel, label_rows
from kmcore.hierarchy._tree import cut_labels, linkage_matrix

if TYPE_CHECKING:
    from kmcore._data import Dataset

# Under threshold="auto" the tree holds so many subclusters, or so many for each cluster if that is
# more. Very wide rows get only as many as fit in the bytes, but a few for each cluster.
_AUTO_SUBCLUSTERS, _AUTO_PER_CLUSTER = 1000, 20
_AUTO_BYTES, _LEAST_PER_CLUSTER = 2**27, 4

# The parts of memory_limit for the nodes, which are held twice at times, and for labelling rows by
# the subclusters. Chunks take up to half, and the labels need room too.
_NODES_IN_LIMIT, _CENTERS_IN_LIMIT = 8, 4

# From so many columns on, Ward's linkage is faster by a matrix than by a search among the means.
# The matrix may take so many bytes, which is more than `AgglomerativeClustering` allows itself.
_MATRIX_COLUMNS, _MATRIX_BYTES = 24, 2**26

_CLUSTERER = Rule[Any](
    "an instance with the method fit_predict",
    lambda value: not isinstance(value, type) and callable(getattr(value, "fit_predict", None)),
)


class Birch(DistanceTransformer, SummaryModel):
    """Summarize the rows in one pass by small subclusters, and cluster those.

    Parameters
    ----------
    n_clusters : int, estimator or None, default=3
        The subclusters are merged into so many clusters by Ward's linkage, with their weights. An
        estimator clusters them in its own way: a copy is fitted, with the weights if it takes
        `sample_weight`. With None, each subcluster is a cluster.
    threshold : float or "auto", default="auto"
        A row joins the nearest subcluster if the root mean square distance of its rows to their
        mean stays within this radius. "auto" starts at 0, and relies on `max_subclusters`.
    branching_factor : int, default=50
        The most entries of a node of the tree. 2 counts as 3, since a split would leave one half
        full, and the tree could grow with the square of the rows.
    max_subclusters : int, optional
        Whenever there would be more, the subclusters that cost least in the sum of squares merge,
        which raises the threshold. By default a numeric `threshold` has no such limit, and "auto"
        has 1,000 or 20 for each cluster, whichever is more. Above 16,000 columns it has fewer.
    compute_labels : bool, default=True
        Whether to label the rows, which takes a second pass.
    memory_limit : int or str, optional
        Bytes, or a size such as "500MB". Rows are read in chunks, and the threshold is raised to
        keep the tree within the limit. So unlike elsewhere, the limit can change the result.
    n_threads : int, optional
        Overrides the automatic limit on threads. The tree itself is built on one.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        The cluster of each row's nearest subcluster. After `partial_fit`, of the last rows only.
    subcluster_centers_ : ndarray, shape (n_subclusters, n_features)
    subcluster_labels_ : ndarray of int32, shape (n_subclusters,)
    subcluster_weights_, subcluster_radii_ : ndarray, shape (n_subclusters,)
        The number or weight of the rows in each, and their root mean square distance to its center.
    cluster_centers_ : ndarray, shape (n_clusters_, n_features)
        The weighted mean of each cluster's subclusters.
    threshold_ : float
        The threshold at the end, which no radius exceeds.
    n_clusters_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import Birch
    >>> model = Birch(2, threshold=1).fit([[0], [1], [5], [20], [21]])
    >>> model.subcluster_centers_.ravel().tolist(), model.labels_.tolist()
    ([0.5, 5.0, 20.5], [0, 0, 0, 1, 1])
    """

    subcluster_centers_: Array
    subcluster_labels_: Int32s
    subcluster_weights_: Floats
    subcluster_radii_: Floats
    threshold_: float
    _tree_: dict[str, Any]

    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT | NONE | _CLUSTERER,
        "threshold": AUTO | real(0),
        "branching_factor": integer(2, 2**30),
        "max_subclusters": integer(2) | NONE,
        "compute_labels": FLAG,
    }
    _stored_as: ClassVar[Schema] = {"tree": "_tree_"}
    _summary = "subcluster_centers_", "subcluster_labels_"

    def __init__(
        self,
        n_clusters: Any = 3,
        *,
        threshold: float | str = "auto",
        branching_factor: int = 50,
        max_subclusters: int | None = None,
        compute_labels: bool = True,
        memory_limit: int | str | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.max_subclusters = max_subclusters
        self.compute_labels = compute_labels
        self.memory_limit = memory_limit
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters among the subclusters."""
        return int(self.subcluster_labels_.max()) + 1

    @derived
    def cluster_centers_(self) -> Array:
        """The weighted mean of each cluster's subclusters."""
        centers, weights = self.subcluster_centers_, self.subcluster_weights_
        points = MemoryDataset.of(centers, weights, "euclidean", 1)
        labels = np.array(self.subcluster_labels_, np.int32)
        return group_means(points, labels, max(self.n_clusters_, 1))[: self.n_clusters_].astype(
            centers.dtype
        )

    @guards_files
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, out: Any = None) -> Self:
        """Build a new tree, and cluster its subclusters.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        self
        """
        return self._learn(X, sample_weight, out, is_partial=False)

    @guards_files
    @one_at_a_time
    def partial_fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the tree, and cluster its subclusters anew.

        The tree is the one that `fit` builds from all the rows so far. It keeps the `threshold` and
        `branching_factor` that it began with. A call that raises changes nothing.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask, optional
            Without rows, only the subclusters are clustered, as after a change of `n_clusters`.
            That removes `labels_`.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        if X is not None:
            return self._learn(X, sample_weight, None, is_partial=True)
        self._check_fitted()
        n_clusters = self._checked_params().n_clusters
        labels = self._cluster(n_clusters, self.subcluster_centers_, self.subcluster_weights_)
        state = {name: value for name, value in vars(self).items() if name != "labels_"}
        self.__dict__ = state | {"subcluster_labels_": labels}
        return self

    @guards_files
    def transform(self, X: Any) -> Any:
        """Return each row's distance to each subcluster's center. For a Dask array it is lazy."""
        dataset, centers = self._query(X)
        output = Output(dataset.data.dtype, (len(centers),))
        return self._wrap_output(
            dataset.predict(MemoryDataset.distance_matrix, centers, output)[0], X
        )

    def _count_centers(self) -> int:
        return len(self.subcluster_centers_)

    def _learn(self, X: Any, sample_weight: Any, out: Any, is_partial: bool) -> Self:
        params, limits = self._checked_params(), self._limits()
        if out is not None and not params.compute_labels:
            raise ValueError("out receives the labels, so it needs compute_labels=True.")
        resumes = is_partial and self.__sklearn_is_fitted__()
        rows = self._as_query(X) if resumes else X
        dataset = open_dataset(rows, sample_weight, "euclidean", limits)
        dtype, n_columns = dataset.data.dtype, dataset.data.shape[1]
        if resumes:
            dataset.data = self._check_columns(dataset.data)
            tree, dtype = (
                CFTree.resume(self._tree_),
                np.result_type(dtype, self.subcluster_centers_),
            )
            room = _room(params, limits, tree.branching, n_columns)
        else:
            branching = max(3, params.branching_factor)
            room = _room(params, limits, branching, n_columns)
            threshold = 0.0 if params.threshold == "auto" else float(params.threshold)
            tree = CFTree.start(n_columns, branching, threshold, room)

        def reserve(source: Dataset) -> None:
            if is_int(params.n_clusters) and not is_partial:
                require_rows(source.data.shape[0], params.n_clusters)
            if params.compute_labels:
                source.reserve_labels(1 if limits.memory is None else room.n_subclusters, out)

        largest = 0.0
        for chunk in dataset.read_in_order(reserve):
            tree.add(chunk, room)
            largest = max(largest, chunk.data.largest)
        if not resumes:
            check_resolvable(dataset.data._replace(largest=largest))

        means, weights, deviations = tree.subclusters()
        with np.errstate(under="ignore", over="ignore"):
            centers, radii = means.astype(dtype, copy=False), np.sqrt(deviations / weights)
            if tree.exponent:
                weights = np.ldexp(weights, tree.exponent)
        if tree.exponent and not np.isfinite(weights).all():
            raise ValueError("sample_weight adds up to more than float64 holds. Rescale it.")
        clusters = self._cluster(params.n_clusters, centers, weights)
        labels = (
            {"labels_": label_rows(dataset, centers, clusters, out)}
            if params.compute_labels
            else {}
        )
        self._store_fit(
            dataset.data,
            subcluster_centers_=centers,
            subcluster_labels_=clusters,
            subcluster_weights_=weights,
            subcluster_radii_=radii,
            threshold_=max(tree.threshold, float(radii.max())) if tree.max_rise else tree.threshold,
            _tree_=tree.state(),
            **labels,
        )
        return self

    def _cluster(self, how: Any, centers: Array, weights: Floats) -> Int32s:
        """Return the cluster of each subcluster."""
        if is_int(how) and len(centers) < how:
            warn_convergence(
                f"Number of subclusters found ({len(centers)}) by BIRCH is less than ({how}). "
                "Decrease the threshold, allow more subclusters, or pass more distinct rows."
            )
        if how is None or (is_int(how) and len(centers) <= how):
            return np.arange(len(centers), dtype=np.int32)
        if is_int(how):
            return _ward_clusters(centers, weights, how, self._limits())
        model = copy.deepcopy(how)
        given = (
            {"sample_weight": weights.copy()}
            if hasattr(model, "fit") and takes_weights(model)
            else {}
        )
        labels = np.asarray(model.fit_predict(centers.copy(), **given))
        if labels.shape != (len(centers),) or labels.dtype.kind not in "iu":
            raise ValueError(
                f"The estimator in n_clusters must return an integer for each of the "
                f"{len(centers)} subclusters; got {labels.dtype} of shape {labels.shape}."
            )
        return labels.astype(np.int32)


def _ward_clusters(centers: Array, weights: Floats, count: int, limits: Limits) -> Int32s:
    """Cut Ward's tree of the subclusters."""
    n_threads, room = (
        limits.n_threads,
        min(_MATRIX_BYTES, (limits.memory or np.inf) / _CENTERS_IN_LIMIT),
    )
    if centers.shape[1] < _MATRIX_COLUMNS or 4 * len(centers) ** 2 > room:
        return (
            AgglomerativeClustering(count, n_threads=n_threads).fit(centers, None, weights).labels_
        )
    space = Distances(as_data(centers, n_threads), "euclidean", n_threads).space
    assert space is not None
    merges = merge_by_matrix(space, scale_weights(weights, len(weights))[0], "ward")
    return cut_labels(linkage_matrix(merges), count)


def _room(params: Any, limits: Limits, branching: int, n_columns: int) -> Room:
    """Return how large the tree may grow. It does not depend on the rows' number or container."""
    how, room = params.n_clusters, Room()
    count = getattr(how, "n_clusters", getattr(how, "n_components", how))
    count = int(count) if is_int(count) else 1
    if params.max_subclusters is not None:
        room = Room(params.max_subclusters)
    elif params.threshold == "auto":
        wanted = max(_AUTO_SUBCLUSTERS, _AUTO_PER_CLUSTER * count)
        affordable = max(_AUTO_BYTES // (8 * n_columns), _LEAST_PER_CLUSTER * count)
        room = Room(min(wanted, affordable, room.n_subclusters))
    if limits.memory is None:
        return room
    a_center = _CENTERS_IN_LIMIT * center_bytes(1, n_columns)
    a_node = _NODES_IN_LIMIT * node_bytes(branching, n_columns)
    if limits.memory < (needed := max(a_node, 2 * count * a_center)):
        raise MemoryError(
            f"The smallest useful tree needs {format_bytes(1.05 * needed)}, but memory_limit "
            f"allows {format_bytes(limits.memory)}. Raise it, or lower n_clusters or "
            "branching_factor."
        )
    return Room(
        min(room.n_subclusters, limits.memory // a_center),
        min(room.n_nodes, limits.memory // a_node),
    )
