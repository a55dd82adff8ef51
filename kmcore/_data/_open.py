"""From what the user passed to a stream, or to an array if that is no trouble."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data._chunked._budget import Budget, Limits
from kmcore._data._chunked._dask import as_slices, client_of, with_sizes
from kmcore._data._chunked._dataset import ChunkedDataset
from kmcore._data._chunked._runner import LocalRunner
from kmcore._data._chunked._slices import MAPPED_AROUND, check_rows, cut
from kmcore._data._distributed._runner import ClusterRunner
from kmcore._input._dense import check_unmasked
from kmcore._input._lazy_arrays import is_dask_array, is_lazy_array
from kmcore._input._rules import REAL_KINDS
from kmcore._memory import format_bytes

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._chunked._slices import Slices


def reads_in_blocks(X: Any, limit: object) -> bool:
    """Tell whether `X` is read in blocks. A plain array is only under a limit of the user's."""
    if type(X) is np.ndarray:
        return limit is not None and X.dtype.kind in REAL_KINDS
    return isinstance(X, np.memmap) or is_lazy_array(X)


def open_rows(
    X: Any, sample_weight: Any, metric: str, limits: Limits, n_clusters: int
) -> ChunkedDataset | NDArray[Any]:
    """Return `X` as a stream, or as an array if a whole fit on that stays within the limit."""
    if (client := client_of(X)) is not None:
        check_rows(X)
        cluster = ClusterRunner(client, X, metric, limits)
        return ChunkedDataset(X, cluster, cluster.X.shape, sample_weight, limits.n_threads)
    rows, budget = local_rows(X, limits.memory, metric)
    needed = budget.array_bytes(budget.n_rows) + budget.center_bytes(n_clusters)
    if needed + budget.reader_bytes <= budget.limit:
        is_ready = rows.is_array and (not rows.is_scattered or X.flags.f_contiguous)
        return X if is_ready else _load(rows, budget.block_rows(rows.chunk_rows))
    runner, shape = LocalRunner(rows, budget, limits.n_threads), (budget.n_rows, budget.n_columns)
    return ChunkedDataset(X, runner, shape, sample_weight, limits.n_threads)


def local_rows(X: Any, limit: int | None, metric: str) -> tuple[Slices, Budget]:
    """Return checked slices of `X` for this process to read, and their budget."""
    check_rows(X := with_sizes(X))
    budget = Budget.of(limit, X, metric)
    if is_dask_array(X):
        # A batch of chunks, and what Dask holds while it makes them.
        batch_rows = max(budget.block_rows() * 2, *X.chunks[0])
        budget = budget.beside_reader(2 * batch_rows * budget.n_columns * budget.dtype.itemsize)
    elif isinstance(X, np.memmap):
        budget = budget.beside_reader(min(2 * MAPPED_AROUND, X.nbytes))
    return as_slices(X, "X", 2 * budget.block_rows()), budget


def load_rows(X: Any, limits: Limits) -> NDArray[Any]:
    """Return all rows of a stream, if there is room for a fit on them."""
    rows, budget = local_rows(X, limits.memory, "euclidean")
    if (needed := budget.array_bytes(budget.n_rows) + budget.reader_bytes) > budget.limit:
        raise MemoryError(
            f"X as one batch needs {format_bytes(needed)}, but memory_limit allows "
            f"{format_bytes(budget.limit)}. Pass it in slices, or to fit, which reads in blocks."
        )
    return _load(rows, budget.block_rows(rows.chunk_rows))


def _load(rows: Slices, block_rows: int) -> NDArray[Any]:
    array = np.empty(rows.shape, rows.dtype)
    for start, stop in cut(0, len(array), block_rows):
        block = rows.read(start, stop)
        check_unmasked(block, "X", start)
        array[start:stop] = block
    return array
