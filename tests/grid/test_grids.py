"""What STING and CLIQUE promise alike."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from kmcore import CLIQUE, STING

pytestmark = pytest.mark.parametrize("kind", [STING, CLIQUE])


@pytest.mark.parametrize("adaptive", [False, True])
def test_weights_are_repeats(kind, adaptive):
    kind = functools.partial(kind, adaptive=adaptive)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(900, 2)), rng.integers(4, size=900)
    X[::2] += 7
    X[0], weights[0] = 500, 0
    model = kind(25).fit(X, sample_weight=weights)
    assert model.n_clusters_ > 1
    repeated = kind(25).fit(X.repeat(weights, axis=0))
    assert_array_equal(model.labels_.repeat(weights), repeated.labels_)
    assert model.labels_[0] == -1
    assert_array_equal(kind(25).fit_predict(X, sample_weight=weights * 2.0**900), model.labels_)
    with pytest.raises(ValueError, match="sum of sample_weight"):
        kind().fit(X, sample_weight=1e308)


@pytest.mark.parametrize("scale", [1e-170, 1, 1e130])
def test_defaults_separate_blobs_at_any_scale(kind, blobs, scale):
    X, groups = blobs
    assert adjusted_rand_score(groups, kind().fit_predict(X * scale)) == 1


def two_blobs(n_rows, gap=8):
    groups = np.arange(n_rows) % 2
    return np.random.default_rng(0).normal(size=(n_rows, 2)) + gap * groups[:, None], groups


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("steps", [(0.1, 0.1), (1 / 3, 1 / 3), (1, 1), (2, 0.5), (1e-9, 1)])
def test_rounded_blobs_stay_whole(kind, steps):
    X, groups = two_blobs(100_000)
    X = np.round(X / steps) * steps
    labels = kind().fit_predict(X)
    assert labels.max() == 1
    assert adjusted_rand_score(groups, labels) > 0.999
    assert_array_equal(kind().fit_predict(X * [1e-6, 1e6] + [3, -7]), labels)


@pytest.mark.parametrize(
    "transform",
    [lambda X: np.round(X * 2.54), lambda X: np.round(X * 1.609), np.log, np.sqrt],
    ids=["inches", "miles", "log", "sqrt"],
)
def test_blobs_with_uneven_steps_stay_whole(kind, transform):
    X, groups = two_blobs(8000)
    labels = kind().fit_predict(transform(np.round(3 * X + 25)))
    assert labels.max() == 1
    assert adjusted_rand_score(groups, labels) > 0.99


@pytest.mark.parametrize("spread", [0, 1e3, 1e8])
def test_many_strays_do_not_stretch_the_grid(kind, spread):
    X, groups = two_blobs(5000)
    strays = np.random.default_rng(1).normal(-999, spread, size=(120, 2))
    labels = kind().fit_predict(np.vstack([X, strays]))
    assert adjusted_rand_score(groups, labels[:5000]) > 0.99


def test_a_small_far_group_is_a_cluster(kind):
    X, _ = two_blobs(2000, 0)
    X[:40] += 200
    assert_array_equal(kind().fit_predict(X), np.arange(2000) < 40)


def test_constants_and_far_outliers_change_nothing(kind):
    X, _ = two_blobs(2000, 3)
    labels = kind().fit_predict(X)
    X = np.column_stack([np.full((2000, 11), 0.3), X])
    assert_array_equal(kind().fit_predict(X), labels)
    far = X[:3].copy()
    far[[0, 1, 2], [0, 11, 12]] = 5, -1e4, 1e30
    assert_array_equal(kind().fit_predict(np.vstack([X, far]))[:2000], labels)


def test_touching_blobs_are_parted_with_their_rims(kind):
    X, groups = two_blobs(4000, 3)
    labels = kind().fit_predict(X)
    assert adjusted_rand_score(groups, labels) > 0.9
    assert np.mean(labels < 0) < 0.01


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("n_columns", [1, 2, 3])
def test_one_group_stays_whole(kind, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, n_columns))
    for rows in X, np.exp(X), X / 100 + X[:, :1], rng.random(X.shape), X[:500].repeat(9, axis=0):
        assert kind().fit(rows).n_clusters_ == 1
    assert kind().fit(X, sample_weight=1000 * rng.random(5000)).n_clusters_ == 1


def test_without_adapting_the_threshold_is_half_the_mean(kind):
    X, _ = two_blobs(256)
    counts = np.histogramdd(X, 16)[0]
    labels = kind(16, min_count=counts[counts > 0].mean() / 2).fit_predict(X)
    assert_array_equal(kind(adaptive=False).fit_predict(X), labels)


@pytest.mark.parametrize(
    ("name", "least"),
    [("chameleon_t4_8k", 0.92), ("chameleon_t7_10k", 0.85), ("flame", 0.9), ("s3", 0.65)],
)
def test_defaults_find_shapes(kind, name, least):
    if "KMCORE_DATA" not in os.environ:
        pytest.skip("KMCORE_DATA is not set")
    path = Path(os.environ["KMCORE_DATA"], "shapes", f"{name}.csv.gz")
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    assert adjusted_rand_score(table[:, 2], kind().fit_predict(table[:, :2])) > least


@pytest.mark.parametrize("n_rows", [300, 30_000])
def test_defaults_separate_groups_in_one_column(kind, n_rows):
    groups = np.arange(n_rows) % 3
    X = 10 * groups + np.random.default_rng(0).normal(size=n_rows)
    assert adjusted_rand_score(groups, kind().fit_predict(X[:, None])) > 0.8


def test_light_clusters_are_noise(kind):
    X = np.repeat([[0, 0], [5, 5], [9, 9]], [990, 9, 1], axis=0)
    for size, labels in (None, [0, 1, -1]), (0, [0, 1, 2]), (10, [0, -1, -1]):
        model = kind(9, min_count=1, min_cluster_size=size).fit(X)
        assert model.labels_[[0, 990, 999]].tolist() == labels


def test_a_handful_of_rows(kind):
    assert kind().fit_predict([[1], [2], [3], [50], [51], [52]]).tolist() == [0, 0, 0, 1, 1, 1]
    X = [[1, 2], [1, 4], [1, 0], [10, 2], [10, 4], [10, 0]]
    assert kind().fit_predict(X).tolist() == [0, 0, 0, 1, 1, 1]


def test_equal_rows_are_one_cluster(kind):
    assert kind().fit_predict(np.full((9, 2), 3e20)).tolist() == [0] * 9


def test_bad_parameters(kind):
    cases = {
        "n_intervals": [0, 2.0, 2**16 + 1],
        "min_count": [-1, np.nan, "3"],
        "min_cluster_size": [-1],
        "diagonal": ["yes"],
        "adaptive": ["yes"],
        "grid_columns": [[], [0, 0], [2], ["a"], "a", 1],
        "bounds": [[(0, 1)], [(0, 1), (1, 1)], [(0, 1), (0, np.inf)], "wide"],
        "max_dimensions": [0],
        "max_subspaces": [0, None],
    }
    for name in sorted(cases.keys() & kind().get_params().keys()):
        for value in cases[name]:
            with pytest.raises(ValueError, match=name):
                kind(**{name: value}).fit(np.eye(2))
