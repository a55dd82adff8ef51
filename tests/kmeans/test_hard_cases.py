"""Small inputs of kinds that have gone wrong in other clustering libraries."""

import statistics

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import kmcore
from kmcore import KMeans

ALGORITHMS = ["auto", "lloyd", "elkan"]
INITS = ["k-means++", "random", "segment-mean", "segment-middle"]

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
every_init = pytest.mark.parametrize("init", INITS)


def column(values, dtype=float):
    return np.array(values, dtype=dtype)[:, None]


def assert_same_partition(labels, groups):
    assert len(set(zip(labels, groups, strict=True))) == len(set(labels)) == len(set(groups))


def assert_same_fit(model, expected):
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    assert_array_equal(model.labels_, expected.labels_, strict=True)
    assert (model.inertia_, model.n_iter_) == (expected.inertia_, expected.n_iter_)


class TestNumbers:
    @every_algorithm
    def test_float32_coordinates_of_nearby_places(self, form, algorithm):
        groups = np.repeat(np.arange(3), 100)
        noise = np.random.default_rng(0).normal(scale=0.0003, size=(300, 2))
        X = form(([48.85, 2.35] + 0.005 * groups[:, None] + noise).astype(np.float32))
        model = KMeans(3, algorithm=algorithm, random_state=0).fit(X)
        assert_same_partition(model.labels_, groups)
        assert_array_equal(model.predict(X), model.labels_)

    def test_float32_inertia_does_not_cancel(self, form):
        X = form(column([-2.0002, -1.9998, 1.9998, 2.0002], np.float32))
        assert KMeans(2, random_state=0).fit(X).inertia_ == pytest.approx(1.6e-7, rel=1e-2)

    @pytest.mark.sampled(every=2)
    def test_twenty_million_float32_values(self, form):
        values = 1 + np.random.default_rng(0).random(20_000_000, dtype=np.float32)
        model = KMeans(1, random_state=0).fit(form(values[:, None]))
        assert model.cluster_centers_[0, 0] == pytest.approx(values.mean(dtype=float), rel=1e-6)
        assert model.inertia_ == pytest.approx(values.var(dtype=float) * len(values), rel=1e-6)

    @every_algorithm
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_one_fill_value_does_not_blur_the_rest(self, form, blobs, dtype, algorithm):
        near_one, groups = (1 + blobs[0] / 100).astype(dtype), blobs[1]
        X = np.vstack([near_one, np.full((1, 3), 1e30, dtype)])
        model = KMeans(5, tol=0, algorithm=algorithm, random_state=0).fit(form(X))
        assert_same_partition(model.labels_, [*groups, 4])
        for label, center in enumerate(model.cluster_centers_):
            mean = [statistics.fmean(column) for column in X[model.labels_ == label].T]
            assert_allclose(center, mean, rtol=4 * np.finfo(dtype).eps)

    @pytest.mark.parametrize("scale", [1e160, 1e-170])
    def test_scales_out_of_range_are_refused(self, form, blobs, scale):
        with pytest.raises(ValueError, match=r"range 1e-140 to 1e\+140"):
            KMeans(4).fit(form(blobs[0] * scale))

    @every_algorithm
    @pytest.mark.parametrize(
        ("scale", "dtype"), [(1e138, "f8"), (1e-141, "f8"), (1e37, "f4"), (1e-42, "f4")]
    )
    def test_scales_at_the_edge_of_the_range(self, form, blobs, scale, dtype, algorithm):
        X = (blobs[0] * scale).astype(dtype)
        model = KMeans(4, algorithm=algorithm, random_state=0).fit(form(X))
        assert_same_partition(model.labels_, blobs[1])
        errors = X.astype(float) - model.cluster_centers_[model.labels_]
        assert_allclose(model.inertia_, (errors**2).sum(), rtol=1e-9)

    @pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1000])
    def test_the_scale_of_the_weights_does_not_matter(self, form, blobs, scale):
        X, weights = form(blobs[0]), np.arange(1.0, 201)
        plain = KMeans(6, random_state=0).fit(X, sample_weight=weights)
        scaled = KMeans(6, random_state=0).fit(X, sample_weight=weights * scale)
        assert_allclose(scaled.cluster_centers_, plain.cluster_centers_, rtol=1e-12)
        assert_allclose(scaled.inertia_, plain.inertia_ * scale, rtol=1e-12)


