"""Time of STING and CLIQUE for ten times the rows."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

import kmcore
from bench.records import Measurement, Results
from bench.report import at_most, duration, table, times
from bench.runner import Runner

SIZES = (200_000, 2_000_000)
# Case -> estimator and columns. Every parameter is at its default.
CASES = {
    "STING, 2 columns": ("STING", 2),
    "STING, 4 columns": ("STING", 4),
    "CLIQUE, 2 columns": ("CLIQUE", 2),
    "CLIQUE, 20 columns": ("CLIQUE", 20),
}
GROUPS = 8
RUNS = 5
# Ten, and a margin for rows that no longer fit in a cache.
MOST_TIME = 13


def planted(n_rows: int, n_columns: int) -> np.ndarray:
    """Return uniform rows, eight ninths of which gather in up to four columns each."""
    layout, rng = np.random.default_rng(0), np.random.default_rng(1)
    X, groups = rng.random((n_rows, n_columns)), rng.integers(GROUPS + 1, size=n_rows)
    for group in range(GROUPS):
        rows = np.flatnonzero(groups == group)
        for column in layout.permutation(n_columns)[:4]:
            X[rows, column] = rng.normal(layout.uniform(0.15, 0.85), 0.015, len(rows))
    return X


def measure(runner: Runner) -> None:
    """Time whole fits, labels included. No peer runs, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for case, (name, n_columns) in CASES.items():
        row = {}
        for n_rows in SIZES:
            X, model, seconds = planted(n_rows, n_columns), getattr(kmcore, name)(), []
            for _ in range(RUNS):
                start = perf_counter()
                model.fit(X)
                seconds.append(perf_counter() - start)
            fit = Measurement(min(seconds), runs=RUNS, n_rows=n_rows, k=model.n_clusters_)
            row[str(n_rows)] = fit
        runner.record(case, row)


def report(results: Results) -> Iterator[str]:
    """Yield the growth of time."""
    lines = []
    for case, row in results.items():
        pair = tenth, whole = [row[str(n_rows)] for n_rows in SIZES]
        growth = whole.seconds / tenth.seconds
        found, taken = " / ".join(str(fit.k) for fit in pair), " / ".join(map(duration, pair))
        lines.append([case, found, taken, times(growth), at_most(growth, MOST_TIME)])
    yield f"Pairs are {SIZES[0]:,} and {SIZES[1]:,} rows."
    yield table(["Case", "Clusters", "Time", "Growth", f"At most {MOST_TIME}x"], lines)
