"""The default search of many rows, at a small scale, against FasterPAM on all of them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from kmcore import KMedoids

X = np.random.default_rng(0).normal(size=(2000, 6))


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"_MOST_EXACT_ROWS": 500, "_SAMPLE_ROWS": 300, "_CANDIDATES": 128}.items():
        monkeypatch.setattr(f"kmcore.medoids._shortlist.{name}", value)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_the_loss_is_near_fasterpams(metric, form):
    model = KMedoids(5, metric=metric, random_state=0).fit(form(X))
    exact = KMedoids(5, metric=metric, method="fasterpam", random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(cdist(X, X[model.medoid_indices_], metric).min(1).sum())
    assert model.inertia_ < 1.02 * exact.inertia_
    assert model.converged_
    assert_array_equal(model.labels_, model.predict(form(X)))


def test_far_rows_get_medoids_and_weightless_ones_none():
    rows, weights = X.copy(), np.arange(2000) % 2
    rows[[7, 1001]] += [[1e4], [-1e4]]
    medoids = KMedoids(5, random_state=0).fit(rows, sample_weight=weights).medoid_indices_
    assert {7, 1001} <= set(medoids)
    assert weights[medoids].all()


def test_init_max_iter_effort_and_threads():
    kept = KMedoids(3, init=[5, 1, 9], max_iter=0).fit(X)
    assert (kept.medoid_indices_.tolist(), kept.converged_) == ([5, 1, 9], False)
    one, two = (KMedoids(9, random_state=1, n_threads=n).fit(X) for n in (1, 2))
    assert_array_equal(one.medoid_indices_, two.medoid_indices_)
    assert KMedoids(9, refine=True, random_state=1).fit(X).inertia_ <= one.inertia_


def test_few_distinct_rows():
    assert KMedoids(4, random_state=0).fit(np.arange(2000)[:, None] % 4).inertia_ == 0


@pytest.mark.parametrize("method", ["auto", "fasterpam"])
def test_a_search_that_cannot_fit_is_refused_before_its_samples(method, monkeypatch):
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**27)
    with pytest.raises(MemoryError, match="500 medoids among 100000 rows"):
        KMedoids(500, method=method).fit(np.arange(100_000)[:, None])
