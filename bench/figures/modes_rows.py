"""Time and memory of KModes for ten times the rows."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.mode_workloads import planted
from bench.records import Job, Results
from bench.report import at_most, duration, get, megabytes, number, table, times
from bench.runner import Runner

OURS = "kmcore"
SIZES = (100_000, 1_000_000)
COLUMNS = CLUSTERS = 20
# Ten, and a margin for rows that no longer fit in a cache.
MOST_TIME = 13
MOST_MEMORY = 10
# Three iterations are few enough that both sizes make them all.
CASES = {"one run of 3 iterations": {"n_init": 1, "max_iter": 3}, "defaults": {}}


def measure(runner: Runner) -> None:
    """Encode and fit planted clusters, each size in a fresh process."""
    for case, settings in CASES.items():
        for n_rows in SIZES:
            job = Job(OURS, "modes", partial(planted, n_rows, COLUMNS, CLUSTERS), settings)
            runner.compare(case, {str(n_rows): job}, once_over=2, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the growth of time and memory."""
    lines = []
    for case, row in results.items():
        pair = tenth, whole = [get(row, str(n_rows)) for n_rows in SIZES]
        time, memory = whole.seconds / tenth.seconds, whole.peak_bytes / (tenth.peak_bytes or nan)
        lines.append(
            [
                case,
                " / ".join(number(each.iterations, ".0f") for each in pair),
                " / ".join(map(duration, pair)),
                times(time),
                at_most(time, MOST_TIME),
                " / ".join(megabytes(each.peak_bytes) for each in pair),
                times(memory),
                at_most(memory, MOST_MEMORY),
            ]
        )
    yield f"Pairs are {SIZES[0]:,} and {SIZES[1]:,} rows of {COLUMNS} columns, k = {CLUSTERS}."
    header = ["Case", "Iterations", "Time", "Growth", f"At most {MOST_TIME}x"]
    yield table([*header, "Peak memory", "Growth", f"At most {MOST_MEMORY}x"], lines)
