"""Trees along a graph are scikit-learn's, and along a complete graph the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.neighbors import kneighbors_graph

from kmcore import AgglomerativeClustering

every_linkage = pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])


def assert_is_scikit_learns(X, **params):
    theirs = cluster.AgglomerativeClustering(compute_distances=True, **params).fit(X)
    ours = AgglomerativeClustering(**params).fit(X)
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    assert_allclose(ours.distances_, theirs.distances_)
    assert ours.n_connected_components_ == theirs.n_connected_components_
    assert len(set(zip(ours.labels_, theirs.labels_, strict=True))) == theirs.n_clusters_
    return ours


@every_linkage
@pytest.mark.parametrize("cut", [{"n_clusters": 5}, {"n_clusters": None, "distance_threshold": 2}])
def test_equals_scikit_learn(linkage, cut):
    X, places = np.random.default_rng(0).normal(size=(2, 300, 3))
    for graph in kneighbors_graph(places, 5), lambda rows: kneighbors_graph(rows, 6).toarray():
        assert_is_scikit_learns(X, linkage=linkage, connectivity=graph, **cut)


@pytest.mark.parametrize("linkage", ["ward", "complete", "average"])
def test_components_are_joined_as_in_scikit_learn(linkage):
    X = np.random.default_rng(1).normal(size=(60, 2))
    with pytest.warns(UserWarning, match="Completing it"):
        model = assert_is_scikit_learns(X, linkage=linkage, connectivity=kneighbors_graph(X, 1))
    assert model.n_connected_components_ > 10


def test_children_end_at_the_cut_but_the_tree_is_whole():
    X = np.random.default_rng(2).normal(size=(200, 2))
    graph = kneighbors_graph(X, 10)
    model = assert_is_scikit_learns(X, n_clusters=101, connectivity=graph)
    assert len(model.children_) == 99
    assert_array_equal(model.cut(3), AgglomerativeClustering(3, connectivity=graph).fit_predict(X))


@every_linkage
def test_a_complete_graph_changes_nothing(linkage, form):
    rng = np.random.default_rng(3)
    X, weights = form(rng.normal(size=(70, 9))), rng.uniform(0.1, 9, 70)
    plain, along = (
        AgglomerativeClustering(linkage=linkage, connectivity=graph).fit(X, sample_weight=weights)
        for graph in (None, np.ones((70, 70), bool))
    )
    assert_allclose(along.linkage_matrix_, plain.linkage_matrix_)


def test_a_callable_sees_only_the_edges():
    X, calls = np.random.default_rng(4).normal(size=(50, 2)), []

    def metric(a, b):
        calls.append(1)
        return np.abs(a - b).sum()

    chain = {"linkage": "average", "connectivity": sparse.eye(50, k=1)}
    ours = AgglomerativeClustering(metric=metric, **chain).fit(X)
    given = AgglomerativeClustering(metric="precomputed", **chain).fit(cdist(X, X, "cityblock"))
    assert_allclose(ours.linkage_matrix_, given.linkage_matrix_)
    assert len(calls) == 49


@every_linkage
def test_one_row_equal_rows_and_zero_weights(linkage, form):
    assert AgglomerativeClustering(1, linkage=linkage, connectivity=[[0]]).fit([[1]]).n_leaves_ == 1
    model = AgglomerativeClustering(3, linkage=linkage, connectivity=sparse.eye(40, k=1))
    labels = model.fit(form(np.zeros((40, 2))), sample_weight=np.arange(40) % 2).labels_
    assert np.count_nonzero(np.diff(labels)) == 2


def test_too_many_components_are_refused(monkeypatch):
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**30)
    with pytest.raises(MemoryError, match="20,000 components of connectivity needs"):
        AgglomerativeClustering(connectivity=sparse.eye(20_000)).fit(np.zeros((20_000, 1)))
