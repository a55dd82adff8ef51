"""Agreement between partitions, against scikit-learn and the definitions."""

import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from scipy.optimize import linear_sum_assignment

from kmcore import metrics

ALL = [
    "adjusted_rand_score",
    "normalized_mutual_info_score",
    "purity_score",
    "matched_accuracy",
    "bcubed",
]


def cases():
    rng = np.random.default_rng(0)
    yield from itertools.product([[0] * 5, range(5), [0, 0, 1, 1, 1]], repeat=2)
    yield [3], [4]
    for _ in range(60):
        n, one, other = rng.integers(2, 60), *rng.integers(1, 6, size=2)
        yield rng.integers(one, size=n) * 3 - 1, rng.integers(other, size=n) - 1


def test_values_are_scikit_learns():
    for true, found in cases():
        expected = sklearn.metrics.adjusted_rand_score(true, found)
        assert metrics.adjusted_rand_score(true, found) == pytest.approx(expected, abs=1e-14)
        for average in "arithmetic", "geometric", "min", "max":
            ours, theirs = (
                each.normalized_mutual_info_score(true, found, average_method=average)
                for each in (metrics, sklearn.metrics)
            )
            assert ours == pytest.approx(theirs, abs=1e-12)


def test_values_follow_the_definitions():
    for true, found in cases():
        table = sklearn.metrics.cluster.contingency_matrix(true, found)
        assert metrics.purity_score(true, found) == table.max(axis=0).sum() / len(true)
        square = np.pad(table, [(0, max(table.shape) - side) for side in table.shape])
        best = max(
            np.trace(square[:, order]) for order in itertools.permutations(range(len(square)))
        )
        assert metrics.matched_accuracy(true, found) == best / len(true)
        same_class, same_cluster = np.equal.outer(true, true), np.equal.outer(found, found)
        both = (same_class & same_cluster).sum(axis=1)
        precision, recall = (
            np.mean(both / same.sum(axis=1)) for same in (same_cluster, same_class)
        )
        expected = precision, recall, 2 / (1 / precision + 1 / recall)
        assert metrics.bcubed(true, found) == pytest.approx(expected)


@pytest.mark.parametrize("name", ALL)
def test_text_gaps_and_noise(name):
    score, true = getattr(metrics, name), [0, 0, 0, 1, 1, 1, 1]
    found = ["x", "x", None, "y", "y", np.nan, "x"]
    assert score(true, found) == score(true, [5, 5, 2, 9, 9, 2, 5])
    assert score(true, found, noise="singletons") == score(true, [5, 5, 2, 9, 9, 3, 5])
    assert score(true, found, noise="drop") == score([0, 0, 1, 1, 1], [5, 5, 9, 9, 5])
    assert score(found, true, noise="drop") == score([5, 5, 9, 9, 5], [0, 0, 1, 1, 1])


@pytest.mark.parametrize("name", ALL)
def test_a_cluster_for_every_row_needs_no_square_table(name):
    rows = np.arange(50_000)
    assert np.min(getattr(metrics, name)(rows, rows[::-1])) == pytest.approx(1)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    ("true", "found", "noise", "message"),
    [
        ([0, 1], [0, 1, 1], "cluster", r"labels_pred has shape \(3,\).* 2 rows"),
        ([0, 1], None, "cluster", "labels_pred has shape"),
        ([0, 1], [0, np.inf], "cluster", "contains infinity"),
        ([0, -1], [-1, 0], "drop", "No row"),
        ([0, 1], [0, 1], "ignore", "noise must be"),
        (pd.Series([0, 1]), pd.Series([0, 1], [1, 0]), "cluster", "another index"),
    ],
)
def test_bad_input(name, true, found, noise, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(true, found, noise=noise)


@pytest.mark.parametrize("name", ALL)
def test_empty_labellings_agree(name):
    assert np.min(getattr(metrics, name)([], [])) == 1


def test_matchings_are_scipys():
    rng = np.random.default_rng(0)
    for _ in range(150):
        n = int(10 ** rng.uniform(1, 4))
        true, found = ((rng.random(n) ** 2 * rng.integers(2, 120)).astype(int) for _ in range(2))
        table = sklearn.metrics.cluster.contingency_matrix(true, found)
        best = table[linear_sum_assignment(table, maximize=True)].sum()
        assert metrics.matched_accuracy(true, found) == best / n
