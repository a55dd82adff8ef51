"""The seeding functions as ``init``, and under the cosine metric."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
from kmcore import KMeans, ParameterError
from kmcore.seeding import (
    kmeans_parallel,
    kmeans_plusplus,
    random_rows,
    segment_means,
    segment_middles,
)

FUNCTIONS = {
    "k-means++": kmeans_plusplus,
    "k-means||": kmeans_parallel,
    "random": random_rows,
    "segment-mean": segment_means,
    "segment-middle": segment_middles,
}
ESTIMATORS = {
    "KMeans": {},
    "MiniBatchKMeans": {"batch_size": 20},
    "BisectingKMeans": {},
    "FuzzyCMeans": {},
    "SeededKMeans": {},
    "ConstrainedKMeans": {},
}

X = np.random.default_rng(0).normal(size=(200, 3))
WEIGHTS = np.random.default_rng(1).random(200)
KNOWN = np.where(np.arange(200) < 6, np.arange(200) % 2, -1)
LABELS = {
    "SeededKMeans": {"y": KNOWN},
    "FuzzyCMeans": {"known_labels": KNOWN},
    "ConstrainedKMeans": {"known_labels": KNOWN},
}


def first_centers(init, rows=X, **settings):
    """Return the centers that a fit begins with."""
    seen = []
    KMeans(5, init=init, n_init=1, random_state=0, callback=seen.append, **settings).fit(rows)
    return seen[0].centers


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_function_gives_what_its_name_does(estimator, name):
    def fit(init):
        model = getattr(kmcore, estimator)(5, init=init, max_iter=2, random_state=0)
        model.set_params(metric="cosine", **ESTIMATORS[estimator])
        return pickle.loads(
            pickle.dumps(model.fit(X, sample_weight=WEIGHTS, **LABELS.get(estimator, {})))
        )

    expected, function = fit(name).cluster_centers_, FUNCTIONS[name]
    for init in function, partial(function, metric="cosine", n_threads=1):
        assert_array_equal(fit(init).cluster_centers_, expected)


def test_a_partial_gives_its_options():
    plain = partial(kmeans_plusplus, n_local_trials=1)
    assert_array_equal(first_centers(plain), plain(X, 5, random_state=0)[0])
    assert not np.array_equal(first_centers(plain), first_centers(kmeans_plusplus))
    for options in {"key": "sum"}, {"sample_weight": WEIGHTS}, {"metric": "cosine"}:
        init = partial(segment_means, **options)
        assert_array_equal(first_centers(init), init(X, 5))


@pytest.mark.parametrize("function", [kmeans_plusplus, kmeans_parallel, random_rows])
def test_a_partial_draws_by_its_own_weights(function):
    init = partial(function, sample_weight=np.arange(200) < 5)
    assert_array_equal(np.sort(first_centers(init), axis=0), np.sort(X[:5], axis=0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"init": partial(segment_means, keys="sum")}, "partial of segment_means.*'keys'"),
        ({"init": partial(segment_means, key="size")}, "key must be one of"),
        ({"init": partial(kmeans_plusplus, n_local_trials=2), "n_local_trials": 3}, "only once"),
    ],
)
def test_bad_partials(settings, message):
    with pytest.raises(ParameterError, match=message):
        KMeans(2, **settings).fit(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_cosine_seeds_are_unit_and_are_where_a_fit_begins(name, dtype):
    rows = (X * (np.arange(200) % 3 > 0)[:, None]).astype(dtype)
    seed = {} if name.startswith("segment") else {"random_state": 0}
    scales = (2.0 ** (np.arange(200) % 7)).astype(dtype)[:, None]
    found = FUNCTIONS[name](rows * scales, 5, metric="cosine", **seed)
    centers = found[0] if name == "k-means++" else found
    assert centers.dtype == dtype
    assert_allclose(np.linalg.norm(centers, axis=1), 1, rtol=1e-6)
    assert_array_equal(centers, first_centers(name, rows, metric="cosine"))
