"""How many threads a call may use, from ``n_threads``, ``n_jobs`` and the limits on the process.

Every estimator and function asks here before it calls the engine.
"""

from __future__ import annotations

import functools
import math
import os
import sys

from kmcore import _cgroups
from kmcore._native import _pool_limit, engine
from kmcore._parameters import NONE, Rule, is_int

# Each thread has working memory of its own, so an absurd count is refused.
MAX_THREADS = 1024

THREADS = Rule[int | None](
    f"an integer from 1 to {MAX_THREADS}, or None or -1 to choose automatically",
    lambda value: value is None or (is_int(value) and (value == -1 or 1 <= value <= MAX_THREADS)),
    lambda _, value: None if value is None else int(value),
)
JOBS = NONE | Rule[int](
    "an integer other than 0", lambda value: is_int(value) and value != 0, lambda _, v: int(v)
)


def thread_limit(n_threads: int | None) -> int:
    """Return the most threads that a call may use. The engine uses fewer for small jobs.

    Parameters
    ----------
    n_threads : int or None
        A positive count overrides every other limit. None or -1 gives the least of the CPU
        affinity, the CPU quota and the runtime's setting, which follows ``OMP_NUM_THREADS``
        and threadpoolctl.
    """
    count = None if n_threads is None else THREADS.check("n_threads", n_threads)
    if count is None or count == -1:
        return min(_runtime_threads(), _usable_cpus(), _quota_threads())
    return count


def threads_or_jobs(n_threads: int | None, n_jobs: int | None) -> int:
    """Do as `thread_limit`, with `n_jobs` in place of a missing `n_threads`.

    As in joblib, -1 means all that are available, -2 all but one, and so on.
    """
    jobs = JOBS.check("n_jobs", n_jobs)
    if n_threads is not None or jobs is None:
        return thread_limit(n_threads)
    return min(jobs, MAX_THREADS) if jobs > 0 else max(1, thread_limit(None) + 1 + jobs)


def _runtime_threads() -> int:
    return engine.openmp_threads() if engine.openmp_version() else _pool_limit.limit.threads


def _usable_cpus() -> int:
    if sys.platform == "linux":
        # Where OpenMP binds threads, the caller's own affinity may be a single CPU of the team's.
        return engine.bound_cpus() or len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _quota_threads() -> int:
    """Round the quota up, since 1.5 CPUs finish sooner on two threads than on one."""
    return math.ceil(min(_cgroups.cpu_quota(), MAX_THREADS))
