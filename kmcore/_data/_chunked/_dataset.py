"""The chunked form of `Dataset`: out-of-core rows, read a chunk at a time under a memory limit.

It serves memmaps, HDF5 datasets, Zarr arrays and anything else that gives slices of rows, and plain
arrays under a ``memory_limit``. `open_dataset` makes it, and `DaskDataset` extends it. A `Runner`
runs its passes, and `predict` reads each chunk once and keeps none.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from kmcore._data._chunk import heaviest_weight, rows_inside
from kmcore._data._chunked._assigner import ChunkedAssigner, count_overruled, write_labels
from kmcore._data._chunked._budget import Budget
from kmcore._data._chunked._dask_arrays import with_sizes
from kmcore._data._chunked._labels import ClassColumn
from kmcore._data._chunked._partition import PartitionChunk, PassContext, map_reduce_chunks
from kmcore._data._chunked._runner import LocalRunner
from kmcore._data._chunked._seeder import ChunkedSeeder
from kmcore._data._dataset import Dataset
from kmcore._data._memory import MemoryDataset
from kmcore._data._slices import MAPPED_AROUND, Slices, check_rows, cut, write
from kmcore._data._totals import SumFormat, WeightRange
from kmcore._data._units import exponent_of
from kmcore._input import Data, as_data, as_weights
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._input._dense import check_unmasked
from kmcore._input._lazy_arrays import is_lazy_array
from kmcore._input._narrow import take_dense
from kmcore._input._rules import REAL_KINDS, float_types
from kmcore._input._weights import check_some_weight
from kmcore._memory import format_bytes, require_memory

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from numpy.typing import NDArray

    from kmcore._data._chunk import Chunk, T
    from kmcore._data._chunked._budget import Limits
    from kmcore._data._chunked._runner import Runner
    from kmcore._data._dataset import ClustersOfChunk, ClustersOfRows, Predictor
    from kmcore._data._output import Output
    from kmcore._input import Labels

# So many rows, evenly spaced, tell the engine where the data lies.
_SAMPLE_ROWS = 128

# A sample of up to so many bytes is held even if the limit has no room for it. The result may not
# depend on the limit, and a refusal would harm more than so small an excess.
_SMALL_SAMPLE_BYTES = 2**25


class _Statistics(NamedTuple):
    """What `scan` learns of some chunks. `sample` holds rows under their place in the sample."""

    largest: float
    smallest: float
    weights: WeightRange
    has_zero_rows: bool
    zero_rows_cost: int
    loses_weights: bool
    sample: dict[int, NDArray[Any]]


class ChunkedDataset(Dataset):
    """Rows that are read by slices. Making one reads nothing.

    Attributes
    ----------
    data : Data
        Its ``values`` are the user's container, and its range is unknown until `scan`.
    sample : ndarray
        A few evenly spaced rows that `scan` has kept, as the engine reads them.
    """

    is_one_chunk = False
    sample: NDArray[Any]
    _runner: Runner
    _statistics: _Statistics

    def __init__(self, X: Any, sample_weight: Any, metric: str, limits: Limits) -> None:
        check_rows(X)
        self.inputs, self.metric, self.n_threads = (X, sample_weight), metric, limits.n_threads
        dtype, shape = float_types(np.dtype(X.dtype))[1], (X.shape[0], int(X.shape[1]))
        self.data = Data(X, dtype, shape, None, LARGEST_MAGNITUDE, math.inf)
        self._limits, self._context, self._result_bytes, self._spare_bytes = (
            limits,
            PassContext(),
            0,
            0,
        )

    def persist(self, n_clusters: int) -> Dataset:
        (X, sample_weight), (rows, budget) = self.inputs, self._open()
        needed = budget.array_bytes(budget.n_rows) + budget.center_bytes(n_clusters)
        if needed + budget.reader_bytes > budget.limit:
            return self._start(LocalRunner(rows, budget, self.n_threads), budget.n_rows)
        is_ready = rows.is_array and (not rows.is_scattered or X.flags.f_contiguous)
        loaded = self._in_memory(X if is_ready else _read_all(rows, budget), sample_weight)
        loaded.inputs = self.inputs
        return loaded

    def reserve(self, n_clusters: int, holds_labels: bool = False) -> None:
        self._context = self._context._replace(n_clusters=n_clusters)
        if holds_labels:
            self._result_bytes = 4 * self.data.shape[0]
            self._require(f"{n_clusters} centers, the labels", ", or send the labels to out=")
        else:
            self._require(f"{n_clusters} centers", "")

    def reserve_rows(self, count: int, what: str) -> None:
        if self._runner.is_local:
            self._spare_bytes = max(self._spare_bytes, self._runner.budget.array_bytes(count))
            self._require(f"The centers, {what}", "")

    def require_room(self, n_bytes: int, what: str, advice: str) -> None:
        runner = self._runner
        if runner.is_local:
            runner.budget.require(runner.chunk_rows, n_bytes, what, advice)
        else:  # The limit is that of each worker.
            require_memory(n_bytes, what)

    @contextlib.contextmanager
    def room_for_sample(self, needed: int, wanted: int) -> Iterator[bool]:
        """Take the room from the caches of the chunks, and give it back at the end."""
        runner, context = self._runner, self._context
        room = runner.budget.room(runner.chunk_rows, context.needed)
        is_limited = runner.is_local and not runner.budget.is_default
        has_room = not is_limited or runner.budget.array_bytes(wanted) <= room
        n_bytes = runner.budget.array_bytes(wanted if has_room else needed)
        if n_bytes > _SMALL_SAMPLE_BYTES:
            what = f"The centers, the {needed} rows that init='auto' searches on"
            self.require_room(context.needed + n_bytes, what, ", or pass init='k-means||'")
        if runner.is_local:
            self._context = context._replace(needed=context.needed + n_bytes)
        try:
            yield has_room
        finally:
            self._context = context

    def require_in_memory(self, what: str, advice: str) -> None:
        raise ValueError(f"{what} needs its rows in memory, but X is read in chunks. {advice}")

    def scan(self) -> None:
        n_rows = self.data.shape[0]
        count = min(_SAMPLE_ROWS, self._runner.chunk_rows, n_rows)
        found = self.map_reduce(
            _chunk_statistics, _merge_statistics, np.arange(count) * n_rows // count
        )
        self.data = self.data._replace(largest=found.largest, smallest=found.smallest)
        self._context = self._context._replace(
            has_zero_rows=found.has_zero_rows, value_range=(found.smallest, found.largest)
        )
        self._statistics, self.zero_rows_cost = found, found.zero_rows_cost
        self.sample = np.concatenate([found.sample.pop(first) for first in sorted(found.sample)])

    @functools.cached_property
    def sum_format(self) -> SumFormat:
        return self.sum_format_for(self._statistics.weights if self.is_weighted else None)

    @property
    def is_weighted(self) -> bool:
        return self._context.has_zero_rows or self._context.weights_at is not None

    @property
    def has_weight(self) -> bool:
        return self._statistics.weights.lightest < math.inf

    def loses_weights(self) -> bool:
        return self._statistics.loses_weights

    def attach(self, values: Any, name: str) -> int:
        """Add an array of one value a row, and return its place for `PartitionChunk.column`."""
        values = with_sizes(values, name)
        if tuple(values.shape) != self.data.shape[:1]:
            raise ValueError(
                f"{name} has shape {values.shape}. Pass one value for each of the "
                f"{self.data.shape[0]} rows."
            )
        return self._runner.attach(values, name)

    def run(self, job: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Return the merge of ``job(partition, chunks, *arguments)`` over all partitions."""
        return self._runner.run(self._context, job, merge, *arguments)

    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return self.run(map_reduce_chunks, merge, task, merge, *arguments)

    def read_in_order(self, reserve: Callable[[Dataset], None]) -> Iterator[MemoryDataset]:
        rows, budget = self._open()
        runner = LocalRunner(rows, budget, self.n_threads)
        reserve(self._start(runner, budget.n_rows))
        self._context = self._context._replace(needed=budget.limit)  # It leaves no room for caches.
        yield from (chunk.read() for chunk in runner.chunks(self._context))

    def assigner(self, algorithm: str, passes: int) -> ChunkedAssigner:
        return ChunkedAssigner(self, algorithm, passes)

    def seeder(self, capacity: int) -> ChunkedSeeder:
        return ChunkedSeeder(self, capacity)

    def read_classes(self, y: Any, name: str) -> tuple[Labels, ClustersOfRows]:
        column = ClassColumn.attach(self, y, name)
        return column.labels, column.clusters

    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(self.subset(rows).data.values, np.float64)

    def subset(self, rows: NDArray[np.int64]) -> MemoryDataset:
        """Read only the chunks that hold one of the rows."""
        order = np.argsort(rows, kind="stable")
        parts = self.map_reduce(_pick, operator.ior, rows[order])
        values = np.empty((len(rows), self.data.shape[1]), self.sample.dtype)
        weights = np.empty(len(rows)) if self.is_weighted else None
        while parts:
            at, (part, part_weights) = parts.popitem()
            places = order[at : at + len(part)]
            values[places] = part
            if weights is not None:
                weights[places] = part_weights
        return MemoryDataset.part_of(self, values, weights)

    def prefetch_rows(self) -> int:
        """Return as many rows as fit in half of the room that is left."""
        budget = self._runner.budget
        room = budget.room(self._runner.chunk_rows, self._context.needed)
        return max(0, room // 2) // budget.array_bytes(1)

    def load(self) -> MemoryDataset:
        return self.subset(np.arange(self.data.shape[0], dtype=np.int64))

    def as_array_like(self) -> Any:
        return self.inputs[0]

    def to_array(self) -> NDArray[Any]:
        """Return all rows as they are stored, if there is room for a fit on them."""
        rows, budget = self._open()
        if (needed := budget.array_bytes(budget.n_rows) + budget.reader_bytes) > budget.limit:
            raise MemoryError(
                f"X as one batch needs {format_bytes(needed)}, but memory_limit allows "
                f"{format_bytes(budget.limit)}. Pass it in slices, or to fit, which reads chunks."
            )
        return _read_all(rows, budget)

    def predict(self, predictor: Predictor, centers: NDArray[Any], *outputs: Output) -> list[Any]:
        rows, budget = self._open()
        for output in outputs:
            output.check(budget.n_rows, len(centers), *self.inputs)
        sizes = [np.dtype((output.dtype, output.shape)).itemsize for output in outputs]
        held = sum(size for size, output in zip(sizes, outputs, strict=True) if output.out is None)
        chunk_rows = budget.with_results(sum(sizes)).chunk_rows(rows.storage_rows)
        budget.require(
            chunk_rows,
            budget.center_bytes(len(centers)) + held * budget.n_rows,
            f"{len(centers)} centers, the results",
            ", or send the results to out=" if held else "",
        )
        results = [
            np.empty((budget.n_rows, *shape), dtype) if out is None else out
            for dtype, shape, out in outputs
        ]
        Prediction(predictor, centers, self.metric, chunk_rows, self.n_threads).fill(results, rows)
        return results

    def labels(self, centers: NDArray[np.float64], known: NDArray[Any] | None, out: Any) -> Any:
        out = np.empty(self.data.shape[0], np.int32) if out is None else out
        write_labels(self, centers, out)
        return out

    def count_overruled(
        self, centers: NDArray[np.float64], known: NDArray[Any] | None, given: ClustersOfChunk
    ) -> int:
        return count_overruled(self, centers, given)

    def _largest_magnitude(self, enough: float) -> float:
        (rows, budget), largest = self._open(), 0.0
        for start, stop in cut(0, budget.n_rows, budget.chunk_rows(rows.storage_rows)):
            data = _checked(rows, start, stop, self.n_threads)
            rows.release(start, stop)
            if (largest := max(largest, data.largest)) >= enough:
                break
        return largest

    def _open(self) -> tuple[Slices, Budget]:
        """Return the rows for this process to read, and their budget."""
        X = self.inputs[0]
        budget = Budget.of(self._limits.memory, X, self.metric)
        if isinstance(X, np.memmap):
            budget = budget.beside_reader(min(2 * MAPPED_AROUND, X.nbytes))
        return Slices(X, "X"), budget

    def _in_memory(self, rows: NDArray[Any], sample_weight: Any) -> MemoryDataset:
        return MemoryDataset.of(rows, sample_weight, self.metric, self.n_threads)

    def _start(self, runner: Runner, n_rows: int) -> Self:
        """Hand the passes to this runner, and check the weights in the first."""
        self._runner, self.data = runner, self.data._replace(shape=(n_rows, self.data.shape[1]))
        if (sample_weight := self.inputs[1]) is not None:
            place = self.attach(_sliceable(sample_weight, n_rows), "sample_weight")
            self._context = PassContext(weights_at=place)
            check_some_weight(heaviest := self.map_reduce(heaviest_weight, max))
            self.weight_exponent = exponent_of(heaviest)
            self._context = PassContext(weights_at=place, weight_exponent=self.weight_exponent)
        return self

    def _require(self, what: str, advice: str) -> None:
        budget = self._runner.budget
        needed = budget.center_bytes(self._context.n_clusters) + self._result_bytes
        budget.require(self._runner.chunk_rows, needed + self._spare_bytes, what, advice)
        self._context = self._context._replace(
            needed=self._spare_bytes + (0 if budget.is_default else needed)
        )


class Prediction(NamedTuple):
    """A predictor with all that it needs to run on some rows, here or in a task of Dask's."""

    predictor: Predictor
    centers: NDArray[Any]
    metric: str
    chunk_rows: int
    n_threads: int

    def fill(self, results: Sequence[Any], rows: Slices, origin: int = 0) -> None:
        """Write the results for these rows, the first of which is row `origin` of X."""
        for start, stop in cut(origin, origin + rows.shape[0], self.chunk_rows):
            found = self._predict(_checked(rows, start, stop, self.n_threads))
            rows.release(start, stop)
            for result, part in zip(results, found if len(results) > 1 else [found], strict=True):
                write(result, start - origin, part)

    def _predict(self, data: Data) -> Any:
        return self.predictor(MemoryDataset(data, None, self.metric, self.n_threads), self.centers)


def _checked(rows: Slices, start: int, stop: int, n_threads: int) -> Data:
    return as_data(rows.read(start, stop), n_threads, "X", start, keeps_narrow=True)


def _read_all(rows: Slices, budget: Budget) -> NDArray[Any]:
    array = np.empty(rows.shape, rows.dtype)
    for start, stop in cut(0, len(array), budget.chunk_rows(rows.storage_rows)):
        chunk = rows.read(start, stop)
        check_unmasked(chunk, "X", start)
        array[start:stop] = chunk
    return array


def _sliceable(weights: Any, n_rows: int) -> Any:
    """Return weights that can be read a chunk at a time, without a copy if they already can."""
    is_array = is_lazy_array(weights) or type(weights) in (np.ndarray, np.memmap)
    if is_array and len(weights.shape) == 1 and np.dtype(weights.dtype).kind in REAL_KINDS:
        return weights
    if np.isscalar(weights):
        return np.broadcast_to(np.asarray(as_weights(weights, 1)), n_rows)
    return as_weights(weights, n_rows)


def _pick(chunk: Chunk, rows: NDArray[np.int64]) -> dict[int, tuple[Any, Any]]:
    at, own = rows_inside(chunk, rows)
    if len(own) == 0:
        return {}
    source = chunk.read()
    weights = None if source.weights is None else source.weights[own]
    values: Any = source.data.values
    return {
        at: (take_dense(values, own) if isinstance(values, np.ndarray) else values[own], weights)
    }


def _chunk_statistics(chunk: PartitionChunk, sample_rows: NDArray[np.int64]) -> _Statistics:
    source = chunk.read()
    return _Statistics(
        source.data.largest,
        source.data.smallest,
        WeightRange.of(np.ones(1) if source.weights is None else source.weights),
        source.zero_rows is not None,
        source.zero_rows_cost,
        source.loses_weights(),
        {at: values for at, (values, _) in _pick(chunk, sample_rows).items()},
    )


def _merge_statistics(one: _Statistics, other: _Statistics) -> _Statistics:
    merges: tuple[Any, ...] = max, min, WeightRange.merge, max, operator.add, max, operator.ior
    return _Statistics(*(merge(a, b) for merge, a, b in zip(merges, one, other, strict=True)))
