"""``KMeans(missing="ignore")``: distances and means over the cells that are present.

The objective is the sum of squared differences in the present cells. Lloyd's algorithm lowers it if
each mean leaves out the blanks, which is the loop of k-prototypes on a table without categories.
The seedings and searches need whole rows, so they run on a copy whose blanks are filled in.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s, Mask
from kmcore._data import MemoryDataset
from kmcore._distances import least_in_rows
from kmcore._input import Data, Table, as_data, column_labels, column_names, scale_weights
from kmcore._input._blanks import dense_with_blanks
from kmcore._lloyd._prototypes import (
    Prototypes,
    Rows,
    Run,
    Weights,
    alternate,
    distances_to_each,
    pack,
)
from kmcore._memory import require_memory
from kmcore._progress import progress

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore._lloyd import Settings

# The search fills the blanks and fits again at most so often, while that saves this share.
_MOST_ROUNDS, _LEAST_GAIN = 5, 1e-3


class Incomplete(NamedTuple):
    """Dense rows with zeros in their blanks, and the mask of those."""

    data: Data
    is_blank: Mask

    def table(self, rows: Any = slice(None)) -> Table:
        """Return some rows with NaN in their blanks, as the loop of k-prototypes reads them."""
        # A blank is 0 / 0. Arithmetic is several times faster than a choice by an irregular mask.
        with np.errstate(invalid="ignore", under="ignore"):
            values, is_present = np.asarray(self.data.values)[rows], ~self.is_blank[rows]
            numbers = np.divide(values, is_present, dtype=np.float64, order="C")
        codes = np.empty((len(numbers), 0), np.int32)
        return Table(codes, numbers, np.zeros(numbers.shape[1], bool), [])

    def filled(self, fills: Array, n_threads: int) -> Data:
        """Return the rows with the values of `fills`, which has their shape, in their blanks."""
        values = np.asarray(self.data.values) + fills * self.is_blank
        return as_data(values, n_threads)._replace(names=self.data.names, labels=self.data.labels)


def read_incomplete(X: Any, n_threads: int) -> Incomplete | None:
    """Check rows that may have blanks. Return None for whole, sparse or chunked rows."""
    if (converted := dense_with_blanks(X, n_threads)) is None:
        return None
    values, dtype = converted
    if not (is_blank := np.isnan(values)).any():
        return None
    require_memory(9 * values.size, "A copy of X without its blanks")
    data = as_data(np.where(is_blank, 0, values), n_threads)
    return Incomplete(
        data._replace(dtype=dtype, names=column_names(X), labels=column_labels(X)), is_blank
    )


def fit_incomplete(
    rows: Incomplete,
    sample_weight: Floats | None,
    settings: Settings,
    centers_of: Callable[[Data, int], Floats],
    n_restarts: int | None,
    n_threads: int,
) -> Run:
    """Run Lloyd's algorithm from the centers that ``centers_of(filled_rows, round)`` gives.

    Blanks first hold their column's mean, which piles rows up between the clusters. So a search,
    for which `n_restarts` is None, fills each from its row's center and starts again.
    """
    n_rows, width = rows.data.shape
    require_memory(32 * n_rows * width, "The copies of X for a fit with blanks")
    weights, exponent = scale_weights(sample_weight, n_rows)
    counts = (weights > 0) & ~rows.is_blank.all(axis=1)
    if (is_empty := rows.is_blank[counts].all(axis=0)).any():
        column = int(is_empty.argmax())
        name = column if rows.data.labels is None else rows.data.labels[column]
        raise ValueError(f"Column {name!r} of X is blank in every row that has a weight. Drop it.")
    table = rows.table()
    present = Rows(table, Weights(weights * counts, exponent), 1.0, False, n_threads)
    threshold = settings.tol * math.fsum(present.spreads**2) / width
    fills, runs = np.tile(present.column_means.astype(rows.data.dtype), (n_rows, 1)), []
    for round_ in range(n_restarts or _MOST_ROUNDS):
        centers = np.array(centers_of(rows.filled(fills, n_threads), round_), np.float64)
        with progress(settings.max_iter, "k-means with blanks", settings.verbose) as bar:
            runs.append(alternate(present, _prototypes(centers), settings.max_iter, bar, threshold))
        if n_restarts:
            continue
        if round_ and runs[-1].costs[-1] >= (1 - _LEAST_GAIN) * runs[-2].costs[-1]:
            break
        fills[counts] = centers.astype(fills.dtype)[runs[-1].labels]
    return min(runs, key=lambda run: run.costs[-1])


class IncompleteQuery:
    """Rows with blanks against centers.

    Whole rows take the dense formula, so that no answer depends on the other rows of a call. A row
    with no cell has the label -1, and NaN for its distances.
    """

    def __init__(self, rows: Incomplete, centers: Floats, n_threads: int) -> None:
        self._rows, self._centers, self._n_threads = rows, centers, n_threads
        counts = np.count_nonzero(rows.is_blank, axis=1)
        self._whole = np.flatnonzero(counts == 0)
        self._partial = np.flatnonzero((counts > 0) & (counts < rows.data.shape[1]))

    def nearest(self, count: int) -> tuple[Int32s, Floats]:
        """Return each row's nearest centers, and its squared distances to them."""
        shape, partial = (self._rows.data.shape[0], count), self._partial
        require_memory(12 * math.prod(shape), f"Listing {count} centers for each row")
        labels, squares = np.full(shape, -1, np.int32), np.full(shape, np.nan)
        if len(self._whole):
            labels[self._whole], squares[self._whole] = self._dataset().nearest(
                self._centers, count
            )
        if len(partial) and count == 1:
            packed = pack(self._rows.table(partial), 1.0, None, self._n_threads)
            labels[partial, 0], squares[partial, 0] = packed.assign(*_prototypes(self._centers))
        elif len(partial):
            labels[partial], squares[partial] = least_in_rows(
                lambda start, stop: self._squares(partial[start:stop]),
                len(partial),
                len(self._centers),
                count,
            )
        return labels, squares

    def distance_matrix(self) -> Array:
        """Return the distances, not squared, in the rows' float type."""
        data, k = self._rows.data, len(self._centers)
        require_memory(24 * data.shape[0] * k, f"A matrix of {data.shape[0]} x {k}")
        matrix = np.full((data.shape[0], k), np.nan, data.dtype)
        if len(self._whole):
            matrix[self._whole] = self._dataset().distance_matrix(self._centers)
        if len(self._partial):
            with np.errstate(over="ignore", under="ignore"):
                matrix[self._partial] = np.sqrt(self._squares(self._partial))
        return matrix

    def _dataset(self) -> MemoryDataset:
        values = np.asarray(self._rows.data.values)[self._whole]
        data = self._rows.data._replace(values=values, shape=values.shape)
        return MemoryDataset(data, None, "euclidean", self._n_threads)

    def _squares(self, rows: Int64s) -> Floats:
        packed = pack(self._rows.table(rows), 1.0, None, self._n_threads)
        return distances_to_each(packed, _prototypes(self._centers))


def inertia_of(squares: Floats, sample_weight: Floats | None) -> float:
    """Return the weighted sum of squared distances, to which a blank row adds nothing."""
    weights = Weights(*scale_weights(sample_weight, len(squares)))
    return weights.unscale(weights.total(np.nan_to_num(squares)))


def _prototypes(centers: Floats) -> Prototypes:
    return Prototypes(np.empty((len(centers), 0), np.int32), np.require(centers, float, ["C", "W"]))
