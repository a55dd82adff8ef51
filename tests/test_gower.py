"""Gower's distance, against its definition, in every method that takes it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import kmcore
from conformance.states import assert_same, reloaded

NUMBERS = ["age", "spend", "joined"]


def customers(n_rows, k=3, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(n_rows) % k
    plans = np.where(rng.random(n_rows) < 0.9, truth, rng.integers(k, size=n_rows))
    frame = pd.DataFrame(
        {
            "age": 30 + 10 * truth + rng.normal(size=n_rows),
            "plan": np.array([*"abcdefgh"])[plans],
            "spend": 1e4 * (-truth % k) + 1e3 * rng.normal(size=n_rows),
            "joined": pd.to_datetime(18e3 + 300 * truth + rng.integers(99, size=n_rows), unit="D"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05), truth


def by_definition(rows, points):
    """Return the mean difference over the columns that both fill, in the ranges of `points`."""
    terms = []
    for name in points:
        a, b = rows[name].to_numpy()[:, None], points[name].to_numpy()
        if name in NUMBERS:
            terms.append(np.minimum(abs(a - b) / (points[name].max() - points[name].min()), 1))
        else:
            terms.append(np.where(pd.isna(a) | pd.isna(b), np.nan, a != b))
    return np.ma.masked_invalid(np.array(terms, float)).mean(axis=0).filled(1)


FRAME, TRUTH = customers(300)
FRAME.iloc[7] = None
D = by_definition(FRAME, FRAME)
np.fill_diagonal(D, 0)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_the_silhouette(convert):
    found = kmcore.metrics.silhouette_samples(convert(FRAME), TRUTH, metric="gower")
    assert_allclose(found, silhouette_samples(D, TRUTH, metric="precomputed"), atol=1e-12)


def test_units_ids_and_constants_change_nothing():
    other = FRAME.assign(spend=FRAME.spend / 7 + 3, id=[f"c{i}" for i in range(300)], site="x")
    scores = [kmcore.metrics.silhouette_score(X, TRUTH, metric="gower") for X in (FRAME, other)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-12)


def test_codes_can_be_declared_categories():
    codes = FRAME.assign(plan=FRAME.plan.map({"a": 1, "b": 5, "c": 90}))
    score = kmcore.metrics.silhouette_score
    declared = score(codes, TRUTH, metric="gower", columns={"plan": "category"})
    assert declared == score(FRAME, TRUTH, metric="gower") != score(codes, TRUTH, metric="gower")


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_the_agglomerative_tree(method):
    tree = kmcore.AgglomerativeClustering(3, metric="gower", linkage=method).fit(FRAME)
    assert_allclose(tree.distances_, linkage(squareform(D), method)[:, 2], atol=1e-12)


def test_the_divisive_tree():
    tree = kmcore.DivisiveClustering(3, metric="gower").fit(FRAME)
    given = kmcore.DivisiveClustering(3, metric="precomputed").fit(D)
    assert_array_equal(tree.labels_, given.labels_)


@pytest.mark.parametrize("method", ["fasterpam", "pam", "clara"])
def test_medoids(method):
    model = kmcore.KMedoids(3, metric="gower", method=method, random_state=0).fit(FRAME)
    assert adjusted_rand_score(TRUTH, model.labels_) > 0.8
    assert model.inertia_ == pytest.approx(D[:, model.medoid_indices_].min(axis=1).sum())
    assert_array_equal(model.predict(FRAME), model.labels_)
    assert sorted(model.cluster_centers_[:, 1], key=str) == sorted(
        FRAME.plan[model.medoid_indices_].replace({np.nan: None}), key=str
    )


def test_new_rows_are_measured_in_the_ranges_of_the_fit():
    model = kmcore.KMedoids(3, metric="gower", random_state=0).fit(FRAME)
    new = customers(40, k=5, seed=1)[0]
    expected = by_definition(new, FRAME)[:, model.medoid_indices_]
    assert_same(loaded := reloaded(model), model)
    assert_allclose(loaded.transform(new), expected, atol=1e-12)
    assert_array_equal(loaded.transform(new[:1]), model.transform(new)[:1])
    assert_allclose(loaded.search(new, 2)[1], np.sort(expected)[:, :2], atol=1e-12)
    with pytest.raises(ValueError, match="to or from 'gower'"):
        model.set_params(metric="euclidean").predict(new)


@pytest.mark.parametrize(("k", "size"), [(2, None), (3, 150), (5, None)])
def test_choose_k(k, size):
    frame, truth = customers(300, k)
    weights = None if size else 1 + truth
    choice = kmcore.choose_k(
        frame, range(2, 9), metric="gower", sample_size=size, sample_weight=weights, random_state=0
    )
    assert (choice.best_k, choice.sample_size, choice.has_structure) == (k, size, None)
    assert choice.model.inertia_ == pytest.approx(choice.table["sse"][k - 1])
    assert adjusted_rand_score(truth, choice.model.predict(frame)) > 0.7
    assert str(reloaded(choice)) == str(choice)


def test_choose_k_gives_the_same_without_its_shared_matrix(monkeypatch):
    shared = kmcore.choose_k(FRAME, range(2, 6), metric="gower", random_state=0)
    monkeypatch.setattr("kmcore.medoids._problem.can_spare", lambda _: False)
    alone = kmcore.choose_k(FRAME, range(2, 6), metric="gower", random_state=0)
    assert shared.table["sse"].tolist() == alone.table["sse"].tolist()


def test_choose_k_ends_with_the_distinct_rows():
    with pytest.warns(kmcore.ConvergenceWarning, match="ends at k=3"):
        choice = kmcore.choose_k([["a"], ["b"], ["c"]] * 9, range(2, 6), metric="gower")
    assert choice.best_k == 3


def test_refusals():
    with pytest.raises(ValueError, match='metric="gower" take tables'):
        kmcore.choose_k([["a", 1.0]] * 5)
    with pytest.raises(ValueError, match=r"no column to compare.*constant"):
        kmcore.KMedoids(2, metric="gower").fit([["a"]] * 5)
    with pytest.raises(ValueError, match="needs means"):
        kmcore.choose_k(FRAME, metric="gower", criterion="bic")
    with pytest.raises(ValueError, match="is for KMedoids"):
        kmcore.DBSCAN(metric="gower").fit(FRAME)
    with pytest.raises(ValueError, match="is for KMedoids"):
        kmcore.HDBSCAN(metric="gower").fit(D)
