"""The scatter plot under `plot.clusters` and `plot.constraints`.

Rows are projected on a plane: two of their columns, or their first principal axes, found by
subspace iteration. They are drawn as dots in their clusters' colors, or as a density image where
there are too many.
"""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._data import MemoryDataset, group_means
from kmcore._input import Csr, as_list
from kmcore._native import engine
from kmcore._parameters import is_int
from kmcore._threads import thread_limit
from kmcore.plot._style import NOISE_COLOR, PALETTE, PLAIN, size_in_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kmcore.plot._groups import Groups

# Subspace iteration follows so many directions for so many rounds. Axes that it cannot tell apart
# by then have nearly equal variances, and make equally good pictures.
_DIRECTIONS, _ROUNDS = 8, 6

# It reads about so many values at a time.
_VALUES_AT_ONCE = 2**21

# More dots than this hide each other, draw slowly and bloat a vector file.
_MOST_DOTS = 20_000

# The side of a cell of the image in points, and the opacity of a cell with one row.
_CELL, _FAINTEST = 1.25, 0.3

# The dots share this area, in square points, within these bounds for each.
_INK, _SMALLEST_DOT, _LARGEST_DOT = 12_000, 2, 24

_MARGIN = 0.04


class Plane(NamedTuple):
    """An origin, and a direction and a title for each axis. One column has one direction."""

    origin: Floats
    directions: Floats
    titles: list[str]

    def place(self, values: Array | Csr) -> Floats:
        """Return the coordinates of rows, one array an axis."""
        rows, threads = engine.Rows(values), thread_limit(None)
        return np.array(
            [engine.project(rows, self.origin, way, threads) for way in self.directions]
        )


def plane_for(groups: Groups, columns: Any) -> Plane:
    """Return the plane of the two `columns`, of all if there are no more, or the principal one."""
    width = groups.data.shape[1]
    if columns is None and width > 2:
        return _principal(groups)
    chosen = list(range(width)) if columns is None else _positions(groups, columns)
    directions = np.equal.outer(chosen, np.arange(width)).astype(np.float64)
    return Plane(np.zeros(width), directions, [groups.column_name(column) for column in chosen])


def _positions(groups: Groups, columns: Any) -> list[int]:
    given = [] if isinstance(columns, str) or not np.iterable(columns) else as_list(columns)
    if len(given) != 2:
        raise ValueError(f"columns must be two names or positions; got {reprlib.repr(columns)}.")
    names, width = groups.columns or [], groups.data.shape[1]
    for column in given:
        if not (column in names or (is_int(column) and 0 <= column < width)):
            raise ValueError(
                f"columns holds {column!r}, which is neither the name of a column of X nor a "
                f"position from 0 to {width - 1}."
            )
    return [names.index(column) if column in names else int(column) for column in given]


def _principal(groups: Groups) -> Plane:
    data, threads = groups.data, thread_limit(None)
    mean, width = group_means(MemoryDataset(data, None, "euclidean", threads)), data.shape[1]
    total = engine.distances_to(engine.Rows(data.values), mean, None, threads).sum()
    images = engine.normals(0, width * _DIRECTIONS, threads).reshape(width, -1)
    for _ in range(1 if width <= _DIRECTIONS else _ROUNDS):
        basis = np.linalg.qr(images)[0]
        images = _scatter_times(data.values, mean, basis) / (total or 1)
    shares, turns = np.linalg.eigh(basis.T @ images)
    directions = np.ascontiguousarray((basis @ turns).T[:-3:-1])
    directions *= np.sign(directions[[0, 1], np.abs(directions).argmax(axis=1)])[:, None]
    titles = [f"principal axis {n} ({abs(shares[-n]):.0%} of variance)" for n in (1, 2)]
    return Plane(mean[0], directions, titles)


