"""The plane in which rows are drawn: two of their columns, or their first principal axes."""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._input import Csr, as_list
from kmcore._lloyd import group_means
from kmcore._native import engine
from kmcore._parameters import is_int
from kmcore._threads import thread_limit

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore.plot._groups import Groups

# Subspace iteration follows so many directions for so many rounds. Axes that it cannot tell apart
# by then have nearly equal variances, and make equally good pictures.
_DIRECTIONS, _ROUNDS = 8, 6

# It reads about so many values at a time.
_VALUES_AT_ONCE = 2**21


class Plane(NamedTuple):
    """An origin, and a direction and a title for each axis. One column has one direction."""

    origin: NDArray[np.float64]
    directions: NDArray[np.float64]
    titles: list[str]

    def place(self, values: NDArray[Any] | Csr) -> NDArray[np.float64]:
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
    mean, width = group_means(data, None, 1, None, threads), data.shape[1]
    total = engine.distances_to(engine.Rows(data.values), mean, None, threads).sum()
    images = engine.normals(0, width * _DIRECTIONS, threads).reshape(width, -1)
    for _ in range(1 if width <= _DIRECTIONS else _ROUNDS):
        basis = np.linalg.qr(images)[0]
        images = _scatter_times(groups, mean, basis) / (total or 1)
    shares, turns = np.linalg.eigh(basis.T @ images)
    directions = np.ascontiguousarray((basis @ turns).T[:-3:-1])
    directions *= np.sign(directions[[0, 1], np.abs(directions).argmax(axis=1)])[:, None]
    titles = [f"principal axis {n} ({abs(shares[-n]):.0%} of variance)" for n in (1, 2)]
    return Plane(mean[0], directions, titles)


def _scatter_times(groups: Groups, mean: NDArray[np.float64], basis: NDArray[Any]) -> Any:
    """Multiply by the rows' scatter matrix, without that matrix or a centered copy of the rows."""
    matrix = groups.matrix()
    if not isinstance(matrix, np.ndarray):
        scores = matrix @ basis - mean @ basis
        return matrix.T @ scores - mean.T * scores.sum(axis=0)
    step = 1 + _VALUES_AT_ONCE // matrix.shape[1]
    blocks = (matrix[first : first + step] - mean for first in range(0, len(matrix), step))
    return sum(block.T @ (block @ basis) for block in blocks)
