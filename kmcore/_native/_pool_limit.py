"""The limit on the threads of the engine's own pool, which serves in a build without OpenMP.

It acts as OpenMP's does: it starts at ``OMP_NUM_THREADS``, and threadpoolctl changes it for the
calling thread. So joblib, Dask and scikit-learn limit kmcore in the same way on every platform.
"""

import os
import threading

# The name that src/core/thread_pool.c exports.
SYMBOL = "kmcore_thread_pool"


def _initial_threads() -> int:
    # The variable is a list, with one count for each level of nesting.
    count = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(count) if count.isdecimal() else 0) or os.cpu_count() or 1


class _Limit(threading.local):
    threads = _initial_threads()


limit = _Limit()


def register() -> None:
    """Make the pool known to threadpoolctl, if version 3.2 or later is installed."""
    try:
        import threadpoolctl

        add_controller = threadpoolctl.register
    except (ImportError, AttributeError):
        return

    class PoolController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api, internal_api = "openmp", "kmcore"
        filename_prefixes, check_symbols = ("engine",), (SYMBOL,)

        def get_num_threads(self) -> int:
            return limit.threads

        def set_num_threads(self, num_threads: int) -> None:
            limit.threads = max(num_threads, 1)

        def get_version(self) -> None:
            return None

    add_controller(PoolController)