@every_algorithm
class TestDegenerateData:
    @every_init
    def test_fewer_distinct_rows_than_clusters(self, form, init, algorithm):
        X = form(np.tile([[0.1, 0], [0.7, 0.3], [5, 1 / 3]], (7, 1)))
        model = KMeans(5, init=init, tol=0, algorithm=algorithm, random_state=0)
        with pytest.warns(kmcore.ConvergenceWarning, match="distinct") as caught:
            model.fit(X)
        assert len(caught) == 1
        assert model.n_iter_ <= 3
        assert model.inertia_ == 0
        assert np.isfinite(model.cluster_centers_).all()
        assert_array_equal(model.predict(X), model.labels_)

    @every_init
    def test_all_zeros(self, form, init, algorithm):
        with pytest.warns(kmcore.ConvergenceWarning, match="distinct"):
            model = KMeans(2, init=init, algorithm=algorithm).fit(form(np.zeros((5, 3))))
        assert_array_equal(model.cluster_centers_, np.zeros((2, 3)))
        assert_array_equal(model.labels_, np.zeros(5))

    @every_init
    def test_fewer_weighted_rows_than_clusters(self, form, init, algorithm):
        model = KMeans(3, init=init, algorithm=algorithm, random_state=0)
        with pytest.warns(kmcore.ConvergenceWarning, match="distinct") as caught:
            model.fit(form(column([1, 2, 3, 4])), sample_weight=[0, 1, 0, 1])
        assert len(caught) == 1
        assert model.inertia_ == 0

    @every_init
    def test_many_copies_leave_no_cluster_empty(self, form, init, algorithm):
        X = form(column([0] * 50 + list(range(1, 20))))
        labels = KMeans(15, init=init, algorithm=algorithm, random_state=0).fit_predict(X)
        assert len(set(labels)) == 15

    @pytest.mark.parametrize("init", [*INITS, [[5], [-900]]])
    def test_a_row_without_weight_attracts_no_center(self, form, init, algorithm):
        model = KMeans(2, init=init, algorithm=algorithm, random_state=0)
        model.fit(form(column([0, 1, 10, 11, 500])), sample_weight=[1, 1, 1, 1, 0])
        assert sorted(model.cluster_centers_[:, 0]) == [0.5, 10.5]
        assert model.inertia_ == 1

    @pytest.mark.parametrize("tol", [0, 1e-2])
    def test_integer_weights_are_repeats(self, form, tol, algorithm):
        rng = np.random.default_rng(0)
        X, weights = rng.normal(size=(400, 3)), rng.integers(4, size=400)
        # Only the weighted variance ignores these rows.
        X[weights == 0] *= 100
        settings = {"init": X[weights > 0][:6], "tol": tol, "algorithm": algorithm}
        weighted = KMeans(6, **settings).fit(form(X), sample_weight=weights)
        repeated = KMeans(6, **settings).fit(form(X.repeat(weights, axis=0)))
        assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-13)
        assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-12)

    def test_a_stop_at_max_iter_leaves_no_cluster_empty(self, form, algorithm):
        X = form(column([-1.1, -1, 1, 1.1]))
        model = KMeans(3, init=column([-2.1, 0, 2.1]), max_iter=1, algorithm=algorithm).fit(X)
        assert set(model.labels_) == {0, 1, 2}
        assert_array_equal(model.predict(X), model.labels_)

    def test_heavy_tails_and_far_initial_centers(self, form, algorithm):
        X = np.random.default_rng(0).standard_cauchy((500, 2))
        initial = np.vstack([X[:15], 1e7 + np.arange(10).reshape(5, 2)])
        model = KMeans(20, init=initial, algorithm=algorithm).fit(form(X))
        assert_same_fit(model, KMeans(20, init=initial, algorithm="lloyd").fit(form(X)))
        assert_array_equal(model.labels_, cdist(X, model.cluster_centers_).argmin(axis=1))
        assert len(set(model.labels_)) == 20

    def test_ties_everywhere(self, form, algorithm):
        X = column(range(500))
        model = KMeans(8, init=X[:8], tol=0, algorithm=algorithm).fit(form(X))
        assert_same_fit(model, KMeans(8, init=X[:8], tol=0, algorithm="lloyd").fit(form(X)))
        assert_array_equal(model.labels_, np.abs(X - model.cluster_centers_.T).argmin(axis=1))

    def test_a_tiny_far_group(self, form, algorithm):
        groups = np.repeat([0, 1], [20_000, 10])
        X = np.random.default_rng(0).normal(size=(20_010, 2)) + 1000 * groups[:, None]
        labels = KMeans(2, algorithm=algorithm, random_state=0).fit_predict(form(X))
        assert_same_partition(labels, groups)

    @every_init
    def test_one_column_one_cluster_and_a_cluster_a_row(self, form, init, algorithm):
        X, settings = column([3, 0, 8, 1]), {"init": init, "algorithm": algorithm}
        one = KMeans(1, **settings).fit(form(X))
        assert (one.cluster_centers_.tolist(), one.inertia_) == ([[3]], 38)
        each = KMeans(4, **settings).fit(form(X))
        assert_array_equal(each.cluster_centers_[each.labels_], X)
        assert KMeans(1, **settings).fit(form(X[:1])).cluster_centers_.tolist() == [[3]]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    np.save(folder / "rows.npy", X)
    return np.load(folder / "rows.npy", mmap_mode="r")


