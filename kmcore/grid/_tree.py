"""STING's tree of occupied cells, and the query that descends it (Wang, Yang and Muntz 1997).

Each level halves the cells of the one above along every axis, as a quadtree does. STING keeps the
tree, and CLIQUE builds one for its defaults in a few columns.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._errors import ParameterError
from kmcore._estimator import Stored
from kmcore._native import engine
from kmcore._numerics import descending_ranks
from kmcore.grid._mesh import Mesh, blocks, require_room, table_of, weighted_blocks

# A cell has 3^d - 1 neighbors with its corners, and each is looked up: 6,560 at this many axes.
MAX_DIAGONAL_AXES = 8
_SMALLER = "Lower n_intervals, put fewer columns in grid_columns, or use CLIQUE."


@dataclass(frozen=True)
class Cells(Stored):
    """Occupied cells of one level of a `kmcore.STING` tree.

    Attributes
    ----------
    lower, upper : ndarray, shape (n_cells, n_grid_columns)
        The corners.
    count : ndarray, shape (n_cells,)
        The rows in each cell, or their total weight.
    mean, variance, minimum, maximum : ndarray, shape (n_cells, n_features)
        Of those rows, for every column. The variance divides by the count.
    """

    lower: Array
    upper: Array
    count: Array
    mean: Array
    variance: Array
    minimum: Array
    maximum: Array


@dataclass(frozen=True)
class Regions(Stored):
    """The answer to a query: connected regions of cells, the heaviest first.

    Attributes
    ----------
    cells : Cells
        The cells of all regions.
    labels : ndarray of int32, shape (n_cells,)
        The region of each.
    summary : Cells
        One entry a region: its bounding box and its statistics.
    level : int
        The level of the cells.
    n_visited : int
        The cells that the query looked at, on all levels.
    """

    cells: Cells
    labels: Array
    summary: Cells
    level: int
    n_visited: int

    def __len__(self) -> int:
        return len(self.summary.count)


class Level(NamedTuple):
    """The cells of one size. Cell i has ``children[starts[i]:starts[i + 1]]`` on the next level."""

    places: Array  # (cells, axes), in cells of this size from the root's corner
    summaries: Array  # (cells, 1 + 4 columns), as in methods/grid/sting.h
    starts: Array
    children: Array


class Condition(NamedTuple):
    """What a query asks of a cell."""

    min_count: float
    ranges: dict[int, tuple[float, float]]
    match: str

    def could_hold(self, summaries: Array) -> Array:
        """Tell for each cell whether it or a descendant might qualify.

        A descendant weighs no more, and its mean and extremes lie between these extremes.
        """
        return self._test(summaries, "overlap")

    def holds(self, summaries: Array) -> Array:
        """Tell for each cell whether it qualifies."""
        return self._test(summaries, self.match)

    def _test(self, summaries: Array, match: str) -> Array:
        count, mean, _, least, most = unpack(summaries)
        above, below = {"mean": (mean, mean), "all": (least, most), "overlap": (most, least)}[match]
        passed = count >= self.min_count
        for column, (low, high) in self.ranges.items():
            passed &= (above[:, column] >= low) & (below[:, column] <= high)
        return passed


class Tree(NamedTuple):
    """Levels from the root to the leaves, which are cells of `mesh`."""

    mesh: Mesh
    corner: Array  # the root's first leaf, as a place in the mesh
    levels: list[Level]

    def cells(self, level: int, chosen: Array) -> Cells:
        """Return copies of some cells of a level."""
        places, side = self.levels[level].places[chosen], 1 << (len(self.levels) - 1 - level)
        lower, upper = (self.mesh.edges(self.corner + (places + end) * side) for end in (0, 1))
        return Cells(lower, upper, *unpack(self.levels[level].summaries[chosen]))

    def descend(self, condition: Condition, level: int) -> tuple[Array, int]:
        """Return the cells of `level` that qualify, ascending, and how many were looked at."""
        cells, n_visited = np.zeros(1, np.int64), 1
        for _, summaries, starts, children in self.levels[:level]:
            cells = cells[condition.could_hold(summaries[cells])]
            sizes = starts[cells + 1] - starts[cells]
            shifts = np.repeat(starts[cells] - (np.cumsum(sizes) - sizes), sizes)
            cells = children[shifts + np.arange(len(shifts))]
            n_visited += len(cells)
        return np.sort(cells[condition.holds(self.levels[level].summaries[cells])]), n_visited

    def connect(
        self, level: int, cells: Array, steps: Array, min_size: float
    ) -> tuple[Array, Array]:
        """Return the cells in regions that weigh `min_size`, and those regions, heaviest first."""
        regions = table_of(self.levels[level].places[cells]).connect(steps)
        sizes = np.bincount(regions, self.levels[level].summaries[cells, 0])
        ranks = descending_ranks(sizes).astype(np.int32)
        kept = sizes[regions] >= min_size
        return cells[kept], ranks[regions[kept]]

    def describe(self, level: int, chosen: Array, labels: Array, n_visited: int) -> Regions:
        """Return the regions that these cells form."""
        cells, count = self.cells(level, chosen), int(labels.max(initial=-1)) + 1
        lower, upper = (np.full((count, len(self.corner)), end) for end in (np.inf, -np.inf))
        np.minimum.at(lower, labels, cells.lower)
        np.maximum.at(upper, labels, cells.upper)
        totals = _merged(self.levels[level].summaries[chosen], labels, count)
        return Regions(cells, labels, Cells(lower, upper, *unpack(totals)), level, n_visited)


def unpack(summaries: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Return the counts, means, variances, minima and maxima."""
    mean, variance, least, most = np.split(summaries[:, 1:], 4, axis=1)
    return summaries[:, 0], mean, variance, least, most


