"""MinMaxCut beside scikit-learn's spectral clustering, for ten times the rows."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.moons import moons
from bench.records import Job, Results
from bench.report import at_most, duration, get, megabytes, number, speedup, table, times
from bench.runner import Runner

OURS, PEER = "kmcore", "scikit-learn"
SIZES = (10_000, 100_000)
# Linear, with a tenth to spare for the allocator.
MOST_MEMORY = 11


def measure(runner: Runner) -> None:
    """Fit two moons that touch, each size in fresh processes."""
    for n_rows in SIZES:
        jobs = {name: Job(name, "cut", partial(moons, n_rows)) for name in (OURS, PEER)}
        runner.compare(str(n_rows), jobs, once_over=4, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield times, memory and errors, and the growth of memory."""
    lines = []
    for case, row in results.items():
        pair = get(row, OURS), get(row, PEER)
        lines.append(
            [
                f"{int(case):,}",
                " / ".join(map(duration, pair)),
                times(speedup(row, [PEER], OURS)),
                " / ".join(megabytes(each.peak_bytes) for each in pair),
                " / ".join(number(each.extras.get("wrong", nan), ".2%") for each in pair),
            ]
        )
    yield "Two moons, 10 neighbors. Pairs are MinMaxCut, then scikit-learn's SpectralClustering."
    yield table(["Rows", "Time", "Speed-up", "Peak memory", "Rows with the wrong moon"], lines)
    small, large = (get(results.get(str(n_rows), {}), OURS).peak_bytes for n_rows in SIZES)
    growth = large / (small or nan)
    yield f"Memory grows {times(growth)}; at most {MOST_MEMORY}x: {at_most(growth, MOST_MEMORY)}."
