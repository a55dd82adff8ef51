"""Time and peak memory of a call. Memory is read from Linux's /proc."""

import ctypes
import gc
import re
from collections.abc import Callable
from math import nan
from pathlib import Path
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")


class Meter:
    """Measures the one expression that a task hands to it, and nothing around it."""

    def __init__(self, calls: int = 1) -> None:
        self.calls = calls
        self.seconds = nan
        self.peak_bytes = nan

    def __call__(self, work: Callable[[], T]) -> T:
        """Run ``work``, record its cost, and return its result."""
        gc.collect(0)
        # Freed pages that the allocator kept would be reused without raising the mark.
        ctypes.CDLL(None).malloc_trim(0)
        # Writing 5 lowers the high-water mark to the present resident size.
        Path("/proc/self/clear_refs").write_text("5")
        before = _high_water_mark()
        start = perf_counter()
        for _ in range(self.calls):
            result = work()
        self.seconds = (perf_counter() - start) / self.calls
        self.peak_bytes = _high_water_mark() - before
        return result


def _high_water_mark() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)
