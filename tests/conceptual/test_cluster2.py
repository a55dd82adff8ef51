"""Cluster2 against brute force, and its rules as a reader would apply them."""

import itertools
import math
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kmcore
from conformance.samples import categories, mixed
from kmcore import Cluster2
from kmcore.metrics import adjusted_rand_score

KINDS = {0: "number", 1: "category", 2: "category"}


def tightest(rows):
    """Return the values that the tightest rule allows in each column. The first is ordered."""
    return [set(range(min(rows[:, 0]), max(rows[:, 0]) + 1)), set(rows[:, 1]), set(rows[:, 2])]


def is_disjoint(one, other):
    return any(not own & others for own, others in zip(one, other, strict=True))


def least_sparseness(X, k):
    """Try every partition whose tightest rules do not overlap."""
    least = math.inf
    for rest in itertools.product(range(k), repeat=len(X) - 1):
        if len(set(labels := np.array([0, *rest]))) == k:
            rules = [tightest(X[labels == label]) for label in range(k)]
            if all(itertools.starmap(is_disjoint, itertools.combinations(rules, 2))):
                least = min(least, sum(math.prod(map(len, rule)) for rule in rules))
    return least - len(np.unique(X, axis=0))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_the_least_sparseness_of_a_small_table(seed, k):
    X = np.random.default_rng(seed).integers(4, size=(7, 3))
    X[:, 0] = np.unique(X[:, 0], return_inverse=True)[1]
    model = Cluster2(k, criterion="sparseness", columns=KINDS).fit(X)
    cells = sum(math.prod(map(len, tightest(X[model.labels_ == label]))) for label in range(k))
    assert model.objective_ == cells - len(np.unique(X, axis=0)) == least_sparseness(X, k)


def test_the_entropy_is_that_of_the_clusters():
    X = mixed(300)
    model, total = Cluster2(3).fit(X), 0
    for _, rows in X.groupby(model.labels_):
        for name in "abcd":
            variance = rows[name].var(ddof=0) / X[name].var(ddof=0)
            total += rows[name].count() * math.log(1 + variance / 0.05) / 2
        for name in "efgh":
            counts = rows[name].value_counts()
            total -= sum(n * math.log(n / counts.sum()) for n in counts if n)
    assert model.objective_ == pytest.approx(total / 300)


def meets(frame, rule):
    """Apply the text of a rule."""
    result = np.ones(len(frame), bool)
    for condition in rule.split(" and "):
        if found := re.fullmatch(r"(\w) is (not )?\(?(.*?)\)?", condition):
            cells = frame[found[1]].astype(object).fillna("blank")
            result &= cells.isin(found[3].split(" or ")) ^ bool(found[2])
        elif found := re.fullmatch(r"\((.*([a-d]) .*) or blank\)", condition):
            result &= frame.eval(found[1].replace(" = ", " == ")) | frame[found[2]].isna()
        else:
            result &= frame.eval(condition.replace(" = ", " == "))
    return np.asarray(result)


@pytest.mark.parametrize("criterion", ["entropy", "sparseness"])
def test_each_row_meets_the_text_of_its_own_rule_alone(criterion):
    X = mixed(600)
    for name in "efgh":
        X[name] = X[name].cat.rename_categories(list("wxyz"))
    X["i"] = [f"v{code}" for code in categories(600, 1, 50, 0.3)[:, 0]]
    model = Cluster2(7, criterion=criterion, max_samples=200, beam_width=2).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    for label, texts in enumerate(zip(model.rules_, model.descriptions_, strict=True)):
        for text in texts:
            assert_array_equal(meets(X, text), model.labels_ == label)


@pytest.mark.skipif("KMCORE_DATA" not in os.environ, reason="KMCORE_DATA is not set")
@pytest.mark.parametrize("criterion", ["entropy", "sparseness"])
def test_the_four_soybean_diseases(criterion):
    frame = pd.read_csv(Path(os.environ["KMCORE_DATA"]) / "categorical/soybean_small.csv.gz")
    diseases = frame.pop("class")
    labels = Cluster2(4, criterion=criterion).fit_predict(frame.astype("category"))
    assert adjusted_rand_score(diseases, labels) == 1


def test_many_categories_are_parted_by_what_goes_with_them():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=400)
    side = (codes % 2 == 0) ^ (rng.random((3, 400)) < 0.2)
    frame = pd.DataFrame({"town": [f"t{code}" for code in codes], **dict(enumerate(side))})
    assert adjusted_rand_score(codes % 2, Cluster2(2).fit_predict(frame)) == 1


def test_dates_and_cells_that_the_fit_never_saw():
    days = pd.to_datetime(["2021-03-04", "2021-05-06", "2021-06-01", "2024-07-08", "2024-09-01"])
    model = Cluster2(2).fit(pd.DataFrame({"day": days, "plan": list("ababa")}))
    assert model.report().splitlines() == [
        "Cluster 0: 3 rows (60%)",
        "  day <= 2023-01-01",
        "Cluster 1: 2 rows (40%)",
        "  day > 2023-01-01",
    ]
    assert_array_equal(model.predict([[None, "c"], ["2030-01-01", None]]), [0, 1])


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_extreme_units(blobs, scale):
    assert adjusted_rand_score(blobs[1], Cluster2(4).fit_predict(scale * (blobs[0] + 1e8))) == 1


def test_limits():
    assert Cluster2(1).fit([[1], [2]]).rules_ == ["any row"]
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(2\)"):
        Cluster2(3).fit([["a"], ["b"], ["a"], ["b"]])
    with pytest.raises(ValueError, match="101 usable columns"):
        Cluster2(2).fit(np.eye(101))
    with pytest.raises(ValueError, match="No column of X"):
        Cluster2(2).fit([["a"], ["a"]])
