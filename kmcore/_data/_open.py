"""From what the user passed to a `Dataset`. Only this module chooses among the forms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data._chunked._dataset import ChunkedDataset
from kmcore._data._converted import ConvertedDataset, is_worth_chunks
from kmcore._data._dask._dataset import DaskDataset
from kmcore._data._memory import MemoryDataset
from kmcore._input._lazy_arrays import is_dask_array, is_lazy_array
from kmcore._input._rules import REAL_KINDS, kind_of
from kmcore._metric_names import check_kmeans_metric

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._chunked._budget import Limits
    from kmcore._data._dataset import Dataset


def open_dataset(X: Any, sample_weight: Any, metric: object, limits: Limits) -> Dataset:
    """Return the rows in the form that suits them. Rows outside memory are not read yet.

    A plain array is read in chunks only under a limit of the user's.
    """
    name = check_kmeans_metric(metric)
    if type(X) is np.ndarray:
        is_chunked = limits.memory is not None and kind_of(X.dtype) in REAL_KINDS
    else:
        is_chunked = isinstance(X, np.memmap) or is_lazy_array(X)
    if is_chunked:
        return _open_chunked(X, sample_weight, name, limits)
    return MemoryDataset.of(X, sample_weight, name, limits.n_threads)


def open_query(X: Any, sample_weight: Any, metric: object, limits: Limits) -> Dataset:
    """Do as `open_dataset` for a single pass, which needs no whole copy of rows in memory."""
    is_limited = limits.memory is not None and type(X) is np.ndarray
    if not is_limited and is_worth_chunks(X, metric, limits.n_threads):
        return ConvertedDataset(X, sample_weight, check_kmeans_metric(metric), limits.n_threads)
    return open_dataset(X, sample_weight, metric, limits)


def load_rows(X: Any, limits: Limits) -> Any:
    """Return `X` in memory, loading it if the limit allows. The system pages a memmap."""
    if is_lazy_array(X):
        return _open_chunked(X, None, "euclidean", limits).to_array()
    return np.asarray(X) if isinstance(X, np.memmap) else X


def prefer_array(X: Any, limits: Limits) -> Any:
    """Return a memmap as a plain array, which the system pages, unless the user set a limit."""
    return np.asarray(X) if isinstance(X, np.memmap) and limits.memory is None else X


def look_up(table: NDArray[Any], labels: Any) -> Any:
    """Return ``table[labels]`` for labels from `Dataset.predict`. It is lazy if they are."""
    if is_dask_array(labels):
        return labels.map_blocks(table.copy().take, meta=table[:0])
    return table[labels]


def _open_chunked(X: Any, sample_weight: Any, metric: str, limits: Limits) -> ChunkedDataset:
    form = DaskDataset if is_dask_array(X) else ChunkedDataset
    return form(X, sample_weight, metric, limits)
