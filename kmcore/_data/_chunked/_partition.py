"""Partitions: the chunks that one thread of control visits in turn, and their caches.

A fit in one process has one partition, and a Dask cluster has one for each worker thread. Between
passes a partition keeps per-row state for its first chunks, and the rows themselves (*resident*
chunks) if there is still room. Runners own partitions, and tasks see a `PartitionChunk`.

A *container* holds consecutive rows, followed by any attached arrays of one value a row, such as
weights. It is the whole file in one process, and one Dask chunk on a cluster.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._data._chunked._budget import Budget, CachePlan
from kmcore._data._memory import MemoryDataset
from kmcore._data._units import engines_weights
from kmcore._input import Data, as_data
from kmcore._input._dense import from_array
from kmcore._input._weights import chunk_of_weights
from kmcore._mappings import check_files

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterator, Sequence

    from numpy.typing import NDArray

    from kmcore._data._chunk import T
    from kmcore._data._slices import Slices


class Span(NamedTuple):
    """The rows of a chunk, and which of its partition's containers holds them."""

    start: int
    stop: int
    container: int


class PassContext(NamedTuple):
    """What chunks must know of the whole. Every pass carries it, for any new partition."""

    n_clusters: int = 1
    needed: int = 0  # Bytes that are not the partition's to use.
    weights_at: int | None = None  # The place of the weights among a container's arrays.
    weight_exponent: int = 0
    has_zero_rows: bool = False
    value_range: tuple[float, float] | None = None  # Once every chunk has been checked.


class Partition:
    """Caches for some chunks. A copy, as Dask makes to move or spill one, starts empty.

    Attributes
    ----------
    shared : dict
        What the chunks' caches have in common, under their tag.
    """

    def __init__(self, spans: Sequence[Span], budget: Budget, n_threads: int) -> None:
        self.spans, self.budget, self.n_threads = spans, budget, n_threads
        self.chunk_rows = max(stop - start for start, stop, _ in spans)
        self.cache_plan = CachePlan(0, 0, 0)
        self.shared: dict[Hashable, Any] = {}
        self.caches: dict[int, tuple[Hashable, Any]] = {}
        self.resident: dict[int, MemoryDataset] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Partition, (self.spans, self.budget, self.n_threads)

    def chunks(
        self, containers: Sequence[Sequence[Slices]], context: PassContext
    ) -> Iterator[PartitionChunk]:
        """Return the chunks of one pass."""
        plan = self.budget.cache_plan(self.chunk_rows, context.needed, context.n_clusters)
        if plan != self.cache_plan:
            self.cache_plan, self.shared, self.caches = plan, {}, {}
        return self._visit(containers, context)

    def _visit(
        self, containers: Sequence[Sequence[Slices]], context: PassContext
    ) -> Iterator[PartitionChunk]:
        passed = 0
        for start, stop, container in self.spans:
            check_files()  # Resident rows are still their file's pages.
            passed += stop - start
            chunk = PartitionChunk(self, containers[container], context, start, stop, passed)
            if not chunk.is_resident:
                self.resident.pop(start, None)
            yield chunk
            chunk.close()


def map_reduce_chunks(
    partition: Partition,
    chunks: Iterator[PartitionChunk],
    task: Callable[..., T],
    merge: Callable[[T, T], T],
    *arguments: Any,
) -> T:
    """Return the merge of a task's results for the chunks of one partition."""
    return functools.reduce(merge, (task(chunk, *arguments) for chunk in chunks))


class PartitionChunk:
    """A `Chunk` during one pass. The first chunks of a partition get what room there is."""

    def __init__(
        self,
        partition: Partition,
        arrays: Sequence[Slices],
        context: PassContext,
        start: int,
        stop: int,
        passed: int,
    ) -> None:
        self._partition, self._arrays, self.context = partition, arrays, context
        self.first, self.n_rows, self.n_threads = start, stop - start, partition.n_threads
        self.has_cache = passed <= partition.cache_plan.cached_rows
        self.is_resident = passed <= partition.cache_plan.resident_rows
        self._source = partition.resident.get(start)

    def read(self) -> MemoryDataset:
        if self._source is None:
            self._source = self._load()
            if self.is_resident:
                self._partition.resident[self.first] = self._source
        if self.context.has_zero_rows and self._source.weights is None:
            self._source.weights = np.ones(self.n_rows)
        return self._source

    def read_weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        if self.context.has_zero_rows or self._source is not None:
            return self.read().read_weights(as_given)
        given = self._given_weights()
        if as_given or given is None:
            return given
        return engines_weights(given, self.context.weight_exponent)

    def column(self, place: int) -> NDArray[Any]:
        """Return this chunk's part of an array that was attached to the rows."""
        return self._arrays[place].read(self.first, self.first + self.n_rows)

    def keep(self, tag: Hashable, cached: Any) -> None:
        if self.has_cache:
            self._partition.caches[self.first] = tag, cached
        if tag not in self._partition.shared:
            self._partition.shared = {}

    def recall(self, tag: Hashable) -> Any:
        kept_tag, cached = self._partition.caches.get(self.first, (None, None))
        return cached if kept_tag == tag else None

    def close(self) -> None:
        """Let go of the rows, unless they are resident."""
        self._source, (rows, *others) = None, self._arrays
        is_in_use = self.is_resident and rows.is_by_rows and not self._partition.budget.is_converted
        for array in others if is_in_use else self._arrays:
            array.release(self.first, self.first + self.n_rows)

    def _given_weights(self) -> NDArray[np.float64] | None:
        if (place := self.context.weights_at) is None:
            return None
        return chunk_of_weights(self.column(place), self.n_rows, "sample_weight", self.first)

    def _load(self) -> MemoryDataset:
        rows, seen, metric = self.column(0), self.context.value_range, self._partition.budget.metric
        if seen is not None and self._arrays[0].is_array:
            values: Any
            values, dtype = from_array(rows, "X", self.first, self.n_threads)
            data = Data(values, dtype, values.shape, None, seen[1], seen[0])
        else:
            data = as_data(rows, self.n_threads, "X", self.first, keeps_narrow=True)
        exponent = self.context.weight_exponent
        source = MemoryDataset(data, self._given_weights(), metric, self.n_threads, exponent)
        # Exact totals have room for no values but those that were seen.
        if seen is not None and not (
            seen[0] <= source.data.smallest and source.data.largest <= seen[1]
        ):
            raise ValueError(
                f"Rows {self.first} to {self.first + self.n_rows - 1} of X changed during the "
                "fit. X must give the same values every time it is read."
            )
        return source