CONTAINERS = {
    "list": lambda X: X.tolist(),
    "tuples of integers": lambda X: tuple(map(tuple, X.astype(int).tolist())),
    "int64": lambda X: X.astype(np.int64),
    "uint16": lambda X: X.astype(np.uint16),
    "objects": lambda X: X.astype(object),
    "Fortran": np.asfortranarray,
    "strided rows": lambda X: X.repeat(2, axis=0)[::2],
    "strided columns": lambda X: X.repeat(2, axis=1)[:, ::2],
    "some columns": lambda X: np.c_[X, X + 1][:, : X.shape[1]],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": read_only,
    "matrix": lambda X: X.view(np.matrix),
    "nothing masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "Float64", 2: "UInt8"}),
    "polars": pl.DataFrame,
}


def scrambled(X):
    """Return X as CSR with each row reversed and each value split into two halves."""
    X = sparse.csr_array(X[::-1])
    data, indices = (array[::-1].repeat(2) for array in (X.data / 2, X.indices))
    return sparse.csr_array((data, indices, 2 * (X.nnz - X.indptr[::-1])), shape=X.shape)


def with_wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_stored_zeros(X):
    stored = sparse.csr_array(np.ones_like(X))
    stored.data[:] = X.ravel()
    return stored


def with_read_only_arrays(X):
    X = sparse.csr_array(X)
    X.data, X.indices, X.indptr = map(read_only, (X.data, X.indices, X.indptr))
    return X


