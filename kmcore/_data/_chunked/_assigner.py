"""Lloyd's steps on a stream. A block is read only if its bounds leave a label in doubt."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._data._assigner import Farthest, largest_distinct, misfits
from kmcore._data._chunk import Tag, add, new_tag
from kmcore._data._slices import write
from kmcore._data._totals import Totals
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from kmcore._data._assigner import Initialization
    from kmcore._data._chunk import Chunk
    from kmcore._data._chunked._dataset import ChunkedDataset
    from kmcore._data._chunked._partition import Partition, PartitionChunk
    from kmcore._data._totals import SumFormat


class _Settings(NamedTuple):
    tag: Tag
    sum_format: SumFormat
    sample: NDArray[Any]
    algorithm: str
    passes: int


@dataclass
class _State:
    """A partition's last centers, and the totals of those blocks that remember their labels."""

    native: engine.Assigner
    records: NDArray[np.int64]
    centers: NDArray[np.float64]


class _Misfits(NamedTuple):
    points: NDArray[np.float64]
    squares: NDArray[np.float64]
    marks: NDArray[np.float64]
    rows: NDArray[np.int64]


class ChunkedAssigner:
    """The `DatasetAssigner` for rows that are read in chunks."""

    _centers: NDArray[np.float64]

    def __init__(self, stream: ChunkedDataset, algorithm: str, passes: int) -> None:
        self._stream = stream
        self._settings = _Settings(new_tag(), stream.sum_format, stream.sample, algorithm, passes)

    def adopt(self, start: Initialization) -> None:
        """Do nothing: a seeding's labels stay in the caches of the chunks."""

    def fills_clusters(self, centers: NDArray[np.float64]) -> bool:
        return len(self.step(centers).empty_clusters()) == 0

    def step(self, centers: NDArray[np.float64]) -> Totals:
        self._centers = centers
        return Totals(
            self._stream.run(_step, add, self._settings, centers), self._stream.sum_format
        )

    def farthest(self, count: int) -> Farthest:
        merge = functools.partial(_worst_of, count)
        return Farthest(*self._stream.run(_farthest, merge, self._centers, count)[:3])

    def labels(self) -> None:
        return None

    def cost(self, point: NDArray[np.float64] | None = None) -> int:
        if point is None:
            return self._stream.run(_cost, add, self._centers)
        return self._stream.map_reduce(_cost_from, add, point)


def write_labels(stream: ChunkedDataset, centers: NDArray[np.float64], out: Any) -> None:
    """Put each row's label into `out`, in the order of the rows. The stream must be local."""
    stream.run(_write, max, centers, out)


def _step(
    partition: Partition,
    blocks: Iterator[PartitionChunk],
    settings: _Settings,
    centers: NDArray[np.float64],
) -> NDArray[np.int64]:
    tag, sum_format, sample, algorithm, passes = settings
    # The state is off the partition until the pass is through, so that a failure leaves none.
    state, partition.shared = partition.shared.get(tag), {}
    is_known = state is not None
    if state is None:
        sizes = partition.n_threads, partition.block_rows, partition.shares.groups
        native = engine.Assigner(engine.Rows(sample), algorithm, passes, *sizes)
        state = _State(native, sum_format.zeros(len(centers)).records, centers)
    state.native.move(centers)
    state.centers, others = centers, np.zeros_like(state.records)
    for block in blocks:
        if is_known and block.remembers:
            labels, bounds = block.recall(tag)
            if state.native.label_unread(labels, bounds):
                continue
            counted = labels.copy()
        else:
            labels, counted = np.empty(block.n_rows, np.int32), np.full(block.n_rows, -1, np.int32)
            bounds = state.native.new_bounds(block.n_rows) if block.remembers else None
            block.keep(tag, (labels, bounds))
        source = block.read()
        state.native.label(source.rows, labels, bounds, is_known, block.is_lasting)
        records = state.records if block.remembers else others
        sum_format.layout.update(
            records, source.rows, source.weights, labels, counted, partition.n_threads
        )
        del source  # The next block takes its memory.
    partition.shared = {tag: state}
    others += state.records
    return others


def _labelled(
    partition: Partition, blocks: Iterator[PartitionChunk], centers: NDArray[np.float64]
) -> Iterator[tuple[PartitionChunk, NDArray[np.int32]]]:
    """Yield each block with its labels, from memory if the last step was to these centers."""
    tags = [
        tag for tag, state in partition.shared.items() if np.array_equal(state.centers, centers)
    ]
    for block in blocks:
        memo = block.recall(tags[0]) if tags else None
        yield block, block.read().label(centers) if memo is None else memo[0]


def _cost(
    partition: Partition, blocks: Iterator[PartitionChunk], centers: NDArray[np.float64]
) -> int:
    labelled = _labelled(partition, blocks, centers)
    return sum(block.read().cost(centers, labels) for block, labels in labelled)


def _cost_from(block: Chunk, point: NDArray[np.float64]) -> int:
    return block.read().cost(point, None)


def _farthest(
    partition: Partition, blocks: Iterator[PartitionChunk], centers: NDArray[np.float64], count: int
) -> _Misfits:
    def worst(block: Chunk, labels: NDArray[np.int32]) -> _Misfits:
        source = block.read()
        squares, marks = misfits(source, centers, labels)
        rows = largest_distinct(squares, marks, count)
        return _Misfits(source.take(rows), squares[rows], marks[rows], block.first + rows)

    parts = (worst(*each) for each in _labelled(partition, blocks, centers))
    return functools.reduce(functools.partial(_worst_of, count), parts)


def _worst_of(count: int, one: _Misfits, other: _Misfits) -> _Misfits:
    both = _Misfits._make(map(np.concatenate, zip(one, other, strict=True)))
    order = np.argsort(both.rows)
    best = order[largest_distinct(both.squares[order], both.marks[order], count)]
    return _Misfits._make(field[best] for field in both)


def _write(
    partition: Partition, blocks: Iterator[PartitionChunk], centers: NDArray[np.float64], out: Any
) -> int:
    for block, labels in _labelled(partition, blocks, centers):
        has_zeros = block.terms.has_zero_rows
        write(out, block.first, block.read().final_labels(labels.copy()) if has_zeros else labels)
    return 0
