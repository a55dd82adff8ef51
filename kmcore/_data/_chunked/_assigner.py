"""The assignment step of Lloyd's algorithm over chunks. `ChunkedDataset.assigner` makes it.

Each partition has one native assigner, and each chunk caches its labels and its triangle-inequality
bounds if there is room. A chunk whose bounds prove that no label changes is not read at all.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._data._assigner import Farthest, distances_and_fingerprints, largest_distinct
from kmcore._data._chunk import Tag, add, count_differing, new_tag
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
    from kmcore._data._dataset import ClustersOfChunk
    from kmcore._data._totals import SumFormat


class _Settings(NamedTuple):
    tag: Tag
    sum_format: SumFormat
    sample: NDArray[Any]
    algorithm: str
    passes: int


@dataclass
class _State:
    """A partition's last centers, and the totals of those chunks that cache their labels."""

    native: engine.Assigner
    records: NDArray[np.int64]
    centers: NDArray[np.float64]


class _FarRows(NamedTuple):
    points: NDArray[np.float64]
    sq_distances: NDArray[np.float64]
    fingerprints: NDArray[np.float64]
    rows: NDArray[np.int64]


class ChunkedAssigner:
    """The `DatasetAssigner` for rows that are read in chunks."""

    _centers: NDArray[np.float64]

    def __init__(self, dataset: ChunkedDataset, algorithm: str, passes: int) -> None:
        self._dataset = dataset
        self._settings = _Settings(new_tag(), dataset.sum_format, dataset.sample, algorithm, passes)

    def adopt(self, initial: Initialization) -> None:
        """Do nothing: a seeding's labels stay in the caches of the chunks."""

    def fills_clusters(self, centers: NDArray[np.float64]) -> bool:
        return len(self.step(centers).empty_clusters()) == 0

    def step(self, centers: NDArray[np.float64]) -> Totals:
        self._centers = centers
        return Totals(
            self._dataset.run(_step, add, self._settings, centers), self._dataset.sum_format
        )

    def farthest(self, count: int) -> Farthest:
        merge = functools.partial(_merge_farthest, count)
        return Farthest(*self._dataset.run(_farthest, merge, self._centers, count)[:3])

    def labels(self) -> None:
        return None

    def cost(self, point: NDArray[np.float64] | None = None) -> int:
        if point is None:
            return self._dataset.run(_cost, add, self._centers)
        return self._dataset.map_reduce(_cost_from, add, point)


def write_labels(dataset: ChunkedDataset, centers: NDArray[np.float64], out: Any) -> None:
    """Put each row's label into `out`, in the order of the rows. The dataset must be local."""
    dataset.run(_write, max, centers, out)


def count_overruled(
    dataset: ChunkedDataset, centers: NDArray[np.float64], given: ClustersOfChunk
) -> int:
    """Count the rows whose label is not the given one. A chunk with cached labels is not read."""
    return dataset.run(_overruled, add, centers, given)


def _step(
    partition: Partition,
    chunks: Iterator[PartitionChunk],
    settings: _Settings,
    centers: NDArray[np.float64],
) -> NDArray[np.int64]:
    tag, sum_format, sample, algorithm, passes = settings
    # The state is off the partition until the pass is through, so that a failure leaves none.
    state, partition.shared = partition.shared.get(tag), {}
    is_known = state is not None
    if state is None:
        sizes = partition.n_threads, partition.chunk_rows, partition.cache_plan.groups
        native = engine.Assigner(engine.Rows(sample), algorithm, passes, *sizes)
        state = _State(native, sum_format.zeros(len(centers)).records, centers)
    state.native.move(centers)
    state.centers, others = centers, np.zeros_like(state.records)
    for chunk in chunks:
        if is_known and chunk.has_cache:
            labels, bounds = chunk.recall(tag)
            if state.native.label_unread(labels, bounds):
                continue
            counted = labels.copy()
        else:
            labels, counted = np.empty(chunk.n_rows, np.int32), np.full(chunk.n_rows, -1, np.int32)
            bounds = state.native.new_bounds(chunk.n_rows) if chunk.has_cache else None
            chunk.keep(tag, (labels, bounds))
        source = chunk.read()
        state.native.label(source.rows, labels, bounds, is_known, chunk.is_resident)
        records = state.records if chunk.has_cache else others
        sum_format.accumulator.update(
            records, source.rows, source.weights, labels, counted, partition.n_threads
        )
        del source  # The next chunk takes its memory.
    partition.shared = {tag: state}
    others += state.records
    return others


def _labelled(
    partition: Partition, chunks: Iterator[PartitionChunk], centers: NDArray[np.float64]
) -> Iterator[tuple[PartitionChunk, NDArray[np.int32]]]:
    """Yield each chunk with its labels, from its cache if the last step was to these centers."""
    tags = [
        tag for tag, state in partition.shared.items() if np.array_equal(state.centers, centers)
    ]
    for chunk in chunks:
        cached = chunk.recall(tags[0]) if tags else None
        yield chunk, chunk.read().label(centers) if cached is None else cached[0]


def _cost(
    partition: Partition, chunks: Iterator[PartitionChunk], centers: NDArray[np.float64]
) -> int:
    labelled = _labelled(partition, chunks, centers)
    return sum(chunk.read().cost(centers, labels) for chunk, labels in labelled)


def _cost_from(chunk: Chunk, point: NDArray[np.float64]) -> int:
    return chunk.read().cost(point, None)


def _farthest(
    partition: Partition, chunks: Iterator[PartitionChunk], centers: NDArray[np.float64], count: int
) -> _FarRows:
    def farthest_in(chunk: Chunk, labels: NDArray[np.int32]) -> _FarRows:
        source = chunk.read()
        sq_distances, fingerprints = distances_and_fingerprints(source, centers, labels)
        rows = largest_distinct(sq_distances, fingerprints, count)
        return _FarRows(
            source.take(rows), sq_distances[rows], fingerprints[rows], chunk.first + rows
        )

    parts = (farthest_in(*each) for each in _labelled(partition, chunks, centers))
    return functools.reduce(functools.partial(_merge_farthest, count), parts)


def _merge_farthest(count: int, one: _FarRows, other: _FarRows) -> _FarRows:
    both = _FarRows._make(map(np.concatenate, zip(one, other, strict=True)))
    order = np.argsort(both.rows)
    best = order[largest_distinct(both.sq_distances[order], both.fingerprints[order], count)]
    return _FarRows._make(field[best] for field in both)


def _write(
    partition: Partition, chunks: Iterator[PartitionChunk], centers: NDArray[np.float64], out: Any
) -> int:
    for chunk, labels in _labelled(partition, chunks, centers):
        write(out, chunk.first, _final(chunk, labels))
    return 0


def _overruled(
    partition: Partition,
    chunks: Iterator[PartitionChunk],
    centers: NDArray[np.float64],
    given: ClustersOfChunk,
) -> int:
    labelled = _labelled(partition, (chunk for chunk in chunks if given(chunk).max() >= 0), centers)
    return sum(count_differing(given(chunk), _final(chunk, labels)) for chunk, labels in labelled)


def _final(chunk: PartitionChunk, labels: NDArray[np.int32]) -> NDArray[np.int32]:
    """Turn the engine's labels into the metric's, which takes the rows only if some are zeros."""
    return chunk.read().final_labels(labels.copy()) if chunk.context.has_zero_rows else labels
