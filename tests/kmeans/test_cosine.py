"""Spherical k-means and cosine assignment."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import adversary
import kmcore

FORMS = [np.asarray, scipy.sparse.csr_array]
INITS = ["k-means++", "random", "segment-mean", "segment-middle"]


def directions(n=600, d=15):
    rng = np.random.default_rng(0)
    X = adversary.blobs(rng, n, d) * (rng.random((n, d)) < 0.7)
    return X * rng.lognormal(0, 3, size=(n, 1))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("form", FORMS)
def test_a_fit_is_textbook_spherical_k_means(form):
    X = directions()
    weights = np.random.default_rng(1).random(len(X))
    centers = X[:9]
    for _ in range(6):
        labels = cdist(X, centers, "cosine").argmin(axis=1)
        centers = unit(np.array([weights[labels == j] @ unit(X[labels == j]) for j in range(9)]))
    distances = cdist(X, centers, "cosine")
    model = kmcore.KMeans(9, init=X[:9], metric="cosine", max_iter=6, tol=0)
    model.fit(form(X), sample_weight=weights)
    assert_allclose(model.cluster_centers_, centers, atol=1e-14)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1), rel=1e-12)
    assert model.score(form(X), sample_weight=weights) == -model.inertia_
    assert_allclose(model.transform(form(X)), distances, atol=1e-14)


@pytest.mark.parametrize("form", FORMS)
def test_assign(form):
    X = directions()
    distances = cdist(X[40:], X[:40], "cosine")
    labels, nearest = kmcore.assign(form(X[40:]), X[:40], metric="cosine", n_nearest=3)
    assert_array_equal(labels, distances.argsort(axis=1)[:, :3])
    assert_allclose(nearest, np.sort(distances, axis=1)[:, :3], atol=1e-14)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predict_agrees_with_the_fit_and_leaves_the_centers_as_they_are(dtype, form, init):
    X = form(directions().astype(dtype))
    model = kmcore.KMeans(30, init=init, metric="cosine", random_state=0).fit(X)
    twin = kmcore.KMeans.from_centers(model.cluster_centers_, metric="cosine")
    assert_array_equal(twin.cluster_centers_, model.cluster_centers_, strict=True)
    assert_array_equal(twin.predict(X), model.labels_)
    assert twin.score(X) == -model.inertia_
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**400])
def test_length_does_not_matter(scale):
    X = np.round(unit(directions()) * 2**20)
    fits = [kmcore.KMeans(9, metric="cosine", random_state=0).fit(rows) for rows in (X, X * scale)]
    assert_array_equal(fits[0].cluster_centers_, fits[1].cluster_centers_)


def test_stored_zeros_do_not_matter():
    X = directions()
    padded = scipy.sparse.csr_array(np.ones_like(X))
    padded.data[:] = X.ravel()
    model = kmcore.KMeans(9, metric="cosine", random_state=0)
    assert_array_equal(model.fit_transform(padded), model.fit_transform(scipy.sparse.csr_array(X)))


@pytest.mark.parametrize("form", FORMS)
def test_a_row_of_zeros_is_at_distance_one_from_all_and_moves_none(form):
    X = directions()
    padded = form(np.concatenate([X, np.zeros((3, X.shape[1]))]))
    plain, model = (
        kmcore.KMeans(9, init=X[:9], metric="cosine").fit(rows) for rows in (form(X), padded)
    )
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert_array_equal(model.labels_, [*plain.labels_, 0, 0, 0])
    assert_array_equal(model.predict(padded), model.labels_)
    assert model.inertia_ == plain.inertia_ + 3 == -model.score(padded)
    assert_array_equal(model.transform(padded)[-1], np.ones(9))
    labels, distances = kmcore.assign(padded, X[:9], metric="cosine", n_nearest=2)
    assert (labels[-1].tolist(), distances[-1].tolist()) == ([0, 1], [1, 1])


@pytest.mark.parametrize("init", INITS)
def test_centers_always_have_a_direction(init):
    with pytest.warns(kmcore.ConvergenceWarning):
        few = kmcore.KMeans(3, init=init, metric="cosine").fit([[0, 0], [0, 0], [0, 5], [0, 0]])
    assert_array_equal(few.cluster_centers_, [[0, 1]] * 3)
    opposed = kmcore.KMeans(1, init=init, metric="cosine").fit([[0, 2], [0, -3]])
    assert_array_equal(abs(opposed.cluster_centers_), [[0, 1]])
    assert opposed.inertia_ == 2


def test_no_direction_is_an_error():
    with pytest.raises(ValueError, match="Row 1 of centers is all zeros"):
        kmcore.assign([[1, 2]], [[1, 0], [0, 0]], metric="cosine")
    with pytest.raises(ValueError, match="no direction"):
        kmcore.KMeans(1, metric="cosine").fit(np.zeros((4, 2)))


def test_tied_rows_do_not_go_back_and_forth_on_rounding():
    X = np.array([[1, 1], [1, 1], [-1, -1], [1, 1], [1, 1], [1, -1], [-1, 1]]) / 10
    model = kmcore.KMeans(2, metric="cosine", tol=0, random_state=248).fit(X)
    assert model.converged_
    assert model.n_iter_ < 10
