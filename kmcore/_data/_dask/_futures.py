"""The futures that one call holds on a `dask.distributed` cluster.

`ClusterRunner` submits every task through `Futures`, so that a failure can release them all.
"""

from __future__ import annotations

import contextlib
import weakref
from typing import TYPE_CHECKING, Any

from kmcore._data._chunked._dask_arrays import chunk_ends, with_sizes
from kmcore._data._chunked._waiting import outside_the_pool, wait_for
from kmcore._data._slices import read_failed

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence


class Futures:
    """Makes futures, each of which lasts until it is dropped or the call fails."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def submit(self, worker: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start a task, on this worker if it is there."""
        return self.submit_all(worker, function, [arguments])[0]

    def submit_all(
        self, worker: str | None, function: Callable[..., Any], calls: Sequence[Sequence[Any]]
    ) -> list[Any]:
        """Start a task for each list of arguments. They go as one graph, which costs far less."""
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        columns = zip(*calls, strict=True)
        futures: list[Any] = self._client.map(function, *columns, pure=False, **place)
        self._made.update({id(future): future for future in futures})
        return futures

    def persist(self, X: Any, name: str) -> tuple[Any, list[Any]]:
        """Compute `X` on the workers. Return it with known sizes, and the futures of its chunks."""
        import asyncio  # It takes longer to import than all that `KMeans` needs.

        from distributed import futures_of

        # Releases are queued on the client's loop. A chunk that overtook its own would keep the
        # error of an earlier call.
        self._client.sync(asyncio.sleep, 0)
        X = self._client.persist(X)
        by_key = {future.key: future for future in futures_of(X)}
        futures = [by_key[(X.name, i, *[0] * (X.ndim - 1))] for i in range(X.numblocks[0])]
        self._made.update({id(future): future for future in futures})
        wait_for(self._client, futures)
        ends = chunk_ends(X)
        for i, future in enumerate(futures):
            if future.status == "error":
                error = future.exception()
                if isinstance(ends[i + 1], int):
                    raise read_failed(name, ends[i], ends[i + 1], error) from error
                raise OSError(f"Computing chunk {i} of {name} failed. {error!r}") from error
        return with_sizes(X, name), futures

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Surround work that waits for the cluster. If it fails, all futures are released.

        Dropping them is not enough: the client keeps a task's error, and its traceback the futures.
        """
        with outside_the_pool():
            try:
                yield
            except BaseException:
                for future in list(self._made.values()):
                    future.release()
                raise
