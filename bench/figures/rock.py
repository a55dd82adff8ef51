"""ROCK on the votes and on all mushrooms, at the published thresholds."""

import warnings
from collections.abc import Iterator
from time import perf_counter

import numpy as np

import kmcore
from bench.records import Measurement, Results
from bench.report import at_most, duration, table
from bench.runner import Runner
from bench.sources import local_files

# Table -> n_clusters and theta, as in Guha, Rastogi and Shim (1999).
CASES = {"votes": (2, 0.73), "mushroom": (20, 0.8)}
RUNS = 3
MOST_SECONDS = 10


def measure(runner: Runner) -> None:
    """Time whole fits, encoding included. No peer runs, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for name, (k, theta) in CASES.items():
        (path,) = local_files(f"categorical/{name}.csv.gz")
        cells = np.loadtxt(path, dtype=str, delimiter=",", skiprows=1)
        X, classes = cells[:, :-1].astype(object), cells[:, -1]
        X[X == "?"] = None
        model, times = kmcore.ROCK(k, theta=theta), []
        for _ in range(RUNS):
            # The mushrooms run out of links at 21 clusters, as published.
            with warnings.catch_warnings(action="ignore", category=kmcore.ConvergenceWarning):
                start = perf_counter()
                labels = model.fit_predict(X)
                times.append(perf_counter() - start)
        mixed = sum(len(set(classes[labels == label])) > 1 for label in range(model.n_clusters_))
        extras = {"mixed": float(mixed), "outliers": float(np.count_nonzero(labels < 0))}
        fit = Measurement(min(times), runs=RUNS, n_rows=len(X), k=model.n_clusters_, extras=extras)
        runner.record(name, {"kmcore": fit})


def report(results: Results) -> Iterator[str]:
    """Yield the times, what was found, and the goal."""
    lines = []
    for name, row in results.items():
        fit = row["kmcore"]
        counts = [f"{fit.extras[key]:.0f}" for key in ("mixed", "outliers")]
        lines.append([name, fit.n_rows, CASES[name][1], duration(fit), fit.k, *counts])
    yield table(["Table", "Rows", "theta", "Time", "Clusters", "Mixed", "Outliers"], lines)
    slowest = max(row["kmcore"].seconds for row in results.values())
    yield f"Target, at most {MOST_SECONDS} s: {at_most(slowest, MOST_SECONDS)}."
