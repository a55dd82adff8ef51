"""COBWEB against a plain version that scores whole partitions from their rows."""

import itertools
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
from conformance.samples import categories, mixed
from kmcore import COBWEB
from kmcore.metrics import adjusted_rand_score

LEAST_LOSS = 1e-4


class Reference:
    """A node is a pair of its rows and its children. Nothing is updated incrementally."""

    def __init__(self, numbers, codes, acuity=0.5):
        self.numbers, self.codes = numbers / (acuity * np.nanstd(numbers, axis=0)), codes
        self.used, self.root = Counter(), ([], [])
        for row in range(len(codes)):
            self.add(self.root, row)

    def score(self, rows):
        total = 0
        for column in self.numbers[rows].T:
            if len(values := column[~np.isnan(column)]):
                total += len(values) / np.sqrt(1 + values.var())
        for column in self.codes[rows].T:
            if len(values := column[~np.isnan(column)]):
                total += sum(n * n for n in Counter(values).values()) / len(values)
        return total

    def ranked(self, nodes, row):
        def key(node):
            return -round(self.score([*node[0], row]) - self.score(node[0]), 9), len(node[0])

        return sorted(nodes, key=key)

    def utility(self, nodes, taker, row):
        parts = [node[0] + [row] * (node is taker) for node in nodes]
        return (sum(map(self.score, parts)) - self.score([*itertools.chain(*parts)])) / len(parts)

    def add(self, node, row):
        rows, children = node
        if not children:
            if self.score([*rows, row]) < self.score(rows) + self.score([row]) - LEAST_LOSS:
                children += [(rows.copy(), []), ([row], [])]
            rows.append(row)
            return
        best, second, *_ = self.ranked(children, row)
        others = [child for child in children if child is not best]
        new, merged = ([], []), (best[0] + second[0], [best, second])
        options = {"join": (children, best), "create": ([*children, new], new)}
        if len(children) > 2:
            options["merge"] = [*(c for c in others if c is not second), merged], merged
        if best[1]:
            options["split"] = others + best[1], self.ranked(others + best[1], row)[0]
        name = max(options, key=lambda name: round(self.utility(*options[name], row), 9))
        self.used[name] += 1
        children[:], taker = options[name]
        if name == "split":
            self.add(node, row)
        else:
            rows.append(row)
            self.add(taker, row)

    def parents_and_sizes(self):
        queue = [(-1, self.root)]
        for at, (_, node) in enumerate(queue):
            queue += [(at, child) for child in node[1]]
        return [parent for parent, _ in queue], [len(node[0]) for _, node in queue]


def words(codes):
    return pd.DataFrame(codes).astype("category")


@pytest.mark.parametrize(("n_numeric", "n_categorical"), [(0, 6), (2, 0), (2, 3)])
def test_the_tree_is_that_of_the_reference(n_numeric, n_categorical):
    rng = np.random.default_rng(1)
    numbers = rng.normal(size=(50, n_numeric))
    numbers[rng.random(numbers.shape) < 0.1 * bool(n_categorical)] = np.nan
    codes = categories(50, 6, 3, 0.6, 0.1)[:, :n_categorical]
    frame = pd.concat([pd.DataFrame(numbers), words(codes)], axis=1, ignore_index=True)
    reference, model = Reference(numbers, codes), COBWEB(shuffle=False).fit(frame)
    assert len(reference.used) == 4
    assert (model.parents_.tolist(), model.concept_sizes_.tolist()) == reference.parents_and_sizes()


@pytest.mark.skipif("KMCORE_DATA" not in os.environ, reason="KMCORE_DATA is not set")
def test_the_four_soybean_diseases():
    frame = pd.read_csv(Path(os.environ["KMCORE_DATA"]) / "categorical/soybean_small.csv.gz")
    diseases, X = frame.pop("class"), frame.astype("category")
    for seed in range(5):
        model = COBWEB(4, random_state=seed).fit(X)
        assert adjusted_rand_score(diseases, model.labels_) == 1
        assert_array_equal(COBWEB(random_state=seed).fit(X).predict(X, 4), model.labels_)


def test_batches_with_new_categories_give_the_tree_of_one_fit():
    X = np.array(list("abcd"), object)[categories(60, 5, 4, 0.4)]
    whole, model = COBWEB(3, shuffle=False).fit(X), COBWEB(3, shuffle=False)
    for batch in np.split(X, [1, 2, 4, 30]):
        assert len(model.partial_fit(batch).labels_) == len(batch)
    assert_array_equal(model.parents_, whole.parents_)
    assert_array_equal(model.predict(X), whole.labels_)


