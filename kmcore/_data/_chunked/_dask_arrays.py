"""Dask arrays as containers of rows: their sizes, their client, and slices computed on demand.

`DaskDataset` uses them for `X`, and `ChunkedDataset` for weights or labels that are Dask arrays.
In this module "chunk" means one of Dask's. Dask is imported only once the user has passed an array.
"""

from __future__ import annotations

import bisect
import itertools
import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data._chunked._waiting import compute
from kmcore._data._slices import Slices, check_slice, reading
from kmcore._input._lazy_arrays import is_dask_array

if TYPE_CHECKING:
    from numpy.typing import NDArray


def client_of(X: Any) -> Any:
    """Return the `distributed.Client` that would compute `X`, or None."""
    if not (is_dask_array(X) and "distributed" in sys.modules):
        return None
    from dask.base import get_scheduler
    from distributed import Client

    owner = getattr(get_scheduler(collections=[X]), "__self__", None)
    return owner if isinstance(owner, Client) else None


def with_whole_rows(X: Any) -> Any:
    """Return `X` with no row split between chunks."""
    if X.ndim == 2 and math.isnan(X.shape[1]):
        X = with_sizes(X)
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def with_sizes(X: Any, name: str = "X") -> Any:
    """Return `X` with known chunk sizes. Finding them computes it once."""
    if not (is_dask_array(X) and any(map(math.isnan, X.shape))):
        return X
    import dask

    # Once optimized, the graph of Dask 2025.1 gives wrong shapes for persisted chunks.
    chunks = X.to_delayed(optimize_graph=False).ravel()
    try:
        found = compute(client_of(X), [dask.delayed(np.shape)(chunk) for chunk in chunks])
    except Exception as error:
        raise OSError(f"Finding the sizes of the chunks of {name} failed. {error!r}") from error
    shapes = np.reshape(found, (*X.numblocks, X.ndim))
    along = (np.moveaxis(shapes[..., i], i, 0).reshape(n, -1) for i, n in enumerate(X.numblocks))
    return _with_chunks(X, tuple(tuple(sizes[:, 0].tolist()) for sizes in along))


def with_heights(X: Any, heights: tuple[int, ...]) -> Any:
    """Return `X` with these heights for its chunks, if it does not know them."""
    if not math.isnan(X.shape[0]):
        return X
    return _with_chunks(X, (heights, *X.chunks[1:]))


def _with_chunks(X: Any, chunks: tuple[tuple[int, ...], ...]) -> Any:
    return type(X)(X.dask, X.name, chunks, meta=X._meta)


def chunk_ends(X: Any) -> list[Any]:
    """Return 0 and the row at which each chunk ends."""
    return [0, *itertools.accumulate(X.chunks[0])]


def as_slices(container: Any, name: str, batch_rows: int) -> Slices:
    """Return any container of known shape as `Slices`."""
    if is_dask_array(container):
        return _ChunkSlices(container, name, batch_rows)
    return Slices(container, name)


class _ChunkSlices(Slices):
    """Computes a Dask array in batches of whole chunks, and holds the last batch."""

    def __init__(self, X: Any, name: str, batch_rows: int) -> None:
        super().__init__(X, name)
        self._ends, self._batch_rows = chunk_ends(X), batch_rows
        self._client = client_of(X)
        self._tasks = with_whole_rows(X).to_delayed().ravel()
        self._held: dict[int, NDArray[Any]] = {}

    def read(self, start: int, stop: int) -> NDArray[Any]:
        ends, parts = self._ends, []
        for chunk in range(bisect.bisect_right(ends, start) - 1, bisect.bisect_left(ends, stop)):
            if ends[chunk] < ends[chunk + 1]:
                if chunk not in self._held:
                    self._compute(chunk)
                parts.append(self._held[chunk][max(start - ends[chunk], 0) : stop - ends[chunk]])
        join = np.ma.concatenate if any(hasattr(part, "mask") for part in parts) else np.concatenate
        # A view would keep its whole chunk alive.
        return join(parts)

    def _compute(self, first: int) -> None:
        ends = self._ends
        last = max(first + 1, bisect.bisect_right(ends, ends[first] + self._batch_rows) - 1)
        self._held = {}
        with reading(self._name, ends[first], ends[last]):
            chunks = compute(self._client, self._tasks[first:last])
        for chunk, rows in enumerate(chunks, first):
            shape = ends[chunk + 1] - ends[chunk], *self.shape[1:]
            if shape[0]:
                self._held[chunk] = check_slice(rows, shape, self.dtype, self._name, ends[chunk])
