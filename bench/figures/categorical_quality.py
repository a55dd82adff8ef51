"""CACTUS, ROCK and STIRR at their defaults: agreement with the classes of categorical tables."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kmcore
from bench.records import Measurement, Results
from bench.report import at_least, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore.metrics import adjusted_rand_score

Case = tuple[NDArray[Any], NDArray[Any]]

METHODS: dict[str, Callable[[int, int], Any]] = {
    "CACTUS": lambda k, seed: kmcore.CACTUS(),
    "CACTUS, published": lambda k, seed: kmcore.CACTUS(method="published", max_candidates=10**4),
    "ROCK": lambda k, seed: kmcore.ROCK(k),
    "ROCK, theta 0.5": lambda k, seed: kmcore.ROCK(
        k, theta=0.5, sample_size=2000, random_state=seed
    ),
    "STIRR": lambda k, seed: kmcore.STIRR(k, random_state=seed),
    "STIRR, published": lambda k, seed: kmcore.STIRR(k, normalize=False, random_state=seed),
    "KModes": lambda k, seed: kmcore.KModes(k, random_state=seed),
}
TARGETED, LEAST_ARI = ("CACTUS", "ROCK", "STIRR"), 0.6
CLASSIC = ("soybean_small", "votes", "zoo", "mushroom")
READINGS = {"? is a value": False, "? is missing": True}
SEEDS = 3
# The defaults were chosen on the classic tables, and on other binned and planted ones than these.
BINNED = (
    "wine",
    "wdbc",
    "seeds",
    "glass",
    "ionosphere",
    "vehicle",
    "satimage",
    "pendigits",
    "yeast",
)
# Table -> the most values in a column that counts as categorical.
MIXED = {"credit_german_mixed": 10, "heart_mixed": 4}
# Columns, groups, values a column, and the share of cells that are redrawn.
PLANTED = ((6, 3, 4, 0.2), (15, 8, 6, 0.4), (30, 4, 2, 0.4), (60, 10, 4, 0.6), (12, 2, 20, 0.6))
MOST_ROWS = 1000


def read(name: str, has_missing: bool = False) -> Case:
    """Return the cells of a table as text, and its classes."""
    (path,) = local_files(f"categorical/{name}.csv.gz")
    cells = np.loadtxt(path, dtype=str, delimiter=",", skiprows=1, quotechar='"').astype(object)
    if has_missing:
        cells[cells == "?"] = None
    return cells[:, :-1], cells[:, -1]


def held_out() -> Iterator[tuple[str, Case]]:
    """Yield measurements cut at their quartiles, columns of mixed tables, and planted groups."""
    rng = np.random.default_rng(0)
    for name in BINNED:
        X, classes = labelled_table(*local_files(f"uci/{name}.csv.gz"))
        bins = (X[:, :, None] > np.quantile(X, [0.25, 0.5, 0.75], axis=0).T).sum(axis=2)
        rows = rng.permutation(len(X))[:MOST_ROWS]
        yield f"binned: {name}", (bins[rows], classes[rows])
    for name, most in MIXED.items():
        X, classes = read(name)
        yield f"mixed: {name}", (X[:, [len(set(column)) <= most for column in X.T]], classes)
    for width, k, n_values, noise in PLANTED:
        groups = rng.choice(k, MOST_ROWS, p=rng.dirichlet([4] * k))
        modes = rng.integers(n_values, size=(k, width))[groups]
        X = np.where(
            rng.random(modes.shape) < noise, rng.integers(n_values, size=modes.shape), modes
        )
        yield f"planted: {k} groups in {width} columns", (X, groups)


def measure(runner: Runner) -> None:
    """Fit shuffled rows. Outliers count as one more cluster, and a refusal as an ARI of 0."""
    if "kmcore" not in runner.libraries:
        return
    for reading, has_missing in READINGS.items():
        for name in CLASSIC:
            runner.record(f"{reading}: {name}", _compare(read(name, has_missing), SEEDS))
    for name, case in held_out():
        runner.record(name, _compare(case, 1))


def _compare(case: Case, n_seeds: int) -> dict[str, Measurement]:
    (X, classes), row = case, {}
    for method, make in METHODS.items():
        scores = []
        for seed in range(n_seeds):
            order = np.random.default_rng(seed).permutation(len(X))
            with warnings.catch_warnings(action="ignore", category=kmcore.ConvergenceWarning):
                try:
                    labels = make(len(set(classes)), seed).fit_predict(X[order])
                except ValueError as error:
                    if "max_candidates" not in str(error):
                        raise
                    labels = np.zeros(len(X), int)
            scores.append(adjusted_rand_score(classes[order], labels))
        row[method] = Measurement(runs=n_seeds, extras={"ari": float(np.mean(scores))})
    return row


def report(results: Results) -> Iterator[str]:
    """Yield each table's ARI, the mean of each group of tables, and the goal."""
    groups: dict[str, list[list[float]]] = {}
    lines = {}
    for name, row in results.items():
        lines[name] = [row[method].extras["ari"] for method in METHODS]
        groups.setdefault(name.partition(":")[0], []).append(lines[name])
    means = {group: np.mean(scores, axis=0).tolist() for group, scores in groups.items()}
    for title, part in (("Table", lines), ("Mean of", means)):
        cells = [[name, *(f"{score:.2f}" for score in scores)] for name, scores in part.items()]
        yield table([title, *METHODS], cells)
    for method in TARGETED:
        worst = min(means[reading][list(METHODS).index(method)] for reading in READINGS)
        yield f"Target for {method}, at least {LEAST_ARI}: {at_least(worst, LEAST_ARI)}."
