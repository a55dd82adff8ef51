"""The loss of the default k-medoids on many rows, against FasterPAM on all of them."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.records import Job, Results
from bench.report import duration, get, number, table
from bench.runner import Runner
from bench.workloads import generate

CASES = {
    "blobs 40,000 x 8, k = 10": partial(generate, 40_000, 8, 10, "float32", True),
    "noise 40,000 x 8, k = 100": partial(generate, 40_000, 8, 100, "float32", False),
}
METHODS = {"default": {}, "fasterpam": {"method": "fasterpam"}}


def measure(runner: Runner) -> None:
    """Fit once with each method."""
    for case, data in CASES.items():
        jobs = {
            name: Job("kmcore", "medoids", data, {"random_state": 0, **settings})
            for name, settings in METHODS.items()
        }
        runner.compare(case, jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield both times, and how far the default's loss lies above the other."""
    lines = []
    for case, row in results.items():
        fits = [get(row, name) for name in METHODS]
        default, full = (fit.extras.get("loss", nan) for fit in fits)
        lines.append([case, *map(duration, fits), number(default / full - 1, "+.2%")])
    yield table(["Case", "Default", "FasterPAM", "Loss of the default"], lines)
