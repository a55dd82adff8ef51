"""The accuracy of the selective ensemble against one k-means fit, both with default settings."""

from collections.abc import Iterator
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.records import Measurement, Results
from bench.report import duration, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import KMeans, SelectiveEnsemble
from kmcore.metrics import matched_accuracy

SHAPES = ("s1", "s2", "s3", "s4", "a1", "a2", "a3", "r15", "d31", "unbalance")
# The columns and clusters of generated blobs, whose sizes and spreads are even or not.
GENERATED = ((2, 6), (3, 25), (8, 15), (40, 10))
# One k-means fit varies much more, and costs much less.
SEEDS = {KMeans: 20, SelectiveEnsemble: 3}


def measure(runner: Runner) -> None:
    """Fit every set with as many clusters as it has classes."""
    for name, X, classes in _sets():
        row, k = {}, len(np.unique(classes))
        for method, n_seeds in SEEDS.items():
            start = perf_counter()
            fits = [method(k, random_state=seed).fit_predict(X) for seed in range(n_seeds)]
            seconds = (perf_counter() - start) / n_seeds
            accuracy = fmean(matched_accuracy(classes, labels) for labels in fits)
            row[method.__name__] = Measurement(seconds, k=k, extras={"accuracy": accuracy})
        runner.record(name, row)


def _sets() -> Iterator[tuple[str, NDArray[Any], NDArray[Any]]]:
    """Yield each set as "group: name"."""
    for name in SHAPES:
        yield f"Blobs: {name}", *labelled_table(*local_files(f"shapes/{name}.csv.gz"))
    rng = np.random.default_rng(0)
    for n_columns, k in GENERATED:
        for kind, ratio in ("even", 1), ("uneven", 10):
            classes = np.repeat(
                np.arange(k), np.geomspace(100 / ratio**0.5, 100 * ratio, k).astype(int)
            )
            spreads = rng.uniform(ratio**-0.3, ratio**0.3, (k, 1))
            centers = rng.normal(size=(k, n_columns)) * 8 * k ** (1 / n_columns) / n_columns**0.5
            X = centers[classes] + spreads[classes] * rng.normal(size=(len(classes), n_columns))
            yield f"Generated blobs: {k} {kind} in {n_columns} columns", X, classes
    for path in local_files("uci/*.csv.gz"):
        X, classes = labelled_table(path)
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        yield f"UCI: {path.name.removesuffix('.csv.gz')}", X, classes


def report(results: Results) -> Iterator[str]:
    """Yield each set's mean accuracy in percent and its times, and then each group's mean."""
    names = [method.__name__ for method in SEEDS]

    def accuracies(prefix: str) -> list[str]:
        rows = [row for case, row in results.items() if case.startswith(prefix)]
        one, many = (100 * fmean(row[name].extras["accuracy"] for row in rows) for name in names)
        return [f"{one:.1f}", f"{many:.1f}", f"{many - one:+.1f}"]

    lines = [
        [case, *accuracies(case), *(duration(row[name]) for name in names)]
        for case, row in results.items()
    ]
    groups = dict.fromkeys(case.partition(":")[0] for case in results)
    lines += [[f"**{group}**", *accuracies(group), "", ""] for group in groups]
    yield table(["Data", *names, "Gain", "One fit", "The ensemble's fit"], lines)
