"""Blocks that one party works through in turn, and all that they keep between passes."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._data._chunked._budget import Budget, Shares
from kmcore._data._memory import MemoryDataset
from kmcore._data._units import engines_weights
from kmcore._input import Data, as_data
from kmcore._input._dense import from_array
from kmcore._input._weights import block_of_weights
from kmcore._mappings import check_files

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterator, Sequence

    from numpy.typing import NDArray

    from kmcore._data._chunk import T
    from kmcore._data._slices import Slices


class Span(NamedTuple):
    """The rows of a block, and which of a partition's chunks holds them."""

    start: int
    stop: int
    chunk: int


class Terms(NamedTuple):
    """What blocks must know of the whole. It goes with every pass, so a new partition knows it too."""

    n_clusters: int = 1
    needed: int = 0  # Bytes that are not the partition's to use.
    weights_at: int | None = None  # The place of the weights among a chunk's arrays.
    weight_exponent: int = 0
    has_zero_rows: bool = False
    value_range: tuple[float, float] | None = None  # Once every block has been checked.


class Partition:
    """Caches for some blocks. A copy, as Dask makes to move or spill one, starts empty.

    Attributes
    ----------
    shared : dict
        What the blocks' memos have in common, under their tag.
    """

    def __init__(self, spans: Sequence[Span], budget: Budget, n_threads: int) -> None:
        self.spans, self.budget, self.n_threads = spans, budget, n_threads
        self.block_rows = max(stop - start for start, stop, _ in spans)
        self.shares = Shares(0, 0, 0)
        self.shared: dict[Hashable, Any] = {}
        self.memos: dict[int, tuple[Hashable, Any]] = {}
        self.sources: dict[int, MemoryDataset] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Partition, (self.spans, self.budget, self.n_threads)

    def blocks(self, chunks: Sequence[Sequence[Slices]], terms: Terms) -> Iterator[PartitionChunk]:
        """Return the blocks of one pass. Each chunk is its rows, then arrays of a value a row."""
        shares = self.budget.shares(self.block_rows, terms.needed, terms.n_clusters)
        if shares != self.shares:
            self.shares, self.shared, self.memos = shares, {}, {}
        return self._visit(chunks, terms)

    def _visit(self, chunks: Sequence[Sequence[Slices]], terms: Terms) -> Iterator[PartitionChunk]:
        passed = 0
        for start, stop, chunk in self.spans:
            check_files()  # Rows that last are still their file's pages.
            passed += stop - start
            block = PartitionChunk(self, chunks[chunk], terms, start, stop, passed)
            if not block.is_lasting:
                self.sources.pop(start, None)
            yield block
            block.close()


def fold_blocks(
    partition: Partition,
    blocks: Iterator[PartitionChunk],
    task: Callable[..., T],
    merge: Callable[[T, T], T],
    *arguments: Any,
) -> T:
    """Return the merge of a task's answers for the blocks of one partition."""
    return functools.reduce(merge, (task(block, *arguments) for block in blocks))


class PartitionChunk:
    """A `Chunk` during one pass. The first blocks of a partition get what room there is."""

    def __init__(
        self,
        partition: Partition,
        arrays: Sequence[Slices],
        terms: Terms,
        start: int,
        stop: int,
        passed: int,
    ) -> None:
        self._partition, self._arrays, self.terms = partition, arrays, terms
        self.first, self.n_rows, self.n_threads = start, stop - start, partition.n_threads
        self.remembers = passed <= partition.shares.remembered
        self.is_lasting = passed <= partition.shares.lasting
        self._source = partition.sources.get(start)

    def read(self) -> MemoryDataset:
        if self._source is None:
            self._source = self._load()
            if self.is_lasting:
                self._partition.sources[self.first] = self._source
        if self.terms.has_zero_rows and self._source.weights is None:
            self._source.weights = np.ones(self.n_rows)
        return self._source

    def read_weights(self, as_given: bool = False) -> NDArray[np.float64] | None:
        if self.terms.has_zero_rows or self._source is not None:
            return self.read().read_weights(as_given)
        given = self._given_weights()
        if as_given or given is None:
            return given
        return engines_weights(given, self.terms.weight_exponent)

    def column(self, place: int) -> NDArray[Any]:
        """Return this block's part of an array that was attached to the rows."""
        return self._arrays[place].read(self.first, self.first + self.n_rows)

    def keep(self, tag: Hashable, memo: Any) -> None:
        if self.remembers:
            self._partition.memos[self.first] = tag, memo
        if tag not in self._partition.shared:
            self._partition.shared = {}

    def recall(self, tag: Hashable) -> Any:
        kept_tag, memo = self._partition.memos.get(self.first, (None, None))
        return memo if kept_tag == tag else None

    def close(self) -> None:
        """Let go of the rows, unless they are to last."""
        self._source, (rows, *others) = None, self._arrays
        is_in_use = self.is_lasting and rows.is_by_rows and not self._partition.budget.is_converted
        for array in others if is_in_use else self._arrays:
            array.release(self.first, self.first + self.n_rows)

    def _given_weights(self) -> NDArray[np.float64] | None:
        if (place := self.terms.weights_at) is None:
            return None
        return block_of_weights(self.column(place), self.n_rows, "sample_weight", self.first)

    def _load(self) -> MemoryDataset:
        rows, seen, metric = self.column(0), self.terms.value_range, self._partition.budget.metric
        if seen is not None and self._arrays[0].is_array:
            values, dtype = from_array(rows, "X", self.first)
            data = Data(values, dtype, values.shape, None, seen[1], seen[0])
        else:
            data = as_data(rows, self.n_threads, "X", self.first)
        exponent = self.terms.weight_exponent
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
