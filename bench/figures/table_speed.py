"""TableClustering on a million messy rows, from a CSV file and from a frame."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import kmcore
from bench.records import Measurement, Results
from bench.report import at_least, at_most, duration, speedup, table, times
from bench.runner import Runner
from bench.table_workloads import pipeline, write_customers
from kmcore.metrics import adjusted_rand_score

N_ROWS, K = 1_000_000, 5
LEAST_SPEEDUP, MOST_SLOWDOWN = 5, 3


def measure(runner: Runner) -> None:
    """Time each call in turn, in this process. Arrow reads for kmcore, and pandas for the peer."""
    import pandas as pd
    import pyarrow.csv

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "customers.csv"
        frame, truth = write_customers(path, N_ROWS)
        readers: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
            "A CSV file": (
                lambda: pyarrow.csv.read_csv(path),
                lambda: pd.read_csv(path, parse_dates=["joined", "exported"]),
            ),
            "A pandas frame": (lambda: frame, lambda: frame),
        }
        for case, (ours, theirs) in readers.items():
            row = {}
            for name, k in ("kmcore", K), ("choosing k", "auto"), ("scikit-learn", None):
                seconds = []
                for _ in range(runner.repeats):
                    start = time.perf_counter()
                    model = kmcore.TableClustering(k) if k else None
                    labels = model.fit_predict(ours()) if model else pipeline(theirs(), K)
                    seconds.append(time.perf_counter() - start)
                extras = {"ari": adjusted_rand_score(truth, labels)}
                row[name] = Measurement(min(seconds), runs=len(seconds), extras=extras)
            runner.record(case, row)


def report(results: Results) -> Iterator[str]:
    """Yield the times with the ARI against the planted segments, and the verdicts."""
    yield table(
        ["From", "Given k (ARI)", "Choosing k (ARI)", "scikit-learn (ARI)"],
        (
            [case, *(f"{duration(each)} ({each.extras['ari']:.3f})" for each in row.values())]
            for case, row in results.items()
        ),
    )
    row = results["A CSV file"]
    ratio, cost = speedup(row, ["scikit-learn"]), speedup(row, ["choosing k"])
    yield f"From the file, {times(ratio)} as fast: {at_least(ratio, LEAST_SPEEDUP)}."
    yield f"Choosing k takes {times(cost)} the time: {at_most(cost, MOST_SLOWDOWN)}."
