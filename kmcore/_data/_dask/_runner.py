"""The `Runner` for a `dask.distributed` cluster: map-reduce with a tree of merges.

`DaskDataset.persist` makes it. Dask places, moves and repeats the tasks. A partition is the result
of a task, beside the chunks that it serves. Tasks change only its caches, so Dask may run any of
them again or elsewhere, and a lost partition costs one slow pass.

Dask runs a task where its inputs are, so most are placed by giving them a chunk as an input. A task
names its worker only if it has inputs elsewhere too. If that worker is lost, the task runs on
another, which `_waiting.py` sees to where Dask does not.
"""

from __future__ import annotations

import functools
import pickle
import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from kmcore._data._chunked._budget import Budget, Limits
from kmcore._data._chunked._dask_arrays import chunk_ends
from kmcore._data._chunked._partition import Partition, Span
from kmcore._data._chunked._waiting import gather, wait_for
from kmcore._data._dask._futures import Futures
from kmcore._data._dask._placement import by_partition, by_worker
from kmcore._data._slices import Slices, check_rows, check_slice, cut
from kmcore._input._lazy_arrays import is_dask_array

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from kmcore._data._chunk import T
    from kmcore._data._chunked._partition import PassContext

# So many answers meet in one task of the tree, or at its root in the client.
_FAN_IN = 8

# Arguments travel inside the graph, where no lost worker can take them along. Beyond the first size
# they go once for all tasks, in parts below the size at which Dask warns of a large graph.
_INLINE_BYTES, _PART_BYTES = 2**20, 2**23

# Dask moves chunks when a worker is lost or retires, or to rebalance. Partitions follow this often.
_FOLLOW_SECONDS = 1.0


class _Placement(NamedTuple):
    """The future of a partition, its budget and its chunks."""

    partition: Any
    budget: Budget
    chunks: list[int]


