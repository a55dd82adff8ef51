"""Refuse a job that cannot fit in memory, before the system kills the process for it.

Any code that is about to make a large allocation calls `require_memory` with its estimate.
"""

from __future__ import annotations

import ctypes
import functools
import math
import os
import sys

from kmcore import _cgroups

# Any machine that runs NumPy has this much, so smaller needs skip the look-up.
_ALWAYS_AVAILABLE = 2**24


def require_memory(n_bytes: int, what: str) -> None:
    """Raise MemoryError if `n_bytes` exceeds the memory of the machine or the control group.

    Parameters
    ----------
    n_bytes : int
        The need.
    what : str
        What needs it, as the subject of a sentence: "The distance matrix".
    """
    if n_bytes > _ALWAYS_AVAILABLE and n_bytes > _capacity():
        raise MemoryError(
            f"{what[:1].upper()}{what[1:]} needs {format_bytes(n_bytes)} of memory, but this "
            f"process can use at most {format_bytes(_capacity())}. Make the job smaller or "
            "run it with more memory."
        )


def can_spare(n_bytes: int) -> bool:
    """Tell whether a cache of `n_bytes` would leave half of the memory for other things."""
    return n_bytes <= _ALWAYS_AVAILABLE or 2 * n_bytes <= _capacity()


def at_most_a_quarter(n_bytes: int) -> int:
    """Return `n_bytes`, or a quarter of the memory if that is less."""
    return int(min(n_bytes, _capacity() / 4))


@functools.cache
def _capacity() -> float:
    if sys.platform == "win32":
        # A MEMORYSTATUSEX starts with its own size, and has the physical memory at byte 8.
        status = (ctypes.c_uint64 * 8)(64)
        return status[1] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else math.inf
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), _cgroups.memory_quota())


def format_bytes(n_bytes: float) -> str:
    """Return a size as people read it."""
    for unit, size in (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20)):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes / 2**10:,.1f} KiB"
