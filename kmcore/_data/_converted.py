"""The form of `Dataset` for a query on rows that are in memory, but not as the engine reads them.

Arrays in Fortran order or of other number types, data frames, and rows under the cosine metric must
be copied first. A query reads each row once, so it converts one chunk at a time, which stays in the
cache. `open_query` makes this form. It answers queries alone, and cannot be fitted.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._data._chunked._dataset import ChunkedDataset
from kmcore._data._memory import MemoryDataset
from kmcore._data._output import deliver
from kmcore._data._slices import cut
from kmcore._data._units import exponent_of
from kmcore._input import as_data, as_weights, row_index
from kmcore._input._dense import is_read_in_place
from kmcore._input._frames import frame_type, is_arrow_table, is_frame
from kmcore._input._narrow import narrow_storage
from kmcore._input._rules import REAL_KINDS, kind_of
from kmcore._input._vectors import vector_column
from kmcore._memory import require_memory
from kmcore._metric_names import check_kmeans_metric

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data._chunk import T
    from kmcore._data._dataset import Predictor
    from kmcore._data._output import Output
    from kmcore._input import Data

# A chunk has so many values for each thread. It also has so many rows, and so many for each center,
# since a frame takes some time for each column of a chunk, and the engine for each center.
_VALUES_A_THREAD, _FEWEST_ROWS, _ROWS_A_CENTER = 2**18, 4096, 16


def is_worth_chunks(X: Any, metric: object, n_threads: int) -> bool:
    """Tell whether `X` is a table of numbers that needs a copy, and makes a few chunks at least."""
    if is_array := type(X) is np.ndarray:
        if X.size <= _VALUES_A_THREAD:  # Small queries should not wait for the other checks.
            return False
    elif not (is_frame(X, "pandas") or is_frame(X, "polars") or is_arrow_table(X)):
        return False
    if len(X.shape) != 2 or not X.shape[1] or X.shape[0] <= 2 * _chunk_rows(X.shape[1], n_threads):
        return False
    if not is_array:
        return vector_column(X, "X") is None and frame_type(X, "X").kind in REAL_KINDS
    is_scaled_copy = check_kmeans_metric(metric) == "cosine" and narrow_storage(X.dtype) is None
    return kind_of(X.dtype) in REAL_KINDS and (is_scaled_copy or not is_read_in_place(X))


def _chunk_rows(n_columns: int, n_threads: int) -> int:
    return max(_FEWEST_ROWS, n_threads * _VALUES_A_THREAD // n_columns)


class ConvertedDataset(ChunkedDataset):
    """Rows that `is_worth_chunks` accepts. Each chunk is a `MemoryDataset` of its own."""

    def __init__(self, X: Any, sample_weight: Any, metric: str, n_threads: int) -> None:
        self.inputs, self.metric, self.n_threads = (X, sample_weight), metric, n_threads
        first, n_rows = self._read(0, 1), X.shape[0]
        self.data = first._replace(values=X, shape=(n_rows, first.shape[1]))
        self._weights, self._n_clusters = None, 0
        if sample_weight is not None:
            self._weights = as_weights(sample_weight, n_rows, index=row_index(X))
        if self._weights is not None:
            self.weight_exponent = exponent_of(self._weights.max())

    def persist(self, n_clusters: int) -> Self:
        return self

    def reserve(self, n_clusters: int, holds_labels: bool = False) -> None:
        self._n_clusters = n_clusters

    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        found = (task(self._chunk(*span), *arguments) for span in self._spans())
        return functools.reduce(merge, found)

    def predict(self, predictor: Predictor, centers: NDArray[Any], *outputs: Output) -> list[Any]:
        n_rows, n_columns = self.data.shape
        for output in outputs:
            output.check(n_rows, len(centers), *self.inputs)
        width = sum(math.prod(output.shape) for output in outputs)
        if width >= n_columns:  # Joining the results would copy more than the rows take.
            return self._chunk(0, n_rows).predict(predictor, centers, *outputs)
        require_memory(self.data.dtype.itemsize * n_rows * width, f"A matrix of {n_rows} x {width}")
        self.reserve(len(centers))
        results = [np.empty((n_rows, *output.shape), output.dtype) for output in outputs]
        for start, stop in self._spans():
            found = predictor(self._chunk(start, stop), centers)
            for result, part in zip(results, found if len(results) > 1 else [found], strict=True):
                result[start:stop] = part
        return [deliver(each, output.out) for each, output in zip(results, outputs, strict=True)]

    def _largest_magnitude(self, enough: float) -> float:
        return max(self._read(*span).largest for span in self._spans())

    def _spans(self) -> list[tuple[int, int]]:
        """Return the first row and the end of each chunk. They are of about one length."""
        n_rows, n_columns = self.data.shape
        least = max(_chunk_rows(n_columns, self.n_threads), _ROWS_A_CENTER * self._n_clusters)
        return cut(0, n_rows, math.ceil(n_rows / max(1, n_rows // least)))

    def _chunk(self, start: int, stop: int) -> MemoryDataset:
        weights = None if self._weights is None else self._weights[start:stop]
        data = self._read(start, stop)
        return MemoryDataset(data, weights, self.metric, self.n_threads, self.weight_exponent)

    def _read(self, start: int, stop: int) -> Data:
        X = self.inputs[0]
        rows = (X.iloc if is_frame(X, "pandas") else X)[start:stop]
        return as_data(rows, self.n_threads, "X", start, keeps_narrow=True)
