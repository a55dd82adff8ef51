"""Peak memory for ten times the rows and pairs."""

from collections.abc import Callable, Iterator
from functools import partial
from math import nan

from bench.audit import solved
from bench.pair_workloads import blobs_with_pairs, one_group
from bench.records import Job, Results
from bench.report import at_most, duration, get, holds, megabytes, table, times
from bench.runner import Runner
from bench.workloads import Workload

SMALL, LARGE = 100_000, 1_000_000
# Linear, with a tenth to spare for the allocator.
MOST_MEMORY = 11
# Case -> the loader of its workload, given n.
CASES: dict[str, Callable[[int], Callable[[], Workload]]] = {
    "n rows, n pairs": lambda n: partial(blobs_with_pairs, n, n),
    "n rows, 3n pairs": lambda n: partial(blobs_with_pairs, n, 3 * n),
    "One group of n rows, by id": lambda n: partial(one_group, n, as_pairs=False),
    "One group of n rows, by a chain of pairs": lambda n: partial(one_group, n, as_pairs=True),
}


def measure(runner: Runner) -> None:
    """Run a default fit of each case at each size, in a fresh process."""
    for case, data in CASES.items():
        for n in (SMALL, LARGE):
            runner.compare(case, {str(n): Job("kmcore", "constrained", data(n))}, once_over=0)


def report(results: Results) -> Iterator[str]:
    """Yield the growth of memory."""
    lines = []
    for case, row in results.items():
        both = small, large = get(row, str(SMALL)), get(row, str(LARGE))
        growth = large.peak_bytes / (small.peak_bytes or nan)
        lines.append(
            [
                case,
                " / ".join(map(duration, both)),
                holds(all(map(solved, both))),
                " / ".join(megabytes(each.peak_bytes) for each in both),
                times(growth),
                at_most(growth, MOST_MEMORY),
            ]
        )
    yield (
        f"Blobs in 16 float32 columns, k = 10. Paired values are for n = {SMALL:,} and {LARGE:,}. "
        "Memory is beyond the input."
    )
    header = ["Case", "Time", "Constraints", "Peak memory", "Growth", f"At most {MOST_MEMORY}x"]
    yield table(header, lines)
