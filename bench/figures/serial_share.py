"""The share of a default fit outside parallel regions, and what limits it on many cores.

OpenMP is held to one thread, while kmcore cuts its work into tasks for more. That one thread then
runs and times every task, so the figures need no large machine.
"""

import os
from collections.abc import Iterator
from functools import partial
from math import nan
from unittest.mock import patch

from bench.records import Job, Measurement, Results
from bench.report import duration, get, number, table, times
from bench.runner import Runner

TARGET = 0.04
THREADS = 2, 16, 128
# A workload, with the rows to keep of it and the number of clusters.
CASES = [
    ("fashion10", None, 10),
    ("noise", None, 100),
    ("fashion256", None, 256),
    ("news", None, 100),
    ("text1k", None, 1024),
    ("patch16", 100_000, 4096),
    ("text4k", None, 4096),
    ("patch16", None, 16_384),
]


def measure(runner: Runner) -> None:
    """Fit each case as if on each number of threads."""
    for name, n_rows, k in CASES:
        for data in runner.select([name]).values():
            rows = partial(data, n_rows=n_rows, k=k)
            jobs = {str(n): Job("kmcore", "serial_share", rows, {"n_threads": n}) for n in THREADS}
            # Only one run is made, since the times and their parts must come from the same.
            with patch.dict(os.environ, OMP_THREAD_LIMIT="1"):
                case = f"{name}, k = {k:,}"
                runner.compare(case, jobs, once_over=0, keep_processes=True, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the serial shares, and the bounds on the speed-up."""
    lines = []
    for case, row in results.items():
        first, *others = (get(row, str(n)) for n in THREADS)
        share = _serial_seconds(first) / first.seconds
        verdict = "under a second" if first.seconds < 1 else "met" if share <= TARGET else "MISSED"
        bounds = [
            times(first.seconds / (_serial_seconds(each) + each.extras.get("shortest", nan)))
            for each in others
        ]
        lines.append([case, duration(first), number(share, ".1%"), verdict, *bounds])
    header = ["Case", "1 thread", "Serial", f"Target {TARGET:.0%}"]
    yield table([*header, *(f"Bound on {n} cores" for n in THREADS[1:])], lines)
    yield (
        "A bound is the speed-up if each parallel loop took its longest task or an even share of "
        "its work, whichever is more. It leaves out memory bandwidth and the waking of threads."
    )


def _serial_seconds(measurement: Measurement) -> float:
    return measurement.seconds - measurement.extras.get("team", nan)
