"""Segment seeding, against sorting and splitting in NumPy."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kmcore
from kmcore.seeding import segment_means, segment_middles

KEYS = ["principal", "sum", "distance", "order"]

both = pytest.mark.parametrize("seeding", [segment_means, segment_middles])
every_key = pytest.mark.parametrize("key", KEYS)


def stretched(n_rows=120, n_columns=5):
    """Rows with one dominant direction, some zeros, and a last column that has none."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, n_columns))
    X += 4 * rng.normal(size=(n_rows, 1)) * np.linspace(-2, 1, n_columns)
    X[rng.random(X.shape) < 0.2] = 0
    X[:, 1] = np.abs(X[:, 1])
    X[:, -1] += 50
    return X


def sort_by(X, key, weights=None):
    axis = np.linalg.eigh(np.cov(X.T, aweights=weights)).eigenvectors[:, -1]
    keys = {
        "principal": X @ axis * np.sign(axis[np.abs(axis).argmax()]),
        "sum": X.sum(axis=1),
        "distance": np.linalg.norm(X - X.min(axis=0), axis=1),
        "order": np.zeros(len(X)),
    }
    return X[np.argsort(keys[key], kind="stable")]


def column(values):
    return np.array(values, dtype=float)[:, None]


@every_key
@pytest.mark.parametrize("k", [1, 8, 40, 120])
def test_against_numpy(form, key, k):
    X = stretched()
    runs = sort_by(X, key).reshape(k, -1, X.shape[1])
    assert_allclose(segment_means(form(X), k, key=key), runs.mean(axis=1), atol=1e-12)
    assert_array_equal(segment_middles(form(X), k, key=key), runs[:, runs.shape[1] // 2])


@pytest.mark.parametrize(("n", "k"), [(10, 3), (11, 7), (100, 99), (1000, 37)])
def test_run_lengths_differ_by_at_most_one(n, k):
    shares = segment_means(np.eye(n), k, key="order")
    assert (np.count_nonzero(shares, axis=0) == 1).all()
    assert set(np.count_nonzero(shares, axis=1)) == {n // k, n // k + 1}


def test_equal_keys_keep_the_input_order():
    X = np.c_[np.arange(100), -np.arange(100)]
    assert_array_equal(segment_middles(X, 100, key="sum"), X)


def test_a_component_orthogonal_to_the_diagonal_and_to_the_farthest_row():
    line = np.linspace(-5, 5, 50)[:, None] * [2, -1, -1]
    X = np.vstack([line, [[15, 15, 15], [-15, -15, -15]]])
    assert_allclose(segment_means(X, 2) @ [2, -1, -1], [-14.717, 14.717], atol=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**400, 0), (2.0**-400, 0), (1, 2.0**30)])
def test_scale_and_offset_choose_the_same_rows(form, scale, offset):
    X = stretched()
    expected = sort_by(X, "principal")[7::15] * scale + offset
    assert_array_equal(segment_middles(form(X * scale + offset), 8), expected)


@both
@pytest.mark.parametrize("value", [0, 0.1])
def test_identical_rows(form, seeding, value):
    assert_allclose(seeding(form(np.full((9, 2), value)), 3), np.full((3, 2), value), rtol=1e-15)


def test_runs_have_equal_weight(form):
    X, weights = form(column([1, 2, 3, 4, 5, 6])), [3, 1, 1, 1, 1, 1]
    assert_allclose(segment_means(X, 2, sample_weight=weights), [[1.25], [4.5]])
    assert_array_equal(segment_middles(X, 2, sample_weight=weights), [[1], [5]])


def test_weights_shape_the_principal_component(form):
    X = np.array([[-9, 1], [9, -1], [1, -5], [-1, 5.0]])
    weights = np.array([1, 1, 50, 50.0])
    expected = sort_by(X, "principal", weights)
    assert not np.array_equal(expected, sort_by(X, "principal"))
    assert_array_equal(segment_middles(form(X), 4, sample_weight=weights), expected)


def test_light_rows_share_the_runs_that_a_heavy_row_leaves(form):
    weights = [1e12] + [1] * 9
    centers = segment_means(form(column(range(10))), 4, sample_weight=weights)
    assert_allclose(centers, [[0], [2], [5], [8]])


@both
@every_key
def test_zero_weight_is_absence(form, seeding, key):
    X = stretched()
    padded = np.insert(X, [0, 50, 120], [[-900], [700], [0]], axis=0)
    weights = np.insert(np.ones(120), [0, 50, 120], 0)
    centers = seeding(form(padded), 7, sample_weight=weights, key=key)
    assert_allclose(centers, seeding(X, 7, key=key), atol=1e-12)


@settings(max_examples=150, deadline=None)
@given(st.data())
def test_any_weights_give_distinct_runs_of_weighted_rows(data):
    weight = st.sampled_from([0, 1e-300, 1e-30, 1e-9, 0.1, 1, 3, 1e9, 1e300])
    weights = np.array(data.draw(st.lists(weight, min_size=1, max_size=12).filter(any)))
    k = data.draw(st.integers(1, np.count_nonzero(weights)))
    X = column(range(len(weights)))
    middles = segment_middles(X, k, sample_weight=weights)[:, 0]
    assert (np.diff(middles) > 0).all()
    assert (weights[middles.astype(int)] > 0).all()
    assert (np.diff(segment_means(X, k, sample_weight=weights)[:, 0]) > 0).all()


@both
def test_centers_repeat_when_too_few_rows_have_weight(form, seeding):
    centers = seeding(form(column([1, 2, 3, 4])), 3, sample_weight=[0, 1, 0, 1])
    assert_array_equal(centers, [[2], [4], [2]])


@both
@pytest.mark.parametrize(("given_type", "expected"), [("f4", "f4"), ("f8", "f8"), ("i2", "f8")])
def test_float_type(form, seeding, given_type, expected):
    assert seeding(form(stretched().astype(given_type)), 3).dtype == expected


@every_key
def test_same_bits_for_any_threads_and_layout(form, key):
    X = stretched(40_000, 20)
    expected = segment_means(form(X), 9, key=key, n_threads=1)
    assert_array_equal(segment_means(form(np.asfortranarray(X)), 9, key=key, n_threads=3), expected)


def test_same_bits_for_any_instruction_set(run_python):
    code = """
        import numpy as np
        from kmcore.seeding import segment_means
        X = np.random.default_rng(0).random((3000, 21))
        print(segment_means(X, 5).tobytes().hex())
    """
    assert run_python(code, KMCORE_ISA="baseline") == run_python(code)


@both
@every_key
def test_sparse_rows_stay_sparse(seeding, key):
    n = 5000
    X = sparse.csr_array((np.arange(1.0, n + 1), np.arange(n), np.arange(n + 1)))
    tracemalloc.start()
    seeding(X, 3, key=key)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n


@pytest.mark.parametrize(
    ("init", "seeding"), [("segment-mean", segment_means), ("segment-middle", segment_middles)]
)
def test_as_init(form, init, seeding):
    X, weights = form(stretched()), np.arange(120.0)
    initial = seeding(X, 6, sample_weight=weights)
    by_name, by_array = (
        kmcore.KMeans(6, init=choice, max_iter=1).fit(X, sample_weight=weights).cluster_centers_
        for choice in (init, initial)
    )
    assert_array_equal(by_name, by_array)


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 4}, "n_samples=3 should be >= n_clusters=4"),
        ({"key": "pca"}, "key must be one of 'principal'"),
        ({"sample_weight": [1, -1, 1]}, "negative at row 1"),
        ({"X": column([1, np.nan, 3])}, "row 1, column 0"),
        ({"X": column([1e-200, 0, 0])}, "Rescale"),
    ],
)
def test_bad_input(seeding, arguments, message):
    with pytest.raises(ValueError, match=message):
        seeding(**{"X": column([1, 2, 3]), "n_clusters": 2, **arguments})
