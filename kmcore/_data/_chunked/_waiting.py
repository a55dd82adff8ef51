"""Waiting for a `dask.distributed` cluster that may have lost its workers.

Dask's own calls block silently, and forever if no worker comes. So they run on a second
thread, while the caller looks at the scheduler once a second. Everything in `kmcore._data` that
waits for a cluster does so through this module.
"""

from __future__ import annotations

import contextlib
import contextvars
import threading
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from kmcore._data._chunk import T

_POLL_SECONDS = 1.0

# A nanny restarts its worker in less than the first time. The second applies unless Dask's setting
# names another, and is as long as Dask itself waits to hear from a silent worker.
_QUIET_SECONDS, _MOST_SECONDS = 3.0, 300.0
_TIMEOUT_SETTING = "distributed.scheduler.no-workers-timeout"


def wait_for(client: Any, futures: Sequence[Any]) -> None:
    """Return once each future has a result or an error."""
    from distributed import wait

    _supervise(client, lambda: wait(futures))


def gather(client: Any, futures: Sequence[Any]) -> list[Any]:
    """Return the results of finished futures, which a lost worker may yet take along."""
    return _supervise(client, lambda: list(client.gather(futures)))


def compute(client: Any, tasks: Sequence[Any]) -> Sequence[Any]:
    """Return the results of delayed tasks, from the cluster or, without a client, from here."""
    import dask

    if client is None:
        return tuple(dask.compute(*tasks))
    futures = client.compute(list(tasks))
    try:
        with outside_the_pool():
            wait_for(client, futures)
            return gather(client, futures)
    finally:
        for future in futures:
            future.release()


@contextlib.contextmanager
def outside_the_pool() -> Iterator[None]:
    """If the caller is itself a task, lend its worker's thread to the tasks that it waits for."""
    from distributed import rejoin, secede

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError, KeyError):  # It is no task, or has seceded already.
            secede()
            stack.callback(rejoin)
        yield


def _supervise(client: Any, call: Callable[[], T]) -> T:
    """Return what a blocking call returns, or raise a TimeoutError if no worker runs for long."""
    import logging
    from concurrent.futures import Future, wait

    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # The caller raises it.
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    last_seen, has_told = time.monotonic(), False
    while not wait([outcome], _POLL_SECONDS).done:
        n_workers, is_working = client.run_on_scheduler(_resume_tasks)
        if is_working:
            last_seen, has_told = time.monotonic(), False
            continue
        waited, limit = time.monotonic() - last_seen, _timeout()
        cause = (
            "those that may run its tasks are gone, retiring or paused for lack of memory"
            if n_workers
            else "the cluster has none"
        )
        advice = f"Add a worker, or allow more time with the Dask setting {_TIMEOUT_SETTING}."
        if waited >= limit:
            raise TimeoutError(f"kmcore waited {limit:g} s for a Dask worker: {cause}. {advice}")
        if waited >= _QUIET_SECONDS and not has_told:
            has_told = True
            logging.getLogger("kmcore").warning(
                "kmcore is waiting up to %g s for a Dask worker: %s. %s", limit, cause, advice
            )
    return outcome.result()


def _timeout() -> float:
    import dask

    setting = dask.config.get(_TIMEOUT_SETTING, None)
    return _MOST_SECONDS if setting is None else float(dask.utils.parse_timedelta(setting))


def _resume_tasks(dask_scheduler: Any) -> tuple[int, bool]:
    """On the scheduler, start stranded tasks. Return the number of workers, and whether any works.

    A task that became ready while no worker ran is started by Dask only when the worker that it
    names comes back, even if it allows other workers.
    """
    stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    if stranded and dask_scheduler.running:
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "kmcore-resume")
    workers, running = dask_scheduler.workers.values(), dask_scheduler.running
    # A paused worker still finishes the tasks that it has begun.
    is_busy = any(each.executing or (each.processing and each in running) for each in workers)
    has_tasks = dask_scheduler.unrunnable or any(each.processing for each in workers)
    return len(workers), is_busy or bool(running and not has_tasks)