def neighbor_steps(n_axes: int, diagonal: bool) -> Array:
    """Return the steps from a cell to its neighbors, one of each opposite pair."""
    if not diagonal:
        require_room(8 * n_axes**2, f"A grid of {n_axes:,} columns", _SMALLER)
        return np.eye(n_axes, dtype=np.int64)
    if n_axes > MAX_DIAGONAL_AXES:
        raise ParameterError(
            f"diagonal=True needs 3**{n_axes} - 1 neighbors for each cell, and takes at most "
            f"{MAX_DIAGONAL_AXES} columns. Set diagonal=False, or put fewer in grid_columns."
        )
    return np.array(list(itertools.product((1, 0, -1), repeat=n_axes))[: 3**n_axes // 2], np.int64)


def grow(
    mesh: Mesh,
    before: Tree | None,
    values: Array,
    weights: Array | None,
    n_threads: int,
    *,
    clip: bool = False,
) -> Tree:
    """Return the tree of these rows and those of `before`, which stays as it is.

    A row beyond the farthest leaf that can be numbered is refused, or with `clip` put in that leaf.
    """
    if before is None:
        places = np.empty((0, len(mesh.columns)), np.int64)
        summaries = np.empty((0, 1 + 4 * values.shape[1]))
    else:
        places, summaries = before.levels[-1].places + before.corner, before.levels[-1].summaries
    table = table_of(places)
    for rows, row_weights in weighted_blocks(values, weights):
        places = mesh.locate(rows, n_threads)
        if not clip and max(places.max(), -places.min()) >= engine.FARTHEST_PLACE:
            raise ValueError(
                f"X has a row more than {engine.FARTHEST_PLACE:.1e} cells away from the grid. "
                "Drop it, or start again with bounds that take it in."
            )
        # The table starts full, so the first block already works on a copy of the summaries.
        count = len(table.places())
        if count + len(rows) > table.capacity:
            capacity = count + max(count, 2 * len(rows))
            _require_cells(capacity + count, places, summaries)
            table, old = table_of(table.places(), capacity), summaries
            summaries = np.zeros((capacity, old.shape[1]))
            summaries[:count] = old[:count]
        engine.summarize_rows(engine.Rows(rows), row_weights, table.add(places), summaries)
    return _build(mesh, table.places(), summaries[: len(table.places())].copy())


def _build(mesh: Mesh, places: Array, summaries: Array) -> Tree:
    """Merge the leaves upward, two cells an axis at a time, until one holds them all."""
    # The corner moves by whole trees of the mesh, so that growth regroups no cell below those.
    side = 1 << (mesh.n_intervals - 1).bit_length()
    corner = places.min(axis=0) // side * side
    none = np.empty(0, np.int64)
    levels = [Level(places - corner, summaries, none, none)]
    while levels[-1].places.any():
        places, summaries = levels[-1][:2]
        _require_cells(sum(len(level.places) for level in levels) + len(places), places, summaries)
        table = engine.CellTable(places.shape[1], len(places))
        parents = np.concatenate([table.add(places[block] >> 1) for block in blocks(places)])
        sizes = np.bincount(parents)
        starts, children = np.append(0, np.cumsum(sizes)), np.argsort(parents, kind="stable")
        merged = _merged(summaries, parents, len(sizes))
        levels.append(Level(table.places().copy(), merged, starts, children))
    return Tree(mesh, corner, levels[::-1])


def _merged(parts: Array, groups: Array, count: int) -> Array:
    totals = np.zeros((count, parts.shape[1]))
    for block in blocks(parts):
        engine.merge_summaries(parts[block], groups[block], totals)
    return totals


def _require_cells(count: int, places: Array, summaries: Array) -> None:
    # A cell also has slots in a table, a parent and a range of children: about four words.
    n_bytes = 8 * count * (places.shape[1] + summaries.shape[1] + 4)
    require_room(n_bytes, f"Room for {count:,} cells in {places.shape[1]} dimensions", _SMALLER)
