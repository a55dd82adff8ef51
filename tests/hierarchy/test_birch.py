"""Birch against scikit-learn's tree, the sums of its rows, and its limits."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
from conformance.states import assert_same
from kmcore import Birch
from kmcore.metrics import adjusted_rand_score


def groups(n, d, k, spread):
    rng = np.random.default_rng(0)
    truth = rng.integers(k, size=n)
    return rng.uniform(-spread, spread, (k, d))[truth] + rng.normal(size=(n, d)), truth


def by_first_column(points):
    return points[np.argsort(points[:, 0])]


@pytest.mark.parametrize(
    ("d", "threshold", "branching"),
    [(2, 0.3, 50), (2, 0.2, 3), (3, 0.7, 7), (11, 2.4, 8), (1, 0.02, 33)],
)
def test_the_subclusters_are_those_of_scikit_learn(d, threshold, branching):
    X = groups(800, d, 5, 10)[0]
    params = {"n_clusters": None, "threshold": threshold, "branching_factor": branching}
    ours, theirs = Birch(**params).fit(X), sklearn.cluster.Birch(**params).fit(X)
    assert branching < ours.n_clusters_ < len(X)
    assert_allclose(*(by_first_column(m.subcluster_centers_) for m in (ours, theirs)), atol=1e-10)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.subcluster_radii_.max() <= ours.threshold_ == threshold
    assert_allclose(np.sort(ours.transform(X)), np.sort(theirs.transform(X)), atol=1e-5)


@pytest.mark.parametrize("branching", [2, 3, 4])
@pytest.mark.parametrize("threshold", [0.05, "auto"])
def test_a_narrow_tree_of_wide_rows_has_few_nodes_for_each_row(branching, threshold):
    X = np.random.default_rng(0).normal(size=(300, 70))
    model = Birch(None, threshold=threshold, branching_factor=branching).fit(X)
    assert model._tree_["n_nodes"] < 4 * len(X)


@pytest.mark.parametrize(
    "params", [{"threshold": 0.4}, {}, {"max_subclusters": 9, "branching_factor": 3}]
)
def test_the_subclusters_keep_the_weight_mean_and_variance(params):
    X = groups(5000, 3, 4, 10)[0]
    weights = np.random.default_rng(1).integers(0, 90, len(X))
    model = Birch(**params).fit(X, sample_weight=weights)
    centers, shares = model.subcluster_centers_, model.subcluster_weights_
    mean = np.average(X, 0, weights)
    assert shares.sum() == weights.sum()
    assert_allclose(np.average(centers, 0, shares), mean)
    squares = np.square(centers - mean).sum(axis=1) + model.subcluster_radii_**2
    assert_allclose(shares @ squares, weights @ np.square(X - mean).sum(axis=1))
    assert model.subcluster_radii_.max() <= model.threshold_
    own = model.subcluster_labels_ == 1
    assert_allclose(model.cluster_centers_[1], np.average(centers[own], 0, shares[own]))


@pytest.mark.parametrize("d", [3, 30])
def test_without_merges_it_is_wards_linkage(d):
    X, weights = groups(300, d, 5, 1)[0], np.arange(300) % 7 + 1
    expected = kmcore.AgglomerativeClustering(9).fit_predict(np.repeat(X, weights, axis=0))
    labels = Birch(9).fit_predict(X, sample_weight=weights)
    assert adjusted_rand_score(expected, np.repeat(labels, weights)) == 1


def test_nodes_stay_a_quarter_full_in_many_columns():
    X = scipy.sparse.random_array((300, 400), density=0.03, random_state=0)
    assert Birch().fit(X)._tree_["counts"][1:].min() >= 12


def test_an_offset_changes_nothing():
    X = groups(3000, 2, 6, 30)[0] / 10
    near, far = (Birch(6, threshold=0.05).fit(X + offset) for offset in (0, 1e8))
    assert_allclose(far.subcluster_centers_ - 1e8, near.subcluster_centers_, atol=1e-6)
    assert_array_equal(far.labels_, near.labels_)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_default_finds_groups_at_any_scale(scale, is_sorted):
    X, truth = groups(6000, 4, 8, 20)
    order = np.argsort(truth) if is_sorted else slice(None)
    model = Birch(8).fit(X[order] * scale)
    assert 400 < len(model.subcluster_centers_) <= 1000
    assert adjusted_rand_score(truth[order], model.labels_) > 0.99


@pytest.mark.parametrize("threshold", ["auto", 0.5])
def test_no_subcluster_absorbs_everything_in_many_columns(threshold):
    X, truth = groups(3000, 300, 4, 0.5)
    model = Birch(4, threshold=threshold, max_subclusters=100).fit(X)
    assert len(model.subcluster_centers_) > 30
    assert adjusted_rand_score(truth, model.labels_) > 0.8


def test_batches_and_sparse_rows_give_the_tree_of_one_fit():
    X = groups(3000, 3, 4, 10)[0].clip(0)
    weights = 2.0 ** (np.arange(3000) // 1000 * 7 % 10)
    whole = Birch(max_subclusters=200, compute_labels=False).fit(X, sample_weight=weights)
    model = Birch(max_subclusters=200, compute_labels=False)
    for rows in np.split(np.arange(3000), [1, 1000, 2000]):
        batch = scipy.sparse.csr_array(X[rows])
        with pytest.warns(kmcore.ConvergenceWarning) if len(rows) == 1 else np.errstate():
            model.partial_fit(batch, sample_weight=weights[rows])
        model = pickle.loads(pickle.dumps(model))
    assert_same(model, whole)
    assert model.set_params(n_clusters=7).partial_fit().n_clusters_ == 7


class CountedRows:
    def __init__(self, X):
        self.X, self.shape, self.dtype, self.ndim, self.n_read = X, X.shape, X.dtype, 2, 0

    def __getitem__(self, rows):
        self.n_read += len(self.X[rows])
        return self.X[rows].copy()


def test_a_file_is_read_once_and_within_the_limit():
    X, truth = groups(150_000, 8, 5, 10)
    model, rows = Birch(5, threshold=0.01, memory_limit="4MB", compute_labels=False), CountedRows(X)
    expected = copy.copy(model).fit(X)
    tracemalloc.start()
    model.fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6 < X.nbytes
    assert rows.n_read == len(X)
    assert model.threshold_ > 0.01
    assert_same(model, expected)
    out = np.empty(len(X), np.int16)
    assert model.set_params(compute_labels=True).fit(rows, out=out).labels_ is out
    assert adjusted_rand_score(truth, out) > 0.99
    with pytest.raises(MemoryError, match="smallest useful tree"):
        Birch(500, memory_limit="1MB").fit(X)


@pytest.mark.parametrize("kind", [Birch, kmcore.CURE, kmcore.SelfOrganizingMap])
def test_chunks_and_dask_give_the_same_bits(kind):
    da = pytest.importorskip("dask.array")
    X = groups(30_000, 8, 3, 10)[0]
    model = kind(**({"max_subclusters": 300} if kind is Birch else {"random_state": 0}))
    expected = copy.copy(model).fit(X)
    for rows in CountedRows(X), da.from_array(X, (7000, 8)):
        model.set_params(memory_limit="8MB").fit(rows)
        assert_array_equal(model.labels_, expected.labels_)
        assert_same(model, expected, {"memory_limit", "labels_"})


def test_another_estimator_clusters_the_subclusters():
    X, truth = groups(3000, 4, 3, 20)
    for final in kmcore.KMeans(3, random_state=0), sklearn.cluster.AgglomerativeClustering(3):
        assert adjusted_rand_score(truth, Birch(final).fit_predict(X)) == 1
        assert not hasattr(final, "labels_")
    model = Birch(kmcore.DBSCAN(3, min_samples=20)).fit(np.r_[X, [[99, 99, 99, 99]]])
    assert (model.labels_[-1], len(model.cluster_centers_)) == (-1, 3)


def test_a_damaged_tree_is_refused():
    X = groups(300, 2, 3, 10)[0]
    model = Birch().fit(X)
    model._tree_["children"][0, 0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        model.partial_fit(X)
