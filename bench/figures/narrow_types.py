"""Peak memory and time on float16 and uint8 rows, against the same values in float32."""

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
# Two runs of the same job differ by up to this, since the system counts whole huge pages.
RESOLUTION = 2**21


def in_type(load: Callable[[], Workload], dtype: str) -> Workload:
    """Return a workload rounded to the whole numbers from 0 to 255, which every type holds."""
    workload = load()
    low, span = workload.X.min(), np.ptp(workload.X)
    return replace(workload, X=np.rint((workload.X - low) * (255 / span)).astype(dtype))


def measure(runner: Runner) -> None:
    """Run a default fit on each type, under each metric."""
    for name, load in runner.select(WORKLOADS).items():
        for metric in ("euclidean", "cosine"):
            jobs = {
                dtype: Job("kmcore", "fit", partial(in_type, load, dtype), {"metric": metric})
                for dtype in TYPES
            }
            runner.compare(f"{name}, {metric}", jobs, with_sse=False)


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
        f"is measured to within {megabytes(RESOLUTION)}."
    )
    yield table(["Case", "Time", "Peak memory", "No more than float32"], lines)
