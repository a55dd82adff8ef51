"""KMedoids: metrics, hard cases, stored distances and bad input."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score

import adversary
from kmcore import ConvergenceWarning, KMedoids, _memory
from kmcore._native import engine

SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}
every_metric = pytest.mark.parametrize("metric", SCIPY_NAMES)
every_method = pytest.mark.parametrize("method", ["fasterpam", "pam", "clara"])


def rows(n, d=5, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) * ((rng.random((n, d)) < 0.7) | (np.arange(d) < 2))


def bits(model):
    return model.medoid_indices_.tobytes(), model.labels_.tobytes(), model.inertia_, model.n_iter_


@every_metric
@every_method
def test_a_named_metric_agrees_with_its_matrix(form, metric, method):
    X, new, weights = rows(650), rows(40, seed=1), np.linspace(0, 2, 40)
    model = KMedoids(6, metric=metric, method=method, random_state=0).fit(form(X))
    given = KMedoids(6, metric="precomputed", method=method, random_state=0)
    given.fit(cdist(X, X, SCIPY_NAMES[metric]))
    assert_array_equal(model.medoid_indices_, given.medoid_indices_)
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert not hasattr(given, "cluster_centers_")
    assert_array_equal(model.labels_, model.predict(form(X)), strict=True)
    assert model.score(form(X)) == -model.inertia_

    to_all = cdist(new, X, SCIPY_NAMES[metric])
    expected = to_all[:, model.medoid_indices_]
    for fitted, query in (model, form(new)), (given, to_all):
        assert_allclose(fitted.transform(query), expected, rtol=1e-11)
        assert_array_equal(fitted.predict(query), expected.argmin(axis=1))
        score = fitted.score(query, sample_weight=weights)
        assert score == pytest.approx(-weights @ expected.min(axis=1))
        assert len(fitted.get_feature_names_out()) == 6


@every_method
@pytest.mark.parametrize("stores", [False, True])
def test_an_asymmetric_callable_agrees_with_its_matrix(form, method, stores):
    def uphill(row, medoid):
        rise = float(medoid[0] - row[0])
        return max(3 * rise, -rise) + abs(medoid[1] - row[1])

    X = rows(43, 2)
    D = np.array([[uphill(row, medoid) for medoid in X] for row in X])
    params = {"method": method, "max_samples": 20 if method == "clara" else None, "random_state": 0}
    model = KMedoids(3, metric=uphill, store_distances=stores, **params).fit(form(X))
    assert bits(model) == bits(KMedoids(3, metric="precomputed", **params).fit(D))
    assert_array_equal(model.transform(form(X)), D[:, model.medoid_indices_])
    assert_array_equal(model.predict(form(X)), model.labels_)


@pytest.mark.sampled(every=5)
@every_metric
@every_method
def test_stored_distances_change_no_bit(form, metric, method):
    X = form(adversary.make("ties", 0, 777, 9, np.float32))

    def fit(**params):
        model = KMedoids(5, metric=metric, method=method, random_state=0, n_threads=3, **params)
        return bits(model.fit(X, sample_weight=0.1 * (np.arange(777) % 7)))

    assert fit(store_distances=False) == fit(store_distances=True)


def test_a_matrix_that_does_not_fit_is_not_stored(monkeypatch):
    X, stored, pam = rows(1600, 60), [], engine.Pam
    monkeypatch.setattr(engine, "Pam", lambda *args: stored.append(args[4]) or pam(*args))
    params = {"init": "k-medoids++", "random_state": 0}
    expected = bits(KMedoids(4, n_threads=1, **params).fit(X))
    monkeypatch.setattr(_memory, "_capacity", lambda: 2**24)
    engine.peak_threads()
    assert bits(KMedoids(4, n_threads=2, **params).fit(X)) == expected
    assert stored == [True, False]
    assert engine.peak_threads() == 2
    with pytest.raises(MemoryError, match=r"among 1600 rows .* needs"):
        KMedoids(4, store_distances=True).fit(X)


@pytest.mark.parametrize("method", ["fasterpam", "pam"])
def test_weights_are_repeats(form, method):
    X, counts = rows(90), np.arange(90) % 4
    init = np.array([1, 2, 3, 5])
    weighted = KMedoids(4, method=method, init=init).fit(form(X), sample_weight=counts)
    repeated = KMedoids(4, method=method, init=np.cumsum(counts)[init] - 1)
    repeated.fit(form(np.repeat(X, counts, axis=0)))
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-14)


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1020])
def test_the_scale_of_the_weights_does_not_matter(scale):
    X, weights = 1e6 * rows(60), 1.0 + np.arange(60) % 3
    plain, scaled = (
        KMedoids(3, random_state=0).fit(X, sample_weight=w) for w in (weights, scale * weights)
    )
    assert_array_equal(plain.medoid_indices_, scaled.medoid_indices_)
    assert scaled.inertia_ == scale * plain.inertia_


@every_method
def test_from_two_medoids_in_one_group(form, method):
    X = form(np.array([[0.0], [1], [2], [10], [11], [12], [30]]))
    model = KMedoids(2, method=method, init=[0, 1]).fit(X)
    assert model.inertia_ == 23
    assert model.labels_[model.medoid_indices_].tolist() == [0, 1]


@every_method
@pytest.mark.parametrize("init", ["sampled", "k-medoids++", "build", "random"])
def test_fewer_distinct_rows_than_clusters(method, init):
    X = np.repeat(rows(3), 210, axis=0)
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)") as caught:
        model = KMedoids(5, method=method, init=init, refine=True, random_state=0).fit(X)
    assert (len(caught), model.inertia_, len(set(model.medoid_indices_))) == (1, 0, 5)
    assert_array_equal(model.labels_, model.predict(X))


def test_clara_fills_every_cluster_among_many_repeats():
    X = np.vstack([np.zeros((20_000, 5)), rows(6)])
    model = KMedoids(5, method="clara", n_draws=1, random_state=0).fit(X)
    assert model.labels_[model.medoid_indices_].tolist() == [0, 1, 2, 3, 4]


@every_method
def test_one_cluster_and_one_for_each_row(form, method):
    X = rows(17, 1)
    model = KMedoids(1, method=method, refine=True).fit(form(X))
    assert model.cluster_centers_ == np.median(X)
    model = KMedoids(17, method=method, refine=True).fit(form(X))
    assert_array_equal(model.medoid_indices_[model.labels_], np.arange(17))


@every_method
def test_rows_without_weight_or_direction_are_not_medoids(form, method):
    X = form(np.array([[0.0], [5], [10], [500]]))
    model = KMedoids(1, method=method, random_state=0).fit(X, sample_weight=[2, 0, 3, 0])
    assert (model.medoid_indices_.tolist(), model.inertia_) == ([2], 20)
    with pytest.warns(ConvergenceWarning):
        model = KMedoids(3, method=method).fit(X, sample_weight=[2, 0, 3, 0])
    assert {0, 2} < set(model.medoid_indices_)

    X = form(np.array([[0.0, 0], [1, 0], [2, 0], [0, 0], [-1, 0], [0, 0]]))
    model = KMedoids(2, metric="cosine", method=method, random_state=0).fit(X)
    assert (model.inertia_, model.labels_[[0, 3, 5]].tolist()) == (3, [0, 0, 0])


def test_a_far_row_does_not_blur_the_others(blobs):
    X, _ = blobs
    plain = KMedoids(4, random_state=0).fit(X)
    model = KMedoids(5, init=range(5)).fit(np.vstack([X, np.full(3, 1e30)]))
    assert set(model.medoid_indices_) == {*plain.medoid_indices_, len(X)}


@every_metric
def test_types_and_layouts(metric):
    X = np.round(8 * rows(80))
    frozen = X.copy()
    frozen.flags.writeable = False
    inputs = X.astype(np.int8), X.astype(np.float32), X.astype(">f8"), np.asfortranarray(X)
    inputs += X.tolist(), pd.DataFrame(X), frozen, X[::-1].copy()[::-1]
    models = [KMedoids(4, metric=metric, random_state=0).fit(each) for each in (X, *inputs)]
    assert len(set(map(bits, models))) == 1
    assert [model.cluster_centers_.itemsize for model in models[:3]] == [8, 4, 4]


def test_predict_follows_the_centers(blobs):
    X, _ = blobs
    model = KMedoids(4, metric="manhattan", random_state=0).fit(X)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert_array_equal(model.predict(X), 3 - model.labels_)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"metric": "l7"}, np.eye(3), "metric must be one of .* or a callable"),
        ({"method": "alternate"}, np.eye(3), "method must be one of"),
        ({"refine": -1}, np.eye(3), "refine must be"),
        ({"store_distances": "yes"}, np.eye(3), "store_distances must be"),
        ({"max_samples": 1}, np.eye(3), "max_samples must be an integer of at least 2"),
        ({"init": [0.0, 1.0]}, np.eye(3), "integer positions of n_clusters=2 rows"),
        ({"init": [[0], [1, 2]]}, np.eye(3), "integer positions"),
        ({"init": [0, 3]}, np.eye(3), "names row 3, but"),
        ({"init": [-1, 0]}, np.eye(3), "names row -1, but"),
        ({"init": [1, 1]}, np.eye(3), "names row 1 twice"),
        ({}, 1e-170 * np.eye(3), "outside the supported range"),
        ({"metric": "cosine"}, np.zeros((3, 2)), "no direction"),
        ({"metric": "precomputed"}, np.ones((3, 2)), "square"),
        ({"metric": "precomputed"}, np.eye(3), "not similarities"),
        ({"metric": "precomputed"}, [[0, 1], [-1, 0]], "-1 at row 1, column 0"),
        ({"metric": "precomputed"}, sparse.csr_array(1 - np.eye(3)), "does not take sparse"),
        ({"metric": lambda a, b: np.nan}, np.eye(3), "metric returned nan"),
        ({"metric": lambda a, b: a - b}, np.eye(3), "metric returned array"),
        ({"metric": lambda a, b: -1, "store_distances": False}, np.eye(3), "metric returned -1"),
    ],
)
def test_bad_input(params, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        KMedoids(2, **params).fit(X)


@every_method
def test_verbose(blobs, capsys, method):
    KMedoids(4, method=method, refine=True, verbose=1).fit(blobs[0])
    assert ("CLARA" if method == "clara" else "refining") in capsys.readouterr().err


def test_cross_validation_cuts_a_precomputed_matrix_both_ways(blobs):
    X, _ = blobs
    named = cross_val_score(KMedoids(4, method="pam"), X)
    given = cross_val_score(KMedoids(4, method="pam", metric="precomputed"), cdist(X, X))
    assert_allclose(given, named)


@pytest.mark.parametrize("seed", range(5))
def test_clara_finds_a_small_far_group(seed):
    X = np.random.default_rng(0).normal(size=(20_010, 2))
    X[:10] += 1000
    labels = KMedoids(2, method="clara", random_state=seed).fit_predict(X)
    assert_array_equal(np.flatnonzero(labels == labels[0]), range(10))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on the address space")
def test_no_room_for_the_matrix_in_the_address_space(run_python):
    output = run_python("""
        import resource, numpy as np, kmcore
        X = np.random.default_rng(0).random((2000, 2))
        model = kmcore.KMedoids(3, random_state=0, n_threads=1, store_distances=False)
        expected = model.fit(X).inertia_
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**24,) * 2)
        print(model.set_params(store_distances="auto").fit(X).inertia_ == expected)
    """)
    assert output == "True"
