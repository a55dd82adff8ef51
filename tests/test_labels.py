"""The one convention for labels, in each estimator that takes them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kmcore import ConstrainedKMeans, SeededKMeans

X = np.array([[0.0], [1], [100], [101], [200], [201]])
NAN = float("nan")
DAYS = np.array(["2021-01-01", "NaT", "NaT", "NaT", "2020-01-01", "NaT"], "datetime64[ns]")


@pytest.fixture(params=[(SeededKMeans, "y"), (ConstrainedKMeans, "known_labels")])
def fit(request):
    kind, name = request.param
    return lambda y, k=3, rows=X: kind(k, random_state=0).fit(rows, **{name: y})


def spread(first, last, blank):
    """Label one row of the first pair and one of the last."""
    return [first, blank, blank, blank, last, blank]


@pytest.mark.parametrize(
    "y",
    [
        spread(2, 0, -1),
        spread(2, 0, None),
        spread(2, 0, NAN),
        spread(2.0, 0.0, -1.0),
        spread(Decimal(2), Decimal(0), None),
        [2, None, -1, NAN, 0, pd.NA],
        np.array(spread(2, 0, -1), np.int8),
        np.array(spread(2, 0, -1), ">i4"),
        np.array(spread(2, 0, NAN), np.float16),
        np.array(spread(2, 0, -1))[:, None],
        np.ma.masked_equal(np.array(spread(2, 0, 9), np.uint8), 9),
        pd.Series(spread(2, 0, None)),
        pd.Series(spread(2, 0, None), dtype="UInt8"),
        pd.DataFrame({"y": spread(2, 0, None)}, dtype="Int64"),
        pl.Series(spread(2, 0, None)),
        pl.DataFrame({"y": spread(2, 0, None)}),
    ],
)
def test_whole_numbers_are_cluster_numbers_and_the_gap_is_found(fit, y):
    model = fit(y)
    assert model.labels_.tolist() == [2, 2, 1, 1, 0, 0]
    assert model.classes_.tolist() == [0, 2]
    assert model.predict_classes([[3], [190]]).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("y", "answers"),
    [
        (spread("b", "a", None), ["b", None, "a"]),
        (spread("b", "a", -1), ["b", None, "a"]),
        (spread("b", "a", NAN), ["b", None, "a"]),
        (np.array(spread("b", "a", -1)), ["b", None, "a"]),
        (np.array(spread(b"b", b"a", -1), "S"), [b"b", None, b"a"]),
        (pd.Series(spread("b", "a", None), dtype="string"), ["b", None, "a"]),
        (pd.Categorical(spread("b", "a", None), ["unused", "b", "a"]), ["b", None, "a"]),
        (pl.Series(spread("b", "a", None), dtype=pl.Categorical), ["b", None, "a"]),
        (spread(3, 1, -1), [3, -1, 1]),
        (spread(2, -2, None), [2, -1, -2]),
        (spread(2**60 + 1, 2**60, None), [2**60 + 1, -1, 2**60]),
        (spread(2**70 + 1, 2**70, None), [2**70 + 1, -1, 2**70]),
        (spread(2, 0.5, None), [2.0, NAN, 0.5]),
        (np.array(spread(2, 0.5, -1)), [2.0, -1.0, 0.5]),
        (np.array(spread(np.inf, 0, NAN)), [np.inf, NAN, 0.0]),
        (spread(Decimal("1.5"), Decimal(0), None), [Decimal("1.5"), None, Decimal(0)]),
        (spread(True, False, None), [True, None, False]),
        (DAYS, [DAYS[0], None, DAYS[4]]),
    ],
)
def test_other_labels_take_clusters_in_sorted_order(fit, y, answers):
    model = fit(y)
    assert model.labels_.tolist() == [1, 1, 2, 2, 0, 0]
    assert model.classes_.tolist() == [answers[2], answers[0]]
    assert repr(model.predict_classes([[3], [103], [190]]).tolist()) == repr(answers)


def test_unsigned_labels_have_no_marker_of_their_own(fit):
    model = fit(np.array([255, 255, 255, 7, 7, 7], np.uint8), 2)
    assert model.classes_.tolist() == [7, 255]
    assert model.cluster_classes_.tolist() == [7, 255]
    model = SeededKMeans(3).fit(X, np.array([255, 255, 255, 7, 7, 7], np.uint8))
    assert model.cluster_classes_.tolist() == [7, 255, -1]


@pytest.mark.parametrize("y", [None, [None] * 6, [-1] * 6, np.full(6, NAN)])
def test_no_labels(fit, y):
    model = fit(y)
    assert (len(model.classes_), model.inertia_) == (0, 1.5)
    assert all(answer == -1 or np.isnan(answer) for answer in model.predict_classes(X))


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        ([*"abcdab"], ValueError, "4 classes, but n_clusters=3"),
        ([0, 1], ValueError, r"shape \(2,\). Pass one value for each of the 6 rows"),
        (np.zeros((6, 2)), ValueError, r"shape \(6, 2\)"),
        ("abcabc", ValueError, r"shape \(\)"),
        (spread("a", 1, None), TypeError, "type int, str, which cannot be sorted"),
        (spread([1], [1, 2], None), TypeError, "type list"),
        (np.ones(6, complex), TypeError, "complex numbers"),
    ],
)
def test_bad_labels(fit, y, error, message):
    with pytest.raises(error, match=message):
        fit(y)


def test_a_series_with_another_index(fit):
    with pytest.raises(ValueError, match=r"another index than X.*reindex"):
        fit(pd.Series(spread(2, 0, -1))[::-1], rows=pd.DataFrame(X))
