"""The Dask form of `Dataset`. Dask is imported only once the user has passed one of its arrays.

If a `distributed.Client` would compute the array, passes run on its workers. Otherwise this process
computes a batch of Dask chunks at a time, and reads them as it would a file. Results for each row
are lazy Dask arrays, unless they have an ``out``. `open_dataset` makes this form.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data._chunk import new_tag
from kmcore._data._chunked._budget import Budget
from kmcore._data._chunked._dask_arrays import (
    as_slices,
    chunk_ends,
    client_of,
    with_heights,
    with_sizes,
    with_whole_rows,
)
from kmcore._data._chunked._dataset import ChunkedDataset, Prediction
from kmcore._data._dask._runner import ClusterRunner
from kmcore._data._memory import MemoryDataset
from kmcore._data._output import Output
from kmcore._data._slices import Slices, check_rows, check_slice, cut, write

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._chunked._budget import Limits
    from kmcore._data._dataset import Dataset, Predictor

# Results for an `out` come from Dask in batches of this many rows.
_BATCH_ROWS = 2**20


class DaskDataset(ChunkedDataset):
    """The rows of a Dask array. Their number may be NaN until `persist` has computed it."""

    def __init__(self, X: Any, sample_weight: Any, metric: str, limits: Limits) -> None:
        check_rows(X)
        self._array = with_whole_rows(X)
        super().__init__(self._array, sample_weight, metric, limits)
        self.inputs = X, sample_weight

    def persist(self, n_clusters: int) -> Dataset:
        if (client := client_of(self._array)) is None:
            return super().persist(n_clusters)
        runner = ClusterRunner(client, self._array, self.metric, self._limits)
        self._array = with_heights(self._array, runner.X.chunks[0])
        return self._start(runner, runner.X.shape[0])

    def reserve(self, n_clusters: int, holds_labels: bool = False) -> None:
        super().reserve(n_clusters)  # Lazy labels take no room.

    def predict(self, predictor: Predictor, centers: NDArray[Any], *outputs: Output) -> list[Any]:
        import dask

        is_written = any(output.out is not None for output in outputs)
        X = self._sized() if is_written else self._array
        for output in outputs:
            output.check(X.shape[0], len(centers))
        # A task has one result, so the results of a row travel as the fields of one record.
        fields = {f"f{i}": output for i, output in enumerate(outputs)}
        record = np.dtype([(name, dtype, shape) for name, (dtype, shape, _) in fields.items()])
        budget = Budget.of(self._limits.memory, np.empty((0, X.shape[1]), X.dtype), self.metric)
        sizes = budget.with_results(record.itemsize).chunk_rows(), self._limits.task_threads
        # The centers are copied, since the caller may change them before the result is computed.
        prediction = Prediction(predictor, centers.copy(), self.metric, *sizes)
        job = _Job(prediction, record, budget, chunk_ends(X))
        records = X.map_blocks(
            _predict_records,
            dask.delayed(job, traverse=False),  # One key for all tasks, since it holds the centers.
            chunks=(X.chunks[0], (1,)),  # `drop_axis` would copy each Dask chunk without its mask.
            meta=np.empty((0, 0), record),
            name=f"kmcore-predict-{new_tag()}",
        )[:, 0]
        if is_written:
            _write_records(records, fields)
        return [records[name] if out is None else out for name, (_, _, out) in fields.items()]

    def labels(self, centers: NDArray[np.float64], known: NDArray[Any] | None, out: Any) -> Any:
        points = centers.astype(self.data.dtype)  # They go into the graph, so size matters.
        return self.predict(MemoryDataset.label, points, Output(np.int32, (), out))[0]

    def _sized(self) -> Any:
        """Return the array with known sizes. Finding them computes it, so they are kept."""
        self._array = with_sizes(self._array)
        check_rows(self._array)
        return self._array

    def _open(self) -> tuple[Slices, Budget]:
        X = self._sized()
        budget = Budget.of(self._limits.memory, X, self.metric)
        # The reader holds a batch of Dask chunks, and Dask as much again while it makes them.
        batch_rows = max(budget.chunk_rows() * 2, *X.chunks[0])
        budget = budget.beside_reader(2 * batch_rows * budget.n_columns * budget.dtype.itemsize)
        return as_slices(X, "X", 2 * budget.chunk_rows()), budget

    def _in_memory(self, rows: NDArray[Any], sample_weight: Any) -> MemoryDataset:
        loaded = _LoadedDataset.of(rows, sample_weight, self.metric, self.n_threads)
        loaded.origin = self
        return loaded


class _LoadedDataset(MemoryDataset):
    """A Dask array that was small enough to load. A fit's labels are lazy whatever its size."""

    origin: DaskDataset

    def labels(self, centers: NDArray[np.float64], known: NDArray[Any] | None, out: Any) -> Any:
        if out is None:
            return self.origin.labels(centers, known, None)
        return super().labels(centers, known, out)


@dataclass
class _Job:
    """What all tasks of one prediction share. Dask would take a tuple apart."""

    prediction: Prediction
    record: np.dtype[Any]
    budget: Budget
    ends: list[Any]  # NaN where the sizes are unknown.


def _predict_records(rows: Any, job: _Job, block_id: tuple[int, ...] = ()) -> NDArray[Any]:
    """Return a column of records for one Dask chunk. Dask passes its place as `block_id`."""
    index, record, budget = block_id[0], job.record, job.budget
    is_placed = not math.isnan(job.ends[index])
    origin = job.ends[index] if is_placed else 0
    records = np.empty(len(rows) if isinstance(rows, list) else rows.shape[0], record)
    if len(records):
        rows = check_slice(rows, (len(records), budget.n_columns), budget.dtype, "X", origin)
        results = [records[name] for name in record.names or ()]
        # Dask may deliver an array at an unaligned address.
        centers = np.require(job.prediction.centers, requirements="A")
        try:
            job.prediction._replace(centers=centers).fill(
                results, Slices(rows, "X", origin), origin
            )
        except ValueError as error:
            if is_placed:
                vars(error)["first_row"] = origin
                raise
            raise ValueError(f"In chunk {index}, counting rows from its first: {error}") from None
    return records[:, None]


def _write_records(records: Any, fields: dict[str, Output]) -> None:
    """Fill each field's `out` from this process, since a worker would write to a copy of it."""
    slices = as_slices(records, "X", _BATCH_ROWS)
    for start, stop in cut(0, records.shape[0], _BATCH_ROWS):
        batch = slices.read(start, stop)
        for name, (_, _, out) in fields.items():
            if out is not None:
                write(out, start, batch[name])