class TestTypes:
    @pytest.fixture
    def counts(self):
        """Small whole numbers, half of them zero, which every type holds exactly."""
        return np.random.default_rng(0).integers(-40, 40, size=(300, 19)).clip(0).astype(float)

    @staticmethod
    def assert_treated_alike(X, plain, **params):
        model, expected = (KMeans(5, random_state=0, **params).fit(rows) for rows in (X, plain))
        assert_same_fit(model, expected)
        assert_array_equal(model.predict(X), expected.labels_)
        assert_array_equal(model.transform(X), expected.transform(plain), strict=True)
        assert model.score(X) == expected.score(plain)

    @pytest.mark.sampled(every=3)
    @every_init
    @pytest.mark.parametrize("container", CONTAINERS)
    def test_dense_containers(self, counts, container, init):
        self.assert_treated_alike(CONTAINERS[container](counts), counts, init=init)

    @pytest.mark.parametrize("wrap", [np.asfortranarray, pd.DataFrame, pl.DataFrame, list])
    def test_float32_containers(self, blobs, wrap):
        X = blobs[0].astype(np.float32)
        assert KMeans(2).fit(wrap(X)).cluster_centers_.dtype == np.float32
        self.assert_treated_alike(wrap(X), X)

    def test_bool(self, form, counts):
        self.assert_treated_alike(form(counts > 0), form(np.sign(counts)))

    def test_read_only_memmap_as_rows_weights_and_init(self, counts, tmp_path):
        X = memory_mapped(counts, tmp_path)
        self.assert_treated_alike(X, counts, init=X[:5])
        model = KMeans(5, random_state=0).fit(X, sample_weight=X.ravel()[:300])
        expected = KMeans(5, random_state=0).fit(counts, sample_weight=counts.ravel()[:300])
        assert_same_fit(model, expected)

    def test_one_row_broadcast(self, counts):
        model = KMeans(1).fit(np.broadcast_to(counts[0], (100, 19)))
        assert_array_equal(model.cluster_centers_, counts[:1])

    @pytest.mark.parametrize("metric", ["euclidean", "cosine"])
    @pytest.mark.parametrize(
        "wrap",
        [
            scrambled,
            with_wide_indices,
            with_stored_zeros,
            with_read_only_arrays,
            sparse.csr_matrix,
            sparse.csc_array,
            sparse.coo_array,
            lambda X: sparse.csr_array(X.astype(np.int16)),
        ],
    )
    def test_sparse_containers(self, counts, wrap, metric):
        self.assert_treated_alike(wrap(counts), sparse.csr_array(counts), metric=metric)

    @pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4")])
    def test_predict_in_the_other_float_type(self, form, blobs, fitted, given):
        model = KMeans(7, random_state=0).fit(form(blobs[0].astype(fitted)))
        X = blobs[0].astype(given)
        assert_array_equal(model.predict(form(X)), cdist(X, model.cluster_centers_).argmin(axis=1))

    def test_predict_follows_the_centers(self, form, blobs):
        X = form(blobs[0])
        model = KMeans(4, random_state=0).fit(X)
        labels = model.predict(X)
        model.cluster_centers_ = model.cluster_centers_[::-1]
        assert_array_equal(model.predict(X), 3 - labels)
        model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
        assert_array_equal(model.predict(X), labels)

    def test_the_model_shares_no_memory_with_its_input(self, blobs):
        X = blobs[0][:4]
        for model in KMeans(4, init=X, max_iter=1).fit(X), KMeans.from_centers(X):
            assert not np.shares_memory(model.cluster_centers_, X)

    @pytest.mark.parametrize("library", [pd, pl])
    def test_reordered_columns_are_named(self, blobs, library):
        frame = library.DataFrame(dict(zip(["x", "y", "z"], blobs[0].T, strict=True)))
        model = KMeans(4).fit(frame)
        with pytest.raises(ValueError, match="column 1 is 'z' but was 'y'"):
            model.predict(frame[["x", "z", "y"]])


class TestSize:
    def test_centers_that_cannot_fit_in_memory(self):
        n = 100_000
        X = sparse.csr_array((np.ones(n), np.arange(n), np.arange(n + 1)), shape=(n, 2**31 - 1))
        with pytest.raises(MemoryError, match=r"needs [\d,.]+ TiB"):
            KMeans(n).fit(X)

    def test_distances_that_cannot_fit_in_memory(self):
        X = column(range(2_000_000))
        with pytest.raises(MemoryError, match=r"needs [\d,.]+ TiB"):
            KMeans.from_centers(X).transform(X)
        with pytest.raises(MemoryError, match=r"needs [\d,.]+ TiB"):
            kmcore.assign(X, X, n_nearest=len(X))

    @pytest.mark.huge
    def test_more_than_2_to_the_31_cells(self):
        # Pages of zeros that are only read cost no memory.
        X = np.zeros((2**21 + 1000, 1024), dtype=np.float32)
        X[-1000:, -1] = [7, 9] * 500
        model = KMeans(2, random_state=0).fit(X)
        assert_array_equal(np.flatnonzero(model.labels_ != model.labels_[0]), 2**21 + np.r_[:1000])
        assert sorted(model.cluster_centers_[:, -1]) == [0, 8]
        assert model.inertia_ == 1000
        X[-1, -1] = np.nan
        with pytest.raises(ValueError, match=f"row {len(X) - 1}, column 1023"):
            model.predict(X)

    @pytest.mark.huge
    def test_more_than_2_to_the_31_cells_of_a_sparse_matrix(self):
        n, d = 100_000, 1_000_000
        groups = np.arange(n) % 2
        X = sparse.csr_array((np.ones(n), groups * (d - 1), np.arange(n + 1)), shape=(n, d))
        model = KMeans(2, random_state=0).fit(X)
        assert_same_partition(model.labels_, groups)
        assert model.inertia_ == 0

    @pytest.mark.huge
    def test_more_than_2_to_the_31_distances(self, form):
        centers = column(range(2048), np.float32)
        groups = np.arange(2**20 + 2048) % 2048
        X = form(centers[groups])
        model = KMeans(2048, init=centers + 0.25).fit(X)
        assert_array_equal(model.labels_, groups)
        assert_array_equal(model.transform(X)[-2048:], np.abs(centers - centers.T))
