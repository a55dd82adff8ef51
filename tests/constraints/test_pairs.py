"""Pairs and their weights in the forms that users hold, and what is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import kmcore
import puzzles
from kmcore import ConstrainedKMeans

X = np.random.default_rng(0).normal(size=(30, 2))
TOGETHER, APART = puzzles.pairs_within(np.random.default_rng(1), np.arange(30) % 3, 25)
CUSTOMERS = pd.DataFrame(X, index=np.random.default_rng(2).permutation(30))


def fit(rows=X, **arguments):
    return ConstrainedKMeans(3, random_state=0).fit(rows, **arguments)


def read_only(pairs):
    pairs = pairs.copy()
    pairs.flags.writeable = False
    return pairs


FORMS = {
    "repeated": lambda pairs: np.concatenate((pairs, pairs[:, ::-1], pairs[:3])),
    "reversed": lambda pairs: pairs[::-1, ::-1],
    "tuples": lambda pairs: list(map(tuple, pairs.tolist())),
    "set": lambda pairs: set(map(tuple, pairs.tolist())),
    "zip": lambda pairs: zip(*pairs.T, strict=True),
    "dict keys": lambda pairs: dict.fromkeys(map(tuple, pairs.tolist())).keys(),
    "pandas": pd.DataFrame,
    "nullable": lambda pairs: pd.DataFrame(pairs, dtype="Int64"),
    "polars": lambda pairs: pl.DataFrame({"a": pairs[:, 0], "b": pairs[:, 1]}),
    "read-only": read_only,
    **{name: lambda p, name=name: p.astype(name) for name in ("i1", "u8", ">i4", "f2", "O")},
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_fit(name):
    expected = fit(must_link=TOGETHER, cannot_link=APART)
    model = fit(must_link=FORMS[name](TOGETHER), cannot_link=FORMS[name](APART))
    assert puzzles.meets(model.labels_, TOGETHER, APART)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("empty", [[], (), set(), np.empty((0, 2)), pd.DataFrame(columns=[0, 1])])
def test_no_pairs(empty):
    model = fit(CUSTOMERS, must_link=empty, cannot_link=empty, cannot_link_weight=[])
    assert_array_equal(model.labels_, kmcore.KMeans(3, random_state=0).fit_predict(X))
    assert model.violations_.must_link.shape == (0, 2)


@pytest.mark.parametrize("kind", ["must_link", "cannot_link"])
@pytest.mark.parametrize(
    ("pairs", "error", "message"),
    [
        ([(0, 1), (2, 30)], ValueError, "Pair 1 of {} holds 30, .* 0 to 29"),
        ([(-1, 1)], ValueError, "Pair 0 of {} holds -1, "),
        ([(0, 1.5)], ValueError, "Pair 0 of {} holds 1.5, "),
        ([(0, np.nan)], ValueError, "Pair 0 of {} holds nan, "),
        ([(0, 2**70)], ValueError, f"Pair 0 of {{}} holds {2**70}, "),
        ([(0, 1), (2, "a")], TypeError, "Pair 1 of {} holds 'a', "),
        ([(0, None)], TypeError, "Pair 0 of {} holds None, "),
        ([(True, False)], TypeError, "Pair 0 of {} holds True, "),
        (pd.DataFrame([(0, None)], dtype="Int64"), TypeError, "Pair 0 of {} holds <NA>, "),
        (np.ma.masked_equal([(0, 1)], 1), ValueError, "{} has masked entries"),
        ((0, 1), ValueError, r"{} has shape \(2,\). Pass a list of pairs"),
        ([(0, 1, 2)], ValueError, r"{} has shape \(1, 3\)"),
        (3, ValueError, r"{} has shape \(\)"),
        ([(0, 1), (2,)], ValueError, "{} is ragged"),
    ],
)
def test_bad_pairs(kind, pairs, error, message):
    with pytest.raises(error, match=message.format(kind)):
        fit(**{kind: pairs})


@pytest.mark.parametrize("kind", ["must_link", "cannot_link"])
@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (-1, "is -1.0. A weight is zero or more"),
        ([1, np.nan], "is nan at pair 1"),
        ([1, 2, 3], r"must be .* each of the 2 pairs; got shape \(3,\)"),
        ([1, [2, 3]], "must be a number"),
        ("hard", "must be a number, 'auto', .* got 'hard'"),
        (True, "must be a number"),
    ],
)
def test_bad_weights(kind, weight, message):
    with pytest.raises(ValueError, match=f"{kind}_weight {message}"):
        fit(**{kind: [(0, 1), (2, 3)], f"{kind}_weight": weight})


def test_numbers_beside_a_numeric_index_need_pairs_by():
    with pytest.raises(ValueError, match="pairs_by='position' or pairs_by='index'"):
        fit(CUSTOMERS, cannot_link=APART)
    expected = fit(cannot_link=APART).labels_
    names = CUSTOMERS.index.to_numpy()[APART]
    assert_array_equal(fit(CUSTOMERS, cannot_link=APART, pairs_by="position").labels_, expected)
    assert_array_equal(fit(CUSTOMERS, cannot_link=names, pairs_by="index").labels_, expected)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(30),
        pd.Index([f"row {i}" for i in range(30)]),
        pd.CategoricalIndex([f"row {i}" for i in range(30)]),
        pd.date_range("2020-01-01", periods=30),
        pd.date_range("2020-01-01", periods=30, tz="UTC"),
    ],
)
def test_an_index_that_is_unambiguous(index):
    frame, expected = pd.DataFrame(X, index), fit(cannot_link=APART).labels_
    names = pd.DataFrame({"a": index[APART[:, 0]], "b": index[APART[:, 1]]})
    for pairs in APART, names, list(names.itertuples(index=False)):
        assert_array_equal(fit(frame, cannot_link=pairs).labels_, expected)


def test_errors_and_violations_name_rows_as_the_pairs_do():
    frame = pd.DataFrame([0, 1, 50, 90], index=[40, 30, 20, 10])
    with pytest.raises(kmcore.InfeasibleConstraintsError, match=r"Rows: 40, 20\.") as caught:
        fit(frame, must_link=[(20, 40)], cannot_link=[(40, 20)], pairs_by="index")
    assert caught.value.pairs.tolist() == [[40, 20], [40, 20]]
    model = fit(frame, must_link=[(10, 40)], must_link_weight=1e-3, pairs_by="index")
    assert model.violations_.must_link.tolist() == [[40, 10]]


@pytest.mark.parametrize(
    ("rows", "pairs_by", "message"),
    [
        (CUSTOMERS, "label", "pairs_by must be one of"),
        (X, "index", "needs rows with a pandas index"),
        (pd.DataFrame(X, np.arange(30) + 1), "index", "holds 0, which is not in the index"),
        (pd.DataFrame(X, np.arange(30) // 2), "index", "holds 0 more than once"),
    ],
)
def test_bad_names(rows, pairs_by, message):
    with pytest.raises(ValueError, match=message):
        fit(rows, must_link=[(0, 1)], pairs_by=pairs_by)


@pytest.mark.parametrize("name", ["known_labels", "must_link_groups"])
def test_a_series_must_have_the_index_of_the_frame(name):
    values = np.where(np.arange(30) < 6, np.arange(30) % 3, -1)
    with pytest.raises(ValueError, match=f"{name} has another index than X"):
        fit(CUSTOMERS, **{name: pd.Series(values)})
    model = fit(CUSTOMERS, **{name: pd.Series(values, CUSTOMERS.index)})
    assert_array_equal(model.labels_, fit(**{name: values}).labels_)
