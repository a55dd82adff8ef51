"""How often choose_k finds the true number of clusters, or that there are none."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.records import Measurement, Results
from bench.report import duration, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import choose_k

SETS = ("s1", "s2", "s3", "s4", "a1", "r15", "d31", "unbalance")
SHAPES = (
    "box",
    "ball",
    "round Gaussian",
    "stretched Gaussian",
    "exponential",
    "t",
    "log-normal",
    "correlated log-normal",
)
ROWS, COLUMNS, SEEDS = (100, 1000), (1, 2, 3, 5, 10, 20), 3
CRITERIA = ("elbow", "silhouette", "gap", "calinski_harabasz", "bic")


def measure(runner: Runner) -> None:
    """Call it with its defaults, but for the seed."""
    for name in SETS:
        X, classes = labelled_table(*local_files(f"shapes/{name}.csv.gz"))
        _count(runner, name, [X] * SEEDS, len(np.unique(classes)))
    for shape in SHAPES:
        rng = np.random.default_rng(0)
        _count(runner, shape, [_cloud(shape, n, d, rng) for n in ROWS for d in COLUMNS], 1)


def _cloud(shape: str, n_rows: int, n_columns: int, rng: np.random.Generator) -> NDArray[Any]:
    if shape == "box":
        return rng.random((n_rows, n_columns))
    if shape == "exponential":
        return rng.exponential(size=(n_rows, n_columns))
    if shape == "t":
        return rng.standard_t(3, (n_rows, n_columns))
    X = rng.normal(size=(n_rows, n_columns))
    if shape == "log-normal":
        return np.asarray(np.exp(X))
    if shape == "correlated log-normal":
        return np.asarray(np.exp((X + rng.normal(size=(n_rows, 1))) / np.sqrt(2)))
    if shape == "ball":
        radii = rng.random((n_rows, 1)) ** (1 / n_columns)
        return np.asarray(X * radii / np.linalg.norm(X, axis=1, keepdims=True))
    return X if shape == "round Gaussian" else X @ rng.normal(size=(n_columns, n_columns))


def _count(runner: Runner, name: str, tables: list[NDArray[Any]], k: int) -> None:
    start = perf_counter()
    results = [choose_k(X, random_state=seed) for seed, X in enumerate(tables)]
    seconds = (perf_counter() - start) / len(tables)
    right: dict[str, float] = {
        each: sum(result.picks[each] == k for result in results) for each in CRITERIA
    }
    right["best_k"] = sum(result.best_k == k for result in results)
    runner.record(name, {"kmcore": Measurement(seconds, k=k, runs=len(tables), extras=right)})


def report(results: Results) -> Iterator[str]:
    """Yield how many calls were right, in all and by each criterion."""
    columns, cases = ("best_k", *CRITERIA), {name: row["kmcore"] for name, row in results.items()}
    yield table(
        ["Data", "True k", "Calls", *(f"`{each}`" for each in columns), "A call"],
        (
            [name, case.k, case.runs, *(case.extras[each] for each in columns), duration(case)]
            for name, case in cases.items()
        ),
    )