def test_a_full_tree_still_learns_a_new_group():
    groups = np.repeat([0, 1, 2], 1500)
    X = np.random.default_rng(0).normal(size=(4500, 3)) + 12 * np.eye(3)[groups]
    model = COBWEB(3, max_concepts=200)
    for batch in np.split(X, 9):
        assert len(model.partial_fit(batch).parents_) <= 200
    assert adjusted_rand_score(groups, model.predict(X)) == 1
    parents, sizes = model.parents_, model.concept_sizes_
    below = np.bincount(parents[1:], sizes[1:], len(sizes))
    assert sizes[0] == 4500
    assert_array_equal(below[below > 0], sizes[below > 0])
    assert not below[model.apply(X)].any()


def test_rows_that_share_nothing_give_a_shallow_tree():
    model = COBWEB().fit(words(np.arange(600).reshape(300, 2)))
    assert np.bincount(model.parents_[1:]).max() == 64
    assert model.parents_.max() <= 64


def test_sorted_numbers_give_no_chain_that_grows_with_the_rows():
    # The column spans 3.5 standard deviations, and leaves lie at least 0.01 of one apart.
    model = COBWEB(shuffle=False).fit(1.5 * np.arange(10_000)[:, None])
    assert len(model.parents_) < 2 * 350


def test_blank_cells_are_predicted_and_the_others_kept():
    groups = np.arange(300) % 3
    frame = pd.DataFrame(
        {
            "pet": np.array(["cat", "dog", "eel"])[groups],
            "kg": 10.0 * groups + np.random.default_rng(0).normal(size=300),
            "born": np.datetime64("2020-01-01") + 1000 * groups.astype("m8[D]"),
            "name": [f"no. {i}" for i in range(300)],
        }
    )
    model = COBWEB().fit(frame)
    assert model.column_kinds_["name"] == "ignore"
    assert_array_equal(model.impute(frame.assign(pet=None))[:, 0], frame["pet"])
    assert_allclose(model.impute(frame.assign(kg=None))[:, 1].astype(float), 10 * groups, atol=2.5)
    ((pet, kg, born, name),) = model.impute([["yak", 20.25, None, "x"]])
    assert (pet, kg, name) == ("yak", 20.25, None)
    assert abs(born - frame["born"][2]) < np.timedelta64(30, "D")
    assert_array_equal(model.predict([[None] * 4, ["yak", None, None, "x"]]), [-1, -1])


def test_a_column_that_never_had_a_value_stays_blank():
    rows = [[1.5, None, None], [2.5, None, None]]
    model = COBWEB(columns={1: "category", 2: "number"}).fit(rows)
    np.testing.assert_equal(model.impute(rows[:1]).tolist(), [[1.5, None, np.nan]])


def test_the_report():
    rows = [["fur", 4.0], ["fur", 4.0], ["fur", 4.0], ["scales", 1.0]]
    assert COBWEB().fit(pd.DataFrame(rows, columns=["skin", "kg"])).report(5).splitlines() == [
        "4 rows (100%)",
        "  3 rows (75%): kg about 4, skin is fur (100%)",
        "  1 row (25%): skin is scales (100%), kg about 1",
    ]


def test_any_cut_has_the_clusters_that_it_asks_for():
    X = mixed(400)
    model = COBWEB().fit(X)
    assert model.n_clusters_ == np.count_nonzero(model.parents_ == 0)
    for count in 1, 2, 7, 80:
        assert model.predict(X, count).max() == count - 1
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(2\)"):
        COBWEB(3).fit([["a"], ["b"], ["a"], ["b"]])


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_extreme_units(blobs, scale):
    assert adjusted_rand_score(blobs[1], COBWEB(4).fit_predict(scale * (blobs[0] + 1e8))) == 1


def test_one_wild_row_does_not_hide_the_groups():
    groups = np.arange(600) % 4
    X = np.random.default_rng(0).normal(size=(600, 4)) + 10 * np.eye(4)[groups]
    X[-1] = 1e6
    groups[-1] = 4
    assert adjusted_rand_score(groups, COBWEB(5, random_state=0).fit_predict(X)) == 1
