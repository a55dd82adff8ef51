"""The protocol of the studies of labels and pairs: the data, the draws and the scores.

The data is 20 UCI sets and scikit-learn's digits, standardized, with at most 2,000 rows of each.
Methods get the true number of clusters, and are scored only on rows that no label or pair touches.
The figures on semi-supervised learning all draw their supervision here.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from bench.sources import labelled_table, local_files

SEEDS = range(3)
MOST_ROWS = 2000
# With pairs, this share of the rows is in no pair, and is scored.
HELD_OUT = 0.3


class Case(NamedTuple):
    """The share of labelled rows or the number of pairs, and what is wrong or missing in them."""

    labels: float = 0
    pairs: int = 0
    wrong: float = 0
    unlabelled_classes: float = 0


CASES = {
    "2% labels": Case(labels=0.02),
    "5% labels": Case(labels=0.05),
    "10% labels": Case(labels=0.1),
    "10% labels, a tenth wrong": Case(labels=0.1, wrong=0.1),
    "10% labels, classes missing": Case(labels=0.1, unlabelled_classes=1 / 3),
    "100 pairs": Case(pairs=100),
    "300 pairs": Case(pairs=300),
    "1,000 pairs": Case(pairs=1000),
    "1,000 pairs, a tenth wrong": Case(pairs=1000, wrong=0.1),
}


class Trial(NamedTuple):
    """One draw of supervision. With labels the pairs are None, and with pairs `y` is None."""

    X: NDArray[np.float64]
    classes: NDArray[np.intp]
    n_clusters: int
    y: NDArray[np.intp] | None
    must_link: NDArray[np.intp] | None
    cannot_link: NDArray[np.intp] | None
    scored: NDArray[np.bool_]
    renames: bool

    def score(self, labels: NDArray[Any]) -> float:
        """Return the accuracy of a label for every row, on the rows that count."""
        return accuracy(self.classes[self.scored], np.asarray(labels)[self.scored], self.renames)


def set_names(half: str | None = None) -> list[str]:
    """Return the names of all sets, or of the "development" or the "test" half.

    The halves alternate in alphabetical order. Defaults are chosen on the first alone.
    """
    paths = local_files("uci/*.csv.gz")
    names = sorted(["digits", *(path.name.removesuffix(".csv.gz") for path in paths)])
    return half_of(names, half)


def half_of(names: list[str], half: str | None) -> list[str]:
    """Return one half of the sorted names of all sets, or all of them."""
    return {None: names, "development": names[::2], "test": names[1::2]}[half]


@cache
def load(name: str) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return a set's standardized rows, and their classes numbered from 0."""
    if name == "digits":
        from sklearn.datasets import load_digits

        X, classes = load_digits(return_X_y=True)
    else:
        X, classes = labelled_table(*local_files(f"uci/{name}.csv.gz"))
    rows = np.sort(np.random.default_rng(0).permutation(len(X))[:MOST_ROWS])
    X, spreads = X[rows], X[rows].std(axis=0)
    X = (X - X.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    return X, np.unique(classes[rows], return_inverse=True)[1]


def trial(name: str, case: Case | str, seed: int) -> Trial | None:
    """Draw a case's supervision for a set. Missing classes need three classes, or this is None."""
    case = CASES[case] if isinstance(case, str) else case
    (X, classes), rng = load(name), np.random.default_rng(seed)
    k = int(classes.max()) + 1
    if case.pairs:
        scored = hold_out(len(X), rng)
        pairs = draw_pairs(classes, np.flatnonzero(~scored), case.pairs, rng, case.wrong)
        return Trial(X, classes, k, None, *pairs, scored, renames=True)
    if case.unlabelled_classes and k < 3:
        return None
    y = draw_labels(classes, case.labels, rng, case.wrong)
    missing = rng.permutation(k)[: round(case.unlabelled_classes * k)]
    y[np.isin(classes, missing)] = -1
    return Trial(X, classes, k, y, None, None, y < 0, renames=len(missing) > 0)


def draw_labels(
    classes: NDArray[Any], share: float, rng: np.random.Generator, wrong: float = 0
) -> NDArray[np.intp]:
    """Return the classes of a random share of the rows, one of each class among them, or -1.

    The share `wrong` of the labels names another class. Each class keeps one right label.
    """
    order = rng.permutation(len(classes))
    firsts = np.unique(classes[order], return_index=True)[1]
    order, k = np.concatenate((order[firsts], np.delete(order, firsts))), len(firsts)
    rows = order[: max(k, round(share * len(classes)))]
    y = np.full(len(classes), -1)
    y[rows] = classes[rows]
    spoiled = rows[k:][: round(wrong * len(rows))]
    y[spoiled] = (y[spoiled] + rng.integers(1, k, len(spoiled))) % k
    return y


def hold_out(n_rows: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return which rows no pair may touch."""
    return rng.permutation(n_rows) < round(HELD_OUT * n_rows)


def draw_pairs(
    classes: NDArray[Any],
    rows: NDArray[Any],
    count: int,
    rng: np.random.Generator,
    wrong: float = 0,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return distinct random pairs among `rows`, as must-links and cannot-links.

    The share `wrong` of them is in the wrong list.
    """
    numbers = rng.choice(len(rows) * (len(rows) - 1) // 2, count, replace=False)
    # Pair (i, j) with j < i has the number i (i - 1) / 2 + j.
    first = ((1 + np.sqrt(1 + 8 * numbers)) // 2).astype(np.intp)
    pairs = rows[np.column_stack((first, numbers - first * (first - 1) // 2))]
    same = np.equal(*classes[pairs.T]) ^ (np.arange(count) < round(wrong * count))
    return pairs[same], pairs[~same]


def accuracy(classes: NDArray[Any], labels: NDArray[Any], renames: bool = False) -> float:
    """Return the share of right labels, as they stand or under the best one-to-one renaming."""
    if not renames:
        return float(np.mean(classes == labels))
    labels = np.unique(labels, return_inverse=True)[1]
    counts = np.zeros((classes.max() + 1, labels.max() + 1))
    np.add.at(counts, (classes, labels), 1)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes))
