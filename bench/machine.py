"""The processor that the benchmarks run on."""

import os
import platform
from functools import cache
from pathlib import Path


@cache
def _cpuinfo() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def has(flag: str) -> bool:
    """Return whether an x86 processor has a feature, named as in /proc/cpuinfo."""
    return flag in _cpuinfo().get("flags", "").split()


def cores() -> int:
    """Return the number of processors that this process may use."""
    return len(os.sched_getaffinity(0))


def describe() -> str:
    """Return the processor's name, core count and widest vector instructions."""
    parts = [_cpuinfo().get("model name", platform.machine()), f"{cores()} cores"]
    if has("avx2"):
        parts.append("AVX-512" if has("avx512f") else "AVX2")
    return ", ".join(parts)
