"""ROCK against a slow reference and the published clusters."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from kmcore import ROCK, ConvergenceWarning
from kmcore._native import engine
from kmcore.categorical._rock import _links

pytestmark = pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")

CARTS = ["abc", "abd", "acd", "bcd", "wxy", "wxz", "wyz", "xyz", "aqz"]
CART_LABELS = [0, 0, 0, 0, 1, 1, 1, 1, -1]


def are_neighbors(rows, others, theta):
    return np.array(
        [[bool(a & b) and len(a & b) / len(a | b) >= theta for b in others] for a in rows]
    )


def slow_history(sets, theta):
    """Return the clusters after each merge, by the definition."""
    near = are_neighbors(sets, sets, theta).astype(float)
    np.fill_diagonal(near, 0)
    links, e = near @ near, 1 + 2 * (1 - theta) / (1 + theta)
    expected = (lambda n: n**e) if theta < 1 else (lambda n: n * np.log(n))
    history = [[[row] for row in range(len(sets))]]
    while True:
        clusters = history[-1]
        members = np.array([np.bincount(rows, minlength=len(sets)) for rows in clusters])
        a = members.sum(axis=1)[:, None].astype(float)
        cross = np.tril(members @ links @ members.T, -1)
        goodness = cross / (expected(a + a.T) - (expected(a) + expected(a.T)))
        if not goodness.any():
            return history
        i, j = np.unravel_index(goodness.argmax(), goodness.shape)
        others = [rows for at, rows in enumerate(clusters) if at not in (i, j)]
        history.append([*others, clusters[i] + clusters[j]])


def slow_labels(history, k, least):
    large = [[rows for rows in clusters if len(rows) >= least] for clusters in history]
    k = min(k, max(map(len, large)))
    chosen = [clusters for clusters in large if len(clusters) >= k][-1]
    labels = np.full(len(history[0]), -1)
    for label, rows in enumerate(sorted(chosen, key=lambda rows: (-len(rows), min(rows)))):
        labels[rows] = label
    return labels


def slow_predict(queries, sets, labels, theta):
    members = labels[:, None] == np.arange(labels.max() + 1)
    counts = are_neighbors(queries, sets, theta).astype(int) @ members
    scores = counts / (members.sum(axis=0) + 1) ** ((1 - theta) / (1 + theta))
    return np.where(counts.any(axis=1), scores.argmax(axis=1), -1)


def random_baskets(seed, n_rows, n_items, size):
    """Draw baskets from overlapping topics, at lengths from nothing to a whole topic."""
    rng = np.random.default_rng(seed)
    topics = [rng.choice(n_items, size, replace=False) for _ in range(5)]
    return [
        set(topics[topic][rng.random(size) < keep].tolist())
        for topic, keep in zip(rng.integers(5, size=n_rows), rng.beta(2, 0.6, n_rows), strict=True)
    ]


def random_table(n_rows):
    return np.random.default_rng(0).choice(np.array(["a", "b", "c", None]), (n_rows, 5))


def as_sets(table):
    return [{item for item in enumerate(row) if item[1] is not None} for row in table]


@pytest.mark.sampled(every=4)
@pytest.mark.parametrize("theta", [0.1, 0.3, 0.5, 0.8, 1])
@pytest.mark.parametrize(("n_items", "size"), [(9, 4), (25, 10), (400, 90)])
def test_equals_the_reference(theta, n_items, size):
    drawn = random_baskets(size, 110, n_items, size)
    sets = [*drawn[:64], set(), set(), *drawn[:4], *drawn[:2]]
    queries = [*drawn[64:], set(), *(basket | {-1, -2} for basket in drawn[:20])]
    history = slow_history(sets, theta)
    assert len(history) > 1
    for k, least in [*((k, 1) for k in range(1, 70, 4)), (1, 3), (3, 3), (6, 2), (40, 3)]:
        model = ROCK(k, theta=theta, min_cluster_size=least).fit(sets)
        assert_array_equal(model.labels_, slow_labels(history, k, least))
        if least > 1:
            expected = slow_predict(queries, sets, model.labels_, theta)
            assert_array_equal(model.predict(queries), expected)


def test_a_table_is_its_items_without_the_missing_ones():
    table = random_table(90)
    expected = slow_labels(slow_history(as_sets(table), 0.4), 4, 5)
    assert expected.max() == 3
    queries = table[:40].copy()
    queries[::2, 0] = "unseen"
    predicted = slow_predict(as_sets(queries), as_sets(table), expected, 0.4)
    for form in (np.asfortranarray, np.ndarray.tolist, pd.DataFrame, as_polars):
        model = ROCK(4, theta=0.4).fit(form(table))
        assert_array_equal(model.labels_, expected)
        assert_array_equal(model.predict(form(queries)), predicted)


def as_polars(table):
    return pl.DataFrame(table.tolist(), orient="row")


def test_forms_of_baskets():
    lists = [list(cart) for cart in CARTS]
    marks = np.array([[letter in cart for letter in "abcdeqwxyz"] for cart in CARTS])
    stored_zeros = sparse.csr_array(np.ones(marks.shape))
    stored_zeros.data[:] = -2.5 * marks.ravel()
    untidy = [[*cart[::-1], cart[0], None, float("nan")] for cart in lists]
    for X, flag in [
        (lists, True),
        (untidy, True),
        (pd.Series(lists), True),
        (pl.Series(lists), True),
        (list(map(np.array, lists)), True),
        (pd.Series(map(frozenset, lists)), False),
        (sparse.coo_matrix(marks), False),
        (stored_zeros, False),
    ]:
        model = ROCK(2, min_cluster_size=2, baskets=flag).fit(X)
        assert model.labels_.tolist() == CART_LABELS
        assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == CART_LABELS
    assert stored_zeros.nnz == marks.size
    assert model.predict([[0, 1], [0, 4]]).tolist() == [0, -1]
    with pytest.raises(ValueError, match="X has 9 features"):
        model.predict(stored_zeros[:, :9])


def test_a_list_of_lists_is_a_table_unless_said_otherwise():
    rows = [list("abc"), list("bca"), list("cab")]
    assert ROCK(1, min_cluster_size=2).fit_predict(rows).tolist() == [-1] * 3
    assert ROCK(1, min_cluster_size=2, baskets=True).fit_predict(rows).tolist() == [0] * 3
    with pytest.raises(ValueError, match="baskets=True"):
        ROCK(1).fit([*rows, ["a"]])


def test_items_come_back_in_the_users_terms():
    frame = pd.DataFrame({"size": [1, 1, 1, 2], "color": ["red"] * 4, "shape": list("ppqr")})
    (items,) = ROCK(1, theta=0.2, min_cluster_size=2).fit(frame).cluster_items_
    assert list(items.items()) == [
        (("color", "red"), 1),
        (("size", 1), 0.75),
        (("shape", "p"), 0.5),
    ]


@pytest.mark.parametrize("X", [[set()] * 3, [[None]] * 3, sparse.csr_array((3, 2)), [{1}]])
def test_nothing_but_outliers(X):
    with pytest.warns(ConvergenceWarning, match="found 0 clusters.*min_cluster_size=5"):
        model = ROCK(1).fit(X)
    assert set(model.labels_) == set(model.predict(X)) == {-1}
    assert model.cluster_items_ == []


def test_a_sample_is_clustered_and_the_rest_labelled():
    sets = random_baskets(0, 300, 25, 10)
    model = ROCK(4, theta=0.5, sample_size=70, random_state=0).fit(sets)
    sample = [sets[row] for row in model.sample_indices_]
    assert len(set(model.sample_indices_)) == 70
    labels = slow_labels(slow_history(sample, 0.5), 4, 5)
    expected = slow_predict(sets, sample, labels, 0.5)
    expected[model.sample_indices_] = labels
    assert_array_equal(model.labels_, expected)
    assert_array_equal(model.fit(sets).labels_, expected)
    first = model.sample_indices_
    assert not np.array_equal(model.set_params(random_state=1).fit(sets).sample_indices_, first)
    assert model.set_params(sample_size=300).fit(sets).sample_indices_ is None


def published(name):
    path = Path(os.environ.get("KMCORE_DATA", ""), "categorical", f"{name}.csv.gz")
    if not path.exists():
        pytest.skip("KMCORE_DATA does not hold categorical/")
    frame = pd.read_csv(path, na_values="?")
    return frame, frame.pop("class")


def test_votes():
    X, party = published("votes")
    counts = pd.crosstab(ROCK(2, theta=0.73).fit_predict(X), party).drop(-1)
    assert counts[["republican", "democrat"]].to_numpy().tolist() == [[5, 201], [144, 22]]


def test_mushroom():
    X, kind = published("mushroom")
    with pytest.warns(ConvergenceWarning, match="found 21 clusters.*no links"):
        counts = pd.crosstab(ROCK(20, theta=0.8).fit_predict(X), kind)
    assert counts.index.tolist() == list(range(21))
    assert [row for row in counts[["e", "p"]].to_numpy().tolist() if all(row)] == [[32, 72]]


@pytest.mark.parametrize(("n_rows", "cause"), [(20_000, "count the links"), (200_000, "find the")])
def test_too_much_work_is_refused(n_rows, cause):
    X = np.zeros((n_rows, 2), int)
    with pytest.raises(ValueError, match=f"{cause}.*Raise theta, or set sample_size"):
        ROCK(1, theta=0.5).fit(X)


def test_too_many_links_are_refused(monkeypatch):
    X = np.arange(1500)[:, None] // 10
    monkeypatch.setattr(_links, "MAX_PAIRS", 150 * 45)
    assert ROCK(150).fit(X).n_clusters_ == 150
    monkeypatch.setattr(_links, "MAX_PAIRS", 150 * 45 - 1)
    with pytest.raises(ValueError, match=r"6,749 pairs.*sample_size"):
        ROCK(150).fit(X)
    # Far past the limit, the forecast refuses before any links are counted.
    monkeypatch.setattr(_links, "MAX_PAIRS", 150 * 15)
    monkeypatch.delattr(engine, "merge_by_links")
    with pytest.raises(ValueError, match="2,250 pairs"):
        ROCK(150).fit(X)


def test_too_many_partners_are_refused(monkeypatch):
    X = [[0]] * 12
    monkeypatch.setattr(_links, "MAX_PARTNERS", 10)
    assert ROCK(1).fit(X).n_clusters_ == 1
    monkeypatch.setattr(_links, "MAX_PARTNERS", 9)
    with pytest.raises(ValueError, match=r"more than 9 others.*sample_size"):
        ROCK(1).fit(X)


@pytest.mark.parametrize(
    "params",
    [
        {"theta": 0},
        {"theta": "best"},
        {"refine": None},
        {"theta": 1.1},
        {"theta": np.nan},
        {"n_clusters": 10},
        {"min_cluster_size": 0},
        {"sample_size": 7},
        {"baskets": "yes"},
    ],
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        ROCK(**params).fit(list(map(set, CARTS)))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (CARTS, "Row 0 of X is 'abc'"),
        ([[1], None], "Row 1 of X is None"),
        ([[1], [[2]]], "Row 1 .* unhashable"),
        (np.eye(3, dtype=bool), "csr_array"),
        (iter([[1]]), "list of baskets"),
        ([], "empty"),
        (sparse.csr_array([[np.nan]]), "NaN"),
    ],
)
def test_bad_baskets(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ROCK(1, baskets=True).fit(X)


def test_predict_takes_the_kind_of_the_fit():
    with pytest.raises(TypeError, match="fitted on a table"):
        ROCK(1).fit([[1, 2]]).predict([{1, 2}])
    with pytest.raises(TypeError, match="fitted on lists"):
        ROCK(1).fit([{1, 2}]).predict(sparse.csr_array([[1, 2]]))


def test_baskets_of_times_stay_times():
    basket = np.array(["2020-01-01"], "M8[ns]")
    (item,) = ROCK(1, baskets=True).fit([basket] * 5).items_
    assert isinstance(item, np.datetime64)
    assert item == basket[0]
