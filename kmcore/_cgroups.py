"""Limits that Linux control groups put on this process, as in a container. Other systems have none.

`_threads` reads the CPU quota from here, and `_memory` the memory limit.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator


def cpu_quota(proc: str = "/proc/self") -> float:
    """Return the CPUs' worth of time that the process may use, or infinity."""
    quota = math.inf
    for group in _groups("cpu", proc):
        words = _words(group, "cpu.max") or (
            _words(group, "cpu.cfs_quota_us") + _words(group, "cpu.cfs_period_us")
        )
        # No limit is spelled "max" in version 2 and "-1" in version 1.
        if len(words) == 2 and words[0].isdigit():
            quota = min(quota, int(words[0]) / int(words[1]))
    return quota


def memory_quota(proc: str = "/proc/self") -> float:
    """Return the bytes of memory that the process may use, or infinity."""
    quota = math.inf
    for group in _groups("memory", proc):
        words = _words(group, "memory.max") or _words(group, "memory.limit_in_bytes")
        if words and words[0].isdigit():
            quota = min(quota, int(words[0]))
    return quota


def _groups(controller: str, proc: str) -> Iterator[str]:
    """Yield the directory of the process's group and of each ancestor, whose limits also bind."""
    paths = {}
    for line in _read(proc, "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            paths["cgroup2"] = path
        elif controller in controllers.split(","):
            paths["cgroup"] = path

    for line in _read(proc, "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        root, directory = mount.split(" ")[3:5]
        kind, *_, options = filesystem.split(" ")
        if kind not in paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        yield directory
        # A container mounts only its own subtree, so the path counts from the mount's root.
        steps = os.path.relpath(paths[kind], root).split(os.sep)
        if steps[0] not in (os.curdir, os.pardir):
            for step in steps:
                directory = os.path.join(directory, step)
                yield directory


def _words(directory: str, name: str) -> list[str]:
    return _read(directory, name).split()


def _read(directory: str, name: str) -> str:
    """Return a file's text. A file that is absent or hidden states no limit."""
    try:
        with open(os.path.join(directory, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
