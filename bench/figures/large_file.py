"""A file of 4 GB under the default memory limit, beside the same rows in memory."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench import large
from bench.records import Job, Measurement, Results
from bench.report import at_most, duration, get, holds, megabytes, table, times
from bench.runner import Runner

LIBRARY = "kmcore"
MOST_BYTES, MOST_SLOWDOWN = 1e9, 2

# What `KMeans(k)` has, in place of the fixed work that the tasks ask for.
DEFAULT = {"init": "auto", "max_iter": 300, "tol": "auto"}

# Case -> k and settings.
CASES = {
    "A default fit, k = 32": (32, DEFAULT),
    "A default fit, k = 256": (256, DEFAULT),
    "Given centers, k = 256": (256, {}),
    "k-means||, k = 256": (256, {"init": "k-means||"}),
    "k-means++, k = 32": (32, {"init": "k-means++"}),
}


def measure(runner: Runner) -> None:
    """Run each fit in a process of its own, with the file in the system's cache."""
    with large.prepare().open("rb") as file:
        while file.read(2**24):
            pass
    for case, (k, settings) in CASES.items():
        for task in "file", "memory":
            job = Job(LIBRARY, task, partial(large.mapped, large.N_ROWS, k), settings)
            runner.compare(case, {f"{LIBRARY}/{task}": job}, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the times and the peaks of resident memory."""
    lines = []
    for case, row in results.items():
        pair = get(row, f"{LIBRARY}/file"), get(row, f"{LIBRARY}/memory")
        peaks = [each.extras.get("resident", nan) for each in pair]
        slowdown = pair[0].seconds / pair[1].seconds
        goal = f" {at_most(slowdown, MOST_SLOWDOWN)}" if "default" in case else ""
        lines.append(
            [
                case,
                " / ".join(map(duration, pair)),
                times(slowdown) + goal,
                " / ".join(map(megabytes, peaks)),
                at_most(peaks[0], MOST_BYTES),
                same_bits(*pair),
            ]
        )
    yield "But for the default fits, 25 iterations with tol=0. Pairs are the file, then the array."
    yield table(
        ["Initialization", "Time", "Ratio", "Peak resident", "Under 1 GB", "Same bits"], lines
    )


def same_bits(one: Measurement, other: Measurement) -> str:
    """Tell whether two fits have equal centers, labels and inertia."""
    return holds(
        all(one.extras.get(key, nan) == other.extras.get(key) for key in ("checksum", "inertia"))
    )
