"""The default fit on one column: optimal, and the same for every form of the rows."""

import itertools

import numpy as np
import pytest
import scipy.sparse

import kmcore
from containers import Sliced, fit
from kmcore import KMeans
from kmcore._lloyd import _one_column


def column(n=4000, dtype=np.float64):
    """Return skewed values, many of them repeated."""
    return np.random.default_rng(0).lognormal(size=(n, 1)).round(2).astype(dtype)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_the_fit_is_the_best_of_all_partitions(shift):
    rng = np.random.default_rng(1)
    x, weights = np.sort(rng.integers(0, 200, 16)) / 4, rng.integers(0, 5, 16)

    def sse(rows):
        own = weights[rows]
        return own @ (x[rows] - own @ x[rows] / max(own.sum(), 1)) ** 2

    least = min(
        sum(map(sse, np.split(np.arange(16), borders)))
        for borders in itertools.combinations(range(1, 16), 4)
    )
    order = rng.permutation(16)
    model = KMeans(5).fit(x[order, None] + shift, sample_weight=weights[order])
    assert model.inertia_ == pytest.approx(least, 1e-12)
    assert (np.diff(model.cluster_centers_[:, 0]) > 0).all()


@pytest.mark.parametrize("k", [3, 300])
def test_the_final_pass_keeps_the_optimum(k):
    X = np.random.default_rng(2).normal(size=(40_000, 1))
    model = KMeans(k).fit(X)
    assert (model.n_iter_, model.converged_) == (1, True)
    assert model.inertia_ < KMeans(k, init="k-means++", random_state=0).fit(X).inertia_
    assert fit(KMeans, X, n_clusters=k, random_state=1) == fit(KMeans, X, n_clusters=k, n_threads=1)


def test_an_outlier_takes_one_center_and_changes_no_other():
    X = column()
    centers = KMeans(7).fit(np.append(X, [[1e30]], axis=0)).cluster_centers_
    assert centers.tolist() == [*KMeans(6).fit(X).cluster_centers_.tolist(), [1e30]]


def test_too_few_distinct_values_are_the_first_centers():
    with pytest.warns(kmcore.ConvergenceWarning):
        model = KMeans(4).fit([[5.0], [2.0], [5.0], [2.0], [9.0]], sample_weight=[1, 1, 1, 1, 0])
    assert (model.labels_.tolist(), model.inertia_) == ([1, 0, 1, 0, 1], 0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.float16, np.float32])
def test_narrow_types_get_the_labels_of_float64(dtype):
    X = np.random.default_rng(3).integers(0, 120, (3000, 1))
    assert (KMeans(7).fit(X.astype(dtype)).labels_ == KMeans(7).fit(X * 1.0).labels_).all()


def test_a_sparse_column_counts_its_zeros():
    X = np.floor(column())
    assert fit(KMeans, scipy.sparse.csr_array(X))[:3] == fit(KMeans, X)[:3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_chunks_give_the_same_bits(dtype, is_weighted):
    X = column(dtype=dtype)
    weights = np.random.default_rng(4).random(len(X)).round(1) if is_weighted else None
    expected = fit(KMeans, X, sample_weight=weights)
    assert fit(KMeans, Sliced(X), sample_weight=weights, memory_limit="800kB") == expected
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=700)
    assert fit(KMeans, lazy, sample_weight=weights, memory_limit="1MB") == expected


def test_a_small_limit_holds_repeated_values_and_refuses_distinct_ones():
    X = np.random.default_rng(5).random((30_000, 1))
    assert fit(KMeans, Sliced(X.round(1)), memory_limit="1MB") == fit(KMeans, X.round(1))
    with pytest.raises(MemoryError, match=r"sorted values.*memory_limit.*k-means\+\+"):
        KMeans(9, memory_limit="1MB").fit(Sliced(X))
    assert KMeans(9, init="k-means++", memory_limit="1MB").fit(Sliced(X)).n_clusters_ == 9


def test_past_the_row_limit_the_general_search_takes_over(monkeypatch):
    X = column()
    optimal = KMeans(40).fit(X)
    monkeypatch.setattr(_one_column, "MAX_OPTIMAL_ROWS", len(X) - 1)
    assert KMeans(40, random_state=0).fit(X).inertia_ > optimal.inertia_


def test_the_cosine_clusters_one_column_by_sign():
    model = KMeans(2, metric="cosine", random_state=0).fit([[-9.0], [-1.0], [2.0], [80.0]])
    assert sorted(model.cluster_centers_[:, 0]) == [-1, 1]
