"""Balanced fits against plain Lloyd iterations."""

from collections.abc import Callable, Iterator
from functools import partial
from math import nan

from bench import size_workloads
from bench.libraries import ITERATIONS
from bench.records import Job, Results
from bench.report import at_most, duration, get, number, table, times
from bench.runner import Runner
from bench.workloads import Workload, prepare

MOST_TIME, MOST_TIME_AT_LARGE_K = 4, 6
CASES = {
    "patches": partial(size_workloads.patches, 1_000_000, 100),
    "blobs": partial(size_workloads.blobs, 1_000_000, 100),
    "noise": partial(size_workloads.noise, 1_000_000, 100),
}


def measure(runner: Runner) -> None:
    """Run the cases with clusters of about equal size."""
    measure_cases(runner, CASES)


def measure_cases(runner: Runner, cases: dict[str, Callable[[], Workload]]) -> None:
    """Run the same iterations from the same centers, with and without balance."""
    prepare("table")
    for case, data in cases.items():
        jobs = {
            "balanced": Job("kmcore", "balanced", data),
            "lloyd": Job("kmcore", "same_work", data, {"algorithm": "lloyd"}),
        }
        runner.compare(case, jobs, once_over=5)


def report(results: Results) -> Iterator[str]:
    """Yield the times, and a verdict on each case."""
    lines = []
    for case, row in results.items():
        both = ours, plain = get(row, "balanced"), get(row, "lloyd")
        ratio = (ours.seconds / ours.iterations) / (plain.seconds / plain.iterations)
        sizes = (number(ours.extras.get(end, nan), ",.0f") for end in ("smallest", "largest"))
        lines.append(
            [
                case,
                f"{plain.n_rows:,} x {plain.d}, k = {plain.k:,}",
                " / ".join(map(duration, both)),
                " / ".join(number(each.iterations, ".0f") for each in both),
                " to ".join(sizes),
                times(ratio),
                at_most(ratio, MOST_TIME if plain.k <= 100 else MOST_TIME_AT_LARGE_K),
            ]
        )
    yield (
        f"Up to {ITERATIONS} iterations in float32 from the same random rows, with tol=0. Paired "
        'values are balanced, then KMeans(algorithm="lloyd"). The ratio is of time per iteration. '
        f"It may be {MOST_TIME}x up to k = 100, and {MOST_TIME_AT_LARGE_K}x beyond."
    )
    header = ["Case", "Shape", "Time", "Iterations", "Sizes", "Ratio", "Verdict"]
    yield table(header, lines)
