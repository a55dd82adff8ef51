"""Peak memory and time on float16 and uint8 rows, against the same values in float32."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench.records import Job, Results
from bench.report import duration, get, holds, megabytes, table
from bench.runner import Runner
from bench.workloads import Workload

WORKLOADS = "pixels", "patch64", "fashion256", "text1k"
TYPES = "float32", "float16", "uint8"
# Peak memory also counts the pages of code that a job runs, and what the allocator keeps.
RESOLUTION = 1_000_000
_PR_SET_THP_DISABLE = 41


def in_type(load: Callable[[], Workload], dtype: str) -> Workload:
    """Return a workload rounded to the whole numbers from 0 to 255, which every type holds."""
    # With huge pages, two runs of one job differ by several megabytes. The process is this job's.
    ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)
    workload = load()
    low, span = workload.X.min(), np.ptp(workload.X)
    return replace(workload, X=np.rint((workload.X - low) * (255 / span)).astype(dtype))


def measure(runner: Runner) -> None:
    """Run a default fit on each type and metric, in a fresh process."""
    for name, load in runner.select(WORKLOADS).items():
        for metric in ("euclidean", "cosine"):
            for dtype in TYPES:
                job = Job("kmcore", "fit", partial(in_type, load, dtype), {"metric": metric})
                runner.compare(f"{name}, {metric}", {dtype: job}, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the memory beyond the input, and the time."""
    lines = []
    for case, row in results.items():
        runs = wide, *narrow = [get(row, dtype) for dtype in TYPES]
        lines.append(
            [
                case,
                " / ".join(map(duration, runs)),
                " / ".join(megabytes(each.peak_bytes) for each in runs),
                holds(all(each.peak_bytes <= wide.peak_bytes + RESOLUTION for each in narrow)),
            ]
        )
    yield (
        f"Default fits on the same values as {' / '.join(TYPES)}. Memory is beyond the input, and "
        f"is measured without huge pages, to within {megabytes(RESOLUTION)}."
    )
    yield table(["Case", "Time", "Peak memory", "No more than float32"], lines)
