"""Balanced fits of heavily skewed data, and with k = 1,000."""

from functools import partial

from bench import size_workloads
from bench.figures import sizes_speed
from bench.runner import Runner

CASES = {
    "uneven blobs": partial(size_workloads.uneven_blobs, 1_000_000, 100),
    "heavy tails": partial(size_workloads.heavy_tails, 1_000_000, 100),
    "patches, many clusters": partial(size_workloads.patches, 1_000_000, 1000),
    "blobs, many clusters": partial(size_workloads.blobs, 1_000_000, 1000),
    "patches, small clusters": partial(size_workloads.patches, 200_000, 1000),
}

report = sizes_speed.report


def measure(runner: Runner) -> None:
    """Run the same comparison on these cases."""
    sizes_speed.measure_cases(runner, CASES)
