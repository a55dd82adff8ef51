"""`max_samples` finds centers on a sample and labels every row."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import adversary
import kmcore
import reference


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_centers_come_from_the_sample_and_labels_from_all_rows(form):
    X = adversary.make("blobs", 0, 3000, 6, np.float64)
    X[:, 0] = np.arange(3000)
    weights = (np.arange(3000) % 3) * 1.5
    seen = []

    def first_rows(sample, n_clusters, _):
        seen.append(reference.dense(sample))
        return seen[-1][:n_clusters]

    model = kmcore.KMeans(7, init=first_rows, n_init=1, max_samples=400, random_state=0)
    model.fit(form(X), sample_weight=weights)
    rows = seen[0][:, 0].astype(int)
    assert_array_equal(seen[0], X[rows])
    assert len(set(rows)) == 400
    assert weights[rows].all()
    assert 160 < (weights[rows] == 3).sum() < 240
    assert 1300 < rows.mean() < 1700
    direct = kmcore.KMeans(7, init=seen[0][:7]).fit(form(seen[0]), sample_weight=weights[rows])
    assert_array_equal(model.cluster_centers_, direct.cluster_centers_)
    labels, sq_distances = reference.assign(form(X), model.cluster_centers_)
    assert_array_equal(model.labels_, labels)
    assert model.inertia_ == pytest.approx(weights @ sq_distances, rel=1e-13)


def test_a_sample_of_all_rows_is_the_plain_fit():
    X = adversary.make("blobs", 0, 300, 6, np.float32)
    plain, sampled = (kmcore.KMeans(7, max_samples=m, random_state=0).fit(X) for m in (None, 300))
    assert_array_equal(plain.cluster_centers_, sampled.cluster_centers_)


def test_clusters_that_the_sample_cannot_fill_are_filled_from_all_rows():
    X = np.zeros((5000, 1))
    X[[17, 4000], 0] = 1, 2
    model = kmcore.KMeans(3, max_samples=5, random_state=0).fit(X)
    assert sorted(model.cluster_centers_[:, 0]) == [0, 1, 2]


def test_a_sample_smaller_than_the_number_of_clusters_is_refused():
    with pytest.raises(ValueError, match="max_samples must be an integer of at least 4"):
        kmcore.KMeans(4, max_samples=3).fit(np.eye(9))
