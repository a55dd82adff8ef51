"""Passes on `dask.distributed`. Dask places, moves and repeats the tasks.

A shelf is the result of a task, beside the chunks that it serves. Tasks change only its caches, so
Dask may run any of them again or elsewhere, and a lost shelf costs one slow pass.
"""

from __future__ import annotations

import functools
import pickle
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from kmcore._blocks._budget import Budget, Limits
from kmcore._blocks._dask import chunk_ends, with_sizes, with_whole_rows
from kmcore._blocks._shelf import Shelf, Span
from kmcore._blocks._slices import Slices, check_rows, check_slice, cut, read_failed
from kmcore._input._streams import is_dask_array

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from kmcore._blocks._block import T
    from kmcore._blocks._shelf import Terms

# So many answers meet in one task of the tree, or at its root in the client.
_FAN_IN = 8

# Arguments travel inside the graph, where no lost worker can take them along. Beyond the first size
# they go once for all tasks, in parts below the size at which Dask warns of a large graph.
_INLINE_BYTES, _PART_BYTES = 2**20, 2**23

# The default limit is this part of a worker's memory. The chunks of the tasks that run at one time,
# which Dask cannot spill, may take as much again.
_WORKER_SHARE = 4


class _Station(NamedTuple):
    """A shelf, its worker, its chunks' rows, and the futures of each chunk's arrays."""

    shelf: Any
    worker: str
    ranges: list[tuple[int, int]]
    arrays: list[list[Any]]


def persist(client: Any, X: Any, name: str) -> tuple[Any, list[Any]]:
    """Compute `X` on the workers. Return it with known sizes, and the futures of its chunks."""
    from distributed import futures_of, wait

    X = client.persist(X)
    by_key = {future.key: future for future in futures_of(X)}
    futures = [by_key[(X.name, i, *[0] * (X.ndim - 1))] for i in range(X.numblocks[0])]
    wait(futures)
    ends = chunk_ends(X)
    for i, future in enumerate(futures):
        if future.status == "error":
            error = future.exception()
            if isinstance(ends[i + 1], int):
                raise read_failed(name, ends[i], ends[i + 1], error) from error
            raise OSError(f"Computing chunk {i} of {name} failed. {error!r}") from error
    return with_sizes(X, name), futures


