"""Latitudes and longitudes as unit vectors, wherever the rows live.

Rows in a file or in Dask stay there, and each chunk is converted when it is read.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._haversine import unit_vectors
from kmcore._input import Data, as_data
from kmcore._input._lazy_arrays import is_dask_array, is_lazy_array


def as_unit_vectors(X: Any, n_threads: int, in_chunks: bool) -> tuple[Any, Data]:
    """Return rows of three columns for these places, and the columns that the places have.

    With `in_chunks`, an array in memory is converted by chunks too.
    """
    if not (is_lazy_array(X) or (in_chunks and isinstance(X, np.ndarray))) or len(X.shape) != 2:
        data = as_data(X, n_threads)
        return unit_vectors(data.values), data
    columns = as_data(np.zeros((1, X.shape[1])), 1)
    unit_vectors(columns.values)  # This checks their number.
    if not is_dask_array(X):
        return _UnitVectors(X), columns
    X = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
    return X.map_blocks(_convert, chunks=(X.chunks[0], (3,)), meta=np.empty((0, 3))), columns


class _UnitVectors:
    """An array that is read by slices of rows."""

    dtype = np.dtype(np.float64)

    def __init__(self, places: Any) -> None:
        self._places, self.shape = places, (places.shape[0], 3)

    def __getitem__(self, rows: slice) -> Floats:
        return _convert(self._places[rows], rows.start or 0)


def _convert(places: Any, first_row: int = 0) -> Floats:
    if len(places) == 0:
        return np.empty((0, 3))
    return unit_vectors(as_data(places, 1, first_row=first_row).values, first_row=first_row)
