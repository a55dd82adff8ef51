"""The exact silhouette of letter, against scikit-learn."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.records import Job, Results
from bench.report import at_least, duration, get, megabytes, speedup, table, times
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled

LIBRARIES = ("kmcore", "scikit-learn")
LEAST_SPEEDUP = 10


def measure(runner: Runner) -> None:
    """Score the same 26 clusters in each library."""
    data = partial(read_labelled, *local_files("uci/letter.csv.gz"))
    runner.compare("letter", {each: Job(each, "silhouette", data) for each in LIBRARIES})


def report(results: Results) -> Iterator[str]:
    """Yield the times, the values and the goal."""
    fits = {name: get(results["letter"], name) for name in LIBRARIES}
    yield table(
        ["Library", "Time", "Peak memory", "Silhouette"],
        (
            [
                name,
                duration(fit),
                megabytes(fit.peak_bytes),
                f"{fit.extras.get('silhouette', nan):.12f}",
            ]
            for name, fit in fits.items()
        ),
    )
    ratio = speedup(results["letter"], ["scikit-learn"])
    yield f"Speed-up: {times(ratio)}. Target {LEAST_SPEEDUP}x: {at_least(ratio, LEAST_SPEEDUP)}."
