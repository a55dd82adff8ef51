"""One set of names for metrics, and costs that follow the stored values, in every method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cityblock
from sklearn.metrics.pairwise import manhattan_distances

import kmcore
from kmcore import metrics, seeding

X = np.random.default_rng(0).normal(size=(70, 3))
LABELS = np.arange(70) % 3

BY_PAIRS = {
    "medoids": lambda X, m: (
        kmcore.KMedoids(3, metric=m, random_state=0).fit(X[:60]).transform(X[50:])
    ),
    "dbscan": lambda X, m: kmcore.DBSCAN(1.0, metric=m).fit_predict(X),
    "average": lambda X, m: (
        kmcore.AgglomerativeClustering(metric=m, linkage="average").fit(X).linkage_matrix_
    ),
    "divisive": lambda X, m: kmcore.DivisiveClustering(metric=m).fit(X).distances_,
    "silhouette": lambda X, m: metrics.silhouette_samples(X, LABELS, metric=m),
}
BY_MEANS = {
    **{
        name: lambda m, name=name: (
            getattr(kmcore, name)(3, metric=m, random_state=0).fit(X).transform(X)
        )
        for name in ["KMeans", "MiniBatchKMeans", "BisectingKMeans", "ConstrainedKMeans"]
    },
    "SeededKMeans": lambda m: kmcore.SeededKMeans(metric=m).fit(X, LABELS).labels_,
    "from_centers": lambda m: kmcore.KMeans.from_centers(X[:3], metric=m).transform(X),
    "assign": lambda m: kmcore.assign(X, X[:3], metric=m)[1],
    "seeding": lambda m: seeding.kmeans_plusplus(X, 3, metric=m, random_state=0)[0],
    "choose_k": lambda m: kmcore.choose_k(X, [2, 3], metric=m, random_state=0).table["silhouette"],
}


@pytest.mark.parametrize("method", BY_PAIRS.values(), ids=BY_PAIRS)
def test_other_names_and_callables(method):
    assert_array_equal(method(X, "l2"), method(X, "euclidean"))
    for metric in "l1", "cityblock", cityblock:
        assert_allclose(method(X, metric), method(X, "manhattan"))


@pytest.mark.parametrize("method", BY_MEANS.values(), ids=BY_MEANS)
def test_means_take_l2_and_point_to_medoids(method):
    assert_array_equal(method("l2"), method("euclidean"))
    for metric in "l1", "cityblock", "manhattan", "precomputed", cityblock:
        with pytest.raises(ValueError, match=r"means of rows.*KMedoids"):
            method(metric)


def test_a_callable_of_all_rows_in_a_tree():
    assert_allclose(BY_PAIRS["average"](X, manhattan_distances), BY_PAIRS["average"](X, "l1"))
    with pytest.raises(ValueError, match="among 2 rows, but X has 70"):
        BY_PAIRS["average"](X, lambda rows: 1 - np.eye(2))


def test_keywords_reach_the_metric_of_the_silhouette():
    expected = metrics.silhouette_score(X, LABELS, metric="l1")
    assert metrics.silhouette_score(X, LABELS, metric="minkowski", p=1) == expected
    with pytest.raises(TypeError, match="no parameter 'samples'"):
        metrics.silhouette_score(X, LABELS, samples=5)


@pytest.mark.parametrize(
    "method",
    [
        *BY_PAIRS.values(),
        lambda X, m: kmcore.AgglomerativeClustering().fit(X).linkage_matrix_,
        lambda X, m: kmcore.MinMaxCut(3).fit_predict(X),
        lambda X, m: metrics.calinski_harabasz_score(X, LABELS),
        lambda X, m: metrics.davies_bouldin_score(X, LABELS),
    ],
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_empty_columns_cost_nothing(method, metric, monkeypatch):
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**25)
    # The last rows fill columns that no earlier row has.
    narrow = sparse.csr_array(np.c_[X, np.diag(X[:, 0])])
    arrays = narrow.data, narrow.indices * 2**23, narrow.indptr
    wide = sparse.csr_array(arrays, shape=(70, 2**30))
    assert_allclose(method(wide, metric), method(narrow, metric))
