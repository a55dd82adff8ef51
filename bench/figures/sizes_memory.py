"""Peak memory of a balanced fit as the rows and the clusters grow."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench import size_workloads
from bench.records import Job, Results
from bench.report import at_most, get, megabytes, table, times
from bench.runner import Runner

ROWS = (50_000, 500_000)
CLUSTERS = (10, 100, 1000)
SETTINGS = {"max_iter": 5}
# Linear, with a tenth to spare for the allocator.
MOST_FOR_ROWS = 11
# An n x k table of even one byte a cell would reach this.
MOST_BYTES_A_CELL = 1


def measure(runner: Runner) -> None:
    """Fit noise of each shape, in a fresh process."""
    for k in CLUSTERS:
        for n in ROWS:
            job = Job("kmcore", "balanced", partial(size_workloads.noise, n, k), SETTINGS)
            runner.compare(str(k), {str(n): job}, once_over=0)


def report(results: Results) -> Iterator[str]:
    """Yield peak memory by shape, and whether an n x k table could hide in it."""
    lines = []
    for k, row in results.items():
        few, many = (get(row, str(n)).peak_bytes for n in ROWS)
        growth = many / (few or nan)
        verdict = at_most(growth, MOST_FOR_ROWS)
        lines.append([f"{int(k):,}", megabytes(few), megabytes(many), times(growth), verdict])
    yield "Noise in 16 float32 columns. Memory is beyond the input."
    yield table(["k", *(f"{n:,} rows" for n in ROWS), "Growth", f"At most {MOST_FOR_ROWS}x"], lines)
    largest = get(results.get(str(CLUSTERS[-1]), {}), str(ROWS[-1]))
    per_cell = largest.peak_bytes / (ROWS[-1] * CLUSTERS[-1])
    yield (
        f"The largest fit takes {per_cell:.2f} bytes for each of its n x k cells. Under "
        f"{MOST_BYTES_A_CELL}, so no such table: {at_most(per_cell, MOST_BYTES_A_CELL)}."
    )
