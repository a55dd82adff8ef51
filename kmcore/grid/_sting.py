"""The public class of STING, the statistical information grid (Wang, Yang and Muntz 1997).

`fit` builds the tree of cells in `_tree`. The clusters are the peaks that `_peaks` finds among its
leaves or, with a threshold, the connected regions of dense leaves.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array
from kmcore._errors import ParameterError
from kmcore._estimator import Clusterer, Schema, each, one_at_a_time, record
from kmcore._input import Data, as_data, check_aligned, in_named_order
from kmcore._parameters import DEFERRED, FLAG, Rules, check_choice, check_flag, check_real, is_int
from kmcore._threads import thread_limit
from kmcore.grid._mesh import (
    FEWEST_AUTO_INTERVALS,
    GRID_RULES,
    SMALLEST_SHARE,
    Mesh,
    auto_intervals,
    auto_min_count,
    blocks,
    column_numbers,
    dense_values,
    make_mesh,
    table_of,
    weigh,
)
from kmcore.grid._peaks import peak_intervals, tree_peaks
from kmcore.grid._scan import scan_columns
from kmcore.grid._tree import Cells, Condition, Level, Regions, Tree, grow, neighbor_steps

# Up to this many axes, the coarsest grid is laid however few the rows are.
ALWAYS_GRIDDED_AXES = 10


class STING(Clusterer):
    """A tree of grid cells with statistics, after Wang, Yang and Muntz (1997).

    Each cell holds the count, mean, variance, minimum and maximum of its rows, and `query` finds
    regions from those alone. The clusters are the peaks of the smoothed counts that significant
    dips part or, given `min_count`, the connected regions of dense leaves. Only occupied cells are
    stored. The method suits many rows in a few dimensions.

    Parameters
    ----------
    n_intervals : int, optional
        The leaves along each axis. By default the grid has about ``4 * n_samples**0.75``, or
        ``2 * n_samples**0.5`` if it has one axis, and more for a small table without `min_count`.
    min_count : float, optional
        The rows, or the weight, that make a leaf dense. By default no one threshold is used.
    min_cluster_size : float, optional
        A lighter region is noise. By default 1/500 of the rows.
    diagonal : bool, default=False
        Whether cells that share only an edge or a corner are connected, in `query` and with a
        threshold.
    grid_columns : list of int or str, optional
        The columns that span the grid, by default all. The others only have statistics.
    bounds : array-like of shape (n_grid_columns, 2), optional
        The ranges that `n_intervals` cuts, by default those of the rows. The grid goes on
        beyond them, with cells of the same size. If neither is given, the ranges leave out far
        outliers, and a leaf spans a whole number of steps of a rounded column.
    adaptive : bool, default=True
        If False, the default grid spans all rows, and the default `min_count` is half the mean
        over the occupied leaves.
    n_threads : int, optional
        The most threads to use.

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Each row's cluster, the heaviest first, or -1 for noise. After `partial_fit`, those of
        the last chunk.
    n_clusters_, n_levels_, n_intervals_ : int
    min_count_ : float
        The threshold or, without one, the lightest occupied leaf of any cluster.
    bounds_ : ndarray, shape (n_grid_columns, 2)
    grid_columns_ : ndarray of int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` has column names.

    Examples
    --------
    >>> import kmcore
    >>> X = [[0, 0], [1, 1], [1, 3], [0, 2], [9, 9], [10, 10], [10, 0]]
    >>> model = kmcore.STING(5, min_count=2).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 0, 1, 1, -1]
    >>> model.query(min_count=2).summary.mean.tolist()
    [[0.5, 1.5], [9.5, 9.5]]
    """

    _accepts_sparse = False

    n_clusters_: int
    n_levels_: int
    n_intervals_: int
    min_count_: float
    bounds_: Array
    grid_columns_: Array
    _corner_: Array
    _levels_: list[Level]
    _leaves_: tuple[Array, Array]  # the clusters' leaves, as places in the mesh, and their labels

    _stored_as: ClassVar[Schema] = {
        "corner": "_corner_",
        "levels": (
            "_levels_",
            each(record(Level, "starts", "children", positions="places", statistics="summaries")),
        ),
        "leaves": ("_leaves_", record(tuple, "positions", "labels")),
    }

    _rules: ClassVar[Rules] = {
        **GRID_RULES,
        "diagonal": FLAG,
        "grid_columns": DEFERRED,
        "bounds": DEFERRED,
    }

    def __init__(
        self,
        n_intervals: int | None = None,
        *,
        min_count: float | None = None,
        min_cluster_size: float | None = None,
        diagonal: bool = False,
        grid_columns: Any = None,
        bounds: Any = None,
        adaptive: bool = True,
        n_threads: int | None = None,
    ) -> None:
        self.n_intervals = n_intervals
        self.min_count = min_count
        self.min_cluster_size = min_cluster_size
        self.diagonal = diagonal
        self.grid_columns = grid_columns
        self.bounds = bounds
        self.adaptive = adaptive
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the tree and find the clusters.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each counts as. A row of weight zero is only labelled.
        """
        n_threads = thread_limit(self.n_threads)
        check_aligned(X=X, sample_weight=sample_weight)
        data = as_data(X, n_threads)
        self._check_sparse(data)
        return self._add(data, sample_weight, None, n_threads)

    @one_at_a_time
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the tree and find the clusters again. The arguments are those of `fit`.

        The first chunk fixes the size of the leaves, unless `n_intervals` and `bounds` do.
        Rows outside its range get new leaves of that size, and the tree grows taller. On the
        same grid, any split into chunks gives the bits of one `fit`.
        """
        fitted = self.__sklearn_is_fitted__()
        if fitted and getattr(X, "shape", None) == (0, self.n_features_in_):
            return self
        if not fitted:
            return self.fit(X, y, sample_weight)
        n_threads = thread_limit(self.n_threads)
        data = self._check_rows(X, n_threads)
        check_aligned(X=X, sample_weight=sample_weight)
        return self._add(data, sample_weight, self._tree(), n_threads)

    def predict(self, X: Any) -> Array:
        """Return the cluster of each row's leaf, or -1 if it is in none."""
        n_threads = thread_limit(self.n_threads)
        values = dense_values(self._check_rows(X, n_threads))
        return _label(values, self._tree().mesh, *self._leaves_, n_threads)

    def cells(self, level: int = -1) -> Cells:
        """Return the occupied cells of a level: 0 is the root, and -1 the leaves."""
        tree, level = self._tree(), self._level(level)
        return tree.cells(level, np.arange(len(tree.levels[level].places)))

    def query(
        self,
        *,
        min_count: float = 0,
        min_density: float = 0,
        where: Mapping[Any, tuple[float | None, float | None]] | None = None,
        match: str = "mean",
        min_size: float = 0,
        level: int = -1,
    ) -> Regions:
        """Return the connected regions of the occupied cells that meet every condition.

        The search starts at the root and skips only cells in which nothing can qualify, so the
        answer is that of testing every cell.

        Parameters
        ----------
        min_count : float, default=0
            The least rows, or weight, in a cell.
        min_density : float, default=0
            The same for each unit of volume, in the units of the grid's columns.
        where : dict, optional
            For a column's name or position, a closed range ``(low, high)``. None is no limit.
        match : {"mean", "all", "overlap"}, default="mean"
            What must lie in each range: the cell's mean, all its rows, or some part of the span
            from its minimum to its maximum.
        min_size : float, default=0
            The least rows, or weight, in a region.
        level : int, default=-1
            The level whose cells are tested: 0 is the root, and -1 the leaves.
        """
        tree, level = self._tree(), self._level(level)
        side = (1 << (self.n_levels_ - 1 - level)) / self.n_intervals_
        sides = [(high - low) * side for low, high in self.bounds_.tolist()]
        by_density = math.prod(sides, start=check_real("min_density", min_density, 0))
        condition = Condition(
            max(check_real("min_count", min_count, 0), by_density),
            self._ranges(where),
            check_choice("match", match, ("mean", "all", "overlap")),
        )
        min_size = check_real("min_size", min_size, 0)
        steps = neighbor_steps(len(sides), check_flag("diagonal", self.diagonal))
        cells, n_visited = tree.descend(condition, level)
        return tree.describe(level, *tree.connect(level, cells, steps, min_size), n_visited)

    def _add(self, data: Data, sample_weight: Any, before: Tree | None, n_threads: int) -> Self:
        params = self._checked_params()
        min_count, min_size, adaptive = params.min_count, params.min_cluster_size, params.adaptive
        values = dense_values(data)
        so_far = 0 if before is None else float(before.levels[0].summaries[0, 0])
        weights, n_present, _ = weigh(sample_weight, len(values), so_far)
        mesh = self._new_mesh(data, weights, n_present) if before is None else before.mesh
        steps = neighbor_steps(len(mesh.columns), params.diagonal)

        clip = adaptive and self.n_intervals is None and self.bounds is None
        tree = grow(mesh, before, values, weights, n_threads, clip=clip)
        last = len(tree.levels) - 1
        if min_size is None:
            min_size = SMALLEST_SHARE * tree.levels[0].summaries[0, 0]
        if adaptive and min_count is None and (peaks := tree_peaks(tree, weights, min_size)):
            places, labels, min_count = peaks
        else:
            if min_count is None:
                min_count = auto_min_count(tree.levels[last].summaries[:, 0])
            dense, _ = tree.descend(Condition(min_count, {}, "mean"), last)
            cells, labels = tree.connect(last, dense, steps, min_size)
            places = tree.levels[last].places[cells] + tree.corner
        self._store_fit(
            data,
            labels_=_label(values, mesh, places, labels, n_threads),
            n_clusters_=int(labels.max(initial=-1)) + 1,
            n_levels_=len(tree.levels),
            n_intervals_=mesh.n_intervals,
            min_count_=min_count,
            bounds_=mesh.bounds.T.copy(),
            grid_columns_=mesh.columns,
            _corner_=tree.corner,
            _levels_=tree.levels,
            _leaves_=(places, labels),
        )
        return self

    def _new_mesh(self, data: Data, weights: Array | None, n_present: int) -> Mesh:
        columns = list(range(data.shape[1]))
        if self.grid_columns is not None:
            columns = column_numbers("grid_columns", self.grid_columns, data.names, len(columns))
        n_axes, n_intervals = len(columns), self._checked_params().n_intervals
        values, axes = dense_values(data), np.array(columns, np.int64)
        has_threshold = self.min_count is not None or not self.adaptive
        if n_intervals is None:
            scan = (
                scan_columns(values, weights, axes)
                if self.adaptive and self.bounds is None
                else None
            )
            if scan is not None:
                n_present, n_axes = scan.n_rows, int(scan.varies.sum()) or min(n_axes, 2)
            if n_axes > ALWAYS_GRIDDED_AXES and FEWEST_AUTO_INTERVALS**n_axes > n_present:
                raise ValueError(
                    f"The coarsest grid over {n_axes} columns has {FEWEST_AUTO_INTERVALS}**{n_axes}"
                    f" cells and needs about as many rows, but X has {n_present:,}. Put a few "
                    "columns in grid_columns, use CLIQUE, or set n_intervals to go ahead anyway."
                )
            n_intervals = (auto_intervals if has_threshold else peak_intervals)(n_present, n_axes)
            if scan is not None:
                return scan.mesh(n_intervals, has_threshold)
        names = data.labels and [data.labels[column] for column in columns]
        bounds = in_named_order(self.bounds, "bounds", names)
        return make_mesh(values, weights, axes, n_intervals, bounds)

    def _tree(self) -> Tree:
        self._check_fitted()
        mesh = Mesh(self.grid_columns_, np.ascontiguousarray(self.bounds_.T), self.n_intervals_)
        return Tree(mesh, self._corner_, self._levels_)

    def _names(self) -> Array | None:
        return getattr(self, "feature_names_in_", None)

    def _level(self, level: object) -> int:
        if not is_int(level) or not -self.n_levels_ <= level < self.n_levels_:
            raise ParameterError(
                f"level must be an integer from {-self.n_levels_} to {self.n_levels_ - 1}; "
                f"got {level!r}."
            )
        return int(level) % self.n_levels_

    def _ranges(self, where: Any) -> dict[int, tuple[float, float]]:
        if where is not None and not isinstance(where, Mapping):
            raise ParameterError(f"where must be a dict of (low, high) by column; got {where!r}.")
        if not where:
            return {}
        columns = column_numbers("where", list(where), self._names(), self.n_features_in_)
        return dict(zip(columns, map(_as_range, where.values()), strict=True))


def _as_range(ends: Any) -> tuple[float, float]:
    if np.iterable(ends) and len(pair := list(ends)) == 2:
        low: Any = -math.inf if pair[0] is None else pair[0]
        high: Any = math.inf if pair[1] is None else pair[1]
        if all(isinstance(end, numbers.Real) for end in (low, high)) and low <= high:
            return float(low), float(high)
    raise ParameterError(f"where must hold ranges (low, high) with low <= high; got {ends!r}.")


def _label(values: Array, mesh: Mesh, places: Array, labels: Array, n_threads: int) -> Array:
    # An absent cell has the number -1, which picks the appended label.
    table, labels = table_of(places), np.append(labels, np.int32(-1))
    result = np.empty(len(values), np.int32)
    for block in blocks(values):
        result[block] = labels.take(table.find(mesh.locate(values[block], n_threads), n_threads))
    return result
