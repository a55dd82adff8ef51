"""The default fit on one column, against the optimal partition of ckwrap (Ckmeans.1d.dp)."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bench.records import Job, Results
from bench.report import (
    duration,
    fastest,
    get,
    goals,
    mean_ratio,
    number,
    speedup,
    table,
    times,
    worst,
)
from bench.runner import Runner
from bench.workloads import Workload

COLUMNS: dict[str, Callable[[np.random.Generator, int], NDArray[np.float64]]] = {
    "uniform": lambda rng, n: rng.random(n),
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "ten groups": lambda rng, n: rng.normal(rng.integers(10, size=n), 0.15),
}
# Column, rows, k. ckwrap's time and memory grow as rows times k, which limits the large cases.
CASES = [
    *((name, 10_000, k) for name in COLUMNS for k in (4, 16, 64, 256)),
    *((name, 100_000, k) for name in COLUMNS for k in (4, 16)),
    ("normal", 100_000, 256),
    ("lognormal", 1_000_000, 4),
    ("ten groups", 1_000_000, 16),
    ("normal", 3_000_000, 4),
]
METHODS = "linear", "loglinear"
# Short calls are averaged over as many as make so many rows times clusters.
WORK_A_RUN = 1_000_000
TARGET, AIM = 5, 20


def column(name: str, n_rows: int, k: int) -> Workload:
    """Draw a float64 column."""
    X = COLUMNS[name](np.random.default_rng(0), n_rows)[:, None]
    return Workload(name, X, k, X[:k])


def measure(runner: Runner) -> None:
    """Time whole calls, from the unsorted values to the labels."""
    for name, n_rows, k in CASES:
        data = partial(column, name, n_rows, k)
        job = partial(Job, task="fit", data=data, calls=max(1, WORK_A_RUN // (n_rows * k)))
        jobs = {"kmcore": job("kmcore")}
        jobs |= {method: job("ckwrap", settings={"method": method}) for method in METHODS}
        runner.compare(f"{name}, {n_rows:,} rows, k = {k}", jobs, once_over=1, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield each case against the faster of ckwrap's methods, and the goals."""
    ratios = [speedup(row, METHODS) for row in results.values()]
    lines = []
    for (case, row), ratio in zip(results.items(), ratios, strict=True):
        ours, theirs = get(row, "kmcore"), get(row, fastest(row, METHODS))
        sse = number(ours.sse / theirs.sse, ".12f")
        lines.append([case, duration(ours), duration(theirs), times(ratio), sse])
    yield table(["Case", "kmcore", "ckwrap", "Speed-up", "SSE, ours / theirs"], lines)
    yield goals(
        ("Least speed-up", worst(ratios), TARGET, AIM),
        ("Geometric mean", mean_ratio(ratios), TARGET, AIM),
    )
