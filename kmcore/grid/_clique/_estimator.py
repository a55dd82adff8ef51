"""The public class of CLIQUE (Agrawal, Gehrke, Gunopulos and Raghavan 1998).

With a threshold, `fit` runs the published search. Without one, it finds density peaks in a few
columns, and boxes around latent classes in more. All three end as a lattice of dense units, which
labels the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array
from kmcore._errors import ParameterError
from kmcore._estimator import Clusterer, Schema, derived, each, record
from kmcore._input import as_data, check_aligned
from kmcore._parameters import COUNT, NONE, Rules
from kmcore._threads import thread_limit
from kmcore.grid._clique._covers import SubspaceCluster
from kmcore.grid._clique._latent_classes import find_boxes
from kmcore.grid._clique._lattice import (
    CodedRows,
    Lattice,
    Limits,
    Subspace,
    connect,
    find_dense_units,
    fullest_interval,
    lattice_of,
    maximal_clusters,
)
from kmcore.grid._mesh import (
    GRID_RULES,
    SMALLEST_SHARE,
    Mesh,
    auto_intervals,
    auto_min_count,
    blocks,
    column_numbers,
    dense_values,
    make_mesh,
    require_room,
    table_of,
    weigh,
)
from kmcore.grid._peaks import peak_intervals, tree_peaks, typical_weight
from kmcore.grid._scan import scan_columns
from kmcore.grid._tree import Tree, grow

# Up to this many columns the defaults look for shapes in the whole space, as STING's do.
FEW_COLUMNS = 3
# With more, they look for boxes in subspaces. That takes a number of intervals in this range.
BOX_INTERVALS = 20
BOX_INTERVAL_RANGE = range(2, 65)
# Where a threshold is needed instead, a dense unit holds twice the 1% that evenly spread rows put
# in a unit of two columns, and more rows than meet by chance in a small table.
SUBSPACE_INTERVALS = 10
SUBSPACE_SHARE = 0.02
FEWEST_DENSE_ROWS = 5
# It also holds this many times what the fullest interval keeps when an evenly spread column cuts
# it up, so that such columns join no subspace.
SPREAD_MARGIN = 1.5


class CLIQUE(Clusterer):
    """Clusters in subsets of the columns, after Agrawal, Gehrke, Gunopulos and Raghavan (1998).

    Each column is cut into equal intervals, and a unit is one interval in each column of a
    subspace. Given `min_count`, a cluster is a set of dense units that are connected by their
    faces. By default it is a box that holds far more rows than independent columns would put there
    or, in up to three columns, a peak as in `STING`. Clusters overlap, and boxes describe them.

    Parameters
    ----------
    n_intervals : int, optional
        The intervals of each column. By default as in `STING` for up to three columns, and else
        20, or 10 with a threshold. The default grid leaves out far outliers, and an interval
        spans a whole number of steps of a rounded column.
    min_count : float, optional
        The rows, or the weight, that make a unit dense. By default no one threshold is used.
    min_cluster_size : float, optional
        A lighter cluster is left out of `clusters_`. By default 1/500 of the rows.
    max_dimensions : int, optional
        The most columns in a subspace.
    max_subspaces : int, default=50_000
        The fit is refused before a step that would take the subspaces searched above this.
        Only a search with a threshold takes such steps.
    adaptive : bool, default=True
        If False, the default grid spans all rows, and `min_count` has a default: as in `STING` for
        up to three columns, and else the largest of five rows, 2% of the rows, and 1.5 times the
        fullest interval's count divided by `n_intervals`.
    n_threads : int, optional
        The most threads to use.

    Attributes
    ----------
    clusters_ : list of kmcore.grid.SubspaceCluster
        With a threshold, the maximal clusters: those onto which no cluster of more dimensions
        projects, except any that fills its subspace. They are sorted by dimensions, then by size,
        both descending. Without one, the purest box or the heaviest peak comes first.
        Those whose rows all lie in earlier ones are moved to the end.
    labels_ : ndarray of int32, shape (n_samples,)
        The first of `clusters_` that holds each row, or -1. `members` gives the overlaps.
    n_clusters_ : int
        How many of `clusters_` label a row.
    subspaces_ : list of tuple of int
        Every subspace that has a dense unit. Without a threshold, the dense units are those of the
        clusters and their projections onto one column, two columns and their leading columns.
    n_intervals_ : int
    min_count_ : float
        The threshold or, without one, the lightest occupied unit of any cluster.
    bounds_ : ndarray, shape (n_features, 2)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` has column names.

    Examples
    --------
    >>> import kmcore
    >>> X = [[0, 0], [1, 1], [1, 3], [0, 2], [9, 9], [10, 10], [10, 0]]
    >>> model = kmcore.CLIQUE(5, min_count=2).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 0, 1, 1, -1]
    >>> print(model.clusters_[0])
    0 <= x0 < 2 and 0 <= x1 < 4
    """

    _accepts_sparse = False

    n_clusters_: int
    subspaces_: list[Subspace]
    n_intervals_: int
    min_count_: float
    bounds_: Array
    _lattice_: Lattice
    _maximal_: list[tuple[Subspace, Array]]  # each cluster's units, by their numbers

    _stored_as: ClassVar[Schema] = {
        "dense_units": ("_lattice_", each(record(tuple, "intervals", "counts", "keys"), dict)),
        "clusters": ("_maximal_", each(record(tuple, "subspace", "units"))),
    }

    _rules: ClassVar[Rules] = {
        **GRID_RULES,
        "max_dimensions": COUNT | NONE,
        "max_subspaces": COUNT,
    }

    def __init__(
        self,
        n_intervals: int | None = None,
        *,
        min_count: float | None = None,
        min_cluster_size: float | None = None,
        max_dimensions: int | None = None,
        max_subspaces: int = 50_000,
        adaptive: bool = True,
        n_threads: int | None = None,
    ) -> None:
        self.n_intervals = n_intervals
        self.min_count = min_count
        self.min_cluster_size = min_cluster_size
        self.max_dimensions = max_dimensions
        self.max_subspaces = max_subspaces
        self.adaptive = adaptive
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the dense units and the clusters of every subspace.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each counts as. A row of weight zero is only labelled.
        """
        params = self._checked_params()
        n_threads = thread_limit(self.n_threads)
        data = as_data(X, n_threads)
        self._check_sparse(data)
        values, (n_rows, n_columns) = dense_values(data), data.shape
        check_aligned(X=X, sample_weight=sample_weight)
        weights, n_present, total = weigh(sample_weight, n_rows)
        n_intervals, min_count = params.n_intervals, params.min_count
        min_size = params.min_cluster_size
        if min_size is None:
            min_size = SMALLEST_SHARE * total
        max_dimensions = params.max_dimensions or n_columns

        columns = np.arange(n_columns, dtype=np.int64)
        scan = scan_columns(values, weights, columns) if params.adaptive else None
        axes = columns
        if scan is not None:
            axes = columns[scan.varies] if scan.varies.any() else columns[:1]
        has_threshold = scan is None or min_count is not None
        few = len(axes) <= (FEW_COLUMNS if has_threshold else min(FEW_COLUMNS, max_dimensions))
        if n_intervals is None and scan is not None:
            n_intervals = _default_intervals(scan.n_rows, len(axes), few, has_threshold)
            mesh = scan.mesh(n_intervals, has_threshold)
        else:
            n_intervals = n_intervals or _default_intervals(n_present, len(axes), few, True)
            mesh = make_mesh(values, weights, columns, n_intervals)
        coded = CodedRows(values, mesh, n_threads)

        shapes = None
        if min_count is None and few:
            part = Mesh(axes, np.ascontiguousarray(mesh.bounds[:, axes]), n_intervals)
            row_weights = weights
            if scan is not None and scan.n_rows < n_present and self.n_intervals is None:
                row_weights = scan.is_kept * (1.0 if weights is None else weights)
            tree = grow(part, None, values, row_weights, n_threads, clip=True)
            if has_threshold:
                min_count = auto_min_count(tree.levels[-1].summaries[:, 0])
            else:
                shapes = _peak_shapes(tree, row_weights, min_size)
        elif scan is not None and min_count is None and n_intervals in BOX_INTERVAL_RANGE:
            shapes = _box_shapes(coded, weights, axes, scan.sample, max_dimensions)

        if shapes is not None:
            lattice, clusters = lattice_of(coded, weights, shapes)
            counts = [lattice[subspace][1][units] for subspace, units in clusters]
            min_count = float(min((c[c > 0].min(initial=total) for c in counts), default=total))
        else:
            if min_count is None:
                min_count = max(
                    FEWEST_DENSE_ROWS * (total / n_present),
                    SUBSPACE_SHARE * total,
                    SPREAD_MARGIN * fullest_interval(coded, weights) / n_intervals,
                )
            limits = Limits(min_count, max_dimensions, params.max_subspaces)
            lattice = find_dense_units(coded, weights, limits)
            clusters = sorted(
                maximal_clusters(lattice, n_intervals),
                key=lambda cluster: (-len(cluster[0]), -_size(lattice, *cluster), cluster[0]),
            )
        clusters = [cluster for cluster in clusters if _size(lattice, *cluster) >= min_size]
        labels = _label(coded, lattice, clusters)
        # Moving back the clusters that are first for no row changes no row's first cluster.
        is_unused = np.bincount(labels + 1, minlength=len(clusters) + 1)[1:] == 0
        order = np.argsort(is_unused, kind="stable")
        self._store_fit(
            data,
            labels_=np.append(np.argsort(order), -1).astype(np.int32).take(labels),
            n_clusters_=int(np.count_nonzero(~is_unused)),
            subspaces_=list(filter(None, lattice)),
            n_intervals_=n_intervals,
            min_count_=min_count,
            bounds_=mesh.bounds.T.copy(),
            _lattice_=lattice,
            _maximal_=[clusters[index] for index in order],
        )
        return self

    def predict(self, X: Any) -> Array:
        """Return the first of `clusters_` that holds each row, or -1."""
        return _label(self._code(X), self._lattice_, self._maximal_)

    @derived
    def clusters_(self) -> list[SubspaceCluster]:
        """The maximal clusters, in the order of the labels."""
        return [self._cluster(subspace, units) for subspace, units in self._maximal_]

    def dense_units(self, columns: Any) -> tuple[Array, Array]:
        """Return the dense units of the subspace of these columns, given by name or position.

        Returns
        -------
        units : ndarray, shape (n_units, n_columns)
            Each unit's intervals, with the columns in the order of `X`.
        counts : ndarray, shape (n_units,)
            The rows in each, or their total weight.
        """
        subspace = self._subspace(columns)
        if subspace not in self._lattice_:
            return np.empty((0, len(subspace)), np.int64), np.empty(0)
        units, counts, _ = self._lattice_[subspace]
        return units.astype(np.int64), counts.copy()

    def clusters_in(self, columns: Any) -> list[SubspaceCluster]:
        """Return all clusters of the subspace of these columns, maximal or not, largest first."""
        subspace = self._subspace(columns)
        if subspace not in self._lattice_:
            return []
        labels = connect(self._lattice_[subspace][0])
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        clusters = [self._cluster(subspace, units) for units in groups]
        return sorted(clusters, key=lambda cluster: -cluster.size)

    def members(self, X: Any, clusters: Iterable[SubspaceCluster] | None = None) -> list[Array]:
        """Return the positions of the rows of `X` in each cluster. A row may be in several.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        clusters : list of SubspaceCluster, optional
            Clusters of this fit, as from `clusters_in`. By default `clusters_`.
        """
        coded, result, n_bytes = self._code(X), [], 0
        for cluster in self.clusters_ if clusters is None else clusters:
            if not isinstance(cluster, SubspaceCluster) or cluster.subspace not in self._lattice_:
                raise ParameterError(f"clusters must come from this fit; got {cluster!r}.")
            dense = self._lattice_[cluster.subspace][0].astype(np.int64)
            is_inside = table_of(cluster.units).find(dense, 1) >= 0
            rows, units = coded.members(self._lattice_, cluster.subspace)
            result.append(rows[is_inside[units]])
            n_bytes += result[-1].nbytes
            require_room(n_bytes + rows.nbytes, "The list of members", "Ask for fewer clusters.")
        return result

    def _code(self, X: Any) -> CodedRows:
        n_threads = thread_limit(self.n_threads)
        values = dense_values(self._check_rows(X, n_threads))
        return CodedRows(values, self._mesh(range(self.n_features_in_)), n_threads)

    def _mesh(self, columns: Iterable[int]) -> Mesh:
        axes = np.array(list(columns), np.int64)
        return Mesh(axes, np.ascontiguousarray(self.bounds_[axes].T), self.n_intervals_)

    def _subspace(self, columns: Any) -> Subspace:
        self._check_fitted()
        names = getattr(self, "feature_names_in_", None)
        return tuple(sorted(column_numbers("columns", columns, names, self.n_features_in_)))

    def _cluster(self, subspace: Subspace, units: Array) -> SubspaceCluster:
        names = getattr(self, "feature_names_in_", None)
        return SubspaceCluster(
            subspace,
            tuple(f"x{column}" if names is None else names[column] for column in subspace),
            self._lattice_[subspace][0][units].astype(np.int64),
            _size(self._lattice_, subspace, units),
            self._mesh(subspace),
        )


def _default_intervals(n_rows: int, n_axes: int, few: bool, has_threshold: bool) -> int:
    if few:
        return (auto_intervals if has_threshold else peak_intervals)(n_rows, n_axes)
    return SUBSPACE_INTERVALS if has_threshold else BOX_INTERVALS


def _peak_shapes(
    tree: Tree, weights: Array | None, min_size: float
) -> list[tuple[Subspace, Array]]:
    """Return the subspace and the units of each peak, as far as it lies within the bounds."""
    peaks = tree_peaks(tree, weights, min_size)
    assert peaks is not None  # Three axes are never too many.
    is_inside = ((peaks.places >= 0) & (peaks.places < tree.mesh.n_intervals)).all(axis=1)
    places, labels = peaks.places[is_inside], peaks.labels[is_inside]
    subspace = tuple(tree.mesh.columns.tolist())
    return [(subspace, places[labels == label]) for label in np.unique(labels)]


def _box_shapes(
    coded: CodedRows, weights: Array | None, axes: Array, sample: Array, max_dimensions: int
) -> list[tuple[Subspace, Array]]:
    """Return the subspace and the units of each box that a sample of the rows shows."""
    row_weights = np.ones(len(sample)) if weights is None else weights[sample]
    codes = np.ascontiguousarray(coded.codes[np.ix_(axes, sample)])
    shapes = []
    for box in find_boxes(
        codes, row_weights / typical_weight(row_weights), coded.n_intervals, max_dimensions
    ):
        units = np.indices([len(span) for span in box.values()]).reshape(len(box), -1).T
        units += [span.start for span in box.values()]
        shapes.append((tuple(axes[list(box)].tolist()), units))
    return shapes


def _size(lattice: Lattice, subspace: Subspace, units: Array) -> float:
    return math.fsum(lattice[subspace][1][units].tolist())


def _label(coded: CodedRows, lattice: Lattice, clusters: list[tuple[Subspace, Array]]) -> Array:
    """Return the first of the clusters that holds each row, or -1."""
    none = len(clusters)
    ranks: dict[Subspace, Array] = {}
    for rank, (subspace, units) in reversed(list(enumerate(clusters))):
        if subspace not in ranks:
            ranks[subspace] = np.full(len(lattice[subspace][0]), none, np.int32)
        ranks[subspace][units] = rank
    labels = np.full(coded.codes.shape[1], none, np.int32)
    for subspace in sorted(ranks):
        rows, units = coded.members(lattice, subspace)
        for block in blocks(rows[:, None]):
            chosen = rows[block]
            labels[chosen] = np.minimum(labels.take(chosen), ranks[subspace].take(units[block]))
    labels[labels == none] = -1
    return labels
