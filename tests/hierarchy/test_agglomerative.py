"""Agglomerative trees are SciPy's where that is unique, and greedy where distances tie."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from kmcore import AgglomerativeClustering
from kmcore.hierarchy import _single

LINKAGES = ["ward", "complete", "average", "single"]
every_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def tree_of(X, linkage, weights=None, **params):
    model = AgglomerativeClustering(1, linkage=linkage, **params)
    return model.fit(X, sample_weight=weights).linkage_matrix_


def assert_same_tree(ours, theirs):
    assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-9)


@every_linkage
@pytest.mark.parametrize("shape", [(2, 1), (9, 2), (1100, 3), (300, 70)])
def test_equals_scipy(linkage, shape):
    X = np.random.default_rng(0).normal(size=shape)
    assert_same_tree(tree_of(X, linkage), hierarchy.linkage(X, linkage))


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize(("metric", "theirs"), [("manhattan", "cityblock"), ("cosine", "cosine")])
def test_other_metrics(linkage, metric, theirs, form):
    X = np.random.default_rng(1).normal(size=(270, 6))
    expected = hierarchy.linkage(X, linkage, theirs)
    assert_same_tree(tree_of(form(X), linkage, metric=metric), expected)
    assert_same_tree(tree_of(cdist(X, X, theirs), linkage, metric="precomputed"), expected)


@every_linkage
def test_hubs_chains_offsets_and_outliers(linkage, form):
    rng = np.random.default_rng(2)
    hub = np.diag(1 + rng.random(80))
    hub[0] = 0
    chain = np.cumsum(1.05 ** np.arange(80))[:, None]
    far = rng.normal(size=(80, 2))
    far[0] = 1e30
    for X in (hub, chain, far, 1e10 + rng.normal(size=(80, 3))):
        assert_same_tree(tree_of(form(X), linkage), hierarchy.linkage(X, linkage))


def test_small_rows_stay_distinct_among_many_huge_ones():
    X = np.array([[0], [1], [3], *[[1e30]] * 6])
    assert_allclose(tree_of(X, "ward")[:, 2], hierarchy.linkage(X, "ward")[:, 2])


def height(one, other, linkage):
    if linkage == "ward":
        scale = 2 * len(one) * len(other) / (len(one) + len(other))
        return np.sqrt(scale) * np.linalg.norm(one.mean(axis=0) - other.mean(axis=0))
    return {"single": np.min, "complete": np.max, "average": np.mean}[linkage](cdist(one, other))


@every_linkage
@pytest.mark.parametrize("seed", range(3))
def test_among_ties_each_merge_is_a_cheapest(linkage, seed):
    X = np.random.default_rng(seed).integers(4, size=(24, 2)).astype(float)
    clusters = dict(enumerate(X[:, None]))
    for node, (left, right, found, _) in enumerate(tree_of(X, linkage), len(X)):
        least = min(height(*pair, linkage) for pair in itertools.combinations(clusters.values(), 2))
        one, other = clusters.pop(left), clusters.pop(right)
        assert_allclose([found, height(one, other, linkage)], least, atol=1e-12)
        clusters[node] = np.vstack([one, other])


@pytest.mark.parametrize("rows", list(itertools.permutations([0, 3, 6])))
def test_single_linkage_never_merges_the_ends_first(rows):
    tree = tree_of(np.array(rows)[:, None], "single")
    assert tree[:, 2].tolist() == [3, 3]
    assert rows.index(3) in tree[0, :2]


@every_linkage
def test_weights_are_repeats(linkage):
    rng = np.random.default_rng(3)
    X, weights = rng.normal(size=(90, 3)), rng.integers(4, size=90)
    model = AgglomerativeClustering(6, linkage=linkage).fit(X, sample_weight=weights)
    expected = hierarchy.linkage(np.repeat(X, weights, axis=0), linkage)
    assert_allclose(model.distances_[model.distances_ > 0], expected[expected[:, 2] > 1e-12, 2])
    theirs = hierarchy.fcluster(expected, 6, "maxclust")
    assert len(set(zip(np.repeat(model.labels_, weights), theirs, strict=True))) == 6
    nearest = cdist(X, X[weights > 0]).argmin(axis=1)
    assert_array_equal(model.labels_, model.labels_[weights > 0][nearest])


@pytest.mark.parametrize("weight", [1e-310, 1e308])
def test_extreme_weights_scale_wards_heights(blobs, weight):
    expected = tree_of(blobs[0], "ward") * [1, 1, np.sqrt(weight), 1]
    assert_same_tree(tree_of(blobs[0], "ward", weight), expected)


@pytest.mark.parametrize("linkage", ["ward", "single"])
def test_many_equal_rows_need_no_matrix(linkage, monkeypatch):
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**24)
    groups = np.arange(3000) % 3
    model = AgglomerativeClustering(3, linkage=linkage).fit(groups[:, None])
    assert_array_equal(model.labels_, groups)


@pytest.mark.parametrize("cut", [{"n_clusters": 5}, {"n_clusters": None, "distance_threshold": 2}])
def test_attributes_are_scikit_learns(blobs, cut):
    cluster = pytest.importorskip("sklearn.cluster")
    theirs = cluster.AgglomerativeClustering(compute_distances=True, **cut).fit(blobs[0])
    ours = AgglomerativeClustering(**theirs.get_params()).fit(blobs[0])
    for name in vars(theirs):
        if name.endswith("_") and name != "labels_":
            assert_allclose(getattr(ours, name), getattr(theirs, name))
    assert len(set(zip(ours.labels_, theirs.labels_, strict=True))) == ours.n_clusters_


@pytest.mark.parametrize(
    "params",
    [
        {"connectivity": np.eye(4)},
        {"connectivity": "grid"},
        {"connectivity": np.ones((3, 3)), "metric": "precomputed"},
        {"memory": 5},
        {"linkage": "centroid"},
        {"metric": "cosine"},
        {"compute_full_tree": "yes"},
        {"compute_distances": 2},
    ],
)
def test_refusals_name_the_parameter(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        AgglomerativeClustering(**params).fit(np.eye(3))


@pytest.mark.parametrize("n_values", [1, 8], ids=["sparse means", "matrix"])
def test_ward_on_wide_sparse_rows(n_values):
    rng = np.random.default_rng(0)
    X, weights = np.zeros((300, 200)), rng.uniform(0.5, 2, 300)
    X[np.arange(300), rng.integers(200, size=(n_values, 300))] = rng.normal(size=(n_values, 300))
    assert_same_tree(tree_of(sparse.csr_array(X), "ward"), hierarchy.linkage(X, "ward"))
    assert_same_tree(tree_of(sparse.csr_array(X), "ward", weights), tree_of(X, "ward", weights))


def test_memory_is_accepted(blobs, tmp_path):
    assert_array_equal(tree_of(blobs[0], "ward", memory=str(tmp_path)), tree_of(blobs[0], "ward"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (8, 3), (9, 8), (17, 7), (150, 2), (90, 21)])
@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_prim_gives_the_tree_of_the_index(shape, dtype, decimals, monkeypatch):
    X = np.random.default_rng(0).standard_normal(shape).round(decimals).astype(dtype)
    model = AgglomerativeClustering(1, linkage="single")
    by_prim = model.fit(X).linkage_matrix_
    monkeypatch.setattr(_single, "_FEW_ROWS", 0)
    assert_array_equal(by_prim, model.fit(X).linkage_matrix_)


@pytest.mark.parametrize("linkage", ["ward", "complete", "average"])
@pytest.mark.parametrize("n_rows", [1024, 1025])
def test_matrices_within_and_beyond_the_cache(linkage, n_rows):
    X = np.random.default_rng(0).standard_normal((n_rows, 40))
    assert_same_tree(tree_of(X, linkage), hierarchy.linkage(X, linkage))