def _scatter_times(matrix: Array | Csr, mean: Floats, basis: Array) -> Any:
    """Multiply by the rows' scatter matrix, without that matrix or a centered copy of the rows."""
    if isinstance(matrix, Csr):
        sparse = matrix.to_scipy()
        scores = sparse @ basis - mean @ basis
        return sparse.T @ scores - mean.T * scores.sum(axis=0)
    step = 1 + _VALUES_AT_ONCE // matrix.shape[1]
    batches = (matrix[first : first + step] - mean for first in range(0, len(matrix), step))
    return sum(batch.T @ (batch @ basis) for batch in batches)


class Scatter(NamedTuple):
    """The coordinates of rows and of the clusters' means, and each cluster's color."""

    points: Floats
    means: Floats
    colors: Floats


def draw_scatter(ax: Axes, groups: Groups, plane: Plane, opacity: float = 1) -> Scatter:
    """Draw every row, and title the axes. A single column is drawn against the row's number."""
    points, titles, codes = plane.place(groups.data.values), plane.titles, groups.labels.codes
    if len(points) == 1:
        points, titles = np.vstack((points, np.arange(len(codes)))), [*titles, "row"]
    means = np.array([np.bincount(codes + 1, axis)[1:] for axis in points]) / groups.sizes()
    low, high = points.min(axis=1), points.max(axis=1)
    spans = np.where(high > low, high - low, np.maximum(1, np.abs(low)))
    colors = _colors(means.T / spans)
    inks = np.vstack((colors, NOISE_COLOR))  # Noise, at -1, takes the last.
    if len(codes) <= _MOST_DOTS:
        # In the order of the rows, the last cluster of a sorted table would cover the others.
        order = np.lexsort((np.random.default_rng(0).random(len(codes)), codes >= 0))
        area = np.clip(_INK / len(codes), _SMALLEST_DOT, _LARGEST_DOT)
        x, y = points[:, order]
        ax.scatter(x, y, s=area, c=inks[codes[order]], linewidths=0, alpha=opacity)
    else:
        _draw_image(ax, points, inks, codes, low - _MARGIN * spans, high + _MARGIN * spans, opacity)
    ax.set_xlabel(titles[0], **PLAIN)
    ax.set_ylabel(titles[1], **PLAIN)
    return Scatter(points, means, colors)


def _draw_image(
    ax: Axes, points: Floats, inks: Floats, codes: Int32s, low: Floats, high: Floats, opacity: float
) -> None:
    """Give each cell its rows' mean color, more opaque the more they are. One row still shows."""
    shape = np.maximum(1, size_in_points(ax) / _CELL).astype(np.intp)
    x, y = ((points.T - low) / (high - low) * shape).astype(np.intp).clip(0, shape - 1).T
    cells, size = y * shape[0] + x, int(shape.prod())
    counts = np.bincount(cells, minlength=size)
    image = np.empty((size, 4))
    for channel, ink in enumerate(inks.T):
        image[:, channel] = np.bincount(cells, ink[codes], size) / counts.clip(1)
    depth = np.log(counts.clip(1)) / np.log(max(2, np.quantile(counts[counts > 0], 0.95)))
    image[:, 3] = opacity * (counts > 0) * (_FAINTEST + (1 - _FAINTEST) * depth.clip(max=1))
    picture = image.clip(0, 1).reshape(shape[1], shape[0], 4)
    extent = low[0], high[0], low[1], high[1]
    ax.imshow(picture, origin="lower", extent=extent, aspect="auto", interpolation="nearest")


def _colors(places: Array) -> Floats:
    """Once the palette is used up, give each cluster the color whose nearest use is farthest."""
    chosen = np.arange(len(places))
    for cluster in range(len(PALETTE), len(places)):
        gaps = np.full(len(PALETTE), np.inf)
        np.minimum.at(gaps, chosen[:cluster], np.hypot(*(places[:cluster] - places[cluster]).T))
        chosen[cluster] = gaps.argmax()
    return np.asarray(PALETTE[chosen])
