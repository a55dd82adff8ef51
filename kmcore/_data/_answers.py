"""Answers for each row, such as labels: in a new array, in the user's own, or as a Dask array."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from kmcore._data._chunk import new_tag
from kmcore._data._chunked._budget import Budget, Limits
from kmcore._data._chunked._dask import as_slices, chunk_ends, with_sizes, with_whole_rows
from kmcore._data._chunked._slices import Slices, check_rows, check_slice, cut, write
from kmcore._data._open import local_rows
from kmcore._input import Data, as_data
from kmcore._input._lazy_arrays import has_numpy_dtype, is_dask_array
from kmcore._mappings import check_files

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

# Gives one array for each field, from some rows and a number of threads. It must pickle.
Question: TypeAlias = "Callable[[Data, int], Sequence[NDArray[Any]]]"

# Answers come from Dask in batches of this many rows.
_BATCH_ROWS = 2**20


class Field(NamedTuple):
    """The type and shape of one row's answer, and the user's array for all of them, or None."""

    dtype: Any
    shape: tuple[int, ...] = ()
    out: Any = None


@dataclass
class _ChunkJob:
    question: Question
    record: np.dtype[Any]
    budget: Budget
    ends: list[Any]  # NaN where the sizes are unknown.
    n_threads: int


def check_out(field: Field, n_rows: int, largest: int, *inputs: Any) -> None:
    """Find what would go wrong in writing, before the work. Labels go up to `largest`."""
    out, shape, wanted = field.out, (n_rows, *field.shape), np.dtype(field.dtype)
    if out is None:
        return
    is_array = has_numpy_dtype(out) and hasattr(out, "shape") and hasattr(out, "__setitem__")
    if is_dask_array(out) or not is_array:
        raise TypeError(
            "out must be a NumPy array, a memmap, an HDF5 dataset, a Zarr array or the like; got "
            f"{type(out).__name__}."
        )
    if tuple(out.shape) != shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the answer has shape {shape}.")
    dtype = np.dtype(out.dtype)
    holds_labels = wanted.kind == "i" and dtype.kind in "iu" and np.iinfo(dtype).max >= largest
    if not (holds_labels or (dtype.kind in "iuf" and np.can_cast(wanted, dtype))):
        raise TypeError(f"out has dtype {dtype}, which cannot hold the answer. Use {wanted}.")
    if any(overlap(out, each) for each in inputs):
        raise ValueError("out shares memory with an input, which it would overwrite.")
    try:
        out[0:1] = out[0:1]
    except Exception as error:  # Each library has errors of its own.
        raise ValueError(f"out cannot be written to. {type(error).__name__}: {error}") from error


def overlap(one: Any, other: Any) -> bool:
    """Tell whether writing to one container would change the other."""
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.shares_memory(one, other)
    return one is other


def deliver(answer: NDArray[Any], out: Any) -> Any:
    """Return an answer that is in memory, or `out` with the answer in it."""
    if out is None:
        check_files()
        return answer
    write(out, 0, answer)
    return out


def count_columns(X: Any) -> int:
    """Check the shape and type of rows that are read in blocks, and return their width."""
    check_rows(X)
    return int(with_whole_rows(X).shape[1] if is_dask_array(X) else X.shape[1])


def largest_magnitude(X: Any, enough: float, limits: Limits) -> float:
    """Return the largest magnitude in `X`, or that in its first block to reach `enough`."""
    rows, budget = local_rows(X, limits.memory, "euclidean")
    largest = 0.0
    for start, stop in cut(0, budget.n_rows, budget.block_rows(rows.chunk_rows)):
        largest = max(
            largest, as_data(rows.read(start, stop), limits.n_threads, "X", start).largest
        )
        rows.release(start, stop)
        if largest >= enough:
            break
    return largest


def answer_rows(
    X: Any,
    question: Question,
    fields: Sequence[Field],
    n_clusters: int,
    metric: str,
    limits: Limits,
) -> list[Any]:
    """Return an array for each field. For a Dask array they are lazy, unless they have an `out`."""
    if is_dask_array(X):
        return _ask_dask(X, question, fields, n_clusters, metric, limits)
    rows, budget = local_rows(X, limits.memory, metric)
    for field in fields:
        check_out(field, budget.n_rows, n_clusters - 1, X)
    sizes = [np.dtype((field.dtype, field.shape)).itemsize for field in fields]
    held = sum(size for size, field in zip(sizes, fields, strict=True) if field.out is None)
    block_rows = _block_rows(budget, rows.chunk_rows, sum(sizes))
    budget.require(
        block_rows,
        budget.center_bytes(n_clusters) + held * budget.n_rows,
        f"{n_clusters} centers, the answers",
        ", or send the answers to out=" if held else "",
    )
    results = [
        np.empty((budget.n_rows, *shape), dtype) if out is None else out
        for dtype, shape, out in fields
    ]
    _fill(results, rows, question, block_rows, limits.n_threads)
    return results


def _block_rows(budget: Budget, chunk_rows: int, answer_bytes: int) -> int:
    """Return the rows in a block, whose answers count as so many more columns."""
    more = answer_bytes // budget.dtype.itemsize
    return budget._replace(n_columns=budget.n_columns + more).block_rows(chunk_rows)


def _fill(
    results: Sequence[Any],
    rows: Slices,
    question: Question,
    block_rows: int,
    n_threads: int,
    origin: int = 0,
) -> None:
    for start, stop in cut(origin, origin + rows.shape[0], block_rows):
        answers = question(as_data(rows.read(start, stop), n_threads, "X", start), n_threads)
        rows.release(start, stop)
        for result, answer in zip(results, answers, strict=True):
            write(result, start - origin, answer)


def _ask_dask(
    X: Any,
    question: Question,
    fields: Sequence[Field],
    n_clusters: int,
    metric: str,
    limits: Limits,
) -> list[Any]:
    import dask

    is_written = any(field.out is not None for field in fields)
    check_rows(X := with_whole_rows(with_sizes(X) if is_written else X))
    for field in fields:
        check_out(field, X.shape[0], n_clusters - 1)
    record = np.dtype([(f"f{i}", field.dtype, field.shape) for i, field in enumerate(fields)])
    budget = Budget.of(limits.memory, np.empty((0, X.shape[1]), X.dtype), metric)
    job = _ChunkJob(question, record, budget, chunk_ends(X), limits.task_threads)
    records = X.map_blocks(
        _ask_chunk,
        dask.delayed(job, traverse=False),  # One key for all chunks, since it holds the centers.
        chunks=(X.chunks[0], (1,)),  # `drop_axis` would copy each chunk without its mask.
        meta=np.empty((0, 0), record),
        name=f"kmcore-answer-{new_tag().token.hex()}",
    )[:, 0]
    if is_written:
        # They pass through this process, since a worker would write to a copy of `out`.
        slices = as_slices(records, "X", _BATCH_ROWS)
        for start, stop in cut(0, X.shape[0], _BATCH_ROWS):
            batch = slices.read(start, stop)
            for i, (_, _, out) in enumerate(fields):
                if out is not None:
                    write(out, start, batch[f"f{i}"])
    return [records[f"f{i}"] if out is None else out for i, (_, _, out) in enumerate(fields)]


def _ask_chunk(rows: Any, job: _ChunkJob, block_id: tuple[int, ...] = ()) -> NDArray[Any]:
    chunk, record, budget, ends = block_id[0], job.record, job.budget, job.ends
    is_placed = not math.isnan(ends[chunk])
    origin = ends[chunk] if is_placed else 0
    records = np.empty(len(rows) if isinstance(rows, list) else rows.shape[0], record)
    if len(records):
        rows = check_slice(rows, (len(records), budget.n_columns), budget.dtype, "X", origin)
        results = [records[name] for name in record.names or ()]
        block_rows = _block_rows(budget, 1, record.itemsize)
        try:
            slices = Slices(rows, "X", origin)
            _fill(results, slices, job.question, block_rows, job.n_threads, origin)
        except ValueError as error:
            if is_placed:
                vars(error)["first_row"] = origin
                raise
            raise ValueError(f"In chunk {chunk}, counting rows from its first: {error}") from None
    return records[:, None]