class ClusterRunner:
    """A `Runner` with a partition for each thread of each worker, or more for many rows."""

    is_local = False

    def __init__(self, client: Any, X: Any, metric: str, limits: Limits) -> None:
        self._client, self._futures, self._n_threads = client, Futures(client), limits.task_threads
        with self._futures.in_use():
            self.X, futures = self._futures.persist(X, "X")
            check_rows(self.X)
            self._heights, self._ends = self.X.chunks[0], chunk_ends(self.X)
            self._total_budget = Budget.of(limits.memory, self.X, metric)
            self._kinds = [("X", self.X.shape[1:], self.X.dtype)]
            self._arrays = {i: [future] for i, future in enumerate(futures) if self._heights[i]}
            self._cuts: dict[int, list[tuple[int, int]]] = {}
            self._chunks_of: dict[str, list[int]] = {}
            self._placements: dict[str, list[_Placement]] = {}
            self._follow_chunks()
        budgets = [each.budget for placements in self._placements.values() for each in placements]
        self.budget = min(budgets, key=lambda budget: budget.limit)
        self.chunk_rows = self.budget.chunk_rows()

    def attach(self, values: Any, name: str) -> int:
        with self._futures.in_use():
            if is_lazy := is_dask_array(values):
                _, futures = self._futures.persist(values.rechunk((self._heights,)), name)
            for worker, chunks in self._chunks_of.items():
                for chunk in chunks:
                    rows, arrays = self._ends[chunk : chunk + 2], self._arrays[chunk]
                    part = futures[chunk] if is_lazy else Slices(values, name).read(*rows)
                    place = worker if is_lazy else None
                    arrays.append(self._futures.submit(place, _same, part, arrays[0]))
        self._kinds.append((name, (), values.dtype))
        return len(self._kinds) - 1

    def run(
        self,
        context: PassContext,
        job: Callable[..., T],
        merge: Callable[[T, T], T],
        *arguments: Any,
    ) -> T:
        with self._futures.in_use():
            if time.monotonic() - self._followed_at >= _FOLLOW_SECONDS:
                self._follow_chunks()
            message = pickle.dumps((context, self._kinds, job, arguments), pickle.HIGHEST_PROTOCOL)
            return self._collect(self._submit_pass(message), merge)

    def _submit_pass(self, message: bytes) -> list[Any]:
        """Start a task for each partition."""
        submit = self._futures.submit
        parts: list[Any] = [message]
        if is_shared := len(message) > _INLINE_BYTES:
            parts = [
                submit(None, _same, message[a:b]) for a, b in cut(0, len(message), _PART_BYTES)
            ]
        calls: dict[str | None, list[tuple[Any, ...]]] = defaultdict(list)
        for worker, placements in self._placements.items():
            for partition, _, chunks in placements:
                arrays = [self._arrays[i] for i in chunks]
                calls[worker if is_shared else None].append((partition, arrays, parts))
        graphs = [self._futures.submit_all(worker, _visit, own) for worker, own in calls.items()]
        return [leaf for leaves in graphs for leaf in leaves]

    def _collect(self, leaves: list[Any], merge: Callable[[T, T], T]) -> T:
        """Merge the partitions' answers in a tree."""
        answers = leaves
        while len(answers) > _FAN_IN:
            calls = [(merge, answers[a:b]) for a, b in cut(0, len(answers), _FAN_IN)]
            answers = self._futures.submit_all(None, _merge_packed, calls)
        # An interrupted `gather` would log errors once its futures are released.
        wait_for(self._client, answers)
        if any(answer.status == "error" for answer in answers):
            wait_for(self._client, leaves)  # The fault in the earliest row is the one to name.
            if errors := [leaf.exception() for leaf in leaves if leaf.status == "error"]:
                raise min(errors, key=lambda error: getattr(error, "first_row", 0))
        roots: list[T] = [pickle.loads(root) for root in gather(self._client, answers)]
        return functools.reduce(merge, roots)

    def _follow_chunks(self) -> None:
        """Give new partitions to each worker whose chunks are not those that it had."""
        places = self._client.who_has([rows for rows, *_ in self._arrays.values()])
        holders = {i: places.get(rows.key, ()) for i, (rows, *_) in self._arrays.items()}
        before, self._chunks_of = self._chunks_of, by_worker(holders, self._chunks_of)
        if self._chunks_of != before:
            # Unlike the workers themselves, the scheduler answers even if one has just died.
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            self._placements = {
                worker: self._placements[worker]
                if chunks == before.get(worker)
                else self._make_partitions(worker, workers.get(worker, {}), before.get(worker, []))
                for worker, chunks in self._chunks_of.items()
            }
        self._followed_at = time.monotonic()

    def _make_partitions(
        self, worker: str, about: dict[str, Any], had: list[int]
    ) -> list[_Placement]:
        """Put empty partitions on a worker, with the attached arrays of chunks that it gained."""
        submit, heights = (
            self._futures.submit,
            {i: self._heights[i] for i in self._chunks_of[worker]},
        )
        for chunk in heights.keys() - had:
            arrays = self._arrays[chunk]
            arrays[1:] = [submit(worker, _same, array, arrays[0]) for array in arrays[1:]]
        placements, resources = [], (about.get("nthreads", 1), about.get("memory_limit") or 0)
        for chunks, budget in by_partition(heights, self._total_budget, *resources):
            spans = [
                Span(start, stop, place)
                for place, chunk in enumerate(chunks)
                for start, stop in self._cuts_of(chunk, budget)
            ]
            empty = pickle.dumps(Partition(spans, budget, self._n_threads))
            partition = submit(None, _unpack, empty, self._arrays[chunks[-1]][0])
            placements.append(_Placement(partition, budget, chunks))
        return placements

    def _cuts_of(self, chunk: int, budget: Budget) -> list[tuple[int, int]]:
        """Return a chunk's ranges. They never change, since callers keep totals for each."""
        start, stop = self._ends[chunk : chunk + 2]
        return self._cuts.setdefault(chunk, cut(start, stop, budget.chunk_rows()))


def _same(value: T, beside: object = None) -> T:
    return value


def _unpack(partition: bytes, beside: object) -> Any:
    return pickle.loads(partition)


def _pack(answer: object) -> bytes:
    """Return an answer as bytes. Dask itself would deliver its arrays at unaligned addresses."""
    return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)


def _merge_packed(merge: Callable[[T, T], T], answers: Sequence[bytes]) -> bytes:
    return _pack(functools.reduce(merge, map(pickle.loads, answers)))


def _visit(partition: Partition, arrays: Sequence[Sequence[Any]], message: Sequence[bytes]) -> Any:
    """Run one job on one partition."""
    context, kinds, job, arguments = pickle.loads(b"".join(message))
    starts = {span.container: span.start for span in reversed(partition.spans)}
    stops = {span.container: span.stop for span in partition.spans}
    containers = [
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

    def tracked() -> Iterator[Any]:
        nonlocal reached
        for chunk in visited:
            reached = chunk.first
            yield chunk

    visited = partition.chunks(containers, context)
    try:
        return _pack(job(partition, tracked(), *arguments))
    except ValueError as error:
        vars(error)["first_row"] = reached
        raise
