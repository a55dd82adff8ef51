"""Groups the chunks of a Dask array into partitions, by the worker that already holds each one.

Each worker's chunks are balanced over its partitions by the longest-processing-time rule: the
largest chunk first, to the partition with the fewest rows. `ClusterRunner` uses it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from kmcore._data._chunked._budget import Budget

# The default limit is this part of a worker's memory. The chunks of the tasks that run at one time,
# which Dask cannot spill, may take as much again.
_WORKER_SHARE = 4


def by_worker(
    holders: Mapping[int, Sequence[str]], before: Mapping[str, Sequence[int]]
) -> dict[str, list[int]]:
    """Return each worker's chunks, given the workers that hold a copy of each chunk.

    A chunk changes its worker only once others alone hold it. One that never had any is under "".
    """
    homes = {chunk: worker for worker, chunks in before.items() for chunk in chunks}
    loads, chunks_of = Counter(homes.values()), defaultdict(list)
    for chunk, workers in holders.items():
        home = homes.get(chunk, "")
        if workers and home not in workers:
            home = min(workers, key=loads.__getitem__)
            loads[home] += 1
        chunks_of[home].append(chunk)
    return dict(chunks_of)


def by_partition(
    heights: Mapping[int, int], whole: Budget, n_threads: int, memory: int
) -> Iterator[tuple[list[int], Budget]]:
    """Yield the chunks and the budget of each partition of one worker, whose `memory` may be 0."""
    share = memory // _WORKER_SHARE or whole.limit
    n_bytes = sum(heights.values()) * whole.n_columns * whole.dtype.itemsize
    count = min(len(heights), n_threads * -(-n_bytes // share))
    groups: list[list[int]] = [[] for _ in range(count)]
    loads = [0] * count
    for chunk in sorted(heights, key=heights.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        groups[lightest].append(chunk)
        loads[lightest] += heights[chunk]
    limit = (share if whole.is_default else whole.limit) // count
    for group, load in zip(groups, loads, strict=True):
        yield sorted(group), whole._replace(limit=limit, n_rows=load)
