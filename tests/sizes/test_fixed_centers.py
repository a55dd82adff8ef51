"""Centers that stay where they are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kmcore import ConstrainedKMeans, assign

DEPOTS = [[1.5, 0, 0], [-900, 0, 0]]


@pytest.mark.parametrize("init", ["k-means++", "random", "segment-mean", np.eye(5, 3)])
@pytest.mark.parametrize("settings", [{}, {"refine": True}, {"max_samples": 60}])
def test_fixed_centers_stay_and_the_others_move(blobs, form, init, settings):
    X, _ = blobs
    model = ConstrainedKMeans(5, fixed_centers=DEPOTS, init=init, random_state=0, tol=0, **settings)
    labels = model.fit_predict(form(X))
    assert_array_equal(model.cluster_centers_[:2], DEPOTS)
    assert_array_equal(labels, model.predict(form(X)))
    assert set(labels) - {0} == {2, 3, 4}
    if "max_samples" not in settings:
        means = [X[labels == cluster].mean(axis=0) for cluster in (2, 3, 4)]
        assert_allclose(model.cluster_centers_[2:], means)


def test_seeding_looks_away_from_fixed_centers(blobs):
    X, groups = blobs
    for seed in range(10):
        model = ConstrainedKMeans(4, fixed_centers=DEPOTS[:1], max_iter=1, random_state=seed)
        assert len(set(zip(model.fit_predict(X), groups, strict=True))) == 4


def test_all_fixed_with_fewer_rows_than_centers():
    depots, X = [[0], [10], [20], [30]], [[1], [2]]
    model = ConstrainedKMeans(4, fixed_centers=depots).fit(X)
    assert_array_equal(model.labels_, assign(X, depots)[0])
    assert model.set_params(size_max=1).fit_predict(X).tolist() == [0, 1]
    assert model.set_params(size_max=[0, 0, 1, 9]).fit_predict(X).tolist() == [2, 3]
    assert model.set_params(size_max=None).fit_predict(X, cannot_link=[(0, 1)]).tolist() == [0, 1]
    assert model.cluster_centers_.tolist() == depots


def test_labels_do_not_move_a_fixed_center(blobs):
    X, groups = blobs
    model = ConstrainedKMeans(4, fixed_centers=DEPOTS[:1]).fit(X, known_labels=groups)
    assert_array_equal(model.cluster_centers_[0], DEPOTS[0])
    assert_allclose(model.cluster_centers_[1], X[groups == 1].mean(axis=0))


def test_cosine_keeps_the_direction(blobs):
    model = ConstrainedKMeans(3, fixed_centers=[[3, 4, 0]], metric="cosine", random_state=0)
    assert_allclose(model.fit(blobs[0]).cluster_centers_[0], [0.6, 0.8, 0])


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        (np.zeros((3, 3)), "fixed_centers has 3 rows, but n_clusters=2"),
        ([[0, 0]], r"fixed_centers has shape \(1, 2\)"),
        ([[0, np.nan, 0]], "fixed_centers .*NaN"),
    ],
)
def test_bad_fixed_centers(blobs, fixed, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedKMeans(2, fixed_centers=fixed).fit(blobs[0])
