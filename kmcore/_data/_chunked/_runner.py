"""Runners, which own the partitions of a `ChunkedDataset` and run each pass over them.

`LocalRunner` works in this process. The runner for a Dask cluster is in `kmcore._data._dask`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from kmcore._data._chunked._dask_arrays import as_slices
from kmcore._data._chunked._partition import Partition, Span
from kmcore._data._slices import cut

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from kmcore._data._chunk import T
    from kmcore._data._chunked._budget import Budget
    from kmcore._data._chunked._partition import PartitionChunk, PassContext
    from kmcore._data._slices import Slices


class Runner(Protocol):
    """Owns the partitions that hold all rows between them.

    Attributes
    ----------
    budget : Budget
        The memory budget of the partition that has the least memory.
    is_local : bool
        Whether the partitions share the caller's memory.
    """

    budget: Budget
    chunk_rows: int
    is_local: bool

    def attach(self, values: Any, name: str) -> int:
        """Add an array of one value a row, and return its place for `PartitionChunk.column`."""

    def run(
        self,
        context: PassContext,
        job: Callable[..., T],
        merge: Callable[[T, T], T],
        *arguments: Any,
    ) -> T:
        """Return the merge of ``job(partition, chunks, *arguments)`` over the partitions."""


class LocalRunner:
    """One partition in this process. The engine's threads share each chunk."""

    is_local = True

    def __init__(self, rows: Slices, budget: Budget, n_threads: int) -> None:
        self.budget, self.chunk_rows = budget, budget.chunk_rows(rows.storage_rows)
        spans = [Span(start, stop, 0) for start, stop in cut(0, budget.n_rows, self.chunk_rows)]
        self._partition, self._arrays = Partition(spans, budget, n_threads), [rows]

    def attach(self, values: Any, name: str) -> int:
        self._arrays.append(as_slices(values, name, self.chunk_rows))
        return len(self._arrays) - 1

    def run(
        self,
        context: PassContext,
        job: Callable[..., T],
        merge: Callable[[T, T], T],
        *arguments: Any,
    ) -> T:
        return job(self._partition, self.chunks(context), *arguments)

    def chunks(self, context: PassContext) -> Iterator[PartitionChunk]:
        """Return the chunks of one pass, in order."""
        return self._partition.chunks([self._arrays], context)