class ClusterRunner:
    """A `Runner` with a shelf for each thread of each worker, and more if their rows are many."""

    is_local = False

    def __init__(self, client: Any, X: Any, metric: str, limits: Limits) -> None:
        self._client = client
        self.X, futures = persist(client, with_whole_rows(X), "X")
        check_rows(self.X)
        self._ends, self._kinds = chunk_ends(self.X), [("X", self.X.shape[1:], self.X.dtype)]
        self.heights = self.X.chunks[0]
        self._stations: list[_Station] = []
        budgets = []
        for worker, chunks, budget in self._divide(
            futures, Budget.of(limits.memory, self.X, metric)
        ):
            ranges = [(self._ends[chunk], self._ends[chunk + 1]) for chunk in chunks]
            spans = [
                Span(start, stop, place)
                for place, rows in enumerate(ranges)
                for start, stop in cut(*rows, budget.block_rows())
            ]
            empty = pickle.dumps(Shelf(spans, budget, limits.task_threads))
            shelf = self._submit(worker, pickle.loads, empty)
            self._stations.append(_Station(shelf, worker, ranges, [[futures[c]] for c in chunks]))
            budgets.append(budget)
        self.budget = min(budgets, key=lambda budget: budget.limit)
        self.block_rows = self.budget.block_rows()

    def attach(self, values: Any, name: str) -> int:
        if is_dask_array(values):
            _, futures = persist(self._client, values.rechunk(self.X.chunks[:1]), name)
            by_rows = dict(zip(zip(self._ends, self._ends[1:], strict=False), futures, strict=True))
        for station in self._stations:
            for rows, arrays in zip(station.ranges, station.arrays, strict=True):
                part = by_rows[rows] if is_dask_array(values) else Slices(values, name).read(*rows)
                arrays.append(self._submit(station.worker, _same, part))
        self._kinds.append((name, (), values.dtype))
        return len(self._kinds) - 1

    def run(
        self, terms: Terms, job: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any
    ) -> T:
        from distributed import wait

        order = pickle.dumps((terms, self._kinds, job, arguments), pickle.HIGHEST_PROTOCOL)
        parts: list[Any] = [order]
        if len(order) > _INLINE_BYTES:
            parts = [
                self._submit(None, _same, order[a:b]) for a, b in cut(0, len(order), _PART_BYTES)
            ]
        answers = leaves = [
            self._submit(each.worker, _visit, each.shelf, each.arrays, parts)
            for each in self._stations
        ]
        while len(answers) > _FAN_IN:
            answers = [
                self._submit(None, _merge, merge, *answers[a:b])
                for a, b in cut(0, len(answers), _FAN_IN)
            ]
        try:
            roots: list[T] = self._client.gather(answers)
        except ValueError:
            wait(leaves)  # The fault in the earliest row is the one to name.
            errors = [leaf.exception() for leaf in leaves if leaf.status == "error"]
            if not errors:
                raise
            raise min(errors, key=lambda error: getattr(error, "first_row", 0)) from None
        return _merge(merge, *roots)

    def _submit(self, worker: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        return self._client.submit(function, *arguments, pure=False, **place)

    def _divide(self, futures: list[Any], whole: Budget) -> Iterator[tuple[str, list[int], Budget]]:
        """Yield each shelf's worker, chunks and budget. Chunks stay where Dask has put them."""
        sizes, holders = self.X.chunks[0], self._client.who_has(futures)
        held: dict[str, list[int]] = defaultdict(list)
        for chunk in filter(sizes.__getitem__, range(len(sizes))):
            workers = holders.get(futures[chunk].key) or [""]  # Its worker may just have died.
            held[min(workers, key=lambda worker: len(held.get(worker, ())))].append(chunk)
        resources = self._client.run(_resources)
        for worker, chunks in held.items():
            n_threads, memory = resources.get(worker, (1, 0))
            n_rows = sum(sizes[chunk] for chunk in chunks)
            share = memory // _WORKER_SHARE or whole.limit
            n_bytes = n_rows * whole.n_columns * whole.dtype.itemsize
            count = min(len(chunks), n_threads * -(-n_bytes // share))
            groups: list[list[int]] = [[] for _ in range(count)]
            loads = [0] * count
            for chunk in sorted(chunks, key=sizes.__getitem__, reverse=True):
                lightest = loads.index(min(loads))
                groups[lightest].append(chunk)
                loads[lightest] += sizes[chunk]
            limit = (share if whole.is_default else whole.limit) // count
            for group, load in zip(groups, loads, strict=True):
                yield worker, sorted(group), whole._replace(limit=limit, n_rows=load)


def _resources(dask_worker: Any) -> tuple[int, int]:
    return dask_worker.state.nthreads, dask_worker.memory_manager.memory_limit or 0


def _same(value: T) -> T:
    return value


def _merge(merge: Callable[[T, T], T], *answers: T) -> T:
    return functools.reduce(merge, answers)


def _visit(shelf: Shelf, arrays: Sequence[Sequence[Any]], order: Sequence[bytes]) -> Any:
    """Run one job on one shelf."""
    terms, kinds, job, arguments = pickle.loads(b"".join(order))
    starts = {span.chunk: span.start for span in reversed(shelf.spans)}
    stops = {span.chunk: span.stop for span in shelf.spans}
    chunks = [
        [
            Slices(
                check_slice(array, (stops[i] - starts[i], *tail), dtype, name, starts[i]),
                name,
                starts[i],
            )
            for array, (name, tail, dtype) in zip(chunk, kinds, strict=True)
        ]
        for i, chunk in enumerate(arrays)
    ]
    reached = 0

    def blocks() -> Iterator[Any]:
        nonlocal reached
        for block in visited:
            reached = block.first
            yield block

    visited = shelf.blocks(chunks, terms)
    try:
        return job(shelf, blocks(), *arguments)
    except ValueError as error:
        vars(error)["first_row"] = reached
        raise
