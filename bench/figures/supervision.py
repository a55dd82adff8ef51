"""Accuracy against the amount of supervision, on the UCI sets."""

from collections.abc import Iterator
from math import isnan, nan
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

import kmcore
from bench.records import Measurement, Results, Row
from bench.report import table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore.constraints import pairs_from_labels

SEEDS = 10
MOST_ROWS = 2500
HELD_OUT = 0.3
NOISE = 0.1
# Labels a row, and pairs a row.
LABELS = (0.02, 0.05, 0.1, 0.2, 0.5)
PAIRS = (0.1, 0.25, 0.5, 1, 2)
PLAIN = "plain/0"
METHODS = {
    "seeded": LABELS,
    "pinned": LABELS,
    "hard": PAIRS,
    "soft": PAIRS,
    "noisy hard": PAIRS,
    "noisy soft": PAIRS,
}


def measure(runner: Runner) -> None:
    """Fit the small sets with standardized columns. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for path in local_files("uci/*.csv.gz"):
        X, classes = labelled_table(path)
        if len(X) > MOST_ROWS:
            continue
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        trials = [_trial(X, classes, seed) for seed in range(SEEDS)]
        row = {}
        for key in trials[0]:
            # Who meets an error falls back on plain k-means. Leaving those fits out would change
            # the mix of data sets from one point to the next.
            scores = [trial[PLAIN if isnan(trial[key]) else key] for trial in trials]
            failed = fmean(isnan(trial[key]) for trial in trials)
            row[key] = Measurement(extras={"accuracy": fmean(scores), "failed": failed})
        runner.record(path.name.removesuffix(".csv.gz"), row)


def report(results: Results) -> Iterator[str]:
    """Yield mean accuracies, and how many sets gain and lose."""
    yield (
        f"Mean accuracy over {len(results)} sets and {SEEDS} seeds, on {HELD_OUT:.0%} of the rows "
        f"that no constraint touches. Plain k-means has {mean(results, PLAIN):.1%}, and stands in "
        f"for a fit that raises. Noise flips {NOISE:.0%} of the pairs. The last column counts the "
        "sets that gain and lose over a point at the largest amount. This figure has no target."
    )
    for unit, amounts in (("Labels a row", LABELS), ("Pairs a row", PAIRS)):
        yield table(
            [unit, *amounts, "Gain / lose"],
            (_line(results, method) for method in METHODS if METHODS[method] is amounts),
        )


def mean(results: Results, key: str, value: str = "accuracy") -> float:
    """Return the mean over the data sets, for the key "method/amount"."""
    return fmean(row[key].extras[value] for row in results.values())


def gain(row: Row, key: str) -> float:
    """Return a data set's accuracy above that of plain k-means."""
    return row[key].extras["accuracy"] - row[PLAIN].extras["accuracy"]


def _line(results: Results, method: str) -> list[str]:
    keys, cells = [f"{method}/{amount}" for amount in METHODS[method]], [method]
    for key in keys:
        failed = mean(results, key, "failed")
        cells.append(f"{mean(results, key):.1%}" + (f" ({failed:.0%} raise)" if failed else ""))
    gains = [gain(row, keys[-1]) for row in results.values()]
    return [*cells, f"{sum(g > 0.01 for g in gains)} / {sum(g < -0.01 for g in gains)}"]


def _trial(X: NDArray[Any], classes: NDArray[Any], seed: int) -> dict[str, float]:
    rng, n, k = np.random.default_rng(seed), len(X), int(classes.max()) + 1
    held_out, teachers = np.split(rng.permutation(n), [round(HELD_OUT * n)])

    def score(estimator: Any, **knowledge: Any) -> float:
        try:
            labels = estimator(k, random_state=seed).fit(X, **knowledge).labels_
        except (kmcore.InfeasibleConstraintsError, kmcore.ConstraintSearchError):
            return nan
        return _accuracy(classes[held_out], labels[held_out], k)

    def reveal(rows: NDArray[Any]) -> NDArray[Any]:
        return np.where(np.isin(np.arange(n), rows), classes, -1)

    scores = {PLAIN: score(kmcore.KMeans)}
    for amount in LABELS:
        y = reveal(teachers[: round(amount * n)])
        scores[f"seeded/{amount}"] = score(kmcore.SeededKMeans, y=y)
        scores[f"pinned/{amount}"] = score(kmcore.ConstrainedKMeans, known_labels=y)
    soft = {"must_link_weight": "auto", "cannot_link_weight": "auto"}
    for amount in PAIRS:
        pairs = np.vstack(pairs_from_labels(reveal(teachers), round(amount * n), random_state=seed))
        same = np.equal(*classes[pairs.T])
        flipped = rng.permutation(len(pairs)) < round(NOISE * len(pairs))
        for prefix, together in (("", same), ("noisy ", same ^ flipped)):
            links = {"must_link": pairs[together], "cannot_link": pairs[~together]}
            scores[f"{prefix}hard/{amount}"] = score(kmcore.ConstrainedKMeans, **links)
            scores[f"{prefix}soft/{amount}"] = score(kmcore.ConstrainedKMeans, **links, **soft)
    return scores


def _accuracy(classes: NDArray[Any], labels: NDArray[Any], k: int) -> float:
    """Return the share of rows that the best one-to-one naming of the clusters gets right."""
    counts = np.bincount(k * classes + labels, minlength=k * k).reshape(k, k)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes))
