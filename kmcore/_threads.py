"""How many threads a call may use."""

from __future__ import annotations

import functools
import math
import os
import sys

from kmcore import _cgroups
from kmcore._errors import ParameterError
from kmcore._native import engine
from kmcore._parameters import is_int

# Each thread has working memory of its own, so an absurd count is refused.
MAX_THREADS = 1024


def thread_limit(n_threads: int | None) -> int:
    """Return the most threads that a call may use. The engine uses fewer for small jobs.

    Parameters
    ----------
    n_threads : int or None
        A positive count overrides every other limit. None or -1 gives the least of the CPU
        affinity, the CPU quota and OpenMP's setting, which follows ``OMP_NUM_THREADS`` and
        threadpoolctl.
    """
    if n_threads is None or (is_int(n_threads) and n_threads == -1):
        return min(engine.openmp_threads(), _usable_cpus(), _quota_threads())
    if is_int(n_threads) and 1 <= n_threads <= MAX_THREADS:
        return int(n_threads)
    raise ParameterError(
        f"n_threads must be an integer from 1 to {MAX_THREADS}, or None or -1 to choose "
        f"automatically; got {n_threads!r}."
    )


def _usable_cpus() -> int:
    if sys.platform == "linux":
        # Where OpenMP binds threads, the caller's own affinity may be a single CPU of the team's.
        return engine.bound_cpus() or len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _quota_threads() -> int:
    """Round the quota up, since 1.5 CPUs finish sooner on two threads than on one."""
    return math.ceil(min(_cgroups.cpu_quota(), MAX_THREADS))
