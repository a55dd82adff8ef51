"""`KMeans(missing="ignore")` against Lloyd's algorithm over the present cells in NumPy."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from conformance.states import reloaded
from kmcore import ConvergenceWarning, KMeans

RNG = np.random.default_rng(0)
TRUTH = np.arange(600) % 6
WHOLE = 4 * RNG.normal(size=(6, 11))[TRUTH] + RNG.normal(size=(600, 11))
X = np.where(RNG.random(WHOLE.shape) < 0.3, np.nan, WHOLE)


def model(k=6, **params):
    return KMeans(k, missing="ignore", random_state=0, **params)


def squares(rows, centers):
    return np.nansum((rows[:, None] - centers) ** 2, axis=2)


@pytest.mark.parametrize("weights", [None, RNG.integers(3, size=600) * 5.0])
def test_given_centers_follow_lloyd(weights):
    centers, counts = WHOLE[:30:7] / 2, np.ones(600) if weights is None else weights
    fitted = model(5, init=centers, tol=0).fit(X, sample_weight=weights)
    for _ in range(50):
        members = (squares(X, centers).argmin(axis=1) == np.arange(5)[:, None]) * counts
        centers = members @ np.nan_to_num(X) / (members @ ~np.isnan(X))
    assert_allclose(fitted.cluster_centers_, centers)
    assert_array_equal(fitted.labels_, squares(X, centers).argmin(axis=1))
    assert fitted.inertia_ == pytest.approx(counts @ squares(X, centers).min(axis=1))
    assert fitted.score(X, sample_weight=weights) == -fitted.inertia_


@pytest.mark.parametrize(
    "params", [{}, {"init": "k-means++", "n_init": 9}, {"refine": True}, {"max_samples": 200}]
)
def test_finds_the_clusters(params):
    assert adjusted_rand_score(TRUTH, model(**params).fit_predict(X)) > 0.97


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_queries_do_not_depend_on_the_other_rows(dtype):
    rows = X.astype(dtype)
    fitted = reloaded(model().fit(rows))
    expected = squares(rows.astype(float), fitted.cluster_centers_)
    matrix, (labels, least) = fitted.transform(rows), fitted.search(rows, 3)
    assert fitted.cluster_centers_.dtype == matrix.dtype == dtype
    assert_allclose(matrix, np.sqrt(expected), rtol=1e-6)
    assert_array_equal(labels, expected.argsort(axis=1)[:, :3])
    assert_array_equal(fitted.predict(rows), fitted.labels_)
    for some in np.isnan(rows).any(axis=1), ~np.isnan(rows).any(axis=1):
        assert_array_equal(fitted.transform(rows[some]), matrix[some])
        assert_array_equal(fitted.search(rows[some], 3)[1], least[some])


def test_whole_rows_give_the_usual_fit():
    for rows in WHOLE, sparse.csr_array(WHOLE):
        usual = KMeans(6, random_state=0).fit(rows)
        assert_array_equal(model().fit(rows).cluster_centers_, usual.cluster_centers_)


def test_every_kind_of_blank():
    frame, cells = pd.DataFrame(X).add_prefix("x"), np.where(np.isnan(X), None, X)
    tables = frame, frame.astype("Float64"), pl.from_pandas(frame), pa.Table.from_pandas(frame)
    expected = model(n_threads=1).fit(X).cluster_centers_
    for rows in *tables, cells.tolist(), np.ma.masked_invalid(X), np.asfortranarray(X):
        assert_array_equal(model().fit(rows).cluster_centers_, expected)
    with pytest.raises(ValueError, match="feature names"):
        model().fit(frame).predict(frame.iloc[:, ::-1])


def test_a_row_of_blanks_has_no_cluster():
    fitted = model(2).fit([[0, 0], [None, None], [2, None], [9, 9], [None, 7]])
    assert sorted(fitted.cluster_centers_.tolist()) == [[1, 0], [9, 8]]
    assert (fitted.labels_[1], fitted.inertia_) == (-1, 4)
    assert np.isnan(fitted.transform([[np.nan, np.nan]])).all()


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        model(3).fit([[0, 0], [0, None], [5, 5], [None, 5]])


@pytest.mark.parametrize(
    ("params", "rows", "message"),
    [
        ({"missing": "error"}, X, "contains NaN"),
        ({"missing": "drop"}, X, "missing must be"),
        ({"metric": "cosine"}, X, "needs metric='euclidean'"),
        ({"memory_limit": "1GB"}, X, "Unset memory_limit"),
        ({"callback": print}, X, "do not take callback"),
        ({}, X * [1, np.nan, *[1] * 9], "Column 1 of X is blank"),
        ({}, X * np.inf, "infinity"),
        ({}, X[:3], "n_clusters"),
        ({}, sparse.csr_array(X), "contains NaN"),
    ],
)
def test_refusals(params, rows, message):
    with pytest.raises(ValueError, match=message):
        model().set_params(**params).fit(rows)
